"""The interpreter as an oracle: after every stage, a kernel's IR must still do what CPython does."""

from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.interpret.boxing import type_of
from kernelyard.tasks.interpret.objects import Functions
from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.ir.text import parse_text, show
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.optimize import optimize
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.extension.binding import describer
from kernelyard.tasks.rewrite import rewrite
from kernelyard.tasks.verifier import verify
from support.compare import assert_same, outcome


def through_text(ir):
    """The IR that its text parses to, which must be well formed and print the same."""
    verify(ir)
    text = show(ir)
    copy = parse_text(text)
    assert show(copy) == text
    return copy


def stages(function, signature, group="numpy", dialects=()):
    """Each stage's name and IR. The untyped ones are a unit for each function, with the kernel's first."""
    reader, group = describer(dialects), GROUPS.get(group, group)
    key = reader.describe(function).key
    parsed = {name: parse(reader.functions[name]) for name in (key, *reader.functions)}
    rewritten = {name: rewrite(unit, group) for name, unit in parsed.items()}
    typed = analyze(rewritten, key, signature, group)
    return {"parsed": parsed, "rewritten": rewritten, "typed": typed, "lowered": optimize(typed, group)}


def interpreted(ir):
    """One of those stages as a function, by way of its text."""
    if not isinstance(ir, dict):
        return runnable(through_text(ir))
    return Functions({key: through_text(unit) for key, unit in ir.items()})[next(iter(ir))]


def check_stages(function, *factories, group="numpy", dialects=(), rtol=0.0, atol=0.0, typed_only=False):
    """Each factory makes new arguments, all of the same types. Untyped IR must agree to the last bit."""
    for name, ir in stages(function, tuple(map(type_of, factories[0]())), group, dialects).items():
        if typed_only and isinstance(ir, dict):
            continue
        run, tolerances = interpreted(ir), () if isinstance(ir, dict) else (rtol, atol)
        for make in factories:
            theirs, ours = make(), make()
            (expected, expected_error), (got, error) = outcome(function, theirs), outcome(run, ours)
            try:
                if error not in (None, expected_error):
                    run(*make())
                assert error is expected_error
                assert_same((got, *ours), (expected, *theirs), *tolerances)
            except Exception as failure:
                failure.add_note(f"after the stage `{name}`, for {make()!r}")
                raise
