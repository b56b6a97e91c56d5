"""A table of fixed-size rows in shared memory, with one writer and any number of readers.

The writer copies rows to a journal before it changes them. A reader who meets an unfinished update reads the old rows
from the journal, so it never waits and never sees half a lesson, even when the writer was killed. A running checksum
finds damage from outside, such as pages lost in a power cut.
"""

import mmap
import os
import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spamd.errors import ModelUnavailable
from spamd.loops.cells import put, take

Rows = NDArray[np.uint32]
Slots = NDArray[np.uint32]

ROW_WORDS = 5
TALLY_SIZE = 32
JOURNAL_ROWS = 1 << 18

_MAGIC = int.from_bytes(b"spamdT01", "little")
_MAGIC_AT, _ROW_COUNT, _MODEL_VERSION, _GENERATION, _VERIFIED_AT, _SEQUENCE, _JOURNAL_LENGTH = range(7)
# The tally is followed by the log position and the checksum; then comes the journal's copy of all three.
_TALLY = 16
_POSITION = _TALLY + TALLY_SIZE
_CHECKSUM = _POSITION + 1
_STATE = slice(_TALLY, _CHECKSUM + 1)
_SAVED = _CHECKSUM + 1
_SAVED_STATE = slice(_SAVED, 2 * _SAVED - _TALLY)
_HEADER_BYTES = 4096
_ROW_BYTES = 4 * ROW_WORDS
_ROWS_AT = _HEADER_BYTES + JOURNAL_ROWS * (4 + _ROW_BYTES)


class Table:
    def __init__(self, memory: mmap.mmap) -> None:
        self._header = np.frombuffer(memory, np.longlong, _HEADER_BYTES // 8).data
        self._journal_slots = np.frombuffer(memory, np.uint32, JOURNAL_ROWS, _HEADER_BYTES)
        self._journal_rows = _rows(memory, _HEADER_BYTES + 4 * JOURNAL_ROWS, JOURNAL_ROWS)
        self._rows = _rows(memory, _ROWS_AT, (len(memory) - _ROWS_AT) // _ROW_BYTES)
        self._row_view, self._words = self._rows.data, self._rows.reshape(-1).data

    @classmethod
    def create(cls, row_count: int, model_version: int, generation: int = 0, descriptor: int = -1) -> Self:
        """An empty table in the open file, or in private memory without one."""
        size = _ROWS_AT + row_count * _ROW_BYTES
        if descriptor >= 0:
            os.posix_fallocate(descriptor, 0, size)  # a full disk fails here, and not as SIGBUS later
        table = cls(mmap.mmap(descriptor, size, mmap.MAP_SHARED if descriptor >= 0 else mmap.MAP_PRIVATE))
        table._header[: _VERIFIED_AT + 1] = array("q", [_MAGIC, row_count, model_version, generation, int(time.time())])
        return table

    @classmethod
    def open(cls, path: Path, *, writable: bool = False) -> Self:
        try:
            with path.open("r+b" if writable else "rb") as file:
                table = cls(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ))
        except OSError as error:
            raise ModelUnavailable(f"cannot open the model {path}: {error.strerror}") from error
        except ValueError as error:
            raise ModelUnavailable(f"the model {path} is truncated") from error
        if not table.is_usable():
            raise ModelUnavailable(f"the model {path} is damaged or truncated")
        return table

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def model_version(self) -> int:
        """The version of the learning rules that filled the table."""
        return self._header[_MODEL_VERSION]

    @property
    def generation(self) -> int:
        """Which history of the lesson log the table follows."""
        return self._header[_GENERATION]

    @property
    def position(self) -> int:
        """The last entry of the lesson log that has been applied."""
        return self._committed_state()[TALLY_SIZE]

    def tally(self) -> list[int]:
        return self._committed_state()[:TALLY_SIZE]

    def read(self, entries: Slots, shift: int = 0) -> tuple[Rows, list[int]]:
        """The rows in slots `entries >> shift` and the tally, as they stood after one and the same update."""
        while True:
            sequence = self._header[_SEQUENCE]
            rows = self.draft(entries, shift)
            tally = self._committed_state()[:TALLY_SIZE]
            if sequence & 1:
                self._restore(rows, entries >> np.uint32(shift))
            if sequence == self._header[_SEQUENCE]:
                return rows, tally

    def peek(self, slot: int) -> list[int]:
        """One row, quickly. It may hold the writes of an update that is still running."""
        return self._words[slot * ROW_WORDS : (slot + 1) * ROW_WORDS].tolist()

    @contextmanager
    def update(self, position: int) -> Iterator[list[int]]:
        """Yields the tally. Changes to it, and every `write` in the block, take effect together or not at all."""
        tally = self.tally()
        try:
            yield tally
        except BaseException:
            self.roll_back()
            raise
        self._begin()
        self._add_to_checksum(sum(tally) + position - sum(self._header[_TALLY:_CHECKSUM]))
        self._header[_TALLY:_CHECKSUM] = array("q", [*tally, position])
        self._header[_SEQUENCE] += 1

    def draft(self, entries: Slots, shift: int = 0) -> Rows:
        """For the writer: the rows with the writes of the running update."""
        rows = np.empty((len(entries), ROW_WORDS), np.uint32)
        take(self._row_view, entries.data, shift, rows.data)
        return rows

    def write(self, slots: Slots, rows: Rows) -> None:
        """Within `update`. The slots are distinct."""
        self._begin()
        start = self._header[_JOURNAL_LENGTH]
        self._journal_slots[start : start + len(slots)] = slots
        take(self._row_view, slots.data, 0, self._journal_rows[start:].data)
        self._header[_JOURNAL_LENGTH] = start + len(slots)
        self._add_to_checksum(put(self._row_view, slots.data, rows.data))

    def roll_back(self) -> None:
        """Undoes an unfinished update, such as the one that a killed writer left."""
        if self._header[_SEQUENCE] & 1:
            slots, rows = self._journal()
            self._rows[slots.clip(max=len(self) - 1)] = rows
            self._header[_STATE] = self._header[_SAVED_STATE]
            self._header[_SEQUENCE] += 1

    def is_usable(self) -> bool:
        return self._header[_MAGIC_AT] == _MAGIC and self._header[_ROW_COUNT] == len(self._rows)

    def verified_since_boot(self) -> bool:
        """If not, the file may hold only some of the pages that were written."""
        return self._header[_VERIFIED_AT] >= time.time() - time.monotonic()

    def verify(self) -> bool:
        """For the writer. A table that fails is marked, so that its readers stop trusting it at once."""
        total = int(np.add.reduce(self._rows, axis=None, dtype=np.uint32)) + sum(
            self._header[_TALLY:_CHECKSUM].tolist()
        )
        if self.is_usable() and (total - self._header[_CHECKSUM]) % (1 << 32) == 0:
            self._header[_VERIFIED_AT] = int(time.time())
            return True
        self._header[_MAGIC_AT] = 0
        return False

    def _add_to_checksum(self, growth: int) -> None:
        self._header[_CHECKSUM] = (self._header[_CHECKSUM] + growth) % (1 << 32)

    def _begin(self) -> None:
        # The sequence is odd from an update's first write to its end.
        if not self._header[_SEQUENCE] & 1:
            self._header[_JOURNAL_LENGTH] = 0
            self._header[_SAVED_STATE] = self._header[_STATE]
            self._header[_SEQUENCE] += 1

    def _committed_state(self) -> list[int]:
        while True:
            sequence = self._header[_SEQUENCE]
            state: list[int] = self._header[_SAVED_STATE if sequence & 1 else _STATE].tolist()
            if sequence == self._header[_SEQUENCE]:
                return state

    def _journal(self) -> tuple[Slots, Rows]:
        """The changed slots in order, each with the row that it had before the update."""
        slots, first = np.unique(self._journal_slots[: self._header[_JOURNAL_LENGTH]].copy(), return_index=True)
        return slots, self._journal_rows[first]

    def _restore(self, rows: Rows, slots: Slots) -> None:
        changed, old = self._journal()
        if len(changed):
            places = np.searchsorted(changed, slots).clip(max=len(changed) - 1)
            found = changed[places] == slots
            rows[found] = old[places[found]]


def _rows(memory: mmap.mmap, start: int, count: int) -> Rows:
    return np.frombuffer(memory, np.uint32, count * ROW_WORDS, start).reshape(count, ROW_WORDS)
