"""What mail stores and programs note about a message, each in its own way."""

import re
from collections.abc import Iterable
from enum import Flag, auto
from operator import itemgetter

from spamd.mail.headers import Field


class Flags(Flag):
    NONE = 0
    DELETED = auto()
    DRAFT = auto()
    JUNK = auto()
    # Thunderbird's and Apple Mail's classifiers set this by themselves, so it only cancels JUNK.
    NOT_JUNK = auto()
    # Answered or starred: a person has vouched for it.
    VOUCHED = auto()


_IMAP = {
    "\\deleted": Flags.DELETED,
    "\\draft": Flags.DRAFT,
    "junk": Flags.JUNK,
    **dict.fromkeys(("notjunk", "nonjunk"), Flags.NOT_JUNK),
    **dict.fromkeys(("\\answered", "\\flagged"), Flags.VOUCHED),
}
_MAILDIR = {"T": "\\Deleted", "D": "\\Draft", "R": "\\Answered", "F": "\\Flagged"}
_X_STATUS = {"D": "\\Deleted", "T": "\\Draft", "A": "\\Answered", "F": "\\Flagged"}
# The bits of fields that hold a hexadecimal number.
_BITS = {
    b"x-mozilla-status": {0x8: Flags.DELETED, 0x2 | 0x4: Flags.VOUCHED},
    b"x-mozilla-status2": {0x200000: Flags.DELETED},
    b"x-evolution": {0x2: Flags.DELETED, 0x4: Flags.DRAFT, 0x80: Flags.JUNK, 0x1 | 0x8: Flags.VOUCHED},
}
_KEYWORDS = b"x-keywords", b"x-mozilla-keys"
_NOTES = frozenset((b"x-status", *_KEYWORDS, *_BITS))
_EMLX_BITS = {
    1 << 1: Flags.DELETED,
    1 << 6: Flags.DRAFT,
    1 << 24: Flags.JUNK,
    1 << 25: Flags.NOT_JUNK,
    1 << 2 | 1 << 4: Flags.VOUCHED,
}
_HEX = re.compile(rb"(?:\w+-)?([0-9A-Fa-f]{1,8})\b")
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")


def from_imap(names: Iterable[str]) -> Flags:
    """System flags and keywords."""
    flags = Flags.NONE
    for name in names:
        flags |= _IMAP.get(name.lower().lstrip("$"), Flags.NONE)
    return flags


def from_maildir(letters: str, keywords: dict[str, str]) -> Flags:
    return from_imap(_MAILDIR.get(letter) or keywords.get(letter, "") for letter in letters)


def from_mbox(fields: list[Field]) -> Flags:
    if _NOTES.isdisjoint(map(itemgetter(0), fields)):
        return Flags.NONE
    first = dict(reversed(fields))  # the store's own stand above any that a sender wrote
    words = b" ".join(first.get(name, b"") for name in _KEYWORDS).decode("latin-1")
    letters = first.get(b"x-status", b"").decode("latin-1").strip()
    flags = from_imap(words.replace(",", " ").split())
    if set(letters) <= set(_X_STATUS):
        flags |= from_imap(map(_X_STATUS.__getitem__, letters))
    for name, bits in _BITS.items():
        if number := _HEX.match(first.get(name, b"")):
            flags |= _from_bits(int(number[1], 16), bits)
    return flags


def from_emlx(property_list: bytes) -> Flags:
    number = _EMLX_FLAGS.search(property_list)
    return _from_bits(int(number[1]), _EMLX_BITS) if number else Flags.NONE


def _from_bits(number: int, bits: dict[int, Flags]) -> Flags:
    return Flags(sum(flag.value for mask, flag in bits.items() if number & mask))
