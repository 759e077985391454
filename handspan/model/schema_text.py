"""What may be kept of a JSON Schema that a program sent to a model."""

from __future__ import annotations

import json
from typing import Any

from handspan.model.charset import well_formed
from handspan.model.redaction import redact

_FREE_TEXT = ("description", "examples", "default", "enum", "const")
_KEYED_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")


def schema_text(schema: Any, *, keep_text: bool, by_name: bool = False) -> str:
    """Compact and redacted. With `by_name`, it is given several schemas under their names."""
    cleaned = _cleaned(schema, keep_text, names=by_name)
    return well_formed(json.dumps(cleaned, ensure_ascii=False, separators=(",", ":")))


def _cleaned(node: Any, keep_text: bool, *, is_text: bool = False, names: bool = False) -> Any:
    """A program may build descriptions and choices from its data, so they count as its text."""
    if isinstance(node, str):
        return "" if is_text and not keep_text else redact(node)
    if isinstance(node, list):
        return [_cleaned(item, keep_text, is_text=is_text) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: _cleaned(
            value,
            keep_text,
            is_text=is_text or (not names and key in _FREE_TEXT),
            names=not names and key in _KEYED_BY_NAME,
        )
        for key, value in node.items()
    }
