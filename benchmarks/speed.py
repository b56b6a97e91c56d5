"""spamd beside Rspamd and bogofilter, in one run. Needs root, and Debian's rspamd, redis-server, bogofilter, unbound
and iproute2. Every filter learns one half of each corpus and is timed on the other.

For each round spamd starts afresh and warms up on the taught half, so it never meets a timed message twice. Rspamd runs
on. Only the mailbox of a small corpus has repeats, and its row says so.
"""

import argparse
import random
import re
import resource
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import load, peers, processes
from benchmarks.arrivals import Arrival, Senders, by_milter, by_smtp
from tests.harness.dns import unbound

ROWS = ("milter", "smtp", "milter-dns", "smtp-dns", "large", "check", "train")
EXTRA_ROWS = ("spamc",)
WARM_UP = 300
MAILBOX = 3000
LARGE_MESSAGES = 16
CONTROLS, SAMPLE = 40, 100
# A few messages of a corpus are too malformed to be signed or read alike.
MUST_PASS = 0.95
RSPAMD_PASSES = {"R_SPF_ALLOW", "R_DKIM_ALLOW", "DMARC_POLICY_ALLOW"}


def row(work, ours, theirs, peer):
    """Of each round's rates. The ratio is the median of the rounds', with their range."""
    ratios = sorted(mine / other for mine, other in zip(ours, theirs, strict=True))
    print(
        f"  {work:46}{median(ours):8,.0f}{median(theirs):8,.0f}  {peer:16}"
        f"{median(ratios):5.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})",
        flush=True,
    )


def in_turns(rounds, *measurements):
    """For each, its result in every round. They take turns so that a busy moment on the machine hits all alike."""
    return zip(*([measure(each) for measure in measurements] for each in rounds), strict=True)


def at_once(send, mail):
    with ThreadPoolExecutor(load.CLIENTS) as pool:
        list(pool.map(send, mail))


def per_cpu_second(pids, send, mail):
    return load.per_cpu_second(pids, lambda some: list(map(send, some)), mail)


def proven_share(what, results):
    share = sum(results) / len(results)
    assert share >= MUST_PASS, f"{what}: only {share:.0%}"
    return f"{what} {share:.0%}"


class Corpus:
    def __init__(self, index, senders, rounds, size, with_dns):
        mail = load.read_corpus(index)
        random.Random(0).shuffle(mail)
        self.name, self.all = index.parent.name, mail
        self.taught, self.unseen = mail[::2], [raw for _, raw in mail[1::2]]
        size = min(size, len(self.unseen))
        rounds += 2 * (size == len(self.unseen))  # short rounds vary more
        turns = [(self.unseen * rounds)[start * size :][:size] for start in range(rounds)]
        turns.insert(0, [raw for _, raw in self.taught[:WARM_UP]])
        # The warm-up, then the rounds. Each interface has senders of its own, who are new to Rspamd's caches too.
        self.plain = [list(map(senders.plain, turn)) for turn in turns]
        self.signed = {name: [list(map(senders.signed, turn)) for turn in turns] for name in with_dns}
        # A daemon that has run for a while knows its regular senders' records, as Rspamd does after a round.
        for warm_up, *_ in self.signed.values():
            warm_up[:0] = senders.regulars()


class Scanning:
    """One trained spamd and one Rspamd, both with DNS or both without."""

    def __init__(self, spamd, rspamd, resolver=None):
        self._spamd, self._rspamd = spamd, rspamd
        self._dns = {"enabled": True, "servers": [resolver]} if resolver else {"enabled": False}
        self._ours = {"milter": partial(by_milter, spamd.milter_port), "smtp": partial(by_smtp, spamd.port)}
        self._theirs = {"milter": partial(by_milter, rspamd.milter_port), "smtp": rspamd.scan}

    def compare(self, work, interface, warm_up, *rounds):
        def ours(mail):
            self._spamd.stop()
            self._spamd.log_path.write_text("")
            pid = self._spamd.configure(dns=self._dns).start().process.pid
            at_once(self._ours[interface], warm_up)
            processes.wait_until_idle(pid, 3, 0.2)
            return per_cpu_second([pid], self._ours[interface], mail)

        at_once(self._theirs[interface], warm_up)
        theirs = partial(per_cpu_second, self._rspamd.pids, self._theirs[interface])
        row(work, *in_turns(rounds, ours, theirs), "Rspamd's milter" if interface == "milter" else "Rspamd's HTTP")
        print(f"    {', '.join(self._health(interface, rounds[-1]))}", flush=True)

    def prove_each_check(self, mail):
        """spamd shows only that a sender is proven. So each check must prove him alone, and without both he fails."""
        elsewhere = [replace(each, client="198.51.100.1") for each in mail]
        unsigned, forged = ([replace(each, raw=each.raw + b"More\r\n") for each in some] for some in (mail, elsewhere))
        shares = [
            proven_share(what, [sign in self._ours["milter"](each) for each in some])
            for what, some, sign in (
                ("by DKIM alone", elsewhere, b"proof=proven"),
                ("by SPF alone", unsigned, b"proof=proven"),
                ("with neither, fail DMARC", forged, b"DMARC_FAIL_REJECT"),
            )
        ]
        print(f"    controls that spamd proves {', '.join(shares)}", flush=True)

    def _health(self, interface, mail):
        """From spamd's log of the last round, and Rspamd's symbols for some of the same messages."""
        ours = re.findall(r" tests=(\S+)", self._spamd.log)[-len(mail) :]
        slowest = self._rspamd.slowest_of_late()
        symbols = list(filter(None, (self._rspamd.symbols(each, interface == "milter") for each in mail[:SAMPLE])))
        yield proven_share("spamd: scored", [tests.startswith("MODEL") for tests in ours])
        if self._dns["enabled"]:
            yield proven_share("proven", ["SENDER_PROVEN" in tests for tests in ours])
        yield f"{processes.megabytes(self._spamd.process.pid):.0f} MB"
        yield f"Rspamd: slowest {slowest:.2f} s"
        yield f"Bayes spoke on {sum(bool(each & {'BAYES_HAM', 'BAYES_SPAM'}) for each in symbols) / len(symbols):.0%}"
        if self._dns["enabled"]:
            yield proven_share("SPF, DKIM and DMARC passed", [each >= RSPAMD_PASSES for each in symbols])


def write_mbox(path, messages):
    quoted = (raw.replace(b"\r\n", b"\n").replace(b"\nFrom ", b"\n>From ") for raw in messages)
    path.write_bytes(b"".join(b"From a@example.net Mon Jan  1 00:00:00 2001\n" + raw + b"\n" for raw in quoted))
    return path


class Commands:
    """spamd's and bogofilter's, on the same mbox files."""

    def __init__(self, spamd, taught):
        self._spamd, self._count = spamd, len(taught)
        self._spam = write_mbox(spamd.folder / "spam.mbox", (raw for spam, raw in taught if spam))
        self._ham = write_mbox(spamd.folder / "ham.mbox", (raw for spam, raw in taught if not spam))

    def train_spamd(self):
        self._spamd.run("train", "--spam", self._spam, "--ham", self._ham)

    def train_bogofilter(self):
        self._bogofilter("-s", "-I", self._spam)
        self._bogofilter("-n", "-I", self._ham)

    def compare_training(self, rounds):
        def forget(name):
            shutil.rmtree(self._spamd.folder / name, ignore_errors=True)

        ours, theirs = in_turns(
            range(rounds),
            lambda _: forget("state") or _rates(self._count, self.train_spamd),
            lambda _: forget("bogofilter") or _rates(self._count, self.train_bogofilter),
        )
        _command_rows(f"train {self._count:,}", ours, theirs)

    def compare_checking(self, rounds, distinct):
        messages = load.repeated(distinct, MAILBOX) if len(distinct) < MAILBOX / 3 else distinct
        mbox = write_mbox(self._spamd.folder / "check.mbox", messages)
        ours, theirs = in_turns(
            range(rounds),
            lambda _: _rates(len(messages), lambda: self._spamd.run("check", mbox, status=1)),
            lambda _: _rates(len(messages), lambda: self._bogofilter("-T", "-I", mbox)),
        )
        repeats = f" ({len(distinct)} distinct)" * (messages is not distinct)
        _command_rows(f"check {len(messages):,}{repeats}", ours, theirs)

    def _bogofilter(self, *words):
        command = ["bogofilter", "-d", self._spamd.folder / "bogofilter", "-M", *words]
        assert subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode < 3


def _rates(count, command):
    """For each second of waiting, and of CPU."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds = load.timed(command)
    return count / seconds, count / (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def _command_rows(work, ours, theirs):
    for place, name in enumerate((f"{work}, a second", "the same, per CPU-second")):
        row(name, [rates[place] for rates in ours], [rates[place] for rates in theirs], "bogofilter")


def compare_spamc(spamd, corpus):
    spamd.stop()
    spamd.configure(dns={"enabled": False}).start()
    send = load.spamc_sender(str(spamd.state / "spamc.sock"))
    ours = load.per_cpu_second([spamd.process.pid], send, corpus.unseen)
    with peers.spamassassin(spamd.folder / "spamassassin") as (pid, address):
        for spam, raw in corpus.taught[:150]:
            load.spamc_request(address, "TELL", raw, f"Message-class: {'spam' if spam else 'ham'}\r\nSet: local\r\n")
        theirs = load.per_cpu_second([pid], load.spamc_sender(address), corpus.unseen[:150], clients=2)
    row("spamc CHECK, per CPU-second", [ours], [theirs], "SpamAssassin")


def compare_on(corpus, rows, rounds, rspamd, checking_rspamd, resolver):
    with load.discarding_next_hop() as next_hop, load.default_filter(next_hop) as spamd:
        commands = Commands(spamd.in_mode("milter"), corpus.taught)
        commands.train_spamd()
        if "check" in rows:
            commands.train_bogofilter()
            commands.compare_checking(rounds, corpus.unseen)
        if rspamd:
            rspamd.forget()
            rspamd.learn(corpus.taught)
        for interface in ("milter", "smtp"):
            if interface in rows:
                Scanning(spamd, rspamd).compare(f"{interface}, per CPU-second", interface, *corpus.plain)
            if interface in corpus.signed:
                scanning, mail = Scanning(spamd, checking_rspamd, resolver), corpus.signed[interface]
                scanning.compare(f"{interface} with SPF, DKIM and DMARC, per CPU-second", interface, *mail)
                scanning.prove_each_check(mail[1][:CONTROLS])
            if "large" in rows:
                large = [Arrival(load.with_attachment(5, seed)) for seed in range(LARGE_MESSAGES + 4)]
                work = f"{interface}, 5 MB, per CPU-second"
                Scanning(spamd, rspamd).compare(
                    work, interface, corpus.plain[0][:30] + large[:4], *[large[4:]] * rounds
                )
        if "spamc" in rows:
            compare_spamc(spamd, corpus)


def heading(title):
    print(f"{title:48}{'spamd':>8}{'peer':>8}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--row", action="append", choices=ROWS + EXTRA_ROWS, help="repeats (default: all but spamc)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--messages", type=int, default=1000, help="at most, in a round")
    args = parser.parse_args()
    peers.leave_the_network()
    rows, senders = set(args.row or ROWS), Senders()
    with_dns = [interface for interface in ("milter", "smtp") if f"{interface}-dns" in rows]
    corpora = [Corpus(index, senders, args.rounds, args.messages, with_dns) for index in args.indexes]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spamd-peers-")))
        port, rspamd, twin = stack.enter_context(unbound(folder, senders.zones)), None, None
        if rows - {"check", "train", "spamc"}:
            rspamd = stack.enter_context(peers.rspamd(folder / "rspamd", resolver_port=port))
        if with_dns:
            twin = stack.enter_context(rspamd.twin().running(port, checks_senders=True))
            twin.wait_until_ready()
        for corpus in corpora if rows - {"train"} else ():
            heading(f"{corpus.name}, {len(corpus.taught):,} taught")
            compare_on(corpus, rows, args.rounds, rspamd, twin, f"127.0.0.1:{port}")
            rows.discard("large")  # which needs no corpus but for its lessons
    heading("all corpora together")
    if "check" in rows and len(corpora) > 1:
        with load.default_filter() as spamd:
            commands = Commands(spamd, [each for corpus in corpora for each in corpus.taught])
            commands.train_spamd()
            commands.train_bogofilter()
            commands.compare_checking(args.rounds, [raw for corpus in corpora for raw in corpus.unseen])
    if "train" in rows:
        with load.default_filter() as spamd:
            Commands(spamd, [each for corpus in corpora for each in corpus.all]).compare_training(args.rounds)


if __name__ == "__main__":
    main()
