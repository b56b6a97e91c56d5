"""Tells a bounce of mail that only used the site's name from one of mail that the site sent."""

import re
from collections.abc import Collection, Iterator

from spamd.mail.addresses import authors
from spamd.mail.domains import registered_domain
from spamd.mail.headers import read_header, values
from spamd.mail.hops import hops
from spamd.mail.message import Message
from spamd.mail.received import host_name
from spamd.signals.parties import Parties

_SEARCHED_BYTES = 64 << 10
_RETURNED_HEADER = re.compile(rb"\n\r?\n(?=(?:Return-[Pp]ath|Received|DKIM-Signature): )")


def bounce_signals(message: Message, parties: Parties, own_hosts: Collection[str]) -> Iterator[str]:
    """The returned header of the site's own mail names the site somewhere besides From: in a hop, or in a signature."""
    content_type = parties.fields.get(b"content-type", b"")
    if not parties.site_domains or not (parties.is_mail_server or b"delivery-status" in content_type[:500].lower()):
        return
    start = _RETURNED_HEADER.search(message.raw, message.body_start, message.body_start + _SEARCHED_BYTES)
    fields = read_header(message.raw[start.end() : start.end() + _SEARCHED_BYTES])[0] if start else []
    path = list(hops(fields))
    if not any(hop.address for hop in path) or not authors(fields).mailboxes:
        return  # too little was returned to tell
    own = parties.site_domains | {registered_domain(host) for host in (host_name(), *own_hosts)}
    names = [name for hop in path for name in (hop.by, hop.name) if name]
    marks = b" ".join(values(fields, b"dkim-signature") + values(fields, b"message-id")).lower()
    if not own & set(map(registered_domain, names)) and not any(domain.encode() in marks for domain in own):
        yield "BOUNCE_OF_FORGERY"
    elif parties.is_mail_server:
        yield "BOUNCE_OF_OWN_MAIL"
