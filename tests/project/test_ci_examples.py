"""The example pipelines, played job by job. Each job has a fresh clone and its own secrets only."""

import json
import os
import re
import shutil
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import urlsplit

import boto3
import numpy as np
import pytest
import requests

from tests.support import stand_in
from tests.support.bundles import make_bundle, provenance
from tests.support.ci.github import GitHub
from tests.support.ci.gitlab import GitLab
from tests.support.ci.runner import REPOSITORY, ROOT, SERVER, Project, git
from tests.support.models import tabular
from tests.support.releases import need_program
from tests.support.servers import moto, stay_on_loopback
from trtguard.attest.keys import generate_key, load_signer
from trtguard.core.evidence import SourceRecord

EXAMPLES = ROOT / "examples/ci"
BUCKET = "example-engines"
PROD = f"s3://{BUCKET}/prod/net"
ENVIRONMENTS = ("build", "compile", "staging", "approval", "prod")
SLIM = "/packaging/slim"


@pytest.fixture(scope="module")
def moto_server(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("moto")):  # It keeps its record of requests there.
        server = moto()
    with server:
        yield server


@pytest.fixture(params=[GitHub, GitLab])
def system(request):
    return request.param


@pytest.fixture
def s3(moto_server, monkeypatch):
    home = Path.home()
    stay_on_loopback(monkeypatch)
    monkeypatch.setenv("HOME", str(home))  # The detector models are there.
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{moto_server.address}")
    for action in ("reset", "recorder/reset-recording", "recorder/start-recording"):
        requests.post(f"http://{moto_server.address}/moto-api/{action}").raise_for_status()
    bucket = boto3.Session().resource("s3").Bucket(BUCKET)
    bucket.create()
    return bucket


@pytest.fixture
def project(system, s3, trtguard):
    """The set-up list of docs/ci.md. The working directory is an administrator's checkout."""
    need_program("git")
    tabular("net.onnx")
    Path("calibration").mkdir()
    np.save("calibration/rows.npy", np.random.default_rng(0).normal(size=(96, 4)).astype("float32"))
    Path(system.FILE).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(EXAMPLES / system.EXAMPLE, system.FILE)
    quick = '\n[build]\nprecision = ["int8"]\ncheck_environment = "off"\n'
    Path("trtguard.toml").write_text((EXAMPLES / "trtguard.toml").read_text() + quick)
    secrets = {}
    for name in ENVIRONMENTS:
        generate_key(Path("keys", name), "s3cret" if name == "approval" else None)
        secrets[name] = {"SIGNING_KEY": Path(f"keys/{name}.key").read_text()}
        if name != "build":
            secrets[name] |= {"AWS_ACCESS_KEY_ID": name, "AWS_SECRET_ACCESS_KEY": "testing"}
    secrets["approval"]["TRTGUARD_KEY_PASSWORD"] = "s3cret"
    git(".", "init", "--quiet", "--initial-branch", "main")
    commit("net.onnx", "calibration", system.FILE, "trtguard.toml", "keys/*.pub")
    started = trtguard("ledger", "init")
    assert started.code == 0, started.output
    return Project(Path.cwd(), secrets, {"AWS_DEFAULT_REGION": "us-east-1"})


def commit(*paths):
    git(".", "add", *paths)
    git(".", "commit", "--quiet", "--message", "Change")


def passed(jobs):
    """The jobs' names, in the order in which they ran."""
    for name, job in jobs.items():
        assert job.code == 0, f"{name}: {job.log}"
        assert "PRIVATE KEY" not in job.log and "s3cret" not in job.log
    return list(jobs)


def refused(job):
    """The names of the checks that stopped the job."""
    assert job.code == 5, job.log
    return re.findall(r"(?m)^ +FAIL +(\w+)", job.log)


def beyond_the_least_rights():
    """The jobs' requests to S3 that the table of rights in docs/ci.md does not allow."""
    page = (ROOT / "docs/ci.md").read_text().partition("### Least rights")[2]
    rights = {}
    for env, read, write in re.findall(r"(?m)^\| `(\w+)` \|(.*)\|(.*)\|$", page):
        for method, cell in {"GET": read, "HEAD": read, "PUT": write}.items():
            rights[env, method] = re.findall("`(.*?)`", cell)
    record = requests.get(f"{os.environ['AWS_ENDPOINT_URL']}/moto-api/recorder/download-recording")
    made = set()
    for call in map(json.loads, record.text.splitlines()):
        user = re.search(r"Credential=(\w+)", call["headers"].get("Authorization", ""))
        name = urlsplit(call["url"]).path.removeprefix(f"/{BUCKET}").lstrip("/")
        if user and user[1] in ENVIRONMENTS and (name or call["method"] != "GET"):  # All may list.
            made.add((user[1], call["method"], name))
    assert made
    return [
        (env, method, name)
        for env, method, name in made
        if not any(fnmatch(name, pattern) for pattern in rights.get((env, method), ()))
    ]


def release_by_hand(trtguard):
    """Put an earlier bundle in prod, and return its digest."""
    source = SourceRecord(repository=f"{SERVER}/{REPOSITORY}", ref="refs/heads/main", dirty=False)
    bundle = make_bundle("earlier", load_signer("keys/build.key"), source=source)
    steps = [
        ("promote", "staging", "staging"),
        ("approve", "prod", "approval"),
        ("promote", "prod", "prod"),
    ]
    for command, env, key in steps:
        words = (command, bundle, "--env", env, "--key", f"keys/{key}.key")
        run = trtguard(*words, env={"TRTGUARD_KEY_PASSWORD": "s3cret"})
        assert run.code == 0, run.output
    return provenance(bundle).digest


def pull(trtguard, folder):
    run = trtguard("pull", PROD, "--env", "prod", "--out", folder)
    assert run.code == 0, run.output
    return provenance(folder).digest


def test_a_push_reaches_prod_only_staged_approved_and_not_revoked(system, project, s3, trtguard):
    earlier = release_by_hand(trtguard)
    push = system(project, "push")
    assert passed(push.play(until="stage")) == ["scan", "build"]
    built = provenance(push.artifacts["bundle"]).digest

    # The last job is run out of turn, as an edited pipeline might.
    assert refused(push.run("promote")) == ["approvals", "order"]
    assert passed(push.play(until="approve"))[-1] == "stage"
    assert refused(push.run("promote")) == ["approvals"]
    assert not list(s3.objects.filter(Prefix="prod/net/2/"))

    assert passed(push.play()) == ["scan", "build", "stage", "approve", "promote"]
    assert pull(trtguard, "live") == built
    assert Path("live/net.int8.engine").read_bytes().startswith(b"vtrt")
    assert earlier[:12] in push.jobs["stage"].log  # The approvers were shown what changes.
    installs = [install for job in push.jobs.values() for install in job.installs]
    assert installs == [f"{SLIM}[scan]", "", *[f"{SLIM}[s3]"] * 3]

    reason = """it's "bad" $SIGNING_KEY `id` \\ --help"""
    by_hand = system(project, "by hand", roll_back_to=f"{PROD}/1", revoke=built, reason=reason)
    assert sorted(passed(by_hand.play())) == ["revoke", "roll-back"]
    assert pull(trtguard, "rolled-back") == earlier
    records = json.loads(trtguard("ledger", "show", "--format", "json").out)["records"]
    assert [each["reason"] for each in records if each["kind"] == "revocation"] == [reason]
    assert refused(push.run("promote")) == ["revocation"]
    assert beyond_the_least_rights() == []


def test_personal_data_stops_a_proposal_and_a_push_with_a_report(system, project):
    Path("calibration/notes.csv").write_text("id,contact\n1,lena.vogel@posteo.de\n")
    commit("calibration")
    proposal = system(project, "proposal")
    assert {name: job.code for name, job in proposal.play().items()} == {"scan": 1}
    report, log = proposal.artifacts["report"].read_text(), proposal.jobs["scan"].log
    assert "EMAIL_ADDRESS" in report and "calibration/notes.csv" in report
    assert "EMAIL_ADDRESS" in log and "vogel" not in report + log

    push = system(project, "push")
    push.jobs["scan"] = proposal.jobs["scan"]
    assert list(push.play()) == ["scan"]
    proposal.jobs["scan"].code = 0  # Even a clean proposal starts no job that holds a key.
    assert list(proposal.play()) == ["scan"]


def test_a_gpu_runner_s_compile_is_what_reaches_triton(system, project, s3, monkeypatch):
    policy = Path("trtguard.toml").read_text().replace("# compilers", "compilers")
    Path("trtguard.toml").write_text(policy.replace(PROD, f"triton:{PROD}") + 'backend = "none"\n')
    commit("trtguard.toml")
    project.variables["TENSORRT"] = "trt11"
    push = system(project, "push")
    push.play(until="compile")
    stand_in.install(monkeypatch, "trt11")
    assert passed(push.play()) == ["scan", "build", "compile", "stage", "approve", "promote"]
    assert push.jobs["compile"].installs == [f"{SLIM}[s3,trt11]"]
    plan = s3.Object("prod/net/1/model.plan").get()["Body"].read()
    assert plan == (push.artifacts["compiled"] / "net.int8.engine").read_bytes()
    assert beyond_the_least_rights() == []
