"""What a call costs, by who served it, the kinds of its tokens, and the user's own prices."""

import json
from datetime import UTC, datetime
from pathlib import Path

import genai_prices
import pytest
from genai_prices.data import providers

from handspan.config.own_prices import own_prices, own_rates
from handspan.config.settings import load_settings
from handspan.conventions.prices import cost_of, cost_usd
from handspan.model import attributes as attr
from handspan.model.errors import SettingsError
from handspan.model.records import ModelCall, Run
from handspan.model.usage import Usage
from tests.conventions.traces import Assembled, genai, span
from tests.importers.transcripts import Transcript

WHEN = datetime(2026, 6, 1, 12, tzinfo=UTC)
AT_NS = int(WHEN.timestamp() * 1e9)
SONNET, BEDROCK = "claude-sonnet-4-5", "anthropic.claude-sonnet-4-5-20250929-v1:0"
FOR_AN_HOUR = 0.60153
"""Of Sonnet 4.5: 10 fresh tokens at $3, 100,000 written for an hour at $6, and 100 out at $15."""
HOURLY = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 100_000}


def cost(model, tokens_in, tokens_out, cached=None, written=None):
    return cost_usd(
        model,
        input_tokens=tokens_in,
        output_tokens=tokens_out,
        cached_tokens=cached,
        cache_write_tokens=written,
        at_ns=AT_NS,
    )


def call(model, usage, provider=None, facts=None):
    known = usage.facts() | (facts or {})
    return ModelCall(
        run=Run("r"),
        span_id="s",
        start_ns=AT_NS,
        model=model,
        provider=provider,
        facts=known,
        **usage.totals(),
    )


def listed(model, seller, usage):
    names = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
    names += ("input_audio", "output_audio")
    counts = genai_prices.Usage(**{f"{n}_tokens": c for n, c in zip(names, usage[:7], strict=True)})
    try:
        price = genai_prices.calc_price(
            counts, model, provider_id=seller, genai_request_timestamp=WHEN
        )
    except (LookupError, ValueError):
        return None
    return pytest.approx(float(price.total_price), rel=1e-9, abs=1e-11)


def imported(attributes, **settings):
    [made] = Assembled(span("c1", None, (0, 1), attributes), **settings).calls
    return made


def chat(model, provider="openai", used=(1000, 100), **more):
    counts = {"usage__input_tokens": used[0], "usage__output_tokens": used[1]}
    return genai("chat", request__model=model, provider__name=provider, **counts, **more)


@pytest.mark.slow
@pytest.mark.parametrize(
    "usage", [Usage(1234, 56, 300, 200, 150), Usage(400_000, 900, *[0] * 3, 70, 9)]
)
def test_our_arithmetic_agrees_with_genai_prices_for_every_model_of_every_provider(usage):
    # One model for each way of being priced: which kinds have a rate, and which have tiers.
    chosen = {}
    for provider in providers:
        for model in provider.models:
            rates = vars(model.get_prices(WHEN)).items()
            chosen[provider.id, *((kind, type(rate)) for kind, rate in rates)] = model.id
    theirs = {(seller, m): listed(m, seller, usage) for (seller, *_), m in chosen.items()}
    theirs = {key: price for key, price in theirs.items() if price is not None}
    assert len(theirs) > 80
    assert {(seller, m): cost_of(call(m, usage, seller)) for seller, m in theirs} == theirs


def test_a_name_alone_has_the_price_that_genai_prices_gives_it():
    makers = [provider for provider in providers if provider.model_match]
    names = {model.id for provider in makers for model in provider.models}
    theirs = {name: listed(name, None, Usage(1234, 56, 300, 200)) for name in names}
    theirs = {name: price for name, price in theirs.items() if price is not None}
    assert len(theirs) > 200
    assert {name: cost(name, 1234, 56, 300, 200) for name in theirs} == theirs


def test_what_is_unknown_or_impossible_has_no_price():
    assert cost("no-such-model", 100, 10) is None
    assert cost("gpt-4o", None, 10) is None
    assert cost("gpt-4o", 100, 10, cached=200) is None


def test_a_call_is_priced_by_who_served_it():
    cases = [
        ("anthropic/claude-sonnet-4.5", "openai", "https://openrouter.ai/api/v1", 0.0045),
        ("openai/gpt-4o", "openrouter", None, 0.0035),
        ("openai/gpt-4o", None, None, 0.0035),
        ("llama-3.3-70b-versatile", "openai", "api.groq.com", 0.000669),
        ("llama-3.3-70b-versatile", "groq.chat", None, 0.000669),
        ("groq/llama-3.3-70b-versatile", "litellm", None, 0.000669),
        (f"global.{BEDROCK}", "aws.bedrock", None, 0.0045),
        (f"us.{BEDROCK}", "aws.bedrock", None, 0.00495),
        (f"us.{BEDROCK}", None, None, 0.00495),
        ("us.amazon.nova-pro-v1:0", "aws.bedrock", None, 0.00112),
        ("gpt-4o", "azure.ai.openai", None, 0.0035),
        # A server of one's own is free.
        ("deepseek-r1", "openai", "http://localhost:11434/v1", 0),
        ("gpt-oss:20b", "openai", "192.168.1.9:11434", 0),
        ("deepseek-r1", "ollama", None, 0),
        ("ollama/deepseek-r1", None, None, 0),
        # Nobody runs these at home, so the server is a gateway.
        ("gpt-4o", "openai", "http://localhost:4000", 0.0035),
        (SONNET, "anthropic", "gateway.example.com", 0.0045),
        # An open model's maker does not set what another server asks.
        ("deepseek-r1", "openai", "http://[::1]:8000", None),
        ("deepseek-r1", "openai", "gpus.example.com", None),
        ("deepseek-r1", "ollama", "ollama.com", None),
        ("gpt-oss:120b-cloud", "openai", "localhost:11434", None),
        ("gpt-4o", "openai", "http://[broken", 0.0035),
    ]
    for model, provider, server, expected in cases:
        made = imported(chat(model, provider) | ({attr.SERVER: server} if server else {}))
        assert made.cost_usd == pytest.approx(expected), (model, provider, server)


def test_bedrocks_region_is_taken_from_the_request_when_the_reply_names_the_bare_model():
    made = imported(chat(f"us.{BEDROCK}", "aws.bedrock", response__model=f"{SONNET}-20250929"))
    assert (made.model, made.cost_usd) == (f"{SONNET}-20250929", 0.00495)


def test_writes_for_an_hour_are_found_in_each_tracers_spans():
    used, written = (100_010, 100), {"usage__cache_creation__input_tokens": 100_000}
    counts = {"input_tokens": used[0], "output_tokens": used[1]}
    reply = json.dumps({"usage": {"cache_creation": HOURLY}})
    spans = [
        chat(SONNET, "anthropic", used, **written)
        | {f"anthropic.usage.cache_creation.{name}": n for name, n in HOURLY.items()},
        chat(SONNET, "anthropic", used, **written, usage__details__cache_write_1h_tokens=100_000),
        {
            "openinference.span.kind": "LLM",
            "llm.model_name": SONNET,
            "llm.token_count.prompt": used[0],
            "llm.token_count.completion": used[1],
            "llm.token_count.prompt_details.cache_write": 100_000,
            "output.value": reply,
        },
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.model.name": SONNET,
            "langfuse.observation.usage_details": json.dumps(
                {"input": 10, "output": 100, "input_cache_creation_1h": 100_000}
            ),
        },
        {
            "langsmith.run_type": "llm",
            "langsmith.metadata": json.dumps({"ls_model_name": SONNET}),
            "langsmith.outputs": json.dumps(
                {"usage_metadata": counts | {"input_token_details": {"cache_creation": 0} | HOURLY}}
            ),
        },
    ]
    assert [imported(each).cost_usd for each in spans] == [FOR_AN_HOUR] * len(spans)


def test_a_compaction_in_the_anthropic_clients_span_is_billed_once_beside_a_second_tracer():
    compaction = {"input_tokens": 180_000, "output_tokens": 3500}
    plain = chat("claude-opus-4-6", "anthropic", (23_000, 1000))
    told = plain | {f"anthropic.usage.compaction.{name}": n for name, n in compaction.items()}
    [made] = Assembled(
        span("c1", None, (0, 1), plain, scope="another"),
        span("c2", None, (0, 1), told, "anthropic.messages.create", scope="anthropic"),
    ).calls
    assert (made.input_tokens, made.output_tokens, made.cost_usd) == (203_000, 4500, 1.1275)


def test_openinference_gives_both_names_audio_and_its_own_cost():
    given = {
        "openinference.span.kind": "LLM",
        "llm.token_count.prompt": 1000,
        "llm.token_count.completion": 100,
        "llm.request.model_name": "gpt-4o",
    }
    audio = {
        "llm.response.model_name": "gpt-audio",
        "llm.token_count.prompt_details.audio": 1000,
        "llm.token_count.completion_details.audio": 100,
    }
    changes = [{}, {"llm.response.model_name": "routed"}, audio]
    changes += [{"llm.cost.total": total} for total in (0.0021, 0, -1, "much")]
    assert [(c.model, c.cost_usd) for c in (imported(given | each) for each in changes)] == [
        ("gpt-4o", 0.0035),
        ("routed", 0.0035),
        ("gpt-audio", 0.0384),
        ("gpt-4o", 0.0021),
        *[("gpt-4o", 0.0035)] * 3,
    ]
    own = own_prices([{"model": "gpt-4o", "input": 1, "output": 1}], "prices")
    assert imported(given | {"llm.cost.total": 0.0021}, prices=own).cost_usd == 0.0011


def test_counts_that_a_stranger_damaged_raise_nothing():
    usage = Usage(1000, 100, extra=(("", Usage(10, 1)),))
    whole = call("gpt-4o", usage)
    assert (Usage.of(whole).input, cost_of(whole)) == (1000, 0.003535)
    own = [f"{attr.OWN_PRICE}.input", attr.REPORTED_COST, attr.ASKED_MODEL]
    for name in (*usage.facts(), *own, attr.SERVER, attr.SERVER_PORT, attr.CACHE_WRITE_1H_TOKENS):
        for value in ("many", ["many"], [], None, -1):
            assert cost_of(call("gpt-4o", usage, facts={name: value})) in (0.003535, None)


def hourly_transcript():
    log = Transcript().user("Hello").delegates("call-1", "Look it up.")
    usage = {"input_tokens": 10, "output_tokens": 100, "cache_creation_input_tokens": 100_000}
    log.lines[-1]["message"]["usage"] = usage | {"cache_creation": HOURLY}
    return log.save()


def test_a_transcripts_writes_for_an_hour_and_own_prices_for_them(read):
    assert [made.cost_usd for made in read(hourly_transcript()).model_calls] == [FOR_AN_HOUR]
    own = 'model = "Claude-*"\ninput = 1\noutput = 10\ncache_write = 2\ncache_write_1h = 4'
    Path("handspan.toml").write_text(f"[[prices]]\n{own}")
    assert [made.cost_usd for made in read(hourly_transcript()).model_calls] == [0.40101]


def test_the_counts_of_a_public_session_on_opus_give_genai_prices_figure(read):
    log = Transcript().user("Hello")
    for fresh, written, cached, output in ((6, 13_500, 17_797, 214), (1, 344, 31_297, 5)):
        usage = {
            "input_tokens": fresh,
            "output_tokens": output,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": written,
            "cache_creation": {"ephemeral_1h_input_tokens": written},
        }
        usage["iterations"] = [usage | {"type": "message"}]
        log.delegates(f"call-{fresh}", "Look it up.")
        log.lines[-1]["message"] |= {"model": "claude-opus-4-7", "usage": usage}
    assert round(sum(made.cost_usd for made in read(log.save()).model_calls), 4) == 0.1685


def test_a_real_transcript_that_caches_for_an_hour(read, shared_data):
    log = shared_data / "claude-code/irrlicht/65fbf48c-ea8b-4772-82e7-e61b778f0273.jsonl"
    calls = read(log).model_calls
    usages = [Usage.of(made) for made in calls]
    assert sum(usage.cache_write_1h or 0 for usage in usages) == 13_501
    for made, usage in zip(calls, usages, strict=True):
        assert made.cost_usd == listed(made.model, "anthropic", usage)


def test_the_first_own_price_that_fits_counts():
    entries = [
        {"model": "gpt-4o", "provider": "azure*", "input": 1, "output": 2},
        {"model": "*", "provider": "gpus.example.com", "input": 0, "output": 0},
        {"model": "gpt-4o", "input": 2, "output": 4, "cache_read": 0.5},
    ]
    spans = [
        chat("gpt-4o-2024-11-20", "azure.ai.openai"),
        chat("qwen3") | {attr.SERVER: "gpus.example.com"},
        chat("openai/gpt-4o", usage__cache_read__input_tokens=400),
        chat("gpt-4o-mini"),
    ]
    costs = [imported(each, prices=own_prices(entries, "prices")).cost_usd for each in spans]
    assert costs == [0.0012, 0, 0.0018, 0.00021]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[prices.gpt-4o]\ninput = 1", "prices must be a list of tables."),
        ("[[prices]]\nmodel = 'a'\ninput = 1", "prices[1] lacks output."),
        (
            "[[prices]]\ncache_reads = 1",
            "prices[1].cache_reads is not a setting.",
        ),
        (
            "[[prices]]\ninput = '$2'",
            "input must be the dollars for a million tokens, such as 2.5, not '$2'.",
        ),
        ("[[prices]]\ninput = -1", "not -1."),
        ("[[prices]]\ninput = nan", "not nan."),
        ("[[prices]]\ninput = true", "not True."),
        ("[[prices]]\nmodel = 4", "prices[1].model must be text, not 4."),
    ],
)
def test_a_bad_price_is_named(text, message):
    Path("handspan.toml").write_text(text)
    with pytest.raises(SettingsError) as raised:
        load_settings()
    assert str(raised.value).endswith(message)


def test_an_own_price_fits_a_model_as_bedrock_spells_it():
    entry = {"model": "claude-sonnet-4-5", "input": 1, "output": 2}
    table = own_prices([entry, {**entry, "model": "1-mini"}], "prices")
    assert own_rates(table, ["us.anthropic.claude-sonnet-4-5-20250929-v1:0"], []) == table[0].rates
    assert own_rates(table, ["gpt-4.1-mini"], []) is None
