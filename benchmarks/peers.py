"""Debian's Rspamd and SpamAssassin as private servers, with their stock local rules and Bayes."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

from benchmarks.arrivals import CLIENTS, by_milter
from benchmarks.processes import wait_until_idle
from tests.harness.basics import free_port, is_listening, wait_until

_NEED_THE_NETWORK = """arc asn bimi dkim dkim_signing dmarc emails fuzzy_check greylist hfilter history_redis mid
    multimap mx_check neural phishing ratelimit rbl replies reputation rspamd_update spf surbl url_redirector
    whitelist"""
_SENDER_CHECKS = {"spf", "dkim", "dmarc"}
# Only this recipient's mail gets its symbols in a header, which costs time.
_CURIOUS = "curious@example.org"


def leave_the_network():
    """Runs this command again in a network of its own, where the peers can reach nothing but loopback."""
    if not os.environ.get("SPAMD_BENCHMARK_ALONE"):
        os.environ["SPAMD_BENCHMARK_ALONE"] = "1"
        script = f'ip link set lo up && ip route add local {CLIENTS} dev lo && exec "$@"'
        os.execvp("unshare", ["unshare", "--net", "sh", "-c", script, "-", sys.executable, *sys.orig_argv[1:]])


@contextmanager
def _server(command, *ports):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: all(map(is_listening, ports)), command[0], 300)
            yield process.pid
        finally:
            process.terminate()


class Rspamd:
    def __init__(self, home, redis_pid, redis_port):
        self.pids, self.milter_port = [redis_pid], free_port()
        self._home, self._scan_port, self._learn_port, self._redis_port = home, free_port(), free_port(), redis_port

    @contextmanager
    def running(self, resolver_port=None, checks_senders=False, without=()):
        """Its milter scans by itself, which is its cheapest form. It logs only errors."""
        off = {*_NEED_THE_NETWORK.split(), *without} - (_SENDER_CHECKS if checks_senders else set())
        patience = "" if resolver_port else "timeout = 0.01s; retransmits = 1;"
        overrides = {f"{module}.conf": "enabled = false;" for module in off} | {
            "worker-normal.inc": f'count = 2; bind_socket = "127.0.0.1:{self._scan_port}";',
            "worker-controller.inc": f'bind_socket = "127.0.0.1:{self._learn_port}";',
            "worker-proxy.inc": f'count = 2; bind_socket = "127.0.0.1:{self.milter_port}";'
            'upstream "local" { default = yes; self_scan = yes; }',
            "redis.conf": f'servers = "127.0.0.1:{self._redis_port}";',
            "classifier-bayes.conf": "min_learns = 20;",
            "milter_headers.conf": f'use = ["x-spamd-result"]; skip_all = true;extended_headers_rcpt = ["{_CURIOUS}"];',
            "mime_types.conf": "file = [];",
            "logging.inc": 'type = "console"; level = "error";',
            "options.inc": f'filters = "chartable,regexp{",dkim" * checks_senders}";'
            f'hs_cache_dir = "{self._home.parent}";'
            f'dns {{ nameserver = ["127.0.0.1:{resolver_port or free_port()}"]; {patience} }}',
        }
        (self._home / "override.d").mkdir(parents=True)
        for name, text in overrides.items():
            (self._home / "override.d" / name).write_text(text)
        folders = [f"--var={name}={self._home}" for name in ("LOCAL_CONFDIR", "DBDIR", "RUNDIR", "LOGDIR")]
        ports = (self._scan_port, self._learn_port, self.milter_port)
        with _server(["rspamd", "--no-fork", "--insecure", *folders], *ports) as pid:
            self.pids.append(pid)
            yield self

    def twin(self):
        """Another, not yet running, that shares its lessons and its compiled patterns."""
        return Rspamd(self._home.with_name("twin"), self.pids[0], self._redis_port)

    def wait_until_ready(self):
        """It is slow until it has compiled its regular expressions."""
        wait_until_idle(self.pids[-1], 10, 1)

    def score(self, raw):
        return json.loads(self._ask(self._scan_port, "/checkv2", raw)).get("score", 0)

    def forget(self):
        with socket.create_connection(("127.0.0.1", self._redis_port)) as redis:
            redis.sendall(b"FLUSHALL\r\n")
            assert redis.recv(100) == b"+OK\r\n"

    def scan(self, mail):
        envelope = {"IP": mail.client, "Hostname": mail.client_name, "Helo": mail.client_name, "From": mail.sender}
        reply = self._ask(self._scan_port, "/checkv2", mail.raw, envelope | {"Rcpt": mail.recipient})
        assert b'"score"' in reply
        return reply

    def symbols(self, mail, by_its_milter):
        reply = by_milter(self.milter_port, replace(mail, recipient=_CURIOUS)) if by_its_milter else self.scan(mail)
        # Its milter gives no symbols for what it rejects.
        return set(re.findall(r"[A-Z]+_[A-Z_]+", reply.decode(errors="replace")))

    def slowest_of_late(self):
        """Seconds, of its last 200 scans. A timeout would show."""
        return max(row["scan_time"] for row in json.loads(self._ask(self._learn_port, "/history")))

    def learn(self, labelled):
        for spam, raw in labelled:
            self._ask(self._learn_port, "/learnspam" if spam else "/learnham", raw)

    def _ask(self, port, path, raw=None, headers=()):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET" if raw is None else "POST", path, raw, dict(headers))
        reply = connection.getresponse().read()
        connection.close()
        return reply


@contextmanager
def rspamd(home, **options):
    """The options are those of `Rspamd.running`."""
    port = free_port()
    home.mkdir(exist_ok=True)
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", home]
    with _server(command, port) as redis, Rspamd(home / "first", redis, port).running(**options) as server:
        server.wait_until_ready()
        yield server


@contextmanager
def spamassassin(home):
    """Yields its process id and its address."""
    port = free_port()
    home.mkdir()
    home.parent.chmod(0o755)
    home.chmod(0o777)
    settings = [f"bayes_path {home}/bayes", "bayes_auto_learn 0", "bayes_min_ham_num 20", "bayes_min_spam_num 20"]
    command = ["/usr/sbin/spamd", "--local", "--nouser-config", "--allow-tell", "--username=nobody", "--syslog=null"]
    command += [f"--listen=127.0.0.1:{port}", "--max-children=2", *(f"--cf={line}" for line in settings)]
    with _server(command, port) as pid:
        yield pid, ("127.0.0.1", port)
