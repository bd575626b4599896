"""Whether the commit holds the very bytes that were built."""

import shutil
from pathlib import Path

import pytest

from tests.support.checkouts import commit, git
from trtguard.attest.checkout import is_committed
from trtguard.core import progress
from trtguard.core.digests import sha256_bytes, sha256_file

WEIGHTS = b"weights" * 400


@pytest.fixture(autouse=True)
def head(monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    write("模型 a/model.onnx")
    return commit(".")


def write(path, content=WEIGHTS):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)
    return path


def tracked(*paths, named=None):
    return is_committed({Path(path): sha256_file(Path(path)) for path in paths}, named)


def test_a_committed_model_is_tracked_from_any_folder_and_through_a_link(monkeypatch):
    Path("link.onnx").symlink_to("模型 a/model.onnx")
    assert tracked("模型 a/model.onnx") and tracked("link.onnx")
    monkeypatch.chdir("模型 a")
    assert tracked("model.onnx") and tracked(Path("model.onnx").absolute())


def test_every_file_must_be_in_the_commit():
    write(".gitignore", b"*.data\n")
    Path("link.onnx").symlink_to(write("untracked.onnx"))
    commit(".gitignore", "link.onnx")
    git("add", write("staged.onnx"))
    others = ("untracked.onnx", "staged.onnx", "link.onnx", write("w.data"), write("../model.onnx"))
    assert [other for other in others if tracked("模型 a/model.onnx", other)] == []


@pytest.mark.parametrize("flag", ["--no-assume-unchanged", "--assume-unchanged", "--skip-worktree"])
def test_a_changed_model_is_not_tracked_even_if_git_overlooks_it(flag):
    git("update-index", flag, "模型 a/model.onnx")
    assert not tracked(write("模型 a/model.onnx", b"other"))


def test_the_bytes_that_were_built_count_and_not_those_on_the_disk_now():
    assert not is_committed({Path("模型 a/model.onnx"): sha256_bytes(b"built")}, None)


def test_a_replacement_ref_does_not_change_what_the_commit_holds():
    old = git("rev-parse", "HEAD:模型 a/model.onnx")
    git("replace", old, git("hash-object", "-w", write("模型 a/model.onnx", b"other")))
    assert not tracked("模型 a/model.onnx")


def test_a_git_lfs_pointer_stands_for_the_file_with_its_digest():
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"
    commit(write("large.onnx", pointer.format(sha256_bytes(WEIGHTS), len(WEIGHTS)).encode()))
    assert tracked(write("large.onnx"))
    assert not tracked(write("large.onnx", WEIGHTS[::-1]))


def test_a_submodule_counts_at_the_pinned_commit_and_a_nested_repository_does_not():
    write("../zoo/nets/model.onnx")
    commit(".", folder="../zoo")
    git("clone", "--quiet", "../zoo", "nested")
    git("submodule", "--quiet", "add", Path("../zoo").resolve(), "vendor/zoo")
    assert not tracked("vendor/zoo/nets/model.onnx")
    commit("vendor/zoo")
    assert tracked("vendor/zoo/nets/model.onnx")
    assert not tracked("nested/nets/model.onnx") and not tracked("../zoo/nets/model.onnx")
    write("vendor/zoo/nets/model.onnx", b"other")
    commit(".", folder="vendor/zoo")
    assert not tracked("vendor/zoo/nets/model.onnx")


def test_the_commit_that_ci_names_must_hold_it_too(head):
    later = commit(write("new.onnx"))
    assert tracked("new.onnx", named=later) and tracked("模型 a/model.onnx", named=head)
    assert [name for name in (head, "ab" * 20, "HEAD") if tracked("new.onnx", named=name)] == []


def test_without_a_checkout_or_a_commit_nothing_is_tracked(head):
    shutil.rmtree(".git")
    assert not tracked("模型 a/model.onnx", named=head)
    git("init", "--quiet")
    assert not tracked("模型 a/model.onnx")


@pytest.mark.parametrize(
    "variables",
    [
        {"PATH": ""},
        {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_NOSYSTEM": "1", "HOME": "."},
    ],
    ids=["no git", "another owner"],
)
def test_a_checkout_that_git_cannot_read_is_not_trusted(head, monkeypatch, capsys, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    progress.enable()
    assert not tracked("模型 a/model.onnx", named=head)
    assert "safe.directory" in capsys.readouterr().err
