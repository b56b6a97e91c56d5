"""Recognises mail that the next hop keeps handing back to spamd."""

from spamd.mail.headers import header_end, read_header
from spamd.mail.received import client_address
from spamd.settings.values import LOOPBACK, in_networks

# Forwarding and resending bring a message back a few times. One pass of a loop looks just the same, since
# header_checks may have dropped the Received fields between, so only the number tells them apart.
MAX_PASSES = 8


def is_loop(raw: bytes, mark: bytes, own_address: str) -> bool:
    """`mark` is in the field that spamd adds, and `own_address` is where the next hop sees it connect from."""
    if raw.find(mark, 0, header_end(raw)) < 0:
        return False
    trace = [value for name, value in read_header(raw)[0] if name in (b"received", b"x-spam-shadow")]
    ours = [mark in value for value in trace]
    if ours[:2] == [False, True] and not trace[0].startswith(b"from"):
        return True  # one server has had it since, and took it from no client
    if sum(ours) < MAX_PASSES:
        return False
    # Anyone can copy the mark, but not the client's address in the field that Postfix puts above it.
    client = client_address(trace[0])
    return not client or client == own_address or in_networks(client, LOOPBACK)
