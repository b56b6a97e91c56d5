"""From bytes and an envelope to a decision. SMTP, the milter and spamc call `scan`, carry it out, and call `record`."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from spamd.correspondents.book import Book
from spamd.errors import describe
from spamd.mail.envelope import Envelope
from spamd.mail.headers import read_header
from spamd.mail.identity import message_id
from spamd.mail.message import Message, read_without_body
from spamd.mail.received import addressed_to
from spamd.model.learner import Model
from spamd.policy.actions import Route, plan
from spamd.policy.aliases import Aliases
from spamd.policy.header_edits import HeaderWriter
from spamd.policy.verdict import ANSWER, CORRESPONDENT, SHADOW, UNSCORED, USER_ALLOW_LIST, USER_BLOCK_LIST
from spamd.scan import log_lines, log_output
from spamd.scan.backlog import Backlog
from spamd.scan.decision import Copy, Decision, Outcome
from spamd.scan.judge import Judge, Judgement
from spamd.settings.schema import Settings
from spamd.signals.checks import Checks
from spamd.signals.dns.health import DnsHealth
from spamd.signals.origin import Origin
from spamd.signals.recorded import live_checks

if TYPE_CHECKING:
    from spamd.signals.dns.checker import DnsChecker

log = logging.getLogger("spamd")


class Records(Protocol):
    """Where counts, history and candidates for guessed ham go. `at` is a time in nanoseconds."""

    def count(self, name: str) -> None: ...

    def note(
        self, envelope: Envelope, copies: Sequence[Copy], seconds: float, may_teach: Callable[[], bool]
    ) -> None: ...

    def remember(self, decision: Decision, outcomes: Sequence[Outcome], at: int) -> None: ...

    def remember_failure(
        self, envelope: Envelope, decision: Decision | None, action: str, reply: str, at: int
    ) -> None: ...


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        model: Callable[[], Model],
        records: Records,
        book: Book,
        observe: Callable[[Decision], None],
    ) -> None:
        self._book, self._observe = book, observe
        self.model = model
        self._records = records
        self._backlog = Backlog()
        self._dns: DnsChecker | None = None
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._backlog.work_off()  # by the settings under which those messages were scanned
        self.settings = settings
        self.headers = HeaderWriter(settings)
        self._judge = Judge(settings, self.model, self._book)
        self._aliases = Aliases(settings)
        if self._dns and self._dns.settings != settings.dns:
            self._dns.close_when_idle()
            self._dns = None
        if settings.dns.enabled and not self._dns:
            from spamd.signals.dns.checker import DnsChecker  # late, since every command loads this module

            self._dns = DnsChecker(settings.dns, self._records.count)

    def dns_health(self) -> DnsHealth:
        return self._dns.health() if self._dns else DnsHealth()

    def close(self) -> None:
        self._backlog.work_off()
        if self._dns:
            self._dns.close()

    async def scan(self, raw: bytes, envelope: Envelope) -> Decision:
        """A bug in scoring or a missing model must not stop mail, which then passes unscored."""
        started, settings, judge = time.perf_counter(), self.settings, self._judge

        # Read the message once, check its sender, and score it for each recipient. A spamc client may name none.
        addresses = [recipient.address for recipient in envelope.recipients] or [""]
        try:
            if envelope.interface != "spamc" and (members := await self._aliases.members(addresses)):
                envelope = replace(envelope, members=members)
            # What is read of a body is larger than the body, and many messages may be waiting for DNS.
            body_waits = self._dns and not self._dns.needs_body
            message = read_without_body(raw) if body_waits else judge.read(raw)
            checks = await self._check_sender(message, envelope)
            message = judge.read(raw) if body_waits else message
            names = list(set(addresses).union(*envelope.members.values()))
            judged = judge.for_each(message, names, envelope.sender.address, checks, envelope.client)
            by_name = dict(zip(names, judged, strict=True))
            judgements = [_for_address(address, envelope, by_name) for address in addresses]
        except Exception as error:
            log.error(f"cannot score a message: {describe(error)}")
            judgements = []
        verdicts = [judgement.verdict for judgement in judgements] or [judge.passed(UNSCORED)] * len(addresses)

        # Choose an action for each. A spamc client does that by itself.
        fields = judgements[0].message.all_fields if judgements else read_header(raw)[0]
        if envelope.is_queued:
            envelope = replace(envelope, addressed_to=addressed_to(fields))
        if envelope.interface == "spamc":
            routes = [Route("deliver", verdicts[0], envelope.recipients, envelope.recipients)]
        else:
            routes = plan(verdicts, envelope, settings)

        # Give each copy its header edits.
        copies = [self._copy(route, envelope, judgements, shadow=settings.shadow) for route in routes]
        answer = judge.passed(SHADOW) if settings.shadow else copies[0].verdict
        own = dict(zip(addresses, judgements, strict=False))
        return Decision(envelope, copies, answer, started, own, message_id(fields))

    def record(
        self,
        decision: Decision,
        outcomes: Sequence[Outcome],
        spamc_verb: str = "",
        may_teach: Callable[[], bool] = lambda: True,
    ) -> None:
        """Logs each copy, and counts the message once."""
        seconds = time.perf_counter() - decision.started
        if spamc_verb:
            log_output.info(log_lines.answered(decision, spamc_verb, outcomes[0].copy.verdict, seconds))
        else:
            self._log(decision, outcomes, seconds)
        self._backlog.add(_size(decision), self._keep_books, decision, outcomes, time.time_ns(), seconds, may_teach)

    def log_copies(self, decision: Decision, outcomes: Sequence[Outcome]) -> None:
        """For the copies that left before another failed. The message is counted when it comes again."""
        self._log(decision, outcomes, time.perf_counter() - decision.started)
        self._backlog.add(_size(decision), self._records.remember, decision, outcomes, time.time_ns())

    def record_failure(self, envelope: Envelope, code: int, reply: str, decision: Decision | None = None) -> None:
        """With the `decision`, if it came so far."""
        action = "defer" if code < 500 else "refuse"
        log.warning(log_lines.turned_away(envelope, decision, action, reply))
        self._backlog.add(
            _size(decision), self._records.remember_failure, envelope, decision, action, reply, time.time_ns()
        )
        self._records.count("deferred" if code < 500 else "refused")

    def _log(self, decision: Decision, outcomes: Sequence[Outcome], seconds: float) -> None:
        for outcome in outcomes:
            log_output.info(log_lines.carried_out(decision, outcome, seconds, shadow=self.settings.shadow))

    def _keep_books(
        self, decision: Decision, outcomes: Sequence[Outcome], at: int, seconds: float, may_teach: Callable[[], bool]
    ) -> None:
        self._records.remember(decision, outcomes, at)
        self._observe(decision)
        self._records.note(decision.envelope, [outcome.copy for outcome in outcomes], seconds, may_teach)

    async def _check_sender(self, message: Message, envelope: Envelope) -> Checks:
        relays = [network.addresses for network in self.settings.dns.relays]
        known = live_checks(message, envelope, self.settings.lists.authserv_ids, relays)
        return await self._dns.complete(known, message, envelope) if self._dns else known

    def _copy(self, route: Route, envelope: Envelope, judgements: list[Judgement], *, shadow: bool) -> Copy:
        verdict, recipients = route.verdict, route.recipients
        # The verdict of exempt recipients is that of no judgement.
        judgement = judgements[0] if judgements else None
        if judgement and judgement.verdict is not verdict:
            judgement = next((each for each in judgements if each.verdict is verdict), judgement)
        origin = judgement.origin if judgement else Origin()
        edits = (self.headers.shadow_edits if shadow else self.headers.edits)(verdict, envelope, origin)
        if route.destinations == recipients:
            return Copy(route.action, verdict, recipients, recipients, edits, judgement)
        only_tagged = Copy("tag", verdict, recipients, recipients, edits, judgement)
        if route.action == "divert":
            edits = self.headers.edits(verdict, envelope, origin, diverted_from=recipients)
        return Copy(route.action, verdict, recipients, route.destinations, edits, judgement, only_tagged)


def _size(decision: Decision | None) -> int:
    judgement = decision and decision.copies[0].judgement
    return len(judgement.message.raw) if judgement else 0


def _for_address(address: str, envelope: Envelope, by_name: dict[str, Judgement]) -> Judgement:
    """An alias has one copy for all its members, so it gets the mildest of their verdicts."""
    own = by_name[address]
    if address not in envelope.members:
        return own
    # Someone reports, writes or keeps lists under this very address.
    if "@" in own.user or own.verdict.basis in (ANSWER, CORRESPONDENT, USER_ALLOW_LIST, USER_BLOCK_LIST):
        return own
    theirs = (by_name[name] for name in envelope.users_of(address))
    return min(theirs, key=lambda judgement: (judgement.verdict.spam, judgement.verdict.points))
