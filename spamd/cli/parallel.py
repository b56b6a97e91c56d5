"""Spreads the reading of many messages over the cores.

The children are forked with the job in hand, so only positions and results cross the pipes. concurrent.futures would
cost a tenth of a short run: to import it, and for its threads to get their turn while the parent learns.
"""

import fcntl
import os
import pickle
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any, NoReturn, TypeVar

from spamd.errors import SpamdError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# Of a batch's start, and whether it is throttled.
_Job = Callable[[int, bool], list[Any]]

BATCH = 64
# After each item of throttled work. Many short rests delay less mail than a few long ones.
REST_SECONDS = 0.002

_MOST_PROCESSES = 8
# For each child, so that it has work and room for its results while the parent waits for the disk.
_BATCHES_AHEAD = 6
_PIPE_BYTES = 1 << 20


def in_batches(
    work: Callable[[_Item], _Result], items: Sequence[_Item], *, throttled: Callable[[], bool] = lambda: False
) -> Iterator[list[_Result]]:
    """The results in order. Only a few batches are ahead of the caller at any time.

    While `throttled` says so, the work keeps to part of one core.
    """

    def do_batch(start: int, is_throttled: bool) -> list[_Result]:
        results = []
        for item in items[start : start + BATCH]:
            results.append(work(item))
            if is_throttled:
                time.sleep(REST_SECONDS)
        return results

    starts = range(0, len(items), BATCH)
    processes = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES, len(starts) // 2)
    if processes < 2 or throttled():
        yield from (do_batch(start, throttled()) for start in starts)
        return
    children: list[_Child] = []
    ahead: deque[_Child] = deque()
    try:
        for _ in range(processes):
            children.append(_Child(do_batch, children))
        for start, child in zip(starts, cycle(children)):
            is_throttled = throttled()
            child.ask(start, is_throttled)
            ahead.append(child)
            while len(ahead) > (0 if is_throttled else _BATCHES_AHEAD * processes):
                yield ahead.popleft().answer()
        while ahead:
            yield ahead.popleft().answer()
    finally:
        for child in children:
            os.kill(child.pid, signal.SIGKILL)  # it writes nothing but its results
        for child in children:
            child.close_pipes()
            os.waitpid(child.pid, 0)


def spread(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    return [result for batch in in_batches(work, items) for result in batch]


class _Child:
    """It ends when its pipes close, so also when the parent is killed."""

    def __init__(self, job: _Job, siblings: Sequence["_Child"]) -> None:
        (their_requests, requests), (results, their_results) = os.pipe(), os.pipe()
        with suppress(PermissionError):  # the account has used up its share of large pipes
            fcntl.fcntl(results, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._requests, self._results = requests, open(results, "rb")  # noqa: SIM115
        self.pid = os.fork()
        if not self.pid:
            _serve(job, their_requests, their_results, [self, *siblings])
        os.close(their_requests)
        os.close(their_results)

    def ask(self, start: int, is_throttled: bool) -> None:
        with suppress(BrokenPipeError):  # `answer` says so
            os.write(self._requests, pickle.dumps((start, is_throttled)))

    def answer(self) -> list[Any]:
        try:
            results: list[Any] | Exception = pickle.load(self._results)
        except (EOFError, pickle.UnpicklingError):
            raise SpamdError("a process that was reading mail was killed, perhaps for lack of memory") from None
        if isinstance(results, Exception):
            raise results
        return results

    def close_pipes(self) -> None:
        os.close(self._requests)
        self._results.close()


def _serve(job: _Job, requests: int, results: int, inherited: Sequence[_Child]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.nice(19)  # mail that is being delivered on this host comes first
        for child in inherited:
            child.close_pipes()
        with open(requests, "rb") as asked, open(results, "wb") as answers:
            while True:
                answers.write(pickle.dumps(_results_or_error(job, *pickle.load(asked))))
                answers.flush()
    finally:
        os._exit(0)  # the files and the locks that it has inherited are the parent's to close


def _results_or_error(job: _Job, start: int, is_throttled: bool) -> list[Any] | Exception:
    try:
        return job(start, is_throttled)
    except Exception as error:
        import traceback

        error.add_note(traceback.format_exc())  # a traceback is not pickled
        return error
