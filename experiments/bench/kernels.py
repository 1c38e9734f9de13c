"""Gaussian kernels beside scikit-learn: single fits and whole grids, on standardised data.

Both sides have `gamma="scale"` outside a grid, and a 2 GB cache. The peers stop at their default
tolerance, which is far looser than our certificate.
"""

import functools
import os
import warnings
from unittest import mock

import numpy as np
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import convexsv as sv
from bench import kernel_models as own
from bench.measure import seconds, size, timed
from bench.races import Worst, fault_of
from bench.samples import classes, standardised
from convexsv import estimators
from convexsv.estimators import FormulationClassifier, FormulationRegressor

HEADER = (
    *("model", "data", "convexsv", "solver", "gap", "peer", "peer's time"),
    *("predictions that differ", "ratio"),
)
COSTS, GAMMAS = 2.0 ** np.arange(-5, 12, 2), 2.0 ** np.arange(-9, 0, 2)
CACHE = {"cache_size": 2000}


def _svm(X, y):
    return estimators.SVM(kernel="rbf"), svm.SVC(**CACHE), X, y


class _Unrepeated(estimators.SVM):
    """Each fit has another C, so it cannot use what an earlier one read from the model."""

    def fit(self, X, y):
        self.C *= 1 + 1e-9
        return super().fit(X, y)


def _first_svm(X, y):
    return _Unrepeated(kernel="rbf"), svm.SVC(**CACHE), X, y


def _own(formulation, X, y):
    return FormulationClassifier(formulation, kernel="rbf"), svm.SVC(**CACHE), X, y


def _own_nu_svm(X, y):
    """ν is half the largest that the classes' sizes allow."""
    nu = float(min(np.mean(y > 0), np.mean(y < 0)))
    return FormulationClassifier(own.NU_SVM, kernel="rbf", nu=nu), svm.NuSVC(nu=nu, **CACHE), X, y


def _own_svr(X, y):
    """The target is the first feature that varies, and the class takes its place."""
    X = X[:, np.ptp(X, axis=0) > 0]
    ours = FormulationRegressor(own.EPS_SVR, kernel="rbf")
    return ours, svm.SVR(**CACHE), np.column_stack([y, X[:, 1:]]), X[:, 0].copy()


def _fits(choice, races, kinds, m, n, worst, label=""):
    """Each race gives our estimator, the peer, and their data."""
    for kind in choice.data(*kinds):
        samples, labels = classes(kind, choice.rows(m), n)
        for name in choice.among(races):
            ours, peer, X, y = races[name](standardised(samples), labels)
            cells = (name + label, f"{kind}, {size(X)}")
            try:
                ours.fit(X, y)  # numba may compile for so long that `timed` would not repeat it
                our_time = timed(functools.partial(ours.fit, X, y), budget=1.0)[0]
            except sv.InputError as error:
                yield (*cells, *[""] * 6, worst.cell(name + label, 0.0, f"refused: {error}"))
                continue
            their_time = timed(functools.partial(peer.fit, X, y), budget=0.5)[0]
            # Near the samples, but new. Standardised targets differ if by over 0.01.
            fresh = X[:1000] + 0.1 * np.random.default_rng(0).standard_normal(X[:1000].shape)
            differ = np.mean(abs(ours.predict(fresh) - peer.predict(fresh)) > 0.01)
            found = ours.solution_
            yield (
                *(*cells, seconds(our_time), str(found.solver), f"{found.certificate.gap:.0e}"),
                f"{type(peer).__module__.partition('.')[0]} {type(peer).__name__}",
                *(seconds(their_time), f"{differ:.1%}"),
                worst.cell(name + label, their_time / our_time, fault_of(found)),
            )


def _section(choice, races, kinds, m, n):
    worst = Worst()
    yield HEADER
    yield from _fits(choice, races, kinds, m, n, worst)
    yield from worst.rows(HEADER)


def own_models(choice):
    """Users' own SVM, ν-SVM and ε-SVR."""
    races = {"svm": functools.partial(_own, own.SVM), "nu_svm": _own_nu_svm, "eps_svr": _own_svr}
    return _section(choice, races, ("correlated", "mixed", "magic", "letter"), 10_000, 20)


def own_twins(choice):
    """Both planes are fitted. The peer is another model, so its predictions do differ."""
    races = {model.name: functools.partial(_own, model) for model in (own.TPMSVM, own.NPSVM)}
    return _section(choice, races, ("correlated", "mixed", "magic"), 10_000, 20)


def small_fits(choice):
    """The estimator `SVM`, at first and with labels and a C that it has seen; and a user's own."""
    races = {"SVM": _first_svm, "SVM again": _svm, "svm": functools.partial(_own, own.SVM)}
    worst = Worst()
    yield HEADER
    for m in choice.among((300, 1000)):
        kinds = ("mixed", "banana", "spambase", "ring")
        yield from _fits(choice, races, kinds, m, 20, worst, f", {m:,} rows")
    yield from worst.rows(HEADER)


def against_intelex(choice):
    """scikit-learn-intelex is built for x86 alone."""
    try:
        from sklearnex.svm import SVC
    except ModuleNotFoundError:
        return iter([("scikit-learn-intelex is not installed",)])
    races = {"SVM": lambda X, y: (estimators.SVM(kernel="rbf"), SVC(**CACHE), X, y)}
    kinds = ("correlated", "heavy_tailed", "unbalanced", "mixed", "letter")
    return _section(choice, races, kinds, 20_000, 50)


def grids(choice):
    """9 C x 5 γ x 5 folds and the last fit, on one core.

    The best cell and five more, spread over the grid, are also fitted separately.
    """
    header = (
        *("model", "data", "PathSearchCV", "GridSearchCV(SVC)", "best score", "peer's"),
        *("scores unlike separate fits'", "ratio"),
    )
    yield header
    rows, worst = {"heart": 270, "pima": 768, "banana": 2000, "spambase": 2000}, Worst()
    models = {
        "SVM": (estimators.SVM(kernel="rbf"), "C"),
        "svm": (FormulationClassifier(own.SVM, kernel="rbf"), "cost"),
    }
    for kind in choice.data(*rows):
        X, y = classes(kind, choice.rows(rows.get(kind, 1000)), 20)
        X = standardised(X)
        peer = GridSearchCV(svm.SVC(**CACHE), {"C": COSTS, "gamma": GAMMAS}, cv=5)
        their_time = _on_one_core(peer, X, y)[0]
        for name in choice.among(models):
            estimator, cost = models[name]
            ours = estimators.PathSearchCV(estimator, {cost: COSTS, "gamma": GAMMAS}, cv=5)
            our_time, uncertified = _on_one_core(ours, X, y)
            unlike, compared = _unlike_separate_fits(ours, X, y)
            fault = "not certified" if uncertified else "scores differ" if unlike else ""
            group = f"{name}, {'under' if len(y) < 400 else 'from'} 400 rows"
            yield (
                *(name, f"{kind}, {size(X)}", seconds(our_time), seconds(their_time)),
                *(f"{ours.best_score_:.4f}", f"{peer.best_score_:.4f}", f"{unlike} of {compared}"),
                worst.cell(group, their_time / our_time, fault),
            )
    yield from worst.rows(header)


def _on_one_core(search, X, y):
    """The time of a search, and whether any of its fits warned that it has no certificate."""

    def fit():
        with warnings.catch_warnings(record=True, action="always") as caught:
            search.fit(X, y)
        return any(issubclass(each.category, ConvergenceWarning) for each in caught)

    with threadpool_limits(1), mock.patch.dict(os.environ, CONVEXSV_THREADS="1"):
        return timed(fit, budget=1.0, most=3)


def _unlike_separate_fits(search, X, y):
    """How many of the folds' scores differ, and of how many."""
    results = search.cv_results_
    cells = sorted({search.best_index_, *range(0, len(results["params"]), 11)})
    grid = [{name: [value] for name, value in results["params"][k].items()} for k in cells]
    with warnings.catch_warnings(action="ignore"):
        separate = GridSearchCV(search.estimator, grid, cv=5, refit=False).fit(X, y).cv_results_
    keys = [f"split{fold}_test_score" for fold in range(5)]
    unlike = [~np.isclose(results[key][cells], separate[key], rtol=0, atol=1e-12) for key in keys]
    return int(np.sum(unlike)), np.size(unlike)
