"""Signals in the fields that name the author and the recipients."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from spamd.mail.addresses import domain_of
from spamd.mail.domains import registered_domain
from spamd.mail.message import Message
from spamd.signals.brands import ROLE_WORDS, belongs_to, claimed_brand, imitates_brand, name_words
from spamd.signals.links import Link
from spamd.signals.look_alikes import is_misspelling, near_to, passes_for_any
from spamd.signals.parties import Parties
from spamd.signals.providers import has_cheap_ending, host_kind, is_free_mail, looks_random

_ADDRESS_IN_NAME = re.compile(r"@([a-z0-9-]+(?:\.[a-z0-9-]+)+)")
# Lists and services that send for someone else say so.
_RELAYED = re.compile(r"\b(?:via|through|on behalf of|im auftrag von|über)\b")
_DECORATED = re.compile(r"[A-Za-z]{2}_[A-Za-z]{2}|\S\s{4}|^\W*[!*#~•\u2190-\u2bff]|!\W*$")
_NUMBERED = re.compile(r"[a-z]\d{5,}$")
_SERVICE = re.compile(r"reply|notif|form|mailer|www|web|wordpress|bounce|appl|job|booking")
_REPLY = re.compile(r"(?i)re\s?:")
_MESSAGE_ID = re.compile(rb"<[^<>@\s]+@[^<>@\s]+>")


class _Name(Struct, frozen=True):
    """What a display name says by itself."""

    lower: str
    words: list[str]
    brand: str
    is_relayed: bool
    is_decorated: bool


@lru_cache(2048)
def _read_name(name: str) -> _Name:
    lower, words = name.lower(), name_words(name)
    is_plain = name.replace(" ", "", 3).isalpha()
    is_decorated = not is_plain and "@" not in name and bool(_DECORATED.search(name))
    return _Name(lower, words, claimed_brand(name, words), bool(_RELAYED.search(lower)), is_decorated)


def author_signals(message: Message, parties: Parties, links: list[Link]) -> Iterator[str]:
    if b"from" not in parties.fields:
        return  # bare text, such as a pasted body
    # A bounce often comes from a bare MAILER-DAEMON.
    if len(parties.authors.mailboxes) != 1 and b"daemon" not in parties.fields[b"from"][:200].lower():
        yield "FROM_MALFORMED"
    if parties.domain not in parties.site_domains:
        yield from _host(parties.host, parties.site_domains)
        if _is_random_mailbox(parties.local_part):
            yield "FROM_RANDOM_MAILBOX"
    name = _read_name(parties.name)
    is_relayed = name.is_relayed
    if name.is_decorated:
        yield "NAME_DECORATED"
    if (
        name.lower not in ("", parties.address)
        and not (is_relayed or parties.is_mail_server)
        and parties.domain not in parties.site_domains
    ):
        yield from _display_name(name, parties, links, is_mailing=bool(message.html and links))
    fields = parties.fields
    if b"reply-to" in fields:
        yield from _replies(parties, is_relayed=is_relayed)
    if not parties.recipients and b"cc" not in fields:
        yield "TO_NOBODY"
    elif parties.recipients == (parties.address,) and not is_relayed:
        yield "TO_AUTHOR"
    if _REPLY.match(message.subject) and b"in-reply-to" not in fields and b"references" not in fields:
        yield "REPLY_WITHOUT_THREAD"
    if b"message-id" in fields and not _MESSAGE_ID.search(fields[b"message-id"][:1000]):
        yield "MESSAGE_ID_MALFORMED"
    if b"=rsa-sha1" in fields.get(b"dkim-signature", b"")[:500]:
        yield "SIGNATURE_OBSOLETE"
    if "@" in message.subject and any(each in message.subject.lower() for each in parties.recipients[:3]):
        yield "SUBJECT_HAS_RECIPIENT"


@lru_cache(4096)
def _host(host: str, site_domains: frozenset[str]) -> tuple[str, ...]:
    domain, found = registered_domain(host), []
    if host_kind(host) == "hosting" or host.endswith(".onmicrosoft.com"):
        found.append("FROM_FREE_HOSTING")
    elif has_cheap_ending(host):
        found.append("FROM_CHEAP_TLD")
    if looks_random(domain.partition(".")[0]):
        found.append("FROM_RANDOM_DOMAIN")
    elif looks_random(host.removesuffix(domain)):
        found.append("FROM_RANDOM_HOST")
    if site_domains and passes_for_any(domain, site_domains):
        found.append("FROM_LIKE_OWN_DOMAIN")
    elif imitates_brand(domain):
        found.append("FROM_LIKE_BRAND")
    return tuple(found)


def _is_random_mailbox(local_part: str) -> bool:
    is_tagged = "+" in local_part or "=" in local_part
    return not is_tagged and (looks_random(local_part) or bool(_NUMBERED.search(local_part)))


def _display_name(name: _Name, parties: Parties, links: list[Link], *, is_mailing: bool) -> Iterator[str]:
    lower, words, brand, domain = name.lower, name.words, name.brand, parties.domain
    if "." in lower and _names_own_domain(lower, parties):
        yield "NAME_CLAIMS_OWN_DOMAIN"
    elif (claimed := _ADDRESS_IN_NAME.search(lower)) and registered_domain(claimed[1]) != domain:
        yield "NAME_CLAIMS_ADDRESS"
    elif brand and not belongs_to(brand, domain):
        # A firm's mailing service may send under its own domain, but then the links lead to the firm.
        if not links or not all(belongs_to(brand, registered_domain(link.host)) for link in links):
            yield "NAME_CLAIMS_BRAND"
    elif words and not brand:
        if parties.is_free_mail:
            if any(word in ROLE_WORDS and len(word) > 3 for word in words):
                yield "NAME_ROLE_AT_FREE_MAIL"
        elif not _is_related(words, parties.host, roles=False):
            if not _is_related(words, parties.local_part, roles=True):
                yield "NAME_UNRELATED"
            elif is_mailing and _is_mailbox(words, parties.local_part):
                yield "NAME_IS_MAILBOX"


def _names_own_domain(name: str, parties: Parties) -> bool:
    own = parties.site_domains or {registered_domain(domain_of(each)) for each in parties.recipients[:3]}
    return any(each in name and "." in each and each != parties.domain and not is_free_mail(each) for each in own)


def _is_related(words: list[str], text: str, *, roles: bool) -> bool:
    text, initials = text.replace("-", ""), ""
    for word in words:
        if len(word) > 2 and word[:4] in text and (roles or word not in ROLE_WORDS):
            return True
        initials += word[0]
    return len(initials) > 1 and (text.startswith(initials[:2]) or (len(initials) > 2 and initials[:3] in text))


def _is_mailbox(words: list[str], local_part: str) -> bool:
    """`Joint Relief <joint_relief@…>`: the mailbox was made for this one mailing. People have a dot, or initials."""
    return len(words) > 1 and local_part.replace("_", "").replace("-", "") == "".join(words)


def _replies(parties: Parties, *, is_relayed: bool) -> Iterator[str]:
    # A list directs replies to itself.
    others = set(parties.addresses(b"reply-to")[:5]).difference([parties.address], parties.recipients)
    if not others:
        return
    domains = {registered_domain(domain_of(each)) for each in others}
    site = parties.site_domains
    if any(is_misspelling(domain, own) for domain in domains for own in (parties.domain, *near_to(domain, site))):
        yield "REPLY_TO_LOOK_ALIKE"
    elif is_relayed:
        return
    elif any(map(is_free_mail, domains)):
        # A contact form or a job board directs replies to its visitor.
        is_service = _SERVICE.search(parties.local_part) or parties.domain in parties.site_domains
        yield "REPLY_TO_ELSEWHERE" if is_service else "REPLY_TO_FREE_MAIL"
    elif domains - {parties.domain} - site:
        yield "REPLY_TO_ELSEWHERE"
