"""What the web page costs delivery, and how quick it is when full: python -m benchmarks.web"""

import os
import random
import statistics
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from spamd.demo.samples import HAM_KINDS, SPAM_KINDS
from spamd.lessons.lesson import Lesson
from spamd.mail.envelope import Envelope, Mailbox
from spamd.monitoring.history import History
from spamd.monitoring.history_rows import RowMaker
from spamd.policy.header_edits import HeaderEdits
from spamd.scan.decision import Copy, Decision, Outcome
from spamd.scan.explanation import explain
from spamd.web.password import set_password
from tests.harness.basics import free_port
from tests.harness.filter import Filter
from tests.harness.sink import Sink
from tests.web.visitor import PASSWORD, Visitor

ROUNDS, ROUND_SECONDS = 5, 2
PAGES = ("/", "/verdicts", "/verdicts?q=nowhere", "/lessons", "/lessons?source=import", "/metrics", "/healthz")


def long_message(number):
    """About 5 kB, with as many different words as real mail has."""
    chance = random.Random(number)
    lines = (" ".join(f"w{chance.randrange(5000)}" for _ in range(10)) + "\r\n" for _ in range(80))
    return chance.choice(HAM_KINDS + SPAM_KINDS).message(number) + "".join(lines).encode()


def start(folder, sink, *, page):
    spamd = Filter(folder, sink.port, learning={"guess_ham": False}).train()
    set_password(spamd.state / "web-password", PASSWORD)
    return spamd.configure(web={"listen": f"127.0.0.1:{free_port()}"} if page else {}).start()


def worker_seconds(spamd):
    threads = Path(f"/proc/{spamd.pids('worker')[0]}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def browse(visitor, done):
    while not done.wait(0.25):
        visitor.get(random.choice(PAGES))


def delivery(daemons, visitor, sink, pause):
    """The two daemons take turns, so that both meet the same noise."""
    messages = [long_message(number) for number in range(200)]
    cpu, latencies = dict.fromkeys(daemons, 0), {name: [] for name in daemons}
    for name, spamd in list(daemons.items()) * ROUNDS:
        done, before, end = threading.Event(), worker_seconds(spamd), time.monotonic() + ROUND_SECONDS
        if name == "on":
            threading.Thread(target=browse, args=(visitor, done)).start()
        with spamd.client() as client:
            while (started := time.monotonic()) < end:
                client.sendmail("sender@example.net", "reader@example.org", random.choice(messages))
                latencies[name].append(time.monotonic() - started)
                time.sleep(pause * random.uniform(0, 2))
        done.set()
        cpu[name] += worker_seconds(spamd) - before
        sink.messages.clear()
    for name, seconds in latencies.items():
        centiles = statistics.quantiles(seconds, n=100)
        print(
            f"page {name}: {len(seconds) / ROUNDS / ROUND_SECONDS:.0f} messages/s, "
            f"{cpu[name] / len(seconds) * 1000:.2f} ms of CPU each, "
            f"latency {centiles[49] * 1000:.2f} ms median and {centiles[98] * 1000:.1f} ms at 99%"
        )


def full_pages(spamd, visitor):
    with spamd.store() as store, closing(History(store.state.history)) as history:
        judgement = spamd.judge(store)(long_message(0))
        reasons = explain(judgement, store.model(), "sum")
        envelope = Envelope(Mailbox("sender@example.net"), (Mailbox("reader@example.org"),))
        copy = Copy("tag", judgement.verdict, envelope.recipients, envelope.recipients, HeaderEdits([]), judgement)
        decision, rows = Decision(envelope, [copy], copy.verdict, 0, {"reader@example.org": judgement}), RowMaker()
        made = (
            next(rows.carried_out(decision, [Outcome(copy)], time.time_ns(), shadow=False, with_text=True))
            for _ in range(10_000)
        )
        history.add([entry.explained(reasons) for entry, _ in made], spamd.loaded)
        while history.expire(spamd.loaded):
            pass
        print(f"10,000 verdicts take {store.state.history.stat().st_size / 1e6:.0f} MB")
        vector = judgement.vector[:1].tobytes()
        store.log.append(Lesson(os.urandom(16), vector, n % 2 == 0, "import", "", time.time()) for n in range(100_000))
    visitor.post("/check")  # drops the remembered status
    for path in PAGES:
        seconds = []
        for _ in range(9):
            started = time.monotonic()
            assert visitor.get(path).status == 200
            seconds.append(time.monotonic() - started)
        print(f"{path}: {statistics.median(seconds) * 1000:.0f} ms median, {max(seconds) * 1000:.0f} ms at most")


def main():
    sink = Sink().start()
    with tempfile.TemporaryDirectory() as folder:
        daemons = {name: start(Path(folder, name), sink, page=name == "on") for name in ("off", "on")}
        try:
            visitor = Visitor(daemons["on"])
            visitor.log_in()
            for pause in (0.1, 0):
                delivery(daemons, visitor, sink, pause)
            full_pages(daemons["on"], visitor)
        finally:
            for spamd in daemons.values():
                spamd.stop()


if __name__ == "__main__":
    main()
