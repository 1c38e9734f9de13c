"""Rows of a symmetric matrix, each worked out when it is first needed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from convexsv.arrays import Array, Indices
from convexsv.kernels.loops import submatrix, subtract_rows


@dataclass
class HeldRows:
    """They lie side by side in the order of their arrival, so unused memory is never touched."""

    values: Array
    slots: Indices  # of each row in `values`, or −1
    diagonal: Array
    count: int
    fill: Callable[[Indices, Array], object] | None = None  # writes these rows to that place

    @classmethod
    def of(cls, H: Array) -> Self:
        return cls(H, np.arange(len(H)), H.diagonal().astype(float), len(H))

    @classmethod
    def none_yet(cls, diagonal: Array, fill: Callable[[Indices, Array], object]) -> Self:
        m = len(diagonal)
        return cls(np.empty((m, m)), np.full(m, -1), diagonal, 0, fill)

    @property
    def is_whole(self) -> bool:
        return self.count == len(self.slots)

    @property
    def bytes(self) -> int:
        return self.values.nbytes

    def hold(self, chosen: Indices) -> Indices:
        """The slots of these rows. None that is new may come twice."""
        if self.fill and not self.is_whole and len(new := chosen[self.slots[chosen] < 0]):
            end = self.count + len(new)
            self.fill(new, self.values[self.count : end])
            self.slots[new], self.count = np.arange(self.count, end), end
        return self.slots[chosen]

    def block(self, rows: Indices, columns: Indices) -> Array:
        if not self.is_whole:
            self.hold(np.unique(rows))
        return submatrix(self.values, self.slots[rows], columns)

    def times(self, chosen: Indices, weights: Array) -> Array:
        """weights @ H[chosen]."""
        subtract_rows(total := np.zeros(len(self.slots)), self.values, self.hold(chosen), -weights)
        return total
