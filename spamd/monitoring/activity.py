"""Counts of what the daemon has done, by the hour and in all. Every worker adds to the same file.

Names: `verdict:LABEL`, `action:ACTION`, `score:WHOLE_POINTS:LABEL`, `deferred`, and `microseconds` spent on messages.
Release 0.1.0 wrote scores with no label.
"""

import time
from collections.abc import Mapping
from pathlib import Path

from spamd.state.migrations import Step, insert_all
from spamd.state.sqlite import Sqlite

KEPT_DAYS = 31
# Scores beyond these are counted with them.
LOWEST_SCORE, HIGHEST_SCORE = -15, 20

_ALL_TIME = 0
_SCHEMA = (
    "CREATE TABLE counts (hour INTEGER, name TEXT, count INTEGER NOT NULL, PRIMARY KEY (hour, name)) WITHOUT ROWID"
)


class Activity:
    def __init__(self, path: Path) -> None:
        self._database = Sqlite(path, [Step(_SCHEMA)], disposable=True)

    def close(self) -> None:
        self._database.close()

    def add(self, counts: Mapping[str, int], at: float | None = None) -> None:
        hour = int(at or time.time()) // 3600
        with self._database.transaction():
            rows = [(each, name, count) for name, count in counts.items() for each in (hour, _ALL_TIME)]
            insert_all(
                self._database,
                "INSERT INTO counts",
                rows,
                "ON CONFLICT (hour, name) DO UPDATE SET count = count + excluded.count",
            )
            self._database.query("DELETE FROM counts WHERE hour BETWEEN 1 AND ?", (hour - KEPT_DAYS * 24,))

    def totals(self) -> dict[str, int]:
        return dict(self._database.query("SELECT name, count FROM counts WHERE hour = ?", (_ALL_TIME,)))

    def since(self, start: float) -> dict[str, int]:
        statement = "SELECT name, sum(count) FROM counts WHERE hour >= ? GROUP BY name"
        return dict(self._database.query(statement, (start // 3600,)))

    def by_hour(self, start: float) -> list[tuple[int, str, int]]:
        """The time at which each hour began, a name and its count."""
        return self._database.query("SELECT hour * 3600, name, count FROM counts WHERE hour >= ?", (start // 3600,))
