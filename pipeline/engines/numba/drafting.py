"""Which of the signatures that `kernelyard init` found a pack's config can state."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

from kernelyard.pipeline.engines.survey import Finding
from kernelyard.tasks.model.types import NONE, ArrayType, OptionalType, ScalarType, TupleType, Type


def declarable(finding: Finding) -> Finding:
    """`T | None` is split in two, and from the first other type that a pack lacks, parameters keep their defaults."""
    plain = (
        [(kind.present if given else NONE) if isinstance(kind, OptionalType) else kind for kind in each]
        for each in finding.signatures
        for given in (False, True)
    )
    is_dispatcher = finding.jitted and finding.layout is None
    shortened = dict.fromkeys(tuple(takewhile(_is_declarable, each)) for each in plain if is_dispatcher)
    return replace(finding, signatures=tuple(each for each in shortened if len(each) >= finding.required))


def _is_declarable(kind: Type) -> bool:
    if type(kind) is TupleType:
        return all(map(_is_declarable, kind.items))
    return kind is NONE or isinstance(kind, ScalarType | ArrayType)
