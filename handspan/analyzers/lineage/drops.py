"""Values that never reached an agent, where that agent shows that it needed them.

Most values are rightly left out, so absence alone is never enough. Signs are weighed: how surely
the value was meant to be used, and what the agent did without it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from handspan.analyzers.engine.rule import quoted
from handspan.analyzers.engine.run_view import RunView
from handspan.analyzers.lineage.blame import blame
from handspan.analyzers.lineage.conduct import FALLBACK, Conduct
from handspan.analyzers.lineage.faults import Drop
from handspan.analyzers.lineage.graph import Graph, Party, Passage, Value
from handspan.analyzers.lineage.likeness import (
    affinity,
    are_alike,
    group,
    is_a_label,
    is_called_a_code,
    is_standard,
    same_frame,
    shape,
)
from handspan.analyzers.lineage.weights import (
    LIKELY,
    MADE_UP_DAY,
    SEVERAL_AGENTS,
    SURE,
    TOOK_THE_LATEST,
    UNSEEN,
    present,
    weigh,
)
from handspan.payloads.search.mentions import NUMERIC, Mention, stems

_VALUES = 40
"""Of one text. A text with more is a list or a page of data, and is about none of them."""
_TEXTS = 12
_AT = ("at", "by", "till", "until", "las", "as", "às")
_SET_ASIDE = re.compile(
    r"\b(?:not|ignore|old|was|were|last (?:time|year|month)|previous\w*|instead of|used to|wrong"
    r"|leave|pinned at|don'?t \w+|never|except|e\.g\.|example|like|out of|não|antig[oa])\b"
    r"[^,.]{0,16}\Z",
    re.I,
)
_CORRECTED = re.compile(
    r"[^.]{0,25}\b(?:sorry|wait|i mean|actually|scratch that|make that|oops|quer dizer|digo"
    r"|perdón)\b[^.]{0,20}\d|[^.]{0,25}\b(?:alone|untouched)\b|\W{0,2}\(?or \S*\d",
    re.I,
)
_CONTRASTED = re.compile(
    r"[^.]{0,40}\b(?:not|now|this time|instead|new|não|no el|no la|ahora|agora)\b", re.I
)
_INSISTED = re.compile(
    r"\b(?:must|needs?|has to|have to|use|exactly|make sure|send|put|quote|should|want|only|not the"
    r"|precis\w+|tem que|têm que|use[mn]?|usa|tiene que|necesit\w+|deb\w+|mand\w+|envi\w+)\b",
    re.I,
)
_PAST = re.compile(
    r"\b(?:was|were|had|did|ago|last|since|paid|bought|btw|by the way|fyi|anyway|if (?:that|it)"
    r"|era|foi|fue|pasado|passado|desde)\b",
    re.I,
)


class Suspicion(NamedTuple):
    value: Mention
    reader: Party
    signs: list[str]
    why: str
    rival: Mention | None = None
    passage: str | None = None


def dropped(
    graph: Graph, unsourced: Collection[Hashable], changed: Collection[Hashable], known: set[str]
) -> Iterator[Drop]:
    """At most one for each agent and each value, the surest first.

    What the agents with an id in `known` lack has been found already.
    """
    likeliest = {
        it.value.key: it
        for it in sorted(
            suspicions(graph, unsourced, changed), key=lambda s: weigh("needed", s.signs)
        )
    }
    weighed = [(weigh("dropped", it.signs), it) for it in likeliest.values()]
    told: set[Hashable] = {graph.parties[boundary_id] for boundary_id in known}
    for weight, it in sorted(weighed, key=lambda pair: -pair[0]):
        if weight < LIKELY:
            return
        if told.isdisjoint((it.reader, it.value.key)):
            told.update((it.reader, it.value.key))
            if loss := blame(graph.run, Value.mentioned(it.value), it.reader.boundary):
                why, reader = f"{it.reader.name} then {it.why}", it.reader.boundary
                name = it.value.field or it.value.kind
                shown_by = it.rival.passage if it.rival else it.passage
                yield Drop(
                    name, loss, "consequence", why, reader, it.rival, weight >= SURE, shown_by
                )


def suspicions(
    graph: Graph, unsourced: Collection[Hashable], changed: Collection[Hashable]
) -> Iterator[Suspicion]:
    """The keys in `unsourced` were made up, and those in `changed` are accounted for."""
    for origin in _origins(graph):
        later = list(graph.downstream(origin.party, inside=origin.role == "briefing"))
        circle = [origin.party, *later]
        later = circle if origin.role == "briefing" and origin.party.prompt else later
        acting = [graph.run.derived(_conduct, party) for party in later if party.acts]
        values = [v for v in _subjects(origin) if v.key not in changed] if acting else []
        for value in values:
            lacking = [reader for reader in acting if _never_had(reader, value)]
            if not lacking:
                continue
            about = _signs_of_importance(value, origin, circle, values)
            wanted = Value.mentioned(value)
            is_seen = all(r.party.lacks(wanted) or r.party.was_given(wanted) for r in acting)
            topic = set(stems(value.sentence))
            spread = Counter(word for reader in lacking for word in topic & reader.words)
            fits = [sum(1 / spread[word] ** 2 for word in topic & r.words) for r in lacking]
            for reader, fit in zip(lacking, fits, strict=True):
                signs = {
                    "the first to lack it": reader is lacking[0],
                    "the last to lack it": reader is lacking[-1],
                    UNSEEN: not reader.party.has_model,
                    "the last agent": reader.party is later[-1],
                    "it acts": reader.changes_something,
                    "it only reads, and another acts without it": not reader.changes_something
                    and any(other.changes_something for other in lacking),
                    "a later one acts without it": any(
                        other.changes_something for other in lacking[lacking.index(reader) + 1 :]
                    ),
                    "no tool of a later one got it": reader.changes_something
                    and "some tool got it" not in about,
                    "its name says it": value.label(4, 2).intersection(stems(reader.party.name)),
                    "it is briefed by a model": origin.party.has_model and origin.party.children,
                    "it fits though a tool got it": "some tool got it" in about and fit >= 1,
                    "its job names it": value.label(3, 2) & reader.job,
                    "its job fits best": fit == max(fits) > 0,
                    "its job does not fit": fit < 0.3,
                    "it has no tool": reader.party.is_complete and not reader.party.tool_calls,
                }
                for it in _consequences(value, reader, unsourced):
                    # Silence tells nothing if the value may have gone, unseen, to another agent.
                    is_telling = is_seen or "no cue" not in it.signs
                    if is_telling and not (it.rival and it.rival.key in changed):
                        yield it._replace(signs=[*about, *present(signs), *it.signs])


def _conduct(run: RunView, party: Party) -> Conduct:
    return Conduct(party)


def _origins(graph: Graph) -> Iterator[Passage]:
    """The requests, and what agents looked up."""
    parties = graph.parties.values()
    for party in parties if len(parties) > 1 and any(party.acts for party in parties) else ():
        if party.sender is None and _asks_about_a_few(party) and not graph.feeders(party):
            yield party.briefing
        yield from filter(_is_about_a_few, party.tool_results[-_TEXTS:])


def _asks_about_a_few(party: Party) -> bool:
    run = party.graph.run
    return run.settled("about a few", party.boundary, lambda: _is_about_a_few(party.briefing))


def _is_about_a_few(text: Passage) -> bool:
    return len(text.mentions.numerals) <= _VALUES and 0 < len(text.mentions.claims) <= 2 * _VALUES


def _subjects(origin: Passage) -> Iterator[Mention]:
    values = {m.key: m for m in origin.mentions.claims[::-1]}
    party, is_request = origin.party, origin.role == "briefing"
    for value in reversed(values.values()):
        if value.kind == "identifier" and (is_standard(value) or len(value.text) < 4):
            continue
        if is_request and not _CORRECTED.match(value.line, value.end):
            if value.kind != "number" or (value.number > 1 and not _is_an_hour(value)):
                yield value
        elif not is_request and not party.was_given(Value.mentioned(value)):
            reported = party.result.mentions.find(value) if party.result else None
            if reported or value.kind not in NUMERIC:
                yield reported or value


def _is_an_hour(number: Mention) -> bool:
    return number.number <= 24 and number.frame[0] in _AT


def _never_had(reader: Conduct, value: Mention) -> bool:
    party = reader.party
    if not party.lacks(Value.mentioned(value)):
        return False
    return not any(act.mentions.has(value) for act in party.written[-_TEXTS:] if not act.child)


def _signs_of_importance(
    value: Mention, origin: Passage, circle: list[Party], fellows: list[Mention]
) -> list[str]:
    calls = [call for party in circle for call in party.tool_calls[-_TEXTS:]]
    is_used = any(call.mentions.has(value) for call in calls)
    is_request, answer = origin.role == "briefing", origin.party.result
    is_returned = answer is not None and answer.mentions.has(value)
    unused = [v for v in fellows if is_request and not any(c.mentions.has(v) for c in calls)]
    holders = sum(party.was_given(Value.mentioned(value)) for party in circle[1:])
    signs = {
        group(value): True,
        SEVERAL_AGENTS: len(circle) > 2,
        "a long chain": len(circle) > 4,
        "a very long chain": len(circle) > 5,
        "a bare number": value.kind == "number",
        "a long number": value.kind in ("number", "year") and len(value.text) >= 4,
        "a number that names something": is_a_label(value),
        "a percentage": value.kind == "percentage",
        "an amount": value.kind == "amount",
        "a time": value.kind == "time",
        "an identifier": value.kind == "identifier",
        "the only one that no tool got": is_request and not is_used and len(unused) == 1,
        "many that no tool got": is_request and len(unused) > 3,
        "handed on for a while": not is_used and holders > 1,
        "an agent chose it": not is_request and is_returned and "**" in value.before[-3:],
        "looked up, reported and never used": not is_request
        and is_returned
        and not is_used
        and not holders,
        "an agent worked with it": any(_works_with(party, value) for party in circle[1:]),
        "looked up": not is_request,
        "looked up and not reported": not is_request and not is_returned,
        "in the last answer": is_request and is_returned and origin.party.children,
        "some tool got it": is_used,
        "no tool got it": calls and not is_used,
        "no agent got it": not holders,
        "contrasted": _CONTRASTED.match(value.after),
        "one agent got it": holders == 1,
        "set aside": _SET_ASIDE.search(value.before),
        "insisted on": is_request and _INSISTED.search(value.sentence),
        "of the past": is_request and _PAST.search(value.before[-50:] + value.after[:25]),
        "a small number": value.kind == "number" and value.number < 10,
        "an address, path or link": value.kind in ("address", "path", "url", "email"),
        "called a code": is_called_a_code(value),
        "said more than once": sum(m.key == value.key for m in origin.mentions.claims) > 1,
        "its like reached tools": any(
            call.mentions.has(other)
            for other in fellows
            if other.kind == value.kind and other is not value
            for call in calls
        ),
        "something follows from it": any(
            value.text.strip("$£€ ") in p.result.mentions.text for p in circle[1:] if p.result
        ),
        "one of several": sum(other.kind == value.kind for other in fellows) > 1,
    }
    return present(signs)


def _works_with(party: Party, value: Mention) -> bool:
    """Whether it stands in a sentence of the result beside a figure that the agent arrived at."""
    text = party.result.mentions if party.result else None
    if not text or value.kind not in NUMERIC or not (own := text.find(value)):
        return False
    beside = (m for m in text.claims if m.line is own.line and m.kind in NUMERIC)
    return any(not party.was_given(Value.mentioned(m)) for m in beside)


def _consequences(
    value: Mention, reader: Conduct, unsourced: Collection[Hashable]
) -> Iterator[Suspicion]:
    label, party = value.label(4, 2), reader.party
    lack = max(reader.lacks, key=lambda cue: len(cue.about & label), default=None)
    fallback = max(reader.fallbacks, key=lambda cue: len(cue.about & label), default=None)
    argument = next((cue for cue in reader.own_arguments[::-1] if cue.about & label), None)
    shown = {
        "it says that it lacks something": lack and lack.is_said,
        "it lacks something so called": lack and lack.about & label,
        "it lacks just that": lack and len(lack.about & label) > 1,
        "it falls back": fallback,
        "it says that it falls back": any(cue.is_said for cue in reader.fallbacks),
        "it falls back for something so called": fallback and fallback.about & label,
        "it says that it chose": reader.choices,
        "it chose something so called": any(cue.about & label for cue in reader.choices),
        "its task speaks of that": value.label(3, 1) & reader.task_words,
        "its task speaks of just that": value.label(1, 0) & reader.task_words,
        "its tool says that it falls back": any(not cue.is_said for cue in reader.fallbacks),
        "it speaks of that": label & reader.own_words,
        "it speaks of just that": value.label(1, 1) & reader.own_words,
        "it fills a field so called": argument,
        "it was given one like it": any(
            m.kind == value.kind and _rivalry(value, m) is not None
            for p in party.given[:_TEXTS]
            if p.role != "instructions" and not p.mentions.is_data
            for m in p.mentions.claims
        ),
    }
    common = present(shown)
    named = value.label(1, 0) if group(value) == "exact value" else frozenset()
    if latest := next((cue for cue in reader.latest if cue.about & named), None):
        signs = [*common, "no rival", TOOK_THE_LATEST]
        yield Suspicion(value, party, signs, latest.clause, None, latest.passage)
    if argument:
        signs = ["no rival", "only a field so called"]
        yield Suspicion(value, party, [*common, *signs], argument.clause, None, argument.passage)
    if cue := (lack if lack and (lack.about & label or not fallback) else fallback):
        yield Suspicion(value, party, [*common, "no rival"], cue.clause, None, cue.passage)
    elif party.tool_calls and value.kind != "number":
        why = f"called {party.tool_calls[-1].tool} without it"
        yield Suspicion(value, party, [*common, "no rival", "no cue"], why)
    for rival, place in reader.own_values:
        if rival.key == value.key or (alike := _rivalry(value, rival)) is None:
            continue
        fit, is_argument = affinity(value, rival), place.role == "tool call"
        if value.kind == "number" and not fit and not same_frame(value, rival):
            continue  # Any two bare numbers are alike.
        of_rival = {
            "a rival that it looked up": any(
                p.mentions.has(rival) for p in party.tool_results[-_TEXTS:] if p.at < place.at
            ),
            MADE_UP_DAY: is_argument
            and rival.key in unsourced
            and len({value.year, rival.year, None}) == 3,
            "a rival from nowhere": rival.key in unsourced,
            "a rival in a tool call": is_argument,
            "a made-up rival in a tool call": is_argument
            and rival.key in unsourced
            and value.kind not in NUMERIC,
            "a rival from its instructions": any(
                p.role == "instructions" and p.mentions.has_exactly(rival) for p in party.given
            ),
            "a rival called by nothing alike": fit == 0,
            "a rival of the same unit": value.unit and value.unit == rival.unit,
            "a rival called alike": fit >= 0.4,
            "a rival called much alike": fit >= 1,
            "a rival of the same size": value.kind in NUMERIC
            and value.number / 3 <= rival.number <= value.number * 3,
            "a rival that is a fallback": FALLBACK.search(rival.sentence),
        }
        why = f"used {quoted(rival.text)}{f' in {place.tool}' * is_argument}"
        yield Suspicion(
            value,
            party,
            [*common, *alike, *same_frame(value, rival), *present(of_rival)],
            why,
            rival,
        )


def _rivalry(value: Mention, rival: Mention) -> list[str] | None:
    """How plainly one stands where the other should. None if it cannot."""
    if not are_alike(value, rival):
        return None
    if value.kind == "identifier":
        is_same_series = value.text[:2] == rival.text[:2]
        if shape(value) != shape(rival):
            return ["a rival of the same series"] if is_same_series else None
        return [
            "a rival of the same form",
            *present({"a rival of the same series": is_same_series}),
        ]
    if group(value) == "exact value":
        is_other_file = value.kind == "path" and value.text[-3:] != rival.text[-3:]
        return present({"a rival of the same rare kind": not is_other_file})
    return present({"a rival in another unit": value.unit != rival.unit})
