"""Runs the other servers' own tools. A tool that is missing or fails raises SpamdError with what it said."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from spamd.errors import SpamdError


def find_program(name: str) -> str | None:
    # An ordinary account's PATH lacks the sbin folders.
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin"]))


def attempt(name: str, *words: str | Path) -> subprocess.CompletedProcess[str]:
    """For a tool whose exit status is its answer."""
    if not (program := find_program(name)):
        raise SpamdError(f"{name} is not installed")
    return subprocess.run(
        [program, *words], stdin=subprocess.DEVNULL, capture_output=True, errors="surrogateescape", check=False
    )


def run(name: str, *words: str | Path) -> str:
    result = attempt(name, *words)
    if result.returncode:
        said = " ".join((result.stderr or result.stdout).split()) or f"exit status {result.returncode}"
        raise SpamdError(f"'{shlex.join([name, *map(str, words)])[:200]}' failed: {said}")
    return result.stdout
