"""A problem whose every block has a structured solver."""

import sys
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from convexsv.arrays import EPS, Array, is_diagonal
from convexsv.backends.threads import one_blas_thread
from convexsv.bands import band_width
from convexsv.cvxpy_tree.atoms import QuadForm
from convexsv.cvxpy_tree.nodes import nodes_of, sense
from convexsv.solving.budget import Budget
from convexsv.solving.structured.recognition.affine import Unrecognised
from convexsv.solving.structured.recognition.blocks import Block, BoxQPBlock, read_block
from convexsv.solving.structured.recognition.parts import take_apart
from convexsv.solving.structured.recognition.tree import Walk
from convexsv.solving.structured.tall.terms import OpenWalk

# The last digits cost only a step or two, so a looser tolerance would save next to nothing.
LOOSEST_GAP = 1e-9


def aimed_gap(tol: float, is_exact: bool) -> float:
    return tol if is_exact else min(tol, LOOSEST_GAP)


@dataclass(frozen=True)
class ShapeBounds:
    """Bounds on the optimal value, either of which may be infinite."""

    lower: float
    upper: float
    residual: float  # the stored point's largest violation of a constraint
    iterations: int
    timed_out: bool


@dataclass(frozen=True)
class Shape:
    """sense·objective is the constant plus the sum of the blocks' objectives."""

    blocks: list[Block]
    sense: float
    constant: float

    @property
    def solver(self) -> str:
        return self.blocks[0].solver

    @property
    def order(self) -> int:
        """Of the largest matrix that a step of BOXQP factors."""
        blocks = (b for b in self.blocks if isinstance(b, BoxQPBlock))
        return max((min(b.problem.Z.data.shape) for b in blocks), default=0)

    @property
    def is_banded(self) -> bool:
        """Whether a step would factor a dense matrix where a conic solver factors a sparse one."""
        matrices = (b.problem.Z.data for b in self.blocks if isinstance(b, BoxQPBlock))
        return any(band_width(Z) is not None for Z in matrices)

    def solve(
        self,
        tol: float,
        deadline: float,
        start: dict[int, Array] | None = None,
        is_exact: bool = False,
    ) -> ShapeBounds:
        """Store a point and its multipliers in the problem, and bracket the optimal value.

        Parameters
        ----------
        tol : float
            The gap to aim below. Unless `is_exact`, it is at most 1e-9.
        deadline : float
            A value of `time.monotonic()`, or infinite.
        start : dict, optional
            The variables' entries, by their ids.

        Returns
        -------
        ShapeBounds
        """
        budget, aim = Budget(deadline), aimed_gap(tol, is_exact)
        lower = upper = self.constant
        constants, residual = abs(self.constant), 0.0
        # More threads only slow these small products down. Infinite bounds make harmless NaNs.
        with one_blas_thread(), np.errstate(all="ignore"):
            for block in self.blocks:
                first = block.box.layout.vector(start or {})
                found = block.solve(aim, budget, first)
                residual = max(residual, block.store(found))
                lower += block.constant + found.lower
                upper += block.constant + found.upper
                constants += abs(block.constant)
        lower, upper = lower - 2 * EPS * constants, upper + 2 * EPS * constants
        if self.sense < 0:
            lower, upper = -upper, -lower
        return ShapeBounds(
            float(lower), float(upper), residual, budget.iterations, budget.timed_out
        )


def has_banded_form(problem: cp.Problem) -> bool:
    """Whether it has a `quad_form` whose dense factor would cost more than a sparse solve."""
    matrices = (node.args[1].value for node in nodes_of(problem) if type(node) is QuadForm)
    return any(P is not None and not is_diagonal(P) and band_width(P) is not None for P in matrices)


def read(problem: cp.Problem, matrices: bool = False) -> Shape | None:
    """The problem's shape, or None unless it is recognised exactly.

    Parameters
    ----------
    problem : cp.Problem
        Its parameters are read as they stand. Past its solver's limit, TooLargeError is raised.
    matrices : bool
        Whether a box QP may have products with matrix variables, which are written out.

    Returns
    -------
    Shape or None

    Examples
    --------
    >>> a = cp.Variable(2, bounds=[0, 1])
    >>> shape = read(cp.Problem(cp.Minimize(cp.sum_squares(a - 2))))
    >>> shape.solver, round(shape.solve(tol=1e-6, deadline=np.inf).upper, 6)
    ('BOXQP', 2.0)
    """
    is_open = matrices and any(min(v.shape) > 1 for v in problem.variables() if v.ndim == 2)
    sign, walk = sense(problem), OpenWalk(sys.maxsize) if is_open else Walk()
    try:
        with np.errstate(all="ignore"):
            parts, constant = take_apart(problem, sign, walk)
            blocks = [read_block(part, walk) for part in parts]
    except Unrecognised:
        return None
    return Shape(blocks, sign, constant) if len({b.solver for b in blocks}) == 1 else None
