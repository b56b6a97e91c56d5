"""CPU and memory of a process and all its descendants."""

import os
import time
from contextlib import suppress
from pathlib import Path

from tests.harness.processes import family, kilobytes, megabytes

__all__ = ["cpu_seconds", "megabytes", "peak_growth", "peak_megabytes", "wait_until_idle"]


def cpu_seconds(*roots):
    """Of the living processes by their CPU clocks, plus that of children who have ended."""
    total = 0
    for pid in (member for root in roots for member in family(root)):
        with suppress(OSError):
            ended = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
            # The clock that clock_getcpuclockid(3) gives on Linux.
            total += time.clock_gettime(~pid << 3 | 2) + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
    return total


def wait_until_idle(pid, rounds=2, seconds=0.1):
    """Until it has used under a twentieth of a core for so many rounds on end."""
    quiet = 0
    while quiet < rounds:
        before = cpu_seconds(pid)
        time.sleep(seconds)
        quiet = quiet + 1 if cpu_seconds(pid) - before < seconds / 20 else 0


def peak_megabytes(root, work):
    """Of the whole family, as if each process had had its peak at the same moment."""
    pids = family(root)
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    work()
    freed = sum(kilobytes(pid, "status", "VmHWM") - kilobytes(pid, "status", "VmRSS") for pid in pids)
    return megabytes(root) + freed * 1024 / 1e6


def peak_growth(pids, work):
    """The most megabytes by which any of the processes grew during the work."""
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    before = [kilobytes(pid, "status", "VmRSS") for pid in pids]
    work()
    return max(kilobytes(pid, "status", "VmHWM") - start for pid, start in zip(pids, before, strict=True)) * 1024 / 1e6
