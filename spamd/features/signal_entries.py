"""A message's signals and the way that it came, as entries of its vector. The layouts must never change.

A signal is the hash of its name. role_entries.py packs a channel's entries.
Lessons of earlier releases have neither.
"""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

import mmh3
from msgspec import Struct

from spamd.features.role_entries import VALUE_BITS, hash_value, role_and_value, role_entry
from spamd.features.vector import CHANNEL_FAMILY, FAMILY_MASK, SIGNAL_FAMILY, Vector, of_families

_KIND_BITS = 3
_DOMAIN_HIGH, _DOMAIN_LOW, _NETWORK, _KIND_AND_LIST = range(4)


class MailKind(IntEnum):
    """What a message looks like. A site that knows good mail of one kind may know nothing of the other."""

    UNKNOWN = 0
    # Text, as people and simple programs write it.
    PLAIN = 1
    # A page with a layout or pictures, as shops, banks and newsletters send.
    DESIGNED = 2


class Channel(Struct, frozen=True):
    kind: MailKind = MailKind.UNKNOWN
    # Hashes, or 0. The domain is the one that From claims: the sender family says whether it is proven.
    domain: int = 0
    network: int = 0
    # All that it names, so that one which the sender adds cannot hide the real one. Each has an entry.
    mailing_lists: tuple[int, ...] = ()

    @classmethod
    def named(cls, kind: MailKind, domain: str, network: str, *mailing_lists: str) -> "Channel":
        lists = {_hash(name, VALUE_BITS - _KIND_BITS) for name in mailing_lists} - {0}
        return cls(kind, _hash(domain, 2 * VALUE_BITS), _hash(network, VALUE_BITS), tuple(sorted(lists)))

    def entries(self) -> list[int]:
        values = [*enumerate([*divmod(self.domain, 1 << VALUE_BITS), self.network])]
        values += [(_KIND_AND_LIST, each << _KIND_BITS | self.kind) for each in self.mailing_lists or [0]]
        return [role_entry(CHANNEL_FAMILY, role, value) for role, value in values if value]


@lru_cache(1024)
def signal_entry(name: str) -> int:
    return mmh3.hash(name, SIGNAL_FAMILY, signed=False) & ~FAMILY_MASK | SIGNAL_FAMILY


def signal_entries(names: Iterable[str], channel: Channel) -> list[int]:
    return [*map(signal_entry, names), *channel.entries()]


def read_signal_entries(vector: Vector) -> tuple[list[int], Channel]:
    signals, lists, values = [], [], [0] * 4
    for entry in of_families(vector, 1 << SIGNAL_FAMILY | 1 << CHANNEL_FAMILY).tolist():
        if entry & FAMILY_MASK == SIGNAL_FAMILY:
            signals.append(entry)
        else:
            role, value = role_and_value(entry)
            values[role] = value
            if role == _KIND_AND_LIST and value >> _KIND_BITS:
                lists.append(value >> _KIND_BITS)
    number = values[_KIND_AND_LIST] % (1 << _KIND_BITS)
    kind = MailKind(number) if number < len(MailKind) else MailKind.UNKNOWN
    domain = values[_DOMAIN_HIGH] << VALUE_BITS | values[_DOMAIN_LOW]
    return signals, Channel(kind, domain, values[_NETWORK], tuple(lists))


def _hash(text: str, bits: int) -> int:
    return hash_value(text, CHANNEL_FAMILY, bits) if text else 0
