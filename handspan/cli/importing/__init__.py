"""The parts of `handspan import`."""
