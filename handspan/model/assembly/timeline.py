"""Finding a span by a key and a time, in logarithmic time."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable

from handspan.model.assembly.tree import Node

_NEIGHBOURS = 8


class Timeline:
    def __init__(self, entries: Iterable[tuple[Hashable, Node]]) -> None:
        self._nodes: dict[Hashable, list[Node]] = defaultdict(list)
        for key, node in sorted(entries, key=lambda entry: entry[1].order):
            self._nodes[key].append(node)

    def first_from(self, key: Hashable, moment: int) -> Node | None:
        nodes = self._nodes.get(key, ())
        at = bisect_left(nodes, moment, key=_start)
        return nodes[at] if at < len(nodes) else None

    def last_before(self, key: Hashable, node: Node) -> Node | None:
        nodes = self._nodes.get(key, ())
        at = bisect_right(nodes, node.start, key=_start)
        return next((n for n in reversed(nodes[max(at - 2, 0) : at]) if n is not node), None)

    def alongside(self, key: Hashable, node: Node) -> list[Node]:
        """The others that ran for most of its time, or it for most of theirs; nearest first."""
        nodes = self._nodes.get(key, ())
        at = bisect_left(nodes, node.start, key=_start)
        near = nodes[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
        return sorted(
            (other for other in near if other is not node and _coincide(node, other)),
            key=lambda other: abs(other.start - node.start),
        )


def _start(node: Node) -> int:
    return node.start


def _coincide(one: Node, other: Node) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared * 2 > min(one.end - one.start, other.end - other.start)
