import argparse
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import IO

import msgspec

from spamd.cli import inputs, labelled_mail, sent_mail
from spamd.cli.output import print_json, progress, warn
from spamd.cli.parallel import BATCH, in_batches, spread
from spamd.errors import SpamdError
from spamd.feedback.maildir_reports import MaildirReports
from spamd.feedback.reports import EmptyMessage, Feedback
from spamd.lessons.interleave import interleave
from spamd.lessons.lesson import IMPORT, Lesson
from spamd.lessons.mixing import mix_if_sorted
from spamd.lessons.store import Store
from spamd.mailstores.doveadm import Doveadm, DoveadmFailed
from spamd.mailstores.file_formats import Unreadable
from spamd.mailstores.mailboxes import Stored, read_index
from spamd.mailstores.maildirs import find_maildirs
from spamd.mailstores.selection import Candidate, MailSelection, as_indexed, oldest_first, taken
from spamd.monitoring.throttle import Throttle
from spamd.monitoring.wording import counted
from spamd.policy.verdict import missing_lessons
from spamd.settings.schema import Settings

EXAMPLES = """
spamd train --dovecot --dry-run               # all users; only show what would be learnt
spamd train --dovecot ann@example.org bob@example.org --since 90d
spamd train --spam ~/Maildir/.Junk --ham ~/Maildir
spamd train --spam takeout.mbox --ham takeout.mbox
spamd train --sent ~/Maildir/.Sent            # whom the user writes to
spamd train --index corpus/index
spamd train --maildirs '/var/vmail/{domain}/{user}/Maildir'
"""

_REMARKS = {"known": "already known", "empty": "empty or gone", "changed": "of them had the other label before"}
# How much of Dovecot's mail is in memory at once.
_FETCH_BYTES = 32 << 20
# A commit waits for the disk, and writes a page of the index for nearly each lesson until they are many.
_LESSONS_PER_COMMIT = 4 * BATCH

_Labelled = tuple[bool, Stored]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--dovecot",
        action="extend",
        nargs="*",
        type=inputs.user,
        metavar="USER",
        help="read these users' mail through doveadm: Junk as spam, what they keep as ham, and Sent (default: all)",
    )
    add("--dovecot-dir", type=Path, metavar="DIR", help="the folder of dovecot.conf, if it is not the usual one")
    labelled_mail.add_options(parser)
    sent_mail.add_option(add)
    add(
        "--since",
        type=inputs.moment,
        metavar="TIME",
        help="only mail from then on: 2031-04-28, 90d or 2y (default: all but ham that is far older than the spam)",
    )
    add("--dry-run", action="store_true", help="show what would be taken and left out, and change nothing")
    add(
        "--maildirs",
        action="extend",
        nargs="*",
        type=Path,
        metavar="PATTERN",
        help="take reports from what users moved into and out of Junk (default: reports.maildirs)",
    )
    add("--json", action="store_true", help="print the counts as JSON")


def run(args: argparse.Namespace) -> int:
    has_mail = args.spam or args.ham or args.index or args.sent or args.dovecot is not None
    if args.maildirs is not None:
        if has_mail or args.since is not None or args.dry_run:
            raise SpamdError("--maildirs takes users' reports; import mail, with its options, in a run of its own")
        return _take_reports(args)
    if not has_mail:
        raise SpamdError("nothing to learn from: give --dovecot, --spam, --ham, --index or --sent")
    settings = inputs.settings(args)
    doveadm = Doveadm(args.dovecot_dir and args.dovecot_dir / "dovecot.conf", warn)
    indexed = [each for index in args.index for each in as_indexed(str(index), read_index(index), args.since)]
    selection = labelled_mail.select(args.spam, args.ham, settings.reports)
    sent = sent_mail.sent_at(args.sent, settings)
    users = _add_accounts(selection, doveadm, args.dovecot) if args.dovecot is not None else {}
    found = selection.finish(args.since)
    if all(each.stored.problem for each in found) and not indexed and not sent:
        places = [*args.spam, *args.ham, *args.index, *(["Dovecot"] if args.dovecot is not None else [])]
        why = "".join(f"; {line}" for line in labelled_mail.left_out_in_words(found))
        raise SpamdError(f"no mail was found in {', '.join(map(str, places))}{why}")
    messages = [(each.spam, each.stored) for each in taken(indexed)]
    messages += interleave(*([(spam, stored) for stored in oldest_first(found, spam)] for spam in (True, False)))
    if args.dry_run:
        counts, missing = Counter("spam" if spam else "ham" for spam, _ in messages), None
    else:
        counts, missing = _learn(settings, messages, doveadm)
    in_dovecot = ((user, raw) for user, theirs in users.items() for _, raw in doveadm.texts(theirs))
    counts += sent_mail.learn_sent(chain(sent_mail.contents(sent), in_dovecot), settings, args.since, args.dry_run)
    _print(counts, missing, indexed + found, args.json)
    return 0


def _add_accounts(selection: MailSelection, doveadm: Doveadm, names: list[str]) -> dict[str, list[Stored]]:
    """Returns each user's sent mail."""
    users, sent = doveadm.users(names), {}
    with progress(f"Listing the mail of {counted(len(users), 'user')}") as show:
        for number, user in enumerate(users):
            show(number, len(users))
            try:
                sent[user] = selection.add_account(doveadm.entries(user))
            except DoveadmFailed as error:
                if user in names:
                    raise
                warn(f"left out {user}: {error}")  # lists of all users hold system accounts too
    return sent


def _print(counts: Counter[str], missing: str | None, candidates: list[Candidate], as_json: bool) -> None:
    """`missing` is what the filter still needs; None in a dry run."""
    sources = labelled_mail.sources(candidates)
    if as_json:
        ready = None if missing is None else not missing
        print_json(
            {name: counts[name] for name in ("spam", "ham", "sent", *_REMARKS)} | {"ready": ready, "sources": sources}
        )
        return
    if missing is not None:
        remarks = "".join(f"; {counts[name]:,} {why}" for name, why in _REMARKS.items() if counts[name])
        if sources:  # and not only sent mail
            print(f"Learnt {counts['spam']:,} spam and {counts['ham']:,} ham{remarks}.")
        print(f"The filter {missing} before it judges by more than signals.\n" if missing else "The filter is ready.\n")
    if sources:
        labelled_mail.print_sources(sources)
    if counts["sent"] or counts["sent_left_out"]:
        taken_from = "\n" * bool(sources) + f"{'Would take' if missing is None else 'Took'} correspondents from"
        print(f"{taken_from} {counted(counts['sent'], 'sent message')}; {counts['sent_left_out']:,} had none to give.")


def _take_reports(args: argparse.Namespace) -> int:
    settings = inputs.settings(args)
    with Store(settings) as store, closing(MaildirReports(settings, store, warn)) as folders:
        patterns = args.maildirs or settings.reports.maildirs
        if not patterns:
            raise SpamdError("give --maildirs a pattern such as '/home/{user}/Maildir', or set reports.maildirs")
        maildirs = [maildir for pattern in patterns for maildir in find_maildirs(pattern)]
        if not maildirs:
            raise SpamdError(f"no Maildir that this account can see matches {', '.join(map(str, patterns))}")
        folders.learn_all(maildirs)
        inputs.update_model(store, inputs.TIMEOUT_SECONDS)
    counts = folders.counts
    if args.json:
        print_json({name: counts[name] for name in ("spam", "ham", "known", "read", "skipped")})
    else:
        print(f"Learnt {counts['spam']:,} spam and {counts['ham']:,} ham from {counted(len(maildirs), 'Maildir')}.")
        if counts["imported"]:
            print(f"Of the spam, {counts['imported']:,} came in bulk or long ago, and so counted as an import.")
    return 0


def _learn(settings: Settings, messages: list[_Labelled], doveadm: Doveadm) -> tuple[Counter[str], str]:
    """The counts, and what the filter still needs."""
    with Store(settings) as store, tempfile.TemporaryFile(dir=store.state.path) as spool:
        store.apply_capacity()
        feedback = Feedback(settings, store)

        def from_mail(labelled: _Labelled) -> Lesson | None:
            try:
                return feedback.lesson(labelled[1].read(), labelled[0], IMPORT)
            except (EmptyMessage, FileNotFoundError):  # people delete mail during an import
                return None
            except Unreadable as error:
                warn(str(error))
                return None

        places = _spool_lessons([each for each in messages if each[1] in doveadm], doveadm, from_mail, spool)

        def lesson(labelled: _Labelled) -> Lesson | None:
            if labelled[1] not in doveadm:
                return from_mail(labelled)
            place = places.get(labelled[1].name)
            return msgspec.msgpack.decode(os.pread(spool.fileno(), *place), type=Lesson) if place else None

        counts = _import(lesson, store, messages)
        if mix_if_sorted(store.log):
            warn("the imports ended on one class alone, which ruins an online learner, so they were put in mixed order")
        inputs.update_model(store)
        return counts, missing_lessons(store.model().totals())


def _spool_lessons(
    messages: list[_Labelled], doveadm: Doveadm, lesson: Callable[[_Labelled], Lesson | None], spool: IO[bytes]
) -> dict[str, tuple[int, int]]:
    """Dovecot gives mail by folder, and it must be learnt mixed. So its lessons wait on disk, which its text must not.

    Returns each lesson's size and offset.
    """
    labels, places = {stored.name: spam for spam, stored in messages}, {}
    with progress(f"Reading {counted(len(messages), 'message')}") as show:
        for texts in _in_portions(doveadm.texts(stored for _, stored in messages)):
            portion = [(labels[name], Stored(name, raw.__bytes__)) for name, raw in texts]
            for (name, _), made in zip(texts, spread(lesson, portion), strict=True):
                if made:
                    offset = spool.tell()
                    places[name] = spool.write(msgspec.msgpack.encode(made)), offset
            spool.flush()
            show(len(places), len(messages))
    return places


def _in_portions(texts: Iterable[tuple[str, bytes]]) -> Iterator[Sequence[tuple[str, bytes]]]:
    portion, size = [], 0
    for text in texts:
        portion.append(text)
        size += len(text[1])
        if size > _FETCH_BYTES:
            yield portion
            portion, size = [], 0
    yield portion


def _import(lesson: Callable[[_Labelled], Lesson | None], store: Store, messages: list[_Labelled]) -> Counter[str]:
    counts: Counter[str] = Counter()
    throttle = Throttle(store.state.activity)
    with closing(throttle), progress(f"Learning {counted(len(messages), 'message')}") as show:
        made = chain.from_iterable(in_batches(lesson, messages, throttled=throttle.daemon_is_busy))
        while batch := list(islice(made, BATCH if throttle.daemon_is_busy() else _LESSONS_PER_COMMIT)):
            lessons = [lesson for lesson in batch if lesson]
            for taught, outcome in zip(lessons, store.log.append(lessons), strict=True):
                counts["known" if outcome == "known" else "spam" if taught.spam else "ham"] += 1
                counts["changed"] += outcome == "changed"
            counts["empty"] += len(batch) - len(lessons)
            # A daemon applies the log in order, so running far ahead of it would hold up users' reports.
            store.writer.wait(behind=0 if store.writer.acquire() else 4 * len(batch))
            show(counts.total() - counts["changed"], len(messages))
    return counts
