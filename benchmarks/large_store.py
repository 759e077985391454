"""Large synthetic stores, for benchmarks: `python -m benchmarks.large_store DIR BOUNDARIES`.

A run is a supervisor and nine of 50 workers. Some results are oversized, in prose, failed or
without their order's id, so that every part of a report has something to show.
"""

import itertools
import random
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.config.settings import Settings
from handspan.model.records import Boundary, Contract, ModelCall, Payload, Record, Run, run_id_from
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.store import open_store

RUN_BOUNDARIES = 10
WORKERS = [
    f"{topic}_{job}"
    for topic in ("order", "refund", "policy", "fraud", "stock", "tax", "carrier", "mail", "vip")
    for job in ("reader", "checker", "planner", "writer", "auditor", "tracker")
][:50]
WORDS = ["".join(parts) for parts in itertools.product(["ka", "lo", "mi", "ren", "sa"], repeat=3)]
KEEPS = Contract(keeps=("order_id",))
FIRST_START_NS = 1_790_000_000 * 10**9


def build(path: Path | str, boundaries: int, *, checked: bool = True) -> None:
    """Fills the store at `path`. If `checked`, its findings are up to date too."""
    with open_store(Path(path), create=True) as store:
        store.add(records(boundaries))
        if checked:
            failures = refresh_findings(store, Settings())
            assert not failures, failures


def records(boundaries: int) -> Iterator[Record]:
    """That many boundaries, and a model call for each run. The same on every call."""
    chance, measurer = random.Random(1), PayloadMeasurer()
    # Measuring is the slow part, so runs draw on a stock of orders.
    orders = [_order(chance, measurer, number) for number in range(100)]
    for number, done in enumerate(range(0, boundaries, RUN_BOUNDARIES)):
        workers = min(RUN_BOUNDARIES, boundaries - done) - 1
        yield from _run(chance, number, workers, chance.choice(orders))


def _order(chance: random.Random, measurer: PayloadMeasurer, number: int) -> dict[str, Payload]:
    def text(words: int) -> str:
        return " ".join(chance.choices(WORDS, k=words)) + "."

    order = {"order_id": f"A-{10_000 + number}"}
    payloads = {
        "briefing": order | {"task": text(12)},
        "fine": order | {"verdict": "approved", "note": text(chance.randint(5, 40))},
        "oversized": order | {"verdict": "approved", "pages": text(chance.randint(1000, 2000))},
        "prose": f"On {order['order_id']}: {text(40)}",
        "lossy": {"verdict": "approved", "note": text(10)},
    }
    return {name: measurer.payload(value) for name, value in payloads.items()}


def _run(
    chance: random.Random, number: int, workers: int, order: dict[str, Payload]
) -> Iterator[Record]:
    start = FIRST_START_NS + number * 60 * 10**9
    run = Run(run_id_from(str(number)), f"ticket {number}", f"v{1 + number % 2}")
    lead = Boundary(
        run=run,
        span_id=f"{1:016x}",
        start_ns=start,
        end_ns=start + (workers + 1) * 10**9,
        kind="entry",
        sender="user",
        agent="supervisor",
        status="ok",
        source="shop/supervisor.py:12",
        briefing=order["briefing"],
        result=order["fine"],
    )
    yield lead
    yield ModelCall(
        run=run,
        span_id=f"{2:016x}",
        start_ns=start,
        end_ns=start + 10**8,
        boundary_id=lead.span_id,
        model="gpt-4o-mini",
        input_tokens=900,
        output_tokens=120,
        cost_usd=0.000207,
    )
    for step, agent in enumerate(chance.sample(WORKERS, workers), start=1):
        [outcome] = chance.choices(["fine", "oversized", "prose", "lossy", None], [94, 1, 2, 2, 1])
        yield replace(
            lead,
            span_id=f"{2 + step:016x}",
            parent_id=lead.span_id,
            parent_span_id=lead.span_id,
            start_ns=start + step * 10**9,
            end_ns=start + step * 10**9 + chance.randint(1, 9) * 10**8,
            kind="call",
            sender=lead.agent,
            agent=agent,
            source=f"shop/{agent}.py:20",
            contract=KEEPS,
            status="ok" if outcome else "error",
            error_type=None if outcome else "TimeoutError",
            result=order[outcome] if outcome else None,
        )


if __name__ == "__main__":
    build(sys.argv[1], int(sys.argv[2]))
