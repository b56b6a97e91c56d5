"""One Postfix installation, asked and steered through its own commands."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from spamd.errors import SpamdError
from spamd.policy.alias_tables import split_list
from spamd.setup.edits import read_text
from spamd.setup.postfix.master import Service
from spamd.setup.programs import attempt, run


class Queued(Struct, frozen=True):
    id: str
    queue: str
    # Why delivery was put off, for each recipient that has been tried.
    delays: list[str]
    recipients: list[str]


class Postfix:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.master_cf = folder / "master.cf"

    def run(self, program: str, *words: str) -> str:
        return run(program, "-c", self.folder, *words)

    def read_master(self) -> str:
        if (text := read_text(self.master_cf)) is None:
            raise SpamdError(f"there is no {self.master_cf}; name Postfix's configuration folder with --postfix-dir")
        return text

    @cached_property
    def main(self) -> dict[str, str]:
        """Every parameter of main.cf, expanded."""
        pairs = (line.partition(" =") for line in self.run("postconf", "-x").splitlines())
        return {name: value.strip() for name, _, value in pairs}

    def value(self, service: Service, name: str) -> str:
        """The parameter as the service sees it."""
        written = service.options.get(name, self.main.get(name, ""))
        if "$" not in written or name not in service.options:
            return written
        overrides = [word for pair in service.options.items() for word in ("-o", "=".join(pair))]
        return self.run("postconf", *overrides, "-xh", name).strip()

    def unexpanded(self, name: str) -> str:
        """The parameter as main.cf has it."""
        return self.run("postconf", "-h", name).strip()

    def look_up(self, key: str, tables: str) -> str:
        """What a list of lookup tables gives for the key, or nothing."""
        for table in split_list(tables):
            # proxymap serves only Postfix's own daemons.
            result = attempt("postmap", "-c", self.folder, "-q", key, table.removeprefix("proxy:"))
            if result.stdout:
                return result.stdout.strip()
            if ": fatal: " in result.stderr:  # its severity; the exit status is that of a key which is not there
                raise SpamdError(f"cannot look up {key} in {table}: {result.stderr.strip()}")
        return ""

    def lists(self, domain: str, domains: str) -> bool:
        """Whether a list such as mydestination holds the domain: by name, in a file or in a table."""
        for item in split_list(domains):
            if item.startswith("/"):
                found = domain in split_list(" ".join(Path(item).read_text(errors="replace").lower().split()))
            else:
                found = bool(self.look_up(domain, item)) if ":" in item else item.lower() == domain
            if found:
                return True
        return False

    def is_running(self) -> bool:
        return attempt("postfix", "-c", self.folder, "status").returncode == 0

    def queue(self) -> list[Queued]:
        entries = (json.loads(line) for line in self.run("postqueue", "-j").split("\n") if line)
        return [
            Queued(
                entry["queue_id"],
                entry["queue_name"],
                [each["delay_reason"] for each in entry["recipients"] if "delay_reason" in each],
                [each["address"] for each in entry["recipients"]],
            )
            for entry in entries
        ]

    def bound_for(self, is_filter: Callable[[str], bool], messages: list[Queued]) -> list[Queued]:
        """Those of the messages that remember such a content filter, and have not left the queue."""
        found, queued = [], {message.id for message in messages}
        for message in messages:
            if message.id not in queued:
                continue
            if not (records := self._envelope(message)):
                # postcat takes a second to miss a file, so learn which others have left. Both it and a listing can
                # miss one that moves between queues just then, so each looks twice.
                queued = {each.id for _ in range(2) for each in self.queue()}
                records = self._envelope(message) if message.id in queued else ""
            filters = [line.partition(": ")[2] for line in records.split("\n") if line.startswith("content_filter: ")]
            if filters and is_filter(filters[-1]):
                found.append(message)
        return found

    def _envelope(self, message: Queued) -> str:
        return attempt("postcat", "-c", self.folder, "-qe", message.id).stdout

    def daemons(self, *programs: str) -> dict[int, list[str]]:
        """The arguments of those of master's children that run one of the programs, by process id."""
        master = Path(self.main["queue_directory"], "pid", "master.pid").read_text().strip()
        found = {}
        for process in filter(str.isdecimal, os.listdir("/proc")):
            with suppress(OSError):
                _, name, _, parent, *_ = Path("/proc", process, "stat").read_text(errors="replace").split()
                if parent == master and name.strip("()") in programs:
                    found[int(process)] = os.fsdecode(Path("/proc", process, "cmdline").read_bytes()).split("\0")
        return found
