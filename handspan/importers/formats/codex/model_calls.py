"""A thread's model calls. Each request is the history as it stood before the reply."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from handspan.conventions.content.values import first_of
from handspan.conventions.history import HistoryWriter
from handspan.conventions.messages import Message, OtherPart, Part, ToolCall, ToolResult
from handspan.conventions.messages.dialects import parts_in
from handspan.conventions.messages.flat import Said, flatten
from handspan.conventions.messages.measuring import measured
from handspan.conventions.prices import priced
from handspan.importers.formats.codex.rollout import Line, Thread, readable
from handspan.importers.formats.codex.tasks import Task, task_at
from handspan.model import attributes as attr
from handspan.model.records import ModelCall, Run, span_id_from
from handspan.payloads import accessors
from handspan.payloads.measure.measurer import PayloadMeasurer


@dataclass(slots=True)
class _Call:
    start_ns: int
    end_ns: int
    model: str | None
    history: list[Said]
    """Shared with other calls, and only ever added to."""
    asked: int
    """How much of `history` was the request."""
    unseen: set[str]
    reply: list[Said] = field(default_factory=list)
    usage: dict[str, Any] | None = None


def model_calls_of(
    thread: Thread, given: list[Task], run: Run, measurer: PayloadMeasurer
) -> Iterator[ModelCall]:
    conversation = _Conversation(thread)
    for line in thread.lines:
        conversation.take(line)
    writer = HistoryWriter()
    history: list[Said] | None = None
    keys: list[int] = []
    for number, call in enumerate(conversation.calls):
        if call.history is not history:
            history, keys = call.history, [said.key for said in call.history]
        span_id = span_id_from("codex model call", thread.thread_id, str(number))
        plan = writer.plan(span_id, keys[: call.asked], [said.key for said in call.reply])
        request = (measured(call.history[e], measurer) if isinstance(e, int) else e for e in plan)
        task = task_at(given, call.start_ns)
        taken, written, cached, cache_written = (
            accessors.count((call.usage or {}).get(f"{name}_tokens"))
            for name in ("input", "output", "cached_input", "cache_write_input")
        )
        made = ModelCall(
            run=run,
            span_id=span_id,
            parent_span_id=task.span_id if task else None,
            boundary_id=task.span_id if task else None,
            start_ns=call.start_ns,
            end_ns=max(call.end_ns, call.start_ns),
            facts={attr.CACHE_WRITE_TOKENS: cache_written} if cache_written else {},
            model=call.model,
            provider=accessors.name(thread.meta.get("model_provider")) or None,
            input_tokens=taken,
            output_tokens=written,
            cached_tokens=cached,
            request=tuple(request) or None,
            reply=tuple(measured(said, measurer) for said in call.reply),
            unseen=tuple(sorted(call.unseen)),
        )
        yield priced(made)


class _Conversation:
    def __init__(self, thread: Thread) -> None:
        self.calls: list[_Call] = []
        meta = thread.meta
        text = accessors.mapping(meta.get("base_instructions")).get("text")
        self._instructions = [Said("system", text)] if accessors.string(text) else []
        self._history = list(self._instructions)
        self._unseen = set() if self._instructions else {"instructions"}
        self._unseen |= {"history"} if meta.get("history_base") else set()
        self._turns: list[int] = []
        """Where each turn began in the history."""
        self._model: str | None = None
        self._asked_ns = 0
        self._is_replying = self._has_usage_records = False
        self._total: Any = None

    def take(self, line: Line) -> None:
        if line.is_item:
            self._add(line)
        elif line.kind == "turn_context":
            self._model = accessors.name(line.data.get("model")) or self._model
        elif line.kind == "task_started":
            self._turns.append(len(self._history))
            self._is_replying, self._asked_ns = False, line.at_ns
        elif line.kind == "thread_rolled_back" and self._turns:
            if undone := accessors.count(line.data.get("num_turns")):
                self._history = self._history[: self._turns[-undone:][0]]
                del self._turns[-undone:]
        elif line.kind == "compacted":
            self._compact(accessors.mappings(line.data.get("replacement_history")))
        elif line.kind == "token_usage_record":
            self._has_usage_records = True
            self._note_usage(line, line.data.get("usage"))
        elif line.kind == "token_count" and not self._has_usage_records:
            info = accessors.mapping(line.data.get("info"))
            # The event is repeated, with the same total, whenever the rate limits change.
            if (total := info.get("total_token_usage")) and total != self._total:
                self._total = total
                self._note_usage(line, info.get("last_token_usage"))

    def _add(self, line: Line) -> None:
        message = _message(line.data)
        is_reply = message.role == "assistant" and not line.is_copied
        if is_reply and not self._is_replying:
            self._open(line, len(self._history))
        said = flatten([message], self._unseen)
        self._history += said
        self._is_replying = is_reply
        if is_reply:
            call = self.calls[-1]
            call.reply += said
            call.unseen |= self._unseen
            call.end_ns = line.at_ns
        else:
            self._asked_ns = line.at_ns

    def _open(self, line: Line, asked: int) -> None:
        start_ns = self._asked_ns or line.at_ns
        self.calls.append(_Call(start_ns, line.at_ns, self._model, self._history, asked, set()))

    def _compact(self, kept: list[dict[str, Any]]) -> None:
        self._unseen |= set() if kept else {"history"}
        self._history = self._instructions + flatten(map(_message, kept), self._unseen)
        self._turns, self._is_replying = [], False

    def _note_usage(self, line: Line, usage: Any) -> None:
        if line.is_copied:
            return
        if not self.calls or self.calls[-1].usage is not None:
            self._open(line, 0)  # A call that left no item, as a compaction's does.
        self.calls[-1].usage = accessors.mapping(usage)
        self._is_replying = False


def _message(item: dict[str, Any]) -> Message:
    kind, call_id = accessors.string(item.get("type")), accessors.string(item.get("call_id"))
    if kind == "message":
        return Message(accessors.string(item.get("role")), parts_in(item.get("content")))
    if kind == "agent_message":
        return Message("user", [*map(_part, accessors.mappings(item.get("content")))])
    if kind.endswith("_output"):
        return Message("tool", [ToolResult(call_id, first_of(item, "output", "tools"))])
    if call_id:
        name = accessors.string(item.get("name")) or kind.removesuffix("_call")
        arguments = first_of(item, "arguments", "input", "action")
        return Message("assistant", [ToolCall(call_id, name, arguments)])
    is_the_models = kind == "reasoning" or kind.endswith("_call")
    return Message("assistant" if is_the_models else "user", [OtherPart(kind)])


def _part(block: dict[str, Any]) -> Part:
    text = readable(first_of(block, "text", "encrypted_content"))
    return OtherPart(block.get("type")) if text is None else text
