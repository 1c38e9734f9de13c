"""Each of CVXPY's atoms, cones and attributes is either dualized rightly or refused by name."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from cvxpy.atoms.affine import wraps
from cvxpy.atoms.atom import Atom
from cvxpy.constraints.power import PowCone3DApprox
from cvxpy.constraints.second_order import RSOC
from cvxpy.transforms.partial_optimize import partial_optimize

from convexsv.cvxpy_tree.nodes import every_node
from convexsv.duality import support
from convexsv.duality.dualize import dualization, dualize
from convexsv.duality.kkt import kkt
from convexsv.errors import ModelError
from tests.duality.strong_duality import assert_points_correspond, assert_strong_duality, optimum

pytestmark = pytest.mark.filterwarnings("ignore")

random = np.random.default_rng(0)
A, B = random.normal(size=(4, 3)), random.normal(size=(3, 3))
P = B @ B.T + np.eye(3)
BATCH = random.normal(size=(2, 3, 3))
MASK = np.array([True, False, True])
V, M, R, T = (3,), (3, 3), (3, 2), (2, 3, 2)
S = "symmetric"


def ball_support(y):
    z = cp.Variable(3)
    return cp.suppfunc(z, [cp.norm(z) <= 1, z >= -0.5])(y)


def distance_to_orthant(x):
    z = cp.Variable(3)
    inner = cp.Problem(cp.Minimize(cp.norm(x - z)), [z <= 0])
    return partial_optimize(inner, opt_vars=[z], solver="CLARABEL")


def perspective_of_squares(x):
    z, s = cp.Variable(2), cp.Variable(nonneg=True)
    ties = cp.transforms.indicator([z == x[:2], s == x[2]])
    return cp.perspective(cp.sum_squares(z) + cp.log_sum_exp(z), s) + ties


AFFINE = {
    "sum of terms": (V, lambda x: 2 * x - x / 3 + x[0] + 1),
    "product": (R, lambda x: cp.multiply(A[:3, :2], x) / (1 + A[1:, 1:] ** 2)),
    "product with a row": (R, lambda x: cp.multiply(A[:1, :2], x) + x[:, :1] - x[0]),
    "sparse product": (M, lambda x: cp.multiply(sp.csc_array(np.triu(B)), x) + sp.csr_array(B) @ x),
    "matrix times vector": (V, lambda x: A @ x),
    "vector times matrix": (V, lambda x: x @ A.T),
    "dot": (V, lambda x: A[0] @ x + x @ A[1]),
    "matrix times matrix": (R, lambda x: A @ x @ A[:2]),
    "constant vector times matrix": (R, lambda x: A[0] @ x),
    "matrix times constant vector": (R, lambda x: x @ A[0, :2]),
    "outer": (V, lambda x: cp.outer(x, A[:, 0]) + cp.outer(A[:, 1], x).T),
    "batched product": (T, lambda x: BATCH @ x + B @ x @ B[:2, :2]),
    "batch times vector": (V, lambda x: BATCH @ x),
    "broadcast": (R, lambda x: cp.broadcast_to(x, T) + cp.broadcast_to(x[:, :1], T)),
    "sum along an axis": (R, lambda x: cp.sum(x, axis=0) + cp.sum(x, axis=1, keepdims=True)),
    "sum along two axes": (T, lambda x: cp.sum(x, axis=(0, -1))),
    "mean": (R, lambda x: cp.mean(x, axis=1)),
    "trace": (M, lambda x: cp.trace(x) + cp.trace(B @ x)),
    "batched trace": ((2, 3, 3), cp.trace),
    "reshape": (R, lambda x: cp.reshape(x, (2, 3), "C") + 2 * cp.reshape(x, (2, 3), "F")),
    "transpose": (T, lambda x: cp.transpose(x, (1, 2, 0)) + cp.moveaxis(x.T, 0, 2)),
    "diagonal": (M, lambda x: cp.diag(x)[:2] + cp.diag(x, 1) + 2 * cp.diag(x, -1)),
    "diagonal matrix": (V, lambda x: cp.diag(x, 1) + 2 * cp.diag(x, -1)),
    "hstack": (R, lambda x: cp.hstack([x, B, 2 * x[:, :1]])),
    "hstack of vectors": (V, lambda x: cp.hstack([x, 1, x[0]])),
    "vstack": (R, lambda x: cp.vstack([x, x[0], np.ones(2)])),
    "vstack of scalars": (V, lambda x: cp.vstack([x[0], 1, x[2]])),
    "concatenate": (T, lambda x: cp.concatenate([x, 2 * x], axis=2)),
    "concatenate flat": (R, lambda x: cp.concatenate([x, 2 * x.T], axis=None)),
    "stack": (R, lambda x: cp.stack([x, 2 * x], axis=1)),
    "blocks": (M, lambda x: cp.bmat([[x, B], [x.T, 2 * x]])),
    "slices": (M, lambda x: x[1:, :2] + 2 * x[:2, 1:] + x[::2, ::-2]),
    "rows of a product": (V, lambda x: (B @ x + x[0] - cp.multiply(A[0], x))[MASK]),
    "slices of a product": (R, lambda x: cp.diff(A @ x + 1)),
    "repeated entries": (V, lambda x: x[[0, 2, 0, 0]]),
    "mask": (M, lambda x: x[B > 0]),
    "each entry": (R, lambda x: cp.hstack([(i + 2 * j) * x[i, j] for i, j in np.ndindex(R)])),
    "empty slice": (V, lambda x: cp.hstack([x[:0], x]) + cp.sum(x[np.zeros(3, bool)])),
    "upper triangle": (M, cp.upper_tri),
    "to upper triangle": (V, cp.vec_to_upper_tri),
    "cumsum": (R, lambda x: cp.cumsum(x, 0) + cp.cumsum(x, 1)),
    "cumsum of all": (R, lambda x: cp.cumsum(x, None)),
    "convolve": (V, lambda x: cp.convolve(A[:, 0], x)),
    "conv": (V, lambda x: cp.conv(A[:2, 0], x)),
    "kron": (R, lambda x: cp.kron(A, x) + cp.kron(x, A)),
    "einsum": (R, lambda x: cp.einsum("ij,jk->ki", A, x)),
    "partial trace": ((4, 4), lambda x: cp.partial_trace(x, (2, 2), 1)),
    "partial transpose": ((4, 4), lambda x: cp.partial_transpose(x, (2, 2), 1)),
    "sign wraps": (V, lambda x: wraps.nonneg_wrap(x) + wraps.nonpos_wrap(x)),
    "matrix wraps": (M, lambda x: wraps.psd_wrap(x) + wraps.nsd_wrap(x) + wraps.hermitian_wrap(x)),
    "symmetry wraps": (M, lambda x: wraps.symmetric_wrap(x) + wraps.skew_symmetric_wrap(x)),
}

# Those whose conjugate needs no variable beyond the one that stands for their gradient.
READABLE = {
    "sum_squares": (V, cp.sum_squares),
    "sum_squares along an axis": (R, lambda x: cp.sum_squares(x, axis=0)),
    "sum_squares of rows": (R, lambda x: cp.sum_squares(x, axis=1, keepdims=True)),
    "quad_over_lin": (V, lambda x: cp.quad_over_lin(x, 3)),
    "quad_form": (V, lambda x: cp.quad_form(x, P)),
    "concave quad_form": (V, lambda x: cp.quad_form(x, -P)),
    "square": (V, cp.square),
    "squared norm": (R, lambda x: cp.norm(x, axis=1) ** 2),
    "squared hinge": (V, lambda x: cp.square(cp.pos(x - 1))),
    "norm of a shortfall": (V, lambda x: cp.norm(cp.neg(x - 2))),
    **{
        f"power {p}{'' if approx else ', exact'}": (
            V,
            lambda x, p=p, a=approx: cp.power(x, p, approx=a),
        )
        for p in (4, 3, 1.5, np.e, 0.5, 0.3, -1, -0.4)
        for approx in (True, False)
    },
    "power of a magnitude": (V, lambda x: cp.abs(x - 1) ** 4),
    "abs": (V, lambda x: cp.abs(x - 1)),
    "pos": (V, lambda x: cp.pos(x - 1)),
    "neg": (V, lambda x: cp.neg(x - 1)),
    "maximum": (V, lambda x: cp.maximum(x, 1.2)),
    "minimum": (V, lambda x: cp.minimum(x, 1.2)),
    **{
        f"{atom.__name__} along {axis}": (R, lambda x, f=atom, axis=axis: f(x, axis=axis))
        for atom in (cp.max, cp.min, cp.norm1, cp.norm_inf, cp.pnorm, cp.log_sum_exp)
        for axis in (None, 0, 1)
    },
    **{
        f"pnorm {p}{'' if approx else ', exact'}": (
            V,
            lambda x, p=p, a=approx: cp.pnorm(x, p, approx=a),
        )
        for p in (3, 1.5, np.pi, 0.5, -1)
        for approx in (True, False)
    },
    "Frobenius norm": (R, lambda x: cp.norm(x, "fro")),
    "sum_largest": (R, lambda x: cp.sum_largest(x, 2.5)),
    "sum_largest along an axis": (R, lambda x: cp.sum_largest(x, 2, axis=0)),
    "sum_smallest": (V, lambda x: cp.sum_smallest(x, 2)),
    "huber": (V, lambda x: cp.huber(x, 0.7)),
    "logistic": (V, cp.logistic),
    "exp": (V, cp.exp),
    "log": (V, cp.log),
    "log1p": (V, cp.log1p),
    "entr": (V, cp.entr),
    "rel_entr from a prior": (V, lambda x: cp.rel_entr(x, np.array([0.5, 1, 3]))),
    "kl_div from a prior": (R, lambda x: cp.kl_div(x, 0.7)),
    "log_det": (S, cp.log_det),
    "nuclear norm": (R, cp.normNuc),
    "sigma_max": (R, cp.sigma_max),
    "lambda_max": (S, cp.lambda_max),
    "lambda_min": (S, cp.lambda_min),
}

OTHERS = {
    "tr_inv": (S, cp.tr_inv),
    "singular quad_form": (V, lambda x: cp.quad_form(x, np.outer(A[0], A[0]), assume_PSD=True)),
    "lambda_max of any matrix": (M, cp.lambda_max),
    "lambda_sum_largest": (S, lambda x: cp.lambda_sum_largest(x, 2)),
    "von_neumann_entr": (S, cp.von_neumann_entr),
    "quantum_rel_entr": (
        S,
        lambda x: cp.quantum_rel_entr(wraps.hermitian_wrap(x[:2, :2]), np.diag([1.0, 2]), (2, 2)),
    ),
    "matrix_frac": (S, lambda x: cp.matrix_frac(A[0], x)),
    "quad_over_lin of two": (V, lambda x: cp.quad_over_lin(x[:2] - 3, x[2])),
    "quad_over_lin of rows": (R, lambda x: cp.quad_over_lin(x[:2] - 3, cp.sqrt(x[2, 0]), axis=1)),
    "quad_form of a convex vector": (V, lambda x: cp.quad_form(cp.abs(x - 1), np.abs(P))),
    "maximum of several": (V, lambda x: cp.maximum(x, B @ x, cp.abs(x[0]), 1)),
    "insensitive loss": (V, lambda x: cp.pos(cp.abs(x - 1) - 0.1)),
    "powers 0 and 1": (V, lambda x: x**0 + cp.exp(x) ** 1),
    "sum_squares in three dimensions": (T, lambda x: cp.sum_squares(x, axis=1)),
    "geo_mean": (V, lambda x: cp.geo_mean(x, [1, 2, 3])),
    "geo_mean, exact": (V, lambda x: cp.geo_mean(x, [1, 2, 3], approx=False)),
    "harmonic_mean": (V, cp.harmonic_mean),
    "inv_prod": (V, cp.inv_prod),
    "kl_div": (R, lambda x: cp.kl_div(x[:, 0], x[:, 1])),
    "rel_entr": (R, lambda x: cp.rel_entr(x[:, 0], x[:, 1])),
    "xexp": (V, lambda x: cp.xexp(cp.pos(x))),
    "huber with a scale": (V, lambda x: cp.huber(x[:2], 0.5, x[2])),
    "cummax": (R, cp.cummax),
    "dotsort": (V, lambda x: cp.dotsort(x, [1, 3])),
    "cvar": (V, lambda x: cp.cvar(x, 0.5)),
    "total variation": (M, cp.tv),
    "mixed_norm": (R, lambda x: cp.mixed_norm(x, 2, 1)),
    "ptp": (V, cp.ptp),
    "std": (V, cp.std),
    "scalene": (V, lambda x: cp.scalene(x - 1, 0.2, 0.8)),
    "log_normcdf": (V, cp.log_normcdf),
    "loggamma": (V, cp.loggamma),
    "support function": (V, ball_support),
    "partial minimum": (V, distance_to_orthant),
    "perspective": (V, perspective_of_squares),
}
NONLINEAR = READABLE | OTHERS


def variable_and_target(shape):
    """A variable, and a point for it that lies inside every atom's domain."""
    if shape == S:
        return cp.Variable(M, symmetric=True, name="x"), P / 2
    target = np.random.default_rng(1).uniform(0.6, 2, shape)
    return cp.Variable(shape, name="x"), target


def weights(shape):
    return np.random.default_rng(2).uniform(0.2, 0.6, shape)


def as_convex(expression):
    return expression if expression.is_convex() else -expression


@pytest.mark.parametrize("name", AFFINE)
def test_adjoint(name):
    shape, atom = AFFINE[name]
    x, target = variable_and_target(shape)
    image = atom(x)
    cost = cp.sum_squares(x - target) + cp.sum(image) / 3
    problem = cp.Problem(cp.Minimize(cost + cp.sum(cp.abs(image - weights(image.shape)))))
    assert_strong_duality(problem, twice=True)


def real_parts(x):
    return cp.real(x) + cp.conj(x) + cp.imag(x)


def test_real_parts():
    """CVXPY cannot compile these on a real variable, so the primal is written without them."""
    x = cp.Variable(3)
    problems = [
        cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.norm1(image - A[0])))
        for image in (real_parts(x), 2 * x)
    ]
    assert optimum(dualize(problems[0])) == pytest.approx(optimum(problems[1]))


@pytest.mark.parametrize("weight", ["number", "array", "parameter"])
@pytest.mark.parametrize("name", NONLINEAR)
def test_atom_in_the_objective(name, weight):
    shape, atom = NONLINEAR[name]
    x, target = variable_and_target(shape)
    image = as_convex(atom(x))
    factor = {
        "number": 0.3,
        "array": weights(image.shape),
        "parameter": cp.Parameter(nonneg=True, value=0.3),
    }[weight]
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(x - target) + cp.sum(cp.multiply(factor, image)))
    )
    pair = assert_strong_duality(problem, twice=weight == "number")
    if name in READABLE:
        assert_points_correspond(pair, complete=True)
    # A parameter may be zero, and then only a multiplier of its own keeps the atom's domain.
    if name in READABLE and weight != "parameter":
        assert sum(v.size for v in pair.problem.variables()) <= x.size


@pytest.mark.parametrize("perspectives", [False, True])
@pytest.mark.parametrize("name", NONLINEAR)
def test_atom_in_a_constraint(name, perspectives):
    shape, atom = NONLINEAR[name]
    x, target = variable_and_target(shape)
    image = as_convex(atom(x))
    slack = cp.Variable(image.shape)
    cost = cp.sum_squares(x - target) + cp.sum(cp.huber(slack + 30, 0.2))
    problem = cp.Problem(cp.Minimize(cost), [image <= slack])
    assert_strong_duality(problem, perspectives=perspectives)


@pytest.mark.parametrize("name", READABLE)
def test_a_variable_is_recovered_through_the_conjugate(name):
    """Here x is held by the atom alone, so its conjugate is what stationarity is solved for."""
    shape, atom = READABLE[name]
    x, target = variable_and_target(shape)
    z = cp.Variable(x.shape, name="z")
    cost = cp.sum_squares(z - target) + 0.3 * cp.sum(as_convex(atom(x)))
    pair = assert_strong_duality(cp.Problem(cp.Minimize(cost), [x == z]))
    lost = ("norm_inf", "nuclear norm", "sigma_max")  # one multiplier cannot stand for a whole x
    assert_points_correspond(pair, complete=not name.startswith(lost))


def cone_cases(x):
    a = np.array([0.3, 0.6, 0.5])
    shares = np.array([[0.2, 0.7], [0.8, 0.3]])
    return {
        "NonNeg": cp.NonNeg(1 - x),
        "NonPos": cp.NonPos(x - 1),
        "Zero": cp.Zero(x[0] - x[1]),
        "Equality": x[0] == x[1],
        "Inequality": x <= 1,
        "SOC": cp.SOC(x[0, 0], x[1]),
        "SOC of columns": cp.SOC(x[0], x[1:], axis=0),
        "SOC of rows": cp.SOC(x[:, 0], x[:, 1:], axis=1),
        "RSOC": RSOC(x[0, 0], x[0, 1], 3 * x[1]),
        "RSOC of rows": RSOC(x[:, 0], x[:, 1], 3 * x[:, 2:] @ np.ones((1, 2)), axis=1),
        "PSD": x >> 2 * np.eye(3),
        "batched PSD": cp.PSD(cp.stack([x - np.eye(3), 2 * np.eye(3) - x])),
        "ExpCone": cp.ExpCone(x[0], x[1], x[2]),
        "PowCone3D": cp.PowCone3D(x[0], x[1], 2 * x[2], a),
        "scalar PowCone3D": cp.PowCone3D(x[0, 0], x[1, 0], 3 * x[2, 0], 0.3),
        "PowConeND": cp.PowConeND(x[0], 3 * x[1, 0], a / a.sum()),
        "PowConeND of columns": cp.PowConeND(x[:2, :2], 3 * x[2, :2], shares),
        "PowConeND of rows": cp.PowConeND(x[:2, :2], 3 * x[2, :2], shares.T, axis=1),
        "RelEntrConeQuad": cp.RelEntrConeQuad(3 * x[0], x[1], x[2] - 1, 2, 2),
    }


def cones_that_cvxpy_cannot_solve(x):
    """Each with another constraint that describes the same set."""
    parts = 3 * x[0], x[1], x[2] - 1
    return [
        (PowCone3DApprox(x[0], x[1], 2 * x[2], 0.25), cp.PowCone3D(x[0], x[1], 2 * x[2], 0.25)),
        (cp.OpRelEntrConeQuad(*map(cp.diag, parts), 2, 2), cp.RelEntrConeQuad(*parts, 2, 2)),
    ]


@pytest.mark.parametrize("case", range(2))
def test_approximated_cone(case):
    x, target = variable_and_target(M)
    cone, same = cones_that_cvxpy_cannot_solve(x)[case]
    cost = cp.Minimize(cp.sum_squares(x - target))
    expected = optimum(cp.Problem(cost, [same]))
    assert optimum(dualize(cp.Problem(cost, [cone]))) == pytest.approx(expected, rel=1e-5)


CONES = list(cone_cases(cp.Variable(M)))


@pytest.mark.parametrize("name", CONES)
def test_cone(name):
    x, target = variable_and_target(M)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - target)), [cone_cases(x)[name]])
    pair = assert_strong_duality(problem, twice=True)
    assert optimum(problem) > 1e-2
    assert_points_correspond(pair, complete=True)
    assert kkt(problem).holds(1e-3)
    x.value = x.value + 0.1 * B
    assert not kkt(problem).holds(1e-2)


@pytest.mark.parametrize("name", ["SOC of rows", "PSD", "ExpCone", "PowCone3D", "PowConeND"])
def test_a_variable_is_recovered_through_the_cone(name):
    x, target = variable_and_target(M)
    z = cp.Variable(M, symmetric=name == "PSD")
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - target)), [cone_cases(z)[name], x == z])
    assert_points_correspond(assert_strong_duality(problem), complete=True)


LOWER = np.where(B > 0, -np.inf, 0.2)
ATTRIBUTES = {
    "nonneg": {"nonneg": True},
    "nonpos": {"nonpos": True},
    "pos": {"pos": True},
    "neg": {"neg": True},
    "bounds": {"bounds": [-0.2, 0.3]},
    "one bound": {"bounds": [None, 0.3]},
    "some bounds": {"bounds": [LOWER, np.where(B > 0, 0.3, np.inf)]},
    "parameter bounds": {"bounds": [cp.Parameter(value=-0.2), cp.Parameter(M, value=B**2)]},
    "symmetric": {"symmetric": True},
    "PSD": {"PSD": True},
    "NSD": {"NSD": True},
    "diag": {"diag": True},
    "sparsity": {"sparsity": np.nonzero(B > 0)},
    "symmetric and nonneg": {"symmetric": True, "nonneg": True},
    "PSD and bounded": {"PSD": True, "bounds": [-0.1, 0.2]},
    "diag and nonneg": {"diag": True, "nonneg": True},
}


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("name", ATTRIBUTES)
def test_attribute(name, mixed):
    x = cp.Variable(M, name="x", **ATTRIBUTES[name])
    residual = P @ (x - B) if mixed else x - B
    problem = cp.Problem(cp.Minimize(cp.sum_squares(residual) + cp.abs(cp.sum(x) - 0.1)))
    pair = assert_strong_duality(problem, twice=True)
    optimum(problem)
    if name == "diag and nonneg":  # off the diagonal, the sign's multiplier may be anything
        beta = pair.problem.var_dict["beta"]
        beta.value = np.diag(np.diag(beta.value))
    assert_points_correspond(pair, complete=True)
    assert kkt(problem).holds(1e-3)


def descendants(kind):
    return {kind} | {other for child in kind.__subclasses__() for other in descendants(child)}


def cvxpy_own(base):
    return {kind for kind in descendants(base) if kind.__module__.startswith("cvxpy.")}


BOOLEAN = {cp.logic.Not, cp.logic.And, cp.logic.Or, cp.logic.Xor}


def test_every_supported_atom_and_cone_has_a_case_above():
    covered = set()
    for shape, atom in [*(AFFINE | NONLINEAR).values(), (V, real_parts)]:
        covered |= {type(node) for node in every_node(atom(variable_and_target(shape)[0]), set())}
    assert covered >= support.ATOMS - BOOLEAN
    x = cp.Variable(M)
    cones = [*cone_cases(x).values(), *(cone for cone, _ in cones_that_cvxpy_cannot_solve(x))]
    assert set(support.CONSTRAINTS) <= set(map(type, cones))


def refused_atoms():
    x, X, s = cp.Variable(3, pos=True), cp.Variable(M, pos=True), cp.Variable(pos=True)
    b = cp.Variable(3, boolean=True)
    unary = "asinh atan atanh ceil cos cumprod floor length normcdf one_minus_pos prod sign sin"
    return [
        *(_atom(name)(x) for name in [*unary.split(), "sinh", "tan", "tanh"]),
        *(_atom(name)(X) for name in ("condition_number", "eye_minus_inv", "pf_eigenvalue")),
        _atom("atan2")(s, s),
        _atom("dist_ratio")(x, np.zeros(3), np.ones(3)),
        _atom("gen_lambda_max")(X, X),
        _atom("gmatmul")(A, x),
        _atom("SymbolicQuadForm")(x, P, cp.quad_form(x, P)),
        *(~b, b & b, b | b, b ^ b),
    ]


def _atom(name):
    return next(kind for kind in cvxpy_own(Atom) if kind.__name__.lower() == name.lower())


@pytest.mark.parametrize("atom", refused_atoms(), ids=lambda atom: type(atom).__name__)
def test_refused_atom(atom):
    name = "boolean" if type(atom) in BOOLEAN else type(atom).__name__
    with pytest.raises(ModelError, match=name):
        dualize(cp.Problem(cp.Minimize(cp.sum(atom))))


def test_every_atom_of_cvxpy_is_supported_or_refused():
    bases = {
        "Atom",
        "AffAtom",
        "AxisAtom",
        "Elementwise",
        "BinaryOperator",
        "UnaryOperator",
        "Wrap",
    }
    bases |= {"LogicExpression", "_NaryLogicExpression"}
    concrete = {kind for kind in cvxpy_own(Atom) if kind.__name__ not in bases}
    assert concrete <= support.ATOMS | {type(atom) for atom in refused_atoms()}


def test_every_attribute_of_cvxpy_is_supported_or_refused():
    assert {name for case in ATTRIBUTES.values() for name in case} == support.ATTRIBUTES
    for name in set(cp.Variable().attributes) - support.ATTRIBUTES:
        x = cp.Variable(M, name="x", **{name: True})
        with pytest.raises(ModelError, match=f"variable x has the attribute {name}"):
            dualization(cp.Problem(cp.Minimize(cp.norm1(x))))
