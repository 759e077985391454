"""Each tool call once, whether it has a record of its own or stands only in a model's messages."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from handspan.conventions.claude_code.outcomes import SCHEMA_TOOL
from handspan.conventions.content.conversation import TRANSFER
from handspan.model import attributes as attr
from handspan.model.records import Boundary, Message, ModelCall, Record, ToolCall, span_id_from
from handspan.model.spans import CONVENTION, SERVICE
from handspan.payloads.names import plain_name

_WAITING = 500
_SHORTEST_TASK = 12
_ANSWERING_TOOLS = ("final_result", "final_answer", SCHEMA_TOOL)
"""The tools through which an agent gives its own result. Calls of them get no reply."""
# How the OpenAI Agents SDK answers a transfer, whatever its tool is called.
_TRANSFERRED = re.compile(r'\{"assistant": ?"[^"]*"\}')


@dataclass(slots=True, eq=False)
class _Asked:
    call: ToolCall
    is_claimed: bool = False
    """A tool's own record, or an agent's, is known to be this call."""
    is_due: bool = True
    """Its record is yet to be given, or lacks the result."""


class ToolCalls:
    """Follows records in the order in which they happened."""

    def __init__(self) -> None:
        self._waiting: deque[_Asked] = deque()
        """The calls whose result no model has been given yet."""
        self._unasked: deque[tuple[str, str | None]] = deque(maxlen=_WAITING)
        """The run and id of tools that were recorded before the model call that asked for them."""

    def follow(self, record: Record) -> list[ToolCall]:
        """Returns the tool calls that `record` completes.

        One returned again replaces the earlier.
        """
        if isinstance(record, ModelCall):
            answered = list(self._answered(record))
            self._waiting.extend(self._asked(record))
            excess = len(self._waiting) - _WAITING
            return answered + _given_up([self._waiting.popleft() for _ in range(excess)])
        if isinstance(record, ToolCall):
            return [self._ran(record)]
        if isinstance(record, Boundary) and record.kind in ("call", "delegation", "handoff"):
            self._delegated(record)
        return []

    def pass_over(self, run_id: str, call_id: str) -> None:
        """Notes that a tool call in a later model call's reply needs no record."""
        self._unasked.append((run_id, call_id))

    def unanswered(self, run_id: str | None = None) -> list[ToolCall]:
        """Returns the tool calls that never got a result, each once. None means every run."""
        if not self._waiting:
            return []
        return _given_up([a for a in self._waiting if run_id in (None, a.call.run.run_id)])

    def _asked(self, call: ModelCall) -> Iterator[_Asked]:
        for at, message in enumerate(call.reply):
            if not message.name:
                continue
            asked = ToolCall(
                run=call.run,
                span_id=span_id_from(call.span_id, "tool", str(at)),
                start_ns=call.end_ns or call.start_ns,
                trace_id=call.trace_id,
                parent_span_id=call.span_id,
                timed=call.timed,
                facts={
                    name: call.facts[name] for name in (CONVENTION, SERVICE) if name in call.facts
                },
                boundary_id=call.boundary_id,
                name=message.name,
                call_id=message.call_id,
                arguments=message.payload,
                status="unfinished",
            )
            if has_run := (key := (call.run.run_id, message.call_id)) in self._unasked:
                self._unasked.remove(key)
            is_known = has_run or TRANSFER.fullmatch(message.name) is not None
            yield _Asked(asked, is_claimed=is_known, is_due=not is_known)

    def _answered(self, call: ModelCall) -> Iterator[ToolCall]:
        for message in call.request or ():
            if not isinstance(message, Message) or message.role != "tool":
                continue
            waiting = self._in_run(call)
            own = [a for a in waiting if a.call.boundary_id == call.boundary_id]
            # Some servers give every call one id, or none.
            same = (
                a for a in (*own, *waiting) if message.call_id and a.call.call_id == message.call_id
            )
            unnamed = (a for a in own if not (message.call_id and a.call.call_id))
            if asked := next(same, None) or next(unnamed, None):
                self._waiting.remove(asked)
                if asked.is_due and not _TRANSFERRED.fullmatch(message.payload.text or ""):
                    end_ns = (
                        asked.call.end_ns
                        if asked.is_claimed
                        else max(call.start_ns, asked.call.start_ns)
                    )
                    yield replace(asked.call, result=message.payload, status="ok", end_ns=end_ns)

    def _ran(self, tool: ToolCall) -> ToolCall:
        waiting = [asked for asked in self._in_run(tool) if not asked.is_claimed]
        named = [asked for asked in waiting if asked.call.name == tool.name]
        matches = (
            *(a for a in waiting if tool.call_id and a.call.call_id == tool.call_id),
            *(a for a in named if a.call.arguments == tool.arguments),
            *(a for a in named if a.call.boundary_id == tool.boundary_id),
            *named,
        )
        if not matches:
            if tool.call_id:
                self._unasked.append((tool.run.run_id, tool.call_id))
            return tool
        asked = matches[0]
        was_given = asked.call.end_ns is not None
        asked.call = replace(
            tool,
            span_id=asked.call.span_id if was_given else tool.span_id,
            call_id=asked.call.call_id or tool.call_id,
            arguments=tool.arguments or asked.call.arguments,
        )
        asked.is_claimed, asked.is_due = True, tool.result is None and tool.status != "error"
        # Keep no result in the waiting copy, which may be held for a long time.
        ran, asked.call = asked.call, replace(asked.call, result=None)
        return ran

    def _delegated(self, agent: Boundary) -> None:
        """Drops the tool call that started `agent`, since the agent's boundary records it."""
        waiting = self._waiting and [a for a in self._in_run(agent) if not a.is_claimed]
        if not waiting:
            return
        call_id, name = agent.facts.get(attr.TOOL_CALL_ID), plain_name(agent.agent)
        own = [asked for asked in waiting if asked.call.boundary_id == agent.parent_id]
        matches = (
            *(a for a in waiting if call_id and a.call.call_id == call_id),
            *(a for a in waiting if plain_name(a.call.name) == name),
            *(a for a in own if _briefs(a.call, agent)),
            *(a for a in own if name and name in plain_name(a.call.name)),
        )
        if matches:
            matches[0].is_claimed, matches[0].is_due = True, False

    def _in_run(self, record: Record) -> list[_Asked]:
        return [asked for asked in self._waiting if asked.call.run.run_id == record.run.run_id]


def _given_up(waiting: list[_Asked]) -> list[ToolCall]:
    """Returns an unfinished record for each waiting call that has no record yet."""
    found = [asked for asked in waiting if not asked.is_claimed and asked.call.end_ns is None]
    found = [asked for asked in found if asked.call.name not in _ANSWERING_TOOLS]
    for asked in found:
        asked.call = replace(asked.call, end_ns=asked.call.start_ns)
    return [asked.call for asked in found]


def tool_calls_in(records: Iterable[Record]) -> list[ToolCall]:
    """Returns the tool calls of a whole trace or log, completing any `ToolCall` among them."""
    calls = ToolCalls()
    found: dict[str, ToolCall] = {}
    for record in sorted(records, key=lambda r: (r.start_ns, isinstance(r, ModelCall), r.span_id)):
        found |= {call.span_id: call for call in calls.follow(record)}
    return [*found.values(), *calls.unanswered()]


def _briefs(call: ToolCall, agent: Boundary) -> bool:
    """Whether the agent's briefing is the call's arguments, or one of them."""
    if not (call.arguments and agent.briefing):
        return False
    arguments, task = call.arguments.text or "", agent.briefing.text or ""
    if len(task) < _SHORTEST_TASK:
        return (
            call.arguments.outline is not None and call.arguments.outline == agent.briefing.outline
        )
    return task == arguments or json.dumps(task, ensure_ascii=False) in arguments
