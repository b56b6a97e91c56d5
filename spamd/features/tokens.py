"""Cuts a message into the tokens of each family. Hidden text gives none."""

import re
from itertools import islice
from operator import add
from string import ascii_lowercase, ascii_uppercase, digits

from msgspec import Struct

from spamd.features.folding import fold
from spamd.features.traits import attachment_traits, sender_traits
from spamd.features.vector import Family
from spamd.mail.decoding import decode_words
from spamd.mail.headers import Field
from spamd.mail.message import Message

MAX_WORDS = 1500
MAX_SHAPE_BYTES = 1500
MAX_FIELDS = 100
MAX_VALUE_BYTES = 200
MAX_TAGS = 60
MAX_LINKS = 20

_USUAL_FIELDS = frozenset(
    b"""from to cc reply-to sender message-id date in-reply-to references content-type content-transfer-encoding
    mime-version x-mailer user-agent x-priority precedence list-id list-unsubscribe""".split()
)
_WORD_BYTES = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in b"$'" else 32 for byte in range(256)).lower()
# Digits that stand in for letters become those letters, and l becomes i since 1 and I stand in for both.
_WORD_SKELETONS = _WORD_BYTES.translate(bytes.maketrans(b"0134578l", b"oieastbi"))
_LETTERS = (ascii_uppercase + ascii_lowercase + digits).encode()
_FIELD_SHAPES = bytes.maketrans(_LETTERS, b"A" * 26 + b"a" * 26 + b"0" * 10)
_TEXT_SHAPES = _FIELD_SHAPES.replace(b"0", b"a")
_LINK = re.compile(rb"://([^\s\"'<>]{1,100}+)")
# Compiled on first use: large ranges take milliseconds.
_KANA_OR_HAN = "[^\0-\u3040\u3100-\u33ff\ua000-\U0010ffff]++"
_KANA_OR_HAN_LEAD_BYTES = bytes(range(0xE3, 0xEA))


class Tokens(Struct, frozen=True):
    lists: dict[Family, list[bytes]]
    # Each run of four bytes in these is a token.
    grams: dict[Family, bytes]


def read_tokens(message: Message, *, as_spelt: bool = False) -> Tokens:
    """With `as_spelt`, words keep their digits, for showing to people. Every token stays in its place."""
    spelling = _WORD_BYTES if as_spelt else _WORD_SKELETONS
    fields = _readable_fields(message.fields)
    values = dict(reversed(fields))
    short = [(name + b":", value[:MAX_VALUE_BYTES]) for name, value in fields if name != b"subject"]
    sender = _folded(decode_words(values.get(b"from", b"")[: 2 * MAX_VALUE_BYTES])).lower()
    subject = _folded(message.subject)[:MAX_VALUE_BYTES]
    text = b"%s %s" % (subject, _folded(message.text))
    words = _words(text, spelling)
    shapes = b" ".join(text.split(None, MAX_SHAPE_BYTES // 4)[: MAX_SHAPE_BYTES // 4])[:MAX_SHAPE_BYTES].translate(
        _TEXT_SHAPES
    )
    markup = " ".join([tag[:MAX_VALUE_BYTES] for tag in islice(dict.fromkeys(message.html_tags), MAX_TAGS)]).encode(
        errors="replace"
    )
    links = list(
        dict.fromkeys([link[1].lower() for link in islice(_LINK.finditer(markup + b" " + text), 2 * MAX_LINKS)])
    )[:MAX_LINKS]
    lists = {
        Family.WORD: words,
        Family.SUBJECT_WORD: _words(subject, spelling),
        Family.WORD_SHAPE: list(dict.fromkeys(shapes.split())),
        Family.HEADER_SHAPE: [name + word for name, value in short for word in value.translate(_FIELD_SHAPES).split()],
        Family.MARKUP: list(dict.fromkeys(markup.split())),
        Family.LINK_WORD: b" ".join(links).translate(_WORD_BYTES).split(),
        Family.TRAIT: sender_traits(values, sender, links, text[:20000].lower().replace(b" ", b""))
        + attachment_traits(message.parts),
    }
    grams = {
        Family.HEADER_GRAM: b"\n".join([name + value[:100] for name, value in short if name[:-1] in _USUAL_FIELDS]),
        Family.SUBJECT_GRAM: b" %s " % subject,
        Family.SENDER_GRAM: sender,
        Family.SHAPE_GRAM: shapes,
    }
    return Tokens(lists, grams)


def _readable_fields(fields: list[Field]) -> list[Field]:
    """Of a header that is stuffed with fields, only the usual ones, so that the stuffing cannot drown them."""
    if len(fields) <= MAX_FIELDS:
        return fields
    return [field for field in dict(reversed(fields)).items() if field[0] in _USUAL_FIELDS][::-1]


def _folded(text: str) -> bytes:
    return fold(text).encode()


def _words(text: bytes, spelling: bytes) -> list[bytes]:
    words = text.translate(spelling).split(None, MAX_WORDS)[:MAX_WORDS]
    if text.isascii() or not any(lead in text for lead in _KANA_OR_HAN_LEAD_BYTES):
        return words
    start = b" ".join(words).decode(errors="ignore")[: 8 * MAX_WORDS]
    return re.sub(_KANA_OR_HAN, _character_pairs, start).encode().split(None, MAX_WORDS)[:MAX_WORDS]


def _character_pairs(run: re.Match[str]) -> str:
    """Chinese and Japanese put no spaces between words, and most of their words have two characters."""
    return f" {' '.join(map(add, run[0], run[0][1:])) or run[0]} "
