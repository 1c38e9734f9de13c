"""The kernel box QP solver: one block, or working sets and then the entries at the margin."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convexsv.arrays import EPS, Array, Indices
from convexsv.backends.memory import require_memory
from convexsv.backends.stopping import Overdue, stoppable
from convexsv.kernels.functions import FEW_OUTLIERS
from convexsv.kernels.gram import Gram
from convexsv.kernels.held import HeldRows
from convexsv.kernels.loops import deviation
from convexsv.kernels.tiles import ROUGHEST
from convexsv.solving.budget import Budget, OutOfTime
from convexsv.solving.structured.boxqp import solver as low_rank
from convexsv.solving.structured.boxqp.problem import BoxQP
from convexsv.solving.structured.kernel.block import DenseQP
from convexsv.solving.structured.kernel.cache import RowCache
from convexsv.solving.structured.kernel.elimination import Elimination
from convexsv.solving.structured.kernel.pivoting import Pivoting
from convexsv.solving.structured.kernel.problem import Certified, KernelQP, certificate
from convexsv.solving.structured.kernel.starts import cold_start, warm_start
from convexsv.solving.structured.linalg import smallest
from convexsv.solving.structured.rows import Rows

WORKING_SET = 384
# The violation, beside the spread of G, at which it is clear which entries are at the margin.
_ROUGH = 0.08

# Up to this many entries the problem is one block, or up to the second if other fits share it.
ONE_BLOCK, ONE_SHARED_BLOCK = 1200, 2500

# Steps of SMO for each entry: what a well-conditioned problem needs, and the most that any gets.
_FEW_STEPS, _MOST_STEPS = 8, 1000

_MAX_ROUNDS = 200
_MANY_FREE = 800  # past this, one entry at a time is too slow a way to the free set
_THIN = 1000  # the most columns of a thin factor


@dataclass
class Workspace:
    """What a solve leaves for the next one on the same samples."""

    gram: Gram
    qp: KernelQP | None = None
    x: Array | None = None
    found: Certified | None = None  # with this kernel
    rows: RowCache | HeldRows | None = None
    matrix: HeldRows | Elimination | None = None  # of a problem that was one block


def solve(
    qp: KernelQP, space: Workspace, tol: float, budget: Budget, exact: bool = False
) -> Certified:
    """`tol` is the relative gap to aim below. For `exact`, see the certificate."""
    state = Decomposition(qp, space, budget)
    goal, before = min(1e-3 * tol, 1e-9) * state.first_scale, np.inf
    while True:
        with suppress(OutOfTime):
            state.run(goal, is_first=before == np.inf)
        # For one block the certificate is cheap, and tells whether x has drifted off the sums.
        found = certificate(qp, space.gram, state.x, exact) if state.is_one_block else None
        if found is None or found.value == np.inf:
            state.x = qp.feasible.restore(state.x)
            found = certificate(qp, space.gram, state.x, exact)
        space.qp, space.x, space.found = qp, state.x, found
        wanted = 0.1 * tol * abs(found.value)
        if found.gap <= wanted < np.inf and state.is_one_block:
            return found
        state.G, state.x = qp.descent(state.x, found.Kc), state.x.copy()
        now = state.violation()
        if not 4 * state.noise() < now < before / 2 or budget.timed_out:
            return found
        # Too many entries may be free for Newton's method, and then every further digit is dear.
        is_dear = state.steps > _FEW_STEPS * len(qp.q)
        if found.gap <= wanted and (is_dear or now <= 1e-4 * state.scale()):
            return found
        reduction = np.clip(wanted / found.gap / 2, 1e-4, 0.3) if is_dear else 1e-4
        goal, before = float(reduction * now), now


class Decomposition:
    """G follows x through cached rows, which may be in single precision. An update's error is in
    proportion to its step, so G stays good once it has been worked out exactly near the optimum.
    """

    def __init__(self, qp: KernelQP, space: Workspace, budget: Budget) -> None:
        self.qp, self.box, self.space, self.budget = qp, qp.box, space, budget
        self.gram = gram = space.gram
        size, self.steps, self._rounds = len(qp.q), 0, 0
        self.largest = min(gram.largest_block, size)
        most = ONE_SHARED_BLOCK if gram.is_shared else ONE_BLOCK
        self.is_one_block = size <= min(most, self.largest) or self._needs_elimination()
        if space.qp is None or not qp.has_matrix_of(space.qp):
            space.matrix = None
        x = None if space.qp is None or space.x is None else warm_start(qp, space.qp, space.x)
        self.x = cold_start(qp, gram) if x is None else x
        self.G, c = qp.q.copy(), qp.coefficients(self.x)
        if space.rows is None:
            space.rows = self._rows()
        self.rows = space.rows
        if c.any() or self.x.any():
            self.G = qp.descent(self.x, self._times(c))
        self.first_scale = self.scale()
        self._capped = size  # the nonzero entries at a bound, when a working set was last chosen
        self.pivoting, self._pivots_below = Pivoting(int(1.4 * gram.largest_block)), np.inf

    def _times(self, c: Array) -> Array:
        """Kc. A warm start is mostly a multiple of the last solution, whose product is known."""
        last = self.space.found
        if last and isinstance(self.rows, HeldRows) and last.c[k := abs(last.c).argmax()]:
            growth = c[k] / last.c[k]
            if abs(c - growth * last.c).max() <= 2 * EPS * abs(c[k]):
                return np.asarray(growth * last.Kc)
        used = self.qp.moving(c).nonzero()[0]
        return self.qp.plus_fixed(self.rows.times(used, c[used]))

    def _needs_elimination(self) -> bool:
        """Squared losses beside a slight ridge are too ill conditioned for working sets."""
        qp, size = self.qp, len(self.qp.q)
        if (
            qp.d is None
            or not qp.has_unbounded
            or not qp.B.magnitudes.sums(1.0 * qp.is_unbounded).any()
        ):
            return False
        if size > self.largest and qp.d[qp.is_unbounded].min() > 1e-2 * self.gram.diagonal.max():
            return False
        require_memory(8 * 3 * size**2, f"the kernel matrix of {size:,} squared losses and others")
        return True

    def _rows(self) -> RowCache | HeldRows:
        gram = self.gram
        if self.is_one_block and len(gram) <= min(2 * len(self.qp.q), ONE_SHARED_BLOCK):
            return gram.held_rows()
        room = 0 if self.is_one_block else gram.budget - 32 * self.largest**2
        return RowCache(gram, not self.is_one_block and self._suits_single(), max(room, 0))

    def _suits_single(self) -> bool:
        errors = self.gram.kernel.single_error(self.gram.rows)
        return errors is not None and bool(np.mean(errors > ROUGHEST) <= FEW_OUTLIERS)

    def scale(self) -> float:
        """How much G and q vary, which is what a violation is large or small against."""
        return max(deviation(self.G), deviation(self.qp.q))

    def noise(self) -> float:
        """The rounding in an entry of G."""
        of_q = self.gram.kernel.precision * abs(self.qp.q).max()
        return self.gram.rounding(self.qp.coefficients(self.x)) + float(of_q)

    def violation(self) -> float:
        return self.box.violation(self.G, self.x)

    def run(self, goal: float, is_first: bool) -> None:
        if self.is_one_block:
            self._solve_as_one_block(goal)
            return
        has_arrived = self._descend(_ROUGH, 0.0) if is_first else self._descend(0.0, goal)
        goal = max(goal, 2 * self.noise())
        if not has_arrived and self.violation() > goal and self._free() < 2 * _THIN:
            self._solve_by_thin_factor()
        self._finish(goal)

    def _solve_as_one_block(self, goal: float) -> None:
        space = self.space
        if space.matrix is None and len(self.x) <= ONE_SHARED_BLOCK:
            space.matrix = self._whole_matrix()
        elif space.matrix is None:
            try:
                space.matrix = stoppable(self._whole_matrix, self.budget.deadline)
            except Overdue:
                self.budget.timed_out = True
                return
        options = 0.03 * self.first_scale, goal, self.gram.kernel.precision, self.budget
        if not isinstance(matrix := space.matrix, Elimination):
            DenseQP(matrix, self.G, self.x, self.box).solve(*options)
            return
        block = matrix.reduced(self.G, self.x, self.box)
        try:
            if len(block.x):
                block.solve(*options)
        finally:
            self.x = matrix.point(self.G, self.x, block.x)

    def _whole_matrix(self) -> HeldRows | Elimination:
        qp = self.qp
        if qp.is_plain and not qp.has_unbounded:
            return self.gram.held_rows()
        H = self.matrix(*[np.arange(len(qp.q))] * 2)
        if qp.has_unbounded:
            with suppress(np.linalg.LinAlgError):
                return Elimination(H, self.box)
        return HeldRows.of(H)

    def matrix(self, rows: Indices, columns: Indices) -> Array:
        source = self.rows if isinstance(self.rows, HeldRows) else self.gram
        return self.qp.block(source.block, rows, columns)

    def _descend(self, share_of_scale: float, goal: float) -> bool:
        """Small working sets, until the violation is down to either aim. False if they crawl."""
        qp = self.qp
        while self.steps < _MOST_STEPS * len(self.x) and not self._is_crawling():
            aim = max(goal, 2 * self.noise())
            for _ in range(8):
                # Where q is 0, as in the ν-SVM, the scale can fall by digits in a few rounds.
                if (now := self.violation()) <= max(aim, share_of_scale * self.scale()):
                    return True
                self.budget.step()
                chosen = self._working_set(size := self._working_size())
                H = qp.block(self.rows.block, chosen, chosen)
                block = DenseQP.of(H, self.G[chosen], self.x[chosen], self.box.at(chosen))
                # The 8 is so that rounds without progress also come to an end.
                self.steps += block.descend(0.05 * now, 10 * size) + 8
                self._rounds += 1
                self.move(chosen, block.x)
        return False

    def _finish(self, goal: float) -> None:
        """Solve exactly for the entries near the margin, while one block can hold them."""
        for _ in range(_MAX_ROUNDS):
            if self._pivots(goal):
                return
            start, scale, violation = self.x.copy(), self.scale(), self.violation()
            band = max(0.01 * scale, min(violation, 0.3 * scale))
            pressure = np.maximum(*(pressures := self.box.pressures(self.G, self.x)))
            near, most = np.flatnonzero(pressure >= -band), 300 + 2 * np.sum(pressure >= 0)
            near = near[smallest(-pressure[near], int(most))]
            size = min(self.largest, max(2500, 2 * self._free()))
            if len(near) > size and self._is_crawling():
                near = self.box.most_pressing(pressures, size)
            if not 0 < len(near) <= self.largest:
                return
            block = DenseQP.of(
                self.matrix(near, near), self._exact_G(near), start[near], self.box.at(near)
            )
            # While many entries are still to come in, accuracy on these would be wasted.
            aim = max(goal, 0.02 * violation) if violation > 0.3 * scale else goal
            try:
                block.solve(0.003 * scale, aim, self.gram.kernel.precision, self.budget)
            finally:
                self.move(near, block.x)
                self.G[near] = block.G
            if self.violation() <= goal or np.allclose(start, self.x, rtol=1e-13, atol=0.0):
                return

    def _pivots(self, goal: float) -> bool:
        """Whether pivoting finds the optimum. After a failure it waits for a far better point."""
        is_dear = self.steps > _FEW_STEPS / 3 * len(self.x)
        if not (is_dear and _MANY_FREE < self._free() < self.pivoting.most_free):
            return False
        if not goal < (violation := self.violation()) < self._pivots_below:
            return False
        # With a loose goal, entries would go on trickling in just past it.
        goal = max(min(goal, 1e-8 * self.scale()), 2 * self.noise())
        if not (is_solved := self.pivoting.solve(self, goal)):
            self._pivots_below = violation / 5
        return is_solved

    def _solve_by_thin_factor(self) -> None:
        """If K is nearly of low rank, working sets undo each other. So move all entries at once."""
        qp, room = self.qp, self.gram.budget - self.rows.bytes
        if (Z := self.gram.thin_factor(int(min(_THIN, room // (32 * len(self.x)))))) is None:
            return
        Z, of_samples = Z if qp.is_plain else qp.B.times(Z), Z
        if qp.long:
            Z[qp.long.entries] = qp.long.D @ of_samples
        if qp.Z is not None or not Z.size:
            Z = np.column_stack([Z, 0 * qp.q if qp.Z is None else qp.Z])
        start, everything = self.x, np.arange(len(self.x))
        before = self.G = self._exact_G(everything)
        A = qp.feasible.A  # a constant on a group changes nothing, but would cost digits
        q = before - A @ (before @ A / A.sum(axis=0)) + (0.0 if qp.d is None else qp.d * start)
        thin = BoxQP(Rows(Z), start @ Z, qp.d, q, qp.feasible, np.zeros(A.shape[1], dtype=bool))
        if np.isfinite((found := low_rank.solve(thin, 1e-10, self.budget)).upper):
            self.x = found.point
            self.G = self._exact_G(everything)
            if (self.x - start) @ ((before + self.G) / 2 - A @ found.nu) < 0:
                self.x, self.G = start, before

    def _free(self) -> int:
        return len(self.box.free(self.x))

    def _is_crawling(self) -> bool:
        """Whether SMO has had more steps than it should need, and large blocks would do better."""
        if self.steps <= _FEW_STEPS * len(self.x):
            return False
        if (free := self._free()) > _MANY_FREE and self._pivots_below == np.inf:
            # Working sets are the cheaper way to come near the free set.
            has_waited = self.steps > 2 * _FEW_STEPS * len(self.x)
            is_near = has_waited or self.violation() < 2 * self.scale()
            return is_near and free < 0.9 * self.pivoting.most_free
        return free < 0.8 * self.largest

    def _exact_G(self, chosen: Indices) -> Array:
        qp, Kc, samples = self.qp, np.zeros(len(self.gram)), self.qp.B.used_by(chosen)
        expansion = self.gram.expansion(qp.moving(qp.coefficients(self.x)))
        Kc[samples] = expansion.at(self.gram.rows, samples)
        return qp.descent(self.x, qp.plus_fixed(Kc))[chosen]

    def move(self, chosen: Indices, x: Array) -> None:
        qp, step = self.qp, x - self.x[chosen]
        self.x[chosen] = x
        if qp.is_plain:
            self.G -= self.rows.times(chosen, step)
            return
        c, whole = qp.B.sums(step, chosen), np.zeros(len(self.x))
        moved, whole[chosen] = np.flatnonzero(c), step
        self.G -= qp.B.times(self.rows.times(moved, c[moved])) + qp.beside_kernel(whole)

    def move_exactly(self, chosen: Indices, x: Array) -> None:
        """For a long step, which would carry the errors of single precision into G."""
        if isinstance(self.rows, RowCache) and self.rows.single:
            self.x[chosen] = x
            self.G = self._exact_G(np.arange(len(self.x)))
        else:
            self.move(chosen, x)

    def _working_size(self) -> int:
        """Each round moves the free entries again, so a long run is worth larger sets."""
        size = min(int(np.count_nonzero(self.x)) // 2, WORKING_SET * min(self._rounds, 9) // 3)
        return min(max(size, WORKING_SET), self.largest // 3)

    def _working_set(self, count: int) -> Indices:
        """The worst violators are alike, and it takes free entries to make up for their steps.

        So while entries go to their caps in numbers, violators drawn at random do better.
        """
        free, pressures = self.box.free(self.x), self.box.pressures(self.G, self.x)
        before, self._capped = self._capped, int(np.count_nonzero(self.x)) - len(free)
        if self._capped - before > len(free) / 2:
            pressures = np.where(pressures > 0, 1 + self._random.random(len(self.x)), pressures)
        if len(free) > 2 * count:
            free = self._random.choice(free, 2 * count, replace=False)
        is_chosen = np.zeros(len(self.x), dtype=bool)
        is_chosen[free] = is_chosen[self.box.most_pressing(pressures, count)] = True
        return is_chosen.nonzero()[0]

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)
