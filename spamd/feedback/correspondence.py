"""A worker's part in learning from outgoing mail, answers and traps. A thread of its own does all the writing."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

from msgspec.structs import replace

from spamd.correspondents.book import Book
from spamd.correspondents.fact_table import FactTable, Taught
from spamd.correspondents.facts import FactKind
from spamd.correspondents.forgetting import take_back_burst
from spamd.correspondents.logins import Logins, Sending, burst_start
from spamd.correspondents.sent import facts_from_sent
from spamd.correspondents.standing import Standing
from spamd.errors import LogOnce, ModelUnavailable, describe
from spamd.feedback.answers import Answerable, AwaitedAnswers, answerable
from spamd.feedback.traps import Trapped, learn_trapped, trapped
from spamd.lessons.log import LessonLog
from spamd.lessons.store import Store
from spamd.mail.envelope import Envelope
from spamd.mail.printable import printable
from spamd.model.learner import Model
from spamd.policy.users import user_name
from spamd.policy.verdict import UNSCORED
from spamd.scan import log_lines, log_output
from spamd.scan.decision import Decision
from spamd.scan.judge import Judge, Judgement
from spamd.settings.schema import Lists, Settings
from spamd.signals.checks import Checks

log = logging.getLogger("spamd")

# Within an hour. A login that writes to more is sending a mailing, or spam that the model does not know.
MAX_TEACHING_RECIPIENTS = 200

# While the database is away. Past this, the oldest are dropped.
_MAX_WAITING = 5000
_BATCH = 200
_FLUSH_SECONDS = 0.2
_RETRY_SECONDS = 2
# By then every host's copy of the lists has it.
_OWN_MARK_SECONDS = 2
# Delivered messages that a worker looks at more closely: so many at once, and then one a second.
_CLOSE_LOOKS = 500
_OWN_MAIL = Checks(is_live=True, is_local=True)

_Item = TypeVar("_Item")


class Correspondence:
    def __init__(
        self, settings: Settings, model: Callable[[], Model], book: Book, count: Callable[[str], None]
    ) -> None:
        self._model, self._book, self._count = model, book, count
        self.configure(settings)
        self._sent: deque[tuple[str, int, bool]] = deque(maxlen=_MAX_WAITING)
        self._taught: deque[Taught] = deque(maxlen=_MAX_WAITING)
        self._answerable: deque[Answerable] = deque(maxlen=_CLOSE_LOOKS)
        self._trapped: deque[Trapped] = deque(maxlen=_BATCH)
        self._marked_until: dict[str, float] = {}
        # Logins that have written to too many, and until when they teach nothing.
        self._mailing_until: dict[str, float] = {}
        self._looks, self._looked_at = float(_CLOSE_LOOKS), time.monotonic()
        self._wake, self._is_stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def configure(self, settings: Settings) -> None:
        # Lists and rules are written for incoming mail: one on the site's own domain would hide or fake every burst.
        own = replace(settings, lists=Lists(), rules=tuple(rule for rule in settings.rules if not rule.conditions))
        self.settings, self._judge = settings, Judge(own, self._model)

    def close(self) -> None:
        self._is_stopping = True
        self._wake.set()
        self._thread.join()

    def holds(self, envelope: Envelope) -> bool:
        """Whether this outgoing message is to wait in the mail server's hold queue. It needs no score."""
        if not self.settings.outgoing.hold or self.settings.shadow:
            return False
        login = user_name(envelope.login, self.settings.users)
        return self._marked_until.get(login, 0) > time.monotonic() or self._book.lists()(FactKind.STOLEN, login)

    def watch(self, raw: bytes, envelope: Envelope, *, held: bool) -> None:
        """Outgoing mail, after the mail server has had its answer. `raw` is empty if it was past a limit."""
        started, judge = time.perf_counter(), self._judge
        login, verdict = user_name(envelope.login, self.settings.users), judge.passed(UNSCORED)
        recipients = [each.address for each in envelope.recipients]
        facts = []
        try:
            if raw:
                message = judge.read(raw)
                facts = facts_from_sent(message, self.settings, login, envelope.sender.address, recipients)
                verdict = judge.for_each(message, [""], envelope.sender.address, _OWN_MAIL)[0].verdict
        except Exception as error:
            log.error(f"cannot score an outgoing message: {describe(error)}")
        self._sent.append((login, len(recipients), verdict.spam))
        if facts:
            self._taught.append(Taught(login, time.time(), facts))
        if verdict.spam and self._marked_until.get(login, 0) < time.monotonic():  # a known burst can wait its turn
            self._wake.set()
        self._count(f"outgoing:{verdict.label}")
        if held:
            self._count("outgoing_held")
        log_output.info(log_lines.watched(envelope, verdict, time.perf_counter() - started, held=held))

    def observe(self, decision: Decision) -> None:
        """Incoming mail, once it has been dealt with. No failure here may change its fate."""
        try:
            for copy in decision.copies if decision.envelope.interface != "spamc" else ():
                recipients = [each.address for each in copy.recipients]
                if copy.judgement and copy.action == "discard":
                    self._note_trapped(copy.judgement, decision.envelope)
                elif copy.judgement and copy.action != "reject":
                    self._note_delivered(copy.judgement, recipients)
        except Exception as error:
            log.error(f"cannot note a message for later lessons: {describe(error)}")

    def _note_trapped(self, judgement: Judgement, envelope: Envelope) -> None:
        standing = Standing(self._book, self.settings, judgement.message, judgement.origin)
        with suppress(ModelUnavailable):
            if caught := trapped(judgement, envelope, standing, self._model()):
                self._trapped.append(caught)

    def _note_delivered(self, judgement: Judgement, recipients: list[str]) -> None:
        known = self._book.facts()
        if not known.secrets:  # no outgoing mail is seen
            return
        self._looks = min(self._looks + time.monotonic() - self._looked_at, _CLOSE_LOOKS)
        self._looked_at = time.monotonic()
        if self._looks < 1 and not (known and b"list-post" in judgement.message.first_values):
            return
        standing, now = Standing(self._book, self.settings, judgement.message, judgement.origin), time.time()
        self._taught.extend(standing.facts_of_list(recipients[0], now))
        if self._looks < 1:
            return
        self._looks -= 1
        self._taught.extend(standing.facts_of_name(recipients[0], now))
        if not self.settings.shadow and (waiting := answerable(judgement, recipients, known, self.settings)):
            self._answerable.append(waiting)

    def _run(self) -> None:
        warn, pause = LogOnce(log.warning), _FLUSH_SECONDS
        with Store(self.settings) as store, closing(AwaitedAnswers(store.state.answerable)) as awaited:
            while True:
                self._wake.wait(pause)
                self._wake.clear()
                is_last = self._is_stopping
                try:
                    _drain(self._answerable, awaited.hold)
                    _drain(self._sent, lambda batch: self._count_sent(store.log, batch))
                    _drain(self._taught, lambda batch: self._store_facts(store.log, batch))
                    _drain(self._trapped, lambda batch: [learn_trapped(store.log, each) for each in batch])
                    warn.clear()
                    pause = _FLUSH_SECONDS
                except Exception as error:
                    warn(f"cannot store what mail has taught: {describe(error)}")
                    pause = _RETRY_SECONDS
                if is_last:
                    return

    def _count_sent(self, lessons: LessonLog, batch: list[tuple[str, int, bool]]) -> None:
        sent: dict[str, Sending] = {}
        for login, recipients, spam in batch:
            sent[login] = sent.get(login, Sending()).plus(recipients, spam)
        logins, now = Logins(lessons.database), time.time()
        for login, total in logins.add(sent, now).items():
            if total.is_burst(self.settings.outgoing):
                self._marked_until[login] = time.monotonic() + _OWN_MARK_SECONDS
                if logins.mark_stolen(login, now):
                    self._count("bursts")
                    log.warning(
                        f"login={printable(login)} may be stolen: {total.spam_messages} of its last {total.messages} "
                        f"messages are spam, to {total.spam_recipients} recipients; see 'spamd logins'"
                    )
                    take_back_burst(lessons, login, burst_start(now))
            elif total.recipients > MAX_TEACHING_RECIPIENTS:
                if self._mailing_until.get(login, 0) < now:
                    take_back_burst(lessons, login, burst_start(now))
                self._mailing_until[login] = 2 * now - burst_start(now)

    def _store_facts(self, lessons: LessonLog, batch: list[Taught]) -> None:
        stolen = Logins(lessons.database).stolen()
        trusted = [each for each in batch if each.account not in stolen and each.facts]
        FactTable(lessons.database).add(
            each for each in trusted if self._mailing_until.get(each.account, 0) < each.time
        )


def _drain(waiting: deque[_Item], store: Callable[[list[_Item]], object]) -> None:
    """What cannot be stored goes on waiting. What comes meanwhile waits for the next round."""
    for _ in range(0, len(waiting), _BATCH):
        batch = [waiting.popleft() for _ in range(min(len(waiting), _BATCH))]
        try:
            store(batch)
        except Exception:
            waiting.extendleft(reversed(batch))
            raise
