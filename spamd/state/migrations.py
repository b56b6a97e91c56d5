"""Brings a database's tables up to date: the one path for every SQLite file and for PostgreSQL.

A schema is a list of steps, to which a release may only append. A database records two numbers:

- how many steps it has had, in the table `spamd_steps`, which is absent until the second;
- its format, which only a `breaking` step raises. A release refuses a higher format than its own, and nothing else,
  so hosts on the earlier release go on working after any other step.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any, Protocol

from msgspec import Struct

from spamd.errors import NewerFormat

_ROWS_AT_ONCE = 256


class Step(Struct, frozen=True):
    sql: str
    # Whether the release before would fail or do harm afterwards. New tables and plain indexes are safe. A new column
    # is not: earlier releases insert rows without naming the columns.
    breaking: bool = False


class Database(Protocol):
    name: str

    def query(self, statement: str, values: Sequence[object] = ()) -> list[Any]: ...

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        """Within a transaction, up to some hundreds of whole rows."""

    def transaction(self, *, write: bool = True) -> AbstractContextManager[None]:
        """Writers run one at a time, so numbers are handed out in commit order. Readers see one snapshot."""

    def erase_deleted(self, *tables: str) -> None:
        """Rewrites the files, so that what was deleted from the tables cannot be read out of them."""

    def close(self) -> None: ...


class Migratable(Database, Protocol):
    def has_table(self, table: str) -> bool: ...

    def run_script(self, sql: str) -> None:
        """Several statements, within the open transaction."""

    def read_format(self) -> int:
        """0 for a database with no tables yet."""

    def write_format(self, number: int) -> None: ...


def marks(count: int) -> str:
    """The places for so many values in a statement."""
    return f"({', '.join('?' * count)})"


def format_of(steps: Sequence[Step]) -> int:
    return 1 + sum(step.breaking for step in steps[1:])


def require_readable(name: str, found: int, steps: Sequence[Step]) -> None:
    if found > format_of(steps):
        raise NewerFormat(name, found, format_of(steps))


def steps_due(database: Migratable, steps: Sequence[Step]) -> Sequence[Step]:
    found = database.read_format()
    require_readable(database.name, found, steps)
    if not database.has_table("spamd_steps"):
        return steps[1:] if found else steps
    done: int = database.query("SELECT done FROM spamd_steps")[0][0]
    return steps[done:]


def migrate(database: Migratable, steps: Sequence[Step]) -> None:
    """All the steps that are due take effect in one transaction. If there are none, nothing is locked or written."""
    if not steps_due(database, steps):
        return
    with database.transaction():
        if not (due := steps_due(database, steps)):  # another process had the lock first
            return
        for step in due:
            database.run_script(step.sql)
        if len(steps) > 1:
            database.query("CREATE TABLE IF NOT EXISTS spamd_steps (done INTEGER NOT NULL)")
            database.query("DELETE FROM spamd_steps")
            database.query("INSERT INTO spamd_steps VALUES (?)", (len(steps),))
        database.write_format(format_of(steps))


def insert_all(database: Database, into: str, rows: Sequence[Sequence[object]], upsert: str = "") -> None:
    """Many rows to a statement, where executemany would give up the interpreter's lock for each."""
    start = 0
    while left := len(rows) - start:
        # Only powers of two, since a connection keeps each statement that it has prepared, and these are large.
        count = min(1 << left.bit_length() - 1, _ROWS_AT_ONCE)
        places = ", ".join([marks(len(rows[0]))] * count)
        database.query(f"{into} VALUES {places} {upsert}", list(chain.from_iterable(rows[start : start + count])))
        start += count
