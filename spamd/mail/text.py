"""Reads the text of each part, and sorts it into what a reader is shown and the rest. No input makes it fail."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from spamd.mail.contents import CALENDAR, HTML, PLAIN, Content, fair_shares
from spamd.mail.decoding import decode_text, decode_words, markup_charset, unflow, without
from spamd.mail.html import MAX_TAGS, read_html
from spamd.mail.invitations import read_invitation, unfold
from spamd.mail.links import unwrap_all, unwrap_each

# Encoded bytes of text read from the body, and from the attachments. A part that does not fit is read at both ends.
MAX_TEXT_BYTES = 1 << 20
MAX_ATTACHED_TEXT_BYTES = 512 << 10
# To find its start, this many times as much is skimmed for words.
SKIM_FACTOR = 12
# An alternative with fewer letters than this says next to nothing.
FEW_LETTERS = 20

_FEW_WORDS = 500
_BYTES_PER_SKIMMED_WORD = 20
_MAX_SUBJECT_BYTES = 1024
_GAP_OR_WORD = re.compile(rb"(?:\s++|&nbsp;|<!--(?s:.*?)(?:-->|\Z)|<[^>]*+>?){1,1000}|([^<\s]{1,100}+)")
# What makes a page huge and holds no words: pictures in data URLs, style sheets, and blanks that pad a preview.
_BULK = (
    re.compile(rb";base64,[A-Za-z0-9+/=\n]{1000,}+"),
    re.compile(rb"<style[^<]{10000,}+</style>"),
    re.compile(rb"&zwnj;(?:&zwnj;|&nbsp;| ){10,1000}"),
)
_LETTER = re.compile(r"\w")
# An attached page opens in a browser, which runs its scripts.
_REDIRECT = re.compile(r"""location(?:\.href|\.replace|\.assign)?\s*+[=(]\s*+["'`](https?://[^\s"'`<>]++)""")
_MAX_REDIRECTS = 5


class Text(Struct, frozen=True):
    """Of one part."""

    content: Content
    shown: str
    hidden: str = ""
    html: str = ""
    tags: list[str] = []


def read_texts(contents: list[Content]) -> Iterator[Text]:
    """The body first. Attachments have limits of their own, so they never crowd it out."""
    body: list[Content] = []
    attachments: list[Content] = []
    for content in contents:
        (attachments if content.is_attachment else body).append(content)
    for group, limit in ((body, MAX_TEXT_BYTES), (attachments, MAX_ATTACHED_TEXT_BYTES)):
        if len(group) == 1:
            yield _read(group[0], limit, MAX_TAGS)
        elif group:
            shares = list(zip(group, fair_shares([content.size for content in group], limit), strict=True))
            markup_bytes = 1 + sum(share for content, share in shares if content.format is not PLAIN)
            for content, share in shares:
                yield _read(content, share, 1 + MAX_TAGS * share // markup_bytes)


def shown_and_hidden(texts: list[Text]) -> tuple[str, str]:
    """Each part on its own lines. Of the alternatives, one is shown and the others count as hidden."""
    if len(texts) == 1:
        return texts[0].shown, texts[0].hidden
    chosen = {id(text) for text in _chosen(texts, 0)}
    shown = [text.shown for text in texts if id(text) in chosen]
    hidden = [text.shown for text in texts if id(text) not in chosen] + [text.hidden for text in texts]
    return "\n".join(filter(None, shown)), "\n".join(filter(None, hidden))


def _chosen(texts: list[Text], depth: int) -> list[Text]:
    if len(texts) == 1:
        return texts
    chosen = []
    groups: dict[int, dict[int, list[Text]]] = {}
    for text in texts:
        content = text.content
        # Readers show invitations and files beside the alternative that they choose.
        if len(content.branches) <= depth or content.format is CALENDAR or content.part.filename:
            chosen.append(text)
        else:
            group, branch = content.branches[depth]
            groups.setdefault(group, {}).setdefault(branch, []).append(text)
    for branches in groups.values():
        # The last HTML alternative, or else the last plain one (RFC 2046 5.1.4).
        alternatives = [_chosen(each, depth + 1) for each in reversed(branches.values())]
        best, *others = sorted(alternatives, key=_preference, reverse=True)
        chosen += best
        if others and (letters := _letters(best)) < FEW_LETTERS:
            chosen += next((other for other in others if _letters(other) >= (FEW_LETTERS if letters else 1)), [])
    return chosen


def _preference(texts: list[Text]) -> tuple[bool, bool]:
    types = {text.content.part.media_type for text in texts}
    return b"text/html" in types, b"text/plain" in types


def _letters(texts: list[Text]) -> int:
    """Counted as far as FEW_LETTERS in each text."""
    return sum(len(list(islice(_LETTER.finditer(text.shown), FEW_LETTERS))) for text in texts)


def _read(content: Content, size: int, max_tags: int) -> Text:
    part = content.part
    data = _excerpt(content, size)
    if content.format is CALENDAR:
        data = unfold(data)
    charset = markup_charset(data, part.charset) if content.format is HTML else part.charset
    text, html = without(decode_text(data, charset), "\r").rstrip(), ""
    if content.format is HTML:
        text, html = "", text
    elif content.format is CALENDAR:
        text, html = read_invitation(text)
    elif part.is_flowed:
        text = unflow(text, part.deletes_spaces)
    subject = decode_words(part.enclosed_subject[:_MAX_SUBJECT_BYTES]) if part.enclosed_subject else ""
    if not html:
        return Text(content, unwrap_all(f"{subject}\n{text}" if subject else text))
    page = read_html(html, max_tags)
    tags = page.tags
    if content.is_attachment:
        tags = [*tags, *(f'a href="{found[1]}"' for found in islice(_REDIRECT.finditer(html), _MAX_REDIRECTS))]
    shown = "\n".join(filter(None, (subject, text, page.shown)))
    return Text(content, unwrap_all(shown), unwrap_all(page.hidden), html, unwrap_each(tags))


def _excerpt(content: Content, size: int) -> bytes:
    if content.size <= size:
        return content.decoded(0, size)
    head = _skimmed(content, size) if size > MAX_TEXT_BYTES // 50 else content.decoded(0, size // 2)
    part = content.part
    tail = part.end - size // 2
    line_start = content.raw.find(b"\n", tail, min(tail + 100, part.end))  # base64 decodes only from a line's start
    return head + b"\n" + content.decoded(max(tail, line_start) - part.start, content.size)


def _skimmed(content: Content, size: int) -> bytes:
    """The start of a part, in half of `size`, without what holds no words."""
    is_html = content.format is HTML
    for end in (size * 3 // 4, size * 2, size * SKIM_FACTOR):
        data = content.decoded(0, end)
        for bulk in _BULK if is_html else ():
            data = bulk.sub(b" ", data)
        is_all = end >= min(content.size, size * SKIM_FACTOR)
        # Bulk that the end has cut in two was not taken out. It lies after the last tag.
        is_enough = data.find(b"<" if is_html else b"", size // 2, -len(b"</style>")) >= 0
        if (is_all or is_enough) and len(_first_words(data[: size // 2], _FEW_WORDS)) == _FEW_WORDS:
            return data[: size // 2]
        if is_all:
            break
    return b" ".join(_first_words(data, size // _BYTES_PER_SKIMMED_WORD))


def _first_words(data: bytes, count: int) -> list[bytes]:
    """Outside any markup."""
    return list(islice(filter(None, (found[1] for found in _GAP_OR_WORD.finditer(data))), count))
