"""Chats of four agents, each of which is briefed with the whole history so far."""

import itertools
import random
from collections.abc import Iterator
from typing import Any

from benchmarks.large_store import FIRST_START_NS
from handspan.model.records import Boundary, Run, run_id_from
from handspan.payloads.measure.measurer import PayloadMeasurer

CHATS = ("messages", "transcript", "records")
"""The history is a list of messages, one text, or a list of records that have identifiers."""
_AGENTS = ("planner", "coder", "critic", "searcher")
_SYLLABLES = ("ka", "lo", "mi", "ren", "sa", "tor")
_WORDS = ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=3)]


def chat(shape: str) -> Iterator[Boundary]:
    """It has no end, and is the same on every call."""
    chance, measure, run = random.Random(1), PayloadMeasurer().payload, Run(run_id_from(shape))

    def say(words: int) -> str:
        return " ".join(chance.choices(_WORDS, k=words)).capitalize() + "."

    def turn(name: str) -> Any:
        order = f"A-{chance.randrange(10_000, 99_999)}"
        if shape == "records":
            return {"order_id": order, "checked_by": name, "note": say(22)}
        text = f"{say(12)} Order {order} {say(10)}"
        is_text = shape == "transcript"
        return (
            f"{name}: {text}" if is_text else {"role": "assistant", "name": name, "content": text}
        )

    history = [turn("user")]
    for number, agent in enumerate(itertools.cycle(_AGENTS), start=1):
        briefing = "\n".join(history) if shape == "transcript" else {"history": history}
        start, result = FIRST_START_NS + number * 10**9, turn(agent)
        yield Boundary(
            run=run,
            span_id=f"{number:016x}",
            start_ns=start,
            end_ns=start + 10**8,
            kind="call",
            sender="main",
            agent=agent,
            status="ok",
            briefing=measure(briefing),
            result=measure(result),
        )
        history.append(result)
