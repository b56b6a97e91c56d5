"""Domains that a reader could take for the site's own, or for another given one. All are registered domains."""

from collections import defaultdict
from functools import lru_cache

from spamd.signals.brands import BAIT_WORDS, readable_label, skeleton
from spamd.signals.providers import has_cheap_ending

# Shorter labels are alike by chance.
_LEAST_LABEL, _LEAST_LABEL_FOR_SLIPS = 5, 7
_ADDITIONS = BAIT_WORDS.union("hr it helpdesk payroll admin mail webmail portal finance inc ltd llc gmbh".split())


@lru_cache(4096)
def passes_for_any(domain: str, site_domains: frozenset[str]) -> bool:
    """Whether a reader could take it for one of them, or for a department of one."""
    return any(is_misspelling(domain, own) or _is_department(domain, own) for own in near_to(domain, site_domains))


def is_misspelling(domain: str, own: str) -> bool:
    label, own_label = readable_label(domain), readable_label(own)
    if domain == own or len(own_label) < _LEAST_LABEL:
        return False
    if label == own_label:  # a firm often has its name under several endings
        return domain.startswith("xn--") or has_cheap_ending(domain) or domain == own[:-1]
    return skeleton(label) in _looks(own) or (
        len(own_label) >= _LEAST_LABEL_FOR_SLIPS and _differ_by_one_slip(label, own_label)
    )


def near_to(domain: str, site_domains: frozenset[str]) -> set[str]:
    """Those that it may pass for, since a site can have thousands.

    A slip leaves the first or the last three letters of a label whole, and an addition all of them.
    """
    if not (index := _index(site_domains)):
        return set()
    label = readable_label(domain)
    keys = [skeleton(label), *[label[at : at + 3] for at in range(len(label) - 2)]]
    return {own for key in index.keys() & keys for own in index[key]}


@lru_cache(16)
def _index(site_domains: frozenset[str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for own in site_domains:
        if len(label := readable_label(own)) >= _LEAST_LABEL:
            for key in {label[:3], label[-3:], *_looks(own)}:
                index[key].append(own)
    return index


def _looks(own: str) -> tuple[str, str]:
    """Of its first label, and of all its labels written as one."""
    return skeleton(readable_label(own)), skeleton(own.replace(".", ""))


def _is_department(domain: str, own: str) -> bool:
    label, own_label = readable_label(domain), readable_label(own)
    extra = label.replace(own_label, "", 1).strip("-")
    return extra != label and extra in _ADDITIONS


def _differ_by_one_slip(one: str, other: str) -> bool:
    """A letter added, dropped or changed, or two swapped."""
    at = next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    one, other = one[at:], other[at:]
    return one[1:] in (other, other[1:]) or one == other[1:] or (one[:2] == other[1::-1] and one[2:] == other[2:])
