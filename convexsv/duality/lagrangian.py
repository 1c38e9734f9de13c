"""What the sweep collects: the Lagrangian, rewritten until it is linear in the primal variables.

Throughout, a weight g on an expression e stands for the term ⟨g, e⟩ of the Lagrangian. A weight is
affine in the dual variables, nonnegative where e is convex and nonpositive where it is concave.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import cvxpy as cp

from convexsv.arrays import Array, Indices, numbered
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.cvxpy_tree.nodes import Shape
from convexsv.duality.terms import ZERO, Term, inner


@dataclass(eq=False)
class Unknown:
    """A dual variable u, which enters the Lagrangian as ⟨u, argument⟩ − cost(u).

    It is a constraint's multiplier, or the variable of an atom's conjugate. Optimality ties it to
    the primal point both ways: u = gradient(x), and argument(x) = slope(u) plus the multipliers of
    u's bounds. Each is a formula where CVXPY can write it, else a function of a point, else absent.
    """

    variable: cp.Variable
    labelled: bool = False
    argument: cp.Expression | None = None
    atom: cp.Expression | None = None
    weight: Term | None = None
    outer: Term | None = None  # a weight that may be zero, and so is left out of u
    # If u is ± the Lagrangian's slope in one of the atom's arguments: which one, and that sign.
    slot: tuple[int, int] | None = None
    lower: Term | None = None
    upper: Term | None = None
    conditions: list[cp.Constraint] = field(default_factory=list)
    gradient: Callable[[], Term] | None = None
    gradient_at: Callable[[Point], Array] | None = None
    slope: Callable[[], Term] | None = None
    slope_at: Callable[[Point], Array] | None = None
    # Where the cost is flat: positive at the entries that must be at their upper bound, negative
    # at those that must be at their lower one, and zero at a kink.
    excess: cp.Expression | None = None
    # Where the slope is a set: affine expressions in the argument that are zero throughout it.
    face_at: Callable[[Point], list[cp.Expression]] | None = None
    # A matrix P such that u matters only through P u.
    metric: cp.Expression | None = None
    # Not to be eliminated, because the primal point could then not be recovered.
    kept: bool = False

    @property
    def term(self) -> Term:
        return Term(body=self.variable)

    def is_free(self) -> bool:
        return self.lower is None and self.upper is None and not self.conditions


def flat() -> Term:
    """The slope of a cost that is zero."""
    return ZERO


@dataclass(eq=False)
class Piece:
    """A weight on some entries of an expression: those at `positions`, counted down the columns."""

    weight: Term
    positions: Indices
    key: Any = None  # the index that the user wrote, if any


@dataclass(eq=False)
class Load:
    """The weights that have reached one node and wait to be passed on."""

    node: cp.Expression
    terms: list[Term] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)


@dataclass(eq=False)
class ClosedForm:
    """How a variable that was minimised out in closed form follows from the dual point."""

    variable: cp.Variable
    stationarity: cp.Expression
    formula: cp.Expression | None
    value_at: Callable[[Point], Array]


@dataclass(eq=False)
class Graph:
    """An atom with no conjugate, as an affine function of further variables under constraints."""

    atom: cp.Expression
    value: cp.Expression
    constraints: list[cp.Constraint]


class Lagrangian:
    def __init__(self, primal_ids: set[int], perspectives: bool) -> None:
        self._primal_ids = primal_ids
        self.perspectives = perspectives
        self.objective: list[Term] = []
        self.unknowns: list[Unknown] = []
        # Multipliers that are known to be zero.
        self.idle: list[Unknown] = []
        self.multipliers: dict[cp.Constraint, list[Unknown]] = {}
        # The constraints that stand for variables' attributes.
        self.attributes: list[tuple[cp.Variable, cp.Constraint]] = []
        self.relations: list[ClosedForm] = []
        self.graphs: list[Graph] = []
        # Variables that are the multiplier of their own constraint plus an expression, in order.
        self.offsets: list[tuple[cp.Variable, cp.Expression]] = []
        # By id, each maximum that stands for a minimum of the primal, with that minimum.
        self.minima: dict[int, tuple[cp.Expression, cp.Expression]] = {}
        self.loads: dict[int, Load] = {}
        self.arrivals: list[cp.Expression] = []
        # Squares and log-determinants, which are best looked at together once the rest is done.
        self.postponed: list[tuple[cp.Expression, Term]] = []
        self._positions: dict[Shape, Indices] = {}

    def push(self, node: cp.Expression, weight: Term) -> None:
        """Add ⟨weight, node⟩."""
        if node.size == 0:
            return
        if not node.is_constant():
            self._load(node).terms.append(weight)
        elif not node.is_zero():
            self.objective.append(inner(weight, node))

    def push_piece(self, node: cp.Expression, piece: Piece) -> None:
        self._load(node).pieces.append(piece)

    def _load(self, node: cp.Expression) -> Load:
        if id(node) not in self.loads:
            self.loads[id(node)] = Load(node)
            self.arrivals.append(node)
        return self.loads[id(node)]

    def positions(self, shape: Shape) -> Indices:
        """The entries of an array, numbered down its columns. Shared, so that loops stay linear."""
        if shape not in self._positions:
            self._positions[shape] = numbered(shape)
        return self._positions[shape]

    def unknown(
        self, shape: Shape, stem: str, label: str | None = None, symmetric: bool = False
    ) -> Unknown:
        """A fresh dual variable. `give_names` settles its name once all are known."""
        # An unpickled problem may hold ids that this process has yet to hand out.
        fresh = (cp.Variable(shape, name=label or stem, symmetric=symmetric) for _ in count())
        variable = next(v for v in fresh if v.id not in self._primal_ids)
        self.unknowns.append(Unknown(variable, labelled=bool(label)))
        return self.unknowns[-1]


def give_names(unknowns: list[Unknown], gone: list[Unknown], primal_names: Iterable[str]) -> None:
    """Number the names that clash. Labels choose first, then the variables that the dual keeps."""
    last = set(gone)
    groups: dict[tuple[bool, bool, str], list[cp.Variable]] = {}
    for unknown in dict.fromkeys(unknowns + gone):
        rank = not unknown.labelled, unknown in last and not unknown.labelled
        groups.setdefault((*rank, unknown.variable.name()), []).append(unknown.variable)
    taken: set[str] = set()
    reserved = set(primal_names)
    for (unlabelled, _, stem), variables in sorted(groups.items(), key=lambda item: item[0][:2]):
        if len(variables) == 1 and stem not in taken and not (unlabelled and stem in reserved):
            taken.add(stem)
            continue
        names = (f"{stem}_{number}" for number in count(2 if stem in taken else 1))
        free = (name for name in names if name not in taken and name not in reserved)
        for variable, name in zip(variables, free, strict=False):
            variable._name = name  # CVXPY has no way to rename, and the variable is ours
            taken.add(name)
