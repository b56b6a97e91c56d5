"""The token families, and the vector that they give."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from spamd.features.hashing import Hashes, four_grams, hash_blocks, hash_words
from spamd.features.vector import FAMILY_MASK, Vector
from spamd.mail.message import Message

MAX_WORDS = 3000
GRAM_BYTES = 3000

FAMILY_NAMES = ("header", "word", "pair", "header gram", "text gram", "subject", "tag", "link")

_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in b"$'" else 32 for byte in range(256))
_HOST = re.compile(r"://([\w.-]++)")

# A family's number, its hashes, and how to name the token at a position.
_Tokens = tuple[int, Hashes, Callable[[int], bytes]]


def vectorize(message: Message) -> Vector:
    entries = np.concatenate([_entries(family, hashes) for family, hashes, _ in _tokens(message)])
    entries.sort()
    return np.concatenate([entries[:1], entries[1:][entries[1:] != entries[:-1]]])


def name_features(message: Message, wanted: Sequence[int]) -> list[tuple[str, str]]:
    """The family and the token behind each wanted entry of the message's vector."""
    names = {}
    for family, hashes, token_at in _tokens(message):
        entries = _entries(family, hashes)
        for position in np.flatnonzero(np.isin(entries, wanted)).tolist():
            names[int(entries[position])] = FAMILY_NAMES[family], token_at(position).decode(errors="replace")
    return [names[entry] for entry in wanted]


def _entries(family: int, hashes: Hashes) -> Vector:
    return hashes & ~np.uint32(FAMILY_MASK) | np.uint32(family)


def _words(data: bytes) -> list[bytes]:
    return data.translate(_SEPARATORS).split(None, MAX_WORDS)[:MAX_WORDS]


def _tokens(message: Message) -> Iterator[_Tokens]:
    fields = [(name, value[:1000]) for name, value in message.fields[:200] if name != b"subject"]
    header = b"\n".join(name + b":" + value for name, value in fields)[:GRAM_BYTES]
    header_words = [name + b":" + word for name, value in fields for word in _words(value.lower())][:MAX_WORDS]
    text = f"{message.subject} {message.text}".lower().encode(errors="replace")
    words = _words(text)
    word_hashes = hash_words(words, 1)
    start = b" ".join(text.split(None, GRAM_BYTES)[:GRAM_BYTES])[:GRAM_BYTES]
    subject = _words(message.subject.lower().encode(errors="replace"))
    tags = [tag.encode() for tag in dict.fromkeys(message.html_tags)][:200]
    hosts = [host.lower().encode() for host in _HOST.findall(message.text + message.html)][:200]
    yield 0, hash_words(header_words, 0), header_words.__getitem__
    yield 1, word_hashes, words.__getitem__
    yield 2, hash_blocks(word_hashes[1:], word_hashes[:-1]), lambda at: b" ".join(words[at : at + 2])
    yield 3, hash_blocks(four_grams(header), 3), lambda at: header[at : at + 4]
    yield 4, hash_blocks(four_grams(start), 4), lambda at: start[at : at + 4]
    yield 5, hash_words(subject, 5), subject.__getitem__
    yield 6, hash_words(tags, 6), tags.__getitem__
    yield 7, hash_words(hosts, 7), hosts.__getitem__
