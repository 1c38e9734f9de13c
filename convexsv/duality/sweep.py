"""One pass from the roots of the expression graph to its variables, carrying the weights down."""

import cvxpy as cp

from convexsv.cvxpy_tree.atoms import (
    CANON_METHODS,
    IMPLICIT,
    PartialProblem,
    Pnorm,
    Power,
    QuadForm,
    SolverInfo,
    own_domain,
)
from convexsv.cvxpy_tree.constraints import CONES, EQUALITIES, INEQUALITIES
from convexsv.cvxpy_tree.definite import as_squares
from convexsv.cvxpy_tree.evaluation import is_symmetric
from convexsv.cvxpy_tree.nodes import children_first
from convexsv.duality import conjugates
from convexsv.duality.adjoints import ADJOINTS, FEW, scattered, selected_rows
from convexsv.duality.cones import impose
from convexsv.duality.lagrangian import Graph, Lagrangian, Load
from convexsv.duality.summand import Summand, inside_pos
from convexsv.duality.terms import ONE, Term, collapsed, reshaped, summands, total
from convexsv.errors import ModelError


def sweep(lagrangian: Lagrangian, postpone: bool = False) -> None:
    """Pass on every waiting weight, until only variables hold any.

    A node waits for all its parents, so a shared subexpression is handled once. What a rule builds
    lies above the node's arguments, so it goes on top of the stack.
    """
    stack: list[cp.Expression] = []
    waiting: set[int] = set()
    while lagrangian.arrivals or stack:
        fresh = list(children_first(lagrangian.arrivals, waiting))
        lagrangian.arrivals.clear()
        stack += fresh
        waiting.update(map(id, fresh))
        node = stack.pop()
        waiting.remove(id(node))
        if isinstance(node, cp.Variable) or id(node) not in lagrangian.loads:
            continue
        terms = _gathered(lagrangian, lagrangian.loads.pop(id(node)))
        if not terms:
            continue
        weight = collapsed(terms, node.shape)
        if type(node) in ADJOINTS:
            ADJOINTS[type(node)](lagrangian, node, weight)
        else:
            _nonlinear(lagrangian, node, weight, postpone)


def _gathered(lagrangian: Lagrangian, load: Load) -> list[Term]:
    pieces = []
    for piece in load.pieces:
        rows = selected_rows(load.node, piece.key) if len(load.pieces) <= FEW else None
        if rows is None:
            pieces.append(piece)
        else:
            lagrangian.push(rows, piece.weight)
    return load.terms + scattered(pieces, load.node.shape)


def _nonlinear(lagrangian: Lagrangian, atom: cp.Expression, weight: Term, postpone: bool) -> None:
    if isinstance(atom, tuple(IMPLICIT)):
        _canonical(lagrangian, atom, weight)
    elif weight.is_zero():
        _keep_domain(lagrangian, atom)
    elif (simpler := _rewritten(atom, weight)) is not None:
        if type(atom) in (cp.minimum, cp.min):
            lagrangian.minima[id(simpler.args[0])] = simpler.args[0], atom
        lagrangian.push(simpler, weight)
    elif postpone and (is_square(atom) or type(atom) is cp.log_det) and atom.args[0].is_affine():
        lagrangian.postponed.append((atom, weight))
    else:
        conjugate(lagrangian, atom, weight)


def is_square(atom: cp.Expression) -> bool:
    if isinstance(atom, Power):
        return bool(atom.p_used == 2)
    return type(atom) is cp.quad_over_lin and atom.args[1].is_constant()


def conjugate(lagrangian: Lagrangian, atom: cp.Expression, weight: Term) -> None:
    """Replace ⟨weight, atom⟩ by terms that are linear in the atom's arguments."""
    kind = type(atom)
    if not _has_rule(lagrangian, atom, weight):
        _canonical(lagrangian, atom, weight)
        return
    g = weight if atom.is_convex() else -weight
    may_vanish = kind not in conjugates.HOMOGENEOUS and g.is_constant() and not g.is_positive()
    if may_vanish:
        _keep_domain(lagrangian, atom)
    summand = (
        Summand(lagrangian, atom, ONE, outer=g) if may_vanish else Summand(lagrangian, atom, g)
    )
    conjugates.RULES[kind](summand)


def _has_rule(lagrangian: Lagrangian, atom: cp.Expression, weight: Term) -> bool:
    kind = type(atom)
    if kind is cp.lambda_max:
        return bool(atom.shape == ()) and is_symmetric(atom.args[0])
    if kind is QuadForm and not atom.args[0].is_affine():
        return False
    if kind in (cp.rel_entr, cp.kl_div):
        a, prior = atom.args
        return weight.is_positive() and a.shape == atom.shape and Term.of(prior).is_positive()
    if kind is cp.quad_over_lin and not is_square(atom) and weight.is_constant():
        return weight.is_positive()
    if weight.is_constant() or is_square(atom):
        return kind in conjugates.RULES
    if kind in conjugates.ENTROPIC:
        return lagrangian.perspectives
    return kind in conjugates.HOMOGENEOUS or kind in conjugates.CONIC


def _keep_domain(lagrangian: Lagrangian, atom: cp.Expression) -> None:
    """In CVXPY 0·log(x) still requires x ≥ 0."""
    for node in children_first([atom]):
        for constraint in own_domain(node):
            if constraint.is_dcp():
                impose(lagrangian, constraint)


def _rewritten(atom: cp.Expression, weight: Term) -> cp.Expression | None:
    """The same function in atoms that give a shorter dual, if there are any."""
    kind, a = type(atom), atom.args[0]
    if isinstance(atom, Power) and atom.p_used == 1:
        return a
    if isinstance(atom, Power) and atom.p_used == 2 and isinstance(a, Pnorm) and a.p == 2:
        return reshaped(cp.sum_squares(a.args[0], a.axis), atom.shape)
    if kind is cp.minimum:
        return -cp.maximum(*(-arg for arg in atom.args))
    if kind is cp.min:
        return -cp.max(-a, atom.axis, atom.keepdims)
    if kind is cp.log1p:
        return cp.log(1 + a)
    if kind is cp.maximum:
        return _two_sided(atom)
    if kind is QuadForm and not (weight.is_constant() and a.is_affine()):
        return _factored(atom)
    return None


def _two_sided(atom: cp.Expression) -> cp.Expression | None:
    """(|r| − ε)₊ = (r − ε)₊ + (−r − ε)₊ for ε ≥ 0, whose dual is a box."""
    z = inside_pos(atom)
    parts = [] if z is None else summands(z)
    varying = [term for term in parts if not term.is_constant()]
    if len(varying) != 1 or not varying[0].scale.is_one():
        return None
    magnitude = varying[0].spread(atom.shape)
    shift = total([term for term in parts if term.is_constant()], atom.shape)
    if not isinstance(magnitude, cp.abs) or not shift.is_nonpos():
        return None
    r = magnitude.args[0]
    return cp.pos(r + shift) + cp.pos(-r + shift) if r.is_affine() else None


def _factored(atom: cp.Expression) -> cp.Expression | None:
    """a'Pa as ±‖L'a‖², since CVXPY cannot write v'Pv/g. Like CVXPY, this factors P's value."""
    a, P = atom.args
    if P.parameters():
        raise ModelError(
            f"cannot dualize {atom}: its matrix is a parameter, and it is not simply added to the "
            "objective; write sum_squares(L.T @ x) with the factor L as the parameter"
        )
    return as_squares(atom) if a.is_affine() else None


def _canonical(lagrangian: Lagrangian, atom: cp.Expression, weight: Term) -> None:
    """Any other atom is what CVXPY makes of it: an affine function of constrained variables."""
    if isinstance(atom, PartialProblem):
        value, constraints = atom.args[0].objective.expr, atom.args[0].constraints
    else:
        args, constraints = _affine_arguments(atom)
        context = SolverInfo(cp.CLARABEL, {*CONES, *EQUALITIES, *INEQUALITIES})
        needs_context = type(atom).__name__ == "SuppFuncAtom"
        value, own = CANON_METHODS[type(atom)](
            atom.copy(args) if constraints else atom, args, context if needs_context else None
        )
        constraints = [*constraints, *own]
    lagrangian.graphs.append(graph := Graph(atom, Term(body=value).spread(atom.shape), constraints))
    lagrangian.push(graph.value, weight)
    for constraint in constraints:
        impose(lagrangian, constraint)


def _affine_arguments(atom: cp.Expression) -> tuple[list[cp.Expression], list[cp.Constraint]]:
    args, constraints = [], []
    for arg in atom.args:
        if isinstance(arg, cp.Constraint) or arg.is_affine():
            args.append(arg)
        else:
            args.append(cp.Variable(arg.shape))
            constraints.append(arg <= args[-1] if arg.is_convex() else args[-1] <= arg)
    return args, constraints
