"""Textbook spellings that would cost time or memory in proportion to the square of the rows."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import convexsv as sv
from convexsv.certificates.projection import Projector
from convexsv.cvxpy_tree.distances import with_expanded_distances
from convexsv.cvxpy_tree.nodes import nodes_of
from convexsv.cvxpy_tree.rewriting import without_diagonal_matrices
from convexsv.cvxpy_tree.standard_form import rescaled

RANDOM = np.random.default_rng(0)
X, v = RANDOM.normal(size=(30, 3)), RANDOM.normal(size=30)
a, M = cp.Variable(30, value=RANDOM.normal(size=30)), cp.Variable((3, 3), value=X[:3])


@pytest.mark.parametrize(
    "expression",
    [
        X.T @ cp.diag(a) @ X,
        X.T @ (cp.diag(a) @ X),
        v @ cp.diag(a),
        cp.diag(a) @ v,
        cp.diag(v) @ (X @ M),
        cp.diag(X @ M @ X.T),
    ],
)
def test_no_diagonal_matrix_is_formed(expression):
    problem = without_diagonal_matrices(cp.Problem(cp.Minimize(0), [expression == 0]))
    rewritten = problem.constraints[0].args[0]
    np.testing.assert_allclose(rewritten.value, expression.value, atol=1e-12)
    assert max(getattr(node, "size", 1) for node in nodes_of(problem)) <= X.size


def test_a_bare_problem_with_a_diagonal_matrix_keeps_its_multipliers():
    def design():
        weights = cp.Variable(30, name="weights")
        least = cp.lambda_min(X.T @ cp.diag(weights) @ X)
        return cp.Problem(cp.Maximize(least), [weights >= 0, cp.sum(weights) == 1])

    problem = design()
    solution = sv.solve(problem)
    assert solution.value == pytest.approx(design().solve(cp.CLARABEL), rel=1e-6)
    # The objective is homogeneous, so the multiplier of the mass is the optimum.
    assert problem.constraints[1].dual_value == pytest.approx(solution.value, rel=1e-5)


def test_a_banded_dual_goes_to_the_sparse_solver():
    def denoising(signal):
        x = cp.Variable(len(signal), name="x")
        return cp.Problem(cp.Minimize(cp.sum_squares(x - signal) / 2 + cp.tv(x)))

    signal = np.cumsum(np.random.default_rng(1).normal(size=200))
    chosen, named = sv.solve(denoising, signal), sv.solve(denoising, signal, solver="BOXQP")
    assert (chosen.solver, named.solver) == ("CLARABEL", "BOXQP")
    assert chosen.value == pytest.approx(named.value, rel=1e-6)


@pytest.mark.parametrize("shape", [(120, 200), (200, 120)])
def test_dense_rows_get_the_shortest_step(shape):
    random = np.random.default_rng(2)
    J = random.normal(size=shape)
    g = J @ random.normal(size=shape[1])
    step = Projector(sp.csr_array(J), np.ones(len(J), dtype=bool)).step(g)
    np.testing.assert_allclose(step, -np.linalg.pinv(J) @ g, atol=1e-8)


def test_full_rows_among_short_ones_get_the_shortest_step_by_a_dense_factor(monkeypatch):
    random = np.random.default_rng(3)
    full = np.hstack([random.normal(size=(120, 150)), np.eye(120), np.zeros((120, 130))])
    links = np.eye(150, 400, 50) - np.eye(150, 400, 250)
    J = random.permutation(np.vstack([full, links, np.eye(40, 400, 210)]))
    g = J @ random.normal(size=400)
    monkeypatch.delattr(Projector, "_sparse")
    step = Projector(sp.csr_array(J), np.ones(len(J), dtype=bool)).step(g)
    np.testing.assert_allclose(step, -np.linalg.pinv(J) @ g, atol=1e-8)


@pytest.mark.parametrize("rows", [1200, 6000])
def test_a_wide_derived_dual_leaves_the_primal_to_tall(rows):
    """The needless ξ ≥ 0 gives the dual a square for each row, and BOXQP takes at most 5,000."""

    def l2_svm(X, y, is_signed):
        w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y))
        constraints = [cp.multiply(y, X @ w + b) >= 1 - xi, *[xi >= 0] * is_signed]
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum_squares(xi)), constraints)

    y = np.tile([1.0, -1.0], rows // 2)
    X = np.random.default_rng(2).normal(size=(rows, 3)) + y[:, None] / 2
    signed, free = (sv.solve(l2_svm(X, y, is_signed)) for is_signed in (True, False))
    assert (signed.status, signed.solver) == ("optimal", "TALL")
    assert signed.value == pytest.approx(free.value, rel=1e-6)


c, ONES = cp.Variable(3, value=RANDOM.normal(size=3)), np.ones((30, 1))


@pytest.mark.parametrize("is_centred", [False, True])
@pytest.mark.parametrize(
    ("expression", "is_expanded"),
    [
        (cp.sum_squares(X - c[None], axis=1), True),
        (cp.sum(cp.square(ONES @ (2 * c[None]) - X), axis=1, keepdims=True), True),
        (cp.norm(X.T - c[:, None], axis=0) ** 2, True),
        (cp.quad_over_lin(X + c[None], 4.0), True),
        (cp.sum_squares(X - c[None], axis=0), False),
        (cp.sum_squares(X - c[None, ::-1], axis=1), False),
        (cp.sum_squares(X - cp.multiply(np.array([1, 1, 1 + 1e-9]), c)[None], axis=1), False),
        (cp.sum_squares(X - v[:, None] @ c[None], axis=1), False),
        (cp.sum_squares(X - c[None], axis=1) ** 1.5, False),
    ],
)
def test_only_distances_to_one_centre_are_multiplied_out(expression, is_expanded, is_centred):
    problem = cp.Problem(cp.Minimize(0), [expression <= 1])
    rewritten = with_expanded_distances(problem, is_centred=is_centred)
    assert (rewritten is not problem) == is_expanded
    np.testing.assert_allclose(rewritten.constraints[0].args[0].value, expression.value, 1e-12)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (0, 1e-5), (3e5, 1e4), (1e6, 1)])
def test_a_sphere_written_with_distances(offset, unit):
    def sphere(points):
        centre, R2, xi = cp.Variable(points.shape[1]), cp.Variable(), cp.Variable(len(points))
        inside = cp.sum_squares(points - centre[None], axis=1) <= R2 + xi
        return cp.Problem(cp.Minimize(R2 + 10 * cp.mean(xi)), [inside.set_label("a"), xi >= 0])

    points = offset + unit * np.random.default_rng(3).normal(size=(1200, 4))
    solution, reference = sv.solve(sphere, points), sv.solve("nu-svdd", points, nu=0.1)
    assert solution.status == "optimal"
    assert solution.solver == "TALL" or offset > 100 * unit
    assert solution.certificate.lower <= reference.certificate.upper
    assert reference.certificate.lower <= solution.certificate.upper
    assert solution.multipliers["a"].sum() == pytest.approx(1)


def test_a_rescaled_matrix_keeps_its_entries_when_the_first_is_sorted():
    unsorted = sp.csr_array(([1.0, 2.0], [1, 0], [0, 2]))
    scaled = rescaled(unsorted, np.ones(1), np.array([10.0, 100.0]))
    unsorted.sort_indices()
    assert scaled.toarray().tolist() == [[20, 100]]
