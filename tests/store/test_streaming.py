"""The receiver's loader follows a stream of spans, and makes way for whoever waits."""

from contextlib import ExitStack
from pathlib import Path

from handspan.config import folder
from handspan.store import Loaded, batches, ingest
from handspan.store.waiting import is_awaited, waiting
from tests.store.samples import line, spool

STORE = Path(".handspan")
SPOOL = STORE / folder.SPOOL


class Streaming:
    """A destination during each of whose loads another span arrives, up to the fifth."""

    def __init__(self, after_second=lambda: None):
        self.loads = []
        self._after_second = after_second
        spool(STORE, line(1))

    def offsets(self):
        return {}

    def load(self, spans, damaged, offsets):
        self.loads.append([int(span.span_id, 16) for span in spans])
        if len(self.loads) < 5:
            spool(STORE, line(len(self.loads) + 1))
        if len(self.loads) == 2:
            self._after_second()
        return Loaded(new=len(spans))

    def forget(self, names):
        pass


def test_a_stream_is_followed_until_it_ends_or_somebody_waits(monkeypatch):
    monkeypatch.setattr(ingest, "_STREAM_BYTES", 1)
    monkeypatch.setattr(ingest, "_LINGER_SECONDS", 0.05)

    alone = Streaming()
    assert ingest.Ingest(SPOOL, alone, 60).run() == Loaded(new=5)
    assert alone.loads == [[1], [2], [3], [4], [5]]

    with ExitStack() as stack:
        awaited = Streaming(lambda: stack.enter_context(waiting(SPOOL)))
        ingest.Ingest(SPOOL, awaited, 60).run()
        assert (awaited.loads, is_awaited(SPOOL)) == ([[1], [2], [3]], True)
    assert not is_awaited(SPOOL)


def test_a_command_loads_only_what_was_there(monkeypatch):
    monkeypatch.setattr(ingest, "_STREAM_BYTES", 1)
    assert ingest.Ingest(SPOOL, Streaming()).run() == Loaded(new=1)


def test_stored_traces_are_read_again_a_few_large_ones_at_a_time():
    tokens = {"a": 3e6, "b": 3e6, "c": 9e6, "d": 0, "e": 10}
    assert list(batches.sized_trace_batches(tokens)) == [["a", "b"], ["c"], ["d", "e"]]
