"""Says what a mail folder means: by its special-use flags, then the configured names, then the usual names."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from enum import Enum

from spamd.mailstores import folder_names
from spamd.settings.reports import Reports


class Role(Enum):
    INBOX = "inbox"
    ARCHIVE = "archive"
    JUNK = "junk"
    TRASH = "trash"
    DRAFTS = "drafts"
    SENT = "sent"
    # May hold spam, yet is not the user's Junk: "Junk/Old", "Spam 2019", "shared/bob/Junk". It teaches nothing.
    DOUBTFUL = "doubtful"
    # A folder that cannot be placed, as most of a user's own cannot.
    OTHER = "other"


# A move from Junk is a ham report only if it ends in one of these.
RESCUES = frozenset({Role.INBOX, Role.ARCHIVE})
# RFC 6154 and 8457. Of several flags, the first here counts. The last three mark views that may show Junk as well.
SPECIAL_USE = {
    "\\Trash": Role.TRASH,
    "\\Junk": Role.JUNK,
    "\\Drafts": Role.DRAFTS,
    "\\Sent": Role.SENT,
    "\\Archive": Role.ARCHIVE,
    "\\All": Role.DOUBTFUL,
    "\\Flagged": Role.DOUBTFUL,
    "\\Important": Role.DOUBTFUL,
}
# What may stand above the standard folders, in this order.
PREFIXES = ("INBOX", "[Gmail]", "[Google Mail]")

_USUAL = {
    Role.TRASH: folder_names.TRASH,
    Role.JUNK: folder_names.JUNK,
    Role.DRAFTS: folder_names.DRAFTS,
    Role.SENT: folder_names.SENT,
    Role.ARCHIVE: folder_names.ARCHIVE,
    Role.DOUBTFUL: folder_names.DOUBTFUL,
}
_HINT_OF_JUNK = re.compile(
    r"(?<![a-z])(?:caught|probably|possible|learn|is)?(?:spam|junk|trash|спам)"
    r"(?:s|e?mails?|box|folder|ordner|trap|assassin)?(?![a-z])"
)
# What programs and people add to the name of a second or an old folder: Sent-1, Trash (iCloud), sent-mail-jan-2024.
_COPY_MARK = re.compile(
    r"(?:-(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?[ _-]*(?:[0-9][0-9 _-]*|\(.*\)|[ _-](?:old|alt))\Z"
)
# How mail programs divide an archive: 2024, 2024-03.
_PERIOD = re.compile(r"[0-9-]+")


class FolderRoles:
    def __init__(self, reports: Reports) -> None:
        configured = {Role.TRASH: reports.trash_folders, Role.JUNK: reports.junk_folders}
        self._names = [
            (decode_imap_utf7(name), role)
            for table in (configured, _USUAL)
            for role, names in table.items()
            for name in names
        ]
        self._roles = {_steps([name]): role for name, role in reversed(self._names)}
        self._longest = max(map(len, self._roles))

    def role(self, path: Sequence[str], flags: Collection[str] = ()) -> Role:
        """`path` is the decoded names from the top folder down; an empty one is the Inbox."""
        if not (steps := _steps(path)):
            return Role.INBOX
        given = {flag.lower() for flag in flags}
        for flag, role in SPECIAL_USE.items():
            if flag.lower() in given:
                return role
        if steps in self._roles:
            return self._roles[steps]
        within = {
            self._roles.get(steps[start : start + length])
            for start in range(len(steps))
            for length in range(1, self._longest + 1)
        }
        if Role.TRASH in within:
            return Role.TRASH
        within |= {self._roles.get((_COPY_MARK.sub("", step),)) for step in steps}
        words = {self._roles.get((word,)) for step in steps for word in re.split("[ _]", step)}
        if (
            within & {Role.JUNK, Role.TRASH, Role.DOUBTFUL}
            or Role.JUNK in words
            or any(map(_HINT_OF_JUNK.search, steps))
        ):
            return Role.DOUBTFUL
        for role in (Role.DRAFTS, Role.SENT):
            if role in within:
                return role
        is_archive = self._roles.get(steps[:1]) is Role.ARCHIVE and all(map(_PERIOD.fullmatch, steps[1:]))
        return Role.ARCHIVE if is_archive else Role.OTHER

    def names(self, role: Role) -> list[str]:
        """The names that give a top folder this role."""
        return list(dict.fromkeys(name for name, _ in self._names if self.role([name]) is role))


def decode_imap_utf7(name: str) -> str:
    """RFC 3501 5.1.3, in which IMAP and most stores spell their folders. Any other name is returned as it is."""
    if "&" not in name:
        return name
    with suppress(UnicodeError):
        return re.sub(
            r"&([A-Za-z0-9+,]*)-",
            lambda run: f"+{run[1].replace(',', '/')}-".encode().decode("utf-7") if run[1] else "&",
            name,
        )
    return name


def _steps(path: Sequence[str]) -> tuple[str, ...]:
    """The path as it is compared. Both separators divide it, since stores and servers differ in which they use."""
    steps = [step for name in path for part in re.split(r"[./]", _folded(name)) if (step := " ".join(part.split()))]
    for prefix in PREFIXES:
        if steps[:1] == [prefix.lower()] and (len(steps) > 1 or prefix == "INBOX"):
            del steps[0]
    return tuple(steps)


def _folded(name: str) -> str:
    """Without letter case, also that of Turkish, whose dotted and dotless i both become i."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("i\u0307", "i").replace("\u0131", "i")
    return unicodedata.normalize("NFC", folded)
