"""Folds text so that spellings which look the same to a reader give the same tokens."""

import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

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
_UNKNOWN, _DROPPED = 0, "\x01"


def fold(text: str) -> str:
    """Drops invisible characters and accents, and turns look-alikes into ASCII. Only ASCII keeps its case."""
    if text.isascii():
        return text
    points = np.frombuffer(text.encode("utf-32-le", "replace"), "<u4")
    folded = _folds().take(points)
    if not folded.all():
        for point in set(points[folded == _UNKNOWN].tolist()):
            _folds()[point] = ord(_fold_character(chr(point)))
        folded = _folds().take(points)
    return str(folded[folded != ord(_DROPPED)].tobytes(), "utf-32-le")


@cache
def _folds() -> NDArray[np.uint32]:
    """By code point, and filled in as characters are met: working out all of them would take a second."""
    folds = np.zeros(0x110000, "<u4")
    folds[:128] = ord(" "), *range(1, 128)
    folds[0x20000:] = 0xFFFD  # rare Han and private use, too many to look at one by one
    folds[0xE0000:0xE1000] = ord(_DROPPED)  # tags and variation selectors
    for script in _SCRIPTS_WITHOUT_FOLDS:
        folds[script.start : script.stop] = np.arange(script.start, script.stop)
    return folds


def _fold_character(character: str) -> str:
    if character.isspace() or character in _BLANK_LETTERS:
        return " "
    if unicodedata.category(character) in ("Cf", "Cc", "Mn", "Me"):
        return _DROPPED
    base, *rest = list(unicodedata.normalize("NFKD", character))
    if not all(map(unicodedata.combining, rest)):
        return character
    lower = base.lower()[0]
    latin = _LATIN.get(base) or _LATIN.get(lower, lower)
    return latin.upper() if base != lower and latin.isascii() else latin
