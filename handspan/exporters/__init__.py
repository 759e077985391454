"""Sending what a store holds elsewhere: to an OTLP endpoint, or to a file."""
