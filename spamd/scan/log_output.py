"""Writes the daemon's log to standard error."""

import logging
import os
import sys
import time
from functools import lru_cache

log = logging.getLogger("spamd")


def start_logging() -> None:
    logging.basicConfig(format="%(message)s", level=logging.INFO, handlers=[_Handler()])


def info(line: str) -> None:
    """For the line that every message gets, since a LogRecord costs several times as much as the write."""
    if log.isEnabledFor(logging.INFO):
        _write(line)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _write(self.format(record))


def _write(line: str) -> None:
    try:
        sys.stderr.write(f"{_stamp(int(time.time()))}{line}\n")
    except OSError:  # mail flows though the log's disk is full
        return


@lru_cache(1)
def _stamp(second: int) -> str:
    """The journal adds the time by itself."""
    return "" if "JOURNAL_STREAM" in os.environ else time.strftime("%Y-%m-%dT%H:%M:%S ", time.localtime(second))
