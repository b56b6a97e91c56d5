"""Whether the hot loops are compiled, and how to install again so that they are."""

import json
import shlex
import sys
from collections.abc import Iterator
from importlib.metadata import Distribution, distribution

from spamd import loops
from spamd.setup.doctor.finding import Finding, ok, warning


def compiled_loops() -> Iterator[Finding]:
    if loops.is_compiled():
        yield ok("build", "the compiled build is installed")
    else:
        detail = "the uncompiled build is installed, which gives the same results far more slowly"
        fix = f"apt-get install gcc python3-dev; {reinstall(distribution('spamd'))}; systemctl restart spamd-filter"
        yield warning("build", detail, fix)


def reinstall(installed: Distribution) -> str:
    """The command that builds it again from where it came (PEP 610), past any cached wheel."""
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    source = origin.get("url", "")
    if repository := origin.get("vcs_info"):
        source = f"{repository['vcs']}+{source}@{repository['commit_id']}"
    elif not source or source.endswith(".whl"):  # a wheel has been built already
        source = "/PATH/OF/A/CHECKOUT"
    if (installed.read_text("INSTALLER") or "").strip() == "uv":
        install = ["uv", "pip", "install", "--python", sys.executable]
    else:
        install = [sys.executable, "-m", "pip", "install"]
    editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
    return shlex.join([*install, "--force-reinstall", "--no-deps", "--no-cache-dir", *editable, source])
