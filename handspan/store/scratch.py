"""Adding up figures that no store keeps, such as those worked out under another budget."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from handspan.store.figure_sums import Among, FigureSums
from handspan.store.figures import RunFigures
from handspan.store.opening import open_store

_RUNS_PER_WRITE = 2000


@contextmanager
def scratch_sums(figures: Iterable[RunFigures], among: Among) -> Iterator[FigureSums]:
    """They go into a temporary store, which is removed afterwards."""
    with TemporaryDirectory() as folder, open_store(Path(folder), create=True) as store:
        rows = iter(figures)
        while some := list(islice(rows, _RUNS_PER_WRITE)):
            store.keep_findings([row["run_id"] for row in some], [], figures=some)
        yield store.figure_sums(among)
