"""Keeps features in the table. Each has one slot that it may hold, and must win that slot from its holder.

A row is the vector's entry, its spam and ham counts, its weight, and an eviction counter. Every lesson with the
feature raises the counter and every rival lowers it, so a full table keeps what recurs and evicts what has stopped.
"""

import numpy as np
from numpy.typing import NDArray

from spamd.features.vector import Vector
from spamd.loops.cells import claim_slots
from spamd.model.table import Rows, Slots, Table

Floats = NDArray[np.float32]

MAX_EVICTION_COUNTER = 15
# Counts are integers, since a float32 stops counting at 2^24. This many make one lesson, so they last for 2^28.
COUNT_UNITS = 16

_KEY, _SPAM, _HAM, _WEIGHT, _COUNTER = range(5)


class Cells:
    """One vector's features, and the `rows` of their slots, whichever features hold those."""

    def __init__(self, vector: Vector, slots: Slots, rows: Rows) -> None:
        self.vector, self._slots, self.rows = vector, slots, rows

    def stored_weights(self) -> Floats:
        return self.rows.view(np.float32)[:, _WEIGHT]


class OwnCells(Cells):
    """With the features' own columns, which a lesson changes. They are zero for one that does not hold its slot."""

    def __init__(self, vector: Vector, slots: Slots, rows: Rows) -> None:
        super().__init__(vector, slots, rows)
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
        written, unused = claim_slots(
            self.vector.data, self._slots.data, self.rows.data, self._columns.data, claim, MAX_EVICTION_COUNTER
        )
        table.write(self._slots[:written], self.rows[:written])
        return unused


class FeatureTable:
    """The first `capacity` rows of the table. A feature's slot is the top bits of its hash."""

    def __init__(self, table: Table, capacity: int) -> None:
        self.table = table
        self._shift = 33 - capacity.bit_length()

    def read(self, vector: Vector) -> tuple[Cells, list[int]]:
        slots = self._slots(vector)
        rows, tally = self.table.read(slots)
        return Cells(vector, slots, rows), tally

    def read_own(self, vector: Vector) -> OwnCells:
        slots = self._slots(vector)
        return OwnCells(vector, slots, self.table.read(slots)[0])

    def draft(self, vector: Vector) -> OwnCells:
        """For the writer: with the writes of the running update."""
        slots = self._slots(vector)
        return OwnCells(vector, slots, self.table.draft(slots))

    def _slots(self, vector: Vector) -> Slots:
        return (vector >> self._shift).astype(np.intp)
