"""What several commands take: the settings, messages and times."""

import argparse
import re
import sys
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from spamd.cli.output import progress, warn
from spamd.errors import SpamdError, StoreUnavailable
from spamd.settings.file import find_settings_file, load_settings
from spamd.settings.schema import Settings

# Each is imported where it is used, since some commands need neither numpy nor a mail store.
if TYPE_CHECKING:
    from spamd.lessons.store import Store
    from spamd.mailstores.mailboxes import Stored

# How long a command that only reads waits for the daemon to apply the latest lessons.
TIMEOUT_SECONDS = 5

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}


def settings(args: argparse.Namespace) -> Settings:
    return load_settings(find_settings_file(args.config))


def update_model(store: "Store", timeout: float | None = None) -> None:
    """Returns when the model holds every lesson. With `timeout`, a model that is behind will do, with a warning."""
    from spamd.correspondents.copying import Copier

    try:
        if not store.log.head().position:
            store.apply_capacity()
        Copier(store.state, store.log.database).catch_up()
        with progress("Updating the model") as show:
            if not store.writer.wait(timeout=timeout, progress=show):
                warn("the model does not have the latest lessons yet")
    except StoreUnavailable as error:
        if timeout is None:
            raise
        warn(str(error))
    finally:
        store.writer.close()


def message_paths(paths: Sequence[Path]) -> Sequence[Path]:
    """Standard input stands in for none."""
    if not paths and sys.stdin.isatty():
        raise SpamdError("name a file, or pipe a message in")
    return paths or [Path("-")]


def stored_messages(paths: Sequence[Path]) -> list["Stored"]:
    from spamd.mailstores.mailboxes import messages_at

    return [stored for path in message_paths(paths) for stored in messages_at(path)]


def moment(text: str) -> float:
    """For argparse: an ISO date or time, seconds since 1970, or an age such as 2h."""
    if age := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhdwy])", text.strip().lower()):
        return time.time() - float(age[1]) * _UNITS[age[2]]
    if re.fullmatch(r"@?[0-9]{9,11}(\.[0-9]+)?", text):
        return float(text.lstrip("@"))
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected 2031-04-28, '2031-04-28 14:30', 2h or 3d, not {text!r}") from None


def user(text: str) -> str:
    """For argparse: an empty name, as an unset shell variable gives, would silently mean the whole site."""
    if not text.strip(' <>"'):
        raise argparse.ArgumentTypeError("expected an address or a login")
    return text
