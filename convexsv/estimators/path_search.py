"""A grid search with the interface of scikit-learn's."""

import math
import numbers
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.parallel import Parallel, delayed

from convexsv.arrays import Array, Indices, Named
from convexsv.backends.progress import progress_bar
from convexsv.errors import InputError
from convexsv.estimators.paths import Outcome, Route, Trial, is_uncertified, routes
from convexsv.estimators.sharing import Memo


@dataclass(frozen=True)
class DecisionScorer:
    """Marks a scorer that, like scikit-learn's, reads only an estimator's predictions and scores.

    A search then skips the attributes of each fit, and scores it on kernel values that it holds.
    """

    score: Callable[[Any, Any, Any], float]

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        return self.score(estimator, X, y)


class PathSearchCV(GridSearchCV):  # type: ignore[misc]
    """`GridSearchCV` that shares the work of a fold among its fits.

    Each kernel matrix is made once, and each fit starts from the one before. Every fit is still
    certified, so the scores are those of separate fits.

    Parameters
    ----------
    estimator : estimator
        One of ours, or a `Pipeline` that ends in one. Any other is fitted afresh each time.
    param_grid, scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`.
    progress : bool or "auto", default "auto"
        Whether to show a progress bar. "auto" shows one in a terminal or a notebook.

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_
        And the others of `GridSearchCV`.
    n_fits_ : int
        The number of fits, the last one on all the samples included.
    n_uncertified_ : int
        How many of those ended without a certificate.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from convexsv.estimators import SVM
    >>> grid = {"C": [0.1, 1, 10], "gamma": [0.01, 0.1]}
    >>> search = PathSearchCV(SVM(kernel="rbf"), grid).fit(*load_iris(return_X_y=True))
    >>> search.best_params_, search.n_fits_, search.n_uncertified_
    ({'C': 1, 'gamma': 0.1}, 31, 0)
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        progress: bool | str = "auto",
    ) -> None:
        self.estimator, self.param_grid, self.scoring = estimator, param_grid, scoring
        self.n_jobs, self.refit, self.cv, self.verbose = n_jobs, refit, cv, verbose
        self.pre_dispatch, self.error_score = pre_dispatch, error_score
        self.return_train_score, self.progress = return_train_score, progress

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and fit the best one on all the samples.

        `params` go to the estimator's `fit`, but for `groups`, which goes to `cv`.
        """
        if not (self.error_score == "raise" or isinstance(self.error_score, numbers.Real)):
            raise InputError(f'error_score must be "raise" or a number, not {self.error_score!r}')
        if self.progress not in (True, False, "auto"):
            raise InputError(f'progress must be True, False or "auto", not {self.progress!r}')
        X, y = indexable(X, y)
        trial, split_params = self._trial(X, y, params)
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits, candidates = list(cv.split(X, y, **split_params)), [*ParameterGrid(self.param_grid)]
        if not splits or not candidates:
            raise InputError("there is nothing to fit: cv or param_grid is empty")
        outcomes = self._outcomes(trial, candidates, splits)
        every = [outcome for row in outcomes for outcome in row]
        _report_failures(every, self.error_score)
        self.n_splits_, self.n_fits_ = len(splits), len(every)
        self.n_uncertified_ = sum(outcome.is_uncertified for outcome in every)

        first = next((o.scores["test"] for o in every if "test" in o.scores), None)
        several = self._several_scorers() or (first if isinstance(first, dict) else None)
        self.multimetric_, self.scorer_ = bool(several), self._several_scorers() or trial.scorer
        self._require_refit_in(several)
        self.cv_results_ = _results(candidates, outcomes, several, trial, self.error_score)
        if self.refit or not several:
            self._choose(self.refit if several else "score")
        if self.refit:
            self._refit(trial)
        return self

    def _several_scorers(self) -> Named | None:
        if not isinstance(self.scoring, list | tuple | set | dict):
            return None
        named = self.scoring if isinstance(self.scoring, dict) else {n: n for n in self.scoring}
        return {name: check_scoring(self.estimator, each) for name, each in named.items()}

    def _require_refit_in(self, metrics: Named | None) -> None:
        if metrics and not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise InputError(
                f"with several scores, refit must be one of {', '.join(metrics)}, a function or "
                f"False, not {self.refit!r}"
            )

    def _trial(self, X: Any, y: Any, params: Named) -> tuple[Trial, Named]:
        """Also what goes to `cv.split`."""
        self._require_refit_in(self._several_scorers())
        scorer = check_scoring(self.estimator, self.scoring)
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            fit, score, split = routed.estimator.fit, routed.scorer.score, routed.splitter.split
        else:
            fit = {name: value for name, value in params.items() if name != "groups"}
            split = {"groups": params.get("groups")}
            weights = fit.get("sample_weight")
            # It warns of a scorer that takes none. scikit-learn 1.6 gives no scorer any.
            takes = getattr(self, "_check_scorers_accept_sample_weight", lambda: False)
            score = {"sample_weight": weights} if weights is not None and takes() else {}
        given = self.scoring.values() if isinstance(self.scoring, dict) else [self.scoring]
        is_standard = all(
            isinstance(each, DecisionScorer) or type(each).__module__.startswith("sklearn.")
            for each in filter(callable, given)
        )
        options = self.return_train_score, self.error_score == "raise"
        return Trial(X, y, fit, score, scorer, is_standard, self.scoring, *options), split

    def _outcomes(
        self, trial: Trial, candidates: list[Named], splits: list[tuple[Indices, Indices]]
    ) -> list[list[Outcome]]:
        """A row for each candidate, and a column for each fold."""
        is_routed = get_config()["enable_metadata_routing"] and bool(trial.fit_params)
        found = routes(self.estimator, candidates, splits_pipeline=not is_routed)
        total, table = len(candidates) * len(splits), {}
        if self.verbose:
            print(f"Fitting {len(splits)} folds for each of {len(candidates)} candidates")
        shown = None if self.progress == "auto" else bool(self.progress)
        with progress_bar("PathSearchCV", shown) as show:
            for fold, outcome in self._run(trial, found, splits):
                table[outcome.number, fold] = outcome
                show("fits", len(table), total)
                if self.verbose > 1:
                    print(f"[CV {fold + 1}] {candidates[outcome.number]}: {outcome.scores}")
        return [[table[k, fold] for fold in range(len(splits))] for k in range(len(candidates))]

    def _run(
        self, trial: Trial, found: list[Route], splits: list[tuple[Indices, Indices]]
    ) -> Iterator[tuple[int, Outcome]]:
        if (jobs := effective_n_jobs(self.n_jobs)) == 1:
            for fold, split in enumerate(splits):
                yield from ((fold, o) for route in found for o in trial.outcomes(route, *split))
            return
        # A route is cut between its kernels only as far as it takes to keep every worker busy.
        pieces = math.ceil(3 * jobs / (len(found) * len(splits)))
        tasks = [
            (fold, replace(route, paths=route.paths[k::pieces], memo=Memo()))
            for fold in range(len(splits))
            for route in found
            for k in range(min(pieces, len(route.paths)))
        ]
        parallel = Parallel(jobs, pre_dispatch=self.pre_dispatch, return_as="generator")
        done = parallel(delayed(_listed)(trial, route, *splits[fold]) for fold, route in tasks)
        for (fold, _), outcomes in zip(tasks, done, strict=True):
            yield from ((fold, outcome) for outcome in outcomes)

    def _choose(self, metric: Any) -> None:
        results = self.cv_results_
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if self.best_index_ not in range(len(results["params"])):
                raise InputError(f"refit must return a candidate's index, not {self.best_index_!r}")
        else:
            self.best_index_ = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]

    def _refit(self, trial: Trial) -> None:
        best = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        start = time.perf_counter()
        best.fit(*([trial.X] if trial.y is None else [trial.X, trial.y]), **trial.fit_params)
        self.best_estimator_, self.refit_time_ = best, time.perf_counter() - start
        self.n_fits_ += 1
        self.n_uncertified_ += is_uncertified(best)
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_


def _listed(trial: Trial, route: Route, train: Indices, test: Indices) -> list[Outcome]:
    return list(trial.outcomes(route, train, test))


def _report_failures(outcomes: list[Outcome], error_score: Any) -> None:
    errors = Counter(outcome.error for outcome in outcomes if outcome.error)
    causes = "\n".join(f"{count} of them:\n{error}" for error, count in errors.items())
    if errors.total() == len(outcomes):
        raise InputError(f"All the {len(outcomes)} fits failed.\n{causes}")
    if errors:
        message = f"{errors.total()} fits failed out of {len(outcomes)}, and score {error_score}."
        warnings.warn(f"{message}\n{causes}", FitFailedWarning, stacklevel=3)


def _results(
    candidates: list[Named],
    outcomes: list[list[Outcome]],
    metrics: Named | None,
    trial: Trial,
    error_score: Any,
) -> Named:
    """`cv_results_`, with the keys and the order of `GridSearchCV`'s."""
    results: Named = {}

    def summarise(name: str, table: Array) -> None:
        results[f"mean_{name}"], results[f"std_{name}"] = table.mean(axis=1), table.std(axis=1)

    def score(outcome: Outcome, part: str, metric: str) -> Any:
        found = outcome.scores.get(part, error_score)
        return found[metric] if isinstance(found, dict) else found

    for stage in ("fit", "score"):
        summarise(f"{stage}_time", np.array([[o.seconds[stage] for o in row] for row in outcomes]))
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        results[f"param_{name}"] = _column(name, candidates)
    results["params"] = candidates
    for metric in metrics or ["score"]:
        for part in ["test", "train"][: 1 + trial.scores_train]:
            table = np.array([[score(o, part, metric) for o in row] for row in outcomes], float)
            results |= {f"split{k}_{part}_{metric}": each for k, each in enumerate(table.T)}
            summarise(f"{part}_{metric}", table)
            if part == "test":
                results[f"rank_test_{metric}"] = _ranks(results[f"mean_test_{metric}"])
    return results


def _column(name: str, candidates: list[Named]) -> Any:
    """A parameter's values, masked for the candidates that lack it."""
    values = {k: candidate[name] for k, candidate in enumerate(candidates) if name in candidate}
    are_numbers = all(isinstance(value, numbers.Real) for value in values.values())
    dtype = np.array([*values.values()]).dtype if are_numbers else np.dtype(object)
    column = np.ma.MaskedArray(np.empty(len(candidates), dtype), mask=True)
    for k, value in values.items():
        column[k] = value
    return column


def _ranks(means: Array) -> Any:
    """A candidate that failed on some fold comes last."""
    if not np.isfinite(means).all():
        warnings.warn(f"One or more of the test scores are non-finite: {means}", stacklevel=4)
    return rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)
