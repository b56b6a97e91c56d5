"""Finds out what it can of a live message's sender, within one deadline."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from spamd.mail.addresses import authors
from spamd.mail.envelope import Envelope
from spamd.mail.message import Message
from spamd.settings.dns import Dns
from spamd.signals.checks import Checks
from spamd.signals.dns.gateways import behind_gateway, hop_before_gateway
from spamd.signals.dns.health import DnsHealth
from spamd.signals.dns.inquiry import Inquiry
from spamd.signals.dns.lists import watched_lists
from spamd.signals.dns.lookup import LookupFailed
from spamd.signals.dns.resolver import Resolver
from spamd.signals.dns.steps import run_steps
from spamd.signals.forwarding import is_forwarded
from spamd.signals.recorded import checks_of_hop, envelope_sender

DEADLINE_SECONDS = 2.0

_BURST_MESSAGES = 8


class DnsChecker:
    """One for each worker. It opens no socket until it has a name to look up."""

    def __init__(self, settings: Dns, count: Callable[[str], None] = lambda _: None) -> None:
        self.settings = settings
        self._count = count
        self._resolver = Resolver(settings.servers, count)
        self._lists = watched_lists(settings, self._resolver)
        # Whether it must be given the message's text and links, and not only its fields and its bytes.
        self.needs_body = bool(settings.domain_lists)
        self._under_way = 0
        self._turn = asyncio.Lock()

    async def complete(self, known: Checks, message: Message, envelope: Envelope) -> Checks:
        """Adds to what the envelope and the site's own servers have said."""
        if known.is_local:
            return known
        self._under_way += 1
        try:
            found = await self._check(known, message, envelope)
            # Answers come in bursts. If all their messages were scored in one turn of the event loop, all would be in
            # memory at once, and the answers for other messages would lie unread until past their deadline.
            if self._under_way > _BURST_MESSAGES:
                async with self._turn:
                    await asyncio.sleep(0)
            return found
        finally:
            self._under_way -= 1

    async def _check(self, known: Checks, message: Message, envelope: Envelope) -> Checks:
        deadline = asyncio.get_running_loop().time() + DEADLINE_SECONDS
        found = await self._inquire(known, message, envelope, deadline)
        has_failed = found.dmarc == "fail" or found.spf not in ("", "pass")
        if has_failed and not (found.proven_domain or found.arc_forwarder):
            found = await self._look_behind_gateway(found, message, envelope, deadline)
        return replace(found, is_forwarded=True) if is_forwarded(message, envelope, found) else found

    async def _look_behind_gateway(
        self, found: Checks, message: Message, envelope: Envelope, deadline: float
    ) -> Checks:
        relays = [network.addresses for network in self.settings.relays]
        try:
            async with asyncio.timeout_at(deadline):
                hop = await hop_before_gateway(self._resolver.lookup, message, envelope, found, relays)
        except (LookupFailed, TimeoutError):
            return found
        if not (hop and hop.address):
            return found
        earlier = await self._inquire(checks_of_hop(message, hop, []), message, envelope, deadline)
        return behind_gateway(earlier, [each.domain for each in authors(message.fields).mailboxes])

    async def _inquire(self, known: Checks, message: Message, envelope: Envelope, deadline: float) -> Checks:
        inquiry = Inquiry(self._resolver.lookup, message, envelope_sender(message, envelope), known)
        is_complete = await run_steps(inquiry.steps(self._lists), deadline)
        if arc := inquiry.arc_step(self.settings.arc_forwarders):
            is_complete &= await run_steps([arc], deadline)
        if not is_complete:
            self._count("dns_incomplete")
        return inquiry.findings()

    def health(self) -> DnsHealth:
        faults = {watched.entry.name: watched.fault for watched in self._lists if watched.fault}
        return DnsHealth(self._resolver.problem, faults)

    def close_when_idle(self) -> None:
        """Lets the checks that are running end first."""
        asyncio.get_running_loop().call_later(DEADLINE_SECONDS, self.close)

    def close(self) -> None:
        self._resolver.close()
