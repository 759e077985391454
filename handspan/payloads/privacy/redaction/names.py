"""Which names say that their value is a secret, and how surely.

A name is read as words. Some word or pair must name a secret, and the words after it decide:
`api_key_prod` holds the key, `api_key_id` describes it, and `api_key_acme` may do either.
"""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Iterator

from handspan.payloads.names import name_words
from handspan.payloads.privacy.redaction.prefilter import any_of


class Secrecy(enum.IntEnum):
    """How surely a name marks a secret. The less sure, the more its value must look like one."""

    NONE = 0
    IF_RANDOM = 1
    IF_NO_WORD = 2
    IF_NO_PATH = 3
    ALWAYS = 4

    def hides(self, value: str) -> bool:
        if self in (Secrecy.NONE, Secrecy.ALWAYS):
            return self is Secrecy.ALWAYS
        if not value or _PLACE.match(value):
            return False
        if self is Secrecy.IF_NO_PATH:
            return True
        value = value[:_JUDGED_CHARS].strip()
        if len(value) < 7 or _ORDINARY.fullmatch(value) or len(value.split()) > 1:
            return False
        if self is Secrecy.IF_NO_WORD:
            return _is_mixed(value)
        return len(value) >= 16 and any(map(_is_mixed, _LONG_RUN.findall(value)))


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_JUDGED_CHARS = 200
_PLACE = re.compile(r"[/~$<]|\.\.?[/\\]|\\\\|[A-Za-z]:[/\\]|[a-z]{2,10}://|arn:|\[REDACTED")
# Harmless values: a date, a line of grep's output, or words joined as in `oauth2_pkce`.
_ORDINARY = re.compile(r"\d{4}-\d\d-\d\d.*|\d+:.*|[A-Za-z]++\d?(?:[-_./:][A-Za-z]++\d?)++")
_LONG_RUN = re.compile(r"[A-Za-z0-9+=!@#$%^&*]{12,}")
_DIGIT_OR_SIGN = re.compile(r"[0-9!@#%^&*+=]")
_SHORT_HUMP = re.compile(r"[a-z][A-Z][a-z]?(?![a-z])")

_PASSWORDS = _set("password passwords passwd passphrase passcode")
_SECRETS = _set("secret secrets credential credentials creds")
_HEADER_WORDS = _set("authorization cookie cookies")
# Not `session_id` or `sessionId`: written as two words, it is an agent's ordinary identifier.
_COOKIES = _set("sessionid jsessionid phpsessid aspsessionid sessid")
_OF_KEYS = _set(
    "api secret private priv access signing encryption decryption account auth subscription "
    "master hmac jwt aes openai anthropic"
)
_SERVICES = _set(
    "stripe sendgrid mailgun twilio algolia datadog gemini cohere mistral groq azure aws supabase"
)
# Words before `key` that may mean a secret, but also a key's name, file or identifier.
_OF_SOME_KEYS = _SERVICES | _set(
    "session client app application service admin consumer shared deploy license licence ssh tls "
    "ssl gpg pgp rsa crypto cipher fernet webhook security recovery role write ingest developer"
)
# `sk` is a secret key and `pat` a personal access token only after a service's name. Elsewhere they
# are a table's surrogate or sort key, the Slovak language, or a pattern.
_SHORT_WORDS = ("sk", "pat")
_OF_SHORT_WORDS = _SERVICES | _set(
    "openai anthropic langfuse clerk paystack git github gh gitlab gitea bitbucket devops ado azdo "
    "databricks snowflake jira confluence airtable asana figma docker dockerhub"
)
_OF_PUBLIC_KEYS = _set(
    "public pub publishable primary foreign sort partition range hash row unique lookup index "
    "idempotency dedup dedupe cache object s3 routing shard group project issue site"
)
_OF_LOGINS = _set("db database mysql pg redis smtp ftp proxy admin root")
_OF_TOKENS = _set("api access auth refresh bearer")
# Page and idempotency tokens are values that a chain must pass on, not secrets.
_OF_PUBLIC_TOKENS = _set(
    "page nextpage pagination paging cursor next prev continuation idempotency sync delta skip "
    "resume cancel cancellation stop start end first last per bos eos pad unk sep cls mask special "
    "max min num total"
)
_ASKING = _set("is has num max min total use needs require requires")
# Suffixes after which a name still means the secret itself, such as its encoding or deployment.
_QUALIFIERS = _set(
    "value val string str text plain plaintext raw data bytes binary json pem hex base b enc "
    "encoded encrypted hash hashed digest confirm confirmation again repeat new old current "
    "previous primary secondary backup default prod production live staging stage dev development "
    "test qa local v"
)
# A name that ends in one of these describes the secret, and does not hold it.
_DESCRIPTIONS = _set(
    "id ids uuid name names arn ref reference alias label title description hint type kind method "
    "mode scheme provider policy rule rules format algorithm alg hasher encoding version status "
    "state count length len size limit budget usage used cost price at on date time ttl expiry "
    "expires expiration url uri endpoint host domain address path file filename dir location env "
    "var field prefix suffix fingerprint scope scopes owner error message number index symbol "
    "py js ts go rb rs java md txt yaml yml toml"
)
_JOINED = re.compile(
    r"(.*?)(pass(?:words?|wd|phrase)|secrets?|credentials?|token|keys?|pwd)"
    rf"((?:key|{'|'.join(sorted(_QUALIFIERS))}){{0,2}})"
)
_ANY_QUALIFIER = f"[0-9]|{any_of(_QUALIFIERS)}"
_LETTERS_OR_DIGITS = re.compile(r"\d+|\D+")
_TWO_HUMPS = re.compile("Git(?:Hub|Lab)|DevOps|OpenAI|DockerHub|SendGrid")
"""Services whose own spelling would be read as two words."""
_NAME_CHARS = 100
_HEADERS = ("authorization", "proxy-authorization", "cookie", "set-cookie", "api-key")

STEM = "p(?:ass|w)|se(?:cret|ss)|key|token|auth|c(?:red|ookie)"
SHORT_STEM = "|".join(_SHORT_WORDS)
"""Every secret name holds one of these two, in some letter case."""
SHORT_CLUE = f"{any_of(_OF_SHORT_WORDS)}[_. -]?(?:{SHORT_STEM})"
"""For a prefilter, in place of `SHORT_STEM`, which `task` and `path` have too."""
BREAK = r"(?:[^a-zA-Z0-9]|\\[bfnrt]|\\u00..)*"
"""What may stand between words, in a text or in its JSON."""


def _clue() -> str:
    owners = any_of(_OF_KEYS | _OF_SOME_KEYS)
    words = any_of(_PASSWORDS | _SECRETS | _HEADER_WORDS)
    of_tokens = any_of(_OF_TOKENS)
    cookie = "(?-i:[Ss]ess(?:ion)?id|SESS(?:ION)?ID)"
    # These words may take fewer endings, or `max_tokens` and `author` would match.
    closed = f"token|auth|pass|pwd?|{cookie}"
    return (
        f"(?:{closed}|(?:{words}|{SHORT_CLUE}|{owners}{BREAK}key|(?-i:[A-Z0-9]_KEY|okenS)"
        f"|token(?:[a-rt-z0-9]|[_./-]+[a-z0-9])|{of_tokens}{BREAK}tokens)(?:[_./-]*[a-z0-9])*)"
    )


CLUE = f"{_clue()}(?:{BREAK}(?:{_ANY_QUALIFIER}))*"
"""For a case-insensitive prefilter: a secret name, from its key word to its end."""


def secrecy(name: str) -> Secrecy:
    return _secrecy(name[-_NAME_CHARS:])


def is_secret_name(name: str) -> bool:
    """Whether a name always marks a secret.

    `api_key` and `SECRET_KEY_BASE` do; `max_tokens`, `key` and `secret_santa` do not.
    """
    return secrecy(name) is Secrecy.ALWAYS


def announced(item: str) -> Secrecy:
    """Returns how surely a list item, such as `--token`, marks the next item as a secret.

    A plain `password` says little, since lists of field names hold it too.
    """
    if len(item) > 40 or " " in item:
        return Secrecy.NONE
    lowered = item.lower()
    is_flag_or_header = lowered in _HEADERS or lowered.startswith(("--", "x-"))
    if is_flag_or_header:
        return secrecy(item)
    return Secrecy.IF_RANDOM if is_secret_name(item) else Secrecy.NONE


@functools.lru_cache(maxsize=4096)
def _secrecy(name: str) -> Secrecy:
    words = list(_words(name))
    is_variable = name.isupper() and "_" in name
    found = Secrecy.NONE
    for place, word in enumerate(words):
        before = words[place - 1] if place else ""
        if alone := _of_word(before, word, is_variable):
            found = max(found, min(alone, _allowed_by(word, words[place + 1 :])))
    # Names such as `has_password` and `num_secrets` ask about a secret and seldom hold one.
    is_question = len(words) > 1 and words[0] in _ASKING and words[1] in _PASSWORDS | _SECRETS
    return min(found, Secrecy.IF_NO_WORD) if is_question else found


def _words(name: str) -> Iterator[str]:
    """Yields a name's words, splitting run-together ones such as `PGPASSWORD` and `apikey2`."""
    for word in name_words(_TWO_HUMPS.sub(lambda found: found[0].title(), name)):
        for part in [word] if word == "s3" else _LETTERS_OR_DIGITS.findall(word):
            if joined := _JOINED.fullmatch(part):
                yield from filter(None, joined.group(1, 2))
                if joined[3]:
                    yield "key" if joined[3].startswith("key") else "value"
            else:
                yield part


def _of_word(before: str, word: str, is_variable: bool) -> Secrecy:
    """The word's secrecy if it were the last of the name."""
    if word in _PASSWORDS or word in _SECRETS or word in _HEADER_WORDS or word in _COOKIES:
        return Secrecy.ALWAYS
    match word:
        case "token" if before not in _OF_PUBLIC_TOKENS:
            return Secrecy.ALWAYS
        case "key" if before in _OF_KEYS:
            return Secrecy.ALWAYS
        case "keys" if before == "api":
            return Secrecy.ALWAYS
        case "pass" | "pwd" | "pw" if before in _OF_LOGINS:
            return Secrecy.ALWAYS
        case "pwd":
            return Secrecy.IF_NO_PATH  # A shell's PWD is its working folder.
        case "auth" | "pw":
            return Secrecy.IF_NO_WORD
        case "pass":
            return Secrecy.IF_NO_WORD if is_variable or not before else Secrecy.IF_RANDOM
        case _ if word in _SHORT_WORDS and before in _OF_SHORT_WORDS:
            return Secrecy.IF_RANDOM
        case "tokens" if before in _OF_TOKENS:
            return Secrecy.IF_RANDOM
        case "key" | "keys" if before in _OF_KEYS or before in _OF_SOME_KEYS:
            return Secrecy.IF_RANDOM
        case "key" if is_variable and before and before not in _OF_PUBLIC_KEYS:
            return Secrecy.IF_RANDOM  # A service's name, as in ACME_KEY.
    return Secrecy.NONE


def _allowed_by(word: str, after: list[str]) -> Secrecy:
    """Returns the highest secrecy that `word` can have when the words `after` follow it."""
    telling = [each for each in after if each not in _QUALIFIERS and not each.isdecimal()]
    if not telling:
        # `token_text` and `cookie_2` have everyday meanings too.
        is_everyday = bool(after) and (word == "token" or word in _HEADER_WORDS)
        return Secrecy.IF_NO_WORD if is_everyday else Secrecy.ALWAYS
    if telling[-1] in _DESCRIPTIONS or word in ("auth", "pass", "pwd", "pw") or word in _COOKIES:
        return Secrecy.NONE
    return Secrecy.IF_NO_WORD if word in _PASSWORDS or word == "key" else Secrecy.IF_RANDOM


def _is_mixed(value: str) -> bool:
    """It has letters, and digits, signs or changes of case that words do not have."""
    if not any(map(str.isalpha, value)):
        return False
    return bool(_DIGIT_OR_SIGN.search(value)) or len(_SHORT_HUMP.findall(value)) > 1
