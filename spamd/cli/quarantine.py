import argparse
import sys
from functools import partial
from typing import Any

from spamd.cli import inputs
from spamd.cli.main import add_config_option
from spamd.cli.output import FAILURE, local_time, print_json, print_table, safe, warn
from spamd.errors import SpamdError
from spamd.monitoring.wording import counted
from spamd.quarantine.index import HeldQuery, HeldSummary, Index, summary_of
from spamd.quarantine.owners import Choice, chosen_by, meant_by, owner_of
from spamd.quarantine.store import NotHeld, Quarantine
from spamd.settings.schema import Settings
from spamd.state.folder import StateFolder

EXAMPLES = """
spamd quarantine list --recipient ann@example.org invoice
spamd quarantine show ID
spamd quarantine release ID --recipient ann@example.org    # delivers it, and teaches it as ham
spamd quarantine purge --older-than 7
spamd quarantine link ann@example.org
"""

_ROWS_ON_A_TERMINAL = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", metavar="ACTION", required=True)
    listing = verbs.add_parser("list", help="list or search the held messages, newest first")
    listing.add_argument("words", nargs="*", metavar="WORD", help="in the sender, subject, recipients or an id")
    listing.add_argument("--recipient", default="", metavar="ADDRESS", help="held for this user, or this @DOMAIN")
    listing.add_argument("--sender", default="", metavar="TEXT", help="in From or the envelope sender")
    listing.add_argument("--subject", default="", metavar="TEXT", help="in the subject")
    most = f"the newest N (default: {_ROWS_ON_A_TERMINAL} on a terminal, else all; 0 is all)"
    listing.add_argument("--limit", type=int, metavar="N", help=most)
    show = verbs.add_parser("show", help="show one message as text, with its reasons, attachments and links")
    show.add_argument("id", metavar="ID")
    show.add_argument("--raw", action="store_true", help="write the message's own bytes, for a file or a pipe")
    release = verbs.add_parser("release", help="deliver messages to their recipients, and teach them as ham")
    release.add_argument("ids", nargs="+", metavar="ID")
    release.add_argument("--allow", action="store_true", help="also put the sender on the recipients' allow lists")
    release.add_argument("--again", action="store_true", help="even if an earlier release may have delivered it")
    purge = verbs.add_parser("purge", help="delete messages for good")
    purge.add_argument("ids", nargs="*", metavar="ID")
    purge.add_argument("--older-than", type=float, metavar="DAYS", help="every message held for longer")
    purge.add_argument("--all", action="store_true", help="every message")
    for verb in (release, purge):
        only = "only for this user, while it stays held for the rest; may be repeated"
        verb.add_argument("--recipient", action="append", metavar="ADDRESS", help=only)
    digest = verbs.add_parser("digest", help="send the digests that are due, without waiting for digest.hour")
    digest.add_argument("--recipient", metavar="ADDRESS", help="only to this user, even if they have had one today")
    digest.add_argument("--dry-run", action="store_true", help="print them, and send nothing")
    link = verbs.add_parser("link", help="print a link to a user's own page")
    link.add_argument("address", metavar="ADDRESS")
    actions = {listing: _list, show: _show, release: _release, purge: _purge, digest: _digest, link: _link}
    for verb, action in actions.items():
        verb.add_argument("--json", action="store_true", help="print JSON")
        add_config_option(verb)
        verb.set_defaults(action=action)


def run(args: argparse.Namespace) -> int:
    settings = inputs.settings(args)
    state = StateFolder(settings.state_dir)
    state.create()
    return int(args.action(args, settings, state))


def _list(args: argparse.Namespace, settings: Settings, state: StateFolder) -> int:
    limit = args.limit
    if limit is None and sys.stdout.isatty() and not args.json:
        limit = _ROWS_ON_A_TERMINAL
    if limit and limit < 0:
        raise SpamdError("--limit: expected 0 or more")
    search = HeldQuery(" ".join(args.words), args.recipient, args.sender, args.subject)
    with Index(state, settings.users) as index:
        found = index.search(search, limit and limit + 1)
    entries = found[: limit or None]
    for entry in entries:
        if entry.problem:
            warn(entry.problem)
    rows = [_facts(entry, settings) for entry in entries if not entry.problem]
    if args.json:
        for row in rows:
            print_json(row)
    elif rows:
        wanted = partial(meant_by, args.recipient, users=settings.users)
        print_table(("id", "held", "score", "from", "to", "subject"), (_summary(row, wanted) for row in rows))
        more = ", and older ones that --limit 0 shows" if len(found) > len(entries) else ""
        days = settings.actions.quarantine_days
        print(f"{counted(len(rows), 'message')}{more}; each is deleted after {days:g} days.")
    else:
        print("The quarantine is empty." if search == HeldQuery() else "No held mail matches.")
    return 0


def _show(args: argparse.Namespace, settings: Settings, state: StateFolder) -> int:
    from spamd.lessons.store import Store
    from spamd.mail.message import read_message
    from spamd.monitoring.held import reasons_for
    from spamd.protocols.release_notices import disposal_sentences
    from spamd.quarantine.attachments import attachments, link_targets

    quarantine = Quarantine(state.quarantine)
    if not (fate := quarantine.fate(args.id)).held_for and fate.disposals:
        raise SpamdError(" ".join([f"{args.id} is no longer held.", *disposal_sentences(fate.disposals)]))
    held, raw = quarantine.read(args.id)
    if args.raw:
        if sys.stdout.isatty():
            raise SpamdError("--raw could steer this terminal; send it to a file or a pipe")
        sys.stdout.buffer.write(raw)
        return 0
    facts, message = _facts(summary_of(held), settings), read_message(raw)
    with Store(settings) as store:
        reasons = reasons_for(store, held, raw)
    files, links = attachments(message), link_targets(message)
    if args.json:
        print_json(facts | {"text": message.text, "reasons": reasons, "attachments": files, "links": links})
        return 0
    del facts["uncertain"]
    shown = {"time": local_time(held.time), "expires": local_time(facts["expires"]), "score": _score(held.points)}
    lines = [
        *(facts | shown | {"recipients": ", ".join(facts["recipients"])}).items(),
        *(("so far", sentence) for sentence in disposal_sentences(fate.disposals)),
        *(("reason", sentence) for sentence in reasons),
        *(("attachment", f"{file.name} ({file.media_type}, {file.size:,} bytes) {file.risk}") for file in files),
        *(("link to", target) for target in links),
    ]
    for name, value in lines:
        print(f"{name + ':':12}{safe(str(value))}".rstrip())
    print("", *(safe(line.expandtabs()) for line in message.text.split("\n")), sep="\n")
    return 0


def _release(args: argparse.Namespace, settings: Settings, state: StateFolder) -> int:
    from spamd.lessons.store import Store
    from spamd.protocols.release import release
    from spamd.protocols.release_notices import release_notices

    status, quarantine, allow = 0, Quarantine(state.quarantine), tuple if args.allow else None
    with Store(settings) as store:
        for held_id in args.ids:
            try:
                choose = _choice(args, settings, quarantine, held_id)
                result = release(settings, store, held_id, choose, again=args.again, allow=allow)
            except (SpamdError, OSError) as error:
                warn(str(error))
                status = FAILURE
                continue
            if args.json and (result.delivered or result.uncertain):
                print_json(
                    {"id": held_id} | {key: getattr(result, key) for key in ("delivered", "refused", "uncertain")}
                )
            for tone, text in release_notices(result):
                if tone != "good":
                    warn(f"{held_id}: {text}")
                elif not args.json:
                    print(safe(f"{held_id}: {text}"))
            if result.uncertain or result.withheld:
                warn(f"{held_id}: if Postfix's log shows that it did not arrive, release it with --again")
            status = status if result.is_whole else FAILURE
    return status


def _purge(args: argparse.Namespace, settings: Settings, state: StateFolder) -> int:
    if bool(args.ids) + args.all + (args.older_than is not None) != 1:
        raise SpamdError("say what to purge: ids, --older-than DAYS or --all")
    if not (args.older_than or 0) >= 0:
        raise SpamdError("--older-than: expected 0 or more days")
    quarantine, purged, status = Quarantine(state.quarantine), [], 0
    ids = args.ids or (quarantine.ids() if args.all else quarantine.older_than(args.older_than))
    if args.recipient and not args.ids:
        with Index(state, settings.users) as index:
            theirs = {held_id for each in args.recipient for held_id in index.ids(HeldQuery(recipient=each))}
        ids = [held_id for held_id in ids if held_id in theirs]
    with quarantine.in_bulk():
        for held_id in ids:
            try:
                if args.recipient:
                    choose = _choice(args, settings, quarantine, held_id)
                    quarantine.purge_for(held_id, choose(quarantine.fate(held_id).held_for))
                else:
                    quarantine.remove(held_id)
                purged.append(held_id)
            except (SpamdError, OSError) as error:
                if args.ids or not isinstance(error, NotHeld):
                    warn(str(error))
                    status = FAILURE
    if args.json:
        print_json({"purged": purged})
    else:
        print(f"Purged {counted(len(purged), 'message')}.")
    return status


def _digest(args: argparse.Namespace, settings: Settings, state: StateFolder) -> int:
    from contextlib import closing
    from email import message_from_bytes, policy

    from spamd.protocols.digests import Digests

    _require_url(settings)
    status, count = 0, 0
    only = None if args.recipient is None else owner_of(args.recipient, settings.users)
    with closing(Digests(settings, state)) as digests:
        for letter in digests.due(only):
            reply = None if args.dry_run else digests.send(letter, again=bool(only))
            is_sent = bool(reply and reply.ok)
            count += is_sent or args.dry_run
            if reply and not reply.ok:
                warn(f"the next hop refused the digest for {letter.address}: {reply}")
                status = FAILURE
            if args.json:
                print_json({"recipient": letter.address, "ids": letter.ids, "sent": is_sent})
            elif args.dry_run:
                text = message_from_bytes(letter.raw, policy=policy.default).get_content()
                print(f"To: {safe(letter.address)}\n", *map(safe, text.splitlines()), "", sep="\n")
    if not args.json:
        print(f"{'Would send' if args.dry_run else 'Sent'} {counted(count, 'digest')}.")
    return status


def _link(args: argparse.Namespace, settings: Settings, state: StateFolder) -> int:
    from spamd.quarantine.links import make_link

    _require_url(settings)
    if not (owner := owner_of(args.address, settings.users)) or owner.startswith("@"):
        raise SpamdError("expected a user's address")
    link = make_link(state.link_key, settings.digest, owner)
    if args.json:
        print_json({"recipient": owner, "link": link})
    else:
        print(link)
    return 0


def _require_url(settings: Settings) -> None:
    if not settings.digest.url:
        raise SpamdError("set digest.url first, the address at which users reach the web page")


def _choice(args: argparse.Namespace, settings: Settings, quarantine: Quarantine, held_id: str) -> Choice:
    if args.recipient is None:
        return tuple
    return partial(chosen_by, args.recipient, quarantine.members(held_id), users=settings.users)


def _facts(entry: HeldSummary, settings: Settings) -> dict[str, Any]:
    return {
        "id": entry.id,
        "time": entry.time,
        "expires": entry.time + settings.actions.quarantine_days * 86400,
        "score": entry.points,
        "size": entry.size,
        "sender": entry.sender,
        "recipients": entry.recipients,
        "uncertain": entry.uncertain,
        "from": entry.author,
        "subject": entry.subject,
    }


def _summary(facts: dict[str, Any], wanted: Choice) -> tuple[str, ...]:
    recipients = facts["recipients"]
    to = (wanted(recipients) or recipients)[0] + (f" +{len(recipients) - 1}" if recipients[1:] else "")
    score = _score(facts["score"])
    return facts["id"], local_time(facts["time"]), score, facts["sender"][:40] or "<>", to, facts["subject"][:60]


def _score(points: float) -> str:
    """Rounded down, as in the header. Importing Verdict for that would load the model's libraries."""
    return f"{round(points * 10, 9) // 1 / 10:.1f}"
