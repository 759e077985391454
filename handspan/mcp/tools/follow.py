"""The tool `follow`."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from handspan.analyzers.lineage.across_runs import REQUEST_VALUES_SHOWN, newest_run, search
from handspan.analyzers.lineage.request import request_paths, request_values
from handspan.config.charset import well_formed
from handspan.config.options import text
from handspan.dashboards.terminal.paths import print_paths, print_request
from handspan.dashboards.text import counted
from handspan.mcp.paging import Answer
from handspan.mcp.tool import Call, ToolOnRuns, printed


class Follow(ToolOnRuns):
    """Traces a value or field through the chosen runs, and says at which hop it was kept, changed
    or lost, with a quote of each. With no value, it traces every value and constraint in the
    request of the newest chosen run."""

    name = "follow"

    value: Annotated[
        str | None, Field(description="A value such as A-10432, or a field such as order_id.")
    ] = None
    all: Annotated[
        bool, Field(description="List every path and hop, where an answer mentions --all.")
    ] = False

    def respond(self, call: Call) -> Answer:
        if self.value is None:
            return self._request(call)
        wanted = well_formed(text(self.value, "value"))
        with call.reading() as reading:
            found = search(reading, self.selection, wanted)
        if paths := found.paths:
            return Answer(data=printed(lambda out: print_paths(out, wanted, paths, every=self.all)))
        words = f"It is in no briefing or result of {counted(found.runs, 'run')}."
        if found.unread:
            words += f" It may be in {counted(found.unread, 'cut, redacted or uncaptured text')}."
        return Answer(words)

    def _request(self, call: Call) -> Answer:
        with call.reading() as reading:
            run_id, run = newest_run(reading, self.selection)
        with run:
            values = request_values(run)
            shown = values if self.all else values[:REQUEST_VALUES_SHOWN]
            paths = list(request_paths(run, shown))
        if not paths:
            return Answer(f"No value or constraint can be read in the request of run {run_id[:8]}.")
        left_out = len(values) - len(shown)
        words = f"This leaves out {counted(left_out, 'value')}; set `all`." if left_out else ""
        return Answer(words, printed(lambda out: print_request(out, run_id, paths)))
