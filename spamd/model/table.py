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
from spamd.loops.cells import RowWriter

Rows = NDArray[np.uint32]
Slots = NDArray[np.intp]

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
_ROW = np.dtype((np.void, 4 * ROW_WORDS))
_ROWS_AT = _HEADER_BYTES + JOURNAL_ROWS * (4 + _ROW.itemsize)


class Table:
    def __init__(self, memory: mmap.mmap) -> None:
        self._header = np.frombuffer(memory, np.longlong, _HEADER_BYTES // 8).data
        self._journal_slots = np.frombuffer(memory, np.uint32, JOURNAL_ROWS, _HEADER_BYTES)
        self._journal_rows = np.frombuffer(memory, _ROW, JOURNAL_ROWS, _HEADER_BYTES + 4 * JOURNAL_ROWS)
        self._rows = np.frombuffer(memory, _ROW, (len(memory) - _ROWS_AT) // _ROW.itemsize, _ROWS_AT)
        self._words = self._rows.view(np.uint32).data
        if not self._words.readonly:
            self._writer = RowWriter(_words(self._rows).data, self._journal_slots.data, _words(self._journal_rows).data)

    @classmethod
    def create(cls, row_count: int, model_version: int, generation: int = 0, descriptor: int = -1) -> Self:
        """An empty table in the open file, or in private memory without one."""
        size = _ROWS_AT + row_count * _ROW.itemsize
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

    def read(self, slots: Slots) -> tuple[Rows, list[int]]:
        """The rows and the tally, as they stood after one and the same update."""
        while True:
            sequence = self._header[_SEQUENCE]
            rows = self._rows.take(slots)
            tally = self._committed_state()[:TALLY_SIZE]
            if sequence & 1:
                self._restore(rows, slots)
            if sequence == self._header[_SEQUENCE]:
                return _words(rows), tally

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

    def draft(self, slots: Slots) -> Rows:
        """For the writer: the rows with the writes of the running update."""
        return _words(self._rows.take(slots))

    def write(self, slots: Slots, rows: Rows) -> None:
        """Within `update`. The slots are distinct."""
        self._begin()
        self._writer.save(slots.data, self._header[_JOURNAL_LENGTH])
        self._header[_JOURNAL_LENGTH] += len(slots)
        self._add_to_checksum(self._writer.put(slots.data, rows.data))

    def roll_back(self) -> None:
        """Undoes an unfinished update, such as the one that a killed writer left."""
        if self._header[_SEQUENCE] & 1:
            slots, rows = self._journal()
            self._rows.put(slots, rows, mode="clip")
            self._header[_STATE] = self._header[_SAVED_STATE]
            self._header[_SEQUENCE] += 1

    def is_usable(self) -> bool:
        return self._header[_MAGIC_AT] == _MAGIC and self._header[_ROW_COUNT] == len(self._rows)

    def verified_since_boot(self) -> bool:
        """If not, the file may hold only some of the pages that were written."""
        return self._header[_VERIFIED_AT] >= time.time() - time.monotonic()

    def verify(self) -> bool:
        """For the writer. A table that fails is marked, so that its readers stop trusting it at once."""
        total = _sum(_words(self._rows)) + sum(self._header[_TALLY:_CHECKSUM].tolist())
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

    def _journal(self) -> tuple[NDArray[np.uint32], NDArray[np.void]]:
        """The changed slots in order, each with the row that it had before the update."""
        slots, first = np.unique(self._journal_slots[: self._header[_JOURNAL_LENGTH]].copy(), return_index=True)
        return slots, self._journal_rows.take(first)

    def _restore(self, rows: NDArray[np.void], slots: Slots) -> None:
        changed, old = self._journal()
        if len(changed):
            places = np.searchsorted(changed, slots).clip(max=len(changed) - 1)
            found = changed[places] == slots
            rows[found] = old[places[found]]


def _words(rows: NDArray[np.void]) -> Rows:
    return rows.view(np.uint32).reshape(-1, ROW_WORDS)


def _sum(rows: Rows) -> int:
    return int(np.add.reduce(rows, axis=None, dtype=np.uint32))
