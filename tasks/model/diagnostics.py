"""How a stage refuses a kernel."""

from __future__ import annotations

from typing import Any, NamedTuple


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

    def called_from(self, call: Site | None) -> Site:
        """This site, with `call` added at the outer end of its chain."""
        if call is None:
            return self
        return self._replace(caller=self.caller.called_from(call) if self.caller else call)


class CompileError(Exception):
    """The kernel cannot be compiled, for a reason that its author can act on."""

    def __init__(self, message: str, hint: str | None = None, site: Site | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.site = site

    def __reduce__(self) -> tuple[Any, ...]:
        return CompileError, (self.message, self.hint, self.site)
