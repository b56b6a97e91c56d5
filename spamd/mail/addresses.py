"""Reads address lists (RFC 5322 3.4) in one pass, as leniently as mail readers do. No input makes it fail.

email.utils recurses on nested comments and groups, and its answers differ between releases of Python.
"""

from functools import lru_cache

from msgspec import Struct

from spamd.loops import structured
from spamd.mail.decoding import decode_text, decode_words
from spamd.mail.domains import ascii_domain
from spamd.mail.headers import Field, values
from spamd.mail.structured import MAX_FIELD_BYTES, tokens

# In one field, and in all From fields together.
MAX_ADDRESSES = 200
# If From is not all ASCII, since Punycode is slow.
MAX_UNICODE_ADDRESSES = 20

_SPECIALS = b"<>,;:@"
# Readers do not show these.
_BLANKS = "".join(map(chr, range(0x21))) + "\x7f\xa0\u3000"
_MAX_FROM_FIELDS = 100
_MAX_NAME_BYTES = 1000
_MAX_DECODED_BYTES = 8 << 10
# Several steps ask about one message, and the same senders, lists and recipients come again and again.
_REMEMBERED_FIELDS, _MAX_REMEMBERED_BYTES = 2048, 200


class NamedAddress(Struct, frozen=True):
    # Decoded. Anyone can write anything here.
    name: str
    # In lower case, without quotes, and with its domain in ASCII.
    address: str

    @property
    def domain(self) -> str:
        return domain_of(self.address)


class Authors(Struct, frozen=True):
    # Every address that some mail reader may show as the sender.
    mailboxes: list[NamedAddress]
    # The author, if there is just one and every reader agrees on it. Only this one may earn credit.
    sole: NamedAddress | None


def parse_addresses(value: bytes) -> list[NamedAddress]:
    """The mailboxes in the undecoded value of a field such as To, with those in groups."""
    return _mailboxes(tokens(value, _SPECIALS)[0], MAX_ADDRESSES)


def bare_addresses(value: bytes) -> tuple[str, ...]:
    """For those who need no names, which are slow to decode."""
    return (_remembered_addresses if len(value) <= _MAX_REMEMBERED_BYTES else _addresses)(value)


def _addresses(value: bytes) -> tuple[str, ...]:
    return tuple([address for _, address in structured.mailboxes(tokens(value, _SPECIALS)[0], MAX_ADDRESSES, _spelt)])


def domain_of(address: str) -> str:
    return address.rpartition("@")[2]


def authors(fields: list[Field]) -> Authors:
    from_values = tuple(values(fields, b"from"))
    is_usual = len(from_values) == 1 and len(from_values[0]) <= _MAX_REMEMBERED_BYTES
    return (_remembered_authors if is_usual else _authors)(from_values)


def _authors(from_values: tuple[bytes, ...]) -> Authors:
    found: list[NamedAddress] = []
    is_plain, bytes_left = len(from_values) == 1, MAX_FIELD_BYTES
    most = MAX_ADDRESSES if all(map(bytes.isascii, from_values)) else MAX_UNICODE_ADDRESSES
    for value in from_values[: min(most, _MAX_FROM_FIELDS)]:
        words, is_well_formed = tokens(value[:bytes_left], _SPECIALS)
        mailboxes = _mailboxes(words, max(1, most - len(found)))
        if not mailboxes or any("=?" in mailbox.address for mailbox in mailboxes):
            # RFC 2047 5 forbids encoding an address, but readers show it all the same.
            decoded = parse_addresses(
                decode_words(value[: _MAX_DECODED_BYTES // len(from_values)]).replace('"', "").encode()
            )
            mailboxes += decoded[: max(1, most - len(found))]
            is_plain = False
        found += mailboxes
        is_plain &= is_well_formed and words.count(b"<") == words.count(b">") <= 1 and b":" not in words
        # Readers differ on which address in `a@x <b@y>` is the author's.
        is_plain &= words.count(b"@") == 1 or _names_itself(words)
        if (bytes_left := bytes_left - len(value) - 1) <= 0:
            return Authors(found, None)
    return Authors(found, found[0] if is_plain and len(found) == 1 else None)


_remembered_authors = lru_cache(_REMEMBERED_FIELDS)(_authors)
_remembered_addresses = lru_cache(_REMEMBERED_FIELDS)(_addresses)


def _names_itself(words: list[bytes]) -> bool:
    """`ann@example.org <ann@example.org>`, as scripts write it."""
    return len(words) == 8 and words[3] == b"<" and b"".join(words[:3]).lower() == b"".join(words[4:7]).lower()


def _mailboxes(words: list[bytes], most: int) -> list[NamedAddress]:
    return [
        NamedAddress(decode_words(name[:_MAX_NAME_BYTES]) if name else "", address)
        for name, address in structured.mailboxes(words, most, _spelt)
    ]


def _spelt(address: bytes) -> str:
    local, _, domain = decode_text(address).rpartition("@")
    domain = domain.rstrip(_BLANKS)
    return domain and f"{local.lower()}@{ascii_domain(domain)}"
