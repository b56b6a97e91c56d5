"""The parts of a message that rules search: decoded, bounded, and with one value on each line."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from html import unescape
from itertools import islice

from spamd.loops.spelling import squeezed
from spamd.mail.addresses import authors
from spamd.mail.decoding import decode_words
from spamd.mail.headers import Field, values
from spamd.mail.links import unwrap
from spamd.mail.message import Message
from spamd.signals.attachments import file_names

MAX_TEXT_CHARACTERS = 100_000
MAX_HTML_CHARACTERS = 500_000
MAX_FIELD_BYTES = 4000
MAX_VALUES = 500
# Of each other part.
MAX_PART_CHARACTERS = 50_000

_INVISIBLE = re.compile("[\xad\u034f\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]")
# Normalizing takes quadratic time in a long run of accents.
_SHORT_RUN = re.compile(r"[^\n]{1,60}(?:\s|\Z)|[^\n]{1,60}")
# A search skips ahead to a first letter only if its cases are spelt out.
_URL = re.compile(r"""[hH](?i:ttps?)://[^\s"'<>]{1,2000}""")
_TARGET = re.compile(rf"""[hH](?i:ref)\s{{0,9}}=["'\s]{{0,9}}({_URL.pattern})""")


def searchable(texts: Iterable[str], most: int = MAX_PART_CHARACTERS) -> bytes | None:
    """None if there is no value, which is not the same as an empty one."""
    lines = []
    for value in islice(texts, MAX_VALUES):
        lines.append(squeezed(value if value.isascii() else _INVISIBLE.sub("", value), len(value)))
        if (most := most - len(value)) <= 0:
            break
    text = "\n".join(lines)
    if not unicodedata.is_normalized("NFC", text):
        text = _SHORT_RUN.sub(lambda run: unicodedata.normalize("NFC", run[0]), text)
    return text.encode(errors="replace") if lines else None


def message_part(part: str, message: Message, fields: list[Field]) -> bytes | None:
    """`fields` is the header as it arrived."""
    match part:
        case "subject":
            return searchable([message.subject])
        case "sender_name":
            return searchable(author.name for author in authors(message.fields).mailboxes)
        case "text":
            return searchable(_texts(message), 3 * MAX_TEXT_CHARACTERS)
        case "link":
            return searchable(_links(message))
        case "attachment":
            return searchable(file_names(message))
        case "header":
            return searchable(f"{name[:100].decode()}: {_decoded(value)}" for name, value in fields)
    found = values(fields, part.removesuffix(":").encode())
    return searchable(map(_decoded, found)) if found else None


def _decoded(value: bytes) -> str:
    return decode_words(value[:MAX_FIELD_BYTES])


def _texts(message: Message) -> Iterator[str]:
    """Of a long text both ends are read, since padding stands before or after a pitch."""
    half = MAX_TEXT_CHARACTERS // 2
    yield from [message.text] if len(message.text) <= 2 * half else [message.text[:half], message.text[-half:]]
    if message.other_text:
        yield message.other_text[:half]


def _links(message: Message) -> Iterator[str]:
    targets = (url[1] for url in _TARGET.finditer(message.html, 0, MAX_HTML_CHARACTERS))
    for url in dict.fromkeys(islice(targets, 10 * MAX_VALUES)):
        yield unwrap(unescape(url))
    for text in _texts(message):
        if "://" in text:
            yield from dict.fromkeys(_URL.findall(text))
