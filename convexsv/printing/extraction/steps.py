"""The steps of a derivation, from a `Dualization` to terms."""

from dataclasses import dataclass, replace
from fractions import Fraction

import cvxpy as cp

from convexsv.cvxpy_tree.constraints import CONES, INEQUALITIES
from convexsv.cvxpy_tree.variables import in_order, variable_ids
from convexsv.duality.cones import dual_cone
from convexsv.duality.dualize import Conjugate, Dualization
from convexsv.printing.extraction.expressions import Reader
from convexsv.printing.extraction.operands import Operand, reshaped
from convexsv.printing.extraction.reduction import Reduction, reduction
from convexsv.printing.symbolic import functions as f
from convexsv.printing.symbolic import linear
from convexsv.printing.symbolic.algebra import (
    add,
    divide,
    multiply,
    negate,
    scalar_and_array,
    summands,
)
from convexsv.printing.symbolic.calls import entrywise, inverse, is_dot, substitute
from convexsv.printing.symbolic.programs import Program, Relation
from convexsv.printing.symbolic.terms import ONE, Expr, Op, number, zeros

# What to call the second and third variable for which `dualize` has only one letter.
_LETTERS = {
    "alpha": ("alpha", "gamma", "lambda", "mu"),
    "beta": ("beta", "gamma", "mu", "kappa"),
    "eta": ("eta", "theta", "zeta"),
    "u": ("u", "v", "p", "q"),
    "v": ("v", "u", "p", "q"),
    "U": ("U", "V", "P", "Q"),
    "z": ("z", "u", "v"),
    "Z": ("Z", "Lambda", "Gamma"),
}


@dataclass(frozen=True)
class Optimality:
    stationarity: list[tuple[Expr, Expr]]  # a primal variable, and what is zero for it
    subgradients: list[Relation]
    cones: list[Relation]
    slackness: list[Expr]  # each is zero


@dataclass(frozen=True)
class Steps:
    dual: Program
    multipliers: dict[Relation, list[Expr]]  # for each requirement of the primal
    lagrangian: Expr
    conjugates: list[Relation]  # what the dual's other variables are at the optimum
    eliminated: list[Relation]
    recovery: list[Relation]
    as_multipliers: dict[Expr, Relation]  # primal variables, with their constraints of the dual
    reduction: Reduction | None
    optimality: Optimality | None  # None where an atom has no conjugate to show


def dual_variables(dualization: Dualization) -> list[cp.Variable]:
    found = [v for multiplier in dualization.multipliers for v in multiplier.variables]
    found += [conjugate.variable for conjugate in dualization.conjugates]
    found += [variable for variable, _ in dualization.eliminated]
    return in_order([*dualization.problem.variables(), *found])


def expressions(dualization: Dualization) -> list[cp.Expression]:
    """All that the steps are made of, besides the two problems, in an order that is the model's."""
    found = list(dualization.lagrangian)
    found += [paired for multiplier in dualization.multipliers for paired in multiplier.paired]
    for conjugate in dualization.conjugates:
        found += [conjugate.weight, conjugate.argument]
        found += [] if conjugate.gradient is None else [conjugate.gradient]
    found += [condition.expression for condition in dualization.stationarity]
    return found + [value for _, value in (*dualization.eliminated, *dualization.recovery)]


def name_dual_variables(dualization: Dualization, reader: Reader) -> None:
    """Labels first, then those that stay in the dual, which thus get the plainest letters."""
    labels = {constraint.label for constraint in dualization.primal.constraints}
    staying = variable_ids(dualization.problem)
    shapes = {variable.id: variable.shape for variable in dual_variables(dualization)}
    for conjugate in dualization.conjugates:
        variable, argument = conjugate.variable, conjugate.argument
        if variable.id not in staying and conjugate.gradient is not None:
            reader.name(variable, ["never shown"])
        # The Frobenius norm reaches us as the norm of a matrix's columns, end to end.
        if type(argument) is cp.reshape and argument.order == "F" and variable.ndim == 1:
            shapes[variable.id] = argument.args[0].shape
            reader.fold(variable, shapes[variable.id])
    named: dict[str, tuple[int, ...]] = {}
    variables = dual_variables(dualization)
    for v in sorted(variables, key=lambda v: (v.name() not in labels, v.id not in staying)):
        choices = [v.name()] if v.name() in labels else _letters(v, shapes[v.id], named)
        free = [name for name in choices if not reader.constants.is_local(name)]
        named[reader.name(v, free or choices)] = shapes[v.id]


def _letters(
    variable: cp.Variable, shape: tuple[int, ...], named: dict[str, tuple[int, ...]]
) -> list[str]:
    stem = variable.name().partition("_")[0]
    is_matrix = len(shape) == 2 and min(shape) > 1
    stem = "U" if is_matrix and stem in ("u", "v", "z") else stem
    first, *others = _LETTERS.get(stem, (stem,))
    is_twin = stem in ("alpha", "beta") and named.get(first) == shape
    twins = (f"{name}_prime" for name in others if named.get(name) == shape)
    return [first, *[f"{first}_prime"] * is_twin, *others, *twins]


def read_steps(dualization: Dualization, reader: Reader, primal: Program) -> Steps:
    term = reader.term
    dual = _dual(dualization, reader)
    staying = {variable.term for variable in dual.variables}
    gradients = {
        reader.symbol(c.variable): _like(gradient, reader.symbol(c.variable))
        for c in dualization.conjugates
        if (gradient := _gradient(c, reader)) is not None
    }
    multipliers = {
        reader.relation(m.constraint): list(map(term, m.variables)) for m in dualization.multipliers
    }
    eliminated = {
        reader.symbol(u): _like(term(value), reader.symbol(u))
        for u, value in dualization.eliminated
    }
    stationarity = [
        (term(condition.part), substitute(term(condition.expression), gradients))
        for condition in sorted(dualization.stationarity, key=lambda c: c.variable.id)
    ]
    recovery = [Relation((term(part), term(value)), "=") for part, value in dualization.recovery]
    optimality = _optimality(dualization, reader, stationarity, gradients)
    known = {variable.term for variable in primal.variables}
    known |= {variable for group in multipliers.values() for variable in group}
    shown = known | {
        reader.symbol(c.variable) for c in dualization.conjugates if _has_subgradient(c)
    }
    used = [zero for _, zero in stationarity]
    used += [side for relation in optimality.subgradients for side in relation.sides]
    is_complete = all(_variables(expression) <= shown for expression in used)
    return Steps(
        dual,
        multipliers,
        add(*map(term, dualization.lagrangian)),
        [Relation((u, value), "=") for u, value in gradients.items() if u in staying],
        [Relation((u, value), "=") for u, value in eliminated.items() if u not in gradients],
        [*_matrix_recovery(stationarity, gradients, eliminated, staying), *recovery],
        {term(x): reader.relation(c, tidy=True) for x, c in dualization.as_multipliers if c.size},
        reduction(dualization, reader, dual, dict(stationarity), gradients, eliminated),
        optimality if is_complete else None,
    )


def _dual(dualization: Dualization, reader: Reader) -> Program:
    """Its constraints are labelled with the primal's variables, as the page names them."""
    dual = reader.program(dualization.problem, tidy=True)
    names = {variable.name(): reader.name(variable) for variable in dualization.primal.variables()}
    relabelled = (replace(c, label=_renamed(c.label, names)) for c in dual.constraints)
    return replace(dual, constraints=tuple(relabelled))


def _renamed(label: str | None, names: dict[str, str]) -> str | None:
    """For var12 and var12_lower. A label such as z[13] holds a sample size, and is dropped."""
    for old, new in names.items():
        for suffix in ("", "_lower", "_upper"):
            if label == old + suffix:
                return new + suffix
    return None


def _like(value: Expr, variable: Expr) -> Expr:
    """The value in the shape of its variable, which may have been folded into a matrix."""
    return reshaped(Operand(value, value.shape), "F", variable.shape)


def _variables(term: Expr) -> set[Expr]:
    parts = (part for part in term.walk() if part.op is Op.VARIABLE)
    return {part for part in parts if not is_dot(part)}


def _gradient(conjugate: Conjugate, reader: Reader) -> Expr | None:
    """The variable's value in the primal's, which for a few atoms CVXPY cannot write."""
    if conjugate.gradient is not None:
        return reader.term(conjugate.gradient)
    kind, weight = type(conjugate.atom), reader.term(conjugate.weight)
    argument = reader.term(conjugate.atom.args[0])
    if kind in (cp.entr, cp.rel_entr, cp.kl_div):
        ratio = (
            argument if kind is cp.entr else divide(argument, reader.term(conjugate.atom.args[1]))
        )
        logarithm = entrywise(f.LOG, ratio)
        return multiply(weight, logarithm if kind is cp.kl_div else add(logarithm, ONE))
    if kind not in (cp.log_det, cp.tr_inv) or argument.ndim != 2:
        return None
    matrix = add(*(divide(half, number(2)) for half in (argument, linear.transpose(argument))))
    matrix = argument if linear.is_symmetric(argument) else matrix
    return multiply(weight, inverse(matrix) if kind is cp.log_det else _power(matrix, Fraction(-2)))


def _power(matrix: Expr, exponent: Fraction) -> Expr:
    return Expr(Op.CALL, (matrix, number(exponent)), matrix.shape, f.MATRIX_POWER, symmetric=True)


def _matrix_recovery(
    stationarity: list[tuple[Expr, Expr]],
    gradients: dict[Expr, Expr],
    eliminated: dict[Expr, Expr],
    staying: set[Expr],
) -> list[Relation]:
    """M = κZ⁻¹ from Z = κM⁻¹, and E = (S/κ)^(−1/2) from ESE = κI."""
    rules = []
    for Z, gradient in gradients.items():
        kappa, matrix = scalar_and_array(gradient) if gradient.shape else (ONE, gradient)
        value = eliminated.get(Z, Z)
        is_inverse = linear.is_call(matrix, f.INVERSE) and matrix.args[0].op is Op.VARIABLE
        if is_inverse and _variables(multiply(kappa, value)) <= staying:
            rules.append(Relation((matrix.args[0], inverse(divide(value, kappa))), "="))
    for E, zero in stationarity:
        if E.ndim == 2 and len(summands(zero)) == 2:
            (scalar, ESE), (kappa, I) = map(scalar_and_array, summands(zero))
            if I.op is Op.IDENTITY and ESE.op is Op.MATMUL and ESE.args[0] == ESE.args[-1] == E:
                S = multiply(divide(scalar, negate(kappa)), linear.chain(ESE.args[1:-1]))
                if _variables(S) <= staying:
                    rules.append(Relation((E, _power(S, Fraction(-1, 2))), "="))
    return rules


def _optimality(
    dualization: Dualization,
    reader: Reader,
    stationarity: list[tuple[Expr, Expr]],
    gradients: dict[Expr, Expr],
) -> Optimality:
    cones, slackness = [], []
    for multiplier in dualization.multipliers:
        kind = type(multiplier.constraint)
        variables = list(map(reader.term, multiplier.variables))
        products = list(map(linear.hadamard, variables, map(reader.term, multiplier.paired)))
        if kind in INEQUALITIES:
            cones.append(Relation((variables[0], zeros(variables[0].shape)), "≥"))
            slackness += products
        elif kind in CONES:
            cones.append(reader.relation(dual_cone(multiplier.constraint, multiplier.variables)))
            slackness.append(add(*map(linear.total, products)))
    by_atom: dict[int, list[Conjugate]] = {}
    for conjugate in dualization.conjugates:
        if reader.symbol(conjugate.variable) not in gradients and _has_subgradient(conjugate):
            by_atom.setdefault(id(conjugate.atom), []).append(conjugate)
    subgradients = [
        _subgradient(group, reader).map(lambda side: substitute(side, gradients))
        for conjugates in by_atom.values()
        for group in _uses(conjugates)
    ]
    return Optimality(stationarity, subgradients, cones, slackness)


def _uses(conjugates: list[Conjugate]) -> list[list[Conjugate]]:
    """A maximum of k things has k − 1 variables each time that it is used; other atoms have one."""
    atom = conjugates[0].atom
    size = len(atom.args) - 1 if type(atom) is cp.maximum else 1
    return [conjugates[start : start + size] for start in range(0, len(conjugates), size)]


def _has_subgradient(conjugate: Conjugate) -> bool:
    """Whether the variable is known to be a subgradient of the atom itself."""
    kinds = (cp.abs, cp.norm1, cp.maximum, cp.max, cp.sum_largest, cp.norm_inf, cp.Pnorm, cp.Power)
    return isinstance(conjugate.atom, (*kinds, cp.normNuc, cp.sigma_max, cp.lambda_max))


def _subgradient(group: list[Conjugate], reader: Reader) -> Relation:
    """u ∈ weight · ∂f(argument), where f is written with a dot for its argument."""
    atom, argument = group[0].atom, group[0].argument
    dots = [cp.Variable(conjugate.argument.shape, name=f.DOT) for conjugate in group]
    points = [conjugate.argument for conjugate in group]
    if type(atom) is cp.maximum:
        function = cp.maximum(0, *dots)
    elif atom.is_atom_concave():
        function, points = atom.copy(dots), [atom.args[0]]
    else:
        is_positive_part = atom.args[0] is not argument and type(atom.args[0]) is not cp.abs
        function = atom.copy([cp.pos(dots[0]) if is_positive_part else dots[0]])
    weighted = multiply(reader.term(group[0].weight), reader.term(function))
    by_columns = getattr(atom, "axis", None) == 0

    def together(expressions: list[cp.Expression]) -> Expr:
        terms = [reader.term(e.T if by_columns else e) for e in expressions]
        return terms[0] if len(terms) == 1 else Expr(Op.TUPLE, tuple(terms), terms[0].shape)

    point, u = together(points), together([conjugate.variable for conjugate in group])
    if linear.is_call(point, f.VEC) and linear.is_call(u, f.VEC):
        point, u = point.args[0], u.args[0]
    subdifferential = Expr(Op.CALL, (weighted, point), point.shape, f.SUBDIFFERENTIAL)
    return Relation((u, subdifferential), "∈")
