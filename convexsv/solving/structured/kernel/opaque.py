"""Whether a model does nothing with its samples but multiply them with its variables.

It is called on samples that allow only that, and the choice of rows. Then none of its constants can
depend on their values.
"""

from contextlib import suppress
from typing import Any, NoReturn

import cvxpy as cp
from numpy.lib.mixins import NDArrayOperatorsMixin

from convexsv.arrays import Array, Named, copied
from convexsv.cvxpy_tree.nodes import is_variable
from convexsv.errors import InputError
from convexsv.model.arguments import SAMPLES
from convexsv.model.calls import Model, call


def only_multiplies(model: Model, arguments: Named) -> bool:
    uses: list[None] = []  # of any other kind. The model may catch the error that each raises
    with suppress(InputError):
        call(model, copied(arguments) | {SAMPLES.name: _Opaque(arguments[SAMPLES.name], uses)})
        return not uses
    return False


class _Opaque(NDArrayOperatorsMixin):
    def __init__(self, X: Array, uses: list[None]) -> None:
        self.__X, self.__uses, self.shape, self.ndim = X, uses, X.shape, X.ndim

    def __len__(self) -> int:
        return len(self.__X)

    def __getitem__(self, rows: Any) -> "_Opaque":
        if isinstance(rows, tuple) or self.ndim < 2:
            self._refuse()
        return _Opaque(self.__X[rows], self.__uses)

    def __matmul__(self, w: Any) -> Any:
        if not (isinstance(w, cp.Expression) and is_variable(w)):
            self._refuse()
        return self.__X @ w

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        self.__uses.append(None)
        raise TypeError("these samples have no values")

    # The mixin sends every operator to the first. `isinstance` asks for the class.
    __array_ufunc__ = __array_function__ = __array__ = __getattr__ = __setitem__ = _refuse
    __class__ = property(_refuse)
