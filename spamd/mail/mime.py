"""Walks the MIME tree in one pass, without recursion and without copying or decoding any part."""

import os
import re
import sys
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from spamd.mail.headers import Field, mbox_line_end, read_header, values

# Past either limit the rest of the message is one plain text part.
MAX_DELIMITER_LINES = 30_000
MAX_PART_HEADER_BYTES = 1 << 20

# Lines that start like a delimiter and are none.
_COST_OF_OTHER_LINES = 0.125
_MISSES_BEFORE_SKIPPING = 2000
_SKIP_BYTES = 256 << 10
_MEDIA_TYPE = re.compile(rb"\s*+([\w.+-]++)\s*+/\s*+([\w.+-]++)")
_PARAMETER = re.compile(rb'[\s;]([^\s=;"]++)\s*+=\s*+(?:"((?:[^"\\]++|\\.)*)|([^;\s]*+))')
# A quoted string or a comment. One that never closes matches too, or it would be read again from each bracket in it.
_COMMENT = re.compile(rb'"(?:[^"\\]++|\\.)*"?|(?<![^\s;])\((?:[^()\\]++|\\.|\([^()]*+\))*(\))?')
_MAX_COMMENTS = 100
_ESCAPE = re.compile(rb"\\(.)")
_PERCENT = re.compile(rb"%([0-9A-Fa-f]{2})")
_TOKEN = re.compile(rb"[\w-]++")
_MAX_BOUNDARY_BYTES = 256
_DASHED_LINE = re.compile(rb"\n--([^\n]{0,%d}+)" % _MAX_BOUNDARY_BYTES)
# Alternatives that lie deeper are all shown.
_MAX_BRANCHES = 8
# Short fields, which name no boundary and seldom a file, are the same in most mail.
_MAX_CACHED_BYTES = 80
ENCLOSED = (b"message/rfc822", b"message/global")

# For each multipart/alternative around a part, from the outside in: where it starts, and where its alternative does.
Branches = tuple[tuple[int, int], ...]


class Part(Struct, frozen=True):
    """A leaf of the tree. Its content, still encoded, is raw[start:end]."""

    media_type: bytes
    start: int
    end: int
    encoding: bytes = b""
    charset: bytes = b""
    filename: bytes = b""
    # A file, or a part of an enclosed message.
    is_attachment: bool = False
    branches: Branches = ()
    # RFC 3676: format=flowed and delsp=yes.
    is_flowed: bool = False
    deletes_spaces: bool = False
    # Still encoded, on the first part of an enclosed message.
    enclosed_subject: bytes = b""


class _Labels(Struct, frozen=True):
    """What the Content-* fields of a part say."""

    media_type: bytes
    encoding: bytes
    boundaries: frozenset[bytes]
    charset: bytes
    filename: bytes
    is_file: bool
    is_flowed: bool
    deletes_spaces: bool


class _Multipart(Struct):
    boundaries: frozenset[bytes]
    # What its delimiters, and those of the multiparts around it, all start with.
    mark: bytes
    media_type: bytes
    start: int
    is_enclosed: bool
    branches: Branches

    def branches_of(self, part_start: int) -> Branches:
        if self.media_type != b"multipart/alternative" or len(self.branches) == _MAX_BRANCHES:
            return self.branches
        return (*self.branches, (self.start, part_start))


def parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters of a field, with RFC 2231's numbered and percent-encoded pieces put together."""
    found: dict[bytes, bytes] = {}
    pieces: dict[bytes, list[tuple[int, bytes]]] = {}
    for name, quoted, bare in _PARAMETER.findall(value):
        text = _ESCAPE.sub(rb"\1", quoted) if b"\\" in quoted else quoted or bare
        base, star, section = name.lower().partition(b"*")
        if not star:
            found.setdefault(base, text)
            continue
        if name.endswith(b"*"):
            text = _PERCENT.sub(lambda code: bytes([int(code[1], 16)]), text.split(b"'", 2)[-1])
        number = section.rstrip(b"*")[:6]
        pieces.setdefault(base, []).append((int(number) if number.isdigit() else 0, text))
    for base, numbered in pieces.items():
        found.setdefault(base, b"".join(text for _, text in sorted(numbered)))
    return found


def _plain(value: bytes) -> bytes:
    """Unfolded, and without comments (RFC 2045 5.1). Brackets within a word stay: mailers put them in boundaries."""
    value = value.replace(b"\n", b"")
    return _COMMENT.sub(lambda found: b" " if found[1] else found[0], value, _MAX_COMMENTS) if b"(" in value else value


def _labels(fields: list[Field]) -> _Labels:
    # Of two fields with one name, mail readers obey the first.
    content_type = (values(fields, b"content-type") or (b"",))[0]
    encoding = (values(fields, b"content-transfer-encoding") or (b"",))[0]
    disposition = (values(fields, b"content-disposition") or (b"",))[0]
    is_short = len(content_type) + len(encoding) + len(disposition) <= _MAX_CACHED_BYTES
    return (_cached_labels if is_short else _read_labels)(content_type, encoding, disposition)


def _read_labels(content_type: bytes, encoding: bytes, disposition: bytes) -> _Labels:
    content_type = _plain(content_type)
    declared = _MEDIA_TYPE.match(content_type)
    named = _TOKEN.search(_plain(encoding))
    options = parameters(content_type)
    filename = (disposition and parameters(disposition).get(b"filename")) or options.get(b"name", b"")
    boundary = options.get(b"boundary", b"").rstrip()
    return _Labels(
        b"/".join(declared.groups()).lower() if declared else b"",
        named[0].lower() if named else b"",
        frozenset(filter(None, (boundary, boundary.partition(b"(")[0]))),  # readers differ on where a comment starts
        options.get(b"charset", b""),
        filename,
        bool(filename) or disposition[:10].lower() == b"attachment",
        options.get(b"format", b"").lower() == b"flowed",
        options.get(b"delsp", b"").lower() == b"yes",
    )


_cached_labels = lru_cache(maxsize=256)(_read_labels)


def _subject(fields: list[Field]) -> bytes:
    return b" ".join(values(fields, b"subject"))


def walk(
    raw: bytes, fields: list[Field], start: int, *, open_messages: bool = True, is_enclosed: bool = False
) -> Iterator[Part]:
    """Yields the leaves of the body at `start`. Without `open_messages`, an enclosed message is a leaf."""
    return _Walk(raw, open_messages).leaves(fields, start, is_enclosed)


class _Walk:
    def __init__(self, raw: bytes, open_messages: bool) -> None:
        self._raw = raw
        self._open_messages = open_messages
        self._open: list[_Multipart] = []
        self._depths: dict[bytes, list[int]] = {}
        self._lines_left: float = MAX_DELIMITER_LINES
        self._header_bytes_left = MAX_PART_HEADER_BYTES

    def leaves(self, fields: list[Field], start: int, is_enclosed: bool) -> Iterator[Part]:
        default_type = b"text/plain"
        branches: Branches = ()
        subject = _subject(fields) if is_enclosed else b""
        while self._lines_left > 0 and self._header_bytes_left > 0:
            labels = _labels(fields)
            media_type, encoding = labels.media_type or default_type, labels.encoding
            if media_type in ENCLOSED and self._open_messages and encoding not in (b"base64", b"quoted-printable"):
                fields, start = self._read_header(mbox_line_end(self._raw, start))
                default_type, is_enclosed, subject = b"text/plain", True, _subject(fields) or subject
                continue

            is_multipart = media_type.startswith(b"multipart/")
            if opened := is_multipart and bool(labels.boundaries):
                self._enter(labels, start, is_enclosed, branches)
            end, after, depth, closes = self._next_delimiter(start)
            if not is_multipart:
                yield Part(
                    media_type,
                    start,
                    end,
                    encoding,
                    labels.charset,
                    labels.filename,
                    is_enclosed or labels.is_file,
                    branches,
                    labels.is_flowed,
                    labels.deletes_spaces,
                    subject,
                )
                subject = b""
            elif not opened or depth != len(self._open) - 1 or closes:
                # Its boundary never came, so readers show it as text.
                yield Part(b"text/plain", start, end, encoding, is_attachment=is_enclosed, enclosed_subject=subject)
                subject = b""

            while closes:
                self._leave(depth)
                _, after, depth, closes = self._next_delimiter(after)
            if depth < 0:
                if self._lines_left > 0 or end == len(self._raw):
                    return
                start = end
                break
            self._leave(depth + 1)
            parent = self._open[-1]
            default_type = b"message/rfc822" if parent.media_type == b"multipart/digest" else b"text/plain"
            is_enclosed, branches = parent.is_enclosed, parent.branches_of(after)
            fields, start = self._read_header(after)
        yield Part(b"text/plain", start, len(self._raw))

    def _read_header(self, start: int) -> tuple[list[Field], int]:
        fields, body_start = read_header(self._raw, start)
        self._header_bytes_left -= body_start - start
        if any(name.startswith(b"--") for name, _ in fields):  # a delimiter with a colon looks like a field
            end, *_ = self._next_delimiter(start, body_start + _MAX_BOUNDARY_BYTES)
            if end < body_start:
                return read_header(self._raw[start:end])[0], end
        return fields, body_start

    def _enter(self, labels: _Labels, start: int, is_enclosed: bool, branches: Branches) -> None:
        for spelling in labels.boundaries:
            self._depths.setdefault(spelling, []).append(len(self._open))
        mark = b"\n--" + min(labels.boundaries)[:_MAX_BOUNDARY_BYTES]
        if self._open:
            mark = os.path.commonprefix([mark, self._open[-1].mark]) or b""  # noqa: RUF071
        self._open.append(_Multipart(labels.boundaries, mark, labels.media_type, start, is_enclosed, branches))

    def _leave(self, depth: int) -> None:
        while len(self._open) > depth:
            for spelling in self._open.pop().boundaries:
                self._depths[spelling].pop()

    def _next_delimiter(self, start: int, stop: int = sys.maxsize) -> tuple[int, int, int, bool]:
        """Where the content ends, where the next line starts, whose delimiter it is (-1: none), and if it closes."""
        raw, position, misses = self._raw, start, 0
        # Base64 has no dashes, so looking for one first skips attachments at memchr's speed.
        while self._open and self._lines_left > 0 and (dash := raw.find(b"-", position, stop)) >= 0:
            at = raw.find(self._open[-1].mark, max(dash - 1, 0), stop)
            if at < 0 or not (line := _DASHED_LINE.match(raw, at, stop)):
                break
            position, name = line.end(), line[1].rstrip()
            closes = not self._depths.get(name) and name.endswith(b"--")
            if depths := self._depths.get(name[:-2] if closes else name):
                self._lines_left -= 1
                end = at - (raw[at - 1 : at] == b"\r")
                return max(start, end), min(position + 1, len(raw)), depths[-1], closes
            self._lines_left -= _COST_OF_OTHER_LINES
            if (misses := misses + 1) == _MISSES_BEFORE_SKIPPING:  # padding: skip it at the speed of a search
                innermost = b"|".join(re.escape(name[:_MAX_BOUNDARY_BYTES]) for name in self._open[-1].boundaries)
                found = re.compile(rb"\n--(?:%s)(?:--)?[ \t\r]*+\n" % innermost).search(
                    raw, position, position + _SKIP_BYTES
                )
                position, misses = found.start() if found else min(position + _SKIP_BYTES - 1000, len(raw)), 0
        return len(raw) if self._lines_left > 0 else position, len(raw), -1, False
