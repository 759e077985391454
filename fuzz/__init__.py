"""Fuzzing of everything that reads a file. `docs/limits.md` says how to run it."""
