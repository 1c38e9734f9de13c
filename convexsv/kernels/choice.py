"""From scikit-learn's kernel parameters to a kernel."""

import math
import numbers
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Matrix, row_squares
from convexsv.errors import DataError, InputError, suggestion
from convexsv.kernels.functions import Gaussian, Kernel, Polynomial, Precomputed, Supplied

NAMES = ("linear", "rbf", "poly", "precomputed")

WHY_DEFINITE = "so it is no inner product and the problem is not convex"


def kernel_for(
    X: Matrix, kernel: Any, gamma: Any, degree: Any, coef0: Any, weights: Array | None = None
) -> Kernel | None:
    """The kernel for these training samples. None stands for the linear one."""
    if callable(kernel):
        return Supplied(kernel)
    if not isinstance(kernel, str):
        raise InputError(f"kernel must be a name or a function, not {type(kernel).__name__}")
    if kernel == "sigmoid":
        raise InputError(f"the sigmoid kernel is indefinite, {WHY_DEFINITE}")
    if kernel not in NAMES:
        raise InputError(f"there is no kernel {kernel!r}; {suggestion(kernel, NAMES)}")
    if kernel == "linear":
        return None
    if kernel == "precomputed":
        if X.shape[0] != X.shape[1]:
            raise DataError(f"a precomputed kernel matrix must be square, not {X.shape}")
        return Precomputed()

    if sp.issparse(X) and math.prod(X.shape) <= max(2_000_000, 20 * X.nnz):
        X = X.toarray()  # dense products are quicker, and dense samples can be centred
    gamma = _resolved_gamma(X, gamma, weights)
    if kernel == "rbf":
        return Gaussian.about(X, gamma)
    if not _is_finite(degree) or degree < 0 or degree != int(degree):
        raise InputError(f"degree must be a whole number >= 0, not {degree!r}")
    if not _is_finite(coef0):
        raise InputError(f"coef0 must be a finite number, not {coef0!r}")
    if coef0 < 0:
        raise InputError(f"with coef0 < 0 the polynomial kernel is indefinite, {WHY_DEFINITE}")
    return Polynomial(gamma, int(degree), float(coef0), sp.issparse(X))


def _resolved_gamma(X: Matrix, gamma: Any, weights: Array | None) -> float:
    """A number, "auto" for 1/n, or "scale" for 1/(n · the variance of X's entries)."""
    n = int(X.shape[1])
    if isinstance(gamma, str) and gamma == "auto":
        return 1 / n
    if isinstance(gamma, str) and gamma == "scale":
        return 1 / (n * variance) if (variance := _variance(X, weights)) > 0 else 1.0
    if not _is_finite(gamma):
        raise InputError(f'gamma must be "scale", "auto" or a finite number, not {gamma!r}')
    if gamma < 0:
        raise InputError(f"with gamma < 0 the kernel is indefinite, {WHY_DEFINITE}")
    return float(gamma)


def _variance(X: Matrix, weights: Array | None) -> float:
    def mean(row_sums: Array) -> float:
        total = (
            row_sums.sum() / len(row_sums) if weights is None else np.average(row_sums, 0, weights)
        )
        return float(total / X.shape[1])

    if sp.issparse(X):
        return mean(row_squares(X)) - mean(X.sum(axis=1)) ** 2
    shifted = X - X[0, 0]  # so that equal entries give exactly 0
    shifted -= mean(np.einsum("ij->i", shifted))
    return mean(row_squares(shifted))


def _is_finite(value: Any) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)
