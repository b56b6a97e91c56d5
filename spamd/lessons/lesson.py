"""What the log stores. A lesson holds hashes, and no text of the message."""

import zlib
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from spamd.features.vector import from_bytes
from spamd.model.learner import Example
from spamd.model.values import Origin

# Every other source names the way in which a person's report came: cli, imap, spamc, address, folder, web, release.
IMPORT = "import"
GUESS = "guess"
# Mail that a user answered, and mail to a spam trap. The model takes both as it takes imports.
ANSWER = "answer"
TRAP = "trap"
NOT_REPORTS = IMPORT, GUESS, ANSWER, TRAP

_HASH_BITS = 20

# "changed": it replaced the opposite report. "waiting": it is on disk until the log is back.
Outcome = Literal["learnt", "changed", "known", "waiting"]


class Lesson(Struct, frozen=True, omit_defaults=True):
    key: bytes
    vector: bytes
    spam: bool
    source: str
    # Empty for the whole site.
    user: str
    time: float
    # The keys of this copy in release 0.1.0, and in that release on Debian 12's Python, where they differ from `key`.
    # They are not stored in the log.
    former_key: bytes = b""
    misread_key: bytes = b""

    @property
    def is_veto(self) -> bool:
        return self.source == GUESS and self.spam and not self.vector

    def all_keys(self) -> Iterator[bytes]:
        return filter(None, (self.key, self.former_key, self.misread_key))

    def example(self) -> Example:
        if self.source != GUESS:
            origin: Origin = "import" if self.source in NOT_REPORTS else "report"
            return Example(from_bytes(self.vector), self.spam, origin, self.user)
        return Example(from_bytes(self.vector), False, "veto" if self.is_veto else "delivery" if self.spam else "guess")


def withheld_guess(key: bytes, time: float, sender: bytes = b"") -> Lesson:
    """Says that a message is not to be guessed as ham. It is stored as a guess that has the other label and no tokens.

    With the vector's `sender` entries it notes a delivery that drew no complaint. Without, it is a veto.
    Every release refuses a guess on a message that has a lesson, so hosts that know nothing of this obey it too.
    """
    return Lesson(key, sender, True, GUESS, "", time)


def checkpoint(position: int, key: bytes, time: float) -> int:
    """A position with a hash of the lesson there, which tells if the log is still the one that a model has followed."""
    return position << _HASH_BITS | zlib.crc32(key + repr(float(time)).encode()) % (1 << _HASH_BITS)


def position_of(mark: int) -> int:
    return mark >> _HASH_BITS


class Record(Struct, frozen=True):
    """A stored lesson without its vector."""

    id: int
    key: bytes
    spam: bool
    source: str
    user: str
    time: float


class Entry(Struct, frozen=True):
    position: int
    lesson: Lesson
    replaces: Lesson | None


class Head(Struct, frozen=True):
    # Changes whenever the log's past does, which tells every host to rebuild its model.
    generation: int
    position: int
    capacity: int


class Selection(Struct, frozen=True):
    """The lessons that meet every given condition."""

    ids: tuple[int, ...] | None = None
    keys: tuple[bytes, ...] | None = None
    user: str | None = None
    source: str | None = None
    since: float | None = None
    before_id: int | None = None
    # Any of these.
    users: tuple[str, ...] | None = None
    spam: bool | None = None
    until: float | None = None
