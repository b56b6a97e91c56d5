"""Reads the bytes of a message into what a mail reader would show. No input makes it fail, or take long."""

import heapq
import re

from msgspec import Struct

from spamd.mail.contents import Content, text_contents
from spamd.mail.decoding import decode_as_labelled, decode_text, decode_words
from spamd.mail.headers import Field, mbox_line_end, read_header, values
from spamd.mail.identity import message_key, senders_fields, untagged, without_site_tag
from spamd.mail.mime import Part, walk
from spamd.mail.text import Text, read_texts, shown_and_hidden
from spamd.mail.time_limit import finishes_within

MAX_SUBJECT_BYTES = 8 << 10
# CPU time. Reading is meant to be linear and within its budgets; this holds if it is not.
MAX_SECONDS = 0.6
# After that, so much of the largest parts that are left is taken as it stands.
MAX_UNREAD_BYTES = 64 << 10
MAX_UNREAD_PARTS = 16

_STRAY_LINE = re.compile(rb"([^\r\n]{0,998}+)\r?\n")


class Message(Struct, frozen=True):
    raw: bytes
    body_start: int
    all_fields: list[Field]
    # Without the fields that delivery and other filters add, so that a reported copy has the same ones.
    fields: list[Field]
    # Of `fields`, by name. Of two fields with one name, mail readers obey the first.
    first_values: dict[bytes, bytes]
    encoded_subject: bytes
    subject: str
    # What a reader is shown: the body, then the attachments, each part on its own lines. Links are unwrapped.
    text: str
    # All other text: the alternatives that are not shown, and hidden elements.
    other_text: str
    html: str
    html_tags: list[str]
    parts: list[Part]
    # Whether reading was stopped at MAX_SECONDS.
    timed_out: bool

    def key(self) -> bytes:
        subject = untagged(decode_words(self.encoded_subject, decode_as_labelled))
        return message_key(self.raw, self.body_start, self.first_values, subject)


def read_message(raw: bytes, subject_tag: str = "") -> Message:
    reader = _Reader(raw, subject_tag)
    timed_out = not finishes_within(MAX_SECONDS, reader.read)
    return reader.message(timed_out)


def read_without_body(raw: bytes) -> Message:
    """The fields alone, which take little memory while the message waits."""
    reader = _Reader(raw, "")
    reader.read_fields()
    return reader.message(timed_out=False)


class _Reader:
    """Keeps what it has read so far, since it may be stopped at any point."""

    def __init__(self, raw: bytes, subject_tag: str) -> None:
        self._raw, self._subject_tag = raw, subject_tag
        self._all_fields: list[Field] = []
        self._fields: list[Field] = []
        self._first_values: dict[bytes, bytes] = {}
        self._body_start = 0
        self._stray_line = self._encoded_subject = b""
        self._subject = ""
        self._parts: list[Part] = []
        self._contents: list[Content] = []
        self._texts: list[Text] = []
        self._shown = self._hidden = ""

    def read_fields(self) -> None:
        raw = self._raw
        self._all_fields, self._body_start = read_header(raw, mbox_line_end(raw))
        self._fields, self._first_values = senders_fields(self._all_fields)
        if not self._fields:
            self._stray_line, fields, self._body_start = _header_after_stray_line(raw, self._body_start)
            self._fields, self._first_values = senders_fields(fields)

    def read(self) -> None:
        raw = self._raw
        self.read_fields()
        subject = without_site_tag(b" ".join(values(self._fields, b"subject")), self._subject_tag)[:MAX_SUBJECT_BYTES]
        self._subject, self._encoded_subject = untagged(decode_words(subject)), subject
        # Each list grows as its generator runs.
        self._parts.extend(walk(raw, self._fields, self._body_start))
        self._contents.extend(text_contents(raw, self._parts))
        self._texts.extend(read_texts(self._contents))
        self._shown, self._hidden = shown_and_hidden(self._texts)

    def message(self, timed_out: bool) -> Message:
        texts, shown, hidden = self._texts, self._shown, self._hidden
        if timed_out:
            shown = "\n".join([*(text.shown for text in texts), *map(decode_text, self._unread())])
            hidden = "\n".join(text.hidden for text in texts)
        return Message(
            self._raw,
            self._body_start,
            self._all_fields,
            self._fields,
            self._first_values,
            self._encoded_subject,
            self._subject,
            f"{shown}\n{decode_text(self._stray_line)}" if self._stray_line else shown,
            hidden,
            "\n".join([text.html for text in texts if text.html]),
            [tag for text in texts for tag in text.tags],
            self._parts,
            timed_out,
        )

    def _unread(self) -> list[bytes]:
        """So that one slow part cannot hide the others."""
        if not self._contents:
            return [self._raw[self._body_start : self._body_start + MAX_UNREAD_BYTES]]
        done = {id(text.content) for text in self._texts}
        unread = [content for content in self._contents if id(content) not in done]
        left = heapq.nlargest(MAX_UNREAD_PARTS, unread, key=lambda content: content.size)
        return [content.decoded(0, MAX_UNREAD_BYTES // len(left)) for content in left]


def _header_after_stray_line(raw: bytes, start: int) -> tuple[bytes, list[Field], int]:
    """Exports and scripts put lines above a message. Mail readers skip one, where a server takes all for the body."""
    if line := _STRAY_LINE.match(raw, start):
        fields, body_start = read_header(raw, line.end())
        if values(fields, b"from") and len(fields) > 2:
            return line[1], fields, body_start
    return b"", [], start
