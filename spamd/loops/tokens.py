"""Folds text, and hashes its tokens with MurmurHash3_x86_32 straight from the bytes that hold them."""

from collections.abc import Callable
from typing import TypeAlias

import cython

Numbers: TypeAlias = cython.typedef(cython.const[cython.uint][:])  # type: ignore
Buffer: TypeAlias = cython.typedef(cython.uint[::1])  # type: ignore

# In the table of `fold`: a character that has not been looked at yet, and one that is left out.
UNKNOWN, DROPPED = 0, 1


@cython.final
@cython.cclass
class Entries:
    """Writes an entry for each token into a buffer: the top 28 bits of its hash, then its family, which is the seed."""

    _buffer: Buffer
    _size: cython.Py_ssize_t

    def __init__(self, buffer: Buffer) -> None:
        self._buffer, self._size = buffer, 0

    def __len__(self) -> int:
        return self._size

    def add_tokens(self, tokens: list[bytes], family: cython.uint) -> None:
        token: bytes
        for token in tokens:
            self._buffer[self._size] = _entry(_hash(token, 0, len(token), family), family)
            self._size += 1

    def add_words(self, text: bytes, family: cython.uint, pair_family: cython.int = -1) -> None:
        """Those of text.split(). With a `pair_family`, each pair of neighbours follows them.

        A pair is its second word's hash, hashed with the first word's as the seed.
        """
        buffer: Buffer = self._buffer
        first: cython.Py_ssize_t = self._size
        end: cython.Py_ssize_t = first
        start: cython.Py_ssize_t = 0
        at: cython.Py_ssize_t
        for at in range(len(text) + 1):
            if at == len(text) or _is_space(text[at]):
                if at > start:
                    buffer[end] = _hash(text, start, at, family)
                    end += 1
                start = at + 1
        self._size = end
        if pair_family >= 0 and end > first:
            for at in range(end - first - 1):
                buffer[end + at] = _entry(_hash_block(buffer[first + at + 1], buffer[first + at]), pair_family)
            self._size += end - first - 1
        for at in range(first, end):
            buffer[at] = _entry(buffer[at], family)

    def add_grams(self, data: bytes, family: cython.uint) -> None:
        """Each run of four bytes."""
        buffer: Buffer = self._buffer
        size: cython.Py_ssize_t = self._size
        block: cython.uint = 0
        byte: cython.uint
        at: cython.Py_ssize_t
        for at in range(len(data)):
            byte = data[at]
            block = block >> 8 | byte << 24
            if at >= 3:
                buffer[size] = _entry(_hash_block(block, family), family)
                size += 1
        self._size = size

    def add_families(self, entries: Numbers, families: cython.uint) -> None:
        """Those of `entries` whose family's bit is set. The buffer has room for them all."""
        buffer: Buffer = self._buffer
        size: cython.Py_ssize_t = self._size
        at: cython.Py_ssize_t
        for at in range(len(entries)):
            buffer[size] = entries[at]
            size += families >> (entries[at] & 15) & 1
        self._size = size

    def drop_repeats(self) -> None:
        """Once the entries have been sorted."""
        buffer: Buffer = self._buffer
        size: cython.Py_ssize_t = min(self._size, 1)
        entry: cython.uint
        is_new: cython.bint
        at: cython.Py_ssize_t
        for at in range(1, self._size):
            entry = buffer[at]
            is_new = entry != buffer[at - 1]
            buffer[size] = entry
            size += is_new
        self._size = size


def word_start(text: bytes, number: cython.Py_ssize_t) -> int:
    """Where text.split()[number] starts, or else the end."""
    after_space: cython.bint = True
    is_space: cython.bint
    at: cython.Py_ssize_t
    for at in range(len(text)):
        is_space = _is_space(text[at])
        number -= after_space > is_space
        if number < 0:
            return at
        after_space = is_space
    return len(text)


def single_spaced(text: bytes) -> bytes:
    """b" ".join(text.split())."""
    spaced: bytearray = bytearray(len(text))
    size: cython.Py_ssize_t = 0
    after_space: cython.bint = True
    is_space: cython.bint
    byte: cython.uchar
    for byte in text:
        is_space = _is_space(byte)
        spaced[size] = byte + is_space * (32 - byte)
        size += 1 - (is_space & after_space)
        after_space = is_space
    return bytes(spaced[: size - (after_space and size > 0)])


def named_words(fields: list[tuple[bytes, bytes]], table: bytes) -> bytes:
    """`name:word` for each word of each value, with the value's bytes translated by the table."""
    name: bytes
    value: bytes
    room: cython.Py_ssize_t = 0
    for name, value in fields:
        room += len(value) + (len(value) + 1) // 2 * (len(name) + 2)
    words: bytearray = bytearray(room)
    size: cython.Py_ssize_t = 0
    byte: cython.uchar
    letter: cython.uchar
    for name, value in fields:
        after_space: cython.bint = True
        for byte in value:
            if _is_space(byte):
                after_space = True
                continue
            if after_space:
                words[size] = 32
                for letter in name:
                    size += 1
                    words[size] = letter
                words[size + 1] = ord(":")
                size, after_space = size + 2, False
            words[size] = table[byte]
            size += 1
    return bytes(words[:size])


def fold(text: str, table: Buffer, look_at: Callable[[int], int]) -> bytes:
    """As UTF-8, with each character as the table has it. `look_at` fills the table's gaps."""
    folded: bytearray = bytearray(4 * len(text))
    size: cython.Py_ssize_t = 0
    point: cython.uint
    following: cython.int
    for character in text:
        point = table[ord(character)]
        if point == 0:
            point = table[ord(character)] = look_at(ord(character))
        if point < 0x80:
            folded[size] = point
            size += point != 1
            continue
        following = 1 if point < 0x800 else 2 if point < 0x10000 else 3
        folded[size] = 0xFF80 >> following & 0xFF | point >> 6 * following
        size += 1
        while following:
            following -= 1
            folded[size] = 0x80 | point >> 6 * following & 0x3F
            size += 1
    return bytes(folded[:size])


@cython.cfunc
@cython.inline
def _is_space(byte: cython.uchar) -> cython.bint:
    return (byte == 32) | ((byte >= 9) & (byte <= 13))


@cython.cfunc
@cython.inline
def _hash(data: bytes, start: cython.Py_ssize_t, end: cython.Py_ssize_t, state: cython.uint) -> cython.uint:
    block: cython.uint = 0
    shift: cython.int = 0
    byte: cython.uint
    at: cython.Py_ssize_t
    for at in range(start, end):
        byte = data[at]
        block |= byte << shift
        shift += 8
        if shift == 32:
            state, block, shift = _mixed(state, block), 0, 0
    return _finished(state ^ _scrambled(block), end - start)


@cython.cfunc
@cython.inline
def _hash_block(block: cython.uint, seed: cython.uint) -> cython.uint:
    return _finished(_mixed(seed, block), 4)


@cython.cfunc
@cython.inline
def _entry(hashed: cython.uint, family: cython.uint) -> cython.uint:
    return hashed >> 4 << 4 | family


@cython.cfunc
@cython.inline
def _times(number: cython.uint, factor: cython.uint) -> cython.uint:
    all_bits: cython.uint = 0xFFFFFFFF
    return number * factor & all_bits


@cython.cfunc
@cython.inline
def _scrambled(block: cython.uint) -> cython.uint:
    block = _times(block, 0xCC9E2D51)
    return _times(block << 15 | block >> 17, 0x1B873593)


@cython.cfunc
@cython.inline
def _mixed(state: cython.uint, block: cython.uint) -> cython.uint:
    constant: cython.uint = 0xE6546B64
    all_bits: cython.uint = 0xFFFFFFFF
    state ^= _scrambled(block)
    return _times(state << 13 | state >> 19, 5) + constant & all_bits


@cython.cfunc
@cython.inline
def _finished(state: cython.uint, length: cython.uint) -> cython.uint:
    state ^= length
    state = _times(state ^ state >> 16, 0x85EBCA6B)
    state = _times(state ^ state >> 13, 0xC2B2AE35)
    return state ^ state >> 16
