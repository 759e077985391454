"""OpenTelemetry spans of any tracer: their wire formats, and what each convention means."""
