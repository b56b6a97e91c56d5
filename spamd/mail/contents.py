"""Finds the parts of a message that hold text, also inside encoded and signed ones. No input makes it fail."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice

from msgspec import Struct

from spamd.mail.decoding import decode_transfer, decode_words
from spamd.mail.headers import mbox_line_end, read_header
from spamd.mail.mime import ENCLOSED, Branches, Part, walk
from spamd.mail.smime import signed_content

# Encoded bytes of the messages that are unpacked from one message. Those inside them get half as many, and so on.
MAX_UNPACKED_BYTES = 4 << 20
MAX_UNPACKED_DEPTH = 8
# At each depth: the messages that are unpacked, and the parts that are taken from them.
MAX_UNPACKED_MESSAGES = 100
MAX_UNPACKED_PARTS = 2000
# So many attachments of another declared type are looked into.
MAX_SNIFFED_PARTS = 200
# Further pages and invitations are read as plain text, which costs far less for each.
MAX_MARKUP_PARTS = 1000

_SNIFFED_BYTES = 1024
_MAX_NAME_BYTES = 1024
# Much as in the WHATWG's MIME Sniffing Standard, 7.1. NUL bytes are taken out first, for UTF-16.
_STARTS_AS_HTML = re.compile(
    rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*+(?:<\?xml[^>]*+>\s*+)?<(?:!--|(?:!doctype\s++(?:html|svg)|html|head|body|"
    rb"meta|title|style|script|iframe|form|table|center|div|span|font|img|svg|h1|br|[abp])[\s/>])",
    re.IGNORECASE,
)


class Format(Enum):
    PLAIN = auto()
    HTML = auto()
    CALENDAR = auto()
    MESSAGE = auto()
    SIGNED = auto()


# Python 3.11 takes long to find a member through its class.
PLAIN, HTML, CALENDAR, MESSAGE, SIGNED = Format


def _table(formats: dict[Format, bytes]) -> dict[bytes, Format]:
    return {name: each for each, names in formats.items() for name in names.split()}


_BY_MEDIA_TYPE = _table(
    {
        HTML: b"text/html text/x-amp-html application/xhtml+xml image/svg+xml",
        CALENDAR: b"text/calendar text/x-vcalendar application/ics",
        MESSAGE: b" ".join(ENCLOSED),
        SIGNED: b"application/pkcs7-mime application/x-pkcs7-mime",
    }
)
_BY_EXTENSION = _table(
    {
        PLAIN: b"txt",
        HTML: b"htm html shtm shtml xht xhtml hta svg",
        CALENDAR: b"ics ical vcs",
        MESSAGE: b"eml mht mhtml",
        SIGNED: b"p7m",
    }
)


class Content(Struct, frozen=True):
    """A part with text, and its place in the whole message."""

    format: Format
    # The message, or the unpacked message, that the part lies in.
    raw: bytes
    part: Part
    is_attachment: bool
    branches: Branches

    @property
    def size(self) -> int:
        return self.part.end - self.part.start

    def decoded(self, start: int, end: int) -> bytes:
        """Between two offsets in the part, without its transfer encoding."""
        part = self.part
        data = self.raw[part.start + start : min(part.start + end, part.end)]
        return decode_transfer(data if part.encoding == b"base64" else data.replace(b"\r", b""), part.encoding)


def text_contents(raw: bytes, parts: list[Part]) -> Iterator[Content]:
    """Those of the message itself, and then those of each depth of unpacking."""
    level = [Content(PLAIN, raw, part, part.is_attachment, part.branches) for part in parts]
    for depth in range(MAX_UNPACKED_DEPTH):
        packed = []
        for content in _with_formats(level):
            if content.format in (MESSAGE, SIGNED):
                packed.append(content)
            else:
                yield content
        if not packed:
            return
        packed = packed[:MAX_UNPACKED_MESSAGES]
        shares = fair_shares([content.size for content in packed], MAX_UNPACKED_BYTES >> depth)
        level = []
        for number, (content, share) in enumerate(zip(packed, shares, strict=True)):
            level += islice(_unpacked(content, share, number), MAX_UNPACKED_PARTS // len(packed))


def fair_shares(sizes: list[int], total: int) -> list[int]:
    """Shares `total` so that neither one huge size nor many small ones crowd out another."""
    for rank, size in enumerate(sorted(sizes)):
        share = total // (len(sizes) - rank)
        if size > share:
            return [min(size, share) for size in sizes]
        total -= size
    return sizes


def _with_formats(contents: list[Content]) -> Iterator[Content]:
    sniffs_left, markup_left = MAX_SNIFFED_PARTS, MAX_MARKUP_PARTS
    for content in contents:
        part = content.part
        if part.start == part.end and not part.enclosed_subject:
            continue
        found = _BY_MEDIA_TYPE.get(part.media_type)
        if part.filename and not found:  # a file is opened by its name, whatever type it was sent as
            name = decode_words(part.filename[-_MAX_NAME_BYTES:]).rstrip(". ").lower()
            found = _BY_EXTENSION.get(name.rpartition(".")[2].encode(errors="replace"))
        is_text = part.media_type.startswith((b"text/", b"message/"))
        if not found and (part.filename or not is_text) and (sniffs_left := sniffs_left - 1) >= 0:
            found = HTML if _STARTS_AS_HTML.match(content.decoded(0, _SNIFFED_BYTES).replace(b"\0", b"")) else None
        if found in (HTML, CALENDAR) and (markup_left := markup_left - 1) < 0:
            found = PLAIN
        if content is contents[0] and part.media_type == b"text/plain" and found not in (None, PLAIN):
            yield content  # as the body, it is shown as it stands, whatever its name
        if found or is_text or part.enclosed_subject:
            if not (found or is_text):
                part = Part(part.media_type, part.start, part.start, enclosed_subject=part.enclosed_subject)
            # A signed message has a file name for the sake of old readers, but it is the body.
            is_attachment = content.is_attachment and not (found is SIGNED and len(contents) == 1)
            yield Content(found or PLAIN, content.raw, part, is_attachment, content.branches)


def _unpacked(content: Content, size: int, number: int) -> Iterator[Content]:
    outer = content.part
    is_message = content.format is MESSAGE
    if is_message:
        raw = content.decoded(0, size).removeprefix(b"\xef\xbb\xbf")
    else:
        raw = signed_content(decode_transfer(content.raw[outer.start : outer.start + size], outer.encoding))
    fields, start = read_header(raw, mbox_line_end(raw))
    for part in walk(raw, fields, start, is_enclosed=is_message) if raw else ():
        # The message is an alternative of its own, which keeps its alternatives apart from those of any other.
        branches = (*content.branches, (-1 - number, 0), *part.branches)
        yield Content(PLAIN, raw, part, content.is_attachment or part.is_attachment, branches)
