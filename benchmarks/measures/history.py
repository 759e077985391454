"""Recording, importing and checking a history ten times as long. Size: turns of the longer one."""

import gc
import json
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.histories import SHAPES, Message, tool_loop
from benchmarks.kept import STORE
from benchmarks.payloads import Writer
from benchmarks.plan import Plan, verify
from benchmarks.processes import HANDSPAN, metered, new_home, run_program
from benchmarks.tables import Detail, Outcome, Target, at_most
from benchmarks.traffic import json_line_of, json_of
from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.cli.import_batches import Batches
from handspan.config.settings import Settings
from handspan.importers.job import ImportJob
from handspan.model.errors import HandspanError
from handspan.store import open_store

LOG = "log.jsonl"
START_NS = 1_790_000_000 * 10**9


class Cost(NamedTuple):
    log_mb: float
    import_seconds: float
    check_seconds: float
    stored_mb: float
    """The spans' attributes and text, before DuckDB compresses them and rounds up to its blocks."""


def transcript(home: Path, turns: int, seed: int) -> None:
    """Of Claude Code, with a subagent's lines among the session's."""

    def messages() -> Iterator[Message]:
        task = {"prompt": "Look into the orders.", "subagent_type": "researcher"}
        yield {"role": "assistant", "content": [_use("call", "Agent", task)]}
        yield {"role": "user", "content": task["prompt"]}
        *_, last = tool_loop(turns, Writer(seed))
        for asked, answered in zip(last.request[2::2], last.request[3::2], strict=True):
            [call] = asked["tool_calls"]
            arguments = json.loads(call["function"]["arguments"])
            yield {"role": "assistant", "content": [_use(call["id"], "search", arguments)]}
            result = {"tool_use_id": call["id"], "content": answered["content"]}
            yield {"role": "user", "content": [{"type": "tool_result"} | result]}

    with (home / LOG).open("w") as log:
        for at, message in enumerate(messages()):
            line = {"type": message["role"], "sessionId": "s", "isSidechain": at > 0}
            line |= {"uuid": str(at), "parentUuid": str(at - 1) if at > 1 else None}
            message |= {"id": f"msg_{at}", "usage": {"input_tokens": 1, "output_tokens": 1}}
            print(json.dumps(line | {"message": message}), file=log)


def _use(call_id: str, name: str, arguments: Any) -> dict[str, Any]:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def genai_spans(home: Path, turns: int, seed: int) -> None:
    """Each span holds its whole request, so this log grows with the square of the turns."""

    def line(number: int, end: int, said: dict[str, str]) -> str:
        ids = bytes(range(16)), number.to_bytes(8), (1).to_bytes(8) if number > 1 else b""
        named = {f"gen_ai.{name}": value for name, value in said.items()}
        times = START_NS + number * 1000, START_NS + end * 1000
        return json_line_of([json_of(*ids, "span", *times, named)])

    with (home / LOG).open("w") as log:
        for number, turn in enumerate(tool_loop(turns, Writer(seed)), start=2):
            said = {"operation.name": "chat", "input.messages": json.dumps(turn.request)}
            log.write(line(number, number, said | {"output.messages": json.dumps([turn.reply])}))
        log.write(line(1, turns + 2, {"operation.name": "invoke_agent", "agent.name": "lead"}))


def traced(shape: str, callers: dict[int, list[Any]], home: Path, turns: int, seed: int) -> None:
    callers.setdefault(turns, []).append(run_program("growing", [shape, turns, seed], home))
    metered([*HANDSPAN, "export", "--content", "-o", LOG], home)
    # For other backends, each call repeats its history. The GenAI spans show what that costs.
    requests = [json.loads(line) for line in (home / LOG).read_bytes().splitlines()]
    groups = (scope for r in requests for of in r["resourceSpans"] for scope in of["scopeSpans"])
    for span in (span for scope in groups for span in scope["spans"]):
        span["attributes"] = [a for a in span["attributes"] if a["key"] != "gen_ai.input.messages"]
    (home / LOG).write_text("".join(json.dumps(request) + "\n" for request in requests))


def cost_of(plan: Plan, write: Callable[[Path, int, int], None], turns: int, seed: int) -> Cost:
    write(home := new_home(plan, "history"), turns, seed)
    settings = Settings(home / "imported" / STORE)
    with open_store(settings, create=True):
        pass
    errors: list[HandspanError] = []
    gc.collect()
    started = time.process_time()
    batches = Batches(settings)
    for imported in ImportJob(settings, errors.append, lambda *_: None).run([home / LOG]):
        batches.add(imported)
    batches.write()
    loaded = time.process_time()
    with open_store(settings) as store:
        failures = refresh_findings(store, settings)
        checked = time.process_time()
        verify(not (errors or failures), f"it failed: {errors or failures}")
        [run] = store.records([each.run_id for each in store.runs()])
        requests = sum(call.request is not None for call in run.model_calls)
        verify(requests == turns, f"{requests} of {turns} requests were kept")
        with store.pruner() as pruner:
            stored = sum(holding.weight for holding in pruner.holdings())
    size = (home / LOG).stat().st_size
    (home / LOG).unlink()
    return Cost(size / 1e6, loaded - started, checked - loaded, stored / 1e6)


def measure(plan: Plan) -> Outcome:
    long, rounds = plan.size(full=1000, quick=300), plan.rounds(full=3)
    sizes = max(long // 10, 1), long
    callers: dict[str, dict[int, list[Any]]] = {shape: {} for shape in SHAPES}
    logs: dict[str, Callable[[Path, int, int], None]] = {
        **{f"Traced, {shape}": partial(traced, shape, callers[shape]) for shape in SHAPES},
        "A Claude Code transcript": transcript,
        "GenAI spans": genai_spans,
    }
    cost_of(plan, genai_spans, 5, seed=rounds)  # The warm-up.
    costs: dict[str, list[Cost]] = {}
    for name, write in logs.items():
        taken = [[cost_of(plan, write, n, seed + n) for n in sizes] for seed in range(rounds)]
        costs[name] = [Cost(*map(median, zip(*t, strict=True))) for t in zip(*taken, strict=True)]

    def worst(what: str, member: str, unit: str, names: Iterable[str]) -> Target:
        pairs = {name: [getattr(cost, member) for cost in costs[name]] for name in names}
        few, many = max(pairs.values(), key=lambda pair: pair[1] / pair[0])
        return at_most(12, f"{long:,} turns: {what}", many, few, unit, f"of {sizes[0]:,}")

    targets = [
        worst("stored bytes", "stored_mb", "MB", logs),
        worst("`check`", "check_seconds", "s", logs),
        worst("`import` of a log with each message once", "import_seconds", "s", [*logs][:-1]),
    ]
    rows = [
        [name, *(figure for few, many in zip(*pair, strict=True) for figure in (many, many / few))]
        for name, pair in costs.items()
    ]
    columns = ["Log", "Its MB", "×", "Import, s", "×", "Check, s", "×", "Stored MB", "×"]
    title = f"A history of {long:,} turns, in CPU and bytes, and as a multiple of {sizes[0]:,}"
    return Outcome(targets, [Detail(title, columns, rows), _on_the_callers_thread(callers)])


def _on_the_callers_thread(callers: dict[str, dict[int, list[Any]]]) -> Detail:
    rows: list[list[str | float]] = []
    for shape, by_size in callers.items():
        for turns, taken in by_size.items():
            ours, as_json = (median(side) / turns * 1e6 for side in zip(*taken, strict=True))
            rows.append([shape.capitalize(), turns, ours, as_json, ours / as_json])
    columns = ["History", "Turns", "Recording it", "Writing it as JSON", "Ratio"]
    return Detail("One request of a growing history, in µs on the caller's thread", columns, rows)
