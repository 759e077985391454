"""Holding a result to a JSON Schema, which may be a stranger's."""
