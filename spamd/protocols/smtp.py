"""The SMTP server's side of one connection (RFC 5321). Addresses and parameters are passed on as they were written.

A bug is answered with 451, since a 5xx would bounce the mail.
"""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache

from spamd.errors import describe
from spamd.mail.envelope import Mailbox, smtp_envelope
from spamd.mail.printable import printable
from spamd.protocols.delivery import Delivery
from spamd.protocols.next_hop import RelayError
from spamd.protocols.outlets import Outlets
from spamd.protocols.replies import LOCAL_ERROR, NOT_A_CLIENT, TOO_LARGE, TOO_LONG, TOO_MANY_RECIPIENTS
from spamd.protocols.sessions import Sessions
from spamd.protocols.stream import LineTooLong, Stream, give_way
from spamd.protocols.upload import Upload
from spamd.protocols.wire import MAX_COMMAND_BYTES, Reply, parse_mailbox
from spamd.scan.pipeline import Pipeline

log = logging.getLogger("spamd")

MAX_UNKNOWN_COMMANDS = 5

_HELD_BYTES = 256
# Postfix sends up to 50 recipients at a time.
_REST_OF_ENVELOPE = re.compile(rb"(?:RCPT [^\r\n]{1,1000}\r\n){1,50}DATA\r\n")
_XFORWARD_NAMES = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")
# Offered whatever the next hop offers: Postfix bounces mail that needs an extension which its filter lacks.
_EXTENSIONS = ("PIPELINING", "8BITMIME", "SMTPUTF8", "DSN", f"XFORWARD {' '.join(_XFORWARD_NAMES)}")
_OK = b"250 2.0.0 Ok"


class SmtpSession(Stream):
    def __init__(self, pipeline: Pipeline, outlets: Outlets, sessions: Sessions) -> None:
        super().__init__(MAX_COMMAND_BYTES)
        self._pipeline = pipeline
        self._outlets = outlets
        self._sessions = sessions
        self._delivery: Delivery | None = None
        self._forwarded: dict[str, str] = {}
        self._greeted = self._is_closed = False
        self._unknown_commands = 0
        self._refusal: Reply | None = None
        self._upload: Upload | None = None
        # The recipients that were read ahead of their turn, by the argument of their RCPT.
        self._ahead: dict[str, Mailbox | None] = {}
        self._held_replies = b""
        self._task: asyncio.Task[None] | None = None
        # None while the wait is ours and not the client's.
        self._waiting_since: float | None = time.monotonic()

    def leave_if_idle(self) -> None:
        if self._waiting_since is None:
            return
        if self._sessions.stopping and not self._delivery:
            self._hang_up(b"421 4.3.2 spamd is shutting down")
        elif time.monotonic() - self._waiting_since > self._pipeline.settings.limits.idle_seconds:
            self._hang_up(b"421 4.4.2 Idle for longer than spamd's limits.idle_seconds")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        peer, settings, own = transport.get_extra_info("peername"), self._pipeline.settings, self._pipeline.headers
        self._peer = peer[0] if isinstance(peer, tuple) else ""
        # The next hop trusts spamd, so whoever may talk to spamd may relay.
        if peer is None or (self._peer and not self._sessions.is_listed(self._peer, settings.smtp.clients)):
            log.warning(f"client={printable(self._peer) or '-'} refused: it is not in smtp.clients")
            self._hang_up(NOT_A_CLIENT.text)
        elif len(self._sessions.open) >= settings.limits.connections:
            self._hang_up(b"421 4.3.2 spamd is at its limits.connections; try again later")
        else:
            self._sessions.open.add(self)
            self.write(f"220 {own.host} ESMTP {own.mark}\r\n".encode())

    def data_received(self, data: bytes) -> None:
        if self._upload:
            self._waiting_since = time.monotonic()
            if (commands := self._upload.feed(data)) is None:
                return give_way(self.transport, data)
            self._upload, data = None, commands
        elif not self._task:
            self._task = self.loop.create_task(self._serve())
        return super().data_received(data)

    def eof_received(self) -> bool:
        self._client_has_left()
        return False

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_closed = True
        self._client_has_left()

    def _client_has_left(self) -> None:
        if self._delivery and self._delivery.is_committed:  # `_data` calls this again once the outcome is known
            self._delivery.go_on_without_client()
            return
        if self._task:
            self._task.cancel()
            self._task = None
        self._end_transaction()
        if self._is_closed:
            self._sessions.open.discard(self)

    async def _serve(self) -> None:
        while not self.transport.is_closing():
            self._waiting_since = time.monotonic()
            try:
                while self.is_backed_up or (line := self.take_line()) is None:
                    await self.change()
                self._waiting_since = None
                if waiting := self._obey(line):
                    await waiting
            except LineTooLong:
                self._reply(TOO_LONG.text)
            except Exception as error:
                log.error(f"client={self._peer or '-'} got 451: {describe(error)}")
                self._end_transaction()
                self._reply(LOCAL_ERROR.text)
        self._waiting_since, self._task = time.monotonic(), None

    def _obey(self, line: bytes) -> Awaitable[None] | None:
        # Postfix takes a tab after the verb, and before the queue passes it on.
        verb, _, argument = line.partition(b"\t" if line[4:5] == b"\t" else b" ")
        if command := _COMMANDS.get(verb.upper()):
            return command(self, _text(argument))
        self._unknown_commands += bool(line)
        if self._unknown_commands >= MAX_UNKNOWN_COMMANDS:
            self._hang_up(b"502 5.5.1 Too many unknown commands")
        else:
            self._reply(b"500 5.5.2 Unknown command")
        return None

    def _helo(self, name: str) -> None:
        self._greet(name, f"250 {self._pipeline.headers.host}".encode())

    def _ehlo(self, name: str) -> None:
        self._greet(name, _offers(self._pipeline.headers.host, self._pipeline.settings.limits.message_bytes))

    def _greet(self, name: str, reply: bytes) -> None:
        if name:
            self._end_transaction()
            self._greeted = True
        self._reply(reply if name else b"501 5.5.4 Syntax: EHLO hostname")

    def _xforward(self, argument: str) -> None:
        if self._delivery:
            return self._reply(b"503 5.5.1 A mail transaction is in progress")
        attributes = _attributes(argument)
        self._forwarded |= attributes
        return self._reply(_OK if attributes else b"501 5.5.4 Syntax: XFORWARD attribute=value...", may_wait=True)

    async def _mail(self, argument: str) -> None:
        if not self._greeted or self._delivery:
            return self._reply(b"503 5.5.1 Nested MAIL command" if self._delivery else b"503 5.5.1 Send EHLO first")
        sender = parse_mailbox(argument, "FROM:")
        if sender is None:
            return self._reply(b"501 5.5.4 Syntax: MAIL FROM:<address>")
        delivery = Delivery(self._pipeline, self._outlets, smtp_envelope(sender, (), self._forwarded, self._peer))
        if _declared_size(sender) > self._pipeline.settings.limits.message_bytes:
            return self._reply(delivery.refused(TOO_LARGE).text)
        self._delivery = delivery
        reply = await self._relayed(delivery, delivery.begin(self._recipients_ahead()))
        if not reply.ok:
            delivery.abandon()
            self._delivery = None
            self._refusal = reply
        return self._reply(reply.text, may_wait=True)

    async def _rcpt(self, argument: str) -> None:
        if not self._delivery:
            return self._out_of_order(b"503 5.5.1 Send MAIL first")
        recipient = self._ahead.get(argument) or parse_mailbox(argument, "TO:")
        if recipient is None:
            return self._reply(b"501 5.5.4 Syntax: RCPT TO:<address>")
        if len(self._delivery.recipients) >= self._pipeline.settings.limits.recipients:
            return self._reply(TOO_MANY_RECIPIENTS.text)
        reply = await self._relayed(self._delivery, self._delivery.add(recipient))
        if not reply.ok:
            self._refusal = reply
        return self._reply(reply.text, may_wait=True)

    async def _data(self, _: str) -> None:
        delivery = self._delivery
        if not delivery or not delivery.recipients:
            return self._out_of_order(b"503 5.5.1 No valid recipients")
        self._reply(b"354 End data with <CR><LF>.<CR><LF>")
        upload = self._upload = Upload(self._sessions, self._pipeline.settings.limits, self._refuse_early)
        self._waiting_since = time.monotonic()
        try:
            if self.unread:  # sent without waiting for the 354
                self.data_received(self.take(len(self.unread)))
            while self._upload:
                await self.change()
            if upload.accepted:
                self._waiting_since = None
                reply = await self._relayed(delivery, delivery.complete(upload.data))
                self._reply(reply.text, may_wait=self.unread == b"QUIT\r\n")
        finally:
            upload.release()
            self._end_transaction()
        self._waiting_since = time.monotonic()
        return self._client_has_left() if self.transport.is_closing() else self.leave_if_idle()

    def _rset(self, _: str) -> None:
        self._end_transaction()
        self._reply(_OK)

    def _noop(self, _: str) -> None:
        self._reply(_OK)

    def _vrfy(self, _: str) -> None:
        self._reply(b"252 2.0.0 Send the mail and see")

    def _quit(self, argument: str) -> None:
        return self._reply(b"501 5.5.4 Syntax: QUIT") if argument else self._hang_up(b"221 2.0.0 Bye")

    def _reply(self, text: bytes, *, may_wait: bool = False) -> None:
        """Replies to pipelined commands leave together (RFC 2920 3.2)."""
        self._held_replies += text + b"\r\n"
        if not (may_wait and len(self._held_replies) < _HELD_BYTES and b"\n" in self.unread):
            self.write(self._held_replies)
            self._held_replies = b""

    def _recipients_ahead(self) -> list[Mailbox]:
        """Those of an envelope which is here in full, and so can be passed on in one round trip."""
        if not _REST_OF_ENVELOPE.fullmatch(self.unread):
            return []
        lines = [_text(line[5:]) for line in bytes(self.unread).splitlines()[:-1]]
        self._ahead = {line: parse_mailbox(line, "TO:") for line in lines}
        recipients = list(filter(None, map(self._ahead.get, lines)))
        # The next hop must not be told of one that spamd itself will refuse.
        return recipients if len(recipients) == len(lines) <= self._pipeline.settings.limits.recipients else []

    def _refuse_early(self, reply: Reply) -> None:
        if self._delivery:
            self._reply(self._delivery.refused(reply).text)

    async def _relayed(self, delivery: Delivery, step: Awaitable[Reply]) -> Reply:
        try:
            return await step
        except RelayError as error:
            code, cause = "451 4.4.0", f"The next hop {self._outlets.next_hop.address} {error}"
        except Exception as error:
            code, cause = "451 4.3.0", f"Local error in spamd: {describe(error)}"
        delivery.abandon()
        # Before the queue the sender reads this reply, so the cause goes only to the log.
        delivery.refused(Reply(f"{code} {cause}".encode(errors="replace")))
        return Reply(f"{code} Try again later".encode())

    def _out_of_order(self, text: bytes) -> None:
        """A command that was pipelined behind a temporary failure must not turn it into a permanent one."""
        self._reply(self._refusal.text if self._refusal and self._refusal.code < 500 else text)

    def _end_transaction(self) -> None:
        if self._delivery:
            self._delivery.abandon()
        self._delivery, self._forwarded, self._refusal = None, {}, None

    def _hang_up(self, text: bytes) -> None:
        if self.transport.is_closing():  # it did not even read the last farewell
            self.transport.abort()
        else:
            self._reply(text)
            self.transport.close()


# Each answers at once, or returns what is to be awaited.
_COMMANDS: dict[bytes, Callable[[SmtpSession, str], Awaitable[None] | None]] = {
    b"HELO": SmtpSession._helo,
    b"EHLO": SmtpSession._ehlo,
    b"XFORWARD": SmtpSession._xforward,
    b"MAIL": SmtpSession._mail,
    b"RCPT": SmtpSession._rcpt,
    b"DATA": SmtpSession._data,
    b"RSET": SmtpSession._rset,
    b"NOOP": SmtpSession._noop,
    b"VRFY": SmtpSession._vrfy,
    b"QUIT": SmtpSession._quit,
}


def _text(argument: bytes) -> str:
    return argument.strip().decode(errors="surrogateescape")


@lru_cache(1)
def _offers(host: str, message_bytes: int) -> bytes:
    *lines, last = host, f"SIZE {message_bytes}", *_EXTENSIONS
    return ("".join(f"250-{line}\r\n" for line in lines) + f"250 {last}").encode()


def _attributes(argument: str) -> dict[str, str]:
    """XFORWARD's, by upper-case name. Empty if any is wrong."""
    attributes = {}
    for word in filter(None, argument.split(" ")):
        name, equals, value = word.partition("=")
        if (name := name.upper()) not in _XFORWARD_NAMES or not equals or "\r" in value:
            return {}
        attributes[name] = value
    return attributes


def _declared_size(sender: Mailbox) -> int:
    for parameter in sender.parameters:
        if parameter[:5].upper() == "SIZE=":
            return int(size) if (size := parameter[5:25]).isdecimal() else 0
    return 0
