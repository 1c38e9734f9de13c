"""The weights in combinations of samples, found by building the model on chosen samples.

A model's rows are BX for every X. So where each sample lies in the columns of one bucket, a row
shows its weight for any sample that has a bucket to itself.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import EPS, Array, Indices, Mask, Matrix, row_squares
from convexsv.kernels.tiles import spans
from convexsv.solving.structured.kernel.combinations import MOST_LONG_ROWS
from convexsv.solving.structured.kernel.stand_in import StandIn, multiples
from convexsv.solving.structured.recognition.affine import MAX_NEW_ENTRIES, require

_BUCKET, _FEWEST_BUCKETS = 3, 8  # the columns of one, and how many come first
_IDLE_ROUNDS = 3
_FEW_PROBES = 3  # if so many give every sample its own column, buckets save nothing


class Probes:
    """`rows_on(X, chosen)` gives these rows of the model, on samples of at most `width` columns."""

    def __init__(
        self, stand_in: StandIn, rows_on: Callable[[Array, Indices], Array], width: int
    ) -> None:
        self.lengths, self.rows_on, self.width = np.sqrt(row_squares(stand_in.X)), rows_on, width
        directions = stand_in.X[:, :_BUCKET]
        self.narrow = directions * (self.lengths / np.sqrt(row_squares(directions)))[:, None]

    def weights(self, rows: Indices) -> Matrix:
        """These rows of B."""
        m, random = len(self.lengths), np.random.default_rng(0)
        if m < _FEW_PROBES * self.width:
            return sp.csr_array(self._one_by_one(rows))
        B, left = sp.csr_array((len(rows), m)), np.arange(len(rows))
        buckets, idle = _FEWEST_BUCKETS, 0
        while len(left) and idle < _IDLE_ROUNDS:
            buckets = min(buckets, self.width // _BUCKET)
            found, is_whole = self._peeled(rows[left], B[left], buckets, random)
            B = B + _spread(found, left, len(rows))
            left, idle, buckets = left[~is_whole], idle + (not found.nnz), 2 * buckets
            require(B.nnz <= MAX_NEW_ENTRIES)
        if len(left):
            require(len(left) <= MOST_LONG_ROWS)
            B = B - _spread(B[left], left, len(rows))
            B = B + _spread(sp.csr_array(self._one_by_one(rows[left])), left, len(rows))
        return B

    def _peeled(
        self, rows: Indices, known: Matrix, buckets: int, random: np.random.Generator
    ) -> tuple[Matrix, Mask]:
        """More weights, and whether each row then has all of its own."""
        m, places = len(self.lengths), random.integers(buckets, size=len(self.lengths))
        X = np.zeros((m, buckets * _BUCKET))
        X.reshape(m, buckets, _BUCKET)[np.arange(m), places] = self.narrow
        rest = (self.rows_on(X, rows) - known @ X).reshape(-1, _BUCKET)
        sizes = (abs(known) @ X[:, ::_BUCKET]).ravel()
        used = np.flatnonzero(abs(rest).max(axis=1) > 64 * EPS * sizes)
        samples, shares, is_found = multiples(self.narrow, rest[used], sizes[used])
        row, bucket = np.divmod(used, buckets)
        is_found &= places[samples] == bucket
        found = shares[is_found], (row[is_found], samples[is_found])
        is_whole = np.bincount(row[~is_found], minlength=len(rows)) == 0
        return sp.csr_array(found, (len(rows), m)), is_whole

    def _one_by_one(self, rows: Indices) -> Array:
        """In turn some samples get a column each, while all others share the last."""
        m = len(self.lengths)
        B = np.empty((len(rows), m))
        for part in spans(m, self.width - 1):
            own, X = np.arange(m)[part], np.zeros((m, self.width))
            X[:, -1] = self.lengths
            X[own, -1], X[own, own - part.start] = 0.0, self.lengths[part]
            B[:, part] = self.rows_on(X, rows)[:, : len(own)] / self.lengths[part]
        return B


def _spread(B: Matrix, rows: Indices, count: int) -> Matrix:
    """B as these rows among so many."""
    entries = B.tocoo()
    return sp.csr_array((entries.data, (rows[entries.row], entries.col)), (count, B.shape[1]))
