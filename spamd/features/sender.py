"""Works out who a message says it is from."""

from spamd.features.sender_entries import Proof, SenderFacts, hash_address, hash_domain
from spamd.mail.addresses import authors
from spamd.mail.authentication_results import MAX_FIELD_BYTES, MAX_FIELDS
from spamd.mail.headers import values
from spamd.mail.message import Message


def sender_of(message: Message, proof: Proof) -> SenderFacts:
    author = authors(message.fields).sole
    if not author:
        return SenderFacts(proof=proof)
    # A list that rewrites From puts its own address under every member's name.
    address = 0 if _mentions(message, b"list-post", f":{author.address}") else hash_address(author.address)
    return SenderFacts(address, hash_domain(author.domain), proof, _mentions(message, b"to", f"@{author.domain}"))


def _mentions(message: Message, name: bytes, text: str) -> bool:
    if name not in message.first_values:
        return False
    wanted = text.encode(errors="replace")
    return any(wanted in value[:MAX_FIELD_BYTES].lower() for value in values(message.fields, name)[:MAX_FIELDS])
