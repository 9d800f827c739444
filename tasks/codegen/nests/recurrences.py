"""Hand an element that one trip of an inner loop writes straight to the next trip, which reads it.

for 1, n { t:                               assume 1 < n
    x = read y, t - 1           becomes     for 1, n, (read y, 0) { t, x:
    write y, t, f(x) }                          write y, t, f(x)
                                                continue f(x) }
"""

from __future__ import annotations

from functools import partial
from itertools import takewhile

from kernelyard.tasks.codegen.nests.operations import GIVING_UP, READ, WRITE, Iteration
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.codegen.nests.speculation import assume
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import FREEZE
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import TRUE, Region, Statement, Value
from kernelyard.tasks.rewrite.clone import rebuilt


def forward_stores(region: Region, shapes: Shapes) -> set[Value]:
    """Change the region in place, and give the buffers of which some reads are gone."""
    buffers, body = set[Value](), []
    for s in region.body:
        for inner in s.regions:
            buffers |= forward_stores(inner, shapes)
        if s.op is flow.FOR and Iteration.of(s.regions[0]).going is TRUE:
            for read in list(takewhile(lambda k: k.op not in GIVING_UP and not k.regions, s.regions[0].body)):
                if read.op is READ and (write := _earlier_write(read, s, shapes)):
                    body += rebuilt(partial(_forward, read, write, s, shapes))
                    buffers.add(read["buffer"])
        body.append(s)
    region.body = body
    return buffers


def _earlier_write(read: Statement, loop: Statement, shapes: Shapes) -> Statement | None:
    """The loop's only write to that buffer, if each trip makes it, and at the place that the next one reads first."""
    algebra, body = shapes.algebra, loop.regions[0]
    writes = [s for s in body.walk() if s.op is WRITE and s["buffer"] is read["buffer"]]
    if len(writes) != 1 or writes[0] not in body.body[body.body.index(read) :] or writes[0].detail != read.detail:
        return None
    offset, inside = algebra.of(read["offset"]), body.definitions()
    step, rest = offset.split(algebra.atom(body.params[0]))
    is_steady = all(algebra.values[atom] not in inside for atom in step.atoms | rest.atoms)
    return writes[0] if is_steady and offset + step == algebra.of(writes[0]["offset"]) else None


def _forward(read: Statement, write: Statement, loop: Statement, shapes: Shapes) -> None:
    body, start, algebra = loop.regions[0], loop["start"], shapes.algebra
    assume(start < loop["stop"])
    offset = algebra.emit(algebra.of(read["offset"]), lambda atom: start if atom is body.params[0] else atom)
    current().site = read.site
    first, carried = READ(read["buffer"], offset, detail=read.detail), Value(read.result.type)
    loop.args, loop.results = [*loop.args, first], [*loop.results, Value(first.type)]
    body.params = [*body.params, carried]
    body.body[body.body.index(read)] = Statement(FREEZE, (carried,), results=read.results)
    body.body[-1] = Statement(flow.CONTINUE, [*body.body[-1].args, write["value"]])
