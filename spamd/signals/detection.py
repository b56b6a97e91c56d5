"""Runs every detector. No input makes it fail, and each reads a bounded part of the message."""

import re
from collections.abc import Collection

from msgspec import Struct

from spamd.features.sender_entries import Proof
from spamd.features.signal_entries import Channel, MailKind
from spamd.mail.headers import values
from spamd.mail.message import Message
from spamd.settings.signal_table import SIGNALS
from spamd.signals.appearance import appearance_signals
from spamd.signals.attachments import attachment_signals
from spamd.signals.author import author_signals
from spamd.signals.bounces import bounce_signals
from spamd.signals.links import find_links, leads_away, link_signals
from spamd.signals.origin import Origin
from spamd.signals.parties import Parties
from spamd.signals.wording import wording_signals

_MAX_FIELD_BYTES = 300
_MAX_LISTS = 10
_MAIL_PROGRAMS = "wordsection", "gmail_quote", "gmail_signature", "elementtoproof", 'type="cite"', "moz-signature"
_PROGRAM = re.compile(
    r"reply|notif|wordpress|scan|print|copier|drucker|(?<![a-z])(?:www|web|website|forms?|shop|fax|mfp|nas|root|cron"
    r"|backup|alerts?|monitor(?:ing)?|voicemail|[ck]onta[ck]t|bookings?|orders?)(?![a-z])"
)
_LAYOUT = re.compile(r" table\b| src=.?http")


class Findings(Struct, frozen=True):
    # Without those of the site's history, which the model adds.
    names: frozenset[str]
    channel: Channel


def find_signals(
    message: Message, origin: Origin, site_domains: Collection[str] = (), own_hosts: Collection[str] = ()
) -> Findings:
    parties, links = Parties(message, site_domains), find_links(message)
    found = {
        *filter(SIGNALS.__contains__, origin.signals),
        *author_signals(message, parties, links),
        *link_signals(message, parties, links),
        *appearance_signals(message, parties, links),
        *attachment_signals(message),
        *bounce_signals(message, parties, own_hosts),
    }
    is_away = bool(parties.domain and links) and leads_away(links, parties)
    if is_away and message.html:
        found.add("LINKS_ALL_ELSEWHERE")
    if not is_away and found & {"OWN_DOMAIN_FORGED", "OWN_DOMAIN_UNPROVEN"} and _PROGRAM.search(parties.local_part):
        found.add("OWN_DOMAIN_SERVICE")
    if origin.proof != Proof.FAILED:
        found.discard("BOUNCE_OF_OWN_MAIL")  # there is nothing to excuse
    found.update(list(wording_signals(message, parties, found, leads_away=is_away)))
    return Findings(frozenset(found), _channel(message, parties, origin))


def _kind(message: Message) -> MailKind:
    """By the body alone, so that no added field can earn a spam the caution that a strange kind gets."""
    if not message.html_tags:
        return MailKind.PLAIN
    tags = " ".join(["", *message.html_tags]).lower()
    # Mail programs send plain text beside their HTML.
    has_text = any(part.media_type == b"text/plain" for part in message.parts[:5])
    is_plain = (has_text and not _LAYOUT.search(tags)) or any(map(tags.__contains__, _MAIL_PROGRAMS))
    return MailKind.PLAIN if is_plain else MailKind.DESIGNED


def _channel(message: Message, parties: Parties, origin: Origin) -> Channel:
    # The good name of a free mail provider is not that of each of its users.
    domain = parties.address if parties.is_free_mail else parties.domain
    lists = [
        "".join(start.decode(errors="replace").lower().split())
        for value in values(message.fields, b"list-post")[-_MAX_LISTS:]
        if b"@" in (start := value[:_MAX_FIELD_BYTES])
    ]
    return Channel.named(_kind(message), domain if parties.authors.sole else "", origin.network, *lists)
