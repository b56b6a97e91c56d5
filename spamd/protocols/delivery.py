"""Carries out the decision on one message that came over SMTP.

A failure to relay or store raises, and the client gets 451.
"""

import logging
from contextlib import suppress

from msgspec.structs import replace

from spamd.mail.envelope import Envelope, Mailbox
from spamd.protocols.loops import is_loop
from spamd.protocols.next_hop import RelayError, Transaction
from spamd.protocols.outlets import Outlets, relayed
from spamd.protocols.receipts import Receipt, StillUnderWay
from spamd.protocols.replies import LOOP, REJECTED, UNDER_WAY
from spamd.protocols.wire import DataReader, Reply
from spamd.scan.decision import Copy, Decision, Outcome
from spamd.scan.log_lines import parties
from spamd.scan.pipeline import Pipeline

log = logging.getLogger("spamd")

_OK = Reply(b"250 2.0.0 Ok")


class Delivery:
    """MAIL and RCPT go to the next hop as they come, so that the client gets its refusals at the same step."""

    def __init__(self, pipeline: Pipeline, outlets: Outlets, envelope: Envelope) -> None:
        self.recipients: list[Mailbox] = []
        # From the first copy's data on, breaking off would leave it unknown who has the message.
        self.is_committed = False
        self._pipeline = pipeline
        self._outlets = outlets
        self._envelope = envelope
        self._transaction: Transaction | None = None
        self._receipt: Receipt | None = None
        self._client_has_left = False
        self._decision: Decision | None = None
        self._outcomes: list[Outcome] = []

    async def begin(self, ahead: list[Mailbox]) -> Reply:
        self._transaction, reply = await self._outlets.next_hop.begin(self._envelope, ahead)
        return reply

    async def add(self, recipient: Mailbox) -> Reply:
        assert self._transaction
        reply = await self._transaction.add(recipient)
        if reply.ok:
            self.recipients.append(recipient)
        return reply

    def abandon(self) -> None:
        if self._transaction:
            self._transaction.abandon()

    def go_on_without_client(self) -> None:
        self._client_has_left = True
        if self._receipt:
            self._receipt.reserve()

    def refused(self, reply: Reply) -> Reply:
        served = {recipient for outcome in self._outcomes for recipient in outcome.copy.recipients}
        envelope = replace(self._envelope, recipients=tuple(each for each in self.recipients if each not in served))
        self._pipeline.record_failure(envelope, reply.code, str(reply), self._decision)
        return reply

    async def complete(self, data: DataReader) -> Reply:
        as_sent = data.as_sent()
        raw = data.unstuff(as_sent)
        if is_loop(raw, self._pipeline.headers.mark.encode(), self._outlets.next_hop.own_address):
            return self.refused(LOOP)
        receipt = self._receipt = Receipt(self._outlets.receipts, raw, self._envelope)
        try:
            waiting = receipt.waiting(self.recipients)
        except StillUnderWay:
            return self.refused(UNDER_WAY)
        outcomes = self._outcomes
        will_retry = True
        try:
            if waiting:
                self._decision = await self._pipeline.scan(raw, replace(self._envelope, recipients=waiting))
                reply = await self._carry_out(self._decision, as_sent, raw, outcomes)
            else:
                log.info(f"{parties(self._envelope, self.recipients)} was delivered by an earlier attempt")
                reply = _OK
            # After the queue, the recipe's soft_bounce has Postfix retry after a 5xx too.
            will_retry = self._client_has_left or (not reply.ok and (reply.code < 500 or self._envelope.is_queued))
            return reply
        finally:
            self.is_committed = False
            for outcome in outcomes:
                receipt.add(outcome.copy)
            receipt.close(() if will_retry else self.recipients)

    async def _carry_out(self, decision: Decision, as_sent: bytes, raw: bytes, outcomes: list[Outcome]) -> Reply:
        """Adds to `outcomes` each copy that has left for good."""
        if decision.copies[0].action == "reject":
            self._pipeline.record(decision, [Outcome(decision.copies[0])])
            return REJECTED
        held, reply, is_done = None, _OK, False
        try:
            # The quarantine comes first, since that alone can be taken back.
            for copy in sorted(decision.copies, key=lambda copy: copy.action != "quarantine"):
                if copy.action == "discard":
                    outcomes.append(Outcome(copy))
                    continue
                if copy.action == "quarantine":
                    self.is_committed = True
                    held = await self._outlets.hold(copy, decision.envelope, raw)
                    continue
                copy, transaction, reply = await self._start_data(copy, decision.envelope)
                if reply.code == 354:
                    self.is_committed = True
                    reply = await transaction.finish(*copy.edits.apply(as_sent))
                if not reply.ok:
                    return self.refused(reply)
                outcomes.append(relayed(copy, reply))
            is_done = True
        finally:
            if not is_done:
                self._pipeline.log_copies(decision, outcomes)
                if held:
                    self._outlets.take_back(held)
        if held:
            outcomes.append(held)
            reply = Reply(f"250 2.0.0 Ok: queued as {held.next_id} in quarantine".encode())
        self._pipeline.record(decision, outcomes)
        return reply

    async def _start_data(self, copy: Copy, envelope: Envelope) -> tuple[Copy, Transaction, Reply]:
        first = self._transaction
        if first and first.is_open and copy.destinations == tuple(self.recipients):
            # The next hop may have given up while the client was slow. Nothing has been sent, so starting over is safe.
            with suppress(RelayError):
                return copy, first, await first.start_data()
        self.abandon()
        copy, self._transaction, reply = await self._outlets.start_data(copy, envelope)
        return copy, self._transaction, reply
