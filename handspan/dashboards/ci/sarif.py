"""SARIF 2.1.0, for code scanning."""

import re
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import quote

from handspan.analyzers.engine.rule import Rule
from handspan.dashboards.ci.notices import Notice
from handspan.model.version import __version__

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
# Code scanning requires a file and a line of every result, but not that the file exists.
_NO_FILE = "no-file-in-this-repository"
# Even in plain text, SARIF reads `[text](target)` as a link and `{0}` as a placeholder.
_LINK_MARK = re.compile(r"[\\\[\]]")


def document(
    notices: Sequence[Notice], rules: Sequence[Rule], failed: Collection[str]
) -> dict[str, Any]:
    """`failed` names the rules that raised."""
    positions = {rule.name: at for at, rule in enumerate(rules)}
    driver = {"name": "handspan", "version": __version__, "rules": list(map(_rule, rules))}
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": not failed}],
        "results": [_result(notice, positions.get(notice.rule, -1)) for notice in notices],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: Rule) -> dict[str, Any]:
    summary, page = rule.summary or rule.name, rule.page or rule.name
    return {
        "id": rule.name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": page, "markdown": page},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
    }


def _result(notice: Notice, rule_index: int) -> dict[str, Any]:
    uri = quote(notice.file or _NO_FILE, errors="replace")
    place = {
        "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": notice.line or 1},
    }
    text = _LINK_MARK.sub(r"\\\g<0>", f"{notice.subject}: " + "\n".join(notice.lines))
    return {
        "ruleId": notice.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[notice.severity],
        "message": {"text": text.replace("{", "{{").replace("}", "}}")},
        "locations": [{"physicalLocation": place}],
        # Code scanning reads only the second, which ends with the number of an occurrence.
        "partialFingerprints": {
            "handspanFault/v1": notice.fingerprint,
            "primaryLocationLineHash": f"{notice.fingerprint}:1",
        },
    }
