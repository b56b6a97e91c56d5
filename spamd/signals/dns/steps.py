"""Runs a message's checks side by side, up to a deadline."""

import asyncio
import logging
import types
from collections.abc import Coroutine, Generator, Iterable
from typing import Any

from spamd.errors import describe
from spamd.signals.dns.lookup import LookupFailed

log = logging.getLogger("spamd")

Step = Coroutine[Any, Any, None]


async def run_steps(steps: Iterable[Step], deadline: float) -> bool:
    """Whether every step came to its end. A bug in one costs only its own finding.

    Most find their answers in the cache, so only one that has to wait gets a task, as with Python 3.12's eager tasks.
    """
    tasks: list[asyncio.Task[None]] = []
    errors: list[BaseException] = []
    try:
        for step in steps:
            try:
                tasks.append(asyncio.create_task(_finish(step, step.send(None))))
            except StopIteration:
                pass
            except Exception as error:
                errors.append(error)
        if tasks:
            await asyncio.wait(tasks, timeout=max(0, deadline - asyncio.get_running_loop().time()))
    finally:
        late = [task for task in tasks if task.cancel()]
    errors += [failure for task in tasks if task.done() and not task.cancelled() and (failure := task.exception())]
    for failure in errors:
        if not isinstance(failure, LookupFailed):
            log.error(f"cannot check a sender: {describe(failure)}")
    return not late and not errors


async def _finish(step: Step, awaited: object) -> None:
    await _resume(step, awaited)


@types.coroutine
def _resume(step: Step, awaited: object) -> Generator[object, None, None]:
    """What `await step` does from the step's first pause on."""
    try:
        while True:
            try:
                yield awaited
            except (asyncio.CancelledError, Exception) as error:
                awaited = step.throw(error)
            else:
                awaited = step.send(None)
    except StopIteration:
        return
