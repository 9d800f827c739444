"""Give each function a key that covers all that it reaches, in time linear in the call graph.

Functions that call each other cannot each hash the others' keys. So a cycle is hashed whole, in an order that does
not depend on where it was entered, and each member's key is that hash with its place in the order.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field


@dataclass(eq=False)
class Node:
    #: Everything about the function except which functions it calls.
    content: str = ""
    #: In the order that `content` mentions them.
    callees: list[Node] = field(default_factory=list)
    key: str = ""


def digest(*parts: str) -> str:
    hasher = hashlib.blake2b(digest_size=16)
    for part in parts:
        data = part.encode("utf-8", "surrogatepass")
        hasher.update(b"%d:%b" % (len(data), data))
    return hasher.hexdigest()


def assign_keys(root: Node) -> list[Node]:
    """Key each node that `root` reaches and that has no key yet, and return those."""
    keyed = []
    for component in _components(root):
        _key_component(component)
        keyed += component
    return keyed


def count_reached(roots: Iterable[Node]) -> int:
    """How many nodes the roots reach, themselves included."""
    seen: set[Node] = set()
    waiting = list(roots)
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += node.callees
    return len(seen)


def _components(root: Node) -> Iterator[list[Node]]:
    """Tarjan's strongly connected components, callees first. The caller keys each before taking the next."""
    if root.key:
        return
    order = {root: 0}
    lowest = {root: 0}
    open_nodes = [root]
    path = [(root, iter(root.callees))]
    while path:
        node, callees = path[-1]
        for callee in callees:
            if callee.key:
                continue
            if callee not in order:
                order[callee] = lowest[callee] = len(open_nodes)
                open_nodes.append(callee)
                path.append((callee, iter(callee.callees)))
                break
            lowest[node] = min(lowest[node], order[callee])
        else:
            path.pop()
            if lowest[node] == order[node]:
                component = open_nodes[order[node] :]
                del open_nodes[order[node] :]
                yield component
            else:
                lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[node])


def _key_component(members: list[Node]) -> None:
    # Callees inside the component still have an empty key here.
    local = {node: digest(node.content, *(callee.key for callee in node.callees)) for node in members}
    counts = Counter(local.values())
    rarest = min(counts, key=lambda content: (counts[content], content))
    listings = [_listing(start, local) for start in members if local[start] == rarest]
    whole = min(hashed for hashed, _ in listings)
    # Listings that tie come from a symmetric cycle, whose matching members are the same function.
    for node in members:
        node.key = digest(whole, str(min(places[node] for hashed, places in listings if hashed == whole)))


def _listing(start: Node, local: dict[Node, str]) -> tuple[str, dict[Node, int]]:
    """The hash of a component in breadth-first order from `start`, and each member's place in that order."""
    places = {start: 0}
    queue = [start]
    parts = []
    for node in queue:
        parts.append(local[node])
        for callee in node.callees:
            if callee in local:
                if callee not in places:
                    places[callee] = len(queue)
                    queue.append(callee)
                parts.append(str(places[callee]))
    return digest(*parts), places
