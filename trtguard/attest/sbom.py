"""The bundle's software bill of materials, in CycloneDX 1.6."""

import json
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from trtguard.attest.packages import Json
from trtguard.attest.report.engine_facts import engine_cautions, graph_share, loads_in, not_run
from trtguard.core import distribution
from trtguard.core.digests import sha256_file, sha256_json
from trtguard.core.evidence import BuildRecord, EngineRecord, FileRecord, Precision
from trtguard.core.licences import WHEEL_TERMS
from trtguard.core.record import QUANTISED


def make_sbom(
    record: BuildRecord, bundle: Path, packages: Json, package_digests: Mapping[str, str]
) -> str:
    """Join the environment's packages with what this build read, loaded and wrote."""
    installed = [_package(entry, package_digests) for entry in packages.get("components", [])]
    sources = list(_sources(record))
    tools = [*_libraries(record), *_detectors(record), *_container(record)]
    source_refs = [component["bom-ref"] for component in sources]
    dependencies = list(packages.get("dependencies", []))
    made, engines = [], {engine.precision: engine for engine in record.engines}
    for precision, file in record.graph_files.items():
        graph = _bundled(bundle / file)
        dependencies.append({"ref": graph["bom-ref"], "dependsOn": source_refs})
        if (engine := engines.get(precision)) is None:
            made.append(graph | _graph_details(record, precision))
            continue
        plan = _bundled(bundle / engine.file)
        made += [graph, plan | _engine_details(record, engine)]
        libraries = dict.fromkeys(map(_library_ref, engine.libraries))
        dependencies.append({"ref": plan["bom-ref"], "dependsOn": [graph["bom-ref"], *libraries]})
    own = distribution.name()
    builder = [entry["bom-ref"] for entry in installed if canonicalize_name(entry["name"]) == own]
    parts = [*(component["bom-ref"] for component in (*made, *tools)), *builder]
    version = record.toolchain["trtguard"]
    generators = [{"type": "application", "name": "trtguard", "version": version}]
    sbom = {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {
            "timestamp": record.finished.isoformat(),
            "lifecycles": [{"phase": "build"}],
            "component": _component("machine-learning-model", "bundle", record.name),
            "tools": {"components": generators},
        },
        "components": [*made, *sources, *tools, *installed],
        "dependencies": [{"ref": "bundle", "dependsOn": parts}, *dependencies],
    }
    return json.dumps(sbom, indent=1, ensure_ascii=False) + "\n"


def _component(kind: str, ref: str, name: str, sha256: str | None = None, **more: object) -> Json:
    hashes = {"hashes": [{"alg": "SHA-256", "content": sha256}]} if sha256 else {}
    given = {key: value for key, value in more.items() if value}
    return {"type": kind, "bom-ref": ref, "name": name, **hashes, **given}


def _properties(**values: object) -> list[Json]:
    return [
        {"name": f"trtguard:{name.replace('_', '-')}", "value": str(value)}
        for name, value in values.items()
        if value is not None
    ]


def _package(entry: Json, digests: Mapping[str, str]) -> Json:
    """The package with its digest and public links only: others may hold a name or a token."""
    links = [link for link in entry.get("externalReferences", []) if _is_public(link["url"])]
    package = entry | {"externalReferences": links}
    name = canonicalize_name(entry["name"])
    if terms := WHEEL_TERMS.get(name):
        # Beside the declared licences: CycloneDX allows nothing next to an SPDX expression there.
        package["evidence"] = entry.get("evidence", {}) | {"licenses": _licences(terms)}
    if digest := digests.get(name):
        package["hashes"] = [{"alg": "SHA-256", "content": digest}]
        package["properties"] = entry.get("properties", []) + _properties(hash_of="installed files")
    return package


def _licences(*names: str | None) -> list[Json]:
    return [{"license": {"name": name}} for name in names if name]


def _is_public(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme in ("http", "https") and "@" not in parts.netloc and not parts.query


def _bundled(path: Path) -> Json:
    return _component("machine-learning-model", f"bundle:{path.name}", path.name, sha256_file(path))


def _sources(record: BuildRecord) -> Iterator[Json]:
    for number, origin in enumerate(record.origins, 1):
        properties = _properties(role="compiled from", signer=origin.signer, hash_of="bundle")
        yield _component(
            "machine-learning-model",
            f"origin:{number}",
            record.name,
            origin.digest,
            properties=properties,
        )
    sets: dict[str, list[FileRecord]] = {}
    for index, file in enumerate(record.files):
        if file.role in ("calibration", "evaluation"):
            sets.setdefault(file.role, []).append(file)
        else:
            kind = "machine-learning-model" if file.role == "model" else "file"
            yield _component(kind, f"{file.role}:{index}", file.name, file.sha256)
    if record.calibration and record.calibration.table_files:
        behind_table = record.calibration.table_files
        sets["calibration"] = [file for file in behind_table if file.role == "calibration"]
    for role, files in sets.items():
        synthetic = sum(file.synthetic for file in files)
        yield _component(
            "data",
            f"data:{role}",
            f"{role} data",
            sha256_json(sorted(file.sha256 for file in files)),
            data=[{"type": "dataset", "name": f"{role} data"}],
            properties=_properties(
                files=len(files), synthetic_files=synthetic, hash_of="sorted file digests"
            ),
        )


def _library_ref(library: FileRecord) -> str:
    return f"library:{library.name}:{library.sha256[:12]}"


def _libraries(record: BuildRecord) -> Iterator[Json]:
    pairs = ((library, engine) for engine in record.engines for library in engine.libraries)
    loaded = {_library_ref(library): (library, engine) for library, engine in pairs}
    for ref, (library, engine) in loaded.items():
        tensorrt = any(part in library.name for part in ("tensorrt", "nvinfer", "nvonnxparser"))
        is_plugin = library.role == "plug-in"
        yield _component(
            "library",
            ref,
            library.name,
            library.sha256,
            version=engine.runtime_version if tensorrt and not is_plugin else None,
            properties=_properties(
                loaded_by="the engine builder", role="plug-in" if is_plugin else None
            ),
        )


def _detectors(record: BuildRecord) -> Iterator[Json]:
    for index, model in enumerate(record.verdict.models):
        yield _component(
            "machine-learning-model",
            f"detector:{index}",
            model.name,
            model.sha256,
            version=model.version,
            licenses=_licences(model.licence, model.terms),
            properties=_properties(used_by="the personal-data gate"),
        )


def _container(record: BuildRecord) -> Iterator[Json]:
    if image := record.source.container_image:
        digest = image.partition("@sha256:")[2]
        yield _component("container", "container", image, digest if len(digest) == 64 else None)


def _graph_details(record: BuildRecord, precision: Precision) -> Json:
    """The model card goes with the graph where the bundle has no engine."""
    card = _model_card(record, precision, ["A graph: `trtguard compile` makes an engine of it."])
    properties = _properties(precision=precision) + _graph_share(record, precision)
    return {"modelCard": card, "properties": properties}


def _engine_details(record: BuildRecord, engine: EngineRecord) -> Json:
    alone = record.model_copy(update={"engines": (engine,)})
    limits = [f"Loads only in {loads_in(engine)}.", *engine_cautions(alone)]
    limits += [f"{line}." for line in not_run(alone)]
    account = engine.known_account
    shares = {"int8_share": account.int8_share, "fp8_share": account.fp8_share}
    properties = _properties(
        precision=engine.precision,
        backend=engine.backend,
        runtime=f"{engine.runtime} {engine.runtime_version}",
        gpus=",".join(engine.gpus),
        share_source=account.source,
        **{name: f"{share:.4f}" for name, share in shares.items() if share is not None},
        kernels=account.kernels,
        speedup=account.speedup,
    )
    properties += _graph_share(record, engine.precision)
    return {"modelCard": _model_card(record, engine.precision, limits), "properties": properties}


def _graph_share(record: BuildRecord, precision: Precision) -> list[Json]:
    share = f"{graph_share(record.measurement(precision)):.4f}" if precision in QUANTISED else None
    return _properties(**{f"graph_{precision}_share": share})


def _model_card(record: BuildRecord, precision: Precision, limits: list[str]) -> Json:
    accuracy, measurement = record.accuracy, record.measurement(precision)
    calibrated = precision in QUANTISED and record.calibration is not None
    return {
        "modelParameters": {
            "inputs": [{"format": str(spec)} for spec in record.inputs],
            "outputs": [{"format": str(spec)} for spec in record.outputs],
            "datasets": [{"ref": "data:calibration"}] if calibrated else [],
        },
        "quantitativeAnalysis": {
            "performanceMetrics": [
                {
                    "type": metric.name + " (not gated)" * (metric.minimum is None),
                    "value": f"{metric.value:.6g}",
                    "slice": metric.output,
                }
                for metric in sorted(measurement.metrics, key=lambda each: each.minimum is None)
            ]
        },
        "considerations": {
            "technicalLimitations": [
                *(f"Not checked: {entry}." for entry in measurement.not_checked),
                *limits,
                f"The metrics compare the {measurement.measured} with the FP32 model on "
                f"{accuracy.samples} {accuracy.data} samples. They are not task accuracy.",
                "The gate did not see the training data, which weights can memorise.",
            ]
        },
    }
