"""Starts and ends the `spamd` process."""

import atexit
import os
import sys

from spamd.cli.main import main


def run() -> None:
    finished: list[int] = []
    # Registered first, so it runs last. Taking the interpreter apart after it would be a tenth of a short command.
    atexit.register(lambda: finished and os._exit(finished[0]))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # mail is in any script
    status = main()
    sys.stderr.flush()
    finished.append(status)
    sys.exit(status)


if __name__ == "__main__":
    run()
