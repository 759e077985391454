"""What every tool has: its arguments, and the store, which is open for one call only."""

from __future__ import annotations

import io
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field
from rich.console import Console

from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.analyzers.engine.selection import RunSelector
from handspan.config.settings import Settings, load_settings
from handspan.dashboards.text import counted
from handspan.mcp.paging import Answer
from handspan.store import Selection, nothing_recorded, open_store
from handspan.store.selection import moment_of

_UNWRAPPED = 10_000

RUN = "A run's id, the start of its id, its name or key, or `last`."
Run = Annotated[str | None, Field(min_length=1, description=RUN)]
Label = Annotated[str | None, Field(description="Only runs with this label.")]
Since = Annotated[str | None, Field(description="Only runs since 30m, 2h, 7d or 2026-12-01T09:00.")]
Agent = Annotated[str | None, Field(description="Only what this agent sends or receives.")]


@dataclass
class Call:
    """One call of a tool. It reads the settings afresh, since the agent may have edited them."""

    store: str | None
    client: str | None
    """The name that the MCP client gave."""
    failures: dict[str, str] = field(default_factory=dict)
    """For each rule that raised, what it raised and where."""
    damaged: int = 0

    @cached_property
    def settings(self) -> Settings:
        return load_settings(store=self.store)

    @contextmanager
    def reading(self, *, check: bool = True) -> Iterator[RunSelector]:
        """Other processes wait while this is open: gather inside, format outside."""
        with open_store(self.settings) as store:
            self.damaged += store.ingested.damaged
            if check:
                self.failures |= refresh_findings(store, self.settings)
            when_empty = nothing_recorded(self.settings.where)
            yield RunSelector(store, self.settings, when_empty, "The tool `runs` lists them.")

    def warnings(self) -> Iterator[str]:
        for rule, failure in sorted(self.failures.items()):
            yield f"Findings may be missing, since the rule {rule} failed: {failure}."
        if self.damaged:
            yield f"Skipped {counted(self.damaged, 'damaged line')} in the spool."


class Arguments(BaseModel):
    """A subclass's docstring is the tool's description, which the agent reads."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, frozen=True)

    name: ClassVar[str]
    is_read_only: ClassVar[bool] = True
    """Loading the spool and checking new runs, as every command does, is not counted as a write."""

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """Without the titles and null defaults, which would cost the agent tokens in every turn."""
        schema = cls.model_json_schema()
        for member in schema["properties"].values():
            del member["title"]
            if "anyOf" in member and member.get("default", True) is None:
                del member["default"]
                member |= member.pop("anyOf")[0]
        return {key: part for key, part in schema.items() if key not in ("title", "description")}


class Tool(Arguments):
    @abstractmethod
    def respond(self, call: Call) -> Answer:
        """Raises `HandspanError` if the job cannot be done."""


class ToolOnRuns(Tool):
    run: Run = None
    label: Label = None
    since: Since = None
    agent: Agent = None

    @property
    def selection(self) -> Selection:
        return Selection(self.run, self.label, moment_of(self.since, "since"), self.agent)


def printed(write: Callable[[Console], object]) -> str:
    """What a command's view prints, as plain text."""
    text = io.StringIO()
    plain: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
    write(Console(file=text, force_terminal=False, width=_UNWRAPPED, **plain))
    return text.getvalue().rstrip()
