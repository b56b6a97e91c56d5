"""What the history holds of a message: a row for each group of recipients who fared alike, for the same reasons.

Rows are stored as msgpack, so a new field needs a default.
"""

from collections.abc import Iterator, Sequence

import mmh3
from msgspec import Struct
from msgspec.structs import replace

from spamd.features.vector import is_sender_part, sender_part, to_bytes
from spamd.mail.addresses import authors
from spamd.mail.decoding import decode_words
from spamd.mail.domains import ascii_domain, registered_domain
from spamd.mail.envelope import Envelope
from spamd.mail.headers import Field, values
from spamd.policy.verdict import EXEMPT, TRAP, UNSCORED, Verdict
from spamd.scan.decision import Copy, Decision, Outcome
from spamd.scan.explanation import Explanation, Reason
from spamd.scan.judge import Judgement
from spamd.scan.reasons import NO_GROUNDS, Grounds, grounds_of

# These bound the size of a row. Further recipients get further rows.
MAX_RECIPIENTS = 50
MAX_MEMBERS = 200
MAX_TEXT = 320
MAX_TOKEN = 60

_SAME_MOMENT = 1_000_000  # nanoseconds
_NOT_SCORED = Verdict(False, 0, 0, UNSCORED)


class HistoryRow(Struct, frozen=True, omit_defaults=True):
    # The time in nanoseconds, so that no id comes round again, even in a file that was started afresh.
    id: int
    verdict: Verdict
    # As in the log, or `scan` for spamc.
    action: str
    sender: str
    recipients: list[str]
    # Only release 0.1.0 left any out.
    more_recipients: int
    client: str
    queue_id: str
    # From and Subject, only where the page is on.
    author: str
    subject: str
    # Empty for a message that could not be scored.
    key: bytes
    message_id: str = ""
    next_id: str = ""
    # Hashes of the address in From, of its domain, and of the registered domain: enough to search by.
    author_hashes: tuple[int, ...] = ()
    grounds: Grounds = NO_GROUNDS
    # Where it went instead, or the reply with which it was turned away.
    diverted_to: str = ""
    reply: str = ""
    # Whether these recipients got the milder verdict of others, with whom they had to share a copy.
    is_shared: bool = False
    # The first users whom aliases among the recipients reach.
    members: list[str] = []
    # How many of them each recipient has, in order.
    member_counts: list[int] = []

    @property
    def time(self) -> float:
        return self.id / 1e9

    def members_of(self, address: str) -> list[str]:
        if not self.member_counts:
            return []
        place = self.recipients.index(address)
        start = sum(self.member_counts[:place])
        return self.members[start : start + self.member_counts[place]]

    def sent_to(self, addresses: Sequence[str], envelope: Envelope) -> "HistoryRow":
        """Each alias has an equal share of the room for members."""
        members, counts = [], []
        if envelope.members:
            groups = [envelope.members.get(address, ()) for address in addresses]
            share = MAX_MEMBERS // max(sum(map(bool, groups)), 1) or 1
            members = [storable(name) for group in groups for name in group[:share]]
            counts = [min(len(group), share) for group in groups] if members else []
        return replace(self, recipients=list(map(storable, addresses)), members=members, member_counts=counts)


class Evidence(Struct, frozen=True):
    """Where the page is off, or its limits have passed, the vector is only the sender's part and there is no detail."""

    vector: bytes
    reasons: Explanation | None


class PendingRow(Struct, frozen=True):
    """A row on its way to the file."""

    row: HistoryRow
    sender_vector: bytes = b""
    # Only where the page is on.
    evidence: Evidence | None = None

    def memory(self) -> int:
        vectors = len(self.sender_vector) + (len(self.evidence.vector) if self.evidence else 0)
        addresses = self.row.recipients + self.row.members
        return 2000 + 100 * len(addresses) + sum(map(len, addresses)) + vectors

    def explained(self, reasons: Explanation) -> "PendingRow":
        sides = {name: _clipped(getattr(reasons, name)) for name in ("for_spam", "for_ham", "words")}
        return replace(self, evidence=self.evidence and replace(self.evidence, reasons=replace(reasons, **sides)))


class RowMaker:
    """`at` is the time in nanoseconds. What it returns keeps no message alive but through the judgement."""

    def __init__(self) -> None:
        self._last_id = 0

    def carried_out(
        self, decision: Decision, outcomes: Sequence[Outcome], at: int, *, shadow: bool, with_text: bool
    ) -> Iterator[tuple[PendingRow, Judgement | None]]:
        envelope = decision.envelope
        common, sender_vector, evidence = _common(envelope, decision, with_text=with_text)
        for outcome in outcomes:
            copy = outcome.copy
            action = "scan" if envelope.interface == "spamc" else "shadow" if shadow else copy.action
            for own, recipients in _by_judgement(copy, decision):
                verdict, is_shared = _own_verdict(copy, own)
                row = replace(
                    common,
                    verdict=verdict,
                    action=action,
                    next_id=outcome.next_id,
                    grounds=grounds_of(own) if own and not is_shared else NO_GROUNDS,
                    diverted_to=storable(copy.destinations[0].address) if action == "divert" else "",
                    is_shared=is_shared,
                )
                for each in self._addressed(row, recipients, envelope, at):
                    yield PendingRow(each, sender_vector, evidence), own

    def turned_away(
        self, envelope: Envelope, decision: Decision | None, action: str, reply: str, at: int, *, with_text: bool
    ) -> Iterator[tuple[PendingRow, None]]:
        common, sender_vector, evidence = _common(envelope, decision, with_text=with_text)
        row = replace(common, action=action, reply=storable(reply))
        for each in self._addressed(row, [recipient.address for recipient in envelope.recipients], envelope, at):
            yield PendingRow(each, sender_vector, evidence), None

    def _addressed(self, row: HistoryRow, recipients: list[str], envelope: Envelope, at: int) -> list[HistoryRow]:
        rows = []
        for start in range(0, len(recipients) or 1, MAX_RECIPIENTS):
            # A message may have several rows, and some clocks tick in microseconds.
            self._last_id = self._last_id + 1 if 0 <= self._last_id - at < _SAME_MOMENT else at
            rows.append(replace(row, id=self._last_id).sent_to(recipients[start : start + MAX_RECIPIENTS], envelope))
        return rows


def _common(
    envelope: Envelope, decision: Decision | None, *, with_text: bool
) -> tuple[HistoryRow, bytes, Evidence | None]:
    """What all the rows of a message share, in the order of PendingRow."""
    author = subject = ""
    key = sender_vector = b""
    hashes: tuple[int, ...] = ()
    evidence = None
    if decision and (judgement := decision.copies[0].judgement):
        message, part = judgement.message, sender_part(judgement.vector)
        key, hashes = message.key(), author_hashes(message.fields)
        sender_vector = to_bytes(part) if is_sender_part(part) else b""
        if with_text:
            author = storable(decode_words(b" ".join(values(message.fields, b"from"))[: 4 * MAX_TEXT]))
            subject, evidence = storable(message.subject), Evidence(to_bytes(judgement.vector), None)
    sender, client, queue_id = storable(envelope.sender.address), storable(envelope.client), storable(envelope.queue_id)
    message_id = storable(decision.message_id) if decision else ""
    row = HistoryRow(0, _NOT_SCORED, "", sender, [], 0, client, queue_id, author, subject, key, message_id, "", hashes)
    return row, sender_vector, evidence


def name_hash(name: str) -> int:
    """Of an address or a domain in its plain spelling."""
    return mmh3.hash64(name.encode(errors="replace"))[0] >> 16


def storable(text: str, limit: int = MAX_TEXT) -> str:
    # Bytes that are not UTF-8 reach Python as surrogates, which SQLite does not take.
    return text[:limit].encode(errors="replace").decode()


def author_hashes(fields: list[Field]) -> tuple[int, ...]:
    if not (mailboxes := authors(fields).mailboxes):
        return ()
    local, _, written = mailboxes[0].address.lower().rpartition("@")
    domain = ascii_domain(written)
    return tuple(map(name_hash, (f"{local.partition('+')[0]}@{domain}", domain, registered_domain(domain))))


def _own_verdict(copy: Copy, own: Judgement | None) -> tuple[Verdict, bool]:
    """A copy has the mildest verdict of its recipients. Returns this one's, and whether it went against their own."""
    if not own or copy.verdict.basis in (EXEMPT, TRAP):
        return copy.verdict, False
    if own.verdict.spam != copy.verdict.spam:
        return copy.verdict, True
    # Where the recipient sees a score in the header, the history has the same.
    is_seen = copy.action not in ("quarantine", "reject") and own.verdict.basis == copy.verdict.basis
    return copy.verdict if is_seen else own.verdict, False


def _by_judgement(copy: Copy, decision: Decision) -> list[tuple[Judgement | None, list[str]]]:
    groups: dict[int, tuple[Judgement | None, list[str]]] = {}
    for recipient in copy.recipients:
        own = decision.judgements.get(recipient.address)
        groups.setdefault(id(own), (own, []))[1].append(recipient.address)
    return list(groups.values()) or [(copy.judgement, [])]


def _clipped(reasons: list[Reason]) -> list[Reason]:
    return [replace(reason, token=storable(reason.token, MAX_TOKEN)) for reason in reasons]
