"""Mail to send, clients that send it, and a next hop that throws it away."""

import base64
import multiprocessing
import random
import re
import socketserver
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.processes import cpu_seconds
from spamd.mail.headers import mbox_line_end
from spamd.mailstores.mailboxes import read_index
from spamd.protocols.wire import stuff
from tests.harness.basics import free_port
from tests.harness.dialogue import Dialogue
from tests.harness.filter import Filter
from tests.harness.sink import EXTENSIONS
from tests.harness.spamc import spamc_request

CLIENTS = 4
# Pipelined, as Postfix sends it.
ENVELOPE = (
    b"XFORWARD NAME=client.example ADDR=192.0.2.1 PORT=50534\r\n"
    b"XFORWARD PROTO=ESMTP HELO=client.example IDENT=359FC24E4DC SOURCE=REMOTE\r\n"
    b"MAIL FROM:<sender@example.net> SIZE=%d\r\n"
    b"RCPT TO:<reader@example.org> ORCPT=rfc822;reader@example.org\r\nDATA\r\n"
)


def as_smtp(raw):
    """A stored message as a mail server would send it."""
    return re.sub(rb"\r\n|\r|\n", b"\r\n", raw[mbox_line_end(raw) :].rstrip(b"\r\n") + b"\n")


def read_corpus(index):
    return [(spam, as_smtp(stored.read())) for spam, stored in read_index(Path(index))]


def write_corpus(folder, labelled):
    """Returns the index."""
    folder.mkdir()
    for number, (_, raw) in enumerate(labelled):
        (folder / f"{number:06}").write_bytes(raw)
    index = folder.with_suffix(".index")
    index.write_text(
        "".join(f"{'spam' if spam else 'ham'} {folder.name}/{n:06}\n" for n, (spam, _) in enumerate(labelled))
    )
    return index


def repeated(messages, count):
    """Each repeat has a Message-ID of its own, so that no server can answer from a cache."""
    return [b"Message-ID: <%d@load.example>\r\n" % n + messages[n % len(messages)] for n in range(count)]


def with_attachment(megabytes, seed=0):
    attachment = base64.encodebytes(random.Random(seed).randbytes(int(megabytes * 1e6 * 57 / 78))).replace(
        b"\n", b"\r\n"
    )
    return (
        b"From: a@example.net\r\nSubject: the scans\r\nMIME-Version: 1.0\r\n"
        b"Content-Type: multipart/mixed; boundary=part\r\n\r\n--part\r\n\r\nThe scans are attached.\r\n"
        b"--part\r\nContent-Type: application/octet-stream\r\nContent-Transfer-Encoding: base64\r\n\r\n"
        + attachment
        + b"--part--\r\n"
    )


def smtp_sender(port):
    """Many messages to a connection."""

    def send(messages):
        with Dialogue(port) as client:
            for raw in messages:
                client.socket.sendall(ENVELOPE % len(raw))
                assert [client.reply()[:3] for _ in range(5)] == ["250", "250", "250", "250", "354"]
                reply = client.say(stuff(raw) + b".")
                assert reply.startswith("250"), reply
            client.say(b"QUIT")

    return send


def spamc_sender(address):
    return lambda messages: [spamc_request(address, "CHECK", raw) for raw in messages]


def per_cpu_second(pids, send, messages, clients=CLIENTS):
    before = cpu_seconds(*pids)
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, [messages[start::clients] for start in range(clients)]))
    time.sleep(0.7)  # work that a server puts off counts too
    return len(messages) / (cpu_seconds(*pids) - before)


class _Discard(socketserver.BaseRequestHandler):
    def handle(self):
        offers = "".join(f"250-{offer}\r\n" for offer in ("discard", *EXTENSIONS)).encode() + b"250 HELP\r\n"
        replies = {b"EHLO": offers, b"DATA": b"354 Go on\r\n", b"QUIT": b"221 Bye\r\n"}
        with suppress(OSError):
            self.request.sendall(b"220 discard\r\n")
            while commands := self.request.recv(1 << 16):
                self.request.sendall(b"".join(replies.get(line[:4], b"250 Ok\r\n") for line in commands.splitlines()))
                if commands.endswith(b"DATA\r\n"):
                    tail = b"\r\n"
                    while not tail.endswith(b"\r\n.\r\n") and (chunk := self.request.recv(1 << 18)):
                        tail = (tail + chunk[-5:])[-5:]
                    self.request.sendall(b"250 Ok: queued as 1\r\n")


@contextmanager
def discarding_next_hop():
    with socketserver.ThreadingTCPServer(("127.0.0.1", free_port()), _Discard) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        try:
            yield server.server_address[1]
        finally:
            process.kill()
            process.join()


@contextmanager
def default_filter(next_hop_port=None, **settings):
    """An installation whose settings are the defaults, but for its ports and folder."""
    with tempfile.TemporaryDirectory(prefix="spamd-benchmark-") as folder:
        spamd = Filter(Path(folder), next_hop_port)
        del spamd.settings["workers"], spamd.settings["learning"]
        try:
            yield spamd.configure(**settings)
        finally:
            spamd.stop()


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
