"""The conjugate of each atom that has a readable one. summand.py says what a rule does."""

from collections.abc import Callable
from fractions import Fraction

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array
from convexsv.cvxpy_tree.atoms import (
    HuberAtom,
    Pnorm,
    PnormApprox,
    Power,
    PowerApprox,
    QuadForm,
    Trace,
    is_power2,
)
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.duality.lagrangian import Unknown, flat
from convexsv.duality.squares import huber, quad_form, quad_over_lin, squares
from convexsv.duality.summand import Summand, clear_of_zero, sharing_order
from convexsv.duality.terms import (
    ONE,
    ZERO,
    Term,
    collapsed,
    summed,
)

Rule = Callable[[Summand], None]

# The relative difference below which a solver's two values are taken to be equal.
_TIED = 1e-4

# Powers


def _power(summand: Summand) -> None:
    """With r = u/(pg), which is aᵖ⁻¹ at the optimum, the cost is (p − 1) g r^q, 1/p + 1/q = 1."""
    atom = summand.atom
    p, approx = Fraction(atom.p_used), isinstance(atom, PowerApprox)
    if p == 2:
        squares(summand)
        return
    g = summand.weight if atom.is_convex() else -summand.weight
    even = p > 1 and (is_power2(int(p)) and p.denominator == 1 if approx else p % 2 == 0)
    # For p < 1 the term falls as a grows, so the variable that is nonnegative multiplies −a.
    a, sign = atom.args[0], -1 if p < 1 else 1
    if even:
        u, a = summand.even_conjugate()
    else:
        u = summand.conjugate(-a, "v") if p < 1 else summand.conjugate(a)
    r = (u.term * sign / g / p).expression()

    def raised(base: cp.Expression, exponent: Fraction) -> cp.Expression:
        return cp.power(base, float(exponent), approx=False)

    if p < 1:
        u.lower = ZERO
    base = r if p < 1 else cp.abs(r) if even else cp.pos(r)
    summand.charge(g * (p - 1), cp.power(base, float(p / (p - 1)), atom.max_denom, approx))
    if even:
        u.gradient = lambda: g * Term(body=cp.multiply(a, raised(cp.abs(a), p - 2))) * p
        u.slope_at = lambda point: np.sign(point(r)) * point(raised(base, 1 / (p - 1)))
        return
    u.slope = lambda: Term(body=raised(base, 1 / (p - 1))) * sign
    if p < 1:
        u.gradient = lambda: -g * Term(body=raised(a, p - 1)) * p
    else:
        # At a = 0, the end of the domain, any u ≤ 0 is a subgradient.
        u.gradient_at = lambda point: (
            float(p) * point(g.expression()) * clear_of_zero(point(a)) ** float(p - 1)
        )


# Piecewise linear atoms


def _absolute(summand: Summand) -> None:
    """|a| and ‖a‖₁. Two bounds, since their two multipliers give back a."""
    g = summand.entrywise(summand.weight)
    u, _ = summand.even_conjugate()
    summand.keep_between(u, -g, g)
    u.slope = flat


def _maximum(summand: Summand) -> None:
    """The weight is shared among the arguments. The last one gets what the others leave."""
    atom, g, lagrangian = summand.atom, summand.weight, summand.lagrangian
    *others, last = (atom.args[k] for k in sharing_order(atom))
    shares = []
    for a in others:
        difference = a if last.is_constant() and last.is_zero() else a - last
        u = summand.unknown(Term(body=difference).spread(atom.shape), "alpha")
        u.lower = ZERO
        if len(places := [k for k, arg in enumerate(atom.args) if arg is a]) == 1:
            u.slot = (places[0], 1) if a.shape == atom.shape else None
        lagrangian.push(a, summed(u.term, atom.shape, a.shape))
        shares.append(u)
    for part in [g, *(-u.term for u in shares)]:
        lagrangian.push(last, summed(part, atom.shape, last.shape))
    if len(shares) == 1:
        shares[0].upper, shares[0].slope = g, flat
        return
    condition = collapsed([u.term for u in shares], atom.shape).expression() <= g.expression()
    for u in shares:
        u.conditions.append(condition)
        u.slope_at = lambda point: point.multiplier(condition)


def _max(summand: Summand) -> None:
    u = summand.conjugate(summand.atom.args[0], "alpha")
    u.lower = ZERO
    summand.sums_to(u, summand.weight)
    u.excess = u.argument - summand.entrywise(Term(body=summand.atom)).expression(u.variable.shape)


def _sum_largest(summand: Summand) -> None:
    atom, g = summand.atom, summand.weight
    u = summand.conjugate(atom.args[0], "alpha")
    u.lower, u.upper = ZERO, summand.entrywise(g)
    summand.sums_to(u, g * Term.of(cp.Constant(min(atom.k, atom.args[0].size // atom.size))))


# Norms: u lies in the ball of radius g of the dual norm.


def _in_ball(summand: Summand, u: Unknown, length: cp.Expression) -> cp.Constraint:
    g = summand.weight
    u.conditions.append(length <= g.expression(None if g.is_uniform() else length.shape))
    return u.conditions[-1]


def _norm_inf(summand: Summand) -> None:
    u, _ = summand.even_conjugate()
    condition = _in_ball(summand, u, cp.norm1(u.variable, summand.atom.axis, summand.atom.keepdims))

    def face_at(point: Point) -> list[cp.Expression]:
        """The argument is at its greatest size wherever u is not zero."""
        values = point(u.variable)
        signs = np.sign(values) * (np.abs(values) > _TIED * np.abs(values).max())
        size = summand.multiplier(point, condition)
        return [cp.multiply(np.abs(signs), u.argument) - signs * size]

    u.face_at = face_at


def _pnorm(summand: Summand) -> None:
    atom, g = summand.atom, summand.entrywise(summand.weight)
    p = Fraction(atom.p)
    q = p / (p - 1)

    def dual_norm(u: Unknown) -> cp.Expression:
        return type(atom)(u.variable, float(q), atom.axis, atom.keepdims, atom.max_denom)

    if p > 1:
        u, a = summand.even_conjugate()
        condition = _in_ball(summand, u, dual_norm(u))
    else:  # concave, and with the inequality reversed
        a = atom.args[0]
        u = summand.conjugate(-a, "v")
        u.lower, condition = ZERO, dual_norm(u) >= g.expression()
        u.conditions.append(condition)

    def direction(x: Array, length: Array, exponent: Fraction) -> Array:
        return np.asarray(np.sign(x) * np.abs(x / clear_of_zero(length)) ** float(exponent - 1))

    def gradient_at(point: Point) -> Array:
        length = point(summand.entrywise(Term(body=atom)).expression())
        return point(g.expression()) * direction(point(a), length, p)

    def slope_at(point: Point) -> Array:
        along = direction(point(u.variable), point(g.expression()), q)
        return summand.multiplier(point, condition) * (along if p > 1 else -along)

    u.gradient_at, u.slope_at = gradient_at, slope_at


def _nuclear_norm(summand: Summand) -> None:
    u = summand.conjugate(summand.atom.args[0], "U")
    _in_ball(summand, u, cp.sigma_max(u.variable))

    def face_at(point: Point) -> list[cp.Expression]:
        """The argument lies along those singular vectors of u that reach the bound."""
        least = (1 - _TIED) * point(summand.weight.expression(()))
        left, right = _singular_vectors(point(u.variable), least)
        A = summand.atom.args[0]
        return [A - left @ (left.T @ A), A - (A @ right) @ right.T]

    u.face_at = face_at


def _spectral_norm(summand: Summand) -> None:
    u = summand.conjugate(summand.atom.args[0], "U")
    condition = _in_ball(summand, u, cp.normNuc(u.variable))

    def face_at(point: Point) -> list[cp.Expression]:
        """Each singular pair of u is one of the argument's, with the greatest value."""
        least = _TIED * point(summand.weight.expression(()))
        left, right = _singular_vectors(point(u.variable), least)
        A, size = summand.atom.args[0], point.multiplier(condition).item()
        return [A @ right - size * left, A.T @ left - size * right]

    u.face_at = face_at


def _singular_vectors(matrix: Array, least: Array) -> tuple[Array, Array]:
    """The left and right ones, as columns. Those whose values are below `least` are made zero."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left * (values >= least), right.T * (values >= least)


# Exponentials and entropies


def _charge_entropy(summand: Summand, u: cp.Expression, g: Term) -> None:
    """The cost Σ u log(u/g)."""
    if g.is_one():
        summand.charge(-ONE, cp.entr(u))
    else:
        summand.charge(ONE, cp.rel_entr(u, g.expression(u.shape)))


def _log_ratio(u: Unknown, g: Term) -> cp.Expression:
    return cp.log((u.term / g).expression())


def _exp(summand: Summand) -> None:
    g = summand.weight
    u = summand.conjugate(summand.atom.args[0])
    u.lower = ZERO
    _charge_entropy(summand, u.variable, g)
    summand.charge(-ONE, u.variable)
    u.gradient = lambda: g * Term(body=summand.atom)
    u.slope = lambda: Term(body=_log_ratio(u, g))


def _log(summand: Summand) -> None:
    """−g log a = sup of −v a + g log(v/g) + g."""
    a, g = summand.atom.args[0], summand.weight
    v = summand.conjugate(-a, "v")
    v.lower = ZERO
    if g.is_constant():
        summand.charge(-g, _log_ratio(v, g))
    else:
        summand.charge(ONE, cp.rel_entr(g.expression(a.shape), v.variable))
    summand.charge_constant(-g)
    v.gradient = lambda: g / Term.of(a)
    v.slope = lambda: -g / v.term


def _entr(summand: Summand) -> None:
    """a log(a/c) for a constant c > 0, which is 1 in `entr`. `kl_div` adds c − a to it."""
    (a, *prior), g = summand.atom.args, summand.weight
    c, shift = Term.of(*prior) if prior else ONE, int(type(summand.atom) is not cp.kl_div)
    u = summand.conjugate(a)
    ratio = (u.term / g).expression()
    growth = cp.exp(ratio - 1 if shift else ratio)
    summand.charge(g * c, growth)
    if not shift:
        summand.charge_constant(-g * c)
    u.gradient_at = lambda point: (
        point(g.expression()) * (np.log(clear_of_zero(point(a) / point(c.expression()))) + shift)
    )
    u.slope = lambda: c * Term(body=growth)


def _logistic(summand: Summand) -> None:
    a, g = summand.atom.args[0], summand.weight
    u = summand.conjugate(a, "alpha")
    u.lower, u.upper = ZERO, g
    rest = g.expression(a.shape) - u.variable
    _charge_entropy(summand, u.variable, g)
    _charge_entropy(summand, rest, g)
    u.gradient = lambda: g / Term(body=1 + cp.exp(-a))
    u.slope = lambda: Term(body=cp.log(u.variable / rest))


def _log_sum_exp(summand: Summand) -> None:
    a, g = summand.atom.args[0], summand.entrywise(summand.weight)
    u = summand.conjugate(a, "alpha")
    u.lower = ZERO
    _charge_entropy(summand, u.variable, g)
    level = summand.entrywise(Term(body=summand.atom))
    u.gradient = lambda: g * Term(body=cp.exp(a - level.expression(a.shape)))
    u.slope = lambda: Term(body=_log_ratio(u, g) + 1)
    summand.sums_to(u, summand.weight)


# Functions of a symmetric matrix. As in CVXPY, they see only the symmetric part of their argument.


def _inverse(matrix: Array) -> Array:
    return np.asarray(np.linalg.pinv((matrix + matrix.T) / 2, hermitian=True), dtype=float)


def _log_det(summand: Summand) -> None:
    """−g log det A = sup of −⟨Z, A⟩ + g log det(Z/g) + g n."""
    A, g = summand.atom.args[0], summand.weight
    Z = summand.conjugate(-A, "Z", symmetric=True)
    summand.charge(-g, cp.log_det((Z.term / g).expression()))
    summand.charge_constant(-g * Term.count(A.shape[0]))
    Z.gradient_at = lambda point: point(g.expression()) * _inverse(point(A))
    Z.slope_at = lambda point: -point(g.expression()) * _inverse(point(Z.variable))


def _tr_inv(summand: Summand) -> None:
    """The conjugate is 2 tr √(gZ). CVXPY has no such atom, so W stands for the root: W² ⪯ gZ."""
    A, g = summand.atom.args[0], summand.weight
    n = A.shape[0]
    Z = summand.conjugate(-A, "Z", symmetric=True)
    W = summand.lagrangian.unknown(A.shape, "W", symmetric=True)
    corner = (g * Term.of(cp.Constant(np.eye(n)))).expression(A.shape)
    condition = cp.bmat([[Z.variable, W.variable], [W.variable, corner]]) >> 0
    Z.conditions.append(condition)
    summand.charge(ONE * -2, Trace(W.variable))
    W.gradient_at = lambda point: point(g.expression()) * _inverse(point(A))
    Z.gradient_at = lambda point: point(g.expression()) * _inverse(point(A)) @ _inverse(point(A))
    Z.slope_at = lambda point: -point.multiplier(condition)[:n, :n]


def _lambda_max(summand: Summand) -> None:
    Z = summand.conjugate(summand.atom.args[0], "Z", symmetric=True)
    cone, trace = Z.variable >> 0, Trace(Z.variable) == summand.weight.expression(())
    Z.conditions += [cone, trace]
    identity = np.eye(Z.variable.shape[0])
    Z.slope_at = lambda point: point.multiplier(trace) * identity - point.multiplier(cone)


# For these f* is zero on its domain, so any weight will do.
HOMOGENEOUS: dict[type, Rule] = {
    cp.abs: _absolute,
    cp.norm1: _absolute,
    cp.maximum: _maximum,
    cp.max: _max,
    cp.sum_largest: _sum_largest,
    cp.norm_inf: _norm_inf,
    Pnorm: _pnorm,
    PnormApprox: _pnorm,
    cp.normNuc: _nuclear_norm,
    cp.sigma_max: _spectral_norm,
    cp.lambda_max: _lambda_max,
}
# These take a weight that is a variable through a cone.
CONIC: dict[type, Rule] = {
    cp.quad_over_lin: quad_over_lin,
    HuberAtom: huber,
    cp.tr_inv: _tr_inv,
}
# These take one through rel_entr(u, g), which is infinite at g = 0 unless u is exactly 0.
ENTROPIC: dict[type, Rule] = {
    cp.exp: _exp,
    cp.log: _log,
    cp.logistic: _logistic,
    cp.log_sum_exp: _log_sum_exp,
}
CONSTANT_WEIGHT: dict[type, Rule] = {
    Power: _power,
    PowerApprox: _power,
    QuadForm: quad_form,
    cp.entr: _entr,
    cp.rel_entr: _entr,
    cp.kl_div: _entr,
    cp.log_det: _log_det,
}
RULES = HOMOGENEOUS | CONIC | ENTROPIC | CONSTANT_WEIGHT
