"""The Lagrange dual of a CVXPY problem, and the correspondence between the two."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, update_wrapper
from typing import Any

import cvxpy as cp

from convexsv.arrays import Array, Named, dense
from convexsv.cvxpy_tree.constraints import paired
from convexsv.cvxpy_tree.evaluation import Point, UndeterminedError
from convexsv.cvxpy_tree.nodes import has_symmetric_values, sense
from convexsv.cvxpy_tree.variables import by_name, fits
from convexsv.duality.assembly import Assembly, Substitution
from convexsv.duality.exposure import Exposure
from convexsv.duality.lagrangian import flat, give_names
from convexsv.duality.linearisation import linearised
from convexsv.duality.points import dual_values, primal_values
from convexsv.duality.stationarity import eliminate, equations, isolate
from convexsv.duality.support import supported
from convexsv.duality.terms import ONE, ZERO, Term, inner, is_minus, total
from convexsv.errors import ModelError


def dualize(problem: cp.Problem, *, perspectives: bool = False) -> cp.Problem:
    """The Lagrange dual of a problem, in fresh variables.

    Parameters
    ----------
    problem : cp.Problem
        Real, continuous and DCP. It is left unchanged.
    perspectives : bool
        As for `dualization`.

    Returns
    -------
    cp.Problem
        Under strong duality its value is the primal's. A multiplier is named after its
        constraint's label, and a constraint is labelled with the primal variable that gives it.

    Examples
    --------
    >>> import cvxpy as cp, convexsv as sv
    >>> x = cp.Variable(name="x")
    >>> dual = sv.dualize(cp.Problem(cp.Minimize(x**2), [(x >= 2).set_label("lam")]))
    >>> [variable.name() for variable in dual.variables()], round(float(dual.solve(cp.CLARABEL)), 4)
    (['lam'], 4.0)
    """
    return dualization(problem, perspectives=perspectives).problem


def dualization(problem: cp.Problem, *, perspectives: bool = False) -> "Dualization":
    """The dual, with the maps between its points and the primal's, and the steps of its derivation.

    Parameters
    ----------
    problem : cp.Problem
        Real, continuous and DCP. It is left unchanged.
    perspectives : bool
        A nonlinear atom in a constraint has a conjugate such as ‖u‖²/4α, which cannot be evaluated
        where the constraint is slack and α = 0. So by default it is written as a cone, with more
        variables. If true, it is written as on paper, by quad_over_lin or rel_entr.

    Returns
    -------
    Dualization
        Its `problem` is the dual. `primal_point` and `dual_point` map a solution to the other side.

    Examples
    --------
    >>> import cvxpy as cp
    >>> from convexsv.duality.dualize import dualization
    >>> x = cp.Variable(name="x")
    >>> pair = dualization(cp.Problem(cp.Minimize(x**2), [x >= 2]))
    >>> value = pair.problem.solve(cp.CLARABEL)
    >>> round(float(value), 4), round(float(pair.primal_point()[x.id]), 4)
    (4.0, 2.0)
    """
    try:
        return Dualization(supported(problem), perspectives)
    except RecursionError as error:
        raise ModelError("cannot dualize the problem: its atoms are nested too deeply") from error


class DerivedDual:
    """The dual of whatever a primal returns, as a function with the primal's signature.

    `defaults` take the place of the primal's own.
    """

    def __init__(self, primal: Callable[..., cp.Problem], /, **defaults: Any) -> None:
        self.primal, self.defaults = primal, defaults
        update_wrapper(self, primal, updated=())

    @property
    def __signature__(self) -> inspect.Signature:
        signature, defaults = inspect.signature(self.primal), self.defaults
        return signature.replace(
            parameters=[
                p if p.default is p.empty else p.replace(default=defaults.get(name, p.default))
                for name, p in signature.parameters.items()
            ]
        )

    def __call__(self, *arguments: Any, **named: Any) -> cp.Problem:
        passed = self.__signature__.bind_partial(*arguments).arguments
        left = {name: value for name, value in self.defaults.items() if name not in passed}
        return dualize(self.primal(*arguments, **left | named))


@dataclass(frozen=True, eq=False)
class Multiplier:
    """The multiplier of a constraint of the primal, or of one that a variable's attribute implies.

    The Lagrangian has ⟨variables[i], paired[i]⟩ for each i. Only a cone with several arguments has
    more than one. An inequality's is nonnegative, and a cone's lies in the dual cone.
    """

    constraint: cp.Constraint
    variables: list[cp.Variable]
    paired: list[cp.Expression]


@dataclass(frozen=True, eq=False)
class Conjugate:
    """A dual variable that stands for a subgradient: variable ∈ weight · ∂atom.

    `argument` is what it multiplies in the Lagrangian: the atom's argument, or minus that for a
    concave atom. `gradient` is its value in the primal variables, if the atom has a formula for it.
    A weight that may be zero is `outer` instead, which multiplies the variable wherever it stands.
    """

    variable: cp.Variable
    atom: cp.Expression
    weight: cp.Expression
    argument: cp.Expression
    gradient: cp.Expression | None
    outer: cp.Expression | None = None


@dataclass(frozen=True, eq=False)
class Stationarity:
    """expression = 0: the Lagrangian's gradient in a primal variable, or in the `part` of it.

    It holds primal variables, multipliers and those conjugates that have no `gradient`. For the
    SVM: w − X'(y∘α), then −y'α, then C − α − β. For the matrix of an ellipsoid it is E S E − I.
    """

    variable: cp.Variable
    part: cp.Expression
    expression: cp.Expression


class Dualization:
    """A problem, its dual, and how they correspond.

    The Lagrangian is that of a minimisation: f + Σ⟨multiplier, paired⟩, with −f for a maximisation.
    Expressions hold the primal's own constants and parameters. The only constants ever folded into
    numbers are ±½, ±1 and ±2, and a dimension always has a Constant of its own. The expressions of
    the derivation, unlike the dual itself, need not be DCP.

    With `keeps_conjugates` the dual is longer, but each primal variable is a multiplier of its
    constraints. Those are more exact than a gradient, and are known at a kink too.
    """

    def __init__(
        self, primal: cp.Problem, perspectives: bool = False, keeps_conjugates: bool = False
    ) -> None:
        self.primal = primal
        self._variables: list[cp.Variable] = primal.variables()
        self._sign = sense(primal)
        self._lagrangian = lagrangian = linearised(primal, perspectives)
        if not lagrangian.unknowns:  # without a variable, CVXPY reports no value and no multiplier
            idle = lagrangian.unknown((), "zero")
            idle.conditions.append(idle.variable == 0)
            idle.gradient = flat
        order = {id(variable): place for place, variable in enumerate(self._variables)}
        loads = sorted(lagrangian.loads.values(), key=lambda x: order.get(id(x.node), len(order)))
        self._equations = [e for load in loads for e in equations(lagrangian, load)]
        for unknown in lagrangian.unknowns:
            unknown.kept |= keeps_conjugates and unknown.atom is not None
        eliminate(self._equations, lagrangian.unknowns)
        gone = [e.pivot for e in self._equations if e.pivot is not None] + lagrangian.idle
        taken = [leaf.name() for leaf in self._variables + primal.parameters()]
        give_names(lagrangian.unknowns, gone, taken)
        # CVXPY calls x⁰ and an empty slice of x constants, so a constant can hold a variable.
        inert = {variable.id: ONE for variable in self._variables}
        self._assembly = Assembly(lagrangian.unknowns, self._equations, inert)
        terms = [self._assembly.substitute.term(t) * self._sign for t in lagrangian.objective]
        value = total(sorted(terms, key=lambda term: (term.is_constant(), term.ratio < 0)), ())
        objective = cp.Maximize(value) if self._sign == 1 else cp.Minimize(value)
        self.problem = cp.Problem(objective, self._assembly.constraints)

    def primal_point(self) -> dict[int, Array]:
        """The primal variables by id, from the dual's current values and multipliers.

        One with no formula is guessed from linear conditions (see guesses.py), or else left out.
        """
        point = Point.current(self.problem)
        return primal_values(
            self._variables, point, self._lagrangian, self._equations, self._assembly
        )

    def dual_point(self, known: dict[int, Array] | None = None) -> dict[int, Array]:
        """The dual's variables by id, from the primal's current values and multipliers.

        One that is not `known` and has no formula is guessed (see guesses.py), or else left out.
        """
        point = Point.current(self.primal)
        point.values |= known or {}
        return dual_values(self.problem.variables(), point, self._lagrangian, self._equations)

    def completed(self, given: Named) -> Point:
        """Those of the dual's variables that are given, and the eliminated ones that follow."""
        variables = by_name(self.problem)
        known = ((variables[name], dense(given[name])) for name in given.keys() & variables)
        point = Point({v.id: value.reshape(v.shape) for v, value in known if fits(value, v)})
        for variable, formula in self.eliminated:
            with suppress(UndeterminedError):
                point.values[variable.id] = point(formula)
        return point

    def translated(self, other: "Dualization", given: Named) -> Named:
        """The dual's variables, from those of another dualization of the same primal."""
        found = other.completed(given).values
        pairs = zip(self._lagrangian.unknowns, other._lagrangian.unknowns, strict=True)
        own = {u.variable.id: found[v.variable.id] for u, v in pairs}
        return {name: own[v.id][()] for name, v in by_name(self.problem).items()}

    @cached_property
    def exposure(self) -> Exposure:
        """The primal in a form whose solution leaves little of `dual_point` to be guessed."""
        return Exposure(self.primal, self._lagrangian)

    @cached_property
    def multipliers(self) -> list[Multiplier]:
        """Those of the primal's constraints in order, then those of its variables' attributes."""
        known, own = self._lagrangian.multipliers, set(map(id, self._variables))
        implied = [c for variable, c in self._lagrangian.attributes if id(variable) in own]
        return [
            Multiplier(c, [u.variable for u in known[c]], paired(c))
            for c in dict.fromkeys([*self.primal.constraints, *implied])
            if c in known
        ]

    @cached_property
    def lagrangian(self) -> list[cp.Expression]:
        """Scalars that add up to the Lagrangian: ±f, then one for each part of each multiplier."""
        objective = self.primal.objective.expr
        terms = [objective if self._sign == 1 else -objective]
        for multiplier in self.multipliers:
            for variable, expression in zip(multiplier.variables, multiplier.paired, strict=True):
                terms.append(inner(Term(body=variable), expression).expression(()))
        return terms

    @cached_property
    def conjugates(self) -> list[Conjugate]:
        """One for each nonlinear atom that has a rule. Distances to one centre share one."""
        return [
            Conjugate(
                u.variable,
                u.atom,
                u.weight.expression(),
                u.argument,
                None if u.gradient is None else u.gradient().expression(u.variable.shape),
                None if u.outer is None else u.outer.expression(),
            )
            for u in self._lagrangian.unknowns
            if u.atom is not None and u.weight is not None
        ]

    def as_written(self, atom: cp.Expression) -> cp.Expression:
        """A conjugate's atom, or the primal's min(a) if the atom is the max(−a) made of that."""
        return self._lagrangian.minima.get(id(atom), (atom, atom))[1]

    @cached_property
    def stationarity(self) -> list[Stationarity]:
        """Before anything is eliminated. An atom with no rule adds variables that are left out."""
        gradients: dict[int, Term] = {}
        for u in self._lagrangian.unknowns:
            if u.gradient is not None:
                gradients[u.variable.id] = Substitution(gradients).term(u.gradient())
        substitute = Substitution(gradients)
        own = {variable.id for variable in self._variables}
        conditions = [
            Stationarity(r.variable, r.variable, r.stationarity) for r in self._lagrangian.relations
        ]
        for equation in self._equations:
            x, key = equation.variable, equation.key
            terms = sorted(map(substitute.term, equation.terms), key=lambda term: term.ratio < 0)
            if x.id in own:
                part = x if key is None else x[key]
                conditions.append(Stationarity(x, part, total(terms, equation.shape)))
        return conditions

    @property
    def offsets(self) -> list[tuple[cp.Variable, cp.Expression]]:
        """Variables that are the multiplier of their dual constraint plus an expression.

        It arises where that constraint, Σα = 1, was used to shorten the objective: the squared
        radius of a ball is then the multiplier plus ‖c‖². Start from the multipliers and add the
        offsets in order, since one may hold its own variable or a later one.
        """
        return self._lagrangian.offsets

    @cached_property
    def as_multipliers(self) -> list[tuple[cp.Variable, cp.Constraint]]:
        """Each primal variable that is just the multiplier of a constraint of the dual."""
        plain = {x.id for x in self._variables if not has_symmetric_values(x)}
        plain -= {x.id for x, _ in self.offsets}
        found = []
        for equation in self._equations:
            x, u = equation.variable, equation.pivot
            if x.id not in plain or equation.key is not None:
                continue
            if u is None:
                found.append((x, equation.constraint))
            elif u.atom is None and u.lower is not None and is_minus(u.argument, x):
                [(_, bound)] = self._assembly.bounds[u.variable.id]
                found.append((x, bound))
        return sorted(found, key=lambda pair: pair[0].id)

    @cached_property
    def eliminated(self) -> list[tuple[cp.Variable, cp.Expression]]:
        """Each multiplier or conjugate that the dual does without, and its value: β = C − α."""
        solved = [e.pivot.variable for e in self._equations if e.pivot is not None]
        pairs = [(u, self._assembly.definitions[u.id]) for u in solved]
        pairs += [(u.variable, ZERO) for u in self._lagrangian.idle]
        return [(u, term.expression(u.shape)) for u, term in pairs]

    @cached_property
    def recovery(self) -> list[tuple[cp.Expression, cp.Expression]]:
        """Each primal variable, or part of one, that has a formula in the dual's: w = X'(y∘α).

        An ellipsoid's centre is given in terms of its matrix. Any other variable is the multiplier
        of the dual constraint that is labelled with its name (but see `offsets`), or is implicit
        in `stationarity`.
        """
        rules = [
            (r.variable, r.formula) for r in self._lagrangian.relations if r.formula is not None
        ]
        own = {variable.id for variable in self._variables}
        for equation in self._equations:
            u = equation.pivot
            if u is None or u.slope is None or not u.is_free() or equation.variable.id not in own:
                continue
            slope = self._assembly.substitute.term(u.slope())
            if isolated := isolate(u.argument, slope):
                rules.append((isolated[0], isolated[1].expression(isolated[0].shape)))
        return rules
