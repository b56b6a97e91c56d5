"""Times each feature as users call it, at one size and at ten times that. No row should grow more than tenfold.

As root: python -m benchmarks.features CORPUS/index [--postgresql] [--only mail|site]
"""

import argparse
import random
import re
import resource
import time
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from msgspec.structs import replace

from benchmarks import load, processes, quarantine
from benchmarks.accuracy_corpus import print_table
from spamd.correspondents.fact_table import FactTable, Taught
from spamd.correspondents.facts import Fact, FactKind
from spamd.features.vector import FAMILY_MASK, from_bytes, to_bytes
from spamd.lessons.lesson import GUESS, IMPORT
from spamd.lessons.shared_tables import insert, renew
from spamd.monitoring.history import History
from spamd.monitoring.history_rows import PendingRow
from spamd.web.password import set_password
from tests.harness import accounts
from tests.harness.basics import free_port, wait_until
from tests.harness.dovecot import VMAIL
from tests.harness.postgresql import Postgresql
from tests.web.visitor import PASSWORD, Visitor

# The small sizes. A site has as many rows of history and of correspondents as lessons, and a third as much held mail.
MESSAGES, LESSONS = 200, 3000
USER, USERS = "user0@example.org", 300
REPORT = f"report --recipient=spam@example.org --sasl-user={USER} --client=192.0.2.7 --sender={USER}"


def mail_steps(new_site, corpus, count):
    """Yields names and work. What happens between them is not timed."""
    mail = [(spam, b"From: %d@example.net\n%s" % (n, raw)) for n, (spam, raw) in enumerate((corpus * count)[:count])]
    spam, ham = ([raw for label, raw in mail if label == side] for side in (True, False))
    with ExitStack() as stack:
        dovecot = accounts.MdboxDovecot({USER: VMAIL}).start()
        stack.callback(dovecot.stop)
        for name, write in {
            "--dovecot": lambda _, *classes: dovecot.write_account(USER, *classes),
            "Thunderbird": accounts.write_thunderbird,
            "Takeout": accounts.write_takeout,
            "Apple Mail": write_apple_mail,
            "compressed Maildir": accounts.write_german_maildir,
            "files": accounts.write_files,
        }.items():
            spamd = stack.enter_context(new_site())
            options = write(spamd.folder / "store", spam, ham)
            yield f"train, {name}", partial(spamd.run, "train", *options)
        yield "train, all known", partial(spamd.run, "train", *options)
        yield "train --since --dry-run", partial(spamd.run, "train", *options, "--since=1990-01-01", "--dry-run")
        yield "evaluate", partial(spamd.run, "evaluate", *options)
        for number, raw in enumerate(ham):
            own = f"From: {USER}\nTo: Pat {number} <pat@firm{number}.example>\nMessage-ID: <{number}@example.org>\n\n"
            accounts.write(spamd.folder / "Sent", accounts.mbox_entry(own.encode() + raw.partition(b"\r\n\r\n")[2]))
        for number, (label, raw) in enumerate(mail):
            accounts.write(spamd.folder / f"home/u{number // 20}/{'.Junk' * label}/cur/{number}:2,S", raw)
            accounts.write(spamd.folder / "box", accounts.mbox_entry(raw))
        for words in ("train --sent Sent", "check box", f"learn ham --user {USER} store/ham", "forget box"):
            yield words, partial(spamd.run, *words.split(), status=None)
        for name in ("train --maildirs", "train --maildirs, nothing new"):
            yield name, partial(spamd.run, "train", "--maildirs", spamd.folder / "home/{user}")
        parts = b"".join(b"--=\nContent-Type: message/rfc822\n\n%s\n" % raw for _, raw in mail[: count // 40])
        forward = b'Content-Type: multipart/mixed; boundary="="\n\n%s--=--\n' % parts
        yield "report mail, a fortieth attached", partial(spamd.run, *REPORT.split(), stdin=forward)
        yield "explain, all as one text", partial(spamd.run, "explain", stdin=b"Subject: all\n\n" + b"".join(ham))

        spamd = stack.enter_context(new_site())
        (spool := spamd.folder / "spool").mkdir()
        spamd.configure(reports={"spool": str(spool)}).start()
        yield "train beside the daemon", partial(spamd.run, "train", *options), spamd

        def drain():
            for number, (label, raw) in enumerate(mail):
                (spamd.folder / "draft").write_bytes(b"%s u%d\n%s" % (b"spam" if label else b"ham", number % 9, raw))
                (spamd.folder / "draft").rename(spool / f"{number}.report1")
            wait_until(lambda: not any(spool.iterdir()), "the spool", 300)
            spamd.catch_up()

        yield "the Dovecot hook's reports, until learnt", drain, spamd


def write_apple_mail(folder, spam, ham):
    for box, messages in (("Junk", spam), ("INBOX", ham)):
        for number, raw in enumerate(messages):
            content = b"%d\n%s<plist><dict><key>flags</key><integer>1</integer></dict></plist>" % (len(raw), raw)
            accounts.write(folder / f"{box}.mbox/Data/{number // 1000}/Messages/{number}.emlx", content)
    return ["--spam", folder / "Junk.mbox", "--ham", folder]


def fill(spamd, corpus, count):
    """Returns a row of the history. A fifth of the lessons are reports, and a tenth of everything is USER's."""
    chance, now = np.random.default_rng(0), time.time()
    users = [USER if n % 10 == 0 else f"user{chance.integers(USERS)}@example.org" for n in range(count)]
    spamd.train().start().send(corpus[0][1], USER)
    spamd.stop()
    with spamd.store() as store, closing(History(store.state.history)) as history:
        seeds = [spamd.feedback(store).lesson(raw, spam, IMPORT) for spam, raw in corpus[:500]]
        row, evidence = history.find(history.search([], 1)[0].id)
        lessons, rows = [], []
        for n, user in enumerate(users):
            seed, key, age = seeds[n % len(seeds)], chance.bytes(16), 5 * 86400 * (1 - n / count)
            vector = from_bytes(seed.vector).copy()
            vector[::10] ^= chance.integers(1 << 32, size=len(vector[::10]), dtype=np.uint32) & ~np.uint32(FAMILY_MASK)
            source, teacher = ("imap", user) if n % 5 == 0 else (IMPORT if seed.spam else GUESS, "")
            lessons.append(
                replace(seed, key=key, vector=to_bytes(np.unique(vector)), source=source, user=teacher, time=now - age)
            )
            own = replace(row, id=row.id - int(age * 1e9), key=key, sender=f"a@firm{n}.example", recipients=[user])
            rows.append(PendingRow(own, evidence.vector[:100], evidence))
        store.log.append(lessons)
        history.add(rows, spamd.loaded)
        wrote = (Fact(FactKind.WROTE_TO, (user, f"a@firm{n}.example"), user) for n, user in enumerate(users))
        FactTable(store.log.database).add(Taught(fact.person, now, [fact]) for fact in wrote)
        insert(
            store.log.database,
            "spamd_user_lists",
            [(user, f"{n}.example", 0, now) for n, user in enumerate(users[::7])],
        )
        renew(store.log.database, "lists_generation")
        store.writer.wait()
    quarantine.fill(spamd.state / "quarantine", count // 3, USERS)
    set_password(spamd.state / "web-password", PASSWORD)
    return row


def site_steps(new_site, corpus, count):
    listen = f"127.0.0.1:{free_port()}"
    with new_site(web={"listen": listen}, digest={"url": f"http://{listen}", "enabled": False}) as spamd:
        row, raw = fill(spamd, corpus, count), corpus[0][1]
        held = (each["id"] for each in spamd.json("quarantine", "list", "--recipient", USER))
        page = urlsplit(spamd.run("quarantine", "link", USER).stdout.strip()).path
        values = {"USER": lambda: USER, "ROW": lambda: str(row.id), "HELD": lambda: next(held), "/my": lambda: page}
        values["UNDO"] = lambda: next(spamd.state.glob("lessons-undone-*.sqlite")).stem.split("-")[-1]
        visitor = Visitor(spamd.start())
        visitor.log_in()

        def run(words):
            result = spamd.run(*words, stdin=raw, status=None)
            assert result.returncode < 2, result.stderr

        def visit(path, fields):
            answer = visitor.post(path, **fields) if fields else visitor.get(path)
            assert answer.status < 400, answer.text

        def filled_in(text):
            return re.sub("USER|ROW|HELD|/my|UNDO", lambda name: values[name[0]](), text)

        def commands(*lines):
            for line in lines:
                yield line, partial(run, filled_in(line).split()), spamd
                spamd.catch_up()

        def pages(*paths, **fields):
            for path in paths:
                visitor.get(filled_in(path))  # its templates are compiled
                visitor.post("/check")  # and no status is remembered
                yield f"{'POST' if fields else 'GET'} {path}", partial(visit, filled_in(path), fields), spamd
                spamd.catch_up()

        yield from commands("check --user USER", "learn spam --user USER", "explain --user USER", "status")
        yield from commands("doctor --root .", "why USER", "why firm7.example", "correct ham ROW --user USER")
        yield from commands("lessons", "lessons --json", "lists USER --block example.com", "logins")
        yield from commands("quarantine list", "quarantine show HELD", "quarantine release HELD --allow")
        yield from commands("quarantine digest")
        yield from pages("/", "/metrics", "/verdicts", "/verdicts?q=USER", "/verdicts?q=nowhere", "/verdicts/ROW")
        yield from pages("/lessons", "/lessons?user=USER", "/lessons/undo?source=imap", "/quarantine?q=nowhere")
        yield from pages("/my", "/my/lists", "/my/reports")
        yield from pages("/check", message=raw.decode(errors="replace"), user=USER)
        yield from pages("/verdicts/ROW", label="spam")
        yield from pages("/my/lists", do="block", sender="example.net")
        yield from pages("/my/release", id=list(islice(held, 50)))
        yield from pages("/lessons/undo?source=imap", through=1 << 60)
        yield from pages("/lessons/put-back/UNDO", back="/")
        yield from commands("backup copy", "forget --user USER", "quarantine purge --all")
        spamd.stop()
        yield "restore copy, with no daemon", partial(spamd.run, "restore", "copy")


def measured(steps):
    """Milliseconds by the clock, and of CPU in the command and the daemon."""

    def cpu(daemons):
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return ended.ru_utime + ended.ru_stime + processes.cpu_seconds(*(each.process.pid for each in daemons))

    with closing(steps):
        for name, work, *daemons in steps:
            before = cpu(daemons)
            yield name, 1000 * load.timed(work), 1000 * (cpu(daemons) - before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    parser.add_argument("--postgresql", action="store_true", help="keep the lessons there; its CPU is not counted")
    parser.add_argument("--only", choices=("mail", "site"))
    args = parser.parse_args()
    corpus = load.read_corpus(args.index)
    random.Random(0).shuffle(corpus)
    with ExitStack() as stack:
        next_hop = stack.enter_context(load.discarding_next_hop())
        server = args.postgresql and Postgresql().start()
        if server:
            stack.callback(server.remove)

        def new_site(**settings):
            settings |= {"site": {"domains": ["example.org"]}, "reports": {"spam_addresses": ["spam@example.org"]}}
            return load.default_filter(next_hop, **settings, **({"database": server.new_database()} if server else {}))

        for kind, steps, size in (("mail", mail_steps, MESSAGES), ("site", site_steps, LESSONS)):
            if args.only in (None, kind):
                small, large = (list(measured(steps(new_site, corpus, count))) for count in (size, 10 * size))
                rows = (
                    (name, f"{cpu:,.0f} ({wall:,.0f})", f"{more:,.0f} ({longer:,.0f})", f"{more / cpu:.1f}")
                    for (name, wall, cpu), (_, longer, more) in zip(small, large, strict=True)
                )
                header = "Work", f"{size:,}", f"{10 * size:,}", "Times"
                print_table(f"By {'messages' if kind == 'mail' else 'lessons'}: ms of CPU (by the clock)", header, rows)


if __name__ == "__main__":
    main()
