"""`spamd setup postfix`: what to print, apply and undo.

Queued mail remembers its filter's address. So new services are tried before any mail is sent to them, and when an
address goes away, a bridge serves the mail that remembers it until there is none left.
"""

import socket
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from spamd.errors import SpamdError
from spamd.policy.alias_tables import AliasTables
from spamd.protocols.milter_probe import milter_problem
from spamd.settings.schema import Milter, Settings, Smtp
from spamd.settings.values import Endpoint
from spamd.setup.edits import Edit, Plan, applied, backups_of, read_text
from spamd.setup.postfix import submission, wiring
from spamd.setup.postfix.access_tables import filter_tables
from spamd.setup.postfix.cautions import cautions
from spamd.setup.postfix.instance import Postfix, Queued
from spamd.setup.postfix.master import Service, Services, parse, rewrite
from spamd.setup.probe import NoAnswer, greet, reachable

# For Postfix to take a reload, and to answer after it.
_RELOAD_SECONDS = 10
# For the clients of before a reload to leave.
_CLIENT_SECONDS = 10
# For spamd to renew its connections to the return service. The first release kept them for a minute.
_RETURN_SECONDS = 70
# For mail that was waiting to pass spamd.
_FLUSH_SECONDS = 3
_POLL_SECONDS = 0.1
_IDS_AT_ONCE = 500


def milter_address(postfix: Postfix | None, settings: Settings, mode: str | None) -> Endpoint | None:
    """Where the milter is, if that is the mode to wire: because it is asked for, or else because it is wired now."""
    if mode == "milter" and not settings.milter.listen:
        raise SpamdError("--mode milter needs milter.listen: set it, such as to 127.0.0.1:10027, and restart spamd")
    is_wired = not mode and postfix and wiring.has_milter(parse(postfix.read_master()))
    return settings.milter.listen if mode == "milter" or is_wired else None


def watch_address(postfix: Postfix | None, settings: Settings) -> Endpoint | None:
    """Where the milter is to watch outgoing mail: at milter.listen, or else at a free port beside the next hop's."""
    if settings.milter.listen or not postfix:
        return settings.milter.listen
    services, beside = parse(postfix.read_master()), reachable(settings.smtp.next_hop)
    ports = range(beside.port + 1, min(beside.port + 20, 65536)) if submission.with_logins(postfix, services) else ()
    unused = (port for port in ports if port != settings.smtp.listen.port and not wiring.on_port(services, port))
    return next(filter(_is_free, (Endpoint(beside.host, port) for port in unused)), None)


def describe(
    postfix: Postfix | None,
    smtp: Smtp,
    names: Sequence[str],
    *,
    chain: bool,
    milter: Endpoint | None = None,
    watch: Endpoint | None = None,
) -> str:
    if postfix is None:
        return wiring.recipe(smtp, milter) + (f"\n{submission.recipe(watch)}" if watch and watch.port else "")
    present = parse(postfix.read_master())
    wanted, own = _wanted(postfix, present, smtp, names, chain, milter), wiring.unwired(postfix, present)
    wanted = submission.watched(postfix, wanted, watch)
    return "\n".join(
        f"# {'Give your service these options' if key in own else 'Add this service'}, in {postfix.master_cf}:\n"
        f"{service.entry()}\n"
        for key, service in wanted.items()
        if service != own.get(key)
    )


def apply(
    postfix: Postfix,
    smtp: Smtp,
    names: Sequence[str],
    *,
    chain: bool,
    milter: Endpoint | None = None,
    watch: Endpoint | None = None,
) -> Plan:
    text = postfix.read_master()
    present = parse(text)
    wanted = submission.watched(postfix, _wanted(postfix, present, smtp, names, chain, milter), watch)
    _refuse_taken_ports(postfix, present, smtp, milter)
    warnings = [*_daemon_warnings(smtp, milter), *(each.problem for each in cautions(postfix, wanted))]
    warnings += submission.obstacles(postfix, wanted)
    if watch and any(map(submission.is_watched, wanted.values())) and _is_free(reachable(watch)):
        warnings.append("outgoing mail leaves unwatched until spamd is restarted: systemctl restart spamd-filter")
    change = _Change(postfix, text, present, wanted, smtp.listen)
    return Plan([change.final], change.carry_out, warnings)


def undo(postfix: Postfix, quarantined: int = 0) -> Plan:
    if wiring.is_spamd_transport(postfix.main["content_filter"]):
        raise SpamdError(f"content_filter in {postfix.folder}/main.cf points at spamd; remove it there first")
    text = postfix.read_master()
    present = parse(text)
    change = _Change(postfix, text, present, wiring.unwired(postfix, present), None)
    warning = (
        f"messages in the quarantine: {quarantined:,}. 'spamd quarantine release' needs the service that this removes"
    )
    return Plan([change.final], change.carry_out, [warning] if quarantined else [])


class _Change:
    """From the present services to the wanted ones. `listen` is where spamd will be, or None on removal."""

    def __init__(self, postfix: Postfix, text: str, present: Services, wanted: Services, listen: Endpoint | None):
        self._postfix = postfix
        self._present, self._wanted = present, wanted
        self._wanted_filters = _filters(wanted)
        self._listen = listen
        self._text = text
        self.final = Edit(postfix.master_cf, text, self._as_backed_up(rewrite(text, wanted)))

    def carry_out(self) -> Iterator[str]:
        self._is_running = self._postfix.is_running()
        old, new = wiring.return_service(self._present), wiring.return_service(self._wanted)
        mapping_moves = old and new and wiring.maps_addresses(new) and not wiring.maps_addresses(old)
        if mapping_moves:
            self._await_expanded_mail()
        if self._is_running and self._wanted.keys() - self._present.keys():
            prepared = rewrite(self._text, self._wanted | self._present)
            yield from self._install(prepared, self._wanted, "Reloaded Postfix, and tried the new services")
        if old and new and mapping_moves and self._is_running:
            yield from self._let_return_service_map_addresses(old, new)
        filter_moves = _filters(self._present) - self._wanted_filters
        # Servers first: one may queue its message and leave between the two looks.
        if wiring.TRANSPORT in self._present and (
            filter_moves or not self._old_servers_have_left() or self._left_behind()
        ):
            bridge = wiring.bridged(self._wanted, self._present, self._listen)
            yield from self._install(rewrite(self._text, bridge), bridge)
            busy = not _comes_true(self._old_servers_have_left, _CLIENT_SECONDS)
            # Requeueing would take mail past a filter that follows spamd, and past spamd at its new address.
            if self._listen is None and not wiring.is_chained(self._postfix, self._present):
                yield from self._requeue()
            if (left := self._left_behind()) or busy:
                yield self._why_bridge_stays(left)
                return
        yield from self._install(self.final.after or "", self._wanted)

    def _await_expanded_mail(self) -> None:
        """Mail that is waiting for spamd has had its aliases expanded, and a second time may add a second copy."""
        postfix, ids = self._postfix, {message.id for message in self._changed_by_expansion()}
        if ids and self._is_running:
            postfix.run("postqueue", "-f")
            _comes_true(
                lambda: not any(each.id in ids and each.queue != "hold" for each in postfix.queue()), _FLUSH_SECONDS
            )
        if left := sorted(ids & {message.id for message in postfix.queue()}):
            raise SpamdError(
                f"nothing was changed, since aliases would be expanded twice for mail that is waiting for spamd: "
                f"{' '.join(left[:10])}. The present wiring still works. Run this again once that mail has left"
            )

    def _changed_by_expansion(self) -> list[Queued]:
        postfix, queue = self._postfix, self._postfix.queue()
        if queue and not any(postfix.main[name] for name in ("always_bcc", "sender_bcc_maps", "recipient_bcc_maps")):
            members = next(AliasTables(postfix.folder).expansions({to for each in queue for to in each.recipients}))
            queue = [each for each in queue if any(members[to] != [to.lower()] for to in each.recipients)]
        return postfix.bound_for(wiring.is_spamd_transport, queue)

    def _let_return_service_map_addresses(self, old: Service, new: Service) -> Iterator[str]:
        """Before the entrances stop doing so: an alias that neither expands would bounce."""
        mapping = self._wanted | self._present | {old.key: replace(old, options=new.options), new.key: new}
        yield from self._install(rewrite(self._text, mapping), mapping, "Reloaded Postfix with the new return service")
        outdated = f"receive_override_options={old.options['receive_override_options']}"
        if not _comes_true(lambda: not any(outdated in each for each in self._smtp_servers()), _RETURN_SECONDS):
            raise SpamdError("an old return service is still busy; run this command again, to finish")

    def _smtp_servers(self) -> Iterable[list[str]]:
        return self._postfix.daemons("smtpd").values()

    def _install(self, text: str, services: Services, said: str = "Reloaded Postfix") -> Iterator[str]:
        if text == self._text:
            return
        edit = Edit(self._postfix.master_cf, self._text, text, backup=self._text == self.final.before)
        with applied([edit], self._reload_if_possible) as done:
            self._postfix.run("postfix", "check")
            if self._is_running:
                self._reload()
                if (back := wiring.return_service(services)) and (address := wiring.address_of(back)):
                    _await_return_service(address)
        self._text = text
        yield from done
        yield said if self._is_running else "Postfix is not running; it reads the change when it starts"

    def _reload(self) -> None:
        """`postfix reload` only sends a signal. A new queue manager shows that master has acted on it."""
        old = self._queue_managers()
        self._postfix.run("postfix", "reload")
        _comes_true(lambda: bool(self._queue_managers() - old), _RELOAD_SECONDS)

    def _queue_managers(self) -> set[int]:
        return set(self._postfix.daemons("qmgr", "oqmgr"))

    def _reload_if_possible(self) -> None:
        if self._is_running:
            with suppress(SpamdError):  # the first failure is the one to tell
                self._reload()

    def _old_servers_have_left(self) -> bool:
        """An smtpd keeps the options that it was started with until its client leaves."""
        if not self._is_running:
            return True
        words = (word for arguments in self._smtp_servers() for word in arguments)
        filters = {word.partition("=")[2] for word in words if word.startswith("content_filter=")}
        return not any(map(self._is_outdated, filters))

    def _is_outdated(self, content_filter: str) -> bool:
        return wiring.is_spamd_transport(content_filter) and content_filter not in self._wanted_filters

    def _left_behind(self) -> list[Queued]:
        """Mail whose filter is spamd at an address that new mail will not get."""
        # Requeued mail waits in maildrop, and forgets its filter on the way out.
        queue = [message for message in self._postfix.queue() if message.queue != "maildrop"]
        return self._postfix.bound_for(self._is_outdated, queue)

    def _requeue(self) -> Iterator[str]:
        # Requeueing releases held mail, and may deliver twice what is being delivered just now.
        queues = ("incoming", "deferred") if self._is_running else ("incoming", "deferred", "active")
        ids = [message.id for message in self._left_behind() if message.queue in queues]
        for start in range(0, len(ids), _IDS_AT_ONCE):
            options = [word for each in ids[start : start + _IDS_AT_ONCE] for word in ("-r", each)]
            self._postfix.run("postsuper", *options, *queues)
        if ids:
            if self._is_running:
                self._postfix.run("postkick", "public", "pickup", "W")  # it would look only within a minute
            yield f"Requeued the mail that was waiting for spamd: {' '.join(ids)}"

    def _why_bridge_stays(self, left: list[Queued]) -> str:
        named = ", ".join(f"{message.id} ({message.queue})" for message in left[:10])
        more = f" and {len(left) - 10} more" if len(left) > 10 else ""
        mail = f"Queued mail still remembers the old filter: {named}{more}" if left else "A client is still sending"
        route = "reaches spamd's new address" if self._listen else "is delivered with or without spamd"
        return (
            f"{mail}. master.cf keeps a way for such mail, so that it {route}; held mail stays held. "
            "Run this command again when it has left, to finish"
        )

    def _as_backed_up(self, text: str) -> str:
        """postconf lays out afresh what it edits. A backup that says the same has the site's own layout."""
        if self._listen is None and text != self._text:
            for backup in backups_of(self._postfix.master_cf):
                if _words(old := read_text(backup) or "") == _words(text) and parse(old) == self._wanted:
                    return old
        return text


def _words(text: str) -> list[str]:
    """Equal for two texts that differ only in layout and order, comments included."""
    return sorted(text.replace("{", " ").replace("}", " ").replace("=", " ").split())


def _filters(services: Services) -> set[str]:
    return {
        each.options["content_filter"] for each in wiring.filtered(services) if wiring.mode_of(each) == "after-queue"
    }


def _wanted(
    postfix: Postfix, present: Services, smtp: Smtp, names: Sequence[str], chain: bool, milter: Endpoint | None
) -> Services:
    keys = wiring.choose(postfix, present, names)
    chain = chain or wiring.is_chained(postfix, present)
    wanted = wiring.wired(postfix, wiring.unwired(postfix, present), smtp, keys, chain=chain, milter=milter)
    back = wiring.return_service(present)
    # An alias in mail that FILTER takes past the return service would bounce. But a return service that expands
    # aliases already must go on, for the mail that is on its way there.
    may_map_first = smtp.mode == "after-queue" and not milter and not (back and wiring.maps_addresses(back))
    if may_map_first and any(filter_tables(postfix, wanted[key]) for key in keys):
        wanted = wiring.mapping_first(wanted)
    for caution in cautions(postfix, wanted):
        if caution.is_fatal:
            raise SpamdError(f"{caution.problem}; {caution.fix}")
    return wanted


def _refuse_taken_ports(postfix: Postfix, present: Services, smtp: Smtp, milter: Endpoint | None) -> None:
    """A port that Postfix cannot open stops all of Postfix, and `postfix check` does not notice."""
    used = {"smtp.listen": smtp.listen, "smtp.next_hop": smtp.next_hop} | ({"milter.listen": milter} if milter else {})
    for key, address in zip(used, map(reachable, used.values()), strict=True):
        if taken := wiring.on_port(wiring.unwired(postfix, present), address.port):
            raise SpamdError(f"{key}: Postfix's service {taken[0].name} has port {address.port}; set another port")
        protocols = postfix.main["inet_protocols"]
        if "all" not in protocols and ("ipv6" if ":" in address.host else "ipv4") not in protocols:
            raise SpamdError(f"{key}: Postfix cannot use {address}, since its inet_protocols is {protocols}")
    address = reachable(smtp.next_hop)
    if address not in map(wiring.address_of, present.values()) and not _is_free(address):
        raise SpamdError(f"smtp.next_hop: Postfix could not listen on {address}; set another port")


def _is_free(address: Endpoint) -> bool:
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        socket.create_server((address.host, address.port), family=family).close()
    except OSError:
        return False
    return True


def _daemon_warnings(smtp: Smtp, milter: Endpoint | None) -> Iterator[str]:
    try:
        greeting = greet(smtp.listen)
    except NoAnswer as error:
        meanwhile = (
            "mail will wait in the queue" if smtp.mode == "after-queue" and not milter else "senders will get 451"
        )
        yield f"spamd is not running: {error}. Until it is, {meanwhile}. Start it: systemctl start spamd-filter"
        return
    if not greeting.is_spamd:
        raise SpamdError(f"smtp.listen: {smtp.listen} answers '{greeting.banner}', which is not spamd")
    if milter and (problem := milter_problem(Milter(reachable(milter)), _RELOAD_SECONDS)):
        raise SpamdError(f"milter.listen {milter} {problem}. Restart spamd first: systemctl restart spamd-filter")


def _comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_true := condition()) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return is_true


def _await_return_service(address: Endpoint) -> None:
    deadline = time.monotonic() + _RELOAD_SECONDS
    while True:
        try:
            greet(address)
            return
        except NoAnswer as error:
            if time.monotonic() > deadline:
                raise SpamdError(f"after the reload {error}; see 'postfix status' and Postfix's log") from error
            time.sleep(_POLL_SECONDS)
