"""`python -m fuzz TARGET`: mutates for a while, then lists each kind of fault with one input."""

import argparse
import hashlib
import multiprocessing
import os
import sys
import tempfile
import traceback
from contextlib import chdir
from pathlib import Path

import atheris

for name in [name for name in os.environ if name.startswith(("HANDSPAN_", "OTEL_"))]:
    del os.environ[name]

with atheris.instrument_imports(include=["handspan"]):
    from fuzz.targets import TARGETS

OUT = Path(__file__).parent.parent / "build" / "fuzz"
_SLOW_SECONDS = 20


def noting_faults(read, faults):
    """libFuzzer stops at the first exception. This keeps the shortest input of each kind."""

    def run(data):
        try:
            read(data)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "/handspan/" in frame.filename] or frames
            kind = f"{type(error).__name__}-{Path(ours[-1].filename).stem}-{ours[-1].lineno}"
            kept = faults / kind
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)
                kept.with_suffix(".txt").write_text(
                    traceback.format_exc(limit=-8), errors="replace"
                )

    return run


def mutate_for(seconds, target, corpus, faults):
    def mutate(data, most_bytes, seed):
        mutated = target.mutate(data, seed)
        fits = mutated is not None and len(mutated) <= most_bytes
        return mutated if fits else atheris.Mutate(data, most_bytes)

    flags = {
        "max_total_time": seconds,
        "timeout": _SLOW_SECONDS,
        "max_len": 40_000,
        "len_control": 0,
        "artifact_prefix": f"{faults}/",
        "verbosity": 0,
        "print_final_stats": 1,
    }
    arguments = ["fuzz", str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(arguments, noting_faults(target.read, faults), custom_mutator=mutate)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--replay", type=Path, nargs="+", help="only read these inputs")
    given = parser.parse_args()
    target = TARGETS[given.target]
    corpus, faults = OUT / given.target, OUT / "faults" / given.target
    replayed = [path.read_bytes() for path in given.replay or ()]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for data in replayed:
            target.read(data)
        if replayed:
            return 0
        for folder in (corpus, faults):
            folder.mkdir(parents=True, exist_ok=True)
        for stale in faults.iterdir():
            stale.unlink()
        for seed in target.seeds():
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        # libFuzzer ends the process that it runs in.
        child = multiprocessing.get_context("fork").Process(
            target=mutate_for, args=(given.seconds, target, corpus, faults)
        )
        child.start()
        child.join()
    found = sorted(path for path in faults.iterdir() if path.suffix != ".txt")
    print(f"Kinds of fault: {len(found)}", *found, sep="\n")
    return 1 if found or child.exitcode else 0


sys.exit(main())
