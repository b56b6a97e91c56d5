"""What the checks of a sender cost, and how the daemon bears 1,000 messages at once behind slow answers.

The name server is a process of its own on loopback. Each message is signed with RSA-2048, and has its own domain.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import uvloop

from benchmarks import load, processes
from benchmarks.arrivals import Senders, by_milter, by_smtp
from spamd.mail.envelope import Envelope, Mailbox
from spamd.mail.message import read_message
from spamd.settings.dns import Dns, NameServer
from spamd.signals.dns.checker import DEADLINE_SECONDS, DnsChecker
from spamd.signals.recorded import live_checks
from tests.harness.basics import free_port
from tests.harness.sink import Sink

MESSAGES = 1000
SLOW_ANSWER_SECONDS = 0.2
LISTS = {"client_lists": ("bl.example",), "domain_lists": ("dbl.example",)}
TEST_ENTRIES = {"2.0.0.127.bl.example": {"A": ["127.0.0.2"]}, "test.dbl.example": {"A": ["127.0.0.2"]}}


@contextmanager
def name_server(zones, delay):
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(zones | TEST_ENTRIES, file)
        file.flush()
        port = free_port()
        command = [sys.executable, "-m", "tests.harness.dns", str(port), str(delay), file.name]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            yield NameServer("127.0.0.1", port)


async def measure(title, checker, mail):
    """The mail server names no client, so that is looked up too."""
    passed, seconds, started = 0, 0, time.monotonic()
    for each in mail:
        message = read_message(each.raw)
        envelope = Envelope(Mailbox(each.sender), (), each.client, helo=each.client_name)
        known = live_checks(message, envelope, ())
        before = time.process_time()
        checks = await checker.complete(known, message, envelope)
        seconds += time.process_time() - before
        passed += checks.spf == checks.dkim[0].result == checks.dmarc == "pass" and bool(checks.client_name)
    cost, waited = seconds / len(mail) * 1e6, time.monotonic() - started
    print(f"{title:22}{cost:7.0f} µs CPU each, {waited:.1f} s in all, {passed} of {len(mail)} pass", flush=True)


async def costs(mail, large, zones):
    for title, delay, settings in (("no lists", 0, {}), ("two lists", 0, LISTS), ("dead resolver", 3600, LISTS)):
        with name_server(zones, delay) as server:
            checker = DnsChecker(Dns(servers=(server,), **settings))
            await measure(title, checker, mail)
            if not delay:
                await measure(f"{title}, cached", checker, mail)
            if not settings:
                await measure("a message of 25 MB", checker, [large])
            checker.close()


def burst(spamd, interface, warm_up, mail):
    """Every connection is open, and has sent its envelope, before any message ends. The DNS cache starts empty."""
    send, port = (by_milter, spamd.milter_port) if interface == "milter" else (by_smtp, spamd.port)
    released, answered = [], []
    gate = threading.Barrier(len(mail), lambda: released.append(time.monotonic()), timeout=60)

    def one(each):
        send(port, each, gate.wait)
        answered.append(time.monotonic())

    def all_at_once():
        with ThreadPoolExecutor(len(mail)) as pool:
            list(pool.map(one, mail))

    pid = spamd.start().process.pid
    with ThreadPoolExecutor(load.CLIENTS) as pool:  # the site's own mail, which brings the model into memory
        list(pool.map(lambda raw: spamd.send(raw), warm_up))
    processes.wait_until_idle(pid)
    at_rest, cpu = processes.megabytes(pid), processes.cpu_seconds(pid)
    peak = processes.peak_megabytes(pid, all_at_once)
    cpu = processes.cpu_seconds(pid) - cpu
    spamd.stop()
    lines = re.findall(r" tests=(\S+) .*? ms=([\d.]+)", spamd.log)[-len(mail) :]
    scans = [float(milliseconds) / 1000 for _, milliseconds in lines]
    print(
        f"{interface}: {len(answered):,} answered in {max(answered) - released[0]:.1f} s, "
        f"{sum('SENDER_PROVEN' in tests for tests, _ in lines):,} proven; from reading to the answer "
        f"{median(scans):.1f} s, at most {max(scans):.1f} (DNS may take {DEADLINE_SECONDS}); "
        f"{cpu:.1f} s of CPU; the whole daemon from {at_rest:.0f} to {peak:.0f} MB",
        flush=True,
    )


def bursts(taught, mail, zones):
    sink = Sink().start()
    with name_server(zones, SLOW_ANSWER_SECONDS) as server, load.default_filter(sink.port) as spamd:
        spamd.run("train", "--index", load.write_corpus(spamd.folder / "taught", taught))
        spamd.configure(dns={"enabled": True, "servers": [str(server)]}).in_mode("milter")
        # Without their Received fields, which would name a client to check.
        warm_up = [re.sub(rb"(?im)^received:", b"X-Was:", raw) for _, raw in taught[:150]]
        print(f"{len(mail):,} in flight, behind answers of {SLOW_ANSWER_SECONDS * 1000:.0f} ms")
        for interface in ("milter", "smtp"):
            burst(spamd, interface, warm_up, mail)
    sink.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--only", choices=("costs", "bursts"))
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    corpus, senders = load.read_corpus(args.index), Senders(share_of_new=1)
    mail = [senders.signed(raw) for _, raw in islice(cycle(corpus[1::2]), MESSAGES)]
    print(f"{sum(len(each.raw) for each in mail) // len(mail):,} bytes a message")
    if args.only != "bursts":
        uvloop.run(costs(mail, senders.signed(load.with_attachment(25)), senders.zones))
    if args.only != "costs":
        bursts(corpus[::2], mail, senders.zones)


if __name__ == "__main__":
    main()
