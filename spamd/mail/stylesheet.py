"""Finds the rules of a page's style sheets that apply to an element."""

import re

from spamd.mail.css import Style, read_style, without_comments

MAX_RULES = 1000
MAX_SELECTORS = 20

_SIMPLE_SELECTOR = re.compile(r"[a-z0-9]*+(?:[.#][\w-]++)?")
_ALWAYS = (["@media", "screen"], ["@media", "all"])


class Sheet:
    """Style rules by the tag name, class or id that they select: `p`, `.note`, `p.note` or `#top`.

    Most rules of a template select nothing that holds text, so declarations are read only when they are needed.
    """

    def __init__(self, source: str) -> None:
        # Each rule's declarations, and whether it holds for every reader and every such element.
        self.selectors: dict[str, list[tuple[str, bool]]] = {}
        self._declared: dict[str, Style] = {}
        self._merged: dict[str, tuple[Style, Style]] = {}
        conditional = False
        for rule in without_comments(source.lower()).split("}", MAX_RULES)[:MAX_RULES]:
            head, brace, body = rule.rpartition("{")
            if not brace or "{" in head:  # an @media block ends or opens
                conditional = bool(brace) and head.partition("{")[0].split()[-2:] not in _ALWAYS
                head = head.rpartition("{")[2]
            for written in head.rpartition(";")[2].split(",", MAX_SELECTORS)[:MAX_SELECTORS]:
                selector = written.strip()
                if subject := _SIMPLE_SELECTOR.match(selector.replace(">", " ").rpartition(" ")[2].lstrip()):
                    self.selectors.setdefault(subject[0], []).append((body, not conditional and subject[0] == selector))

    def cascade(self, selectors: list[str], hints: Style, inline: Style) -> Style:
        """The style of an element with these selectors, the least specific first."""
        important: Style = {}
        for selector in selectors:
            if selector in self.selectors:
                normal, insistent = self._merged.get(selector) or self._merge(selector)
                hints, important = hints | normal, important | insistent
        return hints | inline | important if hints or important else inline

    def _merge(self, selector: str) -> tuple[Style, Style]:
        """The normal and the important style that all the rules for a selector give."""
        merged = self._merged[selector] = {}, {}
        for body, is_certain in self.selectors[selector]:
            if (style := self._declared.get(body)) is None:
                style = self._declared[body] = read_style(body)
            merged["important" in body].update(style if is_certain else _revealing(style))
        return merged


def _revealing(style: Style) -> Style:
    """A rule that holds only for some readers or some elements may reveal text, but never hide it."""
    return {key: False if value is False else None for key, value in style.items() if value is not True}
