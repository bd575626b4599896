import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
WORKFLOWS = sorted([*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("examples/ci/github*.yml")])


def test_actionlint_accepts_every_workflow():
    if not shutil.which("actionlint") and not os.environ.get("CI"):
        pytest.skip("needs actionlint")
    command = ["actionlint", "-config-file", ".github/actionlint.yaml", *WORKFLOWS]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("path", [*WORKFLOWS, ROOT / "action.yml"], ids=lambda path: path.name)
def test_actions_are_pinned_and_permissions_are_least(path):
    for action in re.findall(r"^[ -]*uses: (\S+)", path.read_text(), re.MULTILINE):
        assert action.startswith("./") or re.search(r"@[0-9a-f]{40}$", action), action
    document = yaml.safe_load(path.read_text())
    assert "runs" in document or document["permissions"] in ({}, {"contents": "read"})


def test_the_lock_names_no_host():
    assert "://" not in (ROOT / "requirements.lock").read_text()
