import shutil

import pytest

from tests.harness.basics import require
from tests.harness.dovecot import public_folder


@pytest.fixture(autouse=True)
def no_outside_postfix(monkeypatch):
    monkeypatch.delenv("MAIL_CONFIG", raising=False)


@pytest.fixture
def root():
    """Stands in for /, so that no command finds the system's own servers."""
    folder = public_folder("root")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def postconf():
    return require("postconf", "postfix")
