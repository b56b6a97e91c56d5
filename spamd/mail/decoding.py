"""Undoes transfer encodings, charsets and encoded words. Damage costs the damaged characters and never raises."""

import binascii
import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import chardetng_py
import webencodings

DETECTION_SAMPLE_BYTES = 1024
# Stray paddings and broken soft line breaks that are mended in one part.
MAX_REPAIRS = 2000
MAX_FLOWED_LINES = 50_000

_ESCAPE = 0x1B
# Mail programs give this label to any text.
_NO_LABELS = (b"", b"us-ascii")
# Mail readers know these, and browsers refuse them.
_MAIL_ONLY_CHARSETS = {b"utf-7": "utf-7", b"iso-2022-kr": "iso2022_kr", b"hz-gb-2312": "hz"}
_UTF_7_ALIASES = (b"unicode-1-1-utf-7", b"unicode-2-0-utf-7", b"x-unicode-2-0-utf-7", b"csunicode11utf7", b"utf7")
_ISO_2022_JP_LABELS = (b"iso-2022-jp", b"csiso2022jp", b"cp5022")
_JAPANESE_SHIFT = re.compile(rb"(\x1b(?:\$\(?[@BDOPQ]|\([BHIJ])|[\x0e\x0f])")
_HIGH_BIT = bytes(byte | 0x80 if 0x20 < byte < 0x7F else byte for byte in range(256))
_MAX_SHIFTS = 100_000
# HTML 13.2.3.2 looks in the first 1,024 bytes. Browsers obey a later one too.
_MARKUP_CHARSET = re.compile(
    rb"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*+=["'\s]*+([\w.:-]++)""", re.IGNORECASE
)
_MARKUP_CHARSET_BYTES = 4096
_NOT_BASE64 = bytes(set(range(256)) - set(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="))
_SOFT_BREAK_WITH_PADDING = re.compile(rb"=[ \t]++\n")
# A far quicker search, which finds the end of each of those and of few other lines.
_PADDED_LINE_END = re.compile(rb"\n(?<=[= \t][ \t]\n)")
_MAX_LABEL_BYTES = 64
_NOT_ASCII = re.compile(rb"[\x1b\x80-\xff]")
_ENCODED_WORD = re.compile(rb"=\?([^?\s]{1,64}+)\?([bBqQ])\?([^?\n]*+)\?=")

_web_encoding = lru_cache(maxsize=64)(webencodings.lookup)


def decode_transfer(data: bytes, encoding: bytes) -> bytes:
    """`data` has LF line ends, unless it is base64."""
    if encoding == b"base64":
        return _decode_base64(data)
    if encoding == b"quoted-printable":
        if _PADDED_LINE_END.search(data):  # RFC 2045 6.7: transports may add white space after a soft line break
            data = _SOFT_BREAK_WITH_PADDING.sub(b"=\n", data, MAX_REPAIRS)
        return binascii.a2b_qp(data)
    return data


def _decode_base64(data: bytes) -> bytes:
    # Mail readers go on after padding, where binascii stops.
    runs = data.split(b"=", MAX_REPAIRS)
    if len(runs) > MAX_REPAIRS:  # past the limit, padding decodes as NUL
        runs[-1] = runs[-1].translate(None, _NOT_BASE64).lstrip(b"=").replace(b"=", b"A")
    return b"".join(filter(None, map(_decode_base64_run, runs)))


def _decode_base64_run(run: bytes) -> bytes:
    try:
        return binascii.a2b_base64(run + b"==")
    except binascii.Error:  # mail readers drop a lone last digit
        return binascii.a2b_base64(run.translate(None, _NOT_BASE64)[:-1])


def decode_text(data: bytes, charset: bytes = b"") -> str:
    """As labelled, but for the ways in which mail programs are known to depart from the label."""
    charset = charset.lower()
    if charset in _UTF_7_ALIASES:
        return decode_as_labelled(data, b"utf-7")
    if _ESCAPE in data and (
        charset.startswith(_ISO_2022_JP_LABELS) or (not _is_known(charset) and _detect(data).lower() == "iso-2022-jp")
    ):
        return _decode_iso_2022_jp(data)
    if charset not in _NO_LABELS and _encoding_name(charset).startswith(("iso-8859-", "windows-125")):
        with suppress(UnicodeDecodeError):  # text in such a charset is next to never valid UTF-8, unless it is ASCII
            return data.decode().removeprefix("\ufeff")
    return decode_as_labelled(data, charset)


def markup_charset(data: bytes, charset: bytes) -> bytes:
    """The part's own label, or failing that the one that its HTML or XML declares."""
    declared = None if _is_known(charset.lower()) else _MARKUP_CHARSET.search(data, 0, _MARKUP_CHARSET_BYTES)
    # What could be read as ASCII is not UTF-16.
    return declared[1] if declared and not _encoding_name(declared[1]).startswith("utf-16") else charset


def _encoding_name(charset: bytes) -> str:
    return _web_name(charset.strip(b"\t\n\f\r ")[:_MAX_LABEL_BYTES])


@lru_cache(maxsize=256)
def _web_name(label: bytes) -> str:
    encoding = webencodings.lookup(label.decode("latin-1"))
    return encoding.name if encoding else ""


def _is_known(charset: bytes) -> bool:
    if charset in _NO_LABELS:
        return False
    return charset in _MAIL_ONLY_CHARSETS or charset in _UTF_7_ALIASES or bool(_encoding_name(charset))


def _decode_iso_2022_jp(data: bytes) -> str:
    """With NEC's characters and half-width kana, as Windows writes it. No one codec of Python's reads both."""
    first, *rest = _JAPANESE_SHIFT.split(data, _MAX_SHIFTS)
    pieces = [first.decode("cp932", "replace")]
    for shift, run in zip(rest[::2], rest[1::2], strict=True):
        if shift.endswith((b"D", b"P")):
            pieces.append((shift + run).decode("iso2022_jp_ext" if shift.endswith(b"D") else "iso2022_jp_3", "replace"))
        elif b"$" in shift:
            pieces.append(run.translate(_HIGH_BIT).decode("euc_jis_2004", "replace"))
        else:
            pieces.append(
                (run.translate(_HIGH_BIT) if shift in (b"\x1b(I", b"\x0e") else run).decode("cp932", "replace")
            )
    return "".join(pieces)


def decode_as_labelled(data: bytes, charset: bytes) -> str:
    """Reads the label as browsers do, and has chardetng name a missing one. Stored keys depend on exactly this."""
    charset = charset.lower()
    if codec := _MAIL_ONLY_CHARSETS.get(charset):
        return data.decode(codec, "replace").encode(errors="replace").decode()  # UTF-7 can spell lone surrogates
    name = "" if charset in _NO_LABELS else _encoding_name(charset)
    if name in ("", "replacement"):
        if data.isascii() and _ESCAPE not in data:
            return data.decode()
        name = _detect(data)
    text: str = webencodings.decode(data, _web_encoding(name))[0]
    return text


def _detect(data: bytes) -> str:
    first = _NOT_ASCII.search(data)
    start = max(0, first.start() - 16) if first else 0
    sample = data[start : start + DETECTION_SAMPLE_BYTES]
    with suppress(UnicodeDecodeError):  # chardetng says the same, after it has scored every other encoding
        if not codecs.utf_8_decode(sample)[0].isascii():
            return "utf-8"
    detector = chardetng_py.EncodingDetector()
    detector.feed(sample, last=False)
    # The binding gives Thai its Python name, and every other encoding its web label.
    return str(detector.guess(tld=None, allow_utf8=True)).replace("cp874", "windows-874")


def decode_words(value: bytes, decode: Callable[[bytes, bytes], str] = decode_text) -> str:
    """Decodes a header value (RFC 2047). Neighbouring words are joined first: senders split characters."""
    value = value.replace(b"\n", b"").strip()
    if not _ENCODED_WORD.search(value):
        return decode(value, b"")
    runs: list[tuple[bytes, list[bytes]]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        if (between := value[position : word.start()]).strip():
            runs.append((b"", [between]))
        charset = word[1].lower().partition(b"*")[0]  # RFC 2231 5 appends a language
        if not runs or runs[-1][0] != charset:
            runs.append((charset, []))
        runs[-1][1].append(_decode_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True))
        position = word.end()
    runs.append((b"", [value[position:]]))
    return "".join(decode(b"".join(pieces), charset) for charset, pieces in runs)


def without(text: str, character: str) -> str:
    """To find none, `in` is twenty times as quick as `replace`."""
    return text.replace(character, "") if character in text else text


def unflow(text: str, deletes_spaces: bool) -> str:
    """Joins the lines of each paragraph of format=flowed text (RFC 3676 4.1)."""
    if " \n" not in text:
        return text
    pieces: list[str] = []
    flowing_depth = None
    for line in text.split("\n", MAX_FLOWED_LINES):
        depth = len(line) - len(line.lstrip(">"))
        words = line[depth:].removeprefix(" ")
        if depth != flowing_depth or words == "-- ":
            pieces.append("\n" + (line[: len(line) - len(words)] if depth else ""))
        flowing_depth = depth if words.endswith(" ") and words != "-- " else None
        pieces.append(words[:-1] if deletes_spaces and flowing_depth is not None else words)
    return "".join(pieces)[1:]
