"""`load`: a formulation by name or equation number, or from whatever else the user has."""

import os
import types
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import cvxpy as cp

from convexsv.catalogue import BY_EQUATION, CATALOGUE
from convexsv.duality.dualize import DerivedDual
from convexsv.errors import InputError, suggestion
from convexsv.model.calls import Model, named_parameters
from convexsv.model.formulation import Formulation
from convexsv.model.loading import formulation_of
from convexsv.model.renaming import for_other_class

Loadable: TypeAlias = str | os.PathLike[str] | Formulation | Model | types.ModuleType | cp.Problem


def load(source: Loadable, draw: Mapping[str, Any] | None = None) -> Formulation:
    """Get a formulation from the catalogue, or make one of your own model.

    Parameters
    ----------
    source : str, path, module, function, cvxpy.Problem or Formulation
        A catalogue name such as "svm", an equation number such as "2.25", a Python file or module
        that defines `primal`, or a primal itself. Of the entries that share a dual, "2.39" is
        nsvdd and "2.45" is thsvm-1.
    draw : dict, optional
        Declarations of the model's arguments. They win over its own.

    Returns
    -------
    Formulation
        If the source has no dual, this has the derived one.

    Examples
    --------
    >>> load("2.25")
    <Formulation svm(X, y, C=1)>
    """
    formulation = _entry(source) or formulation_of(source)
    if draw is not None and not isinstance(draw, Mapping):
        raise InputError("draw must be a dict, with the arguments' names as keys")
    if draw:
        formulation = replace(formulation, draw={**formulation.draw, **draw})
    if formulation.dual is None:
        return replace(formulation, dual=DerivedDual(formulation.primal))
    return formulation


def twin_of(formulation: Formulation, labels: str = "y") -> Formulation | None:
    """The model of the other class. If it has no `decide`, it shares the first one's."""
    if formulation.twin is None:
        return None
    if formulation.twin is formulation.primal:
        name = f"{formulation.name}-twin"
        return load(replace(for_other_class(formulation, labels), name=name, twin=None))
    twin = load(formulation.twin)
    if twin.decide is None:
        twin = replace(twin, decide=formulation.decide, geometry=formulation.geometry)
    takes = named_parameters(twin.primal)
    shared = {n: v for n, v in formulation.draw.items() if n in takes and n not in twin.draw}
    return load(twin, shared)


def _entry(source: Loadable) -> Formulation | None:
    """None for what is not meant as the name of an entry."""
    if not isinstance(source, str | os.PathLike):
        return None
    name = str(source).strip().lower()
    entry = CATALOGUE.get(name.replace("_", "-")) or BY_EQUATION.get(name.strip("()"))
    if entry or (path := Path(source)).suffix == ".py" or len(path.parts) > 1 or path.is_file():
        return entry
    is_number = name.strip("(")[:1].isdigit()
    hint = "see `convexsv list`" if is_number else suggestion(str(source), CATALOGUE)
    raise InputError(f"there is no formulation {str(source)!r}; {hint}")
