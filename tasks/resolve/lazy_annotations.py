"""Read annotations that may name something which is imported only for type checkers.

From Python 3.14, annotations are evaluated when they are first read. With `if TYPE_CHECKING: from m import T`,
`def f(x: T)` is then a valid function, but `f.__annotations__` and `inspect.signature(f)` raise NameError.
"""

from __future__ import annotations

import sys
from types import FunctionType
from typing import Any


def annotations_of(owner: FunctionType | type) -> dict[str, Any]:
    """The value of each annotation. One that cannot be evaluated is given as its source text."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format, ForwardRef, get_annotations

        values = get_annotations(owner, format=Format.FORWARDREF)
        unevaluated = [name for name, value in values.items() if isinstance(value, ForwardRef)]
        texts = get_annotations(owner, format=Format.STRING) if unevaluated else {}
        return values | {name: texts[name] for name in unevaluated}
    else:
        return owner.__annotations__


def make_readable(function: FunctionType) -> None:
    """If reading `__annotations__` would fail, replace them with their source text. cloudpickle reads them."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        try:
            get_annotations(function)
        except NameError:
            function.__annotations__ = get_annotations(function, format=Format.STRING)
