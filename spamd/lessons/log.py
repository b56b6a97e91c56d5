"""The lesson log: written once, in SQL that SQLite and PostgreSQL both run.

Any method may raise StoreUnavailable, and then has changed nothing.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from msgspec import structs

from spamd.errors import Damaged
from spamd.lessons import rules
from spamd.lessons.database import new_generation
from spamd.lessons.lesson import (
    GUESS,
    IMPORT,
    NOT_REPORTS,
    Entry,
    Head,
    Lesson,
    Outcome,
    Record,
    Selection,
    checkpoint,
    position_of,
)
from spamd.lessons.trimming import spread, surplus
from spamd.state.migrations import Database, marks

# Called with how much is done, and how much there is.
Progress = Callable[[int, int], None]
# A lesson after its id and its position.
Placed = tuple[int, int, Lesson]

_RECORD = "l.id, l.key, l.spam, l.source, l.teacher, l.time"
_KEYS_AT_ONCE = 500
_ROWS_AT_ONCE = 128
# Such rows teach no token, and are neither listed nor counted as lessons.
_WITHHELD_GUESS = f"(source = '{GUESS}' AND spam = 1)"


class LessonLog:
    def __init__(self, database: Database) -> None:
        self.name = database.name
        self.database = database
        self._query = database.query

    def close(self) -> None:
        self.database.close()

    def head(self) -> Head:
        last = "SELECT coalesce(max(position), 0) FROM spamd_lessons"
        return Head(*self._query(f"SELECT generation, ({last}), capacity FROM spamd_log")[0])

    def holds(self, mark: int) -> bool:
        """Whether the checkpoint's lesson is in its place. A failover or a copy may have turned time back."""
        rows = self._query("SELECT position, key, time FROM spamd_lessons WHERE position = ?", (position_of(mark),))
        return mark == (checkpoint(*rows[0]) if rows else 0)

    def append(self, lessons: Iterable[Lesson], *, late: bool = False) -> list[Outcome]:
        """Stores the lessons that say something new. A `late` one yields to any newer report on its message."""
        with self.database.transaction():
            return self._append(lessons, late)

    def entries(self, after: int, limit: int) -> list[Entry]:
        """The next lessons to replay, each with the one that it replaces."""
        rows = self._query(
            f"""SELECT l.position, v.vector, {_RECORD},
                       EXISTS (SELECT 1 FROM spamd_lessons e WHERE e.key = l.key AND e.position < l.position)
                FROM spamd_lessons l LEFT JOIN spamd_vectors v ON v.id = l.id
                WHERE l.position > ? ORDER BY l.position LIMIT ?""",
            (after, limit),
        )
        entries = []
        for position, vector, *columns, has_past in rows:
            record = _record(columns)
            old = rules.replaced(self._history(record.key, position), record.user) if has_past else None
            replaces = self._whole(old) if old else None
            entries.append(Entry(position, self._lesson(record, vector), replaces))
        return entries

    def everything(self, progress: Progress | None = None) -> Iterator[Lesson]:
        """All lessons in order, as they stood at one moment."""
        with self.database.transaction(write=False):
            position, last = 0, self.head().position
            while entries := self.entries(position, 256):
                yield from (entry.lesson for entry in entries)
                position = entries[-1].position
                if progress:
                    progress(position, last)

    def records(self, selection: Selection, limit: int) -> list[Record]:
        """The newest first."""
        rows = [
            row
            for where, values in _conditions(selection)
            for row in self._query(
                f"SELECT {_RECORD} FROM spamd_lessons l WHERE {where} AND NOT {_WITHHELD_GUESS}"
                " ORDER BY id DESC LIMIT ?",
                (*values, limit),
            )
        ]
        return [_record(row) for row in sorted(rows, reverse=True)[:limit]]

    def reports(self, since: float) -> list[Record]:
        """What people have reported from then on, the oldest first."""
        statement = f"SELECT {_RECORD} FROM spamd_lessons l WHERE source NOT IN {NOT_REPORTS} AND time >= ? ORDER BY id"
        return [_record(row) for row in self._query(statement, (since,))]

    def teachers(self) -> list[str]:
        return [name for (name,) in self._query("SELECT DISTINCT teacher FROM spamd_lessons WHERE teacher <> ''")]

    def counts(self, since: float = 0) -> dict[tuple[str, bool], int]:
        """Lessons in force, by source and by whether they say spam. A period that starts at `since` ends now."""
        rows = self._query(
            f"""SELECT source, spam, count(*) FROM spamd_lessons l
                WHERE time BETWEEN ? AND ? AND NOT {_WITHHELD_GUESS} AND NOT EXISTS (
                    SELECT 1 FROM spamd_lessons n WHERE n.key = l.key AND n.position > l.position
                    AND (n.teacher = l.teacher OR l.source = '{GUESS}'))
                GROUP BY source, spam""",
            (since, time.time() + rules.CLOCK_SKEW_SECONDS if since else float("inf")),
        )
        return {(source, bool(spam)): count for source, spam, count in rows}

    def last_report_time(self) -> float | None:
        """A report from the future was dated by a wrong clock. It counts as new until another follows it."""
        reports = f"FROM spamd_lessons WHERE source NOT IN {NOT_REPORTS}"
        newest: float | None = self._query(f"SELECT max(time) {reports}")[0][0]
        if newest is None or not rules.is_future(newest):
            return newest
        now = time.time()
        last = self._query(f"SELECT time {reports} ORDER BY position DESC LIMIT 1")
        sound = self._query(f"SELECT max(time) {reports} AND time <= ?", (now,))[0][0]
        return now if sound is None or any(moment > now for (moment,) in last) else float(sound)

    def forget(self, selection: Selection) -> int:
        with self.database.transaction():
            return sum(self._delete(where, values) for where, values in _conditions(selection))

    def placed(self, ids: Sequence[int]) -> list[Placed]:
        where, _ = next(_conditions(Selection(ids=tuple(ids))))
        vector = "(SELECT vector FROM spamd_vectors v WHERE v.id = l.id)"
        rows = self._query(f"SELECT position, {vector}, {_RECORD} FROM spamd_lessons l WHERE {where} ORDER BY id")
        return [(row[0], position, self._lesson(_record(row), data)) for position, data, *row in rows]

    def reinstate(self, placed: Iterable[Placed]) -> int:
        """Puts lessons back where they stood, or last if that place is taken. Returns how many were not there."""
        with self.database.transaction():
            count, rest = 0, iter(placed)
            while batch := list(islice(rest, _ROWS_AT_ONCE)):
                count += self._reinstate(batch)
            if count:
                self._rewrite()
            return count

    def trim(self, *, guessed: bool, limit: int) -> int:
        """Past the limit, drops guessed or taught lessons, and a tenth more so that rebuilds are rare."""
        room = limit - limit // 10
        if guessed:
            return sum(self._trim_guesses(withheld, limit, room) for withheld in (0, 1))
        taught = f"FROM spamd_lessons l WHERE source <> '{GUESS}'"
        if self._query(f"SELECT count(*) {taught}")[0][0] <= limit:
            return 0
        with self.database.transaction():
            dropped = surplus(
                [_record(row) for row in self._query(f"SELECT {_RECORD} {taught} ORDER BY position")], room
            )
            for start in range(0, len(dropped), _KEYS_AT_ONCE):
                batch = dropped[start : start + _KEYS_AT_ONCE]
                # A guess that one of them overruled must not come back into force.
                guesses = Selection(keys=tuple(record.key for record in batch), source=GUESS)
                for selection in Selection(ids=tuple(record.id for record in batch)), guesses:
                    self._delete(*next(_conditions(selection)))
        ids = [row[0] for row in self._query("SELECT id FROM spamd_lessons ORDER BY position")] if dropped else []
        if order := spread(self.movable_imports(), ids):
            self.reorder(order)
        return len(dropped)

    def movable_imports(self) -> list[tuple[int, bool]]:
        """The id and label of each import, in order, unless its place matters to another lesson on its message."""
        rows = self._query(
            f"""SELECT id, spam FROM spamd_lessons l WHERE source = '{IMPORT}' AND NOT EXISTS (
                    SELECT 1 FROM spamd_lessons o WHERE o.key = l.key AND o.position <> l.position)
                ORDER BY position"""
        )
        return [(lesson_id, bool(spam)) for lesson_id, spam in rows]

    def reorder(self, ids: Sequence[int]) -> None:
        """Puts these lessons in this order, in the places that they hold between them."""
        with self.database.transaction():
            places = dict(self._query("SELECT id, position FROM spamd_lessons"))
            ids = [lesson_id for lesson_id in ids if lesson_id in places]
            # By way of negative numbers, since no two lessons may share a position even for a moment.
            for lesson_id, position in zip(ids, sorted(places[lesson_id] for lesson_id in ids), strict=True):
                self._query("UPDATE spamd_lessons SET position = ? WHERE id = ?", (-position, lesson_id))
            self._query("UPDATE spamd_lessons SET position = -position WHERE position < 0")
            self._rewrite()

    def resize(self, capacity: int) -> None:
        """The capacity is kept in the log, so that every host builds the same model."""
        if self.head().capacity != capacity:
            with self.database.transaction():
                self._query("UPDATE spamd_log SET capacity = ?, generation = ?", (capacity, new_generation()))

    def replace(self, lessons: Iterable[Lesson], capacity: int, keep_after: int = 1 << 62) -> int:
        """Lessons past the position `keep_after` stay, and come after the new ones."""
        with self.database.transaction():
            lessons = chain(lessons, [entry.lesson for entry in self.entries(keep_after, 1 << 30)])
            self._delete("1 = 1", ())
            self._query("UPDATE spamd_log SET capacity = ?", (capacity,))
            self._rewrite()
            return sum(outcome != "known" for outcome in self._append(lessons, late=False, is_copy=True))

    def _reinstate(self, batch: list[Placed]) -> int:
        numbers, positions, lessons = zip(*batch, strict=True)
        ids, places = self._present("id", numbers), self._present("position", positions)
        taught = self._present("key", [lesson.key for lesson in lessons])
        known = {(key, old.user, old.time) for key in taught for old in self._history(key, 1 << 62)}
        missing = [each for each in batch if (each[2].key, each[2].user, each[2].time) not in known]
        free = [each for each in missing if each[0] not in ids and each[1] not in places]
        self._insert(free)
        highest = max((max(each[:2]) for each in free), default=0)
        self._query("UPDATE spamd_log SET last_number = ? WHERE last_number < ?", (highest, highest))
        displaced = [lesson for number, position, lesson in missing if number in ids or position in places]
        return len(missing) - self._append(displaced, late=True).count("known")

    def _trim_guesses(self, withheld: int, limit: int, room: int) -> int:
        """Withheld guesses have a limit of their own, and each takes along the guess that it replaced."""
        kind = f"FROM spamd_lessons WHERE source = '{GUESS}' AND spam = {withheld}"
        if self._query(f"SELECT count(*) {kind}")[0][0] <= limit:
            return 0
        with self.database.transaction():
            oldest = (
                f"SELECT key {kind} AND position <= (SELECT position {kind} ORDER BY position DESC LIMIT 1 OFFSET ?)"
            )
            return self._delete(f"source = '{GUESS}' AND spam <= {withheld} AND key IN ({oldest})", (room,))

    def _append(self, lessons: Iterable[Lesson], late: bool, is_copy: bool = False) -> list[Outcome]:
        """Most lessons are the first on their message. Those take three statements for a whole batch."""
        number = self._query("SELECT last_number FROM spamd_log")[0][0]
        outcomes: list[Outcome] = []
        rest = iter(lessons)
        while batch := list(islice(rest, _ROWS_AT_ONCE)):
            taught = self._present("key", [key for lesson in batch for key in lesson.all_keys()])
            waiting: list[Placed] = []
            for lesson in batch:
                history = []
                if key := next(filter(taught.__contains__, lesson.all_keys()), None):
                    self._insert(waiting)  # what follows asks the tables about them too
                    waiting.clear()
                    lesson, history = structs.replace(lesson, key=key), self._history(key, number + 1)
                outcomes.append(self._outcome(lesson, history, late, is_copy))
                if outcomes[-1] != "known":
                    number += 1
                    waiting.append((number, number, lesson))
                    taught.add(lesson.key)
            self._insert(waiting)
        self._query("UPDATE spamd_log SET last_number = ? WHERE last_number <> ?", (number, number))
        return outcomes

    def _present(self, column: str, values: Sequence[object]) -> set[Any]:
        """Those that some lesson has. For IN, PostgreSQL would read the whole of a table that is still being filled."""
        found = f"(SELECT 1 FROM spamd_lessons WHERE {column} = wanted.column1 LIMIT 1) = 1"
        rows = ", ".join(["(?)"] * len(values))
        return {value for (value,) in self._query(f"SELECT column1 FROM (VALUES {rows}) wanted WHERE {found}", values)}

    def _outcome(self, lesson: Lesson, history: Sequence[Record], late: bool, is_copy: bool) -> Outcome:
        old = rules.replaced(history, lesson.user)
        # A copy keeps every repeated report, also where the reason for it has since been forgotten.
        opposed_since = partial(self._is_opposed, old) if old and not is_copy else lambda: True
        whole = self._whole(old) if old else None
        return rules.outcome(lesson, whole, is_first=not history, late=late, opposed_since=opposed_since)

    def _insert(self, placed: Sequence[Placed]) -> None:
        records = [(number, at, it.key, int(it.spam), it.source, it.user, it.time) for number, at, it in placed]
        self.database.insert("spamd_lessons", records)
        self.database.insert("spamd_vectors", [(number, lesson.vector) for number, _, lesson in placed])

    def _is_opposed(self, old: Record) -> bool:
        later = f"SELECT 1 FROM spamd_lessons WHERE id > ? AND spam <> ? AND NOT {_WITHHELD_GUESS} LIMIT 1"
        return bool(self._query(later, (old.id, int(old.spam))))

    def _whole(self, record: Record) -> Lesson | None:
        """None if it was forgotten a moment ago. The new generation will then have a replay redone."""
        found = self._query("SELECT vector FROM spamd_vectors WHERE id = ?", (record.id,))
        return self._lesson(record, found[0][0]) if found else None

    def _history(self, key: bytes, before: int) -> list[Record]:
        statement = f"SELECT {_RECORD} FROM spamd_lessons l WHERE key = ? AND position < ? ORDER BY position"
        return [_record(row) for row in self._query(statement, (key, before))]

    def _delete(self, where: str, values: Sequence[object]) -> int:
        self._query(f"DELETE FROM spamd_vectors WHERE id IN (SELECT id FROM spamd_lessons WHERE {where})", values)
        deleted: int = self._query(f"SELECT count(*) FROM spamd_lessons WHERE {where}", values)[0][0]
        if deleted:
            self._query(f"DELETE FROM spamd_lessons WHERE {where}", values)
            self._rewrite()
        return deleted

    def _rewrite(self) -> None:
        self._query("UPDATE spamd_log SET generation = ?", (new_generation(),))

    def _lesson(self, record: Record, vector: object) -> Lesson:
        if not isinstance(vector, bytes) or len(vector) % 4:
            raise Damaged(self.name, f"lesson {record.id} has no whole vector")
        return Lesson(record.key, vector, record.spam, record.source, record.user, record.time)


def _record(row: Sequence[Any]) -> Record:
    return Record(row[0], row[1], bool(row[2]), *row[3:])


def _conditions(selection: Selection) -> Iterator[tuple[str, list[object]]]:
    """One WHERE clause, or several if there are more keys than a statement can take."""
    tests = {"teacher = ?": selection.user, "source = ?": selection.source, "time >= ?": selection.since}
    tests |= {"id < ?": selection.before_id, "time < ?": selection.until}
    tests["spam = ?"] = None if selection.spam is None else int(selection.spam)
    clauses = ["1 = 1", *(test for test, value in tests.items() if value is not None)]
    values: list[object] = [value for value in tests.values() if value is not None]
    if selection.users is not None:
        clauses.append(f"teacher IN ({', '.join('?' * len(selection.users)) or 'NULL'})")
        values += selection.users
    if selection.ids is not None:
        clauses.append(f"id IN ({', '.join(str(int(number)) for number in selection.ids) or 'NULL'})")
    if selection.keys is None:
        yield " AND ".join(clauses), values
    for start in range(0, len(selection.keys or ()), _KEYS_AT_ONCE):
        keys = (selection.keys or ())[start : start + _KEYS_AT_ONCE]
        yield " AND ".join([*clauses, f"key IN {marks(len(keys))}"]), [*values, *keys]
