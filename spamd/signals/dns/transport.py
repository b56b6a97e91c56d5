"""Sends queries with c-ares, on the running event loop. c-ares retries, changes server and falls back to TCP."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import pycares
from msgspec import Struct

from spamd.settings.dns import NameServer
from spamd.signals.dns.lookup import RecordType

# A channel has one socket, whose buffer must hold all its replies while the worker is busy. Linux allows 416 KB.
CHANNEL_WAITING = 160
# When all are full the oldest is dropped, so names that hang can never crowd out new ones.
MAX_CHANNELS = 128
# A channel is replaced after so much, since its own cache has no bound and keeps empty answers for an hour. The new
# one reads resolv.conf again.
_CHANNEL_QUERIES, _CHANNEL_SECONDS = 2000, 60
# c-ares doubles the wait for each round of tries.
_FIRST_TRY_SECONDS, _TRIES = 0.4, 4
_RECEIVE_BUFFER_BYTES = 208 << 10  # which Linux doubles

_SENDABLE = re.compile(r"[A-Za-z0-9_./*-]*")
_TYPES: dict[str, tuple[int, Callable[[Any], str]]] = {
    "A": (pycares.QUERY_TYPE_A, lambda data: data.addr),
    "AAAA": (pycares.QUERY_TYPE_AAAA, lambda data: data.addr),
    "MX": (pycares.QUERY_TYPE_MX, lambda data: data.exchange.lower()),
    "PTR": (pycares.QUERY_TYPE_PTR, lambda data: data.dname.lower()),
    "TXT": (pycares.QUERY_TYPE_TXT, lambda data: data.data.decode("latin-1")),
}
# A name that c-ares will not send counts as absent, or a sender could turn any failure into an unknown.
_ABSENT = (pycares.errno.ARES_ENOTFOUND, pycares.errno.ARES_ENODATA, pycares.errno.ARES_EBADNAME)
_SERVER_ERRORS = (pycares.errno.ARES_ESERVFAIL, pycares.errno.ARES_EREFUSED, pycares.errno.ARES_ENOTIMP)


def can_send(name: str) -> bool:
    """c-ares asks only for names that look like a host's."""
    return bool(_SENDABLE.fullmatch(name))


class DnsResponse(Struct, frozen=True):
    # "error" is the server's own, such as SERVFAIL. With "silence", none was heard.
    status: Literal["answer", "error", "silence"]
    records: tuple[str, ...] = ()
    ttl: int | None = None


class Transport:
    def __init__(self, servers: Sequence[NameServer]) -> None:
        self._servers = [str(server) for server in servers] or os.environ.get("SPAMD_DNS_SERVERS", "").split()
        self._channels: list[_Channel] = []

    def send(self, name: str, kind: RecordType, on_reply: Callable[[DnsResponse], None]) -> None:
        """Calls `on_reply` once, perhaps before it returns."""
        try:
            channel = self._with_room()
        except pycares.AresError:
            return on_reply(DnsResponse("silence"))
        return channel.send(name, kind, on_reply)

    def poll(self) -> None:
        """Takes the replies that have come, and repeats or ends the queries that are overdue."""
        for channel in self._channels:
            channel.poll()
        for channel in [channel for channel in self._channels if not channel.waiting and channel.is_spent()]:
            self._retire(channel)

    def close(self) -> None:
        while self._channels:
            self._retire(self._channels[0])

    def _with_room(self) -> "_Channel":
        for channel in reversed(self._channels):
            if channel.waiting < CHANNEL_WAITING and not channel.is_spent():
                return channel
        self._channels.append(_Channel(self._servers))
        if len(self._channels) > MAX_CHANNELS:
            self._retire(self._channels[0])
        return self._channels[-1]

    def _retire(self, channel: "_Channel") -> None:
        self._channels.remove(channel)
        channel.close()


def _are_on_this_host(servers: Sequence[str]) -> bool:
    return all(server.startswith(("127.", "[::1]")) for server in servers)


class _Channel:
    def __init__(self, servers: list[str]) -> None:
        self.waiting = 0
        self._loop = asyncio.get_running_loop()
        self._sockets: set[int] = set()
        self._sent, self._expiry = 0, time.monotonic() + _CHANNEL_SECONDS
        # Never pass resolvconf_path: pycares 5 frees it too early, and c-ares then falls back to 127.0.0.1.
        channel = partial(
            pycares.Channel,
            servers=servers,
            timeout=_FIRST_TRY_SECONDS,
            tries=_TRIES,
            socket_receive_buffer_size=_RECEIVE_BUFFER_BYTES,
            sock_state_cb=self._watch,
        )
        self._ares = channel()
        # A new socket costs more than its query. But its fresh port hinders forged replies, where those can come.
        if _are_on_this_host(self._ares.servers):
            self._ares.close()
            self._ares = channel(flags=pycares.ARES_FLAG_STAYOPEN | pycares.ARES_FLAG_EDNS)

    def is_spent(self) -> bool:
        return self._sent >= _CHANNEL_QUERIES or time.monotonic() > self._expiry

    def send(self, name: str, kind: RecordType, on_reply: Callable[[DnsResponse], None]) -> None:
        self._sent += 1
        self.waiting += 1
        callback = partial(self._deliver, kind, on_reply)
        with suppress(pycares.AresError):  # the callback has had it too
            self._ares.query(name.replace("\\", "\\\\"), _TYPES[kind][0], callback=callback)

    def poll(self) -> None:
        for socket in list(self._sockets):
            self._ares.process_read_fd(socket)

    def close(self) -> None:
        self._ares.cancel()
        for socket in list(self._sockets):
            self._watch(socket, False, False)
        self._ares.close()

    def _deliver(
        self, kind: RecordType, on_reply: Callable[[DnsResponse], None], result: Any, error: int | None
    ) -> None:
        self.waiting -= 1
        if error is None:
            number, text = _TYPES[kind]
            records = tuple(text(record.data) for record in result.answer if record.type == number)
            on_reply(DnsResponse("answer", records, min((record.ttl for record in result.answer), default=None)))
        else:
            on_reply(DnsResponse("answer" if error in _ABSENT else "error" if error in _SERVER_ERRORS else "silence"))

    def _watch(self, socket: int, readable: bool, writable: bool) -> None:
        if socket in self._sockets:
            self._sockets.remove(socket)
            self._loop.remove_reader(socket)
            self._loop.remove_writer(socket)
        if readable:
            self._loop.add_reader(socket, self._ares.process_read_fd, socket)
        if writable:
            self._loop.add_writer(socket, self._ares.process_write_fd, socket)
        if readable or writable:
            self._sockets.add(socket)
