"""Which runs need checking, sharing them out, and keeping their findings.

A checker claims runs, reads their marks, then the server's time, and then their spans. That
time is the version of its findings. So it has seen the write behind each mark that it clears, as
has any later version. It saves findings before it clears marks, so its death loses none.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from pydantic_core import to_json

from handspan.store.clickhouse import queries
from handspan.store.clickhouse.claims import Claims
from handspan.store.clickhouse.connection import Connection
from handspan.store.clickhouse.intent_log import Mark, marks_for, new_token, standing, write_marks
from handspan.store.faults import Dated, rows_to_keep
from handspan.store.figures import RunFigures
from handspan.store.observations import Observations
from handspan.store.protocol import RunSize

_RULES = "rules", ""
_LISTED_CHARS = 8000
"""If the changed agents do not fit in a parameter, every run is marked."""
_NO_PROFILE = "{}"


class _Seen(NamedTuple):
    """A run's marks, and the server's time when they were read."""

    marks: list[Mark]
    version: int


class ServerChecks:
    step = 1_000_000
    """Small, so that checkers end at about the same time."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._claims = Claims(connection)
        self._judged_by: dict[tuple[str, str], str] = {}
        self._seen: dict[str, _Seen] = {}

    def unchecked_runs(
        self, rules: str, profiles: Mapping[str, Mapping[str, str]], habits: Mapping[str, str]
    ) -> list[str]:
        ours = {("habits", agent): to_json(usual).decode() for agent, usual in profiles.items()}
        ours |= {("hops", subject): counts for subject, counts in habits.items()}
        self._judged_by = ours | {_RULES: rules}
        if self._differences():
            # One at a time, or the second would mark again what the first has checked by then.
            with self._claims.alone("rules"):
                self._impose()
        marked = self._noted(standing(self._connection, "run"))
        live = self._connection.rows(queries.LIVE_RUNS, marked) if marked else []
        run_ids = [run_id for (run_id,) in live]
        self.keep_findings(list(marked.difference(run_ids)), [], {}, complete=True)
        random.shuffle(run_ids)  # Receivers take the first few, and should not all want the same.
        return run_ids

    def claim(self, sizes: Sequence[RunSize]) -> tuple[list[RunSize], list[RunSize]]:
        owed = {mark.id for mark in standing(self._connection, "run", (s.run_id for s in sizes))}
        taken = self._claims.take(owed) if owed else set()
        # Another checker may have finished one just before.
        ours = self._noted(standing(self._connection, "run", taken)) if taken else set()
        write_marks(self._connection, clear=self._claims.ending(taken - ours))
        busy = owed - taken
        return [s for s in sizes if s.run_id in ours], [s for s in sizes if s.run_id in busy]

    def close(self) -> None:
        self._claims.close()
        self._seen.clear()

    def keep_findings(
        self,
        run_ids: Sequence[str],
        findings: Sequence[Dated],
        observed: Mapping[str, Observations],
        figures: Sequence[RunFigures] = (),
        *,
        complete: bool,
    ) -> list[str]:
        if not (run_ids or findings):
            return []
        found: dict[str, list[dict[str, object]]] = {run_id: [] for run_id in run_ids}
        for members in rows_to_keep(findings):
            found.setdefault(members.pop("run_id"), []).append(members)
        unseen = _Seen([], 0 if found.keys() <= self._seen.keys() else self._now())
        seen = {run_id: self._seen.get(run_id, unseen) for run_id in found}
        figures_of = {each["run_id"]: each for each in figures}
        rows = (
            {
                **figures_of.get(id_, {}),
                "run_id": id_,
                "found": each,
                "observed": _members(observed, id_),
                "version": seen[id_].version,
            }
            for id_, each in found.items()
        )
        self._connection.insert("internal_findings", rows)
        marks = [mark for run_id in run_ids for mark in seen[run_id].marks]
        owed = self._outdated(run_ids, observed) if complete else run_ids
        write_marks(
            self._connection,
            leave=marks_for("run", owed, early=False),
            clear=[*(mark for mark in marks if not mark.early), *self._claims.ending(run_ids)],
        )
        return [mark.id for mark in marks if mark.early]

    def _noted(self, marks: Sequence[Mark]) -> set[str]:
        """Remembers marks that were just read, and returns their runs."""
        version = self._now() if marks else 0
        seen: dict[str, _Seen] = defaultdict(lambda: _Seen([], version))
        for mark in marks:
            seen[mark.id].marks.append(mark)
        self._seen |= seen
        return set(seen)

    def _now(self) -> int:
        return int(self._connection.rows(queries.NOW)[0][0])

    def _differences(self) -> dict[tuple[str, str], str]:
        """Our rules, profiles and habits, where the store has others."""
        rows = self._connection.rows(queries.JUDGED_BY)
        ours, theirs = self._judged_by, {(topic, name): value for topic, name, value in rows}
        return {
            key: value
            for key in {*ours, *theirs}
            if (value := ours.get(key, _NO_PROFILE)) != theirs.get(key, _NO_PROFILE)
        }

    def _impose(self) -> None:
        """Marks the runs that the differences touch, and then stores ours."""
        changed = self._differences()
        agents, token = _names(changed, "habits"), new_token()
        if _RULES in changed or len(repr(agents)) > _LISTED_CHARS:
            self._connection.run(queries.MARK_ALL, token=token)
        elif agents:
            self._connection.run(queries.MARK_AGENTS, agents=agents, token=token)
        if subjects := _names(changed, "hops"):
            self._connection.run(queries.MARK_UNMET, subjects, token=token)
        self._connection.insert(
            "internal_state",
            ({"topic": topic, "name": name, "value": v} for (topic, name), v in changed.items()),
        )
        # They were early, so that nobody cleared one before the store said what to judge by.
        own = [mark for mark in standing(self._connection, "run") if mark.token == token]
        owed = marks_for("run", (mark.id for mark in own), early=False)
        write_marks(self._connection, leave=owed, clear=own)

    def _outdated(
        self, run_ids: Sequence[str], observed: Mapping[str, Observations]
    ) -> Collection[str]:
        """Those that touch what another checker has changed since we began."""
        changed = self._differences() if self._judged_by else {}
        agents, subjects = _names(changed, "habits"), set(_names(changed, "hops"))
        if _RULES in changed or len(repr(agents)) > _LISTED_CHARS:
            return run_ids
        rows = self._connection.rows(queries.AMONG_AGENTS, run_ids, agents=agents) if agents else []
        return {run_id for (run_id,) in rows} | {
            run_id
            for run_id, observations in observed.items()
            if any(not is_met and name in subjects for name, is_met in observations.items())
        }


def _names(keys: Iterable[tuple[str, str]], topic: str) -> list[str]:
    return [name for own, name in keys if own == topic]


def _members(observed: Mapping[str, Observations], run_id: str) -> list[dict[str, object]]:
    return [{"subject": name, "is_met": met} for name, met in observed.get(run_id, {}).items()]
