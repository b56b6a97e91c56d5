"""Splits HTML into the text that a reader sees and the text that is hidden, in linear time.

An HTML5 tree builder would be simpler, but nested tags, many attributes and unclosed formatting each make it
quadratic, and mail is hostile input. The tests compare this scanner with one.
"""

import re
from html import unescape

from msgspec import Struct

from spamd.mail.css import Sheet, Style, is_legible, passed_down, read_style

# Past this many tags the rest of the page counts as shown.
MAX_TAGS = 20_000
# How far up the open elements a tag looks for the one that it closes.
MAX_SEARCH_DEPTH = 64

_MARKUP = re.compile(
    r"<(/[^>]*+>?"
    r"|(?i:style|script|title)(?=[\s>/])[^<]*+(?:<(?!/(?i:style|script|title)\b)[^<]*+)*+(?:<[^>]*+>?)?"
    r"""|[a-zA-Z][^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?[^>=]*+)*+>?"""
    r"|!--(?:-?>|[^-]*+(?:-(?!-!?>)[^-]*+)*+(?:--!?>)?)"
    r"|[!?][^>]*+>?)"
)
_NAME = re.compile(r"/?[a-z][^\s/>]*+")
_ATTRIBUTE = re.compile(r"""[\s/]*+([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?|[\s/>=]++""")

_BLOCKS = frozenset(
    """address article aside blockquote center dd details dir div dl dt fieldset figure footer form h1 h2 h3 h4 h5 h6
    header hr li main menu nav ol p pre section table ul""".split()
)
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
_STYLING_ATTRIBUTES = {"color": "color:", "text": "color:", "bgcolor": "background:", "background": "background:url"}


class Page(Struct, frozen=True):
    shown: str
    hidden: str
    # The start tags of shown elements, in lower case and without their "<".
    tags: list[str]


class _Tag(Struct, frozen=True):
    name: str
    source: str
    gap: str
    opens: bool
    closes: bool
    style: Style


def read_html(source: str) -> Page:
    pieces = _MARKUP.split(source, MAX_TAGS)
    markups, texts = pieces[1::2], pieces[2::2]
    rest = _MARKUP.sub(" ", texts.pop()) if len(texts) == MAX_TAGS else ""
    distinct = {markup: markup.lower() for markup in dict.fromkeys(markups)}
    sheet = Sheet(
        "".join(
            [lower.partition(">")[2].rpartition("<")[0] for lower in distinct.values() if lower.startswith("style")]
        )
    )
    known = {markup: _read_tag(lower, sheet) for markup, lower in distinct.items()}

    shown, tags = [pieces[0]], []
    hidden: list[str] = []
    names = [""]
    looks: list[Style] = [{}]
    for tag, text in zip(map(known.__getitem__, markups), texts, strict=False):
        name = tag.name
        if tag.closes:
            if names[-1] == name:
                del names[-1], looks[-1]
            else:
                depth = _depth_after_end(names, name)
                del names[depth:], looks[depth:]
        elif name:
            if name in _HOLDERS or name in _IMPLIED_ENDS:
                depth = _depth_before_start(names, name)
                del names[depth:], looks[depth:]
            look = looks[-1] | tag.style if tag.style else looks[-1]
            if "removed" not in look:
                tags.append(tag.source)
            if tag.opens:
                names.append(name)
                looks.append(look)
        if "removed" in looks[-1]:
            hidden += tag.gap, text
        elif not text or text.isspace():
            shown.append(" " if text else tag.gap)
        elif is_legible(looks[-1]):
            shown += tag.gap, text
        else:
            shown.append(tag.gap)
            hidden += " ", text
    return Page(unescape("".join(shown) + rest), unescape("".join(hidden)), tags)


def _read_tag(source: str, sheet: Sheet) -> _Tag:
    named = _NAME.match(source)
    name = named[0].lstrip("/") if named else ""
    gap = " " if name in _BREAKING else ""
    if not named or source[0] == "/":
        return _Tag(name, source, gap, False, bool(name), {})
    if name in ("style", "script", "title"):
        source = name  # without the content
    attributes = (
        {key: a or b or c for key, a, b, c in reversed(_ATTRIBUTE.findall(source, named.end())) if key}
        if name not in _CHILDLESS
        else {}
    )
    return _Tag(name, source, gap, name not in _CHILDLESS, False, passed_down(_cascade(name, attributes, sheet)))


def _cascade(name: str, attributes: dict[str, str], sheet: Sheet) -> Style:
    style = _DEFAULT_STYLES.get(name, {}).copy()
    selectors = [name]
    for key, value in attributes.items():
        if key in _STYLING_ATTRIBUTES:
            style |= read_style(_STYLING_ATTRIBUTES[key] + value)
        elif key == "class":
            selectors += [f"{prefix}.{word}" for word in value.split() for prefix in ("", name)]
        elif key == "id":
            selectors += f"#{value}", f"{name}#{value}"
        elif key == "hidden":
            style["display"] = True
        elif key == "size":
            style["font-size"] = False
    for selector in selectors:
        if selector in sheet.normal:
            style |= sheet.normal[selector]
    if inline := attributes.get("style"):
        style |= read_style(unescape(inline))
    for selector in selectors:
        if selector in sheet.important:
            style |= sheet.important[selector]
    return style


def _depth_after_end(names: list[str], name: str) -> int:
    """An end tag closes all that is open within its element, but only a table's own tags reach out of a cell."""
    inner = names[: -MAX_SEARCH_DEPTH - 1 : -1]
    if name in inner and name not in ("body", "html"):
        distance = inner.index(name)
        if "table" not in inner[:distance]:
            return len(names) - distance - 1
    return len(names)


def _depth_before_start(names: list[str], name: str) -> int:
    if holders := _HOLDERS.get(name):
        if names[-1] in holders:
            return len(names)
        inner = names[: -MAX_SEARCH_DEPTH - 1 : -1]
        return len(names) - min([inner.index(holder) for holder in holders if holder in inner], default=0)
    for closed in _IMPLIED_ENDS[name]:
        if (depth := _depth_after_end(names, closed)) < len(names):
            return depth
    return len(names)
