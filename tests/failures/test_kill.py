"""SIGKILL gives no warning, so a record must be on the disk within a second of its call."""

import signal

from tests.failures.programs import app, cpu_seconds, ending, running, spooled, tasks, wait_until


def kill_a_second_later(process, calls):
    """The second is of its CPU time, which a loaded machine does not shorten."""
    spent, seen = cpu_seconds(process), [None]

    def is_due():
        seen.append(cpu_seconds(process))
        is_idle = seen[-1] == seen[-2]
        return seen[-1] >= spent + 1 or (is_idle and b'done\\":%d}' % (calls - 1) in spooled())

    wait_until(is_due)
    process.kill()
    assert ending(process) == (-signal.SIGKILL, "", "")


def test_a_program_that_has_only_just_started_loses_nothing(default_vocabulary, sql):
    with running("for n in range(100): worker(n)\nready(); input()") as process:
        kill_a_second_later(process, 100)
    assert tasks(sql) == list(range(100))


def test_a_kill_while_the_vocabulary_loads_costs_only_the_exact_counts(program, sql):
    source = """
        import toktok
        if sys.argv[1] == "killed":
            toktok._Tokenizer = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        worker(1, sys.argv[1] + " sk-proj-" + "Ab3" * 12)
        while not toktok._CACHE: time.sleep(0.01)
    """
    assert [program(app(source), fate).code for fate in ("killed", "spared")] == [-9, 0]
    assert (spooled().count(b"spared"), b"Ab3Ab3" in spooled()) == (2, False)
    query = """SELECT result, result_tokens, attributes ->> '$."handspan.result.estimated"' AS guess
        FROM boundaries ORDER BY started_at"""
    assert sql(query) == [
        {"result": '{"done":1}', "result_tokens": 3, "guess": "true"},
        {"result": '{"done":1}', "result_tokens": 5, "guess": None},
    ]


def test_a_burst_of_20_000_calls_loses_nothing(sql):
    with running("for n in range(20_000): worker(n)\nready(); input()") as process:
        kill_a_second_later(process, 20_000)
    assert tasks(sql) == list(range(20_000))


def test_a_kill_in_mid_call_leaves_what_finished_and_the_briefing_of_what_hung(sql):
    source = """
        @handspan.agent
        def hangs(question):
            worker(2); ready(); input()
        worker(1); hangs("still there?")
    """
    with running(source) as process:
        wait_until(lambda: b"still there?" in spooled())
        process.kill()
    assert sql("SELECT agent, status, briefing FROM boundaries ORDER BY started_at") == [
        {"agent": "worker", "status": "ok", "briefing": '{"task":1}'},
        {"agent": "hangs", "status": "unfinished", "briefing": "still there?"},
        {"agent": "worker", "status": "ok", "briefing": '{"task":2}'},
    ]


def test_a_kill_amid_the_writing_leaves_the_first_calls_once_each(cli, sql):
    with running("ready()\nfor n in range(10**9): worker(n, 'lorem ipsum ' * 50)") as process:
        wait_until(lambda: len(spooled()) > 500_000)
        process.kill()
    kept = tasks(sql)
    assert kept == list(range(len(kept)))
    assert len(kept) > 100
    assert cli("doctor", "--format", "json").json["counts"]["damaged_lines"] <= 1
