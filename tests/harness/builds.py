"""Both builds of a module of spamd/loops, to compare them."""

import importlib
import importlib.util
import os
import sys
from contextlib import contextmanager
from functools import cache
from importlib.machinery import FileFinder, SourceFileLoader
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


@contextmanager
def importing_uncompiled():
    """In the block, imports give a second copy of the package, which runs the source of the loops."""
    first = _take_modules()
    folder = str(Path(loops.__file__).parent)
    usual_finder = sys.path_importer_cache[folder]
    sys.path_importer_cache[folder] = FileFinder(folder, (SourceFileLoader, [".py"]))
    try:
        yield
    finally:
        sys.path_importer_cache[folder] = usual_finder
        _take_modules()
        sys.modules.update(first)


def _take_modules():
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "spamd"}


def learning_judge():
    """Of the copy of the package that imports now give. It returns all that it makes of a message, and learns it."""
    from spamd.loops import tokens
    from spamd.model.learner import Example, Model
    from spamd.scan.judge import Judge
    from spamd.settings.schema import Settings

    model = Model.create(1 << 16)
    judge = Judge(Settings(), lambda: model)

    def results(raw):
        judgement = judge(raw)
        message, vector = judgement.message, judgement.vector
        model.learn(Example(vector, len(raw) % 3 == 0, "import"))
        read = message.all_fields, message.subject, message.text, message.other_text, message.html_tags, message.key()
        return read, vector.tolist(), judgement.score.shares, judgement.stretch_points, model.table.tally()

    results.is_compiled = tokens.__file__.endswith(".so")
    return results
