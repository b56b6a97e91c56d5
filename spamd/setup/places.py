"""Where the other servers' configuration is."""

import os
from pathlib import Path

from msgspec import Struct

from spamd.settings.file import SYSTEM_FILE, find_settings_file
from spamd.setup.programs import find_program, run


class Places(Struct, frozen=True):
    # A prefix for the system's own folders.
    root: Path = Path("/")
    postfix_dir: Path | None = None
    dovecot_dir: Path | None = None

    @property
    def is_live(self) -> bool:
        return self.root == Path("/")

    def under_root(self, path: Path | str) -> Path:
        return self.root / Path(path).relative_to("/")

    def inside_root(self, path: Path) -> Path:
        return "/" / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def settings_file(self, given: Path | None) -> Path | None:
        found, usual = find_settings_file(given), self.under_root(SYSTEM_FILE)
        if found and (given or found != SYSTEM_FILE):
            return found
        return usual if usual.exists() else None

    def postfix(self) -> Path | None:
        """None where there is no Postfix. A folder that was asked for is returned even if it is empty."""
        if named := self.postfix_dir or os.environ.get("MAIL_CONFIG"):
            return Path(named).absolute()
        if not find_program("postconf"):
            return None
        folder = self.under_root(run("postconf", "-dh", "config_directory").strip())
        return folder if (folder / "main.cf").exists() else None

    def dovecot(self) -> Path | None:
        if self.dovecot_dir:
            return self.dovecot_dir.absolute()
        folder = self.under_root("/etc/dovecot")
        return folder if find_program("doveconf") and (folder / "dovecot.conf").exists() else None
