"""Which names say that their value is a secret."""

import functools
import re

from handspan.model.names import name_words

_ALWAYS = ("password", "passwords", "passwd", "passphrase", "apikey")
_WORDS = ("secret", "authorization", "credential", "credentials", "cookie", "cookies")
_OF_KEYS = (
    *("api", "secret", "private", "access", "signing", "encryption", "account"),
    *("auth", "subscription", "openai", "anthropic"),
)
_OF_LOGINS = ("db", "database", "mysql", "pg", "redis", "smtp", "ftp", "proxy", "admin", "root")
# These say the same without a break between the words.
_RUN_TOGETHER = frozenset(
    {f"{owner}key" for owner in _OF_KEYS}
    | {f"{owner}token" for owner in ("api", "access", "auth", "refresh", "session")}
    | {"clientsecret"}
)
# Page and idempotency tokens are values that a chain must pass on, not secrets.
_PUBLIC_TOKENS = frozenset(
    {"page", "next", "continuation", "idempotency", "sync", "stop", "start", "end", "first"}
    | {"last", "per", "bos", "eos", "pad", "max", "min", "num", "total"}
)

# A form asks for it twice.
_AGAIN = "password(?:[12]|_?confirm(?:ation)?)"

_HEADERS = ("authorization", "proxy-authorization", "cookie", "set-cookie", "api-key")

BREAK = r"(?:[^a-zA-Z0-9]|\\[bfnrt]|\\u00..)*"
"""What may stand between words, in a text or in its JSON."""
ENDING = (
    f"(?:{'|'.join((*_ALWAYS, *_WORDS))}|{_AGAIN}|token|api{BREAK}keys"
    f"|(?:{'|'.join(_OF_KEYS)}){BREAK}key|(?:{'|'.join(_OF_LOGINS)}){BREAK}(?:pass|pwd))"
)
"""Every secret name ends like this, in some letter case."""
LAST_WORD = (
    f"{_AGAIN}|pass(?:words?|wd|phrase)?|pwd|secret|keys?|token|authorization|credentials?|cookies?"
)


@functools.lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """`api_key` and `accessToken` are; `max_tokens`, `key` and `secret_santa` are not."""
    if re.search(rf"{_AGAIN}\Z", name.lower()):
        return True
    before, last = ("", "", *name_words(name))[-2:]
    if last == "key":
        return before in _OF_KEYS
    if last == "keys":
        return before == "api"
    if last == "token":
        return before not in _PUBLIC_TOKENS
    if last in ("pass", "pwd"):
        return before in _OF_LOGINS
    return last in _WORDS or last in _RUN_TOGETHER or last.endswith(_ALWAYS)


def announces_secret(item: str) -> bool:
    """Whether the next item of a list is one: after a command's flag, or a header's name.

    A plain `password` does not say so, since lists of field names hold it too.
    """
    lowered = item.lower()
    return lowered in _HEADERS or (
        lowered.startswith(("--", "x-")) and len(item) <= 40 and is_secret_name(item)
    )
