"""The tracer's one piece of global state, and how the settings and `init` decide it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from opentelemetry import trace

from handspan.model.errors import SettingsError
from handspan.model.server import Server
from handspan.model.settings import Capture, Settings, read_settings
from handspan.model.settings_file import nearest_table
from handspan.model.tokens import load_vocabulary
from handspan.tracer import endings, guard, news, provider, sampling, sandbox, switch
from handspan.tracer.guard import swallow, warn_once
from handspan.tracer.interruptions import pass_on_interruption
from handspan.tracer.pipeline import Pipeline


class Recorder(Pipeline):
    """All that a new span needs, under one set of settings."""

    def __init__(self, settings: Settings, arguments: dict[str, Any], *, may_export: bool) -> None:
        is_given = bool(arguments.get("otlp_endpoint"))
        super().__init__(settings, may_export=may_export, endpoint_is_given=is_given)
        self.arguments = arguments
        """Those given to `init`."""
        self.sampler = sampling.sampler_from_environment()
        self.started_by = sampling.parent_from_environment() if may_export else trace.INVALID_SPAN

    def tracer(self) -> trace.Tracer | None:
        return provider.program_tracer(drain, endings.at_exit) if self._may_export else None


drain = endings.drain
_recorder: Recorder | None = None
_sandbox: sandbox.Sandbox | None = None
"""Kept here too, since a test may clear the environment."""
_began_in: Path | None = None
"""Without `init`, the store lies here, even if the first call is made in a scratch folder."""
with suppress(OSError):
    _began_in = Path.cwd()


def current() -> Recorder | None:
    """None while handspan is switched off."""
    recorder = _recorder or _configure({}, again=False)
    return None if recorder.settings.disabled else recorder


def init(
    *,
    store: str | os.PathLike[str] | None = None,
    capture: Capture | None = None,
    otlp_endpoint: str | None = None,
    export_content: bool | None = None,
    label: str | None = None,
    budget: int | None = None,
    encoding: str | None = None,
    disabled: bool | None = None,
    warm_up: bool = False,
) -> None:
    """Sets where and what to record. Optional, and it may be called again.

    An argument beats the environment, which beats the settings file. A bad argument raises
    `ValueError`; a bad variable or file is warned of, and the program goes on. With
    `warm_up`, the tokenizer is loaded now, so that it cannot pause the program later.
    """
    arguments = dict(locals())
    del arguments["warm_up"]
    settings = _configure(arguments, again=True).settings
    if warm_up and not settings.disabled:
        guard.guarded("load the tokenizer")(load_vocabulary)(settings.encoding)


def flush(timeout: float = 5.0) -> bool:
    """Waits until every finished boundary is on disk and, with OTLP, sent. False if one is not."""
    try:
        return _recorder is None or _recorder.flush(timeout)
    except BaseException as error:
        swallow("flush", error)
        return False


def store() -> Path | Server | None:
    """The store that `init` was given or a test has, if any."""
    if _recorder and (_sandbox or _recorder.arguments.get("store")):
        return _recorder.settings.server or _recorder.settings.store
    return None


@contextmanager
def diverted(test: sandbox.Sandbox) -> Iterator[None]:
    """Sets the recorder aside for one that writes to a test's store alone, whatever `init` says."""
    drain()
    with sandbox.entered(test):
        with endings.lock:
            earlier = _recorder, _sandbox
            arguments = _recorder.arguments if _recorder else {}
            _install(None, test)
        try:
            _configure(arguments, again=True)
            yield
        finally:
            with endings.lock:
                own = _recorder
                _install(*earlier)
            if own:
                own.stop(exiting=False)


def _install(recorder: Recorder | None, test: sandbox.Sandbox | None) -> None:
    global _recorder, _sandbox
    _recorder, _sandbox = recorder, test
    switch.is_off = bool(recorder and recorder.settings.disabled)


def _configure(arguments: dict[str, Any], *, again: bool) -> Recorder:
    with endings.lock:
        if _recorder is not None and not again:
            return _recorder
        if test := _sandbox or sandbox.current():
            own = arguments | {"store": test.store, "disabled": False}
            recorder = Recorder(_settings(test.project, own), arguments, may_export=False)
        else:
            settings = _settings(None if again else _began_in, arguments)
            recorder = Recorder(settings, arguments, may_export=True)
        earlier = _recorder
        _install(recorder, _sandbox)
    try:
        if earlier:
            earlier.stop(exiting=False)
        if not recorder.settings.disabled:
            from handspan.tracer.threads import follow_threads

            follow_threads()
    except BaseException as error:
        swallow("start tracing", error)
    return recorder


def _settings(here: Path | None, arguments: dict[str, Any]) -> Settings:
    try:
        settings, problems = read_settings(here, **arguments)
    except OSError as error:
        swallow("find the working folder, so nothing is recorded", error)
        return Settings(disabled=True)
    for problem in problems:
        if cause := problem.__context__:
            pass_on_interruption(cause)
        # The broken setting or file may be the very one that asks for privacy.
        private = "capture" in str(problem).lower() or str(problem) == _why_unread(here)
        if private and arguments.get("capture") is None:
            settings = replace(settings, capture="structure")
        outcome = "Until it is mended, no text is captured." if private else "It is ignored."
        warn_once(str(problem), f"{problem} {outcome}")
    return settings


def _why_unread(here: Path | None) -> str | None:
    """What keeps the whole settings file from being read, if anything does."""
    try:
        nearest_table(here or Path.cwd())
    except SettingsError as problem:
        return str(problem)
    return None


def note_when_started(topic: str, message: str) -> None:
    """Good news for `handspan doctor`, which is left with the first record."""
    news.waiting.append((topic, message))
    if _recorder and _recorder.has_written:
        news.tell(_recorder.settings.store)


def _note_warning(topic: str, message: str, unquoted: str) -> None:
    if (recorder := _recorder) and not recorder.settings.disabled:
        # An exception's message may quote a payload.
        kept = message if recorder.settings.capture == "full" else unquoted
        news.note(recorder.settings.store, topic, kept)


guard.listeners.append(_note_warning)
