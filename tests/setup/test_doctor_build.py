import json
import sys
from importlib.metadata import Distribution

import pytest

from spamd import loops
from spamd.setup.doctor.build import compiled_loops, reinstall

AFRESH = "--force-reinstall --no-deps --no-cache-dir"


@pytest.mark.parametrize(("is_compiled", "result"), [(True, "ok"), (False, "warning")])
def test_doctor_says_which_build_is_installed(monkeypatch, is_compiled, result):
    monkeypatch.setattr(loops, "is_compiled", lambda: is_compiled)
    (finding,) = compiled_loops()
    assert (finding.result, AFRESH in finding.fix) == (result, not is_compiled)


@pytest.mark.parametrize(
    ("installer", "origin", "source"),
    [
        ("pip", {"url": "file:///srv/ann's", "dir_info": {}}, """'file:///srv/ann'"'"'s'"""),
        ("uv", {"url": "file:///srv/spamd", "dir_info": {"editable": True}}, "-e file:///srv/spamd"),
        (
            "pip",
            {"url": "https://git.example/spamd", "vcs_info": {"vcs": "git", "commit_id": "1a2b"}},
            "git+https://git.example/spamd@1a2b",
        ),
        ("pip", {"url": "file:///srv/spamd-1-py3-none-any.whl", "archive_info": {}}, "/PATH/OF/A/CHECKOUT"),
        ("pip", {}, "/PATH/OF/A/CHECKOUT"),
    ],
)
def test_the_fix_builds_from_source_and_never_names_the_bare_package(tmp_path, installer, origin, source):
    (tmp_path / "INSTALLER").write_text(f"{installer}\n")
    (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    install = {"pip": f"{sys.executable} -m pip install", "uv": f"uv pip install --python {sys.executable}"}
    assert reinstall(Distribution.at(tmp_path)) == f"{install[installer]} {AFRESH} {source}"
