"""Which tests `make check` leaves out: those marked `slow`.

A fixture that starts a process, a browser, a server or an SDK requests `slow`, which marks every
test that uses it. A test that is slow by itself takes `pytest.mark.slow`.

Those that drive a browser, an SDK's adapter or ClickHouse, and the tests of failures, accuracy,
packaging and the tutorial, are also `slowest`. `make test` leaves them out.
"""

import pytest

_SLOWEST_FILES = {
    "integrations",
    "failures",
    "test_accuracy.py",
    "test_tutorial.py",
    "test_packaging.py",
}


@pytest.fixture(scope="session")
def slow():
    """Requested by a fixture to mark the tests that use it."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "slow" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        needs_clickhouse = "engine" in item.fixturenames or "[clickhouse" in item.name
        if needs_clickhouse:
            item.add_marker(pytest.mark.clickhouse)
        is_of_a_slow_subject = {item.path.parent.name, item.path.name} & _SLOWEST_FILES
        if is_of_a_slow_subject or needs_clickhouse or "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slowest)
