"""`check` in the formats of CI systems, and with a baseline."""

import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from handspan.analyzers.engine import baseline
from handspan.dashboards.ci import github, junit, sarif
from handspan.dashboards.ci.notices import notices_of
from handspan.model.records import Finding
from handspan.store import open_store
from tests.analyzers.chains import Story, text

ODD = "a,b:c%0A\n::error::<script>]]>&\x00\x1b[2J\uffff[x](y){0}é"
FINDING = Finding(
    rule="dropped-field",
    severity="warning",
    run_id="a" * 32,
    boundary_id="1",
    sender="main",
    agent="triage",
    field="order_id",
    message="It is 100% gone.",
    fix="keep it.",
    source="app.py:4",
)


def record(store=".handspan", *, line=7, seed=1, **results):
    """A run in which each named agent returns so many words of prose, or else an object."""
    story = Story()
    story.records.run_id = f"{seed:032x}"
    for agent, words in results.items():
        result = text(seed, words) if words else {"done": True}
        story.add(agent, {"n": seed}, result, kind="call", source=f"my app/é.py:{line}")
    with open_store(Path(store), create=True) as opened:
        opened.add(story.records.boundaries)


def test_github_commands_are_escaped_and_placed_from_the_top_of_the_repository(tmp_path):
    (tmp_path / ".git").mkdir()
    findings = [FINDING, replace(FINDING, severity="info", agent=ODD, source="/elsewhere/x.py:1")]
    first, second = github.render(notices_of(findings, 2, tmp_path / "a,b")).splitlines()
    assert first == (
        "::warning file=a%2Cb/app.py,line=4,title=dropped-field main → triage (order_id)::"
        "It is 100%25 gone.%0AFix: keep it.%0ASeen in 1 of 2 runs, last aaaaaaaa."
    )
    assert second.startswith("::notice title=dropped-field main → a%2Cb%3Ac%250A\\n%3A%3Aerror")
    assert second.count("::") == 2
    assert "%0AAt /elsewhere/x.py:1." in second
    assert github.as_log_line("  ::error ##[group]") == "  : :error ## [group]"


def test_github_gets_ten_annotations_of_a_level_and_the_rest_in_the_log(tmp_path):
    def of(severity, count, **more):
        return [replace(FINDING, severity=severity, agent=f"a{n:02}", **more) for n in range(count)]

    style = of("error", 3, rule="prose-only", message="::error::##[error]It is prose.")
    findings = [*of("info", 11), *style, *of("warning", 10), *of("error", 9)]
    lines = github.render(notices_of(findings, 1, tmp_path)).splitlines()
    commands = [line for line in lines if line.lstrip().startswith("::") or "##[" in line]
    levels = [line.split()[0] for line in commands]
    assert sorted(levels) == ["::error"] * 10 + ["::notice"] * 10 + ["::warning"] * 10
    assert all("title=dropped-field" in line for line in commands[:28])
    assert "::3 more errors are in this step's log" in commands[28]
    assert "::2 more notices are in this step's log" in commands[29]
    assert [line for line in lines if line.startswith(("error", "warning", "info"))] == [
        *(f"error prose-only  main → a0{n} (order_id)  at app.py:4" for n in range(3)),
        *(f"info dropped-field  main → a{n:02} (order_id)  at app.py:4" for n in (9, 10)),
    ]
    assert lines.count("  Fix: keep it.") == 5


def test_each_sarif_result_has_the_file_line_and_fingerprint_that_github_requires(tmp_path):
    sources = {"a": "app.py:4", "b": "log.jsonl", "c": None, "d": "/elsewhere/x.py:9"}
    findings = [replace(FINDING, agent=agent, source=at) for agent, at in sources.items()]
    [run] = sarif.document(notices_of(findings, 1, tmp_path), [], [])["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert [(p["artifactLocation"]["uri"], p["region"]["startLine"]) for p in places] == [
        ("app.py", 4),
        ("log.jsonl", 1),
        *[("no-file-in-this-repository", 1)] * 2,
    ]
    assert "At /elsewhere/x.py:9." in run["results"][3]["message"]["text"]
    prints = [result["partialFingerprints"] for result in run["results"]]
    assert len({each["primaryLocationLineHash"] for each in prints}) == 4
    assert all(p["primaryLocationLineHash"] == p["handspanFault/v1"] + ":1" for p in prints)


def test_sarif_validates_and_its_fingerprints_survive_a_move(cli, shared_data):
    record(**{ODD: 1500})
    record("later", line=70, seed=2, **{ODD: 1600})
    ran, later = (cli("check", "--format", "sarif", "--store", s) for s in (".handspan", "later"))
    assert ran.code == 1
    schema = (shared_data / "schemas" / "sarif-schema-2.1.0.json").read_text(encoding="utf-8")
    jsonschema.validate(ran.json, json.loads(schema))
    [run], [later_run] = ran.json["runs"], later.json["runs"]
    result = run["results"][0]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert (rule["id"], result["level"]) == ("oversized-return", "error")
    assert "## The fix" in rule["help"]["markdown"]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "my%20app/%C3%A9.py"
    assert place["region"] == {"startLine": 7}
    assert "\\[x\\](y){{0}}" in result["message"]["text"]
    prints = [[r["partialFingerprints"] for r in each["results"]] for each in (run, later_run)]
    assert prints[0] == prints[1]
    assert prints[0][0] != prints[0][1]


def test_junit_fails_only_at_or_above_fail_on(cli):
    record(**{ODD: 1500})
    for level, failures in (("error", 1), ("warning", 2), ("never", 0)):
        ran = cli("check", "--format", "junit", "--fail-on", level)
        [suite] = ElementTree.fromstring(ran.out.encode())
        assert len(suite.findall("*/failure")) == int(suite.get("failures")) == failures
        assert (ran.code, int(suite.get("tests"))) == (int(failures > 0), len(suite))
        assert "<script>]]>&\\x00" in suite[0].get("name")


def test_junit_holds_any_character_and_names_a_rule_that_raised(tmp_path):
    every = "".join(map(chr, [*range(0x300), *range(0xD7FF, 0xD802), *range(0xFFFD, 0x10002)]))
    odd = replace(FINDING, agent=every, message=every, source=f"{every}:1")
    written = junit.render(notices_of([odd], 1, tmp_path), ["a", "b"], ["warning"], ["b"])
    [suite] = ElementTree.fromstring(written.encode("ascii"))
    assert [[part.tag for part in case] for case in suite] == [["failure"], ["error"], []]


def test_an_old_project_fails_only_on_new_findings(cli):
    record(researcher=1500, writer=40, editor=40)
    wrote = cli("check", "--write-baseline", "known.json")
    assert wrote.code == 0
    assert "Wrote 4 entries for 4 findings" in wrote.out

    record("next", line=70, seed=2, researcher=1700, writer=0)
    ran = cli("check", "--store", "next", "--baseline", "known.json", "--fail-on", "info")
    assert ran.code == 0
    assert "suppressed 2 known findings" in ran.out
    assert "1 entry now fixed" in ran.out
    assert "  prose-only  main → writer\n1 entry not checked" in ran.out

    record("next", seed=3, editor=1500)
    ran = cli("check", "--store", "next", "--baseline", "known.json", "--format", "json")
    assert ran.code == 1
    assert [(f["rule"], f["agent"]) for f in ran.json["findings"]] == [
        ("oversized-return", "editor")
    ]
    assert ran.json["baseline"]["suppressed"] == 3

    ran = cli("check", "--baseline", "known.json", "--select", "empty-result", "--format", "json")
    assert (ran.json["baseline"]["fixed"], len(ran.json["baseline"]["unchecked"])) == ([], 4)


def test_a_baseline_holds_no_value_and_is_the_same_for_the_same_faults():
    def written(order, address, line):
        fields = (f"orders.{order}.total", f"people.{address}", "order_id")
        found = [replace(FINDING, field=f, message=order, source=f"a.py:{line}") for f in fields]
        return baseline.encode(baseline.baseline_of(found[:: 1 if line > 5 else -1]))

    assert written("A-10432", "ana@example.com", 4) == written("77", "bo@example.co.uk", 9)
    assert b'"orders.*.total"' in written("A-10432", "ana@example.com", 4)


def test_a_known_warning_that_becomes_an_error_is_new():
    error = replace(FINDING, severity="error")
    assert not baseline.is_known(error, baseline.baseline_of([FINDING]))
    assert baseline.is_known(FINDING, baseline.baseline_of([error]))


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_baseline_reads_the_same_however_it_was_saved(charset):
    known = baseline.baseline_of([FINDING, replace(FINDING, agent=ODD, field=None)])
    saved = baseline.encode(known).decode().replace("\n", "\r\n").encode(charset)
    assert baseline.decode(saved) == known


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (None, "No such file"),
        (b"", "it is empty"),
        (b'{"handspan_baseline": 1,\n"entr', "at line 2"),
        (b"{\n<<<<<<< HEAD\n", "merge conflict"),
        (b"\x89PNG", "not UTF-8"),
        (b'{"findings": []}', "not written by"),
        (b'{"handspan_baseline": 2}', "newer handspan"),
        (b'{"handspan_baseline": 1, "entries": [{"sender": 1}]}', "entry 1 has no text"),
    ],
)
def test_a_missing_or_damaged_baseline_is_one_message(cli, content, why):
    if content is not None:
        Path("known.json").write_bytes(content)
    ran = cli("check", "--baseline", "known.json")
    assert (ran.code, ran.out, ran.err.count("handspan: ")) == (2, "", 1)
    assert why in ran.err
