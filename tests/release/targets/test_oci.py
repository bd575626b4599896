from pathlib import Path

import pytest
import requests

from tests.support.bundles import make_bundle
from tests.support.releases import flip
from tests.support.servers import registry
from trtguard.core.digests import sha256_file
from trtguard.release.targets.oci import OciTarget


def manifest(repository, tag):
    host, _, name = repository.removeprefix("oci://").partition("/")
    accept = {"Accept": "application/vnd.oci.image.manifest.v1+json"}
    return requests.get(f"http://{host}/v2/{name}/manifests/{tag}", headers=accept)


def test_a_named_tag_is_never_overwritten(project, oci):
    first, second = project.approved("first"), project.approved("second")
    assert project.promote(first, to=f"{oci}:v1.0").code == 0
    before = manifest(oci, "v1.0").content
    assert "Already promoted" in project.promote(first, to=f"{oci}:v1.0").out
    result = project.promote(second, to=f"{oci}:v1.0")
    assert result.code == 2
    assert "never overwrites" in result.err
    assert manifest(oci, "v1.0").content == before


def test_approving_leaves_the_manifests_digest_as_it_was(project, oci):
    project.promote(make_bundle(), env="staging", to=oci)
    digest = manifest(oci, 1).headers["Docker-Content-Digest"]
    project.approve(f"{oci}:1")
    assert manifest(oci, 1).headers["Docker-Content-Digest"] == digest
    assert not project.verify(f"{oci}@{digest}", "--env", "prod")["failed"]


def test_a_blob_that_rots_in_the_registry_fails(project, tmp_path):
    digest = sha256_file(project.approved() / "net.int8.engine")
    with registry(tmp_path / "registry") as server:
        project.promote(to=f"oci://{server.address}/net")
        flip(next(Path("registry").rglob(f"{digest}/data")))
        assert project.verify(f"oci://{server.address}/net:1")["changed"] == ["net.int8.engine"]


def test_a_registry_that_goes_away_halfway_holds_no_version(project, tmp_path, monkeypatch):
    project.approved()
    upload = OciTarget._blob

    def upload_until_the_engine(self, file, media_type):
        if file.name == "net.int8.engine":
            server.stop()
        return upload(self, file, media_type)

    with registry(tmp_path / "registry") as server, monkeypatch.context() as patch:
        patch.setattr(OciTarget, "_blob", upload_until_the_engine)
        result = project.promote(to=f"oci://{server.address}/net")
    assert result.code == 2
    assert "Cannot use the registry" in result.err
    assert project.kinds() == []
    with registry(tmp_path / "registry") as server:
        assert "There is nothing at" in project.run("verify", f"oci://{server.address}/net").err
        assert project.promote(to=f"oci://{server.address}/net").out.endswith("/net:1\n")


@pytest.mark.parametrize("rest", ["127.0.0.1:1", "127.0.0.1:1/Net", "me:s3cret@127.0.0.1:1/net"])
def test_a_misspelt_address_is_explained_without_its_password(project, rest):
    result = project.run("verify", f"oci://{rest}")
    assert result.code == 2
    assert "is not an OCI address" in result.err
    assert "s3cret" not in result.output
