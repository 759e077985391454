"""An agent's turn and a team's run, as boundaries. `tracking` drives them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from handspan.config.clock import time
from handspan.conventions.messages import Message
from handspan.conventions.messages.dialects import object_in, string_in
from handspan.model import attributes as attr
from handspan.model.records import Contract
from handspan.model.usage import Usage
from handspan.tracer.agent_spec import AgentSpec
from handspan.tracer.capture.introspection import name_of
from handspan.tracer.context import scope
from handspan.tracer.framework_run import FrameworkRun
from handspan.tracer.guard import guarded
from handspan.tracer.integrations.auto_gen.messages import (
    briefing_of,
    content_of,
    listed,
    model_message,
    read,
)
from handspan.tracer.integrations.invalid_output import note_invalid_output
from handspan.tracer.integrations.sources import calling_line, source_of
from handspan.tracer.model_request import ModelRequest
from handspan.tracer.recorder import Recorder

teams: dict[str, TeamRun] = {}
"""The teams that are running, by AutoGen's id. A program's own runtime has none of our context."""


def name_in(runner: Any) -> str:
    return string_in(read(runner, "_name")) or name_of(type(runner))


class _Asked(NamedTuple):
    model: str | None
    messages: list[Any]
    calls_before: int
    began: int


class Turn(FrameworkRun):
    """It ends with its answer, since AutoGen leaves the stream unread from there."""

    is_private = True

    def __init__(self, recorder: Recorder, runner: Any, task: Any) -> None:
        self._given = listed(task)
        self._asked: _Asked | None = None
        self._has_tools = bool(read(runner, "_tools") or read(runner, "_handoff_tools"))
        self.target: str | None = None
        """The agent that it handed off to."""
        source, returns = source_of(runner) or calling_line(), read(runner, "_output_content_type")
        spec = AgentSpec(name_in(runner), source, returns=returns, framework="autogen")
        super().__init__(recorder, spec, briefing_of(self._given))

    @guarded("read a request to a model")
    def ask(self, client: Any, messages: Any) -> None:
        """Notes a request. The first shows which messages the agent's model context let through."""
        model = string_in(object_in(read(client, "_create_args")).get("model"))
        self._asked = _Asked(model, [*messages], self.scope.model_calls, time.perf_counter_ns())
        given, self._given = self._given, []
        if not given or self.kind == "entry":
            return
        shown = {text for message in messages for text in model_message(message).texts}
        texts = (string_in(read(message, "content")) for message in given)
        kept = [m for m, text in zip(given, texts, strict=True) if not text or text in shown]
        if len(kept) < len(given):
            self.attach(attr.OFFERED, briefing_of(given))
            self.rebrief(briefing_of(kept))

    @guarded("record a model call")
    def hear(self, piece: Any) -> None:
        """Records the request that `piece` answers, unless a client's adapter has done so."""
        reply = read(piece, "chat_message") or piece
        if (asked := self._asked) is None or (usage := read(reply, "models_usage")) is None:
            return
        self._asked = None
        if self.scope.model_calls != asked.calls_before:
            return
        request = ModelRequest(self.recorder, self.scope, asked.model, None, asked.began)
        tokens = read(usage, "prompt_tokens"), read(usage, "completion_tokens")
        if any(tokens):  # AutoGen gives zeros for usage that it was not told.
            request.usage = Usage(*tokens)
        # The tools' definitions and the answer's schema do not pass this way.
        is_all = not self._has_tools and self.spec.returns is None
        request.saw(map(model_message, asked.messages), () if is_all else ["instructions"])
        request.said([Message("assistant", model_message(reply).parts)])
        request.end()

    @guarded("read an agent's answer")
    def keep_piece(self, piece: Any) -> None:
        """Ends the turn if `piece` is a `Response` or a `TaskResult`."""
        self.hear(piece)
        if (answer := read(piece, "chat_message")) is None:
            if name_of(type(piece)) != "TaskResult":
                return
            said = (m for m in reversed(read(piece, "messages")) if not _is_event(m))
            answer = next(said, None)
        if answer is not None and self.scope.is_open:
            if target := string_in(read(answer, "target")):
                self.target = target
                self.answers_for_another()
            super().keep(content_of(answer))
        self.close()

    def keep(self, result: Any) -> None:
        if result is not None:
            self.keep_piece(result)

    def close(self, error: BaseException | None = None) -> None:
        note_invalid_output(self, error)
        super().close(error)

    def answers_for_another(self) -> None:
        """Notes that its result is no report to its sender, and is not to be judged as one."""
        self.spec = replace(self.spec, declared=Contract(final=True), returns=None)

    def deliver(self, told: str | None) -> None:
        """Notes what the agent that called it as a tool was told."""
        self.delivered = told
        if self.status == "error":
            self.facts[attr.SWALLOWED] = True
        self.revise()


def _is_event(message: Any) -> bool:
    return (string_in(read(message, "type")) or "").endswith("Event")


class TeamRun(Turn):
    def __init__(self, recorder: Recorder, runner: Any, task: Any) -> None:
        self._id = read(runner, "_team_id")
        self._last: Turn | None = None
        self._turns = 0
        super().__init__(recorder, runner, task)
        teams.setdefault(self._id, self)  # AutoGen refuses to run a team that is running.

    def give_turn(self, member: Any, messages: Any) -> Turn:
        entered = scope.enter(self.scope, None)
        try:
            turn = Turn(self.recorder, member, messages)
        finally:
            scope.leave(entered)
        turn.facts[attr.IN_CHAT] = self._turns
        if self._last and self._last.target == turn.spec.agent:
            turn.kind, turn.sender = "handoff", self._last.spec.agent
        self._last, self._turns = turn, self._turns + 1
        return turn

    def close(self, error: BaseException | None = None) -> None:
        if teams.get(self._id) is self:
            del teams[self._id]
        last, self._last = self._last, None
        if last and error is None:  # Its answer is the team's, and is judged there.
            last.answers_for_another()
            last.revise()
        super().close(error)

    def deliver(self, told: str | None) -> None:
        if told is not None and self.status == "ok":
            FrameworkRun.keep(self, told)  # As a tool, a team may return all that was said in it.
        super().deliver(told)
