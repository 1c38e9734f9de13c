"""Whether a model does nothing with its samples but multiply them with its variables.

It is called on samples that have a shape and no values. If it never asks for one, none of its
constants can depend on them.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from convexsv.arrays import Named, copied
from convexsv.cvxpy_tree.nodes import is_variable
from convexsv.errors import InputError
from convexsv.model.arguments import SAMPLES
from convexsv.model.calls import Model, call


def only_multiplies(model: Model, arguments: Named) -> bool:
    has_asked = False

    def refuse() -> NoReturn:
        nonlocal has_asked
        has_asked = True  # since the model may catch the error
        raise TypeError("these samples have no values")

    samples = _Opaque(arguments[SAMPLES.name].shape, refuse)
    with suppress(InputError):
        call(model, copied(arguments) | {SAMPLES.name: samples})
        return not has_asked
    return False


class _Opaque(NDArrayOperatorsMixin):
    """It allows the choice of rows, and a product with a variable."""

    def __init__(self, shape: tuple[int, ...], refuse: Callable[[], NoReturn]) -> None:
        self.shape, self.ndim, self._refuse = shape, len(shape), refuse

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> "_Opaque":
        if isinstance(rows, tuple) or self.ndim < 2:
            self._refuse()
        return _Opaque(np.broadcast_to(False, self.shape)[rows].shape, self._refuse)

    def __matmul__(self, w: Any) -> Any:
        if not (isinstance(w, cp.Expression) and is_variable(w)):
            self._refuse()
        return _Factor(self.shape, self._refuse) @ w

    def _other_use(self, *_: Any, **__: Any) -> NoReturn:
        self._refuse()

    # The mixin sends every operator to the first. `isinstance` asks for the class.
    __array_ufunc__ = __array_function__ = __array__ = __getattr__ = __setitem__ = _other_use
    __class__ = property(_other_use)


class _Factor(cp.Parameter):  # type: ignore[misc]
    """A model may also ask through a product's value, or by solving a first problem."""

    def __init__(self, shape: tuple[int, ...], refuse: Callable[[], NoReturn]) -> None:
        super().__init__(shape)
        self._refuse = refuse

    value = property(lambda self: self._refuse())
