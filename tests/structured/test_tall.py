"""TALL gives plain CVXPY's value, with a bracket around it and the conic route's names."""

import runpy
import subprocess
import sys
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import convexsv as sv
from convexsv.certificates import separable
from convexsv.certificates.coordinates import Coordinates
from convexsv.certificates.losses import Losses, TiedRows
from convexsv.certificates.projection import Projector
from convexsv.cvxpy_tree.program import Program
from convexsv.cvxpy_tree.rolling import rolled
from convexsv.cvxpy_tree.variables import assign
from convexsv.errors import SolverUnavailableError
from convexsv.solving.structured.tall import kinks
from convexsv.solving.structured.tall import primal as solver
from convexsv.solving.structured.tall.maps import AffineMap, layout_of
from convexsv.solving.structured.tall.recognition import read
from convexsv.solving.structured.tall.residuals import Residuals
from convexsv.solving.structured.tall.terms import OpenWalk
from convexsv.solving.structured.tall.tied_maps import TiedMaps
from tests.cases import PUBLISHED
from tests.structured.tall_models import KINDS, LOSSES, RESTS, model, samples

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def reference(problem):
    """Clarabel's defaults can be off by 6e-6 with exponential cones."""
    try:
        return problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    except cp.SolverError:
        return problem.solve(cp.SCS, eps=1e-9)


def assert_certified(solution, optimum):
    assert (solution.status, solution.solver) == ("optimal", "TALL")
    error = 2e-7 * abs(optimum)  # of the reference
    assert solution.certificate.lower - error <= optimum <= solution.certificate.upper + error


def assert_solved(build):
    """Also that the variables and the multipliers are feasible, and attain the value."""
    solution, primal = sv.solve(build(), solver="TALL"), build()
    assert_certified(solution, reference(primal))
    for problem, point in (
        (primal, solution.variables),
        (sv.dualize(primal), solution.multipliers),
    ):
        assert assign(problem, point)
        assert problem.objective.value == pytest.approx(solution.value, rel=1e-5)
        assert all(np.max(c.violation()) < 1e-5 for c in problem.constraints)


@pytest.mark.parametrize("loss", LOSSES)
def test_every_spelling_of_a_loss(loss):
    assert_solved(lambda: model(loss, "lasso", *samples("plain", 90, 5, 0)))


@pytest.mark.parametrize("loss", LOSSES)
def test_weights_of_zero(loss):
    counts = np.arange(90) % 7 < 6
    assert_solved(lambda: model(loss, "lasso", *samples("plain", 90, 5, 0), counts=counts))


@pytest.mark.parametrize("rest", RESTS)
def test_every_cone_in_the_rest(rest):
    assert_solved(lambda: model("pos", rest, *samples("plain", 90, 5, 1)))


def test_a_linear_cost_of_the_bias_that_cancels():
    assert_solved(
        lambda: model("pinball_by_parts", "lasso", *samples("duplicated", 240, 5, 0), 0.01)
    )


@given(
    loss=st.sampled_from(list(LOSSES)),
    rest=st.sampled_from(list(RESTS)),
    kind=st.sampled_from(KINDS),
    seed=st.integers(0, 1000),
    C=st.sampled_from([1e-2, 1.0, 1e2]),
    units=st.lists(st.integers(-20, 20), min_size=5, max_size=5),
    factor=st.integers(-40, 40),
    sign=st.sampled_from([1, -1]),
)
def test_random_models_in_any_units(loss, rest, kind, seed, C, units, factor, sign):
    X, y = samples(kind, 240, 5, seed)
    factor = sign * 2.0**factor
    solution = sv.solve(model(loss, rest, X, y, C, 2.0 ** np.array(units), factor), solver="TALL")
    assert_certified(solution, factor * reference(model(loss, rest, X, y, C)))


TAKEN = {
    *("fuzzy_svm", "group_lasso", "ldm", "lp_inequality", "mkl", "mve_negative", "npsvm", "qp"),
    *("rank_svm", "svm_plus", "tbsvm", "twin_svr", "utsvm", "weston_watkins"),
    "analytic_centre",
}


@pytest.mark.parametrize("path", [p for p in PUBLISHED if p.stem in TAKEN], ids=lambda p: p.stem)
def test_published_models(path):
    module = runpy.run_path(str(path))
    arguments = module["sample"](20 if path.stem == "rank_svm" else 120, 3, 0)
    assert_solved(lambda: module["primal"](**arguments))


def test_a_logistic_loss_for_either_label():
    module = runpy.run_path(str(next(p for p in PUBLISHED if p.stem == "dro_logistic")))
    arguments = module["sample"](60, 3, 0)
    solution = sv.solve(module["primal"], solver="TALL", **arguments)
    assert_certified(solution, reference(module["primal"](**arguments)))
    assert solution.multipliers["alpha_1"] + solution.multipliers["alpha_2"] == pytest.approx(
        1 / 60
    )


def test_an_optimum_of_zero():
    X, y = samples("plain", 100, 3, 0)
    hinges = cp.pos(1 - cp.multiply(y, (X + 5 * y[:, None]) @ cp.Variable(3)))
    assert_certified(sv.solve(cp.Problem(cp.Minimize(cp.sum(hinges))), solver="TALL"), 0.0)


def robust_svm(X, y, C=1.0):
    w, b, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), cp.Variable(len(y))
    margins = (cp.multiply(y, X @ w + b) >= 1 - xi + 0.1 * cp.norm(w)).set_label("alpha")
    return cp.Problem(cp.Minimize(cp.norm1(w) + C * cp.sum(xi)), [margins, xi >= 0])


@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, sp.csr_array])
def test_an_atom_that_all_rows_share(stored):
    X, y = samples("plain", 120, 8, 0)
    assert_solved(lambda: robust_svm(stored(X * (abs(X) > 1.3)), y))


def test_auto_takes_only_large_models_and_keeps_the_names():
    X, y = samples("plain", 1200, 4, 0)
    small, large = sv.solve(robust_svm, X[:200], y[:200]), sv.solve(robust_svm, X, y)
    assert (small.solver, small.notes, large.solver, large.notes) == ("CLARABEL", (), "TALL", ())
    assert list(large.variables) == list(small.variables)
    assert list(large.multipliers) == list(small.multipliers)
    assert sv.solve("svm", X, y).solver == "BOXQP"


def test_the_catalogue_by_name():
    X, y = samples("plain", 200, 4, 0)
    assert_certified(sv.solve("svm", X + 100, y, solver="TALL"), sv.solve("svm", X + 100, y).value)


@pytest.mark.parametrize("kind", KINDS)
def test_the_rows_are_never_compiled_or_differentiated(kind, monkeypatch):
    sizes = []
    compile_, jacobian = Program.__init__, Coordinates.jacobian

    def counted_compile(self, problem, *arguments):
        sizes.extend(c.size for c in problem.constraints)
        compile_(self, problem, *arguments)

    def counted_jacobian(self, g, *arguments):
        sizes.append(g.size)
        return jacobian(self, g, *arguments)

    monkeypatch.setattr(Program, "__init__", counted_compile)
    monkeypatch.setattr(Coordinates, "jacobian", counted_jacobian)
    solution = sv.solve(robust_svm, *samples(kind, 10_000, 10, 0))
    assert (solution.status, solution.solver) == ("optimal", "TALL")
    assert max(sizes) < 100
    assert solution.claims[-1].iterations <= 30


def sparse_logistic(A, y):
    w = cp.Variable(A.shape[1], name="w")
    return cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(cp.logistic(cp.multiply(-y, A @ w + 1)))))


def two_slacks(X, y):
    w, over, under = cp.Variable(X.shape[1]), *(cp.Variable(len(y), nonneg=True) for _ in range(2))
    tube = [X @ w - y <= 0.1 + over, y - X @ w <= 0.1 + under]
    return cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(over + under)), tube)


@pytest.mark.parametrize(
    ("primal", "n", "density"),
    [
        (robust_svm, 8, 1),
        (sparse_logistic, 6, 1),
        (sparse_logistic, 60, 0.2),
        (two_slacks, 12, 1),
        (two_slacks, 100, 0.2),
    ],
)
def test_memory_stays_within_five_times_the_data(primal, n, density):
    X, y = samples("plain", 30_000, min(n, 20), 0)
    if density < 1:
        X = sp.random_array((len(y), n), density=density, format="csr", rng=0)
    size = y.nbytes + (X.nbytes if density == 1 else X.data.nbytes + X.indices.nbytes)
    sv.solve(primal, X[:1500], y[:1500])  # for what is imported on the way
    tracemalloc.start()
    try:
        assert sv.solve(primal, X, y).solver == "TALL"
        assert size + tracemalloc.get_traced_memory()[1] <= 5 * size
    finally:
        tracemalloc.stop()


def test_the_classes_share_one_map_from_the_unknowns():
    X, W = samples("plain", 1000, 15, 0)[0], cp.Variable((15, 20))
    problem = cp.Problem(cp.Minimize(cp.sum(cp.log_sum_exp(X @ W, axis=1))))
    blocks = read(problem, OpenWalk(W.size), takes_ties=True).blocks
    tracemalloc.start()
    try:
        rows = Residuals(blocks, layout_of([blocks[0].residual.affine]))
        assert tracemalloc.get_traced_memory()[0] < 3 * 8 * rows.width**2
    finally:
        tracemalloc.stop()


def test_ten_times_the_rows_take_about_as_many_passes(monkeypatch):
    passes, combine = [], AffineMap.combine

    def counted(self, *arguments):
        passes[-1] += 1
        return combine(self, *arguments)

    monkeypatch.setattr(AffineMap, "combine", counted)
    for m in (5_000, 50_000):
        passes.append(0)
        assert sv.solve(robust_svm, *samples("heavy", m, 10, 0)).status == "optimal"
    assert 0 < passes[1] <= 1.5 * passes[0]


def test_no_linear_solver_loads_numba():
    script = """if True:
        import sys, cvxpy as cp, numpy as np, convexsv as sv
        X, w = np.random.default_rng(0).normal(size=(4000, 3)), cp.Variable(3)
        own = cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(cp.pos(1 - X @ w))))
        found = sv.solve(own), sv.solve("svm", X, np.sign(X[:, 0] ** 3 - 1)), sv.solve("mvce", X)
        print(*(each.solver for each in found), "numba" in sys.modules)"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["TALL", "BOXQP", "LOGDET", "False"]


@pytest.mark.parametrize("rest", ["groups", "nuclear"])
def test_features_of_zeros(rest):
    X, y = samples("plain", 200, 8, 0)
    X[:, [0, 2, 6]] = 0.0
    assert_solved(lambda: model("pos", rest, X, y, C=0.01))


def crammer_singer(X, Y, spelling):
    W, b = cp.Variable((X.shape[1], Y.shape[1]), name="W"), cp.Variable((1, Y.shape[1]), name="b")
    F = (W.T @ X.T).T + b if spelling == "transposed" else X @ W + b
    losses = F + 1 - Y - cp.sum(cp.multiply(Y, F), axis=1, keepdims=True)
    if spelling == "max":
        return cp.Problem(cp.Minimize(cp.sum_squares(W) + cp.sum(cp.max(losses, axis=1))))
    xi = cp.Variable(len(Y), name="xi", nonneg=spelling == "nonneg")
    columns = [losses[:, k] <= xi for k in range(Y.shape[1])]
    constraints = columns if spelling == "columns" else [losses <= xi[:, None]]
    return cp.Problem(cp.Minimize(cp.sum_squares(W) + cp.sum(xi)), constraints)


@pytest.mark.parametrize("spelling", ["slack", "nonneg", "max", "columns", "transposed", "sparse"])
def test_several_losses_that_share_a_slack(spelling):
    X, y = samples("plain", 300, 4, 0)
    Y = np.eye(4)[(y > 0) + 2 * (X[:, 0] > 0.5)]
    X = sp.csr_array(X * (abs(X) > 1)) if spelling == "sparse" else X
    assert_solved(lambda: rolled(crammer_singer(X, Y, spelling)))


def slack_for_each_group(X, y, spelling):
    """Of four rows, or of three to five."""
    w, b, count = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b"), len(y) // 4
    xi, groups = cp.Variable(count, nonneg=True, name="xi"), np.arange(len(y)) % count
    if spelling == "unequal":
        groups[:20] += 20
    if spelling == "loop":
        parts = zip(np.split(X, 4), np.split(y, 4), strict=True)
        rows = [cp.multiply(signs, A @ w + b) >= 1 - xi for A, signs in parts]
    else:
        own = sp.eye_array(count, format="csr")[groups] @ xi if spelling == "matrix" else xi[groups]
        rows = [cp.multiply(y, X @ w + b) >= 1 - own]
    return cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(xi)), rows)


@pytest.mark.parametrize("spelling", ["index", "matrix", "loop", "unequal"])
def test_a_slack_for_each_group_of_rows_is_not_in_the_rest(spelling, monkeypatch):
    monkeypatch.setattr(solver, "LONGEST_IN_REST", 50)
    y = np.resize([1.0, -1.0], 1280)
    X = np.random.default_rng(0).normal(size=(1280, 4)) + 0.8 * y[:, None]
    assert_solved(lambda: rolled(slack_for_each_group(X, y, spelling)))


def choices(X):
    """A softmax over each five rows of X, which share nothing."""
    w = cp.Variable(X.shape[1])
    return cp.Problem(cp.Minimize(cp.sum(cp.log_sum_exp((X @ w).reshape((-1, 5), "C"), axis=1))))


@pytest.mark.parametrize("method", ["_by_blocks", "_by_rows"])
@pytest.mark.parametrize("spelling", ["slack", "columns", "transposed", "sparse", "choices"])
@pytest.mark.parametrize("has_base", [False, True])
def test_the_hessian_of_tied_rows(method, spelling, has_base, monkeypatch):
    for name in ("_by_blocks", "_by_rows"):
        monkeypatch.setattr(TiedMaps, name, getattr(TiedMaps, method))
    X, y = samples("plain", 300, 4, 0)
    Y = np.eye(4)[(y > 0) + 2 * (X[:, 0] > 0.5)]
    X = sp.csr_array(X * (abs(X) > 1)) if spelling == "sparse" else X
    problem = choices(X) if spelling == "choices" else rolled(crammer_singer(X, Y, spelling))
    affines = [block.residual.affine for block in read(problem, OpenWalk(40), True).blocks]
    layout = layout_of(affines)
    maps = [AffineMap(affine, layout) for affine in affines]
    Z = np.array([each.gather(np.arange(each.count)) for each in maps])
    c = np.maximum(np.random.default_rng(0).normal(size=Z.shape[:2]), 0)
    pooled = c.sum(axis=0) + has_base
    pooled[(pooled == 0) | (np.arange(len(pooled)) % 3 == 0) & (not has_base)] = np.inf
    pulls = np.einsum("ki,kia->ia", c, Z)
    expected = np.einsum("ki,kia,kib->ab", c, Z, Z) - pulls.T / pooled @ pulls
    assert len(maps) > 2
    assert TiedMaps(maps).gram(c, pooled, has_base) == pytest.approx(expected, abs=1e-9)


def test_tied_multipliers_over_their_cap_give_no_bound():
    losses = Losses(np.zeros(4), np.ones(4), np.zeros(4), [], [TiedRows(slice(0, 4), 2)])
    assert losses.allow(np.array([0.5, 1.0, 0.5, 0.0]))
    assert not losses.allow(np.array([0.5, 1.0, 0.5, 1e-9]))


def published(name):
    path = next(p for p in PUBLISHED if p.stem == name)
    return path, runpy.run_path(str(path))


@pytest.mark.parametrize("name", ["npsvm", "tbsvm"])
def test_slacks_need_no_repair_after_the_box_qp(name, monkeypatch):
    module = published(name)[1]
    arguments = module["sample"](2500, 3, 0)
    monkeypatch.delattr(Projector, "step")
    solution = sv.solve(module["primal"], **arguments)
    assert (solution.solver, solution.status) == ("BOXQP", "optimal")
    assert solution.value == pytest.approx(reference(module["primal"](**arguments)), rel=1e-7)


def test_a_declared_dual_in_a_matrix_is_a_box_qp():
    path, module = published("weston_watkins")
    arguments = module["sample"](60, 3, 0)
    solution = sv.solve(path, draw={"y": "m"}, **arguments)
    assert solution.status == "optimal"
    assert "BOXQP" in solution.notes[0]
    assert solution.value == pytest.approx(reference(module["primal"](**arguments)), rel=1e-7)


def test_a_note_names_a_loop_of_scalar_variables():
    w, slacks = cp.Variable(), [cp.Variable() for _ in range(1000)]
    problem = cp.Problem(cp.Minimize(w), [w >= slack for slack in slacks])
    with pytest.raises(SolverUnavailableError, match="loop makes 1,001"):
        sv.solve(problem, solver="TALL")


def test_a_note_names_the_term_that_stood_in_the_way():
    X, y = samples("plain", 1000, 2, 0)
    w = cp.Variable(2, name="w")
    solution = sv.solve(cp.Problem(cp.Minimize(cp.sum(cp.abs(X @ w - y) ** 4))))
    assert solution.solver == "CLARABEL"
    assert "the term power in w (1,000 entries)" in solution.notes[0]


@pytest.mark.parametrize(
    ("constraints", "named"),
    [
        (lambda r, xi: [r <= xi, xi >= 0, (cp.sum(xi) <= 500).set_label("budget")], "budget"),
        (lambda r, xi: [r <= xi, xi >= 0, cp.norm(r) <= 50], "in w with the term pnorm"),
        (lambda r, xi: [r <= xi, xi >= 0, xi <= 2 - r], "constraint in xi"),
        (lambda r, xi: [r <= xi, xi >= 0, xi[1:] >= xi[:-1]], "constraint in xi"),
        (
            lambda r, xi: [xi >= 0, *((r[i] <= xi[i]).set_label(f"a{i}") for i in range(60))],
            "separate constraints",
        ),
    ],
)
def test_slacks_that_are_no_plain_loss_are_refused(constraints, named):
    X, y = samples("plain", 60, 2, 0)
    w, xi = cp.Variable(2, name="w"), cp.Variable(60, name="xi")
    problem = cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(xi)), constraints(y - X @ w, xi))
    with pytest.raises(SolverUnavailableError, match=named):
        sv.solve(problem, solver="TALL", side="primal")


def test_a_loop_over_the_samples_is_taken():
    X, y = samples("plain", 60, 2, 0)
    w, xi = cp.Variable(2, name="w"), cp.Variable(60, name="xi")
    rows = [y[i] - X[i] @ w <= xi[i] for i in range(60)]
    problem = cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(xi)), [xi >= 0, *rows])
    assert_certified(sv.solve(problem, solver="TALL"), reference(problem))


@pytest.mark.parametrize("status", ["infeasible", "unbounded"])
def test_without_an_optimum_clarabel_takes_over(status):
    X, y = samples("plain", 1000, 2, 0)
    w = cp.Variable(2)
    if status == "infeasible":
        problem = cp.Problem(cp.Minimize(cp.norm1(w)), [cp.multiply(y, X @ w) >= 1])
    else:
        problem = cp.Problem(cp.Maximize(cp.sum(w)), [abs(X) @ w >= 1])
    assert sv.solve(problem).status == status


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, z, a: (x, z, a * (1 + 1e-9)),
        lambda x, z, a: (x, z * (1 + 1e-9), a),
        lambda x, z, a: (x, z, a + 1e-9 * (np.arange(len(a)) == a.argmin())),
    ],
)
def test_multipliers_that_are_slightly_infeasible_give_no_bound(spoil, monkeypatch):
    def spoilt(problem, x, z, a, sense):
        return separable.lower_bound(problem, *spoil(x, z, a), sense)

    monkeypatch.setattr(solver, "lower_bound", spoilt)
    solution = sv.solve(robust_svm, *samples("plain", 100, 3, 0), solver="TALL")
    assert (solution.status, solution.certificate.lower) == ("inaccurate", -np.inf)


@pytest.mark.parametrize(("cap", "status"), [(1.0, "optimal"), (0.5, "inaccurate")])
def test_a_declared_dual_is_still_judged(cap, status):
    def primal(X, y):
        w, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(len(y), nonneg=True, name="xi")
        margins = (cp.multiply(y, X @ w) >= 1 - xi).set_label("alpha")
        return cp.Problem(cp.Minimize(cp.norm1(w) + cp.sum(xi)), [margins])

    def dual(X, y):
        alpha = cp.Variable(len(y), bounds=[0, cap], name="alpha")
        return cp.Problem(cp.Maximize(cp.sum(alpha)), [cp.abs(X.T @ cp.multiply(y, alpha)) <= 1])

    solution = sv.solve(sv.Formulation("own", primal, dual), *samples("plain", 1000, 3, 0))
    assert (solution.solver, solution.status) == ("TALL", status)
    assert status == "optimal" or "the dual is wrong" in solution.reason


@pytest.mark.parametrize("seed", [3, 4])
def test_far_outliers_do_not_stop_the_steps(seed):
    X = np.random.default_rng(seed).standard_t([2.2, 3][seed % 3], (2000, 10))
    c, R2 = cp.Variable(10), cp.Variable()
    excess = cp.pos(cp.sum_squares(X - c[None], axis=1) - R2)
    problem = cp.Problem(cp.Minimize(R2 + 0.1 * cp.sum_squares(excess)))
    assert sv.solve(problem, solver="TALL").status == "optimal"


@pytest.mark.parametrize("penalty", [cp.sum_squares, cp.norm1])
def test_multinomial_logistic_regression_with_weights_of_zero(penalty):
    X, y = samples("heavy", 120, 3, 0)
    classes, weights = (y > 0) + 2 * (X[:, 0] > 0.3), np.arange(120) % 3

    def build():
        scores = X @ cp.Variable((3, 4), name="W") + cp.Variable((1, 4), name="b")
        losses = cp.log_sum_exp(scores, axis=1) - scores[np.arange(120), classes]
        return cp.Problem(cp.Minimize(weights @ losses + penalty(scores.variables()[0])))

    assert_solved(build)


def test_softmax_multipliers_stay_in_the_domain_where_the_first_class_is_all_but_ruled_out():
    X, y = samples("plain", 90, 5, 0)

    def build():
        w = cp.Variable(5, name="w")
        r = 1 - cp.multiply(y, X @ w)
        losses = cp.log_sum_exp(cp.vstack([0 * r - 50, r, -r, 2 * r - 1]), axis=0)
        return cp.Problem(cp.Minimize(0.3 * cp.sum(losses) + cp.sum_squares(w)))

    assert_solved(build)


def test_multipliers_that_do_not_attain_the_value_are_withheld():
    """The dual has (|r| − ε)₊ as two hinges, and a variable of |r| for its other use alone."""
    X, y = samples("plain", 90, 5, 0)
    w = cp.Variable(5, name="w")
    misses, bound = cp.abs(X @ w - y), (w[0] <= 0).set_label("bound")
    loss = cp.sum(cp.pos(misses - 0.2)) + np.linspace(1, 2, 90) @ misses
    problem = cp.Problem(cp.Minimize(loss + cp.sum_squares(w)), [bound])
    solution = sv.solve(problem, solver="TALL")
    assert_certified(solution, reference(problem))
    assert solution.multipliers == {"bound": pytest.approx(bound.dual_value, rel=1e-5)}


def test_a_slope_that_is_zero_in_the_first_rows_alone(monkeypatch):
    monkeypatch.setattr(kinks, "parts_of", lambda rows, *_, **__: np.array_split(rows, 2))
    X, y = samples("plain", 90, 5, 0)
    X[:9] = 5 * y[:9, None]  # far on the right side, where a wrong slope would add a loss

    def build():
        w = cp.Variable(5, name="w")
        r, steep = 1 - cp.multiply(y, X @ w), 3.0 * (np.arange(90) >= 45)
        loss = cp.sum(cp.maximum(0, r, cp.multiply(steep, r) - 2))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) + loss))

    assert_solved(build)


def test_a_maximum_of_a_matrix_and_a_column():
    X, y = samples("plain", 90, 5, 0)

    def build():
        w = cp.Variable((5, 1), name="w")
        r = 1 - cp.multiply(y[:, None], X @ w)
        loss = cp.sum(cp.maximum(cp.hstack([r, 2 * r - 1]), 0, -r - 1))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) + loss))

    assert_solved(build)


@pytest.mark.parametrize("seed", range(4))
def test_a_constraint_in_which_the_bias_all_but_cancels(seed):
    X, y = samples("plain", 300, 4, seed)
    z = X[:, 0] + y - np.mean(X[:, 0] + y)

    def fair():
        w, b = cp.Variable(4, name="w"), cp.Variable(name="b")
        loss = cp.norm1(w) + cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
        return cp.Problem(cp.Minimize(loss), [z @ (X @ w + b) <= 0.1])

    assert_solved(fair)


def test_a_rewarded_slack_with_a_floor():
    X, y = samples("plain", 300, 4, 0)

    def total_margin():
        w, (short, spare) = cp.Variable(4, name="w"), (cp.Variable(300, nonneg=True) for _ in "ab")
        cost = cp.sum_squares(w) + cp.sum(short) - 0.2 * cp.sum(spare)
        margins = cp.multiply(y, X @ w + cp.Variable(name="b")) >= 1 - short + spare
        return cp.Problem(cp.Minimize(cost), [margins, spare >= 0.1])

    assert_solved(total_margin)


@pytest.mark.parametrize("loss", [cp.logistic, cp.exp, cp.pos])
def test_a_bare_problem_is_left_with_its_multipliers(loss):
    X, y = samples("plain", 200, 4, 0)
    w, xi = cp.Variable(4), cp.Variable(200)
    constraints = [xi >= loss(1 - cp.multiply(y, X @ w)), cp.norm1(w) <= 0.5]
    problem = cp.Problem(cp.Minimize(3 * cp.sum(xi)), constraints)
    optimum = reference(problem)
    expected = [constraint.dual_value for constraint in constraints]
    assert_certified(sv.solve(problem, solver="TALL"), optimum)
    for constraint, multiplier in zip(constraints, expected, strict=True):
        assert constraint.dual_value == pytest.approx(multiplier, rel=1e-4)


def test_a_note_names_a_variable_that_ties_the_residuals_together():
    X, y = samples("plain", 1200, 4, 0)
    w, trend = cp.Variable(4, name="w"), cp.Variable(1200, name="trend")
    loss = cp.sum_squares(y - X @ w - trend) + cp.tv(trend)
    [note] = sv.solve(cp.Problem(cp.Minimize(cp.norm(w) + loss))).notes
    assert "sum_squares in w, trend" in note


@pytest.mark.parametrize(
    "uses",
    [
        lambda w, t, total: (t, [total <= t, t >= 500]),
        lambda w, t, total: (t, [total - 500 <= t, t >= 0]),
        lambda w, t, total: (t, [total <= t, w[0] >= t / 20]),
        lambda w, t, total: (t + cp.square(t - 500), [total <= t]),
        lambda w, t, total: (t, [total + cp.square(t - 500) <= t]),
    ],
    ids=["floor", "sign", "constraint", "objective", "itself"],
)
def test_a_bound_on_the_total_that_has_other_uses_does_not_define_it(uses):
    X, y = samples("plain", 100, 3, 0)
    w, t = cp.Variable(3), cp.Variable()
    cost, constraints = uses(w, t, cp.sum(cp.pos(1 - cp.multiply(y, X @ w))))
    with pytest.raises(SolverUnavailableError, match="the constraint with the term"):
        sv.solve(cp.Problem(cp.Minimize(cp.norm1(w) + cost), constraints), solver="TALL")


def test_smooth_rows_whose_multipliers_all_vanish():
    random, y = np.random.default_rng(0), np.tile([1.0, -1.0], 30)
    X = random.normal(size=(60, 3)) + 0.5 * y[:, None]
    t = np.sin(X[:, 0]) + X[:, 1] / 3 + 0.2 * random.standard_t(2, 60)
    w, b, u, c = cp.Variable(3), cp.Variable(), cp.Variable(60), np.arange(60) % 3
    e, total = X @ w + b - t + 2 * u, cp.Variable()
    rows = [u <= 0, c @ (cp.square(e) + 0.3 * e) <= total]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 3 * total), rows)
    assert_certified(sv.solve(problem, solver="TALL"), -3 * 0.15**2 * c.sum())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("floor", [0.0, 0.3])
def test_a_variable_that_an_equality_defines_keeps_its_bound(floor, seed):
    X, y = samples("heavy", 300, 4, seed)
    cost, price = np.random.default_rng(seed).uniform(0.1, 3, (2, 300))

    def build():
        w, b = cp.Variable(4, name="w"), cp.Variable(name="b")
        short, over = cp.Variable(300, name="short"), cp.Variable(300, name="over")
        rows = [1 - cp.multiply(y, X @ w + b) == short - over, over >= floor]
        return cp.Problem(cp.Minimize(cp.norm1(w) + cost @ short**2 + price @ over), rows)

    solution = sv.solve(build(), solver="TALL")
    assert_certified(solution, reference(build()))
    assert solution.variables["over"].min() >= floor


def test_a_rest_of_equalities_alone_where_clarabel_breaks_down(monkeypatch):
    def build():
        X, y = samples("plain", 200, 4, 0)
        w = cp.Variable(4, name="w")
        cost = cp.sum_squares(w) + cp.sum(cp.logistic(-cp.multiply(y, X @ w)))
        return cp.Problem(cp.Minimize(cost), [cp.sum(w) == 0])

    monkeypatch.setattr("convexsv.solving.structured.tall.rest.clarabel_answer", lambda *_: None)
    assert_solved(build)


def test_a_sum_over_centred_data_does_not_set_the_units():
    X, y = samples("plain", 2000, 30, 0)
    X = X - X.mean(axis=0)

    def build():
        w, t = cp.Variable(30, name="w"), cp.Variable(name="t")
        r = X @ w - y
        return cp.Problem(cp.Minimize(t + cp.sum(cp.pos(r) - 0.3 * r)), [cp.norm1(w) <= t])

    assert_solved(build)


def test_a_few_bounds_on_the_weights_leave_a_large_svm_a_box_qp():
    X, y = samples("heavy", 10_000, 30, 0)
    X[:, ::2] *= -1
    w, b = cp.Variable(30, nonneg=True), cp.Variable()
    hinges = cp.pos(1 - cp.multiply(y, X @ w + b))
    solution = sv.solve(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 0.5 * cp.sum(hinges))))
    assert (solution.solver, solution.status) == ("BOXQP", "optimal")
