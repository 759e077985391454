"""The attributes that other GenAI backends look for, live and on export."""

import json

import pytest

import handspan
from handspan.conventions.messages.dialects import openai_chat
from handspan.tracer import recorder
from handspan.tracer.context import scope
from handspan.tracer.model_request import ModelRequest
from tests.collector import attributes, collector
from tests.exporters.test_round_trip import round_trip

INPUT, OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
SHORTENED = "handspan.export.messages_shortened"


def ask(history, reply, provider="openai", stop_reason="stop"):
    request = ModelRequest(recorder.current(), scope.current(), "gpt-4o", provider)
    request.saw(map(openai_chat, history))
    request.said([openai_chat(reply := {"role": "assistant"} | reply)])
    request.stop_reason = stop_reason
    request.end()
    history.append(reply)


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


@pytest.fixture
def sent(cli):
    """Runs a function, and gives the attributes of its spans, which must be the same both ways."""

    def run(work, *, content, **settings):
        with collector() as (url, live), collector() as (later_url, later):
            handspan.init(store=".handspan", otlp_endpoint=url, export_content=content, **settings)
            work()
            assert handspan.flush(30)
            handspan.init(disabled=True)
            assert cli("export", "--otlp", later_url, *["--content"] * content).code == 0
        first, second = (
            [
                {k: v for k, v in attributes(span).items() if k in kept}
                for span in sorted(spans, key=lambda span: span.start_time_unix_nano)
                if not span.name.startswith("execute_tool")
            ]
            for spans in (live, later)
        )
        assert first == second
        return first

    kept = (INPUT, OUTPUT, SHORTENED, "gen_ai.provider.name", "gen_ai.agent.name")
    yield run
    handspan.init(disabled=True)


def clerk():
    with handspan.boundary("clerk", "Where is A-1?") as boundary:
        history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "A-1?"}]
        call = {"id": "c1", "function": {"name": "track", "arguments": '{"order": "A-1"}'}}
        ask(history, {"content": "Looking.", "tool_calls": [call]}, stop_reason="tool_calls")
        history.append({"role": "tool", "tool_call_id": "c1", "content": "In Lyon."})
        ask(history, {"content": "Lyon."})
        boundary.result({"city": "Lyon"})


@pytest.mark.slowest
def test_content_gives_whole_requests_as_genai_messages_and_they_import_as_before(sent, cli):
    agent, first, second = sent(clerk, content=True)

    looking = text("assistant", "Looking.")
    call = {"type": "tool_call", "id": "c1", "name": "track", "arguments": {"order": "A-1"}}
    looking["parts"].append(call)
    answer = {"type": "tool_call_response", "id": "c1", "response": "In Lyon."}
    opening = [text("system", "Be brief."), text("user", "A-1?")]
    assert [[json.loads(span[name]) for name in (INPUT, OUTPUT)] for span in (first, second)] == [
        [opening, [looking | {"finish_reason": "tool_calls"}]],
        [
            [*opening, looking, {"role": "tool", "parts": [answer]}],
            [text("assistant", "Lyon.") | {"finish_reason": "stop"}],
        ],
    ]
    assert json.loads(agent[INPUT]) == [text("user", "Where is A-1?")]
    assert json.loads(agent[OUTPUT])[0]["parts"][0]["content"] == '{"city":"Lyon"}'
    assert not any(SHORTENED in span for span in (agent, first, second))
    before, after = round_trip(cli, ".handspan", "out.pb")
    assert after == before


@pytest.mark.parametrize(("content", "capture"), [(False, "full"), (True, "structure")])
def test_there_are_no_genai_messages_without_text_to_send(sent, content, capture):
    spans = sent(clerk, content=content, capture=capture)
    assert [sorted({INPUT, OUTPUT, SHORTENED} & span.keys()) for span in spans] == [[]] * 3


def test_a_long_history_gives_its_latest_messages_and_says_so(sent):
    def chat():
        history = []
        with handspan.boundary("host"):
            for turn in range(4):
                history.append({"role": "user", "content": f"{turn} " + "parcel " * 3500})
                ask(history, {"content": f"Reply {turn}."})

    _, *calls = sent(chat, content=True)
    assert [SHORTENED in call for call in calls] == [False, False, True, True]
    asked = [m["parts"][0]["content"] for m in json.loads(calls[3][INPUT]) if m["role"] == "user"]
    assert [content[0] for content in asked] == ["1", "2", "3"]
    assert len(calls[3][INPUT]) <= 60_000


def test_an_agent_names_the_provider_only_if_all_its_own_calls_do(sent):
    def team():
        with handspan.boundary("lead"):
            for agent, providers in [
                ("one", ["aws.bedrock"] * 2),
                ("two", ["openai", "anthropic", "openai"]),
                ("unknown", ["openai", None]),
            ]:
                with handspan.boundary(agent):
                    for provider in providers:
                        ask([{"role": "user", "content": "Hi."}], {"content": "Hello."}, provider)

    agents = (span for span in sent(team, content=False) if "gen_ai.agent.name" in span)
    assert {a["gen_ai.agent.name"]: a.get("gen_ai.provider.name") for a in agents} == {
        "lead": None,
        "one": "aws.bedrock",
        "two": None,
        "unknown": None,
    }


@pytest.mark.slowest
def test_a_real_clients_call_names_its_server_cloud_and_cache_writes(program):
    usage = {"input_tokens": 5, "output_tokens": 2, "cache_creation_input_tokens": 900}
    reply = {"type": "message", "role": "assistant", "content": [], "usage": usage}
    answer = 200, {"Content-Type": "application/json"}, json.dumps(reply).encode()
    with collector(answer=lambda _: answer) as (model_url, _), collector() as (url, spans):
        ran = program(
            f"""
            import anthropic, handspan
            handspan.instrument()
            client = anthropic.AnthropicVertex(
                base_url="{model_url}", region="global", project_id="shop", access_token="dummy"
            )
            with handspan.boundary("clerk"):
                client.messages.create(
                    model="claude-sonnet-4-6",
                    max_tokens=9,
                    messages=[{{"role": "user", "content": "Hi."}}],
                )
            assert handspan.flush(30)
            """,
            OTEL_EXPORTER_OTLP_ENDPOINT=url,
        )
    assert ran.code == 0, ran.err
    call, agent = map(attributes, spans)
    assert call.items() >= {
        ("server.address", "127.0.0.1"),
        ("server.port", int(model_url.rpartition(":")[2])),
        ("gen_ai.usage.cache_creation.input_tokens", 900),
        ("gen_ai.provider.name", "gcp.vertex_ai"),
    }
    assert agent["gen_ai.provider.name"] == "gcp.vertex_ai"
