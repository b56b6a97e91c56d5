"""The bookkeeping on messages that have been dealt with. No client waits for it, and none hears of its failure.

It is done for many messages in a row, while its code is in the processor's cache.
"""

import asyncio
import logging
from collections.abc import Callable

from spamd.errors import describe

log = logging.getLogger("spamd")

# It is done once any of these is reached.
MAX_SECONDS = 0.05
MAX_JOBS = 48
MAX_BYTES = 1 << 20


class Backlog:
    def __init__(self) -> None:
        self._jobs: list[tuple[Callable[..., object], tuple[object, ...]]] = []
        self._bytes = 0
        self._timer: asyncio.TimerHandle | None = None

    def add(self, size: int, job: Callable[..., object], *arguments: object) -> None:
        """Jobs run in the order of their adding. `size` is that of the message which this one keeps in memory."""
        if not self._jobs:
            self._timer = asyncio.get_running_loop().call_later(MAX_SECONDS, self.work_off)
        self._jobs.append((job, arguments))
        self._bytes += size
        if len(self._jobs) >= MAX_JOBS or self._bytes >= MAX_BYTES:
            asyncio.get_running_loop().call_soon(self.work_off)  # the reply leaves first

    def work_off(self) -> None:
        if self._timer:
            self._timer.cancel()
        jobs, self._jobs, self._bytes, self._timer = self._jobs, [], 0, None
        for job, arguments in jobs:
            try:
                job(*arguments)
            except Exception as error:
                log.error(f"cannot record a message: {describe(error)}")
