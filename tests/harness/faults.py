"""The faults of fault_run.py. Each is a context manager: the fault lasts while its block runs."""

import os
import selectors
import signal
import socket
import socketserver
import sqlite3
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from unittest.mock import patch

from tests.harness.basics import free_port


class Line:
    """Carries connections from spamd to Postfix, and can be down, slow or cut."""

    def __init__(self, target_port):
        self.port, self.delay, self.cut_after = free_port(), 0, None
        self._target_port, self._server = target_port, None
        self.carried = set()

    def start(self):
        line = self

        class Server(socketserver.ThreadingTCPServer):
            allow_reuse_address = daemon_threads = True
            request_queue_size = 128

            def finish_request(self, near, _):
                line.carried.add(near)
                with suppress(OSError), socket.create_connection(("127.0.0.1", line._target_port)) as far:
                    line._carry(near, far)
                line.carried.discard(near)

        self._server = Server(("127.0.0.1", self.port), None)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        server, self._server = self._server, None
        server.shutdown()
        server.server_close()

    def _carry(self, near, far):
        pieces = 0
        with selectors.DefaultSelector() as selector:
            selector.register(near, selectors.EVENT_READ, far)
            selector.register(far, selectors.EVENT_READ, near)
            while True:
                for key, _ in selector.select():
                    data, pieces = key.fileobj.recv(1 << 16), pieces + 1
                    if not data or not self._server or (self.cut_after and pieces >= self.cut_after):
                        return
                    if self.delay:
                        time.sleep(self.delay)
                    key.data.sendall(data)


class Faults:
    """spamd's state folder must be a mount of its own. Postfix reaches it on `port`."""

    def __init__(self, spamd, line, name_server, chance, port):
        self._name_server = name_server
        self._spamd, self._line, self._chance, self._port = spamd, line, chance, port
        # These leave every process alive, so that a leak would show.
        self.gentle = [self.next_hop_down, self.next_hop_slow, self.next_hop_cuts, self.idle_connections]
        self.gentle += [self.dns_slow, self.dns_silent, self.dns_failing, self.dns_garbled, self.dns_truncated]
        self.gentle += [self.dns_gone]
        self.all = [self.worker_killed, self.maintenance_killed, self.all_killed, *self.gentle, self.disk_full]
        self.all += [self.disk_read_only, self.database_locked, self.model_cut, self.model_corrupt, self.second_daemon]

    @contextmanager
    def worker_killed(self):
        self._kill("worker")
        yield

    @contextmanager
    def maintenance_killed(self):
        self._kill("maintenance process")
        yield

    @contextmanager
    def all_killed(self):
        self._spamd.kill()
        yield
        self._spamd.start()

    @contextmanager
    def next_hop_down(self):
        self._line.stop()
        yield
        self._line.start()

    @contextmanager
    def next_hop_slow(self):
        self._line.delay = 0.3
        yield
        self._line.delay = 0

    @contextmanager
    def next_hop_cuts(self):
        self._line.cut_after = self._chance.randrange(6, 14)
        yield
        self._line.cut_after = None

    @contextmanager
    def idle_connections(self):
        with ExitStack() as stack:
            for _ in range(500):
                stack.enter_context(socket.create_connection(("127.0.0.1", self._port)))
            yield

    def dns_slow(self):
        return patch.object(self._name_server, "delay", self._chance.choice([0.2, 0.5, 3]))

    def dns_silent(self):
        """For every name, or only for the senders' own."""
        return patch.object(self._name_server, "hanging", self._chance.choice(["", ".example"]))

    def dns_failing(self):
        return patch.object(self._name_server, "failing", self._chance.choice(["", ".example"]))

    def dns_garbled(self):
        """Noise with the query's id, or a sound reply that announces more records than it holds."""

        def garbled(reply):
            return self._chance.choice([reply[:2] + self._chance.randbytes(60), reply[:6] + b"\0\x09" + reply[8:]])

        return patch.object(self._name_server, "damage", garbled)

    def dns_truncated(self):
        """Cut short, or marked as too long for UDP by a server that has no TCP."""

        def truncated(reply):
            return self._chance.choice([reply[:-3], reply[:2] + bytes([reply[2] | 2]) + reply[3:]])

        return patch.object(self._name_server, "damage", truncated)

    @contextmanager
    def dns_gone(self):
        self._name_server.stop()
        yield
        self._name_server.start()

    @contextmanager
    def disk_full(self):
        filler = self._spamd.state / "filler"
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        yield
        filler.unlink()

    @contextmanager
    def disk_read_only(self):
        """As after a crash and a boot with disk errors: Linux will not remount under a running writer."""
        self._spamd.kill()
        self._remount("ro")
        self._spamd.start()
        yield
        self._remount("rw")

    @contextmanager
    def database_locked(self):
        with closing(sqlite3.connect(self._spamd.state / "lessons.sqlite", timeout=30)) as hog:
            hog.execute("BEGIN EXCLUSIVE")
            yield
            time.sleep(3)  # longer than spamd waits

    @contextmanager
    def model_cut(self):
        os.truncate(self._spamd.state / "model", 100_000)
        yield

    @contextmanager
    def model_corrupt(self):
        with (self._spamd.state / "model").open("r+b") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - 6_000_000))
            file.write(self._chance.randbytes(500_000))
        yield

    @contextmanager
    def second_daemon(self):
        assert "already serving" in self._spamd.run("serve", status=2).stderr
        yield

    def _kill(self, role):
        with suppress(ProcessLookupError):
            os.kill(self._spamd.pids(role)[-1], signal.SIGKILL)

    def _remount(self, mode):
        for _ in range(100):  # killed processes and a running command take a moment to let go
            if (
                subprocess.run(["mount", "-o", f"remount,{mode}", self._spamd.state], capture_output=True).returncode
                == 0
            ):
                return
            time.sleep(0.05)
        raise AssertionError(f"cannot remount {mode}")
