"""An SMTP server that keeps what it is sent, byte for byte, and misbehaves on request."""

import re
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes

from tests.harness.basics import free_port, wait_until

EXTENSIONS = ("PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "DSN", "XFORWARD NAME ADDR PORT PROTO HELO IDENT SOURCE")
CUT, HANG = object(), object()


@dataclass
class Received:
    mail: bytes
    rcpts: list
    xforward: list
    # As it was sent, with its doubled dots.
    wire: bytes

    @property
    def data(self):
        return (b"\r\n" + self.wire).replace(b"\r\n.", b"\r\n")[2:]

    @property
    def recipients(self):
        return [re.search(rb"<(.*?)>", line)[1].decode() for line in self.rcpts]

    @property
    def headers(self):
        return message_from_bytes(self.data.partition(b"\r\n\r\n")[0])

    @property
    def flagged(self):
        return self.headers["X-Spam-Flag"] == "YES"


class Sink:
    """`script(line)` may return a reply, CUT or HANG. It is also called with b"GREETING", b"BODY" and b"."."""

    def __init__(self, port=None):
        self.port = port or free_port()
        self.extensions = EXTENSIONS
        self.script = lambda line: None
        self.messages = []
        self.connections = 0
        self._open = set()
        self._server = None

    def start(self):
        sink = self

        class Handler(socketserver.StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                sink.connections += 1
                sink._open.add(self.connection)
                with suppress(OSError):
                    sink._talk(self.rfile, self.wfile)
                sink._open.discard(self.connection)

        class Server(socketserver.ThreadingTCPServer):
            allow_reuse_address = daemon_threads = True
            request_queue_size = 128

        self._server = Server(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        self.cut_connections()

    def cut_connections(self):
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def wait_for(self, count=1, seconds=30):
        wait_until(lambda: len(self.messages) >= count, lambda: f"{count} messages, not {len(self.messages)}", seconds)
        return self.messages

    def _talk(self, reader, writer):
        def scripted(event):
            reply = self.script(event)
            if reply is HANG:
                reader.read()
            if reply in (CUT, HANG):
                raise ConnectionResetError
            return reply

        def answer(event, usual):
            reply = scripted(event) or usual
            writer.write(reply + b"\r\n")
            return reply[:1] in b"23"

        answer(b"GREETING", b"220 sink.example ESMTP")
        mail, rcpts, xforward = b"", [], []
        while line := reader.readline().removesuffix(b"\r\n"):
            verb = line[:4].upper()
            if verb == b"EHLO":
                offers = "".join(f"250-{offer}\r\n" for offer in ("sink.example", *self.extensions))
                answer(line, offers.encode() + b"250 HELP")
            elif verb == b"QUIT":
                answer(line, b"221 Bye")
                return
            elif verb == b"DATA":
                if answer(line, b"354 Go on"):
                    scripted(b"BODY")
                    received = Received(mail, rcpts, xforward, _read_data(reader))
                    if not (refusal := scripted(b".")):
                        self.messages.append(received)
                    writer.write((refusal or b"250 2.0.0 Ok: queued as SINK%d" % len(self.messages)) + b"\r\n")
                    mail, rcpts, xforward = b"", [], []
            elif answer(line, b"250 2.0.0 Ok"):
                if verb == b"MAIL":
                    mail, rcpts = line, []
                elif verb in (b"RCPT", b"XFOR"):
                    (rcpts if verb == b"RCPT" else xforward).append(line)


def _read_data(reader):
    """Lenient, as older Postfix is: a dot between bare LFs ends the message too."""
    lines = []
    while (line := reader.readline()).rstrip(b"\r\n") != b".":
        if not line:
            raise ConnectionResetError
        lines.append(line)
    return b"".join(lines)
