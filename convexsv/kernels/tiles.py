"""Sums of kernel values, one tile at a time, so that memory does not grow with the matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from convexsv.arrays import Array, Matrix, rows_at
from convexsv.backends.threads import for_each
from convexsv.kernels.functions import Kernel

# The shape of a tile. It stays in a core's own cache between the product, the exponential and
# the sum.
HEIGHT, WIDTH = 256, 512

# With fewer values than this, neither threads nor single precision repay their setting up.
WORTHWHILE = 2**19

# Single precision is not used for values that it may get wrong by more than this share.
ROUGHEST = 1e-2


def spans(count: int, step: int, start: int = 0) -> list[slice]:
    return [slice(at, min(at + step, count)) for at in range(start, count, step)]


def is_threaded(kernel: Kernel, values: int) -> bool:
    return kernel.is_thread_safe and values >= WORTHWHILE


def matrix(kernel: Kernel, rows: Matrix, columns: Matrix, out: Array | None = None) -> Array:
    """All the values."""
    K = np.empty((rows.shape[0], columns.shape[0])) if out is None else out

    def fill(part: slice) -> None:
        room = K[part]
        tile = kernel.tile(rows[part], columns, room)
        if tile is not room:
            room[:] = tile

    height = max(HEIGHT * WIDTH // max(K.shape[1], 1), 64)
    for_each(fill, spans(len(K), height), is_threaded(kernel, K.size))
    return K


@dataclass(frozen=True)
class Expansion:
    """x ↦ Σ weightⱼ k(x, xⱼ). The positive weights come first."""

    kernel: Kernel
    columns: Matrix
    weights: Array
    chosen: Any  # where the columns are among those that it was made from

    @classmethod
    def of(cls, kernel: Kernel, columns: Matrix, weights: Array) -> Self:
        chosen = np.concatenate([np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)])
        return cls(kernel, rows_at(columns, chosen), weights[chosen], chosen)

    def at(self, rows: Matrix, chosen: Any = None) -> Array:
        """The sum for each row, or for the chosen ones."""
        return np.asarray(self._by_sign(rows, chosen, np.float64).sum(axis=0))

    def estimate(self, rows: Matrix, chosen: Any = None) -> tuple[Array, Array]:
        """The sums in single precision where that pays, and bounds on their errors."""
        chosen = np.arange(rows.shape[0]) if chosen is None else chosen
        values, errors = np.empty(len(chosen)), np.zeros(len(chosen))
        pays = len(chosen) >= 32 and len(chosen) * len(self.weights) >= WORTHWHILE
        if (worst := self.kernel.single_error(rows) if pays else None) is None:
            return self.at(rows, chosen), errors
        rough = worst[chosen] <= ROUGHEST
        own, total, means = chosen[rough], abs(self.weights).sum(), np.zeros(len(worst))
        positive, negative = self._by_sign(rows, own, np.float32)
        values[rough], means[own] = positive + negative, (positive - negative) / total
        relative = np.asarray(self.kernel.single_error(rows, 0.98 * means))[own]
        of_summing, of_smallest = (WIDTH + 2) * 2.0**-24, 1e-7 * worst[own]
        errors[rough] = 1.03 * total * ((relative + of_summing) * means[own] + of_smallest)
        values[~rough] = self.at(rows, chosen[~rough])
        return values, errors

    def at_own(self, rows: Matrix) -> Array:
        """The sum at its own columns, given the training rows. Symmetry halves the work."""
        weights, parts = self.weights, spans(len(self.weights), HEIGHT)
        sums = np.zeros((min(len(parts), 16), len(weights)))

        def add(share: int) -> None:
            room = np.empty(HEIGHT * HEIGHT)
            for first in range(share, len(parts), len(sums)):
                above = parts[first]
                block = rows[self.chosen[above]]
                for beside in parts[first:]:
                    tile = self._tile(block, self.columns[beside], room)
                    sums[share, above] += np.dot(tile, weights[beside])
                    if beside != above:
                        sums[share, beside] += np.dot(weights[above], tile)

        for_each(add, range(len(sums)), is_threaded(self.kernel, len(weights) ** 2))
        return np.asarray(sums.sum(axis=0))

    def _by_sign(self, rows: Matrix, chosen: Any, dtype: type[np.floating[Any]]) -> Array:
        """The sums of the positive terms and of the negative ones, which bound the error."""
        count = rows.shape[0] if chosen is None else len(chosen)
        sums = np.zeros((2, count))
        if not sums.size or not len(self.weights):
            return sums
        single = dtype is np.float32
        unit = abs(self.weights).max() if single else 1.0
        weights = (self.weights / unit).astype(dtype)
        columns = self.columns.astype(dtype) if single else self.columns
        split, width = int(np.sum(self.weights > 0)), WIDTH if single else WIDTH // 2
        height = HEIGHT * max(1, min(8, width // len(weights)))
        if count < HEIGHT:
            width = width if single else width * (HEIGHT // count)
        panels = [(0, part) for part in spans(split, width)]
        panels += [(1, part) for part in spans(len(weights), width, split)]
        pieces = [(sign, columns[part], weights[part]) for sign, part in panels]

        def add(part: slice) -> None:
            block = rows[part] if chosen is None else rows_at(rows, chosen[part])
            block = block.astype(dtype) if single else block
            room = np.empty(block.shape[0] * min(width, len(weights)), dtype)
            for sign, panel, share in pieces:
                sums[sign, part] += np.dot(self._tile(block, panel, room), share)

        for_each(add, spans(count, height), is_threaded(self.kernel, count * len(weights)))
        return np.asarray(sums * unit)

    def _tile(self, rows: Matrix, columns: Matrix, room: Array) -> Array:
        shape = rows.shape[0], columns.shape[0]
        return self.kernel.tile(rows, columns, room[: shape[0] * shape[1]].reshape(shape))
