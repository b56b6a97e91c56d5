import argparse
import sys
from functools import cache
from pathlib import Path

from spamd.cli import inputs
from spamd.cli.output import FAILURE, print_json, progress, safe, warn
from spamd.cli.parallel import BATCH, in_batches
from spamd.correspondents.book import Book, open_book
from spamd.errors import SpamdError
from spamd.lessons.store import Store
from spamd.mailstores.file_formats import NOT_MAIL
from spamd.mailstores.flags import Flags
from spamd.mailstores.mailboxes import Stored, entries_at
from spamd.policy.verdict import MODEL, Verdict
from spamd.scan.judge import Judge

EXAMPLES = """
spamd check message.eml               # exit status 0: no spam, 1: spam, 2: an error
spamd check --sort ~/Maildir | head   # the surest spam first
spamd check --json --user ann@example.org < message.eml
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="files, folders, Maildirs or mboxes")
    parser.add_argument(
        "--user", type=inputs.user, default=None, metavar="ADDRESS", help="score with this user's own reports"
    )
    parser.add_argument("--sort", action="store_true", help="list from the surest spam to the surest ham")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def run(args: argparse.Namespace) -> int:
    messages, failed = _find(args.paths)
    results: list[tuple[str, Verdict]] = []
    settings = inputs.settings(args)
    with Store(settings) as store:
        inputs.update_model(store, inputs.TIMEOUT_SECONDS)
        book = open_book(store.state)  # one look at each file will do, where a daemon looks again for every message
        judge = Judge(settings, cache(store.model), Book(cache(book.facts), cache(book.lists)))

        def verdict_on(stored: Stored) -> tuple[str, Verdict | str]:
            try:
                return stored.name, judge(stored.read(), args.user or "").verdict
            except (SpamdError, OSError) as error:
                return stored.name, str(error)

        with progress("Scoring", wanted=len(messages) > BATCH and (args.sort or not sys.stdout.isatty())) as show:
            for batch in in_batches(verdict_on, messages):
                for name, verdict in batch:
                    if isinstance(verdict, str):
                        warn(verdict)
                        failed = True
                        continue
                    results.append((name, verdict))
                    if not args.sort:
                        _print(name, verdict, args.json)
                show(len(results), len(messages))
    if args.sort:
        for name, verdict in sorted(results, key=lambda result: -result[1].points):
            _print(name, verdict, args.json)
    if note := next((verdict.note for _, verdict in results if verdict.note), ""):
        warn(f"cold start: signals alone flag mail, since the model {note}")
    return FAILURE if failed else int(any(verdict.spam for _, verdict in results))


def _find(paths: list[Path]) -> tuple[list[Stored], bool]:
    """Like grep, it goes on after a path that it cannot read."""
    messages, failed = [], False
    for path in inputs.message_paths(paths):
        try:
            entries = list(entries_at(path))
            if len(entries) == 1 and not path.is_dir():  # a message by itself is scored, whatever it claims to be
                messages += entries
                continue
            messages += [stored for stored in entries if not stored.problem and Flags.DELETED not in stored.flags]
            for stored in entries:
                if stored.problem not in ("", NOT_MAIL):
                    warn(f"{stored.name} is {stored.problem}")
                    failed = True
        except (SpamdError, OSError) as error:
            warn(f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error))
            failed = True
    return messages, failed


def _print(name: str, verdict: Verdict, as_json: bool) -> None:
    if as_json:
        print_json({"path": name, "spam": verdict.spam, "score": verdict.points, "basis": verdict.basis})
    else:
        why = "" if verdict.basis == MODEL else f"  ({verdict.basis})"
        print(f"{verdict.label:4} {verdict.rounded:6.1f}  {safe(name)}{why}")
