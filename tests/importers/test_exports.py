"""The files that users of Langfuse, LangSmith and Phoenix download."""

import ast
import csv
import io
import json
from pathlib import Path

import pytest

from tests.importers import exports
from tests.importers.exports import Records, observation, run
from tests.importers.span_files import lines


@pytest.fixture
def imported(read):
    def of(content, name="export.json"):
        text = content if isinstance(content, str) else json.dumps(content)
        Path(name).write_text(text, encoding="utf-8")
        return read(Path(name))

    return of


@pytest.mark.parametrize("name", exports.FILES)
def test_each_gives_its_boundaries_model_calls_and_tools(imported, name):
    found = imported(exports.FILES[name], name)
    assert (found.errors, len(found.spans)) == ([], 4)
    records = Records(found.spans)
    assert records.hops[1] == ("lead", "clerk", "Add up A-1.", "42 €")
    [call] = records.calls
    assert (call.model, call.input_tokens) == ("gpt-4o", 12)
    assert call.cached_tokens == (None if name == "phoenix.csv" else 4)
    assert call.boundary_id == records.boundaries[1].span_id
    assert [m.payload.text for m in (*call.request, *call.reply)] == [
        "Count.",
        "Add up A-1.",
        "42 €",
    ]
    assert records.tools == [("ledger", '{"order":"A-1"}', "40 + 2")]


def test_langfuse_gives_another_tracers_span_back_to_its_convention(imported):
    scope = {"name": "openinference.instrumentation.openai_agents"}
    whole = {"attributes": {"openinference.span.kind": "AGENT"}, "scope": scope}
    dotted = {
        "attributes.gen_ai.operation.name": "invoke_agent",
        "attributes.gen_ai.agent.name": "a",
    }
    found = imported(
        [
            observation(1, None, "AGENT", "Agent workflow", metadata=json.dumps(whole)),
            observation(2, 1, "AGENT", "run", exports.ASKED, [exports.ANSWER], metadata=dotted),
        ]
    )
    assert Records(found.spans).hops == [("main", "a", "Add up A-1.", "42 €")]


def test_langchains_tool_definitions_in_langfuse_are_no_messages(imported):
    asked = [*exports.ASKED, {"role": "tool", "content": {"type": "function"}}]
    calls = [{"id": "c1", "function": {"name": "ledger", "arguments": "{}"}}]
    said = {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": calls}}
    [span] = imported([observation(1, None, "GENERATION", "chat", asked, said)]).spans
    [call] = exports.assemble([span], ())[:1]
    assert ([m.role for m in call.request], call.unseen) == (["system", "user"], ())
    assert [message.name for message in call.reply] == ["ledger"]


@pytest.mark.parametrize(
    ("error", "status"), [("KeyError('x')", "error"), ("GraphInterrupt(1)", "unfinished")]
)
def test_a_pause_is_no_failure(imported, error, status):
    for each in (
        observation(1, None, "AGENT", "lead", level="ERROR", statusMessage=error),
        run(1, None, "chain", "LangGraph", {}, {}) | {"error": error},
    ):
        assert [b.status for b in Records(imported([each]).spans).boundaries] == [status]


def test_langsmiths_halves_join_in_any_order_and_its_trees_are_opened(imported):
    hops = Records(imported(exports.runs()).spans).hops
    root, *inner = exports.runs()
    for content in (
        lines(reversed(exports.halves())),
        exports.halves(),
        root | {"child_runs": inner},
    ):
        assert Records(imported(content).spans).hops == hops
    still_running = Records(imported(lines(exports.halves()[:4])).spans)
    assert [b.status for b in still_running.boundaries] == ["unfinished"] * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"data": [{"id": "t", "htmlPath": "/t", "observations": ["a"]}]}, "list of traces"),
        (lines(exports.halves()[4:]), "a LangSmith run whose `post` is not in the file"),
        ("PAR1\0\0\0", "is a Parquet file"),
    ],
)
def test_what_is_recognised_and_cannot_be_read_is_named(imported, content, cause):
    [message] = imported(content).messages
    assert cause in message


def test_a_langsmith_prompt_is_a_request(imported):
    each = run(1, None, "llm", "Text", {"prompts": ["Add."]}, {"generations": [[{"text": "42"}]]})
    [call] = Records(imported([each]).spans).calls
    assert [m.payload.text for m in (*call.request, *call.reply)] == ["Add.", "42"]


def with_request_saved(respell):
    """Phoenix's table, with the cell of its one request written in another way."""
    rows, out = list(csv.reader(io.StringIO(exports.table()))), io.StringIO()
    at = rows[0].index("attributes.llm.input_messages")
    rows[3][at] = respell(rows[3][at])
    csv.writer(out).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize(
    "damaged",
    [lambda cell: cell[:40], lambda cell: f"array({cell}, dtype=object)", lambda _: "[1]"],
    ids=["cut", "numpy", "no-messages"],
)
def test_a_cell_of_messages_that_cannot_be_read_is_named(imported, damaged):
    found = imported(with_request_saved(damaged), "spans.csv")
    [message] = found.messages
    assert "line 4: the row is kept without llm.input_messages" in message
    [call] = Records(found.spans).calls
    assert (len(found.spans), call.input_tokens, call.request) == (4, 12, None)


def test_a_cell_of_messages_may_be_json(imported):
    tables = with_request_saved(lambda cell: json.dumps(ast.literal_eval(cell))), exports.table()
    ours, usual = (imported(table, "spans.csv") for table in tables)
    texts = [[m.payload.text for m in Records(f.spans).calls[0].request] for f in (ours, usual)]
    assert texts[0] == texts[1] != []
    assert ours.messages == []


def test_a_folders_other_tables_are_skipped(read):
    Path("logs").mkdir()
    Path("logs/spans.csv").write_text(exports.table(), encoding="utf-8")
    Path("logs/prices.csv").write_text("name,price\ntea,2\n")
    found = read(Path("logs"))
    assert (found.errors, len(found.spans), found.tally.skipped) == ([], 4, 1)


@pytest.mark.parametrize(
    ("name", "agents", "calls", "tools"),
    [
        ("langfuse-crewai-2025-07-11.json", 1, [190], []),
        ("langfuse-langgraph-python-2025-08-22.json", 1, [60, 108], ["Web-Search"]),
        ("langfuse-openai-agents-2025-09-30.json", 1, [55, 85], ["get_weather"]),
        (
            "langsmith-runs.jsonl",
            1,
            [401, 1291, 1453],
            ["execute_sql_query"] * 2 + ["get_database_schema"],
        ),
        ("codex-rollout.jsonl", 0, [], []),
    ],
)
def test_real_exports_of_single_agents(read, shared_data, name, agents, calls, tools):
    found = read(shared_data.parent / "exports" / name)
    records = Records(found.spans)
    assert found.errors == []
    assert [(b.kind, b.status) for b in records.boundaries] == [("entry", "ok")] * agents
    assert [call.input_tokens for call in records.calls if call.request and call.reply] == calls
    assert sorted(name for name, *_ in records.tools) == tools


@pytest.mark.parametrize(
    "name",
    ["langfuse_download.json", "langsmith_runs.jsonl", "phoenix_spans.csv", "codex_rollout.jsonl"],
)
def test_a_long_result_is_found_in_each_format(cli, sql, shared_data, name):
    assert cli("import", shared_data.parent / "cases/reports" / name).code == 0
    [finding] = [
        f for f in cli("check", "--format", "json").json["findings"] if f["severity"] == "error"
    ]
    assert (finding["rule"], finding["agent"]) == ("oversized-return", "reader")
