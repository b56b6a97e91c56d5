"""Goes through a text letter by letter for the detectors: known words, links, disguises and gibberish."""

from collections.abc import Iterable

import cython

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


@cython.final
@cython.cclass
class WordFinder:
    """Finds the words that start with one of some stems. A stem is a word's first letters, or all of a short one."""

    _stems: frozenset[bytes]
    _stem_length: cython.Py_ssize_t
    # Marks the hashes of the stems, so that few words need to be looked up.
    _marks: bytearray

    def __init__(self, stems: Iterable[bytes], stem_length: cython.Py_ssize_t) -> None:
        self._stems, self._stem_length, self._marks = frozenset(stems), stem_length, bytearray(0x8000)
        stem: bytes
        for stem in self._stems:
            hashed: cython.uint = 0
            at: cython.Py_ssize_t
            for at in range(len(stem)):
                hashed += _hashed(stem[at], at + 1)
            self._marks[hashed & 0x7FFF] = 1

    def find(self, text: bytes) -> tuple[set[bytes], bytes]:
        """Those words, and all words with a space after each. A word is a run of ASCII letters, put in lower case."""
        found: set[bytes] = set()
        words = bytearray(len(text) + 1)
        marks, stem_length = self._marks, self._stem_length
        size: cython.Py_ssize_t = 0
        # Of the word so far.
        length: cython.Py_ssize_t = 0
        hashed: cython.uint = 0
        byte: cython.uchar
        for byte in text + b" ":
            letter: cython.uchar = byte | 0x20
            is_letter: cython.int = (letter - ord("a")) & 0xFF < 26
            if marks[hashed] > is_letter and length:
                word = bytes(words[size - length : size])
                if word[:stem_length] in self._stems:
                    found.add(word)
            words[size] = ord(" ") + is_letter * (letter - ord(" "))
            size += is_letter | (length > 0)
            length = (length + 1) * is_letter
            hashed = (hashed + (length <= stem_length) * _hashed(letter, length)) * is_letter & 0x7FFF
        return found, bytes(words[:size])


@cython.cfunc
@cython.inline
def _hashed(letter: cython.uchar, place: cython.Py_ssize_t) -> cython.uint:
    """What a letter adds to the hash of its word."""
    mixed: cython.uint = letter + 251 * (place & 0xFF)
    return (mixed * mixed & 0x7FFF) * mixed >> 7 & 0x7FFF


def count_disguises(text: str) -> cython.Py_ssize_t:
    """Invisible characters and foreign twins within Latin words, and runs of three mathematical letters."""
    count: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t = 0
    while at < len(text):
        length: cython.Py_ssize_t = _disguise_length(text, at) if ord(text[at]) > 0xFF else 0
        count += length > 0
        at += max(length, 1)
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
