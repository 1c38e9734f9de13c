"""A form that holds only somewhere says where, and what cannot be confirmed is not printed."""

import math

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from convexsv.catalogue import CATALOGUE
from convexsv.model.calls import call
from convexsv.printing.derivation import derive, statement
from convexsv.printing.symbolic import indexing
from convexsv.printing.writing import code
from tests.printing.printing_cases import derived, executed, flat, new_data, optimum, printed


def svm(X, y, u):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
    loss = cp.sum(cp.multiply(u, cp.pos(1 - cp.multiply(y, X @ w + b))))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss))


def assert_right_at(derivation, primal, **values):
    arguments = new_data() | values
    dual = printed(derivation, arguments)
    assert optimum(dual) == pytest.approx(optimum(call(primal, arguments)), rel=1e-5, abs=1e-6)


def assert_refused_at(derivation, **values):
    with pytest.raises(ValueError, match="this form was derived for"):
        call(executed(derivation.python())["dual"], new_data() | values)


@pytest.mark.parametrize(
    ("name", "values", "conditions", "outside"),
    [
        ("svdd", {"C": 1}, ["C ≥ 1"], {"C": 0.9}),
        ("svdd", {"C": 0.5}, ["C > 0", "C < 1"], {"C": 2}),
        ("nu-svdd", {"nu": 2}, ["ν > 1"], {"nu": 0.5}),
        ("nsvdd", {"C": 50}, ["C > 0", "Cm₊/m ≥ 1"], {"C": 1.2}),
        ("nsvdd", {"C": 1}, ["C > 0", "Cm₊/m < 1"], {"C": 5}),
        ("twsvm-1", {"delta": 0}, ["C > 0", "δ = 0"], {"delta": 0.1}),
        ("twsvm-1", {"delta": 0.1}, ["C > 0", "δ > 0"], {"delta": 0}),
        ("elpdd", {"ridge": 0}, ["ν > 0", "ridge = 0"], {"ridge": 0.1}),
        ("elpdd", {"ridge": 0.1}, ["ν > 0", "ridge > 0"], {"ridge": 0}),
        ("thsvm-1", {"nu": 0}, ["C ≥ 1", "ν = 0"], {"nu": 0.1}),
        ("thsvm-1", {"C": 0.5, "nu": 0.2}, ["C > 0", "C < 1", "ν > 0", "C > ν"], {"nu": 0.6}),
    ],
)
def test_each_branch_of_the_catalogue(name, values, conditions, outside):
    derivation = derive(CATALOGUE[name], **values)
    assert derivation.conditions == conditions
    assert "derived at" in flat(derivation)
    assert_right_at(derivation, CATALOGUE[name].primal, **values)
    assert_refused_at(derivation, **outside)


def test_a_model_with_one_form_does_not_say_that_it_has_several():
    assert "derived at" not in flat(derived("svm"))


def test_a_weight_that_vanishes_at_the_values_given_is_fixed_there():
    assert derive(CATALOGUE["thsvm-1"], nu=1).conditions == ["C ≥ 1", "ν = 1"]

    def ridge(X, t, delta=0.0):
        w = cp.Variable(X.shape[1])
        return cp.Problem(cp.Minimize(cp.sum_squares(X @ w - t) + delta * cp.sum_squares(w)))

    assert derive(ridge).conditions == ["δ = 0"]
    assert_right_at(derive(ridge), ridge)
    assert derive(ridge, delta=1).conditions == ["δ > 0"]


@pytest.mark.parametrize(
    ("primal", "condition"),
    [
        (lambda X, y, C=1.0: svm(X, y, C if float(C) < 5 else 2 * C), "C < 5"),
        (lambda X, y, C=1.0: svm(X, y, C if float(C) < 1e6 else 2 * C), "C < 1000000"),
        (lambda X, y, C=1.0: svm(X, y, min(float(C), 1e5)), "C ≤ 100000"),
    ],
)
def test_a_branch_on_a_hyperparameter_is_a_condition(primal, condition):
    derivation = derive(primal)
    assert derivation.conditions == ["C > 0", condition]
    assert_right_at(derivation, primal)
    assert_refused_at(derivation, C=1e7)


@pytest.mark.parametrize(
    ("primal", "condition"),
    [
        (lambda X, y: svm(X, y, 1 if X.shape[0] > X.shape[1] else 2), "m > n"),
        (lambda X, y: svm(X, y, 1 if len(X) < 50_000 else 2), "m < 50000"),
        (lambda X, y: svm(X, y, 1 if len(X) < 500 else 2), "m < 500"),
        (lambda X, y: svm(X, y, 1 / min(len(X), 300)), "m ≤ 300"),
        (
            lambda X, y: svm(X, y, 1 if np.linalg.matrix_rank(X) == X.shape[1] else 2),
            "matrix_rank(X) = n",
        ),
    ],
)
def test_a_branch_on_the_data_is_a_condition(primal, condition):
    derivation = derive(primal)
    assert condition in derivation.conditions
    assert_right_at(derivation, primal)


@pytest.mark.parametrize(
    ("primal", "elsewhere"),
    [
        (lambda X, y, C=2.0: svm(X, y, np.minimum(C, 10)), {"C": 50}),
        (lambda X, y: svm(np.clip(X, -500, 500), y, 1), {"X": 1000 * new_data()["X"]}),
        (lambda X, y, C=2.0: svm(X, y, 0.37 * math.sqrt(C) / len(y)), {"C": 9}),
        (lambda X, y, C=1.0: svm(X, y, math.ceil(C)), {}),
        (lambda X, y: svm(X + np.random.default_rng(0).random(X.shape), y, 1), {}),
        (lambda X, y: svm(cdist(X, X), y, 1 / len(y)), {}),
        (lambda X, y: svm(13 * X, y, 53 / 31), {}),  # the sizes of the first sample
        (lambda X, y: svm(X, y, np.array([x @ x for x in X])), {}),
        (lambda X, y: svm(np.subtract(X, X.mean(axis=0), out=X), y, 1), {}),
    ],
)
def test_coincidences_on_the_sample_are_not_taken_for_formulas(primal, elsewhere):
    assert_right_at(derive(primal), primal, **elsewhere)


def test_options_are_fixed():
    def primal(X, y, C=1.0, scaled=True):
        return svm(X / np.abs(X).max() if scaled else X, y, C)

    for scaled in (True, False):
        derivation = derive(primal, scaled=scaled)
        assert_right_at(derivation, primal, scaled=scaled, C=3)
        assert_refused_at(derivation, scaled=not scaled)


def test_conditions_are_left_out_rather_than_shown_in_part():
    def primal(X, t):
        p = cp.Variable(len(t), name="p")
        return cp.Problem(cp.Minimize(cp.sum(cp.kl_div(np.exp(t), p))), [cp.sum(p) == 1])

    derivation = derive(primal)
    assert derivation.to_dict()["sections"]["kkt"]["text"].startswith("Not shown")
    assert_right_at(derivation, primal)


@pytest.mark.parametrize(("atom", "start"), [(cp.rel_entr, "−1 − u"), (cp.kl_div, "−u")])
def test_a_divergence_from_a_constant_has_its_conditions(atom, start):
    def primal(X, C=1.0):
        p = cp.Variable(len(X), name="p")
        return cp.Problem(cp.Minimize(cp.sum(atom(p, C)) + cp.norm1(X.T @ p)), [cp.sum(p) == 1])

    derivation = derive(primal)
    assert f"log(pᵢ/C) = {start}" in derivation.to_dict()["sections"]["kkt"]["text"]
    assert_right_at(derivation, primal)


def test_an_exact_even_power_keeps_its_domain():
    def primal(X, t):
        residuals = X @ cp.Variable(X.shape[1]) - t
        return cp.Problem(cp.Minimize(cp.sum(cp.power(residuals, 6, approx=False))))

    problem = call(executed(statement(primal).python())["problem"], new_data())
    assert optimum(problem) == pytest.approx(optimum(call(primal, new_data())), rel=1e-4)


def test_labels_must_be_signs():
    data = new_data()
    with pytest.raises(ValueError, match="y must hold -1 and"):
        executed(derive(CATALOGUE["svm"]).python())["dual"](data["X"], data["y"] > 0)


@pytest.mark.parametrize(
    ("primal", "reason"),
    [
        (lambda X, y: svm(X @ np.ones((4, 2)), y, 1), "it fails on X m x n"),
        (lambda X: cp.Problem(cp.Minimize(cp.sum_squares(cp.Variable((2, 2, 2))))), "two axes"),
    ],
)
def test_what_cannot_be_printed_is_explained(primal, reason):
    assert reason in derive(primal).reason


def test_a_slip_in_the_python_is_caught(monkeypatch):
    monkeypatch.setitem(
        code.f.SUM_SQUARES.__dict__, "cvxpy", "cp.sum_squares({0}{axis}) * 1.000001"
    )
    assert "has another value" in derive(CATALOGUE["svm"]).reason


def test_a_slip_on_the_page_is_caught(monkeypatch):
    summation = indexing.summation
    monkeypatch.setattr(indexing, "summation", lambda *args: indexing.negate(summation(*args)))
    assert "a formula on the page has another value" in derive(CATALOGUE["svm"]).reason
