"""Writes down what a worker has seen, from a thread of its own. Delivery never waits for it, and never fails by it."""

import logging
import math
import threading
from collections import Counter
from contextlib import closing

from spamd.errors import SpamdError
from spamd.filtering.activity import HIGHEST_SCORE, LOWEST_SCORE, Activity
from spamd.filtering.envelope import Envelope
from spamd.filtering.judge import Judgement
from spamd.filtering.site import Site
from spamd.filtering.unreported import Sampler, Unreported
from spamd.filtering.verdict import MODEL, Verdict
from spamd.lessons.lesson import Lesson

log = logging.getLogger("spamd")

_FLUSH_SECONDS = 0.5


class Recorder:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._sampler = Sampler()
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._candidates: list[Lesson] = []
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

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        state = self._site.state
        with closing(Activity(state.activity)) as activity, closing(Unreported(state.unreported)) as unreported:
            while True:
                last_round = self._stop.wait(_FLUSH_SECONDS)
                self._flush(activity, unreported)
                if last_round:
                    return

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
