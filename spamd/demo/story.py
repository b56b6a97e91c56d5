"""The demo. It runs the real commands and the real daemon, and fails if any step does not go as it says."""

import queue
import smtplib
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from email import message_from_bytes
from email.utils import parseaddr
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import Envelope
from rich.console import Console

from spamd.demo import name_server, samples
from spamd.errors import SpamdError

_TIMEOUT_SECONDS = 60
_STRANGERS_HOST = "203.0.113.66"


class _Inbox:
    """Stands where Postfix would take the mail back."""

    def __init__(self) -> None:
        self.messages: queue.Queue[bytes] = queue.Queue()

    async def handle_DATA(self, _server: object, _session: object, envelope: Envelope) -> str:
        self.messages.put(envelope.original_content or b"")
        return "250 Ok"


class Demo:
    def __init__(self, folder: Path, dns_port: int) -> None:
        self._folder = folder
        self._console = Console(markup=False, highlight=False, soft_wrap=True)
        self._inbox = _Inbox()
        self._port, self._next_hop_port = _free_ports()
        self._steps = 0
        (folder / "config.yaml").write_text(
            "state_dir: state\nworkers: 1\nlearning: {capacity_bits: 20}\n"
            f"dns: {{servers: ['127.0.0.1:{dns_port}']}}\n"
            f"smtp: {{listen: '127.0.0.1:{self._port}', next_hop: '127.0.0.1:{self._next_hop_port}'}}\n"
        )

    def play(self) -> None:
        self._console.print("A private spamd, with invented mail and its own DNS, all on 127.0.0.1. Spam starts at 5.")
        with self._servers():
            self._step("With no lessons, a supplier's invoice passes. A forgery of it is caught, and so is phishing")
            self._send(samples.INVOICE, name_server.SUPPLIERS_HOST, spam=False)
            self._send(samples.FORGED_INVOICE, _STRANGERS_HOST, spam=True)
            self._send(samples.PHISHING.message(100), spam=True)

            self._step("Teach it from sorted mail, with no restart")
            for number, (spam, raw) in enumerate(samples.training_mail()):
                self._save(f"{'spam' if spam else 'ham'}/{number:03}.eml", raw)
            self._teach("train", "--spam", "spam", "--ham", "ham")
            self._console.print()
            self._send(samples.PILLS.message(101), spam=True)
            self._send(samples.WORK.message(101), spam=False)

            self._step('A new kind of spam gets through. After one "mark as spam", the next is caught')
            self._save("missed.eml", self._send(samples.SEMINARS.message(1), spam=False))
            self._teach("learn", "spam", "missed.eml")
            self._send(samples.SEMINARS.message(2), spam=True)

            self._step("An offer reads like spam. As the answer to the reader's own question, it is let through")
            self._send(samples.OFFER, spam=True)
            self._save("sent/question.eml", samples.QUESTION)
            self._teach("train", "--sent", "sent")
            self._send(samples.ANSWER, spam=False)

        self._step("Ask what became of the forgery, and why")
        self._run("why", _STRANGERS_HOST)
        self._console.print("\nDone, and nothing was left behind. To filter real mail, follow docs/install.md.")

    @contextmanager
    def _servers(self) -> Iterator[None]:
        next_hop = Controller(self._inbox, "127.0.0.1", self._next_hop_port, server_hostname="next-hop.example")
        next_hop.start()
        log = self._folder / "log"
        with log.open("w") as output:
            daemon = subprocess.Popen(_spamd("serve"), cwd=self._folder, stderr=output)
        try:
            deadline = time.monotonic() + _TIMEOUT_SECONDS
            while not self._is_serving():
                if daemon.poll() is not None or time.monotonic() > deadline:
                    raise SpamdError(f"the demo's daemon did not start: {log.read_text().strip()}")
                time.sleep(0.05)
            yield
        finally:
            daemon.terminate()
            daemon.wait()
            next_hop.stop()

    def _is_serving(self) -> bool:
        try:
            with smtplib.SMTP("127.0.0.1", self._port, "postfix.example", _TIMEOUT_SECONDS):
                return True
        except OSError:
            return False

    def _step(self, text: str) -> None:
        self._steps += 1
        self._console.print(f"\n{self._steps}. {text}", style="bold")

    def _save(self, name: str, raw: bytes) -> None:
        (self._folder / name).parent.mkdir(exist_ok=True)
        (self._folder / name).write_bytes(raw)

    def _run(self, *words: str) -> None:
        self._console.print(f"   $ spamd {' '.join(words)}", style="dim")
        result = subprocess.run(_spamd(*words), cwd=self._folder, capture_output=True, text=True, check=False)
        if result.returncode:
            raise SpamdError(f"the demo's 'spamd {words[0]}' failed: {result.stderr.strip()}")
        self._console.print(textwrap.indent(result.stdout.strip(), "   "))

    def _teach(self, *words: str) -> None:
        self._run(*words)
        time.sleep(1)  # a running daemon has a lesson within a second

    def _send(self, raw: bytes, client: str = "", *, spam: bool) -> bytes:
        """As Postfix hands over a message from `client`. Without one, the sender goes unchecked."""
        sender = parseaddr(message_from_bytes(raw)["From"])[1]
        with smtplib.SMTP("127.0.0.1", self._port, "postfix.example", _TIMEOUT_SECONDS) as postfix:
            postfix.ehlo()
            if client:
                postfix.docmd("XFORWARD", f"ADDR={client} HELO=mail.{sender.partition('@')[2]}")
            postfix.sendmail(sender, samples.READER, raw)
        delivered = self._inbox.messages.get(timeout=_TIMEOUT_SECONDS)
        message = message_from_bytes(delivered)
        flagged = message["X-Spam-Flag"] == "YES"
        self._console.print(f'   "{message["Subject"]}", from {sender}{client and f" at {client}"}')
        status = message["X-Spam-Status"].partition(" note=")[0]
        self._console.print(f"      X-Spam-Status: {status}", style="red" if flagged else "green")
        if flagged != spam or not delivered.endswith(raw):
            raise SpamdError("that step of the demo did not go as described, which is a bug")
        return delivered


def play() -> None:
    with tempfile.TemporaryDirectory(prefix="spamd-demo-") as folder, name_server.serving() as dns_port:
        Demo(Path(folder), dns_port).play()


def _spamd(*words: str) -> list[str]:
    return [sys.executable, "-m", "spamd", *words, "--config", "config.yaml"]


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]
