"""Finds the rules of a page's style sheets that apply to an element."""

import re

from spamd.mail.css import Colour, Style, read_style, without_comments

MAX_RULES = 1000
MAX_SELECTORS = 20

_SIMPLE_SELECTOR = re.compile(r"[a-z0-9]*+(?:[.#][\w-]++)?")
_TAG_NAME = re.compile(r"(?<![^\s>+~])[a-z]")
_ALWAYS = (["@media", "screen"], ["@media", "all"])

# Whether a rule is important, its selector's ids, classes and names, and its place. The highest wins (CSS 2.2 6.4.1).
_Rank = tuple[bool, int, int, int, int]
_Claims = dict[str, tuple[_Rank, bool | Colour]]


class Sheet:
    """Style rules by the tag name, class or id that they select: `p`, `.note`, `p.note` or `#top`.

    Most rules of a template select nothing that holds text, so declarations are read only when they are needed.
    """

    def __init__(self, source: str) -> None:
        # Each rule's place, whole selector and declarations, and whether it holds only for some readers.
        self.subjects: dict[str, list[tuple[int, str, str, bool]]] = {}
        self._declared: dict[str, Style] = {}
        self._claims: dict[str, _Claims] = {}
        conditional = False
        for place, rule in enumerate(without_comments(source.lower()).split("}", MAX_RULES)[:MAX_RULES]):
            head, brace, body = rule.rpartition("{")
            if not brace or "{" in head:  # an @media block ends or opens
                conditional = bool(brace) and head.partition("{")[0].split()[-2:] not in _ALWAYS
                head = head.rpartition("{")[2]
            for written in head.rpartition(";")[2].split(",", MAX_SELECTORS)[:MAX_SELECTORS]:
                selector = written.strip()
                if subject := _SIMPLE_SELECTOR.match(selector.replace(">", " ").rpartition(" ")[2].lstrip()):
                    self.subjects.setdefault(subject[0], []).append((place, selector, body, conditional))

    def cascade(self, subjects: list[str], hints: Style, inline: Style) -> Style:
        """The style of an element that goes by these names."""
        winners: _Claims = {}
        for subject in subjects:
            if subject in self.subjects:
                _keep_highest(winners, self._claims_on(subject))
        style = hints | inline
        for key, (rank, value) in winners.items():
            if rank[0] or key not in inline:
                style[key] = value
        return style

    def _claims_on(self, subject: str) -> _Claims:
        """The winning value of each property among the rules for one subject."""
        if (claims := self._claims.get(subject)) is None:
            claims = self._claims[subject] = {}
            for place, selector, body, conditional in self.subjects[subject]:
                if (style := self._declared.get(body)) is None:
                    style = self._declared[body] = read_style(body)
                if not style:
                    continue
                classes = selector.count(".") + selector.count("[") + selector.count(":")
                rank = "important" in body, selector.count("#"), classes, len(_TAG_NAME.findall(selector)), place
                if conditional or selector != subject:
                    style = _revealing(style)
                _keep_highest(claims, {key: (rank, value) for key, value in style.items()})
        return claims


def _keep_highest(winners: _Claims, claims: _Claims) -> None:
    for key, claim in claims.items():
        if key not in winners or claim[0] > winners[key][0]:
            winners[key] = claim


def _revealing(style: Style) -> Style:
    """A rule that holds only for some readers or some elements may reveal text, but never hide it."""
    return {key: False if value is False else None for key, value in style.items() if value is not True}
