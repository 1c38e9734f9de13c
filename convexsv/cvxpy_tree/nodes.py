"""Traversal of CVXPY expression trees, and simple tests of their nodes."""

from collections.abc import Container, Hashable, Iterable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np

from convexsv.arrays import Array
from convexsv.cvxpy_tree.atoms import INDEXING

Shape = tuple[int, ...]

_NODES: WeakKeyDictionary[cp.Problem, list[Any]] = WeakKeyDictionary()


def roots_of(problem: cp.Problem) -> list[cp.Expression]:
    """The objective's expression, then the arguments of each constraint."""
    return [problem.objective.expr, *(arg for c in problem.constraints for arg in c.args)]


def children_first(
    roots: Iterable[cp.Expression], skip: Container[int] = ()
) -> Iterator[cp.Expression]:
    """Every node that holds a variable, once, after its arguments. `skip` holds `id`s of nodes."""
    seen: set[int] = set()
    stack = [(root, False) for root in roots]
    while stack:
        node, finished = stack.pop()
        if finished:
            yield node
        elif id(node) not in seen and id(node) not in skip and not node.is_constant():
            seen.add(id(node))
            stack.append((node, True))
            stack += [(arg, False) for arg in node.args if isinstance(arg, cp.Expression)]


def every_node(root: Any, seen: set[int]) -> Iterator[Any]:
    """Each node of a problem or a part of one, constants too, unless its `id` has been `seen`.

    Children come before parents, so that CVXPY's recursive tests find their answers cached.
    """
    stack = [(root, False)]
    while stack:
        node, finished = stack.pop()
        if finished:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            if isinstance(node, cp.Problem):
                children = [node.objective, *node.constraints]
            else:
                children = node.args
            stack += [(node, True), *((child, False) for child in children)]


def nodes_of(problem: cp.Problem) -> list[Any]:
    """`every_node` of its objective and constraints. The tree is walked only once."""
    if problem not in _NODES:
        _NODES[problem] = list(every_node(problem, set()))[:-1]
    return _NODES[problem]


def holds_any(problem: cp.Problem, kinds: Iterable[type]) -> bool:
    return not set(kinds).isdisjoint(map(type, nodes_of(problem)))


def is_variable(node: cp.Expression) -> bool:
    """Whether it is a variable, or some entries of one."""
    return isinstance(node.args[0] if type(node) in INDEXING else node, cp.Variable)


def fingerprint(expression: cp.Expression) -> Hashable:
    """Equal for two expressions that apply the same atoms to the same leaves."""
    if not expression.args:
        return id(expression)
    arguments = tuple(fingerprint(arg) for arg in expression.args)
    return type(expression).__name__, repr(expression.get_data()), arguments


def filled(value: Array, shape: Shape) -> Array:
    """Broadcast to the shape. CVXPY lets one entry have any number of axes."""
    return np.broadcast_to(np.squeeze(value) if np.size(value) == 1 else value, shape)


def attributes_of(variable: cp.Variable) -> set[str]:
    stated = variable.attributes.items()
    return {name for name, value in stated if value is not None and value is not False}


def has_symmetric_values(leaf: cp.Expression) -> bool:
    return any(leaf.attributes[name] for name in ("symmetric", "PSD", "NSD", "diag"))


def sense(problem: cp.Problem) -> int:
    """The sign that makes the objective one to minimise."""
    return 1 if isinstance(problem.objective, cp.Minimize) else -1
