from tests.analyzers.chains import agent


def test_check_names_the_rule_that_a_misspelt_ignore_meant(traced, found):
    triage = agent("triage", ignore=["prose-onyl", "Empty_Result"])
    assert [triage("one"), triage("two")] == [{"done": True}] * 2
    for _ in ("checked afresh", "as stored"):
        [finding] = found()
        assert (finding["rule"], finding["severity"]) == ("unknown-rule", "info")
        assert finding["message"] == (
            'triage ignores "prose-onyl", and there is no such rule. Did you mean prose-only?'
        )
