"""A message as signatures see it (RFC 6376 3.4 and 3.7)."""

import asyncio
import hashlib
import re
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from spamd.mail.headers import MAX_HEADER_BYTES, header_end, mbox_line_end

# After so much of a body, the worker turns to its other messages.
CHUNK_BYTES = 256 << 10

_LF, _CR, _SPACE = b"\n\r "
_FIELD_END = re.compile(rb"\r\n(?![ \t])")


class BodyHash(Struct, frozen=True):
    digest: bytes
    # Whether the body goes on past what was hashed.
    is_partial: bool


class SignedMessage:
    def __init__(self, raw: bytes) -> None:
        start = mbox_line_end(raw)
        end = header_end(raw, start)
        self._raw = raw
        self._body_start = end + (2 if raw.startswith(b"\r\n", end) else raw.startswith(b"\n", end))
        self._hashes: dict[tuple[bool, str, int | None], BodyHash] = {}
        self._hashing = asyncio.Lock()
        self._fields: dict[bytes, list[bytes]] = {}
        # Of a longer header only a part is read and scored, so no signature speaks for it.
        if end - start <= MAX_HEADER_BYTES:
            for field in _FIELD_END.split(_with_crlf(raw[start:end])):
                self._fields.setdefault(field.partition(b":")[0].rstrip().lower(), []).append(field)

    def fields(self, name: bytes) -> list[bytes]:
        """Whole and as written, from the top, without the last line end."""
        return self._fields.get(name, [])

    def chosen(self, names: Sequence[bytes]) -> Iterator[bytes]:
        """Each name takes its lowest field that is left. Once none is, it stands for the lack of one more."""
        used: dict[bytes, int] = {}
        for name in names:
            place = used[name] = used.get(name, 0) + 1
            if name and place <= len(fields := self.fields(name)):
                yield fields[-place]

    async def body_hash(self, is_relaxed: bool, algorithm: str, length: int | None) -> BodyHash:
        key = (is_relaxed, algorithm, length)
        async with self._hashing:
            if key not in self._hashes:
                digest, size = hashlib.new(algorithm), 0
                for number, piece in enumerate(_body_pieces(self._raw, self._body_start, is_relaxed)):
                    if number and len(self._raw) > CHUNK_BYTES:
                        await asyncio.sleep(0)
                    digest.update(piece if length is None else piece[: max(0, length - size)])
                    size += len(piece)
                is_short = length is not None and size < length
                self._hashes[key] = BodyHash(b"" if is_short else digest.digest(), length is not None and size > length)
        return self._hashes[key]


def canonical_field(field: bytes, is_relaxed: bool) -> bytes:
    if not is_relaxed:
        return field
    name, _, value = field.partition(b":")
    return name.rstrip().lower() + b":" + _single_spaced(value.replace(b"\r\n", b"")).strip(b" ")


def _body_pieces(raw: bytes, position: int, is_relaxed: bool) -> Iterator[bytes]:
    line_ends, is_empty = 0, True  # line ends are held back, since those at the very end count as one
    while position < len(raw):
        end = raw.find(b"\n", position + CHUNK_BYTES) + 1 or len(raw)
        chunk, position = _with_crlf(raw[position:end]), end
        if not chunk.endswith(b"\n"):
            chunk += b"\r\n"
        if is_relaxed and (b" " in chunk or b"\t" in chunk):  # attachments have neither
            chunk = _relaxed_lines(chunk)
        kept = len(chunk.rstrip(b"\r\n"))
        kept = max(kept, chunk.rfind(b"\r\r", kept) + 1)  # a bare CR is text
        yield b"\r\n" * line_ends + chunk[:kept] if kept else b""
        line_ends = (0 if kept else line_ends) + (len(chunk) - kept) // 2
        is_empty &= not kept
    if not (is_empty and is_relaxed):
        yield b"\r\n"


def _with_crlf(text: bytes) -> bytes:
    """Delivery agents hand spamc a message with LF line ends."""
    codes = np.frombuffer(text, np.uint8)
    has_bare_lf = text.startswith(b"\n") or np.count_nonzero((codes[1:] == _LF) & (codes[:-1] != _CR))
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") if has_bare_lf else text


def _relaxed_lines(text: bytes) -> bytes:
    """Drops each space that another or a line end follows. On indented HTML, numpy is several times the quickest."""
    codes = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    is_dropped = codes == _SPACE
    is_dropped[:-2] &= is_dropped[1:-1] | (codes[2:] == _LF)
    return bytes(codes[~is_dropped].data)


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    while len(shorter := text.replace(b"  ", b" ")) < len(text):
        text = shorter
    return text
