"""The keeper process: it writes the model, and does the chores that no message should wait for.

A chore that fails is logged once and tried again later, and the others go on.
"""

import logging
import os
import time
from collections.abc import Callable
from contextlib import closing

from msgspec import Struct

from spamd.errors import describe
from spamd.filtering.courtesy import Courtesy
from spamd.filtering.history import History
from spamd.filtering.quarantine import Quarantine
from spamd.filtering.site import Site
from spamd.filtering.spool import Spool
from spamd.filtering.unreported import Unreported
from spamd.server.orders import Orders
from spamd.server.sockets import Listeners

log = logging.getLogger("spamd")

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1
_REST_SECONDS = 0.0001
_NICENESS = 10


class _Chore(Struct):
    name: str
    seconds: float
    # Returns something true while there is more to do at once.
    work: Callable[[], object]
    due: float = 0
    problem: str = ""


def run_keeper(orders: Orders, listeners: Listeners) -> None:
    listeners.close()
    os.nice(_NICENESS)
    with Site(orders.settings, writer_rest=_REST_SECONDS) as site:
        keeper = _Keeper(site, orders)
        while not orders.stopping:
            if orders.settings is not site.settings:
                site.configure(orders.settings)
                keeper.capacity_is_set = False
            time.sleep(keeper.do_chores())


class _Keeper:
    def __init__(self, site: Site, orders: Orders) -> None:
        self.capacity_is_set = False
        self._site = site
        self._orders = orders
        self._is_ready = False
        self._unreported = Unreported(site.state.unreported)
        self._courtesy = Courtesy(site.state.activity)
        self._chores = [
            _Chore("checking the model", 30, self._verify),
            _Chore("storing the reports that waited", 1, lambda: site.outbox.deliver(site.log)),
            _Chore("learning from the spool", _POLL_SECONDS, Spool(site).drain),
            _Chore("updating the model", _POLL_SECONDS, self._follow_log),
            _Chore("learning unreported mail", 2, self._guess),
            _Chore("trimming the lesson log", 30, self._trim),
            _Chore("expiring the quarantine", 3600, self._expire),
            _Chore("expiring the history", 60, self._expire_history),
        ]

    def do_chores(self) -> float:
        """Does what is due, and returns the seconds until the next."""
        for chore in self._chores:
            if chore.due <= time.monotonic():
                pause = self._attempt(chore)
                chore.due = time.monotonic() + pause
        return max(0, min(chore.due for chore in self._chores) - time.monotonic())

    def _attempt(self, chore: _Chore) -> float:
        try:
            more = chore.work()
        except Exception as error:
            if (problem := describe(error)) != chore.problem:
                chore.problem = problem
                log.error(f"{chore.name}: {problem}")
            return max(chore.seconds, _RETRY_SECONDS)
        if chore.problem:
            chore.problem = ""
            log.info(f"{chore.name}: working again")
        return 0 if more else chore.seconds

    def _verify(self) -> None:
        if self._site.writer.acquire():
            self._site.writer.verify()

    def _follow_log(self) -> bool:
        more = False
        try:
            if not self.capacity_is_set:
                self._site.apply_capacity()
                self.capacity_is_set = True
            writer = self._site.writer
            more = writer.acquire() and writer.step(gently=self._courtesy.daemon_is_busy())
            return more
        finally:
            if not more and not self._is_ready:  # also after a failure: mail flows without a log or a model
                self._is_ready = True
                self._orders.report_ready()

    def _guess(self) -> bool:
        site = self._site
        # Each batch is judged by a model that has the one before it.
        return site.writer.is_current() and bool(self._unreported.settle(site.log, site.model(), site.settings))

    def _trim(self) -> None:
        learning = self._site.settings.learning
        for kind, limit in (("guessed", learning.max_guessed_lessons), ("taught", learning.max_taught_lessons)):
            if limit and (dropped := self._site.log.trim(guessed=kind == "guessed", limit=limit)):
                log.info(f"dropped the {dropped} oldest {kind} lessons, past learning.max_{kind}_lessons")

    def _expire(self) -> None:
        quarantine, days = Quarantine(self._site.state.quarantine), self._site.settings.actions.quarantine_days
        for held_id in quarantine.older_than(days):
            quarantine.remove(held_id)
            log.info(f"quarantine={held_id} expired after {days:g} days")

    def _expire_history(self) -> None:
        """Also while the web page is off, since the history holds addresses and subjects."""
        if self._site.state.history.exists():
            with closing(History(self._site.state.history)) as history:
                history.expire(self._site.settings.web)
