"""Whether tracing is switched off, where a wrapper can read it without the cost of a call."""

is_off = False
"""The recorder keeps it up to date. False until the settings have been read."""
