"""A cached result is used only with the code and the libraries that made it."""

import shutil
from importlib.metadata import version
from pathlib import Path

import pytest

from trtguard.scan.run import policy


@pytest.mark.parametrize("library", ["chardet", "clevercsv"])
def test_the_libraries_that_read_text_are_part_of_the_policy(library):
    assert policy.installation()[library] == version(library)


def test_a_change_to_the_decoding_changes_the_policy(tmp_path, monkeypatch):
    copy = tmp_path / "trtguard"
    shutil.copytree(Path(policy.__file__).parents[2] / "core", copy / "core")
    monkeypatch.setattr(policy, "__file__", str(copy / "scan/run/policy.py"))
    before = policy.installation.__wrapped__()
    with (copy / "core/decoding.py").open("a") as file:
        file.write("UTF8 = 'latin-1'\n")
    assert policy.installation.__wrapped__() != before
