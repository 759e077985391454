"""A secret is known by the words of its name, and the values that a chain passes on are not."""

import json

import pytest

from handspan.payloads.privacy import redaction
from handspan.payloads.privacy.redaction import redact, redact_data
from tests import planted

SECRET = planted.body("named", 32)
HIDDEN = "[REDACTED]"


def cleaned(data):
    """Through the sieve, as a payload goes."""
    return redact_data(data, json.dumps(data, separators=(",", ":"), ensure_ascii=False))


def named(name, value):
    """The ways in which a name and its value meet."""
    return [
        {name: value},
        {"env": [{"name": name, "value": value}]},
        f"{name}={value}",
        f'{name}: "{value}"',
        json.dumps({name: value}),
        f'<add key="{name}" value="{value}" />',
    ]


SURE = """
SECRET_KEY_BASE OPENAI_API_KEY_PROD API_KEY_2 apiKey2 SecretString SecretBinary pwd userPwd secrets
master_key sessionid JSESSIONID PHPSESSID password_hash hashed_password DB_PASSWORD_STAGING
client_secret_value jwtsecret secretkeybase privateKeyPem PRIVATE_KEY_BASE64 api.key csrftoken
ADMIN_TOKEN db.password.prod API_KEY_V2 creds passcode
"""
VAGUE = """
auth session_key client-key-data STRIPE_KEY ACME_KEY GITHUB_TOKEN_CI API_KEY_ACME pass pw tokenSlack
password_for_admin SLACK_TOKEN_2 RABBITMQ_DEFAULT_PASS _auth secret_acme access_tokens tokenString
STRIPE_SK stripeSk STRIPE_SK_LIVE OpenAI_SK githubPat GitHubPAT GH_PAT AZURE_DEVOPS_PAT gitlab.pat
"""
ORDINARY = """
max_tokens token_count tokens_used next_page_token nextPageToken nextpagetoken idempotency_key
IDEMPOTENCY_KEY order_id secret_name SecretId secret_arn password_policy api_key_id primary_key
sort_key cache_key S3_KEY public_key STRIPE_PUBLISHABLE_KEY author auth_method authority session_id
sessionId SESSION_ID token_type token_address tokenizer secretary passenger passport keyword monkey
key PASSWORD_FILE api_key_id_prod auth_user secretKeyRef password_changed_at
SK GSI1_SK customer_sk account_sk title_sk pat file_pat ID_PAT GITHUB_PATH github_pat_id stripe_sku
jira_task
"""


@pytest.mark.parametrize("name", SURE.split())
def test_a_sure_name_hides_any_value(name):
    assert cleaned({name: "swordfish"}) == {name: HIDDEN}
    assert cleaned(named(name, SECRET)) == named(name, HIDDEN)


@pytest.mark.parametrize("name", VAGUE.split())
def test_a_vague_name_hides_only_what_looks_like_a_secret(name):
    assert [cleaned(form) for form in named(name, SECRET)] == named(name, HIDDEN)
    for value in ("enabled", "oauth2_pkce", "2026-01-05T10:00:00Z", "/etc/ssl/a1.pem", "4096"):
        assert cleaned(named(name, value)) == named(name, value)


def test_a_short_word_counts_in_a_flag_too():
    command = f"deploy --github-pat {{}} --path {SECRET} --task {SECRET}"
    assert redact(command.format(SECRET)) == command.format(HIDDEN)


@pytest.mark.parametrize("name", ORDINARY.split())
def test_an_ordinary_name_keeps_even_a_random_value(name):
    assert cleaned(named(name, SECRET)) == named(name, SECRET)


@pytest.mark.parametrize(
    "template",
    [
        'const apiKey: string = "@@";',
        'val apiKey: String? = "@@"',
        'const API_KEY: &\'static str = "@@";',
        'password: Optional[str] = "@@"',
        "password: str | None = '@@'",
        'def f(password: str="@@"):',
        'api_key: SecretStr = SecretStr("@@")',
        'api_key: str = Field(default="@@")',
        'var apiKey string = "@@"',
        'char password[] = "@@";',
        '#define API_KEY "@@"',
        'os.getenv("DB_PASSWORD", "@@")',
        "os.environ.get(\n    'DB_PASSWORD',\n    default='@@')",
        'os.getenv("DB_PASSWORD") or "@@"',
        'process.env.API_KEY || "@@"',
        "process.env['API_KEY'] ?? '@@'",
        'env::var("API_KEY").unwrap_or("@@")',
        'System.getProperty("db.password", "@@")',
        "echo ${DB_PASSWORD:-@@}",
        '<add key="ApiKey" value="@@" />',
        '<add value="@@" key="ApiKey" />',
        '<input type="password" name="p" value="@@">',
        '<setting name="Password" serializeAs="String">\n  <value>@@</value>',
        "<property><name>db.password</name><value>@@</value></property>",
        '<entry key="db.password">@@</entry>',
        'Dim password As String = "@@"',
        "\x1b[1mTOKEN\x1b(B\x1b[m=@@",
        "<key>Password</key>\n<string>@@</string>",
        '<wsse:Password Type="text">@@</wsse:Password>',
        "ParameterKey=DBPassword,ParameterValue=@@",
        "aws ssm put-parameter --name /prod/db/password --value @@",
        "{'Name': '/prod/db', 'Type': 'SecureString', 'Value': '@@'}",
        '{\n  "value": "@@",\n  "name": "DB_PASSWORD"\n}',
        "- name: HOST\n  value: db-1\n- name: DB_PASSWORD\n  value: @@\n- name: A\n  value: a1b2",
        'variable "db_password" {\n  default = "@@"\n}',
        "\x1b[01;31mDB_PASSWORD\x1b[m=@@",
        "DB_\x1b[01;31m\x1b[KPASS\x1b[m\x1b[KWORD=@@",
        '\x1b[34;1m"password"\x1b[0m: \x1b[32m"@@"\x1b[0m',
    ],
)
@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"file": text})])
@pytest.mark.parametrize("value", [SECRET, "swordfish"])
def test_the_value_is_hidden_and_nothing_else(template, wrap, value):
    text, expected = (wrap(template.replace("@@", each)) for each in (value, HIDDEN))
    assert (redact(text), cleaned([text]), redact(expected)) == (expected, [expected], expected)


@pytest.mark.parametrize(
    "form",
    [
        lambda v: {"Parameter": {"Name": "/prod/db/password", "Value": v, "Version": 3}},
        lambda v: {"Name": "/prod/db", "Type": "SecureString", "Value": v},
        lambda v: {"ParameterKey": "DBPassword", "ParameterValue": v},
        lambda v: {"header_name": "X-Api-Key", "header_value": v},
        lambda v: {"label": "API key", "val": v},
        lambda v: {"name": "API_KEY", "content": v},
        lambda v: {"API Key Acme": v},
        lambda v: {"k": "password", "v": v},
        lambda v: {"key": "db.password", "value": {"stringValue": v}},
        lambda v: {"sensitive": True, "value": v},
        lambda v: {"kind": "Secret", "data": {"url": v}},
        lambda v: {"auths": {"registry": {"auth": v}}},
        lambda v: {"auth": ["app", v]},
        lambda v: [["DB_PASSWORD", v], ["HOST", "db-1"]],
        lambda v: {"Password for admin": v},
        lambda v: f"ENV API_KEY {v}",
    ],
)
def test_an_entry_of_any_spelling_is_hidden(form):
    assert cleaned(form(SECRET)) == form(HIDDEN)


@pytest.mark.parametrize(
    "data",
    [
        "PWD=/home/x OLDPWD=/tmp pwd=C:\\work PWD=$HOME",
        {"pwd": "/home/x", "has_password": "yes", "num_secrets": 3, "secret_santa": "Ann"},
        {"session_key": "agent:main:42", "auth": {"method": "oauth2", "order_id": "A-10432"}},
        {"name": "reset_password", "content": "done"},
        {"authorization_code": "A1B2C3", "pass": True, "token_text": "hello"},
        'def login(password: str, name: str = "guest"):',
        'os.getenv("MAX_TOKENS", "4096"); pick("password", "email")',
        'Type "password" or "help". src/password.py:12:import os; Token::Ident',
        '<add key="ApiKey" /><add key="Region" value="eu-west-1" />',
        "- name: HOST\n  value: db-1\n- name: DB_PASSWORD\n  valueFrom: vault\n- value: a1b2",
        '<a title="reset password now=1">order-17</a>',
        "\x1b[32m12 passed\x1b[0m order_id=A-10432",
    ],
)
def test_what_is_near_a_secret_name_stays(data):
    assert cleaned(data) == data


def test_the_usual_fields_of_a_model_call_need_no_closer_look():
    data = {"input_tokens": 9, "tokens_used": 9, "author": "x", "sessionId": "s", "sort_key": "k"}
    assert not redaction._ANYTHING.catches(json.dumps(data | {"passed": 3}, separators=(",", ":")))
