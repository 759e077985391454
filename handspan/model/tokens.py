"""Counting tokens. tiktoken is the reference; toktok gives its counts faster, and offline."""

from __future__ import annotations

import functools
from collections.abc import Callable

from handspan.model import limits
from handspan.model.errors import HandspanError

DEFAULT_ENCODING = "o200k_base"
EMBEDDED_ENCODINGS = (DEFAULT_ENCODING, "cl100k_base")

# tiktoken panics on very long runs of one character, so it is given slices.
_TIKTOKEN_SLICE = 100_000


def count_tokens(text: str, encoding: str = DEFAULT_ENCODING) -> int:
    """Tokens in well-formed `text`; past the measuring limit, scaled up from its start."""
    count = _counter(encoding)
    if len(text) <= limits.MEASURED_CHARS:
        return count(text)
    sample = text[: limits.MEASURED_CHARS // 8]
    return round(count(sample) * len(text) / len(sample))


@functools.cache
def _counter(encoding: str) -> Callable[[str], int]:
    if encoding in EMBEDDED_ENCODINGS:
        try:
            import toktok
        except ImportError:
            pass  # It has no wheel for some platforms.
        else:
            # `batch_count` asks the system for its cores, which takes as long as counting 10 kB.
            if tokenizer := getattr(toktok, "_encoding", None):
                count: Callable[[str], int] = tokenizer(encoding).count
                return count
            return lambda text: int(toktok.batch_count([text], encoding, 1)[0])
    return _tiktoken_counter(encoding)


def _tiktoken_counter(encoding: str) -> Callable[[str], int]:
    import tiktoken

    try:
        vocabulary = tiktoken.get_encoding(encoding)
    except Exception as error:
        cause = f"tiktoken cannot load the encoding {encoding} ({type(error).__name__})."

        # Remembered, so that a machine with no network does not try again for every payload.
        def refuse(text: str) -> int:
            raise HandspanError(cause, f"Use {' or '.join(EMBEDDED_ENCODINGS)}: they work offline.")

        return refuse
    return lambda text: sum(
        len(vocabulary.encode_ordinary(text[start : start + _TIKTOKEN_SLICE]))
        for start in range(0, len(text), _TIKTOKEN_SLICE)
    )
