"""Where the sender of an incoming message stands with each recipient. docs/correspondents.md gives the rules."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from spamd.correspondents.book import Book, Known
from spamd.correspondents.fact_table import Taught
from spamd.correspondents.facts import NAME_COUNT, Fact, FactKind
from spamd.correspondents.likeness import imitation_signals, name_facts
from spamd.correspondents.threads import Thread
from spamd.features.sender_entries import Proof
from spamd.mail.addresses import authors
from spamd.mail.domains import registered_domain, registered_domains
from spamd.mail.message import Message
from spamd.policy import verdict as basis
from spamd.policy.lists import Listed, SenderLists
from spamd.policy.users import known_names, user_name
from spamd.settings.schema import Settings
from spamd.signals.checks import UNKNOWN, Checks
from spamd.signals.origin import Origin
from spamd.signals.providers import is_free_mail
from spamd.signals.recorded import stored_checks

# For so many recipients a message is compared with the names and domains that they know.
_COMPARED_RECIPIENTS = 3
# The true sender's mail does better in the checks than this.
_SIGNS_OF_FORGERY = frozenset({"KNOWN_SENDER_UNPROVEN", "OWN_DOMAIN_UNPROVEN"})


class Standing:
    def __init__(
        self, book: Book, settings: Settings, message: Message, origin: Origin, checks: Checks = UNKNOWN
    ) -> None:
        self._known, self._lists, self._settings = book.facts(), book.lists(), settings
        self._message, self._origin, self._checks = message, origin, checks
        self._authors = authors(message.fields)

    def signals(self, recipients: Sequence[str]) -> frozenset[str]:
        """Those of a name or a domain that passes for a known one."""
        if not (self._known and self._authors.mailboxes) or self._checks.is_local:
            return frozenset()
        users = [user_name(each, self._settings.users) for each in recipients[:_COMPARED_RECIPIENTS] if each]
        author, own = self._authors.mailboxes[-1], registered_domains(self._settings.site.domains)
        found = frozenset(imitation_signals(self._known, author, users, own, is_proven=self._is_proven))
        is_cleared = found and any(self._known(FactKind.WROTE_TO, user, self._author) for user in users)
        return frozenset() if is_cleared or (found and self._is_lists_own_address) else found

    def on_own_list(self, recipient: str, envelope_sender: str, site_lists: SenderLists) -> Listed:
        """By the rules and the proof of the site's lists."""
        for user in known_names(recipient, self._settings.users) if self._lists else ():
            if self._lists(FactKind.HAS_LISTS, user):
                allow, block = (_OwnList(self._lists, kind, user) for kind in (FactKind.ALLOWS, FactKind.BLOCKS))
                if listed := site_lists.match_with(allow, (), block, self._message, envelope_sender, self._checks):
                    return listed
        return None

    def credit(self, recipient: str, signals: Collection[str]) -> str | None:
        """The basis on which the recipient is to get the message whatever it says. `signals` are all that it has."""
        if not (self._known and self._author):
            return None
        is_doubted = self._origin.proof == Proof.FAILED or not _SIGNS_OF_FORGERY.isdisjoint(signals)
        for user in known_names(recipient, self._settings.users):
            sent = [each for each in self._thread.ancestors() if self._known(FactKind.PARTY, each, user)]
            if any(self._came_by_its_list(each) or (not is_doubted and self._may_answer(each, user)) for each in sent):
                return basis.ANSWER
            if self._is_correspondent_of(user):
                return basis.CORRESPONDENT
        return None

    @property
    def is_anyones_correspondent(self) -> bool:
        """By the address alone: a lesson on a forgery would harm the true sender too."""
        addresses = (user_name(each.address, self._settings.users) for each in self._authors.mailboxes)
        return any(self._known(FactKind.ADDRESSEE, address) for address in addresses)

    def facts_of_list(self, recipient: str, now: float) -> Iterator[Taught]:
        """What a list's mail shows: that a user's message is public, and from which network the list sends."""
        address = self._list_address if self._known else ""
        if not address:
            return
        user, own = user_name(recipient, self._settings.users), self._thread.own_id()
        facts = [
            Fact(FactKind.PUBLIC, (each,), user)
            for each in (own, *self._thread.ancestors())
            if self._known(FactKind.PARTY, each, address) and not self._known(FactKind.PUBLIC, each)
        ]
        # Only the first copy: by the second, anyone may know the Message-ID.
        is_echo = address != user and self._known(FactKind.PARTY, own, address) and self._known(FactKind.RECENT, own)
        if is_echo and self._origin.network and not self._known(FactKind.ECHOED, own):
            facts += [
                Fact(FactKind.ECHOED, (own,), user),
                Fact(FactKind.LIST_HOST, (address, self._origin.network), user),
            ]
        if facts:
            yield Taught(user, now, facts)

    def facts_of_name(self, recipient: str, now: float) -> Iterator[Taught]:
        """A correspondent who writes back is a regular one, under the name that they give."""
        user = user_name(recipient, self._settings.users)
        if self._authors.sole and self._known and self._is_correspondent_of(user):
            yield Taught(user, now, name_facts(user, self._authors.sole, user, NAME_COUNT))

    def _is_correspondent_of(self, user: str) -> bool:
        return self._is_proven and self._known(FactKind.WROTE_TO, user, self._author) and not self._is_lists_own_address

    def _may_answer(self, sent: str, user: str) -> bool:
        known = self._known
        if self._is_lists_own_address or self._author == user:
            return False
        is_addressee = known(FactKind.PARTY, sent, self._author)
        domain = registered_domain(self._author.rpartition("@")[2])
        if self._is_proven and is_addressee:
            return True
        if known(FactKind.PUBLIC, sent):
            return False
        # A private Message-ID is itself a proof. But old ones are stolen with mailboxes, so others must show more.
        if is_addressee or (self._is_proven and known(FactKind.PARTY, sent, f"@{domain}")):
            return True
        return known(FactKind.RECENT, sent) and known(FactKind.TOPIC, sent, self._thread.topic())

    def _came_by_its_list(self, sent: str) -> bool:
        """A list breaks its members' proofs, so it is the list that must be proven."""
        address, known = self._list_address, self._known
        if not (address and known(FactKind.PARTY, sent, address) and known(FactKind.TOPIC, sent, self._thread.topic())):
            return False
        checks = self._checks
        if not checks.is_live:
            checks = stored_checks(self._message, self._settings.lists.authserv_ids)
        proven = [each.domain for each in checks.dkim or () if each.result == "pass"]
        proven += [checks.spf_domain] * (checks.spf == "pass")
        if registered_domain(address.rpartition("@")[2]) in map(registered_domain, proven):
            return True
        return checks.spf != "fail" and known(FactKind.LIST_HOST, address, self._origin.network)

    @property
    def _is_proven(self) -> bool:
        return self._origin.proof == Proof.PROVEN

    @property
    def _is_lists_own_address(self) -> bool:
        """A list that rewrites From proves its own address under every poster's name."""
        return self._author == self._list_address != ""

    @cached_property
    def _author(self) -> str:
        return user_name(self._authors.sole.address, self._settings.users) if self._authors.sole else ""

    @cached_property
    def _thread(self) -> Thread:
        return Thread(self._message)

    @cached_property
    def _list_address(self) -> str:
        address = self._thread.list_address()
        # Anyone can get a free provider's proof, and name one of its users as the list.
        if not address or is_free_mail(registered_domain(address.rpartition("@")[2])):
            return ""
        return user_name(address, self._settings.users)


class _OwnList:
    def __init__(self, known: Known, kind: FactKind, user: str) -> None:
        self._known, self._kind, self._user = known, kind, user

    def __contains__(self, sender: object) -> bool:
        return self._known(self._kind, self._user, str(sender))
