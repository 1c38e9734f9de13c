"""A solver's output: a point to be certified, and the solver's own claim about it."""

import math
from dataclasses import dataclass, field

from convexsv.arrays import Array, Named
from convexsv.certificates.bracket import Bound
from convexsv.certificates.pair import SIDES, Pair, Side
from convexsv.certificates.rays import RunSolver
from convexsv.certificates.repair import ROUNDS
from convexsv.cvxpy_tree.variables import DualValues

# What a claim about the dual says of the primal.
MIRRORED = {"infeasible": "unbounded", "unbounded": "infeasible"}


@dataclass(frozen=True)
class Claim:
    """What a solver said of one run, right or not, restated for the primal in the user's units."""

    # "optimal", "inaccurate", "unbounded", "infeasible", "infeasible or unbounded" or "failed"
    status: str
    value: float  # NaN if it gave none, or if it was given milder hyperparameters
    side: str
    # As the solver reported them, in its own units and by its own measure. None if it did not.
    iterations: int | None = None
    seconds: float | None = None
    primal_residual: float | None = None
    dual_residual: float | None = None
    settings: Named = field(default_factory=dict, hash=False)  # the options it got, as JSON values


@dataclass(frozen=True)
class Candidate:
    """A point of one side of a pair, in that pair's names and units."""

    pair: Pair
    side: Side
    point: Named | None = None  # None if the solver found none
    dual_values: DualValues = ()  # the multipliers of that side's constraints, if they are known
    claim: Claim | None = None
    # The sides to bound. The other one gets the point that follows from this.
    bounds: tuple[Side, ...] = SIDES
    is_final: bool = False  # whether `complete` must leave the point as it is
    is_users: bool = False  # whether it comes from a user's solver, or was given to `certify`
    # From a recognised shape: the objective at the point, and the opposite bound on the optimum.
    on_shape: tuple[Bound, float] | None = None
    # False if the samples have no coordinates, so that the shape's bounds are all that there is.
    has_problems: bool = True
    rounding: float = 0.0  # of the objective, from an error in the pair's own data
    # From a compiled problem's conic dual: a bound on this side's optimal value.
    limit: Bound | None = None
    # Whether `rounding` already covers the rounding error in this side's constraints.
    is_priced: bool = False
    # A known upper bound, signed as in a bracket. It replaces the pricing of a point's residuals.
    ceiling: float = math.inf
    has_feasible_dual: bool = False  # whether its multipliers give a feasible point of the dual
    subgradients: dict[int, Array] = field(default_factory=dict)  # of the derived dual, by id
    rounds: int = ROUNDS  # of repair; fewer if the solver has a cheaper way to a feasible point
    # From a solver that denies an optimum, in place of a point: a way to ask it for rays.
    find_rays: RunSolver | None = None
