"""Goes through a text letter by letter for the detectors: known words, links, hiding, disguises and gibberish."""

import re
from collections.abc import Iterable

import cython

STEM_LETTERS = 7

_HIDING_STYLES = (
    ("display", re.compile("none")),
    ("font-size", re.compile("[01](?:px|pt|;)")),
    ("opacity", re.compile('0[;"]')),
    ("left", re.compile(r"-\d{4}")),
    ("height", re.compile("0(?:px)?;")),
)
_CONSONANTS = bytes([byte in b"bcdfghjklmnpqrstvwxzBCDFGHJKLMNPQRSTVWXZ" for byte in range(128)])


def squeezed(text: str, most: cython.Py_ssize_t) -> str:
    """The first `most` characters, once each run of white space is one space and those at the ends are gone."""
    # A piece is as many words as have single spaces between them.
    pieces: list[str] = []
    room: cython.Py_ssize_t = most
    start: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t = 0
    after_space: cython.int = 1
    character: cython.Py_UCS4
    for character in text:
        # In arithmetic, since a branch at each word would be mispredicted.
        is_space: cython.int = character.isspace()
        if is_space * (after_space + (character != " ")):
            if start < at - after_space:
                pieces.append(text[start : at - after_space])
                room -= at - after_space - start + 1
            start = at + 1
        elif at - start > room:
            break
        after_space = is_space
        at += 1
    if start < at - after_space:
        pieces.append(text[start : at - after_space])
    return " ".join(pieces)[:most]


def url_end(text: str, at: cython.Py_ssize_t, limit: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """At the first white space, quote or angle bracket."""
    limit = min(limit, len(text))
    while at < limit:
        character: cython.Py_UCS4 = text[at]
        if character.isspace() or character in "\"'<>":  # type: ignore
            break
        at += 1
    return at


def hiding_styles(page: str) -> list[int]:
    """The end of each declaration that keeps an element from being seen."""
    ends: list[int] = []
    colon: cython.Py_ssize_t = page.find(":")
    while 0 <= colon < len(page) - 2:
        start: cython.Py_ssize_t = colon + 1 + (page[colon + 1] == " ")
        if page[start] in "n01-" and page[colon - 1] in "yet":
            name: str
            for name, values in _HIDING_STYLES:
                if page.endswith(name, 0, colon) and (value := values.match(page, start)):
                    ends.append(value.end())
        colon = page.find(":", colon + 1)
    return ends


@cython.final
@cython.cclass
class WordFinder:
    """Finds the words that start with one of some stems. A word is a run of ASCII letters, in either case."""

    _stems: frozenset[bytes]
    # Marks the hashes of the stems, so that few words need to be looked up.
    _marks: bytes

    def __init__(self, stems: Iterable[bytes]) -> None:
        """A stem is the first STEM_LETTERS of a word, or all of a shorter one, in lower case."""
        self._stems, marks = frozenset(stems), bytearray(0x8000)
        stem: bytes
        for stem in self._stems:
            code: cython.ulonglong = 0
            at: cython.Py_ssize_t
            for at in range(len(stem)):
                code = _with_letter(code, stem[at], at)
            marks[_hashed(code)] = 1
        self._marks = bytes(marks)

    def find(self, text: bytes) -> tuple[set[bytes], int]:
        """Those words in lower case, and the number of all words."""
        found: set[bytes] = set()
        marks: bytes = self._marks
        count: cython.Py_ssize_t = 0
        # Of the word so far.
        length: cython.Py_ssize_t = 0
        code: cython.ulonglong = 0
        at: cython.Py_ssize_t
        byte: cython.uchar
        for at, byte in enumerate(text + b" "):
            is_letter: cython.int = ((byte | 0x20) - ord("a")) & 0xFF < 26
            if marks[_hashed(code)] > is_letter:
                word = text[at - length : at].lower()
                if word[:STEM_LETTERS] in self._stems:
                    found.add(word)
            code = _with_letter(code, byte, length) * is_letter
            length = (length + 1) * is_letter
            count += length == 1
        return found, count


@cython.cfunc
@cython.inline
def _with_letter(code: cython.ulonglong, letter: cython.ulonglong, place: cython.Py_ssize_t) -> cython.ulonglong:
    """Five bits for each of the STEM_LETTERS."""
    return code | (letter & 31) * (place < 7) << 5 * (place & 7)


@cython.cfunc
@cython.inline
def _hashed(code: cython.ulonglong) -> cython.Py_ssize_t:
    """15 bits, of a code of up to 35."""
    return code * 0x13C6EF37 >> 27 & 0x7FFF


def count_disguises(text: str) -> cython.Py_ssize_t:
    """Invisible characters and foreign twins within Latin words, and runs of three mathematical letters."""
    count: cython.Py_ssize_t = 0
    end: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t
    character: cython.Py_UCS4
    for at, character in enumerate(text):
        if ord(character) > 0xFF and at >= end:
            end = at + _disguise_length(text, at)
            count += end > at
    return count


@cython.cfunc
def _disguise_length(text: str, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """With the letters after it that show it to be one. 0 if there is none here."""
    character: cython.Py_UCS4 = text[at]
    if _is_invisible(character):
        length: cython.Py_ssize_t = 2 if at + 1 < len(text) and _is_invisible(text[at + 1]) else 1
        return length + 1 if _is_latin(text, at - 1) and _is_latin(text, at + length) else 0
    # Cyrillic and Greek letters that have a Latin twin, and phonetic ones that no alphabet in daily use has.
    if character in "аеорсухіјѕАВЕКМНОРСТХοΑΒΕΗΙΚΜΝΟΡΤΧɑɡ":  # type: ignore[operator]
        if _is_latin(text, at - 1) and _is_latin(text, at + 1):
            return 2
        if _is_latin(text, at - 1) and _is_latin(text, at - 2):
            return 1
        return 4 if _is_latin(text, at + 1) and _is_latin(text, at + 2) and _is_latin(text, at + 3) else 0
    return 3 if _is_mathematical(text, at) and _is_mathematical(text, at + 1) and _is_mathematical(text, at + 2) else 0


@cython.cfunc
def _is_invisible(character: cython.Py_UCS4) -> cython.bint:
    return character in "\u200b\u200c\u200d\u2060\u2061\u2062\u2063\u2064\ufeff\u034f"  # type: ignore[operator]


@cython.cfunc
def _is_latin(text: str, at: cython.Py_ssize_t) -> cython.bint:
    return 0 <= at < len(text) and ord("a") <= ord(text[at]) | 0x20 <= ord("z")


@cython.cfunc
def _is_mathematical(text: str, at: cython.Py_ssize_t) -> cython.bint:
    return at < len(text) and 0x1D400 <= ord(text[at]) <= 0x1D7FF


def count_consonant_runs(text: str, least: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Of at least so many Latin consonants."""
    consonants: bytes = _CONSONANTS
    count: cython.Py_ssize_t = 0
    run: cython.Py_ssize_t = 0
    character: cython.Py_UCS4
    for character in text:
        run = (run + 1) * consonants[min(ord(character), 127)]
        count += run == least
    return count


def count_pairs(text: str, marks: bytes) -> cython.Py_ssize_t:
    """Of neighbouring ASCII characters, those that are marked at 128 times the first plus the second."""
    count: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t
    for at in range(1, len(text)):
        first: cython.Py_ssize_t = ord(text[at - 1])
        second: cython.Py_ssize_t = ord(text[at])
        count += first < 128 and second < 128 and marks[128 * first + second] != 0
    return count
