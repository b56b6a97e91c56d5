"""Who a message says it is from and to, read once for all detectors."""

from collections.abc import Collection

from spamd.mail.addresses import NamedAddress, authors, bare_addresses
from spamd.mail.domains import MAX_DOMAIN_LENGTH, registered_domain, registered_domains
from spamd.mail.message import Message
from spamd.signals.providers import is_free_mail

_MAX_FIELD_BYTES = 600
_MAX_NAME_CHARACTERS = 200


class Parties:
    def __init__(self, message: Message, site_domains: Collection[str]) -> None:
        # Only the sender's own fields, which a reported copy has too.
        self.fields = message.first_values
        self.authors = authors(message.fields)
        author = self.authors.mailboxes[-1] if self.authors.mailboxes else NamedAddress("", "")
        self.name, self.address = author.name[:_MAX_NAME_CHARACTERS], author.address
        local_part, _, host = author.address.rpartition("@")
        self.local_part, self.host = local_part[:64], host[-MAX_DOMAIN_LENGTH:]
        self.domain = registered_domain(self.host)
        self.is_mail_server = self.local_part in ("mailer-daemon", "postmaster")
        self.is_free_mail = is_free_mail(self.domain) and not self.is_mail_server
        self.recipients = self.addresses(b"to")
        self.site_domains = registered_domains(tuple(site_domains))

    def addresses(self, field: bytes) -> tuple[str, ...]:
        return bare_addresses(self.fields[field][:_MAX_FIELD_BYTES]) if field in self.fields else ()
