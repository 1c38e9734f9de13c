"""The variables that live in the feature space, and the samples that each is multiplied with."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Indices, Matrix, read_only
from convexsv.cvxpy_tree.nodes import children_first, roots_of
from convexsv.solving.structured.kernel.combinations import (
    MOST_LONG_ROWS,
    Combinations,
    OneEach,
    Several,
)
from convexsv.solving.structured.kernel.primal import Primal
from convexsv.solving.structured.kernel.probes import Probes
from convexsv.solving.structured.kernel.stand_in import StandIn
from convexsv.solving.structured.recognition.affine import MAX_NEW_ENTRIES, Unrecognised, require

_WIDEST_PROBE = 200


@dataclass(frozen=True)
class Vector:
    """Entries w of θ that have one for each feature. Row j holds sharesⱼ·BⱼΦw."""

    name: str  # of their variable
    before: int  # its entries that come first, such as a bias
    columns: slice
    B: Combinations
    shares: Array  # 0 where a row does not hold this vector
    offsets: Array | None  # the objective holds offsetsᵀΦw
    centres: list[tuple[float, Array]]  # P and c of each term ½P‖w − Φᵀc‖²
    error: float  # of the weights in combinations, as a share of them


class Tracer:
    """`read_on(X, wide)` is the same model's primal on other samples."""

    def __init__(
        self, primal: Primal, stand_in: StandIn, read_on: Callable[[Array, range], Primal]
    ) -> None:
        self.primal, self.stand_in, self.read_on = primal, stand_in, read_on

    def vectors(self) -> list[Vector]:
        return [vector for name in self.primal.variables if (vector := self._vector(name))]

    def _vector(self, name: str) -> Vector | None:
        """Its variable may have one more entry, at either end."""
        spare = self.primal.variables[name].size - self.stand_in.width
        places = [_Weights(self, name, before) for before in range(spare + 1) if spare < 2]
        for weights in sorted(places, key=lambda each: len(each.left)):
            with suppress(Unrecognised):
                return weights.vector()
        return None

    @cached_property
    def seen(self) -> list[Array]:
        """The weights that the model itself puts on the rows of `X @ w`."""
        found = (self.stand_in.weights_in(*each) for each in self.primal.walk.row_sums)
        return [c for c in found if c is not None]

    @cached_property
    def widest(self) -> int:
        """The most columns of a probe."""
        entries = len(self.primal.variables) * max(len(self.stand_in.X), len(self.primal.h))
        return max(min(_WIDEST_PROBE, MAX_NEW_ENTRIES // (2 * entries)), self.stand_in.width)

    def probed(self, X: Array) -> tuple[Primal, int]:
        """The primal on X, widened by zeros until no term of another kind has a vector's size."""
        sizes = {node.size for node in children_first(roots_of(self.primal.problem))}
        wide = next(r for k in count(X.shape[1]) if sizes.isdisjoint(r := range(k, k + 3)))
        X = X if wide.start == X.shape[1] else np.pad(X, ((0, 0), (0, wide.start - X.shape[1])))
        return self.read_on(read_only(X), wide), wide.start


class _Weights:
    """Of the combinations of samples that one vector is multiplied with."""

    def __init__(self, tracer: Tracer, name: str, before: int) -> None:
        self.tracer, self.name, self.before, self.error = tracer, name, before, 0.0
        start = tracer.primal.layout.span(tracer.primal.variables[name]).start + before
        self.columns = slice(start, start + tracer.stand_in.width)
        self.M = tracer.primal.M[:, self.columns]
        self.samples, self.shares, is_single = tracer.stand_in.traced(self.M)
        self.left = np.flatnonzero(~is_single)

    def vector(self) -> Vector:
        primal, columns = self.tracer.primal, self.columns
        require(self.M.any())
        B, shares = self._of_rows()
        offsets = self._of_line(0, primal.p[columns]) if primal.p[columns].any() else None
        centres = [
            (float(centre.P[columns][0]), self._of_line(k, centre.mu[columns]))
            for k, centre in enumerate(primal.centres, 1)
            if centre.mu[columns].any()
        ]
        return Vector(self.name, self.before, columns, B, shares, offsets, centres, self.error)

    def _of_line(self, k: int, line: Array) -> Array:
        """For the k-th of those that follow the rows of M."""
        if (c := self._guessed(line)) is not None:
            return c
        return np.ravel(self._probed(np.array([len(self.tracer.primal.h) + k])).toarray())

    def _of_rows(self) -> tuple[Combinations, Array]:
        """B and the shares."""
        M, samples, shares, left = self.M, self.samples, self.shares, self.left
        m = len(self.tracer.stand_in.X)
        if not len(left):
            return OneEach(samples, m), shares
        guesses = [self._guessed(M[j]) for j in left] if len(left) <= MOST_LONG_ROWS else [None]
        if all(c is not None for c in guesses):
            found = sp.coo_array(np.array(guesses))
        else:
            found = self._probed(left).tocoo()
        single, shares = np.flatnonzero(shares), shares.copy()
        shares[left] = _shares(found, np.delete(self.tracer.primal.M[left], self.columns, axis=1))
        data = np.append(np.ones(len(single)), found.data / shares[left][found.row])
        places = np.append(single, left[found.row]), np.append(samples[single], found.col)
        return Several(sp.csr_array((data, places), (len(M), m))), shares

    def _guessed(self, line: Array) -> Array | None:
        with suppress(Unrecognised):
            c, error = self.tracer.stand_in.combination(line, self.tracer.seen)
            self.error = max(self.error, error)
            return c
        return None

    def _probed(self, rows: Indices) -> Matrix:
        tracer, X = self.tracer, self.tracer.stand_in.X
        B = Probes(tracer.stand_in, self._rows_on, tracer.widest).weights(rows)
        errors = abs(B @ X - tracer.primal.rows_at(rows)[:, self.columns])
        require(np.all(errors.max(axis=1) <= 1e-12 * (abs(B) @ X[:, 0])))
        self.error = max(self.error, 8 * EPS)
        return B

    def _rows_on(self, X: Array, rows: Indices) -> Array:
        mine, (other, width) = self.tracer.primal, self.tracer.probed(X)
        require(len(other.h) == len(mine.h) and len(other.centres) == len(mine.centres))
        require(list(other.variables) == list(mine.variables))
        variable, more = other.variables[self.name], width - self.tracer.stand_in.width
        require(variable.size == mine.variables[self.name].size + more)
        start = other.layout.span(variable).start + self.before
        return other.rows_at(rows)[:, start : start + X.shape[1]]


def _shares(weights: Matrix, U: Array) -> Array:
    """Divided by its weights' sum, a row meets a bias as a sample does, and shares its equality.

    U holds the rows' other coefficients. One that is this sum but for rounding replaces it.
    """
    sums, sizes = weights.sum(axis=1), abs(weights).sum(axis=1)
    for column in abs(U.T):
        sums = np.where(abs(column - abs(sums)) < 1e-10 * sizes, np.sign(sums) * column, sums)
    return np.asarray(np.where(abs(sums) > 1e-2 * sizes, sums, sizes / 2))
