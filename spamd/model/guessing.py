"""When silence may be taken to mean ham. The daemon and `spamd evaluate` both decide here."""

from spamd.features.vector import Vector
from spamd.model.learner import SPAM_POINTS, Model, Score


def is_candidate(score: Score) -> bool:
    """At delivery: whether to remember this unflagged message, in case nobody reports it."""
    totals = score.totals
    return totals.ready and score.points < SPAM_POINTS * (0.1 + 100 / (totals.taught_ham + totals.guessed_ham))


def budget_is_spent(model: Model) -> bool:
    """Whether guessing must wait for more reports."""
    totals = model.totals()
    return totals.guessed_ham >= 100 * totals.taught_spam


def should_guess(model: Model, vector: Vector) -> bool:
    """After the delay, for a candidate that nobody reported: whether to learn it as ham."""
    return not budget_is_spent(model) and is_candidate(model.score(vector))
