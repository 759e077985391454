"""OTLP in and out: the endpoint, the two encodings, and sending with the SDK's exporters."""
