"""Import, check and report on a store ten times as large. Size: boundaries of the larger one."""

from pathlib import Path
from statistics import median

from benchmarks.kept import finished_boundaries
from benchmarks.large_store import RUN_BOUNDARIES
from benchmarks.measures.finding import search_and_comparison
from benchmarks.plan import Plan, verify
from benchmarks.processes import HANDSPAN, Usage, metered, new_home
from benchmarks.tables import Detail, Outcome, Target, at_most
from benchmarks.traffic import as_json_line, small_run

_SMALL_STORE = 1000
_FEW = 10_000
_RUNS_A_LINE = 25
_MEMORY_MIB, _REPORT_MB = 1024, 15
_CHECK = ("check", "--fail-on", "never")
_STEPS = {
    "import": ("import", "spans.jsonl"),
    "check": _CHECK,
    "report": ("report", "-o", "report.html"),
}


def measure(plan: Plan) -> Outcome:
    large = max(plan.size(full=1_000_000, quick=10_000) // 100, 1) * 100
    tenth, homes, used = large // 10, {}, {}
    for size in dict.fromkeys((_SMALL_STORE, few := min(tenth, _FEW), tenth, large)):
        homes[size] = home = new_home(plan, f"scale-{size}")
        _write_runs(home / "spans.jsonl", range(size // RUN_BOUNDARIES))
        used[size] = {step: metered([*HANDSPAN, *words], home) for step, words in _STEPS.items()}
        held = finished_boundaries(home)
        verify(held == size, f"handspan imported {held:,} of {size:,} boundaries")
    stores = [homes[_SMALL_STORE], homes[large]]
    small, later = _after_one_run(stores, large, plan.rounds(full=5, quick=3))

    targets = [
        at_most(
            12,
            f"`{step}` of {large:,} boundaries",
            used[large][step].seconds,
            used[tenth][step].seconds,
            "s",
            f"of {tenth:,}",
        )
        for step in _STEPS
    ]
    peak = max(usage.peak_mib for usage in used[large].values())
    megabytes = (homes[large] / "report.html").stat().st_size / 1e6
    report, check = (used[large][step].seconds for step in ("report", "check"))
    targets += [
        at_most(0.1, "That `report`, against checking", report, check, "s", "for `check`"),
        Target(
            "Their peak memory", f"{peak:,.0f} MiB", "", None, "under 1 GiB", peak < _MEMORY_MIB
        ),
        Target(
            "That report",
            f"{megabytes:.1f} MB",
            "",
            None,
            f"under {_REPORT_MB} MB",
            megabytes < _REPORT_MB,
        ),
        at_most(
            2,
            "`check` after one new run there",
            later.seconds,
            small.seconds,
            "s",
            f"in a store of {_SMALL_STORE:,}",
        ),
    ]
    rows: list[list[str | float]] = [
        [f"`{step}`", size, *used[size][step]] for step in _STEPS for size in (tenth, large)
    ]
    rows += (
        ["`check` after one new run", size, *usage]
        for size, usage in ((_SMALL_STORE, small), (large, later))
    )
    columns = ["Command", "Boundaries", "Seconds", "Seconds of CPU", "Peak MiB"]
    pages = search_and_comparison({few: homes[few], large: homes[large]}, plan.rounds(full=5))
    details = [Detail("Commands on a large store", columns, rows), *pages.details]
    return Outcome([*targets, *pages.targets], details)


def _write_runs(path: Path, numbers: range) -> None:
    with path.open("w") as file:
        for at in range(0, len(numbers), _RUNS_A_LINE):
            runs = map(small_run, numbers[at : at + _RUNS_A_LINE])
            file.write(as_json_line(span for run in runs for span in run))


def _after_one_run(homes: list[Path], first_number: int, rounds: int) -> list[Usage]:
    """For each store, the medians of a plain `check` after it has gained a run."""
    taken: dict[Path, list[Usage]] = {home: [] for home in homes}
    for number in range(first_number, first_number + rounds):
        for home in homes:
            _write_runs(home / "new.jsonl", range(number, number + 1))
            metered([*HANDSPAN, "import", "new.jsonl"], home)
            taken[home].append(metered([*HANDSPAN, *_CHECK], home))
    return [Usage(*map(median, zip(*taken[home], strict=True))) for home in homes]
