"""Spells and compares domain names. No input makes it fail."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

MAX_DOMAIN_LENGTH, MAX_LABEL_LENGTH = 255, 63  # RFC 1035 2.3.4

_MAX_LABELS = 10
_DOTS = str.maketrans("。．｡", "...")  # RFC 3490 3.1


def ascii_domain(domain: str) -> str:
    """One spelling for a domain that may be written in capitals, in Unicode (IDNA 2008) or with a final dot."""
    if not domain.isascii():
        domain = (_remembered_encoded if len(domain) <= MAX_DOMAIN_LENGTH else _encoded)(domain)
    return domain.lower().rstrip(".")


def _encoded(domain: str) -> str:
    """From the right, for as long as it is a name that can exist. Punycode is slow, so the rest stays as it is."""
    import idna

    labels = domain.translate(_DOTS).rstrip(".").rsplit(".", _MAX_LABELS)
    length = 0
    for at in reversed(range(len(labels))):
        if len(labels[at]) > MAX_DOMAIN_LENGTH:
            break
        try:
            # As browsers do (UTS 46): idna.encode would refuse symbols that are in registered names.
            label = _ascii_label(idna.uts46_remap(labels[at], std3_rules=False))
        except UnicodeError:
            break
        length += len(label) + 1
        if len(label) > MAX_LABEL_LENGTH or length > MAX_DOMAIN_LENGTH:
            break
        labels[at] = label
    return ".".join(labels)


_remembered_encoded = lru_cache(256)(_encoded)


def registered_domain(host: str) -> str:
    """example.co.uk for mail.example.co.uk, by the Public Suffix List. An IP address or a suffix stands for itself."""
    return _registered_domain(host[-MAX_DOMAIN_LENGTH:])


@lru_cache(16)
def registered_domains(hosts: tuple[str, ...]) -> frozenset[str]:
    """For a setting, which is asked about with each message."""
    return frozenset(map(registered_domain, hosts))


@lru_cache(4096)
def _registered_domain(host: str) -> str:
    host = ascii_domain(host)
    labels = host.split(".")
    if labels[-1].isdigit() or host.startswith("["):
        return host
    registered = _public_suffixes().privatesuffix(".".join(map(_unicode_label, labels)) if "xn--" in host else host)
    return ".".join(labels[-1 - registered.count(".") :]) if registered else host


def _ascii_label(label: str) -> str:
    return label if label.isascii() or len(label) > MAX_LABEL_LENGTH else f"xn--{label.encode('punycode').decode()}"


def _unicode_label(label: str) -> str:
    try:
        return label[4:].encode().decode("punycode") if label.startswith("xn--") else label
    except UnicodeError:
        return label


@cache
def _public_suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_encoded_idn=False)  # encoding every rule would triple the time to load them
