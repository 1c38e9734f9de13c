import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

from convexsv.certificates.coordinates import Coordinates
from convexsv.cvxpy_tree.derivatives import jacobian
from convexsv.cvxpy_tree.evaluation import Evaluator

rng = np.random.default_rng(0)
t, x, X, T = cp.Variable(), cp.Variable(3), cp.Variable((3, 4)), cp.Variable((2, 3, 4))
a, b, A, B = (rng.uniform(1, 2, shape) for shape in (3, 4, (5, 3), (4, 3)))

EXPRESSIONS = [
    *(A @ x - t, x @ B.T, a @ x, x @ a, A @ X, X @ B, a @ X, X @ b, sp.csr_array(A) @ X),
    *(X @ sp.csr_array(B), cp.multiply(b, X), cp.multiply(a[:, None], X) / b, t * A, x / 3),
    *(X + b + t, X.T + x, X[1:, ::2], X[[0, 0], [1, 3]], X[B.T > 1.5], X.T, cp.diag(x)),
    *(cp.reshape(X, (2, 6), order="C"), cp.vec(X, order="F"), cp.diag(X @ B, 1), cp.trace(X @ B)),
    *(cp.upper_tri(X @ B), cp.hstack([x, a, t]), cp.vstack([X, b]), cp.sum(X), cp.sum(t)),
    *(cp.sum(X, axis=0), cp.sum(X, axis=1, keepdims=True), cp.sum(T, axis=(0, 2)), T + X),
    *(cp.transpose(T, (1, 2, 0)), cp.cumsum(x), cp.kron(A, X), cp.Constant(a), x[:0]),
    *(cp.norm(x), cp.norm(X, axis=0), cp.norm(X, axis=1), cp.pnorm(X, 2), cp.pnorm(x, 3)),
    *(cp.exp(X) - cp.log(t), cp.rel_entr(x, t), cp.log_sum_exp(X, axis=1), cp.maximum(x, t)),
    *(cp.quad_over_lin(x, t), cp.quad_form(x, A.T @ A), cp.sum_squares(A @ x), cp.max(X, axis=0)),
]


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=range(len(EXPRESSIONS)))
@pytest.mark.parametrize("others", [1, 100_000], ids=["dense", "sparse"])
def test_the_jacobian_is_that_of_differences(expression, others):
    coordinates, evaluate = Coordinates([t, x, X, T]), Evaluator([expression])
    point, direction = np.random.default_rng(1).uniform(1, 2, (2, 40))
    ends = []
    for step in (1e-6, -1e-6, 0.0):
        coordinates.write(point + step * direction)
        ends.append(evaluate())
    assert ends[2] == pytest.approx(np.ravel(expression.value, order="F"))
    J = jacobian(expression, [cp.Variable(others), *coordinates.variables])
    assert J.format == "csr"
    slopes = J @ np.append(np.ones(others), direction)
    assert slopes == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-6, abs=1e-7)


def test_there_is_none_outside_the_domain():
    x.value = -a
    assert jacobian(cp.sum(cp.log(x)), [x]) is None
