"""Finds the whole messages that are attached to a message."""

from spamd.mail.decoding import decode_transfer, decode_words
from spamd.mail.headers import mbox_line_end, read_header
from spamd.mail.mime import ENCLOSED, walk


def attached_messages(raw: bytes) -> list[bytes]:
    """Enclosed messages, as in RFC 5965 reports too, and .eml files of any media type. Not those inside them."""
    found = []
    for part in walk(raw, *read_header(raw, mbox_line_end(raw)), open_messages=False):
        if part.media_type in ENCLOSED or decode_words(part.filename).lower().endswith(".eml"):
            content = decode_transfer(raw[part.start : part.end].replace(b"\r\n", b"\n"), part.encoding)
            content = content.removeprefix(b"\xef\xbb\xbf")
            if read_header(content, mbox_line_end(content))[0]:
                found.append(content)
    return found
