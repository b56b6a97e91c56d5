"""Parses SPF records, by the grammar of RFC 7208 12."""

import re
from functools import lru_cache
from socket import AF_INET, AF_INET6, inet_pton

from msgspec import Struct

from spamd.signals.checks import Outcome

# RFC 7208 3.4 advises 450 bytes. This bounds the time and memory that a sender's record can take.
MAX_RECORD_LENGTH = 4 << 10

MACRO = re.compile(r"%\{([slodiphv])([0-9]{0,3})(r?)([-.+,/_=]*)\}|%[%_-]", re.IGNORECASE)
_LITERAL = re.compile(r"[!-$&-~]*")
_TOP_LABEL = re.compile(r"(?![0-9]+$)[a-z0-9](?:[a-z0-9-]*[a-z0-9])?", re.IGNORECASE)
_MODIFIER = re.compile(r"([a-z][a-z0-9_.-]*)=(.*)", re.IGNORECASE)
_MECHANISM = re.compile(r"([-+?~]?)(all|include|a|mx|ptr|ip4|ip6|exists)([:/].*)?", re.IGNORECASE)
_PREFIXES = re.compile(r"(?:/(0|[1-9][0-9]?))?(?://(0|[1-9][0-9]{0,2}))?$")
_NETWORK = re.compile(r":([0-9a-f.:]+)(?:/(0|[1-9][0-9]{0,2}))?", re.IGNORECASE)
_QUALIFIERS: dict[str, Outcome] = {"": "pass", "+": "pass", "-": "fail", "~": "softfail", "?": "neutral"}


class PermanentError(Exception):
    """The domain's records are wrong (RFC 7208 2.6.7)."""


class Mechanism(Struct, frozen=True):
    result: Outcome
    name: str
    # With its macros. Empty for the current domain.
    target: str = ""
    # Of ip4 and ip6.
    network: int = 0
    # How many bits at the end of an address are not compared.
    ipv4_host_bits: int = 0
    ipv6_host_bits: int = 0


class SpfRecord(Struct, frozen=True):
    mechanisms: tuple[Mechanism, ...]
    redirect: str


def is_spf(text: str) -> bool:
    return text[:7].lower() in ("v=spf1", "v=spf1 ")


@lru_cache(256)
def parse_record(text: str) -> SpfRecord:
    if len(text) > MAX_RECORD_LENGTH or not (text.isascii() and text.isprintable()):
        raise PermanentError
    mechanisms, modifiers = [], dict[str, str]()
    for term in text.split()[1:]:
        if not (modifier := _MODIFIER.fullmatch(term)):
            mechanisms.append(_mechanism(term))
        elif (name := modifier[1].lower()) in modifiers:
            raise PermanentError
        elif name in ("redirect", "exp"):
            modifiers[name] = _domain_spec(modifier[2])
        else:
            _check_macros(modifier[2])
    return SpfRecord(tuple(mechanisms), modifiers.get("redirect", ""))


def _mechanism(term: str) -> Mechanism:
    parts = _MECHANISM.fullmatch(term)
    if not parts:
        raise PermanentError
    result, name, rest = _QUALIFIERS[parts[1]], parts[2].lower(), parts[3] or ""
    if name in ("ip4", "ip6"):
        return _network(result, name, rest)
    host_bits = (0, 0)
    if name in ("a", "mx") and (prefixes := _PREFIXES.search(rest)):
        rest, host_bits = rest[: prefixes.start()], (_host_bits(prefixes[1], 32), _host_bits(prefixes[2], 128))
    if not rest and name not in ("include", "exists"):
        return Mechanism(result, name, "", 0, *host_bits)
    if name == "all" or not rest.startswith(":"):
        raise PermanentError
    return Mechanism(result, name, _domain_spec(rest[1:]), 0, *host_bits)


def _network(result: Outcome, name: str, rest: str) -> Mechanism:
    parts = _NETWORK.fullmatch(rest)
    if not parts:
        raise PermanentError
    try:
        address = inet_pton(AF_INET if name == "ip4" else AF_INET6, parts[1])
    except OSError:
        raise PermanentError from None
    host_bits = _host_bits(parts[2], 8 * len(address))
    return Mechanism(result, name, "", int.from_bytes(address), host_bits, host_bits)


def _host_bits(prefix: str | None, width: int) -> int:
    if prefix and int(prefix) > width:
        raise PermanentError
    return width - int(prefix or width)


def _domain_spec(text: str) -> str:
    """It ends in a macro, or in a top-level label."""
    marked = text
    if "%" in text:
        _check_macros(text)
        marked = MACRO.sub("%", text)
    _, dot, last = marked.removesuffix(".").rpartition(".")
    if not (marked.endswith("%") or (dot and _TOP_LABEL.fullmatch(last))):
        raise PermanentError
    return text


def _check_macros(text: str) -> None:
    keeps_no_part = any(macro[2] and not int(macro[2]) for macro in MACRO.finditer(text))
    if keeps_no_part or not _LITERAL.fullmatch(MACRO.sub("", text)):
        raise PermanentError
