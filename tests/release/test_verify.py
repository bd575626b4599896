import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bundles import make_bundle
from tests.support.releases import flip
from trtguard.core.config import Config, load_config
from trtguard.core.errors import VerificationError
from trtguard.core.evidence import PROVENANCE_FILE
from trtguard.release.verify import verify_bundle


def test_a_public_key_is_all_that_verifying_needs(trtguard):
    make_bundle()
    result = trtguard("verify", "bundle", "--key", "keys/ci.pub")
    assert (result.code, result.err) == (0, "")
    assert result.out.startswith("Verified bundle: net, sha256:")
    assert "all 9 signed files unchanged" in result.out


def test_an_empty_policy_passes_nothing(trtguard):
    make_bundle()
    result = trtguard("verify", "bundle")
    assert result.code == 5
    assert "empty policy" in result.out
    assert trtguard("verify", "bundle", "--key", "keys/ci.pub", "--env", "prod").code == 5


def test_an_unknown_environment_lists_the_known_ones(project):
    result = project.run("verify", make_bundle(), "--env", "prd")
    assert result.code == 2
    assert "prod, staging" in result.err


def test_changed_missing_and_extra_files_are_each_listed(project):
    bundle = make_bundle()
    flip(bundle / "net.int8.engine")
    (bundle / "scan.json").unlink()
    (bundle / "plugins").mkdir()
    (bundle / "plugins/lib.so").write_text("")
    (bundle / ".hidden").write_text("")
    report = project.verify()
    assert report["changed"] == ["net.int8.engine"]
    assert report["missing"] == ["scan.json"]
    assert report["extra"] == [".hidden", "plugins/lib.so"]


def test_two_signed_files_cannot_swap_names(project):
    bundle = make_bundle()
    (bundle / "net.int8.engine").rename("aside")
    (bundle / "net.fp16.engine").rename(bundle / "net.int8.engine")
    Path("aside").rename(bundle / "net.fp16.engine")
    assert project.verify()["changed"] == ["net.fp16.engine", "net.int8.engine"]


@pytest.mark.parametrize("kind", ["link", "pipe", "folder"])
@pytest.mark.parametrize("name", ["net.int8.engine", PROVENANCE_FILE])
def test_what_is_no_plain_file_fails_and_is_never_opened(project, kind, name):
    file = make_bundle() / name
    original = file.rename("elsewhere").resolve()
    {"link": lambda path: path.symlink_to(original), "pipe": os.mkfifo, "folder": os.mkdir}[kind](
        file
    )
    assert name in "".join(project.verify()["failed"].values())
    assert project.promote(env="staging").code == 5


@pytest.mark.parametrize("folder", ["bundle", "models/net/1"])
def test_changing_any_byte_of_any_signed_file_fails(project, folder):
    project.approved(model_signature=True)
    project.promote()
    config = load_config()
    files = sorted(file for file in Path(folder).rglob("*") if file.is_file())

    @given(st.integers(0, 10**6), st.integers(1, 255))
    def check(position, difference):
        for file in files:
            original = file.read_bytes()
            data = bytearray(original)
            data[position % len(data)] ^= difference
            file.write_bytes(data)
            with pytest.raises(VerificationError):
                verify_bundle(folder, config)
            file.write_bytes(original)

    check()
    assert len(files) >= 11
    assert verify_bundle(folder, config).record.name == "net"


def test_old_and_new_builder_keys_are_trusted_side_by_side(project):
    make_bundle("old", "keys/ci")
    make_bundle("new", "keys/ops")
    assert list(project.verify("new")["failed"]) == ["signature"]
    for bundle in ("old", "new"):
        assert not project.verify(bundle, "--key", "keys/ci.pub", "--key", "keys/ops.pub")["failed"]


def test_a_key_on_the_command_line_replaces_the_policys_builders(project):
    make_bundle()
    assert "not trusted" in project.verify("bundle", "--key", "keys/ops.pub")["failed"]["signature"]


def test_an_environment_may_trust_fewer_builders(project):
    project.policy(prod='builders = ["keys/ops.pub"]')
    make_bundle()
    assert not project.verify("bundle", "--env", "staging")["failed"]
    assert "signature" in project.verify("bundle", "--env", "prod")["failed"]


def test_an_unsigned_bundle_says_so(project):
    make_bundle(key=None)
    assert "is unsigned" in project.verify()["failed"]["signature"]


@pytest.mark.parametrize(
    "content",
    [b"", b"\xff\xfe\0", b'{"dsseEnvelope": {', b"[]", b"[" * 10**5],
    ids=["empty", "binary", "cut off", "foreign", "deep"],
)
def test_a_damaged_provenance_fails_clearly(project, content):
    (make_bundle() / PROVENANCE_FILE).write_bytes(content)
    assert "damaged, cut off or not a Sigstore bundle" in project.verify()["failed"]["signature"]


def test_an_approval_cannot_stand_in_for_the_provenance(project):
    bundle = make_bundle()
    project.approve(by=["ops"])
    next(bundle.glob("approvals/*")).replace(bundle / PROVENANCE_FILE)
    failed = project.verify("bundle", "--key", "keys/ops.pub")["failed"]
    assert "predicate type" in failed["signature"]


@pytest.mark.parametrize(
    ("address", "code", "words"),
    [
        ("absent", 2, "does not exist"),
        ("trtguard.toml", 5, "a bundle is a folder"),
        ("keys", 5, "no signed bundle"),
        ("ftp://127.0.0.1/bundle", 2, "Use a folder, oci:// or s3://"),
        ("", 2, "address is empty"),
    ],
)
def test_what_is_no_bundle_is_explained(project, address, code, words):
    result = project.run("verify", address)
    assert result.code == code
    assert words in result.output


def test_a_file_name_cannot_add_a_line_to_the_result(project):
    (make_bundle() / "x\nVerified \x1b[2K").write_text("")
    result = project.run("verify", "bundle")
    assert "x\\nVerified \\x1b[2K" in result.out
    assert "\x1b" not in result.output


def test_the_policys_paths_are_relative_to_its_file(project, monkeypatch):
    shutil.move(project.approved(), Path("elsewhere/bundle"))
    monkeypatch.chdir("elsewhere")
    assert not project.verify("bundle", "--config", "../trtguard.toml", "--env", "prod")["failed"]


def test_json_can_be_the_configured_format(project):
    project.policy('format = "json"')
    report = json.loads(project.run("verify", make_bundle()).out)
    assert (report["schema"], report["status"]) == (1, "verified")
    assert [engine["file"] for engine in report["engines"]] == [
        "net.fp16.engine",
        "net.int8.engine",
    ]


def test_the_python_api_returns_the_record_or_raises():
    bundle, keys = make_bundle(), [Path("keys/ci.pub")]
    assert verify_bundle(bundle, Config(), keys=keys).record.name == "net"
    flip(bundle / "report.html")
    with pytest.raises(VerificationError, match=r"changed: report\.html"):
        verify_bundle(bundle, Config(), keys=keys)


def test_verifying_opens_no_socket_and_loads_no_heavy_library(project):
    project.approved()
    script = """
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(event))
from trtguard.cli import cli
cli.main(["verify", "bundle", "--env", "prod"], standalone_mode=False)
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    heavy = "numpy onnx onnxruntime tensorrt_rtx presidio_analyzer rich sigstore oras s3fs filelock"
    assert "Verified" in loaded
    assert not loaded & set(heavy.split())
