"""What the fits of a grid on one fold have in common, so that each part is worked out once."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo(dict[Hashable, Any]):
    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        value: Value = self.get(key, self)  # in one step, since threads may share it
        if value is self:
            value = self[key] = make()
        return value


@dataclass
class Shared:
    """A single fit starts with nothing. A search keeps one for each fold, and moves it along."""

    of_search: Memo = field(default_factory=Memo)  # what holds on other folds too
    of_fold: Memo = field(default_factory=Memo)  # what depends on no number of the grid
    of_kernel: Memo = field(default_factory=Memo)  # on the kernel alone; only the last is kept
    of_setting: Memo = field(default_factory=Memo)  # on the model's hyperparameters alone
    held_out: Any = None  # the samples on which each fit is scored
    is_brief: bool = False  # whether only the fits' decisions are read, and no other attribute
    has_many_kernels: bool = False  # so that it pays to keep the samples' distances
    _settings: defaultdict[Hashable, Memo] = field(default_factory=lambda: defaultdict(Memo))

    @property
    def is_search(self) -> bool:
        return self.held_out is not None

    def next_kernel(self) -> None:
        self.of_kernel = Memo()

    def release(self) -> None:
        """What it holds refers back to it, so kernel matrices would wait for the collector."""
        self.of_fold, self.of_kernel, self.of_setting = Memo(), Memo(), Memo()
        self._settings.clear()

    def next_setting(self, setting: Hashable) -> None:
        self.of_setting = self._settings[setting]
