import argparse
from collections import Counter
from pathlib import Path

from spamd.cli import inputs, labelled_mail
from spamd.cli.output import print_json, progress, warn
from spamd.cli.parallel import BATCH, in_batches, spread
from spamd.errors import SpamdError
from spamd.feedback.reports import EmptyMessage, Feedback
from spamd.lessons.lesson import Lesson
from spamd.lessons.store import Store
from spamd.mailstores.mailboxes import Stored, entries_at
from spamd.mailstores.selection import MailSelection, taken
from spamd.monitoring.wording import counted
from spamd.settings.reports import Reports

EXAMPLES = """
spamd learn spam missed.eml
spamd learn ham --user ann@example.org < newsletter.eml
"""

_WORDS = {"changed": "replaced an opposite report", "known": "already known", "waiting": "waiting on disk"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("label", type=str.lower, choices=("spam", "ham"))
    parser.add_argument("paths", nargs="*", type=Path, metavar="FILE", help="without any, standard input is read")
    parser.add_argument("--user", type=inputs.user, metavar="ADDRESS", help="who reports (default: the whole site)")
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")


def run(args: argparse.Namespace) -> int:
    settings = inputs.settings(args)
    messages = _find(args.paths, args.label == "spam", settings.reports)
    if not messages:
        raise SpamdError(f"no mail was found in {', '.join(map(str, args.paths))}")
    outcomes: Counter[str] = Counter()
    with Store(settings) as store, progress("Learning", wanted=len(messages) > BATCH) as show:
        feedback = Feedback(settings, store)

        def lesson(stored: Stored) -> Lesson:
            try:
                return feedback.lesson(stored.read(), args.label == "spam", "cli", args.user or "")
            except EmptyMessage as error:
                raise SpamdError(f"{'standard input' if stored.name == '-' else stored.name}: {error}") from error

        for batch in in_batches(lesson, messages):
            outcomes.update(feedback.teach(batch))
            show(outcomes.total(), len(messages))
        if outcomes["waiting"]:
            warn(f"{feedback.problem}; the report is kept, and will be learnt when the log is back")
    if args.json:
        print_json({name: outcomes[name] for name in ("learnt", *_WORDS)})
    else:
        remarks = "".join(f"; {outcomes[name]} {words}" for name, words in _WORDS.items() if outcomes[name])
        print(f"Learnt {counted(outcomes['learnt'] + outcomes['changed'], 'message')} as {args.label}{remarks}.")
    return 0


def _find(paths: list[Path], spam: bool, reports: Reports) -> list[Stored]:
    """A message by itself is meant, wherever it lies. A mailbox is meant without its deleted mail, Junk and so on."""
    messages = []
    for path in inputs.message_paths(paths):
        entries = list(entries_at(path))
        if len(entries) == 1 and not path.is_dir():
            messages += entries
            continue
        candidates = MailSelection(reports, spread).examine(entries, spam)
        messages += [each.stored for each in taken(candidates)]
        for line in labelled_mail.left_out_in_words(candidates):
            warn(line)
    return messages
