"""Secrets that are known by how they look, or by the protocol's words that lead up to them."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from handspan.payloads.privacy.redaction.prefilter import Prefilter, any_of

_ALNUM = "[A-Za-z0-9]"
_BASE64 = "[A-Za-z0-9+/]"
_HEX = "[a-fA-F0-9]"
_URLSAFE = "[A-Za-z0-9_-]"

_OF_GITLAB = "pat|cbt|dt|ffct|ft|imt|agent|oas|ptt|rt|soat"

# A prefix and what follows it, in the syntax that both `re` and the prefilter accept.
_KEYS = (
    ("sk-", f"(?:ant|proj|svcacct|admin|or|lf)-{_URLSAFE}{{16,}}"),  # Anthropic, OpenAI, Langfuse
    ("sk-", f"{_URLSAFE}{{0,24}}?{_ALNUM}{{20}}{_URLSAFE}*"),
    ("sk_", f"(?:live|test|prod)_{_ALNUM}{{10,}}"),  # Stripe
    ("rk_", f"(?:live|test|prod)_{_ALNUM}{{10,}}"),
    ("whsec_", f"{_ALNUM}{{24,}}"),
    ("gh", f"[pousr]_{_ALNUM}{{30,}}"),  # GitHub
    ("github_pat_", "[A-Za-z0-9_]{22,}"),
    ("gl", rf"(?:{_OF_GITLAB})-{_URLSAFE}{{20,}}(?:\.[a-z0-9]{{9}})?"),
    ("GR1348941", f"{_URLSAFE}{{20,}}"),  # GitLab's runners
    ("xox", "[abceoprs]-[A-Za-z0-9-]{10,}"),  # Slack
    ("xapp-", "[0-9]-[A-Za-z0-9-]{20,}"),
    ("AKIA", r"[A-Z0-9]{16}\b"),  # AWS
    ("ASIA", r"[A-Z0-9]{16}\b"),
    ("ABIA", r"[A-Z0-9]{16}\b"),
    ("ACCA", r"[A-Z0-9]{16}\b"),
    ("ABSK", f"{_BASE64}{{100,}}=*"),  # Bedrock
    ("bedrock-api-key-", f"{_BASE64}{{28,}}=*"),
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
    ("do", "[opr]_v1_[a-f0-9]{64}"),  # DigitalOcean
    ("dapi", "[a-f0-9]{32}"),  # Databricks
    ("shp", "(?:at|ss|ca|pa)_[a-fA-F0-9]{32}"),  # Shopify
    ("hv", rf"[sbr]\.{_URLSAFE}{{24,}}"),  # Vault
    ("SG.", rf"{_URLSAFE}{{20,24}}\.{_URLSAFE}{{39,}}"),  # SendGrid
    ("AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    ("ZXlKaGJHY2lPaU", f"{_BASE64}{{40,}}=*"),  # A JSON Web Token in base64
    ("A3-", "[A-Z0-9]{6}-[A-Z0-9-]{11,12}(?:-[A-Z0-9]{5}){3}"),  # 1Password
    ("ops_eyJ", f"{_BASE64}{{100,}}=*"),
    ("p8e-", f"{_ALNUM}{{32,}}"),  # Adobe
    ("pat", rf"{_ALNUM}{{14}}\.{_HEX}{{64}}"),  # Airtable
    ("LTAI", f"{_ALNUM}{{20,}}"),  # Alibaba
    ("AKCp", f"{_ALNUM}{{60,}}"),  # Artifactory
    ("cmVmd", f"{_ALNUM}{{59,}}"),
    ("ATATT3", "[A-Za-z0-9_=-]{100,}"),  # Atlassian
    ("CLOJARS_", f"{_ALNUM}{{60,}}"),
    ("v1.0-", f"{_HEX}{{24}}-{_HEX}{{100,}}"),  # Cloudflare
    ("dp.", rf"(?:pt|st|sa|ct)\.{_ALNUM}{{40,}}"),  # Doppler
    ("duffel_", "(?:test|live)_[A-Za-z0-9_=-]{40,}"),
    ("dt0c01.", rf"{_ALNUM}{{24}}\.{_ALNUM}{{64}}"),  # Dynatrace
    ("EZ", f"[AT]K{_ALNUM}{{54,}}"),  # EasyPost
    ("EAA", f"[MC]{_ALNUM}{{100,}}"),  # Facebook
    ("FLWSECK", f"(?:_TEST)?-{_ALNUM}{{12,}}(?:-X)?"),  # Flutterwave
    ("fo1_", f"{_URLSAFE}{{43,}}"),  # Fly.io
    ("fm", f"(?:1[ar]|2)_{_BASE64}{{100,}}=*"),
    ("fio-u-", "[A-Za-z0-9_=-]{64,}"),  # Frame.io
    ("eyJrIjoi", f"{_ALNUM}{{70,}}=*"),  # Grafana
    ("glc_", f"{_BASE64}{{32,}}=*"),
    ("glsa_", f"{_ALNUM}{{32}}_{_HEX}{{8}}"),
    ("pat.", rf"{_URLSAFE}{{22}}\.{_ALNUM}{{24}}\.{_ALNUM}{{20}}"),  # Harness
    ("sat.", rf"{_URLSAFE}{{22}}\.{_ALNUM}{{24}}\.{_ALNUM}{{20}}"),
    ("atlasv1.", "[A-Za-z0-9_=-]{60,}"),  # Terraform
    ("HRKU-", f"{_URLSAFE}{{36,}}"),  # Heroku
    ("api_org_", f"{_ALNUM}{{34,}}"),  # Hugging Face
    ("ico-", f"{_ALNUM}{{32,}}"),  # Infracost
    ("s-s4t2", f"(?:ud|af)-{_HEX}{{64}}"),  # 42
    ("lin_api_", f"{_ALNUM}{{40,}}"),  # Linear
    ("ntn_", f"{_ALNUM}{{40,}}"),  # Notion
    ("API-", r"[A-Z0-9]{26}\b"),  # Octopus
    ("sha256~", f"{_URLSAFE}{{43,}}"),  # OpenShift
    ("pscale_", "(?:tkn|oauth|pw)_[A-Za-z0-9_=.-]{32,}"),  # PlanetScale
    ("PMAK-", f"{_HEX}{{24}}-{_HEX}{{34}}"),  # Postman
    ("pnu_", f"{_ALNUM}{{36,}}"),  # Prefect
    ("pul-", f"{_HEX}{{40}}"),  # Pulumi
    ("rdme_", f"{_ALNUM}{{70,}}"),  # ReadMe
    ("rubygems_", f"{_HEX}{{48}}"),
    ("tk-us-", f"{_URLSAFE}{{48,}}"),  # Scalingo
    ("xkeysib-", f"{_HEX}{{64}}-{_ALNUM}{{16}}"),  # Brevo
    ("sntry", "[su]_[A-Za-z0-9+/=_]{60,}"),  # Sentry
    ("sm_", f"[aps]at_{_ALNUM}{{16,}}"),  # SettleMint
    ("shippo_", f"(?:live|test)_{_HEX}{{40}}"),
    ("sgp_", f"(?:{_HEX}{{16}}_|local_)?{_HEX}{{40}}"),  # Sourcegraph
    ("sq0", f"(?:atp|csp)-{_URLSAFE}{{22,}}"),  # Square
    ("SK", rf"{_HEX}{{32}}\b"),  # Twilio
)
# What may come before a key's prefix. No letter may, or `task-management` would match `sk-`, unless
# that letter ends an escape or a colour code.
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

# A required substring, the prefilter's pattern, and a pattern whose group 1 is the secret.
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
        r"hooks\.slack\.com/(?:services|workflows|triggers)/",
        r"hooks\.slack\.com/(?:services|workflows|triggers)/(?:\w{1,19}+/){0,3}([\w+/]{20,})",
    ),
    ("/IncomingWebhook/", "/IncomingWebhook/", r"/IncomingWebhook/(\w{32})"),  # Teams
    (
        "Q~",  # Azure
        "[0-9]Q~[A-Za-z0-9_~.-]{31}",
        r"(?<![\w~.-])([\w~.]{3}\dQ~[\w~.-]{31,34}+)(?![\w~-])",
    ),
    ("/api/webhooks/", "/api/webhooks/[0-9]", r"/api/webhooks/\d+/([\w-]{60,})"),  # Discord
    (":AA", f"[0-9]:AA{_URLSAFE}{{33}}", r":(?<=\d{8}:)(AA[\w-]{33})(?![\w-])"),  # Telegram
)

_KEY_CLUES = (
    *((prefix, rest.removesuffix(r"\b")) for prefix, rest in _KEYS),
    ("eyJ", rf"{_URLSAFE}{{8,}}\."),
)
_EACH_CLUE = (
    *(re.escape(prefix) + rest for prefix, rest in _KEY_CLUES),
    *(clue for _, clue, _ in _OTHERS),
)
CLUES = (any_of(_KEY_CLUES), *_EACH_CLUE[len(_KEY_CLUES) :])
"""One of these occurs wherever a secret of these shapes does, also once it is written as JSON."""


def patterns_for(text: str) -> Iterator[re.Pattern[str]]:
    """Yields the patterns that may match in `text`. Group 1 of each is a secret."""
    for prefilter, patterns in _GROUPS:
        if prefilter.catches(text):
            yield from (_compiled(pattern) for literal, pattern in patterns if literal in text)


def _key(prefix: str, rest: str) -> tuple[str, str]:
    """Returns a key's prefix and its pattern.

    The pattern starts with that literal, which `re` finds quickly, and only then looks behind it.
    """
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
"""Each pattern with its literal part, in the order of `_EACH_CLUE`."""
_GROUPED = 12
_GROUPS = tuple(
    (Prefilter(*_EACH_CLUE[at : at + _GROUPED]), _PATTERNS[at : at + _GROUPED])
    for at in range(0, len(_PATTERNS), _GROUPED)
)
"""A prefilter rules out a dozen patterns in about the time that Python looks for one literal."""
