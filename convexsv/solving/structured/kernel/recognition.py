"""A model that sees its samples only through their norms and their products with a few vectors."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array, Mask, Named
from convexsv.backends.stopping import Overdue
from convexsv.certificates.pair import Pair, pair_of
from convexsv.cvxpy_tree.distances import with_expanded_distances
from convexsv.errors import InputError
from convexsv.kernels.gram import Gram
from convexsv.model.arguments import SAMPLES
from convexsv.model.formulation import Formulation
from convexsv.solving.solver import Refusal
from convexsv.solving.structured.kernel.opaque import only_multiplies
from convexsv.solving.structured.kernel.parts import Part
from convexsv.solving.structured.kernel.primal import Primal
from convexsv.solving.structured.kernel.stand_in import STRETCH, StandIn
from convexsv.solving.structured.kernel.vectors import Tracer
from convexsv.solving.structured.recognition.affine import Unrecognised, require
from convexsv.solving.structured.tall.terms import Obstacle

# The most entries of a variable that all the rows share, such as a plane in further data.
_LONGEST_SHARED = 200
_NO_LOSS = "is not a hinge, squared or Huber loss, nor a linear constraint, on each sample"
_OTHER_SHAPE = (
    "it was not recognised as a multiple of ‖w‖² plus losses on samples, "
    "or on combinations of samples that are nearly all short"
)
OTHER_USES = Refusal("it uses more of the samples than their norms and their products with w")


def read(
    formulation: Formulation, arguments: Named, diagonal: Array, deadline: float
) -> "KernelModel | Refusal":
    """`arguments` are checked, and lack X. `diagonal` holds each k(x, x). It may be Overdue."""
    stand_in = StandIn(diagonal, arguments)
    pair = pair_of(formulation, arguments | {SAMPLES.name: stand_in.X})
    cause = _OTHER_SHAPE
    with suppress(InputError), np.errstate(all="ignore"):  # another route names a model's faults
        for expands in (False, True):
            limit = stand_in.width + 1
            while limit <= _LONGEST_SHARED:
                try:
                    return KernelModel(pair, stand_in, limit, expands, deadline)
                except Obstacle as obstacle:
                    if not limit < obstacle.size < len(diagonal):
                        cause = f"{obstacle.what} {_NO_LOSS}"
                        break
                    limit = obstacle.size
                except Unrecognised as error:
                    cause = str(error) or _OTHER_SHAPE
                    break
    return Refusal(cause)


class KernelModel:
    """It was read on a stand-in, so it serves every kernel with the same k(x, x)."""

    def __init__(
        self, pair: Pair, stand_in: StandIn, limit: int, expands: bool, deadline: float
    ) -> None:
        self.pair, self.stand_in, self._limit, self._expands = pair, stand_in, limit, expands
        self.primal = primal = self._primal(pair.primal)
        self.vectors = Tracer(primal, stand_in, partial(self._on_probe, deadline)).vectors()
        require(self.vectors)
        self.constant = float(self._constants(primal, stand_in.X)[-1])
        self.is_scalar = np.ones(primal.layout.size, dtype=bool)
        for vector in self.vectors:
            self.is_scalar[vector.columns] = False
        # A constraint on the scalars alone, such as ρ ≥ 0, mostly holds by itself.
        of_vectors = np.hstack([primal.M[:, ~self.is_scalar], primal.squares])
        self.is_optional: Mask = ~np.asarray(of_vectors.any(axis=1))
        self.is_optional[: primal.first_short] = False
        self._relaxed = self._parts(~self.is_optional)
        # Whether the model is known to be the same on other samples with these norms.
        self.is_confirmed = pair.is_proved

    def _primal(self, problem: cp.Problem, wide: Sequence[int] = ()) -> Primal:
        expanded = with_expanded_distances(problem) if self._expands else problem
        return Primal(expanded, self._limit, wide)

    def _on_probe(self, deadline: float, X: Array, wide: Sequence[int]) -> Primal:
        if time.monotonic() > deadline:
            raise Overdue
        with suppress(InputError, Obstacle):
            return self._primal(self._pair_on(X).primal, wide)
        raise Unrecognised

    def _pair_on(self, X: Array) -> Pair:
        return pair_of(self.pair.model, self.pair.given | {SAMPLES.name: X})

    def _parts(self, is_kept: Mask) -> list[Part]:
        primal, scalars = self.primal, np.flatnonzero(self.is_scalar)
        if len(self.vectors) == 1:
            return [Part(primal, self.vectors[0], np.flatnonzero(is_kept), scalars)]
        rows = np.array([vector.shares != 0 for vector in self.vectors])
        reads = primal.M[:, scalars] != 0
        # A row of scalars alone goes with the vector whose rows read them.
        rows |= is_kept & ~rows.any(axis=0) & (rows @ reads @ reads.T)
        holds = rows @ reads
        require((rows.sum(axis=0) == is_kept).all() and (holds.sum(axis=0) == 1).all())
        return [
            Part(primal, vector, np.flatnonzero(own), scalars[held])
            for vector, own, held in zip(self.vectors, rows, holds, strict=True)
        ]

    def attempts(self) -> Iterator[list[Part]]:
        """The independent parts without the optional constraints, and then with them."""
        yield self._relaxed
        if self.is_optional.any() and self._whole:
            yield self._whole

    @property
    def has_whole(self) -> bool:
        """Whether some attempt has all the constraints."""
        return not self.is_optional.any() or self._whole is not None

    @cached_property
    def _whole(self) -> list[Part] | None:
        with suppress(Unrecognised), np.errstate(all="ignore"):
            return self._parts(np.ones(len(self.primal.h), dtype=bool))
        return None

    def on(self, pair: Pair) -> Primal | None:
        """The primal of a pair with other samples of the same norms, if it is the same model.

        It is not if the model uses them in another way too, as one does that weighs each sample by
        its distance from a mean.
        """
        other, X = self._alike(pair), pair.given[SAMPLES.name]
        if other and self._has_constants(self._constants(other, X), self.of_centres(X)):
            return other
        return None

    def ignores_distances(self) -> bool:
        """Whether the model is also the same on tightly clustered samples, and on far ones.

        A weight that is clipped, counts neighbours or marks outliers can be constant on the
        stand-in and in the solution's span, though not in the feature space. It varies on these.
        """
        if only_multiplies(self.pair.model.primal, self.pair.given):
            return True
        constants, extremes = [], self.stand_in.extremes()
        for X in extremes:
            if not (other := self._alike(self._pair_on(X))):
                return False
            constants.append(self._constants(other, X))
        # The constants may hold the squared norms, which lie this far from one to the other.
        (low, high), share = constants, 1 / (STRETCH**2 + 1)
        return self._has_constants(low + share * (high - low), share * self.of_centres(extremes[1]))

    def _constants(self, primal: Primal, X: Array) -> Array:
        """Those of the rows, and that of the objective but for the centres' part."""
        return np.append(primal.h, primal.constant - self.of_centres(X))

    @property
    def has_centres(self) -> bool:
        """In the solution's span they have other lengths, and so the objective another value."""
        return any(vector.centres for vector in self.vectors)

    def of_centres(self, samples: Array | Gram) -> float:
        """What the terms ½P‖w − centre‖² are at w = 0, on these samples."""

        def square(c: Array) -> float:
            if isinstance(samples, Gram):
                return float(c @ samples.times(c, exact=False)[0])
            return float(np.sum((c @ samples) ** 2))

        return sum(P * square(c) / 2 for vector in self.vectors for P, c in vector.centres)

    def _has_constants(self, constants: Array, of_centres: float) -> bool:
        """A centre is a sum in which terms cancel, so its square has fewer digits than the rest."""
        of_centres = max(of_centres, abs(self.primal.constant - self.constant))
        size = np.append(np.zeros(len(self.primal.h)), 100 * of_centres) + abs(self.primal.h).max()
        return _agree(constants, np.append(self.primal.h, self.constant), size)

    def _alike(self, pair: Pair) -> Primal | None:
        """The primal of a pair with other samples, if only its constants may differ."""
        X, mine = pair.given[SAMPLES.name], self.primal
        with suppress(InputError, Obstacle, Unrecognised), np.errstate(all="ignore"):
            other = self._primal(pair.primal)
            require(list(other.variables) == list(mine.variables))
            M = self.with_vectors(mine.M, [v.shares[:, None] * v.B.times(X) for v in self.vectors])
            if not _agree(other.M, M):  # as where samples cancel
                terms = [
                    abs(v.shares[:, None]) * v.B.magnitudes.times(abs(X)) for v in self.vectors
                ]
                require(_agree(other.M, M, self.with_vectors(abs(mine.M), terms)))
            P = self.with_vectors(
                mine.P, [mine.P[v.columns][:1].repeat(X.shape[1]) for v in self.vectors]
            )
            offsets = [0 * X[:, 0] if v.offsets is None else v.offsets for v in self.vectors]
            p = self.with_vectors(mine.p, [each @ X for each in offsets])
            sizes = self.with_vectors(abs(mine.p), [abs(each) @ abs(X) for each in offsets])
            require(_agree(other.P, P) and _agree(other.p, p, sizes))
            names = ("squares", "lower", "upper", "softness")
            require(all(_agree(getattr(other, name), getattr(mine, name)) for name in names))
            return other
        return None

    def with_vectors(self, theta: Array, vectors: Sequence[Array]) -> Array:
        """θ, or rows like it, with each vector's entries replaced by these, however many."""
        pieces, start = [], 0
        for vector, entries in zip(self.vectors, vectors, strict=True):
            pieces += [theta[..., start : vector.columns.start], entries]
            start = vector.columns.stop
        return np.concatenate([*pieces, theta[..., start:]], axis=-1)

    def point(self, theta: Array, vectors: list[Array]) -> Named:
        """The variables of θ by name, with these entries for the vectors."""
        theta, own = self.with_vectors(theta, vectors), {vector.name for vector in self.vectors}
        point, start, more = {}, 0, len(vectors[0]) - self.stand_in.width
        for name, variable in self.primal.variables.items():
            shape, size = variable.shape, variable.size + more * (name in own)
            shape = tuple(size if k > 1 else 1 for k in shape) if name in own else shape
            point[name] = theta[start : start + size].reshape(shape, order="F")[()]
            start += size
        return point


def _agree(a: Array, b: Array, size: Array | float | None = None) -> bool:
    """To rounding, against `size` or else against each entry."""
    if a.shape != b.shape:
        return False
    if (is_equal := a == b).all():
        return True
    size = np.minimum(abs(a), abs(b)) if size is None else np.maximum(size, abs(b))
    return bool(np.all(is_equal | (abs(a - b) <= 1e-12 * size)))
