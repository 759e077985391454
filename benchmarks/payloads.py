"""Briefings and results that read like an agent's, and never repeat. Standard library only.

Sentences are spliced from four-word pieces of Python's own manual, so the words have the spread of
real English and real punctuation, with ids, amounts, dates and addresses among them.
"""

import json
import random
import string
from pydoc_data.topics import topics
from typing import Any, Literal, NamedTuple

Kind = Literal["JSON", "prose"]
KINDS: tuple[Kind, ...] = ("JSON", "prose")
BRIEFING_BYTES, RESULT_BYTES = 2000, 8000
SECRET_EVERY = 50
SECRET_START = "ghp_Bench"

_WORDS = [
    word.strip('"*')
    for word in " ".join(topics.values()).split()
    if any(map(str.isalpha, word)) and len(word) < 20
]
_PIECES = [" ".join(_WORDS[at : at + 4]) for at in range(len(_WORDS) - 4)]


class Call(NamedTuple):
    briefing: Any
    result: Any


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class Writer:
    """The same seed gives the same payloads. Both sides of a call name its order, `ORD-…`."""

    def __init__(self, seed: object) -> None:
        self.chance = random.Random(str(seed))
        self._calls = 0

    def order_id(self) -> str:
        return f"ORD-{self.chance.randrange(10**9, 10**10)}"

    def call(self, kind: Kind, order_id: str | None = None, *, leaks: bool = False) -> Call:
        """2 kB in and 8 kB out. One result in `SECRET_EVERY` holds a token of GitHub's shape."""
        order_id = order_id or self.order_id()
        self._calls += 1
        leaks = leaks or self._calls % SECRET_EVERY == 0
        remark = self._secret() if leaks else self.sentence(2)
        if kind == "prose":
            return Call(
                f"Look into {order_id}. {self._paragraphs(BRIEFING_BYTES - 30)}",
                f"On {order_id}: {self._paragraphs(RESULT_BYTES - 80)} {remark}",
            )
        customer = {"customer_id": f"C-{self.chance.randrange(10**5, 10**6)}", "tier": "standard"}
        history = [self._turn(number) for number in range(8)]
        notes = [self._note(number) for number in range(24)]
        return Call(
            {"order_id": order_id, "customer": customer, "history": history},
            {"order_id": order_id, "summary": self._text(620), "notes": notes, "remark": remark},
        )

    def small_call(self, order_id: str) -> Call:
        """About 100 bytes in and 200 out."""
        return Call(
            {"order_id": order_id, "task": self.sentence(3)},
            {"order_id": order_id, "verdict": "approved", "note": self.sentence(6)},
        )

    def sentence(self, pieces: int) -> str:
        said = " ".join(self.chance.choices(_PIECES, k=pieces)).rstrip(".,:;")
        return f"{said[0].upper()}{said[1:]}."

    def _text(self, size: int) -> str:
        text = self.sentence(4)
        while len(text) < size:
            text += " " + (self._fact() if self.chance.random() < 0.15 else self.sentence(4))
        return text[: size + 2].rpartition(" ")[0].rstrip(".,:;") + "."

    def _paragraphs(self, size: int) -> str:
        count = max(size // 500, 1)
        return "\n\n".join(self._text(size // count) for _ in range(count))

    def _fact(self) -> str:
        number, amount = self.chance.randrange(10**5, 10**6), self.chance.uniform(1, 900)
        return self.chance.choice(
            (
                f"Invoice INV-{number} came to €{amount:.2f} on {self._date()}.",
                f"See https://docs.example.com/pages/{number} for more.",
                f'The carrier wrote "parcel {number} is held" — {amount / 9:.0f}% of it is paid.',
            )
        )

    def _date(self) -> str:
        return f"2026-{self.chance.randint(1, 12):02}-{self.chance.randint(1, 28):02}"

    def _turn(self, number: int) -> dict[str, Any]:
        role = ("user", "assistant")[number % 2]
        return {"turn": number, "role": role, "sent_on": self._date(), "text": self._text(175)}

    def _note(self, number: int) -> dict[str, Any]:
        return {
            "rank": number,
            "doc_id": f"{self.chance.getrandbits(48):012x}",
            "score": round(self.chance.random(), 3),
            "cited": self.chance.random() < 0.5,
            "text": self._text(228),
        }

    def _secret(self) -> str:
        rest = self.chance.choices(string.ascii_letters + string.digits, k=31)
        return f"It ran with {SECRET_START}{''.join(rest)} set."
