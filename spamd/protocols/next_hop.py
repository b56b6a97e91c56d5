"""The SMTP client that hands mail on. Any failure to get an answer raises RelayError, and closes the connection."""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import cast

from spamd.errors import SpamdError
from spamd.mail.envelope import Envelope, Mailbox
from spamd.protocols.wire import Reply
from spamd.settings.values import Endpoint

# Each idle connection keeps a Postfix process busy, and an old one keeps it on its old configuration.
IDLE_SECONDS = 3
LIFE_SECONDS = 5
# Giving up after the final dot makes duplicates, so that wait is this many timeouts (RFC 5321 4.5.3.2.6).
FINAL_DOT_TIMEOUTS = 6
# The EHLO name for diverted mail. By it the return service knows to check the new address, which could else bounce.
DIVERT_NAME = "spamd-divert"

_MAX_REPLY_BYTES = 64 << 10
_SLICE_BYTES = 256 << 10
# As many attributes as fit in a line of 500 bytes. XFORWARD_README allows 512.
_XFORWARD_LINE = re.compile(r"[^ ].{0,490}(?= |\Z)|[^ ]+", re.DOTALL)
_REPLY = re.compile(rb"((?>(?:[2-5][0-9][0-9]-[^\n]*+\n)*)[2-5][0-9][0-9](?: [^\n]*?)?)\r?\n")
# Parameters that may be sent only to a server that offers their extension. Others are the next hop's to judge.
_EXTENSION_OF = {"SIZE": "SIZE", "BODY": "8BITMIME", "AUTH": "AUTH", "SMTPUTF8": "SMTPUTF8"} | dict.fromkeys(
    ("RET", "ENVID", "NOTIFY", "ORCPT"), "DSN"
)


class RelayError(SpamdError):
    def __init__(self, cause: str, reply: Reply | None = None) -> None:
        super().__init__(cause)
        # With which the server closed the connection, if it did.
        self.reply = reply


class Connection(asyncio.Protocol):
    def __init__(self, timeout: float) -> None:
        self.extensions: dict[str, list[str]] = {}
        self.opened_at = self.idle_since = time.monotonic()
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._received = b""
        self._replies: list[Reply] = []
        self._expected = 1  # the greeting
        self._paused = False
        self._failure = ""
        self._farewell: Reply | None = None
        self._wakeup: asyncio.Future[None] | None = None
        # One timer serves many waits, since nearly all of them end long before it.
        self._timer: asyncio.TimerHandle | None = None
        self._deadline = 0.0

    @property
    def is_open(self) -> bool:
        return not self._failure

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        name = transport.get_extra_info("sockname")
        self.own_address = name[0] if isinstance(name, tuple) else ""

    def connection_lost(self, exc: Exception | None) -> None:
        self.abort("closed the connection")
        if self._timer:
            self._timer.cancel()

    def pause_writing(self) -> None:
        self._paused = True

    def resume_writing(self) -> None:
        self._paused = False
        self._wake()

    def data_received(self, data: bytes) -> None:
        data, position = self._received + data, 0
        while position < len(data) and (found := _REPLY.match(data, position)):
            position, reply = found.end(), Reply(found[1])
            if len(self._replies) == self._expected or reply.text.startswith(b"421"):
                self._farewell = reply
                return self.abort(f"broke off with {reply}")
            self._replies.append(reply)
        rest = self._received = data[position:]
        if rest and (len(rest) > _MAX_REPLY_BYTES or not rest[:3].isdigit()):
            return self.abort("does not speak SMTP")
        if self._replies:  # each one starts the time afresh
            self._wake()
        return None

    def abort(self, cause: str = "was dropped") -> None:
        if not self._failure:
            self._failure = cause
            self._transport.abort()
        self._wake()

    def quit(self) -> None:
        """Says goodbye if nothing is under way, and otherwise cuts the line."""
        if self._expected or self._transport.is_closing() or self._transport.get_write_buffer_size():
            self.abort()
        elif not self._failure:
            self._failure = "was closed"
            self._transport.write(b"QUIT\r\n")
            self._transport.close()

    async def ask(self, *commands: str) -> list[Reply]:
        """Sends the commands, together if the server allows it."""
        if len(commands) > 1 and "PIPELINING" not in self.extensions:
            return [reply for command in commands for reply in await self.ask(command)]
        self._send(("\r\n".join(commands) + "\r\n").encode(errors="surrogateescape"), len(commands))
        return await self.replies()

    async def send_message(self, header: bytes, rest: memoryview) -> Reply:
        """After a 354. Both pieces have their dots doubled already, and end in CRLF."""
        while len(rest) > _SLICE_BYTES:
            self._send(header + rest[:_SLICE_BYTES] if header else rest[:_SLICE_BYTES], 0)
            header, rest = b"", rest[_SLICE_BYTES:]
            await asyncio.sleep(0)  # small messages need not wait for a large one
            while self._paused:
                await self._wait()
        self._send(b"".join((header, rest, b".\r\n")), 1)
        return (await self.replies(FINAL_DOT_TIMEOUTS))[0]

    async def replies(self, timeout: int = 1) -> list[Reply]:
        while len(self._replies) < self._expected:
            await self._wait(timeout)
        replies, self._replies, self._expected = self._replies, [], 0
        return replies

    def _send(self, data: bytes | memoryview, replies: int) -> None:
        if self._failure or self._transport.is_closing():
            raise RelayError(self._failure or "closed the connection")
        self._expected = replies
        self._transport.write(data)

    def _wait(self, timeouts: int = 1) -> asyncio.Future[None]:
        if self._failure:
            raise RelayError(self._failure, self._farewell)
        self._deadline = time.monotonic() + timeouts * self._timeout
        self._timer = self._timer or self._loop.call_later(self._timeout, self._check_deadline)
        self._wakeup = self._loop.create_future()
        return self._wakeup

    def _check_deadline(self) -> None:
        self._timer = None
        if not self._wakeup or self._wakeup.done():
            return
        if (left := self._deadline - time.monotonic()) > 0:
            self._timer = self._loop.call_later(min(left, self._timeout), self._check_deadline)
        else:
            self.abort("did not answer in time")

    def _wake(self) -> None:
        if self._wakeup and not self._wakeup.done():
            self._wakeup.set_result(None)


class NextHop:
    """Opens connections, and keeps those whose transaction ended well. `own_mark` is in spamd's own greeting."""

    def __init__(self, address: Endpoint, host: str, timeout: float, own_mark: str = "") -> None:
        self.address = address
        self._host = host
        self._timeout = timeout
        self._own_mark = own_mark
        self._idle: list[Connection] = []
        self._closed = False
        # The address from which the next hop sees spamd connect.
        self.own_address = ""

    async def begin(self, envelope: Envelope, ahead: Sequence[Mailbox] = ()) -> tuple["Transaction", Reply]:
        """As `Transaction.begin`. The caller must finish or abandon the transaction."""
        while self._idle:
            try:
                return await self._begin_on(self._idle.pop(), envelope, ahead)
            except RelayError:
                self.close_idle(0)  # stale, and so most likely are the others
        # On this last try several go one by one, so that a next hop which hangs up on bad ones does not cost the good.
        return await self._begin_on(await self.connect(), envelope, ahead if len(ahead) == 1 else ())

    async def connect(self) -> Connection:
        loop, address, timeout = asyncio.get_running_loop(), self.address, self._timeout
        try:
            async with asyncio.timeout(timeout):
                if address.port:
                    _, connection = await loop.create_connection(
                        lambda: Connection(timeout), address.host, address.port
                    )
                else:
                    _, connection = await loop.create_unix_connection(lambda: Connection(timeout), address.host)
        except OSError as error:
            raise RelayError(f"cannot be reached: {error.strerror or 'timed out'}") from error
        self.own_address = connection.own_address
        try:
            await self._greet(connection)
        except BaseException:
            connection.abort()
            raise
        return connection

    def keep(self, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        if not self._closed and connection.is_open and connection.idle_since < connection.opened_at + LIFE_SECONDS:
            self._idle.append(connection)
        else:
            connection.quit()

    def close(self) -> None:
        """Transactions under way go on, and close their connections when they end."""
        self._closed = True
        self.close_idle(0)

    def close_idle(self, seconds: float = IDLE_SECONDS) -> None:
        while self._idle and self._idle[0].idle_since <= time.monotonic() - seconds:
            self._idle.pop(0).quit()

    async def _greet(self, connection: Connection) -> None:
        (greeting,) = await connection.replies()
        if self._own_mark and self._own_mark in str(greeting):
            raise RelayError("is this spamd itself: mail would loop; mend smtp.next_hop")
        (hello,) = await connection.ask(f"EHLO {self._host}") if greeting.ok else [greeting]
        if greeting.ok and hello.code >= 500:
            (hello,) = await connection.ask(f"HELO {self._host}")
        if not hello.ok:
            raise RelayError(f"refused the connection: {hello}")
        offers = [line[4:].split() for line in hello.text.decode(errors="replace").upper().splitlines()[1:]]
        connection.extensions = {words[0]: words[1:] for words in offers if words}

    async def _begin_on(
        self, connection: Connection, envelope: Envelope, ahead: Sequence[Mailbox]
    ) -> tuple["Transaction", Reply]:
        transaction = Transaction(self, connection)
        try:
            return transaction, await transaction.begin(envelope, ahead)
        except BaseException:
            connection.abort()
            raise


class Transaction:
    def __init__(self, next_hop: NextHop, connection: Connection) -> None:
        self._next_hop = next_hop
        self._connection: Connection | None = connection
        # Replies to commands that were sent ahead of the calls for them.
        self._answered: list[tuple[Mailbox, Reply]] = []
        self._go_ahead: Reply | None = None

    @property
    def is_open(self) -> bool:
        return bool(self._connection and self._connection.is_open)

    async def begin(self, envelope: Envelope, ahead: Sequence[Mailbox]) -> Reply:
        """Sends XFORWARD and MAIL. If all that will be added are known `ahead`, they and DATA go with them."""
        connection = self._held()
        commands = [*_xforward(envelope, connection), _command("MAIL FROM", envelope.sender, connection)]
        if not ahead:
            return self._checked((await connection.ask(*commands))[-1], b"2")
        replies = await connection.ask(*commands, *[_command("RCPT TO", each, connection) for each in ahead], "DATA")
        reply, *answers, go_ahead = replies[len(commands) - 1 :]
        self._answered = list(zip(ahead, answers, strict=True))
        self._go_ahead = go_ahead if go_ahead.code == 354 else None
        return self._checked(reply, b"2")

    async def add(self, recipient: Mailbox) -> Reply:
        if self._answered and self._answered[0][0] == recipient:
            return self._checked(self._answered.pop(0)[1], b"2")
        return await self._ask(_command("RCPT TO", recipient, self._held()), b"2")

    async def add_all(self, recipients: Sequence[Mailbox]) -> Reply:
        """Stops at the first refusal."""
        reply = Reply(b"554 5.5.1 No recipients")
        for recipient in recipients:
            if not (reply := await self.add(recipient)).ok:
                break
        return reply

    async def start_data(self) -> Reply:
        return self._go_ahead if self._go_ahead and not self._answered else await self._ask("DATA", b"354")

    async def finish(self, header: bytes, rest: memoryview) -> Reply:
        connection = self._held()
        reply = self._checked(await connection.send_message(header, rest), b"2")
        self._connection = None
        if reply.ok:
            self._next_hop.keep(connection)
        else:
            connection.quit()
        return reply

    def abandon(self) -> None:
        """Closes the line with no final dot, so that the next hop accepts nothing. After `finish` it does nothing."""
        if self._connection:
            self._connection.quit()
            self._connection = None

    async def _ask(self, command: str, go_on: bytes) -> Reply:
        if self._answered or self._go_ahead:
            self.abandon()  # what was sent ahead cannot be taken back
        return self._checked((await self._held().ask(command))[0], go_on)

    def _held(self) -> Connection:
        if self._connection is None:
            raise RelayError("was dropped")
        return self._connection

    def _checked(self, reply: Reply, go_on: bytes) -> Reply:
        if not reply.text.startswith((go_on, b"4", b"5")):
            self.abandon()
            raise RelayError(f"answered out of turn: {reply}")
        return reply


def _command(verb: str, mailbox: Mailbox, connection: Connection) -> str:
    words = [f"{verb}:{mailbox.path}"]
    for parameter in mailbox.parameters:
        needed = _EXTENSION_OF.get(parameter.partition("=")[0].upper())
        if needed is None or needed in connection.extensions:
            words.append(parameter)
    return " ".join(words)


def _xforward(envelope: Envelope, connection: Connection) -> list[str]:
    offered = connection.extensions.get("XFORWARD", ())
    attributes = " ".join([f"{name}={value}" for name, value in envelope.xforward().items() if name in offered])
    return [f"XFORWARD {line}" for line in _XFORWARD_LINE.findall(attributes)]
