"""Secrets that are known by how they look, or by the protocol's words that lead up to them."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

_ALNUM = "[A-Za-z0-9]"
_URLSAFE = "[A-Za-z0-9_-]"

# A prefix and what follows it, in the syntax that `re` and the sieve have in common.
_KEYS = (
    ("sk-", f"(?:ant|proj|svcacct|admin|or|lf)-{_URLSAFE}{{16,}}"),  # Anthropic, OpenAI, Langfuse
    ("sk-", f"{_URLSAFE}{{0,24}}?{_ALNUM}{{20}}{_URLSAFE}*"),
    ("sk_", f"(?:live|test)_{_ALNUM}{{16,}}"),  # Stripe
    ("rk_", f"(?:live|test)_{_ALNUM}{{16,}}"),
    ("whsec_", f"{_ALNUM}{{24,}}"),
    ("gh", f"[pousr]_{_ALNUM}{{30,}}"),  # GitHub
    ("github_pat_", "[A-Za-z0-9_]{22,}"),
    ("glpat-", f"{_URLSAFE}{{20,}}"),  # GitLab
    ("xox", "[abceprs]-[A-Za-z0-9-]{10,}"),  # Slack
    ("xapp-", "[0-9]-[A-Za-z0-9-]{20,}"),
    ("AKIA", r"[A-Z0-9]{16}\b"),  # AWS
    ("ASIA", r"[A-Z0-9]{16}\b"),
    ("AIza", f"{_URLSAFE}{{35}}"),  # Google
    ("GOCSPX-", f"{_URLSAFE}{{24,}}"),
    ("ya29.", "[A-Za-z0-9_.-]{30,}"),
    ("hf_", f"{_ALNUM}{{30,}}"),  # Hugging Face
    ("gsk_", f"{_ALNUM}{{40,}}"),  # Groq
    ("xai-", f"{_ALNUM}{{40,}}"),
    ("pplx-", f"{_ALNUM}{{40,}}"),  # Perplexity
    ("r8_", f"{_ALNUM}{{37,}}"),  # Replicate
    ("nvapi-", f"{_URLSAFE}{{40,}}"),
    ("pcsk_", "[A-Za-z0-9_]{40,}"),  # Pinecone
    ("tvly-", f"(?:dev-|prod-)?{_ALNUM}{{24,}}"),  # Tavily
    ("lsv2_", "(?:pt|sk)_[A-Za-z0-9_]{30,}"),  # LangSmith
    ("npm_", f"{_ALNUM}{{36}}"),
    ("pypi-AgE", f"{_URLSAFE}{{40,}}"),
    ("dckr_pat_", f"{_URLSAFE}{{20,}}"),  # Docker
    ("dop_v1_", "[a-f0-9]{64}"),  # DigitalOcean
    ("dapi", "[a-f0-9]{32}"),  # Databricks
    ("shp", "(?:at|ss|ca|pa)_[a-fA-F0-9]{32}"),  # Shopify
    ("hvs.", f"{_URLSAFE}{{24,}}"),  # Vault
    ("SG.", rf"{_URLSAFE}{{20,24}}\.{_URLSAFE}{{39,}}"),  # SendGrid
    ("AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
)
# `task-management` holds `sk-` and is no key, but an escape or a colour code may end in a letter.
_STARTS = (
    r"(?<![A-Za-z0-9]{0})",
    r"(?<=\\[nrt]{0})",
    r"(?<=%[0-9A-Fa-f]{{2}}{0})",
    r"(?<=\\u00[0-9A-Fa-f]{{2}}{0})",
    r"(?<=[\[;][0-9]m{0})",
    r"(?<=[\[;][0-9]{{2}}m{0})",
)
_PEM = "[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_JWT = rf"(?<![_-]eyJ){_URLSAFE}{{8,}}+\.{_URLSAFE}{{8,}}+\.{_URLSAFE}*+(?:\.{_URLSAFE}{{16,}}+)*+"
_SIGNATURE = "(?:[?&;]sig|[?&;-][Ss]ignature)="

# Text that must be present, the sieve's clue, and a pattern whose group 1 is the secret.
_OTHERS = (
    (
        "-----BEGIN ",
        f"-----BEGIN {_PEM}",
        rf"(-----BEGIN {_PEM}(?:[^-]++|-(?!----))*+(?:-----END [A-Z0-9 ]{{0,40}}-----)?)",
    ),
    ("://", "://[^ /:@]*:[^ /]+@", r'://[^\s/:@"]{0,200}+:([^\s/"]+)@'),
    ("://", f"://{_ALNUM}{{32,}}@", f"://({_ALNUM}{{32,}}+)@"),
    (
        "Bearer",
        "Bearer(?: |%20)[A-Za-z0-9_.~+/-]{12}",
        r"Bearer(?: |%20)(?=[\w.~+/-]{0,40}[\d_]|[A-Za-z]{24})([\w.~+/-]{12,}=*)",
    ),
    (
        "Basic ",
        "[:\"'] ?Basic [A-Za-z0-9+/]{12}",
        r"""Basic (?:(?<=[:"'] Basic )|(?<=["']Basic ))([A-Za-z0-9+/]{12,}=*)""",
    ),
    ("ig", f"{_SIGNATURE}[A-Za-z0-9%+/_-]{{20}}", rf"{_SIGNATURE}([\w%+/-]{{20,}}=*)"),
    ("key=", f"[?&]key={_ALNUM}{{20}}", rf"[?&]key=({_ALNUM}{{20}}{_URLSAFE}*)"),
    *(
        (f"{words} '", f"{words} '[^']", rf"{words} '([^'\n]{{1,200}}+)'")
        for words in ("PASSWORD", "with password", "IDENTIFIED BY", "identified by")  # SQL
    ),
    (
        ";",
        "; ?(?:Pwd|PWD|pwd)=",
        r"""; ?(?:Pwd|PWD|pwd)=(\{[^{}\n]+\}|[^\s;"'\\/$\[][^\s;"'\\]*)""",
    ),
    (
        "curl ",
        " (?:-u|--user) [^ :]*:",
        r"""curl (?:(?!curl ).){0,300}?(?<= )(?:-u|--user) [^\s:]{0,99}:([^\s"'$\[][^\s"']*)""",
    ),
    (
        "hooks.slack.com/",
        r"hooks\.slack\.com/services/",
        r"hooks\.slack\.com/services/\w+/\w+/(\w{20,})",
    ),
    ("/api/webhooks/", "/api/webhooks/[0-9]", r"/api/webhooks/\d+/([\w-]{60,})"),  # Discord
    (":AA", f"[0-9]:AA{_URLSAFE}{{33}}", r":(?<=\d{8}:)(AA[\w-]{33})(?![\w-])"),  # Telegram
)

CLUES = (
    *(re.escape(prefix) + rest.removesuffix(r"\b") for prefix, rest in _KEYS),
    rf"eyJ{_URLSAFE}{{8,}}\.",
    *(clue for _, clue, _ in _OTHERS),
)
"""One of these occurs wherever a secret of these shapes does, also once it is written as JSON."""


def patterns_for(text: str) -> Iterator[re.Pattern[str]]:
    """Those that may match. Group 1 of each is a secret."""
    return (_compiled(pattern) for literal, pattern in _PATTERNS if literal in text)


def _key(prefix: str, rest: str) -> tuple[str, str]:
    """It starts with its literal, which `re` finds quickly, and only then looks behind it."""
    literal = re.escape(prefix)
    starts = "|".join(start.format(literal) for start in _STARTS)
    return prefix, f"({literal}(?:{starts}){rest})"


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII | re.DOTALL)


_PATTERNS = (
    *(_key(prefix, rest) for prefix, rest in (*_KEYS, ("eyJ", _JWT))),
    *((literal, pattern) for literal, _, pattern in _OTHERS),
)
