"""A compiled bundle's chain: what each compile must carry over, and checking that it did.

`trtguard compile` writes a record with these functions and `verify` repeats them, so a compiler
can add engines to a build and change nothing else that the build signed. They read no file.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from trtguard.attest.provenance import BundleProvenance
from trtguard.core.evidence import (
    SCAN_FILE,
    BuildRecord,
    Measurement,
    OriginRecord,
    Precision,
    with_side_file,
)
from trtguard.core.signature import ShapeRange

COMPILE_OPTIONS = "compile"  # The one section of a record's options that a compile writes.
_UNCHANGED = ("name", "files", "verdict", "inputs", "outputs", "data", "dpia_answers")


def origin_file(number: int) -> str:
    """The name of an earlier bundle's provenance. The build is number 1."""
    return f"origin.{number}.sigstore.json"


def carried_fields(
    earlier: BundleProvenance, signer: str, precisions: Collection[Precision]
) -> dict[str, Any]:
    """The fields of a record that follow from the bundle that was compiled."""
    record = earlier.record
    measurements = tuple(
        _without_engine(record, each.precision)
        for each in record.accuracy.measurements
        if each.precision in precisions
    )
    calibration = record.calibration
    # TensorRT 10 may have calibrated the earlier engine by another method than the graph's.
    method = next((each.method for each in reversed(measurements) if each.method), None)
    if calibration and method:
        calibration = calibration.model_copy(update={"method": method})
    origin = OriginRecord(
        digest=earlier.digest,
        signer=signer,
        file=origin_file(len(record.origins) + 1),
        products=earlier.products,
        started=record.started,
        finished=record.finished,
        source=record.source,
        environment=record.environment,
        protections=record.protections,
    )
    graphs = (graph for graph in record.graphs if graph.precision in precisions)
    return {name: getattr(record, name) for name in _UNCHANGED} | {
        "options": _build_options(record),
        "calibration": calibration,
        "accuracy": record.accuracy.model_copy(update={"measurements": measurements}),
        "graphs": tuple(graph.model_copy(update={"measurement": None}) for graph in graphs),
        "origins": (*record.origins, origin),
    }


def carried_files(earlier: BundleProvenance, precisions: Collection[Precision]) -> dict[str, str]:
    """The files that a compile copies, with their digests."""
    record, subjects = earlier.record, earlier.statement.subjects
    graphs = (file for precision, file in record.graph_files.items() if precision in precisions)
    names = [name for graph in graphs for name in with_side_file(graph)]
    names += [SCAN_FILE, *(origin.file for origin in record.origins)]
    return {name: subjects[name] for name in names if name in subjects}


def broken_links(
    compiled: BundleProvenance, earlier: BundleProvenance, signer: str
) -> Iterator[str]:
    """Each thing that differs from what a compile of `earlier` would have carried over."""
    record, before = compiled.record, earlier.record
    precisions = {engine.precision for engine in record.engines}
    graphs = {(each.precision, each.graph) for each in record.engines}
    if not graphs or not graphs <= before.graph_files.items():
        yield "list of graphs"
    measurements = tuple(_of_graph(each) for each in record.accuracy.measurements)
    found = dict(record) | {
        "options": _build_options(record),
        "accuracy": record.accuracy.model_copy(update={"measurements": measurements}),
    }
    for name, value in carried_fields(earlier, signer, precisions).items():
        if found[name] != value:
            yield name.replace("_", " ")
    fits = (any(_is_within(each, wider) for wider in before.profiles) for each in record.profiles)
    if not (all(fits) and _is_within(record.shape_values, before.shape_values)):
        yield "shapes"
    wanted = carried_files(earlier, precisions)
    side_files = (with_side_file(graph)[1] for _, graph in graphs)
    for name in sorted({*wanted, *side_files}):
        if compiled.statement.subjects.get(name) != wanted.get(name):
            yield name


def _build_options(record: BuildRecord) -> dict[str, Any]:
    return {name: value for name, value in record.options.items() if name != COMPILE_OPTIONS}


def _without_engine(record: BuildRecord, precision: Precision) -> Measurement:
    """The graph's own figures, or if the bundle kept none, its engine's under another name."""
    own = (graph.measurement for graph in record.graphs if graph.precision == precision)
    measurement = _of_graph(next(own, None) or record.measurement(precision))
    if measurement.measured == "engine":
        return measurement.model_copy(update={"measured": "earlier engine"})
    return measurement


def _of_graph(measurement: Measurement) -> Measurement:
    """The measurement without an engine's share and latency."""
    return measurement.with_graph_shares().model_copy(update={"latency_ms": None})


def _is_within(ranges: Mapping[str, ShapeRange], wider: Mapping[str, ShapeRange]) -> bool:
    return ranges.keys() == wider.keys() and all(ranges[n].is_within(wider[n]) for n in ranges)
