"""The mail server's side of the milter protocol, as Postfix speaks it."""

import re
import socket
import struct

EVERY_ACTION, EVERY_STEP = 0x1FF, 0x1FFFFF


def packet(letter, *strings, data=b""):
    data += b"".join(string + b"\0" for string in strings)
    return struct.pack("!I", len(data) + 1) + letter + data


def step(letter, *strings, data=b""):
    """Postfix sends each step's macros ahead of it, even if there are none. The queue id is known by the body."""
    macros = (b"i", b"4Q1") if letter in b"BE" else ()
    return packet(b"D", *macros, data=letter) + packet(letter, *strings, data=data)


def content(raw):
    """The packets of a message, up to its end."""
    header, _, body = (b"\r\n" + raw).partition(b"\r\n\r\n")
    fields = re.findall(rb"\n([^:\s]+):(.*(?:\n[ \t].*)*)", header.replace(b"\r\n", b"\n").replace(b"\0", b""))
    fields = [(name, value[:102_400]) for name, value in fields]  # its header_size_limit
    chunks = [step(b"B", data=body[start : start + 65535]) for start in range(0, len(body), 65535)]
    return b"".join([*(step(b"L", *field) for field in fields), *chunks])


END = step(b"E")


class MilterDialogue:
    def __init__(self, port, source="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", port), 60, (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = self.socket.makefile("rb")
        self.options = self.say(packet(b"O", data=struct.pack("!III", 6, EVERY_ACTION, EVERY_STEP)))
        self._greeting = step(b"C", b"client.example", b"4\x01\x01192.0.2.1") + step(b"H", b"client.example")

    def reply(self):
        """The letter and the data. Empty once the milter has closed the connection."""
        try:
            return self._reader.read(int.from_bytes(self._reader.read(4)))
        except ConnectionResetError:
            return b""

    def say(self, packets):
        self.socket.sendall(packets)
        return self.reply()

    def begin(self, *recipients):
        """Returns the reply to each recipient."""
        ahead, self._greeting, replies = self._greeting + step(b"M", b"<sender@example.net>"), b"", []
        for each in recipients or [b"reader@example.org"]:
            replies.append(self.say(ahead + step(b"R", b"<%s>" % each)))
            ahead = b""
        return replies

    def end(self, packets=b""):
        """Returns the edits, and last the verdict."""
        replies = [self.say(packets + END)]
        while replies[-1] and replies[-1][:1] in b"im+-2":
            replies.append(self.reply())
        return replies

    def send(self, raw, *recipients):
        self.begin(*recipients)
        self.socket.sendall(packet(b"D", data=b"T"))  # smtpd's last word, before cleanup takes over
        return self.end(content(raw))

    def quit(self):
        self.socket.sendall(packet(b"A") * 2 + packet(b"Q"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reader.close()
        self.socket.close()
