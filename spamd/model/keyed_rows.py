"""The rows after the features' own: hash tables that no amount of features can crowd."""

from typing import Self

import mmh3
import numpy as np
from msgspec import Struct

from spamd.model.table import Table

_USER_ROWS = 1 << 18
_SIGNAL_ROWS = 1 << 10
_PROBES = 32


class Row(Struct):
    """Three words under a 64-bit key. `words` is None until they have been written."""

    table: Table
    slot: int
    key: tuple[int, int]
    words: list[int] | None

    def write(self, *words: int) -> None:
        """Within an update."""
        self.words = list(words)
        self.table.write(np.array([self.slot], np.uint32), np.array([(*self.key, *words)], np.uint32))


class KeyedRows(Struct, frozen=True):
    """Linear probing. Once about three quarters of the rows are used, a new key may evict another."""

    table: Table
    first: int
    size: int

    def find(self, name: str) -> Row:
        high, low = key = divmod(mmh3.mmh3_x64_128_utupledigest(name.encode(errors="replace"))[0], 1 << 32)
        for probe in range(_PROBES):
            slot = self.first + (high + probe) % self.size
            stored_high, stored_low, *words = self.table.peek(slot)
            if stored_low == low and stored_high == high:
                return Row(self.table, slot, key, words)
            if not (stored_high or stored_low):
                return Row(self.table, slot, key, None)
        return Row(self.table, self.first + high % self.size, key, None)


class Registers(Struct, frozen=True):
    users: KeyedRows
    sender_histories: KeyedRows
    sender_reports: KeyedRows
    message_reports: KeyedRows
    signals: KeyedRows

    @classmethod
    def after(cls, table: Table, capacity: int) -> Self:
        sizes = _sizes(capacity)
        return cls(*(KeyedRows(table, capacity + sum(sizes[:at]), size) for at, size in enumerate(sizes)))


def table_rows(capacity: int) -> int:
    return capacity + sum(_sizes(capacity))


def capacity_of(table: Table) -> int:
    return max(1 << bits for bits in range(33) if table_rows(1 << bits) <= len(table))


def _sizes(capacity: int) -> list[int]:
    return [_USER_ROWS, *[max(capacity >> 4, 1 << 16)] * 3, _SIGNAL_ROWS]
