"""The tools `runs`, `show` and `boundary`: all runs, one run, and the text of one boundary."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from handspan.analyzers.economics.ledger import ledger_of
from handspan.analyzers.engine.findings import StoredFindings
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.hops import sender_of
from handspan.config.options import nearest
from handspan.dashboards.terminal.output import severity_tally
from handspan.dashboards.terminal.tree import print_tree
from handspan.dashboards.text import ENDINGS, counted, ending_of, inert
from handspan.mcp.paging import Answer
from handspan.mcp.tool import RUN, Call, Tool, ToolOnRuns, printed
from handspan.model.errors import HandspanError
from handspan.model.records import Boundary, Message, Payload
from handspan.store import Selection
from handspan.store.figure_sums import Among

Part = Literal["briefing", "result", "tool_calls", "messages"]


class Runs(ToolOnRuns):
    """Lists the recorded runs, the newest first, with their labels and counts of findings."""

    name = "runs"

    def respond(self, call: Call) -> Answer:
        selection = self.selection
        found: dict[str, Counter[str]] = defaultdict(Counter)
        with call.reading() as reading:
            # `active` raises, and says whether the store is empty or nothing matches.
            runs = reading.store.runs(selection) or reading.active(selection)
            for finding in StoredFindings(reading.store, [run.run_id for run in runs], selection):
                found[finding.run_id][finding.severity] += 1
        rows = [("run", "started", "name", "label", "boundaries", "findings")]
        rows += (
            (
                run.run_id[:12],
                run.started_at.astimezone().strftime("%Y-%m-%d %H:%M"),
                run.name or "",
                run.label or "",
                str(run.boundaries),
                severity_tally(found[run.run_id]).plain,
            )
            for run in reversed(runs)
        )
        table = "\n".join("\t".join(map(inert, row)) for row in rows)
        return Answer(f"{counted(len(runs), 'run')}. `show` draws one.", table)


class Show(ToolOnRuns):
    """Draws one run as a tree of who called whom, with sizes, findings and cost. Of several runs
    that match, it draws the newest."""

    name = "show"

    def respond(self, call: Call) -> Answer:
        selection = replace(self.selection, run=self.run or "last")
        with call.reading() as reading:
            run = reading.runs(selection)[-1]
            [records] = reading.store.records([run.run_id])
            findings = list(StoredFindings(reading.store, [run.run_id], selection))
            ledger = ledger_of(reading.store.figure_sums(Among([run.run_id], selection.agent)))
        shown = list(filter(selection.covers, records.boundaries))
        return Answer(
            "For the text of a hop, call `boundary` with this run and the agent's name.",
            printed(lambda out: print_tree(out, run, shown, findings, ledger.economics)),
        )


class BoundaryText(Tool):
    """Gives the recorded text of one crossing between agents: the briefing that went in, the
    agent's tool calls, and the result that came out. Read it to confirm a finding."""

    name = "boundary"

    run: Annotated[str, Field(min_length=1, description=RUN)]
    boundary: Annotated[
        str, Field(min_length=1, description="A boundary's id, or the name of its agent.")
    ]
    part: Annotated[
        Part | None,
        Field(description="Only this. `messages`, its model's conversation, must be asked for."),
    ] = None

    def respond(self, call: Call) -> Answer:
        with call.reading(check=False) as reading:
            run_id = reading.active(Selection(run=self.run))[-1].run_id
            [records] = reading.store.records([run_id])
        with RunView.of(records, call.settings) as run:
            # A finding may be placed at a model call that is outside any boundary.
            if lone := next((c for c in run.model_calls if c.span_id == self.boundary), None):
                said = (m for m in (*(lone.request or ()), *lone.reply) if isinstance(m, Message))
                words = "That id is of a model call. These are the messages that were new in it."
                return Answer(words, "\n\n".join(_messages(said)))
            matching = self._matching(run)
            if len(matching) > 1:
                words = f"{len(matching):,} boundaries match. Call again with the id of one."
                return Answer(words, "\n".join(_heading(run, each) for each in matching))
            sections = [_heading(run, matching[0]), *self._sections(run, matching[0])]
        return Answer(f"In run {run_id[:12]}.", "\n\n".join(sections))

    def _matching(self, run: RunView) -> list[Boundary]:
        named = [each for each in run.boundaries if each.agent == self.boundary]
        if found := named or [b for b in run.boundaries if b.span_id.startswith(self.boundary)]:
            return found
        agents = {each.agent for each in run.boundaries}
        raise HandspanError(
            f"that run has no boundary or agent {self.boundary!r}.",
            f"Did you mean {nearest(self.boundary, agents)}?" if agents else "It has no boundary.",
        )

    def _sections(self, run: RunView, boundary: Boundary) -> Iterator[str]:
        if self.part in (None, "briefing"):
            yield _section("briefing", boundary.briefing)
        if self.part in (None, "tool_calls"):
            if not (tools := run.tool_calls_of(boundary)):
                yield "## No tool call was recorded."
            for tool in tools:
                yield _section(f"call of {tool.name}", tool.arguments)
                yield _section(f"result of {tool.name}, {ENDINGS[tool.status]}", tool.result)
        if self.part in (None, "result"):
            yield _section("result", boundary.result)
            if error := ": ".join(filter(None, (boundary.error_type, boundary.error))):
                yield f"## error\n{inert(error, keep_lines=True)}"
        if self.part is None:
            yield from (_section(name, payload) for name, payload in boundary.extras.items())
        if self.part == "messages":
            yield from _messages(run.messages_of(boundary)) or ["## No message was recorded."]
            if run.has_gaps(boundary):
                yield "## Its model was given more, which was not recorded."


def _heading(run: RunView, boundary: Boundary) -> str:
    facts = filter(None, (boundary.kind, ENDINGS[ending_of(boundary)], boundary.source))
    hop = f"{sender_of(run, boundary)} → {boundary.agent}"
    return inert(f"{boundary.boundary_id}  {hop}  ({', '.join(facts)})")


def _messages(messages: Iterable[Message]) -> list[str]:
    return [
        _section(f"{each.role}, calling {each.name}" if each.name else each.role, each.payload)
        for each in messages
    ]


def _section(title: str, payload: Payload | None) -> str:
    if payload is None:
        return inert(f"## {title}: none was recorded.")
    caveats = {
        "its text was not captured": payload.text is None,
        "cut when it was recorded": payload.cut,
        "secrets redacted": payload.redacted,
        "a placeholder stands for some of it": payload.partial,
    }
    notes = [counted(payload.tokens, "token"), *(note for note, holds in caveats.items() if holds)]
    heading = inert(f"## {title} ({'; '.join(notes)})")
    return f"{heading}\n{inert(payload.text, keep_lines=True)}" if payload.text else heading
