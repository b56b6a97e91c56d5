"""Name servers on loopback: one in this process that can misbehave, and Debian's rbldnsd and unbound.

Run as a module, it serves the zones in a JSON file, for benchmarks: python -m tests.harness.dns PORT DELAY FILE
"""

import heapq
import json
import select
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import dns.exception
import dns.message
import dns.query
import dns.rdata
import dns.rdatatype
from dns.rcode import NOERROR, NXDOMAIN, SERVFAIL

from tests.harness.basics import free_port, wait_until


class NameServer:
    """`zones` is {"example.org": {"TXT": ["v=spf1 -all"], "A": [...]}}. Other names do not exist.

    Names that end in one of `hanging` get no reply, and those that end in one of `failing` get SERVFAIL.
    Each reply goes through `damage`.
    """

    def __init__(self, zones=None, port=None, delay=0):
        self.zones, self.delay, self.ttl = dict(zones or {}), delay, 300
        self.hanging, self.failing, self.asked = (), (), []
        self.damage = lambda reply: reply
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._socket.bind(("127.0.0.1", self.port))
        self._is_open = True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def settings(self):
        """For Filter(dns=...)."""
        return {"enabled": True, "servers": [self.address]}

    def stop(self):
        self._is_open = False
        self._socket.sendto(b"", ("127.0.0.1", self.port))
        self._thread.join()
        self._socket.close()

    def _serve(self):
        due = []
        while self._is_open:
            if select.select([self._socket], [], [], max(0, due[0][0] - time.monotonic()) if due else None)[0]:
                packet, peer = self._socket.recvfrom(4096)
                if packet and (reply := self._reply(packet)):
                    heapq.heappush(due, (time.monotonic() + self.delay, self.damage(reply), peer))
            while due and due[0][0] <= time.monotonic():
                self._socket.sendto(*heapq.heappop(due)[1:])

    def _reply(self, query):
        """By hand (RFC 1035 4.1), since dnspython is too slow for a benchmark's bursts."""
        labels, end = [], 12
        while size := query[end]:
            labels.append(query[end + 1 : end + 1 + size])
            end += 1 + size
        name, kind = b".".join(labels).decode().lower(), dns.rdatatype.RdataType(query[end + 2]).name
        self.asked.append(name)
        if name.endswith(self.hanging):
            return None
        code = SERVFAIL if name.endswith(self.failing) else NOERROR if name in self.zones else NXDOMAIN
        records = [_record(kind, value, self.ttl) for value in self.zones[name].get(kind, ())] if not code else []
        return (
            query[:2]
            + struct.pack("!5H", 0x8180 | code, 1, len(records), 0, 0)
            + query[12 : end + 5]
            + b"".join(records)
        )


@lru_cache(1 << 14)
def _record(kind, value, ttl):
    data = dns.rdata.from_text("IN", kind, _zone_text(kind, value)).to_wire()
    return struct.pack("!3HIH", 0xC00C, dns.rdatatype.from_text(kind), 1, ttl, len(data)) + data


def _zone_text(kind, value):
    if kind == "TXT":
        return " ".join(f'"{value[start : start + 255]}"' for start in range(0, len(value), 255))
    return {"MX": f"10 {value}.", "PTR": f"{value}.", "CNAME": f"{value}."}.get(kind, value)


@contextmanager
def rbldnsd(folder, zones):
    """`zones` is {"bl.example": ("ip4set", "lines")}. Gives the port."""
    port = free_port()
    for zone, (_, lines) in zones.items():
        (folder / zone).write_text(lines)
    folder.chmod(0o755)
    datasets = [f"{zone}:{kind}:{zone}" for zone, (kind, _) in zones.items()]
    with _running(["rbldnsd", "-n", "-r", folder, "-b", f"127.0.0.1/{port}", *datasets], port):
        yield port


@contextmanager
def unbound(folder, zones, stubs=None):
    """Serves `zones` as NameServer does, and asks the ports in `stubs` about theirs. It asks nobody else."""
    port, stubs = free_port(), stubs or {}
    lines = [
        *("server:", f"interface: 127.0.0.1@{port}", 'username: ""', 'chroot: ""', 'pidfile: ""', "do-ip6: no"),
        *(f'directory: "{folder}"', "use-syslog: no", "do-not-query-localhost: no", 'module-config: "iterator"'),
        *("qname-minimisation: no", "outgoing-interface: 127.0.0.1", 'local-zone: "." static'),
        *(f'local-zone: "{zone}." transparent' for zone in stubs),
    ]
    for name, records in zones.items():
        lines += [
            f"local-data: '{name}. 300 {kind} {_zone_text(kind, value)}'" for kind in records for value in records[kind]
        ]
    for zone, stub_port in stubs.items():
        lines += ["forward-zone:", f'name: "{zone}."', f"forward-addr: 127.0.0.1@{stub_port}"]
    (folder / "unbound.conf").write_text("\n".join(lines) + "\n")
    with _running(["unbound", "-d", "-c", folder / "unbound.conf"], port):
        yield port


@contextmanager
def _running(command, port):
    def answers():
        with suppress(dns.exception.Timeout):
            return dns.query.udp(dns.message.make_query("ready.invalid", "A"), "127.0.0.1", 0.1, port)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(answers, lambda: f"{command[0]} did not start")
            yield
        finally:
            process.terminate()


if __name__ == "__main__":
    server = NameServer(json.loads(Path(sys.argv[3]).read_text()), int(sys.argv[1]), float(sys.argv[2]))
    for records in server.zones.values():
        for kind, values in records.items():
            for value in values:
                _record(kind, value, server.ttl)  # so that it is ready when a burst comes
    print("ready", flush=True)
    sys.stdin.read()
