"""One task of a subagent's, pieced together from the message stream and the transcripts."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from typing import Any

from handspan.conventions.claude_code import outcomes
from handspan.conventions.claude_code.failures import error_type
from handspan.conventions.claude_code.mail import Mail, with_mail
from handspan.conventions.claude_code.outcomes import Ending
from handspan.conventions.claude_code.transcript import Line
from handspan.conventions.claude_code.workflows import Launch
from handspan.model import attributes as attr
from handspan.payloads import accessors
from handspan.tracer.agent_spec import AgentSpec
from handspan.tracer.context.scope import Scope
from handspan.tracer.integrations.claude_agent.model_calls import ModelCalls
from handspan.tracer.integrations.claude_agent.request import Provisional
from handspan.tracer.integrations.claude_agent.transcripts import Transcripts
from handspan.tracer.recorder import Recorder

_UNDATED = Ending(at_ns=0, timed=False)


class Delegation(Provisional):
    def __init__(
        self,
        recorder: Recorder,
        spec: AgentSpec,
        briefing: str,
        within: Scope,
        *,
        is_continued: bool,
    ) -> None:
        super().__init__(recorder, spec, briefing, within)
        self.agent_id = ""
        self.since_ns = 0
        self.until_ns: int | None = None
        """When the task ended by Claude Code's clock.

        A resumed agent's tasks share one transcript.
        """
        self.calls = ModelCalls(recorder, is_continued=is_continued)
        self.calls.told(briefing)
        self.is_read = False
        self.name = ""
        """The name that its sender gave it, under which it sends messages."""
        self.mail: list[Mail] = []
        self.launch: Launch | None = None
        """The run, if it is a workflow."""
        self.has_report = True
        """Whether its task's summary is its result. That of a skill or a workflow is a title."""
        self.title = ""
        """The task's description, which an older Claude Code gives as every task's summary."""
        self._words: str | None = None

    def _take_result(self, result: str) -> None:
        self._words = result
        self.keep(result)

    def _conclude(self, ending: Ending) -> None:
        """Takes an ending that is better informed than those before."""
        self.facts |= ending.known
        if ending.error_type:
            self.result = self._words = None
            self.status = "error"
            self.error_type, self.error = ending.error_type, ending.error or None
        else:
            self.status = "ok"
            if ending.result is not None and ending.result != self._words:
                self._take_result(ending.result)
            if ending.left_behind:
                self.attach(attr.LEFT_BEHIND, ending.left_behind)
        self.stop_clock()

    def finish(self, status: Any, report: Any, task: dict[str, Any]) -> None:
        """Takes a task's update or notification."""
        if status in outcomes.FAILED:
            error = accessors.string(report) if self.has_report or self.launch else ""
            kind = error_type(error) if status == "failed" else status
            self.end_for_now("error", kind, error or None)
        elif status == "completed":
            result, noted = outcomes.without_note(accessors.string(report))
            if report is not None and self.has_report and (report != self.title or not report):
                self._take_result(result)
            if (
                turns := accessors.count(accessors.mapping(task.get("turn_limit")).get("turns"))
                or noted
            ):
                self.facts[attr.TURN_LIMIT] = turns
            self.end_for_now("ok")
            self._conclude(outcomes.completed(replace(_UNDATED, result=self._words), []))
        else:
            return
        self.until_ns = accessors.moment_ns(task.get("written_at"))

    def deliver(self, ending: Ending) -> None:
        """Takes the tool result of a call in the foreground."""
        self.delivered = ending.delivered
        if self.status == "error" and not ending.error_type:
            # A forked skill's error comes back as its result.
            error = ending.result or self.error or ""
            kind = self.error_type if self.error_type != "failed" else None
            ending = outcomes.failed(ending, error, kind or error_type(error))
        elif self._words is not None and not ending.error_type:
            ending = replace(ending, result=self._words)
        self._conclude(outcomes.completed(ending, []))

    def deliver_later(self, ending: Ending) -> None:
        """Takes the notification that the sender's model read, which is not in the stream."""
        self.delivered = ending.delivered
        if ending.result is None or self.status != "ok":
            return
        if self._words is None:
            self._take_result(ending.result)
        if ending.spilled:
            self.facts[attr.SPILLED] = True
        # Compare lengths too, since a whole result may quote the words that mark a cut.
        if ending.cut and len(ending.result) < len(self._words or ""):
            self.facts[attr.CUT] = True
        if self.mail:
            whole = with_mail(replace(ending, result=self._words, cut=False), self.mail)
            self.delivered, self.mail = whole.delivered, []
            self._conclude(whole)

    def read(self, lines: list[Line], agent_calls: Container[str]) -> None:
        """Takes the agent's own transcript."""
        self.is_read = True
        said = [line for line in lines if line.kind == "assistant" and line.text]
        if self.status == "ok":
            self._conclude(outcomes.completed(replace(_UNDATED, result=self._words), said))
        elif self.error_type == "failed" and said and said[-1].is_api_error:
            self._conclude(outcomes.failed(_UNDATED, said[-1].text, "api_error"))
        self._record_calls(lines, agent_calls)

    def read_workflow(
        self, launch: Launch, transcripts: Transcripts, agent_calls: Container[str]
    ) -> None:
        """Records a workflow's agents from its files, since the stream has only previews."""
        self.is_read = True
        journal = transcripts.journal_of(launch)
        for agent_id, lines in transcripts.of_workflow(launch, self.since_ns):
            step = journal.step(agent_id, lines)
            spec = AgentSpec(step.agent, self.spec.source, kind=self.kind, framework=self.framework)
            agent = Delegation(self.recorder, spec, step.briefing, self.scope, is_continued=False)
            agent.facts[attr.AGENT_ID] = accessors.name(agent_id)
            # A live span has already started, so its start time cannot be moved.
            if agent.live is None:
                agent.start_ns = lines[0].at_ns
                agent.end_ns = step.ending.at_ns if step.ending else None
            agent._record_calls(lines, agent_calls)
            if step.ending:
                agent._conclude(step.ending)
            agent.confirm()
        if self.status == "ok" and (ending := journal.ending(launch, None)):
            self._conclude(ending)

    def _record_calls(self, lines: list[Line], agent_calls: Container[str]) -> None:
        # A fork's transcript opens with a copy of the reply that started it.
        self.calls.written([line for line in lines if not self._started_it(line)], self.scope)
        self.calls.record(agent_calls)

    def _started_it(self, line: Line) -> bool:
        call_id = self.facts.get(attr.TOOL_CALL_ID)
        return any(block.get("id") == call_id for block in line.blocks("tool_use"))
