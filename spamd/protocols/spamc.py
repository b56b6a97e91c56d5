"""The spamc protocol, as SpamAssassin's spamd/PROTOCOL describes it: one request on each connection."""

import asyncio
import io
import logging
import re
import socket
import struct
import time
import zlib
from concurrent.futures import Executor

from spamd.errors import SpamdError, StoreUnavailable, describe
from spamd.feedback.authorization import NotAllowed, authorize_reporter, is_service_account
from spamd.feedback.reports import Feedback
from spamd.lessons.lesson import Selection
from spamd.lessons.store import Store
from spamd.mail.envelope import Envelope, Mailbox
from spamd.mail.headers import header_end, mbox_line_end
from spamd.mail.printable import printable
from spamd.policy.header_edits import HeaderEdits
from spamd.policy.verdict import COLD_START, MODEL, Verdict
from spamd.protocols.replies import TOO_LARGE
from spamd.protocols.sessions import BytesHeld, Sessions
from spamd.protocols.stream import LineTooLong, Stream
from spamd.scan.decision import Outcome
from spamd.scan.explanation import explain
from spamd.scan.judge import Judgement
from spamd.scan.pipeline import Pipeline

log = logging.getLogger("spamd")

MAX_HEADER_LINES = 100

_MAX_LINE_BYTES = 64 << 10
_CHUNK_BYTES = 256 << 10
_FAREWELL_SECONDS = 2
_REQUEST = re.compile(r"([A-Z_]+) SPAMC/1\.([0-9]{1,3})")
_LENGTH = re.compile(r"[0-9]{1,18}")
_SCANS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS")
_EXIT_CODES = {"EX_DATAERR": 65, "EX_SOFTWARE": 70, "EX_TEMPFAIL": 75, "EX_PROTOCOL": 76, "EX_NOPERM": 77}

_Pieces = list[bytes | memoryview]


class _Refusal(Exception):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{_EXIT_CODES[name]} {name}: {cause}")


class SpamcSession(Stream):
    def __init__(self, pipeline: Pipeline, store: Store, teaching: Executor, sessions: Sessions) -> None:
        super().__init__(_MAX_LINE_BYTES)
        self._pipeline = pipeline
        self._store = store
        self._teaching = teaching
        self._sessions = sessions
        self._settings = pipeline.settings
        self._last_heard = time.monotonic()
        self._has_begun = self._has_ended = self._is_closed = False
        self._share = BytesHeld(sessions)

    def leave_if_idle(self) -> None:
        timeout = 1 if self._sessions.stopping and not self._has_begun else self._settings.limits.idle_seconds
        if time.monotonic() - self._last_heard > timeout:
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        peer, connection = transport.get_extra_info("peername"), transport.get_extra_info("socket")
        self._peer = peer[0] if isinstance(peer, tuple) else "local"
        self._is_unix = connection.family == socket.AF_UNIX
        self._credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12) if self._is_unix else b""
        self._sessions.open.add(self)
        self._task: asyncio.Task[None] | None = self.loop.create_task(self._serve())

    def eof_received(self) -> bool:
        """A client may close its half, and still wait for the answer."""
        self._has_ended = True
        self.wake()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_closed = True
        self.wake()
        if not self._task:  # which ends by calling this again
            self._share.release()
            self._sessions.open.discard(self)

    async def _serve(self) -> None:
        try:
            await self._respond()
        except (OSError, RuntimeError):  # uvloop raises the second on a write to a client that has left
            self.transport.abort()
        finally:
            self._task = None
            self.transport.close()
            if self._is_closed:
                self.connection_lost(None)

    async def _respond(self) -> None:
        try:
            pieces = await self._answer()
        except ConnectionError:
            raise
        except Exception as error:
            refusal = _refusal_for(error)
            log.warning(f"spamc client={self._peer} refused: {str(refusal)!a}")
            # With a blank line after this, spamc would ignore the code and tell its user that all went well.
            self.write(f"SPAMD/1.1 {ascii(str(refusal))[1:-1]}\r\n".encode())
            self.transport.write_eof()
            # Closing on unread data resets the connection, and the client would never see why.
            async with asyncio.timeout(_FAREWELL_SECONDS):
                while await self._read(_CHUNK_BYTES):
                    pass
        else:
            self.transport.writelines(pieces)

    async def _answer(self) -> _Pieces:
        if not self._is_unix and not self._sessions.is_listed(self._peer, self._settings.spamc.clients):
            raise _Refusal("EX_NOPERM", "this client is not in spamc.clients")
        if len(self._sessions.open) > self._settings.limits.connections:
            raise _Refusal("EX_TEMPFAIL", "spamd is at its limits.connections")
        line = await self._read_line()
        self._has_begun = True
        if not line and self._has_ended and not self.unread:
            return []
        request = _REQUEST.fullmatch(line)
        verb, minor_version = (request[1], int(request[2])) if request else ("", 0)
        if verb in ("PING", "SKIP"):
            return [b"SPAMD/1.5 0 PONG\r\n"] if verb == "PING" else []
        if verb not in (*_SCANS, "TELL"):
            raise _Refusal("EX_PROTOCOL", "unknown request")
        headers = await self._read_headers()
        raw = await self._read_message(headers)
        if verb == "TELL":
            return await self._tell(headers, raw)
        return await self._scan(verb, minor_version, headers.get("user", ""), raw)

    async def _more(self) -> bool:
        """Waits for the client to send more. False once it has sent all."""
        if self._has_ended:
            return False
        if self._is_closed:
            raise ConnectionResetError
        await self.change()
        return True

    async def _read(self, most: int) -> bytes:
        while not self.unread and await self._more():
            pass
        return self.take(most)

    async def _read_line(self) -> str:
        try:
            while (line := self.take_line()) is None:
                if self.is_in_long_line:
                    raise LineTooLong
                if not await self._more():
                    line = self.take(_MAX_LINE_BYTES)
                    break
        except LineTooLong:
            raise _Refusal("EX_PROTOCOL", "a line is too long") from None
        return line.decode(errors="replace").strip()

    async def _read_headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        for _ in range(MAX_HEADER_LINES):
            if not (line := await self._read_line()):
                return headers
            name, colon, value = line.partition(":")
            if not colon:
                raise _Refusal("EX_PROTOCOL", "a header has no colon")
            headers[name.strip().lower()] = value.strip()
        raise _Refusal("EX_PROTOCOL", "too many headers")

    async def _read_message(self, headers: dict[str, str]) -> bytes:
        """Without a Content-length, the message ends when the client closes its half of the connection."""
        limits, declared = self._settings.limits, headers.get("content-length")
        if declared is not None and not _LENGTH.fullmatch(declared):
            raise _Refusal("EX_PROTOCOL", "Content-length is not a number")
        if headers.get("compress", "zlib").lower() != "zlib":
            raise _Refusal("EX_PROTOCOL", "only zlib compression is known")
        inflater = zlib.decompressobj() if "compress" in headers else None
        left = limits.message_bytes + 1 if declared is None else int(declared)
        if declared and left > limits.message_bytes:
            raise self._too_large()
        message = io.BytesIO()
        while left and not (inflater and inflater.eof):
            chunk = (inflater and inflater.unconsumed_tail) or await self._read(min(left, _CHUNK_BYTES))
            if not chunk:
                break
            if inflater:
                left -= len(chunk)
                chunk = inflater.decompress(chunk, 4 * _CHUNK_BYTES)
                left += len(inflater.unconsumed_tail)
                await asyncio.sleep(0)
            else:
                left -= len(chunk)
            self._last_heard = time.monotonic()
            message.write(chunk)
            if refusal := self._share.grow_to(message.tell(), limits):
                too_busy = _Refusal("EX_TEMPFAIL", "spamd is at its limits.bytes_in_flight")
                raise self._too_large() if refusal is TOO_LARGE else too_busy
        if not inflater.eof if inflater else declared and left:
            raise _Refusal("EX_PROTOCOL", "the message was cut short")
        return message.getvalue()

    def _too_large(self) -> _Refusal:
        return _Refusal(
            "EX_DATAERR", f"the message is over limits.message_bytes ({self._settings.limits.message_bytes})"
        )

    async def _scan(self, verb: str, minor_version: int, user: str, raw: bytes) -> _Pieces:
        envelope = Envelope(Mailbox(""), (Mailbox(user),) if user else (), self._peer, interface="spamc")
        decision = await self._pipeline.scan(raw, envelope)
        verdict, (copy,) = decision.answer, decision.copies
        body: _Pieces = []
        if verb == "SYMBOLS":
            body = [verdict.tests.encode()]
        elif verb == "REPORT" or (verb == "REPORT_IFSPAM" and verdict.spam):
            body = [self._report(verdict, copy.judgement).encode()]
        elif verb in ("PROCESS", "HEADERS"):
            body = self._edited(copy.edits, raw, whole=verb == "PROCESS")
        self._pipeline.record(decision, [Outcome(copy)], verb, self._may_teach)
        # Before version 1.3 only a rewritten message has a length. Exim, which says 1.2, fails on a report with one.
        has_length = verb in ("PROCESS", "HEADERS") or (verb != "CHECK" and minor_version >= 3)
        length = f"Content-length: {sum(map(len, body))}\r\n" if has_length else ""
        result = f"Spam: {verdict.spam} ; {verdict.rounded:.1f} / {verdict.threshold:.1f}\r\n"
        return [f"SPAMD/1.1 0 EX_OK\r\n{length}{result}\r\n".encode(), *body]

    def _report(self, verdict: Verdict, judgement: Judgement | None) -> str:
        lines = [f"spamd: {verdict.status()}"]
        if judgement and verdict.basis in (MODEL, COLD_START):
            reasons = explain(judgement, self._pipeline.model(), self._settings.scoring.rule, 5)
            lines += [f"{why.points:+6.2f} {why.name} {why.sentence}" for why in reasons.signals]
            lines += [
                f"{why.points:+6.2f} {why.family} {why.token[:40]!a}" for why in reasons.for_spam + reasons.for_ham
            ]
        return "\n".join(lines) + "\n"

    def _edited(self, edits: HeaderEdits, raw: bytes, *, whole: bool) -> _Pieces:
        start = mbox_line_end(raw)
        newline = b"\r\n" if raw.endswith(b"\r\n", start, raw.find(b"\n", start) + 1) else b"\n"
        header, rest = edits.apply(raw[start:], newline)
        if not whole:
            # spamc puts this in the place of everything up to the first blank line of its own copy.
            blank = re.compile(rb"\r\n\r\n|\n\n").search(raw, max(0, header_end(raw, start) - 2))
            rest = rest[: blank.end() - (len(raw) - len(rest))] if blank else rest
        return [raw[:start], header, rest]

    async def _tell(self, headers: dict[str, str], raw: bytes) -> _Pieces:
        user = self._reporter(headers.get("user", ""))
        label = headers.get("message-class", "").lower()
        sets, removes = ("local" in headers.get(name, "").lower() for name in ("set", "remove"))
        if sets == removes or (sets and label not in ("spam", "ham")):
            raise _Refusal("EX_PROTOCOL", "TELL needs Set: local with a Message-class, or Remove: local")
        store, feedback = self._store, Feedback(self._settings, self._store)
        lesson = feedback.lesson(raw, label == "spam", "spamc", user)  # reading's time limit needs the main thread

        def carry_out() -> str:
            if removes:
                return "forgotten" if store.log.forget(Selection(keys=(lesson.key,), user=lesson.user)) else "known"
            return feedback.teach([lesson])[0]

        outcome = await asyncio.get_running_loop().run_in_executor(self._teaching, carry_out)
        log.info(f"report={label if sets else 'forget'} source=spamc user=<{printable(user)}> outcome={outcome}")
        done = "" if outcome == "known" else "DidSet: local\r\n" if sets else "DidRemove: local\r\n"
        return [f"SPAMD/1.1 0 EX_OK\r\n{done}\r\n".encode()]

    def _may_teach(self) -> bool:
        try:
            self._reporter("")
        except NotAllowed:
            return False
        return True

    def _reporter(self, claimed: str) -> str:
        if not self._is_unix:
            if not self._settings.spamc.tell:
                raise NotAllowed("TELL over TCP needs spamc.tell: true")
            return "" if is_service_account(claimed, self._settings) else claimed
        return authorize_reporter(struct.unpack("iII", self._credentials)[1], claimed, self._settings)


def _refusal_for(error: Exception) -> _Refusal:
    if isinstance(error, _Refusal):
        return error
    if isinstance(error, zlib.error):
        return _Refusal("EX_DATAERR", "the zlib data is damaged")
    names = {NotAllowed: "EX_NOPERM", StoreUnavailable: "EX_TEMPFAIL", SpamdError: "EX_DATAERR"}
    return _Refusal(
        next((name for kind, name in names.items() if isinstance(error, kind)), "EX_SOFTWARE"), describe(error)
    )
