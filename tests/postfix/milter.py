"""A milter that accepts everything, and notes the client of each message whose body it sees."""

import socketserver
import struct
import threading

from tests.harness.basics import free_port

_UNANSWERED = (b"D", b"A", b"K")  # macros, abort, and the end of a session


class Milter:
    def __init__(self):
        self.port = free_port()
        self.address = f"inet:127.0.0.1:{self.port}"
        # The client's address and the body, for each message.
        self.seen = []
        talk = self._talk

        class Handler(socketserver.StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                talk(self.rfile, self.wfile)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", self.port), Handler)
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def clients_of(self, words):
        return [client for client, body in self.seen if words in body]

    def _talk(self, reader, writer):
        client, body = "", b""
        while length := reader.read(4):
            packet = reader.read(int.from_bytes(length))
            command, data = packet[:1], packet[1:]
            if command == b"Q":
                return
            if command == b"C":
                client = data.partition(b"\0")[2][3:].rstrip(b"\0").decode()
            elif command == b"B":
                body += data
            elif command == b"E":
                self.seen.append((client, body))
                body = b""
            if command not in _UNANSWERED:
                reply = b"O" + struct.pack("!III", 6, 0, 0) if command == b"O" else b"c"
                writer.write(len(reply).to_bytes(4) + reply)
