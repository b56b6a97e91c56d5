"""The milter's side of one connection from the mail server: it collects each message, within the limits.

Where it must hang up, Postfix applies the milter's default_action, which the recipe sets to a temporary failure.
Outgoing mail is only watched: it gets its answer at once, and is scored afterwards.
"""

import asyncio
import logging
import socket
import time
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import cast

from spamd.errors import describe
from spamd.feedback.correspondence import Correspondence
from spamd.loops.milter import split_packets
from spamd.mail.envelope import Envelope, Mailbox
from spamd.mail.printable import printable
from spamd.protocols import milter_wire as wire
from spamd.protocols import replies
from spamd.protocols.milter_delivery import MilterDelivery
from spamd.protocols.milter_upload import BORDER_FIELD, MilterUpload
from spamd.protocols.milter_wire import ProtocolError
from spamd.protocols.outlets import Outlets
from spamd.protocols.sessions import Sessions
from spamd.protocols.stream import give_way
from spamd.protocols.wire import MAX_COMMAND_BYTES, read_path
from spamd.scan.pipeline import Pipeline

log = logging.getLogger("spamd")


_NEEDED_ACTIONS = wire.ADD_HEADERS | wire.CHANGE_HEADERS | wire.ADD_RECIPIENTS | wire.DELETE_RECIPIENTS
_ACTIONS = _NEEDED_ACTIONS | wire.ADD_RECIPIENTS_WITH_PARAMETERS | wire.CHOOSE_MACROS | wire.HOLD
_SKIPPED = wire.SKIP[wire.DATA] | wire.SKIP[wire.UNKNOWN] | wire.SKIP[wire.END_OF_HEADER]
# Only RCPT is answered, for limits.recipients.
_STEPS = _SKIPPED | sum(wire.NO_REPLY.values()) | wire.LEADING_SPACE
# Postfix takes an empty list for its default one, and a space for none.
_MACROS = dict.fromkeys(wire.MACRO_STAGES, b" ") | {wire.MAIL: b"{auth_authen}", wire.END_OF_MESSAGE: b"i"}
# For the answer to leave before scoring takes the loop.
_HEAD_START_SECONDS = 0.001
_OF_ANY_SIZE = (wire.HEADER, wire.BODY, wire.END_OF_MESSAGE, wire.RCPT)


class MilterSession(asyncio.Protocol):
    def __init__(self, pipeline: Pipeline, outlets: Outlets, sessions: Sessions, outgoing: Correspondence) -> None:
        self._outgoing = outgoing
        self._pipeline = pipeline
        self._outlets = outlets
        self._sessions = sessions
        self._unread = b""
        self._packets: deque[tuple[int, bytes]] = deque()
        self._has_replied = False
        self._last_heard = time.monotonic()
        self._task: asyncio.Task[None] | None = None
        # As negotiated.
        self._version = self._actions = self._steps = 0
        self._client = self._client_name = self._helo = ""
        self._upload = MilterUpload(sessions)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        peer, settings = transport.get_extra_info("peername"), self._pipeline.settings
        self._peer = peer[0] if isinstance(peer, tuple) else ""
        if peer is None or (self._peer and not self._sessions.is_listed(self._peer, settings.milter.clients)):
            self._hang_up("it is not in milter.clients")
        elif len(self._sessions.open) >= settings.limits.connections:
            self._hang_up("spamd is at its limits.connections")
        else:
            self._sessions.open.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._task:  # which ends by calling this again
            self._sessions.open.discard(self)
            self._upload.release()

    def leave_if_idle(self) -> None:
        if self._task:
            return
        is_idle = time.monotonic() - self._last_heard > self._pipeline.settings.limits.idle_seconds
        if is_idle or (self._sessions.stopping and not self._upload.sender):
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        self._last_heard = time.monotonic()
        self._unread += data
        if self._task:
            self._transport.pause_reading()
            return
        if self._transport.get_write_buffer_size() > MAX_COMMAND_BYTES:  # a mail server reads each before it goes on
            self._hang_up("it does not read the replies")
            return
        self._has_replied = False
        self._read()
        if self._task or self._transport.is_closing():
            return
        if self._peer and (self._unread or not self._has_replied):
            # No reply will carry the ACK, and Postfix holds back its next short packet until it has one (Nagle).
            self._transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        give_way(self._transport, data)

    def _read(self) -> None:
        waiting, is_closing, upload = self._packets, self._transport.is_closing, self._upload
        try:
            colon = b":" if self._steps & wire.LEADING_SPACE else b": "
            packets, rest = split_packets(self._unread, wire.MAX_PACKET_BYTES, colon)
            if rest is None:
                raise ProtocolError("it does not speak the milter protocol, or sent a packet of over 1 MiB")
            self._unread = rest
            waiting += packets
            while waiting and not (self._task or is_closing()):
                command, data = waiting.popleft()
                if len(data) > MAX_COMMAND_BYTES and command not in _OF_ANY_SIZE:
                    raise ProtocolError("it sent a command of over 16 KiB")
                if not self._version and command != wire.NEGOTIATE:
                    raise ProtocolError("it did not negotiate first")
                if command not in _COMMANDS:
                    raise ProtocolError(f"it sent the unknown command {chr(command)!a}")
                if reply := _COMMANDS[command](self, data):
                    self._reply(reply)
                elif self._steps != _STEPS and wire.NO_REPLY.get(command, 0) & ~self._steps:
                    self._reply(wire.CONTINUE * (data.count(0) if command == wire.HEADER else 1))
            if upload.has_content and not self._task:
                upload.count(self._pipeline.settings.limits)
        except ProtocolError as error:
            self._hang_up(str(error))
        except Exception as error:
            self._hang_up(describe(error))

    def _negotiate(self, data: bytes) -> bytes:
        self._version, self._actions, self._steps, answer = _negotiated(data[: wire.OPTIONS.size])
        return answer

    def _connect(self, data: bytes) -> None:
        name, _, rest = data.partition(b"\0")
        # The family in one letter and the port in two bytes come before the address.
        address = wire.strings(rest[3:])[0] if rest[:1] in (b"4", b"6") else ""
        self._client = address.lower().removeprefix("ipv6:")
        self._client_name = "" if name == b"unknown" or name.startswith(b"[") else name.decode(errors="surrogateescape")
        self._helo = ""

    def _greet(self, data: bytes) -> None:
        self._helo = wire.strings(data)[0]

    def _begin_message(self, data: bytes) -> bytes | None:
        if self._version == wire.WATCH_VERSION and not self._upload.login:
            self._upload.clear()
            return wire.ACCEPT  # so that the rest of the message is not sent
        self._upload.sender, self._upload.recipients = _mailbox(data), []
        return None

    def _reply(self, packets: bytes) -> None:
        self._has_replied = True
        self._transport.write(packets)

    def _add_recipient(self, data: bytes) -> bytes:
        if len(data) > MAX_COMMAND_BYTES:
            return wire.CONTINUE if self._only_watches() else wire.refusal(replies.TOO_LONG.text)
        if len(self._upload.recipients) >= self._pipeline.settings.limits.recipients:
            return wire.CONTINUE if self._only_watches() else wire.refusal(replies.TOO_MANY_RECIPIENTS.text)
        self._upload.recipients.append(_mailbox(data))
        return wire.CONTINUE

    def _only_watches(self) -> bool:
        return self._version == wire.WATCH_VERSION or bool(self._upload.login)

    def _end_message(self, data: bytes) -> bytes | None:
        upload = self._upload
        upload.add_body(data)
        queue_id, login = upload.queue_id, upload.login
        if self._version == (wire.BORDER_VERSION if login else wire.WATCH_VERSION):
            upload.clear()
            return wire.CONTINUE
        if self._version == wire.BORDER_VERSION:
            upload.clear()
            # Just beneath Postfix's Received field, since other milters insert theirs just above or beneath that.
            return wire.insert_field(1, BORDER_FIELD, queue_id.encode() or b"-") + wire.CONTINUE
        if not (upload.sender and upload.recipients):
            raise ProtocolError("it sent a message with no envelope")
        client = self._client, self._client_name, self._helo
        envelope = Envelope(upload.sender, tuple(upload.recipients), *client, login, queue_id, "milter")
        upload.count(self._pipeline.settings.limits)
        self._task = asyncio.get_running_loop().create_task((self._watch if login else self._answer)(envelope))
        return None

    async def _answer(self, envelope: Envelope) -> None:
        delivery = MilterDelivery(self._pipeline, self._outlets, envelope, self._actions, self._steps)
        try:
            if self._upload.refusal:
                answer = delivery.refused(self._upload.refusal)
            else:
                answer = await delivery.complete(*self._upload.take(envelope, self._pipeline.headers.host))
        except Exception as error:
            answer = delivery.refused(replies.LOCAL_ERROR, describe(error))
        if not self._transport.is_closing():
            self._transport.write(answer)
        self._go_on()

    async def _watch(self, envelope: Envelope) -> None:
        try:
            held = bool(self._actions & wire.HOLD) and self._outgoing.holds(envelope)
            if not self._transport.is_closing():
                self._transport.write(wire.hold(b"spamd: this login may be stolen") * held + wire.CONTINUE)
                await asyncio.sleep(_HEAD_START_SECONDS)
                _, raw = self._upload.take(envelope, self._pipeline.headers.host)
                self._outgoing.watch(b"" if self._upload.refusal else raw, envelope, held=held)
        finally:
            self._go_on()

    def _go_on(self) -> None:
        self._task, self._last_heard = None, time.monotonic()
        self._upload.clear()
        if self._transport.is_closing():
            self.connection_lost(None)
        elif self._unread or self._packets:
            self._transport.resume_reading()
            self._read()

    def _hang_up(self, cause: str) -> None:
        log.warning(f"milter client={printable(self._peer) or '-'} refused: {cause}")
        self._transport.abort()


# Each returns its reply, if it has one of its own.
_COMMANDS: dict[int, Callable[[MilterSession, bytes], bytes | None]] = {
    wire.NEGOTIATE: MilterSession._negotiate,
    wire.MACROS: lambda session, data: session._upload.add_macros(wire.strings(data[1:])),
    wire.CONNECT: MilterSession._connect,
    wire.HELO: MilterSession._greet,
    wire.MAIL: MilterSession._begin_message,
    wire.RCPT: MilterSession._add_recipient,
    wire.HEADER: lambda session, data: session._upload.add_fields(data),
    wire.BODY: lambda session, data: session._upload.add_body(data),
    wire.END_OF_MESSAGE: MilterSession._end_message,
    wire.QUIT: lambda session, _: session._transport.close(),
    **dict.fromkeys((wire.ABORT, wire.QUIT_AND_REUSE), lambda session, _: session._upload.clear()),
    **dict.fromkeys((wire.DATA, wire.END_OF_HEADER, wire.UNKNOWN), lambda *_: None),
}


@lru_cache(8)
def _negotiated(offer: bytes) -> tuple[int, int, int, bytes]:
    """The version, the actions, the steps, and the packet that asks for them."""
    if len(offer) < wire.OPTIONS.size:
        raise ProtocolError("its offer is cut short")
    version, actions, steps = wire.OPTIONS.unpack(offer)
    if version < 2 or actions & _NEEDED_ACTIONS != _NEEDED_ACTIONS:
        raise ProtocolError("it does not let a milter change headers and recipients")
    steps &= sum(wire.SKIP.values()) if version == wire.BORDER_VERSION else _STEPS
    agreed = min(version, wire.VERSION), actions & _ACTIONS, steps
    return *agreed, wire.options(*agreed, _MACROS)


def _mailbox(data: bytes) -> Mailbox:
    path, *parameters = wire.strings(data.replace(b"\r", b" ").replace(b"\n", b" "))
    return read_path(path, tuple(parameters))
