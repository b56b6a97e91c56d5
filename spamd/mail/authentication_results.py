"""Reads Authentication-Results fields (RFC 8601), and tells the site's own from those that a sender wrote."""

import re
from collections.abc import Collection, Iterator
from itertools import takewhile
from urllib.parse import quote, unquote

from msgspec import Struct

from spamd.mail.domains import ascii_domain, registered_domain
from spamd.mail.headers import Field
from spamd.mail.hops import TrustedHosts, parse_received
from spamd.mail.structured import tokens, unquoted

MAX_FIELDS = 50
MAX_FIELD_BYTES = 8 << 10
# In all the fields that are read.
MAX_BYTES = 64 << 10

# The properties that name the domain which a method checked.
_DOMAIN_PROPERTIES = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}
_FAILURES = ("fail", "softfail", "hardfail")
# No server puts its results beneath these.
_AUTHORS_FIELDS = (b"from", b"to", b"subject")
# A value may hold equals signs, as addresses of SRS and VERP do. It runs up to the space before the next name.
_PROPERTY = re.compile(r"(?<!\S)([^\s=]++) *+= *+([^ ]*+.*?)(?= [^\s=]++ *+=|\Z)")


class AuthResult(Struct, frozen=True):
    """`dkim=pass header.d=example.org`, in lower case."""

    method: str
    result: str
    properties: dict[str, str]

    @property
    def domain(self) -> str:
        """The domain that DMARC, DKIM or SPF checked, or nothing."""
        for name in _DOMAIN_PROPERTIES.get(self.method, ()):
            if name in self.properties:
                return ascii_domain(self.properties[name].rpartition("@")[2])
        return ""


class AuthenticationResults(Struct, frozen=True):
    authserv_id: str
    # OpenDKIM and OpenDMARC can put the queue id after the authserv-id and a slash.
    job_id: str
    results: list[AuthResult]


def parse_results(value: bytes) -> AuthenticationResults:
    words, is_well_formed = tokens(value[:MAX_FIELD_BYTES].replace(b")", b") ").replace(b"%", b"%25"), b"; \t")
    text = b"".join(map(_escaped, words) if b'"' in value else words).decode(errors="replace").lower()
    statements = [statement for each in text.split(";") if (statement := " ".join(each.split()))]
    has_id = bool(statements) and "=" not in statements[0]  # Microsoft leaves it out
    server, _, job_id = unquote(statements.pop(0).split()[0]).partition("/") if has_id else ("", "", "")
    if not is_well_formed or len(value) > MAX_FIELD_BYTES:
        statements = []  # text that the sender chose may have broken out of a comment, or been cut short
    return AuthenticationResults(ascii_domain(server), job_id, list(filter(None, map(_result, statements))))


def own_results(fields: list[Field], authserv_ids: Collection[str]) -> list[AuthResult]:
    """What the site's own servers found. `fields` is the whole header, with the fields that delivery added."""
    found: list[AuthResult] = []
    for field in _own_fields(fields, authserv_ids):
        # Where nothing marks the end of the site's fields, a sender's may follow them. So a lower field never
        # answers a question again, gives no pass beneath a failure, and has no DMARC result, which is written last.
        answered = {"dmarc", *(result.method for result in found)} if found else set()
        has_failed = any(result.result in _FAILURES for result in found)
        found += [
            result
            for result in field.results
            if result.method not in answered and not (has_failed and result.result == "pass")
        ]
    return found


def proves(results: list[AuthResult], domain: str) -> bool:
    """Whether there is a pass for `domain`, or for a parent of it with the same owner, and no DMARC failure."""
    if any(result.method == "dmarc" and result.result == "fail" for result in results):
        return False
    return any(
        f".{domain}".endswith(f".{result.domain}") and registered_domain(result.domain) == registered_domain(domain)
        for result in results
        if result.result == "pass" and result.domain
    )


def _own_fields(fields: list[Field], authserv_ids: Collection[str]) -> Iterator[AuthenticationResults]:
    """Servers add fields on top, so all that stands below the Received field of the site's border is the sender's."""
    has_results = False
    queue_id = None  # of the border, once past it
    trace = [field for field in fields if field[0] in (b"received", b"authentication-results", *_AUTHORS_FIELDS)]
    bytes_left = MAX_BYTES
    for name, value in trace[:MAX_FIELDS]:
        bytes_left -= min(len(value), MAX_FIELD_BYTES)
        if name in _AUTHORS_FIELDS or (name == b"received" and queue_id is not None) or bytes_left < 0:
            return
        if name == b"received":
            if has_results or not TrustedHosts(authserv_ids).wrote_beneath(parse_received(value)):
                queue_id = _queue_id(value[:MAX_FIELD_BYTES])
            continue
        field = parse_results(value)
        # Some milters write just beneath the Received field. Its queue id, which no sender knows, tells theirs apart.
        if field.authserv_id in authserv_ids and (queue_id is None or field.job_id == queue_id != ""):
            has_results = True
            yield field


def _queue_id(received: bytes) -> str:
    """The sender chooses what stands in comments and quotes, and the address after `for`."""
    words, is_well_formed = tokens(received, b"<;")
    clauses = [word.lower() for word in takewhile(lambda word: word not in b"<;", words)]
    ids = [clauses[at + 3] for at in range(len(clauses) - 3) if (clauses[at], clauses[at + 2]) == (b"with", b"id")]
    return _text(ids[0]) if is_well_formed and len(ids) == 1 else ""


def _result(statement: str) -> AuthResult | None:
    method, _, rest = statement.partition("=")
    result, _, rest = rest.lstrip().partition(" ")
    if not method or not result:
        return None
    # Of two properties with one name, the first counts. A version may follow the method and a slash.
    properties = dict(reversed(_PROPERTY.findall(rest)))
    if "%" in statement:
        result, properties = unquote(result), {name: unquote(value) for name, value in properties.items()}
    return AuthResult(method.partition("/")[0].strip(), result, properties)


def _escaped(token: bytes) -> bytes:
    """With percent escapes, so that nothing in a quoted string is taken for a separator."""
    return quote(_text(token), "/%").encode() if token.startswith(b'"') else token


def _text(token: bytes) -> str:
    return unquoted(token).decode(errors="replace").lower()
