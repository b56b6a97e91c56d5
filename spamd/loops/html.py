"""Scans HTML: the tokenizer of HTML 13.2.5, and the few marks of CSS that say what is shown.

Each walk jumps from one mark to the next with `find`, and looks no further than the marks on either side.
Offsets are those of characters in `source`. Words are given in lower case, and found in any case.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, bint, cfunc, inline

if TYPE_CHECKING:
    from builtins import str as Py_UCS4
else:
    from cython import Py_UCS4

BLOCKS = frozenset(
    """address article aside blockquote body br button caption center dd details dir div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hr img legend li main menu nav ol option p pre section select summary
    table tbody td text tfoot th thead tr ul""".split()
)
# Elements whose content is no HTML, so that only their own end tag ends it. Readers show that of the second kind.
_CODE = ("style", "script")
_LITERAL = ("title", "textarea", "xmp", "plaintext", "iframe", "noembed", "noframes")
_RAW_TEXT = _CODE + _LITERAL

# Past these, the rest of a tag is read as text.
_MAX_ATTRIBUTES = cython.declare(Py_ssize_t, 100)
# A gap is all the markup between two texts. A longer one counts as several.
_MAX_TAGS_IN_GAP = cython.declare(Py_ssize_t, 51)
_MEAN_TAGS_IN_GAP = cython.declare(Py_ssize_t, 4)
_MAX_SEARCHED_TAGS = cython.declare(Py_ssize_t, 2000)


# Characters and words


@cfunc
@inline
def _is_letter(c: Py_UCS4) -> bint:
    return "a" <= c <= "z" or "A" <= c <= "Z"


@cfunc
@inline
def _character(source: str, at: Py_ssize_t) -> Py_UCS4:
    """A space, outside the source."""
    return source[at] if 0 <= at < len(source) else " "


@cfunc
@inline
def _find(source: str, mark: str, start: Py_ssize_t) -> Py_ssize_t:
    """The end of the source, if the mark never comes."""
    return len(source) if (start := source.find(mark, start)) < 0 else start


@cfunc
@inline
def _find_last(source: str, mark: str, start: Py_ssize_t, end: Py_ssize_t) -> Py_ssize_t:
    return source.rfind(mark, start, end)


@cfunc
@inline
def _starts(source: str, at: Py_ssize_t, word: str) -> bint:
    if at < 0 or at + len(word) > len(source):
        return False
    wanted: Py_UCS4
    for wanted in word:
        c: Py_UCS4 = source[at]
        if c != wanted and not ("A" <= c <= "Z" and ord(c) + 32 == ord(wanted)):
            return False
        at += 1
    return True


@cfunc
@inline
def _ends(source: str, end: Py_ssize_t, word: str) -> bint:
    return _starts(source, end - len(word), word)


@cfunc
@inline
def _after_blanks(source: str, at: Py_ssize_t) -> Py_ssize_t:
    while at < len(source) and source[at].isspace():
        at += 1
    return at


@cfunc
@inline
def _before_blanks(source: str, end: Py_ssize_t) -> Py_ssize_t:
    while end > 0 and source[end - 1].isspace():
        end -= 1
    return end


# The tokenizer


@cfunc
@inline
def _is_named(source: str, at: Py_ssize_t, name: str) -> bint:
    return _starts(source, at, name) and _character(source, at + len(name)) in " \t\n\f\r/>"


@cfunc
@inline
def _name_end(source: str, at: Py_ssize_t) -> Py_ssize_t:
    size: Py_ssize_t = len(source)
    while at < size and source[at] not in " \t\n\f\r/>":
        at += 1
    return at


@cfunc
def _attributes_end(source: str, at: Py_ssize_t) -> Py_ssize_t:
    """Where the tag's ">" is, if it has one."""
    size: Py_ssize_t = len(source)
    left: Py_ssize_t = _MAX_ATTRIBUTES
    while True:
        while at < size and source[at] in " \t\n\f\r/":
            at += 1
        if at == size or source[at] == ">" or not left:
            return at
        left -= 1
        at += 1
        while at < size and source[at] not in " \t\n\f\r/>=":
            at += 1
        while at < size and source[at] in " \t\n\f\r":
            at += 1
        if at < size and source[at] == "=":
            at += 1
            while at < size and source[at] in " \t\n\f\r":
                at += 1
            quote: Py_UCS4 = _character(source, at)
            closing: Py_ssize_t = _find(source, '"' if quote == '"' else "'", at + 1) if quote in "\"'" else size
            if closing < size:
                at = closing + 1
            else:
                while at < size and source[at] not in " \t\n\f\r>":
                    at += 1


@cfunc
@inline
def _tag_end(source: str, name_end: Py_ssize_t) -> Py_ssize_t:
    end: Py_ssize_t = _attributes_end(source, name_end)
    return end + 1 if _character(source, end) == ">" else end


@cfunc
def _end_tag(source: str, at: Py_ssize_t, name: str, other_name: str) -> Py_ssize_t:
    """Where the next end tag of either name starts."""
    while (at := _find(source, "<", at)) < len(source):
        if _character(source, at + 1) == "/" and (
            _is_named(source, at + 2, name) or _is_named(source, at + 2, other_name)
        ):
            break
        at += 1
    return at


@cfunc
def _comment_end(source: str, content: Py_ssize_t) -> Py_ssize_t:
    if _starts(source, content, ">") or _starts(source, content, "->"):
        return _find(source, ">", content) + 1
    at: Py_ssize_t = content
    while (at := _find(source, ">", at) + 1) <= len(source):
        if (at >= content + 3 and _ends(source, at, "-->")) or (at >= content + 4 and _ends(source, at, "--!>")):
            return at
    return len(source)


@cfunc
@inline
def _opens_markup(source: str, at: Py_ssize_t) -> bint:
    c: Py_UCS4 = _character(source, at + 1)
    return _is_letter(c) or c in "/!?"


@cfunc
@inline
def _next_markup(source: str, at: Py_ssize_t) -> Py_ssize_t:
    while (at := source.find("<", at)) >= 0:
        if _opens_markup(source, at):
            return at
        at += 1
    return len(source)


@cfunc
@inline
def _raw_text_name(source: str, at: Py_ssize_t) -> str:
    """Of the element that starts here, if its content is no HTML."""
    name: str
    # Most tags end at this test of the two letters that those names start with.
    if _character(source, at + 1) in "sStTxXpPiInN" and _character(source, at + 2) in "tTcCiIeEmMlLfFoO":
        for name in _RAW_TEXT:
            if _is_named(source, at + 1, name):
                return name
    return ""


@cfunc
def _markup_end(source: str, at: Py_ssize_t, raw_text_name: str) -> Py_ssize_t:
    """Of a tag, a comment or a declaration, or of a start tag and the raw text after it."""
    if raw_text_name:
        return _end_tag(source, _tag_end(source, at + 1 + len(raw_text_name)), raw_text_name, raw_text_name)
    first: Py_UCS4 = source[at + 1]
    if _is_letter(first) or (first == "/" and _is_letter(_character(source, at + 2))):
        return _tag_end(source, _name_end(source, at + 2))
    if _starts(source, at, "<!--"):
        return _comment_end(source, at + 4)
    return min(_find(source, ">", at) + 1, len(source))


@cfunc
def _is_block(source: str, at: Py_ssize_t) -> bint:
    at += 2 if source[at + 1] == "/" else 1
    return source[at : _name_end(source, at)].lower() in BLOCKS


# Styles


@cfunc
def _seems_hidden(source: str, start: Py_ssize_t, end: Py_ssize_t) -> bint:
    mark: str
    for mark in (":", "h", "H"):
        at: Py_ssize_t = start
        while (at := source.find(mark, at + 1, end)) >= 0:
            if _hides(source, at) if source[at] == ":" else _starts(source, at - 1, " hidden"):
                return True
    return False


@cfunc
def _hides(source: str, colon: Py_ssize_t) -> bint:
    value: Py_ssize_t = colon + 2 if _character(source, colon + 1) == " " else colon + 1
    first: Py_UCS4 = _character(source, value)
    second: Py_UCS4 = _character(source, value + 1)
    if first in "0123":
        if _ends(source, colon, "font-size"):
            return second not in "0123456789.erER"
        is_fraction: bint = second == "." and "1" <= _character(source, value + 2) <= "9"
        return first == "0" and not is_fraction and _ends(source, colon, "opacity")
    if _ends(source, colon, "color") and _character(source, colon - 6) in " ;\"'":
        if _starts(source, value, "#fff"):
            after: Py_UCS4 = _character(source, value + (7 if _starts(source, value, "#ffffff") else 4))
            return not (after.isalnum() or after == "_")
        return _starts(source, value, "transparent") or _starts(source, value, "white")
    return (_starts(source, value, "none") and _ends(source, colon, "display")) or (
        _starts(source, value, "hidden") and _ends(source, colon, "visibility")
    )


@cfunc
def _sets_apart(source: str, start: Py_ssize_t, end: Py_ssize_t) -> bint:
    """Whether a style makes an inline element part two words."""
    word: str
    colon: Py_ssize_t = start
    while (colon := source.find(":", colon + 1, end)) >= 0:
        name_end: Py_ssize_t = _before_blanks(source, colon)
        if _ends(source, name_end, "float") or (_has_length(source, colon + 1, end) and _is_spacing(source, name_end)):
            return True
        if _ends(source, name_end, "display"):
            value: Py_ssize_t = _after_blanks(source, colon + 1)
            for word in ("block", "inline-", "table", "flex", "grid"):
                if _starts(source, value, word):
                    return True
    return False


@cfunc
def _has_length(source: str, value: Py_ssize_t, end: Py_ssize_t) -> bint:
    at: Py_ssize_t
    for at in range(value, min(value + 31, end)):
        c: Py_UCS4 = source[at]
        if c in ";\"'>123456789":
            return "1" <= c <= "9"
    return False


@cfunc
def _is_spacing(source: str, name_end: Py_ssize_t) -> bint:
    """Such as margin or padding-left."""
    end: Py_ssize_t
    for end in range(name_end, name_end - 21, -1):
        c: Py_UCS4 = _character(source, end - 1)
        if not (_is_letter(c) or c == "-"):
            break
        if c in "nNgG" and (_ends(source, end, "margin") or _ends(source, end, "padding")):
            return True
    return False


@cfunc
def _display_follows(source: str, start: Py_ssize_t, opening: Py_UCS4, closing: Py_UCS4) -> bint:
    """Soon, and before either bracket."""
    at: Py_ssize_t
    for at in range(start, min(start + 201, len(source))):
        c: Py_UCS4 = source[at]
        if c in (opening, closing):
            break
        if c in "dD" and _starts(source, at, "display"):
            return True
    return False


def has_rule_for_code(source: str) -> bool:
    """Whether a style sheet may select style or script elements, or set how all elements are displayed."""
    mark: str
    for mark in (",", "{"):
        at: Py_ssize_t = -1
        while (at := source.find(mark, at + 1)) >= 0:
            end: Py_ssize_t = _before_blanks(source, at)
            last: Py_UCS4 = _character(source, end - 1)
            if last in "eEtT" and (_ends(source, end, "style") or _ends(source, end, "script")):
                before: Py_UCS4 = _character(source, end - (6 if last in "eE" else 7))
                if not (before.isalnum() or before in "_.#-"):
                    return True
            elif last == "*" and source[at] == "{" and _display_follows(source, at + 1, "{", "}"):
                return True
    return False


def generated_content(source: str) -> list[str]:
    """The strings of CSS's content property."""
    texts = []
    at: Py_ssize_t = -1
    while (at := source.find(":", at + 1)) >= 0:
        end: Py_ssize_t = _before_blanks(source, at)
        if _character(source, end - 1) in "tT" and _ends(source, end, "content"):
            value: Py_ssize_t = _after_blanks(source, at + 1)
            if _character(source, value) in "\"'":
                at = _find(source, source[value], value + 1)
                texts.append(source[value + 1 : at])
    return texts


# Text


def page_text(
    source: str, max_gaps: Py_ssize_t, without_tags: Callable[[str], str]
) -> tuple[list[str], list[int], bool, bool]:
    """The pieces of the text, the places among them of those that seem hidden, whether one of those lies within a
    word, and whether a tag was cut short. `without_tags` reads literal elements, and all that is past the limit."""
    size: Py_ssize_t = len(source)
    tags_left: Py_ssize_t = _MAX_TAGS_IN_GAP + _MEAN_TAGS_IN_GAP * max_gaps
    at: Py_ssize_t = _next_markup(source, 0)
    text: str = source[:at]
    pieces, hidden = [text], []
    hides_within_word: bint = False
    has_cut_tag: bint = False
    while at < size:
        gap: Py_ssize_t = at
        name: str = _raw_text_name(source, at)
        is_literal: bint = bool(name) and name in _LITERAL
        is_within_word: bint = not is_literal
        tags: Py_ssize_t = 0
        while True:
            tags += 1
            start: Py_ssize_t = at
            end: Py_ssize_t = _markup_end(source, at, name)
            at = end
            while at < size and source[at] in " \t\n\f\r" and not is_literal:
                at += 1
            is_within_word = is_within_word and at == end and not _is_block(source, start)
            if is_literal or tags == _MAX_TAGS_IN_GAP or _character(source, at) != "<" or not _opens_markup(source, at):
                break
            name = _raw_text_name(source, at)
            if name and name in _LITERAL:
                break
        gap_end: Py_ssize_t = at
        is_within_word = is_within_word and not _sets_apart(source, gap, gap_end)
        follows_letter: bint = _character(text, len(text) - 1).isalnum()

        max_gaps -= 1
        tags_left -= tags
        if max_gaps > 0 and tags_left > 0:
            at = _next_markup(source, at)
            text = source[gap_end:at]
        else:
            at = size
            text = without_tags(source[gap_end:])
        if not is_within_word:
            pieces.append(" ")
        if is_literal:
            text = f"{without_tags(source[gap:end].partition('>')[2])} {text}"
        elif text:
            last_tag: Py_ssize_t = _find_last(source, "<", gap, gap_end)
            has_cut_tag |= _find_last(source, ">", last_tag, gap_end) < 0
            if _seems_hidden(source, last_tag, gap_end):
                hidden.append(len(pieces))
                hides_within_word |= is_within_word and follows_letter and text[0].isalnum()
        pieces.append(text)
    return pieces, hidden, hides_within_word, has_cut_tag


def first_tags(source: str, count: Py_ssize_t) -> dict[str, bool]:
    """The first distinct start tags, without their "<" and ">"."""
    tags: dict[str, bool] = {}
    left: Py_ssize_t = _MAX_SEARCHED_TAGS
    at: Py_ssize_t = 0
    while left and len(tags) < count and (at := _next_markup(source, at)) < len(source):
        name: str = _raw_text_name(source, at)
        if name and name in _LITERAL:
            at += 1
            continue
        end: Py_ssize_t = _markup_end(source, at, name)
        if _is_letter(source[at + 1]) and not (_starts(source, at, "<style") or _starts(source, at, "<script")):
            tags[source[at + 1 : end - 1 if source[end - 1] == ">" else end]] = True
        left -= 1
        at = end
    return tags


def label(tag: str) -> str | None:
    """What stands on a button, or in the place of an image that is not loaded."""
    name: str
    at: Py_ssize_t = -1
    while (at := tag.find("=", at + 1)) >= 0:
        end: Py_ssize_t = _before_blanks(tag, at)
        for name in ("alt", "value", "placeholder"):
            if end > len(name) and _ends(tag, end, name) and tag[end - len(name) - 1].isspace():
                at = end = _after_blanks(tag, at + 1)
                if _character(tag, at) in "\"'":
                    return tag[at : _find(tag, tag[at], at + 1)].lstrip("\"'")
                while end < len(tag) and tag[end] != ">" and not tag[end].isspace():
                    end += 1
                return tag[at:end]
    return None


def links_to(text: str, domains: tuple[str, ...]) -> bool:
    """Whether the host of any link ends with one of the domains."""
    size: Py_ssize_t = len(text)
    at: Py_ssize_t = -1
    while (at := text.find(":", at + 1)) >= 0:
        if _starts(text, at, "://"):
            end: Py_ssize_t = at + 3
            while end < size and text[end] not in ":/? ":
                end += 1
            if text.endswith(domains, at, end):
                return True
    return False


@cython.final
@cython.cclass
class Survey:
    """Takes every "<" for the start of a tag, since readers differ on what is a comment, code or a value."""

    # Distinct start tags of links, images and inputs.
    links: dict[str, bool] = cython.declare(dict, visibility="readonly")
    # The content of elements in which browsers show tags as text.
    verbatim: list[str] = cython.declare(list, visibility="readonly")
    # Sentences in the comments that only Outlook shows.
    for_outlook: list[str] = cython.declare(list, visibility="readonly")
    # Where styles, scripts and CDATA sections lie.
    code: list[slice] = cython.declare(list, visibility="readonly")
    # Browsers show what looks like code or a comment in SVG and MathML, and wherever a style asks for it.
    may_show_code = cython.declare(bint, visibility="readonly")
    # The tokenizer does not follow a comment that hides a script's end tag (HTML 13.2.5.20).
    has_nested_script = cython.declare(bint, visibility="readonly")

    _source: str
    _links_left: Py_ssize_t
    # Of each kind, the next one starts after the last.
    _link_end: Py_ssize_t
    _verbatim_end: Py_ssize_t
    _outlook_end: Py_ssize_t
    _code_end: Py_ssize_t
    _script_comment_end: Py_ssize_t

    def __init__(self, source: str) -> None:
        self.links, self.verbatim, self.for_outlook, self.code = {}, [], [], []
        self.may_show_code = self.has_nested_script = False
        self._source, self._links_left = source, _MAX_SEARCHED_TAGS
        self._link_end = self._verbatim_end = self._outlook_end = self._code_end = self._script_comment_end = 0
        last: Py_ssize_t = len(source) - 1
        previous: Py_ssize_t = -1
        at: Py_ssize_t
        while (at := source.find("<", previous + 1)) >= 0:
            if at < self._outlook_end:
                self._note_sentence(previous, at)
            previous = at
            first: Py_UCS4 = source[at + 1] if at < last else " "
            if first in "aAiI":
                self._note_link(at)
            elif first in "sSmM":
                self._note_code(at)
            elif first in "xXtTpP":
                self._note_verbatim(at)
            elif first == "!":
                self._note_declaration(at)

    @cfunc
    def _note_link(self, at: Py_ssize_t) -> None:
        name: str
        if self._links_left and at >= self._link_end:
            for name in ("a", "img", "area", "input"):
                if _is_named(self._source, at + 1, name):
                    self._link_end = _attributes_end(self._source, at + 1 + len(name))
                    self._links_left -= 1
                    self.links[self._source[at + 1 : self._link_end]] = True
                    break

    @cfunc
    def _note_code(self, at: Py_ssize_t) -> None:
        source: str = self._source
        if _starts(source, at, "<svg") or _starts(source, at, "<math") or _starts(source, at, "<select"):
            self.may_show_code = True
        elif _starts(source, at, "<style"):
            self.may_show_code |= _display_follows(source, at + 6, "<", ">")
        elif _starts(source, at, "<script"):
            self.may_show_code |= _display_follows(source, at + 7, "<", ">")
            self.has_nested_script |= at < self._script_comment_end
            following: Py_ssize_t = _find(source, "<", at + 1)
            if _starts(source, following, "<!--") and source.find(">", at, following) >= 0:
                self._script_comment_end = following + 2005
        if at >= self._code_end and (name := _raw_text_name(source, at)):
            self._code_end = _markup_end(source, at, name)
            self.code.append(slice(at, self._code_end))

    @cfunc
    def _note_verbatim(self, at: Py_ssize_t) -> None:
        source: str = self._source
        name: str = _raw_text_name(source, at)
        if name and at >= self._verbatim_end and name in ("xmp", "textarea", "plaintext"):
            self._verbatim_end = len(source) if name == "plaintext" else _end_tag(source, at, "xmp", "textarea")
            self.verbatim.append(source[at + 1 + len(name) : self._verbatim_end])

    @cfunc
    def _note_declaration(self, at: Py_ssize_t) -> None:
        source: str = self._source
        if at >= self._outlook_end and _starts(source, at, "<!--[if"):
            self._outlook_end = _find(source, "-->", at + 7)
        elif at >= self._code_end and _starts(source, at, "<![cdata"):
            self._code_end = _find(source, "]]>", at) + 3
            self.code.append(slice(at, self._code_end))

    @cfunc
    def _note_sentence(self, previous: Py_ssize_t, end: Py_ssize_t) -> None:
        source: str = self._source
        tag_end: Py_ssize_t = _find_last(source, ">", previous, end)
        if tag_end >= 0 and end - (start := _after_blanks(source, tag_end + 1)) >= 8:
            sentence: str = source[start:end]
            if "{" not in sentence and "}" not in sentence:
                self.for_outlook.append(sentence)
