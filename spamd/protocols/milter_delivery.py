"""Carries out the decision on one message that came to the milter, as edits to the mail server's own copy.

That is the mildest copy. Recipients with another verdict are taken off it once theirs is in the quarantine or with the
next hop. If the next hop does not take it they stay on, so nobody gets a harsher verdict than their own.
"""

import logging
import re
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from spamd.mail.envelope import Envelope, Mailbox
from spamd.policy.header_edits import HeaderEdits
from spamd.protocols import milter_wire as wire
from spamd.protocols.milter_upload import BORDER_FIELD
from spamd.protocols.next_hop import RelayError
from spamd.protocols.outlets import Outlets, log_fallback, relayed
from spamd.protocols.replies import REJECTED, TOO_MANY_VERDICTS
from spamd.protocols.wire import Reply, stuff
from spamd.scan.decision import Copy, Decision, Outcome
from spamd.scan.log_lines import parties
from spamd.scan.pipeline import Pipeline

log = logging.getLogger("spamd")

# Postfix reads the header from the top for each field that it deletes. This many lines take it about a second.
MAX_LINES_REREAD = 10_000_000

_MAY_HAVE_VERDICTS = re.compile(rb"-[Ss][Pp][Aa][Mm]-")  # a quick search, since it starts with one fixed byte
_VERDICT_NAME = re.compile(rb"^(x-spam-[!-9;-~]*)[ \t]*:", re.IGNORECASE | re.MULTILINE)
_SUBJECT = re.compile(rb"^subject[ \t]*:.*\n(?:[ \t].*\n)*", re.IGNORECASE | re.MULTILINE)


class MilterDelivery:
    def __init__(self, pipeline: Pipeline, outlets: Outlets, envelope: Envelope, actions: int, steps: int) -> None:
        self._pipeline = pipeline
        self._outlets = outlets
        self._envelope = envelope
        self._takes_parameters = bool(actions & wire.ADD_RECIPIENTS_WITH_PARAMETERS)
        # What the mail server itself puts after a field's colon.
        self._added_space = b"" if steps & wire.LEADING_SPACE else b" "
        self._decision: Decision | None = None

    def refused(self, reply: Reply, cause: str = "") -> bytes:
        """The sender reads the reply, so the cause goes only to the log."""
        text = f"{reply}: {cause}" if cause else str(reply)
        self._pipeline.record_failure(self._envelope, reply.code, text, self._decision)
        return wire.refusal(reply.text)

    async def complete(self, header: bytes, raw: bytes) -> bytes:
        """Returns the packets that answer the end of the message."""
        decision = self._decision = await self._pipeline.scan(raw, self._envelope)
        copies = decision.copies
        if copies[0].action == "reject":
            self._pipeline.record(decision, [Outcome(copies[0])])
            return wire.refusal(REJECTED.text)
        deletions = _deletions(header, keep_verdicts=copies[0].edits.keep_verdicts)
        if deletions is None:
            return self.refused(TOO_MANY_VERDICTS)
        gone: list[Outcome] = []
        staying: list[Copy] = []
        for copy in copies:
            if copy.action == "quarantine":
                gone.append(await self._outlets.hold(copy, self._envelope, raw))
            elif copy.action == "discard":
                gone.append(Outcome(copy))
            else:
                staying.append(copy)
        if not staying:
            self._pipeline.record(decision, gone)
            return wire.DISCARD
        kept, *others = staying
        kept = await self._checked(kept, kept.fallback) if kept.fallback else kept
        for copy in others:
            if outcome := await self._send_round(copy, raw):
                gone.append(outcome)
            else:
                everyone, destinations = kept.recipients + copy.recipients, kept.destinations + copy.recipients
                kept = replace(kept, recipients=everyone, destinations=destinations)
        answer = [*deletions, *self._header_edits(kept.edits, header), *self._recipient_edits(kept), wire.CONTINUE]
        self._pipeline.record(decision, [Outcome(kept), *gone])
        return b"".join(answer)

    async def _checked(self, copy: Copy, fallback: Copy) -> Copy:
        """Postfix does not check a recipient that a milter adds, and would bounce the mail, so ask the next hop."""
        with suppress(RelayError):  # a milter that was wired by hand may have no next hop
            transaction, reply = await self._outlets.address(copy, self._envelope)
            transaction.abandon()
            if not reply.ok:
                log_fallback(copy, self._envelope, reply)
                return fallback
        return copy

    async def _send_round(self, copy: Copy, raw: bytes) -> Outcome | None:
        try:
            copy, transaction, reply = await self._outlets.start_data(copy, self._envelope)
            try:
                if reply.code == 354:
                    reply = await transaction.finish(*copy.edits.apply(stuff(raw)))
            finally:
                transaction.abandon()
            if reply.ok:
                return relayed(copy, reply)
            cause = f"answered {reply}"
        except RelayError as error:
            cause = str(error)
        who = parties(self._envelope, copy.recipients)
        log.warning(f"{who} cannot {copy.action}, so it gets the mildest verdict: the next hop {cause[:300]!a}")
        return None

    def _header_edits(self, edits: HeaderEdits, header: bytes) -> list[bytes]:
        packets, added = [], list(map(str.encode, edits.added))
        if edits.subject_tag:
            subject = _SUBJECT.search(header)
            tagged, _ = HeaderEdits([], subject_tag=edits.subject_tag).apply(subject[0] if subject else b"")
            field = tagged.replace(b"\r\n", b"\n").removesuffix(b"\n")
            if subject:
                name, _, value = field.partition(b":")
                packets.append(wire.change_field(1, name.rstrip(), value.removeprefix(self._added_space)))
            else:
                added.append(field)
        for field in reversed(added):
            name, _, value = field.partition(b":")
            packets.append(wire.insert_field(0, name, value.removeprefix(self._added_space)))
        return packets

    def _recipient_edits(self, kept: Copy) -> list[bytes]:
        if kept.destinations == self._envelope.recipients:
            return []
        # Postfix deletes by address, so a mailbox that was named twice goes or stays as one.
        before, after = (
            {each.address: each for each in some} for some in (self._envelope.recipients, kept.destinations)
        )
        # An odd path is matched either as it was written or by its plain address, depending on what is odd.
        paths = [path for name, each in before.items() if name not in after for path in {each.path, f"<{name}>"}]
        added = [self._addition(each) for name, each in after.items() if name not in before]
        return [wire.delete_recipient(_bytes(path)) for path in paths] + added

    def _addition(self, recipient: Mailbox) -> bytes:
        parameters = " ".join(recipient.parameters) if self._takes_parameters else ""
        return wire.add_recipient(_bytes(recipient.path), _bytes(parameters))


def _deletions(header: bytes, *, keep_verdicts: bool) -> list[bytes] | None:
    """Of the incoming X-Spam-* fields, the last first so that the numbers hold. None if that is too much work."""
    if not _MAY_HAVE_VERDICTS.search(header):
        return []
    numbers: Counter[bytes] = Counter()
    packets: list[bytes] = []
    position = line = lines_reread = 0
    for field in _VERDICT_NAME.finditer(header):
        if keep_verdicts and (packets or field[1] != BORDER_FIELD):
            continue
        line, position = line + header.count(b"\n", position, field.start()), field.start()
        if (lines_reread := lines_reread + line) > MAX_LINES_REREAD:
            return None
        numbers[field[1].lower()] += 1
        packets.append(wire.change_field(numbers[field[1].lower()], field[1], b""))
    return packets[::-1]


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
