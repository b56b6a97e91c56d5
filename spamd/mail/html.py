"""Splits HTML into the text that a reader sees and the text that is hidden, in linear time.

An HTML5 tree builder would be simpler, but nested tags, many attributes and unclosed formatting each make it
quadratic, and mail is hostile input. The tests compare this scanner with one.
"""

import re
from functools import lru_cache
from itertools import compress

from msgspec import Struct

from spamd.mail.css import is_legible
from spamd.mail.elements import ROOT, Element, Looks
from spamd.mail.references import unescaped
from spamd.mail.stylesheet import Sheet

# Past this many tags the rest of the page counts as shown.
MAX_TAGS = 10_000
# So many start tags are noted, and after them only links and images, up to the second number.
NOTED_TAGS, NOTED_LINKS = 20, 35
# How far up the open elements a tag looks for the one that it closes.
MAX_SEARCH_DEPTH = 64

# Elements whose content is no HTML, so that only their own end tag ends it. Some readers show that of the second kind.
_UNSEEN = ("style", "script", "title")
_LITERAL = ("textarea", "xmp", "plaintext", "iframe", "noembed", "noframes")
_NAME = r"[^ \t\n\f\r/>]"
_RAW_ELEMENT = "|".join(rf"(?ai:{each})[^<]*+(?:<(?!/(?ai:{each})(?!{_NAME}))[^<]*+)*+" for each in _UNSEEN + _LITERAL)
# The groups are a tag's name and its attributes, or else a whole element whose content is no HTML.
_MARKUP = re.compile(
    rf"<(?:((?:/|(?!(?ai:{'|'.join(_UNSEEN + _LITERAL)})(?!{_NAME})))[a-zA-Z]{_NAME}{{0,30}}+)(?:>|{_NAME}*+"
    r"""([^>=]*+(?:="[^"]*+"[^>=]*+|=\s*+(?:"[^"]*+"|'[^']*+')?[^>=]*+)*+)>?)"""
    r"|!--(?:-?>|[^-]*+(?:-(?!-!?>)[^-]*+)*+(?:--!?>)?)"
    r"|[/!?][^>]*+>?"
    rf"|({_RAW_ELEMENT})(?:<[^>]*+>?)?)"
)
_PLAIN_TAG = re.compile(r"</?[a-zA-Z][^<>]*+>")

_BLOCKS = frozenset(
    """address article aside blockquote center dd details dir div dl dt fieldset figure footer form h1 h2 h3 h4 h5 h6
    header hr li main menu nav ol p pre section table ul""".split()
)
_HEADINGS = frozenset("h1 h2 h3 h4 h5 h6".split())
_BREAKING = _BLOCKS | set("tbody thead tfoot tr td th caption br option button".split())
_CHILDLESS = frozenset("area base br col embed head hr img input link meta source track wbr".split())
# The open elements that a start tag closes, since their end tags are optional (HTML 13.1.2.4).
_IMPLIED_ENDS = dict.fromkeys(_BLOCKS, ("p",)) | {
    "li": ("li", "p"),
    "dd": ("dd", "dt", "p"),
    "dt": ("dd", "dt", "p"),
    "a": ("a",),
    "option": ("option",),
}
_LOOSE = {name: True for names in _IMPLIED_ENDS.values() for name in names} | {"table": False}
_ROW_HOLDERS = ("tbody", "thead", "tfoot", "table")
_HOLDERS = {"td": ("tr", *_ROW_HOLDERS), "th": ("tr", *_ROW_HOLDERS), "tr": _ROW_HOLDERS, "tbody": ("table",)}


class Page(Struct, frozen=True):
    shown: str
    hidden: str
    # The first distinct start tags that are not removed, without their "<" and ">".
    tags: list[str]


class _Kind(Struct, frozen=True):
    """What a tag does, going by its name."""

    name: str = ""
    closes: bool = False
    opens: bool = False
    # Whether it parts the words on its two sides.
    breaks: bool = False
    noted_until: int = 0
    holders: tuple[str, ...] = ()
    implied_ends: tuple[str, ...] = ()
    is_loose: bool | None = None


def read_html(source: str, max_tags: int = MAX_TAGS) -> Page:
    pieces = _MARKUP.split(source, max_tags)
    texts = pieces[4::4]
    rest = _MARKUP.sub(" ", texts.pop()) if len(texts) == max_tags else ""
    sheets = []
    for place in compress(range(len(texts)), pieces[3::4]):
        start_tag, _, content = pieces[3 + 4 * place].partition(">")
        start_tag = start_tag.lower()
        if start_tag.startswith(_LITERAL):
            texts[place] = f" {_PLAIN_TAG.sub(' ', content)} {texts[place]}"
        elif start_tag.startswith("style"):
            sheets.append(content)
    looks = Looks(Sheet("".join(sheets)))
    shown, hidden = [pieces[0]], []
    tags: dict[str, None] = {}
    # Between words, it makes no difference whether a further gap can be seen.
    element, in_word = ROOT, True
    for kind, attributes, text in zip(map(_kind, pieces[1::4]), pieces[2::4], texts, strict=False):
        breaks = kind.breaks
        if kind.closes:
            closed = element if element.name == kind.name else _innermost(element, (kind.name,))
            if closed is not None:
                element = closed.parent
        else:
            parent: Element | None = element
            if kind.holders:
                if element.name not in kind.holders:
                    parent = _innermost(element, kind.holders)
            elif element.is_loose and kind.implied_ends:
                parent = element = _after_implied_end(element, kind.implied_ends)
            if parent is None:  # browsers ignore a cell or a row outside a table
                breaks = False
            elif kind.opens:
                is_loose = parent.is_loose if kind.is_loose is None else kind.is_loose
                element = Element(kind.name, attributes, parent, is_loose)
            if len(tags) < kind.noted_until and "removed" not in (element.look or looks.of(element)):
                tags[kind.name + attributes if attributes else kind.name] = None
        if text and not text.isspace():
            look = element.look or looks.of(element)
            if is_legible(look):
                shown += " " * breaks, text
                in_word = not text[-1].isspace()
            else:
                hidden.append(text)
                if "removed" not in look and (breaks or text[0].isspace() or text[-1].isspace()):
                    shown.append(" ")
        elif in_word and (breaks or text) and "removed" not in (element.look or looks.of(element)):
            shown.append(" ")
            in_word = False
    return Page(unescaped("".join(shown) + rest), unescaped(" ".join(hidden)), list(tags))


@lru_cache(maxsize=1024)
def _kind(written: str | None) -> _Kind:
    name = (written or "").lower().removeprefix("/")
    family = "h1" if name in _HEADINGS else name  # the end tag of any heading closes any other
    if not written or written[0] == "/":
        return _Kind(family, closes=name not in ("", "body", "html"), breaks=name in _BREAKING)
    return _Kind(
        family,
        opens=name not in _CHILDLESS,
        breaks=name in _BREAKING,
        noted_until=NOTED_LINKS if name in ("a", "area", "img") else NOTED_TAGS,
        holders=_HOLDERS.get(name, ()),
        implied_ends=_IMPLIED_ENDS.get(name, ()),
        is_loose=_LOOSE.get(name),
    )


def _innermost(element: Element, names: tuple[str, ...]) -> Element | None:
    """The nearest open element with one of the names. No tag reaches out of a table."""
    for _ in range(MAX_SEARCH_DEPTH):
        if element.name in names:
            return element
        if element.name == "table" or element is ROOT:
            break
        element = element.parent
    return None


def _after_implied_end(element: Element, names: tuple[str, ...]) -> Element:
    for name in names:
        if closed := _innermost(element, (name,)):
            return closed.parent
    return element
