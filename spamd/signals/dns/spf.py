"""SPF (RFC 7208): whether a domain lets an address send its mail."""

import re
from contextlib import suppress
from urllib.parse import quote

from spamd.mail.domains import ascii_domain
from spamd.mail.hops import Address
from spamd.signals.checks import Outcome
from spamd.signals.dns.client import MAX_NAMES, addresses, reverse_names
from spamd.signals.dns.lookup import Lookup, LookupFailed, RecordType, is_name
from spamd.signals.dns.spf_record import MACRO, Mechanism, PermanentError, SpfRecord, is_spf, parse_record

# RFC 7208 4.6.4.
MAX_TERMS = 10
MAX_VOID_LOOKUPS = 2

_MAX_IDENTITY_LENGTH = 320
_ESCAPES = {"%%": "%", "%_": " ", "%-": "%20"}


def spf_domain(sender: str, helo: str) -> str:
    """A bounce has no sender, so its HELO name is checked (RFC 7208 2.4)."""
    return ascii_domain(sender.rpartition("@")[2] if sender else helo)


async def check_spf(lookup: Lookup, client: Address, sender: str, helo: str) -> Outcome:
    """Raises LookupFailed where the RFC says temperror."""
    domain = spf_domain(sender, helo)
    local = sender.rpartition("@")[0][:_MAX_IDENTITY_LENGTH] or "postmaster"
    if "." not in domain or domain.startswith("["):
        return "none"
    try:
        return await _Evaluation(lookup, client, local, domain, helo[:_MAX_IDENTITY_LENGTH]).check_host(domain)
    except PermanentError:
        return "permerror"


class _Evaluation:
    def __init__(self, lookup: Lookup, client: Address, local: str, domain: str, helo: str) -> None:
        self._lookup, self._client, self._number = lookup, client, int(client)
        self._identities = {"s": f"{local}@{domain}", "l": local, "o": domain, "h": helo}
        self._own_network = f"ip{client.version}"
        self._terms = self._voids = 0
        self._names: list[str] | None = None

    async def check_host(self, domain: str) -> Outcome:
        record = await self._record(domain)
        if not record:
            return "none"
        for mechanism in record.mechanisms:
            if mechanism.name in ("ip4", "ip6"):
                if mechanism.name == self._own_network and self._is_near(mechanism.network, mechanism):
                    return mechanism.result
            elif mechanism.name == "all" or await self._matches(mechanism, domain):
                return mechanism.result
        return await self._follow(await self._target(record.redirect, domain)) if record.redirect else "neutral"

    async def _record(self, domain: str) -> SpfRecord | None:
        texts = [text for text in await self._lookup(domain, "TXT") if is_spf(text)] if is_name(domain) else []
        if len(texts) > 1:
            raise PermanentError
        return parse_record(texts[0]) if texts else None

    async def _follow(self, domain: str) -> Outcome:
        result = await self.check_host(domain)
        if result == "none":
            raise PermanentError
        return result

    async def _matches(self, mechanism: Mechanism, domain: str) -> bool:
        target = await self._target(mechanism.target, domain)
        match mechanism.name:
            case "include":
                return await self._follow(target) == "pass"
            case "exists":
                return bool(await self._lookup_for_term(target, "A"))
            case "ptr":
                return any(_is_within(name, target) for name in await self._validated_names())
            case "a":
                found = await addresses(self._lookup_for_term, target, self._client)
                return any(self._is_near(int(address), mechanism) for address in found)
        hosts = await self._lookup_for_term(target, "MX")
        if len(hosts) > MAX_NAMES:
            raise PermanentError
        for host in filter(is_name, hosts):
            found = await addresses(self._lookup, host, self._client)
            if any(self._is_near(int(address), mechanism) for address in found):
                return True
        return False

    def _is_near(self, address: int, mechanism: Mechanism) -> bool:
        host_bits = mechanism.ipv4_host_bits if self._own_network == "ip4" else mechanism.ipv6_host_bits
        return not (address ^ self._number) >> host_bits

    async def _lookup_for_term(self, name: str, kind: RecordType) -> tuple[str, ...]:
        records = await self._lookup(name, kind) if is_name(name) else ()
        self._voids += not records
        if self._voids > MAX_VOID_LOOKUPS:
            raise PermanentError
        return records

    async def _validated_names(self) -> list[str]:
        """A failed lookup only leaves a name out (RFC 7208 5.5)."""
        if self._names is None:
            self._names = []
            with suppress(LookupFailed):
                for name in await reverse_names(self._lookup, self._client):
                    with suppress(LookupFailed):
                        if self._client in await addresses(self._lookup, name, self._client):
                            self._names.append(name)
        return self._names

    async def _target(self, spec: str, domain: str) -> str:
        """Counts a term that needs DNS, and expands its macros (RFC 7208 7)."""
        self._terms += 1
        if self._terms > MAX_TERMS:
            raise PermanentError
        if "%" in spec:
            values = await self._macro_values(spec, domain)
            spec = MACRO.sub(lambda macro: _ESCAPES.get(macro[0]) or _expanded(macro, values), spec)
        name = (spec or domain).removesuffix(".").lower()
        return name if len(name) <= 253 else name[-254:].partition(".")[2]

    async def _macro_values(self, spec: str, domain: str) -> dict[str, str]:
        *reversed_parts, family, _ = self._client.reverse_pointer.split(".")
        names = await self._validated_names() if "%{p" in spec.lower() else []
        name = min(names, key=lambda name: (name != domain, not _is_within(name, domain)), default="unknown")
        return self._identities | {"d": domain, "i": ".".join(reversed_parts[::-1]), "v": family, "p": name}


def _expanded(macro: re.Match[str], values: dict[str, str]) -> str:
    letter, kept, reverse, delimiters = macro.groups()
    parts = re.split(f"[{re.escape(delimiters or '.')}]", values[letter.lower()])
    text = ".".join((parts[::-1] if reverse else parts)[-int(kept or 0) :])
    return quote(text, safe="", errors="replace") if letter.isupper() else text


def _is_within(name: str, domain: str) -> bool:
    return f".{name}".endswith(f".{domain}")
