"""What is the same for every call of one agent."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass, replace
from typing import Any

from handspan.model import options
from handspan.model.records import Contract, Kind

_UNINFORMATIVE = (None, type(None), str, dict, list, object, Any, inspect.Signature.empty)


@dataclass(eq=False)
class Site:
    agent: str
    source: str | None = None
    declared: Contract = Contract()  # noqa: RUF009 (frozen)
    returns: Any = None
    """A type or a JSON Schema."""
    function: Any = None
    """Whose return annotation stands in for `returns`."""
    kind: Kind = "call"
    framework: str | None = None

    @functools.cached_property
    def contract(self) -> Contract:
        """With `returns` as JSON Schema. For the worker to ask, since Pydantic is slow to load."""
        try:
            schema = schema_of(self.result_type)
        except Exception:
            return self.declared  # A name that is only there for type checkers, or no data type.
        return replace(self.declared, returns=schema) if schema else self.declared

    @functools.cached_property
    def result_type(self) -> Any:
        if self.returns is not None or self.function is None:
            return self.returns
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            return None
        annotation = self.function.__annotations__.get("return", Any)
        if isinstance(annotation, str):
            # Only this one: `get_type_hints` fails if any parameter's annotation does.
            annotation = eval(annotation, self.function.__globals__)
        return {"type": "null"} if annotation is None else annotation


def schema_of(returns: Any) -> str | None:
    if isinstance(returns, dict):
        return options.schema(returns, "returns")
    if any(returns is plain for plain in _UNINFORMATIVE):
        return None
    return _schema_of_class(returns) if isinstance(returns, type) else _schema_of_type(returns)


def _schema_of_type(returns: Any) -> str:
    from pydantic import TypeAdapter
    from pydantic.json_schema import GenerateJsonSchema

    class Quiet(GenerateJsonSchema):
        def emit_warning(self, kind: Any, detail: str) -> None:
            """A warning about our schema must not reach the program."""

    schema = TypeAdapter(_for_pydantic(returns)).json_schema(schema_generator=Quiet)
    return options.schema(schema, "returns")


# A block, or an SDK's agent, is a new site each time, and a schema takes a millisecond.
_schema_of_class = functools.lru_cache(maxsize=256)(_schema_of_type)


def _for_pydantic(returns: Any) -> Any:
    """Before Python 3.12, Pydantic only takes the TypedDict of typing_extensions."""
    import typing

    import typing_extensions

    if not typing.is_typeddict(returns):
        return returns
    hints = typing.get_type_hints(returns)
    optional: Any = typing.NotRequired
    members = {
        name: optional[_for_pydantic(hint)]
        if name in returns.__optional_keys__
        else _for_pydantic(hint)
        for name, hint in hints.items()
    }
    remake: Any = typing_extensions.TypedDict
    return remake(returns.__name__, members)
