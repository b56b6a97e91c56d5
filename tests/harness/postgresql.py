"""A private PostgreSQL server."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.harness.basics import free_port, require, wait_until


class Postgresql:
    def __init__(self, durable=False):
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._programs = Path(require("initdb", "postgresql", folders=versions)).parent
        self._durable = durable
        self._numbers = itertools.count()
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="spamd-postgresql-"))
        self._options = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._options["user"] = "nobody"
        initdb = [
            self._programs / "initdb",
            "-D",
            "data",
            "-U",
            "spamd",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(initdb, check=True, **self._options)

    def start(self):
        settings = ["-p", str(self.port), "-h", "127.0.0.1", "-k", "", *([] if self._durable else ["-F"])]
        self._process = subprocess.Popen([self._programs / "postgres", "-D", "data", *settings], **self._options)
        wait_until(self._is_up, "PostgreSQL")
        return self

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://spamd:top-secret@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"site{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _is_up(self):
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
