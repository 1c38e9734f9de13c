"""A kernel fixes the samples only up to a rotation, so a model must not notice one."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.stats import ortho_group

from convexsv.arrays import Array, Named
from convexsv.cvxpy_tree.nodes import roots_of
from convexsv.errors import InputError, ModelError
from convexsv.estimators.fitting import Training
from convexsv.model.calls import build, call, missing_arguments
from convexsv.model.formulation import Formulation

# Few models have anything else of this size, or of one more.
_FEATURES = 13


def require_no_axes(
    training: Training, formulation: Formulation, given: Named, features: Callable[[], Array]
) -> None:
    """`features` gives the training samples in the feature space."""
    trial, few = training.trial(given, _FEATURES)
    if _turns_with_its_samples(trial, formulation, few):
        return
    # Its variables may turn in another way, so only the optimum can tell.
    cases = [(trial, few, trial.X), (trial, few, 30 * trial.X), (training, given, None)]
    for part, values, samples in cases:
        X = features() if samples is None else samples
        try:
            first, second = (
                part.solved(formulation, values | {"X": A})[1]
                for A in (X, X @ rotation(X.shape[1]))
            )
        except InputError:
            continue
        low, high = sorted((first, second), key=lambda solution: solution.value)
        if high.certificate.lower - low.certificate.upper > training.budget.tol * abs(high.value):
            raise _refusal(formulation, "optimum changes")


def _refusal(formulation: Formulation, change: str) -> ModelError:
    return ModelError(
        f"{formulation.name} depends on the axes, as a model with a 1-norm does: its {change} "
        "when the samples are rotated. A kernel's feature space has no axes, so use "
        'kernel="linear", on features of your choice such as those of Nystroem'
    )


@lru_cache(maxsize=4)
def rotation(n: int) -> Array:
    return np.asarray(ortho_group.rvs(n, random_state=0)) if n > 1 else -np.eye(1)


def _turns_with_its_samples(trial: Training, formulation: Formulation, given: Named) -> bool:
    """Whether the objective and every constraint keep their values at random points, when the
    samples and the variables are rotated together."""
    R, random = rotation(_FEATURES), np.random.default_rng(0)
    try:
        both = [trial.arguments(formulation, given | {"X": X}) for X in (trial.X, trial.X @ R)]
        problems = [build(formulation.primal, arguments) for arguments in both]
        for size in (1e4, 1.0):
            for plain, turned in zip(*(problem.variables() for problem in problems), strict=True):
                value = size * random.normal(size=plain.shape)
                if plain.ndim == 2 and plain.is_symmetric():  # definite, as log det needs
                    value = value @ value.T / size
                value = plain.project(value)
                plain.value, turned.value = value, _turned(np.asarray(value), R)
                if plain.attributes["bounds"] and {_FEATURES, _FEATURES + 1} & {*plain.shape}:
                    return False
            parts = map(roots_of, problems)
            with np.errstate(all="ignore"):
                if not all(_agree(a.value, b.value) for a, b in zip(*parts, strict=True)):
                    return False
    except ValueError:  # such as a rotated value that a variable does not admit
        return False
    points = [
        arguments | {variable.name(): variable.value for variable in problem.variables()}
        for arguments, problem in zip(both, problems, strict=True)
    ]
    decide = formulation.decide
    can_decide = decide is not None and not missing_arguments(decide, points[0])
    if decide and can_decide and not _agree(*(call(decide, point) for point in points)):
        raise _refusal(formulation, "decisions change")
    return True


def _turned(value: Array, R: Array) -> Array:
    """Along each axis with an entry for each feature, and perhaps a last one for an offset."""
    value = value.copy()
    for axis, size in enumerate(value.shape):
        if size in (len(R), len(R) + 1):
            entries = np.moveaxis(value, axis, -1)[..., : len(R)]
            entries[:] = entries @ R
    return value


def _agree(a: Array, b: Array) -> bool:
    a, b = np.asarray(a), np.asarray(b)
    if a.dtype == object:  # no numbers, which the decision rule's own check reports
        return True
    return bool(np.max(abs(a - 1.0 * b), initial=0) <= 1e-10 * np.max(abs(a), initial=0))
