"""A worker process: it serves SMTP, the milter and spamc until told to stop, then finishes the messages in flight."""

import asyncio
import gc
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import uvloop

from spamd.correspondents.book import open_book
from spamd.daemon.control import ControlChannel
from spamd.daemon.listeners import BACKLOG, Listeners
from spamd.errors import ModelUnavailable
from spamd.feedback.correspondence import Correspondence
from spamd.lessons.store import Store
from spamd.monitoring import dns_health
from spamd.monitoring.recorder import Recorder
from spamd.protocols.milter import MilterSession
from spamd.protocols.outlets import Outlets
from spamd.protocols.receipts import expire_receipts
from spamd.protocols.sessions import Sessions
from spamd.protocols.smtp import SmtpSession
from spamd.protocols.spamc import SpamcSession
from spamd.scan.pipeline import Pipeline
from spamd.settings.schema import Settings

GRACE_SECONDS = 60

_SWEEP_SECONDS = 1
_EXPIRY_SECONDS = 600


class Worker:
    """Builds the parts, and gives each kind of session those that it needs."""

    def __init__(self, settings: Settings) -> None:
        self.store = Store(settings)
        self._recorder = Recorder(settings, self.store.state)
        book = open_book(self.store.state)
        self._correspondence = Correspondence(settings, self.store.model, book, self._recorder.count)
        self._pipeline = Pipeline(settings, self.store.model, self._recorder, book, self._correspondence.observe)
        self._outlets = Outlets(settings, self.store.state)
        # Only this thread uses the lesson log, so scoring never waits for a database.
        self._teaching = ThreadPoolExecutor(1)
        self._smtp, self._milter, self._spamc = self._all = Sessions(), Sessions(), Sessions()
        self._next_expiry = 0.0

    def smtp_session(self) -> SmtpSession:
        return SmtpSession(self._pipeline, self._outlets, self._smtp)

    def milter_session(self) -> MilterSession:
        return MilterSession(self._pipeline, self._outlets, self._milter, self._correspondence)

    def spamc_session(self) -> SpamcSession:
        return SpamcSession(self._pipeline, self.store, self._teaching, self._spamc)

    def configure(self, settings: Settings) -> None:
        if settings is not self._pipeline.settings:
            self._pipeline.configure(settings)
            self._recorder.settings = settings
            self._correspondence.configure(settings)
            self._outlets.configure(settings)

    def sweep(self) -> None:
        self._outlets.close_idle()
        dns_health.publish(self.store.state, self._pipeline.dns_health())
        with suppress(ModelUnavailable):
            self.store.model()  # so that an idle worker, too, lets go of a model that was replaced
        for session in [session for sessions in self._all for session in sessions.open]:
            session.leave_if_idle()
        if time.monotonic() > self._next_expiry:
            self._next_expiry = time.monotonic() + _EXPIRY_SECONDS
            expire_receipts(self._outlets.receipts)

    async def stop(self) -> None:
        for sessions in self._all:
            sessions.stopping = True
        deadline = time.monotonic() + GRACE_SECONDS
        while any(sessions.open for sessions in self._all) and time.monotonic() < deadline:
            self.sweep()
            await asyncio.sleep(0.02)
        self._outlets.close()
        self._pipeline.close()
        self._teaching.shutdown()
        self._correspondence.close()
        self._recorder.close()
        self.store.close()


def run_worker(control: ControlChannel, listeners: Listeners) -> None:
    listeners.close(keep=("smtp", "milter", "spamc"))
    # Freeing a block this large makes glibc keep smaller ones for reuse (mallopt(3)). Getting fresh pages for each
    # large message would cost a third of its time.
    bytes(16 << 20)
    # Messages that wait for their bookkeeping would set off collections, and there are hardly any cycles to find.
    gc.set_threshold(20_000)
    uvloop.run(_serve(control, listeners))


async def _serve(control: ControlChannel, listeners: Listeners) -> None:
    loop, worker, changed = asyncio.get_running_loop(), Worker(control.settings), asyncio.Event()
    control.on_change = lambda: loop.is_closed() or loop.call_soon_threadsafe(changed.set)
    servers = [
        await loop.create_server(worker.smtp_session, sock=listeners.smtp, backlog=BACKLOG),
        await loop.create_server(worker.spamc_session, sock=listeners.spamc, backlog=BACKLOG),
    ]
    if listeners.milter:
        servers.append(await loop.create_server(worker.milter_session, sock=listeners.milter, backlog=BACKLOG))
    control.report_ready()
    while not control.stopping:
        with suppress(TimeoutError):
            await asyncio.wait_for(changed.wait(), _SWEEP_SECONDS)
        changed.clear()
        worker.configure(control.settings)
        worker.sweep()
    for server in servers:
        server.close()
    await worker.stop()
