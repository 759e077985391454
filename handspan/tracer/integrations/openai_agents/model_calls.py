"""A model call, recorded only if no client adapter saw it, as with LiteLLM or a websocket."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from agents import FunctionTool, Handoff

from handspan.config.clock import time
from handspan.conventions.messages import Message
from handspan.conventions.messages.dialects import Json
from handspan.model.usage import Usage
from handspan.tracer.capture.introspection import is_instance, stored_attribute
from handspan.tracer.capture.messages import copies_of
from handspan.tracer.exchange import definitions
from handspan.tracer.integrations.model_client import instructions_in
from handspan.tracer.integrations.openai_agents.definitions import output_type, setting
from handspan.tracer.integrations.openai_agents.history import fields_of
from handspan.tracer.integrations.openai_client import responses_item
from handspan.tracer.model_request import ModelRequest
from handspan.tracer.open_boundary import OpenBoundary


class PendingModelCall:
    def __init__(
        self,
        boundary: OpenBoundary,
        agent: Any,
        config: Any,
        instructions: str | None,
        items: list[Any],
        *,
        is_on_server: bool,
    ) -> None:
        self.instructions = instructions
        self._boundary, self._agent, self._items = boundary, agent, list(items)
        self._model = setting(config, "model") or agent.model
        self._is_on_server = is_on_server
        self._seen = boundary.scope.model_calls
        self._began = time.perf_counter_ns()

    def end(self, response: Any) -> None:
        within, usage = self._boundary.scope, response.usage
        if within.model_calls != self._seen:
            return
        name = (
            self._model if is_instance(self._model, str) else stored_attribute(self._model, "model")
        )
        request = ModelRequest(
            self._boundary.recorder,
            within,
            name if is_instance(name, str) else None,
            None,
            self._began,
        )
        # The SDK gives zeros for usage that it was not told.
        if usage.input_tokens or usage.output_tokens:
            cached = getattr(usage.input_tokens_details, "cached_tokens", None)
            request.usage = Usage(usage.input_tokens, usage.output_tokens, cached)
        messages = [*instructions_in(self.instructions), *copies_of(self._items, _message)]
        request.saw([*definitions(_tools_of(self._agent)), *messages], self._unseen())
        request.said(map(_message, response.output))
        request.end()

    def _unseen(self) -> Iterator[str]:
        if self._is_on_server:
            yield "history"
        # No hook shows a stored prompt, an MCP server's tools or the answer's schema.
        agent = self._agent
        if agent.prompt is not None or agent.mcp_servers or output_type(agent) is not None:
            yield "instructions"


def _message(item: Any) -> Message:
    return responses_item(fields_of(item), fields_of)


def _tools_of(agent: Any) -> Iterator[Json]:
    """Yields the definitions of an agent's tools and handoffs.

    A tool that is no function is `{}`.
    """
    for tool in agent.tools:
        is_own = is_instance(tool, FunctionTool)
        yield _tool(tool.name, tool.description, tool.params_json_schema) if is_own else {}
    for one in agent.handoffs:
        if is_instance(one, Handoff):
            yield _tool(one.tool_name, one.tool_description, one.input_json_schema)
        else:
            yield _tool(one.name, one.handoff_description, None)


def _tool(name: str, description: str | None, parameters: Any) -> Json:
    return {"name": name, "description": description, "parameters": parameters}
