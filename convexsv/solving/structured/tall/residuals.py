"""The rows of all losses as one map θ ↦ Zθ + constant."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest

import numpy as np

from convexsv.arrays import Array, Indices
from convexsv.certificates.losses import Losses, SmoothRows, TiedRows
from convexsv.solving.structured.recognition.affine import Entries, Layout, require, spread
from convexsv.solving.structured.tall.loss_rows import LossRows
from convexsv.solving.structured.tall.maps import AffineMap, gathered
from convexsv.solving.structured.tall.tied_maps import TiedMaps


class Residuals:
    def __init__(self, blocks: list[LossRows], layout: Layout) -> None:
        maps: list[AffineMap] = []
        for block in blocks:
            maps.append(AffineMap(block.residual.affine, layout, beside=maps[-1:]))
        ends = np.cumsum([0, *(each.count for each in maps)])
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self._maps = list(zip(self.spans, maps, strict=True))
        self.count, self.width = int(ends[-1]), layout.size
        self.constant = self._joined([each.constant for each in maps])
        lower, upper, softness = (
            self._joined([getattr(block, name) for block in blocks])
            for name in ("lower", "upper", "softness")
        )
        smooth = [
            SmoothRows(block.smooth, span, block.weight)
            for block, span in zip(blocks, self.spans, strict=True)
            if block.smooth
        ]
        ties = [
            TiedRows(slice(ends[k], ends[k + block.tied]), block.tied, bool(block.smooth))
            for k, block in enumerate(blocks)
            if block.tied
        ]
        self._tied = [
            TiedMaps(maps[k : k + block.tied]) for k, block in enumerate(blocks) if block.tied
        ]
        self.losses = Losses(lower, upper, softness, smooth, ties)
        # About the root mean square of each column.
        self.columns = columns = np.sqrt(self.combine(np.ones(self.count), 2) / self.count)
        columns[columns == 0] = np.median(columns[columns > 0]) if columns.any() else 1.0
        require(np.isfinite(columns).all() and np.isfinite(self.constant).all())

    def _joined(self, parts: list[Entries]) -> Array:
        """An entry for each row, which takes no memory if all are one number."""
        if len(parts) == 1 or (not any(map(np.ndim, parts)) and min(parts) == max(parts)):
            return np.broadcast_to(np.asarray(parts[0], dtype=float), self.count)
        sizes = (span.stop - span.start for span in self.spans)
        return np.concatenate(list(map(spread, parts, sizes)), dtype=float)

    def times(self, theta: Array) -> Array:
        total = np.zeros(self.count)
        for span, each in self._maps:
            each.add_times(theta, total[span])
        return total

    def combine(self, a: Array, power: int | None = None) -> Array:
        return np.asarray(sum(each.combine(a[span], power) for span, each in self._maps))

    def combine_magnitudes(self, a: Array) -> Array:
        return self.combine(abs(a), 1)

    def gram(self, weights: Array, pooled: Sequence[Array] = ()) -> Array:
        """Σ weightᵢ zᵢzᵢᵀ. With `pooled` for each tie, its rows count from their sample's mean."""
        ties, total = self.losses.ties, np.zeros((self.width, self.width))
        for span, each in self._maps:
            if not any(tie.span.start <= span.start < tie.span.stop for tie in ties):
                total += each.gram(weights[span])
        for tie, maps, own in zip_longest(ties, self._tied, pooled):
            total += maps.gram(tie.of(weights), own, tie.is_softmax)
        return total

    def gather(self, chosen: Indices) -> Array:
        """The rows at these rising positions."""
        return gathered(self._maps, chosen, self.width)

    def lengths(self) -> Array:
        """About the root mean square of each row, once the columns have one size."""
        squares = np.zeros(self.count)
        for span, each in self._maps:
            each.add_squares(self.columns**-2 / self.width, squares[span])
        for tie in self.losses.ties:
            tie.of(squares)[:] = tie.of(squares).mean(axis=0)
        return np.sqrt(np.where(squares > 0, squares, 1.0))
