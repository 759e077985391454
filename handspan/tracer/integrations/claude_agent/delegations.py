"""A session's subagents. Each opens and ends with its task, which the tool call's id joins."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, NamedTuple

from handspan.config.clock import time
from handspan.conventions.claude_code import outcomes, skills
from handspan.conventions.claude_code.mail import mail_in
from handspan.conventions.claude_code.outcomes import Ending
from handspan.conventions.claude_code.transcript import Line
from handspan.conventions.claude_code.workflows import WORKFLOW_TOOL, Launch
from handspan.model import attributes as attr
from handspan.payloads import accessors
from handspan.tracer.agent_spec import AgentSpec
from handspan.tracer.context.scope import Scope
from handspan.tracer.integrations.claude_agent.delegation import Delegation
from handspan.tracer.integrations.claude_agent.recent import Recent
from handspan.tracer.integrations.claude_agent.request import Request
from handspan.tracer.integrations.claude_agent.transcripts import Transcripts
from handspan.tracer.recorder import Recorder

FRAMEWORK = "claude-agent-sdk"
_AWAITING_DELIVERY = 100


class _Asked(NamedTuple):
    agent: str
    briefing: str
    parent_call: str | None
    name: str = ""
    is_teammate: bool = False


class Delegations:
    def __init__(
        self, recorder: Recorder, places: dict[str, str], transcripts: Transcripts
    ) -> None:
        self._recorder = recorder
        self._places = places
        self._transcripts = transcripts
        self._asked: Recent[_Asked] = Recent()
        self._scripts: Recent[dict[str, Any]] = Recent()
        """The input of each `Workflow` call, until its result."""
        self._skills: Recent[str | None] = Recent()
        """The call under which each `Skill` call was made, until its result."""
        self._open: dict[str, Delegation] = {}
        """The delegations that are not yet confirmed, by the id of their tool call."""
        self._agent_of_call: Recent[str] = Recent()
        self._latest: Recent[tuple[str, Scope]] = Recent()
        """By the agent's id: the call that it last took, and that boundary's scope."""
        self._named: Recent[_Asked] = Recent()
        """What each agent is called, by its id, for when it is resumed."""
        self._deliveries: Recent[Ending] = Recent()
        self._called_at: Recent[int] = Recent()
        """When each tool call was made, by its id, from the session's transcript."""

    @property
    def are_at_work(self) -> bool:
        return any(delegation.end_ns is None for delegation in self._open.values())

    @property
    def agent_calls(self) -> Container[str]:
        """The id of each tool call that gave an agent a task."""
        return self._agent_of_call

    def working_under(self, call_id: str) -> Delegation | None:
        """A resumed agent's messages still name the call that first started it."""
        return self._of_agent(self._agent_of_call.get(call_id, ""))

    def _of_agent(self, agent_id: str) -> Delegation | None:
        latest = self._latest.get(agent_id)
        return self._open.get(latest[0]) if latest else None

    def asked(self, block: Any, parent_call: str | None) -> None:
        given = accessors.mapping(block.input)
        if block.name in outcomes.DELEGATING_TOOLS:
            self._asked[block.id] = _Asked(
                outcomes.agent_asked_for(given),
                accessors.string(given.get("prompt")),
                parent_call,
                accessors.string(given.get("name")),
                bool(outcomes.teammate_in(given)),
            )
        elif block.name == skills.SKILL_TOOL:
            self._skills[block.id] = parent_call
        elif block.name == WORKFLOW_TOOL:
            self._scripts[block.id] = given

    def started(self, task: dict[str, Any], request: Request) -> None:
        agent_id = accessors.name(task.get("task_id"))
        call_id = accessors.string(task.get("tool_use_id")) or agent_id
        if earlier := self._open.pop(call_id, None):
            # An agent that waited for its own subagent resumes under the same call id. Keep both.
            self._open[earlier.span_id] = earlier
        is_new = call_id in self._asked
        asked = self._asked.pop(call_id, None) or self._named.get(agent_id)
        asked = asked or _Asked(outcomes.DEFAULT_AGENT, "", self._skills.get(call_id))
        is_workflow = task.get("task_type") == "local_workflow"
        # A forked skill that was typed as a command has no tool call.
        may_be_skill = call_id in self._skills or not task.get("tool_use_id")
        skill = skills.command_in(accessors.string(task.get("description"))) if may_be_skill else ""
        # The task has the briefing as a hook may have rewritten it, and the name as it is defined.
        agent = "" if asked.is_teammate else skill or accessors.name(task.get("subagent_type"))
        agent = agent or accessors.name(task.get("workflow_name")) or asked.agent
        briefing = accessors.string(task.get("prompt")) or asked.briefing
        parent = accessors.string(task.get("parent_task_id"))
        is_continued = agent == "fork" or not (is_new or skill)
        self._named[agent_id] = asked._replace(agent=agent, briefing="", parent_call=None)
        asked = asked._replace(agent=agent, briefing=briefing)
        delegation = self._begin(asked, parent, request, is_continued=is_continued)
        delegation.agent_id, delegation.name = agent_id, asked.name
        delegation.has_report = not (is_workflow or skill)
        delegation.title = accessors.string(task.get("description"))
        delegation.since_ns = accessors.moment_ns(task.get("written_at")) or 0
        resumed = self._latest.pop(agent_id, None)
        known = {
            attr.TOOL_CALL_ID: accessors.name(task.get("tool_use_id") if skill else call_id),
            attr.AGENT_ID: not is_workflow and agent_id,
            attr.WORKFLOW: is_workflow,
            attr.BACKGROUND: task.get("is_backgrounded") is True,
            attr.FORK: agent == "fork",
            attr.RESUMES: resumed and resumed[1].boundary_id,
        }
        delegation.facts |= {name: fact for name, fact in known.items() if fact}
        self._open[call_id] = delegation
        self._agent_of_call[call_id] = agent_id
        self._latest[agent_id] = call_id, delegation.scope

    def _begin(
        self, asked: _Asked, parent_agent: str, request: Request, *, is_continued: bool = False
    ) -> Delegation:
        parent = self._latest.get(
            parent_agent or self._agent_of_call.get(asked.parent_call or "", "")
        )
        source = self._places.get(asked.agent) or request.spec.source
        spec = AgentSpec(asked.agent, source, kind="delegation", framework=FRAMEWORK)
        within = parent[1] if parent else request.scope
        return Delegation(self._recorder, spec, asked.briefing, within, is_continued=is_continued)

    def updated(self, task: dict[str, Any]) -> None:
        """Some tasks end with this alone, and no notification."""
        delegation = self._of_agent(accessors.name(task.get("task_id")))
        if delegation and delegation.end_ns is None:
            patch = accessors.mapping(task.get("patch"))
            delegation.finish(patch.get("status"), patch.get("error"), task)

    def notified(self, task: dict[str, Any]) -> None:
        delegation = self._open.get(accessors.string(task.get("tool_use_id")))
        if delegation := delegation or self._of_agent(accessors.name(task.get("task_id"))):
            delegation.finish(task.get("status"), task.get("summary"), task)
            delegation.revise()

    def returned(self, result: Any, details: dict[str, Any], request: Request) -> None:
        """Takes a `ToolResultBlock`."""
        block = {"content": result.content, "is_error": result.is_error}
        asked = self._asked.pop(result.tool_use_id, None)
        delegation = self._open.get(result.tool_use_id)
        self._skills.pop(result.tool_use_id, None)
        if (script := self._scripts.pop(result.tool_use_id, None)) and delegation:
            delegation.launch = Launch.of(script, details)
            delegation.rebrief(delegation.launch.briefing)
        if delegation is None and asked is None:
            return
        if outcomes.is_launch(block, details):
            request.may_go_on = True
            if delegation:
                delegation.facts[attr.BACKGROUND] = True
            return
        if delegation and delegation.facts.get(attr.BACKGROUND):
            return  # This result only acknowledges a `SendMessage`.
        ending = outcomes.of_tool_result(Line({}, "", time.time_ns(), True), block, details)
        if delegation:
            delegation.deliver(ending)
        elif asked:
            # No task started: the name is unknown, or the call was denied.
            delegation = self._begin(asked, "", request)
            delegation.facts[attr.TOOL_CALL_ID] = accessors.name(result.tool_use_id)
            delegation.deliver(ending)
            delegation.confirm()

    def settle(self, session_lines: list[Line], *, closing: bool) -> None:
        """Adds what only the transcripts show, and confirms those of which all is known."""
        self._note_deliveries(session_lines)
        self._note_mail(session_lines)
        self._date_resumptions(session_lines)
        just_read = set()
        for delegation in self._open.values():
            if delegation.is_read or not (closing or delegation.end_ns is not None):
                continue
            just_read.add(delegation)
            if delegation.launch:
                delegation.read_workflow(delegation.launch, self._transcripts, self.agent_calls)
            else:
                lines = self._transcripts.of_agent(
                    delegation.agent_id, delegation.since_ns, delegation.until_ns
                )
                delegation.read(lines, self.agent_calls)
                self._note_deliveries(lines)
        ended = [call for call, delegation in self._open.items() if delegation.is_read]
        for later, call_id in enumerate(reversed(ended)):
            delegation = self._open[call_id]
            if ending := self._deliveries.pop(call_id, None):
                delegation.deliver_later(ending)
            may_come = self._transcripts.exist and later < _AWAITING_DELIVERY
            if delegation.delivered is None and may_come and not closing:
                if delegation in just_read:
                    delegation.revise()
            elif delegation.end_ns is not None:
                self._open.pop(call_id).confirm()

    def _date_resumptions(self, session_lines: list[Line]) -> None:
        """Dates a resumed task by the call that woke it, since older versions give no time."""
        for line in session_lines:
            for block in line.blocks("tool_use"):
                if block.get("name") == "SendMessage":
                    self._called_at[accessors.string(block.get("id"))] = line.at_ns
        for call_id, later in self._open.items():
            if not later.since_ns and (at_ns := self._called_at.pop(call_id, None)):
                later.since_ns = at_ns
                for earlier in self._open.values():
                    if earlier.scope.boundary_id == later.facts.get(attr.RESUMES):
                        earlier.until_ns = earlier.until_ns or at_ns

    def _note_deliveries(self, lines: list[Line]) -> None:
        for line in lines:
            if line.kind != "assistant":
                for call_id, ending in outcomes.notifications(line):
                    self._deliveries[call_id] = ending

    def _note_mail(self, session_lines: list[Line]) -> None:
        for mail in (mail for line in session_lines for mail in mail_in(line)):
            tasks = [d for d in self._open.values() if mail.author in (d.name, d.agent_id)]
            if begun := [each for each in tasks if each.since_ns <= mail.at_ns]:
                begun[-1].mail.append(mail)

    def close(self, error_type: str | None) -> None:
        """Ends the delegations that are still open, as failed if the session failed."""
        while self._open:
            _, delegation = self._open.popitem()
            if error_type and delegation.end_ns is None:
                delegation.end_for_now("error", error_type)
            delegation.confirm()
