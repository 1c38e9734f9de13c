"""Newton's method on an augmented Lagrangian of the rows. The conic solver sees only the rest.

A kinked loss is smoothed around its last multiplier, so that it is quadratic for the rows near
the kink and linear for the others. Once few are near it, those go to the conic solver exactly.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convexsv.arrays import Array, Indices, Mask
from convexsv.certificates.losses import BARRIER, EXPONENTIAL, SmoothRows
from convexsv.solving.budget import Budget
from convexsv.solving.structured.linalg import rms, smallest
from convexsv.solving.structured.tall import ties
from convexsv.solving.structured.tall.residuals import Residuals
from convexsv.solving.structured.tall.rest import ExactRows, Rest, Step

_ROUNDS, _NEWTON_STEPS, _EXACT_STEPS, _MOST_STEPS = 24, 50, 8, 250
_SHARPENING = 4.0  # of the smoothed kinks, from one round to the next
_ROUGH, _FINE = 1e-8, 1e-11  # the conic solver's accuracies
_LEAST_DAMPING = 1e-12
# Hard rows are met by a margin, and so are curved cones and their duals.
_ROW_MARGIN, _CONE_MARGIN = 1e-10, 1e-9


@dataclass(frozen=True)
class Iterate:
    """A point and multipliers at which the Lagrangian is nearly stationary."""

    x: Array
    z: Array
    a: Array
    size: float  # of the objective
    exact: Indices  # the rows that were not smoothed, but for copies
    curvature: Array  # of the others
    hessian: Array  # Σ curvatureᵢ zᵢzᵢᵀ
    inside: float  # how far z is inside the curved cones, in the units of the rest


class Newton:
    def __init__(self, rest: Rest, rows: Residuals, budget: Budget) -> None:
        self.rest, self.rows, self.losses, self.budget = rest, rows, rows.losses, budget
        self.aim = min(budget.tol, 1e-6) / 100
        self.x: Array = np.zeros(len(rest.form.c))
        self.r, self.size = rows.constant.copy(), 1.0
        self.centre: Array = np.broadcast_to(0.0, rows.count)
        self.damping = 1e-4
        self.most_exact = 20 * rows.width + 500  # rows on their kinks that are worth an exact step
        self.inside, self.steps = min(_CONE_MARGIN, self.aim / 10), 0

    def iterates(self, guess: Array | None = None) -> Iterator[Iterate]:
        """Ever better ones. It ends if the conic solver fails, as where there is no optimum.

        If the `guess` of the kinked rows' multipliers is optimal, one exact step is enough.
        """
        if not self._start():
            return
        if guess is not None:
            yield from self._finish_from(guess)
        has_kinks, self.undecided = self.losses.is_kinked.any(), self.rows.count
        for _ in range(_ROUNDS if has_kinks else 3):
            if not self._minimise():
                return
            while self._move_edges():
                if not self._minimise():
                    return
            if (near := self._move_centre()) is not None:
                yield from self._finish(near)
            self.give[self.losses.is_kinked] /= _SHARPENING

    def _finish_from(self, guess: Array) -> Iterator[Iterate]:
        losses, centre = self.losses, self.centre
        a = ties.clipped(losses, np.where(losses.is_kinked, guess, 0.0))
        near = losses.is_kinked & (losses.lower < a) & (a < losses.upper)
        if 0 < np.count_nonzero(near) < self.most_exact:
            self.centre = a
            yield from self._finish(near)
            self.centre = centre

    def _move_centre(self) -> Mask | None:
        """Update the multipliers. Returns the rows to take exactly, once it is time to finish."""
        kinked, width = self.losses.is_kinked, self.rows.width
        if not kinked.any():
            return kinked
        a, curvature = self._slopes(self.r)
        on_kinks = np.flatnonzero(kinked & (curvature > 0))
        before, undecided = self.undecided, len(np.unique(self._keys(on_kinks)))
        near, unsettled = None, abs((a - self.centre) * self.r)[kinked].sum() / self.size
        # While the multipliers are far from settled, a pause in the count says nothing of ties.
        has_stalled = 0.6 * before < undecided < self.most_exact and unsettled <= 0.03
        if undecided <= 4 * width + 100 or has_stalled:
            copies = len(on_kinks) / undecided if undecided else 1.0
            near = self._nearest(int((1.5 * undecided + width) * copies))
        elif unsettled <= 1e-5:
            # Ties keep many rows on their kinks, but the multipliers have settled.
            near = np.zeros_like(kinked)
        self.centre, self.undecided = np.where(kinked, a, 0.0), undecided
        return near

    def _move_edges(self) -> bool:
        """Whether some smooth row was past its edge, which then recedes."""
        is_past = False
        for rows, edge in zip(self.losses.smooth, self.edges, strict=True):
            if np.any((self.r[rows.span] > edge) & (rows.weight > 0)):
                edge *= 2.0 if rows.function is EXPONENTIAL else 0.1
                is_past = True
        return is_past

    def _first_edge(self, rows: SmoothRows) -> Array:
        """Past its edge, a function of unbounded slope goes on as a parabola."""
        if rows.function is BARRIER:
            return -0.1 * self.unit[rows.span]
        return np.array(2.0 if rows.function is EXPONENTIAL else np.inf)

    def _trial(self, r: Array) -> Array:
        """The multipliers of the smoothed losses, before they are clipped.

        `centre` is a kinked row's last multiplier, and `give` the inverse of the penalty.
        """
        trial = r / self.give
        trial += self.centre
        ties.lower_to_caps(self.losses, trial)
        return trial

    def _slopes(self, r: Array) -> tuple[Array, Array]:
        """The first and the second derivative of each smoothed loss."""
        losses, a = self.losses, self._trial(r)
        curvature = ((losses.lower < a) & (a < losses.upper)) / self.give
        np.minimum(np.maximum(a, losses.lower, out=a), losses.upper, out=a)
        for rows, edge in zip(losses.smooth, self.edges, strict=True):
            within = np.minimum(r[rows.span], edge)
            slope = rows.function.slope(within)
            curvature[rows.span] = rows.weight * rows.function.curvature(slope)
            a[rows.span] = rows.weight * slope + curvature[rows.span] * (r[rows.span] - within)
        for tie in losses.softmaxes:
            tie.of(a)[:] = tie.of(losses.upper) * np.exp(tie.of(r) - tie.log_partition(r))
            curvature[tie.span] = a[tie.span]
        return a, curvature

    def _measure(self, a: Array) -> None:
        """The size of the objective, or of its terms where they cancel."""
        own = self.rest.form.primal_value(self.x) + self.rest.offset
        rows = float(a @ self.r - self.losses.conjugates(a).sum())
        self.size = max(abs(own + rows), 1e-3 * (abs(own) + abs(rows)), 1e-6 * self.size)

    def _start(self, reach: float = 0.0) -> bool:
        """The first step treats every row as a square. It also shows the size of things."""
        rows, rest, losses = self.rows, self.rest, self.losses
        lengths = rows.lengths()
        reach = reach or rms(rows.constant / lengths)
        self._set_units(reach or 1.0, lengths)
        weights = np.where(losses.lower < losses.upper, 1 / self.give, 0.0)
        for each in losses.smooth:
            # The curvature of a typical row: at 0, or for a barrier one unit inside.
            typical = -self.unit[each.span] if each.function is BARRIER else np.zeros(1)
            weights[each.span] = each.weight * each.function.curvature(each.function.slope(typical))
        self.metric, self.size = rows.gram(weights), float(weights @ self.unit**2) / 4 or 1.0
        if (step := self._step(self.metric, self._slopes(rows.constant)[0], _ROUGH)) is None:
            return False
        moved = rows.times(rest.selection @ step.dx)
        if not reach:  # the rows have no constant term, so the units were a guess
            return self._start(rms(moved / lengths) or 1.0)
        self.x, self.r = step.dx, rows.constant + moved
        # An offset in the targets makes the first residuals far larger than any later ones.
        if 0 < (left := rms(self.r / self.unit)) < 0.03:
            self.unit *= max(left, 1e-6)
            self.give[losses.is_kinked] *= max(left, 1e-6)
        self._measure(self._slopes(self.r)[0])
        return True

    def _set_units(self, reach: float, lengths: Array) -> None:
        """`reach` is the likely size of a residual, over the length of its row."""
        losses, form = self.losses, self.rest.form
        self.reach = reach
        self.unit, sizes = reach * lengths, reach / self.rows.columns
        self.edges = [self._first_edge(rows) for rows in losses.smooth]
        caps = losses.upper - losses.lower
        steepest = self.rows.columns * caps.sum(where=np.isfinite(caps))
        self.rest.set_units(sizes / np.sqrt(len(sizes)), steepest)
        if losses.is_hard.any():
            # Hard rows have no cap. Take ten times what would balance all the other terms.
            units, soft = self.rest.scaling.columns, ~losses.is_hard
            pull = abs(form.c) @ units + units @ (abs(form.P) @ units)
            slopes = np.minimum(caps, self.unit / losses.softness)
            for rows in losses.smooth:
                slopes[rows.span] = np.minimum(slopes[rows.span], rows.weight)
            pull += slopes[soft] @ self.unit[soft]
            typical = 10 * (pull or 1.0) / np.count_nonzero(losses.is_hard)
            caps = np.where(soft, caps, typical / self.unit)
        self.give = np.where(losses.is_kinked, 2 * self.unit / caps, losses.softness)
        self.give[self.give == 0] = 1.0

    def _step(
        self,
        hessian: Array,
        a: Array,
        accuracy: float,
        exact: ExactRows | None = None,
        inside: float = 0.0,
    ) -> Step | None:
        if self.steps == _MOST_STEPS:
            return None
        self.budget.step()
        self.steps += 1
        damped, gradient = hessian + self.damping * self.metric, self.rows.combine(a)
        deadline = self.budget.deadline
        return self.rest.step(
            self.x, damped, gradient, self.size, accuracy, deadline, exact, inside
        )

    def _minimise(self) -> bool:
        """The augmented Lagrangian, as far as is worth while before its multipliers move."""
        kinked = self.losses.is_kinked
        for _ in range(_NEWTON_STEPS):
            a, curvature = self._slopes(self.r)
            self._measure(a)
            hessian = ties.hessian(self.rows, a, curvature)
            del curvature  # on narrow data, a few numbers for each row are most of the memory
            if (step := self._step(hessian, a, _ROUGH)) is None:
                # The units were a guess, which far outliers can leave wrong by many digits.
                self.rest.fit_units(self.x, self.rows.combine_magnitudes(a), self.size)
                step = self._step(hessian, a, _ROUGH)
            if step is None:
                return False
            dr = self.rows.times(self.rest.selection @ step.dx)
            length, gain = self._line_search(step.dx, dr, float(dr @ a))
            self.x, self.r = self.x + length * step.dx, self.r + length * dr
            self.damping *= 0.1 if length > 0.7 else 1.0 if length > 0.1 else 10.0
            self.damping = min(max(self.damping, _LEAST_DAMPING), 1.0)
            if gain <= _ROUGH * self.size or (length > 0.7 and self._is_near(dr, gain, kinked)):
                return True
        return False

    def _is_near(self, dr: Array, gain: float, kinked: Mask) -> bool:
        """Whether the last full step was short beside the smoothed kinks."""
        if not kinked.any():
            return gain <= 1e-4 * self.size
        a, caps = self._slopes(self.r)[0], self.losses.upper - self.losses.lower
        if (is_hard := self.losses.is_hard).any():
            pulls = (a * self.unit)[is_hard & (a > 0)]
            caps = np.where(is_hard, (pulls.mean() if len(pulls) else 0.0) / self.unit, caps)
        return rms((dr / self.give / caps)[kinked]) < 0.3

    def _line_search(self, dx: Array, dr: Array, pull: float) -> tuple[float, float]:
        """Nearly the best share of the step, and the rate at which the step begins to gain.

        `pull` is the losses' slope along it at the start.
        """
        form = self.rest.form
        linear, curved = dx @ (form.P @ self.x + form.c), dx @ (form.P @ dx)
        gain = -float(linear + pull)
        low, high, length = 0.0, 1.0, 1.0
        for _ in range(30 if gain > 0 else 0):
            a, curvature = self._slopes(self.r + length * dr)
            slope = linear + length * curved + dr @ a
            if abs(slope) <= 0.05 * gain or (slope < 0 and length == 1):
                break
            low, high = (low, length) if slope > 0 else (length, high)
            length -= slope / (curved + dr @ ties.response(self.losses, a, curvature, dr))
            del a, curvature
            length = length if low < length < high else (low + high) / 2
        return (length, gain) if gain > 0 else (0.0, 0.0)

    @cached_property
    def _fingerprints(self) -> Array:
        """Equal for rows that are the same: their residuals at a random point, less some digits."""
        random = np.random.default_rng(0)
        theta = random.standard_normal(self.rows.width) / self.rows.columns
        mantissas, exponents = np.frexp(self.rows.times(theta) * self.reach + self.rows.constant)
        prints = np.ldexp(np.round(np.ldexp(mantissas, 40)), exponents)
        for tie in self.losses.ties:  # rows with different slacks are no copies
            prints[tie.span] *= random.uniform(1, 2, len(prints[tie.span]))
        return np.asarray(prints)

    def _keys(self, chosen: Indices) -> Array:
        """Equal for copies of a row."""
        keys = self._fingerprints[chosen]
        return np.where(self.losses.is_hard[chosen], np.nextafter(keys, np.inf), keys)

    def _distinct(self, chosen: Indices) -> tuple[Indices, Indices]:
        """The first of each set of equal rows, and the number of each row's set."""
        _, first, sets = np.unique(self._keys(chosen), return_index=True, return_inverse=True)
        return chosen[np.sort(first)], np.argsort(np.argsort(first))[sets]

    def _nearest(self, count: int) -> Mask:
        """So many of the kinked rows, those nearest their kinks."""
        losses, trial = self.losses, self._trial(self.r)
        depth = np.maximum(losses.lower - trial, trial - losses.upper) * self.give / self.unit
        depth[self._fingerprints == 0] = np.inf  # a row of zeros needs no multiplier
        kinked, near = np.flatnonzero(losses.is_kinked), np.zeros(len(trial), dtype=bool)
        near[kinked[smallest(depth[kinked], count)]] = True
        return near

    def _finish(self, near: Mask) -> Iterator[Iterate]:
        """Full steps with the near rows exact, which any row joins that crosses its kink.

        With no near rows the kinks stay smoothed. If the steps do not end at the optimum, the
        augmented Lagrangian goes on from where it was.
        """
        rows, losses, saved = self.rows, self.losses, (self.x, self.r, self.damping)
        self.rest.fit_units(self.x, rows.combine_magnitudes(self._slopes(self.r)[0]), self.size)
        self.damping, is_smoothed, gap = _LEAST_DAMPING, not near.any(), math.inf
        for _ in range(1 if is_smoothed and losses.is_kinked.any() else _EXACT_STEPS):
            near = ties.with_partners(losses, near, self.centre)
            if (found := self._full_step(np.flatnonzero(near))) is None:
                # With no rows left out, only the margin can have taken the optimum away.
                self.inside /= 1000 if is_smoothed else 3
                break
            r = self.r + rows.times(self.rest.selection @ (found.x - self.x))
            before, (gap, is_off) = gap, self._gap(r, found.a)
            has_crossed = losses.is_kinked & ~near & is_off
            has_crossed &= not is_smoothed
            if np.count_nonzero(has_crossed) > np.count_nonzero(near):
                break
            # On a degenerate cone the conic solver runs out of digits. Those may be enough.
            has_stalled = not (is_smoothed or has_crossed.any()) and gap > 0.9 * before
            aim = self.aim * (50 if has_stalled else 1)
            is_done = gap <= aim * self.size and not (has_crossed & losses.is_hard).any()
            if is_done or not has_crossed.any():
                self.x, self.r = found.x, r
            if is_done:
                vars(self).pop("_fingerprints", None)  # the certificate needs the memory
                yield found
                # The bracket is still open: for want of a feasible point, or else by the margin.
                is_finite = math.isfinite(self.budget.bracket.certificate.gap)
                self.inside *= 0.03 if is_finite else 10.0
            elif has_stalled:
                break
            near = near | has_crossed
        self.x, self.r, self.damping = saved

    def _full_step(self, chosen: Indices) -> Iterate | None:
        """If some rows are chosen to be exact, all other kinked rows keep their multipliers."""
        rows, losses, exact = self.rows, self.losses, None
        a, curvature = self._slopes(self.r)
        self._measure(a)
        worth = (a * self.unit)[losses.is_hard].sum() / self.size
        margin = min(_ROW_MARGIN, self.aim / 10 / worth) * losses.is_hard
        if len(chosen):
            a = np.where(losses.is_kinked, self.centre, a)
            a[chosen], curvature[losses.is_kinked] = losses.lower[chosen], 0.0
            first, sets = self._distinct(chosen)
            caps, unit = (losses.upper - losses.lower)[chosen], self.unit[first]
            residual = self.r[first] + margin[first] * unit
            upper, slacks = np.bincount(sets, caps), ties.slacks_of(losses, first)[0]
            exact = ExactRows(rows.gather(first), residual, upper.astype(float), unit, slacks)
        hessian = ties.hessian(rows, a, curvature)
        if (step := self._step(hessian, a, _FINE, exact, self.inside)) is None:
            return None
        a += ties.response(losses, a, curvature, rows.times(self.rest.selection @ step.dx))
        if len(chosen):
            shares = np.where(np.isfinite(caps), caps, 1.0)
            a[chosen] += shares * (step.a / np.bincount(sets, shares))[sets]
            chosen = first
        a = ties.clipped(losses, a)
        return Iterate(
            self.x + step.dx, step.z, a, self.size, chosen, curvature, hessian, self.inside
        )

    def _gap(self, r: Array, a: Array) -> tuple[float, Mask]:
        """Σ loss(r) + conjugate(a) − a·r, with |a·r| for a hard row, and the rows that are off."""
        losses = self.losses
        gaps = losses.values(r) + losses.conjugates(a) - a * r
        gaps[losses.is_hard] = abs(a * r)[losses.is_hard]
        is_off = (gaps > 0) | (losses.is_hard & (r > 0))
        for tie in losses.tied_hinges:
            residuals, shares = tie.of(r), tie.of(a)
            top = residuals.max(axis=0, initial=0.0)
            tie.of(gaps)[:] = tie.of(losses.upper) * top / tie.count - shares * residuals
            is_top = (residuals == top) & (top > 0)
            tie.of(is_off)[:] = np.where(shares > 0, ~is_top, is_top)
        return float(gaps.sum()), is_off
