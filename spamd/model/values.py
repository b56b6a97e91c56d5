"""What goes into the learner and what comes out."""

from typing import Literal

from msgspec import Struct

from spamd.features.vector import Vector

LESSONS_NEEDED = 20
SPAM_POINTS = 5.0

Rule = Literal["sum", "strict"]


class Example(Struct, frozen=True):
    vector: Vector
    spam: bool
    # Imports come in bulk, reports from someone who saw the message, and guesses from silence.
    origin: Literal["import", "report", "guess"]
    user: str = ""


class Totals(Struct, frozen=True):
    taught_spam: int
    taught_ham: int
    guessed_ham: int
    slots_used: int

    @property
    def ready(self) -> bool:
        return min(self.taught_spam, self.taught_ham) >= LESSONS_NEEDED


class Score(Struct, frozen=True):
    """In points, on the scale where SPAM_POINTS is the default threshold."""

    points: float
    # What each member, and the offset that sets the threshold, adds to `points`.
    shares: dict[str, float]
    totals: Totals
