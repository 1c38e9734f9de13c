"""Products of a rational number, the user's scalar constants and one array expression.

Keeping the three apart lets signs and factors cancel while the user's constants stay symbols.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from math import prod
from operator import mul

import cvxpy as cp
import numpy as np

from convexsv.arrays import dense
from convexsv.cvxpy_tree.atoms import AddExpression, DivExpression, NegExpression, Power, Promote
from convexsv.cvxpy_tree.evaluation import is_symmetric
from convexsv.cvxpy_tree.nodes import Shape

# As in ½‖w‖² and −2 log det E. No other constant of the user's is ever folded into a number.
LITERALS = (0.5, 1.0, 2.0)


@dataclass(frozen=True, eq=False)
class Term:
    """ratio × Π factorᵖᵒʷᵉʳ × body. A body of one entry, or none, stands for every entry alike."""

    ratio: Fraction = Fraction(1)
    factors: tuple[tuple[cp.Expression, int], ...] = ()
    body: cp.Expression | None = None

    @staticmethod
    def of(expression: cp.Expression) -> "Term":
        """The expression, with its sign and its scalar constants taken out."""
        kind, args = type(expression), expression.args
        if kind is NegExpression:
            return -Term.of(args[0])
        if kind is Promote:
            return Term.of(args[0])
        if kind is cp.multiply:
            left, right = Term.of(args[0]), Term.of(args[1])
            if left.body is None or right.body is None:
                return left * right
        if kind is DivExpression and (divisor := Term.of(args[1])).body is None:
            return Term.of(args[0]) / divisor
        if expression.size != 1 or not expression.is_constant():
            return Term(body=expression)
        if kind is cp.Constant and expression._name is None:
            value = dense(expression.value).item()
            if abs(value) in LITERALS:
                return Term(Fraction(value))
        return Term(factors=((reshaped(expression, ()), 1),))

    @staticmethod
    def count(number: int) -> "Term":
        """A dimension, kept as a constant of its own so that it can be printed as m or n."""
        return Term.of(cp.Constant(number))

    @property
    def scale(self) -> "Term":
        return Term(self.ratio, self.factors)

    def on(self, body: cp.Expression | None) -> "Term":
        """The same scale on another body."""
        return Term(self.ratio, self.factors, body)

    def __neg__(self) -> "Term":
        return Term(-self.ratio, self.factors, self.body)

    def __mul__(self, other: "Term | Fraction | int") -> "Term":
        if not isinstance(other, Term):
            return Term(self.ratio * other, self.factors, self.body)
        if other.is_one():
            return self
        powers = {id(factor): (factor, power) for factor, power in self.factors}
        for factor, power in other.factors:
            powers[id(factor)] = factor, power + powers.get(id(factor), (factor, 0))[1]
        factors = tuple((factor, power) for factor, power in powers.values() if power)
        bodies = [body for body in (self.body, other.body) if body is not None]
        body = reduce(cp.multiply, bodies) if bodies else None
        return Term(self.ratio * other.ratio, factors, body)

    def __truediv__(self, other: "Term | Fraction | int") -> "Term":
        if not isinstance(other, Term):
            return self * (1 / Fraction(other))
        if other.is_one():
            return self
        inverse = tuple((factor, -power) for factor, power in other.factors)
        quotient = self * Term(1 / other.ratio, inverse)
        if other.body is None:
            return quotient
        return quotient.on((1 if self.body is None else self.body) / other.body)

    def is_uniform(self) -> bool:
        return self.body is None or self.body.size == 1

    def is_constant(self) -> bool:
        return self.body is None or bool(self.body.is_constant())

    def is_one(self) -> bool:
        return self.ratio == 1 and not self.factors and self.body is None

    def is_zero(self) -> bool:
        return self.ratio == 0 or any(part.is_zero() for part in self._parts())

    def never_vanishes(self) -> bool:
        """Whether it is a constant with no zero entry, whatever values its parameters take."""
        return self.ratio != 0 and self.is_constant() and all(map(_never_vanishes, self._parts()))

    def is_positive(self) -> bool:
        return self.never_vanishes() and bool(self.expression().is_nonneg())

    def _parts(self) -> list[cp.Expression]:
        return [factor for factor, _ in self.factors] + ([] if self.body is None else [self.body])

    def spread(self, shape: Shape) -> cp.Expression:
        """The body, written out in full."""
        if self.body is None:
            return cp.Constant(np.ones(shape))
        if self.body.size == prod(shape):
            return reshaped(self.body, shape)
        if self.body.size > 1:
            return cp.broadcast_to(self.body, shape)
        return cp.promote(reshaped(self.body, ()), shape)

    def expression(self, shape: Shape | None = None) -> cp.Expression:
        """The product as a CVXPY expression: of the given shape, or else of the body's."""
        if self.ratio == 0:
            return cp.Constant(np.zeros(shape or ()))
        above = [_raised(factor, power) for factor, power in self.factors if power > 0]
        below = [_raised(factor, -power) for factor, power in self.factors if power < 0]
        numerator, denominator = abs(self.ratio).as_integer_ratio()
        if denominator > 10**6:  # an irrational exponent, which reads better as a decimal
            above.insert(0, cp.Constant(numerator / denominator))
        else:
            above = [cp.Constant(float(numerator)), *above] if numerator != 1 else above
            below = [cp.Constant(float(denominator)), *below] if denominator != 1 else below
        if self.body is not None:
            above.append(self.body)
        product = reduce(mul, above) if above else cp.Constant(1.0)
        if below:
            product = product / reduce(mul, below)
        if shape is not None:
            product = Term(body=product).spread(shape)
        return -product if self.ratio < 0 else product


ONE = Term()
ZERO = Term(Fraction(0))


def _never_vanishes(constant: cp.Expression) -> bool:
    if isinstance(constant, cp.Parameter):
        return bool(constant.is_pos() or constant.is_neg())
    return not constant.parameters() and bool(np.all(dense(constant.value) != 0))


def _raised(factor: cp.Expression, power: int) -> cp.Expression:
    # Through squares, whose sign CVXPY knows.
    squares = [cp.square(factor) for _ in range(power // 2)]
    return reduce(mul, squares + [factor] * (power % 2))


def reshaped(expression: cp.Expression, shape: Shape) -> cp.Expression:
    if type(expression) is cp.reshape and expression.order == "F" and expression.shape != shape:
        expression = expression.args[0]
    return expression if expression.shape == shape else cp.reshape(expression, shape, order="F")


def transposed(matrix: cp.Expression) -> cp.Expression:
    """The transpose of a matrix, or of each matrix of a batch."""
    if matrix.ndim > 2:
        return cp.swapaxes(matrix, -1, -2)
    return matrix.args[0] if type(matrix) is cp.transpose and matrix.axes is None else matrix.T


def total(terms: Sequence[Term], shape: Shape) -> cp.Expression:
    """The sum as one flat node, since adding terms one by one takes quadratic time."""
    parts = [term.expression(shape) for term in terms if term.ratio] or [ZERO.expression(shape)]
    return parts[0] if len(parts) == 1 else AddExpression(parts)


def collapsed(terms: Sequence[Term], shape: Shape) -> Term:
    """The sum as one term, with the scale outside if all share it: C(α − β)."""
    if len(terms) < 2:
        return terms[0] if terms else ZERO
    first = terms[0].scale
    same_ratio = all(abs(term.ratio) == abs(first.ratio) for term in terms) and first.ratio != 0
    powers = [{(id(factor), power) for factor, power in term.factors} for term in terms]
    same_factors = all(each == powers[0] for each in powers)
    common = Term(
        abs(first.ratio) if same_ratio else Fraction(1), first.factors if same_factors else ()
    )
    inside = [term / common for term in terms]
    if all(term.ratio < 0 for term in inside):
        common, inside = -common, [-term for term in inside]
    inside.sort(key=lambda term: term.ratio < 0)
    uniform = all(term.is_uniform() for term in terms)
    return common * Term.of(total(inside, () if uniform else shape))


def symmetric_part(terms: Sequence[Term], shape: Shape) -> list[Term]:
    """Terms that add up to (G + G')/2, where the given ones add up to G."""
    kept: list[Term] = []
    others: list[Term] = []
    for term in terms:
        (kept if term.body is None or is_symmetric(term.body) else others).append(term)
    if not others:
        return kept
    rest = collapsed(others, shape)
    matrix = rest.spread(shape)
    return [*kept, rest if is_symmetric(matrix) else rest.on(matrix + transposed(matrix)) / 2]


def broadcast(term: Term, kept: Shape, shape: Shape) -> Term:
    """Repeat a term along the axes that are 1 in `kept`, to fill `shape`."""
    if term.is_uniform():
        return term
    body = term.spread(kept)
    if kept == shape:
        return term.on(body)
    if len(shape) != 2:
        return term.on(cp.broadcast_to(body, shape))
    # As CVXPY itself writes it in two dimensions, where its fast compiler has no broadcast_to.
    rows, columns = shape
    return term.on(np.ones((rows, 1)) @ body if kept[0] == 1 else body @ np.ones((1, columns)))


def reduced_axes(atom: cp.Expression) -> Shape:
    ndim = atom.args[0].ndim
    if atom.axis is None or ndim == 0:
        return tuple(range(ndim))
    return tuple(int(axis) % ndim for axis in np.atleast_1d(atom.axis))


def kept_shape(atom: cp.Expression) -> Shape:
    """The shape that an atom with an axis would have with keepdims=True."""
    axes = reduced_axes(atom)
    return tuple(1 if axis in axes else size for axis, size in enumerate(atom.args[0].shape))


def along_axis(term: Term, atom: cp.Expression) -> Term:
    """Give each entry of an atom's argument the term's value at the entry that it reduces to."""
    return broadcast(term, kept_shape(atom), atom.args[0].shape)


def summed(term: Term, shape: Shape, smaller: Shape = ()) -> Term:
    """The adjoint of broadcasting from `smaller` to `shape`."""
    copies = prod(shape) // prod(smaller)
    if term.body is None or term.is_uniform():
        return term * Term.count(copies) if copies > 1 else term
    if copies == 1:
        return term.on(reshaped(term.body, smaller))
    if prod(smaller) == 1:
        return term.scale * Term.of(_sum(term.body))
    padded = (1,) * (len(shape) - len(smaller)) + smaller
    axes = tuple(axis for axis, size in enumerate(shape) if padded[axis] != size)
    sums = cp.sum(term.body, axis=axes[0] if len(axes) == 1 else axes)
    return term.on(reshaped(sums, smaller))


def _sum(body: cp.Expression) -> cp.Expression:
    if type(body) is cp.multiply and body.ndim == 1:
        left, right = sorted(body.args, key=lambda arg: not arg.is_constant())
        return left @ right
    if isinstance(body, Power) and body.p_used == 2:
        return cp.sum_squares(body.args[0])
    return cp.sum(body)


def inner(term: Term, expression: cp.Expression) -> Term:
    """The sum over the expression's entries of term × expression."""
    other = Term.of(expression)
    bodies = [body for body in (term.body, other.body) if body is not None and body.size > 1]
    if len(bodies) == 2 and expression.ndim == 1 and bodies[0].shape == bodies[1].shape:
        left, right = sorted(bodies, key=lambda body: not body.is_constant())
        return term.scale * other.scale * Term.of(left @ right)  # with no entrywise product built
    return summed(term * other, expression.shape)


def summands(expression: cp.Expression) -> list[Term]:
    """The terms of a sum, with brackets multiplied out."""
    term = Term.of(expression)
    if term.body is None or not isinstance(term.body, AddExpression):
        return [] if term.is_constant() and term.is_zero() else [term]
    return [term.scale * part for arg in term.body.args for part in summands(arg)]


def is_minus(expression: cp.Expression, variable: cp.Variable) -> bool:
    """Whether the expression is just minus the variable, as that of x ≥ 0 is."""
    terms = summands(expression)
    return len(terms) == 1 and terms[0].body is variable and (-terms[0].scale).is_one()
