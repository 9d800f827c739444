"""Copy a loop's body into the plain form that the rest of this package reads. The loop itself stays as it is.

- Calls are inlined, and loops of a few known trips unrolled.
- `continue`, `break` and `return` become flags, so that a loop's body is left only at its end: see `Iteration`.
- Loads and stores become `read` and `write`, at an offset in bytes from a buffer that the loop does not change.
- What nearly always holds is assumed: the usual way of a branch, and that a moving index is not negative, clamped or
  wrapped around. A wrong guess costs only time, since the scalar loop then takes over.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from kernelyard.tasks.codegen.nests.operations import READ, WRITE, Unsuitable
from kernelyard.tasks.codegen.nests.speculation import Speculation, assume, is_safe_bet
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import OVERFLOWS
from kernelyard.tasks.dialects.array import ADVANCE, LOAD, PROTECT, STORE, WRITABLE, Access
from kernelyard.tasks.dialects.libm import with_vector_form
from kernelyard.tasks.ir.builder import counter, current
from kernelyard.tasks.ir.core import FALSE, TRUE, ZERO, Constant, Region, Statement, Unused, Value, integer, unused
from kernelyard.tasks.model.diagnostics import Site, subject_at
from kernelyard.tasks.model.types import BUFFER

_MAX_STATEMENTS = 600
_MAX_UNROLLED_TRIPS, _MAX_UNROLLED = 4, 160

#: The variables that say how control has left: the rest of the iteration, the loop, and the procedure.
_LEFT, _BROKE, _RETURNED = "left", "broke", "returned"
_FLAGS = _LEFT, _BROKE, _RETURNED

#: What a region yields, or None if it does not get that far.
Yielded = Sequence[Value] | None


def flatten(loop: Statement) -> Region:
    """Raises `Unsuitable`."""
    body = loop.regions[0]
    if flow.exits_early(body):
        raise Unsuitable("it may stop early")
    if any(value.type is BUFFER for value in loop.results):
        raise Unsuitable("it hands an array from one iteration to the next")
    region = Region([counter(loop["start"], loop["stop"]), *(Value(value.type) for value in loop.results)])
    builder = current()
    with builder.resume(region.body):
        flattener = _Flattener(Speculation(region.params[0], region.params[1:]))
        flattener.study(body)
        builder.append(flow.CONTINUE, flattener.iteration(body, region.params)[1] or region.params[1:])
    return region


class _Flattener:
    def __init__(self, speculation: Speculation) -> None:
        self.speculation = speculation
        self.values: dict[Value, Value] = {}
        #: For each view, the buffer that it is of and its offset there.
        self.views: dict[Value, tuple[Value, Value]] = {}
        #: The flags that are not plainly false, and the values that go with them, as `(flag, position)`.
        self.variables: dict[Hashable, Value] = {}
        self.used: set[Value] = set()
        self.call: Site | None = None
        #: It changes wherever memory may have.
        self.stores = 0
        self.room = _MAX_STATEMENTS

    def study(self, region: Region) -> None:
        self.used.update(arg for s in region.walk() for arg in s.args)
        self.speculation.study(region)

    def block(self, statements: Sequence[Statement]) -> Yielded:
        for position, s in enumerate(statements):
            args = [*map(self.values.get, s.args, s.args)]
            current().site = s.site_under(self.call)
            if s.op.terminator:
                return self._leave(s, args)
            if (results := self._statement(s, args)) is None or self.variables.get(_LEFT) is TRUE:
                return None
            self.values.update(zip(s.results, results, strict=False))
            if _LEFT in self.variables and statements[position + 1].op is not flow.YIELD:
                return self._unless_left(partial(self.block, statements[position + 1 :]))
        raise AssertionError("a region has no terminator")

    def _leave(self, s: Statement, args: Sequence[Value]) -> Yielded:
        if s.op is flow.YIELD:
            return args
        if s.op is flow.FAIL:
            current().append(flow.CHECK, (FALSE, *args), (), s.detail)
        elif s.op is not flow.UNREACHABLE:
            kind = _RETURNED if s.op is flow.RETURN else _LEFT
            self.variables = {(kind, position): arg for position, arg in enumerate(args)} | {_LEFT: TRUE}
            self.variables |= dict.fromkeys(_FLAGS[: 1 + (s.op is not flow.CONTINUE) + (s.op is flow.RETURN)], TRUE)
        return None

    def _statement(self, s: Statement, args: Sequence[Value]) -> Yielded:
        op, builder = s.op, current()
        self.room -= 1
        if self.room < 0:
            raise Unsuitable("it is too large")
        if op is ADVANCE or op is PROTECT:
            view = Value(BUFFER)
            self.views[view] = self._locate(args[0], args[1] * s.detail.itemsize if op is ADVANCE else ZERO)
            return (view,)
        if op is LOAD or op is STORE:
            access = s.detail
            place = self._locate(args[0], args[1] * access.dtype.itemsize + access.part * access.type.itemsize)
            plain = access._replace(dtype=access.type, part=0, field="")
            self.stores += op is STORE
            return (self._read(*place, plain) if op is LOAD else WRITE(*place, args[2], detail=plain),)
        if op is WRITABLE:
            return (WRITABLE(self._locate(args[0], ZERO)[0]),)
        if op is flow.PROPAGATE:
            return ()
        if op is flow.CHECK:
            if args[0] is FALSE:
                builder.append(op, args, (), s.detail)
                return None
            return (builder.emit(op, args, s.detail),)
        if op.pure and not any(arg.type is BUFFER for arg in args):
            return (self.speculation.emit(with_vector_form(s), args),)
        if not any(result.type is BUFFER for result in s.results):
            if op is flow.IF:
                return self._if(s, args[0])
            if (op is flow.FOR or op is flow.LOOP) and (flow.hints_of(s).authored or op is flow.LOOP):
                return self._loop(s, args)
            if op is flow.CALL and not s.detail.recursive:
                return self._call(s, args)
        raise Unsuitable(f"{subject_at(s.site)} is more than arithmetic on elements")

    def _read(self, buffer: Value, offset: Value, access: Access) -> Value:
        """The read in `if a[i] < best: best = a[i]` is made once, and so under no mask."""
        known, key = current().known, (READ, buffer, offset, access, self.stores)
        if key not in known:
            known[key] = READ(buffer, offset, detail=access)
        return known[key]

    def _locate(self, buffer: Value, offset: Value) -> tuple[Value, Value]:
        base, start = self.views.get(buffer, (buffer, ZERO))
        return base, start + offset

    def _call(self, s: Statement, args: Sequence[Value]) -> Yielded:
        callee, outer = s.detail.region, (self.values, self.call)
        self.study(callee)
        self.values, self.call = dict(zip(callee.params, args, strict=True)), s.site_under(self.call)
        self.block(callee.body)
        (self.values, self.call), variables, self.variables = outer, self.variables, {}
        return [variables.get((_RETURNED, k), unused(kind)) for k, kind in enumerate(s.detail.results)]

    # Branches

    def _if(self, s: Statement, condition: Value) -> Yielded:
        if is_safe_bet(s) and not isinstance(condition, Constant):
            assume(condition if s.detail == flow.USUALLY else ~condition)
            condition = TRUE if s.detail == flow.USUALLY else FALSE
        return self._branch(condition, lambda: self.block(s.regions[0].body), lambda: self.block(s.regions[1].body))

    def _unless_left(self, rest: Callable[[], Yielded]) -> Yielded:
        def skipping() -> None:
            left = self.variables[_LEFT]
            self.variables |= {flag: TRUE for flag in _FLAGS if self.variables.get(flag) is left}

        def going_on() -> Yielded:
            self.variables = {}
            return rest()

        return self._branch(~self.variables[_LEFT], going_on, skipping)

    def _branch(self, condition: Value, *sides: Callable[[], Yielded]) -> Yielded:
        """Emit an `if`, whose results are what the sides yield and the variables in which they differ."""
        if isinstance(condition, Constant):
            return sides[not condition.value]()
        builder, before, regions, ends = current(), self.variables, (Region(), Region()), []
        count = None
        for region, side in zip(regions, sides, strict=True):
            self.variables = dict(before)
            with builder.inside(region):
                yielded = side()
            count = count if yielded is None else len(yielded)
            ends.append(self.variables | dict(enumerate(yielded or ())))

        inner = {result for region in regions for s in region.body for result in s.results}
        merged: dict[Hashable, Value] = {}
        joined: dict[tuple[Value, Value], list[Hashable]] = {}
        for key, some in (ends[0] | ends[1]).items():
            x, y = (end.get(key, FALSE if key in _FLAGS else unused(some.type)) for end in ends)
            needed = {value for value in (x, y) if not isinstance(value, Unused)} or {x}
            if len(needed) == 1 and needed.isdisjoint(inner):
                merged[key] = needed.pop()
            elif (x is TRUE or x is condition) and (y is FALSE or y is condition):
                merged[key] = condition
            elif x is FALSE and y is TRUE:
                merged[key] = ~condition
            else:
                joined.setdefault((x, y), []).append(key)
        for position, region in enumerate(regions):
            region.body.append(Statement(flow.YIELD, [pair[position] for pair in joined]))
        results = builder.append(flow.IF, (condition,), [x.type for x, _ in joined], None, regions)
        merged |= {key: result for keys, result in zip(joined.values(), results, strict=True) for key in keys}
        self.variables = {key: value for key, value in merged.items() if not isinstance(key, int)}
        return None if count is None else [merged[position] for position in range(count)]

    # Loops

    def iteration(self, body: Region, params: Sequence[Value]) -> tuple[Value, list[Value]]:
        """Whether it breaks, and the values that it hands on. Only the variables of a `return` remain."""
        self.values.update(zip(body.params, params, strict=True))
        self.block(body.body)
        variables = self.variables
        self.variables = {key: value for key, value in variables.items() if _is_of_return(key)}
        handed = {key[1]: value for key, value in variables.items() if isinstance(key, tuple) and key[0] == _LEFT}
        return variables.get(_BROKE, FALSE), [handed[position] for position in range(len(handed))]

    def _loop(self, s: Statement, args: Sequence[Value]) -> Yielded:
        body, initial = s.regions[0], args[s.op.fixed :]
        if s.detail == flow.ONCE:
            return self._after_loop(self.iteration(body, initial)[1] or [unused(value.type) for value in initial])
        if s.op is flow.LOOP:
            return self._repeat(s, (), ZERO, initial)
        start, stop = args[:2]
        if isinstance(start, Constant) and isinstance(stop, Constant) and not flow.exits_early(body):
            trips = range(start.value, stop.value)
            if stop.value - start.value <= min(_MAX_UNROLLED_TRIPS, _MAX_UNROLLED // len(body.walk())):
                for index in trips:
                    initial = self.iteration(body, [integer(index), *initial])[1] or initial
                return initial
        if self.speculation.counts_from_zero(start, stop):
            assume(~OVERFLOWS(stop, start, detail="sub"))
            return self._repeat(s, (ZERO, stop - start), start, initial)
        return self._repeat(s, (start, stop), ZERO, initial)

    def _repeat(self, s: Statement, ends: Sequence[Value], shift: Value, initial: Sequence[Value]) -> Yielded:
        builder = current()
        counters, carried = [counter(*ends)] if ends else [], [Value(value.type) for value in initial]
        self.speculation.enter(counters, carried)
        self.stores += any(k.op is STORE or k.op.call for k in s.regions[0].walk())
        region = Region([*counters, *carried])
        with builder.inside(region):
            broke, handed = self.iteration(s.regions[0], [*(index + shift for index in counters), *carried])
            handed, returning = handed or carried, self.variables
            fillers = [FALSE if key == _RETURNED else unused(value.type) for key, value in returning.items()]
            if broke is not FALSE:
                needed = [v if r in self.used else unused(v.type) for v, r in zip(handed, s.results, strict=True)]
                leave = Region((), [Statement(flow.BREAK, [*needed, *returning.values()])])
                builder.append(flow.IF, (~broke,), (), None, (Region((), [Statement(flow.YIELD, ())]), leave))
            builder.append(flow.CONTINUE, [*handed, *fillers])
        region.params = [*region.params, *(Value(value.type) for value in fillers)]
        operands = [*initial, *fillers]
        results = builder.append(s.op, [*ends, *operands], [value.type for value in operands], None, (region,))
        self.variables = dict(zip(returning, results[len(initial) :], strict=True))
        return self._after_loop(results[: len(initial)])

    def _after_loop(self, results: Sequence[Value]) -> Sequence[Value]:
        if _RETURNED in self.variables:
            self.variables |= dict.fromkeys(_FLAGS, self.variables[_RETURNED])
        return results


def _is_of_return(key: Hashable) -> bool:
    return (key[0] if isinstance(key, tuple) else key) == _RETURNED
