"""Which runs need checking, and what may be kept of a check made with the store released.

Meanwhile another process may have added to a run, pruned it, checked it, or changed the rules.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from handspan.store.duck import queries
from handspan.store.duck.connection import Held
from handspan.store.duck.loading import transaction
from handspan.store.protocol import RunSize

_RULES_STATE = "rules"
_UNCHECKS = {"habits": queries.UNCHECK_AGENTS, "hops": queries.UNCHECK_UNMET}
"""By the stored names of the field profiles and of the habits."""


class Standing(NamedTuple):
    current: list[str]
    """Runs that are as they were when they were claimed."""
    changed: list[str]
    """Runs that were written to, and that nobody has checked since."""


class LocalChecks:
    step = 4_000_000
    """Large, since each step opens and closes the file."""

    def __init__(self, held: Held) -> None:
        self._held = held
        self._revisions: dict[str, str] = {}
        self._rules: str | None = None
        self._usual: dict[str, Mapping[str, Any]] = {}
        self.is_contested = False
        """Another process checks by other rules. The store is then held, or neither would end."""

    def unchecked_runs(
        self, rules: str, profiles: Mapping[str, Mapping[str, str]], habits: Mapping[str, str]
    ) -> list[str]:
        connection = self._held.connection
        if self._state(_RULES_STATE) != rules:
            self.is_contested |= self._rules == rules
            self._impose(rules)
        self._rules, self._usual = rules, {"habits": profiles, "hops": habits}
        for state, ours in self._usual.items():
            if changed := self._differing(state):
                with transaction(connection):
                    connection.execute(_UNCHECKS[state], {"keys": changed, "runs": None})
                    self._note(state, to_json(ours).decode())
        return [run_id for (run_id,) in connection.execute(queries.UNCHECKED).fetchall()]

    def claim(self, sizes: Sequence[RunSize]) -> tuple[list[RunSize], list[RunSize]]:
        """Nothing is written, so two processes may judge one run. The later finds it checked."""
        rows = self._unchecked([size.run_id for size in sizes])
        self._revisions.update((row[0], row[-1]) for row in rows)
        return [RunSize(*row[:-1]) for row in rows], []

    def close(self) -> None:
        self._revisions.clear()

    def standing(self, run_ids: Sequence[str]) -> Standing:
        """Ends their claims. The findings of a run that is in neither list must not be kept."""
        claimed = {id_: self._revisions.pop(id_) for id_ in run_ids if id_ in self._revisions}
        if claimed and self._rules and self._state(_RULES_STATE) != self._rules:
            self.is_contested = True
            self._impose(self._rules)
        now = {row[0]: row[-1] for row in self._unchecked(list(claimed))} if claimed else {}
        return Standing(
            [id_ for id_ in run_ids if now.get(id_) == claimed.get(id_)],
            [id_ for id_, revision in now.items() if revision != claimed[id_]],
        )

    def mark_checked(self, run_ids: Sequence[str]) -> None:
        """All but those that touch a profile or habit which another process has since changed."""
        runs = to_json(run_ids).decode()
        self._held.connection.execute(queries.MARK_CHECKED, {"runs": runs})
        for state in self._usual:
            if changed := self._differing(state):
                self._held.connection.execute(_UNCHECKS[state], {"keys": changed, "runs": runs})

    def _impose(self, rules: str) -> None:
        with transaction(self._held.connection):
            self._held.connection.execute(queries.UNCHECK_ALL)
            self._note(_RULES_STATE, rules)

    def _unchecked(self, run_ids: list[str]) -> list[tuple[Any, ...]]:
        given = {"runs": to_json(run_ids).decode()}
        return self._held.connection.execute(queries.UNCHECKED_SIZES, given).fetchall()

    def _differing(self, state: str) -> str | None:
        """The keys under which the store has something else than we do, as JSON."""
        ours, theirs = self._usual[state], from_json(self._state(state) or "{}")
        changed = [key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key)]
        return to_json(changed).decode() if changed else None

    def _note(self, state: str, value: str) -> None:
        self._held.connection.execute(queries.FORGET_STATE, [state])
        self._held.connection.execute(queries.NOTE_STATE, [state, value])

    def _state(self, name: str) -> str | None:
        rows = self._held.connection.execute(queries.STATE, [name]).fetchall()
        return str(rows[0][0]) if rows else None
