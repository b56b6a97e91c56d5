"""Signals in the files that a message carries."""

import re
from collections.abc import Iterator
from itertools import islice

from spamd.mail.decoding import decode_transfer, decode_words
from spamd.mail.message import Message
from spamd.mail.mime import Part

MAX_FILES = 50
MAX_ARCHIVES = 5
MAX_ARCHIVED_FILES = 100
# Encoded bytes, at each end of an archive and at the start of a page.
_READ_BYTES = 64 << 10

_PROGRAMS = frozenset(
    """exe com scr pif cpl msi msix msc bat cmd hta vbs vbe jse wsf wsh lnk url scf reg chm xll iqy appx application
    iso img vhd vhdx ace one""".split()
)
# Developers send these to each other, but nobody sends one alone in an archive.
_SCRIPTS = frozenset("js ps1 jar".split())
_MACROS = frozenset("docm dotm xlsm xlam xltm pptm ppam".split())
_PAGES = frozenset("htm html shtml shtm xhtml xht svg mht".split())
_DOCUMENTS = frozenset("pdf doc docx xls xlsx ppt pptx jpg jpeg png gif txt rtf mp3 wav".split())
_ARCHIVES = frozenset("zip rar 7z cab arj lzh z r00".split())
# APPNOTE.TXT 4.3.7 and 4.3.12: a file's flags and the length of its name, in its own header and in the directory.
_ZIP_ENTRY = re.compile(rb"PK(?:\x03\x04..(.).{19}(..)..|\x01\x02.{4}(.).{19}(..).{16})", re.DOTALL)
_ACTIVE_PAGE = re.compile(
    rb"<form\b|type=.?password|atob\s*\(|unescape\s*\(|location(?:\.href|\.replace)?\s*[=(]|http-equiv=.?refresh"
)


def attachment_signals(message: Message) -> Iterator[str]:
    archives = 0
    for part in _files(message):
        name = _name(part)
        last = _extensions(name)[-1]
        if last == "com" and part.media_type.startswith((b"text/", b"message/", b"image/")):
            continue  # named after a domain
        if _is_disguised(name):
            yield "ATTACHMENT_DOUBLE_EXTENSION"
        if last in _PROGRAMS:
            yield "ATTACHMENT_PROGRAM"
        elif last in _MACROS or last in _SCRIPTS:
            yield "ATTACHMENT_SCRIPT"
        elif last in _PAGES:
            if _ACTIVE_PAGE.search(_decoded(message, part, part.start).lower()):
                yield "ATTACHMENT_FORM"
            elif last != "svg":
                yield "ATTACHMENT_WEB_PAGE"
        elif last == "zip" and (archives := archives + 1) <= MAX_ARCHIVES:
            yield from _zip(message, part)


def file_names(message: Message) -> Iterator[str]:
    """Of the attached files, and then of those in zip archives, without their folders."""
    files = [(_name(part), part) for part in _files(message)]
    yield from (name.rstrip(". ") for name, _ in files)
    for part in [part for name, part in files if _extensions(name)[-1] == "zip"][:MAX_ARCHIVES]:
        yield from (name.rpartition("/")[2].rstrip(". ") for name, _ in _zip_entries(message, part))


def _files(message: Message) -> list[Part]:
    return [part for part in message.parts if part.filename][:MAX_FILES]


def _name(part: Part) -> str:
    return decode_words(part.filename[-400:])


def _extensions(name: str) -> list[str]:
    return ["", "", *(piece.strip(" _\xa0") for piece in name.lower().rstrip(". ").split(".")[1:])][-2:]


def _is_disguised(name: str) -> bool:
    """invoice.pdf.exe, or a name that is shown backwards from some point on."""
    before, last = _extensions(name)
    return "\u202e" in name or (before in _DOCUMENTS and any(last in kind for kind in (_PROGRAMS, _SCRIPTS, _PAGES)))


def _zip_entries(message: Message, part: Part) -> Iterator[tuple[str, bool]]:
    """Each file's name, and whether it is encrypted. Nothing is unpacked: the names always stand in the clear."""
    data = _decoded(message, part, part.start)
    if part.end - part.start > _READ_BYTES:
        data += _decoded(message, part, message.raw.find(b"\n", part.end - _READ_BYTES, part.end) + 1 or part.start)
    for entry in islice(_ZIP_ENTRY.finditer(data), MAX_ARCHIVED_FILES):
        length = min(int.from_bytes(entry[2] or entry[4], "little"), 400)
        yield data[entry.end() : entry.end() + length].decode(errors="replace"), bool((entry[1] or entry[3])[0] & 1)


def _zip(message: Message, part: Part) -> Iterator[str]:
    names = set()
    for name, is_encrypted in _zip_entries(message, part):
        names.add(name)
        if is_encrypted:
            yield "ARCHIVE_ENCRYPTED"
    kinds = {_extensions(name)[-1] for name in names}
    if any(map(_is_disguised, names)):
        yield "ATTACHMENT_DOUBLE_EXTENSION"
    if len(names) <= 3 and kinds & (_PROGRAMS | _SCRIPTS):
        yield "ATTACHMENT_PROGRAM"
    elif kinds & _PROGRAMS or (len(names) == 1 and kinds & (_PAGES | _MACROS | _ARCHIVES)):
        yield "ATTACHMENT_SCRIPT"


def _decoded(message: Message, part: Part, start: int) -> bytes:
    return decode_transfer(message.raw[start : min(start + _READ_BYTES, part.end)], part.encoding)
