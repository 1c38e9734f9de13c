"""Newton's method on the free entries of a box QP. An entry that meets its bound is held there."""

import numpy as np
from scipy.linalg import lapack

from convexsv.arrays import Array, Indices, Mask
from convexsv.backends.compiling import compiled, part_of_compiled
from convexsv.backends.threads import all_blas_threads
from convexsv.kernels.held import HeldRows
from convexsv.solving.structured.kernel.smo import LOOSE


def newton_point(
    H: HeldRows, G: Array, x: Array, lower: Array, upper: Array, group: Indices, free: Indices
) -> Array:
    """Better values for the free entries, with the same sums."""
    found, own, slots = x[free], group[free], H.hold(free)
    for ridge in (1e-13, 1e-10, 1e-7, 1e-4):
        S = _system(H.values, slots, free, own, ridge)
        with all_blas_threads(len(free)):
            factor, failed = lapack.dpotrf(S.T, 1, 0, 1)
        if not failed:
            _walk(factor.T, G[free], found, lower[free], upper[free], own)
            break
    return found


@compiled
def _system(H: Array, slots: Indices, free: Indices, group: Indices, ridge: float) -> Array:
    """The upper triangle of H on the free entries, made definite by a relative ridge.

    A constant on a group changes no step that keeps its sum, and keeps the factor from underflow.
    """
    S, least = np.empty((len(free), len(free))), np.inf
    for a in range(len(free)):
        least = min(least, H[slots[a], free[a]])
    for a in range(len(free)):
        source, row, shift = H[slots[a]], S[a], 0.0 if group[a] == LOOSE else least
        for b in range(a, len(free)):
            row[b] = source[free[b]] + (shift if group[b] == group[a] else 0.0)
        row[a] += ridge * row[a] + 1e-300
    return S


@compiled
def _walk(R: Array, G: Array, x: Array, lower: Array, upper: Array, group: Indices) -> None:
    """Steps d = R⁻¹r, where RᵀR = H and r is R⁻ᵀG less its part along each constraint's R⁻ᵀe."""
    f, count = len(x), 0
    for k in range(f):
        count = max(count, group[k] + 1)
    moves = np.ones(f, np.bool_)
    # Past so many held entries, a smaller factor is cheaper, or the deadline is due a look.
    Q, used = np.zeros((count + 16 + min(f // 4, 10**9 // f**2), f)), 0
    r, d = G.copy(), np.empty(f)
    _centre(r, group, moves, count)
    _forward(R, r, 0)
    for g in range(count):
        for k in range(f):
            Q[used, k] = group[k] == g
        _forward(R, Q[used], 0)
        used += _project_out(Q, used, r)
    while used < f:
        for a in range(f - 1, -1, -1):
            row, later, total = R[a, a + 1 :], d[a + 1 :], r[a]
            for b in range(len(row)):
                total -= row[b] * later[b]
            d[a] = total / R[a, a]
        _centre(d, group, moves, count)
        length, hit = 1.0, -1
        for k in range(f):
            room = upper[k] - x[k] if d[k] > 0 else lower[k] - x[k]
            if abs(room) < length * abs(d[k]):
                length, hit = room / d[k], k
        for k in range(f):
            x[k] = min(max(x[k] + length * d[k], lower[k]), upper[k])
            r[k] *= 1 - length
        if hit < 0:
            return
        x[hit], moves[hit] = upper[hit] if d[hit] > 0 else lower[hit], False
        if used == len(Q):
            return
        Q[used, hit] = 1.0
        _forward(R, Q[used], hit)
        if not _project_out(Q, used, r):
            return
        used += 1


@part_of_compiled
def _centre(v: Array, group: Indices, moves: Mask, count: int) -> None:
    """Make v sum to 0 on each group, and 0 on the held entries."""
    for k in range(len(v)):
        v[k] = v[k] if moves[k] else 0.0
    for g in range(count):
        total, size = 0.0, 0
        for k in range(len(v)):
            total += v[k] if group[k] == g else 0.0
            size += (group[k] == g) & moves[k]
        for k in range(len(v)):
            v[k] -= total / size if (group[k] == g) & moves[k] else 0.0


@part_of_compiled
def _forward(R: Array, v: Array, first: int) -> None:
    """v becomes R⁻ᵀv. It is 0 before `first`."""
    for a in range(first, len(v)):
        v[a] /= R[a, a]
        row, later, value = R[a, a + 1 :], v[a + 1 :], v[a]
        for b in range(len(row)):
            later[b] -= value * row[b]


@part_of_compiled
def _dot(u: Array, v: Array) -> float:
    total = 0.0
    for k in range(len(u)):
        total += u[k] * v[k]
    return total


@part_of_compiled
def _remove(v: Array, unit: Array) -> None:
    share = _dot(v, unit)
    for k in range(len(v)):
        v[k] -= share * unit[k]


@part_of_compiled
def _project_out(Q: Array, used: int, r: Array) -> bool:
    """Make Q[used] orthonormal to the rows before, and take it out of r. False if it has no part
    of its own."""
    u = Q[used]
    first = _dot(u, u)
    after = first
    for _ in range(2):  # once more if most of it cancelled
        before = after
        for k in range(used):
            _remove(u, Q[k])
        after = _dot(u, u)
        if after > 1e-4 * before:
            break
    is_new = after > 1e-24 * first
    for k in range(len(u)):
        u[k] = u[k] / np.sqrt(after) if is_new else 0.0
    _remove(r, u)
    return is_new
