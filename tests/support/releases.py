"""A project with the release policy of the contract, and the release commands to run in it."""

import functools
import json
import os
import runpy
import shutil
from importlib import resources
from pathlib import Path

import pytest

from tests.support.bundles import make_bundle, make_key

KEYS = ("ci", "gpu", "privacy", "ml", "ops", "release", "stranger")
POLICY = """
[release]
ledger = "{ledger}"
builders = ["keys/ci.pub"]
{release}

[release.env.prod]
approvers = ["keys/privacy.pub", "keys/ml.pub", "keys/ops.pub"]
approvals = 2
promoters = ["keys/release.pub"]
{prod}

[release.env.staging]
promoters = ["keys/release.pub"]
{staging}
"""


def need_program(name):
    """Its path. A developer may lack an outside program, but CI must have them all."""
    return need(shutil.which(name), name)


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def flip(file, position=0):
    data = bytearray(Path(file).read_bytes())
    data[position % len(data)] ^= 1
    Path(file).write_bytes(data)


def tree(folder):
    """Every file's bytes, by its path in the folder."""
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


@functools.cache
def _triton_schema():
    # The schema needs only protobuf, while its package would import all of gRPC.
    return runpy.run_path(str(resources.files("tritonclient") / "grpc/model_config_pb2.py"))


def parse_triton_config(data):
    """A config.pbtxt, read with Triton's own schema."""
    from google.protobuf import text_format

    return text_format.Parse(data, _triton_schema()["ModelConfig"]())


class Bucket:
    """The bucket of an S3 address, as another tool sees it."""

    def __init__(self, client, address):
        self._client, self._name = client, address.split("/")[2]
        self.address = f"s3://{self._name}"

    def objects(self, prefix=""):
        listed = self._client.list_objects_v2(Bucket=self._name, Prefix=prefix).get("Contents", ())
        bodies = {
            e["Key"]: self._client.get_object(Bucket=self._name, Key=e["Key"]) for e in listed
        }
        return {key.removeprefix(prefix): each["Body"].read() for key, each in bodies.items()}

    def put(self, key, data):
        self._client.put_object(Bucket=self._name, Key=key, Body=data)

    def remove(self, prefix):
        for name in self.objects(prefix):
            self._client.delete_object(Bucket=self._name, Key=prefix + name)


class Project:
    ledger = "ledger.jsonl"
    common = ""  # Settings under [release] that every later policy keeps.

    def __init__(self, run):
        self.run = run
        for name in KEYS:
            make_key(f"keys/{name}")
        self.policy()

    def policy(self, release="", prod="", staging=""):
        release = f"{self.common}\n{release}"
        text = POLICY.format(ledger=self.ledger, release=release, prod=prod, staging=staging)
        Path("trtguard.toml").write_text(text)

    def check_out(self, folder):
        """Go on in a new folder that has only the settings and the keys, as a CI job does."""
        shutil.copytree("keys", Path(folder, "keys"))
        shutil.copy("trtguard.toml", folder)
        os.chdir(folder)

    def approve(self, bundle="bundle", by=("privacy", "ml"), env="prod"):
        for name in by:
            result = self.run("approve", bundle, "--env", env, "--key", f"keys/{name}.key")
            assert result.code == 0, result.output

    def approved(self, folder="bundle", **changes):
        bundle = make_bundle(folder, **changes)
        self.approve(bundle)
        return bundle

    def promote(self, bundle="bundle", *more, env="prod", to="models/net", key="release"):
        return self.run(
            "promote", bundle, "--env", env, "--key", f"keys/{key}.key", "--to", to, *more
        )

    def revoke(self, bundle="bundle", reason="erasure request 17", key="release"):
        return self.run("revoke", bundle, "--key", f"keys/{key}.key", "--reason", reason)

    def verify(self, bundle="bundle", *more):
        """The JSON result, with the exit code and the names of the checks that failed."""
        result = self.run("verify", bundle, "--format", "json", *more)
        report = json.loads(result.out)
        failed = {c["name"]: c["detail"] for c in report["checks"] if not c["passed"]}
        assert result.code == (5 if failed else 0), result.output
        return report | {"failed": failed}

    def records(self):
        result = self.run("ledger", "show", "--format", "json")
        assert result.code == 0, result.output
        return json.loads(result.out)["records"]

    def status(self, *more):
        result = self.run("status", "--format", "json", *more)
        assert result.code == 0, result.output
        return json.loads(result.out)["deployments"]

    def kinds(self):
        return [record["kind"] for record in self.records()]
