"""How a stage refuses a kernel."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

#: How much of a function's key names it in a traceback.
KEY_PREFIX = 16


class Site(NamedTuple):
    """A place in a function's normalised text, so that IR does not change when the function moves.

    The numbers are those of the `ast` node. Only the client, which has the files, can turn one into a source line.
    """

    function: str
    line: int
    column: int
    end_line: int
    end_column: int
    #: What the author wrote there, in a word: `np.zeros`, `+`.
    label: str = ""
    #: The call that led here.
    caller: Site | None = None
    #: The node's place in `nodes.numbered`, by which a traceback finds its line in the user's file.
    node: int = 0

    @property
    def place(self) -> tuple[str, int]:
        """The same for one piece of code, however it was reached."""
        return self.function, self.node

    @property
    def position(self) -> str:
        """As compiled code records it for a traceback: this node and its inlined calls, with no file or line."""
        own = f"{self.function[:KEY_PREFIX]}:{self.node}"
        return f"{own} {self.caller.position}" if self.caller else own

    def called_from(self, call: Site | None) -> Site:
        """This site, with `call` added at the outer end of its chain."""
        if call is None:
            return self
        return self._replace(caller=self.caller.called_from(call) if self.caller else call)


def subject_at(site: Site | None) -> str:
    """How a message refers to the code at a site."""
    return f"`{site.label}`" if site and site.label else "this"


#: The most errors that are reported for one job.
MAX_ERRORS = 20


class CompileError(Exception):
    """The kernel cannot be compiled, for a reason that its author can act on."""

    def __init__(self, message: str, hint: str | None = None, site: Site | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.site = site
        #: The job's other errors, when this is its first.
        self.others: tuple[CompileError, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return CompileError, (self.message, self.hint, self.site), {"others": self.others}


def raise_all(errors: Iterable[CompileError]) -> None:
    """Raise the first of these, if there is any, with one more for each other line that has some."""
    by_line: dict[object, CompileError] = {}
    for error in errors:
        by_line.setdefault(error.site and (error.site.function, error.site.line), error)
    if by_line:
        first, *others = by_line.values()
        first.others = tuple(others[: MAX_ERRORS - 1])
        raise first
