"""A user's primal as losses on rows, and a short rest.

A slack, `pos`, `abs` and `maximum` are all the largest of a few affine pieces, so they are read
alike. What remains of each is a linear cost and some hinges, plain or squared.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from convexsv.arrays import Indices, is_diagonal, numbered
from convexsv.certificates.losses import BARRIER, EXPONENTIAL, LOGISTIC
from convexsv.cvxpy_tree.atoms import PNORMS, POWERS, HuberAtom, QuadForm
from convexsv.cvxpy_tree.constraints import EQUALITIES, INEQUALITIES, paired
from convexsv.cvxpy_tree.nodes import attributes_of, sense
from convexsv.cvxpy_tree.variables import is_unnamed, variable_ids
from convexsv.duality.summand import inside_pos, sharing_order
from convexsv.model.declarations import is_number
from convexsv.solving.structured.recognition.affine import (
    Affine,
    Entries,
    Pick,
    Unrecognised,
    require,
    spread,
)
from convexsv.solving.structured.recognition.tree import entries_of, value_of
from convexsv.solving.structured.tall.elimination import eliminate
from convexsv.solving.structured.tall.epigraphs import Epigraph, as_epigraph
from convexsv.solving.structured.tall.kinks import neighbours
from convexsv.solving.structured.tall.loss_rows import LossRows, Piece
from convexsv.solving.structured.tall.maps import Image, constant_of, sums_to_zero
from convexsv.solving.structured.tall.reading import Cost, Reading
from convexsv.solving.structured.tall.slacks import Slacks, is_inequality, long_picks
from convexsv.solving.structured.tall.terms import (
    MOST_BOUNDS,
    Obstacle,
    OpenWalk,
    at,
    uniform,
    without,
    without_repeats,
)

_NO_LOSS = (
    "is not a sum over rows of hinge, absolute, squared, Huber, logistic, exp or log losses "
    "in a few shared unknowns"
)
_NO_BOUND = "is not a lower bound on one slack for each row, nor a linear constraint on rows"
_NO_SLACK = "is not a slack that one loss on each row determines"
# Each atom is sign·f(sign·argument).
SMOOTH = {cp.logistic: (LOGISTIC, 1.0), cp.exp: (EXPONENTIAL, 1.0), cp.log: (BARRIER, -1.0)}
_EXTREMES = (cp.max, cp.min, cp.norm_inf)
# Totals, and variables for each row that are no plain slacks. Each costs another reading.
_MOST_ELIMINATED = 16
_MANY_BOUNDS = f"is in over {MOST_BOUNDS} separate constraints; write them as one vector"


def read(problem: cp.Problem, walk: OpenWalk, takes_ties: bool = False) -> Reading:
    """The walk says which terms are long. Raises Obstacle unless all those can be read.

    Only with `takes_ties` are there tied blocks. An obstacle may be the epigraph of a total, or
    have variables that leave by convolution, and then the problem is read again.
    """
    slacks = {v.id: v for v in problem.variables() if walk.is_long(v)}
    local: dict[int, cp.Variable] = {}
    epigraphs: list[Epigraph] = []
    obstacles: list[Obstacle] = []
    with np.errstate(all="ignore"):
        while len(local) + len(epigraphs) <= _MOST_ELIMINATED:
            try:
                return _Reader(problem, walk, takes_ties, local, epigraphs).run()
            except Obstacle as obstacle:
                held = variable_ids(obstacle.term)
                if epigraph := as_epigraph(obstacle.term, problem, walk):
                    epigraphs.append(epigraph)
                elif more := sorted(held & slacks.keys()):
                    local |= {key: slacks.pop(key) for key in more}
                else:  # name the term for whose sake this variable was to be eliminated
                    own = (o for o in obstacles if held & local.keys() & variable_ids(o.term))
                    raise next(own, obstacle) from None
                obstacles.append(obstacle)
    raise obstacles[-1]


class _Reader:
    """The `local` variables have an entry for each row, but stay in the residuals to the end."""

    def __init__(
        self,
        problem: cp.Problem,
        walk: OpenWalk,
        takes_ties: bool,
        local: dict[int, cp.Variable],
        epigraphs: list[Epigraph],
    ) -> None:
        self.problem, self.walk, self.found = problem, walk, Reading(walk)
        self.takes_ties, self.local, self.epigraphs = takes_ties, local, epigraphs
        self.pairs: list[list[int]] = []  # see `eliminate`
        # By slack, each piece with the entries that it bounds, or None for all in order.
        self.bounds: dict[int, list[tuple[Indices | None, Piece]]] = defaultdict(list)
        self.caps: dict[int, list[Piece]] = defaultdict(list)  # ξ + piece ≤ 0, for a constant piece
        self.costs: dict[int, Cost] = {}

    def run(self) -> Reading:
        problem, found = self.problem, self.found
        slacks = [variable for variable in problem.variables() if self._is_long(variable)]
        constraints = self._without_epigraphs()
        for slack in (*slacks, *self.local.values()):
            if not attributes_of(slack) <= {"nonneg", "nonpos", "bounds"}:
                raise Obstacle(slack, _NO_SLACK)
            constraints += slack.domain
        found.constraints = [c for c in constraints if not self._is_long(c)]
        long = list(filter(self._is_long, constraints))
        pushed = Slacks(problem, long, self.walk, self._is_long)
        tight = {id(c) for c in long if pushed.is_tight(c)}
        negated = [(self._negated(v), v) for v in slacks if pushed.is_below_rows(v)]
        for constraint in sorted(long, key=lambda c: id(c) not in tight):
            try:
                (self._define if id(constraint) in tight else self._bound)(constraint)
            except Unrecognised:
                raise Obstacle(constraint, _NO_BOUND) from None

        objective = self._affine(problem.objective.expr)
        self.found.add(objective, float(sense(problem)))
        self._read_atoms()
        defined = found.defined
        found.limits = list(pushed.limits(defined))
        for slack, written in [*((v, v) for v in slacks if v.id not in defined), *negated]:
            try:
                self._eliminate(slack)
            except Unrecognised:
                raise Obstacle(written, _NO_SLACK) from None
        self._read_atoms()
        if local := list(self.local.values()):
            try:
                eliminate(found, local, self.pairs)
            except Unrecognised:
                raise Obstacle(local[0], _NO_SLACK) from None
        return found

    def _is_long(self, term: Any) -> bool:
        return self.walk.is_long(term) and not self._is_local(term)

    def _is_local(self, term: Any) -> bool:
        return type(term) is cp.Variable and term.id in self.local

    def _is_shared(self, affine: Affine) -> bool:
        """Whether it has only unknowns that all rows share."""
        return not (self._long_picks(affine) or any(map(self._is_local, affine.leaves())))

    def _long_picks(self, affine: Affine) -> list[Pick]:
        return long_picks(affine, self._is_long)

    def _affine(self, expr: cp.Expression) -> Affine:
        """With each variable that an equality defines replaced."""
        affine = self.walk.read(expr)
        for variable, definition in self.found.definitions:
            picks = tuple(pick for pick in affine.picks if pick.leaf is not variable)
            products = tuple(p for p in affine.products if p.pick.leaf is not variable)
            terms = [replace(affine, picks=picks, products=products)]
            terms += [at(definition, pick) for pick in affine.picks if pick.leaf is variable]
            terms += [
                self.walk.times(p.matrix, at(definition, p.pick))
                for p in affine.products
                if p.pick.leaf is variable
            ]
            affine = Affine.total(affine.size, terms)
        return affine

    # Constraints

    def _without_epigraphs(self) -> list[cp.Constraint]:
        """The constraints, each once, but for those that define a total."""
        left = {id(c): c for c in self.problem.constraints}
        for each in self.epigraphs:
            self.found.definitions.append((each.variable, each.definition))
            for constraint, multiplier in each.multipliers:
                self.found.fixed.append((Pick(constraint), multiplier))
                left.pop(id(constraint), None)
        return list(left.values())

    def _negated(self, variable: cp.Variable) -> cp.Variable:
        slack = cp.Variable(variable.shape, name=None if is_unnamed(variable) else variable.name())
        self.found.definitions.append((variable, self.walk.read(-slack)))
        return slack

    def _define(self, constraint: cp.Constraint) -> None:
        require(type(constraint) in (*EQUALITIES, *INEQUALITIES))
        affine = self._affine(*paired(constraint))
        picks = self._long_picks(affine)
        if not (picks or is_inequality(constraint) or self._is_shared(affine)):
            self._rows(LossRows(Piece(affine, (Pick(constraint),)), -np.inf, np.inf))
            return
        require(picks and all(type(p.leaf) is cp.Variable and p.index is None for p in picks))
        if is_inequality(constraint):  # the slack that lowers it can then make up for rounding
            picks.sort(key=lambda pick: bool(np.all(pick.weight < 0)))
            self.found.bounding += [(constraint, p) for p in picks[1:] if np.all(p.weight < 0)]
        require(np.all(picks[0].weight))
        definition = without(affine, picks[0]).scaled(-1 / uniform(picks[0].weight))
        self.found.definitions.append((picks[0].leaf, definition))

    def _bound(self, constraint: cp.Constraint) -> None:
        affine = self._affine(*paired(constraint))
        require(np.isfinite(affine.constant).all())
        slacks = [pick for pick in self._long_picks(affine) if type(pick.leaf) is cp.Variable]
        if not slacks:
            for piece in self._hard_rows(Piece(affine, (Pick(constraint),))):
                if piece.affine.leaves() or np.any(piece.affine.constant > 0):
                    self._rows(LossRows(piece, 0.0, np.inf))
            return
        slack, *others = slacks
        bound = Piece(without(affine, slack), (Pick(constraint),))
        if not bound.affine.leaves() and slack.index is None and np.all(slack.weight > 0):
            self.caps[slack.leaf.id].append(bound.at(Pick(None, weight=1 / slack.weight)))
            return
        require(not others and np.all(slack.weight < 0))
        if len(affine.leaves()) > 1:
            self.found.bounding.append((constraint, slack))
        for piece in self._pieces(bound.at(Pick(None, weight=-1 / slack.weight))):
            for chosen in without_repeats(slack.index):
                positions = slack.index if chosen is None else slack.positions()[chosen]
                self.bounds[slack.leaf.id].append((positions, piece.at(Pick(None, chosen))))
        if len(self.bounds[slack.leaf.id]) > MOST_BOUNDS:
            raise Obstacle(slack.leaf, _MANY_BOUNDS)

    def _hard_rows(self, whole: Piece) -> list[Piece]:
        """Functions that are all at most 0 when this one is. A bound on `max` bounds each entry."""
        picks = self._long_picks(whole.affine)
        if len(picks) != 1 or type(atom := picks[0].leaf) not in _EXTREMES:
            return self._pieces(whole)
        weight = uniform(picks[0].weight) * _sign(atom)
        require(whole.affine.size == atom.size == 1 and weight > 0)
        each = Pick(None, np.zeros(atom.args[0].size, dtype=np.intp))
        rest = Piece(without(whole.affine, picks[0]), whole.sources).at(each)
        return [rest.plus(piece.at(Pick(None, weight=weight))) for piece in self._entries(atom)]

    def _pieces(self, whole: Piece) -> list[Piece]:
        """Functions without a long `abs`, `maximum` or `minimum`, of which this is the largest."""
        picks = self._long_picks(whole.affine)
        if len(picks) != 1 or type(atom := picks[0].leaf) not in (cp.abs, cp.maximum, cp.minimum):
            return [whole]
        parts = [self._affine(cp.broadcast_to(arg, atom.shape)) for arg in atom.args]
        if type(atom) is cp.abs:
            first = Piece(parts[0], (Pick(atom),))
            inner = [first, first.at(Pick(None, weight=-1.0))][: 1 + atom.args[0].is_affine()]
            require(atom.args[0].is_affine() or atom.args[0].is_nonneg())
        else:
            inner = [Piece(part, own) for part, own in zip(parts, _shares(atom), strict=True)]
        require(np.all(picks[0].weight * _sign(atom) >= 0))
        rest = Piece(without(whole.affine, picks[0]), whole.sources)
        return [piece for each in inner for piece in self._pieces(rest.plus(each.at(picks[0])))]

    # The objective

    def _read_atoms(self) -> None:
        weights = self.found.weights
        while waiting := [
            key for key, (leaf, _) in weights.items() if leaf.args and self._is_long(leaf)
        ]:
            atom, weight = weights.pop(waiting[0])
            try:
                self._loss(atom, uniform(weight))
            except Unrecognised:
                raise Obstacle(atom, _NO_LOSS) from None

    def _loss(self, atom: Any, weight: Entries) -> None:
        kind, argument = type(atom), atom.args[0]
        if kind in (cp.maximum, cp.minimum) and not self._plain_slack(self._affine(argument)):
            whole = Piece(Affine(atom.size, picks=(Pick(atom, weight=_sign(atom)),)))
            self._largest(self._pieces(whole), Cost(_sign(atom) * weight))
        elif kind is cp.maximum:  # of a slack and 0, which is |ξ| at its best value
            require(len(atom.args) == 2 and atom.args[1].is_zero())
            self._even(atom, argument, Cost(weight))
        elif kind in (*_EXTREMES, cp.sum_largest):
            self._extreme(atom, weight)
        elif kind is cp.log_sum_exp:
            whole = Piece(self._affine(argument), (Pick(atom, np.arange(argument.size)),))
            self._log_sum_exp(atom, whole, weight)
        elif kind is QuadForm:
            P = value_of(atom.args[1])
            require(is_diagonal(P))
            # Its variable in the dual is not the rows' multiplier, but has a formula.
            self._even(None, argument, Cost(square=weight * uniform(P.diagonal())))
        elif kind in SMOOTH:
            function, sign = SMOOTH[kind]
            residual = Piece(self._affine(argument).scaled(sign), (Pick(atom),))
            self._rows(LossRows.of_smooth(function, residual, sign * weight))
        elif kind is cp.abs or (kind is cp.norm1 and atom.size == 1):
            self._even(atom, argument, Cost(weight))
        elif kind is HuberAtom:
            slope = 2 * weight * entries_of(atom.M, ())
            self._even(atom, argument, Cost(square=weight, steepest=slope))
        elif kind is cp.quad_over_lin and atom.size == 1:
            require((divisor := entries_of(atom.args[1], ())) > 0)
            self._even(atom, argument, Cost(square=weight / divisor))
        else:
            require(kind in POWERS and atom.p_used == 2 and not atom.p.parameters())
            is_length = type(argument) in PNORMS and argument.p == 2 and argument.size == 1
            self._even(atom, argument.args[0] if is_length else argument, Cost(square=weight))

    def _log_sum_exp(self, atom: Any, whole: Piece, weight: Entries) -> None:
        """Over a few entries for each sample, or over all: the least t + Σ exp(entry − t) − 1."""
        if atom.size > 1:
            scores = [whole.at(Pick(None, each)) for each in _along_axis(atom)]
            for rows in self.found.softmax(scores, weight):
                self._rows(rows)
            return
        size, level = whole.affine.size, self._new_level()
        # Counted from log(size), the best level is near 0 where the entries are.
        self.found.add(Affine(1, np.log(size) - 1, (Pick(level),)), weight)
        self._rows(
            LossRows.of_smooth(EXPONENTIAL, whole.plus(self._below(level, size)), weight / size)
        )

    def _extreme(self, atom: Any, weight: Entries) -> None:
        """The largest or least entry: of a few for each sample, or of all. Or the k largest.

        Those add up to the least value of kt + Σ(entry − t)₊ over all levels t.
        """
        weight, k = _sign(atom) * weight, getattr(atom, "k", 1)
        require(np.all(weight >= 0) and is_number(k))
        pieces = self._entries(atom)
        if atom.size > 1:
            require(k == 1)
            parts = [piece.at(Pick(None, each)) for piece in pieces for each in _along_axis(atom)]
            self._largest(parts, Cost(weight))
            return
        require(k < (size := atom.args[0].size))
        self.found.add(Affine(1, picks=(Pick(level := self._new_level()),)), k * weight)
        if k > 1 and len(pieces) > 1:  # of hinges, whose floor bounds the level
            floor, *pieces = sorted(pieces, key=lambda piece: len(piece.affine.leaves()))
            least = uniform(floor.affine.constant)
            require(len(pieces) == 1 and not floor.affine.leaves() and np.ndim(least) == 0)
            self.found.constraints.append(level >= least)
            self.found.sums_of_hinges += [(atom, weight)] if weight > 0 else []
        # For k = 1 no entry is above the best level. TALL is quicker if it knows that.
        cap = np.inf if k <= 1 and self.takes_ties else weight
        for piece in pieces:
            self._rows(LossRows(piece.plus(self._below(level, size)), 0.0, cap))

    def _entries(self, atom: Any) -> list[Piece]:
        """The atom is the largest of their entries, or for `min` its negative is."""
        (argument,) = atom.args
        whole = Piece(self._affine(argument), (Pick(atom, np.arange(argument.size), _sign(atom)),))
        signs = (1.0, -1.0) if type(atom) is cp.norm_inf else (_sign(atom),)
        return [each for sign in signs for each in self._pieces(whole.at(Pick(None, weight=sign)))]

    def _new_level(self) -> cp.Variable:
        self.found.levels.append(cp.Variable())
        return self.found.levels[-1]

    def _below(self, level: cp.Variable, size: int) -> Piece:
        return Piece(self.walk.read(cp.promote(-level, (size,))))

    def _plain_slack(self, affine: Affine, sign: float = 1.0) -> Pick | None:
        """The pick, if this is a whole slack variable times positive numbers, and that sign."""
        if affine.products or len(affine.picks) != 1 or np.any(affine.constant):
            return None
        pick = affine.picks[0].scaled(sign)
        is_slack = type(pick.leaf) is cp.Variable and self._is_long(pick.leaf)
        return pick if is_slack and pick.index is None and np.all(pick.weight > 0) else None

    def _even(self, atom: Any, argument: cp.Expression, cost: Cost) -> None:
        """Add the cost of |argument|, which is linear or square but not both."""
        if type(argument) is cp.abs and argument.args[0].is_affine():
            argument = argument.args[0]
        affine = self._affine(argument)
        sources: tuple[Pick, ...] = ()
        if atom is not None:
            sources = (Pick(atom, None if atom.size == affine.size else np.arange(affine.size)),)
        if slack := self._plain_slack(affine):
            self._charge(slack, cost, sources)
        elif slack := self._plain_slack(affine, -1.0):
            self._charge(slack, cost, tuple(source.scaled(-1.0) for source in sources))
        elif not self._long_picks(affine):
            bound: Entries = np.where(cost.square > 0, cost.steepest, cost.linear)
            residual = self._without_mean(Piece(affine, sources), cost)
            self._rows(LossRows(residual, -bound, bound, _softness(cost)))
        else:
            require(argument.is_nonneg() or argument.is_nonpos())
            sign = Pick(None, weight=1.0 if argument.is_nonneg() else -1.0)
            # In the dual f(z₊) has one variable. Any that z₊ has is for its other uses.
            z = None if atom is None else inside_pos(argument)
            pieces = self._pieces(Piece(affine if z is None else self._affine(z), sources).at(sign))
            self._largest([*pieces, Piece(Affine(affine.size))], cost)

    def _without_mean(self, residual: Piece, cost: Cost) -> Piece:
        """‖r − mean(r)‖² is the least ‖r − t‖², in which no row reads the others."""
        affine = residual.affine
        shared = [p for p in affine.picks if type(p.leaf) is Image and p.leaf.size == 1]
        is_square = (
            np.ndim(cost.square) == 0 and cost.square > 0 and np.all(cost.steepest == np.inf)
        )
        if len(shared) != 1 or np.ndim(uniform(shared[0].weight)) or not is_square:
            return residual
        if not (self._is_shared(affine) and sums_to_zero(affine)):
            return residual
        own = replace(residual, affine=without(affine, shared[0]))
        return own.plus(self._below(self._new_level(), affine.size))

    def _charge(self, slack: Pick, cost: Cost, sources: tuple[Pick, ...]) -> None:
        require(not any(slack.leaf is variable for variable, _, _ in self.found.slacks))
        k, size = slack.weight, slack.leaf.size
        sources = tuple(source.scaled(1 / k) for source in sources) if np.any(cost.square) else ()
        cost = Cost(k * cost.linear, k**2 * cost.square, k * cost.steepest, sources)
        before = self.costs.get(slack.leaf.id)
        self.costs[slack.leaf.id] = cost.plus(before) if before else cost
        if np.any(cost.linear):
            self.bounds[slack.leaf.id].append((None, Piece(Affine(size))))

    def _eliminate(self, slack: cp.Variable) -> None:
        """Entries that the same constraints bound are taken together."""
        cost, bounds = self.costs.get(slack.id, Cost()), self.bounds[slack.id]
        _, linear = self.found.weights.pop(id(slack), (slack, np.zeros(slack.size)))
        require(not (np.any(cost.linear) and linear.any()))
        cost = replace(cost, linear=uniform(cost.linear + linear))
        patterns = np.zeros(slack.size, dtype=np.int64)
        for number, (positions, _) in enumerate(bounds):
            patterns[slice(None) if positions is None else positions] += 1 << number
        for pattern in np.unique(uniform(patterns)):
            entries = np.flatnonzero(patterns == pattern)
            chosen = None if len(entries) == slack.size else entries
            pieces = [
                piece.at(Pick(None, chosen if positions is None else _places(entries, positions)))
                for number, (positions, piece) in enumerate(bounds)
                if pattern >> number & 1
            ]
            require(pieces)
            sources = tuple(s if chosen is None else s.selected(chosen) for s in cost.sources)
            largest = self._largest(pieces, replace(cost.selected(entries), sources=sources))
            self.found.slacks.append((slack, slice(None) if chosen is None else chosen, largest))
            for cap in self.caps[slack.id]:
                self._cap(pieces, largest, cap.at(Pick(None, chosen)))

    def _cap(self, pieces: list[Piece], largest: list[Affine], cap: Piece) -> None:
        """The best slack is the least, so a cap only bounds what that is the largest of."""
        floors = (each.constant for each in largest if not each.leaves())
        require(all(np.all(floor + cap.affine.constant <= 0) for floor in floors))
        for piece in pieces:
            if piece.affine.leaves():
                self._rows(LossRows(piece.plus(cap), 0.0, np.inf))

    def _largest(self, pieces: list[Piece], cost: Cost) -> list[Affine]:
        """Add the least cost of any ξ ≥ the pieces. Returns the functions whose largest is ξ.

        It is a base p₀ plus a hinge for each kink. Pieces that have no order are tied instead.
        """
        size, linear, square = pieces[0].affine.size, cost.linear, cost.square
        varying = [piece for piece in pieces if piece.affine.leaves()]
        floors = [piece for piece in pieces if not piece.affine.leaves()]
        if floors and not np.any(square) and self._are_idle(floors, varying):
            self.found.fixed += [(source, 0.0) for floor in floors for source in floor.sources]
            floors = []
        vertex = np.where(square > 0, -np.divide(linear, 2 * square), -np.inf)
        if not floors:  # a slack of weight 0 may rest anywhere
            vertex = np.where((square == 0) & (linear == 0), 0.0, vertex)
        if floors or np.any(square):
            base = _highest(floors, vertex, size)
            floor = base.affine.constant
            require(np.isfinite(floor).all())
            require(np.isinf(cost.steepest).all() or not (np.any(floor) or np.any(linear)))
            slope = np.where(floor == vertex, 0.0, linear + 2 * square * floor)
            self.found.constant += float(spread(square * floor**2, size).sum())
            self.found.fixed += [(source, 2 * square * floor) for source in cost.sources]
        else:
            base, slope = varying.pop(), linear
        require(np.all(slope >= 0))
        self.found.add_base(base, linear, slope)

        excesses = [self._cancelled(piece.minus(base)) for piece in varying]
        affines, first = [excess.affine for excess in excesses], len(self.found.blocks)
        inner: list[int | None] | None = None
        if is_local := any(self._is_local(leaf) for each in affines for leaf in each.leaves()):
            inner = [None] * len(affines)
        elif all(map(self._is_shared, affines)):
            inner = neighbours(affines)
        require(inner is not None or self.takes_ties)
        require(not np.any(square) or inner == [None] * len(excesses))
        for k, (piece, excess) in enumerate(zip(varying, excesses, strict=True)):
            if inner and (j := inner[k]) is not None and np.any(slope):
                self._rows(LossRows(piece.minus(varying[j]), 0.0, slope))
            elif np.any(slope):
                tied = len(excesses) if inner is None and k == 0 else 0
                self._rows(LossRows(excess, 0.0, slope, tied=tied))
            if np.any(square):
                residual = replace(excess, sources=piece.sources + cost.sources)
                upper = np.where(square > 0, cost.steepest, 0.0)
                self._rows(LossRows(residual, 0.0, upper, _softness(cost)))
        if is_local and len(affines) > 1 and len(self.found.blocks) > first:
            self.pairs.append(list(range(first, len(self.found.blocks))))
        return [piece.affine for piece in (base, *varying)]

    def _are_idle(self, floors: list[Piece], varying: list[Piece]) -> bool:
        """As 0 is under r and −r. Without them there is one hinge, which is easier to convolve."""
        if len(varying) != 2 or not any(map(self._is_local, varying[0].affine.leaves())):
            return False
        total = varying[0].plus(varying[1]).affine
        is_constant = not (total.products or any(np.any(pick.weight) for pick in total.picks))
        return is_constant and all(np.all(2 * f.affine.constant <= total.constant) for f in floors)

    def _cancelled(self, piece: Piece) -> Piece:
        """With r for logistic(r) − logistic(−r), which is how a loss for either label differs."""
        picks = self._long_picks(piece.affine)
        if [(type(pick.leaf), pick.index is None) for pick in picks] != 2 * [(cp.logistic, True)]:
            return piece
        first, second = (self._affine(pick.leaf.args[0]) for pick in picks)
        total = Affine.total(first.size, [first, second])
        require(not np.any(picks[0].weight + picks[1].weight))
        require((constant := self._constant(total)) is not None and not np.any(constant))
        rest = without(without(piece.affine, picks[0]), picks[1])
        return Piece(rest, piece.sources).plus(Piece(at(first, picks[0])))

    def _constant(self, affine: Affine) -> Entries | None:
        return constant_of(affine) if self._is_shared(affine) else None

    def _rows(self, block: LossRows) -> None:
        affine = block.residual.affine
        require(affine.leaves() and not self._long_picks(affine))
        require(np.all(block.lower <= block.upper) and np.all(block.softness >= 0))
        self.found.blocks.append(block)


def _sign(atom: Any) -> float:
    """That which makes it convex."""
    return -1.0 if type(atom) in (cp.minimum, cp.min) else 1.0


def _shares(atom: Any) -> list[tuple[Pick, ...]]:
    """Each argument's variable in the dual of `maximum`. One has none: a constant, or the last."""
    order = sharing_order(atom)
    places = numbered((atom.size, len(order) - 1)).T if len(order) > 2 else [None]
    shares = {k: (Pick(atom, own, _sign(atom)),) for k, own in zip(order, places, strict=False)}
    return [shares.get(k, ()) for k in range(len(order))]


def _along_axis(atom: Any) -> Indices:
    """The entries of the argument, with a column for each entry of the atom."""
    numbers = numbered(atom.args[0].shape)
    require(numbers.ndim == 2 and atom.size > 1 and numbers.size <= MOST_BOUNDS * atom.size)
    return numbers if atom.axis in (0, -2) else numbers.T


def _places(entries: Indices, among: Indices) -> Indices | None:
    """Where each entry is among the others. None stands for all in order, and takes no memory."""
    if np.array_equal(entries, among):
        return None
    places = np.empty(among.max() + 1, dtype=np.intp)
    places[among] = np.arange(len(among))
    return places[entries]


def _softness(cost: Cost) -> Entries:
    return np.where(cost.square > 0, np.divide(0.5, cost.square), 0.0)


def _highest(floors: list[Piece], vertex: Entries, size: int) -> Piece:
    """The largest constant in each row. Its multiplier goes to the first piece that states it."""
    levels = np.array(np.broadcast_arrays(*(floor.affine.constant for floor in floors), vertex))
    first = levels.argmax(axis=0)
    sources = (s.scaled(uniform(first == k)) for k, f in enumerate(floors) for s in f.sources)
    return Piece(Affine(size, uniform(levels.max(axis=0))), tuple(sources))
