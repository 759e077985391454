"""A briefing or result points at context that its reader never had.

## What it finds

Phrases such as "continue where we were", "as we discussed" or "the file from earlier" in the
briefing of an agent that starts afresh; and "see my findings above" in a result that has nothing
above. It knows English, Portuguese and Spanish.

An agent that shares a chat, inherits its sender's conversation or is resumed does have that
context, and so may one whose briefing is long or brings a history along.

## Why it hurts

The sender remembers, and the reader does not. It rarely asks; it invents what was meant.

## The fix

Write each briefing for someone who has just arrived: name the file, quote the decision, give the
ids. With the Claude Agent SDK, a `fork` subagent inherits the conversation. A subagent's last
message is all that its sender gets, so it must hold the findings themselves.
"""

import re
from collections.abc import Iterator
from functools import partial

from handspan.analyzers.engine.rule import Rule, quoted
from handspan.analyzers.engine.run_view import RunView
from handspan.model.records import Boundary, Finding
from handspan.payloads.names import name_words
from handspan.payloads.search.contents import Contents
from handspan.payloads.search.words import normalized

_SHARED_PAST = re.compile(
    r"\b(?:where (?:we|you) (?:were|left off|stopped)"
    r"|(?:as|like|what) (?:we|you and i) (?:just |already )?(?:discussed|agreed|talked about|said)"
    r"|we (?:just )?(?:discussed|talked about|were (?:discussing|talking about|working on))"
    r"|as (?:previously )?(?:discussed|agreed)(?: earlier| before)?(?=[,.;]|$)"
    r"|(?:our|the) (?:earlier|previous|last) (?:conversation|discussion|chat)"
    r"|(?:the|that) \w{2,20} from (?:earlier|before|last time)|same as (?:before|last time)"
    r"|(?:i|you) (?:mentioned|told you|showed you|gave you|found) (?:earlier|before)"
    r"|we (?:came up with|settled on|decided on|agreed on)|like (?:last time|before)(?=[,.;]|$)"
    r"|(?:o|a|el|la) \w{2,20} de antes(?=[,.;]|$)|(?:o mesmo|lo mismo) (?:que|de) antes"
    r"|onde (?:n[oó]s )?(?:paramos|parámos|est[aá]vamos)"
    r"|(?:como|conforme|que) (?:j[aá] )?(?:conversamos|discutimos|combinamos|falamos|combinado)"
    r"|(?:nossa|na|da) conversa anterior"
    r"|d[oó]nde (?:lo dejamos|nos quedamos|est[aá]bamos|quedamos)"
    r"|(?:como|seg[uú]n|que) (?:ya )?(?:lo )?(?:hablamos|acordamos|comentamos|acordado)"
    r"|(?:nuestra|la) conversaci[oó]n anterior)\b"
)
_UPWARD = re.compile(
    r"\b(?:(?:see|per|in) (?:the |my )?(?:\w{2,20} ){0,2}above"
    r"|(?:mentioned|described|listed|shown|noted|provided|given|are|is) "
    r"(?:above(?=[,.;]|$)|earlier)"
    r"|the \w{2,20} above(?=[,.;]|$| (?:is|are|has|covers|shows|explains)\b)"
    r"|the above(?=[,.;]|$)|(?:aforementioned|above-mentioned)"
    r"|(?:my|the) previous (?:message|reply|response)"
    r"|(?:mencionad|descrit|listad|indicad)[oa]s? (?:acima|arriba|anteriormente)"
    r"|(?:veja|ver|v[eé]ase) (?:acima|arriba))\b"
)
_MATERIAL = frozenset({"ticket", "email", "review", "comment", "transcript", "document", "body"})
"""Fields that hold somebody else's words, to be worked on."""
_OPENING_CHARS = 150
_SELF_CONTAINED_CHARS = 1500


def check(run: RunView) -> Iterator[Finding]:
    for boundary in run.boundaries:
        if not run.is_briefed_afresh(boundary):
            continue
        briefed = run.unless_none("dangling", boundary, partial(_briefed, run, boundary))
        if phrase := next(iter(briefed), None):
            yield RULE.finding(
                boundary,
                f"{boundary.agent}'s briefing says {quoted(phrase)}, but it starts afresh, and "
                "never had that context.",
                f"put what that refers to into {boundary.agent}'s briefing.",
                value=phrase,
            )
        elif run.is_handed_on(boundary) and (
            phrase := _dangling(run.result(boundary), is_briefing=False)
        ):
            yield RULE.finding(
                boundary,
                f"{boundary.agent}'s result says {quoted(phrase)}, but {boundary.sender} gets "
                "only this result.",
                f"tell {boundary.agent} that its result must stand alone.",
                value=phrase,
            )


def _briefed(run: RunView, boundary: Boundary) -> Iterator[str]:
    return filter(None, [_dangling(run.briefing(boundary), is_briefing=True)])


def _dangling(contents: Contents | None, *, is_briefing: bool) -> str | None:
    if contents is None or contents.hashed or not contents.whole:
        return None
    lengths = list(map(len, contents.columns.strings))
    size, filled = sum(lengths), contents.columns.filled
    # A long payload, or a history, may well hold what it refers to.
    if size > _SELF_CONTAINED_CHARS or size - max(lengths, default=0) >= _OPENING_CHARS:
        return None
    if sum(len(column.scalars) for column in filled if column.path[-1:] == ("role",)) > 1:
        return None
    phrase_in = contents.texts.remembering(_in_briefing if is_briefing else _in_result)
    phrases = (
        phrase
        for column in filled
        for text in column.scalars
        if isinstance(text, str) and size - len(text) < _OPENING_CHARS
        if (phrase := phrase_in(text)) and _MATERIAL.isdisjoint(name_words(" ".join(column.path)))
    )
    return next(phrases, None)


def _in_briefing(text: str) -> str | None:
    plain = normalized(text)
    match = _SHARED_PAST.search(plain)
    return _unexplained(plain, match) if match else _in_result(text)


def _in_result(text: str) -> str | None:
    plain = normalized(text)
    match = _UPWARD.search(plain)
    has_nothing_above = (
        match and match.start() < _OPENING_CHARS and "\n" not in text[: match.start()]
    )
    return _unexplained(plain, match) if match and has_nothing_above else None


def _unexplained(text: str, match: re.Match[str]) -> str | None:
    before, after = text[: match.start()], text[match.end() :]
    if match[0].endswith("mentioned") and ". " in before:
        return None  # An earlier sentence may be the mention.
    # A phrase in quotation marks is only talked about, and after a colon comes its subject.
    return None if before.count('"') % 2 or after.startswith(":") else match[0]


RULE = Rule("dangling-reference", "warning", check, yields_to=("truncated-result",))
