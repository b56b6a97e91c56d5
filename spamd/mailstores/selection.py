"""Decides what stored mail may teach. Where it is not clear what a person meant, a message is left out."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from spamd.errors import SpamdError
from spamd.mail.dates import stated_time
from spamd.mail.headers import Field
from spamd.mail.other_filters import flagged_by_filter
from spamd.mailstores.file_formats import NOT_MAIL
from spamd.mailstores.flags import Flags
from spamd.mailstores.folder_roles import FolderRoles, Role
from spamd.mailstores.mailboxes import Folder, Stored, entries_at
from spamd.settings.reports import Reports

DAY = 86400
# Ham from this long before the spam begins is an old archive, if it is more than a few stragglers.
ARCHIVE_DAYS = 180
_STRAGGLERS = 0.1
_NEWEST_HAM = 20
# If even the spam is older, the mail is a research corpus.
_CORPUS_DAYS = 5 * 365
# Mail that spans less is all equally recent, and keeps the order in which it was given.
_ONE_PERIOD_DAYS = 14

_NOT_HAM = {
    Role.TRASH: "in Trash",
    Role.JUNK: "in Junk",
    Role.DOUBTFUL: "in a folder that may hold spam",
    Role.DRAFTS: "a draft",
    Role.SENT: "sent mail",
}
# Mail in Junk speaks against a copy elsewhere, even if only ham is wanted.
_HAVE_A_SAY = "", _NOT_HAM[Role.JUNK]
_FINGERPRINT_FIELDS = frozenset((b"message-id", b"date", b"from", b"subject"))
# Of several roles, as Gmail's labels give, the first here counts.
_ROLES = (*_NOT_HAM, Role.INBOX, Role.ARCHIVE, Role.OTHER)
# They mark the notes, events and contacts that Apple's programs and Kolab keep in mail folders.
_NOT_MAIL_FIELDS = frozenset((b"x-uniform-type-identifier", b"x-kolab-type"))


# Like map, but it may use several processes.
Spread = Callable[[Callable[[Stored], Any], Sequence[Stored]], Iterable[Any]]
# The fields of a Candidate after the first.
_Findings = tuple[Role, bool, str, float | None, int]


class Candidate(Struct):
    stored: Stored
    role: Role
    spam: bool
    # Why it teaches nothing; empty if it does.
    left_out: str
    arrival: float | None = None
    # The same for copies of one message; 0 if that cannot be told.
    fingerprint: int = 0


class MailSelection:
    """Collects mail with the labels that it was given. `finish` then decides what depends on the whole."""

    def __init__(self, reports: Reports, spread: Spread = map) -> None:
        self._role = cache(FolderRoles(reports).role)
        self._role_in = lru_cache(4096)(self._role_of)
        self._spread = spread
        self._found: dict[str, Candidate] = {}

    def add_paths(self, spam_paths: Sequence[Path], ham_paths: Sequence[Path]) -> list[Path]:
        """Mail under two paths goes by the nearer one. Returns the paths that hold no mail."""
        spam, ham = ({path.resolve(): path for path in paths} for paths in (spam_paths, ham_paths))
        empty = []
        for real, path in sorted((spam | ham).items(), key=lambda given: len(given[0].parts)):
            # One directory called "spam" may be meant as ham. Among several, a shell's * has named it.
            is_discard = self._role((real.name,)) in (Role.JUNK, Role.TRASH, Role.DRAFTS)
            entries = list(entries_at(path, name_counts=is_discard and real in ham and len(ham) > 1))
            if (
                real in spam
                and real in ham
                and not any(self.role_of(stored) is Role.JUNK and not _is_named(stored) for stored in entries)
            ):
                raise SpamdError(f"{path} is given as both --spam and --ham, but has no Junk folder within it")
            given, whole = ("", f"{real}/") if path == Path() else (str(path), str(real))
            for candidate in self.examine(entries, None if real in spam and real in ham else real in spam):
                self._found[whole + candidate.stored.name.removeprefix(given)] = candidate
            if all(stored.problem for stored in entries):
                empty.append(path)
        return empty

    def examine(self, entries: Sequence[Stored], spam: bool | None) -> list[Candidate]:
        """What each may teach, without adding it. With no label, Junk is spam and kept mail is ham."""
        findings = self._spread(lambda stored: self._examine(stored, spam), entries)
        candidates = [Candidate(stored, *found) for stored, found in zip(entries, findings, strict=True)]
        labelled = [each for each in candidates if each.stored.labels and each.stored.folder.is_mailbox]
        if spam and any(each.role is Role.JUNK for each in labelled):  # a whole Gmail account
            for each in taken(labelled):
                each.left_out = "" if each.role is Role.JUNK else "not labelled as spam"
        return candidates

    def add_account(self, entries: Iterable[Stored]) -> list[Stored]:
        """Its Junk is spam, and the mail that it keeps is ham. Returns its sent mail."""
        sent = []
        for stored in entries:
            kept = replace(stored, read_header=None)  # an account's headers are in memory, and would stay there
            candidate = self._found[stored.name] = Candidate(kept, *self._examine(stored, None))
            if candidate.role is Role.SENT and not stored.problem and Flags.DELETED not in stored.flags:
                sent.append(candidate.stored)
        return sent

    def finish(self, since: float | None = None) -> list[Candidate]:
        """Without `since`, an old archive beside recent spam is left out."""
        candidates = list(self._found.values())
        if since is not None:
            _leave_out_older(taken(candidates), since)
        _leave_out_contradictions(candidates)
        if since is None:
            _leave_out_old_archive(taken(candidates))
        return candidates

    def role_of(self, stored: Stored) -> Role:
        return self._role_in(stored.folder, stored.labels)

    def _role_of(self, folder: Folder, labels: tuple[str, ...]) -> Role:
        above = {self._role((name,)) for name in folder.above} & _NOT_HAM.keys()
        # What lies below Junk is not the Junk folder itself, and may be called "Not spam".
        roles: set[Role] = {Role.DOUBTFUL if role is Role.JUNK else role for role in above}
        roles.add(self._role(folder.path, folder.special_use) if folder.is_mailbox or folder.path else Role.OTHER)
        if labels:  # they outrank the file's name, but not a later move to Junk or Trash
            roles &= {Role.JUNK, Role.TRASH}
            roles |= {Role.SENT if label == "Chat" else self._role((label,)) for label in labels}
        return min(roles, key=_ROLES.index)

    def _examine(self, stored: Stored, label: bool | None) -> _Findings:
        role = self.role_of(stored)
        spam = role is Role.JUNK if label is None else label
        left_out = _objection(stored, role, spam)
        if left_out not in _HAVE_A_SAY:
            return role, spam, left_out, None, 0
        try:
            fields = stored.fields()
        except FileNotFoundError:
            return role, spam, "deleted", None, 0
        names = dict(fields)
        if not left_out and not _NOT_MAIL_FIELDS.isdisjoint(names):
            left_out = NOT_MAIL
        elif not left_out and not spam and _may_be_unseen(stored, role) and flagged_by_filter(fields):
            left_out = "flagged by a filter, and never filed"
        fingerprint = _fingerprint(fields) if b"message-id" in names else 0
        return role, spam, left_out, stated_time(fields) or stored.stored_at, fingerprint


def as_indexed(index: str, labelled: Sequence[tuple[bool, Stored]], since: float | None) -> list[Candidate]:
    """Whoever wrote an index has labelled each message, so nothing but `since` leaves one out."""
    folder = Folder(index)
    candidates = [Candidate(replace(stored, folder=folder), Role.OTHER, spam, "") for spam, stored in labelled]
    if since is not None:
        for each in candidates:
            each.arrival = stated_time(each.stored.fields())
        _leave_out_older(candidates, since)
    return candidates


def taken(candidates: Iterable[Candidate]) -> list[Candidate]:
    return [each for each in candidates if not each.left_out]


def oldest_first(candidates: Sequence[Candidate], spam: bool) -> list[Stored]:
    """One class, by arrival, since an online learner trusts most what it heard last."""
    chosen = [each for each in taken(candidates) if each.spam == spam]
    times = [each.arrival for each in chosen if each.arrival]
    if times and max(times) - min(times) > _ONE_PERIOD_DAYS * DAY:
        chosen.sort(key=lambda each: each.arrival or 0)
    return [each.stored for each in chosen]


def _fingerprint(fields: list[Field]) -> int:
    named = sorted([field for field in fields if field[0] in _FINGERPRINT_FIELDS], key=itemgetter(0))
    return hash(b"\0".join(chain.from_iterable(named)).translate(None, b" \t\n\r\v\f"))


def _objection(stored: Stored, role: Role, spam: bool) -> str:
    if stored.problem:
        return stored.problem
    if Flags.DELETED in stored.flags:
        return "deleted"
    if Flags.DRAFT in stored.flags:
        return _NOT_HAM[Role.DRAFTS]
    if not spam and stored.flags & (Flags.JUNK | Flags.NOT_JUNK | Flags.VOUCHED) == Flags.JUNK and role not in _NOT_HAM:
        return "marked as junk"
    # Whoever names a folder settles a doubt about it. But a shell's * names Junk and Trash as well.
    if spam:
        is_meant = role in (Role.JUNK, Role.DOUBTFUL) or _is_named(stored)
    else:
        is_meant = role in (Role.DOUBTFUL, Role.SENT) and _is_named(stored)
    return "" if is_meant else _NOT_HAM.get(role, "")


def _is_named(stored: Stored) -> bool:
    return stored.folder.is_named and not stored.labels


def _may_be_unseen(stored: Stored, role: Role) -> bool:
    """Whether mail may have got there with nobody looking at it."""
    fills_itself = role is Role.INBOX or stored.folder.is_root or (stored.folder.is_mailbox and not _is_named(stored))
    return fills_itself and Flags.VOUCHED not in stored.flags


def file_time(stored: Stored) -> float | None:
    """None for a message in an mbox or a pipe, which has no file of its own."""
    return os.path.getmtime(stored.name) if os.path.isfile(stored.name) else None


def _leave_out_older(candidates: list[Candidate], since: float) -> None:
    for each in candidates:
        if (each.arrival or file_time(each.stored) or since) < since:
            each.left_out = "older than --since"


def _leave_out_contradictions(candidates: list[Candidate]) -> None:
    labels = defaultdict(set)
    for each in candidates:
        if each.left_out in _HAVE_A_SAY:
            labels[each.fingerprint].add(each.spam or each.role is Role.JUNK)
    for each in taken(candidates):
        if each.fingerprint and len(labels[each.fingerprint]) > 1:
            each.left_out = "among both spam and ham"


def _leave_out_old_archive(candidates: list[Candidate]) -> None:
    """Beside recent spam it teaches that old mail is good, and drowns the spam."""
    spam_times, ham_times = (
        sorted(each.arrival for each in candidates if each.spam == side and each.arrival) for side in (True, False)
    )
    # When the spam comes in another run, the newest ham shows what is recent, though less surely.
    recent, days = (spam_times, ARCHIVE_DAYS) if spam_times else (ham_times[-_NEWEST_HAM:], _CORPUS_DAYS)
    if not recent or recent[len(recent) // 2] < time.time() - _CORPUS_DAYS * DAY:
        return
    # Not the very first, whose date may be forged.
    start = min(recent[len(recent) // 10], time.time()) - days * DAY
    ham = [each for each in candidates if not each.spam]
    old = [each for each in ham if each.arrival and each.arrival < start]
    if len(old) > _STRAGGLERS * len(ham):
        for each in old:
            each.left_out = f"an old archive, from before {time.strftime('%Y-%m-%d', time.gmtime(start))}; see --since"
