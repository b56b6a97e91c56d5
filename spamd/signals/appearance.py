"""Signals in how a message is written and built: disguised letters, filler, and pictures in the place of text."""

import re
from collections.abc import Iterator

from spamd.loops.spelling import count_consonant_runs, count_disguises, hiding_styles
from spamd.mail.message import Message
from spamd.signals.links import Link
from spamd.signals.parties import Parties
from spamd.signals.providers import looks_random

_START_CHARACTERS = 1500
_LITTLE_TEXT = 160
# Filler stands at the start or the end of a page.
_END_CHARACTERS = 5000
_MAX_HIDDEN_TEXTS = 10

# A capital I for an l, an l for a capital I, and O for 0.
_SWAPPED = re.compile(
    r"(?<![A-Za-z])(?:[A-Z]|[A-Za-z][a-z]+)I[a-z]{2,}(?<!In)|\bl[mn][a-z]{4}|(?<![\w-])[$€£]?\d+O+(?![\w-])"
)
_SWAPPED_WORDS = re.compile(r"I(?<=[A-Za-z]I)[aeiouyl]|l(?<!\wl)[mn]|O(?<=\dO)")
# After a style that hides it.
_HIDDEN_PROSE = re.compile(
    r"[^<>{}]{0,300}+>\s{0,80}(?:<(?:p|span)[^<>]{0,200}>\s{0,80})?((?:[^<>]{1,500}|</?(?:br|p) ?/?>){1,12})"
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
_LINKED_IMAGE = re.compile(r"(?i)<a\s[^<>]{1,2000}>(?:\s{0,200}<(?!/a)[^<>]{1,500}>){0,3}?\s{0,200}<img")
_IMAGE_MAP = re.compile(r"(?i)=(?<=\susemap=)")
_MAX_BARE_PAGE = 50_000
_DIGITS = re.compile(r"\d+")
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
    words = message.text[: 4 * _START_CHARACTERS].split(None, 30)
    is_bare = len(words) < 30 and sum(map(len, words)) < _LITTLE_TEXT
    if (
        links
        and is_bare
        and not any(map(_LOGIN_CODE.fullmatch, words))
        and any(image.search(message.html, 0, _MAX_BARE_PAGE) for image in (_LINKED_IMAGE, _IMAGE_MAP))
    ):
        yield "IMAGE_WITHOUT_TEXT"
    if _is_gibberish(message.text[:200]) or _is_gibberish(message.text[-400:]):
        yield "FILLER_GIBBERISH"
    last = max(_END_CHARACTERS, len(message.html) - _END_CHARACTERS)
    # A preview line is shorter, and is filled out with blanks.
    for hidden in _hidden_texts(message.html[:_END_CHARACTERS] + message.html[last:]):
        if len(hidden) > 300 and sum(map(str.isalpha, hidden.split())) >= 60:
            yield "FILLER_HIDDEN"


def _hidden_texts(page: str) -> list[str]:
    texts: list[str] = []
    end = 0
    for start in hiding_styles(page):
        if start > end and len(texts) < _MAX_HIDDEN_TEXTS and (hidden := _HIDDEN_PROSE.match(page, start)):
            texts.append(hidden[1])
            end = hidden.end()
    return texts


def _is_gibberish(text: str) -> bool:
    if count_consonant_runs(text, 5) < 2:
        return False
    long = [word for word in text.split() if len(word) >= 7 and word.isalnum() and word.isascii()][:10]
    return len(long) >= 3 and sum(looks_random(_DIGITS.sub("", word.lower())[:30]) for word in long) >= max(
        3, len(long) / 2
    )
