"""Signals in where a message's links lead."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from spamd.loops.spelling import url_end
from spamd.mail.domains import registered_domain
from spamd.mail.hops import is_private, parse_address
from spamd.mail.links import unwrap
from spamd.mail.message import Message
from spamd.signals.brands import imitates_brand, is_brand
from spamd.signals.look_alikes import passes_for_any
from spamd.signals.parties import Parties
from spamd.signals.providers import host_kind, looks_random

MAX_LINKS = 20
_MAX_REST_CHARACTERS = 400
_MAX_TEXT_CHARACTERS = 20_000
_MAX_HTML_CHARACTERS = 200_000

# Up to its path.
_URL = r"""([hH][tT][tT][pP][sS]?)://(?:([^\s/?#\\"'<>]{0,200})@|)([\w.%-]{1,253}+)(?::\d++|)"""
_IN_TEXT = re.compile(_URL)
_IN_TAG = re.compile(rf"""[hH](?i:ref)\s*=\s*["']?\s*{_URL}""")
# A link whose whole text is a web address.
_SHOWN_URL = re.compile(
    r">\s{0,20}+(?:https?://|(?=www\.))([\w.-]{4,100}+)[^\s<>]{0,300}+\s{0,20}+(?:</\w{1,8}>){0,3}?</[aA]>"
)
_POSES_AS_HOST = re.compile(r"^www\.|\.(?:com|net|org|gov|[a-z]{2})\b")
_NUMBER = re.compile(r"[\d.]+|0x[0-9a-f.x]+")
_PAGE = re.compile(r"[^?#]*(?:\.s?html?|\.svg)(?:[?#]|$)")
_FILE = re.compile(r"[^?#]*\.\w{2,5}(?:[?#]|$)")
_BROKEN_INTO = re.compile(
    r"/wp-(?:includes|admin/(?:css|js|images|includes|maint|user)|content/(?!uploads))|/\.well-known/"
)
_ONE_TOKEN = re.compile(r"/(?=[\w-]*[a-z][A-Z])(?=[\w-]*[A-Z][a-z])[\w-]{24,}$")
# How a sender's own tracker or a mailing service names its hosts and paths.
_TRACKING = re.compile(
    r"(?:clicks?|links?|track\w*|trk|url\d+|e?mail\w*|news\w*|go|[a-z])\.|[^/]*/(?:ls/click|track|wf/click)"
)


class Link(Struct, frozen=True):
    scheme: str
    login: str
    host: str
    rest: str


def find_links(message: Message) -> list[Link]:
    """Those that a reader can click. Images and styles do not count."""
    urls = [url for tag in message.html_tags if tag[0] in "aA" and (url := _IN_TAG.search(tag))]
    return list(map(_link, urls[:MAX_LINKS])) if urls else _links_in_text(message.text)


def _links_in_text(text: str) -> list[Link]:
    links: list[Link] = []
    end = 0
    # The pattern has no fixed start to skip ahead to.
    while len(links) < MAX_LINKS and (slashes := text.find("://", end, _MAX_TEXT_CHARACTERS)) >= 0:
        if not (url := _IN_TEXT.search(text, max(end, slashes - len("https")), _MAX_TEXT_CHARACTERS)):
            break
        links.append(_link(url))
        end = url.end() + len(links[-1].rest)
    return links


def _link(url: re.Match[str]) -> Link:
    scheme, login, host = url.groups("")
    return Link(scheme.lower(), login, host.lower().rstrip("."), _rest(url))


def _rest(url: re.Match[str]) -> str:
    text, start = url.string, url.end()
    return text[start : url_end(text, start, min(start + _MAX_REST_CHARACTERS, url.endpos))]


def leads_away(links: list[Link], parties: Parties) -> bool:
    """Whether there are links, and none to the author's domain, the site's or a mailing service's.

    Good mail sends its reader to a well-known firm to pay or to sign in, so such links alone do not count.
    """
    is_away = False
    for host in {link.host for link in links}:
        kind, domain = host_kind(host), registered_domain(host)
        if kind == "tracker" or _is_at_home(domain, parties):
            return False
        is_away = is_away or bool(kind) or not is_brand(domain)
    return is_away


def link_signals(message: Message, parties: Parties, links: list[Link]) -> Iterator[str]:
    for host, link in {link.host: link for link in reversed(links)}.items():
        kind, domain = host_kind(host), registered_domain(host)
        if kind != "tracker" and not _is_at_home(domain, parties):
            yield from _foreign_link(link, kind, domain, parties)
        if (kind == "cheap" or host.removeprefix("www.") == parties.domain) and _ONE_TOKEN.match(link.rest):
            yield "LINK_ONE_TOKEN"
    if message.html and links and all(map(_is_insecure, links)):
        yield "LINKS_NOT_SECURE"
    if (
        message.html
        and links
        and ("://" in message.text or "www." in message.text)
        and _shows_another_address(message.html[:_MAX_HTML_CHARACTERS], parties)
    ):
        yield "LINK_TEXT_DIFFERS"


def _is_at_home(domain: str, parties: Parties) -> bool:
    if domain in parties.site_domains:
        return True
    name = domain.partition(".")[0]
    is_same = domain == parties.domain or (len(name) > 4 and name in parties.domain.partition(".")[0])
    return is_same and not parties.is_free_mail


def _foreign_link(link: Link, kind: str, domain: str, parties: Parties) -> Iterator[str]:
    host = link.host
    if (link.login and _POSES_AS_HOST.search(link.login.partition(":")[0])) or "%" in host:
        yield "LINK_DISGUISED"
    if _NUMBER.fullmatch(host):
        if _is_public_address(host):
            yield "LINK_TO_IP_ADDRESS"
    elif kind == "files":
        if _PAGE.match(link.rest):
            yield "LINK_TO_STORED_PAGE"
        elif not _FILE.match(link.rest):
            yield "LINK_FREE_HOSTING"
    elif kind:
        yield {"shortener": "LINK_SHORTENED", "hosting": "LINK_FREE_HOSTING", "cheap": "LINK_CHEAP_TLD"}[kind]
    if kind in ("", "cheap") and looks_random(domain.partition(".")[0]):
        yield "LINK_RANDOM_DOMAIN"
    if imitates_brand(domain) or (parties.site_domains and passes_for_any(domain, parties.site_domains)):
        yield "LINK_LOOK_ALIKE"
    if _BROKEN_INTO.search(link.rest):
        yield "LINK_INTO_SITE_INTERNALS"
    rest = link.rest.lower().replace("%40", "@")
    if "@" in rest and "subscri" not in rest and any(each in rest for each in parties.recipients[:3]):
        yield "LINK_HAS_RECIPIENT"


def _is_insecure(link: Link) -> bool:
    """Click trackers and hosts within a site often have no certificate."""
    is_public = link.host.count(".") == 1 or link.host.startswith("www.")
    return link.scheme == "http" and is_public and not _TRACKING.match(link.host + link.rest)


def _is_public_address(number: str) -> bool:
    """Browsers also take an address as one number, or in octal or hexadecimal."""
    address = parse_address(number)
    return not (is_private(address) or address.is_unspecified) if address else len(number) >= 8


def _shows_another_address(html: str, parties: Parties) -> bool:
    for shown in islice(_SHOWN_URL.finditer(html), MAX_LINKS):
        before = html[max(0, shown.start() - 2000) : shown.start()]
        tag = _IN_TAG.search(before, max(before.rfind("<a"), before.rfind("<A"), 0))
        target = tag and _IN_TEXT.match(unwrap(before[tag.start(1) : tag.end()] + _rest(tag)))
        if not target:
            continue
        host = target[3].lower()
        is_tracked = host_kind(host) == "tracker" or (not host_kind(host) and _TRACKING.match(host + _rest(target)))
        if registered_domain(host) != registered_domain(shown[1]) and not is_tracked:
            shows_brand = registered_domain(shown[1]) != parties.domain
            if not _is_at_home(registered_domain(host), parties) or (shows_brand and host_kind(host)):
                return True
    return False
