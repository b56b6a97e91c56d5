"""Feeds the history from a worker. Every row is written; only the page's words have a budget of time."""

import logging
import threading
import time
from collections import deque
from contextlib import suppress

from spamd.errors import LogOnce, ModelUnavailable, describe
from spamd.lessons.live_model import LiveModel
from spamd.monitoring.history import History
from spamd.monitoring.history_rows import PendingRow
from spamd.scan.explanation import explain
from spamd.scan.judge import Judgement
from spamd.settings.schema import Settings
from spamd.state.folder import StateFolder

log = logging.getLogger("spamd")

# Rows wait in this much memory while the file is busy or unusable. Beyond it, they are left out.
WAITING_ROW_BYTES = 32 << 20
# Whole messages wait for their words in this much. Beyond it, a row goes without.
WAITING_MESSAGE_BYTES = 16 << 20


class HistoryWriter:
    """The delivery path calls `offer`, and the recorder's thread calls `write`."""

    def __init__(self, state: StateFolder) -> None:
        self._history = History(state.history)
        self._model = LiveModel(state.model)  # the store's own belongs to the delivery thread
        self._lock = threading.Lock()
        self._new: list[PendingRow] = []
        self._unexplained: deque[tuple[PendingRow, Judgement]] = deque()
        self._row_bytes = self._message_bytes = self._shed = 0
        self._overdraft = 0.0
        self._warn = LogOnce(log.warning)

    def offer(self, entry: PendingRow, judgement: Judgement | None = None) -> None:
        with self._lock:
            if self._row_bytes >= WAITING_ROW_BYTES:
                self._shed += 1
                return
            self._new.append(entry)
            self._row_bytes += entry.memory()
            # The last one in may overstep the limit, so that a large message gets its words too.
            if judgement and entry.evidence and self._message_bytes < WAITING_MESSAGE_BYTES:
                self._unexplained.append((entry, judgement))
                self._message_bytes += _memory(judgement)

    def write(self, settings: Settings, cpu_seconds: float, *, is_last: bool = False) -> int:
        """Spends `cpu_seconds` on words, and returns how many rows were left out since the last call."""
        explained = self._explain(settings, cpu_seconds)
        with self._lock:
            new, self._new = self._new, []
        try:
            if entries := {entry.row.id: entry for entry in (*new, *explained)}:
                self._history.add(list(entries.values()), settings)
                self._warn.clear()
        except Exception as error:  # a bug here must not end the thread, which also keeps the counts
            self._warn(f"cannot record history: {describe(error)}")
            with self._lock:
                self._new[:0] = new
                self._shed += len(self._new) if is_last else 0
            new = []
        with self._lock:
            self._row_bytes -= sum(map(PendingRow.memory, new))
            shed, self._shed = self._shed, 0
        return shed

    def close(self) -> None:
        self._history.close()

    def _explain(self, settings: Settings, cpu_seconds: float) -> list[PendingRow]:
        deadline, explained = time.thread_time() + cpu_seconds - self._overdraft, []
        while self._unexplained and time.thread_time() < deadline:
            with self._lock:
                entry, judgement = self._unexplained.popleft()
                self._message_bytes -= _memory(judgement)
            try:
                with suppress(ModelUnavailable):
                    explained.append(entry.explained(explain(judgement, self._model(), settings.scoring.rule)))
            except Exception as error:
                self._warn(f"cannot record a message's words: {describe(error)}")
        self._overdraft = max(0, time.thread_time() - deadline)
        return explained


def _memory(judgement: Judgement) -> int:
    """Roughly the bytes that it keeps alive: the message, its decoded text, its fields and its vector."""
    message = judgement.message
    return 1000 + 3 * len(message.raw) + 150 * len(message.all_fields) + judgement.vector.nbytes
