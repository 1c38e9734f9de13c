"""A problem compiled once for one solver, to be posed in any units."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.problems.problem_form import make_problem_form
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.solver_inverse_data import SolverInverseData
from cvxpy.reductions.solvers.solving_chain import _build_solving_chain, _resolve_solver

from convexsv.arrays import Array, Matrix
from convexsv.cvxpy_tree.atoms import SPECTRAL, QuadForm, wraps
from convexsv.cvxpy_tree.cones import Cones
from convexsv.cvxpy_tree.definite import as_squares
from convexsv.cvxpy_tree.evaluation import is_symmetric
from convexsv.cvxpy_tree.nodes import holds_any, nodes_of, sense
from convexsv.cvxpy_tree.rewriting import with_replaced, with_vector_logarithms
from convexsv.cvxpy_tree.size import conic_bytes
from convexsv.cvxpy_tree.solvers import Options
from convexsv.cvxpy_tree.standard_form import StandardForm, rotated
from convexsv.errors import InputError, SolverUnavailableError

# CVXPY's default compiler holds Python's lock, so Ctrl-C has to wait for it. Past this size the
# one that is written in NumPy takes over.
_HUGE_BYTES = 6e8
# So it does for a matrix of this many unknown entries. To multiply or broadcast one, the default
# takes time and memory in proportion to their square.
_LARGE_MATRIX = 5000


class Program:
    """The variables in `shifts` are held at 0, and the solver never sees them."""

    def __init__(
        self, problem: cp.Problem, solver: str, options: Options, shifts: Sequence[cp.Variable] = ()
    ) -> None:
        self.problem, self.solver, self.sense = problem, solver, sense(problem)
        self._steps: list[tuple[Any, Any]] = []
        if any(parameter.value is None for parameter in problem.parameters()):
            raise InputError("a cp.Parameter of the model has no value")
        try:
            self._compile(options)
        except cp.SolverError as error:
            raise SolverUnavailableError(
                f"{solver} cannot solve a problem with these cones"
            ) from error
        except ValueError as error:
            raise InputError(f"CVXPY cannot compile the problem: {error}") from error
        self._whole, self._shifts = self._arrays, shifts
        self._is_kept = np.ones(len(self._arrays[1]), dtype=bool)
        if shifts:
            self._drop_shifts()
        P, c, self.offset, A, b = self._arrays
        if not all(np.isfinite(part).all() for part in (P.data, c, A.data)) or np.isnan(b).any():
            raise InputError(
                "a coefficient of the problem is NaN, or too large for floating point (overflow); "
                "rescale the data"
            )

    def _compile(self, options: Options) -> None:
        found = _resolve_solver(self.solver, make_problem_form(self.problem, False, True), False)
        # CVXPY infers bounds for solvers that take them, and some are false. So bounds go as rows.
        self.interface = copy.copy(found)
        self.interface.BOUNDED_VARIABLES = False
        is_quadratic = found.supports_quad_obj() and options.get("use_quad_obj", True)
        program = _faithful(with_vector_logarithms(self.problem), is_quadratic)
        form = make_problem_form(program, False, True)
        is_huge = conic_bytes(self.problem, interior_point=False) > _HUGE_BYTES
        backend = cp.COO_CANON_BACKEND if is_huge or _has_large_matrix(self.problem) else None
        chain = _build_solving_chain(
            program,
            self.interface,
            form,
            ignore_dpp=True,
            canon_backend=backend,
            solver_opts=options,
        )
        for reduction in chain.reductions[:-1]:
            program, inverse = reduction.apply(program)
            self._steps.append((reduction, inverse))
        self._compiled: Any = program
        if self._compiled.has_quad_obj:
            P, c, offset, A, b = self._compiled.apply_parameters(quad_obj=True)
        else:
            c, offset, A, b = self._compiled.apply_parameters()
            P = sp.csc_array((len(c), len(c)))
        self._arrays = P, c, float(np.sum(offset)), A, b

    def _columns(self, variable: cp.Variable) -> slice:
        start = self._compiled.var_id_to_col[variable.id]
        return slice(start, start + variable.size)

    def _drop_shifts(self) -> None:
        for shift in self._shifts:
            self._is_kept[self._columns(shift)] = False
        (P, c, offset, A, b), kept = self._whole, np.flatnonzero(self._is_kept)
        P = P[kept][:, kept] if P.nnz else sp.csc_array((len(kept), len(kept)))
        self._arrays = P, c[kept], offset, A[:, kept], b

    def _with_shifts(self, x: Array) -> Array:
        whole = np.zeros(len(self._is_kept))
        whole[self._is_kept] = x
        return whole

    def reduced_costs(self, x: Array, z: Array) -> list[Array]:
        """The Lagrangian's slope in each shift, for a minimisation."""
        if not self._shifts:
            return []
        P, c, _, A, b = self._whole
        slopes = P @ self._with_shifts(x) + c - self._signed(A, b)[0].T @ self._rotated(z)
        return [slopes[self._columns(v)].reshape(v.shape, order="F") for v in self._shifts]

    @cached_property
    def form(self) -> StandardForm | None:
        """None if the solver's layout of the cones is not one that `Cones` describes."""
        (P, c, _, A, b), dims = self._arrays, self._compiled.cone_dims
        is_upper = getattr(self.interface.PSD_TRIANGLE_KIND, "name", None) == "UPPER"
        power = [[alpha, 1 - alpha] for alpha in dims.p3d] + dims.pnd
        is_ordered = not dims.exp or list(self.interface.EXP_CONE_ORDER) == [0, 1, 2]
        cones = Cones(
            dims.zero, dims.nonneg, dims.soc, dims.psd, dims.exp, power, is_upper, is_ordered
        )
        if cones.size != len(b) or not np.isfinite(b).all():
            return None
        return StandardForm.of(P, c, *self._signed(A, b), cones)

    @property
    def has_known_cones(self) -> bool:
        """Whether `form.cones` can tell what lies in them. If not, it can still scale them."""
        is_scaled = not self._compiled.cone_dims.psd or bool(self.interface.PSD_SQRT2_SCALING)
        return self.form is not None and self.form.cones.is_ordered and is_scaled

    def _signed(self, A: Matrix, b: Array) -> tuple[Matrix, Array]:
        """CVXPY negates the equalities for conic solvers alone, and multipliers follow those."""
        if self._compiled.formatted:
            return A, b
        signs = np.where(np.arange(len(b)) < self._compiled.cone_dims.zero, -1.0, 1.0)
        return sp.diags_array(signs) @ A, signs * b

    def data(self, posed: StandardForm | None, settings: Options) -> tuple[dict[str, Any], Any]:
        """What the solver takes, and CVXPY's key to its answer. By default, as it was compiled."""
        P, c, _, A, b = self._arrays
        if posed is not None:
            heads = posed.cones.rotated
            A, b = self._signed(rotated(posed.A, heads), rotated(posed.b, heads))
            P, c, A = sp.csc_array(posed.P), posed.c, sp.csc_array(A)
        data, key = self.interface.apply(_WithArrays(self._compiled, P, c, A, b))
        return data, SolverInverseData(key, self.interface, settings)

    def vectors(self, solution: Any) -> tuple[Array, Array | None]:
        """The variables and the multipliers of a solver's answer, by the rows of `form`."""
        x = np.asarray(next(iter(solution.primal_vars.values())), dtype=float).ravel()
        parts: list[Any] = [
            (solution.dual_vars or {}).get(c.id) for c in self._compiled.constraints
        ]
        if any(part is None for part in parts):
            return x, None
        return x, self._rotated(np.concatenate([np.zeros(0), *map(np.ravel, parts)]))

    def _rotated(self, z: Array) -> Array:
        form = self.form if self._compiled.cone_dims.soc else None
        return rotated(z, form.cones.rotated) if form else z

    def by_id(self, x: Array, z: Array | None = None) -> Any:
        """CVXPY's `Solution` of the problem itself."""
        multipliers, start = {}, 0
        if z is not None:
            z = self._rotated(z)
            for constraint in self._compiled.constraints:
                part = z[start : (start := start + constraint.size)]
                multipliers[constraint.id] = part if constraint.size > 1 else part.item()
        point = {self._compiled.x.id: self._with_shifts(x)}
        solution = Solution(cp.OPTIMAL, 0.0, point, multipliers, {})
        for reduction, inverse in reversed(self._steps):
            solution = reduction.invert(solution, inverse)
        return solution

    def store(self, x: Array, z: Array | None) -> None:
        """`Problem.unpack` also evaluates the objective, which can raise outside its domain."""
        solution = self.by_id(x, z)
        for variable in self.problem.variables():
            variable.save_value(solution.primal_vars.get(variable.id, np.zeros(variable.shape)))
        for constraint in self.problem.constraints:
            if constraint.id in solution.dual_vars:
                constraint.save_dual_value(solution.dual_vars[constraint.id])


class _WithArrays:
    """CVXPY's compiled problem, with other numbers in it and no constant in its objective."""

    def __init__(self, compiled: Any, P: Matrix, c: Array, A: Matrix, b: Array) -> None:
        self._compiled, self._arrays = compiled, (P, c, 0.0, A, b)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._compiled, name)

    def apply_parameters(self, quad_obj: bool = False) -> tuple[Any, ...]:
        return self._arrays if quad_obj else self._arrays[1:]


def _has_large_matrix(problem: cp.Problem) -> bool:
    matrices = (M for M in nodes_of(problem) if isinstance(M, cp.Expression) and M.ndim == 2)
    return any(
        M.size > _LARGE_MATRIX and min(M.shape) > 1 and not M.is_constant() for M in matrices
    )


def _faithful(problem: cp.Problem, is_quadratic: bool) -> cp.Problem:
    """The same problem, spelt so that compiling it changes no more than last digits."""
    if not holds_any(problem, [QuadForm, *SPECTRAL]):
        return problem
    whole: set[int] = set()  # the quadratic forms that reach the solver as a matrix

    def visit(node: cp.Expression) -> None:
        if type(node) is QuadForm:
            whole.add(id(node))
        elif node.args and not node.is_affine() and node.is_atom_affine():
            for argument in node.args:
                visit(argument)

    def respelt(node: Any, spared: set[int]) -> Any:
        if type(node) is QuadForm and id(node) not in spared and node.args[0].is_affine():
            return as_squares(node)
        if type(node) in SPECTRAL and node.args[0].ndim == 2 and is_symmetric(node.args[0]):
            # CVXPY would add the rows A = Aᵀ, whose coefficients are then nothing but rounding.
            return node.copy([wraps.symmetric_wrap(node.args[0])])
        return node

    if is_quadratic:
        visit(problem.objective.expr)
    return with_replaced(problem, lambda n: respelt(n, set()), lambda n: respelt(n, whole))
