"""Delivered mail that waits to be guessed as ham, unless someone reports it first."""

import time
from collections.abc import Callable
from pathlib import Path

from spamd.features.sender_entries import MAX_SENDER_ENTRIES, Proof, sender_facts
from spamd.features.vector import Vector, from_bytes, only_sender_family, to_bytes
from spamd.lessons.lesson import GUESS, Lesson, withheld_guess
from spamd.lessons.log import LessonLog
from spamd.lessons.rules import is_future
from spamd.mail.other_filters import flagged_by_filter
from spamd.model import guessing
from spamd.model.learner import Model
from spamd.policy.verdict import MODEL
from spamd.scan.judge import Judgement
from spamd.settings.schema import Settings
from spamd.state.migrations import Step, insert_all
from spamd.state.sqlite import Sqlite

MAX_WAITING = 10_000
# Silence means something only while reports work. One must have come since this long before the message did.
REPORT_GRACE_SECONDS = 24 * 3600

# A message that is overdue by this much was dated by another clock than the present one.
_MAX_OVERDUE_SECONDS = 30 * 86400
_BURST = 500
_BATCH = 20
_SCHEMA = """
CREATE TABLE waiting (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, time REAL NOT NULL, vector BLOB NOT NULL)
"""


def worth_keeping(judgement: Judgement, settings: Settings) -> Vector | None:
    """At delivery: what to learn if nobody complains. `spamd evaluate` asks here too.

    That is the whole vector if nothing speaks against the message, and only its sender if the content might be spam.
    """
    verdict, score, vector = judgement.verdict, judgement.score, judgement.vector
    if not settings.learning.guess_ham or verdict.basis != MODEL or verdict.spam or score is None:
        return None
    sender = sender_facts(vector)
    if sender.proof == Proof.FAILED or judgement.message.timed_out or guessing.has_spam_signals(score):
        return None
    if guessing.may_be_padded(judgement.stretch_points) or flagged_by_filter(judgement.message.all_fields):
        return None
    return vector if guessing.is_candidate(score) else only_sender_family(vector) if sender.address else None


def lesson_from_silence(model: Model, key: bytes, vector: Vector, now: float) -> Lesson | None:
    """After the delay, for a vector that was worth keeping."""
    if len(vector) > MAX_SENDER_ENTRIES and guessing.should_guess(model, vector):
        return Lesson(key, to_bytes(vector), False, GUESS, "", now)
    if sender_facts(vector).address and not model.is_established(vector):
        return withheld_guess(key, now, to_bytes(only_sender_family(vector)))
    return None


class Sampler:
    """Picks the candidates that a worker keeps: all of them on a small site, and an even trickle on a large one."""

    def __init__(self) -> None:
        self._credit = float(_BURST)
        self._time = time.monotonic()

    def pick(
        self, judgement: Judgement, settings: Settings, may_teach: Callable[[], bool] = lambda: True
    ) -> Lesson | None:
        """A guess is a lesson, so mail counts only if whoever had it scored `may_teach`."""
        now = time.monotonic()
        per_second = MAX_WAITING / settings.workers / (settings.learning.guess_after_hours * 3600)
        self._credit, self._time = min(self._credit + (now - self._time) * per_second, _BURST), now
        if self._credit < 1 or settings.shadow:
            return None
        if (vector := worth_keeping(judgement, settings)) is None or not may_teach():
            return None
        self._credit -= 1
        return Lesson(judgement.message.key(), to_bytes(vector), False, GUESS, "", time.time())


class Unreported:
    def __init__(self, path: Path) -> None:
        self._database = Sqlite(path, [Step(_SCHEMA)], disposable=True)

    def __len__(self) -> int:
        return int(self._database.query("SELECT count(*) FROM waiting")[0][0])

    def close(self) -> None:
        self._database.close()

    def hold(self, candidates: list[Lesson]) -> None:
        with self._database.transaction():
            rows = [(each.key, each.time, each.vector) for each in candidates[: max(0, MAX_WAITING - len(self))]]
            insert_all(self._database, "INSERT OR IGNORE INTO waiting (key, time, vector)", rows)

    def settle(self, log: LessonLog, model: Model, settings: Settings) -> int:
        """Learns or drops a batch of the messages whose delay is over, and returns how many it dealt with."""
        now = time.time()
        due_at = now - settings.learning.guess_after_hours * 3600
        oldest = self._database.query("SELECT id, time FROM waiting ORDER BY id LIMIT ?", (_BATCH,))
        misdated = [row[0] for row in oldest if is_future(row[1]) or row[1] < due_at - _MAX_OVERDUE_SECONDS]
        if misdated:
            self._wait_again(misdated, now)
            return len(misdated)
        due = [row for row in oldest if row[1] <= due_at]
        if not due:
            return 0
        last_report = log.last_report_time() or 0
        batch = "FROM waiting WHERE id <= ? AND time <= ?", (due[-1][0], due_at)
        rows = self._database.query(f"SELECT key, time, vector {batch[0]} ORDER BY id", batch[1])
        if settings.learning.guess_ham and not settings.shadow:
            lessons = [
                lesson_from_silence(model, key, from_bytes(vector), now)
                for key, delivered, vector in rows
                if last_report >= delivered - REPORT_GRACE_SECONDS
            ]
            log.append(filter(None, lessons))
        self._database.query(f"DELETE {batch[0]}", batch[1])
        return len(rows)

    def _wait_again(self, ids: list[int], now: float) -> None:
        """After a jump of the clock nobody knows how long these have waited, so they go to the end of the queue."""
        with self._database.transaction():
            for row_id in ids:
                self._database.query(
                    "UPDATE waiting SET id = (SELECT max(id) + 1 FROM waiting), time = ? WHERE id = ?", (now, row_id)
                )


def why_paused(last_report: float | None, model: Model, settings: Settings) -> str:
    """Why unreported mail is not being learnt as ham, or nothing if it is."""
    silence = settings.learning.guess_after_hours * 3600 + REPORT_GRACE_SECONDS
    if not settings.learning.guess_ham:
        return "learning.guess_ham is off"
    if settings.shadow:
        return "shadow mode is on"
    if not model.totals().ready:
        return "the cold start is not over"
    if last_report is None:
        return "no report has come yet"
    if last_report < time.time() - silence:
        return f"no report has come for {(time.time() - last_report) / 86400:.0f} days; check the mail hook"
    return "it has run ahead of the reports and waits for more" if guessing.budget_is_spent(model) else ""
