"""Reads the checks that mail servers have recorded in a message's header. It asks DNS nothing."""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from spamd.mail.addresses import authors
from spamd.mail.authentication_results import MAX_FIELD_BYTES, MAX_FIELDS, AuthResult, own_results, parse_results
from spamd.mail.domains import ascii_domain, registered_domain
from spamd.mail.envelope import Envelope
from spamd.mail.headers import Field, values
from spamd.mail.hops import Hop, Network, TrustedHosts, live_border, parse_address, parse_received
from spamd.mail.message import Message
from spamd.signals.checks import Checks, Outcome, Policy, Signature

_OUTCOMES: dict[str, Outcome] = {
    "pass": "pass",
    "fail": "fail",
    "hardfail": "fail",
    "softfail": "softfail",
    "neutral": "neutral",
    "policy": "neutral",
    "none": "none",
    "permerror": "permerror",
    "bestguesspass": "none",  # Microsoft's word for an aligned sender with no DMARC record
}
_POLICIES: dict[str, Policy] = {"none": "none", "quarantine": "quarantine", "reject": "reject", "oreject": "reject"}
# In a comment, as Gmail, OpenDMARC and Rspamd write it, or as Microsoft's action.
_POLICY = re.compile(rb"dmarc=\w+\s[^;]{0,200}?\b(?:p=|policy=|action=(?!none))(\w+)")
_SPF_SENDER = re.compile(rb"""(?:envelope-from=|domain of (?:transitioning )?)["<]?([^\s;">]+)""")
_SPF_RECEIVER = re.compile(rb"\(([\w.-]+):|receiver=([\w.-]+)")
_SPF_CLIENT = re.compile(rb"(?:client-ip=|sender ip is )\"?([0-9a-f.:]+)", re.IGNORECASE)
RESULT_FIELDS = (b"authentication-results", b"received-spf")
_TRACE_FIELDS = {b"received", *RESULT_FIELDS, b"from", b"to", b"subject"}
# Services whose authserv-id lies in another domain than their hosts.
_HOST_DOMAINS = {"amazonses.com": "amazonaws.com"}


class _Written(Struct, frozen=True):
    """One of the RESULT_FIELDS."""

    name: bytes
    value: bytes
    # The host or the service that it names as its writer, if any.
    server: str | None
    results: list[AuthResult]


def live_checks(
    message: Message, envelope: Envelope, authserv_ids: Collection[str], relays: Sequence[Network] = ()
) -> Checks:
    """Mail that is arriving: only the envelope and the site's own servers are believed."""
    border = live_border(message.all_fields, envelope, TrustedHosts(authserv_ids, relays))
    results = own_results(message.all_fields, authserv_ids) if authserv_ids else []
    return checks_of_hop(message, border, results)


def checks_of_hop(message: Message, border: Hop | None, results: list[AuthResult]) -> Checks:
    """Of mail that is arriving."""
    if border and not border.name:
        border = replace(border, reverse_dns="")  # Postfix writes "unknown" after a timeout too
    return replace(_checks(message, border, results), is_live=True)


def envelope_sender(message: Message, envelope: Envelope) -> str | None:
    """Empty for a bounce, and None if unknown. spamc sends no envelope, but delivery puts Return-Path on top."""
    if envelope.interface != "spamc":
        return envelope.sender.address
    for name, value in message.all_fields[:MAX_FIELDS]:
        if name == b"return-path":
            return value[:MAX_FIELD_BYTES].strip().strip(b"<>").decode(errors="replace")
        if name in _TRACE_FIELDS and name not in RESULT_FIELDS:
            break
    return None


def stored_checks(message: Message, authserv_ids: Collection[str] = ()) -> Checks:
    """Mail from a mailbox: whichever server received it is believed."""
    border, written = _receivers_fields(message.all_fields, TrustedHosts(authserv_ids))
    results = own_results(message.all_fields, authserv_ids) if authserv_ids else []
    for field in sorted(written, key=lambda field: field.name):
        answered = {result.method for result in results}
        results += [result for result in field.results if result.method not in answered]
    checks = _checks(message, border, results)
    stated = None if checks.client else _SPF_CLIENT.search(b" ".join(field.value for field in written))
    address = parse_address(stated[1].decode()) if stated else None
    return replace(checks, client=str(address)) if address else checks


def with_proof(checks: Checks, author_domain: str) -> Checks:
    """Sets `proven_domain`: a pass for the author's own registered domain, and no DMARC failure."""
    passed = [signature.domain for signature in checks.dkim or () if signature.result == "pass"]
    passed += [checks.spf_domain] * (checks.spf == "pass")
    # Only DMARC lets a subdomain speak for its parent.
    is_proven = checks.dmarc == "pass" or any(
        f".{author_domain}".endswith(f".{domain}") and registered_domain(domain) == registered_domain(author_domain)
        for domain in passed
    )
    return replace(checks, proven_domain=author_domain if is_proven and checks.dmarc != "fail" else "")


def _checks(message: Message, border: Hop | None, results: list[AuthResult]) -> Checks:
    hop = border or Hop()
    checks = Checks(
        is_local=border is None,
        client=str(hop.address or ""),
        client_name=hop.name,
        reverse_dns=hop.reverse_dns,
        helo=hop.helo,
        helo_matches=True if hop.name and hop.name == ascii_domain(hop.helo) else None,
    )
    if not results:
        return checks
    author = authors(message.fields).sole
    domain = author.domain if author else ""
    by_method: dict[str, list[AuthResult]] = {"spf": [], "dkim": [], "dmarc": [], "arc": []}
    for result in results:
        by_method.get(result.method, []).append(result)
    # A result for the HELO name alone says nothing of the sender.
    spf = min(by_method["spf"], key=lambda result: not result.domain, default=None)
    dkim = by_method["dkim"]
    dmarc = next(iter(by_method["dmarc"]), None)
    if dmarc and dmarc.result == "pass" and not names_author(dmarc.domain, domain):
        dmarc = None  # the server read another author than we do
    signatures = tuple(Signature(_outcome(result), result.domain) for result in dkim if result.result != "none")
    checks = replace(
        checks,
        spf=_outcome(spf),
        spf_domain=spf.domain if spf else "",
        dkim=signatures if dkim else None,
        dmarc=_outcome(dmarc),
        dmarc_policy=_policy(message.all_fields) if _outcome(dmarc) in ("pass", "fail") else "",
        arc=_outcome(next(iter(by_method["arc"]), None)),
    )
    return with_proof(checks, domain)


def names_author(checked: str, author_domain: str) -> bool:
    """Gmail names the domain whose policy it used."""
    return bool(checked) and (checked == author_domain or checked == registered_domain(author_domain))


def _outcome(result: AuthResult | None) -> Outcome:
    return _OUTCOMES.get(result.result, "") if result else ""


def _policy(fields: list[Field]) -> Policy:
    """From the topmost DMARC result, which is the one that was believed."""
    stated = (value[:MAX_FIELD_BYTES].lower() for value in values(fields, b"authentication-results")[:MAX_FIELDS])
    policy = _POLICY.search(next((value for value in stated if b"dmarc=" in value), b""))
    return _POLICIES.get(policy[1].decode(), "") if policy else ""


def _receivers_fields(fields: list[Field], site: TrustedHosts) -> tuple[Hop | None, list[_Written]]:
    """The hop into the receiving site, and the results above it or, in that site's name, just beneath it."""
    border: Hop | None = None
    hops: list[Hop] = []
    written: list[_Written] = []
    for name, value in [field for field in fields if field[0] in _TRACE_FIELDS][:MAX_FIELDS]:
        if name == b"received":
            hop = parse_received(value)
            if border and not _is_relay(border, hop, border.name):
                # The client chooses its HELO name. It may be a relay all the same, so nothing is held against it.
                return Hop() if _is_relay(border, hop, border.helo) else border, written
            hops.append(hop)
            if hop.has_login:
                return None, written
            border = None if site.holds(hop) else hop
        elif name not in RESULT_FIELDS:
            break
        # A server writes each kind once, so a second beneath its Received field is the sender's.
        elif not border or all(name != field.name for field in written):
            field = _read_results(name, value)
            if not border or _is_written_by(field, registered_domain(border.by)):
                written.append(field)
    is_local = border is None and any(hop.address for hop in hops)
    return None if is_local and not written else border or Hop(), written


def _is_relay(upper: Hop, lower: Hop, name: str) -> bool:
    """Whether the upper hop's client, going by `name`, is another host of the same site and wrote the lower."""
    return name == lower.by != upper.by and registered_domain(lower.by) == registered_domain(upper.by)


def _is_written_by(field: _Written, domain: str) -> bool:
    if field.server is None:
        return False
    server = registered_domain(field.server)
    return (server if field.name == b"received-spf" else _HOST_DOMAINS.get(server, server)) == domain


def _read_results(name: bytes, value: bytes) -> _Written:
    start = value[:MAX_FIELD_BYTES]
    if name == b"received-spf":
        receiver = _SPF_RECEIVER.search(start)
        return _Written(name, start, receiver and (receiver[1] or receiver[2]).decode(), [_received_spf(start.lower())])
    field = parse_results(value)
    return _Written(name, start, field.authserv_id, field.results)


def _received_spf(value: bytes) -> AuthResult:
    """RFC 7208 9.1."""
    sender = None if b"identity=helo" in value else _SPF_SENDER.search(value)
    result = b"".join(value.split(None, 1)[:1]).decode(errors="replace")
    return AuthResult("spf", result, {"smtp.mailfrom": sender[1].decode(errors="replace")} if sender else {})
