"""Checks of the way from "mark as spam" to the daemon."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from spamd.settings.schema import Settings
from spamd.setup import dovecot as dovecot_setup
from spamd.setup.doctor.finding import Finding, failed, ok, warning
from spamd.setup.edits import changing
from spamd.setup.places import Places
from spamd.state.folder import StateFolder

_SPOOL_MODE = 0o1770
_STALE_SECONDS = 300
_MAKE_SPOOL = "spamd setup systemd --apply"
_WIRE = "spamd setup dovecot --apply"


def spool(settings: Settings) -> Iterator[Finding]:
    folder, state = settings.reports.spool, StateFolder(settings.state_dir).path
    if not folder:
        yield warning("feedback", "reports.spool is not set, so Dovecot cannot report", f"set it; {_MAKE_SPOOL}")
    elif not folder.is_dir():
        yield failed("feedback", f"reports.spool {folder} is not a folder", _MAKE_SPOOL)
    elif state.exists() and folder.stat().st_uid != state.stat().st_uid:
        yield failed("feedback", f"{folder} and {state} have different owners", _MAKE_SPOOL)
    elif (mode := stat.S_IMODE(folder.stat().st_mode)) != _SPOOL_MODE:
        yield failed("feedback", f"{folder} has mode {mode:o}, not {_SPOOL_MODE:o}", _MAKE_SPOOL)
    elif "system.posix_acl_default" not in os.listxattr(folder):
        yield failed("feedback", f"{folder} lacks the default ACL that lets the daemon read reports", _MAKE_SPOOL)
    elif stale := sum(map(_is_stale, folder.glob("*.report*"))):
        detail = f"reports that have waited in {folder} for over {_STALE_SECONDS // 60} minutes: {stale:,}"
        yield failed("feedback", detail, "start the daemon; if it runs, its log says why it leaves them")
    else:
        yield ok("feedback", f"{folder} takes reports, and none is stuck")


def dovecot(places: Places, settings: Settings) -> Iterator[Finding]:
    if not (folder := places.dovecot()):
        return
    server = dovecot_setup.Dovecot(folder)
    if lacking := server.missing():
        # A site may well do without Dovecot's reports; one that has a spool means to take them.
        result = failed if settings.reports.spool else warning
        yield result("dovecot", f"{server.config} lacks {', '.join(lacking)}", _WIRE)
        return
    is_from_setup = dovecot_setup.is_included(server.read_config())
    if is_from_setup and (outdated := changing(dovecot_setup.files(server, places, settings))):
        yield failed("dovecot", f"{outdated[0].path} is not what these settings and this release need", _WIRE)
    else:
        yield ok("dovecot", f"{server.config} files tagged mail and reports moves")
    for problem in dovecot_setup.warnings(server, settings):
        detail, _, fix = problem.partition("; ")
        yield warning("dovecot", detail, fix)


def _is_stale(report: Path) -> bool:
    with suppress(FileNotFoundError):  # just learnt
        return time.time() - report.lstat().st_mtime > _STALE_SECONDS
    return False
