"""Sends numbered messages through a real Postfix, with DNS on and reports flowing, while one fault follows another.

Needs root and Postfix. It is much quicker with TMPDIR=/dev/shm, since Postfix syncs its queue for every message.
"""

import pwd
import random
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count, cycle
from pathlib import Path

import numpy as np

from spamd.errors import ModelUnavailable
from spamd.lessons.lesson import Selection
from spamd.mail.message import read_message
from tests.harness import processes
from tests.harness.basics import wait_until
from tests.harness.dialogue import Dialogue
from tests.harness.dns import NameServer
from tests.harness.faults import Faults, Line
from tests.harness.filter import Filter
from tests.harness.ledger import Ledger
from tests.harness.numbered_mail import Zones, is_spam, numbered, sender
from tests.harness.postfix import Postfix
from tests.harness.spamc import spamc_request

# The last part of the mail meets only faults that kill nothing, so that a leak would show.
GENTLE_SHARE = 0.5
MESSAGES_FOR_A_FAULT = 6000
SENDERS = 20
# With more than this in the queue, mail would miss the faults.
BACKLOG = 300
QUICK_RETRIES = dict.fromkeys(("minimal_backoff_time", "maximal_backoff_time", "queue_run_delay"), "1s")
MAIN = QUICK_RETRIES | {
    "notify_classes": "",
    "local_header_rewrite_clients": "",
    # Postfix's own work is not what is tried, so its processes stay, and wait for nothing.
    "max_use": 100_000,
    "smtpd_error_sleep_time": 0,
    "hash_queue_names": "defer",
}


@dataclass
class Outcome:
    sent: int
    faults: int
    lost: int
    changed_or_bounced: int
    unscored: int
    proven: int
    # Those for which a check of the sender failed, though his records are in order.
    blamed_for_dns: int
    duplicates: int
    # Those for which no failure was seen between the final dot and spamd's reply.
    unexplained_duplicates: int
    reports_acknowledged: int
    reports_lost: int
    model_equals_rebuild: bool
    # Private memory, after each of the faults that kill nothing in the last part.
    megabytes: list
    open_files_before_and_after: tuple


class LogTail:
    """Keeps the lines of a growing log that match, and gives the room of all that it has read back to the disk."""

    def __init__(self, path, wanted):
        self._path, self._wanted = path, re.compile(wanted)
        self._position, self._kept = 0, ""

    def read(self):
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._position)
            lines = file.read().rpartition(b"\n")[0]
            self._position += len(lines)
            self._kept += b"".join(line + b"\n" for line in lines.split(b"\n") if self._wanted.search(line)).decode()
        return self._kept

    def free(self):
        self.read()
        subprocess.run(["fallocate", "--punch-hole", "--length", str(self._position), self._path], check=True)


class BusyFilter(Filter):
    """Its `log` leaves out the lines about single messages."""

    def __init__(self, folder, **settings):
        super().__init__(folder, **settings)
        self.tail = LogTail(self.log_path, rb"^(?!.*queue_id=).")

    @property
    def log(self):
        return self.tail.read()


def postfix_with_maildir(spamd, mode):
    """All mail ends there, bounces too. That costs Postfix far less than a further hop."""
    nobody = pwd.getpwnam("nobody")
    delivery = {
        "virtual_mailbox_base": "$queue_directory/..",
        "virtual_mailbox_maps": "static:Maildir/",
        "virtual_mailbox_domains": "",
        "virtual_uid_maps": f"static:{nobody.pw_uid}",
        "virtual_gid_maps": f"static:{nobody.pw_gid}",
    }
    postfix = Postfix(spamd, "virtual:", mode, master="virtual unix - n n - 2 virtual", **MAIN, **delivery)
    maildir = postfix.folder / "Maildir"
    maildir.mkdir()
    shutil.chown(maildir, nobody.pw_uid, nobody.pw_gid)
    return postfix, maildir


class Run:
    def __init__(self, stack, messages, fault_seconds, mode):
        self._fault_seconds, self._mode = fault_seconds, mode
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spamd-faults-")))
        self._socket = str(folder / "spamc")
        name_server = NameServer()
        name_server.zones, name_server.asked = Zones(), deque(maxlen=0)
        stack.callback(name_server.stop)
        self.spamd = BusyFilter(folder, workers=2, spamc={"listen": self._socket}, limits={"next_hop_seconds": 5})
        self.spamd.configure(dns=name_server.settings).in_mode(mode).state.mkdir()
        port = self.spamd.milter_port if mode == "milter" else self.spamd.port
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1200m,mode=700", "tmpfs", self.spamd.state], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", self.spamd.state], check=True)
        self._line = Line(self.spamd.next_hop_port)
        self.postfix, maildir = postfix_with_maildir(self.spamd, mode)
        self.ledger = Ledger(maildir, messages)
        self._postfix_log = LogTail(self.postfix.folder / "log", rb"end of (?:data|DATA)|status=(?:bounced|expired)")
        stack.callback(self.postfix.stop)
        stack.callback(self.spamd.stop)
        self._line.start()
        stack.callback(self._line.stop)
        self.postfix.start()
        self.spamd.configure(smtp={"next_hop": f"127.0.0.1:{self._line.port}"}).train().start()
        self.faults = Faults(self.spamd, self._line, name_server, random.Random(0), port)
        self.sent, self.fault_count, self.acknowledged, self.done = 0, 0, [], threading.Event()
        self._deferred_at_the_dot = []

    def send_under(self, faults, end, stop):
        """Up to the number `end`. Every fault comes at least once, amid mail. Yields the name of each that is over."""
        size = min(MESSAGES_FOR_A_FAULT, max(1, (end - self.sent) // len(faults)))
        # A short run is stretched, or its mail would be gone before the fault.
        pause = SENDERS * self._fault_seconds / size if size < MESSAGES_FOR_A_FAULT else 0
        with ThreadPoolExecutor(SENDERS) as pool:
            for fault in cycle(faults):
                if self.sent == end or stop.is_set():
                    return
                last = self.sent + size if end - self.sent >= 2 * size else end
                waiting = deque(range(self.sent, last))
                senders = [pool.submit(self._send, waiting, pause) for _ in range(SENDERS)]
                try:
                    self._collect_until(lambda waiting=waiting: len(waiting) <= size * 0.9)
                    with fault():
                        time.sleep(self._fault_seconds)
                    self.postfix.flush()
                    self._collect_until(lambda senders=senders: all(each.done() for each in senders))
                finally:
                    waiting.clear()
                for each in senders:
                    each.result()
                self.sent, self.fault_count = last, self.fault_count + 1
                self.spamd.tail.free()
                self._postfix_log.free()
                assert "Traceback" not in self.spamd.log, self.spamd.log.partition("Traceback")[2][:3000]
                yield fault.__name__

    def drain(self):
        def is_empty():
            self.postfix.flush()
            time.sleep(0.2)
            return not self.postfix.queued()

        wait_until(is_empty, lambda: f"an empty queue: {self.postfix.queued()[:2]} {self.spamd.log[-900:]}", 120)
        self.ledger.collect()

    def megabytes(self):
        return round(processes.megabytes(self.spamd.process.pid, "Pss_Anon"), 1)

    def open_files(self):
        self.drain()
        wait_until(lambda: not self._line.carried, "idle connections to the next hop to close", 10)
        return processes.open_files(self.spamd.process.pid)

    def bounces(self):
        """Even those whose notice never arrived."""
        return len(re.findall("status=(?:bounced|expired)", self._postfix_log.read()))

    def unexplained_duplicates(self):
        """Each failure at a final dot, which the queue or else the sender saw, explains one."""
        if self._mode == "after-queue":
            cut = re.findall(r" (\w+): to=.*status=deferred.*end of (?:data|DATA)", self._postfix_log.read())
            return (Counter(queue_id for _, queue_id in self.ledger.duplicates) - Counter(cut)).total()
        cut = self._deferred_at_the_dot if self._mode == "before-queue" else []
        return (Counter(number for number, _ in self.ledger.duplicates) - Counter(cut)).total()

    def report(self):
        for number in count():
            if self.done.wait(self._fault_seconds / 6):
                return
            label = "spam" if is_spam(number) else "ham"
            with suppress(OSError, AssertionError):  # not acknowledged
                if number % 41:
                    spamc_request(self._socket, "TELL", numbered(number), f"Message-class: {label}\r\nSet: local\r\n")
                else:
                    self.spamd.run("learn", label, stdin=numbered(number))
                self.acknowledged.append(number)

    def recovered_model(self):
        """The daemon's own model, once that is whole and holds every report, and then a rebuild of it."""
        with self.spamd.store() as store:

            def table():
                rows, tally = store.model().table.read(np.arange(len(store.model().table), dtype=np.uint32))
                return rows.tobytes(), tally

            wait_until(lambda: not len(store.pending) and store.writer.is_current(), "the daemon to catch up", 60)
            keys = {record.key for record in store.log.records(Selection(), 10**9)}
            with tempfile.TemporaryDirectory() as folder:
                fresh = Filter(Path(folder))
                self.spamd.run("backup", fresh.folder / "backup")
                fresh.run("restore", "backup")
                with fresh.store() as other:
                    rows, tally = other.model().table.read(np.arange(len(other.model().table), dtype=np.uint32))
            deadline = time.monotonic() + 60  # damage is found by a check that runs now and then
            while time.monotonic() < deadline:
                with suppress(ModelUnavailable):
                    if table() == (rows.tobytes(), tally):
                        return keys, True
                time.sleep(0.5)
        return keys, False

    def _collect_until(self, condition):
        def has_come():
            self.ledger.collect()
            return condition()

        wait_until(has_come, lambda: f"mail to flow: {self.spamd.log[-900:]}", 300)

    def _send(self, waiting, pause):
        with Dialogue(self.postfix.port) as client, ExitStack() as later_clients, suppress(IndexError):
            while True:
                number, give_up = waiting.popleft(), time.monotonic() + 120
                while self._is_queue_long(number) and time.monotonic() < give_up:
                    time.sleep(0.05)
                while not (reply := self._offer(client, number)).startswith("250"):
                    # Without a queue ahead of spamd, it is the sender who tries again.
                    if self._mode == "after-queue" or reply[:1] != "4" or time.monotonic() > give_up:
                        waiting.clear()
                        raise AssertionError(f"message {number} was refused: {reply}")
                    later_clients.close()
                    client.close()
                    time.sleep(0.1)
                    client = later_clients.enter_context(Dialogue(self.postfix.port))
                if pause:
                    time.sleep(pause)

    def _is_queue_long(self, number):
        """It looks into the queue too, so that mail which is lost does not stall the run."""
        folders = (self.postfix.folder / "queue" / name for name in ("incoming", "active", "deferred"))
        return number - self.ledger.counts["arrived"] > BACKLOG and any(any(folder.iterdir()) for folder in folders)

    def _offer(self, client, number):
        """Postfix's first refusal, or its last reply."""
        if not client.offers.startswith("250"):
            return client.offers or client.greeting
        client.socket.sendall(b"MAIL FROM:<%s>\r\nRCPT TO:<reader@example.org>\r\nDATA\r\n" % sender(number))
        for expected in ("250", "250", "354"):
            if not (reply := client.reply()).startswith(expected):
                return reply
        reply = client.say(numbered(number).replace(b"\n.", b"\n..") + b".")
        if not reply.startswith("250"):
            self._deferred_at_the_dot.append(number)
        return reply


def run_faults(messages, fault_seconds, mode="after-queue", stop=None, watch=lambda run, fault: None):
    """Once the event `stop` is set, it sends no more. It calls `watch` after each fault."""
    with ExitStack() as stack:
        run, stop, megabytes = Run(stack, messages, fault_seconds, mode), stop or threading.Event(), []
        reporter = threading.Thread(target=run.report)
        reporter.start()
        stack.callback(run.done.set)
        for fault in run.send_under(run.faults.all, int(messages * (1 - GENTLE_SHARE)), stop):
            watch(run, fault)
        files_before = run.open_files()
        for fault in run.send_under(run.faults.gentle, messages, stop):
            megabytes.append(run.megabytes())
            watch(run, fault)
        files_after = run.open_files()
        run.done.set()
        reporter.join()
        keys, model_equals_rebuild = run.recovered_model()
        assert "Traceback" not in run.spamd.log, run.spamd.log.partition("Traceback")[2][:3000]
        if wrong := run.ledger.first_wrong:
            print(f"The first message that was wrong: {wrong[:3000]}")
        counts = run.ledger.counts
        return Outcome(
            run.sent,
            run.fault_count,
            run.ledger.missing(run.sent),
            counts["changed or bounced"] + run.bounces(),
            counts["unscored"],
            counts["proven"],
            counts["blamed"],
            len(run.ledger.duplicates),
            run.unexplained_duplicates(),
            len(run.acknowledged),
            sum(read_message(numbered(number)).key() not in keys for number in run.acknowledged),
            model_equals_rebuild,
            megabytes,
            (files_before, files_after),
        )
