"""The result of one check."""

from typing import Literal

from msgspec import Struct

# The usual fixes.
SETUP_SYSTEMD = "spamd setup systemd --apply"
SETUP_DOVECOT = "spamd setup dovecot --apply"
SETUP_POSTFIX = "spamd setup postfix --apply"


class Finding(Struct, frozen=True):
    check: str
    result: Literal["ok", "warning", "failed"]
    # What was tried, and what came of it.
    detail: str
    fix: str = ""


def ok(check: str, detail: str) -> Finding:
    return Finding(check, "ok", detail)


def warning(check: str, detail: str, fix: str) -> Finding:
    return Finding(check, "warning", detail, fix)


def failed(check: str, detail: str, fix: str) -> Finding:
    return Finding(check, "failed", detail, fix)
