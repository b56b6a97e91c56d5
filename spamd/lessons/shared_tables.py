"""The tables that stand beside the lessons, as rows to copy. spamd/correspondents gives them their meaning."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from spamd.lessons.database import new_generation
from spamd.state.migrations import Database, insert_all

_SMALL_TABLES = ("spamd_secrets", "spamd_user_lists", "spamd_bursts")


def renew(database: Database, generation: Literal["facts_generation", "lists_generation"]) -> None:
    database.query(f"UPDATE spamd_versions SET {generation} = ?", (new_generation(),))


def insert(database: Database, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "DO NOTHING") -> None:
    insert_all(database, f"INSERT INTO {table}", rows, f"ON CONFLICT {on_conflict}")


def insert_facts(database: Database, rows: Sequence[Sequence[object]], on_conflict: str = "DO NOTHING") -> None:
    """Within a transaction. The rows get the next numbers, by which other hosts find what is new."""
    last = database.query("SELECT last_fact FROM spamd_versions")[0][0]
    insert(database, "spamd_facts", [(number, *row) for number, row in enumerate(rows, last + 1)], on_conflict)
    database.query("UPDATE spamd_versions SET last_fact = ?", (last + len(rows),))


def are_empty(database: Database) -> bool:
    return not any(database.query(f"SELECT 1 FROM {table} LIMIT 1") for table in _SMALL_TABLES)


def read_through(database: Database) -> None:
    """Raises if any row cannot be read."""
    for table in _SMALL_TABLES:
        database.query(f"SELECT * FROM {table}")
    for _ in _facts(database):
        pass


def copy(source: Database, target: Database, *, replace: bool) -> None:
    """A source with none of these rows, such as a backup from an earlier release, leaves the target as it is."""
    if are_empty(source):
        return
    with source.transaction(write=False), target.transaction():
        for table in (*_SMALL_TABLES, "spamd_facts") if replace else ():
            target.query(f"DELETE FROM {table}")
        for table in _SMALL_TABLES:
            insert(target, table, source.query(f"SELECT * FROM {table}"))
        for rows in _facts(source):
            insert_facts(target, [row[1:] for row in rows])
        renew(target, "facts_generation")
        renew(target, "lists_generation")


def _facts(database: Database) -> Iterator[list[Any]]:
    after = 0
    while rows := database.query("SELECT * FROM spamd_facts WHERE number > ? ORDER BY number LIMIT 10000", (after,)):
        yield rows
        after = rows[-1][0]
