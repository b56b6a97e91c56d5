"""Works out how text looks in an HTML element. Most elements hold no text, and their attributes are never read."""

import re

from msgspec import Struct

from spamd.mail.css import Style, passed_down, read_style
from spamd.mail.references import unescaped
from spamd.mail.stylesheet import Sheet

_ATTRIBUTE = re.compile(r"""([^ \t\n\f\r/>=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?""", re.ASCII)
_QUOTES = "\"'"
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


class Element(Struct):
    name: str
    attributes: str | None
    parent: "Element"
    # Whether a start tag could close it, or an element around it.
    is_loose: bool
    look: Style | None = None


# Nothing closes it and its look is known, so its parent is never read.
ROOT = Element("", "", None, False, {})  # type: ignore[arg-type]


class Looks:
    """The looks of one page's elements."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._styles: dict[tuple[str, str | None], Style] = {}

    def of(self, element: Element) -> Style:
        unknown = []
        while (look := element.look) is None:
            unknown.append(element)
            element = element.parent
        for element in reversed(unknown):
            if "removed" not in look:
                tag = element.name, element.attributes
                if (style := self._styles.get(tag)) is None:
                    style = self._styles[tag] = self._style(element.name, element.attributes or "")
                if style:
                    look = look | style
            element.look = look
        return look

    def _style(self, name: str, attributes: str) -> Style:
        hints = _DEFAULT_STYLES.get(name, {})
        # Of two attributes with one name, the first counts.
        values = dict(_ATTRIBUTE.findall(attributes.lower())[::-1])
        for key in values:
            if key in _HINTS:
                hints = hints | read_style(_HINTS[key].format(values[key].strip(_QUOTES)))
        inline = read_style(unescaped(values["style"].strip(_QUOTES))) if "style" in values else {}
        subjects = [name]
        if self._sheet.subjects:
            if "class" in values:
                for word in dict.fromkeys(values["class"].strip(_QUOTES).split()):
                    subjects += f".{word}", f"{name}.{word}"
            if "id" in values:
                subjects += [f"{prefix}#{values['id'].strip(_QUOTES)}" for prefix in ("", name)]
        return passed_down(self._sheet.cascade(subjects, hints, inline))
