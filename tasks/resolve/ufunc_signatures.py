"""The signatures of a ufunc's core function: checking them against its layout, and the results that they declare."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from kernelyard.tasks.model.types import NONE, STRONG, ArrayType, ScalarType, Signature, TupleType, Type, spell
from kernelyard.tasks.model.ufuncs import MAX_OPERANDS, LoopSpec, parse_layout
from kernelyard.tasks.resolve.results import Kernel
from kernelyard.tasks.resolve.signatures import SignatureError, expand, signatures_of
from kernelyard.tasks.resolve.spelling import spell_tuple

_Where = Mapping[str, Sequence[str]]


def loops_of(kernel: Kernel, layout: str, texts: Sequence[str], where: _Where) -> dict[Signature, LoopSpec]:
    """The loops to build: for the config's signatures, or else the kernel's own. Raises SignatureError."""
    signatures = signatures_of(kernel, texts, where)
    if not texts and not layout:  # A function of plain arithmetic may have been called with whole arrays.
        signatures = tuple(tuple(k.dtype if isinstance(k, ArrayType) else k for k in each) for each in signatures)
    results = declared_results(kernel.declared, {}) | declared_results(texts, where)
    loops: dict[Signature, LoopSpec] = {}
    for signature in signatures:
        try:
            if len(signature) != len(signatures[0]):
                raise SignatureError(f"it has not as many types as `{spell(signatures[0])}`")
            if not layout:
                _check_elementwise(signature)
            ranks = _check_layout(signature, layout) if layout else None
            loops[signature] = LoopSpec(layout, _dtypes(results.get(signature, NONE), ranks))
        except SignatureError as error:
            what = f"the layout {layout}" if layout else "an elementwise ufunc"
            raise SignatureError(
                f"signature `{spell(signature)}` of `{kernel.name}` does not suit {what}: {error}"
            ) from None
    return loops


def declared_results(texts: Sequence[str], where: _Where) -> dict[Signature, Type]:
    """Of those that are written as `result(parameters)`."""
    found: dict[Signature, Type] = {}
    for text in texts:
        node = ast.parse(" ".join(text.split()), mode="eval").body
        if isinstance(node, ast.Call):
            for *parameters, result in expand([spell_tuple([*map(ast.unparse, (*node.args, node.func))])], where):
                found.setdefault(tuple(parameters), result)
    return found


def _check_elementwise(signature: Signature) -> None:
    if not 0 < len(signature) < MAX_OPERANDS:
        raise SignatureError(f"that has from 1 to {MAX_OPERANDS - 1} inputs")
    for kind in signature:
        if not isinstance(kind, ScalarType):
            hint = '; for arrays, give a layout such as ufunc = "(n)->()"' if isinstance(kind, ArrayType) else ""
            raise SignatureError(f"`{kind}` is not a number{hint}")


def _check_layout(signature: Signature, text: str) -> list[int]:
    """Returns the ranks of the outputs that the function must return."""
    try:
        layout = parse_layout(text)
    except ValueError as error:
        raise SignatureError(str(error)) from None
    if len(signature) not in (len(layout.inputs), len(layout.operands)):
        returning = f", or {len(layout.inputs)} if the function returns its outputs" if layout.outputs else ""
        raise SignatureError(f"that needs {len(layout.operands)} types{returning}")
    for place, (kind, core) in enumerate(zip(signature, layout.operands, strict=False)):
        is_output = place >= len(layout.inputs)
        if isinstance(kind, ArrayType) and (kind.ndim == len(core) or (kind.ndim, core) == (1, ())):
            continue
        if isinstance(kind, ScalarType) and not core and not is_output:
            continue
        example = f"float64[{', '.join(':' * (len(core) or 1))}]" if core or is_output else "float64"
        role = "output" if is_output else "input"
        raise SignatureError(f"the {role} `({','.join(core)})` needs a type such as `{example}`, not `{kind}`")
    return [*map(len, layout.operands[len(signature) :])]


def _dtypes(result: Type, ranks: Sequence[int] | None) -> tuple[ScalarType, ...]:
    """`ranks` is None if there may be any number of outputs."""
    if result is NONE:
        return ()
    items = result.items if isinstance(result, TupleType) else (result,)
    found = [
        kind.ndim if isinstance(kind, ArrayType) else 0 if isinstance(kind, ScalarType) else None for kind in items
    ]
    if found != ([0] * len(items) if ranks is None else ranks):
        raise SignatureError(f"its outputs cannot be the result `{result}`")
    return tuple(kind.dtype if isinstance(kind, ArrayType) else STRONG[kind] for kind in items)  # type: ignore[index]
