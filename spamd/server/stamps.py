"""The headers that spamd puts on relayed mail, and the loops that they reveal."""

import re
import socket
import time
import zlib
from email.utils import formatdate
from functools import lru_cache

from spamd.filtering.actions import Copy
from spamd.mail.headers import Field
from spamd.settings.schema import Settings

# Forwarding can bring a message back a few times. More often than this is a loop through some other filter.
MAX_PASSES = 8

_SHOWN_RECIPIENTS = 50


def host_name() -> str:
    """Not getfqdn, which stalls on a host whose name does not resolve."""
    return re.sub(r"[^A-Za-z0-9.-]", "-", socket.gethostname()) or "localhost"


def printable(text: str, limit: int = 320) -> str:
    """Text from outside as one word of ASCII, for a header or a log line."""
    return text[:limit].encode("unicode_escape").decode().replace(" ", r"\x20")


class Stamps:
    def __init__(self, settings: Settings) -> None:
        self.host = host_name()
        # Tells this daemon from one on another host, or on another port of this host.
        self.mark = f"spamd-{zlib.crc32(f'{self.host} {settings.smtp.listen}'.encode()):08x}"
        self._mark_bytes = self.mark.encode()
        self._shadow = settings.shadow

    def headers(self, copy: Copy) -> list[str]:
        if self._shadow:
            return [f"X-Spam-Shadow: {copy.verdict.status()} by={self.mark}"]
        lines = [f"Received: by {self.host} ({self.mark}); {_date(int(time.time()))}", *copy.verdict.headers(self.host)]
        if copy.action == "divert":
            shown = [f"<{printable(recipient.address, 80)}>" for recipient in copy.recipients[:_SHOWN_RECIPIENTS]]
            lines.append("X-Spam-Recipients: " + ",\n ".join(shown))
        return lines

    def is_loop(self, fields: list[Field]) -> bool:
        """Mail that left and came back has passed two servers since our stamp. Mail that has passed one never left."""
        trace = [self._mark_bytes in value for name, value in fields if name in (b"received", b"x-spam-shadow")]
        return any(trace[:2]) or sum(trace) >= MAX_PASSES


@lru_cache(1)
def _date(second: int) -> str:
    return formatdate(second, localtime=True)
