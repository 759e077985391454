"""Peak memory while texts of 1 MB are imported and pruned. Size: texts."""

import random
from pathlib import Path

from benchmarks.kept import finished_boundaries
from benchmarks.large_store import FIRST_START_NS
from benchmarks.payloads import Call, Writer
from benchmarks.plan import Plan, verify
from benchmarks.processes import HANDSPAN, metered, new_home
from benchmarks.tables import Detail, Outcome, Target
from benchmarks.traffic import Span, as_json_line

_TEXT_CHARS = 1_000_000
_SENTENCES = 2000
_MEMORY_MIB = 1024


def measure(plan: Plan) -> Outcome:
    count, home = max(plan.size(full=700, quick=100), 2), new_home(plan, "large-texts")
    first_run = _write_texts(home / "spans.jsonl", count)
    steps = {"import": ("spans.jsonl",), "prune": ("--run", first_run)}
    used = {}
    for (step, words), expected in zip(steps.items(), (count, count - 1), strict=True):
        used[step] = metered([*HANDSPAN, step, *words], home)
        held = finished_boundaries(home)
        verify(held == expected, f"after {step} there are {held:,} boundaries, not {expected:,}")
    targets = [
        Target(
            f"Peak memory of `{step}`, {count:,} texts of 1 MB",
            f"{usage.peak_mib:,.0f} MiB",
            "",
            None,
            "under 1 GiB",
            usage.peak_mib < _MEMORY_MIB,
        )
        for step, usage in used.items()
    ]
    rows: list[list[str | float]] = [[f"`{step}`", *usage] for step, usage in used.items()]
    columns = ["Command", "Seconds", "Seconds of CPU", "Peak MiB"]
    return Outcome(targets, [Detail(f"{count:,} texts of 1 MB", columns, rows)])


def _write_texts(path: Path, count: int) -> str:
    """Each is the result of a run's one agent. Gives the id of the first run."""
    writer, chance = Writer(0), random.Random(0)
    sentences = [writer.sentence(12) for _ in range(_SENTENCES)]
    enough = 2 * _TEXT_CHARS * _SENTENCES // sum(map(len, sentences))
    trace_ids = [chance.randbytes(16) for _ in range(count)]
    with path.open("w") as file:
        for number, trace_id in enumerate(trace_ids):
            text = " ".join(chance.choices(sentences, k=enough))[:_TEXT_CHARS]
            start, call = FIRST_START_NS + number * 10**9, Call("Read the file.", text)
            span = Span(trace_id, chance.randbytes(8), b"", "reader", start, start + 10**8, call)
            file.write(as_json_line([span]))
    return trace_ids[0].hex()
