"""Whether a user's functions take a sparse X, as a trial on a few samples shows.

NumPy does not always raise on a sparse array, so everything that they return is compared.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from convexsv.arrays import Array, Named, copied, dense
from convexsv.backends.threads import quietly
from convexsv.cvxpy_tree.evaluation import Point
from convexsv.cvxpy_tree.nodes import children_first, has_symmetric_values, roots_of
from convexsv.cvxpy_tree.variables import by_name
from convexsv.model.arguments import SAMPLES
from convexsv.model.calls import build, call, named_parameters
from convexsv.model.formulation import Formulation

X = SAMPLES.name
_RULES = ("recover", "complete", "polish", "describe", "decide", "unbounded", "gap_unit", "floor")


def is_same_on_sparse(formulation: Formulation, few: Named) -> bool:
    """`few` are checked arguments, with a small dense X."""
    if formulation.condition:
        return False
    try:
        with quietly():
            forms = few[X], sp.csr_array(few[X])
            both = zip(*(_outputs(formulation, few | {X: each}) for each in forms), strict=True)
            return all(a.shape == b.shape and _agree(a, b) for a, b in both)
    except Exception:  # of any kind, from functions that were not written for this
        return False


def _agree(a: Array, b: Array) -> bool:
    size = abs(a[np.isfinite(a)]).max(initial=0.0)
    return bool(np.allclose(a, b, rtol=1e-9, atol=1e-12 * size, equal_nan=True))


def _outputs(formulation: Formulation, arguments: Named) -> Iterator[Array]:
    """Every node of its problems at a random point, and what each rule makes of that point."""
    random, known = np.random.default_rng(0), dict[str, Any]()
    # A derived dual holds nothing but what the primal does.
    is_derived = getattr(formulation.dual, "__wrapped__", None) is formulation.primal
    for side in filter(None, [formulation.primal, None if is_derived else formulation.dual]):
        problem, point, values = build(side, arguments), Point(), dict[int, Any]()
        for name, variable in by_name(problem).items():
            value = random.uniform(1, 2, variable.shape)
            value = value @ value.mT if has_symmetric_values(variable) else value
            known[name] = point.values[variable.id] = value
        roots = roots_of(problem)
        yield from (dense(point.matrix(node, values)) for node in [*children_first(roots), *roots])
    for rule in filter(None, (getattr(formulation, name) for name in _RULES)):
        if X in named_parameters(rule):
            found = call(rule, known | copied(arguments))
            known |= found if isinstance(found, dict) else {}
            parts = found.values() if isinstance(found, dict) else [found]
            yield from (dense(len(part) if isinstance(part, str) else part) for part in parts)
