"""Lists the messages in files, folders, Maildirs, mboxes and indexes. Each is read only when it is wanted."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from typing import IO

import webencodings
from msgspec import Struct
from msgspec.structs import replace

from spamd.errors import SpamdError
from spamd.mail.decoding import decode_words
from spamd.mail.headers import Field, mbox_line_end, read_header, values
from spamd.mailstores import mbox
from spamd.mailstores.file_formats import BOM, NOT_MAIL, Opener, Unreadable, find_header, open_unpacked, read_start
from spamd.mailstores.flags import Flags, from_emlx, from_maildir, from_mbox
from spamd.mailstores.folder_roles import decode_imap_utf7
from spamd.mailstores.maildirs import Maildir, MailFile

MAX_MESSAGE_BYTES = 256 << 20

# What mail stores and desktops keep beside the mail, including copies of it for searching or compacting.
_HOUSEKEEPING = re.compile(
    r"\..*|dovecot[.-].*|courier.*|cyrus\..*|maildirfolder|maildirsize|subscriptions|Thumbs\.db|desktop\.ini"
    r"|table_of_contents|nstmp(-\d+)?|.*\.(msf|mozmsgs|sieve|svbin|lock|mailsignature|mht|mhtml)"
)
_FOLDER_SUFFIX = re.compile(r"(\.(sbd|mbox|mbx|imapmbox|directory|gz|bz2|xz))+\Z", re.IGNORECASE)
_APPLE_SUFFIXES = (".mbox", ".imapmbox")
# Directories that stand for a mail folder: Apple Mail's, and those for Thunderbird's and KMail's subfolders.
_MAILBOX_SUFFIXES = (*_APPLE_SUFFIXES, ".sbd", ".directory")
# How a saved message is named, which may start with a From line just as an mbox does.
_MESSAGE_NAME = re.compile(r".*\.(eml|msg|txt)|\d+(\.[0-9a-f]+)?", re.IGNORECASE)
_HOST_OR_ADDRESS = re.compile(r".+@.+\..+|[a-z0-9_-]+(\.[a-z0-9_-]+)+")
_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *+\r?\n")
_LABEL = re.compile(r'"([^"]*)"|([^,"]+)')


class Folder(Struct, frozen=True):
    # What to call it in a table.
    name: str = ""
    # Its names from the top folder down, as FolderRoles takes them.
    path: tuple[str, ...] = ()
    special_use: tuple[str, ...] = ()
    # The plain directories on the way from the path that was given.
    above: tuple[str, ...] = ()
    # A mail program or server fills it. Loose files are somebody's own collection.
    is_mailbox: bool = False
    # It was given by name, and not found below another.
    is_named: bool = True
    # The top of a Maildir that has folders or is a server's, so it may be an inbox under any name.
    is_root: bool = False


class Stored(Struct, frozen=True):
    # The path, with ":N" for the Nth message of an mbox.
    name: str
    read: Callable[[], bytes]
    folder: Folder = Folder()
    flags: Flags = Flags.NONE
    # Gmail's, which stand in the place of folders.
    labels: tuple[str, ...] = ()
    # Reads at least the header, if that is quicker than reading it all.
    read_header: Callable[[], bytes] | None = None
    # When the store got it, if it says.
    stored_at: float | None = None
    # Why this is no message after all. It completes "the file is".
    problem: str = ""

    def fields(self) -> list[Field]:
        start = (self.read_header or self.read)()
        return find_header(start)[0] or read_header(start, mbox_line_end(start))[0]


def messages_at(path: Path) -> Iterator[Stored]:
    """The messages in a file, or in everything below a folder. `-` is standard input."""
    return _without_problems(str(path), entries_at(path))


def entries_at(path: Path, *, name_counts: bool = False) -> Iterator[Stored]:
    """Also what is no message, with its `problem`. A file that was named and cannot be read raises instead.

    A plain directory's own name says nothing of its mail, unless `name_counts`.
    """
    name = str(path)
    if name == "-":
        yield from _in_file(name, partial(io.BytesIO, sys.stdin.buffer.read()), Folder("standard input", (name,)))
    elif os.path.isfile(name):
        yield from _in_named_file(name)
    elif not path.is_dir():  # a pipe can be read only once
        yield from _in_file(name, partial(io.BytesIO, path.read_bytes()), Folder(name, (path.name,)))
    elif _is_maildir_part(whole := Path(os.path.abspath(path))):
        yield from _in_maildir(path.parent if path.name else Path(".."), Folder(), only=whole.name)
    else:
        is_mailbox = whole.name.endswith(_MAILBOX_SUFFIXES) or (path / "mbox").is_file()
        own_path = _folder_path(whole.name) if is_mailbox or name_counts else ()
        yield from _below(path, Folder(name, own_path, is_mailbox=is_mailbox))


def read_index(index: Path) -> list[tuple[bool, Stored]]:
    """Reads lines of `spam PATH` or `ham PATH`, the TREC format. Returns whether each message is spam."""
    text, _ = webencodings.decode(index.read_bytes(), "utf-8", "surrogateescape")  # or as its byte-order mark says
    labelled, directory = [], str(index.parent)
    for number, line in enumerate(text.splitlines(), 1):
        words = line.strip().split(None, 1)
        if not words or words[0].startswith("#"):
            continue
        if len(words) < 2 or words[0].lower() not in ("spam", "ham"):
            raise SpamdError(f"{index}, line {number}: expected 'spam PATH' or 'ham PATH', not {line[:80]!r}")
        written = os.fsdecode(words[1].encode(errors="surrogateescape"))  # the same file in any locale
        if (found := _indexed(directory, written)) is None:
            raise SpamdError(f"{index}, line {number}: {index.parent / words[1]} does not exist")
        labelled += [(words[0].lower() == "spam", stored) for stored in found]
    return labelled


def _indexed(directory: str, written: str) -> Iterator[Stored] | None:
    name = _joined(directory, written)
    may_be_in_maildir = name.rpartition("/")[0].endswith(("cur", "new", ".")) or "/" not in name
    if not may_be_in_maildir and os.path.isfile(name):
        return _without_problems(name, _in_file(name, partial(_open, name), Folder(), is_labelled=True))
    spellings = name, _joined(directory, written.strip('"').replace("\\", "/"))
    return next((messages_at(Path(path)) for path in spellings if os.path.exists(path)), None)


def _without_problems(name: str, entries: Iterator[Stored]) -> Iterator[Stored]:
    return (stored for stored in entries if not stored.problem or stored.name == name)


def _in_named_file(name: str) -> Iterator[Stored]:
    directory, own = os.path.split(name)
    whole = os.path.abspath(directory)
    if whole.endswith(("/cur", "/new")) and _is_maildir_part(Path(whole)):
        maildir = Path(whole).parent
        folder = Folder(directory or ".", _maildir_path(maildir), is_mailbox=True)
        flags = from_maildir(MailFile((), own, "").flags, _keywords(maildir))
        return _in_file(name, partial(_open, name), folder, flags=flags)
    as_mbox = Folder(name, _folder_path(os.path.basename(whole) if own == "mbox" else own))
    return _in_file(name, partial(_open, name), Folder(directory or "."), as_mbox)


def _joined(directory: str, name: str) -> str:
    """What pathlib gives, which takes as long as reading the file."""
    if "/." in f"/{name}" or "//" in f"/{name}/" or directory.endswith("/"):
        return str(Path(directory, name))
    return name if directory == "." else f"{directory}/{name}"


def _below(directory: Path, folder: Folder) -> Iterator[Stored]:
    """In order of name."""
    if (directory / "cur").is_dir():
        yield from _in_maildir(directory, replace(folder, path=folder.path[:-1]))
        return
    above, parents = (folder.above, folder.path) if folder.is_mailbox else ((*folder.above, *folder.path), ())
    in_apple_mailbox = any(step.endswith(_APPLE_SUFFIXES) for step in directory.absolute().parts)
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        name, whole = entry.name, _joined(str(directory), entry.name)
        child = Folder(whole, (*parents, *_folder_path(name)), (), above, True, False)
        if not entry.is_dir(follow_symlinks=False):
            if entry.is_file() and not _HOUSEKEEPING.fullmatch(name) and entry.stat().st_size:
                as_mbox = replace(folder, name=whole) if name == "mbox" and folder.path else child
                yield from _found(whole, _in_file(whole, partial(_open, whole), folder, as_mbox), folder)
            continue
        path = directory / name
        if (path / "cur").is_dir():
            yield from _found(str(path), _in_maildir(path, replace(child, path=parents)), folder)
        elif name.endswith(_MAILBOX_SUFFIXES):
            yield from _found(str(path), _below(path, child), folder)
        elif in_apple_mailbox:  # its directories are no mail folders, and attached mail is not the owner's
            yield from _below(path, folder) if name != "Attachments" else ()
        elif not _HOUSEKEEPING.fullmatch(name):
            plain = Folder(str(path), _unless_host(name), above=(*above, *parents), is_named=False)
            yield from _found(str(path), _below(path, plain), folder)


def _in_maildir(directory: Path, parent: Folder, only: str = "") -> Iterator[Stored]:
    maildir = Maildir("", directory, ())
    failures: list[OSError] = []
    files = sorted(maildir.files(failures, deleted=True), key=lambda mail: (mail.steps[:-1], mail.name))
    own = (*parent.path, *_maildir_path(Path(os.path.abspath(directory))))
    # Only an account's Inbox has Maildir++ folders, whatever its own name.
    is_account = any(mail.steps[0].startswith(".") for mail in files)
    is_root = any(len(mail.steps) > 1 for mail in files) or os.path.exists(directory / "dovecot-uidvalidity")
    folders: dict[tuple[str, ...], tuple[Folder, str, Callable[[str], Flags]]] = {}
    for mail in files:
        if only and mail.steps != (only,):
            continue
        if mail.steps not in folders:
            place, is_top = directory.joinpath(*mail.steps[:-1]), len(mail.steps) == 1
            path, above = (
                (own, parent.above) if is_top and not is_account else (tuple(mail.folder), (*parent.above, *own))
            )
            folders[mail.steps] = (
                Folder(str(place), path, (), above, True, is_top and parent.is_named, is_top and is_root),
                str(directory.joinpath(*mail.steps)),
                cache(partial(from_maildir, keywords=_keywords(place))),
            )
        folder, part, flags_of = folders[mail.steps]
        name = f"{part}/{mail.name}"
        open_file = partial(_open_in_maildir, name, maildir, mail)
        yield from _found(name, _in_file(name, open_file, folder, flags=flags_of(mail.flags)), folder)
    for failure in failures:
        yield _failed(str(directory / (failure.filename or "")), Folder(str(directory)), failure)


def _found(name: str, entries: Iterator[Stored], folder: Folder) -> Iterator[Stored]:
    """One bad file among many does not stop the rest."""
    try:
        yield from entries
    except FileNotFoundError:  # people delete mail meanwhile
        pass
    except (Unreadable, PermissionError) as error:
        yield _failed(name, folder, error)


def _failed(name: str, folder: Folder, error: Unreadable | OSError) -> Stored:
    problem = error.what if isinstance(error, Unreadable) else f"unreadable: {error.strerror}"
    return Stored(name, bytes, folder, problem=problem)


def _in_file(
    name: str,
    open_file: Opener,
    folder: Folder,
    as_mbox: Folder | None = None,
    flags: Flags | None = None,
    *,
    is_labelled: bool = False,
) -> Iterator[Stored]:
    """An mbox is the folder `as_mbox`. With `flags` it is a Maildir's file: one message, whatever its lines say.

    If someone has said that it is spam or ham, a single message's header can change nothing, and is not looked at.
    """
    open_file, start = open_unpacked(name, open_file)
    offset, length = 0, MAX_MESSAGE_BYTES + 1
    if flags is None and (mbox.is_mbox(start) or mbox.is_fetch_output(start)):
        entries = list(_in_mbox(name, open_file, replace(as_mbox or folder, is_mailbox=True), mbox.is_mbox(start)))
        is_message = len(entries) == 1 and _MESSAGE_NAME.fullmatch(os.path.basename(name))
        yield from [replace(entries[0], folder=folder)] if is_message else entries
        return
    if name.endswith(".emlx") and (line := _EMLX_LENGTH.match(start)):
        offset, length = line.end(), int(line[1])
        with open_file() as file:
            file.seek(offset + length)
            flags = from_emlx(file.read(1 << 16))
    read, header = partial(_read, name, open_file, offset, length), partial(_read_header, open_file, offset)
    if is_labelled:
        yield Stored(name, read, read_header=header)
        return
    fields = find_header(start[offset:])[0]
    # A Maildir's mail has been sorted since any label was written.
    notes = _store_fields(fields)
    flags, labels = (Flags.NONE, _labels(notes)) if flags is None else (flags, ())
    if name.endswith(".eml"):  # Thunderbird's Maildirs keep their flags as its mboxes do
        flags |= from_mbox(notes)
    yield Stored(name, read, folder, flags, labels, header, problem="" if fields else NOT_MAIL)


def _in_mbox(name: str, open_file: Opener, folder: Folder, is_quoted: bool) -> Iterator[Stored]:
    with open_file() as file:
        entries = [
            (
                start,
                end,
                from_mbox(fields),
                _labels(_store_fields(fields)),
                "" if fields and not mbox.is_folder_data(fields) else NOT_MAIL,
            )
            for start, end, fields in (mbox.split_mbox if is_quoted else mbox.split_fetch_output)(file)
        ]
    for number, (start, end, flags, labels, problem) in enumerate(entries, 1):
        own_name = f"{name}:{number}" if len(entries) > 1 else name
        read = partial(_read_from_mbox if is_quoted else _read, own_name, open_file, start, end - start)
        yield Stored(own_name, read, folder, flags, labels, partial(_read_header, open_file, start), problem=problem)


def _store_fields(fields: list[Field]) -> list[Field]:
    """Takeout and Thunderbird write theirs at the very top, where no sender's field can stand."""
    return list(takewhile(lambda field: field[0].startswith(b"x-"), fields))


def _labels(fields: list[Field]) -> tuple[str, ...]:
    if not fields:
        return ()
    text = decode_words(b"".join(values(fields, b"x-gmail-labels")[:1])).replace("\n", "")
    return tuple(sys.intern(label) for quoted, bare in _LABEL.findall(text) if (label := (quoted or bare).strip()))


def _folder_path(name: str) -> tuple[str, ...]:
    return (decode_imap_utf7(_FOLDER_SUFFIX.sub("", name)),)


def _unless_host(name: str) -> tuple[str, ...]:
    """Directories are also named after hosts and addresses, and spam.example.org is no Junk folder."""
    return () if _HOST_OR_ADDRESS.fullmatch(name) else _folder_path(name)


def _maildir_path(directory: Path) -> tuple[str, ...]:
    return () if directory.name.lower() in ("maildir", ".maildir") else _unless_host(directory.name)


def _is_maildir_part(directory: Path) -> bool:
    return directory.name in ("cur", "new") and (directory.parent / "cur").is_dir()


def _keywords(maildir: Path) -> dict[str, str]:
    """The keyword for which each small letter in a file's name stands."""
    path = maildir / "dovecot-keywords"
    if not (path.is_file() and os.access(path, os.R_OK)):
        return {}
    with path.open(errors="replace") as file:
        lines = re.findall(r"^([0-9]{1,2}) (\S+)", file.read(1 << 16), re.MULTILINE)
    return {chr(ord("a") + int(number)): keyword for number, keyword in lines}


def _open(path: Path | str) -> IO[bytes]:
    return open(path, "rb", io.DEFAULT_BUFFER_SIZE)  # which saves asking whether it is a terminal


def _open_in_maildir(name: str, maildir: Maildir, mail: MailFile) -> IO[bytes]:
    try:
        return _open(name)
    except FileNotFoundError:
        return _open(maildir.path_of(mail))


def _read_header(open_file: Opener, offset: int) -> bytes:
    with open_file() as file:
        return read_start(file, offset)


def _read(name: str, open_file: Opener, offset: int, length: int) -> bytes:
    with open_file() as file:
        size = min(length, file.seek(0, os.SEEK_END) - offset)
        if size > MAX_MESSAGE_BYTES:
            raise Unreadable(name, f"over the limit of {MAX_MESSAGE_BYTES >> 20} MiB for one message")
        file.seek(offset)
        return file.read(size).removeprefix(BOM)


def _read_from_mbox(name: str, open_file: Opener, offset: int, length: int) -> bytes:
    return mbox.unquoted(_read(name, open_file, offset, length))
