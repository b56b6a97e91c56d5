"""Runs every check. One that cannot be made is a failure of its own, and the others go on."""

from collections.abc import Iterator
from pathlib import Path

from spamd.errors import SpamdError
from spamd.settings.file import load_settings
from spamd.settings.schema import Settings
from spamd.setup.doctor import build, daemon, dns, feedback, folders, state
from spamd.setup.doctor.finding import Finding, failed, ok, warning
from spamd.setup.doctor.postfix import PostfixChecks
from spamd.setup.places import Places
from spamd.setup.postfix.instance import Postfix


def examine(places: Places, given_settings: Path | None, send_to: str | None) -> Iterator[Finding]:
    try:
        settings_file = places.settings_file(given_settings)
        settings = load_settings(settings_file)
    except (SpamdError, OSError) as error:
        yield failed("settings", str(error), "mend the file, or run this with sudo; the other checks need it")
        return
    yield ok("settings", f"{settings_file} is valid" if settings_file else "there is no file, so the defaults apply")
    checks = {
        "build": build.compiled_loops(),
        "permissions": state.permissions(settings, settings_file),
        "daemon": daemon.smtp(settings),
        "spamc": daemon.spamc(places, settings),
        "systemd": daemon.units(places, settings),
        "postfix": _postfix(places, settings, send_to),
        "dns": dns.resolver_and_lists(settings.dns),
        "feedback": feedback.spool(settings),
        "maildirs": feedback.maildirs(settings),
        "dovecot": feedback.dovecot(places, settings),
        "folders": folders.roles(places, settings),
        "readiness": state.readiness(settings),
    }
    for name, findings in checks.items():
        try:
            yield from findings
        except (SpamdError, OSError) as error:
            yield failed(name, str(error), "mend that, or run this with sudo")


def _postfix(places: Places, settings: Settings, send_to: str | None) -> Iterator[Finding]:
    if folder := places.postfix():
        yield from PostfixChecks(Postfix(folder), settings).all(send_to)
    else:
        result = failed if send_to else warning
        yield result("postfix", "no Postfix was found, so its wiring is unchecked", "name it with --postfix-dir")
