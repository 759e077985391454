"""Whole programs, from their first line to their last."""


def test_the_faulty_example(example):
    out, findings = example("langgraph_faulty.py")
    assert "sales" not in out
    assert "Steps: news, news, papers" in out
    assert sorted((f["rule"], f["agent"], f["field"], f["code"]) for f in findings) == [
        ("dropped-field", "news", "source", "def news(state: State):"),
        ("duplicated-context", "papers", "steps", "def papers(state: State):"),
        ("overwritten-state", "papers", "findings", "def papers(state: State):"),
    ]


def test_the_mended_example(example_here):
    out, findings = example_here("langgraph_mended.py")
    assert "sales rose 11%" in out
    assert "https://news.example/sales" in out
    assert findings == []


GRAPH = """
    import handspan
    from langgraph.graph import START, StateGraph

    builder = StateGraph(dict).add_node("count", lambda state: {"hives": 12})
    graph = builder.add_edge(START, "count").compile()
"""


def test_a_graph_built_before_instrumenting_is_traced_once(program, sql):
    ran = program(
        f"""{GRAPH}
    handspan.instrument()
    handspan.instrument()
    print(graph.with_config(tags=["copy"]).batch([{{}}]))
    """
    )
    assert (ran.out, ran.err) == ("[{'hives': 12}]\n", "")
    rows = sql("SELECT agent FROM boundaries ORDER BY started_at")
    assert [row["agent"] for row in rows] == ["LangGraph", "count"]


def test_a_version_without_a_hook_warns_once_and_runs_untraced(program, cli):
    ran = program(
        f"""{GRAPH}
    import langgraph.pregel._runner
    del langgraph.pregel._runner.arun_with_retry
    handspan.instrument()
    print(graph.invoke({{}}), type(vars(langgraph.pregel.Pregel)["stream"]).__name__)
    """
    )
    assert ran.out == "{'hives': 12} function\n"
    [warning] = ran.err.splitlines()
    assert "cannot be traced: it has no langgraph.pregel._runner.arun_with_retry" in warning
    assert "cannot be traced" in cli("doctor").out
