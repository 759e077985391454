"""Whatever is done to a spool, each line that is still whole is kept once, and the rest counted."""

import itertools

from hypothesis import example, given, settings
from hypothesis import strategies as st

from handspan.config import limits
from handspan.spool import spoolfile
from handspan.store import Loaded, open_store
from handspan.store.ingest import Ingest
from tests.caps import capped
from tests.failures.programs import SPOOL, STORE
from tests.store.samples import ingest, line, spool

LENGTH = len(line(1))
places = st.integers(1, LENGTH - 3)
harms = st.one_of(
    st.just(("whole",)),
    st.just(("whole",)),
    st.tuples(st.just("cut"), places),
    st.tuples(st.just("headless"), places),
    st.tuples(st.just("garbled"), places, st.sampled_from([b"\0" * 64, b"\xff\xfe", b"\x01{["])),
)


def harmed(text, harm):
    match harm:
        case ("cut", at):
            return text[:at] + b"\n"
        case ("headless", at):
            return text[at:]
        case ("garbled", at, junk):
            return text[:at] + junk + text[at:]
    return text


def test_the_whole_lines_of_any_torn_spool_are_kept_and_the_others_counted(cli):
    numbers, kept, damaged = itertools.count(1), [], []

    @settings(max_examples=10)
    @given(st.lists(st.tuples(st.lists(harms, min_size=1), st.booleans()), min_size=1, max_size=4))
    @example([([("cut", at), ("whole",)], False) for at in range(1, LENGTH - 3, 7)])
    def recovers(files):
        earlier = len(kept), len(damaged)
        for file_harms, lacks_newline in files:
            text = b""
            for harm, number in zip(file_harms, numbers, strict=False):
                text += harmed(line(number), harm)
                (kept if harm == ("whole",) else damaged).append((f"{number:016x}",))
            spool(STORE, text[:-1] if lacks_newline else text)
        with open_store(STORE) as store:
            assert store.ingested == Loaded(len(kept) - earlier[0], 0, len(damaged) - earlier[1])
            assert store.select("SELECT boundary_id FROM boundaries ORDER BY 1").rows == kept
        assert list(SPOOL.iterdir()) == []

    recovers()
    assert f"{len(damaged):,} damaged lines skipped in all" in cli("doctor").out


class Notebook:
    """A destination that may fail before or after it commits."""

    def __init__(self):
        self.text, self.reached, self.fails = b"", {}, None

    def offsets(self):
        return dict(self.reached)

    def load(self, spans, damaged, offsets):
        assert not damaged
        lines = b"".join(map(spoolfile.encode, spans))
        if self.fails != "before":
            self.text, self.reached = self.text + lines, self.reached | offsets
        if self.fails:
            raise InterruptedError
        return Loaded()

    def forget(self, names):
        self.reached = {name: at for name, at in self.reached.items() if name not in names}


@given(st.lists(st.tuples(st.integers(0, 2 * LENGTH), st.sampled_from([None, "before", "after"]))))
def test_however_a_writer_and_failing_ingests_take_turns_each_line_is_loaded_once(turns):
    text, notebook, written = b"".join(map(line, range(1, 9))), Notebook(), 0
    path = spool(STORE, b"")
    with path.open("ab", buffering=0) as writer:
        assert spoolfile.try_lock(writer.fileno())
        for size, notebook.fails in turns:
            written += writer.write(text[written : written + size])
            try:
                Ingest(SPOOL, notebook).run()
            except InterruptedError:
                assert notebook.fails
        writer.write(text[written:])
    notebook.fails = None
    Ingest(SPOOL, notebook).run()
    assert (notebook.text, notebook.reached, path.exists()) == (text, {}, False)


def test_a_vast_hole_in_a_file_is_one_damaged_line_and_is_never_held_in_memory():
    """A power cut can leave a file its length, and zeros for its content."""
    with spool(STORE, line(1)).open("r+b") as file:
        file.seek(200 * limits.MIB)
        file.write(b"\n" + line(2))
    assert capped(lambda: ingest(STORE), memory_mib=190) == Loaded(new=2, damaged=1)


def test_what_is_no_file_does_not_keep_the_rest_from_being_read():
    spool(STORE, line(1))
    (SPOOL / "1-folder.v1.jsonl").mkdir()
    (SPOOL / "2-gone.v1.jsonl").symlink_to("nowhere")
    assert ingest(STORE) == Loaded(new=1)
