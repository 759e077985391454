"""A review is kept and pruned with its run, in each store."""

from handspan.analyzers.engine.refreshing import refresh_findings
from handspan.analyzers.review import reviewing
from handspan.analyzers.review.answers import read_answer
from handspan.analyzers.review.reviewing import keep_answers, open_questions
from handspan.store import open_store
from tests.analyzers.chains import Story
from tests.review.conftest import HIRED, REQUEST, SUMMARY, answer_to, lost_gearbox
from tests.store.samples import add


def test_a_review_is_a_finding_until_its_run_goes(settings, cli, monkeypatch):
    story = Story()
    desk = story.add("desk", REQUEST, "Booked.", kind="entry", end_ns=999)
    story.add("planner", REQUEST, SUMMARY, parent=desk)
    story.add("booker", SUMMARY, HIRED, parent=desk)
    add(settings, *story.records.boundaries)
    run_ids = [story.records.run_id]
    with open_store(settings) as store:
        [before] = store.runs()
        [asked] = open_questions(store, settings, run_ids)
        answer = answer_to(asked.questions[0].prompt, lost_gearbox())
        keep_answers(store, settings, [(run_ids[0], read_answer(answer), "big-1")])
        assert refresh_findings(store, settings) == {}
        assert [f.reader for f in store.findings(run_ids) if f.rule == "lost-constraint"] == [
            "big-1"
        ]
        # No question is written for a run that has its answer.
        monkeypatch.delattr(reviewing, "questions_about")
        [asked] = open_questions(store, settings, run_ids)
        assert (asked.questions, asked.has_text) == ([], True)
        assert store.runs() == [before]
    assert cli("prune", "--run", "last").code == 0
    with open_store(settings) as store:
        assert list(store.records(run_ids)) == store.findings(run_ids) == []
