"""Measuring takes short cuts, which must change nothing, and stops at its limits."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handspan.config import limits
from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.payloads.measure.plain import Plain
from handspan.payloads.measure.serialized import Weights, serialize
from tests.caps import capped

KINDS = [
    st.none(),
    st.booleans(),
    st.integers() | st.just(10**100),
    st.floats(),
    st.floats(-1, 1),
    st.text(st.sampled_from('ab "\né\ud800\ufffd')),
    st.just((1, 2)) | st.just(b"x"),
]
names = st.sampled_from(["a", "b", "a.b", "", "k" * 90, "\udc00", 1])
tables = st.dictionaries(names, st.sampled_from(KINDS), max_size=3).flatmap(
    lambda columns: st.lists(st.fixed_dictionaries(columns), min_size=4, max_size=6)
)
columns = st.sampled_from(KINDS).flatmap(lambda kind: st.lists(kind, min_size=4, max_size=6))
values = st.recursive(
    tables | columns | st.one_of(KINDS),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)


def weigh(data, path, sizes):
    """One value at a time."""
    if isinstance(data, list):
        return 1 + sum(weigh(item, path, sizes) + 1 for item in data)
    if not isinstance(data, dict):
        return len(str(data)) + 2 * isinstance(data, str)
    total = 1
    for name, value in data.items():
        child = f"{path}.{name[:80]}" if path else name[:80]
        sizes[child] += 0
        total += (size := weigh(value, child, sizes) + len(name) + 4)
        sizes[child] += size
    return total


@given(values)
def test_a_value_is_spelled_and_weighed_as_if_one_part_at_a_time(value):
    data, read = Plain({"v": value}).data, serialize({"v": value})
    weigh(data, "", sizes := Counter())
    assert json.loads(read.text) == read.data == data
    assert list((read.weights or Weights.of(read.data)).sizes.items()) == list(sizes.items())


@pytest.mark.parametrize("odd", [{"b": 1}, {"a": {"c": 1}}, {"a": 1e-5}, {"a": 1e16}, [{"d": 1}]])
def test_one_odd_row_in_a_table_is_weighed_as_itself(odd):
    rows = [{"a": 0.5}] * 4 + [odd]
    weigh(rows, "", sizes := Counter())
    assert list(Weights.if_plain(rows).sizes.items()) == list(sizes.items())


def test_many_at_once_are_measured_as_one_by_one_until_they_fill_a_batch():
    given = [(None, None), ("Refund it.", "task"), ({"n": [1, 2]}, None), ("<|endoftext|>", None)]
    assert PayloadMeasurer().measure_some(given) == [
        PayloadMeasurer().measure(*each) for each in given
    ]
    assert len(PayloadMeasurer().measure_some([(" word" * 120_000, None)] * 5)) == 2
    light = PayloadMeasurer().measure_some(given, keep_data=False)
    assert [each.payload for each in light] == [
        PayloadMeasurer().measure(*each).payload for each in given
    ]
    assert {(each.data, each.has_data) for each in light} == {(None, False)}


@pytest.mark.parametrize("before", ["See", "Voilà", "\ud800", "é" * 100_000], ids=len)
def test_a_data_url_is_found_however_the_text_around_it_is_scanned(before):
    text = serialize(f"{before} data:image/png;base64,{'Ab1+' * 400} here").text
    assert text.endswith(" <image/png, 1200 bytes> here")


def measured(make, **caps):
    PayloadMeasurer().count("The vocabulary is loaded before the cap.")
    return capped(lambda: PayloadMeasurer().payload(make()), **caps)


@pytest.mark.parametrize("filler", ["x", "é"])
@pytest.mark.slow
def test_a_mebibyte_is_kept_whole_and_of_more_the_head_and_the_tail(filler):
    body = filler * ((limits.KEPT_TEXT_BYTES - 10) // len(filler.encode()))
    whole, more = f"head {body} tail", f"head {body} tails"
    assert len(whole.encode()) == 1024 * 1024
    kept, cut = measured(lambda: whole, memory_mib=64), measured(lambda: more, memory_mib=64)
    assert (kept.text, kept.cut) == (whole, False)
    assert (cut.text[:5], cut.text[-6:], cut.cut) == ("head ", " tails", True)
    assert "bytes cut ...]" in cut.text
    assert len(cut.text.encode()) <= 1024 * 1024
    assert (cut.tokens, cut.estimated) == (PayloadMeasurer().count(more), False)


@pytest.mark.parametrize(("more", "estimated"), [(0, False), (1, True)])
@pytest.mark.slow
def test_64_mebibytes_are_counted_and_more_is_estimated(more, estimated):
    words = 64 * 1024 * 1024 // len(" example") + more
    payload = measured(lambda: " example" * words, memory_mib=400)
    assert (payload.tokens, payload.estimated) == (words, estimated)


@pytest.mark.parametrize("row", [["word " * 200_000], {"word " * 200_000: 1}], ids=["text", "key"])
@pytest.mark.slow
def test_one_long_text_that_stands_for_a_hundred_gigabytes_is_estimated(row):
    payload = measured(lambda: [row] * 100_000, memory_mib=400)
    assert payload.estimated
    assert payload.tokens > 5 * 10**9


@pytest.mark.slow
def test_long_paths_and_countless_labels_take_little_memory():
    def deep():
        value = dict.fromkeys(map(str, range(30_000)), 1)
        for _ in range(98):
            value = {"k" * 80: value}
        return value

    assert measured(deep, memory_mib=64).fields[:2] == ("k" * 80, "k" * 80 + "." + "k" * 80)
    assert measured(lambda: "key: value\n" * 500_000, memory_mib=80).fields == ("key",)
