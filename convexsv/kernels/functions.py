"""The kernel functions. Each prepares its samples once, so that a tile is a few array calls."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import BLOCK, EPS, Array, Indices, Matrix, dense, row_squares
from convexsv.errors import DataError
from convexsv.kernels.loops import (
    correct_outliers,
    exponentiate,
    exponentiate_single,
    squared_distances,
)

# Past this γ‖x‖², expanding ‖x − y‖² would lose more than three digits.
_EXPANDS_UP_TO = 1e3
# Past this one a sample is an outlier, if at most this share are and none is beyond the last.
_OUTLIER, FEW_OUTLIERS, _FARTHEST = 100.0, 0.05, 1e7
_FOR_MEDIAN = 2000  # the most samples


class Kernel(ABC):
    """`rows` and `columns` prepare samples for the two sides of a tile. Both can be indexed."""

    # Whether separate threads may ask for tiles.
    is_thread_safe = True

    @property
    def precision(self) -> float:
        """The error of a value, as a share of the largest that it could have."""
        return EPS

    @property
    def keeps_sparse(self) -> bool:
        return True

    def rows(self, X: Matrix) -> Matrix:
        return X

    def columns(self, X: Matrix) -> Matrix:
        """For the training samples."""
        return X

    def sides(self, X: Matrix) -> tuple[Matrix, Matrix]:
        return self.rows(X), self.columns(X)

    @abstractmethod
    def tile(self, rows: Matrix, columns: Matrix, out: Array | None = None) -> Array:
        """The values. `out` is room that may be used for them."""

    @abstractmethod
    def diagonal(self, X: Matrix) -> Array:
        """k(x, x) for each sample."""

    def single_error(self, rows: Matrix, mean: Array | float = 0.0) -> Array | None:
        """For each row, a bound on its values' relative error in single precision.

        Given the `mean` of a row's values under some weights, it bounds the error of that alone.
        None if the kernel is not worked out in single precision. If it is, it must be positive.
        """
        return None


@dataclass(frozen=True)
class Gaussian(Kernel):
    """exp(−γ‖x − y‖²). With h = −γ‖x‖² in two extra columns, the exponent is one product.

    That loses digits only between two samples that are both far out, so a few outliers have their
    distances from each other worked out apart.
    """

    gamma: float
    origin: Array | None  # None for samples that stay sparse
    reach: float  # the largest γ‖x − origin‖² in training
    has_outliers: bool = False

    @classmethod
    def about(cls, X: Matrix, gamma: float) -> Self:
        if sp.issparse(X):
            return cls(gamma, None, gamma * row_squares(X).max())
        origin = np.einsum("ij->j", X) / len(X)
        if (h := gamma * row_squares(X - origin)).max() > _OUTLIER:
            # Outliers drag the mean away from the others.
            origin = np.median(X[:: len(X) // _FOR_MEDIAN + 1], axis=0)
            h = gamma * row_squares(X - origin)
        reach = float(h.max())
        has_outliers = _OUTLIER < reach <= _FARTHEST and np.mean(h > _OUTLIER) <= FEW_OUTLIERS
        return cls(gamma, origin, reach, bool(has_outliers))

    @property
    def precision(self) -> float:
        if self.has_outliers:
            return EPS * (3 * _OUTLIER + 2 * math.sqrt(self.reach))
        return EPS * (2 + 2 * self.reach if self._expands else 4)

    @property
    def keeps_sparse(self) -> bool:
        return self.origin is None

    @property
    def _expands(self) -> bool:
        return self.origin is None or self.has_outliers or self.reach <= _EXPANDS_UP_TO

    def rows(self, X: Matrix) -> Matrix:
        return self._prepared(X, as_rows=True)

    def columns(self, X: Matrix) -> Matrix:
        return self._prepared(X, as_rows=False)

    def sides(self, X: Matrix) -> tuple[Matrix, Matrix]:
        if self.keeps_sparse or not self._expands:
            return super().sides(X)
        columns = (rows := self.rows(X)).copy()
        columns[:, -2], columns[:, -1] = rows[:, -1], rows[:, -2]
        return rows, columns

    def _prepared(self, X: Matrix, as_rows: bool) -> Matrix:
        X = _stored_as(X, self.keeps_sparse)
        if not self._expands:
            return X
        X = (X if self.origin is None else X - self.origin) * math.sqrt(2 * self.gamma)
        extra = np.ones((X.shape[0], 2))
        extra[:, 0 if as_rows else 1] = row_squares(X) / -2
        return _beside(X, extra)

    def tile(self, rows: Matrix, columns: Matrix, out: Array | None = None) -> Array:
        if self._expands:
            exponents = _products(rows, columns, out)
        else:
            exponents = -self.gamma * squared_distances(rows, columns)
        if self.has_outliers:
            correct_outliers(exponents, rows, columns, _OUTLIER)
        is_single = exponents.dtype == np.float32
        (exponentiate_single if is_single else exponentiate)(exponents.reshape(-1))
        return exponents

    def at_distances(self, squares: Array) -> Array:
        values = np.empty(squares.shape)
        for start in range(0, squares.size, BLOCK):
            part = slice(start, start + BLOCK)
            exponentiate(np.multiply(squares.ravel()[part], -self.gamma, values.ravel()[part]))
        return values

    def diagonal(self, X: Matrix) -> Array:
        return np.ones(X.shape[0])

    def single_error(self, rows: Matrix, mean: Array | float = 0.0) -> Array | None:
        if self.origin is None or not self._expands:
            return None
        # The exponent's terms sum to at most 2(h + h′) in size, and h′ ≤ 2h − 2·log(value). By
        # Jensen's inequality the mean can stand for each value. One under exp(−20) counts apart.
        h = -rows[:, -2]
        size = 2 * (h + np.minimum(self.reach, 2 * h - 2 * np.log(np.clip(mean, math.exp(-20), 1))))
        return np.asarray(2.0**-24 * ((rows.shape[1] + 2) * size + 8))


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(γxᵀy + coef0)^degree."""

    gamma: float
    degree: int
    coef0: float
    sparse: bool

    @property
    def precision(self) -> float:
        return EPS * (1 + self.degree)

    @property
    def keeps_sparse(self) -> bool:
        return self.sparse

    def rows(self, X: Matrix) -> Matrix:
        X = _stored_as(X, self.sparse) * np.sqrt(self.gamma)
        return _beside(X, np.full((X.shape[0], 1), np.sqrt(self.coef0)))

    columns = rows

    def tile(self, rows: Matrix, columns: Matrix, out: Array | None = None) -> Array:
        values = _products(rows, columns, out)
        if self.degree > 8 or self.degree == 0:
            return np.power(values, self.degree, out=values)
        base = values.copy()
        for _ in range(self.degree - 1):  # far quicker than a general power
            values *= base
        return values

    def diagonal(self, X: Matrix) -> Array:
        with np.errstate(over="ignore"):
            values = (self.gamma * row_squares(X) + self.coef0) ** self.degree
        if not values.max() < 1e150:
            raise DataError("the polynomial kernel overflows; scale X, or lower gamma or degree")
        return np.asarray(values)

    def dimension(self, n: int) -> int:
        """Of the feature space, for samples of n features."""
        return math.comb(n + bool(self.coef0) + self.degree - 1, self.degree)

    def features(self, X: Matrix) -> Array:
        """φ(x) itself: each monomial, times the root of its multinomial coefficient."""
        A = dense(self.rows(X))
        factors = range(A.shape[1] - (not self.coef0))
        monomials = np.array([*itertools.combinations_with_replacement(factors, self.degree)])
        values = np.ones((len(A), len(monomials)))
        coefficients, power = np.ones(len(monomials)), np.zeros(len(monomials))
        for k in range(self.degree):
            values *= A[:, monomials[:, k]]
            power = np.where(monomials[:, k] == monomials[:, k - 1], power + 1, 1)
            coefficients *= (k + 1) / power
        return np.asarray(values * np.sqrt(coefficients))


@dataclass(frozen=True)
class Supplied(Kernel):
    """A user's function from two sets of samples to the matrix of their kernel values."""

    function: Callable[[Matrix, Matrix], Any]
    is_thread_safe = False

    def tile(self, rows: Matrix, columns: Matrix, out: Array | None = None) -> Array:
        values = np.array(dense(self.function(rows, columns)))
        if values.shape != (expected := (rows.shape[0], columns.shape[0])):
            raise DataError(
                f"kernel(A, B) must return a value for each row of A and each row of B: "
                f"the shape {expected}, not {values.shape}"
            )
        if not np.isfinite(values).all():
            raise DataError("the kernel returned NaN or infinity")
        return values

    def diagonal(self, X: Matrix) -> Array:
        blocks = (X[start : start + 64] for start in range(0, X.shape[0], 64))
        return np.concatenate([self.tile(block, block).diagonal() for block in blocks])


@dataclass(frozen=True)
class Precomputed(Kernel):
    """A sample is its row of kernel values, and a training sample as a column is its number."""

    numbers: Indices | None = None  # of the training samples, if they are only some of the columns

    def columns(self, X: Matrix) -> Matrix:
        return np.arange(X.shape[0]) if self.numbers is None else self.numbers

    def tile(self, rows: Matrix, columns: Matrix, out: Array | None = None) -> Array:
        return dense(rows[:, columns] if sp.issparse(rows) else rows.take(columns, 1))

    def diagonal(self, X: Matrix) -> Array:
        """For the training matrix. The rows of new samples do not hold k(x, x)."""
        return dense(X[np.arange(X.shape[0]), self.columns(X)])


def _stored_as(X: Matrix, sparse: bool) -> Matrix:
    return sp.csr_array(X) if sparse else dense(X)


def _beside(X: Matrix, extra: Array) -> Matrix:
    if sp.issparse(X):
        return sp.hstack([X, sp.csr_array(extra)], format="csr")
    return np.ascontiguousarray(np.concatenate([X, extra], axis=1))


def _products(rows: Matrix, columns: Matrix, out: Array | None) -> Array:
    if sp.issparse(rows):
        return np.asarray((rows @ columns.T).toarray(order="C"))
    return np.asarray(np.matmul(rows, columns.T, out=out))
