"""Show: the terminal, CI formats, the report, the live dashboard and `/metrics`."""
