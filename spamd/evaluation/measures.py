"""The figures that results give. Every share runs from 0 to 1, and every interval is at 95% confidence."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from spamd.evaluation.replay import Result

# Of each class. Before that, luck with one message would decide the figures.
WARM_UP = 20

_Z = 1.959964

Scores = NDArray[np.float64]


class Share(Struct, frozen=True):
    count: int
    total: int
    share: float
    low: float
    high: float


class Estimate(Struct, frozen=True):
    share: float
    # None if the classes do not overlap at all or one is a single message: then no spread can be measured.
    low: float | None
    high: float | None


class Measures(Struct, frozen=True):
    ham_flagged: Share
    spam_missed: Share
    one_minus_auc: Estimate
    # The share of right verdicts, and that divided by the share which flagging nothing would get.
    accuracy: float = field(name="precision")  # the JSON key is Tretyakov's word, and programs read it
    gain: float


def after_warm_up(results: Sequence[Result]) -> Sequence[Result]:
    """The results that count in a replay."""
    return results[warm_up_length([result.spam for result in results]) :]


def warm_up_length(labels: Sequence[bool]) -> int:
    passed = {True: 0, False: 0}
    for length, spam in enumerate(labels, 1):
        passed[spam] += 1
        if min(passed.values()) == WARM_UP:
            return length
    return len(labels)


def measure(results: Sequence[Result]) -> Measures:
    """The results must hold both classes."""
    ham, spam = sorted_scores(results)
    ham_flagged, spam_missed = mistakes(results)
    accuracy = 1 - (ham_flagged.count + spam_missed.count) / len(results)
    return Measures(ham_flagged, spam_missed, _one_minus_auc(ham, spam), accuracy, accuracy * len(results) / len(ham))


def mistakes(results: Sequence[Result]) -> tuple[Share, Share]:
    """The ham that was flagged, and the spam that was missed."""
    ham = [result.flagged for result in results if not result.spam]
    spam = [not result.flagged for result in results if result.spam]
    return share(sum(ham), len(ham)), share(sum(spam), len(spam))


def sorted_scores(results: Sequence[Result]) -> tuple[Scores, Scores]:
    """Those of the ham, and those of the spam."""
    spam = np.array([result.spam for result in results], bool)
    scores = np.array([result.score for result in results], np.float64)
    return np.sort(scores[~spam]), np.sort(scores[spam])


def share(count: int, total: int) -> Share:
    """With Wilson's interval, which unlike the textbook one still has a width when the count is 0."""
    if not total:
        return Share(0, 0, 0, 0, 1)
    middle = (count + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return Share(count, total, count / total, middle - reach if count else 0, middle + reach if count < total else 1)


def _one_minus_auc(ham: Scores, spam: Scores) -> Estimate:
    """The chance that a ham outscores a spam. DeLong's variance, taken on the logit scale so that it stays above 0."""
    for_ham, for_spam = _share_below(spam, ham), 1 - _share_below(ham, spam)
    wrong = float(for_ham.mean())
    if not 0 < wrong < 1 or min(len(ham), len(spam)) < 2:
        return Estimate(wrong, None, None)
    deviation = math.sqrt(for_ham.var(ddof=1) / len(ham) + for_spam.var(ddof=1) / len(spam))
    odds, factor = wrong / (1 - wrong), math.exp(_Z * deviation / (wrong * (1 - wrong)))
    return Estimate(wrong, odds / (odds + factor), odds * factor / (1 + odds * factor))


def _share_below(others: Scores, scores: Scores) -> Scores:
    """For each score, the share of the sorted `others` that lie below it. A tie counts as half."""
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))
