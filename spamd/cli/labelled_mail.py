"""The options that name labelled mail, and the table of what was taken from where."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from spamd.cli.output import print_table, warn
from spamd.cli.parallel import spread
from spamd.mailstores.selection import Candidate, MailSelection
from spamd.monitoring.wording import counted
from spamd.settings.reports import Reports

# For each outcome. The smaller folders share one more row.
_MOST_ROWS = 4


class FolderCounts(Struct, frozen=True):
    folder: str
    messages: int
    # "spam" or "ham", or else None and the reason.
    label: str | None
    left_out: str | None


def add_options(parser: argparse.ArgumentParser) -> None:
    for option, value, what in (
        ("--spam", "PATH", "a file, folder, Maildir or mbox of spam"),
        ("--ham", "PATH", "the same, of good mail; a path under both is a whole account, whose Junk is the spam"),
        ("--index", "FILE", "lines of 'spam PATH' or 'ham PATH', taken in their order"),
    ):
        parser.add_argument(option, action="extend", nargs="+", default=[], type=Path, metavar=value, help=what)


def select(spam: list[Path], ham: list[Path], reports: Reports) -> MailSelection:
    selection = MailSelection(reports, spread)
    for path in selection.add_paths(spam, ham):
        warn(f"{path} holds no mail")
    return selection


def sources(candidates: Iterable[Candidate]) -> list[FolderCounts]:
    """Spam, ham, then what was left out; the largest first."""
    counts = Counter((each.left_out, each.spam and not each.left_out, each.stored.folder.name) for each in candidates)
    ordered = sorted(counts.most_common(), key=lambda item: (item[0][0], not item[0][1]))
    return [
        FolderCounts(folder, count, None if why else "spam" if spam else "ham", why or None)
        for (why, spam, folder), count in ordered
    ]


def print_sources(found: list[FolderCounts]) -> None:
    by_outcome = defaultdict(list)
    for source in found:
        by_outcome[source.label or f"left out: {source.left_out}"].append(source)
    rows = []
    for outcome, group in by_outcome.items():
        shown = len(group) if len(group) <= _MOST_ROWS + 1 else _MOST_ROWS
        rows += [(f"{source.messages:,}", outcome, source.folder) for source in group[:shown]]
        if rest := group[shown:]:
            rows.append((f"{sum(source.messages for source in rest):,}", outcome, counted(len(rest), "other folder")))
    print_table(("messages", "taken as", "from"), rows)


def left_out_in_words(candidates: Iterable[Candidate]) -> list[str]:
    """A line for each reason."""
    groups = defaultdict(list)
    for each in candidates:
        if each.left_out:
            groups[each.left_out].append(each.stored.name)
    return [f"left out {len(names):,} ({why}), such as {names[0]}" for why, names in groups.items()]
