import argparse

from spamd.cli import inputs
from spamd.cli.output import counted, progress, safe
from spamd.errors import SpamdError
from spamd.lessons.backup import merge

EXAMPLES = """
spamd migrate    # after setting 'database: postgresql://...'; safe to repeat, and to run on each host
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    with inputs.open_site(args) as site:
        if not site.settings.database:
            raise SpamdError("first set 'database: postgresql://...' in the settings")
        with progress("Copying lessons") as show:
            added, known = merge(site.log, site.state.lessons, show)
        inputs.update_model(site)
    print(safe(f"Copied {counted(added, 'lesson')} to the {site.log.name}; {known:,} were there already."))
    print(safe(f"Restart the daemon. {site.state.lessons} is no longer used, and was left as it is."))
    return 0
