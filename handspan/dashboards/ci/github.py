"""GitHub Actions workflow commands, which become annotations on a pull request."""

from collections.abc import Iterator, Sequence

from handspan.dashboards.ci.notices import Notice
from handspan.dashboards.text import inert
from handspan.model.records import SEVERITIES

ANNOTATIONS_PER_LEVEL = 10
"""GitHub keeps the first so many of each level in a step, and drops the rest without a word."""

_COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}
_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(notices: Sequence[Notice]) -> str:
    """Takes the notices with the worst first. Those past GitHub's limit go to the step's log."""
    lines: list[str] = []
    logged: set[Notice] = set()
    for severity in SEVERITIES:
        alike = [notice for notice in notices if notice.severity == severity]
        if len(alike) > ANNOTATIONS_PER_LEVEL:
            logged.update(rest := alike[ANNOTATIONS_PER_LEVEL - 1 :])
            lines += _left_out(rest)
    commands = [_command(notice) for notice in notices if notice not in logged]
    return "".join(f"{line}\n" for line in (*commands, *lines))


def as_log_line(text: str) -> str:
    """A runner obeys `::` at the start of a line, and the older `##[` anywhere in one."""
    text = text.replace("##[", "## [")
    return text.replace("::", ": :", 1) if text.lstrip().startswith("::") else text


def _left_out(rest: Sequence[Notice]) -> Iterator[str]:
    """The last annotation of a level, which counts the rest, and then those as plain lines."""
    level = _COMMANDS[rest[0].severity]
    yield (
        f"::{level} title=handspan::{len(rest):,} more {level}s are in this step's log, "
        f"since GitHub shows only {ANNOTATIONS_PER_LEVEL} for a step."
    )
    for notice in rest:
        place = ":".join(str(part) for part in (notice.file, notice.line) if part)
        head = f"{notice.severity} {notice.rule}  {notice.subject}"
        yield as_log_line(f"{head}  at {inert(place)}" if place else head)
        yield from (as_log_line(f"  {line}") for line in notice.lines)


def _command(notice: Notice) -> str:
    given = {"file": notice.file, "line": notice.line, "title": f"{notice.rule} {notice.subject}"}
    properties = ",".join(
        f"{name}={inert(str(value)).translate(_PROPERTY)}" for name, value in given.items() if value
    )
    message = "\n".join(notice.lines).translate(_MESSAGE)
    return f"::{_COMMANDS[notice.severity]} {properties}::{message}"
