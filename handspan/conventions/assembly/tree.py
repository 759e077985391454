"""The spans of a trace as a tree, and finding one by a key and a time."""

from __future__ import annotations

import functools
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from handspan.conventions.assembly.log_records import join_log_records
from handspan.conventions.foreign_span import ForeignSpan, foreign_span_in
from handspan.model.records import Boundary, ModelCall, Run
from handspan.model.spans import CONVENTION, SERVICE, Span, from_span
from handspan.model.usage import Usage

_OPEN_END = 2**63
_TOOLS_AT_ONCE = 200
_run = functools.lru_cache(maxsize=16)(Run)
"""Makes a `Run`, cached since the spans of a trace mostly share one."""


@dataclass(slots=True, eq=False)
class Node:
    span: Span
    foreign: ForeignSpan
    run: Run
    is_own: bool = False
    """handspan recorded it, so it is in the store already."""
    is_entry: bool = False
    """Whether it is handspan's own span of a framework's whole run."""
    above: Node | None = None
    """The nearest enclosing span that has a role."""
    told_by: Node | None = None
    """Another span of the same model call, which has more of its messages."""
    is_joined: bool = False
    """Its request came in log records, and is spelled out whole."""

    @property
    def start(self) -> int:
        return self.span.start_ns

    @property
    def end(self) -> int:
        return _OPEN_END if self.span.end_ns is None else self.span.end_ns

    @property
    def order(self) -> tuple[int, str]:
        return self.span.start_ns, self.span.span_id

    def place(self) -> dict[str, Any]:
        """Returns the fields that a record made of this span shares with it: run, ids and times."""
        span = self.span
        return {
            "run": self.run,
            "span_id": span.span_id,
            "parent_span_id": span.parent_span_id,
            "trace_id": None if span.trace_id == self.run.run_id else span.trace_id,
            "start_ns": span.start_ns,
        }

    def facts(self, more: dict[str, Any]) -> dict[str, Any]:
        known = {
            CONVENTION: self.foreign.convention or "unknown",
            SERVICE: self.foreign.service,
            **more,
        }
        return {name: value for name, value in known.items() if value}


def tree_of(foreign_spans: Sequence[Span], own: Sequence[Span]) -> list[Node]:
    """The spans that have a role, each after those that enclose it, siblings as they started."""
    found = {
        span.span_id: Node(span, foreign_span_in(span), _run(span.trace_id))
        for span in foreign_spans
    }
    _join_log_records(found)
    found |= {span.span_id: _own(span) for span in own}
    nodes = sorted(found.values(), key=lambda node: node.order)
    children: dict[str | None, list[Node]] = defaultdict(list)
    running_in = _tools_around(nodes)
    for node in nodes:
        children[running_in.get(node, node.span.parent_span_id)].append(node)
    # A span with no run details of its own or its parents' takes those of any other span.
    usual = ForeignSpan()
    for node in nodes:
        _inherit_run(usual, node.foreign)

    placed: list[Node] = []
    done: set[Node] = set()
    roots = [node for node in nodes if running_in.get(node, node.span.parent_span_id) not in found]
    # A span that no root reaches is in a cycle, which is cut at its earliest span.
    for root in (*roots, *nodes):
        pending: list[tuple[Node, Node | None, ForeignSpan]] = [(root, None, usual)]
        while pending:
            node, above, outer = pending.pop()
            if node in done:
                continue
            done.add(node)
            foreign = node.foreign
            _inherit_run(foreign, outer)
            if foreign.role:
                node.run = _run(
                    foreign.run_id or node.span.trace_id, foreign.run_name, foreign.run_label
                )
                node.above, above = above, node
                placed.append(node)
            pending += ((inner, above, foreign) for inner in reversed(children[node.span.span_id]))
    return placed


def _join_log_records(found: dict[str, Node]) -> None:
    """Moves what log records hold to their model calls, and takes them out of `found`."""
    if logged := [found.pop(key) for key, node in list(found.items()) if node.foreign.logged]:
        spans = {span_id: node.foreign for span_id, node in found.items()}
        for span_id in join_log_records([(node.span, node.foreign) for node in logged], spans):
            found[span_id].is_joined = True


def _tools_around(nodes: list[Node]) -> dict[Node, str]:
    """Maps each detached agent that ran wholly within a tool's time to that tool's span id.

    Of tools that ran at once, it is the one that returned the agent's answer. Failing that, it is
    the first to end of those that no other agent kept busy.
    """
    if not any(node.foreign.is_detached for node in nodes):
        return {}
    answers = {n.span.parent_span_id: n.foreign.result for n in nodes if n.foreign.role == "model"}
    around: dict[Node, str] = {}
    busy_until: dict[Node, int] = {}
    running: list[Node] = []
    for node in nodes:
        if node.foreign.role in ("tool", "delegation"):
            running = [*(t for t in running[-_TOOLS_AT_ONCE:] if t.end > node.start), node]
        elif node.foreign.is_detached:
            answer = node.foreign.result or answers.get(node.span.span_id)
            ranked = [
                (
                    answer is None or tool.foreign.result != answer,
                    busy_until.get(tool, 0) > node.start,
                    tool.end,
                    at,
                )
                for at, tool in enumerate(running)
                if tool.end >= node.end and tool.span.parent_span_id != node.span.span_id
            ]
            if ranked:
                tool = running[min(ranked)[-1]]
                around[node], busy_until[tool] = tool.span.span_id, node.end
    return around


def _inherit_run(inner: ForeignSpan, outer: ForeignSpan) -> None:
    inner.run_id = inner.run_id or outer.run_id
    inner.run_name = inner.run_name or outer.run_name
    inner.run_label = inner.run_label or outer.run_label


def _own(span: Span) -> Node:
    record = from_span(span)
    run = record.run
    foreign = ForeignSpan(run_id=run.run_id, run_name=run.name, run_label=run.label)
    if isinstance(record, Boundary):
        foreign.role, foreign.name = "agent", record.agent
        return Node(span, foreign, run, is_own=True, is_entry=record.kind == "entry")
    if isinstance(record, ModelCall):
        foreign.role = "model"
        foreign.input_tokens, foreign.output_tokens, *_ = Usage.of(record)
    return Node(span, foreign, run, is_own=True)


_NEIGHBOURS = 8


class SpansByTime:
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
        """Returns the other spans under `key` that mostly overlap `node` in time, nearest first."""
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
