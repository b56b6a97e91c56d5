"""Settings for the ways in which reports arrive."""

from pathlib import Path

from spamd.settings.values import Address, Section


class Reports(Section, frozen=True):
    spool: Path | None = None
    group: str = "spamd-filter"
    trusted_logins: tuple[str, ...] = ()
    spam_addresses: tuple[Address, ...] = ()
    ham_addresses: tuple[Address, ...] = ()
