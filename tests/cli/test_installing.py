import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.harness.basics import require
from tests.harness.builds import require_compiled

ROOT = Path(__file__).parents[2]
NO_COMPILER = os.environ | {"CC": "false"}


def installed_wheel(folder, environment):
    """Built from the source distribution in that environment, and installed with no compiler. Returns its files."""
    uv = require("uv", "pipx && pipx install uv")
    subprocess.run([uv, "build", "-q", "--python", sys.executable, "-o", folder, ROOT], env=environment, check=True)
    (wheel,) = folder.glob("*.whl")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, "venv"], cwd=folder, check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", "venv", wheel], cwd=folder, env=NO_COMPILER, check=True)
    return set(zipfile.ZipFile(wheel).namelist())


def test_a_wheel_that_was_built_with_a_compiler_runs_every_loop_compiled(tmp_path):
    require_compiled()
    installed_wheel(tmp_path, os.environ | {"CFLAGS": "-O0"})
    names = ", ".join(source.stem for source in (ROOT / "spamd/loops").glob("[!_]*.py"))
    check = (
        f"from spamd.loops import is_compiled, {names}; print(is_compiled(), *(each.__file__ for each in [{names}]))"
    )
    is_compiled, *files = subprocess.check_output(["venv/bin/python", "-c", check], cwd=tmp_path, text=True).split()
    assert (is_compiled, {Path(file).suffix for file in files}) == ("True", {".so"})


def test_without_a_compiler_a_wheel_holds_the_shipped_files_and_runs_the_demo_outside_the_checkout(tmp_path):
    files = installed_wheel(tmp_path, NO_COMPILER)
    shipped = [path.relative_to(ROOT) for name in ("config", "systemd") for path in (ROOT / name).rglob("*.*")]
    assert {f"spamd/setup/files/{path}" for path in shipped} <= files
    assert not [name for name in files if name.endswith(".so")]

    demo = subprocess.run(["venv/bin/spamd", "demo"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    verdicts = [line.split()[1] for line in demo.stdout.splitlines() if "X-Spam-Status" in line]
    assert verdicts == ["No,", "Yes,", "Yes,", "Yes,", "No,", "No,", "Yes,", "Yes,", "No,"]
    for shown in ("COLD_START,DMARC_FAIL_REJECT", "tests=ANSWER", "does not vouch for it"):
        assert shown in demo.stdout
    assert "\x1b" not in demo.stdout
