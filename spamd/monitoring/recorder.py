"""Writes down what a worker has seen, from a thread of its own. Delivery never waits for it, and never fails by it."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from operator import attrgetter

from spamd.errors import LogOnce, SpamdError, describe
from spamd.feedback.implicit_ham import Sampler, Unreported
from spamd.lessons.lesson import Lesson
from spamd.mail.envelope import Envelope
from spamd.monitoring.activity import HIGHEST_SCORE, LOWEST_SCORE, Activity
from spamd.monitoring.history_rows import PendingRow, RowMaker
from spamd.monitoring.history_writer import HistoryWriter
from spamd.policy.verdict import COLD_START, MODEL
from spamd.scan.decision import Copy, Decision, Outcome
from spamd.scan.judge import Judgement
from spamd.settings.schema import Settings
from spamd.state.folder import StateFolder

log = logging.getLogger("spamd")

# Finding a message's words for the page costs as much as scoring it, so that gets only this share of the time.
WORDS_SHARE = 0.025

_FLUSH_SECONDS = 0.5
_LAST_ROUND_SECONDS = 1
_HARSHNESS = attrgetter("verdict.spam", "verdict.points")


class Recorder:
    def __init__(self, settings: Settings, state: StateFolder) -> None:
        self.settings = settings
        self._state = state
        self._sampler = Sampler()
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._candidates: list[Lesson] = []
        self._rows, self._history = RowMaker(), HistoryWriter(state)
        self._warn = LogOnce(log.warning)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def count(self, name: str) -> None:
        with self._lock:
            self._counts[name] += 1

    def note(
        self, envelope: Envelope, copies: Sequence[Copy], seconds: float, may_teach: Callable[[], bool] = lambda: True
    ) -> None:
        """A message counts once, by its harshest copy. So it is no guess of ham if anyone got it as spam."""
        harshest = max(copies, key=_HARSHNESS)
        judgement, verdict, action = harshest.judgement, harshest.verdict, _action(harshest, envelope)
        scored = judgement if verdict.basis == MODEL else None
        candidate = scored and self._sampler.pick(scored, self.settings, may_teach)
        with self._lock:
            counts = self._counts
            counts[f"verdict:{verdict.label}"] += 1
            counts[f"action:{action}"] += 1
            counts["microseconds"] += int(seconds * 1e6)
            if verdict.basis in (MODEL, COLD_START):
                counts[
                    f"score:{min(max(math.floor(verdict.points), LOWEST_SCORE), HIGHEST_SCORE)}:{verdict.label}"
                ] += 1
            if candidate:
                self._candidates.append(candidate)

    def remember(self, decision: Decision, outcomes: Sequence[Outcome], at: int) -> None:
        shadow, with_text = self.settings.shadow, bool(self.settings.web.listen)
        self._offer(self._rows.carried_out(decision, outcomes, at, shadow=shadow, with_text=with_text))

    def remember_failure(self, envelope: Envelope, decision: Decision | None, action: str, reply: str, at: int) -> None:
        with_text = bool(self.settings.web.listen)
        self._offer(self._rows.turned_away(envelope, decision, action, reply, at, with_text=with_text))

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _offer(self, rows: Iterator[tuple[PendingRow, Judgement | None]]) -> None:
        try:
            for entry, judgement in rows if self.settings.history.enabled else ():
                self._history.offer(entry, judgement)
        except Exception as error:  # the message has left, and a failure now would have it sent again
            self._warn(f"cannot record history: {describe(error)}")
            self.count("history_shed")

    def _run(self) -> None:
        state = self._state
        with closing(Activity(state.activity)) as activity, closing(Unreported(state.unreported)) as unreported:
            while True:
                last_round = self._stop.wait(_FLUSH_SECONDS)
                cpu_seconds = _LAST_ROUND_SECONDS if last_round else WORDS_SHARE * _FLUSH_SECONDS
                if shed := self._history.write(self.settings, cpu_seconds, is_last=last_round):
                    with self._lock:
                        self._counts["history_shed"] += shed
                self._flush(activity, unreported)
                if last_round:
                    return self._history.close()

    def _flush(self, activity: Activity, unreported: Unreported) -> None:
        with self._lock:
            counts, self._counts = self._counts, Counter()
            candidates, self._candidates = self._candidates, []
        try:
            if counts:
                activity.add(counts)
                counts.clear()
                self._warn.clear()
            if candidates:
                unreported.hold(candidates)
        except (SpamdError, OSError) as error:
            with self._lock:
                self._counts.update(counts)  # they take no room, so they can wait; candidates are only a sample
            self._warn(f"cannot record activity: {error}")


def _action(copy: Copy, envelope: Envelope) -> str:
    return "scan" if envelope.interface == "spamc" else copy.action
