"""Finds the rules of a page's style sheets that apply to an element."""

import re

from spamd.mail.css import Style, read_style, without_comments

MAX_RULES = 1000
MAX_SELECTORS = 20

_SIMPLE_SELECTOR = re.compile(r"[a-z0-9]*+(?:[.#][\w-]++)?")
_ALWAYS = (["@media", "screen"], ["@media", "all"])


class Sheet:
    """Style rules by the tag name, class or id that they select: `p`, `.note`, `p.note` or `#top`."""

    def __init__(self, source: str) -> None:
        self._normal: dict[str, Style] = {}
        self._important: dict[str, Style] = {}
        conditional = False
        for rule in without_comments(source.lower()).split("}", MAX_RULES)[:MAX_RULES]:
            if rule.count("{") != 1:  # an @media block opens or ends
                conditional = "{" in rule and rule.partition("{")[0].split()[-2:] not in _ALWAYS
            for selector, style in _read_rule(rule, conditional):
                rules = self._important if "important" in rule else self._normal
                rules[selector] = rules[selector] | style if selector in rules else style
        self._selected = {*self._normal, *self._important}

    def selects(self, selectors: tuple[str, ...]) -> bool:
        return not self._selected.isdisjoint(selectors)

    def cascade(self, selectors: tuple[str, ...], hints: Style, inline: Style) -> Style:
        """The style of an element with these selectors, the least specific first."""
        style = hints.copy()
        important: Style = {}
        for selector in selectors:
            style |= self._normal.get(selector, {})
            important |= self._important.get(selector, {})
        return style | inline | important


def _read_rule(rule: str, conditional: bool) -> list[tuple[str, Style]]:
    head, _, body = rule.rpartition("{")
    if not (style := read_style(body)):
        return []
    found = []
    for selector in head.rpartition("{")[2].rpartition(";")[2].split(",", MAX_SELECTORS)[:MAX_SELECTORS]:
        if not conditional and _SIMPLE_SELECTOR.fullmatch(selector.strip()):
            found.append((selector.strip(), style))
        elif subject := _SIMPLE_SELECTOR.match(selector.replace(">", " ").rstrip().rpartition(" ")[2].lstrip()):
            found.append((subject[0], _revealing(style)))
    return found


def _revealing(style: Style) -> Style:
    """A rule that holds only for some readers or some elements may reveal text, but never hide it."""
    return {key: False if value is False else None for key, value in style.items() if value is not True}
