"""Strings and bytes, whose values are known only at run time."""

import pytest

from support.compare import compiled, refusal, same
from support.snippets import snippet, snippet_program
from support.stages import check_stages

PAIRS = [
    ("banana split, 42 ", "an"),
    ("", ""),
    (" \tTwo  Words\x1c\n", " "),
    ("aaaa", "aa"),
    ("Stra\xdfe \u03a3\u039f\u03a3\u2003\U0001f600\ud800", "\u03a3"),
    ("\ufeff007", "7"),
    ("ABC", ""),
    ("0123", "4"),
]
TEXTS = [f"s, t = {s!a}, {t!a}" for s, t in PAIRS]
BYTES = [f"s, t = {s.encode(errors='replace')}, {t.encode()}" for s, t in PAIRS]

FOR_BOTH = [
    "len(s), bool(s), s + t, t * 3, -1 * s, s[1:-1], s[::-1], s[5:2], s[-3::2], list(reversed(s)), s[-1], t[0]",
    "s == t, s != t, s < t, s >= t, t in s, s not in t, s[:2] == t, s == 1, max(s, t), sorted([s, t]), sorted(s)",
    "[(s.find(t, k), s.rfind(t, 0, k), s.count(t, k, -1), s.startswith(t, k), s.endswith(t, k)) for k in range(-5,19)]",
    "s.strip(), s.lstrip(t), s.rstrip(t), s.split(), s.split(None, 1), s.replace(t, s[:2]), s.replace(t, t * 2, 1)",
    "t.join(s.split()), s.split(t), s.split(t, 1), s.rsplit(t, 1), s.partition(t), s.index(t), s.rindex(t, 1)",
    "[(w.isdigit(), w.isalpha(), w.isalnum(), w.isupper(), w.islower(), w.isspace()) for w in [s, t, s[:5]]]",
    "s.upper(), s.lower(), s.title(), s.zfill(9), s.center(20), s.startswith((t, s)), s.splitlines(keepends=True)",
    "d = {}\nfor k in range(len(s) - 1): d[s[k:k + 2]] = d.get(s[k:k + 2], 0) + 1\nd, set(s), d[t]",
    "a = b = t\nfor k in range(len(s)):\n  b = a\n  a += s[k:k + 1]\n  b += t\na, b, int(s[-3:])",
]


@pytest.mark.parametrize("code", FOR_BOTH)
@pytest.mark.parametrize("calls", [TEXTS, pytest.param(BYTES, marks=pytest.mark.slow)], ids=["str", "bytes"])
def test_operations(code, calls):
    snippet(code, *calls)


@pytest.mark.parametrize(
    "code",
    [
        "''.join(chr(ord(c) + 1) for c in s), [c.upper() for c in s if c in 'aeiou'], s.encode('utf-8'), ord(t)",
        "f'{s}|{t!r:>8}|{len(s):03d}|{len(s) / 3:.{len(t)}f}', '%s=%5s %x' % (s, t, len(s)), t.format(1), repr(s)",
        "r = ''\nfor k in range(len(s)): r = 'x' + r if k % 2 else r + f'{k},'\nr, len(r), r == '0,'",
        "r = 'a long constant that a loop takes apart, one character after another, ' * 2\n"
        "while len(r) > len(s): r = r[1:]\nr",
        "w = ['one', 'two'] + s.split()\nw, ' '.join(w).title(), {'one': 1, 'an': 2}.get(t, 0), w.index('two')",
        "kind = 'long' if len(s) > 4 else 'short'\nkind.upper() + '!', kind[0], list(kind), 'o' in kind, kind < t",
        "if t in s: raise ValueError(f'{t} is in {s!r}', [len(s)])\nfloat(s), complex(t)",
    ],
)
def test_text(code):
    snippet(code, *TEXTS)


def test_numbers_as_text():
    code = (
        "str(n), str(np.uint64(n % 2**64)), f'{x}', repr(np.float32(x)), bin(n), hex(n), str([n, x]), f'{n > 0}', "
        "int(str(n)), int(bin(n), 0), float(str(x)), bytes([n % 256]) + b'!', format(x, '10.3e'), chr(n)"
    )
    snippet(code, *(f"n, x = {pair}" for pair in ("0, 0.1", "955, 2.0**-44", "65, inf")))
    snippet("str(n) + '', len(str(n)), int(str(n))", *(f"n = {n}" for n in (-1, 2**63 - 1, -(2**63))))


def test_a_message_keeps_its_strings():
    def kernel(name):
        return {"a": 1}[name]

    with pytest.raises(KeyError) as caught:
        compiled(kernel, "(str,)")("caf\xe9 {0}")
    assert caught.value.args == ("caf\xe9 {0}",)


WORDS = [f"word{k}" for k in range(1000)]


def test_many_constants():
    def kernel(k, word):
        return WORDS[k], word in WORDS

    same(kernel, "(int, str)", (7, "word999"), (-1, "word"), (1000, ""))


def test_print(capsys):
    code = "print(s, 1.5, a, [n, None], {n: s}, (a[0], 'x'))\nprint(n, n, sep=s, end='.')\nprint()"
    program = snippet_program(code, call := "s, a, n = 'text', np.arange(3), 4")
    program.function()(*program.arguments(call))
    expected = capsys.readouterr().out
    compiled(program.function(), "(str, int64[:], int)")(*program.arguments(call))
    assert capsys.readouterr().out == expected


def test_the_interpreter_agrees():
    def kernel(s, n):
        return (s + f"{n}").title().split("a"), s[n], s.encode()

    check_stages(kernel, lambda: ("banana", 2), lambda: ("", 0))


@pytest.mark.parametrize(
    ("code", "group", "reason"),
    [
        ("s + 1", "numpy", "not supported for str and int"),
        ("s + b'x'", "numpy", "not supported for str and b'x'"),
        ("s is s[1:]", "numpy", "compare strings with `==`"),
        ("s.decode()", "numpy", "`str` has no method `decode`"),
        ("print(s)", "loops", "`print` calls Python at run time, and group `loops` does not allow that"),
    ],
)
def test_refusals(code, group, reason):
    assert reason in refusal(snippet_program(code, "s = ''").function(), "(str,)", group)
