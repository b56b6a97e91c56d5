"""The listening sockets. The supervisor opens them once, and its children share them."""

import os
import socket
from contextlib import chdir
from pathlib import Path

from msgspec import Struct

from spamd.errors import SpamdError
from spamd.settings.schema import Settings
from spamd.settings.values import Endpoint
from spamd.state.folder import StateFolder

BACKLOG = 1024


class Listeners(Struct, frozen=True):
    smtp: socket.socket
    milter: socket.socket | None
    spamc: socket.socket
    web: socket.socket | None

    def close(self, keep: tuple[str, ...] = ()) -> None:
        for name in self.__struct_fields__:
            if name not in keep and (listener := getattr(self, name)):
                listener.close()


def spamc_endpoint(settings: Settings, state: StateFolder) -> Endpoint:
    return settings.spamc.listen or Endpoint(str(state.spamc_socket), 0)


def open_listeners(settings: Settings, state: StateFolder) -> Listeners:
    listeners = Listeners(
        _listen("smtp.listen", settings.smtp.listen, 0o660),
        _listen("milter.listen", settings.milter.listen, 0o660) if settings.milter.listen else None,
        # Any account may ask for a score. The right to teach is checked for each request.
        _listen("spamc.listen", spamc_endpoint(settings, state), 0o666),
        _listen("web.listen", settings.web.listen, 0o660) if settings.web.listen else None,
    )
    if listeners.milter and listeners.milter.family != socket.AF_UNIX:
        # The mail server speaks first, so a worker need not wake until it has.
        listeners.milter.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
    return listeners


def _listen(key: str, address: Endpoint, mode: int) -> socket.socket:
    try:
        if not address.port:
            return _listen_unix(Path(address.host), mode)
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        return socket.create_server((address.host, address.port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        raise SpamdError(f"{key}: cannot listen on {address}: {cause}") from error


def _listen_unix(path: Path, mode: int) -> socket.socket:
    with chdir(path.parent):  # a socket's name is limited to 107 bytes, and a folder's is not
        if path.is_socket():
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(path.name) != 0:
                    path.unlink()  # left by a crash
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(path.name)
    path.chmod(mode)
    listener.listen(BACKLOG)
    return listener
