import argparse
import os

from spamd.daemon.supervisor import Supervisor
from spamd.scan.log_output import start_logging
from spamd.settings.file import find_settings_file

EXAMPLES = """
spamd serve --config /etc/spamd-filter/config.yaml
kill -HUP PID     # reload the settings
kill -TERM PID    # finish the messages in flight, then stop
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    start_logging()
    os.umask(0o077)
    Supervisor(find_settings_file(args.config)).run()
    return 0
