"""Measures handspan against its targets, beside its peers, and prints Markdown tables."""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks.contenders import CONTENDERS
from benchmarks.measures import (
    calls,
    check,
    cores,
    history,
    ingest,
    large_texts,
    long_run,
    losses,
    memory,
    off,
    one_hop,
    pages,
    scale,
)
from benchmarks.plan import Plan, UnsoundError
from benchmarks.servers import SERVERS
from benchmarks.tables import Outcome, markdown
from handspan.model.errors import HandspanError

MEASURES = {
    "calls": calls,
    "off": off,
    "ingest": ingest,
    "check": check,
    "cores": cores,
    "one-hop": one_hop,
    "scale": scale,
    "texts": large_texts,
    "memory": memory,
    "losses": losses,
    "long-run": long_run,
    "history": history,
    "pages": pages,
}
NAMES = [*dict.fromkeys([*(contender.name for contender in CONTENDERS), *SERVERS])]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="measures:\n"
        + "\n".join(f"  {n:9} {str(m.__doc__).splitlines()[0]}" for n, m in MEASURES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help="by default, all")
    parser.add_argument("--quick", action="store_true", help="small sizes and few rounds")
    parser.add_argument("--only", metavar="NAMES", help=f"by comma, of: {', '.join(NAMES)}")
    parser.add_argument("--size", type=_positive, metavar="N", help="what it counts is said below")
    parser.add_argument("--rounds", type=_positive, metavar="N")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave stores and files there")
    options = parser.parse_args()
    options.only = tuple(options.only.split(",")) if options.only else ()
    for given, known in ((options.measures, [*MEASURES]), (options.only, NAMES)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]} is none of: {', '.join(known)}")
    if options.size and len(options.measures) != 1:
        parser.error("--size goes with one measure")
    if sys.platform != "linux":
        parser.error("memory and CPU are read from /proc, so this needs Linux")
    return options


def _positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return number


def _machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    return f"Python {platform.python_version()} on {os.cpu_count()} cores of {processor}."


def _take(name: str, options: argparse.Namespace) -> Outcome:
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as folder:
        plan = Plan(
            Path(folder).resolve(), options.quick, options.only, options.size, options.rounds
        )
        outcome: Outcome = MEASURES[name].measure(plan)
    return outcome


def main() -> int:
    """0 also when a target is missed; 1 when a measure could not be taken."""
    options, outcomes, status = _options(), [], 0
    try:
        for name in options.measures or MEASURES:
            started = time.monotonic()
            try:
                outcomes.append(_take(name, options))
            except (UnsoundError, HandspanError) as error:
                print(f"{name} has no figures: {error}", file=sys.stderr)
                status = 1
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    finally:  # A long run that is stopped still shows what it has.
        print(f"{_machine()}\n\n{markdown(outcomes)}", end="")
    return status


if __name__ == "__main__":
    sys.exit(main())
