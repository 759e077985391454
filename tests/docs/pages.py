"""The README and the manual, taken apart."""

import re
import shlex

from tests.requirements import ROOT

PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def blocks(page, *languages):
    return [code for language, code in _BLOCK.findall(PAGES[page]) if language in languages]


def pages_with(*languages):
    return [page for page in PAGES if blocks(page, *languages)]


def prose(page):
    return _BLOCK.sub("", PAGES[page])


def commands(page):
    """The arguments of each `handspan` command in the page's shell examples."""
    start = r'^(?:\$ )?(?:\w+=(?:"[^"]*"|\S+) )*handspan '
    for code in blocks(page, "sh", "console"):
        for line in re.findall(start + r'((?:"[^"]*"|[^\n"])+)', code, re.M):
            yield shlex.split(line, comments=True)
