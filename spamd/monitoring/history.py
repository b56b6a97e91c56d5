"""The history: what became of each message, and why. No message body is kept.

It has two tiers. `messages` and `decisions` hold what the log holds, with the reasons. `verdicts` and `evidence` hold
the same rows again with subjects and words, only where the web page is on, and within the page's own limits.
"""

from collections.abc import Sequence
from pathlib import Path
from time import time_ns

import msgspec
from msgspec.structs import replace

from spamd.monitoring.history_rows import Evidence, HistoryRow, PendingRow
from spamd.monitoring.history_search import Term, names_of, words_of
from spamd.settings.schema import Settings
from spamd.state.migrations import Step, insert_all, marks
from spamd.state.sqlite import Sqlite

LARGEST_ID = (1 << 63) - 1

# What is searched stands apart from the rest, so that a search reads little.
_STEPS = [
    Step("""
CREATE TABLE verdicts (id INTEGER PRIMARY KEY, label TEXT NOT NULL, key BLOB NOT NULL, words TEXT NOT NULL,
    summary BLOB NOT NULL);
CREATE INDEX verdicts_by_key ON verdicts (key);
CREATE TABLE evidence (id INTEGER PRIMARY KEY, evidence BLOB NOT NULL)
"""),
    Step("""
CREATE TABLE messages (id INTEGER PRIMARY KEY, author INTEGER, author_domain INTEGER, registered_domain INTEGER,
    words BLOB NOT NULL, label TEXT NOT NULL, key BLOB NOT NULL);
CREATE INDEX messages_by_key ON messages (key);
CREATE TABLE decisions (id INTEGER PRIMARY KEY, summary BLOB NOT NULL, sender_vector BLOB NOT NULL)
"""),
]
_WITHOUT_TEXT, _WITH_TEXT = ("messages", "decisions"), ("verdicts", "evidence")
_SUMMARY = """coalesce((SELECT summary FROM verdicts WHERE id = found.id),
    (SELECT summary FROM decisions WHERE id = found.id))"""
# Rows that are deleted, and keys that are looked up, in one go.
_BATCH = 5000
_MAPPED_BYTES = 1 << 31


class History:
    def __init__(self, path: Path) -> None:
        self._database = Sqlite(path, _STEPS, disposable=True)
        self._query = self._database.query

    def close(self) -> None:
        self._database.close()

    def add(self, entries: Sequence[PendingRow], settings: Settings) -> None:
        encode = msgspec.msgpack.encode
        tables: dict[str, list[tuple[object, ...]]] = {table: [] for table in (*_WITHOUT_TEXT, *_WITH_TEXT)}
        for entry in entries:
            row, names = entry.row, names_of(entry.row, settings.users)
            label, hashes = row.verdict.label, row.author_hashes or (None, None, None)
            tables["messages"].append((row.id, *hashes, names.encode(), label, row.key))
            tables["decisions"].append((row.id, encode(replace(row, author="", subject="")), entry.sender_vector))
            if entry.evidence:
                tables["verdicts"].append((row.id, label, row.key, words_of(row, names), encode(row)))
                tables["evidence"].append((row.id, encode(entry.evidence)))
        self._query("PRAGMA temp_store = MEMORY")  # or a statement of many rows keeps its undo pages in a file
        with self._database.transaction():
            for table, rows in tables.items():
                insert_all(self._database, f"INSERT OR REPLACE INTO {table}", rows)
            if settings.web.listen:  # these rows are too large to wait for `expire`
                self._trim(_WITH_TEXT, settings.web.history_days, settings.web.history_messages)

    def expire(self, settings: Settings) -> bool:
        """Returns whether there is more to delete. Each call holds up the workers' writing only briefly."""
        web, history = settings.web, settings.history
        days, most = (history.days, history.messages) if history.enabled else (0, 0)
        if web.listen:
            days, most = max(days, web.history_days), max(most, web.history_messages)
        with self._database.transaction():
            has_more = self._trim(_WITH_TEXT, min(days, web.history_days), min(most, web.history_messages))
            has_more |= self._trim(_WITHOUT_TEXT, days, most)
        if not has_more:
            self._query("PRAGMA wal_checkpoint(TRUNCATE)")  # the write-ahead log holds copies of deleted rows
        return has_more

    def search(
        self, terms: Sequence[Term], limit: int, *, label: str = "", since: float = 0, before: int = LARGEST_ID
    ) -> list[HistoryRow]:
        """The newest first. Every term must match, and an empty label matches all."""
        # The kernel reads ahead for a mapped file in either direction, but for plain reads only forwards.
        self._query(f"PRAGMA mmap_size = {_MAPPED_BYTES}")
        ids: set[int] = set()
        first = int(min(max(since * 1e9, 0), LARGEST_ID))
        for table, condition in (("messages", _among_names), ("verdicts", _among_words)):
            tests: list[tuple[str, list[object]]] = [("id >= ? AND id < ?", [first, before]), *map(condition, terms)]
            tests += [("label = ?", [label])] if label else []
            where, values = " AND ".join(test for test, _ in tests), [each for _, some in tests for each in some]
            found = self._query(f"SELECT id FROM {table} WHERE {where} ORDER BY id DESC LIMIT ?", (*values, limit))
            ids.update(row_id for (row_id,) in found)
        return [row for row_id in sorted(ids, reverse=True)[:limit] if (row := self._row(row_id))]

    def find(self, row_id: int) -> tuple[HistoryRow, Evidence] | None:
        if not (row := self._row(row_id)):
            return None
        for (data,) in self._query("SELECT evidence FROM evidence WHERE id = ?", (row_id,)):
            return row, msgspec.msgpack.decode(data, type=Evidence)
        for (vector,) in self._query("SELECT sender_vector FROM decisions WHERE id = ?", (row_id,)):
            return row, Evidence(vector, None)
        return None

    def about(self, keys: Sequence[bytes]) -> dict[bytes, list[HistoryRow]]:
        """The rows of each of these messages that has any, the oldest first."""
        found: dict[bytes, list[HistoryRow]] = {}
        for start in range(0, len(keys), _BATCH):
            batch = keys[start : start + _BATCH]
            where = f"WHERE key IN {marks(len(batch))}"
            ids = f"SELECT id FROM messages {where} UNION SELECT id FROM verdicts {where}"
            for (data,) in self._query(f"SELECT {_SUMMARY} FROM ({ids}) AS found ORDER BY id", [*batch, *batch]):
                if row := _decoded(data):
                    found.setdefault(row.key, []).append(row)
        return found

    def start(self) -> float | None:
        """The time of the oldest row."""
        firsts = self._query("SELECT (SELECT min(id) FROM messages), (SELECT min(id) FROM verdicts)")[0]
        return min((row_id / 1e9 for row_id in firsts if row_id is not None), default=None)

    def _row(self, row_id: int) -> HistoryRow | None:
        return _decoded(self._query(f"SELECT {_SUMMARY} FROM (SELECT ? AS id) AS found", (row_id,))[0][0])

    def _trim(self, tables: tuple[str, str], days: float, most: int) -> bool:
        self._query("PRAGMA secure_delete = ON")  # or deleted rows would linger in the file's free pages
        nth = f"SELECT id FROM {tables[0]} ORDER BY id {{}} LIMIT 1 OFFSET ?"
        too_many = self._query(nth.format("DESC"), (min(most, LARGEST_ID),))
        last = max(0, time_ns() - int(days * 86400e9), too_many[0][0] if too_many else 0)
        batch_end = self._query(nth.format("ASC"), (_BATCH,))
        has_more = bool(batch_end) and batch_end[0][0] < last
        for table in tables:
            self._query(f"DELETE FROM {table} WHERE id <= ?", (batch_end[0][0] if has_more else last,))
        return has_more


def _decoded(data: bytes | None) -> HistoryRow | None:
    return msgspec.msgpack.decode(data, type=HistoryRow) if data else None


def _among_names(term: Term) -> tuple[str, list[object]]:
    forms = " OR ".join(["instr(words, ?)"] * len(term.whole)) or "1"
    test = f"(instr(words, ?) AND ({forms}) OR ? IN (author, author_domain, registered_domain))"
    return test, [*(text.encode() for text in (term.text, *term.whole)), term.author_hash]


def _among_words(term: Term) -> tuple[str, list[object]]:
    """One term may match a row's text and another only its author's hash, but then the text has the author too."""
    if not term.whole:
        return "instr(words, ?)", [term.text]
    # This adds only the rows of release 0.1.0, whose author stands in its From field.
    lines = "replace(replace(words, '<', char(10)), '>', char(10)) || char(10)"
    forms = " OR ".join([f"instr({lines}, ?)"] * len(term.whole))
    return f"id NOT IN (SELECT id FROM messages) AND ({forms})", [*term.whole]
