"""What an object holds as data, found without running any of the program's code."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import types
from collections.abc import Callable
from typing import Any

from handspan.model.names import ANY_FIELD
from handspan.model.plain import Opaque
from handspan.tracer.interruptions import pass_on_interruption
from handspan.tracer.places import is_library_class

Reader = Callable[[Any], Any]

_SEARCHED_VALUES = 200
_YIELDS_DATA = ("__next__", "__anext__", "__getitem__", "__await__")
# By name, so that none of these modules is imported just to be compared with.
_BY_NAME: dict[str, Reader] = {
    "datetime.date": lambda moment: moment.isoformat(),
    "datetime.time": lambda moment: moment.isoformat(),
    "numpy.generic": lambda scalar: scalar.item(),
    "sqlite3.Row": dict,
    **dict.fromkeys(
        (
            *("datetime.timedelta", "decimal.Decimal", "fractions.Fraction", "uuid.UUID"),
            *("pathlib.PurePath", "ipaddress._IPAddressBase", "pydantic._BaseUrl"),
            *("pydantic_core.Url", "builtins.complex"),
        ),
        str,
    ),
}
_BY_BASE: tuple[tuple[Any, Reader], ...] = (
    (enum.Enum, lambda member: member._value_),
    (str, str.__str__),
    (int, int.__int__),
    (float, float.__float__),
    (bytes, bytes.__bytes__),
    (dict, lambda mapping: dict(dict.items(mapping))),
    (list, list.copy),
    (tuple, lambda items: list(tuple.__iter__(items))),
    (
        (set, frozenset),
        lambda items: sorted(items, key=lambda item: item if type(item) is str else ""),
    ),
    ((collections.deque, type({}.keys()), type({}.values()), type({}.items())), list),
    ((types.MappingProxyType, collections.ChainMap), dict),
    ((collections.UserDict, collections.UserList, collections.UserString), lambda user: user.data),
    (types.SimpleNamespace, lambda namespace: dict(vars(namespace))),
)


def data_in(value: Any) -> Any:
    """A new dict or list of what `value` holds, one level deep; a scalar; or an `Opaque`."""
    cls: type = type(value)
    try:
        return _reader(cls)(value)
    except Exception as error:
        pass_on_interruption(error)
        return Opaque(type(value).__name__, (ANY_FIELD,))


@functools.lru_cache(maxsize=512)
def _reader(cls: type) -> Reader:
    if cls is Opaque:
        return lambda opaque: opaque
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return lambda row: dict(zip(row._fields, tuple.__iter__(row), strict=True))
    for base, reader in _BY_BASE:
        if issubclass(cls, base):
            return reader
    for base in cls.__mro__:
        package = base.__module__.partition(".")[0]
        if package == "pydantic" and base.__name__ == "BaseModel":
            return _model_reader(cls)
        if named := _BY_NAME.get(f"{package}.{base.__name__}"):
            return named
    if (names := _declared_fields(cls)) is not None:
        public = [name for name in names if not name.startswith("_")]
        return lambda record: {name: getattr(record, name, None) for name in public}
    return _opaque_reader(cls)


@functools.lru_cache(maxsize=512)
def aliases_of(cls: type) -> dict[str, tuple[str, ...]] | None:
    """As state for `Members`: the other names that a Pydantic model's fields go by."""
    fields = vars(cls).get("__pydantic_fields__", {}).values()
    aliases = {name for f in fields for name in (f.alias, f.serialization_alias) if name}
    return {"aliases": tuple(aliases)} if aliases else None


def _declared_fields(cls: type) -> list[str] | None:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if hasattr(cls, "__attrs_attrs__"):
        return [attribute.name for attribute in cls.__attrs_attrs__]
    return list(cls.__struct_fields__) if hasattr(cls, "__struct_fields__") else None


def _model_reader(cls: Any) -> Reader:
    """The fields that a Pydantic model would dump. Its own serialisers are the program's code."""
    if getattr(cls, "__pydantic_root_model__", False):
        return lambda model: model.__dict__["root"]
    declared = cls.model_fields if hasattr(cls, "model_fields") else cls.__fields__
    names = [name for name, field in declared.items() if not getattr(field, "exclude", False)]
    computed = {
        name: Opaque("computed", (name,)) for name in getattr(cls, "model_computed_fields", ())
    }

    def read(model: Any) -> dict[str, Any]:
        held = model.__dict__
        fields: dict[str, Any] = (
            held.copy() if list(held) == names else {n: held[n] for n in names if n in held}
        )
        extra = getattr(model, "__pydantic_extra__", None)
        return fields | (extra or {}) | computed if extra or computed else fields

    return read


def _opaque_reader(cls: type) -> Reader:
    """Notes which fields the object may hide, so that none of them is reported as missing."""
    is_channel = hasattr(cls, "close") and (hasattr(cls, "write") or hasattr(cls, "execute"))
    if not is_channel and any(hasattr(cls, method) for method in _YIELDS_DATA):
        return lambda _: Opaque(cls.__name__, (ANY_FIELD,))
    attributes = tuple(
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if not name.startswith("_") and not callable(member)
    )
    names = _own_names if is_library_class(cls) else _names_within
    return lambda value: Opaque(cls.__name__, (*attributes, *names(value)))


def _attributes(value: Any) -> dict[str, Any]:
    try:
        held = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return {name: item for name, item in list(held.items()) if not name.startswith("_")}


def _own_names(value: Any) -> list[str]:
    return list(_attributes(value))


def _names_within(value: Any) -> list[str]:
    names: list[str] = []
    pending: list[Any] = [_attributes(value)]
    for _ in range(_SEARCHED_VALUES):
        if not pending:
            return names
        item = pending.pop()
        if type(item) is dict:
            names += (name for name in list(item) if type(name) is str)
            pending += item.values()
        elif type(item) in (list, tuple):
            pending += item[:3]
        elif not is_library_class(type(item)):
            names += _declared_fields(type(item)) or ()
            pending.append(_attributes(item))
    return [ANY_FIELD]
