"""Finds the message inside a filter's wrapper, for learning. Live mail is always scored whole, wrapper and all."""

import re
from itertools import islice

from spamd.mail.decoding import decode_as_labelled, decode_transfer, decode_words
from spamd.mail.headers import Field, mbox_line_end, read_header
from spamd.mail.identity import message_key, untagged
from spamd.mail.message import Message
from spamd.mail.mime import walk
from spamd.mail.other_filters import flagged_by_filter

# One for each filter on the way.
_MAX_WRAPPERS = 3
_WRAPPED = re.compile(rb"x-spam-type=\"?original|original message before spamassassin", re.IGNORECASE)
_FIRST_RELEASE_TAG = re.compile(r"(?:\*++ ?spam ?[\d.()]*+ ?\*++|[\[{] ?spam\??[ :\d.]*+[\]}]):?\s*+", re.IGNORECASE)
_START_OF_A_TAG = re.compile(r"\A(?:\*+(?:spam[\d.()]*)?|[\[{](?:spam)?)", re.IGNORECASE)


def is_flagged(fields: list[Field]) -> bool:
    """Only such a message can be a wrapper."""
    verdicts = [field for field in fields if field[0] in (b"x-spam-flag", b"x-spam-status")]
    return bool(verdicts) and flagged_by_filter(verdicts)


def unwrapped(raw: bytes) -> bytes:
    """The original in SpamAssassin's report_safe wrapper, or else `raw` itself.

    A wrapper counts only under a verdict of spam in X-Spam-*. spamd drops those fields from incoming mail, so a
    sender who forges one to get a decoy learnt has either lost the verdict or been caught.
    """
    for _ in range(_MAX_WRAPPERS):
        fields, body_start = read_header(raw, mbox_line_end(raw))
        if not is_flagged(fields):
            break
        parts = list(islice(walk(raw, fields, body_start, open_messages=False), 3))
        if len(parts) != 2 or not _WRAPPED.search(raw, parts[0].end, parts[1].start):
            break
        inner = decode_transfer(raw[parts[1].start : parts[1].end].replace(b"\r\n", b"\n"), parts[1].encoding)
        if not inner.strip():
            break
        raw = inner
    return raw


def former_keys(message: Message, key: bytes) -> tuple[bytes, bytes]:
    """The keys under which release 0.1.0, which knew fewer tags and no wrapper, stored the copy that now has `key`.

    The second is from Python before 3.11.5, where it also cut off the start of what was no tag (gh-106052).
    """
    subject = decode_words(message.encoded_subject, decode_as_labelled)
    former, present = _without_former_tags(subject), untagged(subject)
    first, second = (
        key if each == present else message_key(message.raw, message.body_start, message.first_values, each)
        for each in (former, _START_OF_A_TAG.sub("", former))
    )
    return first, second


def _without_former_tags(subject: str) -> str:
    subject, start = subject.lstrip(), 0
    while tag := _FIRST_RELEASE_TAG.match(subject, start):
        start = tag.end()
    return subject[start:]
