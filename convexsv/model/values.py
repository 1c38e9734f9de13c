"""What a user passes, checked and turned into the arguments of a formulation."""

import itertools
import math
import numbers
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Matrix, Named, dense, read_only
from convexsv.backends.memory import require_memory
from convexsv.cvxpy_tree.nodes import every_node
from convexsv.data import Classes, as_samples, as_targets
from convexsv.data.arrays import as_vector, finite_floats, place_in
from convexsv.data.labels import AmbiguousLabelsError, as_signs, coded
from convexsv.errors import DataError, InputError
from convexsv.model.arguments import LABELS, SAMPLES, TARGETS, Arguments
from convexsv.model.calls import named_parameters, signature
from convexsv.model.declarations import declared, is_number, kind_of, known_arguments
from convexsv.model.formulation import Formulation
from convexsv.model.inference import fewest_departures, is_classifier_of_signs, quiet_build
from convexsv.model.sampling import sample
from convexsv.model.sparsity import is_same_on_sparse

# Sparse data with fewer entries than this are made dense, so that they can be centred.
_SMALL = 2_000_000
_MOST_TRIALS, _TRIAL_ROWS = 64, 61

X, Y, T = SAMPLES.name, LABELS.name, TARGETS.name
# As in scikit-learn: a sample of weight k counts as k copies of itself.
WEIGHT = "sample_weight"


def named(formulation: Formulation, in_order: Sequence[Any], by_name: Named) -> Named:
    """Values that come in the order of the primal's arguments, under their names.

    As in scikit-learn, (X, y) also serves a model that takes no labels, or takes them first.
    """
    takes = named_parameters(formulation.primal)
    names = [name for name in takes if name not in by_name]
    if X in names and 1 <= len(in_order) <= 2 and not is_number(in_order[-1]):
        if names[0] != X and len(_shape(in_order[0])) == 2:
            names.sort(key=lambda name: name != X)
        if names[0] == X:
            others = [name for name in names[1:] if not is_number(takes[name].default)]
            names[1:] = others[:1] if others and Y not in others else [Y]
    if len(in_order) > len(names):
        raise InputError(
            f"{formulation.name} takes {', '.join(takes) or 'no arguments'}, but it was given "
            f"{len(in_order) + len(by_name)}"
        )
    return by_name | dict(zip(names, in_order, strict=False))


def _shape(value: Any) -> tuple[int, ...]:
    return value.shape if hasattr(value, "shape") else np.asarray(value, dtype=object).shape


def checked_arguments(
    formulation: Formulation, given: Named, positive: Any = None
) -> tuple[Named, Classes | None]:
    """Every argument of the primal, with the defaults filled in, and which class became +1."""
    takes = named_parameters(formulation.primal)
    given = {name: value for name, value in given.items() if value is not None}
    if Y not in takes:
        if positive is not None:
            raise InputError(f"{formulation.name} takes no labels, so no class can be positive")
        labels = given.pop(Y, None)
        if T in takes and labels is not None:
            given.setdefault(T, labels)  # scikit-learn passes targets in the place of labels
    if isinstance(given.get(X), str | PurePath):
        raise DataError(
            f"X must be an array, not the name {str(given[X])!r}; "
            "convexsv.data.read_data reads a file or a named table"
        )
    if missing := [name for name in formulation.data if name not in given]:
        raise InputError(f"{formulation.name} needs {' and '.join(missing)}")
    formulation.require_known(given, also=[*takes, WEIGHT] if is_weighted(formulation) else takes)

    arguments = {name: given.get(name, parameter.default) for name, parameter in takes.items()}
    arguments |= (hyperparameters := formulation.checked_hyperparameters(given))
    data = {name: value for name, value in given.items() if name not in hyperparameters}
    rows, classes = None, None
    if X in data and _is_table(formulation, data[X]):
        arguments[X] = _samples(formulation, data.pop(X), given, positive)
        rows = arguments[X].shape[0]
        if T in data and _is_vector(data[T]):
            arguments[T] = as_targets(data.pop(T), rows)
    if Y in data and _is_vector(data[Y]):
        kind, count = label_kind(formulation), rows or int(np.prod(_shape(data[Y])))
        vector = as_vector(data.pop(Y), count, Y, "labels")
        try:
            arguments[Y], classes = coded(vector, kind, positive, Y, place_in(Y))
        except AmbiguousLabelsError:
            if not is_classifier_of_signs(formulation):
                raise
            arguments[Y], classes = as_signs(vector, count)
    elif Y in data and label_kind(formulation) == "signs":
        as_vector(data[Y], rows or 0, Y, "labels")  # which says what is wrong with its shape
    if WEIGHT in data and rows:
        weights = arguments[WEIGHT] = as_weights(data.pop(WEIGHT), rows)
        if classes and len(set(arguments[Y][weights > 0])) < 2:
            raise DataError(f"{WEIGHT} is zero for all of one class, but the model needs two")
    options = {name: _forms(formulation, name, value) for name, value in data.items()}
    arguments |= _form_that_builds(formulation, arguments, options)
    for name in (Y, T):
        is_flattened = name in given and name not in data and np.ndim(arguments[name]) == 1
        if is_flattened and _takes_column(formulation, arguments, name, _shape(given[name])):
            arguments[name] = arguments[name][:, None]
    return {name: read_only(value) for name, value in arguments.items()}, classes


def _takes_column(
    formulation: Formulation, arguments: Named, name: str, given: tuple[int, ...]
) -> bool:
    """Whether labels or targets are m x 1 to the model.

    With the other shape it may well build too, by broadcasting them to m x m: another problem.
    """
    if formulation.is_proved:
        return False
    if (stated := declared(formulation, name)) and stated.is_free_array:
        return (stated.shape or ())[1:] == (1,)
    if given[1:] != (1,):
        return False
    rows = np.argsort(arguments[name])[np.linspace(0, given[0] - 1, _TRIAL_ROWS, dtype=int)]
    few = {
        n: v[rows] if getattr(v, "shape", ())[:1] == given[:1] else v for n, v in arguments.items()
    }

    def size(value: Array) -> float:
        problem = quiet_build(formulation.primal, few | {name: value})
        nodes = every_node(problem, set()) if problem else ()
        return max(
            (n.size for n in nodes if isinstance(n, cp.Expression) and n.variables()),
            default=math.inf,
        )

    return size(few[name][:, None]) < size(few[name])


def is_weighted(formulation: Formulation) -> bool:
    """Whether its problems take weights for the samples."""
    return WEIGHT in signature(formulation.primal).listed


def as_weights(given: Any, rows: int) -> Array:
    """A number, or one for each sample."""
    given = np.full(rows, given) if is_number(given) else given
    if len(_shape(given)) != 1:
        raise DataError(f"{WEIGHT} must have one number for each sample, not {_shape(given)}")
    weights = finite_floats(as_vector(given, rows, WEIGHT, "weights"), place_in(WEIGHT))
    if weights.min() < 0:
        raise DataError(f"{WEIGHT}[{weights.argmin()}] is {weights.min():g}, but must be >= 0")
    if not weights.any():
        raise DataError(f"{WEIGHT} is zero for every sample")
    return weights


def label_kind(formulation: Formulation, name: str = Y) -> str | None:
    """What the model declares y to be, or None. A value or a recipe declares it by example."""
    if (y := declared(formulation, name)) is None or y.source is None:
        return y.kind if y else None
    known = known_arguments(formulation)
    drawn = Arguments({a.name: a for a in known if a.source or a.shape is not None})
    sizes = dict.fromkeys(drawn.dimensions, 4) | {"m": 12, "n": 2}
    kind = kind_of(np.concatenate([np.ravel(sample(drawn, sizes, k)[name]) for k in range(4)]))
    return kind if kind in ("signs", "classes", "mask") else "real"


def _is_table(formulation: Formulation, samples: Any) -> bool:
    """Whether X must have a row for each sample. A user's model may take a matrix for each."""
    if _is_list_of_matrices(samples):
        return False
    if stated := declared(formulation, X):
        return len(stated.shape or ()) == 2
    return formulation.is_proved or getattr(samples, "ndim", 2) != 3


def _is_vector(value: Any) -> bool:
    shape = _shape(value)
    return len(shape) == 1 or (len(shape) == 2 and 1 in shape)


def _is_list_of_matrices(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(getattr(v, "ndim", 0) == 2 for v in value[:1])


def _samples(formulation: Formulation, table: Any, given: Named, positive: Any) -> Matrix:
    samples = as_samples(table)
    m, n = samples.shape
    if not sp.issparse(samples):
        return samples
    if m * n > _SMALL and (
        formulation.takes_sparse or _takes_sparse(formulation, given | {X: samples}, positive)
    ):
        return samples
    require_memory(
        5 * 8 * m * n, f"{formulation.name} needs the sparse {m:,} x {n:,} X dense, which"
    )
    return samples.toarray()


def _takes_sparse(formulation: Formulation, given: Named, positive: Any) -> bool:
    """Whether a user's model, which does not say, is the same on a few rows in either form."""
    m, n = given[X].shape
    if formulation.is_proved:
        return False
    with suppress(InputError, TypeError):  # the whole data will show what is wrong with them
        order = np.argsort(np.ravel(given[Y])) if np.size(given.get(Y, ())) == m else np.arange(m)
        rows = order[np.linspace(0, m - 1, min(m, _TRIAL_ROWS, max(_SMALL // n, 8)), dtype=int)]
        few = {
            name: sp.csr_array(value)[rows] if sp.issparse(value) else np.asarray(value)[rows]
            for name, value in given.items()
            if _shape(value)[:1] == (m,)
        }
        few = given | few | {X: dense(few[X])}
        return is_same_on_sparse(formulation, checked_arguments(formulation, few, positive)[0])
    return False


def _forms(formulation: Formulation, name: str, value: Any) -> list[Any]:
    """What the model may mean by a value, the likeliest first.

    Whole numbers become floats, since integer arithmetic truncates and overflows, unless they are
    indices or a mask. A list of arrays stays a list, unless the model uses it as one array.
    """
    is_sequence = isinstance(value, list | tuple)
    if name not in formulation.data or not (is_sequence or hasattr(value, "shape")):
        if isinstance(value, numbers.Real):
            _as_array(name, value)
        return [value]
    if is_sequence and any(np.ndim(entry) and not isinstance(entry, list) for entry in value[:1]):
        parts = type(value)(_as_array(f"{name}[{k}]", entry) for k, entry in enumerate(value))
        is_regular = len({part.shape for part in parts}) == 1 and not any(map(sp.issparse, parts))
        return [parts, np.array(parts, dtype=float)] if is_regular else [parts]
    if (
        is_sequence
        and len({len(v) if isinstance(v, list | tuple | range) else -1 for v in value}) > 1
    ):
        return [[_as_array(f"{name}[{k}]", entry) for k, entry in enumerate(value)]]
    own = _as_array(name, value)
    if isinstance(value, numbers.Real) or sp.issparse(own) or own.dtype.kind == "f":
        return [value if isinstance(value, numbers.Real) else own]
    stated = declared(formulation, name)
    is_exact = stated is not None and stated.kind in ("indices", "mask", "classes")
    return [own] if is_exact else [own.astype(float), own]


def _as_array(name: str, value: Any) -> Any:
    """As booleans, 64-bit integers or floats. Infinite entries may be bounds, so they stay."""
    if not sp.issparse(value):
        try:
            value = np.asarray(value)
            value = value.astype(
                {"b": bool, "i": int, "u": int}.get(value.dtype.kind, float), "K", copy=False
            )
        except (TypeError, ValueError) as error:
            raise DataError(f"{name} must be an array of numbers: {error}") from error
    if np.isnan(value.tocoo().data if sp.issparse(value) else value).any():
        raise DataError(f"{name} contains NaN")
    return value


def _form_that_builds(
    formulation: Formulation, known: Named, options: dict[str, list[Any]]
) -> Named:
    """If none does, the last of each, which is nearest to what the user passed."""
    if all(len(forms) == 1 for forms in options.values()):
        return {name: forms[0] for name, forms in options.items()}
    for choice in itertools.islice(fewest_departures(options), _MOST_TRIALS):
        if quiet_build(formulation.primal, known | choice) is not None:
            return choice
    return {name: forms[-1] for name, forms in options.items()}
