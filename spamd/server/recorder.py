"""Writes down what a worker has seen, from a thread of its own. Delivery never waits for it, and never fails by it."""

import logging
import math
import threading
import time
from collections import Counter, deque
from contextlib import closing, suppress

from spamd.errors import ModelUnavailable, SpamdError
from spamd.filtering.activity import HIGHEST_SCORE, LOWEST_SCORE, Activity
from spamd.filtering.envelope import Envelope
from spamd.filtering.explanation import Explanation, explain
from spamd.filtering.history import History, Sighting
from spamd.filtering.judge import Judgement
from spamd.filtering.site import Site
from spamd.filtering.unreported import Sampler, Unreported
from spamd.filtering.verdict import MODEL, Verdict
from spamd.lessons.lesson import Lesson
from spamd.lessons.replay import LiveModel

log = logging.getLogger("spamd")

# Working out a message's reasons costs as much as scoring it, so history gets only this share of the worker's time.
HISTORY_SHARE = 0.025
# A burst waits its turn in this much memory, and the rest of it stays out of the history.
HISTORY_WAITING_BYTES = 16 << 20

_FLUSH_SECONDS = 0.5
_LAST_ROUND_SECONDS = 1


class Recorder:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._sampler = Sampler()
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._candidates: list[Lesson] = []
        self._history = _HistoryWriter(site)
        self._problem = ""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def count(self, name: str) -> None:
        with self._lock:
            self._counts[name] += 1

    def note(
        self, judgement: Judgement | None, verdict: Verdict, envelope: Envelope, action: str, seconds: float
    ) -> None:
        """`verdict` is the one that the recipients got, which for exempt mail is not the judgement's."""
        candidate = self._sampler.pick(judgement, self._site.settings) if judgement and verdict.basis == MODEL else None
        with self._lock:
            counts = self._counts
            counts[f"verdict:{verdict.label}"] += 1
            counts[f"action:{action}"] += 1
            counts["microseconds"] += int(seconds * 1e6)
            if verdict.basis == MODEL:
                counts[f"score:{min(max(math.floor(verdict.points), LOWEST_SCORE), HIGHEST_SCORE)}"] += 1
            if candidate:
                self._candidates.append(candidate)
        if self._site.settings.web.listen:
            self._history.offer(Sighting(time.time_ns(), judgement, verdict, envelope, action))

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        state = self._site.state
        with closing(Activity(state.activity)) as activity, closing(Unreported(state.unreported)) as unreported:
            while True:
                last_round = self._stop.wait(_FLUSH_SECONDS)
                if shed := self._history.write(_LAST_ROUND_SECONDS if last_round else HISTORY_SHARE * _FLUSH_SECONDS):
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
                self._problem = ""
            if candidates:
                unreported.hold(candidates)
        except (SpamdError, OSError) as error:
            with self._lock:
                self._counts.update(counts)  # they take no room, so they can wait; candidates are only a sample
            if str(error) != self._problem:
                self._problem = str(error)
                log.warning(f"cannot record activity: {error}")


class _HistoryWriter:
    """The delivery path calls `offer`, and the recorder's thread calls `write`."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._history = History(site.state.history)
        self._model = LiveModel(site.state.model)  # the site's own belongs to the delivery thread
        self._lock = threading.Lock()
        self._waiting: deque[Sighting] = deque()
        self._waiting_bytes = 0
        self._shed = 0
        self._overdraft = 0.0
        self._problem = ""

    def offer(self, sighting: Sighting) -> None:
        with self._lock:
            # The last one in may overstep the limit, so that a large message gets into the history too.
            if self._waiting_bytes < HISTORY_WAITING_BYTES:
                self._waiting.append(sighting)
                self._waiting_bytes += sighting.memory()
            else:
                self._shed += 1

    def write(self, cpu_seconds: float) -> int:
        """Stores what it has the time for, and returns how many messages were left out since the last call."""
        deadline, rows, lost = time.thread_time() + cpu_seconds - self._overdraft, [], 0
        try:
            while self._waiting and time.thread_time() < deadline:
                sighting, lost = self._take(), lost + 1
                rows.append(sighting.condensed(self._reasons(sighting.judgement)))
            if rows:
                self._history.add(rows, self._site.settings.web)
                lost, self._problem = 0, ""
        except Exception as error:  # a bug here must not end the thread, which also keeps the counts
            # A bug's own text may quote mail.
            problem = str(error) if isinstance(error, SpamdError) else type(error).__name__
            if problem != self._problem:
                self._problem = problem
                log.warning(f"cannot record history: {problem}")
        self._overdraft = max(0, time.thread_time() - deadline)
        with self._lock:
            shed, self._shed = self._shed, 0
        return shed + lost

    def close(self) -> None:
        self._history.close()

    def _take(self) -> Sighting:
        with self._lock:
            sighting = self._waiting.popleft()
            self._waiting_bytes -= sighting.memory()
        return sighting

    def _reasons(self, judgement: Judgement | None) -> Explanation | None:
        if judgement:
            with suppress(ModelUnavailable):
                return explain(judgement, self._model(), self._site.settings.scoring.rule)
        return None
