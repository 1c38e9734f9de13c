"""A few columns that stand for the samples of a feature space while a model is read.

Each row has its sample's true norm, and a direction that tells which sample it is. So a model's
norms come out right, and each of its products with a row can be traced to a sample.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np

from convexsv.arrays import (
    EPS,
    Array,
    Indices,
    Mask,
    Matrix,
    Named,
    dense,
    read_only,
    row_squares,
    rows_at,
)
from convexsv.solving.structured.recognition.affine import Unrecognised, require

# The squared norm that stands in for 0, so that every sample has a direction.
TRACE = 1e-200

# How many times longer, or shorter, the samples are at their extremes.
STRETCH = 1024.0

_MOST_CLASSES, _MOST_FACTORS = 4, 3


class StandIn:
    def __init__(self, diagonal: Array, arguments: Named) -> None:
        m = len(diagonal)
        vectors = [v for v in arguments.values() if getattr(v, "shape", None) == (m,)]
        self.vectors = [v for v in vectors if v.dtype.kind in "biuf"][: 1 + _MOST_FACTORS]
        self.width = 4 if len(self.vectors) < 2 else 2 + _MOST_CLASSES * len(self.vectors)
        directions = np.random.default_rng(0).random((m, self.width)) - 0.5
        directions[:, 0], directions[:, 1] = 1.0, 1 + np.arange(m) / m
        lengths = np.sqrt(np.maximum(diagonal, TRACE) / row_squares(directions))
        self.X = read_only(directions * lengths[:, None])

    def extremes(self) -> tuple[Array, Array]:
        """The samples shrunk into a cluster with a few outliers, and stretched every way."""
        random, squares = np.random.default_rng(1), row_squares(self.X)
        scattered = random.normal(size=self.X.shape)
        ranks = 1.0 + random.permutation(len(self.X))[:, None]
        clustered = np.where(ranks == 1, -1, 1 + scattered / ranks**2)
        near, far = (
            read_only(rows * (stretch * np.sqrt(squares / row_squares(rows)))[:, None])
            for rows, stretch in ((clustered, 1 / STRETCH), (scattered, STRETCH))
        )
        return near, far

    def traced(self, rows: Array) -> tuple[Indices, Array, Mask]:
        """i and s such that a row is s times sample i, and whether it is. For zeros i is m."""
        samples, shares, is_traced = multiples(self.X, rows)
        shares *= is_traced
        largest = abs(shares).max()  # and those that differ from it only by rounding
        shares = np.where(abs(shares) >= (1 - 8 * EPS) * largest, np.sign(shares) * largest, shares)
        return np.where(shares, samples, len(self.X)), shares, is_traced

    def combination(self, vector: Array, seen: list[Array]) -> tuple[Array, float]:
        """c with Xᵀc = vector, and its relative error.

        It is sought among sums and means over classes, and the weights `seen` in the model.
        """
        alone = [[each] for each in seen if len(seen) > 1]
        for patterns in [*alone, seen, [*seen, *self._patterns]] if seen else []:
            # With as many patterns as columns, any vector would be met.
            if np.linalg.matrix_rank([each / abs(each).max() for each in patterns]) < self.width:
                with suppress(Unrecognised):
                    return self._among(np.column_stack(patterns), vector)
        return self._among(np.column_stack(self._patterns), vector)

    def weights_in(self, left: Matrix, matrix: Matrix) -> Array | None:
        """c with Xᵀc = left @ matrix, if the matrix holds multiples of samples in some columns."""
        matrix, left, m = dense(matrix), dense(left).ravel(), len(self.X)
        for start in range(matrix.shape[1] - self.width + 1):
            samples, shares, is_traced = self.traced(matrix[:, start : start + self.width])
            if is_traced.all():
                c = dense(np.bincount(samples, left * shares, m + 1)[:-1])
                return c if c.any() else None
        return None

    def _among(self, patterns: Array, vector: Array) -> tuple[Array, float]:
        sums = self.X.T @ patterns
        units = np.linalg.norm(sums, axis=0)
        shares, _, rank, singular = np.linalg.lstsq(sums / units, vector, rcond=1e-9)
        error = 8 * EPS * singular[0] / singular[rank - 1]
        shares[abs(shares) < 100 * error * abs(shares).max()] = 0.0
        c = patterns @ (shares / units)
        require(abs(c @ self.X - vector).max() <= 1e-12 * (abs(c) @ self.X[:, 0]))
        return c, float(error)

    @cached_property
    def _patterns(self) -> list[Array]:
        """Each class's indicator, times 1 and times each other number that the samples have."""
        classes, factors = [np.ones(len(self.X))], [np.ones(len(self.X))]
        for vector in self.vectors:
            values = np.unique(vector)
            if len(classes) == 1 and 1 < len(values) <= min(_MOST_CLASSES, self.width - 2):
                classes = [1.0 * (vector == value) for value in values]
            else:
                factors.append(vector)
        patterns = [each * factor for each in classes for factor in factors]
        return [pattern for pattern in patterns if pattern.any()]


def multiples(X: Array, rows: Array, sizes: Array | float = 0.0) -> tuple[Indices, Array, Mask]:
    """i and s such that a row is sXᵢ, and whether it is. X is the stand-in's first columns.

    A row may carry the rounding of terms of these `sizes`.
    """
    m, first = len(X), rows[:, 0]
    places = (rows[:, 1] / first - 1) * m + 0.5
    samples = np.where((places >= 0) & (places < m), places, 0.0).astype(np.intp)
    own = rows_at(X, samples)
    shares = first / own[:, 0]
    errors = abs(rows - shares[:, None] * own)
    return samples, shares, np.all(errors <= 64 * EPS * (abs(first) + sizes)[:, None], axis=1)
