"""The demo's DNS, on loopback: the records of one invented domain. Every other name does not exist (RFC 1035 4.1)."""

import socketserver
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

SUPPLIERS_HOST = "198.51.100.25"

_A, _PTR, _TXT = 1, 12, 16
_HEADER_BYTES = 12
_ANSWER, _NO_SUCH_NAME = 0x8180, 0x8183
_NAME_IN_QUESTION = 0xC000 | _HEADER_BYTES


def _strings(*texts: str) -> bytes:
    return b"".join(bytes([len(text)]) + text.encode() for text in texts)


_RECORDS = {
    "supplier.example": (_TXT, _strings(f"v=spf1 ip4:{SUPPLIERS_HOST} -all")),
    "_dmarc.supplier.example": (_TXT, _strings("v=DMARC1; p=reject")),
    "mail.supplier.example": (_A, ip_address(SUPPLIERS_HOST).packed),
    ip_address(SUPPLIERS_HOST).reverse_pointer: (_PTR, _strings("mail", "supplier", "example", "")),
}


class _Handler(socketserver.DatagramRequestHandler):
    def handle(self) -> None:
        header, labels = self.rfile.read(_HEADER_BYTES), []
        while label := self.rfile.read(int.from_bytes(self.rfile.read(1))):
            labels.append(label.decode())
        asked = int.from_bytes(self.rfile.read(2))
        kind, value = _RECORDS.get(".".join(labels).lower(), (None, b""))
        self.wfile.write(header[:2] + struct.pack("!5H", _ANSWER if kind else _NO_SUCH_NAME, 1, kind == asked, 0, 0))
        self.wfile.write(_strings(*labels, "") + struct.pack("!2H", asked, 1))
        if kind == asked:
            self.wfile.write(struct.pack("!3HIH", _NAME_IN_QUESTION, kind, 1, 300, len(value)) + value)


@contextmanager
def serving() -> Iterator[int]:
    """Gives the port."""
    with socketserver.UDPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
