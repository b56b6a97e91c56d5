"""Undoes transfer encodings, charsets and encoded words. Damage costs the damaged characters and never raises."""

import binascii
import re

import chardetng_py
import webencodings

DETECTION_SAMPLE_BYTES = 1024
# Stray paddings and broken soft line breaks that are mended in one part.
MAX_REPAIRS = 2000

# Mail readers know these, and browsers refuse them.
_MAIL_ONLY_CHARSETS = {b"utf-7": "utf-7", b"iso-2022-kr": "iso2022_kr", b"hz-gb-2312": "hz"}
_NOT_BASE64 = bytes(set(range(256)) - set(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="))
_SOFT_BREAK_WITH_PADDING = re.compile(rb"=[ \t]++\n")
_NOT_ASCII = re.compile(rb"[\x1b\x80-\xff]")
_ENCODED_WORD = re.compile(rb"=\?([^?\s]{1,64}+)\?([bBqQ])\?([^?\n]*+)\?=")


def decode_transfer(data: bytes, encoding: bytes) -> bytes:
    """`data` has LF line ends."""
    if encoding == b"base64":
        return _decode_base64(data)
    if encoding == b"quoted-printable":
        # RFC 2045 6.7: transports may add white space after a soft line break.
        return binascii.a2b_qp(_SOFT_BREAK_WITH_PADDING.sub(b"=\n", data, MAX_REPAIRS))
    return data


def _decode_base64(data: bytes) -> bytes:
    # Mail readers go on after padding, where binascii stops, and drop a lone last digit, where it raises.
    runs = data.translate(None, _NOT_BASE64).split(b"=", MAX_REPAIRS)
    runs[-1] = runs[-1].lstrip(b"=").replace(b"=", b"A")  # past the limit, padding decodes as NUL
    return b"".join(binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs)


def decode_text(data: bytes, charset: bytes = b"") -> str:
    """Reads the label as browsers do, and has chardetng name a missing one."""
    if codec := _MAIL_ONLY_CHARSETS.get(charset.lower()):
        return data.decode(codec, "replace").encode(errors="replace").decode()  # UTF-7 can spell lone surrogates
    encoding = webencodings.lookup(charset.decode("latin-1")) if charset else None
    if encoding is None or encoding.name == "replacement" or charset.lower() == b"us-ascii":
        if data.isascii() and b"\x1b" not in data:
            return data.decode()
        encoding = webencodings.lookup(_detect(data))
    text: str = webencodings.decode(data, encoding)[0]
    return text


def _detect(data: bytes) -> str:
    first = _NOT_ASCII.search(data)
    start = max(0, first.start() - 16) if first else 0
    detector = chardetng_py.EncodingDetector()
    detector.feed(data[start : start + DETECTION_SAMPLE_BYTES], last=False)
    # The binding gives Thai its Python name, and every other encoding its web label.
    return str(detector.guess(tld=None, allow_utf8=True)).replace("cp874", "windows-874")


def decode_words(value: bytes) -> str:
    """Decodes a header value (RFC 2047). Neighbouring words are joined first: senders split characters."""
    value = value.replace(b"\n", b"").strip()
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
    return "".join(decode_text(b"".join(pieces), charset) for charset, pieces in runs)
