"""Compiled loops over a kernel matrix."""

import math
from functools import partial

import numpy as np

from convexsv.arrays import Array, Indices
from convexsv.backends.compiling import compiled

# ln 2 as a head whose multiples are exact, and the rest.
_LN2_HEAD = float.fromhex("0x1.62e42feep-1")
_LN2_TAIL = 1.9082149292705877e-10
_LN2_SHORT = 355 / 512
_LOWEST_EXPONENT = -700.0
# exp(r) = 1 + r + Σ r²ᵏ(aₖ + bₖr). In pairs, half as many steps wait for the one before.
_TAYLOR = tuple((1 / math.factorial(k), 1 / math.factorial(k + 1)) for k in range(12, 0, -2))
_SHORT_TAYLOR = tuple((np.float32(a), np.float32(b)) for a, b in _TAYLOR[-3:])


@partial(compiled, in_order=True)
def exponentiate(values: Array) -> None:
    """exp of a vector in place, to a unit of the last digit, for values up to 700.

    NumPy uses vector instructions for this only on processors with AVX-512.
    """
    # Adding 1.5·2⁵² rounds to a whole number k. The last bits then hold the exponent of 2ᵏ.
    shift = 1.5 * 2.0**52 + 1023
    for i in range(len(values)):
        x = values[i]
        shifted = x * (1 / math.log(2)) + shift
        k = shifted - shift
        r = (x - k * _LN2_HEAD) - k * _LN2_TAIL
        series = _TAYLOR[0][0] + _TAYLOR[0][1] * r
        for a, b in _TAYLOR[1:]:
            series = series * (r * r) + (a + b * r)
        power = np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
        values[i] = (1 + (r + r * r * series)) * power if x > _LOWEST_EXPONENT else 0.0


@partial(compiled, in_order=True)
def exponentiate_single(values: Array) -> None:
    """The same in single precision, to two units of the last digit, for values up to 80."""
    single = np.float32
    shift = single(1.5 * 2.0**23 + 127)
    head, tail = single(_LN2_SHORT), single(math.log(2) - _LN2_SHORT)
    for i in range(len(values)):
        x = values[i]
        shifted = x * single(1 / math.log(2)) + shift
        k = shifted - shift
        r = (x - k * head) - k * tail
        series = _SHORT_TAYLOR[0][0] + _SHORT_TAYLOR[0][1] * r
        for a, b in _SHORT_TAYLOR[1:]:
            series = series * (r * r) + (a + b * r)
        power = np.int32(single(shifted).view(np.int32) << 23).view(single)
        values[i] = (single(1) + (r + r * r * series)) * power if x > single(-80) else single(0)


@compiled
def correct_outliers(exponents: Array, rows: Array, columns: Array, far: float) -> None:
    """Set −½‖x − y‖² from the differences, for a row (x, −h, 1) and a column (y, 1, −h′) with
    both h and h′ over `far`."""
    outer_rows = np.flatnonzero(rows[:, -2] < -far)
    if len(outer_rows):
        for j in np.flatnonzero(columns[:, -1] < -far):
            for i in outer_rows:
                square = 0.0
                for k in range(rows.shape[1] - 2):
                    square += (np.float64(rows[i, k]) - columns[j, k]) ** 2
                exponents[i, j] = -square / 2


@compiled
def deviation(v: Array) -> float:
    """The standard one."""
    total, squares = 0.0, 0.0
    for value in v:
        total += value
    for value in v:
        squares += (value - total / len(v)) ** 2
    return math.sqrt(squares / len(v))


@compiled
def submatrix(K: Array, rows: Indices, columns: Indices) -> Array:
    block = np.empty((len(rows), len(columns)))
    for a in range(len(rows)):
        source, row = K[rows[a]], block[a]
        for b in range(len(columns)):
            row[b] = source[columns[b]]
    return block


@compiled
def subtract_rows(G: Array, H: Array, rows: Indices, weights: Array) -> None:
    """G −= weights @ H[rows], with no copy of those rows."""
    whole = len(rows) - len(rows) % 4
    for a in range(0, whole, 4):
        H0, H1, H2, H3 = H[rows[a]], H[rows[a + 1]], H[rows[a + 2]], H[rows[a + 3]]
        w0, w1, w2, w3 = weights[a], weights[a + 1], weights[a + 2], weights[a + 3]
        for k in range(len(G)):
            G[k] -= (w0 * H0[k] + w1 * H1[k]) + (w2 * H2[k] + w3 * H3[k])
    for a in range(whole, len(rows)):
        H0, w0 = H[rows[a]], weights[a]
        for k in range(len(G)):
            G[k] -= w0 * H0[k]


def squared_distances(A: Array, B: Array) -> Array:
    """Between their rows, from differences, so that no digit is lost. `cdist` is far slower."""
    D = np.zeros((len(A), len(B)))
    _add_squared_differences(D, np.ascontiguousarray(A, float), np.ascontiguousarray(B.T, float))
    return D


@compiled
def _add_squared_differences(D: Array, A: Array, Bt: Array) -> None:
    n, whole = len(Bt), len(Bt) - len(Bt) % 4
    for start in range(0, D.shape[1], 256):  # a panel of B that stays in the cache
        panel = Bt[:, start : start + 256].copy()
        for i in range(len(A)):
            row = D[i, start : start + 256]
            for k in range(0, whole, 4):
                a0, a1, a2, a3 = A[i, k], A[i, k + 1], A[i, k + 2], A[i, k + 3]
                b0, b1, b2, b3 = panel[k], panel[k + 1], panel[k + 2], panel[k + 3]
                for j in range(len(row)):
                    row[j] += (
                        (a0 - b0[j]) ** 2
                        + (a1 - b1[j]) ** 2
                        + (a2 - b2[j]) ** 2
                        + (a3 - b3[j]) ** 2
                    )
            for k in range(whole, n):
                a0, b0 = A[i, k], panel[k]
                for j in range(len(row)):
                    row[j] += (a0 - b0[j]) ** 2
