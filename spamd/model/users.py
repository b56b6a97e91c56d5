"""Each user's row: that they have taught something, and how often they contradict a sure verdict."""

import mmh3
import numpy as np

from spamd.features.vector import FAMILY_MASK, Vector
from spamd.model.table import Table

USER_ROWS = 1 << 18

# Dissent is the running share of a user's lessons that contradict a sure verdict. A newcomer starts so close to the
# limit that their first such lesson stays personal, and one ordinary lesson earns them the benefit of the doubt.
FIRST_DISSENT = 0.42
MAX_DISSENT = 0.5
DISSENT_MEMORY = 6

_PROBES = np.arange(16)
_FIXED_POINT = 1 << 24


class User:
    """The last USER_ROWS rows of the table are a hash table of users. When it is crowded, one is forgotten."""

    def __init__(self, table: Table, name: str) -> None:
        self._table = table
        self._key = list(divmod(mmh3.hash64(name.encode(errors="replace"), signed=False)[0], 1 << 32))
        slots = len(table) - USER_ROWS + (self._key[0] + _PROBES) % USER_ROWS
        rows = table.read(slots)[0].tolist()
        at = next((at for at, row in enumerate(rows) if row[:2] in (self._key, [0, 0])), 0)
        self._slot = slots[at : at + 1]
        self.is_known: bool = rows[at][:2] == self._key
        self._dissent: float = rows[at][2] / _FIXED_POINT if self.is_known else FIRST_DISSENT

    def salted(self, vector: Vector) -> Vector:
        """The user's own copy of the features (Weinberger and others, 2009). Those that share a slot stay adjacent."""
        return vector ^ np.uint32(self._key[1] & ~FAMILY_MASK)

    def note_lesson(self, contradicts: bool) -> bool:
        """Within an update. Returns whether this lesson may teach the shared model."""
        self._dissent += (contradicts - self._dissent) / DISSENT_MEMORY
        self._table.write(self._slot, np.array([[*self._key, round(self._dissent * _FIXED_POINT), 0, 0]], np.uint32))
        return self._dissent < MAX_DISSENT
