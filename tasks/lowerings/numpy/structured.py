"""Structured arrays, single records and namedtuples."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Carried,
    Iteration,
    Method,
    Packed,
    Records,
    Scalar,
    Static,
    Term,
    Tuple,
    carried,
    is_big,
    python_int,
    type_of,
)
from kernelyard.tasks.analyze.terms.casting import astype, stored
from kernelyard.tasks.dialects.arith import QUOTIENT
from kernelyard.tasks.ir.core import ZERO, Value, integer
from kernelyard.tasks.lowerings.numpy import arrays, creation, fields, gathering, indexing, orders
from kernelyard.tasks.lowerings.numpy.arrays import Shape
from kernelyard.tasks.lowerings.numpy.gathering import AdvancedIndex
from kernelyard.tasks.lowerings.numpy.orders import Order
from kernelyard.tasks.lowerings.numpy.registry import dialect, lowers
from kernelyard.tasks.lowerings.python.iterating import pick
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.layouts import Span, spans
from kernelyard.tasks.model.record_types import RecordType, element_of, numpy_spelling
from kernelyard.tasks.model.types import Layout, ScalarType

_EVERYTHING = Static(Ellipsis)


# Fields


def _field_name(records: Records, index: Term) -> str | None:
    """The field that an index means. One record also takes a field's number."""
    if isinstance(index, Static) and isinstance(index.value, str):
        return index.value
    if records.single and isinstance(index, Scalar):
        listed, number = records.element.fields, arguments.known(index, "the number of a field")
        if type(number) is not int or not -len(listed) <= number < len(listed):
            raise CompileError(f"{type_of(records)} has no field number {number}")
        return str(listed[number][0])
    if records.single:
        raise arguments.wrong(index, "the name of a field")
    return None


def _label(records: Records, name: str) -> str:
    return f"{records.element.digest}+{fields.find(records, name)[1]}"


def _is_number(records: Records, name: str) -> bool:
    return bool(records.single) and isinstance(fields.find(records, name)[0], ScalarType)


def _get_field(records: Records, name: str) -> Term:
    view = fields.field(records, name)
    if isinstance(view, Array | Packed) and _is_number(records, name):
        return fields.load(view, (), _label(records, name))
    return view


def _set_field(records: Records, name: str, value: Term) -> None:
    view = fields.field(records, name)
    if isinstance(view, Array | Packed) and _is_number(records, name):
        arrays.require_writable(records.carrier)
        kind = view.dtype if isinstance(view, Array) else view.element
        fields.store(view, (), _as_stored(value, kind), _label(records, name))
    elif isinstance(view, Records):
        _assign(view, value)
    else:
        apply(operator.setitem, view, _EVERYTHING, value)


def _as_stored(value: Term, kind: ScalarType) -> Scalar:
    if isinstance(value, Array):
        return astype(arguments.number(value), kind)
    return stored(value if isinstance(value, Static) and is_big(value) else arguments.number(value), kind)


def _as_field(records: Records, name: str) -> str:
    """An attribute is a field, as in `np.recarray`, unless NumPy has one of that name."""
    if hasattr(np.record if records.single else np.recarray, name):
        hint = f'write `["{name}"]` for the field' if name in records.element.by_name else None
        raise CompileError(f"the attribute `{name}` of {type_of(records)} is not supported", hint)
    return name


lowers((Records, "__getattr__"))(lambda records, name: _get_field(records, _as_field(records, name)))


@lowers((Records, "__setattr__"))
def _set_attribute(owner: Records, name: Term, value: Term, /) -> Term:
    _set_field(owner, _as_field(owner, arguments.known(name, "the name")), value)
    return NOTHING


# Whole records


def _spread(entry: AdvancedIndex, factor: int) -> AdvancedIndex:
    return replace(entry, strides=[stride * factor for stride in entry.strides])


def _copy(
    target: Array, source: Array, record: RecordType, advanced: Sequence[AdvancedIndex] = (), at: int = 0
) -> None:
    """From carrier to carrier, leaving the target's padding alone."""
    parts = spans(record)
    unit = fields.unit_for([target, source], parts)
    if len(parts) > 1 and (advanced or target.ndim):  # One part must not overwrite what the next is yet to read.
        source = _duplicate(source, record, "C").carrier
        advanced = [AdvancedIndex(arrays.copy(c.index), c.axis, c.shape, c.strides) for c in advanced]
    advanced = [_spread(entry, target.dtype.itemsize // unit.itemsize) for entry in advanced]
    for span in parts:
        to, given = fields.units(target, unit, span), fields.units(source, unit, span)
        if advanced:
            gathering.scatter(to, advanced, at, given)
        elif target.ndim or source.ndim:
            arrays.copy_into(to, given)
        else:
            _move(to, given)


def _move(target: Array, source: Array) -> None:
    """Two records are identical or disjoint, so this needs no temporary, and group `loops` allows it."""
    arrays.nest(target.shape, lambda at: arrays.store(target, arrays.offset_of(target, at), arrays.load(source, at)))


def _whole(carrier: Array, record: RecordType, unit: ScalarType | None = None) -> Array:
    span = Span(0, record.itemsize)
    return fields.units(carrier, unit or fields.unit_for([carrier], [span]), span)


def _new_from(units: Array, record: RecordType, order: Order | Layout = "C") -> Records:
    made = fields.allocate(units.shape[:-1], record, order)
    arrays.copy_into(_whole(made.carrier, record, units.dtype), units)
    return made


def _duplicate(carrier: Array, record: RecordType, order: Order | Layout) -> Records:
    return _new_from(_whole(carrier, record), record, order)


def _assign(target: Records, value: Term) -> None:
    record = target.element
    arrays.require_writable(target.carrier)
    if isinstance(value, Records) and value.element is record:
        arrays.fit(value.carrier.shape, target.carrier.shape)
        return _copy(target.carrier, value.carrier, record)
    if not isinstance(value, Scalar) and not (isinstance(value, Tuple) and len(value.items) == len(record.fields)):
        raise arguments.wrong(value, f"a record of the same dtype, a tuple of {len(record.fields)} or a number")
    for number, (name, _, _) in enumerate(record.fields):
        _set_field(target, name, value.items[number] if isinstance(value, Tuple) else value)


# Subscripts


def _item(owner: Carried, view: Array, stays_array: bool = False) -> Term:
    """What a view of the carrier stands for."""
    single = not view.ndim and not stays_array
    made = carried(view, owner.element, single and isinstance(owner, Records))
    return fields.load(made) if single and isinstance(made, Packed) else made


@lowers((Records, "__getitem__"), (Packed, "__getitem__"))
def _get(owner: Records | Packed, index: Term) -> Term:
    if isinstance(owner, Records) and (name := _field_name(owner, index)) is not None:
        return _get_field(owner, name)
    view, advanced, at, stays_array = indexing.subscript(owner.carrier, index)
    if not advanced:
        return _item(owner, view, stays_array)
    if isinstance(owner, Packed):
        return fields.through_copy(owner, lambda copy: indexing.get(copy, index))
    units = _whole(view, owner.element)
    advanced = [_spread(entry, view.dtype.itemsize // units.dtype.itemsize) for entry in advanced]
    picked = gathering.gather(units, advanced, at)
    order = orders.like(picked.transposed(range(picked.ndim - 1)))
    return _item(owner, _new_from(picked, owner.element, order).carrier, stays_array)


@lowers((Records, "__setitem__"))
def _put(records: Records, index: Term, value: Term) -> Term:
    if (name := _field_name(records, index)) is not None:
        _set_field(records, name, value)
        return NOTHING
    record = records.element
    arrays.require_writable(records.carrier)
    view, advanced, at, _ = indexing.subscript(records.carrier, index)
    if not advanced:
        _assign(Records(view, record, single=not view.ndim), value)
        return NOTHING
    if not (isinstance(value, Records) and value.element is record):
        _assign(one := fields.allocate((), record, zeroed=True), value)
        value = one
    _copy(view, value.carrier, record, advanced, at)
    return NOTHING


@lowers((Packed, "__setitem__"))
def _put_packed(packed: Packed, index: Term, value: Term) -> Term:
    arrays.require_writable(packed.carrier)
    view, advanced, _, _ = indexing.subscript(packed.carrier, index)
    if advanced:
        return fields.through_copy(packed, lambda copy: indexing.put(copy, index, value))
    target, kind = Packed(view, packed.element), packed.element
    source = arrays.as_source(value, kind, view.shape) if view.ndim else _as_stored(value, kind)
    if isinstance(source, Scalar):
        arrays.nest(view.shape, lambda at: fields.store(target, at, source))
    else:
        copy = arrays.generate(view.shape, kind, lambda at: astype(arrays.element(source, at), kind))
        arrays.nest(view.shape, lambda at: fields.store(target, at, arrays.load(copy, at)))
    return NOTHING


@lowers((Records, "__len__"), (Packed, "__len__"))
def _length(owner: Carried) -> Term:
    return lift(len(owner.element.fields)) if isinstance(owner, Records) and owner.single else apply(len, owner.carrier)


@lowers((Records, "__iter__"), (Packed, "__iter__"))
def _iterate(owner: Carried) -> Iteration:
    if isinstance(owner, Records) and owner.single:
        names = [name for name, _, _ in owner.element.fields]

        def item(k: Value) -> Term:
            if k.low == k.high:
                return _get_field(owner, names[k.low])
            return pick([_get_field(owner, name) for name in names], k)

        return Iteration(ZERO, integer(len(names)), item)
    _length(owner)
    carrier = owner.carrier
    rest = carrier.shape[1:], carrier.strides[1:]
    return Iteration(
        ZERO, carrier.shape[0], lambda k: _item(owner, carrier.view(*rest, arrays.offset_of(carrier, [k])))
    )


# Attributes and methods


@functools.cache
def _dtype(element: RecordType | ScalarType) -> np.dtype[Any]:
    made: np.dtype[Any] = np.dtype(numpy_spelling(element))
    return made


def _size(owner: Carried) -> Scalar:
    return python_int(arrays.size_of(owner.carrier.shape))


_GETTERS: dict[str, Callable[[Carried], Term]] = {
    "shape": lambda owner: Tuple([python_int(length) for length in owner.carrier.shape]),
    "ndim": lambda owner: lift(owner.carrier.ndim),
    "size": _size,
    "dtype": lambda owner: Static(_dtype(owner.element)),
    "itemsize": lambda owner: lift(owner.element.itemsize),
    "nbytes": lambda owner: python_int(_size(owner).value * owner.element.itemsize),
    "T": lambda owner: replace(owner, carrier=owner.carrier.transposed()),
}


for _name, _getter in _GETTERS.items():
    lowers((Records, f".{_name}"), (Packed, f".{_name}"))(_getter)


def _order(order: Term, model: Records | Array | None = None, shape: Shape | None = None) -> Order | Layout:
    arguments.option(order, "order", "C", "F", *(("K", "A") if model else ()))
    if isinstance(model, Records):  # Strides that count records say whether it is contiguous.
        carrier, count = model.carrier, integer(model.element.itemsize // model.carrier.dtype.itemsize)
        whole = shape is not None or arguments.known(order, "`order`") == "A"
        model = carrier.view(carrier.shape, [QUOTIENT(s, count) for s in carrier.strides]) if whole else carrier
    return creation.order_for(order, model or NOTHING, shape)


@lowers((Records, "copy"))
def _copy_method(records: Records, order: Term = creation.C_ORDER) -> Term:
    made = _duplicate(records.carrier, records.element, _order(order, records))
    return replace(records, carrier=made.carrier)


@lowers((Packed, "__getattr__"))
def _packed_attribute(packed: Packed, name: str) -> Term:
    """The methods of arrays, which `_use_packed` then serves."""
    if (method := analysis().lowerings.get((Array, name))) is None:
        raise CompileError(f"the attribute `{name}` of {type_of(packed)} is not supported", fields.ALIGN_HINT)
    return Method((packed,), method)


#: What takes a packed field as it is: anywhere, or only as its first operand.
_ANYWHERE = (enumerate, zip, reversed)
_FIRST = (operator.getitem, operator.setitem, len, *((Packed, f"__{name}__") for name in ("getitem", "setitem", "len")))


@lowers((Packed, "__stand_in__"))
def _use_packed(packed: Packed, lowering: object, position: int, use: Callable[[Array], Term]) -> Term | None:
    """Everything else is given an ordinary array."""
    lowerings = analysis().lowerings
    if any(lowering is lowerings.get(function) for function in (*_ANYWHERE, *(() if position else _FIRST))):
        return None
    return fields.through_copy(packed, use)


@lowers((Tuple, "_replace"))
def _replace(named: Tuple, /, **changes: Term) -> Term:
    names = named.cls.fields if named.cls else ()
    if not names or not changes.keys() <= set(names):
        raise CompileError(f"{type_of(named)} has no field `{min(changes.keys() - set(names), default='')}`")
    return Tuple([changes.get(name, item) for name, item in zip(names, named.items, strict=True)], named.cls)


# NumPy's functions that make arrays


def _record_named(dtype: Term) -> RecordType | None:
    if isinstance(dtype, Static) and isinstance(dtype.value, np.dtype) and dtype.value.names is not None:
        record = element_of(dtype.value)
        return record if isinstance(record, RecordType) else None
    return None


def _new(zeroed: bool, shape: Term, dtype: Term, order: Term) -> Term | None:
    record = _record_named(dtype)
    return fields.allocate(creation.as_shape(shape), record, _order(order), zeroed=zeroed) if record else None


def _new_like(zeroed: bool, a: Term, dtype: Term, order: Term, shape: Term) -> Term | None:
    record = a.element if isinstance(a, Records) and dtype is NOTHING else _record_named(dtype)
    if record is None and not isinstance(a, Records):
        return None
    model = a.carrier if isinstance(a, Records) else arrays.as_array(a)
    if record is None:
        return apply(np.zeros_like if zeroed else np.empty_like, model, dtype, order, shape=shape)
    lengths = model.shape if shape is NOTHING else creation.as_shape(shape)
    return fields.allocate(
        lengths,
        record,
        _order(order, a if isinstance(a, Records) else model, None if shape is NOTHING else lengths),
        zeroed=zeroed,
    )


def _extend(function: Callable[..., Any], for_records: Callable[..., Term | None]) -> None:
    """Try another lowering first, with every argument in order."""
    ordinary = dialect.lowerings[function]
    signature = inspect.signature(ordinary)

    def lowering(*args: Term, **keywords: Term) -> Term:
        if any(isinstance(term, Records) or _record_named(term) for term in (*args, *keywords.values())):
            bound = signature.bind(*args, **keywords)
            bound.apply_defaults()
            if made := for_records(*bound.arguments.values()):
                return made
        result: Term = ordinary(*args, **keywords)
        return result

    lowering.__signature__ = signature  # type: ignore[attr-defined]
    lowers(function)(lowering)


for _name in ("empty", "zeros"):
    _extend(getattr(np, _name), functools.partial(_new, _name == "zeros"))
    _extend(getattr(np, f"{_name}_like"), functools.partial(_new_like, _name == "zeros"))
