"""Writes a user's digest of held mail. It is plain text, and its only link is spamd's own."""

import re
import time
import unicodedata
from collections.abc import Sequence
from email.message import EmailMessage
from email.policy import SMTP, SMTPUTF8
from email.utils import formatdate, make_msgid
from textwrap import fill

from spamd.quarantine.index import HeldSummary
from spamd.settings.schema import Settings

MAX_LISTED = 50

_WIDTH = 76
# What a mail reader would make a link of.
_LINKED = re.compile(
    r"[.\u3002\uff0e\uff61](?=[^\W\d_]{2})|(?<=\d)\.(?=\d+\.\d+\.\d)|:(?=//)|(?<=mailto):|(?<=tel):", re.I
)


def write_digest(settings: Settings, address: str, new: Sequence[HeldSummary], older: int, link: str) -> bytes:
    domain = address.rpartition("@")[2]
    message = EmailMessage(SMTP if address.isascii() else SMTPUTF8)
    message["From"] = f"Spam quarantine <{settings.digest.sender or f'postmaster@{domain}'}>"
    message["To"] = address
    message["Subject"] = f"{_messages(len(new), 'new ')} held as spam"
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid("digest", domain)
    # RFC 3834, and Exchange's own form of it: no out-of-office reply may send the link to someone else.
    message["Auto-Submitted"] = "auto-generated"
    message["X-Auto-Response-Suppress"] = "All"
    message.set_content(_text(settings, address, new, older, link), cte="quoted-printable")
    return message.as_bytes()


def _text(settings: Settings, address: str, new: Sequence[HeldSummary], older: int, link: str) -> str:
    listed = sorted(new, key=lambda entry: (entry.points, entry.id))[:MAX_LISTED]
    until = _day(time.time() + settings.digest.link_days * 86400)
    paragraphs = [
        fill(f"The spam filter has held {_messages(len(new), 'new ')} for {address}.", _WIDTH),
        f"To read or release your held mail, open this page:\n{link}",
        *(["The least suspicious come first."] if len(new) > 1 else []),
        *(_item(number, entry) for number, entry in enumerate(listed, 1)),
    ]
    if unlisted := len(new) - len(listed) + older:
        paragraphs.append(f"The page also has {_messages(unlisted, 'other ')}.")
    ending = (
        f"If you want none of it, do nothing: each message is deleted after {settings.actions.quarantine_days:g} days. "
        f"The link works until {until} and never asks for a password. Whoever has it can read your held mail, so do "
        "not forward this message."
    )
    return "\n\n".join([*paragraphs, fill(ending, _WIDTH)]) + "\n"


def _item(number: int, entry: HeldSummary) -> str:
    # A long name must not push the address out of sight.
    name, bracket, address = (entry.author or entry.sender).rpartition("<")
    author = f"{_inert(name, 40)} {bracket}{_inert(address, 100)}".strip()
    return (
        f"{number:2}. {_inert(entry.subject, 120) or '(no subject)'}\n"
        f"    From: {author or '(no sender)'}\n"
        f"    Held: {_day(entry.time)}, {time.strftime('%H:%M', time.localtime(entry.time))}"
    )


def _inert(text: str, limit: int) -> str:
    """One line, with nothing that hides or reorders text, and nothing to click."""
    line = " ".join(text.split())
    if not line.isprintable():
        line = "".join(each for each in line if not unicodedata.category(each).startswith("C"))
    return _LINKED.sub(r"[\g<0>]", line if len(line) <= limit else line[: limit - 1] + "…")


def _messages(count: int, kind: str) -> str:
    return f"{count:,} {kind}message{'' if count == 1 else 's'}"


def _day(seconds: float) -> str:
    return time.strftime("%-d %B", time.localtime(seconds))
