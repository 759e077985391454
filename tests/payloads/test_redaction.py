import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handspan.payloads.measure.measurer import PayloadMeasurer
from handspan.payloads.privacy import redaction
from handspan.payloads.privacy.redaction import assignments, redact, redact_data, shapes
from handspan.payloads.privacy.redaction.prefilter import Prefilter, any_of
from handspan.payloads.privacy.schema_text import redact_schema
from tests import planted
from tests.caps import capped

BODY = "Zx9" * 14


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"use sk-ant-api03-{BODY} now", "use [REDACTED] now"),
        (f"(sk-{BODY})", "([REDACTED])"),
        (f"ghp_{BODY}", "[REDACTED]"),
        ("id AKIA" + "Q7" * 8, "id [REDACTED]"),
        (f"eyJ{BODY}.{BODY}.{BODY}", "[REDACTED]"),
        (
            f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY----- x",
            "[REDACTED] x",
        ),
        ("postgres://app:s3cr3t@db/shop", "postgres://app:[REDACTED]@db/shop"),
        (f"Authorization: Bearer {BODY}", "Authorization: Bearer [REDACTED]"),
        ("DB_PASSWORD=swordfish and more", "DB_PASSWORD=[REDACTED] and more"),
        ("my password: swordfish", "my password: [REDACTED]"),
        ("/find?q=1&api_key=a1b2c3d4&page=2", "/find?q=1&api_key=[REDACTED]&page=2"),
        (r'secret="a \" b" c', 'secret="[REDACTED]" c'),
        ('{"accessToken": "two words"}', '{"accessToken": "[REDACTED]"}'),
        (r'"{\"password\":\"abc\"}"', r'"{\"password\":\"[REDACTED]\"}"'),
    ],
)
def test_secrets_are_known_by_shape_or_by_name(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "task-management-for-agents-and-their-supervisors",
        "sk-learn-is-a-library-for-machine-learning",
        'max_tokens=4096, "next_page_token": "abc12345", key: value-1',
        "def login(token: str, password: str = read_password()):",
        "The secret: patience. A Bearer of bad news.",
        "https://shop.example:8080/a@b",
        "commit 3f9c1a2e7b6d4c5f8a9b0c1d2e3f4a5b6c7d8e9f, sha256:" + "ab12" * 16,
        "order_id=A-10432 trace=550e8400-e29b-41d4-a716-446655440000 arn:aws:iam::123456789012:x",
        '{"sort_key": "a1b2c3d4", "idempotency_key": "9f8e7d6c", "input_tokens": 120000}',
        "12 passed, compass=north-2, bypass: rule-7, boarding_pass=BP-99812, monkey=George1",
        '{"required": ["password", "address_line_1"], "password": {"type": "string"}}',
        '["Password:", "Name:"], ["oat-cookie", "sku-123"], the token value: unknown',
        'get(url, cookies=jar, credentials=self.login); h["Authorization"] = "Bearer " + t',
        "HOME=/home/ann;PWD=/home/ann/src docker run -u 1000:1000 --token-file a1.txt",
        "The password is incorrect. The password is base64-encoded. Use the --password option.",
        "Authorization: token required. Cookie: chocolate chip. Send <token> to us.",
        "-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYI\n-----END PUBLIC KEY-----",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_keys_are_redacted_at_any_depth_and_counted_first():
    value = {"jobs": [{"apiKey": "abc " * 50, "auth": {"credentials": {"user": "u"}}, "tokens": 5}]}
    payload = PayloadMeasurer().payload(value)
    assert payload.text == (
        '{"jobs":[{"apiKey":"[REDACTED]","auth":{"credentials":"[REDACTED]"},"tokens":5}]}'
    )
    assert payload.redacted
    assert payload.tokens > 50


def test_a_secret_quoted_inside_a_string_field_is_redacted():
    payload = PayloadMeasurer().payload(
        {"log": 'sent {\n  "password": "hunter2"\n}', "env": "A=1\nTOKEN=x9y8z7"}
    )
    assert "hunter2" not in payload.text
    assert "x9y8z7" not in payload.text


def as_json(data):
    return json.dumps(data, separators=(",", ":"), ensure_ascii=False)


def cleaned(data):
    return redact_data(data, as_json(data))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: text,
        lambda text: f"line one\n{text}\nline three",
        lambda text: f"İ \ud800 密钥是 {text} 。",
        lambda text: json.dumps({"log": f"one\n{text}"}),
        lambda text: repr(f"one\n{text}"),
    ],
)
def test_no_planted_secret_survives_and_a_second_pass_changes_nothing(wrap):
    for text, secret in planted.ALL:
        once = redact(wrap(text))
        assert planted.leaked(once, [(text, secret)]) == []
        assert redact(once) == once
        assert planted.leaked(as_json(cleaned([{"a": wrap(text)}, {wrap(text): 1}]))) == []


def test_a_key_is_found_after_an_escape_a_colour_code_or_another_script():
    for key, _ in planted.KEYS:
        for text in (quote(f"k {key}"), f"\x1b[32m{key}\x1b[0m", f"密钥是{key}"):
            assert planted.leaked(redact(text)) == []


def test_json_in_a_string_stays_json_at_any_depth():
    data, hidden = {"password": "two words", "id": 7}, {"password": "[REDACTED]", "id": 7}
    for _ in range(4):
        data, hidden = json.dumps(data), json.dumps(hidden)
        assert redact(data) == hidden


def test_pairs_entries_and_the_lines_of_a_key_file_are_redacted():
    pem, _ = planted.IN_TEXT[0]
    assert cleaned([["X-Api-Key", "a1b2c3"], ["Accept", "v2"]]) == [
        ["X-Api-Key", "[REDACTED]"],
        ["Accept", "v2"],
    ]
    assert cleaned(["psql", "--password", "a1b2c3"]) == ["psql", "--password", "[REDACTED]"]
    assert cleaned({"value": "x", "name": "DB_PASSWORD"})["value"] == "[REDACTED]"
    assert cleaned([*pem.splitlines(), "after"]) == ["[REDACTED]"] * 5 + ["after"]
    assert cleaned({"Password *": "x"}) == {"Password *": "[REDACTED]"}


def test_goods_that_are_named_like_secrets_keep_their_values():
    goods = [{"name": "Oat cookie", "value": "2.50"}, {"name": "cookie", "value": 3}]
    assert cleaned([goods, ["oat-cookie", "sku-123"]]) == [goods, ["oat-cookie", "sku-123"]]


def test_a_declared_schema_loses_the_default_of_a_secret_and_nothing_else():
    fields = {"password": {"default": "swordfish"}, "city": {"default": "Faro"}}
    assert json.loads(redact_schema(json.dumps({"properties": fields}))) == {
        "properties": {"password": {"default": "[REDACTED]"}, "city": {"default": "Faro"}}
    }


def test_two_secrets_that_are_keys_stay_two_entries():
    data = {key: number for number, (key, _) in enumerate(planted.KEYS[:2])}
    assert cleaned(data) == {"[REDACTED]": 0, "[REDACTED] 2": 1}


def test_clean_data_is_not_copied_and_ordinary_words_need_no_closer_look():
    data = {"key": "a", "max_tokens": 5, "note": "The key test passed: a secret token, a cookie."}
    assert cleaned(data) is data
    assert not redaction._ANYTHING.catches(as_json(data))


def test_clues_that_share_their_start_match_what_each_does_alone():
    whole = Prefilter(f"^{any_of(['app', 'apple', 'a.', ('ap', 'x|y'), ('ap', 'z+'), 'b'])}$")
    assert all(map(whole.catches, ["app", "apple", "a.", "apx", "apy", "apzz", "b"]))
    assert not any(map(whole.catches, ["", "a", "ap", "appl", "ab", "y", "apxz"]))


PIECES = st.sampled_from(
    [
        *("password", "Token", "api", "key", "_", "-", "--", "cookie", "Authorization", "db_pass"),
        *(":", "=", "=>", " ", "\t", "\n", '"', "'", "\\", ",", ";", "[", "]", "**", ">", "</"),
        *("a1b2c3d4e5f6", "Bearer ", "Basic ", " is ", "value", "://", "@", "%3D", "é", "x=1"),
    ]
)


@given(st.lists(PIECES, max_size=9).map("".join))
def test_the_sieve_lets_nothing_by_that_a_closer_look_would_find(text):
    text = f"the password{text}a1b2c3d4"
    is_found = any(assignments.assigned_secrets(text)) or any(
        pattern.search(text) for pattern in shapes.patterns_for(text)
    )
    assert not is_found or redact(text) != text
    for data in ([text], {text: "x"}, {text[:-8]: "x"}):
        assert cleaned(data) == redact_data(data)


@pytest.mark.slow
def test_text_made_to_be_slow_takes_linear_time():
    units = ["key=", "token>", 'token="', "password=(", '"token":[', "sk-", "eyJ", "://a:", "curl "]
    ending = " ( token=a1b2 " + planted.KEYS[5][0]

    def redact_all():
        return [redact(unit * (40_000 // len(unit)) + ending)[-10:] for unit in units]

    assert capped(redact_all, cpu_seconds=3) == ["[REDACTED]"] * len(units)
