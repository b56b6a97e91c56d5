"""Settings for the ways in which reports arrive."""

from pathlib import Path

from spamd.settings.values import Address, Section


class Reports(Section, frozen=True):
    spool: Path | None = None
    group: str = "spamd-filter"
    trusted_logins: tuple[str, ...] = ()
    spam_addresses: tuple[Address, ...] = ()
    ham_addresses: tuple[Address, ...] = ()
    maildirs: tuple[Path, ...] = ()
    junk_folders: tuple[str, ...] = ("Junk", "Spam", "Junk E-mail", "Junk Email", "Junk Mail", "Bulk Mail")
    # Dovecot's lazy_expunge keeps deleted mail in EXPUNGED.
    trash_folders: tuple[str, ...] = ("Trash", "Deleted Items", "Deleted Messages", "Deleted", "Bin", "EXPUNGED")

    def __post_init__(self) -> None:
        if both := set(self.spam_addresses) & set(self.ham_addresses):
            raise ValueError(f"reports.ham_addresses: {min(both)} is a spam address as well")
        if both_folders := {*map(str.lower, self.junk_folders)} & {*map(str.lower, self.trash_folders)}:
            raise ValueError(f"reports.trash_folders: {min(both_folders)} is a junk folder as well")
