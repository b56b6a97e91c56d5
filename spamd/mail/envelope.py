"""What the mail server knows of a message besides its bytes: who sent it, how, and to whom."""

import re
from typing import Literal

from msgspec import Struct

_UNKNOWN = ("[UNAVAILABLE]", "[TEMPUNAVAIL]")
_XTEXT_ESCAPE = re.compile(r"\+([0-9A-F]{2})")
_NOT_XTEXT = re.compile(r"[\0- +=\x7f]")


class Mailbox(Struct, frozen=True):
    # Without the angle brackets; empty for the null sender.
    address: str
    parameters: tuple[str, ...] = ()
    # The path as the client wrote it, where that is not simply <address>.
    written: str = ""

    @property
    def path(self) -> str:
        return self.written or f"<{self.address}>"


class Envelope(Struct, frozen=True):
    """What is not known is empty."""

    sender: Mailbox
    recipients: tuple[Mailbox, ...]
    # The address of the host that gave the message to Postfix, or of spamd's own client if Postfix does not say.
    client: str = ""
    # Its name, if DNS confirmed one.
    client_name: str = ""
    helo: str = ""
    # The SASL login, which only a milter is told.
    login: str = ""
    queue_id: str = ""
    interface: Literal["smtp", "milter", "spamc"] = "smtp"
    # XFORWARD's attributes as they came, by upper-case name, to be passed on.
    forwarded: dict[str, str] = {}
    # After the queue, the one address that Postfix received the message for, in case it has expanded aliases.
    addressed_to: str = ""
    # For each recipient that Postfix's tables know as an alias, the addresses that it reaches.
    members: dict[str, tuple[str, ...]] = {}

    def users_of(self, address: str) -> tuple[str, ...]:
        return self.members.get(address, (address,))

    @property
    def direction(self) -> Literal["incoming", "outgoing"]:
        """Only a login proves that mail is a user's own."""
        return "outgoing" if self.login else "incoming"

    @property
    def is_queued(self) -> bool:
        """Whether Postfix has accepted the message, so that a rejection would bounce to a sender who may be forged."""
        return self.interface == "smtp" and bool(self.queue_id)

    def xforward(self) -> dict[str, str]:
        """The attributes that tell the next hop of the client."""
        if self.interface != "milter":
            return self.forwarded
        address = f"IPv6:{self.client}" if ":" in self.client else self.client
        known = {"NAME": self.client_name, "ADDR": address, "HELO": self.helo, "IDENT": self.queue_id}
        return {name: _xtext(value[:255]) or _UNKNOWN[0] for name, value in known.items()} | {"SOURCE": "REMOTE"}


def smtp_envelope(sender: Mailbox, recipients: tuple[Mailbox, ...], forwarded: dict[str, str], peer: str) -> Envelope:
    address, name, helo, queue_id = [_plain(forwarded.get(key, "")) for key in ("ADDR", "NAME", "HELO", "IDENT")]
    client = address.lower().removeprefix("ipv6:") if "ADDR" in forwarded else peer
    return Envelope(sender, recipients, client, name, helo, queue_id=queue_id, forwarded=forwarded)


def _plain(xtext: str) -> str:
    if xtext.upper() in _UNKNOWN:
        return ""
    return _XTEXT_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), xtext) if "+" in xtext else xtext


def _xtext(text: str) -> str:
    """RFC 3461 4."""
    return _NOT_XTEXT.sub(lambda character: f"+{ord(character[0]):02X}", text)
