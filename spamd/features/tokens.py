"""Cuts a message into the tokens of each family."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from operator import add
from string import ascii_lowercase, ascii_uppercase, digits

from spamd.features.folding import fold_to_bytes
from spamd.features.traits import SenderTraits, attachment_traits
from spamd.features.vector import Family
from spamd.loops.tokens import named_words, single_spaced, word_start
from spamd.mail.decoding import decode_words
from spamd.mail.headers import Field
from spamd.mail.html import NOTED_TAGS
from spamd.mail.message import Message

MAX_WORDS = 1500
MAX_SHAPED_WORDS = 300
MAX_SHAPED_BYTES = 1500
MAX_FIELDS = 100
MAX_NAME_BYTES = 100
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

    def __init__(self, message: Message, *, as_spelt: bool = False, same_header_as: "Source | None" = None) -> None:
        """With `as_spelt`, words keep their digits, for showing to people. Every token stays in its place."""
        self.message = message
        self.spelling = None if as_spelt else _SKELETONS
        self.header: _Header = same_header_as.header if same_header_as else _Header(message)
        self.subject = fold_to_bytes(message.subject).strip()[:MAX_VALUE_BYTES]
        self.text = b"%s %s" % (self.subject, fold_to_bytes(message.text).lstrip())
        start = single_spaced(_first_words(self.text, MAX_SHAPED_WORDS))
        self.shapes = start[:MAX_SHAPED_BYTES].translate(_TEXT_SHAPES)
        links = dict.fromkeys(self.header.links + _LINK.findall(self.text, 0, MAX_SEARCHED_BYTES))
        self.links = [link.lower() for link in islice(links, MAX_LINKS)]

    def words(self, text: bytes) -> bytes:
        words = _first_words(text.translate(_WORD_SKELETONS if self.spelling else _WORD_BYTES), MAX_WORDS)
        if not _may_lack_spaces(text):
            return words
        return _first_words(_paired(single_spaced(words), 8 * MAX_WORDS), MAX_WORDS)

    def traits(self) -> list[bytes]:
        letters = self.text[:MAX_SEARCHED_BYTES].translate(_WORD_SKELETONS, b" ")
        sender = self.header.sender_traits
        of_text = sender.of_text(self.links, lambda name: name.translate(_WORD_SKELETONS, b"-") in letters)
        return sender.of_header + of_text + self.header.attachment_traits


class _Header:
    """And all else that a stretch of the text shares with the whole message: its tags and attachments."""

    def __init__(self, message: Message) -> None:
        self.fields = _unstuffed_fields(message)
        self.sender = fold_to_bytes(decode_words(message.first_values.get(b"from", b"")[: 2 * MAX_VALUE_BYTES])).lower()
        self.sender_traits = SenderTraits(message.first_values, self.sender)
        self.attachment_traits = attachment_traits(message.parts)
        tags = [tag[:MAX_VALUE_BYTES].encode(errors="replace") for tag in message.html_tags[:MAX_TAGS]]
        self.markup = b" ".join(tags[:NOTED_TAGS]).lower()
        self.links: list[bytes] = _LINK.findall(b" ".join(tags)) if tags else []


def _unstuffed_fields(message: Message) -> list[Field]:
    """Leaves out repeated and numbered fields, or all unusual ones, if there are enough to drown the others."""
    fields = message.fields
    if len(fields) > MAX_FIELDS:
        stems = {name: name.translate(None, b"0123456789") for name, _ in fields}
        sizes = Counter(stems.values())
        names = [name for name, stem in stems.items() if sizes[stem] < 10]
        if len(names) > MAX_FIELDS:
            names = [name for name in names if name in _USUAL_FIELDS]
        fields = [(name, message.first_values[name]) for name in names]
    return [
        (
            name[:MAX_NAME_BYTES],
            _CHARSET.sub(b"", value[:MAX_VALUE_BYTES]) if name == b"content-type" else value[:MAX_VALUE_BYTES],
        )
        for name, value in fields
        if name != b"subject"
    ]


def _usual_header(source: Source) -> bytes:
    return b"\n".join([name + b":" + value[:100] for name, value in source.header.fields if name in _USUAL_FIELDS])


# White space parts the tokens in these. Each two neighbours in the first are a token of Family.PAIR.
WORDS: dict[Family, Callable[[Source], bytes]] = {
    Family.WORD: lambda source: source.words(source.text),
    Family.SUBJECT_WORD: lambda source: source.words(source.subject),
    Family.WORD_SHAPE: lambda source: source.shapes,
    Family.HEADER_SHAPE: lambda source: named_words(source.header.fields, _FIELD_SHAPES),
    Family.MARKUP: lambda source: source.header.markup,
    Family.LINK_WORD: lambda source: b" ".join(source.links).translate(_WORD_BYTES),
}
# Each run of four bytes in these is a token.
GRAMS: dict[Family, Callable[[Source], bytes]] = {
    Family.SHAPE_GRAM: lambda source: source.shapes,
    Family.SUBJECT_GRAM: lambda source: b" %s " % source.subject.translate(source.spelling),
    Family.SENDER_GRAM: lambda source: source.header.sender,
    Family.HEADER_GRAM: _usual_header,
}


def spaced(text: str) -> bytes:
    """Folded, and with spaces between the words of every script."""
    folded = fold_to_bytes(text)
    return _paired(folded) if _may_lack_spaces(folded) else folded


def word_letters(text: bytes) -> bytes:
    """Byte for byte: the letters as word tokens spell them, and a space for all else."""
    return text.translate(_WORD_SKELETONS)


def _first_words(text: bytes, count: int) -> bytes:
    return text if len(text) <= 2 * count else text[: word_start(text, count)]


def _may_lack_spaces(text: bytes) -> bool:
    return not text.isascii() and any(lead in text for lead in _KANA_OR_HAN_LEAD_BYTES)


def _paired(text: bytes, most_characters: int | None = None) -> bytes:
    return re.sub(_KANA_OR_HAN, _character_pairs, text.decode(errors="ignore")[:most_characters]).encode()


def _character_pairs(run: re.Match[str]) -> str:
    """Chinese and Japanese put no spaces between words, and most of their words have two characters."""
    return f" {' '.join(map(add, run[0], run[0][1:])) or run[0]} "
