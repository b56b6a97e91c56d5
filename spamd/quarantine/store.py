"""The quarantine: a Maildir whose files each start with one header that holds the envelope.

A message's file never changes. What became of it for each recipient is in `disposals/ID`, and the message goes once it
is held for nobody. Each change leaves an empty file in `changed`, which tells the index where to look.
"""

import fcntl
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from spamd.errors import NewerFormat, SpamdError
from spamd.mail.decoding import decode_words
from spamd.mail.envelope import Envelope
from spamd.mail.headers import read_header, values
from spamd.quarantine.disposals import Disposal, Fate, read_disposals, still_held, write_disposals
from spamd.quarantine.stored_envelope import StoredEnvelope, from_stored, to_stored
from spamd.state.files import create_private, make_folder, sync_folder, unique_name, write_durably

FORMAT = 1
# For a release of the same message that is under way.
WAIT_SECONDS = 20

_FIELD = b"X-Spam-Quarantine: "
_PREVIEW_BYTES = 64 << 10
_POLL_SECONDS = 0.02
_ID = re.compile(r"[0-9]{1,20}\.M[0-9]{1,20}R[0-9a-f]{1,64}")
# A mail reader moves what it has seen to cur, and adds sizes and flags to the name. Any other file is not ours.
_FILE_NAME = re.compile(rf"({_ID.pattern})(?:[,:].*)?")


class NotHeld(SpamdError):
    pass


class BeingReleased(SpamdError):
    pass


class Held(Struct, frozen=True):
    id: str
    time: float
    points: float
    # As it came, with every recipient.
    envelope: Envelope
    author: str
    subject: str
    message_id: str
    size: int
    fate: Fate


class Quarantine:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._disposals = folder / "disposals"
        self._changed = folder / "changed"
        self._paths: dict[str, str] = {}
        self._cur_read_at: int | None = None
        self._unsynced: set[Path] | None = None

    def add(self, envelope: Envelope, points: float, pieces: Iterable[bytes | memoryview]) -> str:
        """Returns the message's id once it is on disk."""
        for folder in (self._folder, *(self._folder / name for name in ("tmp", "new", "cur"))):
            make_folder(folder)
        label = {"format": FORMAT, "points": points, "envelope": msgspec.to_builtins(to_stored(envelope))}
        # Not msgspec's JSON, which refuses the surrogates that stand for raw bytes in an address.
        field = _FIELD + json.dumps(label, indent=0).replace("\n", "\r\n ").encode() + b"\r\n"
        name = unique_name()
        write_durably(self._folder / "new" / name, [field, *pieces], self._folder / "tmp")
        self._note_change(name)
        return name

    def ids(self) -> list[str]:
        """The newest first."""
        self._scan()
        return sorted(self._paths, reverse=True)

    def describe(self, held_id: str) -> Held:
        with self._open(held_id) as file:
            return self._read_label(held_id, file)[0]

    def read(self, held_id: str) -> tuple[Held, bytes]:
        with self._open(held_id) as file:
            held, start = self._read_label(held_id, file)
            file.seek(start)
            return held, file.read()

    def fate(self, held_id: str) -> Fate:
        """Also of a message that is gone. It is empty if that was purged whole, has expired, or never was here."""
        try:
            return self.describe(held_id).fate
        except NotHeld:
            return Fate((), read_disposals(self._disposals / held_id) if _ID.fullmatch(held_id) else {})

    def members(self, held_id: str) -> dict[str, tuple[str, ...]]:
        """Whom each alias among its recipients reached. Empty once the message is gone."""
        try:
            return self.describe(held_id).envelope.members
        except NotHeld:
            return {}

    @contextmanager
    def locked(self, held_id: str, wait: float = WAIT_SECONDS) -> Iterator[None]:
        """Lends the message to one caller at a time."""
        deadline = time.monotonic() + wait
        with self._open(held_id) as file:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.monotonic() >= deadline:
                    raise BeingReleased(f"a release of {held_id} is still under way")
                time.sleep(_POLL_SECONDS)
            self._path(held_id)  # whoever had the lock may have removed it
            yield

    def record(self, held: Held, disposals: dict[str, Disposal]) -> None:
        """Replaces the disposals of a message that is `locked`."""
        for folder in (self._disposals, self._folder / "tmp"):
            make_folder(folder)
        write_disposals(self._disposals / held.id, disposals, self._folder / "tmp")
        self._note_change(held.id)
        if not still_held(held.envelope, disposals):
            self._unlink(held.id)

    def remove(self, held_id: str, wait: float = WAIT_SECONDS) -> None:
        with self.locked(held_id, wait):
            self._unlink(held_id)

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        """What is removed in the block is gone for sure only after it, which saves a wait for the disk on each."""
        self._unsynced = set()
        try:
            yield
        finally:
            folders, self._unsynced = self._unsynced, None
            for folder in folders:
                sync_folder(folder)

    def purge_for(self, held_id: str, addresses: Iterable[str]) -> None:
        """It stays held for the other recipients."""
        with self.locked(held_id):
            held = self.describe(held_id)
            if not (chosen := set(addresses).intersection(held.fate.held_for)):
                raise NotHeld(f"{held_id} is not held for that recipient")
            self.record(held, held.fate.disposals | dict.fromkeys(chosen, Disposal("purged", time.time())))

    def older_than(self, days: float) -> list[str]:
        return [held_id for held_id in self.ids() if arrival(held_id) < time.time() - days * 86400]

    def expire(self, days: float) -> Iterator[str]:
        """Removes the older messages and yields their ids. A failure is raised once all the others are gone."""
        failure = None
        with self.in_bulk():
            for held_id in self.older_than(days):
                try:
                    self.remove(held_id, wait=0)
                except (NotHeld, BeingReleased):
                    continue
                except OSError as error:
                    failure = error
                else:
                    yield held_id
        for held_id in self._names(self._disposals):
            if arrival(held_id) < time.time() - days * 86400 and held_id not in self._paths:
                (self._disposals / held_id).unlink(missing_ok=True)
        if failure:
            raise failure

    def version(self, held_id: str) -> int:
        """Differs after each change to the message's disposals."""
        return _modified(self._disposals / held_id)

    def versions(self) -> dict[str, int]:
        """Of all messages."""
        self._scan()
        disposed = {
            held_id: self.version(held_id) for held_id in self._names(self._disposals) if held_id in self._paths
        }
        return dict.fromkeys(self._paths, 0) | disposed

    def last_change(self) -> int:
        """When a file last came or went, by anyone's hand, in nanoseconds."""
        return max(_modified(folder) for folder in (self._folder / "new", self._folder / "cur", self._disposals))

    def changes(self) -> dict[str, int]:
        """The messages that spamd has changed since `forget_change`, and when."""
        return {held_id: _modified(self._changed / held_id) for held_id in self._names(self._changed)}

    def forget_change(self, held_id: str) -> None:
        (self._changed / held_id).unlink(missing_ok=True)

    def _note_change(self, held_id: str) -> None:
        with suppress(OSError):  # the index then finds the change by reading the folders
            make_folder(self._changed)
            self.forget_change(held_id)
            os.close(create_private(self._changed / held_id))

    def _unlink(self, held_id: str) -> None:
        path = Path(self._path(held_id))
        path.unlink(missing_ok=True)
        self._paths.pop(held_id, None)
        self._note_change(held_id)
        if self._unsynced is None:
            sync_folder(path.parent)
        else:
            self._unsynced.add(path.parent)

    def _names(self, folder: Path) -> list[str]:
        try:
            return list(filter(_ID.fullmatch, os.listdir(folder)))
        except FileNotFoundError:
            return []

    def _scan(self) -> None:
        self._paths = self._files("new") | self._files("cur")

    def _files(self, name: str) -> dict[str, str]:
        try:
            with os.scandir(self._folder / name) as entries:
                return {ours[1]: e.path for e in entries if (ours := _FILE_NAME.fullmatch(e.name)) and e.is_file()}
        except FileNotFoundError:
            return {}

    def _path(self, held_id: str) -> str:
        """Only `cur` is read again when the file is not where it was, since `new` may be very large."""
        if _ID.fullmatch(held_id):
            for path in (self._paths.get(held_id), f"{self._folder}/new/{held_id}"):
                if path and os.path.isfile(path):
                    return path
            if (changed := _modified(self._folder / "cur")) != self._cur_read_at:
                self._paths |= self._files("cur")
                self._cur_read_at = changed if time.time_ns() - changed > 10**9 else None  # file times are coarse
                if (path := self._paths.get(held_id)) and os.path.isfile(path):
                    return path
        raise _not_held(held_id)

    def _open(self, held_id: str) -> IO[bytes]:
        try:
            return open(self._path(held_id), "rb")
        except FileNotFoundError:
            raise _not_held(held_id) from None

    def _read_label(self, held_id: str, file: IO[bytes]) -> tuple[Held, int]:
        lines = [file.readline()]
        while (line := file.readline()).startswith(b" "):
            lines.append(line)
        try:
            label = json.loads(b"".join(lines).removeprefix(_FIELD))
            if label["format"] > FORMAT:
                raise NewerFormat(f"the quarantined message {held_id}", label["format"], FORMAT)
            envelope, points = from_stored(msgspec.convert(label["envelope"], StoredEnvelope)), float(label["points"])
        except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
            raise SpamdError(f"the quarantined message {held_id} has no readable envelope") from error
        fields, _ = read_header(line + file.read(_PREVIEW_BYTES))
        author, subject, message_id = (
            decode_words(b" ".join(values(fields, name))) for name in (b"from", b"subject", b"message-id")
        )
        size, disposals = os.fstat(file.fileno()).st_size, read_disposals(self._disposals / held_id)
        fate = Fate(still_held(envelope, disposals), disposals)
        held = Held(held_id, arrival(held_id), points, envelope, author, subject, message_id, size, fate)
        return held, sum(map(len, lines))


def arrival(held_id: str) -> float:
    return float(held_id.partition(".")[0])


def _not_held(held_id: str) -> NotHeld:
    return NotHeld(f"no message {held_id!r} is in the quarantine; it may have been released or purged")


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return 0
