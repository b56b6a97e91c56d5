"""Sends numbered messages through a real Postfix, with reports flowing, while one fault follows another.

Needs root and Postfix. It is much quicker with TMPDIR=/dev/shm, since Postfix syncs its queue for every message.
"""

import random
import re
import smtplib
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

from spamd.demo.samples import HAM_KINDS, SPAM_KINDS
from spamd.errors import ModelUnavailable
from spamd.lessons.lesson import Selection
from spamd.mail.message import read_message
from tests.harness import processes
from tests.harness.basics import wait_until
from tests.harness.faults import Faults, Line
from tests.harness.filter import Filter
from tests.harness.postfix import Postfix
from tests.harness.sink import Sink
from tests.harness.spamc import spamc_request

KINDS = (*SPAM_KINDS, *HAM_KINDS)
# The last part of the mail meets only faults that kill nothing. Its first half warms up, its second shows leaks.
GENTLE_SHARE = 0.3
QUICK_RETRIES = dict.fromkeys(("minimal_backoff_time", "maximal_backoff_time", "queue_run_delay"), "1s")


@dataclass
class Outcome:
    sent: int
    faults: int
    lost: int
    changed_or_bounced: int
    unscored: int
    duplicates: int
    # Those for which Postfix did not log a failure between its final dot and spamd's reply.
    unexplained_duplicates: int
    reports_acknowledged: int
    reports_lost: int
    model_equals_rebuild: bool
    megabytes_before_and_after: tuple
    open_files_before_and_after: tuple


def numbered(number):
    return b"X-Number: %d\r\n" % number + KINDS[number % len(KINDS)].message(number) + b".\r\n"


class Run:
    def __init__(self, stack, fault_seconds, mode):
        self._fault_seconds, self._mode = fault_seconds, mode
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spamd-faults-")))
        self._socket = str(folder / "spamc")
        self.spamd = Filter(folder, workers=2, spamc={"listen": self._socket}, limits={"next_hop_seconds": 5})
        self.spamd.in_mode(mode).state.mkdir()
        port = self.spamd.milter_port if mode == "milter" else self.spamd.port
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m,mode=700", "tmpfs", self.spamd.state], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", self.spamd.state], check=True)
        self.sink, line = Sink().start(), Line(self.spamd.next_hop_port)
        self._line = line
        stack.callback(self.sink.stop)
        self.postfix = Postfix(
            self.spamd, f"smtp:[127.0.0.1]:{self.sink.port}", mode, notify_classes="", **QUICK_RETRIES
        )
        stack.callback(self.postfix.stop)
        stack.callback(self.spamd.stop)
        line.start()
        stack.callback(line.stop)
        self.postfix.start()
        self.spamd.configure(smtp={"next_hop": f"127.0.0.1:{line.port}"}).train().start()
        self.faults = Faults(self.spamd, line, random.Random(0), port)
        self.fault_count, self.acknowledged, self.done = 0, [], threading.Event()

    def send_under(self, faults, numbers):
        """Every fault comes at least once, and the mail is spread so that each meets some."""
        pause = len(faults) * 2 * self._fault_seconds / len(numbers)

        def send(some):
            waiting = deque(some)
            while waiting:
                try:
                    with self.postfix.client() as client:
                        while waiting:
                            while waiting[0] - len(self.sink.messages) > 2000:  # or it would miss the faults
                                time.sleep(0.05)
                            client.sendmail("sender@example.net", "reader@example.org", numbered(waiting[0]))
                            waiting.popleft()
                            time.sleep(2 * pause)
                except (smtplib.SMTPResponseException, smtplib.SMTPRecipientsRefused) as refusal:
                    # Without a queue ahead of spamd, it is the sender who tries again.
                    code = getattr(refusal, "smtp_code", 0) or refusal.recipients["reader@example.org"][0]
                    assert (self._mode != "after-queue", code // 100) == (True, 4), refusal
                    time.sleep(0.1)

        with ThreadPoolExecutor(2) as pool:
            senders = [pool.submit(send, numbers[start::2]) for start in range(2)]
            for turn, fault in enumerate(cycle(faults)):
                if turn >= len(faults) and all(sender.done() for sender in senders):
                    break
                with fault():
                    time.sleep(self._fault_seconds)
                self.fault_count += 1
                self.postfix.flush()
                time.sleep(self._fault_seconds)
            for sender in senders:
                sender.result()
        wait_until(
            self._is_drained, lambda: f"an empty queue: {self.postfix.queued()[:2]} {self.spamd.log[-900:]}", 120
        )

    def megabytes_and_open_files(self):
        megabytes = round(processes.megabytes(self.spamd.process.pid, "Pss_Anon"))
        wait_until(lambda: not self._line.carried, "idle connections to the next hop to close", 10)
        return megabytes, processes.open_files(self.spamd.process.pid)

    def report(self):
        for number in count():
            if self.done.wait(0.05):
                return
            label = "spam" if number % len(KINDS) < len(SPAM_KINDS) else "ham"
            with suppress(OSError, AssertionError):  # not acknowledged
                if number % 20:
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

    def _is_drained(self):
        self.postfix.flush()
        time.sleep(0.2)
        return not self.postfix.queued()


def run_faults(messages, fault_seconds, mode="after-queue"):
    with ExitStack() as stack:
        run, split = Run(stack, fault_seconds, mode), int(messages * (1 - GENTLE_SHARE))
        reporter = threading.Thread(target=run.report)
        reporter.start()
        stack.callback(run.done.set)
        run.send_under(run.faults.all, range(split))
        run.send_under(run.faults.gentle, range(split, (split + messages) // 2))
        before = run.megabytes_and_open_files()
        run.send_under(run.faults.gentle, range((split + messages) // 2, messages))
        after = run.megabytes_and_open_files()
        run.done.set()
        reporter.join()
        keys, model_equals_rebuild = run.recovered_model()
        cut_at_the_end = set(re.findall(r" (\w+): to=.*status=deferred.*end of (?:data|DATA)", run.postfix.log))
        assert "Traceback" not in run.spamd.log, run.spamd.log[run.spamd.log.index("Traceback") :][:3000]

    arrivals, changed, unexplained = Counter(), 0, 0
    for message in run.sink.messages:
        top, found, rest = message.data.partition(b"X-Number: ")
        number = int(rest.partition(b"\r")[0] or -1)
        changed += found + rest != numbered(number) or top.count(b"X-Spam-Status") != 1 or b"<>" in message.mail
        arrivals[number] += 1
        first_queue_id = re.findall(r"with ESMTP id (\w+)", top.decode())[-1]
        unexplained += arrivals[number] > 1 and first_queue_id not in cut_at_the_end
    return Outcome(
        messages,
        run.fault_count,
        len(set(range(messages)) - set(arrivals)),
        changed,
        sum(b"tests=UNSCORED" in message.wire for message in run.sink.messages),
        arrivals.total() - len(arrivals),
        unexplained,
        len(run.acknowledged),
        sum(read_message(numbered(number)).key() not in keys for number in run.acknowledged),
        model_equals_rebuild,
        *zip(before, after, strict=True),
    )
