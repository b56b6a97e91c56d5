import subprocess
import sys
import zipfile
from pathlib import Path

from tests.harness.basics import require

ROOT = Path(__file__).parents[2]


def test_a_wheel_holds_the_shipped_files_and_runs_the_demo_outside_the_checkout(tmp_path):
    uv = require("uv", "pipx && pipx install uv")
    subprocess.run([uv, "build", "-q", "--python", sys.executable, "-o", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    shipped = [path.relative_to(ROOT) for name in ("config", "systemd") for path in (ROOT / name).rglob("*.*")]
    assert {f"spamd/setup/files/{path}" for path in shipped} <= set(zipfile.ZipFile(wheel).namelist())

    subprocess.run([uv, "venv", "-q", "--python", sys.executable, "venv"], cwd=tmp_path, check=True)
    subprocess.run([uv, "pip", "install", "-q", "--python", "venv", wheel], cwd=tmp_path, check=True)
    demo = subprocess.run(["venv/bin/spamd", "demo"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    verdicts = [line.split()[1] for line in demo.stdout.splitlines() if "X-Spam-Status" in line]
    assert verdicts == ["No,", "Yes,", "Yes,", "Yes,", "No,", "No,", "Yes,", "Yes,", "No,"]
    for shown in ("COLD_START,DMARC_FAIL_REJECT", "tests=ANSWER", "does not vouch for it"):
        assert shown in demo.stdout
    assert "\x1b" not in demo.stdout
