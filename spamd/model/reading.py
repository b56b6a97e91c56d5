"""What both members make of one vector."""

import numpy as np

from spamd.features.vector import FAMILY_MASK, Family, Vector
from spamd.model import bayes, perceptron
from spamd.model.cells import Cells, Floats
from spamd.model.doubt import error_rate
from spamd.model.tally import Tally

FAMILY_WEIGHTS = {
    Family.WORD: 1.2,
    Family.PAIR: 0.9,
    Family.WORD_SHAPE: 0.7,
    Family.SHAPE_GRAM: 0.6,
    Family.SUBJECT_WORD: 0.7,
    Family.SUBJECT_GRAM: 0.4,
    Family.SENDER_GRAM: 0.7,
    Family.HEADER_SHAPE: 0.7,
    Family.HEADER_GRAM: 1.0,
    Family.MARKUP: 0.8,
    Family.LINK_WORD: 0.8,
    Family.TRAIT: 1.6,
}
SMALLEST_FAMILY = 25
SIZE_POWER = 0.65

# Stored lessons may hold a family that this release lacks. It gets no weight.
_WEIGHTS = np.bincount(list(FAMILY_WEIGHTS), list(FAMILY_WEIGHTS.values()), minlength=FAMILY_MASK + 1)


class Reading:
    """`bayes` and `perceptron` hold each feature's part of that member's evidence for spam."""

    def __init__(self, cells: Cells, tally: Tally) -> None:
        counts, lessons = cells.counts(), tally.spam_mass + tally.ham_mass
        self._rates = counts * np.array([[1 / (tally.spam_mass + 1)], [1 / (tally.ham_mass + 1)]], np.float32)
        # A feature seen in one class only says much, unless labels are often wrong.
        ratios = bayes.log_ratios(self._rates, (0.01 + 30 * error_rate(tally) ** 2) / (lessons + 2))
        values = feature_values(cells.vector)
        self.inputs = perceptron.inputs(values, ratios, (counts[0] + counts[1]) * (1 / (lessons + 1)))
        self.bayes = bayes.evidence(values, ratios)
        self.perceptron = self.inputs * cells.weights
        self.sums = {"perceptron": float(self.perceptron.sum()), "bayes": float(self.bayes.sum())}
        self.evidence = sum(self.sums.values())

    def likeness_to_ham(self) -> float:
        """The share of a step on this vector that carries over to ordinary ham."""
        return float(self.inputs * self.inputs @ self._rates[1])


def feature_values(vector: Vector) -> Floats:
    """A feature is worth its family's weight ÷ size^0.65, so that no family wins by numbers alone."""
    families = (vector & FAMILY_MASK).astype(np.intp)
    sizes = np.maximum(np.bincount(families, minlength=len(_WEIGHTS)), SMALLEST_FAMILY)
    values: Floats = (_WEIGHTS * sizes**-SIZE_POWER).astype(np.float32)
    return values.take(families)
