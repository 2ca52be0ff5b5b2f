"""Facts as they are stored.

A file keeps a fact as the words that it was shown in, so the kinds of fact can change from release to release
and old files still open. Such words are only shown again. What code must know of a stored failure is its symptom.
"""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.codec import Bare, misfit


@dataclass(frozen=True)
class Symptom:
    """What tells a failure from others with the same status and pass. Its kinds are stored, so they never change."""

    kind: str
    quote: str = ""  # Words that are not passlab's: the compiler's, the driver's, or a name.


@dataclass(frozen=True)
class Worded(Bare):
    text: str
    symptom: Symptom | None = None  # Of a failure's message. It is stored beside the text.

    def to_json(self) -> str:
        return self.text

    @classmethod
    def from_json(cls, data: object) -> Worded:
        if not isinstance(data, str):
            raise misfit(str, data)
        return cls(data)
