"""Putting an adapter's hooks into an SDK: all of them, or none."""

from __future__ import annotations

import copy
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

import wrapt

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
Wrapper = Callable[[Any, Any, Args, Kwargs], Any]
"""As in wrapt: it gets the bound original, the instance or class, and the call's arguments."""


class HookGoneError(Exception):
    """This version of the SDK lacks something that the adapter relies on."""


class _Copyable:
    """wrapt's proxies refuse to be copied or pickled, which functions and methods allow."""

    def _recipe(self) -> tuple[Any, tuple[Any, ...]]:
        raise NotImplementedError

    def __reduce_ex__(self, protocol: object) -> tuple[Any, tuple[Any, ...]]:
        return self._recipe()

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return self._recipe()

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        find, arguments = self._recipe()
        return find(*copy.deepcopy(arguments, memo))


_BoundWrapper: Any = wrapt.BoundFunctionWrapper
_Wrapper: Any = wrapt.FunctionWrapper


class _BoundHook(_Copyable, _BoundWrapper):  # type: ignore[misc]
    def _recipe(self) -> tuple[Any, tuple[Any, ...]]:
        instance, place = self._self_instance, self._self_parent._self_place
        if instance is None:
            return pkgutil.resolve_name, (place,)
        # As Python's own methods do, so that it unpickles where there is no handspan.
        return getattr, (instance, place.rpartition(".")[2])


class _Hook(_Copyable, _Wrapper):  # type: ignore[misc]
    __bound_function_wrapper__ = _BoundHook

    def __init__(self, original: Any, wrapper: Wrapper, place: str) -> None:
        super().__init__(original, wrapper)
        self._self_place = place

    def _recipe(self) -> tuple[Any, tuple[Any, ...]]:
        return pkgutil.resolve_name, (self._self_place,)


class Patcher:
    def __init__(self) -> None:
        self._undo: list[Callable[[], None]] = []

    def require(self, module: str, name: str) -> Any:
        """The object at a dotted `name` in `module`."""
        try:
            found: Any = importlib.import_module(module)
            for part in name.split("."):
                found = getattr(found, part)
        except (ImportError, AttributeError):
            raise HookGoneError(f"it has no {module}.{name}") from None
        return found

    def wrap(self, module: str, name: str, wrapper: Wrapper) -> None:
        """Wraps a function or method. Its signature, and what `inspect` says of it, stay."""
        if not callable(self.require(module, name)):
            raise HookGoneError(f"its {module}.{name} is no function")
        path, _, last = name.rpartition(".")
        owner = self.require(module, path) if path else importlib.import_module(module)
        original = inspect.getattr_static(owner, last)
        setattr(owner, last, _Hook(original, wrapper, f"{module}:{name}"))
        self._undo.append(lambda: setattr(owner, last, original))

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()
