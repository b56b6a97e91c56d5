"""Decides what becomes of a message, given its envelope and each recipient's verdict."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from spamd.mail.envelope import Envelope, Mailbox
from spamd.policy.users import split_address, user_name
from spamd.policy.verdict import EXEMPT, TRAP, Verdict
from spamd.settings.schema import Settings
from spamd.settings.values import in_networks

Action = Literal["deliver", "tag", "plus-address", "divert", "quarantine", "reject", "discard"]

# Past this many copies of a message, recipients whose outcome is the same share one, whatever their scores.
MAX_COPIES = 20

_TRAP_POINTS = 100.0
_IN_THEIR_MAILBOXES = ("deliver", "tag", "plus-address")
_severity = attrgetter("spam", "points")
_severity_of_route = attrgetter("verdict.spam", "verdict.points")


class Route(Struct, frozen=True):
    """What becomes of the message for some of its recipients."""

    action: Action
    verdict: Verdict
    recipients: tuple[Mailbox, ...]
    # Where it goes, which differs from `recipients` when it is diverted.
    destinations: tuple[Mailbox, ...]


def is_exempt(recipient: Mailbox, envelope: Envelope, settings: Settings) -> bool:
    names = {recipient.address, envelope.addressed_to, *envelope.users_of(recipient.address)}
    # Any sender can set ORCPT, so it counts only where the settings know it as this recipient's alias.
    for parameter in recipient.parameters if settings.users.aliases else ():
        original = parameter.partition(";")[2] if parameter.upper().startswith("ORCPT=") else ""
        if original and user_name(original, settings.users) == user_name(recipient.address, settings.users):
            names.add(original)
    for name in names:
        if name and is_exempt_address(name, settings):
            return True
    return bool(settings.exempt.clients) and in_networks(envelope.client, settings.exempt.clients)


def is_exempt_address(address: str, settings: Settings) -> bool:
    local, domain = split_address(address.lower(), settings.users.delimiters)
    # Mail to a report address carries spam on purpose.
    listed = (*settings.exempt.recipients, *settings.reports.spam_addresses, *settings.reports.ham_addresses)
    return local in listed or f"{local}@{domain}" in listed


def plan(verdicts: Sequence[Verdict], envelope: Envelope, settings: Settings) -> list[Route]:
    """`verdicts` has one for each recipient. Those who fare alike share a route, and the mildest route comes first."""
    traps = () if settings.shadow or not settings.traps.addresses else _traps(envelope, settings)
    if not traps:
        return _routes(list(zip(envelope.recipients, verdicts, strict=True)), envelope, settings)
    others = [pair for pair in zip(envelope.recipients, verdicts, strict=True) if pair[0] not in traps]
    routes = _routes(others, replace(envelope, recipients=tuple(recipient for recipient, _ in others)), settings)
    caught = Route("discard", Verdict(True, _TRAP_POINTS, settings.scoring.threshold, TRAP), traps, traps)
    return routes if routes and routes[0].action == "reject" else [*routes, caught]


def _traps(envelope: Envelope, settings: Settings) -> tuple[Mailbox, ...]:
    """With a suffix only after "+": where "-" is a delimiter, trap-door may be somebody."""
    delimiters = {"", "+" if "+" in settings.users.delimiters else ""}
    return tuple(
        each
        for each in envelope.recipients
        if any("@".join(split_address(each.address.lower(), mark)) in settings.traps.addresses for mark in delimiters)
    )


def _routes(verdicts: list[tuple[Mailbox, Verdict]], envelope: Envelope, settings: Settings) -> list[Route]:
    exempt: list[Mailbox] = []
    judged: list[tuple[Mailbox, Verdict]] = []
    for recipient, verdict in verdicts:
        if is_exempt(recipient, envelope, settings):
            exempt.append(recipient)
        else:
            judged.append((recipient, verdict))
    if settings.shadow and judged:
        mildest = min((verdict for _, verdict in judged), key=_severity)
        return [Route("deliver", mildest, envelope.recipients, envelope.recipients)]
    # SMTP cannot reject for some recipients only.
    may_reject = settings.actions.reject_at is not None and not envelope.is_queued and not exempt
    may_reject = may_reject and all(_action(verdict, settings, may_reject=True) == "reject" for _, verdict in judged)
    # A milter has one copy, and each further one is sent round through the next hop.
    routes = _grouped(judged, settings, may_reject=may_reject, by_score=envelope.interface != "milter")
    if len(routes) > MAX_COPIES:
        routes = _grouped(judged, settings, may_reject=may_reject, by_score=False)
    if not exempt:
        return routes
    if routes and not routes[0].verdict.spam:
        sharing = {*routes[0].recipients, *exempt}
        together = tuple(recipient for recipient in envelope.recipients if recipient in sharing)
        return [Route("deliver", routes[0].verdict, together, together), *routes[1:]]
    # Naming postmaster must not open every inbox.
    spared = Verdict(False, 0.0, settings.scoring.threshold, EXEMPT)
    return [Route("deliver", spared, tuple(exempt), tuple(exempt)), *routes]


def _grouped(
    judged: list[tuple[Mailbox, Verdict]], settings: Settings, *, may_reject: bool, by_score: bool
) -> list[Route]:
    """Each group gets the mildest of its verdicts."""
    groups: dict[tuple[Action, float], tuple[list[Mailbox], list[Verdict]]] = {}
    last = None
    for recipient, verdict in judged:
        if verdict is not last:  # those who have taught nothing share one
            action, last = _action(verdict, settings, may_reject=may_reject), verdict
            score = verdict.rounded if by_score and action in _IN_THEIR_MAILBOXES else 0
            members, verdicts = groups.setdefault((action, score), ([], []))
            verdicts.append(verdict)
        members.append(recipient)
    routes = []
    for (action, _), (members, verdicts) in groups.items():
        recipients = tuple(members)
        routes.append(
            Route(action, min(verdicts, key=_severity), recipients, _destinations(action, recipients, settings))
        )
    return sorted(routes, key=_severity_of_route)


def _action(verdict: Verdict, settings: Settings, *, may_reject: bool) -> Action:
    if not verdict.spam:
        return "deliver"
    actions = settings.actions
    levels: dict[Action, float | None] = {
        "reject": actions.reject_at if may_reject else None,
        "quarantine": actions.quarantine_at,
        "divert": actions.divert_at,
        "plus-address": actions.plus_address_at,
    }
    reached = {action: level for action, level in levels.items() if level is not None and verdict.points >= level}
    return max(reached, key=reached.__getitem__, default="tag")


def _destinations(action: Action, recipients: tuple[Mailbox, ...], settings: Settings) -> tuple[Mailbox, ...]:
    if action == "divert" and settings.actions.divert_to:
        return (Mailbox(settings.actions.divert_to),)
    if action == "plus-address":
        return tuple(_plus_address(recipient, settings) for recipient in recipients)
    return recipients


def _plus_address(recipient: Mailbox, settings: Settings) -> Mailbox:
    delimiters = settings.users.delimiters
    local, domain = split_address(recipient.address, "+" if "+" in delimiters else "")
    # With "-" as a delimiter, mary-ann may be Mary's address with a suffix, or someone else's.
    if domain not in settings.actions.plus_domains or any(character in local for character in delimiters + '"'):
        return recipient
    written_domain = recipient.address.rpartition("@")[2]
    return Mailbox(f"{local}{delimiters[0]}{settings.actions.plus_suffix}@{written_domain}", recipient.parameters)
