"""Receiving OTLP over HTTP, for `handspan serve`."""
