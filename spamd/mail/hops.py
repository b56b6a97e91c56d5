"""Finds the host that handed a message to the site, from the envelope or from Received fields (RFC 5321 4.4)."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network
from socket import AF_INET, AF_INET6, inet_pton
from typing import Literal

from msgspec import Struct

from spamd.loops.tokens import single_spaced
from spamd.mail.domains import ascii_domain
from spamd.mail.envelope import Envelope
from spamd.mail.headers import Field, values
from spamd.mail.structured import tokens

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network
# Whether the client's address has a name that leads back to it. Postfix's "unknown" may be either of the last two.
ReverseDns = Literal["", "confirmed", "unconfirmed", "missing"]

MAX_HOPS = 20
_MAX_RECEIVED_BYTES = 2 << 10
# By IP version, the first and the last address of each.
_PRIVATE_NETWORKS = {
    version: [(int(network[0]), int(network[-1])) for network in map(ip_network, networks.split())]
    for version, networks in (
        (4, "127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 169.254.0.0/16 100.64.0.0/10"),
        (6, "::1 fc00::/7 fe80::/10"),
    )
}
_ADDRESS = r"(?:ipv6:)?(?P<address>[0-9a-f.:]{3,45})"
# Postfix, Sendmail and Gmail; Exim; Microsoft and qmail.
_POSTFIX = re.compile(rf"from (?P<helo>\S+) \((?:[^\s@]*@)?(?P<name>[^\s()\[=]*) ?\[{_ADDRESS}\](?![^()]*helo=)")
_EXIM = re.compile(rf"from (?:(?P<name>[^\s\[]+) \()?\[{_ADDRESS}\][^=]{{0,20}}(?:=\d+ )?helo=(?P<helo>[^\s()]+)")
_BARE = re.compile(rf"from (?P<helo>\S+) (?:\(helo (?P<greeting>\S+)\) )?\(\[?{_ADDRESS}\]?\)")
_SIGNS_OF_DELIVERY = (b"delivered-to", b"x-spam-status", b"x-spam-shadow")
# RFC 3848 and 6531.
_WITH_LOGIN = (b"esmtpa", b"esmtpsa", b"utf8smtpa", b"utf8smtpsa")


class Hop(Struct, frozen=True):
    # None if the field names none that can be read.
    address: Address | None = None
    name: str = ""
    reverse_dns: ReverseDns = ""
    helo: str = ""
    by: str = ""
    has_login: bool = False
    # A step within one host.
    is_delivery: bool = False


class TrustedHosts(Struct, frozen=True):
    """The hosts whose Received fields are believed, besides those on private networks."""

    names: Collection[str] = ()
    relays: Sequence[Network] = ()

    def holds(self, hop: Hop) -> bool:
        if hop.address is None:
            return hop.is_delivery
        if hop.name in self.names or is_private(hop.address):
            return True
        return bool(self.relays) and any(hop.address in network for network in self.relays)

    def wrote_beneath(self, hop: Hop) -> bool:
        """Whether the next fields are the site's too. Whoever logs in brings a header of their own."""
        return self.holds(hop) and not hop.has_login


def live_border(fields: list[Field], envelope: Envelope, site: TrustedHosts) -> Hop | None:
    """The hop into the site. None for the site's own mail."""
    if envelope.login:
        return None
    address = parse_address(envelope.client) if envelope.interface != "spamc" else None
    name = ascii_domain(envelope.client_name)
    # Postfix gives no name after a timeout too, so the lack of one says nothing.
    client = Hop(address, name, "confirmed" if name else "", envelope.helo.lower())
    if address and not site.holds(client):
        # Only a milter is told of logins. The others get Postfix's Received field, which says so.
        return None if envelope.interface == "smtp" and _has_logged_in(address, fields) else client
    has_hops = address is not None
    for place, hop in enumerate(hops(fields)):
        if hop.has_login:
            return None
        if not site.holds(hop):
            is_from_this_host = envelope.interface != "spamc" and (not address or address.is_loopback)
            return Hop() if is_from_this_host and _was_here_before(fields, place) else hop
        has_hops = True
    return None if has_hops else Hop()


def _has_logged_in(client: Address, fields: list[Field]) -> bool:
    top = b"".join(values(fields, b"received")[:1])[:_MAX_RECEIVED_BYTES].lower()
    if b"smtpa" not in top and b"smtpsa" not in top:
        return False
    hop = parse_received(top)
    return hop.has_login and hop.address == client


def _was_here_before(fields: list[Field], border: int) -> bool:
    """A mailing list or a redirect sends mail anew, with an envelope that the first client has no part in."""
    for name, _ in fields:
        border -= name == b"received"
        if border < 0 or name in _SIGNS_OF_DELIVERY:
            break
    return border >= 0


def hops(fields: list[Field]) -> Iterator[Hop]:
    return map(parse_received, values(fields, b"received")[:MAX_HOPS])


def parse_received(value: bytes) -> Hop:
    value = single_spaced(value[:_MAX_RECEIVED_BYTES].lower())
    text = value.decode(errors="replace")
    # Comments hold text that the client chose, such as the name in its certificate.
    words = tokens(value, b";")[0]
    clauses = words[2:] if words[:1] == [b"from"] and words[1:2] != [b"by"] else words
    by, protocol = _word_after(b"by", clauses).decode(errors="replace"), _word_after(b"with", clauses)
    has_login, is_from = protocol in _WITH_LOGIN, text.startswith("from ")
    client = is_from and (_POSTFIX.match(text) or _EXIM.match(text) or _BARE.match(text))
    if not client or not (address := parse_address(client["address"])):
        is_delivery = not is_from or protocol.startswith((b"lmtp", b"local"))
        return Hop(by=by, has_login=has_login, is_delivery=is_delivery and not has_login)
    if client.re is _BARE:
        name, helo = "", client["greeting"] or client["helo"]
    else:
        name, helo = ascii_domain(client["name"] or ""), client["helo"]
    if name == "unknown" or "(may be forged)" in text:
        return Hop(address, "", "unconfirmed", helo, by, has_login)
    return Hop(address, name, "confirmed" if name else "", helo, by, has_login)


def _word_after(key: bytes, words: list[bytes]) -> bytes:
    at = words.index(key) + 1 if key in words else len(words)
    return words[at] if at < len(words) else b""


@lru_cache(1024)
def parse_address(text: str) -> Address | None:
    text = text.partition("%")[0]
    try:  # ip_address takes five times as long
        if ":" not in text:
            return IPv4Address(inet_pton(AF_INET, text))
        address = IPv6Address(inet_pton(AF_INET6, text))
    except (OSError, ValueError):
        return None
    return address.ipv4_mapped or address


def is_private(address: Address) -> bool:
    """Whether it can only be that of a host within a site. Python's own answer differs between its releases."""
    number = int(address)
    for first, last in _PRIVATE_NETWORKS[address.version]:  # noqa: SIM110 - a generator would double the time
        if first <= number <= last:
            return True
    return False
