"""Facts about a message that no single token shows, above all whether its parts agree on who sent it."""

import re
from collections.abc import Callable

from spamd.mail.mime import Part

MAX_PARTS = 20

_DOMAIN = re.compile(rb"@([\w.-]++)")
_NAME_WORD = re.compile(rb"[a-z]{3,}+")
_FIELDS_WITH_DOMAINS = b"reply-to message-id to sender list-unsubscribe dkim-signature".split()


def sender_traits(
    fields: dict[bytes, bytes], sender: bytes, links: list[bytes], text_names: Callable[[bytes], bool]
) -> list[bytes]:
    """`sender` is the decoded From field, in lower case like the `links`."""
    domains = _DOMAIN.findall(sender)
    if not domains:
        return []
    domain = _registered(domains[-1])
    brand, _, suffix = domain.partition(b".")
    name = sender.rpartition(b"<")[0]
    own_links = [domain in link for link in links]
    facts = {
        b"%s has sender's domain" % field: domain in fields[field].lower() if field in fields else None
        for field in _FIELDS_WITH_DOMAINS
    }
    facts[b"some links have sender's domain"] = any(own_links) if links else None
    facts[b"all links have sender's domain"] = all(own_links) if links else None
    facts[b"sender's name is in domain"] = any(word in domain for word in _NAME_WORD.findall(name)) if name else None
    facts[b"text names sender's domain"] = text_names(brand)
    answers = {True: b"yes", False: b"no", None: b"absent"}
    return [
        b"domain " + domain,
        b"suffix " + suffix,
        *(b"%s: %s" % (fact, answers[is_so]) for fact, is_so in facts.items()),
    ]


def attachment_traits(parts: list[Part]) -> list[bytes]:
    return [
        b"attachment %s .%s" % (part.media_type[:80], part.filename.lower().rpartition(b".")[2][:8])
        for part in parts[:MAX_PARTS]
        if part.filename or not part.media_type.startswith(b"text/")
    ]


def _registered(host: bytes) -> bytes:
    """example.com or example.co.uk. A rule of thumb will do, since the learner only needs it to be steady."""
    labels = host.split(b".")
    under_country = len(labels) > 2 and len(labels[-1]) == 2 and len(labels[-2]) <= 3
    return b".".join(labels[-3 if under_country else -2 :])
