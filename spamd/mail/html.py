"""Finds the text of an HTML page, in linear time.

It does not work out what a browser would hide: that cannot be finished, and each mistake hides a whole pitch or lets
padding in. All text that any reader might show is kept, and scoring by stretches deals with padding.

An HTML5 tree builder would be simpler, but nested tags, many attributes and unclosed formatting each make it
quadratic, and mail is hostile input. The tests compare this scanner with one, and with Chromium.
"""

import re

from msgspec import Struct

from spamd.loops.html import BLOCKS, Survey, first_tags, generated_content, has_rule_for_code, label, page_text
from spamd.mail.decoding import without
from spamd.mail.references import unescaped

# Past this many runs of tags, or four times as many tags, the rest is read as plain tags and text.
MAX_TAGS = 10_000
# So many distinct start tags are noted, and after them only links and images, up to the second number.
NOTED_TAGS, NOTED_LINKS = 20, 35

# Hidden text below this share of the page, such as a preview line, cannot drown the rest.
_HARMLESS_SHARE = 0.3

_PLAIN_TAG = re.compile(r"<(?:/?[a-zA-Z][^<>]*+|!--[^<>]{0,20}--)>")
_PLAIN_BLOCK_TAG = re.compile(rf"</?(?ai:{'|'.join(sorted(BLOCKS))})(?![^ \t\n\f\r/>])[^<>]*+>")


class Page(Struct, frozen=True):
    shown: str
    # The text once more, without what seems hidden, if that is much or lies within a word.
    # So hidden text cannot count for a message.
    hidden: str
    # The first distinct start tags, without their "<" and ">".
    tags: list[str]


def read_html(source: str, max_tags: int = MAX_TAGS) -> Page:
    pieces, hidden, hides_within_word, has_cut_tag = page_text(source, max_tags, _without_tags)
    text = rest = "".join(pieces)
    if hidden:
        for place in hidden:
            pieces[place] = ""
        rest = "".join(pieces)
    hides_much = len(rest) < (1 - _HARMLESS_SHARE) * len(text)
    survey = Survey(source)
    labels = [found for tag in survey.links if tag[0] in "iI" and (found := label(tag)) is not None]
    shown = " ".join([text, *labels, *map(str.lower, _text_in_code(source, survey, has_cut_tag))])
    return Page(
        _characters(shown).strip(),
        _characters(rest) if hides_much or hides_within_word else "",
        list(first_tags(source, NOTED_TAGS) | survey.links)[:NOTED_LINKS],
    )


def _characters(text: str) -> str:
    return without(unescaped(text), "\0")  # browsers drop NUL


def _without_tags(source: str) -> str:
    """Quick, and blind to quotes, code and all but the shortest comments. So it keeps too much, never too little."""
    return _PLAIN_TAG.sub("", _PLAIN_BLOCK_TAG.sub(" ", source))


def _text_in_code(source: str, survey: Survey, has_cut_tag: bool) -> list[str]:
    texts = [*generated_content(source), *survey.verbatim, *survey.for_outlook]
    if has_cut_tag or survey.has_nested_script:
        texts.append(source)  # what seems to be a comment or a tag may be text
    elif survey.code and (survey.may_show_code or has_rule_for_code(source)):
        texts += [_without_tags(source[element]) for element in survey.code]
    return texts
