"""Lists and searches in a large quarantine: python -m benchmarks.quarantine [MESSAGES]"""

import json
import random
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from spamd.mail.envelope import Envelope, Mailbox
from spamd.protocols.digests import Digests
from spamd.quarantine.index import Index
from spamd.quarantine.links import make_link
from spamd.quarantine.store import Quarantine
from spamd.state.folder import StateFolder
from spamd.web.app import create_app
from spamd.web.password import set_password
from tests.harness.filter import Filter
from tests.web.visitor import PASSWORD

USERS, ROUNDS = 5000, 7


def fill(folder, count, user_count=USERS):
    """Files as the first release wrote them. A tenth are for user0, and every fifth has three recipients."""
    chance, now = random.Random(1), int(time.time())
    for name in ("new", "cur", "tmp"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        users = [0 if number % 10 == 1 else chance.randrange(user_count) for _ in range(1 if number % 5 else 3)]
        sender = f"offers{chance.randrange(10**6)}@shop{chance.randrange(10**4)}.example"
        recipients = [{"address": f"user{user}@example.org"} for user in users]
        label = {"format": 1, "points": 9.5, "envelope": {"sender": {"address": sender}, "recipients": recipients}}
        subject = " ".join(f"word{chance.randrange(5000)}" for _ in range(6))
        (folder / "new" / f"{now - count + number}.M000000R{number:012x}").write_text(
            f"X-Spam-Quarantine: {json.dumps(label)}\r\nFrom: The Shop <{sender}>\r\nSubject: {subject}\r\n"
            f"Message-ID: <{chance.getrandbits(128):x}@shop.example>\r\n\r\nText.\r\n"
        )


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def main(count=100_000):
    with tempfile.TemporaryDirectory() as folder:
        site = {"web": {"listen": "127.0.0.1:8025"}, "site": {"domains": ["example.org"]}}
        spamd = Filter(Path(folder), digest={"url": "http://127.0.0.1:8025"}, **site)
        settings, state = spamd.loaded, StateFolder(spamd.state)
        fill(state.quarantine, count)
        with Index(state) as index:
            print(f"the first indexing of {count:,} messages: {cpu_seconds(index.count):.1f} s")
            print(f"comparing index and folders: {cpu_seconds(lambda: list(index.catch_up(0))):.2f} s")
        print(f"the index: {state.quarantine_index.stat().st_size / 1e6:.0f} MB")
        set_password(state.web_password, PASSWORD)
        client = create_app(lambda: settings).test_client()
        with client.session_transaction() as session:
            session["csrf"] = "x"
        client.post("/login", data={"password": PASSWORD, "csrf": "x"})
        own = urlsplit(make_link(state.link_key, settings.digest, "user0@example.org")).path
        searches = "recipient=user7@example.org recipient=user0 recipient=@example.net sender=shop77.example"
        searches += " subject=nowhere q=nowhere q=example+word+nowhere"
        envelope = Envelope(Mailbox("new@example.net"), (Mailbox("user7@example.org"),))
        for path in ("/quarantine", *(f"/quarantine?{each}" for each in searches.split()), own, f"{own}?q=nowhere"):
            times = []
            for _ in range(ROUNDS):
                Quarantine(state.quarantine).add(envelope, 9, [b"Subject: new\r\n\r\n"])
                start = time.process_time()
                assert client.get(path).status_code == 200
                times.append(time.process_time() - start)
            print(f"{path.replace(own, '/my/LINK'):45}{statistics.median(times) * 1000:5.0f} ms, just after new mail")
        with closing(Digests(settings, state)) as digests:
            print(f"writing {USERS:,} digests: {cpu_seconds(lambda: list(digests.due())):.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
