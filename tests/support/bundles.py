"""Signed bundles in milliseconds. Their plans are stand-in bytes: no release step loads one."""

import secrets
import shutil
from datetime import UTC, date, datetime
from pathlib import Path

from trtguard.attest.envelope import read_unverified
from trtguard.attest.keys import generate_key, load_signer
from trtguard.attest.provenance import PREDICATE_TYPE, BundleProvenance, write_provenance
from trtguard.core.digests import sha256_bytes
from trtguard.core.engine_account import EngineAccount
from trtguard.core.evidence import (
    ACCURACY_FILE,
    CACHE_FILE,
    PROVENANCE_FILE,
    REPORT_FILE,
    SBOM_FILE,
    SCAN_FILE,
    AccuracyReport,
    BuildRecord,
    CalibrationRecord,
    EngineRecord,
    FileRecord,
    GraphRecord,
    Measurement,
    Metric,
    Verdict,
    WaiverRecord,
)
from trtguard.core.signature import ShapeRange, TensorSpec
from trtguard.release.origins import carried_fields, carried_files


def make_key(name):
    """The key NAME.key and NAME.pub, made if it is not there. Returns its signer."""
    if not Path(f"{name}.key").exists():
        generate_key(Path(name), None)
    return load_signer(f"{name}.key")


def file_record(name, content, role="calibration", **changes):
    return FileRecord(
        role=role, name=name, sha256=sha256_bytes(content), size=len(content), **changes
    )


def verdict(**changes):
    fields = {"status": "clean", "files": 2, "rules": ("EMAIL_ADDRESS",), "rules_digest": "0" * 64}
    return Verdict(**fields | changes)


def waiver(**changes):
    fields = {"kind": "value", "digest": "1" * 64, "rule": "EMAIL_ADDRESS", "expires": date.max}
    return WaiverRecord(**fields | {"reason": "the support desk's address"} | changes)


def engine(precision, **changes):
    fields = {
        "precision": precision,
        "file": f"net.{precision}.engine",
        "graph": f"net.{precision}.onnx",
        "backend": "rtx",
        "runtime": "tensorrt-rtx",
        "runtime_version": "1.7.0.12",
        "gpus": ("sm86", "sm89"),
        "platform": "linux-x86_64",
    }
    return EngineRecord(**fields | changes)


def standard(gpu="sm86", **changes):
    """The fields of a record whose engines standard TensorRT built, so that Triton loads them."""
    fields = {
        "backend": "trt10",
        "runtime": "tensorrt",
        "runtime_version": "10.16.1",
        "gpus": (gpu,),
    }
    return {"engines": tuple(engine(each, **fields | changes) for each in ("fp16", "int8"))}


def account(precision="int8", **changes):
    fields = {"source": "builder-log", "int8_share": 0.8, "kernels": 40}
    return EngineAccount(precision=precision, **fields | changes)


def only_graphs():
    """The fields of a record that `--backend none` wrote."""
    graphs = [GraphRecord(precision=p, file=f"net.{p}.onnx", macs={}) for p in ("fp16", "int8")]
    return {"engines": (), "graphs": graphs}


def accuracy(minimum=0.9, **agreement):
    measurements = [
        Measurement(
            precision=precision,
            measured="graph",
            metrics=(Metric(name="top1_agreement", output="scores", value=value, minimum=minimum),),
        )
        for precision, value in (agreement or {"fp16": 1.0, "int8": 0.95}).items()
    ]
    return AccuracyReport(data="synthetic", samples=32, measurements=measurements)


def build_record(**changes):
    now = datetime.now(UTC)
    fields = {
        "name": "net",
        "started": now,
        "finished": now,
        "files": (
            file_record("net.onnx", b"model", role="model"),
            file_record("000.npy", b"sample", synthetic=True),
        ),
        "verdict": verdict(),
        "options": {"precision": ["fp16", "int8"]},
        "inputs": (TensorSpec("image", "float32", ("N", 3, 8, 8)),),
        "outputs": (TensorSpec("scores", "float32", ("N", 10)),),
        "profile": {"image": ShapeRange((1, 3, 8, 8), (4, 3, 8, 8), (8, 3, 8, 8))},
        "calibration": CalibrationRecord(source="synthetic", samples=32, method="entropy"),
        "accuracy": accuracy(),
        "engines": (engine("fp16"), engine("int8")),
        "toolchain": {"trtguard": "0.1.0"},
    }
    return BuildRecord(**fields | changes)


def make_bundle(folder="bundle", key="keys/ci", *, model_signature=False, **changes):
    """A bundle signed by `key`, or unsigned for None. `changes` replace fields of its record."""
    folder, record = Path(folder), build_record(**changes)
    folder.mkdir(parents=True)
    for built in record.engines:
        # Like real plans, no two are the same.
        (folder / built.file).write_bytes(b"vtrt" + secrets.token_bytes(60))
    for precision, graph in record.graph_files.items():
        (folder / graph).write_bytes(f"graph {precision}".encode())
    for name in (CACHE_FILE, SCAN_FILE, ACCURACY_FILE, REPORT_FILE, SBOM_FILE):
        (folder / name).write_text(f"stand-in for {name}\n")
    signer = make_key(key) if isinstance(key, str) else key
    write_provenance(folder, record, signer, model_signature=model_signature)
    return folder


def provenance(bundle):
    data = Path(bundle, PROVENANCE_FILE).read_bytes()
    return BundleProvenance.of(read_unverified(data, PREDICATE_TYPE, name=PROVENANCE_FILE))


def make_compiled(earlier="bundle", folder="compiled", key="keys/gpu", by="keys/ci", **changes):
    """What a compile of `earlier`, which `by` signed, writes. `changes` replace record fields."""
    first, folder = provenance(earlier), Path(folder)
    precisions = [each.precision for each in changes.get("engines", ())] or first.record.graph_files
    signed_by = make_key(by).public_key.id if isinstance(by, str) else by.id
    carried = carried_fields(first, signed_by, precisions)
    record = build_record(**carried | changes)
    folder.mkdir()
    shutil.copyfile(Path(earlier, PROVENANCE_FILE), folder / carried["origins"][-1].file)
    for name in carried_files(first, precisions):
        shutil.copyfile(Path(earlier, name), folder / name)
    for built in record.engines:
        (folder / built.file).write_bytes(b"vtrt" + secrets.token_bytes(60))
    write_provenance(folder, record, make_key(key) if isinstance(key, str) else key)
    return folder
