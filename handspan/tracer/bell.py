"""How the program's threads wake the worker."""

import threading


class Bell:
    """Not an `Event`, whose inner lock stays held if a signal handler raises at a bad moment."""

    def __init__(self) -> None:
        self._silent = threading.Lock()
        self._silent.acquire()

    def ring(self) -> None:
        try:
            self._silent.release()
        except RuntimeError:
            return  # It rings already.

    def wait(self, seconds: float = -1) -> bool:
        """Whether it was rung since the last wait."""
        return self._silent.acquire(timeout=seconds)
