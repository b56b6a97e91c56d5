"""The evidence that makes spam. It is higher whenever the model knows too little of the site's ham to be fair to it."""

from math import log, sqrt

from spamd.model.tally import Tally

MATURE = 0.31
# For little ham, for much more spam than ham, and for a run of spam lessons that no ham has yet answered.
YOUTH = 1.25
IMBALANCE = 0.06
DRIFT = 0.6


def threshold(tally: Tally) -> float:
    spam, ham = tally.spam_mass + 1, tally.ham_mass + 1
    return MATURE + YOUTH / sqrt(ham) + IMBALANCE * max(log(spam / ham), -2) + DRIFT * tally.drift


def note_step(tally: Tally, spam: bool, shift: float) -> None:
    """`shift` is how far a lesson moved the evidence of ordinary ham. Ham undoes drift faster than spam builds it."""
    tally.drift = tally.drift + shift if spam else max(0.9 * tally.drift + 3 * shift, 0)
