import os
import signal
import subprocess
import sys
from itertools import chain, count

import pytest

from spamd.cli import parallel
from spamd.errors import SpamdError

ITEMS = range(10 * parallel.BATCH + 1)


@pytest.mark.parametrize("pattern", [[False], [True], [False, False, True, True]])
def test_results_keep_their_order_however_the_pace_changes(monkeypatch, pattern):
    monkeypatch.setattr(parallel, "REST_SECONDS", 0)
    turns = count()
    batches = parallel.in_batches(hex, ITEMS, throttled=lambda: pattern[next(turns) % len(pattern)])
    assert list(chain(*batches)) == list(map(hex, ITEMS))


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})


def test_an_error_in_a_child_reaches_the_caller_after_the_batches_before_it(two_cores):
    batches = parallel.in_batches(lambda item: 1 / (item - parallel.BATCH), ITEMS)
    assert len(next(batches)) == parallel.BATCH
    with pytest.raises(ZeroDivisionError):
        next(batches)


def test_a_killed_child_is_an_error_and_not_a_shorter_list(two_cores):
    with pytest.raises(SpamdError, match="was killed"):
        parallel.spread(lambda item: item == 200 and os.kill(os.getpid(), signal.SIGKILL), ITEMS)


def test_no_child_outlives_a_caller_who_stops_early(two_cores):
    batches = parallel.in_batches(lambda _: os.getpid(), ITEMS)
    children = {*next(batches), *next(batches)}
    batches.close()
    assert len(children) == 2
    assert not any(os.path.exists(f"/proc/{pid}") for pid in children)


def test_the_children_end_when_the_parent_is_killed():
    script = """
import os
from spamd.cli.parallel import in_batches
os.sched_getaffinity = lambda _: {0, 1}
for _ in in_batches(bytes, [100_000] * 5000):
    os.kill(os.getpid(), 9)
"""
    # Its output ends only when every process that holds it has.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (-signal.SIGKILL, b"")
