"""The sender of a vector, and the site's history with them."""

from collections.abc import Collection
from functools import cached_property

import mmh3
import numpy as np

from spamd.features.sender_entries import Proof, hash_domain, sender_facts
from spamd.features.vector import Family, Vector, family_set, of_families, to_bytes
from spamd.model.keyed_rows import Registers, Row
from spamd.model.parameters import PARAMETERS as P
from spamd.model.values import Example

_MAX_COUNT = (1 << 12) - 1
_WAS_PROVEN, _IS_SHARED, _IS_DISPUTED = 1 << 24, 1 << 25, 1 << 26


class Sender:
    """Known by the whole From field, which lessons of every release hold as its grams, and by the address."""

    def __init__(self, vector: Vector) -> None:
        self._vector, self._facts = vector, sender_facts(vector)
        grams = of_families(vector, 1 << Family.SENDER_GRAM)
        self.field = fingerprint(grams) if len(grams) else 0
        self.address, self.proof = self._facts.address, self._facts.proof
        # Such mail may be anybody's, so it has a history and reports apart from the rest under that name.
        self.is_unconfirmed = self.proof in (Proof.UNPROVEN, Proof.FAILED)

    def names(self, *, unconfirmed: bool, by_address: bool = True) -> list[str]:
        """The keys of this sender's rows, the most exact first."""
        hashes = {"field": self.field, "address": by_address and self.address}
        return [f"{kind} {value} {unconfirmed}" for kind, value in hashes.items() if value]

    def may_pose_as_colleague(self, user: str) -> bool:
        """Whether it claims the user's own domain without proof."""
        is_local = self._facts.is_local or self._facts.domain == hash_domain(user.rpartition("@")[2])
        return is_local and self.proof != Proof.PROVEN

    def sketch(self, families: Collection[Family]) -> int:
        """64 bits, of which the fewer differ, the more alike two messages are in these families (Charikar, 2002)."""
        entries = of_families(self._vector, family_set(*families))
        hashes = b"".join(mmh3.hash_bytes(entry.tobytes())[:8] for entry in entries.astype("<u4").reshape(-1, 1))
        ones = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(-1, 64).sum(axis=0)
        return int.from_bytes(np.packbits(2 * ones > len(entries)).tobytes())


class _History:
    """The good mail and the spam under one name, the first user who complained, and the From field of the good mail."""

    def __init__(self, row: Row) -> None:
        self._row = row
        counts, self.complainant, self.field = row.words or (0, 0, 0)
        self.good, self.bad, self.flags = counts & _MAX_COUNT, counts >> 12 & _MAX_COUNT, counts >> 24 << 24

    @property
    def is_established(self) -> bool:
        return self.good >= P.established_sender and self.good > self.bad

    def store(self) -> None:
        good, bad = (min(max(count, 0), _MAX_COUNT) for count in (self.good, self.bad))
        self._row.write(self.flags | bad << 12 | good, self.complainant, self.field)


class SenderHistory:
    def __init__(self, registers: Registers, sender: Sender) -> None:
        self._rows, self._sender = registers.sender_histories, sender
        self.proof = sender.proof

    @cached_property
    def _own(self) -> list[_History]:
        return self._read(unconfirmed=self._sender.is_unconfirmed)

    @property
    def is_shared(self) -> bool:
        """Whether good mail has come from the address under several names, as from a notification service."""
        return any(history.flags & _IS_SHARED for history in self._own)

    @property
    def is_established(self) -> bool:
        """Whether the site has been getting good mail from this sender."""
        return bool(self._established())

    @property
    def is_impersonated(self) -> bool:
        """Whether the message takes the name of an established sender, whose own mail does better in the checks."""
        if not self._sender.is_unconfirmed or self.is_established:
            return False
        return any(history.is_established for history in self._read(unconfirmed=False))

    @property
    def is_usually_proven(self) -> bool:
        return any(each.is_established and each.flags & _WAS_PROVEN for each in self._read(unconfirmed=False))

    def outweighs(self, user: str) -> bool:
        """Whether the sender is established, and nobody but this user has complained."""
        return any(
            not history.flags & _IS_DISPUTED and history.complainant in (0, _short_hash(user))
            for history in self._established()
        )

    def count(self, example: Example, change: int) -> None:
        """Within an update. A `change` of −1 takes the lesson back."""
        amount = change * (1 if example.origin in ("guess", "delivery") else P.established_sender)
        field, user = self._sender.field % (1 << 32), _short_hash(example.user)
        for history in self._own:
            if not example.spam:
                history.good += amount
                history.flags |= _WAS_PROVEN * (self._sender.proof == Proof.PROVEN)
                history.flags |= _IS_SHARED * bool(field and history.field not in (0, field))
                history.field = field or history.field
            elif not example.user:
                history.bad += amount
            elif history.complainant in (0, user):
                history.complainant = user if change > 0 else 0
            else:
                history.flags |= _IS_DISPUTED
            history.store()

    def _established(self) -> list[_History]:
        histories = self._own
        if self._sender.proof == Proof.UNPROVEN:  # its good mail may date from before the site ran checks
            earlier = self._read(unconfirmed=False)
            histories = histories + ([] if any(history.flags & _WAS_PROVEN for history in earlier) else earlier)
        return [history for history in histories if history.is_established]

    def _read(self, *, unconfirmed: bool) -> list[_History]:
        return [_History(self._rows.find(name)) for name in self._sender.names(unconfirmed=unconfirmed)]


def fingerprint(vector: Vector) -> int:
    return mmh3.mmh3_x64_128_utupledigest(to_bytes(vector))[0]


def _short_hash(user: str) -> int:
    return mmh3.hash(user.encode(errors="replace"), signed=False) or 1
