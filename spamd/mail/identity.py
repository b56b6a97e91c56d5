"""What makes a reported copy the same message as the one that was scored.

By the time someone reports a message, delivery has added fields, and line ends may have changed. Were those features,
they would absorb the lesson, and the next such spam would still pass.
"""

import re

from spamd.mail.headers import Field

# Added or removed by MTAs, milters, delivery agents, mail stores, clients and other filters.
_DELIVERY_NAMES = frozenset(
    b"""received return-path delivered-to x-original-to envelope-to x-envelope-to x-envelope-from delivery-date
    authentication-results received-spf dkim-filter dmarc-filter x-greylist x-scanned-by bcc resent-bcc x-mailbox-line
    status x-status x-uid x-uidl x-keywords x-imap x-imapbase x-tuid content-length lines x-account-key x-label
    x-bogosity x-spam x-spamd-result x-spamd-bar x-quarantine-id x-gmail-labels x-gm-thrid""".split()
)
_DELIVERY_PREFIXES = tuple(
    b"x-spam- x-rspamd- x-dspam- x-crm114- x-virus- x-amavis- x-sieve x-mozilla- x-evolution x-kmail-".split()
)
_FILTER_TAGS = re.compile(
    r"\s*+(?:(?:\*++ ?spam ?[\d.()]*+ ?\*++|[\[{] ?spam\??[ :\d.]*+[\]}]):?\s*+)*+", re.IGNORECASE
)

_KEY_NAMES = (b"message-id", b"date", b"from", b"to")
_WHITE_SPACE = b" \t\r\n"
_KEY_WINDOW_BYTES = 256 << 10


def senders_fields(fields: list[Field]) -> list[Field]:
    return [
        field for field in fields if field[0] not in _DELIVERY_NAMES and not field[0].startswith(_DELIVERY_PREFIXES)
    ]


def without_site_tag(subject: bytes, tag: str) -> bytes:
    """Without actions.subject_tag. It is cut before decoding, as it was put in."""
    tags = tag and re.match(rb"(?:" + re.escape(tag.strip().encode()) + rb"(?:\s++|\Z))++", subject)
    return subject[tags.end() :] if tags else subject


def untagged(subject: str) -> str:
    """Without a filter's leading ***SPAM*** or [SPAM], which would teach the tag and not the message."""
    tags = _FILTER_TAGS.match(subject)
    return subject[tags.end() :] if tags else subject


def message_key(raw: bytes, body_start: int, fields: list[Field], subject: str) -> bytes:
    """16 bytes that name a message in the lesson log. Stored keys depend on this recipe, so it must never change."""
    import hashlib  # late, since it loads OpenSSL and scoring needs no key

    digest = hashlib.sha256(subject.encode(errors="replace").translate(None, _WHITE_SPACE))
    first = dict(reversed(fields))
    for name in _KEY_NAMES:
        digest.update(b"\0" + first.get(name, b"").translate(None, _WHITE_SPACE))
    # Half a window, counted without white space, is the same text whatever the line ends are.
    head = raw[body_start : body_start + _KEY_WINDOW_BYTES].translate(None, _WHITE_SPACE)
    digest.update(b"\0" + head[: _KEY_WINDOW_BYTES // 2])
    if len(head) > _KEY_WINDOW_BYTES // 2:
        tail = raw[max(body_start, len(raw) - _KEY_WINDOW_BYTES) :].translate(None, _WHITE_SPACE)
        digest.update(tail[-_KEY_WINDOW_BYTES // 2 :])
    return digest.digest()[:16]
