"""A message while it arrives over SMTP, held within the limits on size and on bytes in flight."""

from collections.abc import Callable

from spamd.protocols.sessions import BytesHeld, Sessions
from spamd.protocols.wire import DataReader, Reply
from spamd.settings.schema import Limits


class Upload:
    """Past a limit it calls `refuse` at once, and then reads on to the final dot without keeping anything."""

    def __init__(self, sessions: Sessions, limits: Limits, refuse: Callable[[Reply], None]) -> None:
        self.data = DataReader()
        self.accepted = True
        self._share = BytesHeld(sessions)
        self._limits = limits
        self._refuse = refuse

    def feed(self, chunk: bytes) -> bytes | None:
        """Returns what followed the final dot, or None if that has not come yet."""
        rest = self.data.feed(chunk)
        if self.accepted and (refusal := self._share.grow_to(self.data.size, self._limits)):
            self.release()
            self._refuse(refusal)
        return rest

    def release(self) -> None:
        self.accepted = False
        self._share.release()
        self.data.discard()
