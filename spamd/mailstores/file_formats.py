"""Tells from its first bytes what a file holds, and unpacks it if it is compressed."""

import io
import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from operator import itemgetter
from typing import IO

from spamd.errors import SpamdError
from spamd.mail.headers import Field, mbox_line_end, read_header

Opener = Callable[[], IO[bytes]]

BOM = b"\xef\xbb\xbf"
NOT_MAIL = "not mail"

_SHORT_HEADER_BYTES = 8 << 10
_LONG_HEADER_BYTES = 128 << 10
_IN_MEMORY_BYTES = 1 << 20
_MAX_STRAY_LINES = 3
_MAIL_FIELDS = frozenset((b"from", b"subject", b"received", b"message-id", b"return-path", b"mime-version"))
_BLANK_LINE = re.compile(rb"\n\r?\n")

_EXPORT = "export the mail as .eml files or an mbox"
_DOVECOT = "read it with spamd train --dovecot"
_UNREADABLE = {
    rb"\xd0\xcf\x11\xe0": f"an Outlook .msg file; {_EXPORT}, for example with msgconvert",
    rb"!BDN": f"an Outlook .pst or .ost file; {_EXPORT}, for example with readpst",
    rb"%PDF-|\xff\xd8\xff|\x89PNG|GIF8[79]a|SQLite format 3\0": NOT_MAIL,
    rb"\xff\xfe|\xfe\xff": f"UTF-16 text; {_EXPORT} from the mail program itself",
    rb"\x01{4}\r?\n|\*mbx\*\r\n|BABYL OPTIONS:": f"an MMDF, mbx or Babyl mailbox; {_EXPORT}",
    rb"2 M1e C": f"in Dovecot's dbox format; {_DOVECOT}",
    rb"PK\x03\x04": "a zip archive; unpack it first",
    rb"(?s:.{257})ustar[\0 ]": "a tar archive; unpack it first",
    rb"\x28\xb5\x2f\xfd": f"compressed with zstd; unpack it first, or {_DOVECOT}",
    rb"Dovecot-LZ4": f"compressed by Dovecot with LZ4; {_DOVECOT}",
    rb"CRYPTED\x03": f"encrypted by Dovecot; {_DOVECOT}",
    rb"(?:[a-z][a-z.-]*+: [^\n]*+\n)+(?:text|hdr|body):\r?\n|(?:hdr|body|text\.utf8):\r?\n": (
        f"the output of doveadm fetch, with fields other than 'text'; {_DOVECOT}"
    ),
}
_UNREADABLE_START = re.compile(b"|".join(b"(%s)" % start for start in _UNREADABLE))
# Each format's name and module.
_COMPRESSED = {b"\x1f\x8b": ("gzip", "gzip"), b"\xfd7zXZ\0": ("xz", "lzma")} | {
    b"BZh%d1AY&SY" % level: ("bzip2", "bz2") for level in range(1, 10)
}
_COMPRESSED_STARTS = tuple(_COMPRESSED)


class Unreadable(SpamdError):
    """`what` completes "the file is"."""

    def __init__(self, name: str, what: str) -> None:
        super().__init__(name, what)
        self.what = what

    def __str__(self) -> str:
        return f"{self.args[0]} is {self.what}"


def open_unpacked(name: str, open_file: Opener) -> tuple[Opener, bytes]:
    """How to open the plain content, and its start. Raises Unreadable for a format that spamd cannot read."""
    with open_file() as file:
        start = read_start(file)
    if start.startswith(_COMPRESSED_STARTS):
        kind, module = next(how for sign, how in _COMPRESSED.items() if start.startswith(sign))
        open_file, content = _unpacked(name, open_file, kind, module)
        start = read_start(io.BytesIO(content))
    if known := _UNREADABLE_START.match(start, 0, _SHORT_HEADER_BYTES):
        raise Unreadable(name, list(_UNREADABLE.values())[(known.lastindex or 1) - 1])
    return open_file, start


def read_start(file: IO[bytes], offset: int = 0) -> bytes:
    """Enough to hold the header of the message at `offset`."""
    file.seek(offset)
    start = file.read(_SHORT_HEADER_BYTES)
    return start if _BLANK_LINE.search(start) else start + file.read(_LONG_HEADER_BYTES)


def find_header(start: bytes) -> tuple[list[Field], int]:
    """A mail header, and where it starts past the lines that exports put above one. No fields: this is not mail.

    A store's own fields may stand above such lines, and are included.
    """
    position = mbox_line_end(start, len(start) - len(start.removeprefix(BOM).lstrip()))
    above: list[Field] = []
    for strays in range(_MAX_STRAY_LINES + 1):
        fields, end = read_header(start, position)
        if len(_MAIL_FIELDS.intersection(dict(fields))) > 1 if strays else _has_mail_field(fields):
            return above + fields, position
        above += fields
        has_ended = start.endswith((b"\n\n", b"\n\r\n"), 0, end)
        position = start.find(b"\n", end) + 1
        if has_ended or not position or start.startswith(b"From ", position):
            break
    return [], 0


def _has_mail_field(fields: list[Field]) -> bool:
    return not _MAIL_FIELDS.isdisjoint(map(itemgetter(0), fields))


def _unpacked(name: str, open_file: Opener, kind: str, module: str) -> tuple[Opener, bytes]:
    """Also the first megabyte."""
    import lzma
    import shutil
    import tempfile
    import zlib

    library = import_module(module)
    with open_file() as packed, library.open(packed) as file:
        try:
            content = file.read(_IN_MEMORY_BYTES)
            if len(content) < _IN_MEMORY_BYTES:  # unpacked again when wanted, so that many of them take no memory
                return partial(_unpack_again, open_file, library.decompress), content
            copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the messages that point into it
            copy.write(content)
            shutil.copyfileobj(file, copy)
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if isinstance(error, OSError) and error.errno:  # the disk's fault, and not the file's
                raise
            raise Unreadable(name, f"a damaged {kind} file") from error
    copy.flush()
    return lambda: open(f"/proc/self/fd/{copy.fileno()}", "rb"), content


def _unpack_again(open_file: Opener, decompress: Callable[[bytes], bytes]) -> IO[bytes]:
    with open_file() as packed:
        return io.BytesIO(decompress(packed.read()))
