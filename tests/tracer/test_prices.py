"""The price table stays out of the traced program, or is imported on the program's own threads."""

import json

import pytest

from scripted import Reply, serve
from tests.collector import attributes, collector

COST = 0.0003  # Of gpt-4o: 60 fresh tokens, 40 cached and 10 out.
PROGRAM = """
import json, sys, threading
import handspan, openai

imported_on = set()

class Watch:
    def find_spec(self, name, path, target=None):
        if name.startswith("genai_prices"):
            imported_on.add(threading.current_thread().name.partition("-")[0])

sys.meta_path.insert(0, Watch())
exported = []
if "provider" in sys.argv:
    from opentelemetry import trace
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

    class Keep(SpanProcessor):
        def on_end(self, span):
            exported.append(dict(span.attributes))

    trace.set_tracer_provider(TracerProvider())
    trace.get_tracer_provider().add_span_processor(Keep())

handspan.instrument()
client = openai.OpenAI(base_url=sys.argv[1], api_key="scripted")
create, together = client.chat.completions.create, threading.Barrier(4)

def ask():
    together.wait()
    create(model="gpt-4o", messages=[{"role": "user", "content": "Hello"}])

threads = [threading.Thread(target=ask, name=f"program-{n}") for n in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert handspan.flush(60)
print(json.dumps(["genai_prices" in sys.modules, sorted(imported_on), exported]))
"""


@pytest.fixture
def four_calls(program, sql):
    def run(*arguments, **environment):
        with serve(lambda request: Reply("Hi.", usage=(100, 10, 40))) as api:
            ran = program(PROGRAM, api.openai_url, *arguments, **environment)
        assert ran.code == 0, ran.err
        assert "could not" not in ran.err
        assert sql("SELECT cost_usd FROM model_calls") == [{"cost_usd": COST}] * 4
        return json.loads(ran.out)

    return run


def test_a_program_never_loads_the_prices_and_the_store_has_its_costs(four_calls):
    assert four_calls() == [False, [], []]


def test_a_span_that_we_send_has_its_cost(four_calls):
    with collector() as (url, spans):
        assert four_calls(OTEL_EXPORTER_OTLP_ENDPOINT=url) == [True, ["program"], []]

    calls = [attributes(span) for span in spans if span.name == "chat gpt-4o"]
    assert [call["handspan.cost_usd"] for call in calls] == [COST] * 4
    assert not any("handspan.price_pending" in call for call in calls)


def test_a_span_of_the_programs_provider_has_its_cost(four_calls):
    _, imported_on, exported = four_calls("provider")

    calls = [span for span in exported if span.get("handspan.record") == "model_call"]
    assert [call["handspan.cost_usd"] for call in calls] == [COST] * 4
    assert imported_on == ["program"]


def test_once_the_prices_are_loaded_no_model_makes_them_import_more(program):
    ran = program("""
        import sys, time
        from handspan.conventions.list_prices import load_prices
        from handspan.conventions.prices import cost_usd

        load_prices()
        before = set(sys.modules)
        providers = sys.modules["genai_prices.data"].providers
        for model in ["unknown", *(model.id for each in providers for model in each.models)]:
            cost_usd(model, input_tokens=10**6, output_tokens=1, at_ns=time.time_ns())
        print(sorted(set(sys.modules) - before))
    """)

    assert (ran.out, ran.err) == ("[]\n", "")
