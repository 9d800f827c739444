"""Turn whole-array statements into loops.

    assign b[n] { i: element a[m] (stretch i, m) }

    becomes     step = 1 if m == n else 0
                out = a new buffer if b and a overlap, else b
                for 0, n { i: store out, i, (load a, i * step) }
                if they overlap: copy out to b

Broadcasting and overlap are decided before the loop, so there is one loop and LLVM is told that its iterations are
independent. Where all the arrays turn out to be contiguous and of one shape, the innermost loop does all the work.
A masked `assign` gets an `if` around its stores, unless its target is new.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from kernelyard.tasks.analyze.terms import Array, Scalar, packed_strides
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.arith import ADD, MUL, SELECT, cast, equals, maximum, select, strip_within
from kernelyard.tasks.dialects.array import LOAD, SWEEP, accesses
from kernelyard.tasks.dialects.heap import ALLOCATE, STAGE, Allocation, overlaps
from kernelyard.tasks.dialects.libm import ELEMENTARY
from kernelyard.tasks.dialects.routines import COPY, MOVE_CHANNELS, on_views
from kernelyard.tasks.dialects.whole_array import (
    ASSIGN,
    ELEMENT,
    GENERATORS,
    MASKED,
    STRETCH,
    IndexedView,
    generated_shape,
    unstretched,
)
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Constant, Region, Statement, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.lowerings import formulas
from kernelyard.tasks.lowerings.numpy import arrays, orders
from kernelyard.tasks.model.types import BOOLEAN, INT64
from kernelyard.tasks.rewrite.clone import Cloner, Rule, rebuilt, replace_statements

_MAX_CHANNELS = 4
#: With more axes than this, the loops run only in C's order or in Fortran's.
_MAX_SORTED = 4


def lower(region: Region) -> Region:
    kinds = {s.op for s in region.walk()}
    if kinds.isdisjoint((*GENERATORS, ASSIGN, SWEEP)):
        return region
    aliases = Aliases(region)

    def replacement(s: Statement) -> Sequence[Statement] | None:
        current().site = s.site
        if s.op in GENERATORS:
            return [
                Statement(ALLOCATE, generated_shape(s), Allocation(s.detail), (), s.site, s.results),
                *rebuilt(lambda: _generate(s)),
            ]
        if s.op is ASSIGN:
            return rebuilt(lambda: _assign(s, aliases))
        return rebuilt(lambda: _sweep(s)) if s.op is SWEEP else None

    return replace_statements(region, replacement)


def _array(s: Statement) -> Array:
    view = IndexedView.of(s.op, s.args)
    dtype = s.detail if s.op is ASSIGN else s.detail.dtype
    return Array(dtype, view.buffer, view.offset, tuple(view.shape), tuple(view.strides))


def _over_loops(s: Statement, indices: Sequence[Value], shape: Sequence[Value]) -> Array:
    """An element's array as a view with the shape of the loops: its stride is zero where it is broadcast."""
    view = IndexedView.of(ELEMENT, s.args)
    strides: list[Value] = [ZERO] * len(shape)
    for index, length, stride in zip(view.indices, view.shape, view.strides, strict=True):
        if index is not ZERO:
            stretched = index.operands_if(STRETCH)
            axis = indices.index(stretched[0] if stretched else index)
            strides[axis] += select(equals(length, shape[axis]), stride, 0) if stretched else stride
    return _array(s).view(shape, strides)


def _computes_with_indices(region: Region) -> bool:
    indices = {*region.params, *(s.result for s in region.walk() if s.op is STRETCH)}
    return any(s.op is not ELEMENT and s.op is not STRETCH and not indices.isdisjoint(s.args) for s in region.walk())


def _is_in_rows(view: Array) -> bool:
    """Whether it is known to be a matrix, or more, whose last axis is its fastest."""
    return view.strides[-1].low >= 0 and view.strides[-1] is not ZERO and view.strides[0].high > 1


def _transposed_if(array: Array, condition: Value, axes: Sequence[int]) -> Array:
    """The array, or that transpose of it if the condition holds."""
    shape, strides = (
        [select(condition, part[k], own) for k, own in zip(axes, part, strict=True)]
        for part in (array.shape, array.strides)
    )
    return array.view(shape, strides)


def _in_memory_order(views: Sequence[Array]) -> Sequence[Array]:
    """Views of one shape, with their axes sorted at run time by the strides of the first."""
    rank = views[0].ndim
    if rank > _MAX_SORTED or ONE in views[0].shape:
        fortran = arrays.is_fortran_at_run_time(views[0])
        return [_transposed_if(view, fortran, range(rank)[::-1]) for view in views]
    for k in (k for end in range(rank - 1, 0, -1) for k in range(end)):
        outer, inner = (maximum(stride, -stride) for stride in views[0].strides[k : k + 2])
        swaps = (outer > 0) & (outer < inner)
        if k + 2 == rank:
            swaps &= views[0].shape[k] >= arrays.MIN_INNER_LENGTH
        views = [_transposed_if(view, swaps, [*range(k), k + 1, k, *range(k + 2, rank)]) for view in views]
    return views


def _can_run_flat(region: Region, target: Array) -> Value:
    """Whether one index can step through every array at once."""
    long = [axis for axis, length in enumerate(target.shape) if length is not ONE]
    if len(long) < 2 or not target.c_contiguous or _computes_with_indices(region):
        return FALSE
    conditions = []
    for s in (s for s in region.walk() if s.op is ELEMENT):
        view = IndexedView.of(ELEMENT, s.args)
        used = [(index, length) for index, length in zip(view.indices, view.shape, strict=True) if index is not ZERO]
        loops = [unstretched(index) for index, _ in used]
        if used and (loops != [region.params[axis] for axis in long] or not _array(s).c_contiguous):
            return FALSE
        conditions += [
            equals(strip_within(length), strip_within(target.shape[axis]))
            for (_, length), axis in zip(used, long, strict=False)
        ]
    return arrays.all_of(conditions)


def _sources(region: Region, shape: Sequence[Value]) -> dict[Statement, Array]:
    return {s: _over_loops(s, region.params, shape) for s in region.walk() if s.op is ELEMENT}


def _fill(target: Array, region: Region, sources: dict[Statement, Array], flat: Value) -> None:
    """If the region yields a mask after an element's parts, only the elements that it chooses are stored."""
    if (
        orders.has_any_strides(target)
        and not _computes_with_indices(region)
        and not any(map(_is_in_rows, sources.values()))
    ):
        target, *views = _in_memory_order([target, *sources.values()])
        sources = dict(zip(sources, views, strict=True))
    shape = list(target.shape)
    if flat is not FALSE:
        last = max(axis for axis, length in enumerate(shape) if length is not ONE)
        shape = [select(flat, arrays.size_of(shape) if axis == last else ONE, n) for axis, n in enumerate(shape)]

    def step(rules: Mapping[Operation, Rule], at: Sequence[Value]) -> None:
        def element(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
            return (LOAD(args[0], arrays.offset_of(sources[s], at), detail=s.detail),)

        own: dict[Operation, Rule] = {ELEMENT: element, MASKED: lambda cloner, s, args: (SELECT(*args),)}
        yielded, count = Cloner({**rules, **own}).inline(region, at), len(accesses(target.dtype))
        _store_if(arrays.all_of(yielded[count:]), target, at, Scalar(target.dtype, yielded[:count]))

    def loops(rules: Mapping[Operation, Rule]) -> Sequence[Value]:
        return arrays.nest(shape, partial(step, rules), independent=True)

    exponent = _only_exponent(region)
    squares = FALSE if exponent is None else equals(exponent, 2)
    flow.choose(squares, lambda: loops({ELEMENTARY: lambda cloner, s, args: (args[0] * args[0],)}), lambda: loops({}))


def _store_if(condition: Value, target: Array, at: Sequence[Value], item: Scalar) -> None:
    offset = arrays.offset_of(target, at)

    def store() -> Sequence[Value]:
        arrays.store(target, offset, item)
        return ()

    flow.choose(condition, store)


def _only_exponent(region: Region) -> Value | None:
    """The exponent, if the only costly work is one power with the same for every element. Often it is 2."""
    calls = [s for s in region.walk() if s.op.cost]
    if len(calls) != 1 or calls[0].op is not ELEMENTARY or calls[0].detail != "pow":
        return None
    return None if (exponent := calls[0].args[1]) in region.definitions() else exponent


def _generate(s: Statement) -> None:
    region, shape = s.regions[0], tuple(generated_shape(s))
    target = Array(s.detail, s.result, ZERO, shape, tuple(s.args[len(shape) :]) or packed_strides(shape))
    sources = _sources(region, target.shape)
    if not _copied(target, region, sources, new=True):
        _fill(target, region, sources, _can_run_flat(region, target))


def _copy(target: Array, source: Array) -> None:
    on_views(COPY, arrays.described(target), arrays.described(source))


def _copy_to_new(target: Array, source: Array) -> None:
    """One that only moves a short axis from one end to the other, as an image's channels, has a routine of its own."""
    axes = list(range(source.ndim))
    to_planes = source.transposed([*axes[1:], *axes[:1]]).c_contiguous
    to_pixels = source.transposed([*axes[-1:], *axes[:-1]]).c_contiguous
    if source.c_contiguous or not (to_planes or to_pixels) or not target.c_contiguous or target.dtype.itemsize > 4:
        return _copy(target, source)
    # A matrix fits both descriptions.
    planar = source.shape[0] <= _MAX_CHANNELS if to_planes and to_pixels else TRUE if to_planes else FALSE
    channels = select(planar, source.shape[0], source.shape[-1])
    pixels = select(planar, arrays.size_of(source.shape[1:]), arrays.size_of(source.shape[:-1]))

    def by_channels() -> Sequence[Value]:
        buffers = (arrays.described(side).buffer for side in (source, target))
        MOVE_CHANNELS(cast(planar, INT64), pixels, channels, *buffers, detail=target.dtype.itemsize)
        return ()

    def in_general() -> Sequence[Value]:
        _copy(target, source)
        return ()

    flow.choose((channels > 1) & (channels <= _MAX_CHANNELS), by_channels, in_general)


def _copied(target: Array, region: Region, sources: dict[Statement, Array], *, new: bool = False) -> bool:
    """Leave a plain copy to the runtime, where it costs nothing to compile, unless it is of a few elements."""
    parts = [part.source for part in region.body[-1].args]
    views = {arrays.described(sources[s]) for s in parts if s in sources}
    if [s.detail if s in sources else None for s in parts] != list(accesses(target.dtype)) or len(views) != 1:
        return False
    if arrays.size_of(target.shape).high <= arrays.FEW:
        return False
    (_copy_to_new if new else _copy)(target, next(iter(sources[s] for s in parts if s is not None)))
    return True


def _may_be_another_block(target: Array, source: Array) -> bool:
    """Whether both are parts of one matrix with whole rows or columns, other than a stencil's neighbours."""
    if target.ndim != 2 or source.buffer is not target.buffer or source.dtype is not target.dtype:
        return False
    row, (down, along) = target.strides[0], source.strides
    if target.strides[1] is not ONE or row.low < 0 or not 0 <= along.low <= along.high <= 1:
        return False
    chosen = down.operands_if(SELECT) or (down, down, down)
    return {*chosen[1:]} <= {row, ZERO} and not all(map(_is_near_the_edge, (target.offset, source.offset), [row] * 2))


def _is_near_the_edge(offset: Value, row: Value) -> bool:
    """Whether it is of constant indices."""
    terms = offset.operands_if(ADD) or offset.operands_if(MUL)
    return (
        isinstance(offset, Constant)
        or offset is row
        or (terms is not None and all(_is_near_the_edge(term, row) for term in terms))
    )


def _is_another_block(target: Array, source: Array) -> Value:
    """Whether the source lies wholly before or after the target, or in other columns, as a pivot's do."""
    (rows, columns), row = target.shape, maximum(target.strides[0], 1)
    width, distance = (columns - 1) * source.strides[1] + 1, source.offset - target.offset
    before = distance + (rows - 1) * source.strides[0] + width <= 0
    column = formulas.int_divmod(distance, row)[1]
    return before | (distance >= (rows - 1) * row + columns) | ((column >= columns) & (column + width <= row))


def _assign(s: Statement, aliases: Aliases) -> None:
    region, target = s.regions[0], _array(s)
    # Storing every element is quicker, and harmless in an array that no other thread can see yet.
    is_masked = _yields_masked(region) and not aliases.is_unseen([target.buffer])
    region = _with_its_mask(region) if is_masked else region
    sources, flat = _sources(region, target.shape), _can_run_flat(region, target)
    own = arrays.described(target)
    shared = dict.fromkeys(
        arrays.described(source) for source in sources.values() if aliases.may_share(source.buffer, target.buffer)
    )
    shared.pop(own, None)
    if not is_masked and (shared or current().may_allocate) and _copied(target, region, sources):
        return None
    if not shared or all(length is ONE for length in target.shape):
        return _fill(target, region, sources, flat)

    overlap = overlaps(own, list(shared))
    others = [source for source in sources.values() if arrays.described(source) in shared]
    if all(_may_be_another_block(target, source) for source in others):
        overlap &= ~arrays.all_of([_is_another_block(target, source) for source in others])
    staged = STAGE(overlap, own.buffer, *target.shape, detail=target.dtype)
    strides = [
        select(overlap, packed, given)
        for packed, given in zip(packed_strides(target.shape), target.strides, strict=True)
    ]
    _fill(replace(target, buffer=staged, offset=ZERO, strides=tuple(strides)), region, sources, flat)

    def copy_back() -> Sequence[Value]:
        items = Array(target.dtype, staged, ZERO, target.shape, packed_strides(target.shape))
        if is_masked:
            _copy_chosen(target, items, region, sources)
        else:
            _copy(target, items)
        return ()

    flow.choose(overlap, copy_back)


def _yields_masked(region: Region) -> bool:
    return any(s.op is MASKED and s.result in region.body[-1].args for s in region.body)


def _with_its_mask(region: Region) -> Region:
    """For the region of a masked `assign`, one that yields the new element's parts and then the mask."""
    *body, last = region.body
    choices = {s.result: s for s in body if s.op is MASKED}
    yielded = [*(choices[part]["x"] for part in last.args), choices[last.args[0]]["condition"]]
    return Region(region.params, [*body, Statement(flow.YIELD, yielded)])


def _copy_chosen(target: Array, items: Array, region: Region, sources: dict[Statement, Array]) -> None:
    """The whole mask is computed first, since it may read the target."""
    mask = Array(BOOLEAN, ALLOCATE(*target.shape, detail=Allocation(BOOLEAN)), ZERO, items.shape, items.strides)
    *body, last = region.body
    _fill(mask, Region(region.params, [*body, Statement(flow.YIELD, last.args[-1:])]), sources, FALSE)
    arrays.nest(target.shape, lambda at: _store_if(arrays.load(mask, at).value, target, at, arrays.load(items, at)))


def _sweep(s: Statement) -> None:
    def stride_for(index: Value, length: Value, stride: Value) -> Value:
        return select(equals(length, 1), ZERO, stride) if index.operands_if(STRETCH) else stride

    for inner in s.regions[0].walk():  # Here, before the loops, where the builder will find them again.
        if inner.op is ELEMENT:
            view = IndexedView.of(ELEMENT, inner.args)
            for axis in zip(view.indices, view.shape, view.strides, strict=True):
                stride_for(*axis)

    def element(cloner: Cloner, inner: Statement, args: Sequence[Value]) -> Sequence[Value]:
        view = IndexedView.of(ELEMENT, args)
        strides = [stride_for(*axis) for axis in zip(view.indices, view.shape, view.strides, strict=True)]
        indices = [unstretched(index) for index in view.indices]
        return (
            LOAD(view.buffer, arrays.offset_of(_array(inner).view(view.shape, strides), indices), detail=inner.detail),
        )

    current().body.append(s.with_regions([Cloner({ELEMENT: element}).region(s.regions[0])]))
