"""The init container of examples/container, run as its manifest says against a mock of S3."""

import re
import shutil
from pathlib import Path

import yaml

from tests.support.bundles import engine

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/container"


def pod(manifest):
    return next(yaml.safe_load_all((EXAMPLES / manifest).read_text()))["spec"]["template"]["spec"]


def mounts(container):
    return {mount["mountPath"]: mount for mount in container["volumeMounts"]}


def test_it_fills_the_folder_that_triton_serves_unless_the_version_is_revoked(project, s3_client):
    (init,), (triton,) = (pod("triton.yaml")[kind] for kind in ("initContainers", "containers"))
    source = init["args"][1]
    s3_client.create_bucket(Bucket=source.split("/")[2])
    policy = Path("trtguard.toml")
    policy.write_text(policy.read_text().replace("ledger.jsonl", "s3://engines/ledger"))
    assert project.run("ledger", "init").code == 0
    project.approved(engines=(engine("int8", backend="trt10", runtime="tensorrt"),))
    assert project.promote(to=source).code == 0

    def start(name):
        """Run the init container in a new pod, whose root is the folder `name`."""
        root = Path(name).resolve()
        for path in mounts(init):
            (root / path[1:]).mkdir(parents=True)
        shutil.copy("trtguard.toml", root / "policy")
        shutil.copytree("keys", root / "policy/keys", ignore=shutil.ignore_patterns("*.key"))
        return project.run(*(re.sub("^(triton:)?/", rf"\1{root}/", word) for word in init["args"]))

    pulled = start("pod")
    assert pulled.code == 0, pulled.output
    served = triton["args"][1].removeprefix("--model-repository=")
    assert mounts(triton)[served] == mounts(init)[served] | {"readOnly": True}
    (model,) = Path("pod", served[1:]).iterdir()
    plan = re.search(r'default_model_filename: "(.*)"', (model / "config.pbtxt").read_text())[1]
    assert (model / "1" / plan).read_bytes() == Path("bundle/net.int8.engine").read_bytes()

    assert project.revoke().code == 0
    assert start("later").code == 5
    assert list(Path("later", served[1:]).iterdir()) == []


def test_it_is_as_hardened_as_the_build_job():
    job, serving = pod("job.yaml"), pod("triton.yaml")
    for setting in ("securityContext", "automountServiceAccountToken"):
        assert serving[setting] == job[setting]
    for container in (*serving["initContainers"], *serving["containers"]):
        assert container["securityContext"] == job["containers"][0]["securityContext"]


def test_its_image_has_all_that_the_slim_backend_copies():
    copied = re.findall(r"(?m)^COPY (\S+) /src/(.*)", (EXAMPLES / "pull.Dockerfile").read_text())
    assert all(target in ("", source) and (ROOT / source).exists() for source, target in copied)
    assert {source for source, _ in copied} == {"LICENSE", "packaging/slim", "trtguard"}
