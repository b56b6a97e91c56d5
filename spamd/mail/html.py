"""Splits HTML into the text that a reader sees and the text that is hidden, in linear time.

An HTML5 tree builder would be simpler, but nested tags, many attributes and unclosed formatting each make it
quadratic, and mail is hostile input. The tests compare this scanner with one.
"""

import re
from html import unescape

from msgspec import Struct

_MARKUP = re.compile(
    r"<(!--(?:-?>|[^-]*+(?:-(?!-!?>)[^-]*+)*+(?:--!?>)?)"
    r"|(?i:style|script|title)\b[^<]*+(?:<(?!/(?i:style|script|title)\b)[^<]*+)*+(?:<[^>]*+>?)?"
    r"|[a-zA-Z/!?][^>]*+>?)"
)
_NAME = re.compile(r"/?[a-zA-Z][a-zA-Z0-9]*+")
_HIDING = re.compile(r"display\s*+:\s*+none|visibility\s*+:\s*+hidden|font-size\s*+:\s*+[01](?:px|pt)|\shidden[\s>=]")
_INLINE = frozenset("a abbr b big code em font i mark s small span strike strong sub sup tt u wbr".split())
_VOID = frozenset("area base br col embed hr img input link meta source track wbr".split())


class Page(Struct, frozen=True):
    shown: str
    hidden: str
    tags: list[str]


def read_html(source: str) -> Page:
    pieces = _MARKUP.split(source)
    shown, tags = [pieces[0]], []
    hidden: list[str] = []
    hiding_tag, depth = "", 0
    for markup, text in zip(pieces[1::2], pieces[2::2], strict=True):
        named = _NAME.match(markup)
        name = named[0].lower() if named else ""
        if depth:
            depth += (name == hiding_tag) - (name[1:] == hiding_tag and name[0] == "/")
        elif name and name[0] != "/":
            tags.append(name)
            if name not in _VOID and name != "style" and _HIDING.search(markup.lower()):
                hiding_tag, depth = name, 1
        target = hidden if depth else shown
        if name and name.lstrip("/") not in _INLINE:
            target.append(" ")
        target.append(text)
    return Page(unescape("".join(shown)), unescape("".join(hidden)), tags)
