"""The model calls of one session, and which of them failed to give structured output."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from handspan.conventions.claude_code.outcomes import SCHEMA_TOOL
from handspan.conventions.claude_code.transcript import Line, Reply, reply_id
from handspan.conventions.prices import priced
from handspan.model import attributes as attr
from handspan.model.records import ModelCall, Run, span_id_from
from handspan.payloads import accessors

_NUDGE = "[structured-output-enforce]"
_TRIES = 5


class _Noted(NamedTuple):
    reply: Reply
    span_id: str
    boundary_id: str | None
    is_side_agent: bool
    timed: bool
    source: str


class ModelCalls:
    def __init__(self) -> None:
        self._noted: dict[str, _Noted] = {}

    def note(self, line: Line, boundary_id: str | None, *, is_side_agent: bool) -> None:
        if (message_id := reply_id(line)) is None:
            return
        if message_id not in self._noted:
            span_id = span_id_from("claude-code model call", line.identity(message_id))
            self._noted[message_id] = _Noted(
                Reply.opening(line), span_id, boundary_id, is_side_agent, line.timed, line.source
            )
        self._noted[message_id].reply.take(line)

    def model_calls(self, run: Run, failures: Mapping[str, str]) -> dict[str, ModelCall]:
        """Returns the model calls by reply id.

        `failures` has structured output failures by that id.
        """
        calls = {}
        for message_id, noted in self._noted.items():
            reply, span_id, boundary_id, is_side_agent, timed, source = noted
            known: dict[str, Any] = {
                attr.SIDE_AGENT: is_side_agent,
                attr.CONTRACT_FAILURE: failures.get(message_id),
                attr.CALLER: message_id in failures and source,
            }
            usage = reply.usage
            call = ModelCall(
                run=run,
                span_id=span_id,
                parent_span_id=boundary_id,
                start_ns=reply.start_ns,
                end_ns=reply.end_ns,
                timed=timed,
                boundary_id=boundary_id,
                model=reply.model or None,
                provider=reply.provider,
                **usage.totals(),
                stop_reason=reply.stop_reason,
                facts={name: fact for name, fact in (known | usage.facts()).items() if fact},
            )
            calls[message_id] = priced(call)
        return calls


class StructuredOutput:
    """Infers failed structured output: a transcript shows the tries, and never the verdict."""

    def __init__(self) -> None:
        self.failures: dict[str, str] = {}
        """How it failed, by the id of the reply with which the prompt ended."""
        self.first_failure: Line | None = None
        self._begin()

    def _begin(self) -> None:
        self._tries: set[str] = set()
        self._refused = 0
        self._nudged = self._accepted = False
        self._reply: str | None = None
        self._blamed: str | None = None

    def take(self, line: Line) -> None:
        if reply := reply_id(line):
            self._reply = reply
            uses = line.blocks("tool_use")
            self._tries |= {
                accessors.string(u.get("id")) for u in uses if u.get("name") == SCHEMA_TOOL
            }
            if self._nudged:
                self._blame(None if uses or self._accepted else "no-value", line)
        elif results := line.blocks("tool_result"):
            for block in results:
                if accessors.string(block.get("tool_use_id")) in self._tries:
                    self._accepted |= block.get("is_error") is not True
                    self._refused += block.get("is_error") is True
                    is_over = self._refused >= _TRIES and not self._accepted
                    self._blame("retries-exhausted" if is_over else None, line)
        elif line.kind == "user" and line.text.startswith(_NUDGE):
            self._nudged = True
        elif line.kind == "user" and _is_prompt(line):
            self._begin()

    def _blame(self, failure: str | None, line: Line) -> None:
        """Marks the latest reply as failed, or clears the mark.

        The mark is provisional: the same prompt may go on, as it does when a background agent ends.
        """
        self.failures.pop(self._blamed or "", None)
        self._blamed = self._reply if failure else None
        if failure and self._reply:
            self.failures[self._reply] = failure
            self.first_failure = self.first_failure or line


def _is_prompt(line: Line) -> bool:
    origin = accessors.mapping(line.data.get("origin")).get("kind")
    return not line.data.get("isMeta") and origin in (None, "human")
