"""The checks of one message. Each notes its own finding, so those that end in time count when others do not."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from spamd.mail.addresses import authors
from spamd.mail.domains import registered_domain
from spamd.mail.headers import values
from spamd.mail.hops import Address, parse_address
from spamd.mail.message import Message
from spamd.signals.checks import Checks, Listing, Outcome, Signature
from spamd.signals.dns import arc, client, dkim, dmarc, spf
from spamd.signals.dns.canonical import SignedMessage
from spamd.signals.dns.listed_domains import link_domains, listable
from spamd.signals.dns.lists import WatchedList, reversed_address
from spamd.signals.dns.lookup import Lookup, LookupFailed, RecordType
from spamd.signals.dns.steps import Step
from spamd.signals.dns.transport import can_send
from spamd.signals.recorded import with_proof

MAX_AUTHOR_DOMAINS = 3

_SRS = re.compile(r"srs0[=+-][^=]*=[^=]*=([^=@]+)=(.*)@[^@]*", re.IGNORECASE)


class Inquiry:
    def __init__(self, lookup: Lookup, message: Message, sender: str | None, known: Checks) -> None:
        """`sender` is the envelope's, or None if unknown. What `known` holds is not checked again."""
        self._lookup, self._message, self._sender, self._checks = lookup, message, sender, known
        self._client = parse_address(known.client)
        senders = authors(message.fields)
        self._author = senders.sole.domain if senders.sole else ""
        # A second address in From must not hide a forged one.
        self._authors = list(dict.fromkeys(mailbox.domain for mailbox in senders.mailboxes))[:MAX_AUTHOR_DOMAINS]
        self._records: dict[str, dmarc.DmarcRecord] = {}
        self._listings: set[Listing] = set()

    def steps(self, lists: Sequence[WatchedList]) -> Iterator[Step]:
        """They can run side by side, and may raise LookupFailed."""
        known, address = self._checks, self._client
        if address and not known.reverse_dns:
            yield self._check_reverse_dns(address)
        if address and known.helo and known.helo_matches is None:
            yield self._check_helo(address)
        if address and not known.spf and self._sender is not None and (self._sender or known.helo):
            self._note(spf_domain=spf.spf_domain(self._sender, known.helo))
            yield self._check_spf(address, self._sender)
        if known.dkim is None:
            yield from self._dkim_steps()
        if not known.dmarc:
            yield from map(self._fetch_dmarc, self._authors)
        yield from self._list_steps(lists)

    def arc_step(self, forwarders: Collection[str]) -> Step | None:
        """After the others, since mail that is proven as it stands needs no forwarder's word."""
        if not self._author or not values(self._message.all_fields, b"arc-seal") or self.findings().proven_domain:
            return None
        return self._check_arc(forwarders)

    def findings(self) -> Checks:
        checks = self._checks
        results = [(dmarc.evaluate(record, domain, checks), record.policy) for domain, record in self._records.items()]
        if failed := [policy for result, policy in results if result == "fail"]:
            checks = replace(checks, dmarc="fail", dmarc_policy=max(failed, key=dmarc.POLICIES.index))
        elif results and self._author:
            checks = replace(checks, dmarc=results[0][0], dmarc_policy=results[0][1])
        listings = sorted(self._listings, key=lambda listing: (listing.kind, listing.name, listing.subject))
        return with_proof(replace(checks, listings=tuple(listings)), self._author)

    @cached_property
    def _signed(self) -> SignedMessage:
        return SignedMessage(self._message.raw)

    def _note(self, **found: object) -> None:
        self._checks = replace(self._checks, **found)

    async def _check_reverse_dns(self, address: Address) -> None:
        name = await client.confirmed_name(self._lookup, address)
        self._note(
            client_name=name or "", reverse_dns="missing" if name is None else "confirmed" if name else "unconfirmed"
        )

    async def _check_helo(self, address: Address) -> None:
        self._note(helo_matches=await client.helo_matches(self._lookup, self._checks.helo, address))

    async def _check_spf(self, address: Address, sender: str) -> None:
        helo = self._checks.helo
        # The site's own SRS may have rewritten the sender already, and then the original is the one to check.
        rewritten = _SRS.fullmatch(sender[:1000])
        if rewritten:
            self._note(spf_domain=spf.spf_domain(f"@{rewritten[1]}", helo))
        result = await self._spf_of(address, sender)
        if rewritten and result != "pass":
            sender = f"{rewritten[2]}@{rewritten[1]}"
            result = await self._spf_of(address, sender)
        self._note(spf=result, spf_domain=spf.spf_domain(sender, helo))

    async def _spf_of(self, address: Address, sender: str) -> Outcome:
        async def lookup(name: str, kind: RecordType) -> tuple[str, ...]:
            # A macro may put the + or = of an address in a name. That it cannot be sent does not mean it is absent.
            if not can_send(name) and can_send(spf.spf_domain(sender, self._checks.helo)):
                raise LookupFailed
            return await self._lookup(name, kind)

        return await spf.check_spf(lookup, address, sender, self._checks.helo)

    def _dkim_steps(self) -> Iterator[Step]:
        signatures = []
        if values(self._message.all_fields, b"dkim-signature"):
            signatures = dkim.signatures_to_check(self._signed, lambda domain: dmarc.is_aligned(domain, self._author))
        self._note(dkim=tuple(Signature("", signature.domain) for signature in signatures))
        for place, signature in enumerate(signatures):
            yield self._check_dkim(place, signature)

    async def _check_dkim(self, place: int, signature: dkim.SignatureField) -> None:
        result = await dkim.check_dkim(self._lookup, self._signed, signature)
        found = list(self._checks.dkim or ())
        found[place] = Signature(result, signature.domain)
        self._note(dkim=tuple(found))

    async def _fetch_dmarc(self, domain: str) -> None:
        self._records[domain] = await dmarc.fetch_record(self._lookup, domain)

    async def _check_arc(self, forwarders: Collection[str]) -> None:
        result, forwarder = await arc.check_arc(self._lookup, self._signed, self._author, forwarders)
        self._note(arc=result, arc_forwarder=forwarder)

    def _list_steps(self, lists: Sequence[WatchedList]) -> Iterator[Step]:
        domains: dict[str, Literal["sender", "link"]] = {}
        if any(watched.of_domains for watched in lists):
            senders = [*self._authors, (self._sender or "").rpartition("@")[2]]
            domains = dict.fromkeys(link_domains(self._message), "link")
            domains |= dict.fromkeys(filter(listable, map(registered_domain, senders)), "sender")
        for watched in lists:
            if watched.of_domains:
                yield from (self._ask_list(watched, kind, domain, domain) for domain, kind in domains.items())
            elif self._client:
                yield self._ask_list(watched, "client", self._checks.client, reversed_address(self._client))

    async def _ask_list(
        self, watched: WatchedList, kind: Literal["client", "sender", "link"], subject: str, query: str
    ) -> None:
        if await watched.lists(query):
            self._listings.add(Listing(watched.entry.name, kind, subject, watched.entry.points))
