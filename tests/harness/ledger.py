"""Checks the numbered messages that Postfix delivers to a Maildir, deletes them, and keeps only counts."""

import os
import re
from collections import Counter

from tests.harness.numbered_mail import numbered, sender

# All that may stand above a message: its envelope, its hops, and the verdict.
_TOP = re.compile(
    rb"Return-Path: <(.+)>\nX-Original-To: reader@example.org\nDelivered-To: reader@example.org\n"
    rb"(?:(?:Received|X-Spam-[A-Za-z-]+): .*\n(?:[ \t].*\n)*)+"
)
_STATUS = re.compile(rb"\nX-Spam-Status: .*tests=(.*)")
_QUEUE_ID = re.compile(rb"\(Postfix\) with ESMTP id (\w+)")
# Every sender's records are in order, so only a DNS fault that was taken for an answer can cause these.
_BLAME = re.compile(rb"(?:SPF|DKIM|DMARC|HELO)_|SENDER_UNPROVEN|CLIENT_WITHOUT_NAME")


class Ledger:
    def __init__(self, maildir, messages):
        self.counts = Counter()
        # For each copy after the first, its number and the id under which Postfix first queued it.
        self.duplicates = []
        self.first_wrong = None
        self._new = maildir / "new"
        self._has_arrived = bytearray(messages)

    def missing(self, sent):
        return self._has_arrived.count(0, 0, sent)

    def collect(self):
        for entry in list(os.scandir(self._new)) if self._new.exists() else ():
            with open(entry, "rb", buffering=0) as file:
                self._enter(file.read())
            os.unlink(entry)

    def _enter(self, raw):
        top, found, rest = raw.partition(b"X-Number: ")
        number, verdicts = int(rest[: rest.find(b"\n")] or 0), _STATUS.findall(top)
        envelope = _TOP.fullmatch(top)
        is_whole = found + rest == numbered(number).replace(b"\r\n", b"\n")
        if not (is_whole and envelope and envelope[1] == sender(number) and len(verdicts) == 1):
            self._wrong("changed or bounced", raw)
        elif self._has_arrived[number]:
            self.duplicates.append((number, _QUEUE_ID.findall(top)[-1].decode()))
        else:
            self._has_arrived[number] = True
            self.counts["arrived"] += 1
            self.counts["unscored"] += verdicts[0].startswith(b"UNSCORED")
            self.counts["proven"] += b"SENDER_PROVEN" in top
            if _BLAME.search(verdicts[0]):
                self._wrong("blamed", raw)

    def _wrong(self, how, raw):
        self.counts[how] += 1
        self.first_wrong = self.first_wrong or raw
