"""Whatever is read with further variables for each row must be read exactly.

The kernel solver takes both of its bounds from the reading, so nothing else would notice a slip.
"""

import cvxpy as cp
import numpy as np
import pytest

from convexsv.solving.structured.tall import recognition
from convexsv.solving.structured.tall.maps import layout_of
from convexsv.solving.structured.tall.points import store_slacks
from convexsv.solving.structured.tall.recognition import read
from convexsv.solving.structured.tall.residuals import Residuals
from convexsv.solving.structured.tall.terms import Obstacle, OpenWalk

ROWS = 30
LOSSES = (
    *(cp.square, cp.square, cp.abs, cp.pos, cp.logistic),
    lambda r: cp.square(cp.pos(r)),
    lambda r: cp.huber(r, 0.4),
    lambda r: cp.pos(cp.abs(r) - 0.2),
    lambda r: cp.square(cp.pos(cp.abs(r) - 0.2)),
    lambda r: cp.maximum(0.3 * r, -0.7 * r),
    lambda r: cp.maximum(0, r, 3 * r - 2),
)
CONSTRAINTS = (
    *(lambda r: r <= 0, lambda r: r >= 0, lambda r: r <= 0.3, lambda r: r == 0),
    lambda r: cp.abs(r) <= 0.3,
)


def random_model(seed):
    """Two to four losses and constraints on a residual and one or two variables for each row."""
    random = np.random.default_rng(seed)

    def one_of(choices):
        return choices[random.integers(len(choices))]

    def factor():
        return one_of((1, 1, -1, -1, 2, -0.5, random.choice([-1.0, 1.0], ROWS)))

    w, u, v = cp.Variable(2), cp.Variable(ROWS), cp.Variable(ROWS)
    r = random.normal(size=(ROWS, 2)) @ w + random.normal(size=ROWS)
    own = one_of(([u], [u], [u, v]))
    shift = sum(cp.multiply(factor(), each) for each in own)
    arguments = [r + shift, *(cp.multiply(factor(), each) for each in own)]
    arguments += one_of(([], [], [one_of((shift - r, -r - shift, u, u - v, -r - 3 * shift))]))
    cost, constraints = one_of((0, 0, 0.2, -0.1)) * cp.sum(u), []
    for argument in arguments:
        if random.random() < 0.35:
            constraints.append(one_of(CONSTRAINTS)(argument))
        else:
            weights = one_of((np.ones(ROWS), random.integers(0, 3, ROWS), random.random(ROWS)))
            cost += weights @ one_of(LOSSES)(argument)
    return cp.Problem(cp.Minimize(cost), constraints), w, random.normal(size=2)


def value_as_read(reading, w, theta):
    layout = layout_of([block.residual.affine for block in reading.blocks])
    assert [id(leaf) for leaf in layout.leaves] == [id(w)]
    assert reading.weights.keys() <= {id(w)}
    rows = Residuals(reading.blocks, layout)
    with np.errstate(all="ignore"):
        losses = rows.losses.values(rows.times(theta) + rows.constant)
    return reading.constant + reading.weights.get(id(w), (w, 0 * theta))[1] @ theta + losses.sum()


def is_read_exactly(seed):
    """False if it is not read by convolution, or has no finite value at its random w."""
    problem, w, theta = random_model(seed)
    try:
        reading = read(problem, OpenWalk(8), takes_ties=True)
    except Obstacle:
        return False
    is_convolved = reading.convolutions and reading.blocks
    return bool(is_convolved) and has_the_least_loss(problem, reading, w, theta)


def has_the_least_loss(problem, reading, w, theta):
    """Asserts that it has. False if that loss is infinite."""
    value = value_as_read(reading, w, theta)
    least = cp.Problem(problem.objective, [*problem.constraints, w == theta]).solve(cp.CLARABEL)
    assert value == pytest.approx(least, rel=1e-6, abs=1e-6)
    if not np.isfinite(value):
        return False
    w.value = theta
    store_slacks(problem, reading, [w])
    assert problem.objective.value == pytest.approx(value, rel=1e-10, abs=1e-10)
    assert all(np.max(constraint.violation()) < 1e-14 for constraint in problem.constraints)
    return True


def test_the_reading_has_the_least_loss_and_the_variables_attain_it():
    assert sum(map(is_read_exactly, range(400))) > 100


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("is_stacked", [False, True])
def test_exponentials_that_share_a_variable_are_a_softmax(count, is_stacked):
    random, w, v = np.random.default_rng(count), cp.Variable(2), cp.Variable(ROWS)
    slope, theta = random.uniform(0.5, 2, ROWS), random.normal(size=2)
    scores = [random.normal(size=(ROWS, 2)) @ w + k - cp.multiply(slope, v) for k in range(count)]
    weights = random.uniform(0.5, 2, (count, ROWS))
    if is_stacked:
        unshifted = cp.vstack([random.normal(size=(ROWS, 2)) @ w for _ in range(count)])
        total = cp.sum(cp.multiply(weights, cp.exp(unshifted - 2 * v[None])))
    else:
        total = sum(each @ cp.exp(score) for each, score in zip(weights, scores, strict=True))
    problem = cp.Problem(cp.Minimize(total + random.uniform(0.5, 2, ROWS) @ v))
    assert has_the_least_loss(problem, read(problem, OpenWalk(8), takes_ties=True), w, theta)


def test_exponentials_with_unlike_slopes_are_refused():
    w, v = cp.Variable(2), cp.Variable(ROWS)
    r = np.random.default_rng(0).normal(size=(ROWS, 2)) @ w
    problem = cp.Problem(cp.Minimize(cp.sum(cp.exp(r - v) + cp.exp(-2 * v) + v)))
    with pytest.raises(Obstacle):
        read(problem, OpenWalk(8), takes_ties=True)


def outlier_models(count):
    random, w = np.random.default_rng(0), cp.Variable(2, name="w")
    shifts = [cp.Variable(ROWS + k) for k in range(count)]
    residuals = [random.normal(size=(v.size, 2)) @ w - 1 for v in shifts]
    losses = (cp.sum_squares(r - v) + cp.norm1(v) for r, v in zip(residuals, shifts, strict=True))
    return sum(losses), residuals[0]


def test_the_obstacle_is_the_term_that_cannot_be_read():
    cost, r = outlier_models(2)
    with pytest.raises(Obstacle, match="the term pnorm in w"):
        read(cp.Problem(cp.Minimize(cp.norm(r) + cost)), OpenWalk(8))


def test_a_variable_for_each_of_many_groups_is_refused_after_a_few_readings(monkeypatch):
    readings, run = [], recognition._Reader.run
    monkeypatch.setattr(recognition._Reader, "run", lambda self: readings.append(1) or run(self))
    with pytest.raises(Obstacle):
        read(cp.Problem(cp.Minimize(outlier_models(100)[0])), OpenWalk(8))
    assert 1 < len(readings) < 20
