import base64
import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.bundles import build_record, file_record, make_bundle, make_key, verdict
from tests.support.releases import flip, need_program
from trtguard.attest.envelope import read_unverified
from trtguard.attest.provenance import PREDICATE_TYPE, read_record, record_of, write_provenance
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.evidence import PROVENANCE_FILE, CalibrationRecord, SourceRecord

SOURCE = SourceRecord(
    repository="https://git.example/ml/net", ref="refs/heads/main", commit="c" * 40, run="run/7"
)


def payload(bundle):
    envelope = json.loads((bundle / PROVENANCE_FILE).read_text())["dsseEnvelope"]
    return json.loads(base64.b64decode(envelope["payload"]))


def cosign_accepts(bundle, file, key="keys/ci.pub"):
    Path("root.json").write_text(
        '{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}'
    )
    command = [need_program("cosign"), "verify-blob-attestation", "--type", "slsaprovenance1"]
    command += ["--bundle", bundle / PROVENANCE_FILE, "--key", key, "--trusted-root", "root.json"]
    command += ["--insecure-ignore-tlog", bundle / file]
    env = {"HOME": str(Path.cwd()), "PATH": os.environ["PATH"]}
    return subprocess.run(command, env=env, capture_output=True).returncode == 0


@pytest.mark.parametrize("key", ["ci", None], ids=["signed", "unsigned"])
def test_a_record_comes_back_whole(key):
    table = CalibrationRecord(
        source="real",
        samples=9,
        method="max",
        table_key="b" * 64,
        table_verdict=verdict(files=9),
        table_files=(file_record("0.png", b"photo"),),
    )
    record = build_record(source=SOURCE, calibration=table)
    Path("bundle").mkdir()
    write_provenance(Path("bundle"), record, key and make_key(key))
    assert read_record(Path("bundle")) == record


def test_every_file_is_a_subject_and_every_input_a_dependency():
    bundle = make_bundle(source=SOURCE)
    statement = payload(bundle)
    assert statement["predicateType"] == "https://slsa.dev/provenance/v1"
    assert {each["name"]: each["digest"]["sha256"] for each in statement["subject"]} == {
        file.name: sha256_file(file) for file in bundle.iterdir() if file.name != PROVENANCE_FILE
    }
    dependencies = statement["predicate"]["buildDefinition"]["resolvedDependencies"]
    assert [each.get("name") or each["uri"] for each in dependencies] == [
        "net.onnx",
        "000.npy",
        "git+https://git.example/ml/net@refs/heads/main",
    ]
    assert statement["predicate"]["runDetails"]["metadata"]["invocationId"] == "run/7"


def test_signing_again_with_a_new_key_keeps_the_bundles_digest():
    bundle = make_bundle()
    digests = {
        write_provenance(bundle, read_record(bundle), make_key(name), model_signature=True)
        for name in ("old", "new")
    }
    assert len(digests) == 1


def test_cosign_verifies_a_bundle_and_refuses_a_changed_engine_or_another_key():
    bundle = make_bundle()
    make_key("stranger")
    assert cosign_accepts(bundle, "net.int8.engine")
    assert not cosign_accepts(bundle, "net.int8.engine", "stranger.pub")
    flip(bundle / "net.int8.engine")
    assert not cosign_accepts(bundle, "net.int8.engine")


@pytest.mark.parametrize(
    ("build_type", "words"),
    [("urn:trtguard:build:v2", "Upgrade trtguard"), ("urn:other:v1", "not the provenance of")],
)
def test_a_newer_or_foreign_provenance_is_named_as_such(build_type, words):
    data = (make_bundle() / PROVENANCE_FILE).read_bytes()
    statement = read_unverified(data, PREDICATE_TYPE, name="p")
    definition = statement.predicate["buildDefinition"] | {"buildType": build_type}
    changed = replace(statement, predicate=statement.predicate | {"buildDefinition": definition})
    with pytest.raises(VerificationError, match=words):
        record_of(changed, name="p")


def test_reading_the_record_of_what_is_no_bundle_is_a_usage_error():
    with pytest.raises(UsageError, match="does not exist"):
        read_record(Path("nowhere"))
    (make_bundle() / PROVENANCE_FILE).write_text("{")
    with pytest.raises(UsageError, match="damaged"):
        read_record(Path("bundle"))
