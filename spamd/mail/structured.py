"""Cuts the value of a structured header field into words, in linear time (RFC 5322 3.2). No input makes it fail."""

from spamd.loops import structured

# More than Postfix's header_size_limit lets through by default.
MAX_FIELD_BYTES = 128 << 10

unquoted = structured.unquoted


def tokens(value: bytes, specials: bytes) -> tuple[list[bytes], bool]:
    """The words of a value that may be folded and of any length, and whether it is well formed."""
    return structured.tokens(value[:MAX_FIELD_BYTES].replace(b"\n", b""), specials)
