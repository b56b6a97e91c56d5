"""Facts about a message that no single token shows, above all whether its parts agree on who sent it."""

import re
from collections.abc import Callable

from spamd.mail.addresses import authors, bare_addresses, domain_of
from spamd.mail.domains import registered_domain
from spamd.mail.mime import Part

MAX_PARTS = 20

_MAX_FIELD_BYTES = 2000
_NAME_WORD = re.compile(rb"[a-z]{3,}+")
# Browsers read a backslash as a slash, and what stands before an @ as a login.
_LINK_HOST = re.compile(rb"(?:[^/?#\\]*@)?([\w.\x80-\xff-]*+)")
_AFTER_AT = re.compile(rb"@([\w.\x80-\xff-]++)")
_ANSWERS = {True: b"yes", False: b"no", None: b"absent"}


def _fact(words: bytes) -> dict[bool | None, bytes]:
    """Its token for each answer."""
    return {is_so: b"%s: %s" % (words, answer) for is_so, answer in _ANSWERS.items()}


# How each field names its hosts. A semicolon is put before the value, so that a search can skip ahead to one.
_HOST_PATTERNS = {
    b"message-id": _AFTER_AT,
    b"to": _AFTER_AT,
    b"list-unsubscribe": re.compile(rb"(?:://(?:[^/?#\\\s>]*@)?|mailto:[^@\s>:]*+@)([\w.-]++)"),
    b"dkim-signature": re.compile(rb";\s*+d\s*+=\s*+([\w.-]++)"),
}
_ADDRESS_FIELDS = b"reply-to", b"sender"
_FIELD_FACTS = {field: _fact(b"%s has sender's domain" % field) for field in (*_HOST_PATTERNS, *_ADDRESS_FIELDS)}
_SOME_LINKS, _ALL_LINKS = _fact(b"some links have sender's domain"), _fact(b"all links have sender's domain")
_NAME_IN_DOMAIN, _TEXT_NAMES = _fact(b"sender's name is in domain"), _fact(b"text names sender's domain")


class SenderTraits:
    """Reads the header once, for the whole message and for each stretch of its text."""

    def __init__(self, fields: dict[bytes, bytes], sender: bytes) -> None:
        """`sender` is the decoded From field, in lower case."""
        self.of_header: list[bytes] = []
        mailboxes = authors([(b"from", fields.get(b"from", b"")[:_MAX_FIELD_BYTES])]).mailboxes
        if not mailboxes:
            return
        self._registered = registered_domain(mailboxes[-1].domain)
        self._domain = domain = self._registered.encode()
        self._brand, _, suffix = domain.partition(b".")
        self.of_header += b"domain " + domain, b"suffix " + suffix
        for field, fact in _FIELD_FACTS.items():
            self.of_header.append(
                fact[self._is_named(field, fields[field][:_MAX_FIELD_BYTES]) if field in fields else None]
            )
        name = sender.rpartition(b"<")[0]
        self.of_header.append(
            _NAME_IN_DOMAIN[any(word in domain for word in _NAME_WORD.findall(name)) if name else None]
        )

    def of_text(self, links: list[bytes], text_names: Callable[[bytes], bool]) -> list[bytes]:
        """The `links` are in lower case, and lack their scheme."""
        if not self.of_header:
            return []
        own = [
            bool(self._may_be_in(link) and (host := _LINK_HOST.match(link)) and self._is_own(host[1])) for link in links
        ]
        return [
            _SOME_LINKS[any(own) if links else None],
            _ALL_LINKS[all(own) if links else None],
            _TEXT_NAMES[text_names(self._brand)],
        ]

    def _is_named(self, field: bytes, value: bytes) -> bool:
        if field in _ADDRESS_FIELDS:
            return self._registered in map(registered_domain, map(domain_of, bare_addresses(value)))
        value = b";" + value.lower()
        return self._may_be_in(value) and any(map(self._is_own, _HOST_PATTERNS[field].findall(value)))

    def _may_be_in(self, text: bytes) -> bool:
        # For bytes, `in` takes twice as long.
        return text.find(self._domain) >= 0 or not text.isascii()

    def _is_own(self, host: bytes) -> bool:
        return self._may_be_in(host) and registered_domain(host.decode(errors="replace")) == self._registered


def attachment_traits(parts: list[Part]) -> list[bytes]:
    return [
        b"attachment %s .%s" % (part.media_type[:80], part.filename.lower().rpartition(b".")[2][:8])
        for part in parts[:MAX_PARTS]
        if part.filename or not part.media_type.startswith(b"text/")
    ]
