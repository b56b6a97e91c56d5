"""What the checks found of a message's sender, and the header field that keeps it for a later report.

DNS answers change, so a report must teach what was found on delivery. The field is believed by its place: servers add
fields on top, so no sender can write above the Received field of the site's border. That needs no key, holds on every
host, and holds for mail that came before spamd or in shadow mode, where a sender's own X-Spam-* fields stay.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from ipaddress import IPv6Address
from socket import inet_ntoa

from msgspec import Struct
from msgspec.structs import replace

from spamd.features.sender_entries import Proof
from spamd.mail.addresses import authors
from spamd.mail.domains import registered_domain, registered_domains
from spamd.mail.headers import Field, values
from spamd.mail.hops import MAX_HOPS, TrustedHosts, hops, parse_address
from spamd.mail.message import Message
from spamd.settings.signal_table import SIGNALS
from spamd.signals.authentication import LISTINGS, checked_signals
from spamd.signals.checks import Checks
from spamd.signals.recorded import RESULT_FIELDS, stored_checks

_FIELDS = {b"x-spam-origin", b"x-spam-shadow"}
_MAX_FIELD_BYTES = 2000
_VALUE = re.compile(
    rb"proof=(unknown|proven|unproven|failed)\s+network=([0-9a-f.:/]{0,50})\s+signals=([A-Z0-9_,]{0,900})"
)
_FAILURES = {"DMARC_FAIL", "DMARC_FAIL_QUARANTINE", "DMARC_FAIL_REJECT", "SPF_FAIL", "SPF_SOFTFAIL", "DKIM_FAIL"}


class Origin(Struct, frozen=True):
    proof: Proof = Proof.UNKNOWN
    # The client's /24 or /48.
    network: str = ""
    signals: frozenset[str] = frozenset()
    # For the signals of DNS lists, the points that the site gives them. A lesson has no use for these.
    points: dict[str, float] = {}

    def written(self) -> str:
        """As it stands in X-Spam-Origin or X-Spam-Shadow. Empty if nothing is known."""
        value = f"proof={self.proof.name.lower()} network={self.network} signals={','.join(sorted(self.signals))}"
        return value if self.proof or self.network or self.signals else ""


def origin_of(message: Message, checks: Checks, site_domains: Collection[str] = ()) -> Origin:
    own = registered_domains(tuple(site_domains))
    claims_site = bool(own) and any(registered_domain(each.domain) in own for each in authors(message.fields).mailboxes)
    signals = frozenset(checked_signals(checks, own, claims_site=claims_site))
    proof = Proof.UNKNOWN
    if "SENDER_PROVEN" in signals:
        proof = Proof.PROVEN
    elif signals & _FAILURES:
        proof = Proof.FAILED
    elif "SENDER_UNPROVEN" in signals or (checks.dmarc == "none" and not checks.spf and checks.dkim is None):
        proof = Proof.UNPROVEN
    return Origin(proof, _network(checks.client), signals, _points_of_lists(checks) if checks.listings else {})


def stored_origin(message: Message, authserv_ids: Collection[str] = (), site_domains: Collection[str] = ()) -> Origin:
    """Of mail from a mailbox: what spamd wrote on delivery, or else what the receiving server did."""
    fields = message.all_fields
    marked = [at for at, (name, _) in enumerate(fields) if name in _FIELDS]
    if marked:
        if written := _written_origin(fields, marked[0], TrustedHosts(authserv_ids)):
            return written
        # Beneath spamd's field, results may be a sender's that were not believed on delivery. A report must not either.
        beneath = [field for field in fields[marked[0] :] if field[0] not in RESULT_FIELDS]
        message = replace(message, all_fields=fields[: marked[0]] + beneath)
    return origin_of(message, stored_checks(message, authserv_ids), site_domains)


def _written_origin(fields: list[Field], at: int, site: TrustedHosts) -> Origin | None:
    """From spamd's topmost field, which is `at` this place."""
    if not values(fields, b"received"):
        return None
    above = fields[:at]
    if any(name in (b"from", b"to", b"subject") for name, _ in above):
        return None
    if not all(map(site.wrote_beneath, hops(above))):
        return None
    value = fields[at][1][:_MAX_FIELD_BYTES]
    if len(values(above, b"received")) > MAX_HOPS or not (found := _VALUE.search(value)):
        return None
    proof, network, signals = (group.decode() for group in found.groups())
    return Origin(Proof[proof.upper()], network, frozenset(filter(None, signals.split(","))))


@lru_cache(1024)
def _network(client: str) -> str:
    address = parse_address(client)
    if address is None:
        return ""
    if address.version == 4:
        return f"{inet_ntoa(address.packed).rpartition('.')[0]}.0/24"
    return f"{IPv6Address(int(address) >> 80 << 80)}/48"


def _points_of_lists(checks: Checks) -> dict[str, float]:
    """Each list counts once. Where the site gives none of a kind any points, the signal has its own."""
    lists = {listing.name: listing for listing in reversed(checks.listings)}.values()
    kinds = {listing.kind for listing in checks.listings if listing.points is not None}
    return {
        LISTINGS[kind]: sum(
            SIGNALS[LISTINGS[kind]].points if each.points is None else each.points
            for each in lists
            if each.kind == kind
        )
        for kind in kinds
    }
