"""Cuts a message into the tokens of each family."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from operator import add
from string import ascii_lowercase, ascii_uppercase, digits

from spamd.features.folding import fold
from spamd.features.traits import SenderTraits, attachment_traits
from spamd.features.vector import Family
from spamd.mail.decoding import decode_words
from spamd.mail.headers import Field
from spamd.mail.html import NOTED_TAGS
from spamd.mail.message import Message

MAX_WORDS = 1500
MAX_SHAPED_WORDS = 300
MAX_SHAPED_BYTES = 1500
MAX_FIELDS = 100
MAX_VALUE_BYTES = 200
MAX_TAGS = 60
MAX_LINKS = 20
# How much of the text is searched for links and for the sender's name.
MAX_SEARCHED_BYTES = 20_000

_USUAL_FIELDS = frozenset(
    b"""from to cc reply-to sender message-id date in-reply-to references content-type content-transfer-encoding
    mime-version x-mailer user-agent x-priority precedence list-id list-unsubscribe""".split()
)
_WORD_BYTES = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in b"$'" else 32 for byte in range(256)).lower()
# Digits that stand in for letters become those letters, and l becomes i since 1 and I stand in for both.
_SKELETONS = bytes.maketrans(b"0134578l", b"oieastbi")
_WORD_SKELETONS = _WORD_BYTES.translate(_SKELETONS)
_FIELD_SHAPES = bytes.maketrans(
    (ascii_uppercase + ascii_lowercase + digits).encode(), b"A" * 26 + b"a" * 26 + b"0" * 10
)
_TEXT_SHAPES = _FIELD_SHAPES.replace(b"0", b"a")
# A sender can change it at will, and the text shows the script anyway.
_CHARSET = re.compile(rb"(?i);?\s*+charset=[^;]*+")
_LINK = re.compile(rb"://([^\s\"'<>]{1,100}+)")
# Compiled on first use, since large ranges take milliseconds.
_KANA_OR_HAN = "[\u3041-\u30ff\u3400-\u9fff]++"
_KANA_OR_HAN_LEAD_BYTES = bytes(range(0xE3, 0xEA))


class Source:
    """The pieces of a message that the families are cut from, folded and bounded."""

    def __init__(self, message: Message, *, as_spelt: bool = False) -> None:
        """With `as_spelt`, words keep their digits, for showing to people. Every token stays in its place."""
        self._message = message
        self.spelling = None if as_spelt else _SKELETONS
        self._first_values = dict(reversed(message.fields))
        self.fields = self._unstuffed_fields()
        self.sender = _folded(decode_words(self._first_values.get(b"from", b"")[: 2 * MAX_VALUE_BYTES])).lower()
        self.subject = _folded(message.subject).strip()[:MAX_VALUE_BYTES]
        self.text = b"%s %s" % (self.subject, _folded(message.text).lstrip())
        start = b" ".join(self.text.split(None, MAX_SHAPED_WORDS)[:MAX_SHAPED_WORDS])
        self.shapes = start[:MAX_SHAPED_BYTES].translate(_TEXT_SHAPES)
        tags = [tag[:MAX_VALUE_BYTES].encode(errors="replace") for tag in message.html_tags[:MAX_TAGS]]
        self.markup = b" ".join(tags[:NOTED_TAGS]).lower()
        links = _LINK.findall(b" ".join([*tags, self.text[:MAX_SEARCHED_BYTES]]))
        self.links = [link.lower() for link in islice(dict.fromkeys(links), MAX_LINKS)]

    def words(self, text: bytes) -> list[bytes]:
        words = text.translate(_WORD_SKELETONS if self.spelling else _WORD_BYTES).split(None, MAX_WORDS)[:MAX_WORDS]
        if not _may_lack_spaces(text):
            return words
        return _paired(b" ".join(words), 8 * MAX_WORDS).split(None, MAX_WORDS)[:MAX_WORDS]

    def traits(self) -> list[bytes]:
        letters = self.text[:MAX_SEARCHED_BYTES].translate(_WORD_SKELETONS, b" ")
        sender = SenderTraits(self._first_values, self.sender)
        of_text = sender.of_text(self.links, lambda name: name.translate(_WORD_SKELETONS, b"-") in letters)
        return sender.of_header + of_text + attachment_traits(self._message.parts)

    def _unstuffed_fields(self) -> list[Field]:
        """Leaves out repeated and numbered fields, or all unusual ones, if there are enough to drown the others."""
        fields = self._message.fields
        if len(fields) > MAX_FIELDS:
            stems = {name: name.translate(None, b"0123456789") for name, _ in fields}
            sizes = Counter(stems.values())
            names = [name for name, stem in stems.items() if sizes[stem] < 10]
            if len(names) > MAX_FIELDS:
                names = [name for name in names if name in _USUAL_FIELDS]
            fields = [(name, self._first_values[name]) for name in names]
        return [
            (name, _CHARSET.sub(b"", value[:MAX_VALUE_BYTES]) if name == b"content-type" else value[:MAX_VALUE_BYTES])
            for name, value in fields
            if name != b"subject"
        ]


def _header_shapes(source: Source) -> list[bytes]:
    return [name + b":" + word for name, value in source.fields for word in value.translate(_FIELD_SHAPES).split()]


def _usual_header(source: Source) -> bytes:
    return b"\n".join([name + b":" + value[:100] for name, value in source.fields if name in _USUAL_FIELDS])


# The words come first, since the pairs are made from their hashes.
LISTS: dict[Family, Callable[[Source], list[bytes]]] = {
    Family.WORD: lambda source: source.words(source.text),
    Family.SUBJECT_WORD: lambda source: source.words(source.subject),
    Family.WORD_SHAPE: lambda source: list(dict.fromkeys(source.shapes.split())),
    Family.HEADER_SHAPE: _header_shapes,
    Family.MARKUP: lambda source: list(dict.fromkeys(source.markup.split())),
    Family.LINK_WORD: lambda source: b" ".join(source.links).translate(_WORD_BYTES).split(),
    Family.TRAIT: Source.traits,
}
# Each run of four bytes in these is a token.
GRAMS: dict[Family, Callable[[Source], bytes]] = {
    Family.SHAPE_GRAM: lambda source: source.shapes,
    Family.SUBJECT_GRAM: lambda source: b" %s " % source.subject.translate(source.spelling),
    Family.SENDER_GRAM: lambda source: source.sender,
    Family.HEADER_GRAM: _usual_header,
}


def spaced(text: str) -> bytes:
    """Folded, and with spaces between the words of every script."""
    folded = _folded(text)
    return _paired(folded) if _may_lack_spaces(folded) else folded


def word_letters(text: bytes) -> bytes:
    """Byte for byte: the letters as word tokens spell them, and a space for all else."""
    return text.translate(_WORD_SKELETONS)


def _folded(text: str) -> bytes:
    return fold(text).encode()


def _may_lack_spaces(text: bytes) -> bool:
    return not text.isascii() and any(lead in text for lead in _KANA_OR_HAN_LEAD_BYTES)


def _paired(text: bytes, most_characters: int | None = None) -> bytes:
    return re.sub(_KANA_OR_HAN, _character_pairs, text.decode(errors="ignore")[:most_characters]).encode()


def _character_pairs(run: re.Match[str]) -> str:
    """Chinese and Japanese put no spaces between words, and most of their words have two characters."""
    return f" {' '.join(map(add, run[0], run[0][1:])) or run[0]} "
