"""The ends of a possible handoff: inferred agents' steps, and declared boundaries."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from handspan.config.settings import INVOCATION_VARIABLE, Settings
from handspan.model import attributes as attr
from handspan.model.records import TOP_SENDER, Boundary, Contract, Payload, span_id_from
from handspan.tracer.exchange import Answer
from handspan.tracer.inference.naming import InferredAgent
from handspan.tracer.inference.text_matching import Prompt, Quotable, Turn, is_system

if TYPE_CHECKING:
    from opentelemetry import trace

    from handspan.payloads.measure.measurer import PayloadMeasurer
    from handspan.tracer.context.open_span import SpanInRun
    from handspan.tracer.inference.request import UnattributedRequest

_CALL_BYTES = 5000
_QUESTION_CHARS = 400


class Endpoint:
    """One end of a possible handoff: an inferred agent's step, or a declared boundary."""

    result: Any

    def __init__(self, span_id: str, job: SpanInRun, prompt: Prompt, agent: InferredAgent) -> None:
        self.span_id = span_id
        self.run_id = job.run.run_id
        self.parent_id = job.within.boundary_id if job.within else None
        self.start_ns = job.start_ns
        self.end_ns = job.end_ns
        self.size = 2 * job.size
        self.agent = agent
        self.prompt = self.last_prompt = prompt
        self.top_sender = self.sender = job.within.agent if job.within else TOP_SENDER
        self.sender_id: str | None = None
        self.carries: dict[str, float] = {}
        """The share of each other step's result that its briefing holds."""
        self.briefed_in_system = False
        """Its instructions hold another agent's answer, which makes them part of the briefing."""
        self.readers: set[str] = set()
        """The agents whose briefings hold its result."""
        self.is_for_a_person = False
        self.reply = ""
        """What a person said to its answer, flattened."""
        self.talks_to_people = False
        """A person has replied to an earlier answer of this agent."""
        self.serves_a_question = False
        """Its agent works on a person's question, for the agent that answers it."""
        self.leads = False
        """A worker of this agent has reported back, so this agent is not that one's worker."""
        self.is_delegation = False
        self.is_stored = False

    @cached_property
    def quotable(self) -> Quotable:
        return Quotable(self.result, self.prompt)


class Declared(Endpoint):
    """A decorated function or a block. It has its own row, which inference never changes."""

    def __init__(self, job: SpanInRun, boundary: Boundary, briefing: Any, result: Any) -> None:
        text = briefing if isinstance(briefing, str) else json.dumps(briefing, ensure_ascii=False)
        # Short arguments become turns of their own, since they match only a whole message.
        arguments = briefing.values() if isinstance(briefing, dict) else ()
        short = [value for value in arguments if isinstance(value, str) and len(value) < 80]
        prompt = Prompt([Turn("user", each) for each in (text, *short[:16])])
        super().__init__(job.span_id, job, prompt, InferredAgent(boundary.agent, ()))
        self.result = "" if result is None else result


class InferredStep(Endpoint):
    """A model call, or several with tool calls between. It is stored only once it is linked."""

    live: trace.Span | None = None
    long_texts: Sequence[str] = ()

    def __init__(self, request: UnattributedRequest, prompt: Prompt, agent: InferredAgent) -> None:
        super().__init__(span_id_from("inferred", request.span_id), request, prompt, agent)
        self.requests: list[UnattributedRequest] = []
        self._payloads: tuple[Payload, Payload | None] | None = None
        self.add(request, prompt)

    def add(self, request: UnattributedRequest, prompt: Prompt) -> None:
        self.requests.append(request)
        self.end_ns = request.end_ns
        # Only the first and last prompts of a tool loop are kept, each raw and flattened.
        request.messages = []
        self.size = 2 * (self.requests[0].size + request.size) + _CALL_BYTES * len(self.requests)
        self.last_prompt = prompt
        self.result = _result(request.answer)
        self.quotable = Quotable(self.result, self.prompt)
        self._payloads = None

    @property
    def is_sampled(self) -> bool:
        return self.requests[0].is_sampled

    @property
    def awaits_tools(self) -> bool:
        return bool(self.requests[-1].answer.calls) and not self.readers

    def record(self, measurer: PayloadMeasurer, settings: Settings) -> Boundary:
        first, last = self.requests[0], self.requests[-1]
        status = last.facts[attr.STATUS]
        if self._payloads is None:
            result = None if status == "error" else measurer.payload(self.result)
            self._payloads = measurer.payload(self._briefing()), result
        briefing, result = self._payloads
        is_final = self.is_for_a_person or not self.readers
        if self.talks_to_people and result is not None and result.shape != "structured":
            is_final = True
        # A reworded question is still a person's sentence, so it is not judged as a report.
        if self.serves_a_question and isinstance(self.result, str):
            is_final = is_final or _is_one_short_line(self.result)
        known: dict[str, Any] = {attr.INFERRED: True}
        if self.carries:
            known[attr.CARRIES] = tuple(self.carries)
            known[attr.CARRIED_SHARES] = tuple(round(share, 3) for share in self.carries.values())
        if invocation := os.environ.get(INVOCATION_VARIABLE):
            known[attr.INVOCATION] = invocation
        spanned = first.spanned(first.run)
        spanned.update(span_id=self.span_id, end_ns=self.end_ns)
        boundary = Boundary(
            **spanned,
            kind="delegation" if self.is_delegation else "call",
            sender=self.sender,
            parent_id=self.parent_id,
            agent=self.agent.name,
            status=status,
            framework=first.facts.get(attr.CLIENT, first.provider),
            source=self.agent.source,
            briefing=briefing,
            result=result,
            error_type=last.facts.get(attr.ERROR_TYPE),
            contract=Contract(final=is_final or None, returns=_schema(last, measurer)),
            facts=known,
        )
        contract = settings.contract_for(boundary.agent, boundary.contract)
        if boundary.is_over_budget(contract, settings.budget_for(contract)):
            return replace(boundary, facts=known | {attr.OVER_BUDGET: True})
        return boundary

    def _briefing(self) -> Any:
        turns = self.prompt.turns
        if not self.briefed_in_system:
            turns = [turn for turn in turns if not is_system(turn)] or turns
        if len(turns) == 1:
            return turns[0].text
        return [{"role": role, "content": text} for role, text in turns]


def _is_one_short_line(text: str) -> bool:
    return len(text) <= _QUESTION_CHARS and "\n" not in text.strip()


def _result(answer: Answer) -> Any:
    text = "".join(answer.pieces)
    calls = [
        {"name": call.name, "arguments": _parsed("".join(call.arguments))} for call in answer.calls
    ]
    if not calls:
        return text
    return {"text": text, "calls": calls} if text else {"calls": calls}


def _parsed(arguments: str) -> Any:
    try:
        return json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return arguments


def _schema(request: UnattributedRequest, measurer: PayloadMeasurer) -> str | None:
    """The output schema, unless the answer is a tool call or a refusal, or is hashed."""
    if measurer.key or request.answer.calls or request.answer.refused:
        return None
    return request.schemas(measurer).get(attr.SCHEMA)
