"""What the models in a graph were given, and what its tools returned."""

import asyncio

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import ToolException, tool
from langchain_openai import ChatOpenAI

from scripted import Reply, Tool, serve
from tests.integrations.graphs import (
    PROMPT,
    ask,
    both_ways,
    calls,
    chain,
    create_agent,
    every_way,
    model,
)
from tests.integrations.views import last_run, seen_by

pytestmark = pytest.mark.usefixtures("traced")

OPENING = [("system", "Be brief."), ("user", "Any A4?")]
LOOP = [*OPENING, ("assistant", '{"item":"A4"}'), ("tool", "12 reams"), ("assistant", "Twelve.")]
COUNTED = ("count", '{"item":"A4"}', "12 reams", "ok")


@tool
def count(item: str) -> str:
    """Counts the stock."""
    return "12 reams"


def stock(chat, *tools):
    return create_agent(chat, list(tools), name="stock", **{PROMPT: "Be brief."})


@every_way
def test_a_model_with_no_known_client_gives_its_messages_and_tool_calls(run):
    run(stock(model(calls("count", item="A4"), "Twelve."), count), ask("Any A4?"))
    assert seen_by("stock") == (LOOP, [COUNTED], True, set())


@every_way
def test_a_model_on_the_openai_client_gives_the_same_once(run):
    replies = iter([Reply(Tool("count", {"item": "A4"})), Reply("Twelve.")])
    with serve(lambda request: next(replies)) as api:
        chat = ChatOpenAI(model="gpt-4o", base_url=api.openai_url, api_key="scripted")
        run(stock(chat, count), ask("Any A4?"))
    assert seen_by("stock") == (LOOP, [COUNTED], True, set())
    assert len(last_run()[0].model_calls) == 2


async def drained(stream):
    return [piece async for piece in stream]


@pytest.mark.parametrize(
    "use",
    [
        lambda chat, given: chat.invoke(given),
        lambda chat, given: list(chat.stream(given)),
        lambda chat, given: asyncio.run(drained(chat.astream(given))),
    ],
    ids=["invoke", "stream", "astream"],
)
@pytest.mark.parametrize(
    "given",
    [
        [("system", "Be brief."), ("human", "Any A4?")],
        [{"role": "system", "content": "Be brief."}, "Any A4?"],
        ChatPromptTemplate(OPENING).invoke({}),
    ],
    ids=["pairs", "dicts", "template"],
)
def test_a_node_saw_what_it_sent_to_its_model_and_not_the_state(use, given):
    def stock(state):
        use(GenericFakeChatModel(messages=iter(["We have twelve."])), given)

    chain(stock=stock, other=lambda state: None).invoke({"topic": "never sent"})
    assert seen_by("stock") == ([*OPENING, ("assistant", "We have twelve.")], [], True, set())


@both_ways
def test_a_tool_that_fails_has_the_status_error(run):
    @tool
    def order(item: str) -> str:
        """Orders more."""
        raise ToolException("The supplier is closed.")

    order.handle_tool_error = True
    run(stock(model(calls("order", item="A4"), "Sorry."), order), ask("Any A4?"))
    assert seen_by("stock").tools == [
        ("order", '{"item":"A4"}', "The supplier is closed.", "error")
    ]


def test_a_tool_that_a_node_calls_itself_is_recorded_with_its_arguments():
    def stock(state):
        return {"report": count.invoke({"item": "A4"})}

    chain(stock=stock, other=lambda state: None).invoke({})
    assert seen_by("stock") == ([], [COUNTED], False, set())


def test_a_tool_that_runs_an_agent_is_a_delegation_and_no_tool_call():
    @tool
    def check(item: str) -> str:
        """Asks the stock agent."""
        return stock(model("Twelve.")).invoke(ask("Any A4?"))["messages"][-1].content[:4]

    create_agent(model(calls("check", item="A4"), "Yes."), [check], name="lead").invoke(ask("A4?"))
    assert seen_by("lead").tools == []
    assert ("tool", "Twel") in seen_by("lead").messages
    assert seen_by("stock").messages == [*OPENING, ("assistant", "Twelve.")]


SEARCHED = AIMessage([{"type": "server_tool_use", "name": "web_search"}, "Yes."])
PICTURE = HumanMessage([{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}])


@pytest.mark.parametrize(
    ("given", "options", "reply", "kind"),
    [
        ([PICTURE], {}, "Yes.", "media"),
        ("Any A4?", {"previous_response_id": "resp_1"}, "Yes.", "history"),
        ("Any A4?", {"tools": [{"google_search": {}}]}, "Yes.", "server-tools"),
        ("Any A4?", {}, SEARCHED, "server-tools"),
    ],
)
def test_what_the_model_knows_besides_makes_its_sources_incomplete(given, options, reply, kind):
    def stock(state):
        model(reply).invoke(given, **options)

    chain(stock=stock, other=lambda state: None).invoke({})
    assert seen_by("stock")[2:] == (False, {kind})


def test_writes_for_an_hour_have_their_price_though_langchain_sets_their_sum_to_0(traced, sql):
    details = {"cache_creation": 0, "ephemeral_1h_input_tokens": 100_000}
    usage = {"input_tokens": 100_010, "output_tokens": 100, "total_tokens": 100_110}
    reply = AIMessage(
        "Twelve.",
        usage_metadata=usage | {"input_token_details": details},
        response_metadata={"model_name": "claude-sonnet-4-5"},
    )

    def stock(state):
        GenericFakeChatModel(messages=iter([reply])).invoke(OPENING)

    chain(stock=stock, other=lambda state: None).invoke({"topic": "A4"})
    traced()
    assert sql("SELECT cost_usd FROM model_calls") == [{"cost_usd": 0.60153}]
