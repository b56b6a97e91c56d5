"""A message while it arrives at the milter, held within the limits on size and on bytes in flight."""

import re

from spamd.mail.envelope import Envelope, Mailbox
from spamd.mail.received import received_from
from spamd.protocols.replies import TOO_LARGE
from spamd.protocols.sessions import BytesHeld, Sessions
from spamd.protocols.wire import Reply
from spamd.settings.schema import Limits

# Marks where the sender's header begins. Its value is the queue id, which no sender knows in advance.
BORDER_FIELD = b"X-Spam-Border"

# Smaller ones are joined as they come, or they would take far more memory than is counted.
_SMALL_CHUNK_BYTES = 4096
_BORDER = re.compile(rb"^%s: ?(\w*)\r\n" % BORDER_FIELD, re.MULTILINE)


class MilterUpload:
    def __init__(self, sessions: Sessions) -> None:
        self._share = BytesHeld(sessions)
        self._header = bytearray()
        self._body: list[bytes] = []
        self._body_bytes = 0
        self.has_content = False
        self.clear()

    def clear(self) -> None:
        """For the next message."""
        self.sender: Mailbox | None = None
        self.recipients: list[Mailbox] = []
        self.queue_id = self.login = ""
        self.refusal: Reply | None = None
        if self.has_content:
            self.release()

    def add_macros(self, words: list[str]) -> None:
        """Names and values in turn."""
        for at in range(1, len(words), 2):
            match words[at - 1].strip("{}"):
                case "i":
                    self.queue_id = words[at]
                case "auth_authen":
                    self.login = words[at]

    def add_fields(self, fields: bytes) -> None:
        """Each ends with a NUL."""
        lines = fields.replace(b"\r\n", b"\n") if b"\r" in fields else fields
        self._header += lines.replace(b"\n", b"\r\n").replace(b"\0", b"\r\n")
        self.has_content = True

    def add_body(self, chunk: bytes) -> None:
        if self._body and len(self._body[-1]) < _SMALL_CHUNK_BYTES:
            self._body[-1] += chunk
        else:
            self._body.append(chunk)
        self._body_bytes += len(chunk)
        self.has_content = True

    def count(self, limits: Limits) -> None:
        """Past a limit, the rest of the message is read and dropped."""
        refusal = self._share.grow_to(len(self._header) + self._body_bytes, limits)
        self.refusal = refusal if refusal is TOO_LARGE else self.refusal or refusal
        if self.refusal:
            self.release()

    def release(self) -> None:
        self._drop_content()
        self._share.release()
        self.has_content = False

    def take(self, envelope: Envelope, host: str) -> tuple[bytes, bytes]:
        """The header as the mail server showed it, and the whole message with the Received field that it hid."""
        header = bytes(self._header)
        self._header.clear()  # or a huge header would be in memory three times
        # Without a true border, every field counts as the sender's.
        border = _BORDER.search(header) if BORDER_FIELD in header else None
        start, end = border.span() if border and border[1].decode() == envelope.queue_id != "" else (0, 0)
        received = received_from(envelope, host).encode()
        raw = b"".join((header[:start], received, b"\r\n", memoryview(header)[end:], b"\r\n", *self._body))
        self._drop_content()
        return header, raw

    def _drop_content(self) -> None:
        self._header.clear()
        self._body.clear()
        self._body_bytes = 0
