"""Ports, waiting, and what a test needs of the machine."""

import os
import random
import shutil
import socket
import time

import pytest

_given_ports = set()


def free_port():
    """Below the range of outgoing ports, and in a band for each parallel test process, so that nothing takes it."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    band = (os.getppid() + int(worker.removeprefix("gw")) if worker else os.getpid()) % 40
    while True:
        port = 12_000 + band * 500 + random.SystemRandom().randrange(500)
        with socket.socket() as probe, socket.socket(type=socket.SOCK_DGRAM) as udp_probe:
            try:
                probe.bind(("127.0.0.1", port))
                udp_probe.bind(("127.0.0.1", port))  # name servers take both
            except OSError:
                continue
        if port not in _given_ports:
            if len(_given_ports) > 400:
                _given_ports.clear()
            _given_ports.add(port)
            return port


def wait_until(condition, what="the condition", seconds=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if callable(what) else what}"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def require(program, packages, *, root=False, folders=()):
    """The program's path. Without it the test is left out with the reason, or fails under SPAMD_TEST_EVERYTHING."""
    path = shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"]))
    if path and not (root and os.geteuid()):
        return path
    missing = f"needs {program}: apt-get install {packages}" + (", and run the tests as root" if root else "")
    reason = f"needs root, to run {program}" if path else missing
    if os.environ.get("SPAMD_TEST_EVERYTHING"):
        pytest.fail(reason)
    pytest.skip(reason)
