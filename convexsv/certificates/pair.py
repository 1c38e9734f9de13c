"""A primal and a dual problem on given data, and how a point of one gives a point of the other."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Literal, TypeAlias

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, Named, read_only
from convexsv.cvxpy_tree.copies import drop_copies
from convexsv.cvxpy_tree.definite import with_definite_forms
from convexsv.cvxpy_tree.distances import with_expanded_distances
from convexsv.cvxpy_tree.evaluation import Point, UndeterminedError
from convexsv.cvxpy_tree.nodes import sense
from convexsv.cvxpy_tree.rewriting import with_sparse_factors, without_diagonal_matrices
from convexsv.cvxpy_tree.rolling import rolled
from convexsv.cvxpy_tree.unchecked import require_explicit
from convexsv.cvxpy_tree.variables import assign, assign_by_id, by_name, multipliers, values
from convexsv.duality.dualize import DerivedDual, Dualization, dualization
from convexsv.errors import ModelError
from convexsv.model.calls import Model, build, call, missing_arguments, place_of
from convexsv.model.formulation import Formulation
from convexsv.model.units import Conditioned

Side: TypeAlias = Literal["primal", "dual"]
SIDES: tuple[Side, Side] = ("primal", "dual")

# From this many points on, a cone for each distance to a centre is slow to solve and to certify.
_MANY_CONES = 100


def pair_of(model: Formulation, given: Named, units: Conditioned | None = None) -> "Pair":
    """In the user's units, or in those that are given."""
    dual = ((units and units.pair) or model).dual
    kind = DerivedPair if dual is None or isinstance(dual, DerivedDual) else DeclaredPair
    return kind(model, given, units)


def conditioned_pair(model: Formulation, given: Named, estimate: float | None = None) -> "Pair":
    """In the units that the model's symmetry gives, for an optimum of about this size."""
    if model.condition is None:
        pair = pair_of(model, given)
        if not pair.is_proved:
            pair.primal = with_expanded_distances(pair.primal, _MANY_CONES, is_centred=True)
        return pair
    units = call(model.condition, given | {"estimate": estimate})
    arguments = {name: read_only(value) for name, value in units.arguments.items()}
    return pair_of(model, given, replace(units, arguments=arguments))


class Pair(ABC):
    """`model` and `given` are the user's. `formulation` and `arguments` are the same in `units`.

    Each problem is built when it is first needed: a structured solver needs only the dual.
    """

    def __init__(self, model: Formulation, given: Named, units: Conditioned | None = None) -> None:
        self.model, self.given, self.is_conditioned = model, given, units is not None
        self.units = units or Conditioned(given)
        self.formulation, self.arguments = self.units.pair or model, self.units.arguments
        self.is_proved = model.is_proved and self.formulation.is_proved
        self._completed: Named = {}

    def _build(self, side: Model) -> cp.Problem:
        if self.is_proved:  # known to be DCP, and the check is a pass over the data
            return call(side, self.arguments)
        problem = build(side, self.arguments)
        require_explicit(problem)
        drop_copies(problem, self.arguments.values())
        return with_sparse_factors(rolled(without_diagonal_matrices(with_definite_forms(problem))))

    @cached_property
    def primal(self) -> cp.Problem:
        return self._build(self.formulation.primal)

    @property
    @abstractmethod
    def dual(self) -> cp.Problem: ...

    @property
    def sense(self) -> int:
        return 1 if self.is_proved else sense(self.primal)

    @property
    def right(self) -> "Pair":
        """The pair with a dual that is known to be right: this one, or else the derived one."""
        return self

    @property
    def with_right(self) -> list["Pair"]:
        """That pair, and then this one if it is another."""
        return list(dict.fromkeys([self.right, self]))

    def side(self, side: Side) -> cp.Problem:
        return self.primal if side == "primal" else self.dual

    def forget_dual(self) -> None:
        """Free its copies of the data. It is built again if it is needed."""
        vars(self).pop("dual", None)

    @abstractmethod
    def carry_to_dual(self, known: dict[int, Array] | None = None) -> bool:
        """Give the dual's variables values from the solved primal. False if some get none.

        `known` holds those of a derived dual that the solver has shown, by id.
        """

    @abstractmethod
    def carry_to_primal(self, known: Named | None = None) -> bool:
        """Give the primal's variables values from the solved dual. False if some get none.

        `known` stands in for the dual's multipliers when its point came from the primal.
        """

    @abstractmethod
    def recovered(self, known: Named) -> Named:
        """The primal variables that a formula gives from the dual's, and those that are known."""

    def assign_completed(self, point: Named) -> bool:
        """Give the primal's variables the best point that `complete` makes of this one."""
        self._completed = self.apply(self.formulation.complete, point)
        return assign(self.primal, point | self._completed)

    def assign_as_given(self, point: Named) -> bool:
        """Give them this very point. What `complete` would add to it is kept if that fits it."""
        completed = self.apply(self.formulation.complete, point)
        self._completed = completed if keeps(completed, point) else {}
        return assign(self.primal, self._completed | point)

    def primal_values(self) -> Named:
        """The primal's variables, and whatever else `complete` found with them."""
        return self._completed | values(self.primal)

    def apply(self, rule: Callable[..., Named] | None, point: Named) -> Named:
        """What a rule makes of a point: nothing if it lacks an input, or the point is singular."""
        known = point | self.arguments
        if rule is None or missing_arguments(rule, known):
            return {}
        try:
            with np.errstate(all="ignore"):
                found = call(rule, known)
        except ModelError as error:
            if isinstance(error.__cause__, np.linalg.LinAlgError):
                return {}
            raise
        if not isinstance(found, dict):
            raise ModelError(f"{place_of(rule)} must return a dict of variables by name")
        return found


def keeps(changed: Named, point: Named) -> bool:
    """Whether the values that both have are the same, but for rounding."""
    both = ((np.ravel(changed[name]), np.ravel(point[name])) for name in changed.keys() & point)
    return all(a.size == b.size and abs(a - b).max() <= 1e-9 * abs(b).max() for a, b in both)


class DeclaredPair(Pair):
    """Names tie the sides: a constraint's label is the name of its multiplier on the other side."""

    @cached_property
    def dual(self) -> cp.Problem:
        if self.formulation.dual is None:
            raise ModelError(f"{self.formulation.name} declares no dual")
        return self._build(self.formulation.dual)

    @property
    def right(self) -> Pair:
        return self if self.is_proved else self._derived

    @cached_property
    def _derived(self) -> Pair:
        derived = DerivedPair(self.model, self.given, self.units if self.is_conditioned else None)
        derived.primal = self.primal
        return derived

    def carry_to_dual(self, known: dict[int, Array] | None = None) -> bool:
        return assign(self.dual, multipliers(self.primal))

    def carry_to_primal(self, known: Named | None = None) -> bool:
        return self.assign_completed(self.recovered(known or multipliers(self.dual)))

    def recovered(self, known: Named) -> Named:
        return known | self.apply(self.formulation.recover, known | values(self.dual))


class DerivedPair(Pair):
    """The dual is derived from the primal, so it is right, and the derivation ties the sides."""

    @cached_property
    def derivation(self) -> Dualization:
        return dualization(self.primal)

    @property
    def dual(self) -> cp.Problem:
        return self.derivation.problem

    def carry_to_dual(self, known: dict[int, Array] | None = None) -> bool:
        return assign_by_id(self.dual, self.derivation.dual_point(known))

    def carry_to_primal(self, known: Named | None = None) -> bool:
        self._completed = {}
        return assign_by_id(self.primal, self.derivation.primal_point())

    def recovered(self, known: Named) -> Named:
        names = {id(variable): name for name, variable in by_name(self.primal).items()}
        point, found = Point.current(self.dual), {}
        for variable, formula in self.derivation.recovery:
            with suppress(UndeterminedError):
                if id(variable) in names:
                    found[names[id(variable)]] = point.values[variable.id] = point(formula)
        return known | found
