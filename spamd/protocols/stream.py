"""A client's connection, for a task that reads it by lines. Neither direction can pile up in memory.

asyncio's own streams cost more to set up than a short connection does in all, and cannot show what is yet unread.
"""

import asyncio
from typing import cast

_LARGE_CHUNK_BYTES = 128 << 10


class LineTooLong(Exception):
    pass


class Stream(asyncio.Protocol):
    def __init__(self, max_line_bytes: int) -> None:
        self.loop = asyncio.get_running_loop()
        self.unread = bytearray()
        # Whether the client is behind in reading what was written.
        self.is_backed_up = False
        self._max_line_bytes = max_line_bytes
        self._is_paused = self.is_in_long_line = False
        self._change: asyncio.Future[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.unread += data
        if len(self.unread) > 2 * self._max_line_bytes:
            self._is_paused = True
            self.transport.pause_reading()
        self.wake()

    def pause_writing(self) -> None:
        self.is_backed_up = True

    def resume_writing(self) -> None:
        self.is_backed_up = False
        self.wake()

    def change(self) -> asyncio.Future[None]:
        """Done at the next `wake`: when more has come, or the client has caught up."""
        if self._is_paused and len(self.unread) <= 2 * self._max_line_bytes:
            self._is_paused = False
            _resume(self.transport)
        self._change = self.loop.create_future()
        return self._change

    def wake(self) -> None:
        if self._change and not self._change.done():
            self._change.set_result(None)

    def take(self, most: int) -> bytes:
        data = bytes(self.unread[:most])
        del self.unread[:most]
        return data

    def take_line(self) -> bytes | None:
        """Without its line end, or None if that has not come. A long one is dropped, and raises once it has ended."""
        end = self.unread.find(b"\n")
        if end < 0:
            if len(self.unread) > self._max_line_bytes:
                self.is_in_long_line = True
                self.unread.clear()
            return None
        line = self.take(end + 1)
        if self.is_in_long_line or end > self._max_line_bytes:
            self.is_in_long_line = False
            raise LineTooLong
        return line.rstrip(b"\r\n")

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)


def give_way(transport: asyncio.Transport, chunk: bytes) -> None:
    """After a large chunk. The loop would otherwise read this client dry before it turned to the others."""
    if len(chunk) > _LARGE_CHUNK_BYTES:
        transport.pause_reading()
        asyncio.get_running_loop().call_soon(_resume, transport)


def _resume(transport: asyncio.Transport) -> None:
    if not transport.is_closing():
        transport.resume_reading()
