"""Splits HTML into the text that a reader sees and the text that is hidden, in linear time.

An HTML5 tree builder would be simpler, but nested tags, many attributes and unclosed formatting each make it
quadratic, and mail is hostile input. The tests compare this scanner with one.
"""

import re
from functools import lru_cache
from html import unescape

from msgspec import Struct

from spamd.mail.css import Style, is_legible, passed_down, read_style
from spamd.mail.stylesheet import Sheet

# Past this many tags the rest of the page counts as shown.
MAX_TAGS = 10_000
MAX_REFERENCES = 30_000
# How far up the open elements a tag looks for the one that it closes.
MAX_SEARCH_DEPTH = 64

_MARKUP = re.compile(
    r"<(/[^>]*+>?"
    r"|(?i:style|script|title)(?=[\s>/])[^<]*+(?:<(?!/(?i:style|script|title)\b)[^<]*+)*+(?:<[^>]*+>?)?"
    r"""|[a-zA-Z][^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?[^>=]*+)*+>?"""
    r"|!--(?:-?>|[^-]*+(?:-(?!-!?>)[^-]*+)*+(?:--!?>)?)"
    r"|[!?][^>]*+>?)"
)
_REFERENCE = re.compile(r"(&(?:#[xX]?0*[0-9a-fA-F]{1,7}+|[a-zA-Z][a-zA-Z0-9]{1,31}+);?)")
_NAME = re.compile(r"/?[a-z][^\s/>]*+")
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?""")

_BLOCKS = frozenset(
    """address article aside blockquote center dd details dir div dl dt fieldset figure footer form h1 h2 h3 h4 h5 h6
    header hr li main menu nav ol p pre section table ul""".split()
)
_HEADINGS = frozenset("h1 h2 h3 h4 h5 h6".split())
_TABLE_PARTS = frozenset("table tbody thead tfoot tr td th caption".split())
_BREAKING = _BLOCKS | _TABLE_PARTS | {"br", "option", "button", "textarea"}
_CHILDLESS = frozenset("area base br col embed head hr img input link meta script source style title track wbr".split())
# The open elements that a start tag closes, since their end tags are optional (HTML 13.1.2.4).
_IMPLIED_ENDS = dict.fromkeys(_BLOCKS, ("p",)) | {
    "li": ("li", "p"),
    "dd": ("dd", "dt", "p"),
    "dt": ("dd", "dt", "p"),
    "a": ("a",),
    "option": ("option",),
}
_ROW_HOLDERS = ("tbody", "thead", "tfoot", "table")
_HOLDERS = {"td": ("tr", *_ROW_HOLDERS), "th": ("tr", *_ROW_HOLDERS), "tr": _ROW_HOLDERS, "tbody": ("table",)}
# Links have a colour of their own, and tables in a page without a doctype start the font afresh.
_DEFAULT_STYLES: dict[str, Style] = {"a": {"color": None}, "table": {"font-size": False}, "template": {"display": True}}
# Attributes that stand for a style.
_HINTS = {
    "hidden": "display:none",
    "color": "color:{}",
    "text": "color:{}",
    "size": "font-size:medium",
    "bgcolor": "background:{}",
    "background": "background:url()",
}


class Page(Struct, frozen=True):
    shown: str
    hidden: str
    # The start tags of all but removed elements, in lower case and without their "<".
    tags: list[str]


class _Tag(Struct, frozen=True):
    """Any piece of markup. A comment has no name."""

    name: str
    source: str
    # What it puts between the texts on its two sides.
    gap: str
    closes: bool = False
    # What its attributes say, what its style attribute says, and the two together.
    hints: Style = {}
    inline: Style = {}
    style: Style = {}
    selectors: tuple[str, ...] = ()


_COMMENT = _Tag("", "", "")


def read_html(source: str, max_tags: int = MAX_TAGS) -> Page:
    pieces = _MARKUP.split(source, max_tags)
    markups, texts = pieces[1::2], pieces[2::2]
    rest = _MARKUP.sub(" ", texts.pop()) if len(texts) == max_tags else ""
    shown, tags = [pieces[0]], []
    hidden: list[str] = []
    # The open elements, and how text looks in each.
    names = [""]
    looks: list[Style] = [{}]
    for tag, text in zip(map(_read_tags(markups).__getitem__, markups), texts, strict=False):
        name = tag.name
        if tag.closes:
            if names[-1] == name:
                del names[-1], looks[-1]
            else:
                depth = _depth_after_end(names, name)
                del names[depth:], looks[depth:]
        elif name:
            if name in _IMPLIED_ENDS or (name in _HOLDERS and names[-1] not in _HOLDERS[name]):
                depth = _depth_before_start(names, name)
                del names[depth:], looks[depth:]
                if name in _HOLDERS and names[-1] not in _HOLDERS[name]:
                    tag = _COMMENT  # browsers ignore a cell or a row outside a table
            look = looks[-1] | tag.style if tag.style else looks[-1]
            if tag.source and "removed" not in look:
                tags.append(tag.source)
            if tag.source and name not in _CHILDLESS:
                names.append(name)
                looks.append(look)
        if "removed" in looks[-1]:
            hidden += tag.gap, text
        elif not text or text.isspace():
            shown.append(" " if text else tag.gap)
        elif is_legible(looks[-1]):
            shown += tag.gap, text
        else:
            shown.append(tag.gap or (" " if text[0].isspace() or text[-1].isspace() else ""))
            hidden += " ", text
    return Page(_unescaped("".join(shown) + rest), _unescaped("".join(hidden)), tags)


def _read_tags(markups: list[str]) -> dict[str, _Tag]:
    """Reads each distinct piece of markup once, and applies the page's style sheets to it."""
    tags = {markup: _read_tag(markup) for markup in dict.fromkeys(markups)}
    if sheets := [markup for markup, tag in tags.items() if tag.source == "style"]:
        sheet = Sheet("".join([markup.partition(">")[2].rpartition("<")[0] for markup in sheets]))
        for markup, tag in tags.items():
            if sheet.selects(tag.selectors):
                style = passed_down(sheet.cascade(tag.selectors, tag.hints, tag.inline))
                tags[markup] = _Tag(tag.name, tag.source, tag.gap, style=style)
    return tags


def _read_tag(markup: str) -> _Tag:
    if markup[0] == "!":
        return _COMMENT
    source = markup.lower()
    named = _NAME.match(source)
    name = named[0].lstrip("/") if named else ""
    gap = " " if name in _BREAKING else ""
    kind = "h1" if name in _HEADINGS else name  # the end tag of any heading closes any other
    if not named or source[0] == "/":
        return _Tag(kind, "", gap, closes=bool(name))
    if name in _CHILDLESS:
        return _Tag(name, name if name in ("style", "script", "title") else source, gap)
    hints, inline, selectors = _DEFAULT_STYLES.get(name, {}), {}, [name]
    # Of two attributes with one name, the first counts.
    for key, value in dict(reversed(_ATTRIBUTE.findall(source, named.end()))).items():
        if key == "style":
            inline = read_style(_unescaped(value.strip("\"'")))
        elif key == "class":
            selectors += [f"{prefix}.{word}" for word in value.strip("\"'").split() for prefix in ("", name)]
        elif key == "id":
            selectors += [prefix + "#" + value.strip("\"'") for prefix in ("", name)]
        elif key in _HINTS:
            hints = hints | read_style(_HINTS[key].format(value.strip("\"'")))
    return _Tag(kind, source, gap, False, hints, inline, passed_down(hints | inline), tuple(selectors))


def _unescaped(text: str) -> str:
    """html.unescape alone is slow on many references, and raises on a very long number."""
    if "&" not in text:
        return text
    pieces = _REFERENCE.split(text.replace("&nbsp;", "\xa0"), MAX_REFERENCES)
    # Only leading zeros make a reference long.
    pieces[1::2] = [_character(found if len(found) < 40 else found[:3] + found[-9:]) for found in pieces[1::2]]
    return "".join(pieces)


_character = lru_cache(maxsize=1024)(unescape)


def _depth_after_end(names: list[str], name: str) -> int:
    """An end tag closes all that is open within its element, but it never reaches out of a table."""
    inner = names[: -MAX_SEARCH_DEPTH - 1 : -1]
    if name in inner and name not in ("body", "html"):
        distance = inner.index(name)
        if "table" not in inner[:distance]:
            return len(names) - distance - 1
    return len(names)


def _depth_before_start(names: list[str], name: str) -> int:
    inner = names[: -MAX_SEARCH_DEPTH - 1 : -1]
    if name in _HOLDERS:
        return len(names) - min([inner.index(holder) for holder in _HOLDERS[name] if holder in inner], default=0)
    for closed in _IMPLIED_ENDS[name]:
        if closed in inner and (depth := _depth_after_end(names, closed)) < len(names):
            return depth
    return len(names)
