"""Precision: a seeded sample of the findings on real logs, and the verdicts on it."""

import csv
import hashlib
from collections import Counter, defaultdict
from pathlib import Path

VERDICTS = Path(__file__).with_name("verdicts.tsv")
SAMPLE = 30
SEED = 1
_BARS = {"error": 0.98, "warning": 0.90, "info": 0.0}


def place(finding, logs):
    """File, line and rule: a key that is the same on any machine, and holds no logged text."""
    if not finding.source:  # A span has no line, and goes by its trace's id and its own.
        return finding.run_id, finding.boundary_id, finding.rule
    file, _, line = finding.source.rpartition(":")
    return Path(file).relative_to(logs).as_posix(), line, finding.rule


def samples(findings, logs, seed=SEED):
    """By rule. Drawn by hash, so that one finding more or less does not redraw the others."""
    by_rule = defaultdict(list)
    for finding in findings:
        by_rule[finding.rule].append(finding)

    def lot(finding):
        return hashlib.sha256(repr((seed, *place(finding, logs))).encode()).digest()

    return {rule: sorted(found, key=lot)[:SAMPLE] for rule, found in sorted(by_rule.items())}


def report(findings, logs):
    """Prints the table. Returns what is wrong: a missing verdict, or a rule under its bar."""
    with VERDICTS.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        verdicts = {(r["file"], r["line"], r["rule"]): r["verdict"] for r in rows}
    totals, problems = Counter(finding.rule for finding in findings), []
    print("| Rule | Severity | Findings | Read | Right | Precision |\n|---|---|--:|--:|--:|--:|")
    for rule, sample in samples(findings, logs).items():
        keys = [place(finding, logs) for finding in sample]
        problems += ("no verdict on {}:{} {}".format(*key) for key in keys if key not in verdicts)
        read = [verdicts[key] for key in keys if key in verdicts]
        right = len(read) - read.count("wrong")
        severity = min(finding.severity for finding in sample)
        share = f"{right / len(read):.0%}" if read else "unknown"
        if as_logged := read.count("as-logged"):
            share += f" ({as_logged} right only as logged)"
        print(f"| `{rule}` | {severity} | {totals[rule]} | {len(read)} | {right} | {share} |")
        if right < _BARS[severity] * len(read):
            problems.append(f"{rule} is under the bar for its severity")
    return problems


def show(rule, findings, runs, logs):
    """Prints a rule's sample with each briefing and result, for whoever gives the verdicts."""
    boundaries = {b.boundary_id: b for run in runs for b in run.boundaries}
    for finding in samples(findings, logs).get(rule, ()):
        print("\n=== " + "\t".join(place(finding, logs)), finding.message, sep="\n")
        for side in ("briefing", "result"):
            payload = getattr(boundaries.get(finding.boundary_id), side, None)
            print(f"--- {side}\n{payload.text if payload else '(none)'}")
