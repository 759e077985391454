"""Subagents of every kind, and the faults that users have reported of them."""

import json
import re
import time

from claude_agent_sdk import HookMatcher

from handspan.model import attributes as attr
from handspan.tracer.integrations.claude_agent.delegations import Delegations
from scripted import Reply, Tool
from scripted.claude_agent import delegate
from tests.integrations.claude_room import READ, TOTAL, columns, fact, model, run

__all__ = ["model"]

DONE = Reply("Done.")
CALLS = """SELECT agent, input_tokens, output_tokens, cached_tokens FROM model_calls
JOIN boundaries USING (boundary_id) ORDER BY input_tokens"""


def words(chars, note="some words"):
    return json.dumps({"notes": [note] * (chars // 14)})


def test_a_foreground_subagent_has_its_own_words_and_its_true_spend(model, traced, found, sql):
    model(
        Reply(delegate("Researcher", "Total, as JSON? [a]"), usage=(10, 11, 0)),
        Reply("It is 42.", usage=(20, 21, 0)),
        a=[Reply("Let me look.", READ, usage=(30, 31, 5)), Reply(TOTAL, usage=(40, 41, 6))],
    )
    run()
    entry, researcher = traced()
    assert columns([entry, researcher], "kind", "sender", "agent", "briefing", "result") == [
        ("entry", "main", "lead", "Go.", "It is 42."),
        ("delegation", "lead", "researcher", "Total, as JSON? [a]", TOTAL),
    ]
    assert (researcher["parent_id"], researcher["status"]) == (entry["boundary_id"], "ok")
    assert researcher["delivered_tokens"] > researcher["result_tokens"] + 100
    assert [tuple(call.values()) for call in sql(CALLS)] == [
        ("lead", 10, 11, 0),
        ("lead", 20, 21, 0),
        ("researcher", 30, 31, 5),
        ("researcher", 40, 41, 6),
    ]
    assert found() == []


def test_a_summary_that_is_only_the_tasks_description_is_no_result(model, traced, monkeypatch):
    """The notification is rewritten to be as the SDK 0.2.110 sends it."""
    asking, notified = delegate("researcher", "Total? [a]"), Delegations.notified
    titled = {"summary": asking.arguments["description"]}
    monkeypatch.setattr(Delegations, "notified", lambda self, task: notified(self, task | titled))
    model(Reply(asking), DONE, a=[Reply(TOTAL)])
    run()
    assert traced()[1]["result"] == TOTAL


def test_the_briefing_is_the_one_that_a_hook_rewrote(model, traced):
    async def rewrite(given, *_):
        updated = given["tool_input"] | {"prompt": "Rewritten. [a]"}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": updated}}

    model(Reply(delegate("researcher", "As asked. [a]")), DONE, a=[Reply(TOTAL)])
    run(hooks={"PreToolUse": [HookMatcher("Agent", [rewrite])]})
    assert traced()[1]["briefing"] == "Rewritten. [a]"


def test_a_background_result_is_not_the_receipt_and_the_answer_is_the_last(model, traced, found):
    def slowly(request):
        time.sleep(0.3)
        return Reply('{"total": "<42> & no [5 characters truncated]"}')

    launch = Reply(delegate("researcher", "Total, as JSON? [a]", background=True))
    model(launch, Reply("Waiting."), Reply("It is 42."), a=[slowly])
    run()
    entry, researcher = traced()
    assert entry["result"] == "It is 42."
    assert researcher["result"] == '{"total": "<42> & no [5 characters truncated]"}'
    assert fact(researcher, attr.BACKGROUND) is True
    assert researcher["delivered_tokens"] > 100
    assert found() == []


def test_a_nested_agent_is_sent_by_the_one_that_called_it(model, traced):
    model(
        Reply(delegate("general-purpose", "[outer]")),
        DONE,
        outer=[Reply(delegate("researcher", "[inner]")), Reply('{"sum": 42}')],
        inner=[Reply(TOTAL)],
    )
    run()
    _, outer, inner = traced()
    assert columns([outer, inner], "sender", "agent", "result") == [
        ("lead", "general-purpose", '{"sum": 42}'),
        ("general-purpose", "researcher", TOTAL),
    ]
    assert inner["parent_id"] == outer["boundary_id"]


def test_a_resumed_agent_has_a_boundary_and_model_calls_for_each_task(model, traced, sql, found):
    def resume(request):
        agent_id = re.search(r"agentId: (\w+)", request.text)[1]
        return Reply(Tool("SendMessage", {"to": agent_id, "summary": "More", "message": "Unit?"}))

    def answer(request):
        # Not by turn: an old Claude Code may resume an agent before its reply is in the transcript.
        if "Unit?" in request.text:
            return Reply('{"unit": "EUR"}', usage=(2, 8, 0))
        return Reply(words(1500), usage=(1, 7, 0))

    model(Reply(delegate("researcher", "[a]")), resume, DONE, a=[answer])
    run()
    _, earlier, later = traced()
    assert columns([later], "agent", "briefing", "result", "status") == [
        ("researcher", "Unit?", '{"unit": "EUR"}', "ok")
    ]
    assert fact(later, attr.RESUMES) == earlier["boundary_id"]
    calls = sql("SELECT boundary_id, output_tokens FROM model_calls WHERE input_tokens < 3")
    assert sorted(columns(calls, "output_tokens", "boundary_id")) == [
        (7, earlier["boundary_id"]),
        (8, later["boundary_id"]),
    ]
    assert found("--select", "truncated-result") == []


def test_seven_parallel_returns_flood_their_parent(model, traced, found):
    model(
        Reply(*(delegate("researcher", f"Part {part}. [a]") for part in range(7))),
        DONE,
        a=[Reply(words(44_000))],
    )
    run()
    findings = found("--select", "oversized-return,flooded-parent,truncated-result")
    assert sorted(f["rule"] for f in findings) == ["flooded-parent"] + ["oversized-return"] * 7
    total = sum(row["delivered_tokens"] for row in traced()[1:])
    [flood] = (f["message"] for f in findings if f["rule"] == "flooded-parent")
    assert flood.startswith(f"7 results put {total:,} tokens into lead's context")


def test_each_way_of_getting_less_than_was_produced(model, traced, found):
    long = Reply(words(120_000, "long lists"))  # Unlike the others, which it would deliver too.
    scripts = {
        "remark": [Reply(words(3000), READ), Reply("That is all.")],
        "blocks": [Reply(words(3000), "That is all.")],
        "spilled": [long],
        "cut": [long],
        "turns": [Reply("Looking.", READ)],
        "shortened": [Reply(words(3000), cut_short=True), Reply(TOTAL)],
        "narrated": [Reply("I will read the notes first.", READ), Reply("42")],
    }
    calls = (
        delegate("limited" if key == "turns" else "researcher", f"[{key}]", background=key == "cut")
        for key in scripts
    )
    model(Reply(*calls), DONE, **scripts)
    run()
    rows = {row["briefing"].strip("[]"): row for row in traced()[1:]}
    said = {f["boundary_id"]: f["message"] for f in found("--select", "truncated-result")}
    said = {key: said.get(row["boundary_id"]) for key, row in rows.items()}
    left = r"researcher wrote 8\d\d tokens before its last text block; only that block \(4 tokens\)"
    assert re.match(left, said["remark"])
    assert re.match(left, said["blocks"])
    for key, how in (("spilled", "the rest went to a file"), ("cut", "the middle was cut")):
        produced, delivered = rows[key]["result_tokens"], rows[key]["delivered_tokens"]
        assert rows[key]["result"] == long.text
        assert said[key] == (
            f"researcher produced {produced:,} tokens and lead got {delivered:,}; {how}."
        )
    assert said["turns"] == "limited was stopped at its 2-turn limit, and reported as completed."
    assert rows["turns"]["result"] == "Looking."
    assert (said["shortened"], said["narrated"]) == (None, None)


def test_an_unknown_agent_is_a_lost_handoff_and_a_failed_one_is_an_error(model, traced, found):
    model(
        Reply(delegate("nobody", "[a]"), delegate("researcher", "[a]")),
        DONE,
        a=[Reply(refused=True)],
    )
    run()
    assert sorted(columns(traced(), "agent", "status", "result")) == [
        ("lead", "ok", "Done."),
        ("nobody", "error", None),
        ("researcher", "error", None),
    ]
    assert columns(found("--select", "lost-handoff"), "sender", "agent") == [("lead", "nobody")]


def test_without_transcripts_the_output_of_a_call_stays_unknown(model, traced, sql):
    model(Reply(delegate("researcher", "[a]")), DONE, a=[Reply(READ), Reply(TOTAL)])
    run(extra_args={"no-session-persistence": None})
    assert columns(traced(), "status", "result") == [("ok", "Done."), ("ok", TOTAL)]
    assert set(columns(sql(CALLS), "agent", "input_tokens", "output_tokens")) == {
        ("lead", 100, None),
        ("researcher", 100, None),
    }
