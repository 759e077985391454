"""What a command does once, and thousands of commands in one test process need not repeat."""

import functools
import gc
import os
import sys

import pytest
import typer.main

from handspan.store.duck import connection
from tests.engine import Engine

ABOUT_THE_STORE = ("tests/api/", "tests/failures/", "tests/receiver/", "tests/store/")


def pytest_configure():
    # Container images often forbid bytecode, and then every subprocess compiles the package anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The SDKs are many objects that live to the end, so the collector is told to skip them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def commands_built_once():
    """typer reads every command's signature at each call, which takes longer than most commands."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_command", functools.cache(typer.main.get_command))
        yield


@pytest.fixture(scope="session")
def duckdb_engine(tmp_path_factory):
    return Engine(tmp_path_factory.mktemp("engine"))


@pytest.fixture(autouse=True)
def duckdb_connect(request, monkeypatch):
    """Opens DuckDB files in the shared engine, unless opening them is the test's subject."""
    if request.node.nodeid.startswith(ABOUT_THE_STORE):
        return connection.connect
    shared = request.getfixturevalue("duckdb_engine").connect
    monkeypatch.setattr(connection, "connect", shared)
    return shared
