"""PathSearchCV gives what GridSearchCV gives."""

import pickle
from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from convexsv.estimators import (
    ELPDD,
    SVDD,
    SVM,
    THSVM,
    TWSVM,
    FormulationClassifier,
    PathSearchCV,
    span_fitting,
)
from convexsv.kernels.functions import Gaussian
from convexsv.solving.structured.kernel import smo
from tests.cases.published import npsvm
from tests.estimators.estimator_data import gaussian, two_clouds

X, y = two_clouds(90, 4, apart=1.5)
GRID = {"C": [10, 0.1, 1], "gamma": [0.05, 0.5]}
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(y))


def both(estimator, grid, data=(X, y), params=None, **options):
    """The search, once it is known to agree with scikit-learn's."""
    ours, theirs = (
        search(estimator, grid, **{"cv": 3} | options).fit(*data, **params or {})
        for search in (PathSearchCV, GridSearchCV)
    )
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param"):
            assert repr(ours.cv_results_[key]) == repr(expected)
        elif not key.endswith("_time"):
            assert ours.cv_results_[key] == pytest.approx(expected, abs=1e-6, nan_ok=True), key
    public = ({name for name in vars(s) if name[-1] == "_" != name[0]} for s in (ours, theirs))
    assert next(public) == next(public) | {"n_fits_", "n_uncertified_"}
    if options.get("refit", True):
        assert ours.best_params_ == theirs.best_params_
        assert np.array_equal(ours.predict(data[0]), theirs.predict(data[0]))
    return ours


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVM(kernel="rbf"), GRID),
        (SVM(), [{"C": [0.1, 1]}, {"kernel": ["rbf", "poly"], "class_weight": [None, {1: 3}]}]),
        (SVM(kernel="rbf", gamma=2.0), {"C": [1, np.inf], "tol": [1e-4, 1e-7]}),
        (TWSVM(kernel="rbf"), {"C": [0.1, 0.3], "delta": [1e-2, 1], "gamma": [0.1, 0.3]}),
        (THSVM(kernel="rbf"), {"C": [3, 10], "nu": [0.1, 0.3], "gamma": [0.1, 0.3]}),
        (FormulationClassifier(npsvm, kernel="rbf"), {"C1": [0.1, 1], "gamma": [0.1, 0.3]}),
        (SVC(), GRID),
    ],
)
def test_the_scores_are_those_of_separate_fits(estimator, grid):
    search = both(estimator, grid, return_train_score=True)
    assert (search.n_fits_, search.n_uncertified_) == (3 * len(search.cv_results_["params"]) + 1, 0)


@pytest.mark.parametrize("detector", [SVDD(kernel="rbf"), ELPDD(kernel="rbf")])
def test_a_detector(detector):
    both(detector, {"nu": [0.1, 0.3], "gamma": [0.1, 0.3]}, scoring="roc_auc")


def test_several_classes_with_names_in_a_table():
    iris = load_iris(as_frame=True)
    search = both(SVM(kernel="rbf"), GRID, (iris.data, pd.Series(iris.target_names[iris.target])))
    assert list(search.feature_names_in_) == list(iris.data)


def test_a_pipeline_is_fitted_inside_each_fold():
    def by_scaler(pipeline, X, y):
        return pipeline.score(X, y) + pipeline[0].n_samples_seen_ + pipeline[0].scale_[0]

    grid = {"svm__C": [0.1, 10], "svm__gamma": [0.1, 1]}
    grid["standardscaler"] = [StandardScaler(), MinMaxScaler()]
    pipeline, data = make_pipeline(StandardScaler(), SVM(kernel="rbf")), (X * [1, 10, 100, 1e3], y)
    both(pipeline, grid, data, {"svm__sample_weight": WEIGHTS}, return_train_score=True)
    both(pipeline, grid, data, scoring=by_scaler)


def test_it_is_the_last_step_of_a_pipeline_and_can_be_cloned_and_pickled():
    pipeline = clone(make_pipeline(StandardScaler(), PathSearchCV(SVM(kernel="rbf"), GRID)))
    assert pickle.loads(pickle.dumps(pipeline.fit(X, y))).score(X, y) == pipeline.score(X, y)
    assert "_search" not in vars(pipeline[-1].best_estimator_)


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"},
        {
            "scoring": {"f": "f1", "own": lambda e, X, y: e.dual_coef_[0] @ e.support_},
            "refit": False,
        },
        {"scoring": lambda e, X, y: {"value": e.solution_.value}, "refit": "value"},
        {"refit": lambda results: 1},
        {"n_jobs": 2},
    ],
)
def test_options(options):
    with joblib.parallel_config(backend="threading"):
        both(SVM(kernel="rbf"), GRID, **options)


@pytest.mark.long
def test_in_other_processes():
    both(FormulationClassifier("svm", kernel="rbf"), GRID, n_jobs=2)


def test_weights_and_groups_are_split_with_the_samples():
    params = {"sample_weight": WEIGHTS, "groups": np.arange(len(y)) % 7}
    both(SVM(kernel="rbf"), GRID, params=params, cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=True):
        svm = SVM(kernel="rbf").set_fit_request(sample_weight=True)
        both(svm.set_score_request(sample_weight=False), GRID, params=params, cv=GroupKFold(3))


class Hits:
    def __call__(self, estimator, X, y):
        return np.sum(estimator.predict(X) == y)


@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
@pytest.mark.parametrize("scoring", [make_scorer(lambda y, p: np.mean(y == p)), Hits(), "f1"])
def test_a_scorer_gets_weights_only_if_it_takes_them(scoring):
    search = both(SVM(kernel="rbf"), GRID, params={"sample_weight": WEIGHTS}, scoring=scoring)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


def test_a_precomputed_kernel_is_split_along_both_axes():
    both(SVM(kernel="precomputed"), {"C": [0.1, 1, 10]}, (gaussian(X, X, 0.2), y))


@pytest.mark.filterwarnings("ignore:One or more")
def test_failed_fits_come_last_and_say_why():
    with pytest.warns(FitFailedWarning, match="C must be"):
        search = both(SVM(kernel="rbf"), {"C": [-1, 1]})
    assert list(search.cv_results_["rank_test_score"]) == [2, 1]
    for error_score in (np.nan, "raise"):
        with pytest.raises(ValueError, match="C must be"):
            PathSearchCV(SVM(), {"C": [-1]}, error_score=error_score).fit(X, y)
    with pytest.raises(ValueError, match="refit must be one of accuracy, f1"):
        PathSearchCV(SVM(), {"C": [1]}, scoring=["accuracy", "f1"]).fit(X, y)


def test_fits_without_a_certificate_are_counted():
    with pytest.warns(ConvergenceWarning):
        search = PathSearchCV(SVM(kernel="rbf"), {"time_limit": [1e-9, None]}, cv=3).fit(X, y)
    assert search.n_uncertified_ == 3


def test_the_progress_bar(capsys):
    PathSearchCV(SVM(kernel="rbf"), GRID, cv=3, progress=True).fit(X, y)
    assert "18/18" in capsys.readouterr().err


def test_a_search_shares_kernels_and_readings_and_starts_from_neighbours(monkeypatch):
    counts = Counter()

    def counted(owner, name, size=lambda found: 1):
        function = getattr(owner, name)

        def wrapper(*arguments):
            counts[name] += size(found := function(*arguments))
            return found

        monkeypatch.setattr(owner, name, wrapper)

    counted(Gaussian, "tile", np.size)
    counted(span_fitting, "read")
    counted(smo, "descend", int)
    grid, data = {"C": np.geomspace(0.1, 100, 8), "gamma": [0.1, 0.3]}, two_clouds(200, 4, apart=1)
    GridSearchCV(SVM(kernel="rbf"), grid, cv=2, refit=False).fit(*data)
    separate = counts.copy()
    counts.clear()
    PathSearchCV(SVM(kernel="rbf"), grid, cv=2, refit=False).fit(*data)
    assert (counts["tile"], counts["read"]) == (2 * 2 * 100 * 200, 8)
    assert counts["descend"] < 0.8 * separate["descend"]


def test_a_fit_owes_nothing_to_an_earlier_one_with_the_same_labels():
    other = X[::-1] ** 2
    SVM(kernel="rbf", C=3).fit(X, y)
    found = SVM(kernel="rbf", C=3, gamma=0.3).fit(other, y)
    peer = SVC(C=3, gamma=0.3, tol=1e-10).fit(other, y)
    np.testing.assert_allclose(found.decision_function(X), peer.decision_function(X), atol=1e-5)
