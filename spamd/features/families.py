"""Hashes the tokens of every family into a vector, and finds the token behind an entry."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from spamd.features.tokens import GRAMS, WORDS, Source
from spamd.features.vector import FAMILY_MASK, MAX_ENTRIES, TOKEN_FAMILIES, Family, Vector
from spamd.loops.tokens import Entries
from spamd.mail.message import Message


def with_tokens(vector: Vector, source: Source, families: int = TOKEN_FAMILIES) -> Vector:
    """The source's tokens of these families, with the vector's entries of the others. Words bring their pairs."""
    buffer, entries = _entries(vector, source, families)
    buffer[: len(entries)].sort()
    entries.drop_repeats()
    return buffer[: min(len(entries), MAX_ENTRIES)].copy()


def name_features(message: Message, wanted: Sequence[int]) -> list[tuple[str, str]]:
    """The family and the token behind each wanted entry of the message's vector."""
    source = Source(message, as_spelt=True)
    spellings = source.traits()
    for family, cut in WORDS.items():
        words = cut(source).split()
        spellings += [*words, *map(b" ".join, pairwise(words))] if family == Family.WORD else words
    for data in [cut(source) for cut in GRAMS.values()]:
        spellings += [data[at : at + 4] for at in range(len(data) - 3)] if data.isascii() else _widened_grams(data)
    buffer, entries = _entries(np.zeros(0, np.uint32), Source(message, same_header_as=source), TOKEN_FAMILIES)
    names = dict(zip(buffer[: len(entries)].tolist(), spellings, strict=True))
    return [(family_name(entry & FAMILY_MASK), names[entry].decode(errors="ignore")) for entry in wanted]


def family_name(number: int) -> str:
    return Family(number).name.lower().replace("_", " ")


def _widened_grams(data: bytes) -> list[bytes]:
    """Each run of four bytes, with the rest of any UTF-8 character that it cuts."""
    is_start = np.append(np.frombuffer(data, np.uint8) & 0xC0 != 0x80, True)
    is_start[0] = True
    starts, places = np.flatnonzero(is_start), np.arange(len(data) - 3)
    firsts, ends = starts[np.searchsorted(starts, places, "right") - 1], starts[np.searchsorted(starts, places + 4)]
    return [data[first:end] for first, end in zip(firsts.tolist(), ends.tolist(), strict=True)]


def _entries(vector: Vector, source: Source, families: int) -> tuple[Vector, Entries]:
    """Those that stay of the vector, and then one for each token: the traits, the words and the grams."""
    traits = source.traits() if families >> Family.TRAIT & 1 else []
    words = [(family, cut(source)) for family, cut in WORDS.items() if families >> family & 1]
    grams = [(family, cut(source)) for family, cut in GRAMS.items() if families >> family & 1]
    buffer = np.empty(len(vector) + len(traits) + sum([len(text) for _, text in words + grams]), np.uint32)
    entries = Entries(buffer.data)
    entries.add_families(vector.data, ~families & 0xFFFF)
    entries.add_tokens(traits, Family.TRAIT)
    for family, text in words:
        entries.add_words(text, family, -1 if family else Family.PAIR)
    for family, text in grams:
        entries.add_grams(text, family)
    return buffer, entries
