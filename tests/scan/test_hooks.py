"""The hooks, run by the real pre-commit program on a real commit."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import models
from tests.support.scans import CLEAN_CSV, EMAIL, VIDEO, notes, write

MANIFEST = Path(__file__).parents[2] / ".pre-commit-hooks.yaml"
EVERY_HOOK = {hook["id"]: hook for hook in yaml.safe_load(MANIFEST.read_text())}
HOOKS = {id: EVERY_HOOK[id] for id in ("scan-calib", "scan-model")}


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def commit():
    run("git", "add", ".")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return run("git", *author, "commit", "--message", "Add data")


@pytest.mark.parametrize(
    ("path", "hook"),
    [
        ("calib/0001.jpg", "scan-calib"),
        ("calibration_synthetic/text/000000.jsonl", "scan-calib"),
        ("data/Calibration Images/a.PNG", "scan-calib"),
        ("data/int8_calib/deep/clip.mp4", "scan-calib"),
        ("calibdata/a.npy", "scan-calib"),
        ("eval_data/labels.csv", "scan-calib"),
        ("数据/校准集/a.jpg", "scan-calib"),
        ("data/calib_batch.npz", "scan-calib"),
        ("-calib_batch.csv", "scan-calib"),
        ("calib_001.jpg", "scan-calib"),
        ("scans/calib7.dcm", "scan-calib"),
        ("ptq_data/a.bin", "scan-calib"),
        ("ptq_data.npz", "scan-calib"),
        ("data/QuantizationImages/a.jpg", "scan-calib"),
        ("representative_dataset/a.npy", "scan-calib"),
        ("int8calib/a.npy", "scan-calib"),
        ("Kalibrierdaten/a.png", "scan-calib"),
        ("datos de calibración/a.png", "scan-calib"),
        ("量化数据/a.jpg", "scan-calib"),
        ("校准数据.npy", "scan-calib"),
        ("models/net.ONNX", "scan-model"),
        ("models/net.onnx.data", "scan-model"),
        ("calib/prepare.py", None),
        ("src/calibrator/settings.json", None),
        ("docs/calibre/a.png", None),
        ("tools/ptq/settings.yaml", None),
        ("local_data/a.csv", None),
        ("retrieval_set/a.csv", None),
        ("量化交易/a.csv", None),
        ("calibration.cache", None),
        ("package.json", None),
    ],
)
def test_the_default_patterns_take_data_and_leave_code(path, hook):
    taken = [
        id
        for id, entry in HOOKS.items()
        if re.search(entry["files"], path) and not re.search(entry.get("exclude", "^$"), path)
    ]
    assert taken == ([hook] if hook else [])


def test_each_hook_has_a_slim_twin_that_differs_only_in_what_it_installs():
    twins = {
        f"{id}-slim": hook
        | {
            "id": f"{id}-slim",
            "entry": hook["entry"].replace("trtguard", "packaging/slim/hook.py"),
            "language": "script",
        }
        for id, hook in HOOKS.items()
    }
    assert HOOKS | twins == EVERY_HOOK  # .ci/check-hook runs them.


def test_a_slim_hook_that_cannot_install_the_scanner_refuses_the_commit():
    Path("no-project").mkdir()
    script = shutil.copy(MANIFEST.parent / "packaging/slim/hook.py", "no-project")
    failed = run(sys.executable, script, "scan-calib", "a.csv")
    assert (failed.returncode, "could not be installed" in failed.stdout) == (2, True)
    assert not Path("no-project/.venv/.installed").exists()


def test_a_commit_with_personal_data_is_refused_and_a_clean_one_is_made(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    assert run("pre-commit", "validate-manifest", str(MANIFEST)).returncode == 0
    # The same hooks, but on this installation: another would take a gigabyte.
    hooks = [hook | {"language": "system", "args": ["--jobs", "1"]} for hook in HOOKS.values()]
    write("repo/.pre-commit-config.yaml", yaml.dump({"repos": [{"repo": "local", "hooks": hooks}]}))
    monkeypatch.chdir("repo")
    run("git", "init"), run("pre-commit", "install")

    write("trtguard.toml", '[scan]\nexclude = ["*.mp4"]\n'), models.tabular()
    names = ("calib/a.csv", "-calib_batch.csv", "--output=ptq_data.csv", "量化数据/a.csv")
    for name in names:
        write(name, notes(EMAIL))
    refused = commit()
    assert (refused.returncode, "EMAIL_ADDRESS" in refused.stdout) == (1, True)
    assert re.search(r"scan-model\.+Passed", refused.stdout)
    assert EMAIL not in refused.stdout and "4 findings in 4 files" in refused.stdout

    for name in names:
        write(name, CLEAN_CSV)
    assert commit().returncode == 0
    write("calib/.gitkeep", ""), write("calib/clip.mp4", VIDEO)
    assert commit().returncode == 0
