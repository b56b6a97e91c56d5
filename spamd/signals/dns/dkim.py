"""DKIM (RFC 6376): whether a domain signed this message."""

import re
import time
from collections.abc import Callable, Iterable

from msgspec import Struct

from spamd.mail.domains import ascii_domain
from spamd.signals.checks import Outcome
from spamd.signals.dns.canonical import SignedMessage, canonical_field
from spamd.signals.dns.keys import Key, Malformed, fetch_key, from_base64, parse_tags
from spamd.signals.dns.lookup import Lookup, is_name

# So many fields are read, and so many of them verified.
MAX_FIELDS = 50
MAX_SIGNATURES = 5
MAX_FIELD_BYTES = 8 << 10

_ALGORITHMS = ("rsa-sha256", "ed25519-sha256", "rsa-sha1")
_CLOCK_SKEW_SECONDS = 300
_NUMBER = re.compile(r"[0-9]{1,76}")
_SIGNATURE_VALUE = re.compile(rb"((?:^[^:]*:|;)\s*b\s*=)[^;]*")
# A signature takes the lowest of two such fields, and a mail reader may show the other (RFC 6376 8.15).
_SINGLE_FIELDS = (b"from", b"subject", b"to", b"date", b"reply-to", b"content-type")


class SignatureField(Struct, frozen=True):
    """DKIM-Signature, or one of ARC's two, which are built alike."""

    field: bytes
    # Empty if they cannot be read.
    tags: dict[str, str]
    domain: str

    def tag(self, name: str) -> str:
        if not self.tags.get(name):
            raise Malformed
        return self.tags[name]

    def number(self, name: str) -> int | None:
        if name in self.tags and not _NUMBER.fullmatch(self.tags[name]):
            raise Malformed
        return int(self.tags[name]) if name in self.tags else None

    async def key(self, lookup: Lookup) -> Key:
        if self.tag("a").lower() not in _ALGORITHMS or not self.domain:
            raise Malformed
        return await fetch_key(lookup, self.tag("s"), self.domain)

    def signs(self, fields: Iterable[bytes], key: Key, is_relaxed: bool) -> bool:
        covered = [*fields, b"".join(_SIGNATURE_VALUE.split(self.field))]
        data = b"\r\n".join([canonical_field(field, is_relaxed) for field in covered])
        return key.verifies(from_base64(self.tag("b")), data, self.tag("a").lower())

    def is_weak(self, key: Key) -> bool:
        """RFC 8301."""
        return key.is_weak or self.tag("a").lower() == "rsa-sha1"


def parse_signature(field: bytes) -> SignatureField:
    try:
        tags = parse_tags(field.partition(b":")[2].decode(errors="replace")) if len(field) <= MAX_FIELD_BYTES else {}
    except Malformed:
        tags = {}
    domain = ascii_domain(tags.get("d", ""))
    return SignatureField(field, tags, domain if "." in domain and is_name(domain) else "")


def signatures_to_check(message: SignedMessage, is_wanted: Callable[[str], bool]) -> list[SignatureField]:
    """Those of wanted domains first, so that others cannot crowd them out."""
    signatures = map(parse_signature, message.fields(b"dkim-signature")[-MAX_FIELDS:])
    return sorted(signatures, key=lambda signature: not is_wanted(signature.domain))[:MAX_SIGNATURES]


async def check_dkim(lookup: Lookup, message: SignedMessage, signature: SignatureField) -> Outcome:
    """Raises LookupFailed if the key cannot be had for now."""
    try:
        identity = ascii_domain(signature.tags.get("i", signature.domain).rpartition("@")[2])
        if signature.tag("v") != "1" or not f".{identity}".endswith(f".{signature.domain}"):
            raise Malformed
        key = await signature.key(lookup)
        if key.is_strict and identity != signature.domain:
            raise Malformed
        return await verify_message(message, signature, key, "simple")
    except Malformed:
        return "permerror"


async def verify_message(message: SignedMessage, signature: SignatureField, key: Key, default_form: str) -> Outcome:
    """A signature that holds is only neutral if others could have made it, or changed what the reader sees."""
    header_form, _, body_form = signature.tags.get("c", f"{default_form}/{default_form}").lower().partition("/")
    names = signature.tag("h").lower().encode().split(b":")
    if b"from" not in names or not {header_form, body_form or "simple"} <= {"simple", "relaxed"}:
        raise Malformed
    if not signature.signs(message.chosen(names), key, header_form == "relaxed"):
        return "fail"
    hash_name = signature.tag("a").lower().partition("-")[2]
    body = await message.body_hash(body_form == "relaxed", hash_name, signature.number("l"))
    if not body.digest or body.digest != from_base64(signature.tag("bh")):
        return "fail"
    expiry = signature.number("x")
    has_expired = expiry is not None and expiry + _CLOCK_SKEW_SECONDS < time.time()
    has_twin = any(0 < names.count(name) < len(message.fields(name)) for name in _SINGLE_FIELDS)
    return "neutral" if body.is_partial or has_twin or has_expired or signature.is_weak(key) else "pass"
