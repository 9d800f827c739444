"""Counting, comparing and parsing strings."""


def count_kmers(sequence, k):
    """How many runs of `k` letters are distinct, and how often the commonest occurs."""
    counts = {sequence[:k]: 0}  # From this, Numba can tell the types.
    for start in range(len(sequence) - k + 1):
        kmer = sequence[start : start + k]
        counts[kmer] = counts.get(kmer, 0) + 1
    most = 0
    for count in counts.values():
        most = max(most, count)
    return len(counts), most


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, letter in enumerate(first):
        corner, row[0] = row[0], i + 1
        for j, other in enumerate(second):
            corner, row[j + 1] = row[j + 1], min(row[j] + 1, row[j + 1] + 1, corner + (letter != other))
    return row[-1]


def run_lengths(text):
    """`aaab` becomes `3a1b`."""
    parts, start = [], 0
    for end in range(1, len(text) + 1):
        if end == len(text) or text[end] != text[start]:
            parts.append(str(end - start) + text[start])
            start = end
    return "".join(parts)


def evaluate_postfix(program):
    """The values that a program of digits, `+`, `-` and `/` leaves, and how many of its steps failed."""
    stack, failures = [1], 0
    for symbol in program:
        if symbol.isdigit():
            stack.append(ord(symbol) - ord("0"))
            continue
        try:
            right, left = stack[-1], stack[-2]
            stack[-2] = (left + right if symbol == "+" else left - right if symbol == "-" else left // right) % 1009
            stack.pop()
        except Exception:  # Too few values, or a division by zero. Numba can catch no narrower class.
            failures += 1
    return sum(stack), failures
