"""What both members make of one vector. spamd/loops/cells.py has their formulas."""

import numpy as np
from numpy.typing import NDArray

from spamd.features.vector import FAMILY_MASK, Family, Vector
from spamd.loops import cells as loops
from spamd.model.cells import COUNT_UNITS, Floats, stored_weights
from spamd.model.label_noise import error_rate
from spamd.model.parameters import PARAMETERS as P
from spamd.model.table import Rows
from spamd.model.tally import Tally

# Stored lessons may hold a family that this release lacks. It gets no weight.
_WEIGHTS = np.bincount(list(P.family_weights), list(P.family_weights.values()), minlength=FAMILY_MASK + 1).tolist()
_VALUES = _WEIGHTS, P.smallest_family, P.family_size_power
_BAYES = P.max_log_ratio, P.bayes_share, P.bayes_least_weight
_PERCEPTRON = P.least_input, P.common_discount, P.extra_length


class Reading:
    def __init__(self, vector: Vector, rows: Rows, tally: Tally) -> None:
        self._vector = vector
        self._parts = parts = np.empty((6, len(vector)), np.float32)
        perceptron, bayes = _members(tally).weigh(vector.data, rows.data, stored_weights(rows).data, parts.data)
        self.sums = {"perceptron": perceptron, "bayes": bayes}
        self.evidence: float = perceptron + bayes

    @property
    def families(self) -> Vector:
        return self._vector & np.uint32(FAMILY_MASK)

    @property
    def seen(self) -> Floats:
        """The lessons that had each feature."""
        return self._part(loops.SEEN)

    @property
    def rates(self) -> Floats:
        """The share of the spam lessons, and of the ham lessons, that had each feature."""
        return self._parts[loops.SPAM_RATE : loops.HAM_RATE + 1]

    @property
    def inputs(self) -> Floats:
        """The perceptron's."""
        return self._part(loops.INPUT)

    def members(self) -> dict[str, Floats]:
        """Each feature's part of each member's evidence for spam."""
        return {"perceptron": self._part(loops.PERCEPTRON), "bayes": self._part(loops.BAYES)}

    def names_sender(self) -> NDArray[np.bool_]:
        """The features that anyone gets by writing a sender's name in From."""
        return np.isin(self.families, (Family.SENDER_GRAM, Family.TRAIT, Family.HEADER_GRAM))

    def is_text_in_new_tags(self) -> bool:
        """A few tags that no lesson had cannot have turned the model against a message, so they earn it no caution."""
        seen = self.seen[self.families == Family.MARKUP.value]
        return 0 < len(seen) <= P.bare_markup and not seen.any()

    def likeness_to_ham(self) -> float:
        """The share of a step on this vector that carries over to ordinary ham."""
        return float(np.square(self.inputs) @ self._part(loops.HAM_RATE))

    def _part(self, number: int) -> Floats:
        part: Floats = self._parts[number]
        return part


def log_ratios(entries: Vector, rows: Rows, tally: Tally) -> Floats:
    ratios = np.empty(len(entries), np.float32)
    _members(tally).log_ratios(entries.data, rows.data, ratios.data)
    return ratios


def _members(tally: Tally) -> loops.Members:
    floor = P.rate_floor + P.rate_floor_for_noise * error_rate(tally) ** 2
    return loops.Members(_VALUES, _BAYES, _PERCEPTRON, (1 / COUNT_UNITS, tally.spam_mass, tally.ham_mass, floor))
