"""Finds, reads and replaces header fields in the bytes of a message. No input makes it fail."""

import re
from collections.abc import Sequence

from spamd.loops.headers import fields_end, split_fields
from spamd.loops.headers import values as values

# A lower-cased name and its value, still encoded and folded, with LF line ends.
Field = tuple[bytes, bytes]

MAX_HEADER_BYTES = 512 << 10
# Of a longer header the end is read too, so that padding cannot push Subject or Content-Type out of sight.
HEADER_TAIL_BYTES = 64 << 10
# What lies past this counts as the body. Postfix by default takes no message so large.
MAX_PADDED_HEADER_BYTES = 12 << 20
# The limit may have cut a field's name.
_PADDED_BYTES = MAX_HEADER_BYTES - 1000

# Lazy, since a repeated group would need memory for each of up to millions of folded lines.
_VERDICT_FIELD = re.compile(rb"\n(?i:x-spam-)[!-9;-~]*+[ \t]*+:[^\n]*+(?s:.*?)(?=\n(?![ \t])|\Z)")
_SUBJECT = re.compile(rb"^subject[ \t]*+:[ \t]*+", re.IGNORECASE | re.MULTILINE)
_MBOX_LINE = re.compile(rb"From (?![ \t]*+:)[^\n]*+\n")
_BLANK_LINE = re.compile(rb"\n\r?\n")


def mbox_line_end(raw: bytes, start: int = 0) -> int:
    """Where the message starts, after the `From ` line that mailboxes and some delivery agents put first."""
    line = _MBOX_LINE.match(raw, start)
    return line.end() if line else start


def header_end(raw: bytes, start: int = 0) -> int:
    end = fields_end(raw, start, min(start + MAX_HEADER_BYTES, len(raw)))
    return end if end - start < _PADDED_BYTES else _padded_header_end(raw, start, end)


def read_header(raw: bytes, start: int = 0) -> tuple[list[Field], int]:
    """Returns the fields at `start` and where the body begins."""
    fields, end = split_fields(raw, start, min(start + MAX_HEADER_BYTES, len(raw)))
    if end - start >= _PADDED_BYTES:
        end = _padded_header_end(raw, start, end)
        fields = _padded_fields(raw, start, end)
    if raw[end : end + 2] == b"\r\n":
        return fields, end + 2
    return fields, end + raw.startswith(b"\n", end)


def _padded_header_end(raw: bytes, start: int, read: int) -> int:
    blank = _BLANK_LINE.search(raw, read - 1, start + MAX_PADDED_HEADER_BYTES)
    return (blank.start() if blank else max(read - 1, raw.rfind(b"\n", read, start + MAX_PADDED_HEADER_BYTES))) + 1


def _padded_fields(raw: bytes, start: int, end: int) -> list[Field]:
    block = raw[start : min(end, start + MAX_HEADER_BYTES)]
    if end - start > MAX_HEADER_BYTES:
        block += b"\n" + raw[end - HEADER_TAIL_BYTES : end].partition(b"\n")[2]
    fields, position = split_fields(block, 0, len(block))
    while position := block.find(b"\n", position) + 1:  # past a line that is no field
        more, position = split_fields(block, position, len(block))
        fields += more
    return fields


def splice(
    raw: bytes, added: Sequence[str], *, keep_verdicts: bool = False, subject_tag: str = "", newline: bytes = b"\r\n"
) -> tuple[bytes, memoryview]:
    """Puts `added` on top and drops incoming X-Spam-* fields. Returns the new header and the untouched rest."""
    end = header_end(raw, mbox_line_end(raw))
    header = raw[:end]
    if not keep_verdicts and b"x-spam-" in header.lower():
        header = _without_verdicts(b"\n" + header)[1:]
        if header.endswith(b"\r") and not raw.endswith(b"\r", 0, end):
            header += b"\n"  # the dropped field was the last line and had no line end
    if subject_tag:
        header = _tag_subject(header, subject_tag.encode(), newline)
    if raw.startswith((b" ", b"\t")):
        header = newline  # or the first line would continue the last added field; Postfix does the same
    return "".join(f"{line}\n" for line in added).encode().replace(b"\n", newline) + header, memoryview(raw)[end:]


def _without_verdicts(header: bytes) -> bytes:
    # Not re.sub, which for a header of nothing but such fields needs ten times its size.
    kept, position = bytearray(), 0
    for field in _VERDICT_FIELD.finditer(header):
        kept += header[position : field.start()]
        position = field.end()
    return bytes(kept) + header[position:]


def _tag_subject(header: bytes, tag: bytes, newline: bytes) -> bytes:
    subject = _SUBJECT.search(header)
    if not subject:
        return b"Subject: " + tag + newline + header
    if header.startswith(tag, subject.end()):
        return header
    return header[: subject.end()] + tag + b" " + header[subject.end() :]
