"""The requests, replies and tool calls that a transcript shows."""

from handspan.config.settings import load_settings
from handspan.conventions.history import histories_of
from handspan.store import open_store
from tests.importers.transcripts import Transcript, notification, one_delegation


def spelled(found):
    """Each model call's request and reply."""
    histories = histories_of(found.model_calls)
    return [[m.payload.text for m in histories.of(call.span_id)] for call in found.model_calls]


def test_a_subagents_requests_and_tools_are_its_own(read):
    log = Transcript().user("Check the invoice.").delegates("call-1", "Add it up.")
    agent = log.subagent("a1", "call-1").user("Add it up.")
    agent.uses("Read", "read-1", path="a.txt").gets("read-1", "No such file.", is_error=True)
    agent.uses("Read", "read-2", path="b.txt").gets("read-2", [{"type": "text", "text": "40 + 2"}])
    agent.says("42").save()
    log.gets("call-1", "42").uses("Bash", "bash-1", command="pay 42")
    found = read(log.save())
    assert spelled(found)[3:] == [
        ["Add it up.", '{"path":"a.txt"}', "No such file.", '{"path":"b.txt"}', "40 + 2", "42"],
        [
            "Check the invoice.",
            '{"prompt":"Add it up.","subagent_type":"researcher"}',
            "42",
            '{"command":"pay 42"}',
        ],
    ]
    assert found.tools == [
        ("Read", '{"path":"a.txt"}', "No such file.", "error"),
        ("Read", '{"path":"b.txt"}', "40 + 2", "ok"),
        ("Bash", '{"command":"pay 42"}', None, "unfinished"),
    ]
    inside = found.boundaries[0].span_id
    assert [call.boundary_id for call in found.tool_calls] == [inside, inside, None]
    assert {call.unseen for call in found.model_calls} == {("instructions",)}


def test_the_results_of_parallel_tools_all_reach_the_next_request(read):
    log = one_delegation().user("Read both.")
    for name in "ab":
        log.reply({"type": "tool_use", "name": "Read", "id": name, "input": {}}, "msg_both")
    first, second = (line["uuid"] for line in log.lines[-2:])
    for name, parent in (("b", second), ("a", first)):
        log.gets(name, f"text of {name}").lines[-1]["parentUuid"] = parent
    found = read(log.says("Both read.").save())
    assert spelled(found)[-1][-3:] == ["text of b", "text of a", "Both read."]


def test_after_compaction_a_request_starts_from_the_summary(read):
    log = one_delegation().add("system", subtype="compact_boundary", parentUuid=None)
    found = read(log.user("Summary: it was paid.").says("Anything else?").save())
    assert spelled(found)[-1] == ["Summary: it was paid.", "Anything else?"]


def test_what_was_rewound_is_not_in_the_next_request(read):
    log = one_delegation()
    done = log.lines[-1]["uuid"]
    log.user("Refund it.").says("Refunded.").user("File it.", parentUuid=done).says("Filed.")
    assert spelled(read(log.save()))[-1][-3:] == ["Done.", "File it.", "Filed."]


def test_a_notification_in_the_middle_of_a_turn_is_in_the_next_request_once(read):
    told = notification("a1", "42", "call-1")
    log = Transcript().user("Go.").launches("call-1", "Add it up.", "a1")
    log.lines.insert(-1, {"type": "queue-operation", "content": told})
    log.add("attachment", attachment={"prompt": told})
    assert spelled(read(log.says("It is 42.").save()))[-1][2:] == ["Started.", told, "It is 42."]


def test_an_excerpt_and_a_picture_are_marked_as_unseen(read):
    log = one_delegation()
    log.lines[0]["parentUuid"] = "of-a-line-that-is-gone"
    found = read(log.user([{"type": "image", "source": {"data": "AAAA"}}]).says("A cat.").save())
    assert found.model_calls[0].unseen == ("history", "instructions")
    assert found.model_calls[-1].unseen == ("history", "instructions", "media")


def test_a_log_that_has_grown_finishes_its_tool_call(cli, sql):
    log = one_delegation().uses("Bash", "bash-1", command="pay")
    cli("import", log.save())
    cli("import", log.gets("bash-1", "paid").save())
    assert sql("SELECT name, result, status FROM tool_calls") == [
        {"name": "Bash", "result": "paid", "status": "ok"}
    ]


def test_each_message_of_a_long_session_is_stored_once(cli, sql):
    log = one_delegation()
    for turn in range(50):
        log.user(f"Question number {turn}?").says(f"Answer number {turn}.")
    cli("import", log.save())
    with open_store(load_settings()) as store:
        runs = store.spans([run.run_id for run in store.runs()])
        stored = repr([span for _, spans in runs for span in spans])
    assert stored.count("Question number 3?") == stored.count("Answer number 3.") == 1
