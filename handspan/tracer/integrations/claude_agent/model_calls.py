"""The model calls and tool calls of one agent. No client of this process makes them."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from handspan.config.clock import time
from handspan.conventions.claude_code.outcomes import DELEGATING_TOOLS, SCHEMA_TOOL
from handspan.conventions.claude_code.transcript import Line, Reply, reply_id
from handspan.payloads import accessors
from handspan.tracer.context.scope import Scope
from handspan.tracer.integrations.claude_agent.conversation import Conversation, Turn, streamed_line
from handspan.tracer.integrations.claude_agent.recent import Recent
from handspan.tracer.model_request import ModelRequest
from handspan.tracer.recorder import Recorder
from handspan.tracer.tool_run import ToolRun


class ModelCalls:
    """Collects one agent's model calls from the message stream and the transcripts.

    The stream hides some replies, and shows others before their output tokens are counted.
    """

    def __init__(self, recorder: Recorder, *, is_continued: bool) -> None:
        """`is_continued` says that the agent remembers messages from before."""
        self._recorder = recorder
        self._conversation = Conversation(is_continued=is_continued)
        self._due: Recent[Scope] = Recent()
        self._replies: Recent[Reply] = Recent()

    def told(self, content: Any) -> None:
        """Takes a prompt, or the results of tools."""
        self._conversation.hear(streamed_line("user", content))

    def streamed(self, message: Any, within: Scope) -> None:
        usage = accessors.mapping(getattr(message, "usage", None))
        seen = {
            "id": getattr(message, "message_id", None),
            "model": message.model,
            "usage": {key: count for key, count in usage.items() if key != "output_tokens"},
        }
        line = streamed_line("assistant", message.content, **seen)
        self._conversation.hear(line)
        self._take(line, within)

    def written(self, lines: list[Line], within: Scope | None = None) -> None:
        """Takes new transcript lines.

        Without `within`, a reply waits for the stream to say which request it belongs to.
        """
        self._conversation.catch_up(lines)
        for line in lines:
            self._take(line, within)

    def _take(self, line: Line, within: Scope | None) -> None:
        if (message_id := reply_id(line)) is None:
            return
        if (reply := self._replies.get(message_id)) is None:
            reply = self._replies[message_id] = Reply.opening(line)
        reply.take(line)
        reply.start_ns = min(reply.start_ns, line.at_ns)
        if within:
            self._due[message_id] = within

    def record(self, agent_calls: Container[str]) -> None:
        """Records the model calls that are due.

        `agent_calls` has the id of each tool call that gave an agent a task.
        """
        due, self._due = self._due, Recent()
        for message_id, within in due.items():
            if (reply := self._replies.pop(message_id, None)) is None:
                continue
            call = ModelRequest(self._recorder, within, reply.model or None, reply.provider)
            # A live span has already started, so its start time cannot be moved.
            if call.live is None:
                call.start_ns = reply.start_ns
            call.usage = reply.usage
            call.stop_reason = reply.stop_reason
            if turn := self._conversation.turns.pop(message_id, None):
                self._end_with_messages(call, turn, agent_calls)
            else:
                call.end()

    def _end_with_messages(
        self, call: ModelRequest, turn: Turn, agent_calls: Container[str]
    ) -> None:
        call.saw(turn.history[: turn.length], turn.unseen)
        call.said(turn.reply)
        asked = {s.call_id or "": s.name for copy in turn.reply for s in copy.said if s.name}
        call.calls_of_no_tool = [
            call_id
            for call_id, name in asked.items()
            if name in (*DELEGATING_TOOLS, SCHEMA_TOOL) or call_id in agent_calls
        ]
        call.end()
        for call_id, name in asked.items():
            outcome = self._conversation.outcomes.pop(call_id, None)
            if outcome is None or call_id in call.calls_of_no_tool:
                continue
            start_ns = turn.asked_at.get(call_id, outcome.at_ns)
            began = time.perf_counter_ns() - max(outcome.at_ns - start_ns, 0)
            tool = ToolRun(self._recorder, call.within, name, None, call_id, began)
            if tool.live is None:
                tool.start_ns = start_ns
            result = outcome.result if type(outcome.result) is str else None
            if outcome.is_error:
                tool.fail("ToolError", result)
            else:
                tool.end(result)
