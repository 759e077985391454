import pytest
from hypothesis import given
from hypothesis import strategies as st

from handspan.payloads.measure import shape
from handspan.payloads.measure.shape import _WORD, _least_share_of_words, sections, shape_of

SENTENCE = "The customer was charged twice and should get a refund. "
CASES = {
    "structured": [
        *({"a": 1}, [1], 0, False, "42", "approved", "needs human review", "Done.", "退款"),
        *("/var/data/out.csv", "https://shop.example/a?b=c", '{"a": 1}', "[1, 2]"),
        *("Senior Machine Learning Engineer", "/home/me/My Documents/annual report draft.pdf"),
        'Here is the result:\n```json\n{"a": 1}\n```',
        {"why": SENTENCE},
        {"status": "ok", "why": SENTENCE * 9},
        {"code": "x = f(1)\ny = g(x)\n" * 30},
    ],
    "sectioned": [
        f"## Cause\n{SENTENCE}\n## Remedy\n{SENTENCE}",
        f"**Cause**\n{SENTENCE}\n**Remedy**\n{SENTENCE}",
        "Order: A-1\nStatus: paid in full",
        "order_id=7 status=paid amount=12 unit=EUR",
        f"<cause>{SENTENCE}</cause>\n<remedy>{SENTENCE}</remedy>",
        "- the first thing to do\n- the second thing to do",
        "| order | amount |\n|---|---|\n| A-1 | 12 |",
        "```python\nprint('the total is 42')\n```",
        "SELECT name FROM orders WHERE paid is not null",
        "select name from users where active is true order by name",
        str({"status": "ok", "reason": SENTENCE}),
        "order,amount\nA-1,12\nA-2,13\nA-3,14",
        "lamps, desks, chairs, shelves",
        "原因：重复扣款\n处理：全额退款",
    ],
    "prose": [
        *("The total is 42.", "I don't know.", SENTENCE * 40, f"{SENTENCE}\n\n{SENTENCE}"),
        f"Note: {SENTENCE}",
        f"# Report\n{SENTENCE * 5}",
        f"{SENTENCE * 3}\n- one aside\n{SENTENCE * 3}",
        f"As [1] shows, {SENTENCE}",
        "客户被重复扣款，应当全额退款给他。",
        "Клиент заплатил дважды, и ему нужно вернуть деньги.",
        "ग्राहक से दो बार पैसे लिए गए और उसे वापस मिलने चाहिए।",
        {"answer": SENTENCE * 9},
        {"role": "assistant", "content": [{"type": "text", "text": SENTENCE * 9}]},
        "Yes, sure, I refunded it, thanks.",
        '{"answer": "' + SENTENCE * 9 + '"}',
    ],
    "empty": [None, "", " \n", {}, [], "{}"],
}


@pytest.mark.parametrize(
    ("shape", "value"), [(s, v) for s, values in CASES.items() for v in values]
)
def test_shapes(shape, value):
    assert shape_of(value) == shape


def test_sections_are_headings_and_keys_with_their_text():
    text = "## Case\nIt was late.\n- **Order ID:** A-1\nItems:\nlamp\ndesk"
    assert sections(text) == [
        ("Case", "It was late.\n- **Order ID:** A-1"),
        ("Order ID", "A-1"),
        ("Items", "lamp\ndesk"),
    ]


PARTS = [
    "word",
    "It's",
    "end.",
    "x=1",
    "a_b",
    "12",
    "é",
    "\x1c",
    "\xa0",
    "(a)",
    "-",
    "日本",
    "\u3000",
    "\ud800",
    "?",
    " ",
    "\n",
]


@given(st.lists(st.sampled_from(PARTS + [" word"] * 20), min_size=1))
def test_the_quick_share_of_words_is_never_above_the_true_one(parts):
    words = (text := "".join(parts)).split()
    share = sum(bool(_WORD.fullmatch(word)) for word in words) / max(len(words), 1)
    assert _least_share_of_words(text) <= share


@pytest.mark.parametrize("mark", [": ", "=", " = ", "\t= ", "：", "**: "])
def test_a_long_line_is_skipped_as_a_paragraph_only_if_it_has_no_key(mark):
    for words in range(1, 7):
        line = " ".join(["Word"] * words) + mark + "and so on " * 20
        assert not (shape._is_paragraph(line) and shape._keyed(line))
        assert len(sections(line)) == (words <= 4)
