"""`CALLS ROUNDS`: prints the seconds for a call through a plain wrapper, and through handspan's."""

import functools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import handspan


def researcher(briefing: Any) -> Any:
    return briefing


def plain(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return wrapper


def seconds_a_call(function: Callable[[Any], Any], count: int) -> float:
    briefings = ["Look into it."] * count
    started = time.thread_time()
    for briefing in briefings:
        function(briefing)
    return (time.thread_time() - started) / count


if __name__ == "__main__":
    count, rounds = map(int, sys.argv[1:])
    sides = plain(researcher), handspan.agent(researcher)
    times = [[seconds_a_call(side, count) for side in sides] for _ in range(1 + rounds)]
    print(json.dumps(times[1:]))
