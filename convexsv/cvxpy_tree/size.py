"""How much memory a conic solve would take, estimated from the expression tree alone."""

from weakref import WeakKeyDictionary

import cvxpy as cp

from convexsv.bands import band_width, nonzeros
from convexsv.cvxpy_tree.atoms import AddExpression, MulExpression, Sum
from convexsv.cvxpy_tree.constraints import PSD
from convexsv.cvxpy_tree.nodes import nodes_of, roots_of

# Past this size one step of compiled code may take a noticeable time.
LONG_BYTES = 3e6
# CVXPY's compilation, the solver's copies and its factorisation, for each coefficient.
_BYTES_PER_COEFFICIENT = 160
# An interior-point method holds a dense matrix, and its factor, over each semidefinite cone.
_BYTES_PER_HESSIAN_ENTRY = 48
# The side of the semidefinite cone behind an atom, given the rows and columns of its argument.
_CONE_SIDES = {
    cp.log_det: lambda rows, columns: 2 * rows,
    cp.tr_inv: lambda rows, columns: rows + 1,
    cp.lambda_max: lambda rows, columns: rows,
    cp.normNuc: lambda rows, columns: rows + columns,
    cp.sigma_max: lambda rows, columns: rows + columns,
}
_SIZES: WeakKeyDictionary[cp.Problem, tuple[float, float]] = WeakKeyDictionary()


def conic_bytes(problem: cp.Problem, interior_point: bool = True) -> float:
    if problem not in _SIZES:
        _SIZES[problem] = _sizes(problem)
    linear, hessian = _SIZES[problem]
    return linear + interior_point * hessian


def conic_coefficients(problem: cp.Problem) -> float:
    """About how many nonzeros a conic solver would get."""
    return conic_bytes(problem, interior_point=False) / _BYTES_PER_COEFFICIENT


def _sizes(problem: cp.Problem) -> tuple[float, float]:
    unknowns = sum(variable.size for variable in problem.variables())
    sides = [v.shape[-1] for v in problem.variables() if v.attributes["PSD"] or v.attributes["NSD"]]
    sides += [c.shape[-1] for c in problem.constraints if isinstance(c, PSD)]
    in_cones = 0.0

    def width(e: cp.Expression) -> float:
        """The number of variables behind one entry of e."""
        nonlocal in_cones
        if e.is_constant() or not e.args:
            return float(not e.is_constant())
        widths = [width(argument) for argument in e.args]
        if type(e) in _CONE_SIDES:
            sides.append(_CONE_SIDES[type(e)](*e.args[0].shape[-2:]))
        if not e.is_atom_affine():  # it becomes a cone over its arguments, and a new variable
            in_cones += sum(a.size * max(w, 1) for a, w in zip(e.args, widths, strict=True))
            return 1.0
        if isinstance(e, MulExpression) and not isinstance(e, cp.multiply):
            factor = next(argument for argument in e.args if argument.is_constant())
            terms = (e.args[0].shape or (1,))[-1] * _density(factor)
            return min(unknowns, terms * sum(widths))
        gathered = (w * max(1, a.size / e.size) for a, w in zip(e.args, widths, strict=True))
        return min(unknowns, sum(gathered)) if isinstance(e, AddExpression | Sum) else max(widths)

    coefficients = sum(root.size * width(root) for root in roots_of(problem) if root.size)
    hessian = sum((side * (side + 1) / 2) ** 2 for side in sides)
    fill = max((_fill(node) for node in nodes_of(problem) if type(node) is cp.Constant), default=0)
    linear = 8 * fill + _BYTES_PER_COEFFICIENT * (coefficients + in_cones)
    return float(linear), float(_BYTES_PER_HESSIAN_ENTRY * hessian)


def _fill(constant: cp.Constant) -> float:
    """Entries that a factorisation adds. Sparse data fill their band, unless they are very thin."""
    M = constant.value
    if constant.ndim != 2 or not 5 * max(M.shape) < nonzeros(M) < constant.size:
        return 0.0
    order, width = min(M.shape), band_width(M)
    return float(order * (order if width is None else width))


def _density(factor: cp.Expression) -> float:
    """CVXPY drops the zeros of a dense array too."""
    leaves = factor.constants()
    if len(leaves) == 1 and leaves[0].ndim == 2 and leaves[0].size:
        return float(nonzeros(leaves[0].value) / leaves[0].size)
    return 1.0
