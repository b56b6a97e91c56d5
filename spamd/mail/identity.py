"""What makes a reported copy the same message as the one that was scored.

By the time someone reports a message, delivery has added fields, and line ends may have changed. Were those features,
they would absorb the lesson, and the next such spam would still pass.
"""

import re
from functools import lru_cache

from spamd.loops.headers import index_fields
from spamd.mail.headers import Field
from spamd.mail.other_filters import LEADING_TAG, TAG_STARTS, TRAILING_TAG, is_filter_field

# Added or removed by MTAs, milters, delivery agents, mail stores and clients.
_DELIVERY_NAMES = frozenset(
    b"""received return-path delivered-to x-original-to envelope-to x-envelope-to x-envelope-from delivery-date
    authentication-results received-spf dkim-filter dmarc-filter x-greylist bcc resent-bcc x-mailbox-line
    status x-status x-uid x-uidl x-keywords x-imap x-imapbase x-tuid content-length lines x-account-key x-label
    x-gmail-labels x-gm-thrid x-gm-msgid x-received x-google-smtp-source original-recipient""".split()
)
_DELIVERY_PREFIXES = tuple(b"arc- x-sieve x-mozilla- x-evolution x-kmail- x-getmail- x-fetchmail-".split())
_NAME_BYTES = 100
_TAG_CHARACTERS = 60
_MESSAGE_ID_BYTES = 300

_KEY_NAMES = (b"message-id", b"date", b"from", b"to")
_WHITE_SPACE = b" \t\r\n"
_KEY_WINDOW_BYTES = 256 << 10


def senders_fields(fields: list[Field]) -> tuple[list[Field], dict[bytes, bytes]]:
    """Also gives the first value of each name."""
    return index_fields(fields, _is_added, _NAME_BYTES)


@lru_cache(maxsize=4096)
def _is_added(name: bytes) -> bool:
    return name in _DELIVERY_NAMES or name.startswith(_DELIVERY_PREFIXES) or is_filter_field(name)


def without_site_tag(subject: bytes, tag: str) -> bytes:
    """Without actions.subject_tag. It is cut before decoding, as it was put in."""
    if not tag:
        return subject
    one_tag, start = re.compile(re.escape(tag.strip().encode()) + rb"(?:\s++|\Z)"), 0
    while start < len(subject) and (found := one_tag.match(subject, start)):
        start = found.end()
    return subject[start:]


def untagged(subject: str) -> str:
    """Without a filter's ***SPAM*** or [EXTERNAL], which would teach the tag and not the message."""
    subject = subject.lstrip()
    start = 0
    while subject.startswith(TAG_STARTS, start) and (tag := re.compile(LEADING_TAG).match(subject, start)):
        start = tag.end()
    subject = subject[start:]
    last = subject.endswith(("]", "}", "*")) and re.compile(TRAILING_TAG).search(
        subject, len(subject) - _TAG_CHARACTERS
    )
    return subject[: last.start()].rstrip() if last else subject


def message_id(fields: list[Field]) -> str:
    """Without its angle brackets, or empty."""
    value = next((value for name, value in fields if name == b"message-id"), b"")[:_MESSAGE_ID_BYTES]
    inside = value.partition(b"<")[2].partition(b">")[0] or value
    return inside.translate(None, _WHITE_SPACE + b"<>").decode(errors="replace")


def message_key(raw: bytes, body_start: int, first_values: dict[bytes, bytes], subject: str) -> bytes:
    """16 bytes that name a message in the lesson log. Stored keys depend on this recipe, so it must never change."""
    import hashlib  # late, since it loads OpenSSL and scoring needs no key

    named = [subject.encode(errors="replace"), *[first_values.get(name, b"") for name in _KEY_NAMES], b""]
    digest = hashlib.sha256(b"\0".join(named).translate(None, _WHITE_SPACE))
    # Half a window, counted without white space, is the same text whatever the line ends are.
    head = raw[body_start : body_start + _KEY_WINDOW_BYTES].translate(None, _WHITE_SPACE)
    digest.update(head[: _KEY_WINDOW_BYTES // 2])
    if len(head) > _KEY_WINDOW_BYTES // 2:
        tail = raw[max(body_start, len(raw) - _KEY_WINDOW_BYTES) :].translate(None, _WHITE_SPACE)
        digest.update(tail[-_KEY_WINDOW_BYTES // 2 :])
    return digest.digest()[:16]
