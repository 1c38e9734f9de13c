"""Rows of the kernel matrix, worked out as they are needed and kept if they recur."""

from typing import Any

import numpy as np

from convexsv.arrays import Array, Indices
from convexsv.backends.threads import for_each
from convexsv.kernels.gram import Gram
from convexsv.kernels.tiles import HEIGHT, is_threaded, matrix, spans

_PANEL = 1000  # at a power of two, a tile's rows compete for the same lines of the cache
# Fresh memory is slow. Storing a value costs about as much as working it out from so many features.
_FEATURES_PER_STORE = 1000


class RowCache:
    """The oldest rows make way for new ones.

    Rows are stored in panels of columns, so that each tile is made in its own place, by one thread.
    """

    def __init__(self, gram: Gram, single: bool, budget: float) -> None:
        self.gram, self.single = gram, single
        self.dtype: Any = np.float32 if single else np.float64
        m = len(gram)
        self.rows = gram.rows.astype(self.dtype) if single else gram.rows
        self.columns = gram.columns.astype(self.dtype) if single else gram.columns
        capacity = int(min(m + HEIGHT, budget // (m * np.dtype(self.dtype).itemsize)))
        self.parts = spans(m, _PANEL)
        self.panel_columns = [self.columns[part] for part in self.parts]
        # Memory that is never written to is never taken.
        store: Array = np.empty(capacity * m, self.dtype)
        self.bytes = store.nbytes
        self.panels = [
            store[capacity * part.start : capacity * part.stop].reshape(capacity, -1)
            for part in (self.parts if capacity else [])
        ]
        self.slot_of, self.row_in = np.full(m, -1), np.full(capacity, -1)
        self.next_slot, self.uses = 0, np.zeros(m, dtype=int)
        # A row is stored once working it out has cost as much. The exponential counts as 20.
        self.stored_from = _FEATURES_PER_STORE / (gram.rows.shape[1] + 20) if single else 0

    def block(self, rows: Indices, columns: Indices) -> Array:
        if not self.single:
            return self.gram.block(rows, columns)
        out: Any = np.empty((len(rows), len(columns)), self.dtype)
        return matrix(self.gram.kernel, self.rows[rows], self.columns[columns], out)

    def times(self, chosen: Indices, weights: Array) -> Array:
        """K[:, chosen] @ weights."""
        slots, used = self.slot_of[chosen], weights != 0
        self.uses[chosen] += used
        is_new, recurs = used & (slots < 0), self.uses[chosen] >= self.stored_from
        kept = np.flatnonzero(used & (slots >= 0))
        new, once = np.flatnonzero(is_new & recurs), np.flatnonzero(is_new & ~recurs)
        if len(new) > len(self.row_in) or not len(self.row_in):
            return self._uncached(chosen, weights)
        unit = abs(weights).max(initial=0.0) or 1.0
        weights = (weights / unit).astype(self.dtype)
        old = [(slots[kept[part]], weights[kept[part]]) for part in spans(len(kept), HEIGHT)]
        first, rows = self._claim(chosen[new]), self.rows[chosen[new]]
        fresh = [
            (slice(first + part.start, first + part.stop), rows[part], weights[new[part]])
            for part in spans(len(new), HEIGHT)
        ]
        parts = (once[part] for part in spans(len(once), HEIGHT))
        passing = [(self.rows[chosen[part]], weights[part]) for part in parts]
        product, kernel = np.zeros(len(self.gram)), self.gram.kernel

        def add(number: int) -> None:
            panel, total = self.panels[number], product[self.parts[number]]
            for places, share in old:  # before the new rows take their places
                total += np.dot(share, panel.take(places, axis=0))
            for run, block, share in fresh:
                room = panel[run]
                tile = kernel.tile(block, self.panel_columns[number], room)
                if tile is not room:
                    room[:] = tile
                total += np.dot(share, room)
            scratch = np.empty((min(len(once), HEIGHT), len(total)), self.dtype)
            for block, share in passing:
                tile = kernel.tile(block, self.panel_columns[number], scratch[: len(share)])
                total += np.dot(share, tile)

        for_each(add, range(len(self.panels)), is_threaded(kernel, int(used.sum()) * len(product)))
        return np.asarray(product * unit)

    def _claim(self, rows: Indices) -> int:
        """Give the rows a run of slots, and return its start."""
        first = self.next_slot if self.next_slot + len(rows) <= len(self.row_in) else 0
        slots = np.arange(first, first + len(rows))
        evicted = self.row_in[slots]
        self.slot_of[evicted[evicted >= 0]] = -1
        self.row_in[slots], self.slot_of[rows] = rows, slots
        self.next_slot = first + len(rows)
        return first

    def _uncached(self, chosen: Indices, weights: Array) -> Array:
        spread = np.zeros(len(self.gram))
        spread[chosen] = weights
        expansion, rows = self.gram.expansion(spread), self.gram.rows
        return expansion.estimate(rows)[0] if self.single else expansion.at(rows)
