"""Made-up secrets, put together here so that no scanner takes this file for a leak."""

import base64
import hashlib


def body(seed, length, alphabet="ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz23456789"):
    digest = hashlib.shake_128(seed.encode()).digest(length - 1)
    return "7" + "".join(alphabet[byte % len(alphabet)] for byte in digest)


HEX = "0123456789abcdef"
CAPITALS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"


def _key(*prefix, length, alphabet=None):
    start = "".join(prefix)
    secret = body(start, length, *filter(None, [alphabet]))
    return start + secret, secret


def _within(template, length=20):
    secret = body(template, length)
    return template.replace("SECRET!", secret), secret


def _pem(kind):
    lines = [body(f"{kind}{number}", 64) for number in range(3)]
    label = f"{kind}PRIVATE " + "KEY-----"
    return "\n".join([f"-----BEGIN {label}", *lines, f"-----END {label}"]), lines[1]


_BASIC = base64.b64encode(f"ann:{body('basic', 14)}".encode()).decode()

# Each is a text as a program would hold it, and the part that must never be written.
KEYS = [
    _key("sk-", "ant-api03-", length=95),
    _key("sk-", "proj-", length=120),
    _key("sk", "-", length=48),
    _key("sk", "_live_", length=24),
    _key("whsec", "_", length=32),
    _key("gh", "p_", length=36),
    _key("github", "_pat_", length=82),
    _key("gl", "pat-", length=20),
    _key("xo", "xb-", length=40),
    _key("xa", "pp-1-", length=40),
    _key("AK", "IA", length=16, alphabet=CAPITALS),
    _key("AI", "za", length=35),
    _key("GOC", "SPX-", length=28),
    _key("ya", "29.", length=90),
    _key("hf", "_", length=34),
    _key("gsk", "_", length=52),
    _key("xa", "i-", length=80),
    _key("pp", "lx-", length=48),
    _key("tv", "ly-dev-", length=32),
    _key("lsv", "2_pt_", length=43),
    _key("npm", "_", length=36),
    _key("py", "pi-AgE", length=70),
    _key("da", "pi", length=32, alphabet=HEX),
    _key("shp", "at_", length=32, alphabet=HEX),
    _key("S", "G.", body("grid", 22), ".", length=43),
    _key("ey", "J", body("head", 30), ".", body("claims", 60), ".", length=43),
]
IN_TEXT = [
    _pem(""),
    _pem("RSA "),
    _pem("OPENSSH "),
    (f"Authorization: Basic {_BASIC}", _BASIC),
    (f"{{'auth': 'Basic {_BASIC}'}}", _BASIC),
    *map(
        _within,
        [
            "Authorization: Bearer SECRET!",
            "authorization: bearer SECRET!",
            "Authorization: Token SECRET!",
            "x-api-key: SECRET!",
            "Cookie: theme=dark; sid=SECRET!; lang=en",
            "Set-Cookie: sid=SECRET!; Path=/; HttpOnly",
            "[(b'x-api-key', b'SECRET!')]",
            '{"X-Auth-Token": ["SECRET!"]}',
            "postgres://app:SECRET!@db.example:5432/shop",
            "mongodb+srv://app:p@ssSECRET!@db.example/shop",
            "redis://:SECRET!@cache.example",
            "Server=db;User Id=app;Password=SECRET!;Encrypt=true",
            "Driver={ODBC};Uid=app;Pwd=SECRET!;",
            "AccountName=shop;AccountKey=SECRET!==;EndpointSuffix=example",
            "https://shop.example/v1?page=2&access_token=SECRET!&q=1",
            "https://shop.example/login?to=%2Fv1%3Fq%3D1%26token%3DSECRET!",
            "https://files.example/a.pdf?sv=2024&sig=SECRET!%3D",
            "https://files.example/a.pdf?X-Amz-Signature=SECRET!",
            "https://hooks.slack" + ".com/services/T01/B02/SECRET!",
            "curl -s -u ann:SECRET! https://shop.example",
            "deploy --api-key SECRET! --fast",
            "https://maps.example/v1?q=1&key=SECRET!",
            "ALTER USER app WITH PASSWORD 'SECRET!';",
            "create user app identified by 'SECRET!';",
            "user=ann&new_password2=SECRET!",
            '{"passwordConfirmation": "SECRET!"}',
            "PGPASSWORD=SECRET! psql",
            "export DB_PASS='SECRET!'",
            "aws_secret_access_key     = SECRET!",
            'os.environ["SHOP_API_KEY"] = "SECRET!"',
            'password: str = "SECRET!"',
            "Login(user='ann', password=b'SECRET!')",
            "'password' => 'SECRET!'",
            "<password>SECRET!</password>",
            "**API key:** SECRET!",
            "my password is SECRET!",
            "- name: DB_PASSWORD\n  value: SECRET!",
            '{"name":"DB_PASSWORD","value":"SECRET!"}',
            '{"cookies": {"sid": "SECRET!"}}',
            '{"client_secret": "two words and SECRET!"}',
            '{"refresh_token": "' + "x" * 600 + 'SECRET!"}',
            "session_token=" + "x" * 600 + "SECRET!",
        ],
    ),
]
ALL = KEYS + IN_TEXT


def leaked(written, planted=ALL):
    """The planted texts of which a telling part is in `written`, text or bytes."""
    data = written if isinstance(written, bytes) else written.encode(errors="replace")
    parts = ((text, secret.encode()) for text, secret in planted)
    return [text[:60] for text, secret in parts if secret[:10] in data or secret[-10:] in data]


STORY = "## Quokka notes\nThe quokka has these.\n" + "\n".join(text for text, _ in ALL)
"""Every secret, among words of its own that only `capture="full"` may keep."""
