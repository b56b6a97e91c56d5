"""Splits a file of many messages: an mbox of any variant, or the saved output of `doveadm fetch text`."""

import os
import re
from collections.abc import Iterator
from typing import IO

from spamd.mail.headers import Field, mbox_line_end, read_header, values
from spamd.mailstores.file_formats import BOM, find_header, read_start

# Where a message starts and ends, and its fields.
Span = tuple[int, int, list[Field]]

_CHUNK_BYTES = 1 << 20
_LINE_BYTES = 1200
_FROM_LINE = re.compile(rb"\n(From [^\n]{0,1000}+)\n")
_TEXT_LINE = re.compile(rb"\n(text:\r?)\n")
_QUOTED_FROM = re.compile(rb"\n>(?=>*+From )")
# A sender, which list archives write with " at ", then a date as ctime, RFC 5322 or ISO 8601 writes it.
_DATED = re.compile(
    rb'From (?:"[^"]*+")?\S*+(?: at \S++)? ++'
    rb"(?:[A-Za-z]{3},? ++(?:[A-Za-z]{3} ++\d\d?|\d\d? [A-Za-z]{3} \d{4}) ++|\d{4}-\d\d-\d\d[ T])\d\d?:\d\d"
)
_BARE = re.compile(rb"From (?:-|[^\s@]++@\S++|MAILER.DAEMON)?\s*+\Z")
_PATCH = re.compile(rb"From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001")
_STRAY = re.compile(rb"(?![!-9;-~]++:)\S")
_TIME = re.compile(rb"\d:\d\d")


def is_mbox(start: bytes) -> bool:
    text = start.removeprefix(BOM).lstrip()
    return text.startswith(b"From ") and mbox_line_end(text) > 0


def split_mbox(file: IO[bytes]) -> Iterator[Span]:
    size, start = file.seek(0, os.SEEK_END), read_start(file)
    offset = start.index(b"From ")
    first_line = start[offset:].partition(b"\n")[0]
    begin, fields, skip_to = _entry(file, offset, size)
    for position, line in _lines(file, _FROM_LINE, offset):
        if position < skip_to or not _may_separate(line, first_line):
            continue
        following = _entry(file, position, size)
        if following[1]:
            yield begin, position, fields
            begin, fields, skip_to = following
    yield begin, size, fields


def unquoted(raw: bytes) -> bytes:
    return _QUOTED_FROM.sub(b"\n", raw) if b">From " in raw else raw


def is_folder_data(fields: list[Field]) -> bool:
    """The entry in which UW-IMAP, Pine and Dovecot keep an mbox's own counters."""
    return b"FOLDER INTERNAL DATA" in b"\n".join(values(fields, b"subject")) and bool(
        values(fields, b"x-imap") or values(fields, b"x-imapbase") or b"MAILER-DAEMON" in dict(fields).get(b"from", b"")
    )


def is_fetch_output(start: bytes) -> bool:
    return start.startswith((b"text:\n", b"text:\r\n"))


def split_fetch_output(file: IO[bytes]) -> Iterator[Span]:
    begin = read_start(file).index(b"\n") + 1
    fields = find_header(read_start(file, begin))[0]
    for position, line in _lines(file, _TEXT_LINE, begin):
        start = read_start(file, position + len(line) + 1)
        following, header = find_header(start)
        if following and header == mbox_line_end(start):
            yield begin, _before_form_feed(file, position), fields
            begin, fields = position + len(line) + 1, following
    yield begin, _before_form_feed(file, file.seek(0, os.SEEK_END)), fields


def _before_form_feed(file: IO[bytes], end: int) -> int:
    file.seek(end - 2)
    return end - 2 * (file.read(2) == b"\f\n")


def _may_separate(line: bytes, first_line: bytes) -> bool:
    """Bodies hold pasted patches and sentences with a time, so those forms count only in a file that starts so."""
    if _PATCH.match(line):
        return bool(_PATCH.match(first_line))
    if _DATED.match(line) or _BARE.match(line):
        return True
    return bool(_TIME.search(line) and _TIME.search(first_line) and not _DATED.match(first_line))


def _entry(file: IO[bytes], offset: int, size: int) -> tuple[int, list[Field], int]:
    """For the separator at `offset`: where its message starts, its fields, and where Content-Length proves it ends."""
    start = read_start(file, offset)
    fields, header = find_header(start)
    after_separator = mbox_line_end(start)
    if not fields:
        return offset, read_header(start, after_separator)[0] if _DATED.match(start) else [], 0
    # read_message skips one stray line, as it does in a file. It cannot skip several, or a second separator.
    strays = list(filter(_STRAY.match, start[after_separator:header].splitlines()))
    begin = offset + header if strays and (len(strays) > 1 or strays[0].startswith(b">From ")) else offset
    length = b"".join(values(fields, b"content-length")[-1:]).strip()
    if not (length.isdigit() and len(length) < 12):
        return begin, fields, 0
    end = offset + read_header(start, header)[1] + int(length)
    file.seek(end - 1)
    rest = file.read(_LINE_BYTES)
    line = rest[1:].lstrip(b"\r\n").partition(b"\n")[0]
    # A sender can write the field too, so it must point at the end or at a separator.
    is_right = end <= size and (not rest[1:].strip() or (b"\nFrom " in rest[:10] and _may_separate(line, start[:200])))
    return begin, fields, end if is_right else 0


def _lines(file: IO[bytes], pattern: re.Pattern[bytes], position: int) -> Iterator[tuple[int, bytes]]:
    """The offset and text of each line that matches. The caller may move in the file meanwhile."""
    while True:
        file.seek(position)
        chunk, at = file.read(_CHUNK_BYTES + _LINE_BYTES), 0
        is_last = len(chunk) < _CHUNK_BYTES + _LINE_BYTES
        while (line := pattern.search(chunk, at)) and (is_last or line.start() < _CHUNK_BYTES):
            yield position + line.start(1), line[1]
            at = line.end(1)
        if is_last:
            return
        position += _CHUNK_BYTES
