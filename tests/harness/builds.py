"""Both builds of a module of spamd/loops, to compare them."""

import importlib
import importlib.util
import os
from functools import cache
from pathlib import Path

import pytest

from spamd import loops


@cache
def uncompiled(name):
    spec = importlib.util.spec_from_file_location(f"uncompiled_{name}", Path(loops.__file__).with_name(f"{name}.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def require_compiled():
    if not loops.is_compiled():
        reason = "needs the compiled build: apt install gcc python3-dev && uv sync --reinstall-package spamd"
        (pytest.fail if os.environ.get("SPAMD_TEST_EVERYTHING") else pytest.skip)(reason)


def both_builds(name):
    """The compiled module and its source."""
    require_compiled()
    return importlib.import_module(f"spamd.loops.{name}"), uncompiled(name)
