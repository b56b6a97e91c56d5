"""Who sent a message, as entries of its vector, so that a stored lesson says it too. The layout must never change.

role_entries.py packs them. Lessons of earlier releases have no such entries.
"""

from enum import IntEnum

from msgspec import Struct

from spamd.features.role_entries import VALUE_BITS, hash_value, role_and_value, role_entry
from spamd.features.vector import SENDER_FAMILY, Vector, only_sender_family

MAX_SENDER_ENTRIES = 4

_ADDRESS_HIGH, _ADDRESS_LOW, _DOMAIN, _FLAGS = range(MAX_SENDER_ENTRIES)
_PROOF_MASK, _IS_LOCAL = 3, 4


class Proof(IntEnum):
    """What the site's own checks say of the address in From."""

    UNKNOWN = 0
    PROVEN = 1
    # The checks ran, and neither proved the address nor failed.
    UNPROVEN = 2
    FAILED = 3


class SenderFacts(Struct, frozen=True):
    # Hashes, or 0 if the message has no single author with an address of their own.
    address: int = 0
    domain: int = 0
    proof: Proof = Proof.UNKNOWN
    # The author claims the domain that the message is addressed to.
    is_local: bool = False

    def entries(self) -> list[int]:
        values = [*divmod(self.address, 1 << VALUE_BITS), self.domain, self.proof | self.is_local * _IS_LOCAL]
        return [role_entry(SENDER_FAMILY, role, value) for role, value in enumerate(values) if value]


def sender_facts(vector: Vector) -> SenderFacts:
    values = [0] * MAX_SENDER_ENTRIES
    for role, value in map(role_and_value, only_sender_family(vector).tolist()):
        values[role] = value
    address, flags = values[_ADDRESS_HIGH] << VALUE_BITS | values[_ADDRESS_LOW], values[_FLAGS]
    return SenderFacts(address, values[_DOMAIN], Proof(flags & _PROOF_MASK), bool(flags & _IS_LOCAL))


def hash_address(address: str) -> int:
    return hash_value(address, SENDER_FAMILY, 2 * VALUE_BITS)


def hash_domain(domain: str) -> int:
    return hash_value(domain, SENDER_FAMILY, VALUE_BITS)
