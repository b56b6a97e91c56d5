"""The open connections of one protocol in one worker. Each has the limits to itself, so none starves another."""

from typing import Protocol

from spamd.protocols.replies import TOO_BUSY, TOO_LARGE
from spamd.protocols.wire import Reply
from spamd.settings.schema import Limits
from spamd.settings.values import Network, in_networks


class Session(Protocol):
    def leave_if_idle(self) -> None: ...


class Sessions:
    def __init__(self) -> None:
        self.open: set[Session] = set()
        self.bytes_in_flight = 0
        self.stopping = False
        self._last_listed: tuple[str, tuple[Network, ...]] | None = None

    def is_listed(self, peer: str, clients: tuple[Network, ...]) -> bool:
        """Nearly every connection comes from the same host as the one before."""
        if (peer, clients) != self._last_listed and not in_networks(peer, clients):
            return False
        self._last_listed = peer, clients
        return True


class BytesHeld:
    """One message's part of the bytes in flight."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._size = 0

    def grow_to(self, size: int, limits: Limits) -> Reply | None:
        """Returns the refusal if that passes a limit."""
        self._sessions.bytes_in_flight += size - self._size
        self._size = size
        if size > limits.message_bytes:
            return TOO_LARGE
        return TOO_BUSY if size and self._sessions.bytes_in_flight > limits.bytes_in_flight else None

    def release(self) -> None:
        self._sessions.bytes_in_flight -= self._size
        self._size = 0
