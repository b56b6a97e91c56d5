"""Keeps features in the table. Each has one slot that it may hold, and must win that slot from its holder.

A row is the vector's entry, its spam and ham counts, its weight, and an eviction counter. Every lesson with the
feature raises the counter and every rival lowers it, so a full table keeps what recurs and evicts what has stopped.
"""

import numpy as np
from numpy.typing import NDArray

from spamd.features.vector import Vector
from spamd.loops.cells import claim_slots
from spamd.model.table import Rows, Table

Floats = NDArray[np.float32]

MAX_EVICTION_COUNTER = 15
# Counts are integers, since a float32 stops counting at 2^24. This many make one lesson, so they last for 2^28.
COUNT_UNITS = 16

_KEY, _SPAM, _HAM, _WEIGHT, _COUNTER = range(5)


def stored_weights(rows: Rows) -> Floats:
    """Those of whichever features hold the slots."""
    return rows.view(np.float32)[:, _WEIGHT]


class Cells:
    """The columns of one vector's features. They are zero for a feature that does not hold its slot."""

    def __init__(self, vector: Vector, shift: int, rows: Rows) -> None:
        self.vector, self._shift, self.rows = vector, shift, rows
        self.found: NDArray[np.bool_] = rows[:, _KEY] == vector
        self._columns = np.multiply(rows.T[:_COUNTER], self.found, order="C")
        self.weights: Floats = self._columns[_WEIGHT].view(np.float32)

    def counts(self) -> Floats:
        """The spam lessons and the ham lessons that had each feature, as two rows."""
        counts: Floats = self._columns[_SPAM : _HAM + 1].astype(np.float32) * (1 / COUNT_UNITS)
        return counts

    def count(self, spam: bool, lessons: float) -> float:
        """Adds to one class's counts, or takes away. Returns the amount, as it was rounded."""
        units, column = round(lessons * COUNT_UNITS), self._columns[_SPAM if spam else _HAM]
        if units >= 0:
            np.minimum(column, (1 << 32) - 1 - units, out=column)
            column += units
        else:
            column -= np.minimum(column, -units)
        return units / COUNT_UNITS

    def store(self, table: Table, claim: int) -> int:
        """Writes the columns back, once, moving eviction counters by `claim`. Returns the slots newly used."""
        slots = self.vector >> np.uint32(self._shift)
        written, unused = claim_slots(
            self.vector.data, slots.data, self.rows.data, self._columns.data, claim, MAX_EVICTION_COUNTER
        )
        table.write(slots[:written], self.rows[:written])
        return unused


class FeatureTable:
    """The first `capacity` rows of the table. A feature's slot is the top bits of its hash."""

    def __init__(self, table: Table, capacity: int) -> None:
        self.table = table
        self._shift = 33 - capacity.bit_length()

    def rows(self, entries: Vector) -> tuple[Rows, list[int]]:
        """Those of their slots, and the tally."""
        return self.table.read(entries, self._shift)

    def read(self, vector: Vector) -> Cells:
        return Cells(vector, self._shift, self.rows(vector)[0])

    def draft(self, vector: Vector) -> Cells:
        """For the writer: with the writes of the running update."""
        return Cells(vector, self._shift, self.table.draft(vector, self._shift))
