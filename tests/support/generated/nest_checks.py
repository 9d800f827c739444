"""Compare generated nests with CPython: the result, the exception, and every byte that was written before it.

    PYTHONPATH=tests python -m support.generated.nest_checks COUNT [SEED]

checks the programs of COUNT seeds from SEED on, and prints those that fail. With `--show`, it only prints them all.
"""

import argparse
import ast
import faulthandler
import importlib
import pickle
import sys
import traceback
from random import Random

import numpy as np

from benchmarks.harness.samples import in_fork
from support import loading
from support.compare import assert_same, compile_many, outcome
from support.generated.nests import nest_program
from support.generated.programs import namespace

#: So many programs share a link, and a process, since a library is never unloaded.
_BATCH = 20
#: The seconds after which a batch is taken to loop for ever.
_PATIENCE = 300


def isolated_failures(seeds):
    """As `failures`, in other processes, so that a crash or an error of the compiler is one more report."""
    for start in range(0, len(seeds), _BATCH):
        yield from _isolated(seeds[start : start + _BATCH])


def _isolated(seeds):
    def attempt():
        faulthandler.dump_traceback_later(_PATIENCE, exit=True, file=sys.__stderr__)
        try:
            return failures(seeds), None
        except Exception:
            return [], traceback.format_exc()

    try:
        reports, broken = in_fork(attempt)
    except (EOFError, pickle.UnpicklingError):
        reports, broken = [], "The process crashed, or did not end."
    if not broken:
        return reports
    if len(seeds) == 1:
        return [_report(seeds[0], broken)]
    return [report for seed in seeds for report in _isolated([seed])] or [f"The seeds {seeds} together:\n{broken}"]


def failures(seeds):
    """A report for each program that fails."""
    programs = [nest_program(Random(seed)) for seed in seeds]
    kernels = compile_many([(program.function(), program.signature) for program in programs])
    reports = []
    for seed, program, kernel in zip(seeds, programs, kernels, strict=True):
        for call in program.calls:
            try:
                check_call(program, kernel, call)
            except AssertionError as error:
                reports.append(_report(seed, f"{call.replace('; ', chr(10))}\n\n{str(error).strip()[:1500]}"))
                break
    return reports


def _report(seed, text):
    return f"The seed {seed} fails:{nest_program(Random(seed))!r}\n{text}\n"


def check_call(program, kernel, call):
    module = importlib.import_module(kernel.__module__)
    before = loading.live_blocks(module)
    _compare(program, _run(program, kernel, call), call)
    assert loading.live_blocks(module) == before, "the call has leaked"


def _compare(program, got, call):
    try:
        _assert_same_run(got, _run(program, program.function(), call), program.rounds)
    except AssertionError:
        # A kernel may stop where a Python int outgrows 64 bits, with all the writes up to there and no others.
        for kinds in (ast.Assign, ast.AugAssign), (ast.Assign, ast.AugAssign, ast.BinOp, ast.UnaryOp, ast.Call):
            try:
                return _assert_same_run(got, _run(program, _with_narrow_ints(program, kinds), call), program.rounds)
            except AssertionError:
                continue
        raise


def _run(program, function, call):
    variables = program.variables(call)
    result, error = outcome(function, [variables[name] for name in program.parameters])
    return result, error, {name: value for name, value in variables.items() if isinstance(value, np.ndarray)}


def _assert_same_run(got, expected, rounds):
    assert got[1] is expected[1], f"it raised {got[1]}, where CPython raised {expected[1]}"
    tolerance = 1e-6 if rounds else 0.0
    # The arguments come before their buffers, for the clearer message.
    pairs = [(name, got[2][name], expected[2][name]) for name in reversed(got[2])]
    for name, ours, theirs in [*pairs, ("the result", got[0], expected[0])]:
        if isinstance(ours, np.ndarray) and ours.tobytes() == theirs.tobytes():
            continue
        try:
            assert_same(ours, theirs, tolerance, tolerance)
        except AssertionError as error:
            raise AssertionError(f"{name} differs, with the exception {got[1]}: {error}") from None


def _with_narrow_ints(program, kinds):
    """The function, but it raises OverflowError if one of these kinds of node gives an int beyond an int64."""

    def narrow(value):
        if type(value) is int and not -(2**63) <= value < 2**63:
            raise OverflowError
        return value

    def narrowed(node):
        return ast.Call(ast.Name("narrow", ast.Load()), [node], [])

    class Narrowing(ast.NodeTransformer):
        def visit(self, node):
            node = self.generic_visit(node)
            if not isinstance(node, kinds):
                return node
            if isinstance(node, ast.expr):
                return narrowed(node)
            target = node.target if isinstance(node, ast.AugAssign) else node.targets[0]
            return [node, ast.Expr(narrowed(ast.Name(target.id, ast.Load())))] if isinstance(target, ast.Name) else node

    scope = namespace() | {"narrow": narrow}
    exec(ast.unparse(ast.fix_missing_locations(Narrowing().visit(ast.parse(program.source)))), scope)
    return scope["kernel"]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("count", type=int)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.count)
    if options.show:
        print(*(f"\n# seed {seed}{nest_program(Random(seed))!r}" for seed in seeds))
        return 0
    failed = 0
    for report in isolated_failures(seeds):
        print(report, flush=True)
        failed += 1
    print(f"{failed} of {options.count} programs failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
