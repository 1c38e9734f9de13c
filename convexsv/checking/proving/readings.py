"""Both duals as symbols, read on one description of the arguments. This runs the user's code."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cvxpy as cp

from convexsv.arrays import Named
from convexsv.checking.proving.polynomials import UndecidedError
from convexsv.checking.proving.rewriting import Form, Step
from convexsv.checking.subject import Subject
from convexsv.cvxpy_tree.nodes import children_first, roots_of
from convexsv.model.arguments import Arguments, Fixed
from convexsv.model.calls import build, named_parameters
from convexsv.model.declarations import is_number
from convexsv.model.sampling import sample
from convexsv.printing import conditions
from convexsv.printing.confirmation import Confirmation
from convexsv.printing.extraction.runs import PrintJob, given, trace
from convexsv.printing.inputs import Inputs, descriptions
from convexsv.printing.printout import printout
from convexsv.printing.symbolic import functions as f
from convexsv.printing.symbolic.algebra import negate
from convexsv.printing.symbolic.calls import substitute
from convexsv.printing.symbolic.linear import is_call
from convexsv.printing.symbolic.programs import Program, Relation, Variable
from convexsv.printing.symbolic.terms import QUANTITY, Expr, Op, UnprintableError
from convexsv.printing.writing.typography import Unicode
from convexsv.printing.writing.writer import Writer


@dataclass(frozen=True)
class Readings:
    """The duals are stated as maximisations, with no names but the arguments' and variables'."""

    primal: Program
    yours: Program
    derived: list[Form]
    maximises: bool  # whether the user's does, as it is written
    recoveries: list[tuple[Form, list[Relation]]]  # the primal's variables, by each derived form
    job: PrintJob
    stated: list[Relation]  # by the primal and the declarations
    branches: list[Relation]  # further bounds on hyperparameters, for this form of the user's dual
    names: dict[Expr, Expr]  # for showing sizes and blocks as the two models name them

    @property
    def arguments(self) -> Arguments:
        return self.job.inputs.arguments

    @property
    def options(self) -> Named:
        """The arguments that are neither arrays nor numbers."""
        return {name: value for name, value in self.job.values.items() if not is_number(value)}

    @property
    def conditions(self) -> list[Relation]:
        return conditions.simplified([*self.stated, *self.branches])

    @property
    def is_flipped(self) -> bool:
        return self.maximises == self.primal.maximise

    def text(self, part: Expr | Relation) -> str:
        writer = Writer(Unicode(), frozenset(), "𝟏")
        if isinstance(part, Relation):
            return writer.relation(part.map(lambda side: substitute(side, self.names)))
        return writer(substitute(part, self.names))

    def sentence(self, step: Step) -> str:
        return step[0].format(*map(self.text, step[1:]))


def read(subject: Subject, at: Named | None = None) -> Readings:
    """Along the branches that the hyperparameters in `at` take, or else the defaults."""
    ours, theirs = _confirmed(subject, _values(subject, at or {}))
    steps, job = ours.reading.steps, ours.job
    assert steps is not None
    require_no_choices(ours)
    require_no_choices(theirs)
    _require_no_hidden_domain(build(subject.dual, theirs.job.values | theirs.reading.data))
    names: dict[Expr, Expr] = {}
    derived = [Form(_plain(steps.dual, "derived", names))]
    if reduced := steps.reduction:
        text = "minimise the Lagrangian over its squares at once, with the matrix {}"
        text += ", which must be positive definite" * (not reduced.is_definite)
        step = text, unfolded(reduced.matrix, "derived", names)
        derived.append(Form(_plain(reduced.dual, "derived", names), (step,)))
    stated = [c.map(lambda side: unfolded(side, "derived", names)) for c in ours.valid]
    stated = conditions.simplified([*stated, *_declared(subject.arguments, job)])
    for condition in stated:
        parts = [part for side in condition.sides for part in side.walk()]
        if not any(part.data in job.values or is_call(part, f.LENGTH) for part in parts):
            raise UndecidedError("the primal takes another form on other data")
    rules = steps.recovery, reduced.rules if reduced else []
    branches = []
    for condition in theirs.valid:
        own = condition.map(lambda side: unfolded(side, "yours", names))
        is_open = any(part.op is Op.GIVEN for side in own.sides for part in side.walk())
        if is_open and set(conditions.simplified([*stated, own])) != set(stated):
            left, right = own.sides
            is_bound = left.op is Op.GIVEN and left.data in job.free and right.op is Op.NUMBER
            if not is_bound or own.sign in "=≠":
                raise UndecidedError("the dual takes another form for other arguments")
            branches.append(own)
    return Readings(
        ours.reading.primal.map(lambda term: unfolded(term, "derived", {})),
        _plain(theirs.reading.primal, "yours", names),
        derived,
        theirs.reading.primal.maximise,
        [
            (form, [rule.map(lambda side: unfolded(side, "derived", {})) for rule in own])
            for form, own in zip(derived, rules, strict=False)
        ],
        job,
        stated,
        branches,
        _unambiguous(names),
    )


def cases(subject: Subject) -> list[Readings]:
    """One reading, or two if the user's dual changes its form at one value of a hyperparameter."""
    first = read(subject)
    if not first.branches:
        return [first]
    (branch, *others), (name, bound) = first.branches, (s.data for s in first.branches[0].sides)
    beyond = float(bound) + (1 if branch.sign in "<≤" else -1) * (abs(float(bound)) or 1) / 16
    if not others and not subject.up_to:
        second = read(subject, {name: beyond})
        opposite = Relation(branch.sides, f.OPPOSITE[branch.sign])
        if set(second.stated) == set(first.stated) and second.branches == [opposite]:
            return [first, second]
    raise UndecidedError(f"the dual takes another form for other values of {name}")


def require_no_choices(read: Confirmation) -> None:
    tape = trace(read.job, read.job.values | read.reading.data).tape
    if tape.has_lookups or tape.tests_entries:
        raise UndecidedError("a model makes choices that cannot be stated as conditions")


def _require_no_hidden_domain(problem: cp.Problem) -> None:
    """0·log x still confines x in CVXPY, but it leaves nothing in the symbols."""

    def restrictions(node: cp.Expression) -> int:
        return sum(bool(constraint.variables()) for constraint in node.domain)

    vanishing = [node for node in children_first(roots_of(problem)) if node.is_zero()]
    for node in children_first(vanishing):
        if node.args and restrictions(node) > sum(map(restrictions, node.args)):
            raise UndecidedError("the dual multiplies by zero a function that has a domain")


def _values(subject: Subject, at: Named) -> Named:
    """Of the arguments that are not arrays."""
    parameters = named_parameters(subject.formulation.primal)
    for name, parameter in named_parameters(subject.dual).items():
        if name not in parameters and name in subject.arguments.by_name:
            parameters[name] = parameter
    values = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    for a in (a for a in subject.arguments if a.name in parameters):
        if isinstance(a.source, Fixed) and not getattr(a.source.value, "ndim", 0):
            values[a.name] = a.source.value
        elif a.name in at and is_number(at[a.name]):
            values[a.name] = at[a.name]
        elif a.domain and not (is_number(values.get(a.name)) and values[a.name] in a.domain):
            values[a.name] = sample(Arguments({a.name: a}), {})[a.name]
        elif not a.domain and not is_number(values.get(a.name)):
            values.pop(a.name, None)
    return values


def _confirmed(subject: Subject, values: Named) -> tuple[Confirmation, Confirmation]:
    formulation = subject.formulation
    taken = named_parameters(formulation.primal) | named_parameters(subject.dual)
    names = tuple(a.name for a in subject.arguments if a.name in taken and a.name not in values)
    needed = Arguments({a.name: a for a in subject.arguments if a.name not in values or a.source})
    free = tuple(name for name, value in values.items() if is_number(value))
    tried, failure = list[Inputs](), ""
    for inputs in descriptions(needed, names):
        # A page may show three members of a list for any number of them, and a proof may not.
        is_example = inputs.has_fixed_classes or any(
            inputs == other.written_out() != other for other in tried
        )
        if inputs not in tried and not is_example:
            tried.append(inputs)
            job = PrintJob(formulation.primal, inputs, values, free, True, formulation.data)
            try:
                ours = printout(job, "", formulation.domains).confirmation
                job = replace(ours.job, model=subject.dual, with_dual=False)
                return ours, printout(job, "", formulation.domains).confirmation
            except UnprintableError as error:
                side = "primal" if job.with_dual else "dual"
                failure = failure or f"the {side} cannot be read as symbols: {error}"
    raise UndecidedError(failure)


def _declared(arguments: Arguments, job: PrintJob) -> Iterator[Relation]:
    for argument in arguments:
        if (domain := argument.domain) and argument.name in job.free:
            is_closed = domain.includes_low and not domain.low == 0 < job.values[argument.name]
            if math.isfinite(domain.low):
                yield given(argument.name, "≥" if is_closed else ">", domain.low)
            if math.isfinite(domain.high):
                yield given(argument.name, "≤" if domain.includes_high else "<", domain.high)
        elif isinstance(argument.source, Fixed) and job.free_values.get(argument.name, 0) > 0:
            yield given(argument.name, ">", 0)


def _plain(program: Program, side: str, names: dict[Expr, Expr]) -> Program:
    if any("diag" in variable.attributes for variable in program.variables):
        raise UndecidedError("there is no rule for a diagonal variable")
    objective = program.objective if program.maximise else negate(program.objective)
    variables = tuple(Variable(unfolded(v.term, side, names)) for v in program.variables)
    stated = Program(True, objective, variables, tuple(program.requirements()))
    return stated.map(lambda term: unfolded(term, side, names))


def unfolded(term: Expr, side: str, names: dict[Expr, Expr]) -> Expr:
    """A quantity that each model computes for itself is never taken for the other's."""
    if term.op is Op.NAMED:
        definition = unfolded(term.definition, side, names)
        names.setdefault(definition, Expr(Op.GIVEN, (), definition.shape, term.data))
        return definition
    args, shape = (tuple(unfolded(x, side, names) for x in xs) for xs in (term.args, term.shape))
    data = f"{term.data}_{side}" if term.kind == QUANTITY else term.data
    return replace(term, args=args, shape=shape, data=data)


def _unambiguous(names: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """A block's name would need its definition beside it, so only sizes and classes keep theirs."""
    plain = {
        term: name
        for term, name in names.items()
        if is_call(term, f.HEIGHT, f.WIDTH, f.DEPTH, f.COUNT)
        or (term.op is Op.SELECT and name.data.endswith(("_plus", "_minus")))
    }
    return {term: name for term, name in plain.items() if [*plain.values()].count(name) == 1}
