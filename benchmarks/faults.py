"""Sends numbered messages through a real Postfix in each mode, with DNS on, while one fault follows another.

Needs root and Postfix. It is much quicker with TMPDIR=/dev/shm, since Postfix syncs its queue for every message.
After SIGTERM it sends no more, waits for what is under way, and gives the totals for that.
"""

import argparse
import os
import signal
import sys
import threading
import time

from tests.harness.fault_run import run_faults

MODES = ("milter", "before-queue", "after-queue")
MUST_BE_NONE = ("lost", "changed_or_bounced", "blamed_for_dns", "unexplained_duplicates", "reports_lost")


def progress(mode):
    started = time.monotonic()

    def show(run, fault):
        counts, seconds = run.ledger.counts, time.monotonic() - started
        print(
            f"{mode} {seconds:5.0f} s {run.sent:9,} sent {run.sent / seconds:4.0f}/s {counts['arrived']:9,} arrived "
            f"{counts['proven']:9,} proven {counts['changed or bounced']} changed {counts['blamed']} blamed "
            f"{len(run.ledger.duplicates)} twice {run.megabytes():6.1f} MB after {fault.replace('_', ' ')}",
            flush=True,
        )

    return show


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000, help="in all, shared among the modes")
    parser.add_argument("--fault-seconds", type=float, default=1.0)
    parser.add_argument("--mode", action="append", choices=MODES, help="repeats (default: all)")
    args = parser.parse_args()
    modes, stop, outcomes = args.mode or MODES, threading.Event(), []
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    # Dozens of processes wake each other. Letting each finish its turn saves a sixth of the time.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    for place, mode in enumerate(modes):
        if not stop.is_set():
            share = len(range(place, args.messages, len(modes)))
            outcomes.append(vars(run_faults(share, args.fault_seconds, mode, stop, progress(mode))))
            for name, value in outcomes[-1].items():
                print(f"{mode:14}{name.replace('_', ' '):30}{value}", flush=True)
    totals = {name: sum(each[name] for each in outcomes) for name in ("sent", "faults", "duplicates", *MUST_BE_NONE)}
    print("In all: " + ", ".join(f"{name.replace('_', ' ')} {total:,}" for name, total in totals.items()))
    return any(map(totals.get, MUST_BE_NONE)) or not all(each["model_equals_rebuild"] for each in outcomes)


if __name__ == "__main__":
    sys.exit(main())
