"""A perceptron with a margin, whose inputs naive Bayes scales (Wang and Manning, 2012)."""

from math import sqrt

import numpy as np

from spamd.model.cells import Floats

LEAST_INPUT = 2
# Features that most mail has are turned down, or they would carry each lesson over to all mail.
COMMON_DISCOUNT = 0.75
# Keeps the input of a very short message short.
EXTRA_LENGTH = 7
SOFTNESS = 0.1


def inputs(values: Floats, ratios: Floats, rates: Floats) -> Floats:
    """value × (|log-ratio| + 2) × (1 − 0.75 × the share of all lessons with the feature), at about length 1."""
    scaled: Floats = values * (np.abs(ratios) + LEAST_INPUT) * (1 - COMMON_DISCOUNT * rates)
    return scaled * (1 / sqrt(float(scaled @ scaled) + EXTRA_LENGTH))


def step(inputs: Floats, error: float, softness: float = SOFTNESS) -> Floats:
    """The passive-aggressive rule PA-II (Crammer and others, 2006): w += error × x / (|x|² + softness)."""
    return inputs * (error / (float(inputs @ inputs) + softness or 1))
