"""Times a report through real Dovecot: an IMAP move into Junk, with the Sieve script, the hook and its syncs.

As root: python -m benchmarks.hook
"""

import statistics
import time

from spamd.demo.samples import PILLS
from tests.harness.dovecot import Dovecot

MOVES = 200

if __name__ == "__main__":
    dovecot = Dovecot().start()
    try:
        times = []
        with dovecot.client() as client:
            for number in range(MOVES):
                client.append("INBOX", PILLS.message(number))
                started = time.perf_counter()
                client.move("INBOX", "Junk")
                times.append(1000 * (time.perf_counter() - started))
        reports = len(list(dovecot.spool.iterdir()))
        print(
            f"{reports} reports of {MOVES} moves: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms"
        )
    finally:
        dovecot.stop()
