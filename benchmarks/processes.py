"""CPU, memory and open files of a process and all its descendants."""

import os
import time
from contextlib import suppress
from pathlib import Path


def family(pid):
    children = []
    with suppress(OSError):
        children = [
            int(word)
            for task in Path(f"/proc/{pid}/task").iterdir()
            for word in (task / "children").read_text().split()
        ]
    return [pid, *(member for child in children for member in family(child))]


def cpu_seconds(*roots):
    """Of the living processes by their CPU clocks, plus that of children who have ended."""
    total = 0
    for pid in (member for root in roots for member in family(root)):
        with suppress(OSError):
            ended = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
            # The clock that clock_getcpuclockid(3) gives on Linux.
            total += time.clock_gettime(~pid << 3 | 2) + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
    return total


def _kilobytes(pid, file, name):
    with suppress(OSError, StopIteration):
        lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))
    return 0


def megabytes(root, kind="Pss"):
    """Pss counts a shared page once. Pss_Anon leaves out mapped files."""
    return sum(_kilobytes(pid, "smaps_rollup", kind) for pid in family(root)) * 1024 / 1e6


def peak_growth(pids, work):
    """The most megabytes by which any of the processes grew during the work."""
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    before = [_kilobytes(pid, "status", "VmRSS") for pid in pids]
    work()
    return max(_kilobytes(pid, "status", "VmHWM") - start for pid, start in zip(pids, before, strict=True)) * 1024 / 1e6


def open_files(root):
    count = 0
    for pid in family(root):
        with suppress(OSError):
            count += len(os.listdir(f"/proc/{pid}/fd"))
    return count
