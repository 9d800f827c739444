"""Specialises untyped IR for one signature, by abstract interpretation over terms, and emits typed IR."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NoReturn, cast

from kernelyard.tasks.analyze import calls, cases, deferral, library, recovery
from kernelyard.tasks.analyze.constants import as_mixed_in, lift
from kernelyard.tasks.analyze.control import ControlBuilder
from kernelyard.tasks.analyze.namedtuples import refuse_own_operators
from kernelyard.tasks.analyze.places import root_of
from kernelyard.tasks.analyze.specialize import Specialization, Specializer
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Closure,
    Conflict,
    ConflictType,
    Either,
    ExceptionObject,
    Generator,
    Instance,
    Maybe,
    Method,
    Packed,
    Static,
    Term,
    Tuple,
    Union,
    Wide,
    assemble,
    class_of,
    described_by,
    flatten,
    heap_lists,
    holds,
    is_long_constant,
    join,
    type_of,
)
from kernelyard.tasks.analyze.terms.transient import rewinder
from kernelyard.tasks.analyze.terms.unions import given_case, substituted, unions_in
from kernelyard.tasks.analyze.visibility import Orders
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.untyped import APPLY
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Constant, Procedure, Region, Statement, Value
from kernelyard.tasks.ir.operations import tables
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model import limit_errors
from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.model.functions import Callee, Shipped, UserException
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import Type
from kernelyard.tasks.resolve.limits import MAX_CALL_DEPTH

_Arguments = Callable[[Sequence[Term]], Sequence[Term]]
_Use = Callable[[Sequence[Term]], Term]

_MAX_INLINE_DEPTH = 8
#: How often one operation may be analysed, for the combinations of its operands' types.
_MAX_CASES = 1024
_ESCAPING_CLOSURE = "this keeps a function while a variable that it reads may yet change"
_ESCAPING_HINT = "pass the variable as an argument"
_UNDECIDED = "the type of a variable depends on whether a loop runs, and it does not"


class Undecided(CompileError):
    """A lowering has converted an argument, as from a list to an array, and the result would be a union.

    `retry` is given a function that calls the lowering again with another term for that argument.
    """

    def __init__(self, message: str, term: Term, retry: Callable[[Callable[[Term], Term]], Term]) -> None:
        super().__init__(message)
        self.term, self.retry = term, retry


@dataclass
class Frame:
    """One function being analysed."""

    #: Tells it from every other use of the same function in this job.
    path: tuple[Hashable, ...]
    #: The call that it is inlined at.
    caller: Site | None = None
    #: Whether the kernel's author wrote it. Library code is attributed to the author's call of it.
    authored: bool = True
    terms: dict[Value, Term] = field(default_factory=dict)
    arguments: Sequence[Term] = ()
    statement: Statement | None = None
    #: Whether any of its terms is an `Either`.
    has_either: bool = False
    #: The values that may be left as `Wide` terms.
    intermediates: Collection[Value] = ()
    #: The analysis's `context` at the call.
    context: Hashable = None


class Analysis(ControlBuilder):
    def __init__(
        self, units: Mapping[str, Unit], group: Group, orders: Orders, refused: Collection[Hashable] = ()
    ) -> None:
        super().__init__(group)
        self.units, self.group, self.orders = units, group, orders
        self.tables = tables(group)
        self.lowerings = self.tables.lowerings
        #: What a dialect makes of the operands of each of the author's statements, if it changes them.
        self._adapt_operands = self.lowerings.get((Statement, "operands"))
        #: How the body of one of the author's functions is analysed, which a dialect may change.
        self._run_authors = self.lowerings.get((Procedure, "body"), self.run)
        #: What a dialect hands down from a call to its callee, which is specialised on it.
        self.context: Hashable = None
        self.lists = heap_lists.get()
        #: The code that an earlier attempt refused, by `Site.place`. It gives poison.
        self.refused = refused
        #: The bodies of the loops whose first iteration was peeled.
        self.peeled: set[Region] = set()
        self.specializer = Specializer(self, (self.tables, orders, self.lists.modes), units)
        self.frame = Frame(())
        self.inlining: list[Procedure] = []
        #: How many copies of this code there are, for the cases of the unions that are being split.
        self.copies = 1
        #: The tags of the unions whose type the author has asked for, perhaps to keep one case away from some code.
        self.inspected: set[Value] = set()

    @property
    def label(self) -> str:
        """What the author called the thing being analysed."""
        return self.site.label if self.site else ""

    @property
    def in_authors_code(self) -> bool:
        return self.frame.authored

    @property
    def place(self) -> Hashable:
        return (*self.frame.path, self.frame.statement)

    @contextmanager
    def unrolled_copy(self, which: Hashable) -> Iterator[None]:
        """For code that is analysed several times at one place, so that its loops and lists have their own types."""
        frame, path = self.frame, self.frame.path
        frame.path = (self.place, which)
        try:
            yield
        finally:
            frame.path = path

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes back all that is built from here on, with its `return`s, `break`s and `continue`s."""
        mark, site, frame, statement = self.mark(), self.site, self.frame, self.frame.statement
        exits = [(found, len(found)) for found in (self.returns, *self.loops[-1:])]

        def take_back() -> None:
            self.undo(mark)
            self.site, frame.statement = site, statement
            for found, count in exits:
                del found[count:]

        return take_back

    # Statements

    def run(self, region: Region, params: Sequence[Term] = ()) -> Sequence[Term]:
        """Analyse a region, and return what it yields."""
        frame = self.frame
        terms, caller = frame.terms, frame.caller
        terms.update(zip(region.params, params, strict=True))
        for statement in region.body:
            frame.statement = statement
            if frame.authored and (site := statement.site) is not None:
                self.site = site if caller is None else site.called_from(caller)
            args = [lift(arg.value) if type(arg) is Constant else terms[arg] for arg in statement.args]
            if self.lists.outdated:
                args = [self.lists.refreshed(arg) for arg in args]
            if self.refused and (poisoned := recovery.skip(statement, args, self)) is not None:
                terms.update(zip(statement.results, poisoned, strict=True))
                continue
            if frame.authored:
                args = self._adapt_operands(args) if self._adapt_operands else args
                self.specializer.current.seen.append((statement, args))
            if frame.has_either:
                if statement.op is APPLY and any(isinstance(arg, Either) for arg in args):
                    terms[statement.result] = self._apply_to_either(statement.detail, [*map(self.computed, args)])
                    continue
                args = [self._decided(arg) for arg in args]
            if statement.op is flow.YIELD:
                return args
            results = self.lowerings[statement.op](statement, *args)
            if isinstance(results, Term):
                terms[statement.results[0]] = results
            else:
                terms.update(zip(statement.results, results, strict=True))
        raise AssertionError("a region has no terminator")

    def computed(self, term: Term) -> Term:
        """A term that is not a `Wide` one."""
        computed: Term = self.lowerings[Wide, "__index__"](term) if type(term) is Wide else term
        return computed

    def _decided(self, term: Term) -> Term:
        if not isinstance(term, Either):
            return term
        flow.check(term.ran, BeyondTypes, _UNDECIDED)
        return term.after

    def _apply_to_either(self, function: object, args: Sequence[Term]) -> Term:
        """An operator often gives one type for both, as `row - total` does for a number and for a row."""
        ran = next(arg.ran for arg in args if isinstance(arg, Either))
        results: list[Term] = []

        def side(after: bool) -> Term:
            chosen = [(a.after if after else a.before) if isinstance(a, Either) and a.ran is ran else a for a in args]
            mark = self.mark()
            try:
                results.append(self.apply(function, *map(self._decided, chosen)))
                if not isinstance(join(type_of(results[0]), type_of(results[-1])), ConflictType):
                    return results[-1]
            except CompileError:
                if after:
                    raise
            self.undo(mark)
            flow.fail(BeyondTypes, _UNDECIDED)

        return self.branch(ran, partial(side, True), partial(side, False))

    def _run_in(self, frame: Frame, procedure: Procedure, params: Sequence[Term]) -> None:
        frame.intermediates = deferral.intermediates(procedure)
        pairs = zip(params, procedure.region.params, strict=True)
        params = [term if param in frame.intermediates else self.computed(term) for term, param in pairs]
        outer, self.frame, frame.arguments, frame.context = self.frame, frame, params, self.context
        context = self.context
        try:
            (self._run_authors if frame.authored else self.run)(procedure.region, params)
        finally:
            self.frame, self.context = outer, context

    # Built-in functions

    def apply(self, function: object, /, *args: Term, **keywords: Term) -> Term:
        """Do what a function of Python or NumPy does."""
        lowering = self.lowerings.get(function)
        if lowering is None:
            raise CompileError(
                f"`{self.label}` is not supported",
                "write it with loops, or with other functions of NumPy",
            )
        for arg in args:
            if type(arg) is Tuple or type(arg) is Maybe:
                refuse_own_operators(function, arg)
        return self.lower(lowering, args, keywords)

    def lower(self, lowering: Callable[..., Term], args: Sequence[Term], keywords: Mapping[str, Term]) -> Term:
        """Call a lowering, once for each type that its arguments may have."""
        everything = [*args, *keywords.values()] if keywords else args

        def again(terms: Sequence[Term]) -> Term:
            return self.lower(lowering, terms[: len(args)], dict(zip(keywords, terms[len(args) :], strict=True)))

        for position, term in enumerate(() if hasattr(lowering, "takes_anything") else everything):
            if type(term) is Union and not cases.is_taken_whole(term, lowering):
                return self.split(term, everything, again)
            if type(term) is Maybe or type(term) is Conflict or type(term) is Packed:

                def retry(narrowed: Term, position: int = position) -> Term:
                    return again([*everything[:position], narrowed, *everything[position + 1 :]])

                if type(term) is not Packed:
                    return self.narrow(term, retry)
                result: Term | None = self.lowerings[Packed, "__stand_in__"](term, lowering, position, retry)
                if result is not None:
                    return result
        mark, site = self.mark(), self.site
        try:
            return lowering(*args, **keywords)
        except TypeError:
            self._explain_mismatch(lowering, args, keywords)
            raise
        except CompileError as refusal:
            if (otherwise := self._by_cases(refusal, everything, again)) is None:
                raise
            refusal.site = refusal.site or self.site
            self.undo(mark)
            self.site = site
            with suppress(CompileError):
                return otherwise()
            raise

    def _by_cases(self, refusal: CompileError, terms: Sequence[Term], use: _Use) -> Callable[[], Term] | None:
        """Another way to try, if a lowering may have refused these terms only for a union or an enum in them."""
        if isinstance(refusal, Undecided) and any(holds(term, lambda part: part is refusal.term) for term in terms):
            return lambda: refusal.retry(
                lambda new: use([substituted(t, lambda part: new if part is refusal.term else part) for t in terms])
            )
        if (plain := [substituted(term, as_mixed_in) for term in terms]) != list(terms):
            return partial(use, plain)
        union = next(unions_in(terms), None)
        return None if union is None else partial(self.split, union, terms, use)

    def split(
        self,
        union: Union,
        terms: Sequence[Term],
        use: _Use,
        error: type[Exception] = TypeError,
        principal: int | None = None,
    ) -> Term:
        """Call `use` for each case of a union, with what the terms are in that case."""
        rewind, results = rewinder(terms), list[Term]()

        def in_case(position: int) -> Term:
            rewind()
            with self.unrolled_copy(position):
                results.append(use([given_case(term, union.tag, position) for term in terms]))
            return results[-1]

        if (copies := self.copies) * len(union.cases) > _MAX_CASES:
            raise CompileError(
                f"the values that `{self.label}` is given have more than {_MAX_CASES} combinations of types",
                "convert them, with `float` or `np.float64` for example",
            )
        self.copies *= len(union.cases)
        try:
            result = cases.split(self, union, in_case, error, principal, strict=union.tag not in self.inspected)
        finally:
            self.copies = copies
        if self.in_authors_code and cases.tell_apart(results):
            self.inspected.add(union.tag)
        return result

    def _explain_mismatch(
        self, lowering: Callable[..., Term], args: Sequence[Term], keywords: Mapping[str, Term]
    ) -> None:
        signature = inspect.signature(lowering)
        try:
            signature.bind(*args, **keywords)
        except TypeError as error:
            unknown = next((name for name in keywords if name not in signature.parameters), None)
            problem = f"does not support the keyword `{unknown}`" if unknown else f"is not supported like this: {error}"
            raise CompileError(f"`{self.label}` {problem}") from None

    def narrow(self, term: Term, use: Callable[[Term], Term], error: type[Exception] = TypeError) -> Term:
        """Call `use` once for each type of an optional term. What cannot take None raises, as in Python."""
        if isinstance(term, Conflict):
            raise CompileError(
                f"this value is {type_of(term)}, depending on the path that led here",
                "give each its own variable, or convert one of them",
            )
        if not isinstance(term, Maybe):
            return use(term)

        def absent() -> Term:
            mark, site = self.mark(), self.site
            try:
                return use(NOTHING)
            except CompileError:
                self.undo(mark)
                self.site = site
                flow.fail(error, f"'NoneType' object does not support {self.label}".replace("{", "").replace("}", ""))

        return self.branch(term.present, lambda: self.narrow(term.term, use, error), absent)

    def each_type(self, term: Term, use: Callable[[Term], Term], error: type[Exception] = TypeError) -> Term:
        """As `narrow`, and for each case of a union too. `use` may not leave a loop or a function."""
        if isinstance(term, Union):
            return self.split(term, (term,), lambda terms: use(*terms), error)
        if isinstance(term, Maybe | Conflict):
            return self.narrow(term, lambda narrowed: self.each_type(narrowed, use, error), error)
        return use(term)

    # Calls

    def call(
        self, callee: Term, args: Sequence[Term], keywords: Mapping[str, Term], inline: bool | None = None
    ) -> Term:
        """`inline` overrules the choice that is otherwise made by the size of the function."""
        if isinstance(callee, Method):
            return self.lower(callee.lowering, [*callee.items, *args], keywords)
        if isinstance(callee, Closure):
            procedure = callee.procedure
            names = procedure.parameters.defaulted
            captured = callee.items[: len(callee.items) - len(names)]
            defaults = dict(zip(names, callee.items[len(captured) :], strict=True))
            result = self._invoke(
                procedure,
                procedure,
                [*captured, *calls.bind(procedure, args, keywords, defaults.get, self.label)],
                inline,
            )
            if callee.changing and holds(result, lambda term: isinstance(term, Closure) and bool(term.items)):
                if not isinstance(result, Generator):
                    raise CompileError(_ESCAPING_CLOSURE, _ESCAPING_HINT)
                cells, resume = result.items
                return Generator((cells, replace(cast(Closure, resume), changing=True)), result.cls)
            return result
        if isinstance(callee, Maybe | Conflict | Union):
            return self.each_type(callee, lambda narrowed: self.call(narrowed, args, keywords))
        value = callee.value if isinstance(callee, Static) else None
        if class_of(callee) or described_by(value):
            return self.lower(self.lowerings[Instance, "__call__"], (callee, *args), keywords)
        if isinstance(value, Callee):
            unit = self.unit(value.key)
            return self._invoke(unit.key, unit.entry, self.bind(unit, args, keywords), inline)
        if isinstance(value, Shipped):
            return self.lower(partial(self.lowerings[Shipped], value), args, keywords)
        if isinstance(value, UserException) or (isinstance(value, type) and issubclass(value, BaseException)):
            if keywords:
                raise CompileError("an exception takes only positional arguments here")
            if isinstance(value, UserException) and value.module == limit_errors.__name__:
                value = getattr(limit_errors, value.name)
            if isinstance(value, UserException):
                return ExceptionObject(args, flow.ExceptionClass(value.module, value.name, value.base))
            return ExceptionObject(args, flow.ExceptionClass.of(value))
        if not callable(value):
            raise CompileError(f"{type_of(callee)} cannot be called")
        return self.apply(value, *args, **keywords)

    def unit(self, key: str) -> Unit:
        return self.units[key] if key in self.units else library.unit(key)

    def bind(self, unit: Unit, args: Sequence[Term], keywords: Mapping[str, Term]) -> list[Term]:
        def default(name: str) -> Term | None:
            return lift(unit.defaults[name]) if name in unit.defaults else None

        return calls.bind(unit.entry, args, keywords, default, self.label or unit.entry.name)

    def _invoke(self, identity: Hashable, procedure: Procedure, args: Sequence[Term], inline: bool | None) -> Term:
        counted = not library.contains(identity)
        if procedure.parameters.variadic:
            args = [substituted(arg, self.computed) for arg in args]
        self.specializer.depth += counted
        try:
            how = self._inline_or_call if inline is None else self._in_place if inline else self._call_shared
            return how(identity, procedure, args)
        finally:
            self.specializer.depth -= counted

    def _inline_or_call(self, identity: Hashable, procedure: Procedure, args: Sequence[Term]) -> Term:
        if library.contains(identity):
            if len(self.inlining) > MAX_CALL_DEPTH:
                raise CompileError(f"`{self.label}` is given too many items, or needs a constant here")
            inline = not calls.profile(procedure).returns_from_loop and not library.is_out_of_line(identity)
        else:
            inline = (
                len(self.inlining) < _MAX_INLINE_DEPTH
                and procedure not in self.inlining
                and calls.is_small(procedure, args, lambda key: self.unit(key).entry)
            )
        if not inline:
            return self._call_shared(identity, procedure, args)
        return self._in_place(identity, procedure, args)

    def _in_place(self, identity: Hashable, procedure: Procedure, args: Sequence[Term]) -> Term:
        self.specializer.note_depth()
        frame = Frame((self.place,), self.site, not library.contains(identity))
        self.inlining.append(procedure)
        checked = self.checked
        self.checked = self.group.checked if frame.authored else checked and not library.is_trusted(identity)
        try:
            return self.inline(lambda: self._run_in(frame, procedure, args))
        finally:
            self.inlining.pop()
            self.checked = checked

    def specialize(
        self, identity: Hashable, procedure: Procedure, types: tuple[Type, ...], complete: _Arguments = tuple
    ) -> Specialization:
        """`complete` turns the terms of these types into the procedure's arguments."""

        def build(terms: Sequence[Term]) -> None:
            self.site = None
            frame = Frame((root_of(identity, types),), None, not library.contains(identity))
            self._run_in(frame, procedure, complete(terms))

        outer = self.inlining, self.site, self.checked, self.speculative
        self.inlining, self.checked, self.speculative = [], self.group.checked, False
        try:
            return self.specializer.specialize(identity, procedure.name, types, build, self.context)
        except CompileError as error:
            error.site = error.site.called_from(outer[1]) if error.site else outer[1]
            raise
        finally:
            self.inlining, self.site, self.checked, self.speculative = outer

    def call_outlined(self, body: Region, terms: Sequence[Term]) -> Sequence[Term]:
        """Run a loop's body as a procedure of its own, compiled once for each set of types and captured constants.

        The constants matter to the answer: `squeeze` drops an axis only if its length is known to be one.
        """
        procedure, values = calls.as_procedure(body)
        captured = [self.frame.terms[value] for value in values]
        types = tuple(map(type_of, [*terms, *captured]))
        rows = [flatten(term, kind) for term, kind in zip([*terms, *captured], types, strict=True)]
        constants = tuple(tuple(v if type(v) is Constant else None for v in row) for row in rows[len(terms) :])

        def with_constants(params: Sequence[Term]) -> list[Term]:
            return [*params[: len(terms)], *map(_with_constants, params[len(terms) :], types[len(terms) :], constants)]

        site, self.site = self.site, self.frame.caller  # The author wrote no call here.
        try:
            made = self.specialize((body, constants), procedure, types, with_constants)
            results = self._emit_call(made, [leaf for row in rows for leaf in row])
        finally:
            self.site = site
        assert isinstance(results, Tuple)
        return results.items

    def _call_shared(self, identity: Hashable, procedure: Procedure, args: Sequence[Term]) -> Term:
        args = [*map(self.computed, args)]
        types = tuple(type_of(arg, literals=is_long_constant(arg)) for arg in args)
        try:
            made = self.specialize(identity, procedure, types)
        except CompileError:
            # It may need an argument's value: an axis, or a flag that keeps it away from some code.
            literal_types = tuple(type_of(arg, literals=True) for arg in args)
            if literal_types == types or self.specializer.is_open(identity):
                raise
            made = self.specialize(identity, procedure, types := literal_types)
        values = [leaf for arg, kind in zip(args, types, strict=True) for leaf in flatten(arg, kind)]
        return self._emit_call(made, values)

    def _emit_call(self, made: Specialization, values: Sequence[Value]) -> Term:
        results = self.append(flow.CALL, values, made.result.leaves if made.result else (), made.procedure)
        if made.result is None:
            self.terminate(flow.UNREACHABLE)
        return assemble(made.result, iter(results))


def _with_constants(term: Term, kind: Type, constants: Sequence[Value | None]) -> Term:
    leaves = zip(flatten(term, kind), constants, strict=True)
    return assemble(kind, (leaf if known is None else known for leaf, known in leaves))


def analysis() -> Analysis:
    """The analysis that a lowering runs in."""
    return cast(Analysis, current())


def apply(function: object, /, *args: Term, **keywords: Term) -> Term:
    return analysis().apply(function, *args, **keywords)


def refuse_operands(*terms: Term, hint: str | None = None) -> NoReturn:
    spelt = " and ".join(str(type_of(term)) for term in terms)
    raise CompileError(f"`{analysis().label}` is not supported for {spelt}", hint)


def is_fleeting(term: Term) -> bool:
    """Whether it holds a closure whose variables may yet change."""
    return holds(term, lambda inner: isinstance(inner, Closure) and inner.changing)


def refuse_escaping_closures(term: Term) -> None:
    if is_fleeting(term):
        raise CompileError(_ESCAPING_CLOSURE, _ESCAPING_HINT)
