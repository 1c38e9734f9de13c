"""Each entry's own functions, in each of its branches, on dense and on sparse samples.

`solve` works on a rescaled problem and mends what it recovers, which can hide a slip in these
functions. So they are called directly here, on optima that CVXPY alone has found.
"""

from functools import cache, partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import convexsv as sv
from convexsv.catalogue import CATALOGUE
from convexsv.model.calls import call
from tests.catalogue.sources import SOURCES

# Overlapping classes of unequal size, away from the origin, so that no term vanishes or cancels.
random = np.random.default_rng(3)
y = random.permutation(np.repeat([1.0, -1.0], [9, 6]))
X = (random.normal(size=(15, 2)) @ [[1.5, 0.5], [0, 1]] + [1, -2] - 0.2 * y[:, None]).round(1)
X[::4, 0] = 0
PROBES = random.normal(X.mean(axis=0), 2, size=(7, 2))

# Every branch: prices on both sides of U = 1, with and without a ridge, and ν at min(1, C).
TWIN_PLANES = [{"C": 0.7, "delta": 0.3}, {"C": 0.7, "delta": 0.0}]
TWIN_SPHERES = [{"C": 2.5, "nu": nu} for nu in (0.0, 0.3)] + [{"C": 0.8, "nu": 0.3}]
SETTINGS = {
    "mvce": [{}],
    "mvce-radius": [{"ridge": 0.0}, {"ridge": 0.6}],
    "mvce-lifted": [{}],
    "elpdd": [{"nu": 0.3, "ridge": 0.0}, {"nu": 0.3, "ridge": 0.6}, {"nu": 1.5, "ridge": 0.0}],
    "svm": [{"C": 0.7}],
    "twsvm-1": TWIN_PLANES,
    "twsvm-2": TWIN_PLANES,
    "svdd": [{"C": 3.5}, {"C": 0.6}],
    "nu-svdd": [{"nu": 0.3}, {"nu": 1.5}],
    "nsvdd": [{"C": 5.5}, {"C": 1.2}],
    "nsvdd-weighted": [{"C1": 3.5, "C2": 1.3}, {"C1": 0.6, "C2": 1.3}],
    "two-sphere-svdd": [
        {"C1": 3.5, "C2": 1.3, "C3": 0.7, "C4": 2.3},
        {"C1": 0.6, "C2": 1.3, "C3": 1.7, "C4": 0.8},
    ],
    "thsvm-1": [*TWIN_SPHERES, {"C": 4.3, "nu": 1.0}],
    "thsvm-2": [*TWIN_SPHERES, {"C": 4.3, "nu": 1.0}],
}
CASES = [
    (name, number, layout)
    for name, entry in CATALOGUE.items()
    for number in range(len(SETTINGS[name]))
    for layout in ("dense", "sparse")[: 1 + entry.takes_sparse]
]
each_case = pytest.mark.parametrize(("name", "number", "layout"), CASES)


def laid_out(samples, layout):
    return sp.csr_array(samples) if layout == "sparse" else samples


def arguments_of(name, number, layout):
    labels = {"y": y} if "y" in CATALOGUE[name].data else {}
    return {"X": laid_out(X, layout)} | labels | SETTINGS[name][number]


def run(name, function, arguments):
    return call(getattr(CATALOGUE[name], function), arguments)


@cache
def optimum(name, number, layout, side):
    """The optimal value, and the variables and labelled multipliers by name."""
    problem = run(name, side, arguments_of(name, number, layout))
    solve = partial(problem.solve, "CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    solve()
    if problem.status != "optimal":  # on some processors it stalls on a log-determinant
        solve(warm_start=False, max_step_fraction=0.9)
    assert problem.status == "optimal"
    multipliers = {c.label: c.dual_value for c in problem.constraints if c.label}
    return problem.value, multipliers | {v.name(): v.value for v in problem.variables()}


def finished(name, arguments, point):
    """With the radius, the slacks and all that a solution reports."""
    point = run(name, "complete", arguments | point)
    return point | (run(name, "describe", point) if CATALOGUE[name].describe else {})


def assert_same(found, wanted, names, tolerance=1e-3):
    """A value that is right to ε gives a point that is right to only √ε."""
    assert names
    for key in names:
        assert_allclose(found[key], wanted[key], atol=tolerance, err_msg=key)


@each_case
def test_both_sides_have_the_optimum_of_the_source(name, number, layout):
    value, point = optimum(name, number, "dense", "primal")
    arguments = arguments_of(name, number, "dense")
    printed, violation = SOURCES[name](**arguments).printed(**finished(name, arguments, point))
    assert violation <= 1e-9
    values = [optimum(name, number, layout, side)[0] for side in ("primal", "dual")]
    assert_allclose([printed, *values], value, atol=1e-6)


@each_case
def test_the_multipliers_of_each_side_are_the_variables_of_the_other(name, number, layout):
    primal, dual = (optimum(name, number, layout, side)[1] for side in ("primal", "dual"))
    shared = primal.keys() & dual.keys()
    if any(key.startswith("rho") for key in shared):
        # Where the radius is 0, the slacks can take up any part of ρ.
        radii = finished(name, arguments_of(name, number, layout), primal)
        if not all(radius for key, radius in radii.items() if key.startswith("r2")):
            shared = {key for key in shared if not key.startswith(("rho", "xi"))}
    elif SETTINGS[name][number].get("nu", 0) > 1:
        shared -= {"xi"}
    assert_same(dual, primal, shared)


@each_case
def test_the_dual_alone_recovers_the_primal_optimum(name, number, layout):
    arguments = arguments_of(name, number, layout)
    _, dual = optimum(name, number, layout, "dual")
    _, primal = optimum(name, number, "dense", "primal")
    wanted = finished(name, arguments_of(name, number, "dense"), primal)
    recovered = run(name, "recover", arguments | dual)
    assert_same(recovered, wanted, recovered.keys())
    completed = finished(name, arguments, recovered)
    assert_same(completed, finished(name, arguments, primal), completed.keys(), tolerance=1e-2)


@each_case
def test_any_point_is_completed_to_a_feasible_one(name, number, layout):
    """It is feasible in the declared primal, where it costs what it does in the source."""
    arguments = arguments_of(name, number, layout)
    _, primal = optimum(name, number, "dense", "primal")
    point = finished(name, arguments, {key: 0.8 * value for key, value in primal.items()})
    problem = run(name, "primal", arguments)
    for variable in problem.variables():
        variable.value = point[variable.name()]
    assert max(np.max(constraint.violation()) for constraint in problem.constraints) <= 1e-9
    printed, _ = SOURCES[name](**arguments_of(name, number, "dense")).printed(**point)
    assert problem.objective.value == pytest.approx(printed)


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("name", ["svm", "twsvm-1", "twsvm-2"])
def test_a_separating_plane_is_stretched_just_when_that_costs_less(name, layout):
    """The margins are ½ and more, so doubling the plane clears every slack."""
    line, labels = np.array([[3.0], [4.0], [1.0], [-1.0]]), np.array([1.0, 1.0, -1.0, -1.0])
    w, b, ridge = np.array([0.5]), -1.0, {} if name == "svm" else {"delta": 2.0}
    stretched = set()
    for C in np.geomspace(0.05, 50, 40):
        source = SOURCES[name](X=line, y=labels, C=C, **ridge)
        arguments = {"X": laid_out(line, layout), "y": labels, "C": C} | ridge
        slacks = np.array([0.5, 0, 0.5, 0] if name == "svm" else [0.5, 0])
        soft, hard = source.printed(w, b, slacks)[0], source.printed(2 * w, 2 * b, 0 * slacks)[0]
        cost, violation = source.printed(**run(name, "complete", arguments | {"w": w, "b": b}))
        assert (cost, violation <= 1e-12) == (pytest.approx(min(soft, hard)), True)
        stretched.add(bool(hard < soft))
    assert stretched == {True, False}
    backwards = run(name, "complete", arguments | {"w": -w, "b": -b})
    assert backwards["w"] == -w
    assert source.printed(**backwards)[1] <= 1e-12


def test_a_sphere_at_a_high_price_just_covers_the_samples():
    point = run("svdd", "complete", {"X": X, "C": 1.5 * len(X), "c": X.mean(axis=0)})
    assert not point["xi"].any()
    assert point["r2"] == pytest.approx(max(squared_distance(x, X.mean(axis=0)) for x in X))


@pytest.mark.parametrize("number", range(len(SETTINGS["elpdd"])))
def test_the_volume_is_that_of_the_reported_ellipse(number):
    _, primal = optimum("elpdd", number, "dense", "primal")
    point = finished("elpdd", arguments_of("elpdd", number, "dense"), primal)
    assert point["volume"] == pytest.approx(np.pi * point["r2"] * np.linalg.det(point["Q"]) ** 0.5)


def squared_distance(x, centre):
    return (x - centre) @ (x - centre)


def in_radii(x, centre, r2):
    return squared_distance(x, centre) / r2


def ellipsoid_rule(x, centre, Q, r2):
    return r2 - (x - centre) @ np.linalg.solve(Q, x - centre)


def twin_plane_rule(x, w, b):
    foot = x - w * (w @ x + b) / (w @ w)
    return -np.linalg.norm(x - foot)


# The score of one sample, from what a solution reports.
RULES = {
    **dict.fromkeys(["mvce", "mvce-radius", "mvce-lifted", "elpdd"], ellipsoid_rule),
    "svm": lambda x, w, b: w @ x + b,
    **dict.fromkeys(["twsvm-1", "twsvm-2"], twin_plane_rule),
    **dict.fromkeys(
        ["svdd", "nu-svdd", "nsvdd", "nsvdd-weighted"],
        lambda x, centre, r2: r2 - squared_distance(x, centre),
    ),
    "two-sphere-svdd": lambda x, centre_1, r2_1, centre_2, r2_2: (
        in_radii(x, centre_2, r2_2) - in_radii(x, centre_1, r2_1)
    ),
    **dict.fromkeys(["thsvm-1", "thsvm-2"], lambda x, centre, r2: 1 - in_radii(x, centre, r2)),
}


@pytest.mark.parametrize(("name", "layout"), [(n, layout) for n, k, layout in CASES if k == 0])
def test_the_scores_are_those_of_the_source(name, layout):
    _, primal = optimum(name, 0, "dense", "primal")
    point = finished(name, arguments_of(name, 0, "dense"), primal)
    scores = run(name, "decide", point | {"X": laid_out(PROBES, layout)})
    assert_allclose(scores, [call(RULES[name], point | {"x": x}) for x in PROBES], atol=1e-9)


def test_a_twin_without_a_plane_loses_to_any_plane():
    far = CATALOGUE["twsvm-1"].decide(PROBES, w=np.ones(2), b=1e9)
    assert np.all(CATALOGUE["twsvm-2"].decide(PROBES, w=np.zeros(2), b=-1e-3) < far)


def test_a_sphere_of_radius_zero_loses_to_any_other_but_a_farther_one():
    decide, near, far = CATALOGUE["two-sphere-svdd"].decide, np.zeros(2), np.full(2, 100.0)
    assert np.all(decide(PROBES, c_1=near, r2_1=0.0, c_2=far, r2_2=1e-9) < 0)
    assert np.all(decide(PROBES, c_1=near, r2_1=0.0, c_2=far, r2_2=0.0) > 0)


@pytest.mark.parametrize("name", ["thsvm-1", "thsvm-2"])
@pytest.mark.parametrize(
    ("C", "nu", "is_unbounded"),
    [(4, 1, False), (4, 1.01, True), (0.5, 0.49, False), (0.5, 0.5, False), (0.5, 0.51, True)],
)
def test_a_sphere_runs_away_just_when_nu_exceeds_one_or_c(name, C, nu, is_unbounded):
    cause = run(name, "unbounded", {"C": C, "nu": nu})
    assert f"min(1, C) = {min(1, C)}," in cause if is_unbounded else cause is None


@pytest.mark.parametrize(("name", "number"), [case[:2] for case in CASES if case[2] == "sparse"])
def test_solve_gives_sparse_samples_the_dense_optimum(name, number):
    value, primal = optimum(name, number, "dense", "primal")
    solution = sv.solve(name, **arguments_of(name, number, "sparse"), solver="CLARABEL", tol=1e-8)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(value, abs=1e-6))
    wanted = finished(name, arguments_of(name, number, "dense"), primal)
    assert_same(solution.variables, wanted, wanted.keys(), tolerance=1e-2)
