import argparse
from contextlib import closing
from pathlib import Path

from spamd.cli import inputs
from spamd.cli.output import print_json, warn
from spamd.cli.parallel import spread
from spamd.correspondents.forgetting import forget_user
from spamd.errors import SpamdError
from spamd.feedback.answers import AwaitedAnswers
from spamd.lessons.erasure import erase_traces
from spamd.lessons.lesson import Selection
from spamd.lessons.store import Store
from spamd.mail.message import read_message
from spamd.mail.original import former_keys, unwrapped
from spamd.mailstores.mailboxes import Stored
from spamd.monitoring.wording import counted
from spamd.policy.users import known_names, user_name
from spamd.settings.schema import Settings

EXAMPLES = """
spamd forget message.eml                     # everything that anyone taught about it
spamd forget --user ann@example.org --since 2d  # her reports, and all that her sent mail taught
spamd forget --id 1207                       # an id from 'spamd lessons'
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection_options(parser)
    parser.add_argument("--id", action="append", type=int, dest="ids", metavar="ID", help="only this lesson")


def add_selection_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="FILE", help="only lessons on these messages")
    parser.add_argument("--user", type=inputs.user, metavar="ADDRESS", help="only this user's lessons")
    parser.add_argument("--since", type=inputs.moment, metavar="TIME", help="only from then on: 2031-04-28, 2h or 3d")
    parser.add_argument("--until", type=inputs.moment, metavar="TIME", help="only before then")
    parser.add_argument("--label", type=str.lower, choices=("spam", "ham"), help="only lessons that say this")
    parser.add_argument("--source", type=str.lower, help="only from this source, such as import, guess or imap")
    parser.add_argument("--json", action="store_true", help="print JSON")


def selection(args: argparse.Namespace, settings: Settings, ids: list[int] | None = None) -> Selection:
    if args.user and not user_name(args.user, settings.users):  # which would mean the whole site's lessons
        raise SpamdError(f"--user takes an address or a login here, not {args.user}")
    return Selection(
        tuple(ids) if ids else None,
        _keys(args.paths, settings) if args.paths else None,
        user_name(args.user, settings.users) if args.user else None,
        args.source,
        args.since,
        spam=args.label == "spam" if args.label else None,
        until=args.until,
    )


def run(args: argparse.Namespace) -> int:
    settings = inputs.settings(args)
    with Store(settings) as store:
        chosen = selection(args, settings, args.ids)
        if chosen == Selection():  # never everything by accident
            chosen = Selection(keys=_keys([], settings))
        store.pending.deliver(store.log)
        count, facts, entries = store.log.forget(chosen), 0, 0
        if chosen.user and chosen == Selection(user=chosen.user, since=chosen.since):
            names = list(known_names(chosen.user, settings.users))
            answers, facts, entries = forget_user(store.log, store.state, names, chosen.since)
            count += answers
            if store.state.answerable.exists() and chosen.since is None:
                with closing(AwaitedAnswers(store.state.answerable)) as awaited:
                    awaited.forget(chosen.user)
        for problem in erase_traces(store, chosen) if chosen.user else ():
            warn(problem)
        inputs.update_model(store)
    if args.json:
        print_json({"forgotten": count} | ({"facts": facts, "list_entries": entries} if facts or entries else {}))
    else:
        print(f"Forgot {counted(count, 'lesson')}.")
        if facts or entries:
            print(f"Forgot {counted(facts, 'fact')} from sent mail, and {entries:,} of the user's list entries.")
    return 0


def _keys(paths: list[Path], settings: Settings) -> tuple[bytes, ...]:
    tag = settings.actions.subject_tag

    def keys_of(stored: Stored) -> list[bytes]:
        raw = stored.read()
        copy, original = read_message(raw, tag), unwrapped(raw)
        keys = [key := copy.key(), *former_keys(copy, key)]
        return keys if original is raw else [*keys, read_message(original, tag).key()]

    return tuple(set().union(*spread(keys_of, inputs.stored_messages(paths))))
