"""Signals in how a message is written and built: disguised letters, filler, and pictures in the place of text."""

import re
from collections.abc import Iterator
from itertools import islice

from spamd.loops.spelling import count_consonant_runs, count_disguises
from spamd.mail.message import Message
from spamd.signals.links import Link
from spamd.signals.parties import Parties
from spamd.signals.providers import looks_random

_START_CHARACTERS = 1500
_LITTLE_TEXT = 160
# Filler stands at the start or the end of a page.
_END_CHARACTERS = 5000

# A capital I for an l, an l for a capital I, and O for 0.
_SWAPPED = re.compile(
    r"(?<![A-Za-z])(?:[A-Z]|[A-Za-z][a-z]+)I[a-z]{2,}(?<!In)|\bl[mn][a-z]{4}|(?<![\w-])[$€£]?\d+O+(?![\w-])"
)
_SWAPPED_WORDS = re.compile(r"I(?<=[A-Za-z]I)[aeiouyl]|l(?<!\wl)[mn]|O(?<=\dO)")
_HIDDEN_PROSE = re.compile(
    r":(?= ?[n01-])(?:(?<=display:) ?none|(?<=font-size:) ?[01](?:px|pt|;)|(?<=opacity:) ?0[;\"]"
    r"|(?<=left:) ?-\d{4}|(?<=height:) ?0(?:px)?;)"
    r"[^<>{}]{0,300}>\s{0,80}(?:<(?:p|span)[^<>]{0,200}>\s{0,80})?((?:[^<>]{1,500}|</?(?:br|p) ?/?>){1,12})"
)
_ENCODINGS = (
    b"",
    b"7bit",
    b"8bit",
    b"binary",
    b"base64",
    b"quoted-printable",
    b"x-uuencode",
    b"uuencode",
    b"7-bit",
    b"8-bit",
)
_LOGIN_CODE = re.compile(r"\d{6,8}\W?|\d{3}-\d{3}")
_LINKED_IMAGE = re.compile(r"(?i)<a\s[^<>]{1,2000}>(?:\s{0,200}<(?!/a)[^<>]{1,500}>){0,3}?\s{0,200}<img|\susemap=")
_MAX_BARE_PAGE = 50_000
_CONTAINERS = re.compile(rb"(?i)\s*multipart/(?:digest|report|parallel)")


def appearance_signals(message: Message, parties: Parties, links: list[Link]) -> Iterator[str]:
    subject, start = message.subject[:300], message.text[:_START_CHARACTERS]
    heading = f"{parties.name} {subject}"
    if not heading.isascii() and count_disguises(heading):
        yield "DISGUISED_HEADING"
    elif _SWAPPED_WORDS.search(heading) and any(map(_SWAPPED_WORDS.search, _SWAPPED.findall(heading))):
        yield "SWAPPED_LETTERS"
    if not start.isascii() and count_disguises(start) >= 5:
        yield "DISGUISED_TEXT"
    if subject.isupper() and sum(map(str.isupper, subject)) >= 12:
        yield "SUBJECT_SHOUTS"
    if "      " in subject.strip() or "!!" in subject or "____" in subject:
        yield "SUBJECT_DECORATED"
    if any(part.encoding not in _ENCODINGS for part in message.parts[:20]) or _is_page_in_disguise(message, parties):
        yield "MIME_ODD"
    if message.html:
        yield from _page(message, links)


def _is_page_in_disguise(message: Message, parties: Parties) -> bool:
    """A digest or a report whose first part is a page. Filters that know those types do not look there."""
    if not message.parts or not _CONTAINERS.match(parties.fields.get(b"content-type", b"")):
        return False
    return b"report-type" not in parties.fields[b"content-type"].lower() and message.parts[0].media_type == b"text/html"


def _page(message: Message, links: list[Link]) -> Iterator[str]:
    words = message.text[: 4 * _START_CHARACTERS].split(None, 40)
    is_bare = len(words) < 30 and sum(map(len, words)) < _LITTLE_TEXT
    if (
        links
        and is_bare
        and not any(map(_LOGIN_CODE.fullmatch, words))
        and _LINKED_IMAGE.search(message.html, 0, _MAX_BARE_PAGE)
    ):
        yield "IMAGE_WITHOUT_TEXT"
    if _is_gibberish(message.text[:200]) or _is_gibberish(message.text[-400:]):
        yield "FILLER_GIBBERISH"
    ends = message.html[:_END_CHARACTERS] + message.html[_END_CHARACTERS:][-_END_CHARACTERS:]
    # A preview line is shorter, and is filled out with blanks.
    for hidden in islice(_HIDDEN_PROSE.finditer(ends), 10):
        if len(hidden[1]) > 300 and sum(map(str.isalpha, hidden[1].split())) >= 60:
            yield "FILLER_HIDDEN"


def _is_gibberish(text: str) -> bool:
    if count_consonant_runs(text, 5) < 2:
        return False
    long = [word for word in text.split() if len(word) >= 7 and word.isalnum() and word.isascii()][:10]
    return len(long) >= 3 and sum(looks_random(re.sub(r"\d", "", word.lower())[:30]) for word in long) >= max(
        3, len(long) / 2
    )
