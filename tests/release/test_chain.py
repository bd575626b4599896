"""Compiled bundles, and bundles of graphs only, through `verify`, the policy and the ledger."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.bundles import (
    accuracy,
    engine,
    file_record,
    make_bundle,
    make_compiled,
    make_key,
    only_graphs,
    provenance,
    verdict,
    waiver,
)
from tests.support.releases import flip
from trtguard.attest.provenance import write_provenance
from trtguard.core.digests import sha256_bytes
from trtguard.core.evidence import (
    CalibrationRecord,
    EnvironmentRecord,
    GraphRecord,
    Protections,
    SourceRecord,
)
from trtguard.core.signature import ShapeRange

COMPILER = 'compilers = ["keys/gpu.pub"]'
REAL = CalibrationRecord(source="real", samples=8, method="max")
ISOLATED = {"protections": Protections(no_network=True, no_core_dumps=True)}
INTACT = {"environment": EnvironmentRecord(checked=True)}


def source(branch="main", repository="https://git.example/ml/net"):
    return {"source": SourceRecord(repository=repository, ref=f"refs/heads/{branch}")}


@pytest.fixture
def project(project):
    project.policy(COMPILER)
    return project


def sign_again(bundle, key="keys/gpu"):
    write_provenance(bundle, provenance(bundle).record, make_key(key))


def traced(project, content):
    result = project.run("trace", sha256_bytes(content), "--format", "json")
    return json.loads(result.out)["samples"][0]["releases"]


def test_a_chain_of_several_verifies_and_names_each_link(project):
    first, second = make_bundle(**only_graphs()), make_compiled()
    make_compiled(second, "third", by="keys/gpu", engines=(engine("int8"),))
    report = project.verify("third")
    assert not report["failed"]
    assert report["compiled_from"] == [
        {"digest": provenance(bundle).digest, "signer": make_key(key).public_key.id}
        for bundle, key in ((first, "keys/ci"), (second, "keys/gpu"))
    ]


@pytest.mark.parametrize(
    ("flags", "failed"),
    [
        ("--key keys/ci.pub --key keys/gpu.pub", []),
        ("--key keys/ci.pub --compiler keys/gpu.pub", []),
        ("--key keys/ci.pub", ["signature"]),
        ("--key keys/gpu.pub", ["chain"]),
        ("--compiler keys/ml.pub", ["signature"]),
    ],
)
def test_every_link_needs_a_trusted_signer(project, flags, failed):
    make_compiled(make_bundle())
    assert list(project.verify("compiled", *flags.split())["failed"]) == failed


def test_a_compiler_cannot_sign_a_build_or_pass_off_a_strangers(project):
    make_compiled(make_bundle(key="keys/gpu"), by="keys/gpu")
    assert "only to compile" in project.verify("bundle")["failed"]["signature"]
    assert "only to compile" in project.verify("compiled")["failed"]["chain"]
    make_compiled(make_bundle("forged", "keys/stranger"), "laundered", by="keys/ci")
    assert "not trusted" in project.verify("laundered")["failed"]["chain"]


def test_an_untrusted_link_in_the_middle_breaks_the_chain(project):
    make_compiled(make_compiled(make_bundle(), key="keys/stranger"), "third", by="keys/stranger")
    assert "origin.2.sigstore.json" in project.verify("third")["failed"]["chain"]


@pytest.mark.parametrize(
    ("prod", "failed"),
    [
        ("", []),
        ('builders = ["keys/ci.pub"]', ["signature"]),
        ("compilers = []", ["signature"]),
        (f'builders = ["keys/ci.pub"]\n{COMPILER}', []),
    ],
)
def test_an_environment_that_names_its_builders_inherits_no_compiler(project, prod, failed):
    project.approve(make_compiled(make_bundle()))
    project.policy(COMPILER, prod)
    assert list(project.verify("compiled", "--env", "prod")["failed"]) == failed


@pytest.mark.parametrize(
    ("changes", "what"),
    [
        ({"verdict": verdict()}, "verdict"),
        ({"calibration": None}, "calibration"),
        ({"files": (file_record("net.onnx", b"model", role="model"),)}, "files"),
        ({"accuracy": accuracy(fp16=1, int8=1)}, "accuracy"),
        ({"options": {}}, "options"),
        ({"profile": {"image": ShapeRange((1, 3, 8, 8), (4, 3, 8, 8), (9, 3, 8, 8))}}, "shapes"),
        ({"engines": (engine("int8", graph="net.int8.engine"),)}, "list of graphs"),
    ],
)
def test_a_compiler_can_change_nothing_that_the_build_signed(project, changes, what):
    make_compiled(make_bundle(verdict=verdict(waivers=(waiver(),)), calibration=REAL), **changes)
    assert f"({what}" in project.verify("compiled")["failed"]["chain"]


def test_a_compiler_cannot_misreport_the_circumstances_of_the_build(project):
    compiled = make_compiled(make_bundle())
    record = provenance(compiled).record
    origins = (record.origins[0].model_copy(update=ISOLATED),)
    write_provenance(compiled, record.model_copy(update={"origins": origins}), make_key("keys/gpu"))
    assert "(origins)" in project.verify("compiled")["failed"]["chain"]


@pytest.mark.parametrize("name", ["net.int8.onnx", "net.int8.onnx.data", "scan.json"])
def test_a_compiler_cannot_swap_a_graph_its_weights_or_the_gates_report(project, name):
    compiled = make_compiled(make_bundle())
    (compiled / name).write_bytes(b"other")
    sign_again(compiled)
    failed = project.verify("compiled")["failed"]
    assert list(failed) == ["chain"] and name in failed["chain"]


def test_a_changed_or_missing_earlier_provenance_fails(project):
    copy = make_compiled(make_bundle()) / "origin.1.sigstore.json"
    flip(copy, 400)
    assert list(project.verify("compiled")["failed"]) == ["files", "chain"]
    copy.unlink()
    sign_again(copy.parent)
    assert "missing" in project.verify("compiled")["failed"]["chain"]


@pytest.mark.parametrize(
    ("setting", "build", "compile", "check"),
    [
        ("isolated = true", ISOLATED, ISOLATED, None),
        ("isolated = true", {}, ISOLATED, "isolated"),
        ("isolated = true", ISOLATED, {}, "isolated"),
        ("intact_environment = true", INTACT, INTACT, None),
        ("intact_environment = true", {}, INTACT, "environment"),
        ("intact_environment = true", INTACT, {}, "environment"),
        ('branch = "main"', source(), {}, None),
        ('branch = "main"', source(), source("trial", "https://git.example/ops/fleet"), None),
        ('branch = "main"', source("trial"), source(), "source"),
        ('branch = "main"', source(), source("trial"), "source"),
        ("max_age_days = 30", {"finished": datetime.now(UTC) - timedelta(days=31)}, {}, "age"),
        ("no_waivers = true", {"verdict": verdict(waivers=(waiver(),))}, {}, "no waivers"),
        ("synthetic_only = true", {"calibration": REAL}, {}, "synthetic only"),
    ],
)
def test_the_policy_holds_for_the_build_and_the_compile(project, setting, build, compile, check):
    project.policy(f"{COMPILER}\n{setting}")
    make_compiled(make_bundle(**build), **compile)
    assert list(project.verify("compiled")["failed"]) == [check] * bool(check)


def test_an_earlier_engines_figures_are_never_the_new_engines(project):
    of_graph = accuracy(int8=0.95).measurements[0].model_copy(update={"int8_share": 0.9})
    on_gpu = {"measured": "engine", "latency_ms": 2.0, "int8_share": 0.5, "graph_int8_share": 0.9}
    measured = accuracy().model_copy(update={"measurements": (of_graph.model_copy(update=on_gpu),)})
    graph = GraphRecord(precision="int8", file="net.int8.onnx", macs={}, measurement=of_graph)
    engines = (engine("int8"),)
    make_compiled(make_bundle(accuracy=measured, engines=engines, graphs=(graph,)), engines=engines)
    assert provenance("compiled").record.accuracy.measurements == (of_graph,)

    make_compiled(make_bundle("old", accuracy=measured, engines=engines), "new", engines=engines)
    carried = provenance("new").record.measurement("int8")
    assert carried == of_graph.model_copy(update={"measured": "earlier engine"})
    assert not project.verify("new")["failed"]
    failed = project.verify("new", "--min-accuracy", "top1_agreement=0.5")["failed"]
    assert "earlier bundle's engine" in failed["accuracy"]


def test_a_compiled_bundle_needs_approvals_of_its_own_from_others(project):
    make_compiled(project.approved(), key="keys/ops")
    project.policy('compilers = ["keys/ops.pub"]')
    shutil.copytree("bundle/approvals", "compiled/approvals")
    assert list(project.verify("compiled", "--env", "prod")["failed"]) == ["approvals"]
    own = project.run("approve", "compiled", "--env", "prod", "--key", "keys/ops.key")
    assert (own.code, "a compiler cannot approve" in own.err) == (5, True)
    project.approve("compiled")
    assert project.promote("compiled").code == 0
    assert not project.verify("models/net/1", "--env", "prod")["failed"]
    assert Path("models/net/1/origin.1.sigstore.json").exists()
    assert not list(Path("models/net/1").glob("*.onnx"))


def test_the_builder_cannot_approve_what_was_compiled_from_its_bundle(project):
    project.policy(COMPILER, 'builders = ["keys/ml.pub", "keys/gpu.pub"]')
    make_compiled(make_bundle(key="keys/ml"), by="keys/ml")
    result = project.run("approve", "compiled", "--env", "prod", "--key", "keys/ml.key")
    assert (result.code, "a builder cannot approve" in result.err) == (5, True)


@pytest.mark.parametrize("by_digest", [False, True], ids=["folder", "digest"])
def test_tracing_and_revoking_a_build_reach_what_was_compiled_from_it(project, by_digest):
    first = provenance(make_bundle(**only_graphs())).digest
    make_compiled(make_compiled(), "third", by="keys/gpu")
    assert project.promote("third", env="staging").code == 0
    for content in (b"sample", b"model"):
        [release] = traced(project, content)
        assert (release["digest"], release["compiled_from"][0]) == (
            provenance("third").digest,
            first,
        )
    result = project.revoke(first[:16] if by_digest else "bundle")
    assert result.code == 0 and str(Path("models/net/1")) in result.out
    for bundle in ("compiled", "third", "models/net/1"):
        assert f"compiled from {first[:16]}" in project.verify(bundle)["failed"]["revocation"]
    assert traced(project, b"sample")[0]["revoked"]["reason"] == "erasure request 17"
    row = json.loads(project.run("ledger", "export", "--format", "json").out)["records"][0]
    assert (row["status"], row["compiled_from"].split()[0]) == ("revoked", f"sha256:{first}")
    assert project.records()[0]["compiled_from"][0] == first


def test_revoking_a_compile_spares_the_build_and_its_other_compiles(project):
    make_compiled(make_bundle())
    make_compiled(folder="other")
    assert project.revoke("compiled").code == 0
    failed = [list(project.verify(each)["failed"]) for each in ("bundle", "other", "compiled")]
    assert failed == [[], [], ["revocation"]]


def test_a_revoked_build_is_not_saved_by_packaging_it_again(project):
    shutil.copytree(make_bundle(**only_graphs()), "again")
    Path("again/report.html").write_text("another page")
    sign_again(Path("again"), "keys/ci")
    assert project.revoke("bundle").code == 0
    for bundle in ("again", make_compiled("again")):
        assert list(project.verify(bundle)["failed"]) == ["revocation"]


def test_graphs_alone_are_approved_and_traced_but_not_served(project):
    make_bundle(**only_graphs())
    review = project.run("approve", "bundle", "--env", "prod", "--key", "keys/ml.key")
    assert review.code == 0 and "net.int8.onnx, with no engine" in review.out
    result = project.promote(env="staging")
    assert (result.code, "trtguard compile" in result.err) == (2, True)
    assert not Path("models").exists()
    found = project.run("trace", sha256_bytes(b"sample"), "--bundle", "bundle")
    assert "used by 1 bundle" in found.out
    flip("bundle/net.int8.onnx")
    assert project.verify()["changed"] == ["net.int8.onnx"]
