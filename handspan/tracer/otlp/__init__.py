"""OTLP on its way out: the endpoint, the two encodings and transports, and the live sender."""
