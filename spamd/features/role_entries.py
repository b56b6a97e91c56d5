"""The layout of entries that hold a value and no token: 2 bits of role, 26 of value, and the family's number."""

import mmh3

from spamd.features.vector import FAMILY_BITS

VALUE_BITS = 26


def role_entry(family: int, role: int, value: int) -> int:
    return (role << VALUE_BITS | value) << FAMILY_BITS | family


def role_and_value(entry: int) -> tuple[int, int]:
    return divmod(entry >> FAMILY_BITS, 1 << VALUE_BITS)


def hash_value(text: str, family: int, bits: int) -> int:
    return mmh3.mmh3_x64_128_utupledigest(text.encode(errors="replace"), family)[0] % (1 << bits)
