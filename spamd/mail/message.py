"""Reads the bytes of a message into what a mail reader would show. No input makes it fail."""

import re
from itertools import islice

from msgspec import Struct

from spamd.mail.decoding import decode_text, decode_transfer, decode_words
from spamd.mail.headers import Field, mbox_line_end, read_header, values
from spamd.mail.html import MAX_TAGS, read_html
from spamd.mail.identity import message_key, senders_fields, untagged, without_site_tag
from spamd.mail.mime import Part, walk

# Encoded bytes of text read from one message. A part that does not fit is read at both ends.
MAX_TEXT_BYTES = 1 << 20
MAX_SUBJECT_BYTES = 8 << 10
# If both ends are mere padding, this many times as much is skimmed for words.
SKIM_FACTOR = 12

_STRAY_LINE = re.compile(rb"([^\r\n]{0,998}+)\r?\n")
_FEW_WORDS = 500
_NEXT_WORD = rb"(?:\s++|&nbsp;|<!--(?s:.*?)(?:-->|\Z)|<[^>]*+>?)*+([^<\s]{0,100}+)"


class Message(Struct, frozen=True):
    raw: bytes
    body_start: int
    all_fields: list[Field]
    # Without the fields that delivery and other filters add, so that a reported copy has the same ones.
    fields: list[Field]
    subject: str
    text: str
    # Text that an HTML reader does not show: hidden elements, and the plain twin of an HTML part.
    hidden_text: str
    html: str
    html_tags: list[str]
    parts: list[Part]

    def key(self) -> bytes:
        return message_key(self.raw, self.body_start, self.fields, self.subject)


def read_message(raw: bytes, subject_tag: str = "") -> Message:
    all_fields, body_start = read_header(raw, mbox_line_end(raw))
    fields, stray_line = senders_fields(all_fields), b""
    if not fields:
        stray_line, fields, body_start = _header_after_stray_line(raw, body_start)
    parts = list(walk(raw, fields, body_start))
    readable = [part for part in parts if part.media_type.startswith((b"text/", b"message/"))]
    shown_as_html = {part.alternative for part in readable if part.media_type == b"text/html"} - {0}
    shown, hidden, html, tags = [], [], [], []
    allowed = list(zip(readable, _allowances(readable), strict=True))
    html_bytes = 1 + sum(allowance for part, allowance in allowed if part.media_type == b"text/html")
    for part, allowance in allowed:
        text = _text_of(raw, part, allowance)
        if part.media_type == b"text/html":
            page = read_html(text, 1 + MAX_TAGS * allowance // html_bytes)
            shown.append(page.shown)
            hidden.append(page.hidden)
            html.append(text)
            tags += page.tags
        else:
            (hidden if part.alternative in shown_as_html else shown).append(text)
    if stray_line:
        shown.append(decode_text(stray_line))
    encoded_subject = without_site_tag(b" ".join(values(fields, b"subject")), subject_tag)
    subject = untagged(decode_words(encoded_subject[:MAX_SUBJECT_BYTES]))
    return Message(
        raw, body_start, all_fields, fields, subject, "\n".join(shown), "\n".join(hidden), "\n".join(html), tags, parts
    )


def _header_after_stray_line(raw: bytes, start: int) -> tuple[bytes, list[Field], int]:
    """Exports and scripts put lines above a message. Mail readers skip one, where a server takes all for the body."""
    if line := _STRAY_LINE.match(raw, start):
        fields, body_start = read_header(raw, line.end())
        if values(fields, b"from") and len(fields) > 2:
            return line[1], senders_fields(fields), body_start
    return b"", [], start


def _allowances(parts: list[Part]) -> list[int]:
    """Shares MAX_TEXT_BYTES fairly, so that neither one huge part nor many small ones crowd out another."""
    sizes = [part.end - part.start for part in parts]
    left = MAX_TEXT_BYTES
    for rank, size in enumerate(sorted(sizes)):
        share = left // (len(sizes) - rank)
        if size > share:
            return [min(size, share) for size in sizes]
        left -= size
    return sizes


def _text_of(raw: bytes, part: Part, allowance: int) -> str:
    def decoded(start: int, end: int) -> bytes:
        return decode_transfer(raw[start : min(end, part.end)].replace(b"\r", b""), part.encoding)

    if part.end - part.start <= allowance:
        data = decoded(part.start, part.end)
    else:
        head = decoded(part.start, part.start + allowance // 2)
        if allowance > MAX_TEXT_BYTES // 50 and len(_first_words(head, _FEW_WORDS)) < _FEW_WORDS:
            head = b" ".join(_first_words(decoded(part.start, part.start + SKIM_FACTOR * allowance), 4 * _FEW_WORDS))
        tail = part.end - allowance // 2
        line_start = raw.find(b"\n", tail, min(tail + 100, part.end))  # base64 decodes only from the start of a line
        data = head + b"\n" + decoded(max(tail, line_start), part.end)
    return decode_text(data, part.charset).replace("\r", "").rstrip()


def _first_words(data: bytes, count: int) -> list[bytes]:
    """Outside any markup."""
    return [found[1] for found in islice(re.finditer(_NEXT_WORD, data), count) if found[1]]
