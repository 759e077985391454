def test_the_faulty_audit_has_its_three_faults_at_their_lines(example):
    out, findings = example("claude_agent_faulty.py")
    assert out == "We are looking into it.\n"
    assert sorted((f["rule"], f["agent"], f["code"].partition("(")[0]) for f in findings) == [
        ("contract-failed", "investigate", "result = await ask"),
        ("shadowed-agent", "auditor", "AUDITOR = AgentDefinition"),
        ("truncated-result", "auditor", "AUDITOR = AgentDefinition"),
    ]


def test_the_mended_audit_has_none(example_here):
    assert example_here("claude_agent_mended.py") == ("We refund 480.00 EUR on INV-2291.\n", [])
