import errno
import shutil
from pathlib import Path

import pytest

from tests.support.bundles import make_bundle, standard
from tests.support.releases import flip, parse_triton_config, tree

OUT = Path("serve/deep/net")


def pull(project, source="models/net", *more, out=OUT, env="prod"):
    return project.run("pull", source, "--env", env, "--out", out, *more)


def names(folder=OUT):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize("suffix", ["", "/1", "/1/"])
@pytest.mark.parametrize("where", ["folder", "s3"])
def test_a_triton_version_becomes_a_model_folder(project, request, where, suffix):
    place = request.getfixturevalue("s3") if where == "s3" else "models/net"
    project.promote(project.approved(**standard()), to=f"triton:{place}")
    assert pull(project, f"triton:{place}{suffix}", out="serve/renamed").code == 0
    files = tree("serve/renamed")
    assert files["1/model.plan"] == Path("bundle/net.int8.engine").read_bytes()
    assert parse_triton_config(files["config.pbtxt"]).name == "renamed"
    assert names("serve/renamed") == ["1", "config.pbtxt"]
    assert not project.verify("serve/renamed", "--env", "prod")["failed"]


@pytest.mark.parametrize("where", ["oci", "s3"])
def test_a_whole_bundle_stays_one_or_becomes_a_model_for_triton(project, request, where):
    place = request.getfixturevalue(where)
    project.promote(project.approved(**standard()), to=place)
    assert pull(project, place).code == 0
    assert tree(OUT).items() > tree("bundle").items()
    assert not project.verify(OUT, "--env", "prod")["failed"]
    assert pull(project, place, "--precision", "fp16", out=f"triton:{OUT}").code == 0
    config = parse_triton_config((OUT / "config.pbtxt").read_bytes())
    assert (config.default_model_filename, names()) == ("net.fp16.engine", ["1", "config.pbtxt"])
    assert not project.verify(OUT, "--env", "prod")["failed"]


@pytest.mark.parametrize("fault", ["changed", "revoked", "staging", "policy", "no ledger", "rtx"])
def test_what_does_not_pass_leaves_nothing(project, fault):
    project.promote(project.approved(), env="staging" if fault == "staging" else "prod")
    if fault == "changed":
        flip("models/net/1/model.plan")
    elif fault == "revoked":
        project.revoke()
    elif fault == "policy":
        project.policy(prod="isolated = true")
    elif fault == "no ledger":
        Path("ledger.jsonl.checkpoint").unlink()
        Path("ledger.jsonl").unlink()
    before = names(".")
    result = pull(project, out=f"triton:{OUT}" if fault == "rtx" else OUT)
    assert (result.code, "Nothing was written" in result.err) == (5, True)
    assert names(".") == before


def test_an_approved_bundle_that_was_never_promoted_is_not_pulled(project):
    assert "promoted to no environment" in pull(project, project.approved()).out
    assert not OUT.exists()


def test_a_version_from_a_key_that_is_no_promoters_is_not_pulled(project):
    project.promote(project.approved())
    settings = Path("trtguard.toml")
    settings.write_text(settings.read_text().replace('promoters = ["keys/release.pub"]', "", 1))
    assert pull(project).code == 5


def test_it_takes_the_newest_version_of_its_environment(project):
    project.promote(project.approved())
    project.promote(make_bundle("newer"), env="staging")
    assert "Version 2 is newer" in pull(project).err
    assert names() == ["1", "config.pbtxt"]


def test_a_later_pull_replaces_an_earlier_one_in_the_same_folder(project, monkeypatch):
    OUT.mkdir(parents=True)
    (OUT / "lost+found").mkdir()
    inode = OUT.stat().st_ino  # A mount point cannot be replaced.
    for name in ("first", "second"):
        project.promote(project.approved(name))
        assert [pull(project).code, pull(project).code] == [0, 0]
    assert (names(), OUT.stat().st_ino) == (["2", "config.pbtxt", "lost+found"], inode)
    before, rename = tree(OUT), Path.rename
    project.promote(project.approved("third"))

    def fail_last(path, to):
        if path.parent.name == "model" and path.name == "config.pbtxt":
            raise OSError(errno.EIO, "failed")
        return rename(path, to)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", fail_last)
        assert pull(project).code == 2
    project.revoke("third")
    assert pull(project).code == 5
    assert tree(OUT) == before


@pytest.mark.parametrize(
    "out", ["keys", "trtguard.toml", "bundle", "models/net", "models", ".", "x"]
)
def test_it_never_replaces_what_it_did_not_write(project, out):
    project.promote(project.approved())
    shutil.copytree("models/net", "x")
    Path("x/1/notes.txt").write_text("mine")
    before = tree(".")
    assert pull(project, out=out).code == 2
    assert tree(".") == before


def test_an_edited_config_comes_along_if_it_fits(project):
    project.promote(project.approved())
    config = Path("models/net/config.pbtxt")
    config.write_text(edited := config.read_text() + "dynamic_batching {}\n")
    assert "It is not signed" in pull(project).err
    assert (OUT / "config.pbtxt").read_text() == edited
    config.write_text(edited + 'backend: "python"')
    assert 'backend must be "tensorrt"' in pull(project, out="other/net").err
    assert not Path("other").exists()
    assert pull(project).code == 0
    assert (OUT / "config.pbtxt").read_text() == edited
