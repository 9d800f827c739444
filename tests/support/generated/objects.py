"""Random programs over containers, strings, instances, generators and exceptions.

Every variable keeps one type, and each int is reduced before it is stored, so any of them should compile. Most raise
somewhere, for some of their arguments.
"""

import re

from support.generated.programs import Program

PRELUDE = """\
def evens(items, limit):
    for item in items:
        if item > limit:
            return
        if item % 2 == 0:
            yield 12 // (item - 2)
def bump(by):
    nonlocal calls
    calls += 1
    return by + calls
calls, m, t, u = 0, 1, 'ab', {1, 2}
box = Box(n, [n])
rows = [[n], []]"""

#: A capital letter stands for an expression: `I` of an int, `S` a string, `L` a list of ints and `B` a bool.
EXPRESSIONS = {
    "I": (
        ["n", "m", "0", "1", "2", "-1", "3", "box.size", "len(x)", "len(s)", "calls"],
        "(I + I);(I - I);(I // I);(I % 7);L[I];d[S];d.get(S, I);len(L);len(S);S.find(S);S.count(S);sum(L);max(L);"
        "x.pop();int(S);ord(S);bump(I);box.take(I);box.total;(I if B else I);next(evens(L, I), -1);L.index(I);"
        "len(u | set(L));d.pop(S);d.setdefault(S, I % 9);sum(k * I for k in L)",
    ),
    "S": (
        ["s", "t", "'a'", "''", "'12'", "'b a'"],
        "(S + S)[:9];S[I];S[I:I];S[::-1];str(I);S.strip(S);S.upper();S.replace(S, S)[:9];f'{n}{t}';max(d);"
        "S.join(d)[:9];(S if B else S);S.split()[I]",
    ),
    "L": (
        ["x", "box.items", "[n, m]", "rows[0]"],
        "L[I:I];(L + L)[:9];sorted(L);rows[I];list(d.values());sorted(u);list(evens(L, I));[k % 5 for k in L if B];"
        "list(map(abs, L));[a - b for a, b in zip(L, evens(L, 9))]",
    ),
    "B": (
        ["n > 1", "bool(x)", "s in d"],
        "I < I;S == S;S < S;S in S;I in L;I in u;L == L;(not B);(B and B);S.isdigit()",
    ),
}
STATEMENTS = (
    "m = I % 11;t = S[:6];x.append(I % 13);x[I] = I % 13;del x[I];d[S] = I % 13;del d[S];u.add(I % 5);u.remove(I);"
    "box.size = I % 13;box.items = L[:5];box = Box(I % 13, L[:5]);rows.append(L[:3]);rows[I] = x;"
    "x[I:I] = L[:3];x.sort();m, box.size = L[:2];if B: raise Stop(I);if B: raise ValueError(S);"
    "if B: return I, t, [], d, box"
)
ERRORS = "IndexError KeyError ValueError LookupError ArithmeticError Stop Exception (TypeError,ValueError)".split()  # noqa: SIM905


class Stop(KeyError):
    pass


class Box:
    def __init__(self, size, items):
        self.size, self.items = size, items

    def take(self, position):
        self.size -= 1
        return self.items.pop(position)

    @property
    def total(self):
        return self.size + sum(self.items)


def _fill(random, template, depth):
    def expand(match):
        leaves, forms = EXPRESSIONS[match[0]]
        if depth == 0 or random.random() < 0.4:
            return f"({random.choice(leaves)})"
        return f"({_fill(random, random.choice(forms.split(';')), depth - 1)})"

    return re.sub(r"\b[ISLB]\b", expand, template)


def _block(random, depth, in_loop=False):
    return [f"    {line}" for _ in range(random.randint(1, 3)) for line in _statement(random, depth, in_loop)]


def _statement(random, depth, in_loop):
    form = random.choice(["simple"] * 3 + ["if", "for", "try", "try", "finally"] if depth else ["simple"])
    if form == "simple":
        jumps = ["if B: break", "if B: continue"] * 2 * in_loop
        return [_fill(random, random.choice(STATEMENTS.split(";") + jumps), 2)]
    if form == "for":
        return [
            _fill(random, random.choice(["for m in L[:4]:", "for m in evens(L[:4], I):"]), 1),
            *_block(random, depth - 1, True),
        ]
    clauses = {
        "if": [_fill(random, "if B:", 1), "else:"],
        "try": ["try:", f"except {random.choice(ERRORS)}:", *random.choice([[], ["else:"], ["except Exception:"]])],
        "finally": ["try:", "finally:"],
    }[form]
    return [
        line for clause in clauses for line in (clause, *_block(random, depth - 1, in_loop and clause != "finally:"))
    ]


def object_program(random):
    body = [line for _ in range(3) for line in _statement(random, 2, False)]
    lines = [*PRELUDE.splitlines(), *body, "return m + calls, t, rows[-1] + sorted(u), d, box"]
    calls = tuple(
        f"n = {random.randint(-1, 4)}; s = {random.choice(['a', 'ab', '12', 'b a', ''])!r}; "
        f"x = {[random.randint(0, 6) for _ in range(random.randint(0, 6))]}; "
        f"d = { {key: random.randint(0, 3) for key in random.sample(['a', 'ab', '12', ''], random.randint(0, 4))} }"
        for _ in range(12)
    )
    return Program(("n", "s", "x", "d"), tuple(lines), calls, classes=(Box, Stop))
