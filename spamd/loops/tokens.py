"""Hashes tokens with MurmurHash3_x86_32, straight from the bytes that hold them."""

import cython


@cython.cfunc
@cython.inline
def _scrambled(block: cython.uint) -> cython.uint:
    first: cython.uint = 0xCC9E2D51
    second: cython.uint = 0x1B873593
    all_bits: cython.uint = 0xFFFFFFFF
    block = block * first & all_bits
    return (block << 15 | block >> 17) * second & all_bits


def scrambled(block: cython.uint) -> cython.uint:
    return _scrambled(block)
