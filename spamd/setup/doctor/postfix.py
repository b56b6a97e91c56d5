"""Checks of Postfix's wiring, and of the addresses that spamd sends spam to."""

import smtplib
import time
from collections.abc import Iterator
from email.utils import formatdate, make_msgid

from spamd.mail.received import host_name
from spamd.policy.users import split_address
from spamd.protocols.next_hop import DIVERT_NAME
from spamd.protocols.replies import REJECTED
from spamd.protocols.wire import Reply
from spamd.scan.judge import GTUBE_STRING
from spamd.settings.schema import Settings
from spamd.settings.values import Endpoint
from spamd.setup.doctor.finding import SETUP_POSTFIX, Finding, failed, ok, warning
from spamd.setup.postfix import submission, wiring
from spamd.setup.postfix.cautions import cautions
from spamd.setup.postfix.instance import Postfix
from spamd.setup.postfix.master import Service, parse
from spamd.setup.probe import NoAnswer, offer, reachable, reply_text, session
from spamd.setup.shipped import FILES

_REPORT_SERVICE = "spamd-report"
_HEADER_BYTES = 4096
_DELIVERY_SECONDS = 15
# It takes a command to learn each queued message's filter.
_QUEUE_SAMPLE = 200


class PostfixChecks:
    def __init__(self, postfix: Postfix, settings: Settings) -> None:
        self._postfix = postfix
        self._settings = settings
        self._services = parse(postfix.read_master())
        self._filtered = wiring.filtered(self._services)
        self._milter = settings.milter.listen if wiring.has_milter(self._services) else None
        # Whichever service listens there, even one that setup did not write.
        self._back = next(iter(wiring.on_port(self._services, settings.smtp.next_hop.port)), None)

    def all(self, send_to: str | None) -> Iterator[Finding]:
        yield from self._loop()
        if not self._filtered:
            yield failed("postfix", f"no service in {self._postfix.master_cf} gives its mail to spamd", SETUP_POSTFIX)
        else:
            yield from list(self._wiring()) or [self._wired_well()]
            yield from self._outgoing()
            yield from self._size_limits()
            yield from self._delimiter()
            yield from self._divert_address()
            yield from self._plus_domains()
            yield from self._filing()
        yield from self._report_addresses()
        yield from self._queue()
        if send_to:
            yield self._send(send_to)

    def _wired_well(self) -> Finding:
        names = ", ".join(service.name for service in self._filtered)
        return ok(
            "postfix", f"mail from {names} goes through spamd, {'milter' if self._milter else self._settings.smtp.mode}"
        )

    def _wiring(self) -> Iterator[Finding]:
        postfix, smtp = self._postfix, self._settings.smtp
        own, keys = wiring.unwired(postfix, self._services), [service.key for service in self._filtered]
        if wiring.has_milter(self._services) and not self._milter:
            fix = f"set milter.listen and restart spamd, or run {SETUP_POSTFIX}"
            yield failed("postfix", "Postfix calls spamd's milter, which is off, so senders get 451", fix)
            return
        newer = self._options_of_the_newer_recipe()
        for key, wanted in wiring.wired(postfix, own, smtp, keys, chain=True, milter=self._milter).items():
            if not (present := self._services.get(key)):
                yield failed("postfix", f"{postfix.master_cf} lacks the service {wanted.name}", SETUP_POSTFIX)
                continue
            wrong = [f"{k}={v}" for k, v in wanted.options.items() if present.options.get(k) != v]
            if wrong and all(option.startswith(newer) for option in wrong):
                detail = f"{wanted.name} has an earlier recipe, which works but lacks -o {' -o '.join(wrong)}"
                yield warning("postfix", detail, SETUP_POSTFIX)
            elif wrong == ["smtp_fallback_relay="] and "smtp_fallback_relay" in present.options:
                yield warning(
                    "postfix", f"{wanted.name} still has a way for mail queued before a change", SETUP_POSTFIX
                )
            elif wrong:
                yield failed(
                    "postfix", f"{wanted.name} in {postfix.master_cf} needs -o {' -o '.join(wrong)}", SETUP_POSTFIX
                )
        for listener in wiring.on_port(self._services, 25):
            server = wiring.smtp_server_behind(postfix, self._services, listener)
            if server and not wiring.mode_of(server) and not postfix.value(server, "smtpd_proxy_filter"):
                names = "".join(f" --service {each.name}" for each in (*self._filtered, listener))
                yield warning(
                    "postfix", f"mail to the port-25 service {listener.name} is not filtered", SETUP_POSTFIX + names
                )
        for caution in cautions(postfix, self._services):
            yield (failed if caution.is_fatal else warning)(caution.check, caution.problem, caution.fix)

    def _outgoing(self) -> Iterator[Finding]:
        postfix, services, listen = self._postfix, self._services, self._settings.milter.listen
        for obstacle in submission.obstacles(postfix, services):
            yield warning("outgoing", obstacle, "let users send through a service without that")
        wanted = submission.watched(postfix, services, listen)
        for service in submission.with_logins(postfix, services):
            if not listen or wanted[service.key] != services[service.key]:
                yield warning("outgoing", f"spamd does not see the mail sent through {service.name}", SETUP_POSTFIX)
            elif submission.is_watched(services[service.key]):
                yield ok("outgoing", f"spamd watches the mail that users send through {service.name}")

    def _options_of_the_newer_recipe(self) -> tuple[str, ...]:
        """Those that a site may lack. It is safe to map addresses before spamd, but not to map them nowhere."""
        maps_first = self._back and not wiring.maps_addresses(self._back) and not self._milter
        maps_later = wiring.is_chained(self._postfix, self._services)
        if maps_first and (maps_later or all(map(wiring.maps_addresses, self._filtered))):
            return ("receive_override_options=", "spamd_own_receive", "spamd_main_receive")
        return ("smtpd_proxy_timeout=",)

    def _loop(self) -> Iterator[Finding]:
        if not (back := self._back):
            return
        listen = reachable(self._settings.smtp.listen)
        for name in ("content_filter", "smtpd_proxy_filter"):
            value = self._postfix.value(back, name)
            if wiring.is_spamd_transport(value) or value.endswith(f":{listen.port}"):
                fix = f"point smtp.next_hop at a service of its own, with -o {name}= ({SETUP_POSTFIX})"
                yield failed("loop", f"the next hop {back.name} has {name}={value}, so mail returns to spamd", fix)
                return
        yield ok("loop", f"the next hop {back.name} does not send mail back to spamd")

    def _size_limits(self) -> Iterator[Finding]:
        own = self._settings.limits.message_bytes
        limit = max(self._size_limit(service) for service in self._filtered)
        cleanup = self._back and self._services.get(f"{self._postfix.value(self._back, 'cleanup_service_name')}/unix")
        tight = [each for each in (self._back, cleanup) if each and self._size_limit(each) < limit + _HEADER_BYTES]
        if limit + _HEADER_BYTES > own:
            accepted = "any size" if limit == float("inf") else f"{limit:.0f} bytes"
            detail = f"Postfix accepts {accepted}, and spamd only {own} (limits.message_bytes)"
            yield failed("size limits", detail, "raise limits.message_bytes, or lower Postfix's message_size_limit")
        elif tight:
            yield failed(
                "size limits", f"{tight[0].name} would refuse a message at the limit, once tagged", SETUP_POSTFIX
            )
        else:
            yield ok("size limits", f"a message of {limit:.0f} bytes passes spamd and returns")

    def _size_limit(self, service: Service) -> float:
        return int(self._postfix.value(service, "message_size_limit")) or float("inf")

    def _delimiter(self) -> Iterator[Finding]:
        theirs, ours = self._postfix.main["recipient_delimiter"], self._settings.users.delimiters
        detail = f"Postfix's recipient_delimiter is '{theirs}' and users.delimiters is '{ours}'"
        suffix_delimiter = (ours or "+")[0]
        if self._settings.actions.plus_domains and suffix_delimiter not in theirs:
            fix = f"make them equal: postconf recipient_delimiter={suffix_delimiter}"
            yield failed("delimiter", f"{detail}, so spam cannot reach a plus-address", fix)
        elif set(theirs) != set(ours):
            yield warning(
                "delimiter", f"{detail}, so they disagree on who a user is", f"set users.delimiters: '{theirs}'"
            )

    def _divert_address(self) -> Iterator[Finding]:
        if not (address := self._settings.actions.divert_to):
            return
        fix = "set actions.divert_to to the address of a real mailbox"
        target = self._virtual_alias(address) if self._back and not wiring.maps_addresses(self._back) else ""
        if target and address not in target.lower().replace(",", " ").split():
            detail = f"{address} is a virtual alias of {target}, and aliases are not expanded after spamd"
            yield failed("divert", detail, fix)
            return
        try:
            listener = self._entrance()
            if (reply := offer(listener, address)).ok:
                listener = self._settings.smtp.next_hop
                reply = offer(listener, address, DIVERT_NAME)
        except NoAnswer as error:
            yield failed("divert", f"cannot ask Postfix about {address}: {error}", "start Postfix")
            return
        if reply.ok:
            yield ok("divert", f"{listener} accepts mail for {address}")
        else:
            yield failed("divert", f"RCPT TO:<{address}> on {listener} got '{reply}'", fix)

    def _virtual_alias(self, address: str) -> str:
        """In the order of virtual(5)."""
        main = self._postfix.main
        local, domain = split_address(address, main["recipient_delimiter"])
        is_own = domain in f"{main['myorigin']} {main['mydestination']}".lower().replace(",", " ").split()
        keys = dict.fromkeys([address, f"{local}@{domain}", *([local] if is_own else []), f"@{domain}"])
        return next(filter(None, (self._postfix.look_up(key, main["virtual_alias_maps"]) for key in keys)), "")

    def _plus_domains(self) -> Iterator[Finding]:
        lists = [self._postfix.main[name] for name in ("mydestination", "virtual_mailbox_domains", "relay_domains")]
        for domain in self._settings.actions.plus_domains:
            if any(self._postfix.lists(domain, each) for each in lists):
                yield ok("divert", f"Postfix delivers for {domain}, so plus-addresses stay at this site")
            else:
                detail = f"{domain} is not in mydestination, virtual_mailbox_domains or relay_domains"
                yield warning("divert", detail, "keep only domains with mailboxes here in actions.plus_domains")

    def _filing(self) -> Iterator[Finding]:
        names = ("mailbox_transport", "mailbox_command", "local_transport", "virtual_transport", "relay_transport")
        routes = " ".join(self._postfix.main[name] for name in names)
        if self._settings.reports.spool and "lmtp" not in routes and "dovecot" not in routes:
            detail = f"none of {', '.join(names)} leads to Dovecot, so no Sieve rule may be filing spam"
            yield warning("filing", detail, "see 'Delivering through Dovecot' in docs/install.md")

    def _report_addresses(self) -> Iterator[Finding]:
        reports = self._settings.reports
        for address in (*reports.spam_addresses, *reports.ham_addresses):
            transport = self._postfix.look_up(address, self._postfix.main["transport_maps"]).partition(":")[0]
            if transport == _REPORT_SERVICE and f"{_REPORT_SERVICE}/unix" in self._services:
                yield ok("feedback", f"Postfix gives mail for {address} to spamd")
            else:
                detail = f"transport_maps does not lead {address} to a service named {_REPORT_SERVICE}"
                yield failed("feedback", detail, f"add {FILES}/config/postfix/report-addresses.* to Postfix")

    def _queue(self) -> Iterator[Finding]:
        delayed = [each for each in self._postfix.queue() if each.delays]
        waiting = self._postfix.bound_for(wiring.is_spamd_transport, delayed[:_QUEUE_SAMPLE])
        if waiting:
            count = f"{'at least ' if len(delayed) > _QUEUE_SAMPLE else ''}{len(waiting):,}"
            detail = f"messages waiting for spamd: {count}; {waiting[0].id} has '{waiting[0].delays[0]}'"
            yield warning("queue", detail, "mend the cause, then run 'postqueue -f'")

    def _entrance(self) -> Endpoint:
        """Where mail from outside would enter."""
        for listener in self._services.values():
            server, address = (
                wiring.smtp_server_behind(self._postfix, self._services, listener),
                wiring.address_of(listener),
            )
            if address and server in self._filtered:
                interface = self._postfix.main["inet_interfaces"].replace(",", " ").split()[0].strip("[]")
                usual = "localhost" if interface in ("all", "loopback-only") else interface
                return Endpoint(address.host or usual, address.port)
        raise NoAnswer("no filtered service listens on a port")

    def _send(self, address: str) -> Finding:
        """GTUBE is flagged even in a cold start, and flagged mail is never learnt unasked."""
        message = (
            f"From: spamd doctor <postmaster@{host_name()}>\nTo: <{address}>\nSubject: Test from spamd doctor\n"
            f"Date: {formatdate()}\nMessage-ID: {make_msgid(domain=host_name())}\n\n"
            f"This test should be tagged as spam, and filed under Junk.\n{GTUBE_STRING}\n"
        )
        with session(listener := self._entrance()) as (client, _):
            try:
                client.command_encoding = "utf-8"
                reply = client.mail("")
                reply = client.rcpt(address) if reply[0] == 250 else reply
                is_at_data = reply[0] == 250
                reply = client.data(message.replace("\n", "\r\n").encode()) if is_at_data else reply
            except smtplib.SMTPDataError as error:
                reply = error.smtp_code, bytes(error.smtp_error)  # type: ignore[arg-type]
        answer, tried = reply_text(reply), f"a test spam for {address} through {listener}"
        is_rejection = (reply[0], Reply(answer.encode()).status) == (REJECTED.code, REJECTED.status)
        if is_rejection and is_at_data and self._settings.actions.reject_at is not None:
            return ok("test mail", f"{tried} was rejected as spam, as actions.reject_at asks")
        if reply[0] != 250:
            return failed("test mail", f"{tried} got '{answer}'", "check the address, and mend the failures above")
        queue_id, deadline = answer.rpartition(" ")[2], time.monotonic() + _DELIVERY_SECONDS
        while left := [each for each in self._postfix.queue() if each.id == queue_id]:
            if left[0].delays or time.monotonic() > deadline:
                why = left[0].delays[0] if left[0].delays else left[0].queue
                return failed("test mail", f"{tried} is still queued as {queue_id}: {why}", "mend the failures above")
            time.sleep(0.1)
        where = "the inbox, since shadow mode is on" if self._settings.shadow else "Junk"
        return ok("test mail", f"{tried} passed the filter as {queue_id}; look for it in {where}")
