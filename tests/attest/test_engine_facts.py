"""What the summary, the report, the SBOM and engines.json say of an engine."""

import json
from concurrent.futures import Future
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from tests.support.bundles import account, accuracy, engine, make_bundle, only_graphs, provenance
from trtguard.attest.environment import Environment
from trtguard.attest.report.page import Figures
from trtguard.cli.summary import summarise_bundle
from trtguard.core.engine_account import BuilderSettings, LayerAccount
from trtguard.core.evidence import Bundle, TrialRun
from trtguard.core.signature import ShapeRange
from trtguard.pipeline.evidence import Installation, write_evidence

MARKUP = "<script>alert(1)</script>"


def done(value):
    future = Future()
    future.set_result(value)
    return future


def shares(precision="int8", **fields):
    report = accuracy(fp16=1, **{precision: 1})
    first, last = report.measurements
    measurements = (first, last.model_copy(update=fields))
    return {"accuracy": report.model_copy(update={"measurements": measurements})}


class Shown:
    def __init__(self, *engines, **changes):
        folder = make_bundle(**{"engines": (engine("fp16"), *engines)} | changes)
        installation = Installation(done(Environment()), done({}))
        self.record = write_evidence(
            folder, provenance(folder).record, Figures(), installation, None
        )
        self.summary = summarise_bundle(Bundle("bundle", "0" * 64, self.record), signed=True)
        self.page = (folder / "report.html").read_text()
        self.accounts = json.loads((folder / "engines.json").read_text())
        self.sbom = (folder / "sbom.cdx.json").read_text()

    def says(self, *phrases):
        page = self.page.replace("&#39;", "'")
        return all(phrase in self.summary and phrase in page for phrase in phrases)

    def properties(self, file):
        component = next(c for c in json.loads(self.sbom)["components"] if c["name"] == file)
        return {p["name"].removeprefix("trtguard:"): p["value"] for p in component["properties"]}


def test_the_engines_share_comes_with_its_source_and_the_graphs_where_that_differs():
    layers = (LayerAccount(name="a", precision="int8"), LayerAccount(name=MARKUP, precision="fp16"))
    figures = {"activation_bytes": 219e6, "latency_ms": 1.5, "speedup": 0.9, "layers": layers}
    told = account(caution="It is no faster.", warnings=(f"{MARKUP}\x1b[2J",), **figures)
    shown = Shown(engine("int8", account=told), **shares(int8_share=0.8, graph_int8_share=0.999))
    assert shown.says(
        "80% of the multiply-accumulates are in INT8 in the engine, by TensorRT's build log",
        "; 99% in the graph",
        "40 kernels, 219.0 MB of activations read and written, 1.50 ms, 0.90 times as fast as FP16",
        "It is no faster.",
    )
    assert "<script>" not in shown.page and shown.page.count("&lt;script&gt;") == 2
    assert MARKUP in shown.summary and "\x1b" not in shown.summary
    properties = shown.properties("net.int8.engine")
    assert (properties["int8-share"], properties["graph-int8-share"]) == ("0.8000", "0.9990")
    assert shown.accounts["engines"][1]["layers"][0] == {"name": "a", "precision": "int8"}
    assert shown.record.engines[1].account == told.model_copy(update={"layers": ()})


def test_where_tensorrt_told_nothing_the_graphs_share_is_not_passed_off_as_the_engines():
    shown = Shown(engine("int8"), **shares(int8_share=0.9))
    assert shown.says("the engine's INT8 share is unknown; 90% of the graph's")
    assert "int8-share" not in shown.properties("net.int8.engine")
    listed = shown.accounts["engines"][1]
    assert (listed["source"], listed["int8_share"], listed["kernels"]) == ("unknown", None, None)


def test_fp8_and_bf16_are_spelled_like_the_others():
    told = account("fp8", source="inspector", int8_share=0, fp8_share=0.7)
    fp8 = engine("fp8", account=told, gpus=("sm89",))
    shown = Shown(fp8, **shares("fp8", fp8_share=0.7, bf16_share=0.3))
    assert "on sm86, sm89 (FP16)" in shown.summary and "on sm89 (FP8)" in shown.summary
    assert shown.says(
        "70% of the multiply-accumulates are in FP8 in the engine, by the engine insp"
    )
    assert "70% are FP8, 30% are BF16." in shown.page
    assert shown.properties("net.fp8.engine")["fp8-share"] == "0.7000"


def test_how_an_engine_was_built_is_shown():
    settings = BuilderSettings(
        fallback_reason="The first engine had no INT8 layer.",
        timing_cache_sha256="c" * 64,
        optimization_level=0,
        version_compatible=True,
        hardware_compatible=True,
    )
    more = ({"image": ShapeRange((16, 3, 8, 8), (32, 3, 8, 8), (64, 3, 8, 8))},)
    assert Shown(engine("int8", backend="trt10", settings=settings), more_profiles=more).says(
        "built from the graph's own types and scales",
        "The first engine had no INT8 layer.",
        "optimisation level 0",
        "timing cache cccc",
        "version compatible",
        "hardware compatible",
        "64x3x8x8",
    )


@pytest.mark.parametrize(
    ("trial", "words"),
    [
        (TrialRun(skipped="it had no GPU"), "INT8 not measured, as it had no GPU"),
        (TrialRun(not_finite=("scores",)), "the INT8 engine returned infinite or NaN values"),
        (TrialRun(compared_with="fp16", snr_db=31), "SNR of 31.0 dB to FP16 (not gated)"),
    ],
)
def test_a_trial_run_is_shown(trial, words):
    assert Shown(engine("int8", trial=trial)).says(words)


def test_a_bundle_of_graphs_claims_no_engine():
    shown = Shown(**only_graphs(), **shares(int8_share=0.9))
    assert shown.says("trtguard compile", "90% of the graph's multiply-accumulates are in INT8")
    assert "every graph is within its accuracy budget" in shown.page
    assert shown.accounts == {"version": 1, "engines": []}
    assert shown.properties("net.int8.onnx")["graph-int8-share"] == "0.9000"
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(shown.sbom) is None
    assert not list(Path("bundle").glob("*.engine"))
