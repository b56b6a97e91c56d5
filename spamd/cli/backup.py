import argparse
from pathlib import Path

from spamd.cli import inputs
from spamd.cli.output import counted, progress, safe
from spamd.errors import SpamdError
from spamd.lessons.backup import back_up

EXAMPLES = """
spamd backup /var/backups/spamd-lessons.sqlite
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="FILE", help="replaced if it exists, but only by a whole backup")


def run(args: argparse.Namespace) -> int:
    with inputs.open_site(args) as site, progress("Copying lessons") as show:
        if args.path.resolve() == site.state.lessons.resolve():
            raise SpamdError(f"{args.path} is the live lesson log; name another file")
        if not args.path.parent.is_dir() or (args.path.exists() and not args.path.is_file()):
            raise SpamdError(f"{args.path}: name a file in a folder that exists")
        site.outbox.deliver(site.log)
        count = back_up(site.log, args.path, show)
    print(f"Saved {counted(count, 'lesson')} in {safe(str(args.path))}.")
    return 0
