"""The CPU time that a message costs Postfix and the filter together: spamd in each mode, and Rspamd's milter.

Needs what benchmarks.speed needs. Each message has a connection of its own, from an outside address. DNS is off on both
sides, and Postfix discards what it accepts. spamd starts afresh for each round, and meets no message twice.
"""

import argparse
import smtplib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from types import SimpleNamespace

from benchmarks import load, peers, processes
from benchmarks.arrivals import Senders
from benchmarks.speed import Corpus, in_turns
from tests.harness.basics import free_port, wait_until
from tests.harness.postfix import Postfix

MODES = ("after-queue", "before-queue", "milter")


def is_accepted(postfix, recipients, mail):
    with smtplib.SMTP("127.0.0.1", postfix.port, mail.client_name, 60, (mail.client, 0)) as client:
        try:
            client.sendmail(mail.sender, [f"user{number}@example.org" for number in range(recipients)], mail.raw)
        except smtplib.SMTPDataError as refusal:
            assert refusal.smtp_code == 554, refusal
            return False
    return True


def microseconds(pids, postfix, recipients, mail):
    """For each message, the filter's CPU and Postfix's. Last, the share of messages that were accepted."""

    def spent():
        return processes.cpu_seconds(*pids), processes.cpu_seconds(postfix.process.pid)

    delivered, before = postfix.log.count("relay=none"), spent()
    with ThreadPoolExecutor(load.CLIENTS) as pool:
        accepted = sum(pool.map(partial(is_accepted, postfix, recipients), mail))
    expected = delivered + accepted * recipients
    wait_until(lambda: time.sleep(0.6) or postfix.log.count("relay=none") >= expected, "delivery", 300)
    return *((end - start) / len(mail) * 1e6 for start, end in zip(before, spent(), strict=True)), accepted / len(mail)


def compare(corpus, spamd, rspamd, recipients):
    warm_up, *rounds = corpus.plain
    ports = SimpleNamespace(port=0, next_hop_port=free_port(), milter_port=rspamd.milter_port)

    def measure(mode, is_ours, mail):
        with ExitStack() as stack:
            postfix = Postfix(spamd if is_ours else ports, "discard:", mode)
            stack.callback(postfix.stop)
            postfix.start()
            pids = rspamd.pids if mode else []
            if is_ours:
                stack.callback(spamd.stop)
                pids = [spamd.in_mode(mode).start().process.pid]
            microseconds(pids, postfix, 1, warm_up[:150])
            return microseconds(pids, postfix, recipients, mail)

    cases = {"no filter": (None, False), "Rspamd's milter": ("milter", False)}
    cases |= {f"spamd, {mode}": (mode, True) for mode in MODES}
    results = dict(zip(cases, in_turns(rounds, *(partial(measure, *case) for case in cases.values())), strict=True))
    totals = {name: median(own + postfix for own, postfix, _ in each) for name, each in results.items()}
    print(f"{f'{corpus.name}, to {recipients}: µs a message':40}   filter  Postfix     both  accepted  Rspamd's / this")
    for name, each in results.items():
        own, postfix, accepted = map(median, zip(*each, strict=True))
        ratio = totals["Rspamd's milter"] / totals[name]
        print(f"  {name:38}{own:9,.0f}{postfix:9,.0f}{totals[name]:9,.0f}{accepted:10.0%}{ratio:9.2f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--messages", type=int, default=500, help="at most, in a round")
    parser.add_argument("--recipients", type=int, default=1)
    args = parser.parse_args()
    peers.leave_the_network()
    # That module would look up the name of each client, which this Postfix does not give.
    with load.default_filter() as host, peers.rspamd(host.folder / "rspamd", without=["once_received"]) as rspamd:
        for index in args.indexes:
            corpus = Corpus(index, Senders(), args.rounds, args.messages, ())
            rspamd.forget()
            rspamd.learn(corpus.taught)
            with load.default_filter() as spamd:
                spamd.run("train", "--index", load.write_corpus(spamd.folder / "taught", corpus.taught))
                compare(corpus, spamd, rspamd, args.recipients)


if __name__ == "__main__":
    main()
