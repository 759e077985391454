"""Finds every regular expression of a module, and the ways in which it is applied."""

import ast
import inspect
import re
from typing import NamedTuple

_ANCHORED = {"match", "fullmatch"}
# The position of `flags` among each function's arguments.
_FLAGS_AT = dict.fromkeys(["match", "fullmatch", "search", "findall", "finditer"], 2) | {
    "compile": 1,
    "split": 3,
    "sub": 4,
    "subn": 4,
}


class Use(NamedTuple):
    place: str
    pattern: re.Pattern
    way: str
    """`match`, `fullmatch`, or `scan` for all that try every position, and where it is not seen."""


def uses_in(module):
    tree, known = ast.parse(inspect.getsource(module)), vars(module)
    for statement in tree.body:
        calls = [node for node in ast.walk(statement) if _calls_re(node)]
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            name = ast.unparse(getattr(statement, "target", None) or statement.targets[0])
            held = list(_patterns_in(known.get(name)))
            ways = _ways(name, tree) if held else ()
            yield from (Use(f"{module.__name__}.{name}", p, way) for p in held for way in ways)
            if held:
                continue
        for call in calls:
            way = call.func.attr if call.func.attr in _ANCHORED else "scan"
            yield Use(f"{module.__name__}:{call.lineno}", _built(call, statement, known), way)


def hides_re(source):
    """Whether it imports a regex engine under a name by which its calls would not be found."""
    return bool(re.search(r"^ *(?:from (?:re|regex) |import (?:re as |regex\b))", source, re.M))


def _calls_re(node):
    function = getattr(node, "func", None)
    is_of_re = isinstance(function, ast.Attribute) and getattr(function.value, "id", "") == "re"
    return is_of_re and function.attr in _FLAGS_AT


def _patterns_in(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _patterns_in(item)


def _ways(name, tree):
    """A pattern that is public, or is passed around, may be applied in any way."""
    nodes = list(ast.walk(tree))
    mentions = sum(isinstance(node, ast.Name) and node.id == name for node in nodes) - 1
    methods = [
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and _is_or_picks_from(node.value, name)
    ]
    is_seen = name.startswith("_") and len(methods) == mentions
    ways = {method if method in _ANCHORED else "scan" for method in methods}
    return ways if is_seen else ways | {"scan"}


def _is_or_picks_from(node, name):
    return getattr(node.value if isinstance(node, ast.Subscript) else node, "id", "") == name


def _built(call, around, known):
    """The pattern of a call inside a function, with a word in place of each part that varies."""
    flags = [keyword.value for keyword in call.keywords if keyword.arg == "flags"]
    flags += call.args[_FLAGS_AT[call.func.attr] :][:1]
    names = _Names(around, known)
    return re.compile(names.value(call.args[0]), *map(names.value, flags))


class _Names(dict):
    def __init__(self, around, known):
        self._known = known
        self._assigned = {
            ast.unparse(node.targets[0]): node.value
            for node in ast.walk(around)
            if isinstance(node, ast.Assign)
        }
        self._local = {node.arg for node in ast.walk(around) if isinstance(node, ast.arg)} | {
            node.id
            for node in ast.walk(around)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }

    def value(self, expression):
        return eval(ast.unparse(expression), dict(self._known), self)

    def __missing__(self, name):
        if name not in self._local:
            raise KeyError(name)
        self[name] = "word"
        try:
            value = self.value(self._assigned[name])
        except Exception:
            return "word"  # An argument, or made of one.
        self[name] = value if isinstance(value, str) else "word"
        return self[name]
