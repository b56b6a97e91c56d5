"""Keeps the model file equal to a replay of the lesson log. Whoever holds the lock does this, daemon or command."""

import os
import time
from contextlib import suppress

from spamd.errors import ModelUnavailable
from spamd.lessons.lesson import IMPORT, Entry, Head, checkpoint, position_of
from spamd.lessons.live_model import LiveModel, applied, open_model
from spamd.lessons.log import LessonLog, Progress
from spamd.lessons.rules import repeats
from spamd.model.learner import Model
from spamd.model.table import Table
from spamd.state.files import create_private, identity, try_lock
from spamd.state.folder import StateFolder

_BATCH = 128
_POLL_SECONDS = 0.02
_THROTTLED_REST_SECONDS = 0.001
_RETIRED_SECONDS = 2
_STUCK_SECONDS = 60
_LESSONS_PER_REST = 16
# The kernel reads no more for one piece of advice than it would read ahead, which is at least this.
_ADVICE_BYTES = 128 << 10


class ModelWriter:
    """`rest` is a pause between lessons on the live model, in which its readers are sure to finish a read."""

    def __init__(self, state: StateFolder, log: LessonLog, rest: float = 0) -> None:
        self._state = state
        self._log = log
        self._rest = rest
        self._draft_path = state.model.with_suffix(".new")
        self._lock: int | None = None
        self._live: Model | None = None
        self._live_identity: tuple[int, int] | None = None
        self._live_position = 0
        self._draft: Model | None = None
        self._retired: list[tuple[float, Model | None]] = []
        self._reader = LiveModel(state.model)

    def acquire(self) -> bool:
        """Whether this process is the writer, which it then stays until `close`."""
        if self._lock is None:
            self._lock = try_lock(self._state.path)  # the folder, since nobody deletes that by mistake
            if self._lock is not None:
                self._open_live()
        return self._lock is not None

    def close(self) -> None:
        self._live, self._draft, self._retired = None, None, []
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def verify(self) -> None:
        """Raises ModelUnavailable if the model is damaged. The next `step` then starts a rebuild."""
        if self._live and not self._is_whole(self._live):
            self._live = None
            raise ModelUnavailable(f"the model {self._state.model} is damaged; it is being rebuilt from the lesson log")

    def step(self, *, throttled: bool = False) -> bool:
        """Does one short piece of the work that is due, and returns False if there was none.

        `throttled` work rests after each lesson. At SCHED_IDLE it delayed mail far more.
        """
        self._retired = [old for old in self._retired if old[0] > time.monotonic()]
        head = self._log.head()
        if self._live and not self._live.table.is_usable():
            self._live = None
        if self._live and self._follows(self._live, head) and identity(self._state.model) == self._live_identity:
            self._draft = None
            return self._live_position < head.position and self._advance_live(
                self._live, head, throttled, interim=False
            )
        if self._live and self._live_position < head.position:
            self._advance_live(self._live, head, throttled, interim=True)
        self._advance_draft(head, throttled)
        return True

    def wait(self, *, behind: int = 0, timeout: float | None = None, progress: Progress | None = None) -> bool:
        """Returns once the model holds all but `behind` of the log's lessons, or False after `timeout` seconds.

        If no daemon is doing the work, it is done here, and then to the end.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        goal = self._log.head().position - behind
        last_done, last_change = -1, time.monotonic()
        while not self._has_reached(goal):
            if self.acquire():
                while self.step():
                    done = applied(self._draft) if self._draft else self._live_position
                    if progress and done < goal:
                        progress(done, goal)
                break
            if deadline and time.monotonic() > deadline:
                return False
            if (done := self._others_progress()) != last_done:
                last_done, last_change = done, time.monotonic()
            elif time.monotonic() > last_change + _STUCK_SECONDS:
                raise ModelUnavailable(
                    "the lesson log has the change, but the model is stuck; "
                    "see the daemon's log, or restart the daemon if spamd was upgraded"
                )
            if progress and done < goal - _BATCH:
                progress(done, goal)
            time.sleep(_POLL_SECONDS)
        return True

    def is_current(self) -> bool:
        return self._has_reached(self._log.head().position)

    def _has_reached(self, goal: int) -> bool:
        try:
            model = self._reader()
        except ModelUnavailable:
            return False
        head, table = self._log.head(), model.table
        current = self._follows(model, head) and applied(model) >= min(goal, head.position)
        return current and table.verified_since_boot() and self._state.model.exists()

    def _follows(self, model: Model, head: Head) -> bool:
        return model.table.generation == head.generation and self._log.holds(model.table.position)

    def _others_progress(self) -> int:
        """How far the process that holds the lock has come."""
        with suppress(ModelUnavailable):
            return position_of(Table.open(self._draft_path).position)
        with suppress(ModelUnavailable):
            return applied(self._reader())
        return 0

    def _open_live(self) -> None:
        self._live_identity = identity(self._state.model)
        try:
            model = open_model(self._state.model, writable=True)
        except ModelUnavailable:
            return
        model.table.roll_back()
        if model.table.verified_since_boot() or self._is_whole(model):
            self._live, self._live_position = model, applied(model)

    def _is_whole(self, model: Model) -> bool:
        """Checking a file that is not in memory would have Linux read it ahead into huge pages. Those are written back
        whole, so that each lesson would write half the model to disk. What is asked for here comes in small pages.
        """
        with suppress(FileNotFoundError), self._state.model.open("rb") as file:
            for start in range(0, file.seek(0, os.SEEK_END), _ADVICE_BYTES):
                os.posix_fadvise(file.fileno(), start, _ADVICE_BYTES, os.POSIX_FADV_WILLNEED)
        return model.table.verify()

    def _advance_live(self, model: Model, head: Head, throttled: bool, *, interim: bool) -> bool:
        """During a rebuild the old model still takes reports, so that none has to wait for it."""
        entries = self._log.entries(self._live_position, _BATCH)
        for entry in entries:
            if not (interim and entry.lesson.source == IMPORT and model.table.generation != head.generation):
                _apply(model, entry)
            self._live_position = entry.position
            if self._rest and (throttled or entry.position % _LESSONS_PER_REST == 0):
                time.sleep(self._rest)
        return bool(entries)

    def _advance_draft(self, head: Head, throttled: bool) -> None:
        if self._draft is None or not self._follows(self._draft, head):
            self._draft = None
            self._draft = self._create_draft(head)
        entries = self._log.entries(applied(self._draft), _BATCH)
        for entry in entries:
            _apply(self._draft, entry)
            if throttled and self._live:  # without a model, mail goes unscored until this ends
                time.sleep(_THROTTLED_REST_SECONDS)
        if len(entries) < _BATCH:
            # Whoever lets go of a replaced file last spends some 50 ms freeing it. That must not be a worker.
            self._retired.append((time.monotonic() + _RETIRED_SECONDS, self._live))
            self._live, self._draft = self._draft, None
            self._live_position, self._live_identity = applied(self._live), identity(self._draft_path)
            self._draft_path.rename(self._state.model)

    def _create_draft(self, head: Head) -> Model:
        try:
            self._draft_path.unlink(missing_ok=True)
            with open(create_private(self._draft_path), "r+b") as file:
                try:
                    return Model.create(head.capacity, head.generation, file.fileno())
                except OSError:
                    self._draft_path.unlink()
                    raise
        except OSError as error:
            raise ModelUnavailable(f"cannot build the model in {self._state.path}: {error.strerror}") from error


def _apply(model: Model, entry: Entry) -> None:
    mark = checkpoint(entry.position, entry.lesson.key, entry.lesson.time)
    if repeats(entry.lesson, entry.replaces):  # the opposite lesson between the two was forgotten
        with model.table.update(mark):
            return
    model.learn(entry.lesson.example(), entry.replaces.example() if entry.replaces else None, mark)
