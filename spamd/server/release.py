"""Releases a message from the quarantine. If the next hop does not take it, it stays there."""

import asyncio

from msgspec import Struct

from spamd.errors import SpamdError
from spamd.filtering.envelope import Envelope
from spamd.filtering.quarantine import Quarantine
from spamd.filtering.site import Site
from spamd.filtering.verdict import RELEASED
from spamd.mail.headers import splice
from spamd.server.next_hop import NextHop, RelayError
from spamd.server.stamps import host_name
from spamd.server.wire import Reply, stuff


class Release(Struct, frozen=True):
    delivered: list[str]
    # Recipients that the next hop no longer knows, with its replies.
    refused: dict[str, str]


def release(site: Site, held_id: str) -> Release:
    """Delivers the message to its recipients, marked as ham so that no Junk rule files it, and teaches it as ham."""
    settings = site.settings
    next_hop = NextHop(settings.smtp.next_hop, host_name(), settings.limits.next_hop_seconds)
    with Quarantine(site.state.quarantine).take(held_id) as (held, raw):
        header, rest = splice(raw, site.judge.passed(RELEASED).headers(host_name()))
        try:
            result = asyncio.run(_send(next_hop, held.envelope, stuff(header + rest)))
        except RelayError as error:
            raise SpamdError(f"{held_id} stays in the quarantine: the next hop {next_hop.address} {error}") from error
    site.feedback.report(raw, False, "release")
    return result


async def _send(next_hop: NextHop, envelope: Envelope, data: bytes) -> Release:
    transaction, reply = await next_hop.begin(envelope)
    result = Release([], {})
    try:
        _require(reply.ok, reply)
        for recipient in envelope.recipients:
            reply = await transaction.add(recipient)
            _require(reply.ok or reply.code >= 500, reply)
            if reply.ok:
                result.delivered.append(recipient.address)
            else:
                result.refused[recipient.address] = str(reply)
        _require(bool(result.delivered), reply)
        reply = await transaction.start_data()
        _require(reply.code == 354, reply)
        reply = await transaction.finish(b"", memoryview(data))
        _require(reply.ok, reply)
        return result
    finally:
        transaction.abandon()
        next_hop.close()


def _require(condition: bool, reply: Reply) -> None:
    if not condition:
        raise RelayError(f"answered {reply}")
