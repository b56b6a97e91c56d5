"""Folds text so that spellings which look the same to a reader give the same tokens."""

import unicodedata
from functools import cache

import numpy as np

from spamd.loops import tokens

# Cyrillic, Greek, Armenian and phonetic letters, by the Latin letter that they or their capitals pass for.
_LOOK_ALIKES = {
    "a": "аαɑᴀ", "b": "вβьʙ", "c": "сϲςᴄ", "d": "ԁᴅđ", "e": "еεᴇ", "f": "ꜰ", "g": "ɡɢց", "h": "нһʜհΗ", "i": "іιıɪӏ",
    "j": "јϳᴊ", "k": "кκᴋ", "l": "ʟł", "m": "мᴍΜ", "n": "ηɴոΝ", "o": "оοօᴏø", "p": "рρᴘ", "q": "ԛ", "r": "ʀ", "s": "ѕꜱ",
    "t": "тτᴛ", "u": "υᴜս", "v": "νѵᴠ", "w": "ԝѡωᴡ", "x": "хχ", "y": "уүγʏΥ", "z": "ζᴢ", "'": "‘’", '"': "“”",
}  # fmt: skip
_LATIN = {alike: letter for letter, alikes in _LOOK_ALIKES.items() for alike in alikes}
_BLANK_LETTERS = "\u115f\u1160\u2800\u3164\uffa0"
# Indic scripts and Thai need their marks, and kana, Han and Hangul their composed forms.
_SCRIPTS_WITHOUT_FOLDS = range(0x900, 0x10A0), range(0x3041, 0x3100), range(0x3400, 0xA000), range(0xAC00, 0xD7A4)


def fold(text: str) -> str:
    """Drops invisible characters and accents, and turns look-alikes into ASCII. Only ASCII keeps its case."""
    return text if text.isascii() else fold_to_bytes(text).decode()


def fold_to_bytes(text: str) -> bytes:
    return text.encode() if text.isascii() else tokens.fold(text, _folds(), _fold_point)


@cache
def _folds() -> memoryview:
    """By code point, and filled in as characters are met: working out all of them would take a second."""
    folds = np.zeros(0x110000, np.uint32)
    folds[:128] = ord(" "), *range(1, 128)
    folds[0xD800:0xE000] = ord("?")  # UTF-8 has no surrogates
    for script in _SCRIPTS_WITHOUT_FOLDS:
        folds[script.start : script.stop] = np.arange(script.start, script.stop)
    return folds.data


def _fold_point(point: int) -> int:
    if point < 0x20000:
        return ord(_fold_character(chr(point)))
    # Tags and variation selectors; and then rare Han and private use, too many to look at one by one.
    return tokens.DROPPED if 0xE0000 <= point < 0xE1000 else 0xFFFD


def _fold_character(character: str) -> str:
    if character.isspace() or character in _BLANK_LETTERS:
        return " "
    if unicodedata.category(character) in ("Cf", "Cc", "Mn", "Me"):
        return chr(tokens.DROPPED)
    base, *rest = list(unicodedata.normalize("NFKD", character))
    if not all(map(unicodedata.combining, rest)):
        return character
    lower = base.lower()[0]
    latin = _LATIN.get(base) or _LATIN.get(lower, lower)
    return latin.upper() if base != lower and latin.isascii() else latin
