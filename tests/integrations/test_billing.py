"""What the clients' calls cost, who served them, why they stopped, and the history on a server."""

import importlib
import itertools
import json
from pathlib import Path

import anthropic
import openai
import pytest

import handspan
from handspan.model import attributes as attr
from tests.requirements import is_before

HELLO = [{"role": "user", "content": "Hello"}]
SONNET = "claude-sonnet-4-5"
CLAIM = "The claim is covered because the policy says that water dam"
HOURLY = {
    "input_tokens": 10,
    "cache_creation_input_tokens": 100_000,
    "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 100_000},
}


@pytest.fixture(autouse=True)
def instrumented(traced):
    handspan.instrument()


@pytest.fixture
def calls(sql):
    def rows(*columns):
        assert handspan.flush(timeout=60)
        query = f"SELECT {', '.join(columns)} FROM model_calls ORDER BY started_at"
        return [tuple(row.values()) for row in sql(query)]

    return rows


def mocked(make, answer, **options):
    """A client whose every reply comes from `answer`, as JSON or, for a list, as events."""
    package = make.__module__.partition(".")[0]
    httpx = importlib.import_module(f"{package}._base_client").__dict__
    httpx = httpx.get("httpx2") or httpx["httpx"]

    def respond(request):
        reply = answer(json.loads(request.content)) if callable(answer) else answer
        if isinstance(reply, dict):
            return httpx.Response(200, json=reply)
        events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in reply)
        return httpx.Response(200, content=events)

    secret = {} if "access_token" in options else {"api_key": "dummy"}
    http = httpx.Client(transport=httpx.MockTransport(respond))
    return make(http_client=http, **secret, **options)


def message(model=f"{SONNET}-20250929", stop="end_turn", text="Fine.", **usage):
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": model,
        "stop_reason": stop,
        "content": [{"type": "text", "text": text}],
        "usage": {"input_tokens": 1000, "output_tokens": 100} | usage,
    }


def claude(reply, model=SONNET, make=anthropic.Anthropic, messages=HELLO, **options):
    client, is_stream = mocked(make, reply, **options), isinstance(reply, list)
    said = client.messages.create(model=model, max_tokens=200, messages=messages, stream=is_stream)
    return list(said) if is_stream else said


def chat(model, make=openai.OpenAI, asked=None, usage=None, **options):
    reply = {
        "model": model,
        "usage": {"prompt_tokens": 1000, "completion_tokens": 100} | (usage or {}),
        "choices": [{"finish_reason": "stop", "message": {"content": "Fine."}}],
    }
    mocked(make, reply, **options).chat.completions.create(model=asked or model, messages=HELLO)


def test_a_call_names_who_served_it_and_has_their_price(calls):
    chat(
        "gpt-4o-2024-11-20",
        openai.AzureOpenAI,
        "prod",
        azure_endpoint="https://r.invalid",
        api_version="1",
    )
    chat("gpt-4o", base_url="https://r.openai.azure.com/openai/v1")
    chat("anthropic/claude-sonnet-4.5", base_url="https://openrouter.ai/api/v1")
    chat("llama-3.3-70b-versatile", base_url="https://api.groq.com/openai/v1")
    chat("deepseek-r1", base_url="http://localhost:11434/v1")
    claude(
        message(),
        SONNET,
        anthropic.AnthropicVertex,
        region="r",
        project_id="p",
        access_token="dummy",
    )
    expected = [
        ("azure.ai.openai", "openai", "443", 0.0035),
        ("azure.ai.openai", "openai", "443", 0.0035),
        ("openai", None, "443", 0.0045),
        ("openai", None, "443", 0.000669),
        ("openai", None, "11434", 0),
        ("gcp.vertex_ai", "anthropic", "443", 0.0045),
    ]
    if not is_before("anthropic", "0.100"):  # An earlier one signs its requests with botocore.
        regional = f"us.anthropic.{SONNET}-20250929-v1:0"
        claude(message(), regional, anthropic.AnthropicBedrock, aws_region="us-east-1")
        expected.append(("aws.bedrock", "anthropic", "443", 0.00495))
    facts = (f"""attributes ->> '$."{n}"' AS "{n}" """ for n in (attr.CLIENT, attr.SERVER_PORT))
    assert calls("provider", *facts, "cost_usd") == expected


def test_each_kind_of_token_and_each_pass_has_its_price(calls):
    def one(kind, taken, written, **more):
        return {"type": kind, "input_tokens": taken, "output_tokens": written} | more

    def streamed(reply):
        usage = reply["usage"]
        opening = {name: n for name, n in usage.items() if name != "iterations"}
        ending = {name: n for name, n in usage.items() if name != "cache_creation"}
        return [
            {"type": "message_start", "message": reply | {"usage": opening, "stop_reason": None}},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": ending},
            {"type": "message_stop"},
        ]

    opus, own = "claude-opus-4-6", one("message", 1000, 100)
    passes = [one("compaction", 180_000, 3500), one("message", 23_000, 1000)]
    compacted = message(opus, input_tokens=23_000, output_tokens=1000, iterations=passes)
    for reply in (message(**HOURLY), compacted):
        claude(reply, reply["model"])
        claude(streamed(reply), reply["model"])
    claude(message(iterations=[own, one("advisor_message", 2000, 200, model=opus)]))
    for written in (0, 40):
        served = one("fallback_message", 1000, 100, model=SONNET)
        claude(message(iterations=[one("message", 1000, written, model=opus), served]), opus)
    audio = {"prompt_tokens_details": {"audio_tokens": 1000}}
    chat("gpt-audio", usage=audio | {"completion_tokens_details": {"audio_tokens": 100}})
    assert calls("input_tokens", "output_tokens", "cost_usd") == [
        *[(100_010, 100, 0.60153)] * 2,
        *[(203_000, 4500, 1.1275)] * 2,
        (3000, 300, 0.0195),
        (1000, 100, 0.0045),
        (2000, 140, 0.0105),
        (1000, 100, 0.0384),
    ]


def test_own_prices_of_a_traced_call_survive_an_export(calls, cli, tmp_path):
    own = 'model = "gpt-4o"\nprovider = "api.openai.com"\ninput = 1\noutput = 2'
    Path("pyproject.toml").write_text(f"[[tool.handspan.prices]]\n{own}")
    handspan.init(store=tmp_path / ".handspan")
    chat("gpt-4o-2024-11-20", base_url="https://api.openai.com/v1")
    chat("gpt-4o", base_url="https://openrouter.ai/api/v1")
    claude(message(iterations=[{"type": "compaction", "input_tokens": 9, "output_tokens": 1}]))
    assert calls("cost_usd") == [(0.0012,), (0.0035,), (0.004542,)]
    Path("pyproject.toml").unlink()
    assert cli("export", "--content", "-o", "spans.json").code == 0
    assert cli("import", "spans.json", "--store", "other").code == 0
    query = "SELECT cost_usd, attributes FROM model_calls ORDER BY started_at"
    here, there = (
        cli("sql", "--format", "json", query, *at).json for at in ((), ("--store", "other"))
    )
    assert [row["cost_usd"] for row in there] == [row["cost_usd"] for row in here]
    assert f"{attr.EXTRA_USAGE}.input_tokens" in str(there[2]["attributes"])


def test_a_reply_that_is_no_answer_is_found_unless_the_agent_deals_with_it(found):
    fixes = {
        "pause_turn": "send the reply back in another request, until the model ends its turn.",
        "server_timeout": "ask again, or ask for less.",
        "schema_enforcement_failed": "discard the reply and its tool calls, and ask again.",
        "refusal": "raise an error, or ask another model.",
    }

    def careless(stop):
        return {"verdict": claude(message(stop=stop, text=CLAIM)).content[0].text}

    def retrying(stop):
        careless(stop)
        return careless("end_turn")

    def giving_up(stop):
        careless(stop)
        return {"verdict": None, "reason": "no answer"}

    for stop in (*fixes, "end_turn"):
        for work in (careless, retrying, giving_up):
            handspan.agent(name=f"{work.__name__}_{stop}")(work)(stop)

    told = {f["agent"]: f for f in found("--select", "truncated-result")}
    assert {agent: f["fix"].partition(", ")[2] for agent, f in told.items()} == {
        f"careless_{stop}": fix for stop, fix in fixes.items()
    }
    assert told["careless_pause_turn"]["message"] == (
        "careless_pause_turn's last model reply was paused before the model had finished "
        "(pause_turn), and main got it as the result."
    )


@pytest.mark.parametrize("resumes", [False, True])
def test_an_inferred_agent_that_resumes_its_paused_turn_is_not_found(found, resumes):
    def assessor():
        said = [claude(message(stop="pause_turn", text=CLAIM)).content[0].text]
        for part in said[:resumes]:
            history = [*HELLO, {"role": "assistant", "content": part}]
            said.append(
                claude(message(text="age is paid in full."), messages=history).content[0].text
            )
        return "".join(said)

    def writer(verdict):
        claude(message(), messages=[{"role": "user", "content": f"Write a letter: {verdict}"}])

    writer(assessor())
    assert [f["agent"] for f in found("--select", "truncated-result")] == ["assessor"] * (
        not resumes
    )


class Responses:
    """A Responses API that keeps histories, and bills a token for every three characters."""

    def __init__(self):
        self.held = {"resp_yesterday": 5000}
        self.orders = iter(["flights", "hotels", "cars", "tours"])
        self.numbers = itertools.count()

    def __call__(self, body):
        if (topic := body["instructions"]) != "You supervise.":
            text = " ".join(
                f"{topic} option {n} costs {n * 7} euros on day {n}." for n in range(55)
            )
        elif worker := next(self.orders, None):
            text = f"Ask {worker} to look for what {worker} has on offer in Lisbon."
        else:
            text = "Your trip is booked."
        before = body.get("previous_response_id") or body.get("conversation")
        size = self.held.get(before, 0) + len(json.dumps(body["input"])) // 3
        id_ = f"resp_{next(self.numbers)}"
        self.held[body.get("conversation", id_)] = size + len(text) // 3
        return {
            "id": id_,
            "status": "completed",
            "output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}],
            "usage": {"input_tokens": size, "output_tokens": len(text) // 3},
        }


def plan_a_trip(kept_by, wrap):
    client, history, state = mocked(openai.OpenAI, Responses()), [], {}
    if kept_by == "conversation":
        state["conversation"] = "conv_1"

    @wrap
    def supervisor(said):
        history.append({"role": "user", "content": said})
        given = history if kept_by == "program" else said
        if kept_by == "yesterday":
            state["previous_response_id"] = "resp_yesterday"
        reply = client.responses.create(
            model="gpt-5-mini", instructions="You supervise.", input=given, **state
        )
        history.append({"role": "assistant", "content": reply.output_text})
        if kept_by == "response":
            state["previous_response_id"] = reply.id
        return reply.output_text

    @wrap
    def work(topic, task):
        return client.responses.create(
            model="gpt-5-mini", instructions=topic, input=task
        ).output_text

    said = "Plan a trip to Lisbon."
    while (task := supervisor(said)).startswith("Ask"):
        said = work(task.split()[1], task)


def test_a_history_on_the_server_is_paid_again_like_one_that_the_program_sends(found, cli):
    def measured(kept_by, wrap=lambda function: function):
        label = f"{kept_by}-{wrap is handspan.agent}"
        with handspan.run("trip", label=label):
            plan_a_trip(kept_by, wrap)
        findings = found("--select", "growing-context", "--label", label)
        return findings, cli("cost", "--label", label, "--format", "json").json["total"]["resent"]

    [sent], paid = measured("program")
    assert paid["tokens"] > 3000
    for way in (("response",), ("conversation",), ("response", handspan.agent)):
        [kept], again = measured(*way)
        assert (kept["agent"], kept["tokens"]) == ("supervisor", sent["tokens"]), way
        assert kept["fix"].startswith("leave out previous_response_id or conversation")
        assert (again["tokens"], again["unknown"]) == (pytest.approx(paid["tokens"], rel=0.02), 0)

    findings, again = measured("yesterday")
    assert (findings, again["tokens"], again["unknown"]) == ([], None, 5)
