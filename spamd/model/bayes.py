"""Naive Bayes over the features' counts, weighted so that a few telling features outvote many dull ones."""

import numpy as np

from spamd.model.cells import Floats

MAX_LOG_RATIO = 6.5
# The member's part in the evidence, for each unit of its mean log-ratio.
SHARE = 0.16
# Every feature has this much say in the mean, so that a message of mostly unknown features scores near zero.
LEAST_SAY = 3


def log_ratios(rates: Floats, lessons: float, error_rate: float) -> Floats:
    """log((spam rate + floor) / (ham rate + floor)), where a rate is the share of a class that has the feature."""
    # The floor is low, so that a feature seen in one class only says much, unless labels are often wrong.
    spam, ham = rates + (0.01 + 30 * error_rate**2) / (lessons + 2)
    ratios: Floats = np.log(spam / ham)
    return np.minimum(np.maximum(ratios, -MAX_LOG_RATIO), MAX_LOG_RATIO)


def evidence(values: Floats, ratios: Floats) -> Floats:
    """Each feature's part of the mean log-ratio, in which its say is its value × its log-ratio²."""
    say = values * ratios * ratios
    return say * ratios * (SHARE / (float(say.sum() + LEAST_SAY * values.sum()) or 1))
