"""An SMTP client that sends exactly the bytes that it is given."""

import re
import socket

_OUR_HEADERS = re.compile(rb"Received: by [^\r]*\r\n(?:X-Spam-[^\r]*\r\n(?: <[^\r]*\r\n)*)+")


def without_stamp(data):
    stamp = _OUR_HEADERS.match(data)
    assert stamp, data[:300]
    assert stamp[0].count(b"X-Spam-Status: ") == 1
    return data[stamp.end() :]


class Dialogue:
    def __init__(self, port, source="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", port), 60, (source, 0))
        self._reader = self.socket.makefile("rb")
        self.greeting = self.reply()
        self.offers = self.say(b"EHLO client.example") if self.greeting.startswith("220") else ""

    def reply(self):
        """Empty once the server has closed the connection."""
        lines = [self._reader.readline()]
        while lines[-1][3:4] == b"-":
            lines.append(self._reader.readline())
        return b"".join(lines).decode().rstrip()

    def say(self, line):
        self.socket.sendall(line + b"\r\n")
        return self.reply()

    def begin(self, *recipients):
        """Gets as far as the 354."""
        assert self.say(b"MAIL FROM:<sender@example.net>").startswith("250")
        for recipient in recipients or [b"reader@example.org"]:
            assert self.say(b"RCPT TO:<%s>" % recipient).startswith("250")
        assert self.say(b"DATA").startswith("354")

    def send(self, wire, *recipients):
        self.begin(*recipients)
        return self.say(wire + b".")

    def close(self):
        self._reader.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
