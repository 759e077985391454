"""Settings: an argument beats the environment, which beats the file, which beats the default."""

from __future__ import annotations

import os
import tomllib  # Not at first use: a signal handler's traced call would find it half imported.
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from handspan.config import options
from handspan.config.charset import sniff_charset
from handspan.config.own_prices import OwnPrice, own_prices
from handspan.config.server import Server, state_folder
from handspan.model.errors import SettingsError
from handspan.model.records import Contract

Capture = Literal["full", "structure"]

DEFAULT_ENCODING = "o200k_base"
NEAR_LIMIT_TOKENS = 1000
"""The token count from which reports shade a payload as near the limit."""

INVOCATION_VARIABLE = "HANDSPAN_INVOCATION"
"""Set by `handspan run`, to find the runs of the program that it started."""

_CHECKS: dict[str, options.Check] = {
    "store": options.store,
    "spool": options.path,
    "label": options.text,
    "capture": options.choice("full", "structure"),
    "disabled": options.switch,
    "encoding": options.choice("o200k_base", "cl100k_base", "p50k_base", "r50k_base"),
    "otlp_endpoint": options.url,
    "export_content": options.switch,
    "exit_hooks": options.switch,
    "budget": options.positive,
    "check_workers": options.count,
    "select": options.names,
    "ignore": options.names,
    "thresholds": options.thresholds,
    "agents": options.agents,
    "agent_spans": options.names,
    "prices": own_prices,
}
_VARIABLES = {
    "HANDSPAN_STORE": "store",
    "HANDSPAN_SPOOL": "spool",
    "HANDSPAN_LABEL": "label",
    "HANDSPAN_CAPTURE": "capture",
    "HANDSPAN_DISABLED": "disabled",
    "HANDSPAN_EXPORT_CONTENT": "export_content",
    "HANDSPAN_EXIT_HOOKS": "exit_hooks",
    "HANDSPAN_CHECK_WORKERS": "check_workers",
}
# Match case-insensitively on Linux too, as Windows and macOS do: the file may forbid capture.
# The usual spellings are tried, since listing every folder above us could take seconds.
_NAMES: tuple[str, ...] = ("handspan.toml", "Handspan.toml", "handspan.TOML", "HANDSPAN.TOML")
_NAMES += ("pyproject.toml", "Pyproject.toml", "pyproject.TOML", "PYPROJECT.TOML")


@dataclass(frozen=True, slots=True)
class Settings:
    store: Path = Path(".handspan")
    """Always a local folder. With a `server`, it holds only that server's spool and notes."""
    label: str | None = None
    capture: Capture = "full"
    disabled: bool = False
    encoding: str = DEFAULT_ENCODING
    otlp_endpoint: str | None = None
    export_content: bool = False
    exit_hooks: bool = True
    budget: int = 2000
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    thresholds: Mapping[str, int] = field(default_factory=dict)
    agents: Mapping[str, Contract] = field(default_factory=dict)
    agent_spans: tuple[str, ...] = ()
    server: Server | None = None
    prices: tuple[OwnPrice, ...] = ()
    check_workers: int | None = None

    @property
    def where(self) -> str:
        """The store's folder or address, without a password, for messages."""
        return str(self.server or self.store)

    def contract_for(self, agent: str, declared: Contract) -> Contract:
        """Returns the contract that the code declared, filled in from the settings file."""
        # By exact name: a function `billing` often wraps an SDK's agent `Billing`, and a traced
        # process cannot tell whether the other one is yet to come.
        return declared.over(self.agents.get(agent))

    def budget_for(self, contract: Contract) -> int:
        return contract.budget or self.budget


def load_settings(**arguments: Any) -> Settings:
    """Returns the settings, or raises `SettingsError` at the first bad value.

    None means not given.
    """
    settings, problems = read_settings(**arguments)
    if problems:
        raise problems[0]
    return settings


def read_settings(
    here: Path | None = None, /, **arguments: Any
) -> tuple[Settings, list[SettingsError]]:
    """Returns the valid settings, and what is wrong with the rest. Only a bad argument raises."""
    given = {
        name: _CHECKS[name](value, name) for name, value in arguments.items() if value is not None
    }
    problems: list[SettingsError] = []
    here = here or Path.cwd()
    values = _from_file(here, problems)
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT", "").strip():
        values.pop("otlp_endpoint", None)
    for variable, name in _VARIABLES.items():
        if (value := os.environ.get(variable, "").strip()) and name not in given:
            values |= _checked([(name, value, variable)], problems)
    values |= given
    spool = values.pop("spool", None)
    if isinstance(server := values.get("store"), Server):
        values |= {"server": server, "store": (spool or state_folder()) / server.folder_name}
    settings = Settings(**values)
    return replace(settings, store=here / settings.store), problems


def _checked(
    entries: Iterable[tuple[str, Any, str]], problems: list[SettingsError]
) -> dict[str, Any]:
    values = {}
    for name, value, where in entries:
        try:
            values[name] = options.known(name, _CHECKS, where)(value, where)
        except SettingsError as problem:
            problems.append(problem)
        except (RecursionError, ValueError):
            # repr() of the value raised while its error message was being built.
            problems.append(
                SettingsError(f"{where} is nested too deeply, or has too long a number.")
            )
    return values


def _from_file(here: Path, problems: list[SettingsError]) -> dict[str, Any]:
    try:
        path, table = nearest_table(here)
    except SettingsError as problem:
        problems.append(problem)
        return {}
    values = _checked(((k, v, f"{path}: {k}") for k, v in table.items()), problems)
    for name in ("store", "spool"):
        if isinstance(values.get(name), Path):
            values[name] = path.parent / values[name]
    return values


def nearest_table(here: Path) -> tuple[Path, dict[str, Any]]:
    """The file and its settings, unchecked. Raises `SettingsError` if it cannot be read."""
    for folder in (here, *here.parents):
        for name in _NAMES:
            found = os.path.join(folder, name)  # noqa: PTH118
            if os.path.isfile(found) and (table := _table_in(Path(found))) is not None:  # noqa: PTH113
                return Path(found), table
    return here, {}


def _table_in(path: Path) -> dict[str, Any] | None:
    own_file = path.stem.lower() == "handspan"
    document = _parsed(path, own_file)
    tables: list[dict[str, Any]] = [
        table for tool in _taken(document, "tool") for table in _taken(tool, "handspan")
    ]
    if len(tables) > 1:
        raise SettingsError(f"{path} has tool.handspan twice, in different letter case.")
    if tables and not isinstance(tables[0], dict):
        raise SettingsError(f"{path}: tool.handspan must be a table.")
    if not tables and any(isinstance(table, dict) for table in _taken(document, "handspan")):
        remedy = "Remove that line." if own_file else "Call it [tool.handspan]."
        raise SettingsError(f"{path}: a table called [handspan] is not read.", remedy)
    if not own_file:
        return tables[0] if tables else None
    if not tables:
        return document
    return {key: value for key, value in document.items() if key.lower() != "tool"} | tables[0]


def _taken(table: Any, name: str) -> list[Any]:
    """Returns a table's values under that name, in any letter case."""
    items = table.items() if isinstance(table, dict) else ()
    return [value for key, value in items if key.lower() == name]


def _parsed(path: Path, own_file: bool) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
        charset = sniff_charset(raw)
        # Another project's pyproject.toml is not ours to parse, or to complain of.
        if not own_file and "handspan" not in raw.decode(charset, "replace").lower():
            return {}
        return tomllib.loads(raw.decode(charset).replace("\r\n", "\n").replace("\r", "\n"))
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 or UTF-16 text.", "Save it as UTF-8.") from None
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise SettingsError(f"{path} is nested too deeply.") from None
