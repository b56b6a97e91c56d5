"""Finds the postmaster's rules that a message meets. They add points to its score, and no lesson holds them."""

import logging
import re
import time
from collections import defaultdict
from functools import cached_property

from spamd.features.sender_entries import Proof
from spamd.mail.addresses import authors
from spamd.mail.headers import Field, values
from spamd.mail.hops import hops, parse_address
from spamd.mail.message import Message
from spamd.mail.other_filters import flagged_by_filter
from spamd.policy.lists import listed_names
from spamd.policy.rule_parts import MAX_FIELD_BYTES, message_part, searchable
from spamd.policy.rule_search import OutOfTime, PatternSet, Search, check_time
from spamd.settings.rules import Condition, Pattern, Rule
from spamd.settings.schema import Settings
from spamd.signals.checks import Checks
from spamd.signals.recorded import stored_checks

log = logging.getLogger("spamd")

# CPU time for one message.
MAX_SECONDS = 0.25

_TESTS = re.compile(rb"\btests=([\w,]*)")


class Rules:
    def __init__(self, settings: Settings) -> None:
        # The points that the site gives to built-in signals.
        self.fixed = {rule.name: rule.points for rule in settings.rules if not rule.conditions}
        self.switched_off = {name for name, points in self.fixed.items() if not points}
        # If time runs out, it is the rules against the message that are left.
        self._rules = sorted((rule for rule in settings.rules if rule.conditions), key=lambda rule: rule.points > 0)
        self._authserv_ids = settings.lists.authserv_ids
        sources = defaultdict(list)
        for rule in self._rules:
            for condition in rule.conditions + rule.unless:
                for pattern in condition.patterns:
                    sources[pattern.part].append(pattern.source)
        self._patterns = {part: PatternSet(each) for part, each in sources.items()}

    def met_by(self, message: Message, envelope_sender: str, client: str, checks: Checks, proof: Proof) -> list[Rule]:
        """`client` is the envelope's. Only live mail has `checks`."""
        if not self._rules:
            return []
        arrival = _Arrival(message, envelope_sender, client, checks, proof, self._authserv_ids)
        trial = _Trial(arrival, self._patterns)
        met, skipped = [], []
        for rule in self._rules:
            try:
                if trial.meets(rule):
                    met.append(rule)
            except OutOfTime:
                skipped.append(rule.name)
        if skipped:
            log.warning(f"rules took too long on a message: {skipped[0]} and {len(skipped) - 1} more were skipped")
        return met


class _Arrival:
    """What is known of how a message came, worked out when a rule asks."""

    def __init__(
        self, message: Message, sender: str, client: str, checks: Checks, proof: Proof, authserv_ids: tuple[str, ...]
    ) -> None:
        self.message, self.proof = message, proof
        self._sender, self._client, self._checks, self._authserv_ids = sender, client, checks, authserv_ids
        start, end = (0, 0) if checks.is_live else _own_verdict(message.all_fields)
        self.fields = message.all_fields[:start] + message.all_fields[end:]
        status = b"".join(values(message.all_fields[start:end], b"x-spam-status"))[:MAX_FIELD_BYTES]
        self.tests_on_delivery = b",".join(_TESTS.findall(status)).decode().split(",")

    @cached_property
    def checks(self) -> Checks:
        return self._checks if self._checks.is_live else stored_checks(self.message, self._authserv_ids)

    @cached_property
    def client(self) -> str:
        if not self.checks.is_local:
            return self.checks.client
        # The site's own mail: the nearest host that is not this one.
        named = [self._client, *(str(hop.address or "") for hop in hops(self.fields))]
        return min(filter(None, named), key=lambda address: address in ("127.0.0.1", "::1"), default="")

    @cached_property
    def senders(self) -> list[str]:
        """Every address that the message claims."""
        paths = (path[:MAX_FIELD_BYTES].strip().strip(b"<>") for path in values(self.fields, b"return-path")[:1])
        envelope = self._sender or b"".join(paths).decode(errors="replace")
        return [*(author.address for author in authors(self.message.fields).mailboxes), *filter(None, [envelope])]

    @cached_property
    def is_flagged(self) -> bool:
        return flagged_by_filter(self.fields)


class _Trial:
    """One message against the rules."""

    def __init__(self, arrival: _Arrival, patterns: dict[str, PatternSet]) -> None:
        self._arrival, self._patterns = arrival, patterns
        self._searches: dict[tuple[str, tuple[str, ...]], Search | None] = {}
        self._names: dict[tuple[str, ...], set[str]] = {}
        self._deadline = time.thread_time() + MAX_SECONDS

    def meets(self, rule: Rule) -> bool:
        if rule.points >= 0 and rule.name in self._arrival.tests_on_delivery and _reads_verdicts(rule):
            return True  # spamd removed the fields that it matched
        for condition in rule.conditions:
            if not self._holds(condition, rule, is_exception=False):
                return False
        return not (rule.unless and all(self._holds(each, rule, is_exception=True) for each in rule.unless))

    def _holds(self, condition: Condition, rule: Rule, *, is_exception: bool) -> bool:
        arrival = self._arrival
        names: tuple[str, ...] = ()
        if condition.key == "earlier_filter":
            return arrival.is_flagged
        if condition.key == "client":
            address = parse_address(arrival.client)
            if address and any(address in network.addresses for network in condition.networks):
                return True
            names = tuple(filter(None, (arrival.client, arrival.checks.client_name)))
        elif condition.key == "sender":
            gains = (rule.points < 0) != is_exception and not rule.forgeable
            names = self._believed_author(is_exception) if gains else tuple(arrival.senders)
        if names and names not in self._names:
            self._names[names] = {each for name in names for each in listed_names(name if "@" in name else f"@{name}")}
        if names and not condition.names.isdisjoint(self._names[names]):
            return True
        for pattern in condition.patterns:  # noqa: SIM110 - a generator would double the time
            if self._finds(pattern, names):
                return True
        return False

    def _believed_author(self, is_exception: bool) -> tuple[str, ...]:
        """Credit needs proof. An exception is lost only if the checks ran, or a DNS timeout would junk good mail."""
        arrival = self._arrival
        author = authors(arrival.message.fields).sole
        is_believed = arrival.proof == Proof.PROVEN or (is_exception and arrival.proof == Proof.UNKNOWN)
        return (author.address,) if author and (is_believed or arrival.checks.is_local) else ()

    def _finds(self, pattern: Pattern, names: tuple[str, ...]) -> bool:
        part, arrival = pattern.part, self._arrival
        if (part, names) not in self._searches:
            check_time(self._deadline)
            is_named = part in ("sender", "client")
            text = searchable(names) if is_named else message_part(part, arrival.message, arrival.fields)
            self._searches[part, names] = None if text is None else Search(self._patterns[part], text, self._deadline)
        search = self._searches[part, names]
        return search is not None and search.finds(pattern.source)


def _own_verdict(fields: list[Field]) -> tuple[int, int]:
    """Where the verdict that spamd wrote on delivery starts and ends. It is no earlier filter's."""
    names = [name for name, _ in fields]
    if b"x-spam-checker-version" not in names:
        return 0, 0
    start = names.index(b"x-spam-checker-version")
    if not fields[start][1].startswith(b"spamd ") or b"x-spam-status" not in names[start : start + 5]:
        return 0, 0
    return start, names.index(b"x-spam-status", start) + 1


def _reads_verdicts(rule: Rule) -> bool:
    return any(
        condition.key == "earlier_filter"
        or any("x-spam-" in f"{pattern.part}{pattern.source}".lower() for pattern in condition.patterns)
        for condition in rule.conditions
    )
