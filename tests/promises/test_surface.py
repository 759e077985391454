"""A program written against one release keeps working in the next.

Each file of `pinned/` lists one part of the public surface. Lines are added, and never removed.
"""

from pathlib import Path

import pytest

from tests.dashboards.serving import serving
from tests.promises import surface
from tests.promises.stores import ARCHIVES, unpack

PINNED = Path(__file__).parent / "pinned"


def assert_pinned(part, lines):
    today, promised = set(lines), set((PINNED / f"{part}.txt").read_text("utf-8").splitlines())
    assert not (gone := promised - today), "Users depend on these:\n" + "\n".join(sorted(gone))
    assert not (new := today - promised), f"Add to pinned/{part}.txt:\n" + "\n".join(sorted(new))


@pytest.mark.parametrize("part", ["python", "configuration", "rules"])
def test_names_and_arguments(part):
    assert_pinned(part, getattr(surface, part)())


def test_commands_and_flags(cli):
    assert_pinned("commands", surface.commands(cli))


def test_what_is_read_from_a_store(cli):
    rows = unpack(ARCHIVES[-1])
    assert_pinned("views", surface.views(cli))
    assert_pinned("json", surface.printed_json(cli))
    with serving() as server:
        assert_pinned("served", surface.served(server, rows["runs"][0]["run_id"]))


def test_span_attributes(traced, cli):
    assert_pinned("attributes", surface.attributes(cli))
