"""Tells whether a regular expression takes more than linear time, on texts made from its parts.

Only a repeat without a bound can do harm. For each one, a text leads up to it, goes round it many
times, and then fails to match; or leads up to it many times. CPU time is compared between two
lengths of one text, so the speed of the machine does not matter.
"""

import functools
import signal
import time
from itertools import accumulate
from re import _compiler, _parser
from re import _constants as op

_ALPHABET = " \n\t\ra0A1_-.,:;/\\\"'#@=+*`|<>()[]{}!&é\ufeff日"
_ENDINGS = ("\x01", "\n!\x01")
_REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)
_ONE_CHARACTER = (op.LITERAL, op.NOT_LITERAL, op.IN, op.ANY)
_UNBOUNDED = 1000
_TURNS = 1000
_QUICK_SECONDS_PER_CHAR = 8e-8
"""At that many turns, a second pass for each would take several times as long."""
_MOST_SECONDS = 2
_LONGER = 32
_SLACK = 4
"""A linear pattern takes `_LONGER` times as long on the longer text, a quadratic one its square."""


class _TooSlowError(Exception):
    pass


def slow_text(pattern, way):
    """The opening, the repeated part and the ending of a text that is too slow; or None."""
    apply = getattr(pattern, way, None) or functools.partial(pattern.sub, pattern.pattern[:0])
    previous = signal.signal(signal.SIGVTALRM, _interrupt)
    try:
        for parts in dict.fromkeys(_texts(pattern, way)):
            if isinstance(pattern.pattern, bytes):
                parts = tuple(part.encode("latin-1", "replace") for part in parts)
            if parts[1] and not _is_linear(apply, *parts):
                return parts
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    return None


def _is_linear(apply, opening, turn, ending):
    def seconds(turns, cap):
        text = opening + turn * turns + ending
        started = time.thread_time()
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, cap)
            apply(text)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except _TooSlowError:
            return float("inf")
        return time.thread_time() - started

    taken = seconds(_TURNS, 0.2)
    if taken < _QUICK_SECONDS_PER_CHAR * len(turn) * _TURNS:
        return True
    if (eighth := min(seconds(_TURNS // 8, 0.1) for _ in range(2))) == float("inf"):
        return False
    if taken < 12 * eighth:
        return True  # Slow, but as slow for each turn of a short text.
    # Long enough to be past the bounded repeats, whose cost grows until they are full.
    turns = max(_TURNS // 2 // len(turn), 50)
    cap = min(min(seconds(turns, 0.2) for _ in range(2)) * _LONGER * _SLACK, _MOST_SECONDS)
    return any(seconds(turns * _LONGER, cap + 0.02) <= cap for _ in range(3))


def _interrupt(*_):
    raise _TooSlowError


def _texts(pattern, way):
    sampler = _Sampler(pattern)
    for opening, turn, onwards in sampler.loops(sampler.parsed, ""):
        for ending in _ENDINGS:
            yield opening, turn, ending
        yield from ((opening + turn, onward + turn, ending) for onward in onwards)
        if way == "scan":
            for start in (opening, opening + turn, f"{opening}{turn} ", f"{opening}{turn}\n"):
                yield "", start, ending


class _Sampler:
    """Writes short texts that the parts of one pattern match."""

    def __init__(self, pattern):
        self.parsed = _parser.parse(pattern.pattern, pattern.flags)
        tests = [part for part in _parts(self.parsed) if part[0] in _ONE_CHARACTER]
        named = [chr(code) for test in tests for code in _codes(*test)]
        alphabet = list(dict.fromkeys([*_ALPHABET, *named]))
        self._accepted = {repr(test): self._accepting(test, alphabet) for test in tests}
        # Characters that no part of the pattern tells apart need only be tried once.
        kinds = {
            (char.isalnum(), char == "\n", *(char in s for s in self._accepted.values())): char
            for char in reversed(alphabet)
        }
        self._telling = [char for char in alphabet if char in kinds.values()]

    def _accepting(self, test, alphabet):
        matches = _compiler.compile(_parser.SubPattern(self.parsed.state, [test])).match
        return set(filter(matches, alphabet))

    def loops(self, sequence, opening, after=()):
        """For each repeat without a bound: a way to it, a way round it, and ways on from it."""
        plain = [self._choices(*part)[0] for part in sequence]
        for at, (kind, details) in enumerate(sequence):
            if kind in _REPEATS and details[1] >= _UNBOUNDED:
                onwards = list(accumulate([*plain[at + 1 :], *after]))
                yield from ((opening, turn, onwards) for turn in self._samples(details[2]))
            for inner in _inside(kind, details):
                yield from self.loops(inner, opening, [*plain[at + 1 :], *after])
            opening += plain[at]

    def _samples(self, sequence):
        """A shortest text that it matches, and then others that differ from that in one part."""
        choices = [self._choices(kind, details) for kind, details in sequence]
        plain = [options[0] for options in choices]
        varied = (
            "".join([*plain[:at], option, *plain[at + 1 :]])
            for at, options in enumerate(choices)
            for option in options[1:]
        )
        return list(dict.fromkeys(["".join(plain), *varied]))

    def _choices(self, kind, details):
        if kind in _ONE_CHARACTER:
            accepted = self._accepted[repr((kind, details))]
            return [char for char in self._telling if char in accepted] or [""]
        if kind in (op.AT, op.ASSERT, op.ASSERT_NOT, op.GROUPREF, op.FAILURE):
            return [""]
        samples = [text for inner in _inside(kind, details) for text in self._samples(inner)]
        if kind in _REPEATS:
            return [samples[0] * details[0], *(text * max(details[0], 1) for text in samples)]
        return samples


def _parts(sequence):
    for part in sequence:
        yield part
        for inner in _inside(*part):
            yield from _parts(inner)


def _inside(kind, details):
    if kind is op.BRANCH:
        return details[1]
    if kind is op.GROUPREF_EXISTS:
        return list(filter(None, details[1:]))
    if kind is op.ATOMIC_GROUP:
        return [details]
    return [details[-1]] if kind in (*_REPEATS, op.SUBPATTERN, op.ASSERT, op.ASSERT_NOT) else []


def _codes(kind, details):
    if kind is op.IN:
        return [code for member in details for code in _codes(*member)]
    return [details] if kind is op.LITERAL else [details[0]] if kind is op.RANGE else []
