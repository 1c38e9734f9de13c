"""The Hessian of losses that tie the k rows of each sample together.

With k classes, a sample's rows combine a few vectors: the sample x in each class's place, and each
bias. The Hessian then has a block Σ hᵢxᵢxᵢᵀ for each pair of these, which takes a k-th of the
work of the rows' own products.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from convexsv.arrays import Array, Indices, Matrix, dense
from convexsv.solving.structured.recognition.affine import Pick
from convexsv.solving.structured.rows import Rows, parts_of
from convexsv.solving.structured.tall.maps import AffineMap, Image


@dataclass
class _Source:
    """Picks of matrix @ inner that read the same row of the matrix for a sample, in any column."""

    matrix: Matrix
    columns: Array  # inner as a map of θ
    picks: list[tuple[int, Pick]] = field(default_factory=list)  # each with its place among the k

    @property
    def copies(self) -> int:
        return int(len(self.columns) // self.matrix.shape[1])

    def vectors(self, samples: Indices) -> Array:
        rows = self.picks[0][1].selected(samples).positions() % self.matrix.shape[0]
        return dense(Rows(self.matrix).gather(rows))

    def loads(self, samples: Indices, count: int) -> Array:
        """The coefficient that each of a sample's rows has for each copy of its vector."""
        loads, each = np.zeros((len(samples), count, self.copies)), np.arange(len(samples))
        for k, pick in self.picks:
            chosen = pick.selected(samples)
            loads[each, k, chosen.positions() // self.matrix.shape[0]] += chosen.weight
        return loads


@dataclass(frozen=True)
class _Curvatures:
    """diag(c) − ccᵀ/pooled for each sample, whose c is a column of `weights`.

    `pooled` is infinite while the sample's multipliers are under their cap, and else the sum of c.
    A softmax has a base, the first class, whose row is zero and whose weight `pooled` includes.
    """

    weights: Array
    pooled: Array | None
    has_base: bool

    def parts(self, entries: int) -> Iterator[Indices]:
        """Of the samples that have any weight, if each takes so many entries."""
        return parts_of(np.flatnonzero(self.weights.any(axis=0)), entries, is_sparse=False)

    def root(self, samples: Indices, Z: Array) -> Array:
        """For each, R with RᵀR = Zᵀ(diag(c) − ccᵀ/pooled)Z. It overwrites Z.

        The rows count from their mean, so that no digits cancel.
        """
        c = self.weights[:, samples].T[:, :, None]
        if self.pooled is not None:
            total = self.pooled[samples, None, None]
            if self.has_base:
                Z = np.hstack([Z, np.zeros_like(Z[:, :1])])
                c = np.hstack([c, np.maximum(total - c.sum(axis=1, keepdims=True), 0.0)])
            Z -= (c / total).mT @ Z
        Z *= np.sqrt(c)
        return Z


class TiedMaps:
    def __init__(self, maps: list[AffineMap]) -> None:
        self._maps, self._width, sources = maps, maps[0].width, dict[object, _Source]()
        for k, each in enumerate(maps):
            for pick, columns in each.picks():
                matrix = pick.leaf.matrix if type(pick.leaf) is Image else np.ones((1, 1))
                key = id(pick.leaf), (pick.positions() % matrix.shape[0]).tobytes()
                sources.setdefault(key, _Source(matrix, columns)).picks.append((k, pick))
        self._sources = list(sources.values())
        self._lengths = [s.matrix.shape[1] for s in self._sources for _ in range(s.copies)]

    def gram(self, weights: Array, pooled: Array | None, has_base: bool) -> Array:
        """Σ Zᵢᵀ(curvatures)Zᵢ, by the rows themselves if they share too little."""
        by_blocks = np.count_nonzero(weights.any(axis=0)) * sum(self._lengths) ** 2
        by_rows = 3 * np.count_nonzero(weights) * self._width**2  # two to form a row
        method = self._by_blocks if by_blocks < by_rows else self._by_rows
        return method(_Curvatures(weights, pooled, has_base))

    def _by_rows(self, curvatures: _Curvatures) -> Array:
        count, total = len(self._maps), np.zeros((self._width, self._width))
        for samples in curvatures.parts(count * self._width // 4):
            Z = np.zeros((len(samples), count, self._width))
            for k, each in enumerate(self._maps):
                if len(used := np.flatnonzero(curvatures.weights[k, samples])):
                    Z[used, k] = each.gather(samples[used])
            R = curvatures.root(samples, Z)
            R = R[R.any(axis=2)]
            total += R.T @ R
        return total

    def _by_blocks(self, curvatures: _Curvatures) -> Array:
        lengths, ends = self._lengths, np.cumsum([0, *self._lengths])
        upper = np.zeros((ends[-1], ends[-1]))
        for samples in curvatures.parts(max(ends[-1], len(lengths) ** 2 // 8)):
            loads = [source.loads(samples, len(self._maps)) for source in self._sources]
            R = curvatures.root(samples, np.concatenate(loads, axis=2))
            h, found = R.mT @ R, [(s.vectors(samples), s.copies) for s in self._sources]
            V = np.hstack([vectors for vectors, copies in found for _ in range(copies)])
            for p, (start, stop) in enumerate(pairwise(ends)):
                scaled = np.repeat(h[:, p, p:], lengths[p:], axis=1)
                scaled *= V[:, start:]
                upper[start:stop, start:] += V[:, start:stop].T @ scaled
        columns = np.vstack([source.columns for source in self._sources])
        return np.asarray(columns.T @ (np.triu(upper) + np.triu(upper, 1).T) @ columns)
