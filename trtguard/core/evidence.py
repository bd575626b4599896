"""The records that a bundle stores. They hold digests, relative paths and no scanned value.

Released bundles must keep opening, so a new field needs a default and no field may change meaning.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue
from typing_extensions import Self

from trtguard.core.engine_account import BuilderSettings, EngineAccount
from trtguard.core.record import Precision as Precision
from trtguard.core.record import Record as Record
from trtguard.core.signature import ShapeRange, TensorSpec
from trtguard.core.verdict import KEYED as KEYED
from trtguard.core.verdict import DetectorModel as DetectorModel
from trtguard.core.verdict import ListRecord as ListRecord
from trtguard.core.verdict import RecognizerRecord as RecognizerRecord
from trtguard.core.verdict import RegistryRecord as RegistryRecord
from trtguard.core.verdict import Verdict as Verdict
from trtguard.core.verdict import WaiverKind as WaiverKind
from trtguard.core.verdict import WaiverRecord as WaiverRecord
from trtguard.core.verdict import count_waivers as count_waivers

Method = Literal["entropy", "max", "percentile", "mse"]
BackendName = Literal["rtx", "trt10", "trt11"]
DataSource = Literal["synthetic", "real", "mixed"]

CACHE_FILE = "calibration.cache"
SCAN_FILE = "scan.json"
ACCURACY_FILE = "accuracy.json"
REPORT_FILE = "report.html"
SBOM_FILE = "sbom.cdx.json"
PROVENANCE_FILE = "provenance.sigstore.json"
APPROVALS_FOLDER = "approvals"
NO_KEY = "unsigned"  # In place of the id of a table's signer.


class FileRecord(Record):
    role: str
    name: str
    sha256: str
    size: int
    synthetic: bool = False


class LeftOutRecord(Record):
    """Parts of the data that passed the gate, and of which no sample was made."""

    what: Literal["file", "array", "table", "column", "row", "part"]
    reason: str
    count: int


class SamplesRecord(Record):
    """How one role's files became samples."""

    role: str
    samples: int
    # For each input, how many samples were made from a picture, a row or a text under its
    # settings. The others came as arrays that were ready for the model.
    prepared: dict[str, int]
    left_out: tuple[LeftOutRecord, ...]


class CalibrationRecord(Record):
    source: DataSource
    samples: int
    method: Method
    # Set when the scales came from a signed table: its signer, the gate's verdict where the data
    # lives, and the files that it was made from.
    table_key: str | None = None
    table_verdict: Verdict | None = None
    table_files: tuple[FileRecord, ...] = ()


class Metric(Record):
    """One comparison with FP32. Higher is always better."""

    name: str
    output: str
    value: float
    minimum: float | None  # None: reported, but not gated.
    # Whether it is the user's own. `output` then names the Python file.
    custom: bool = Field(False, exclude_if=lambda value: not value)

    @property
    def passed(self) -> bool:
        return self.minimum is None or self.value >= self.minimum


class NotChecked(Record):
    """An output of which a measurement proves nothing, or one part of it."""

    output: str
    reason: str
    # Set if only this could not be compared, such as "detections", and the values were gated.
    part: str | None = Field(None, exclude_if=lambda value: value is None)

    def __str__(self) -> str:
        what = f'the {self.part} of "{self.output}"' if self.part else f'"{self.output}"'
        return f"{what}: {self.reason}"


class Measurement(Record):
    precision: Precision
    # An "earlier engine" is one in the bundle that this was compiled from, if that kept no figures
    # of its graph. It is evidence for neither the graph nor this bundle's engine.
    measured: Literal["graph", "engine", "earlier engine"]
    metrics: tuple[Metric, ...]
    not_checked: tuple[NotChecked, ...] = Field((), exclude_if=lambda value: not value)
    method: Method | None = None
    # Of the multiply-accumulates. It is the engine's where `graph_int8_share` is set.
    int8_share: float = 0.0
    graph_int8_share: float | None = Field(None, exclude_if=lambda value: value is None)
    fp16_share: float = 0.0
    bf16_share: float = Field(0.0, exclude_if=lambda value: not value)
    fp8_share: float = Field(0.0, exclude_if=lambda value: not value)  # As `int8_share` is.
    graph_fp8_share: float | None = Field(None, exclude_if=lambda value: value is None)
    kept_fp32: tuple[str, ...] = ()  # Nodes that would overflow in FP16.
    kept_fp16: tuple[str, ...] = ()  # Nodes that were kept out of INT8 or FP8.
    steps: tuple[str, ...] = ()  # What the search tried, a sentence each.
    latency_ms: float | None = None

    @property
    def passed(self) -> bool:
        """Whether no gated metric is under its minimum. It says nothing of `not_checked`."""
        return all(metric.passed for metric in self.metrics)

    def with_graph_shares(self) -> Self:
        """The measurement with the graph's INT8 and FP8 shares in place of any engine's."""
        shares = {"int8_share": self.graph_int8_share, "fp8_share": self.graph_fp8_share}
        known = {name: share for name, share in shares.items() if share is not None}
        return self.model_copy(update=known | {"graph_int8_share": None, "graph_fp8_share": None})

    @property
    def unchecked_outputs(self) -> list[str]:
        return [entry.output for entry in self.not_checked if entry.part is None]


class AccuracyReport(Record):
    version: Literal[1] = 1
    data: Literal["eval", "calibration", "synthetic"]
    samples: int
    measurements: tuple[Measurement, ...]


class TrialRun(Record):
    """What `trtguard compile` saw when it ran an engine on made-up inputs. None of it is gated."""

    skipped: str | None = None  # Why the engine was not run.
    not_finite: tuple[str, ...] = ()  # The outputs that held an infinity or a NaN.
    compared_with: Precision | None = None  # The widest engine, if that is another one.
    snr_db: float | None = None  # Of the worst float output, against that engine's.


class EngineRecord(Record):
    precision: Precision
    file: str
    graph: str
    backend: BackendName
    runtime: Literal["tensorrt-rtx", "tensorrt"]
    runtime_version: str
    gpus: tuple[str, ...]  # Compute capabilities that can load the plan, such as "sm86".
    gpu_name: str | None = None  # Standard TensorRT builds for the GPU that is present.
    platform: str = ""  # Such as "linux-x86_64".
    libraries: tuple[FileRecord, ...] = ()  # The native libraries that the builder had loaded.
    # Bundles of the first release have neither.
    settings: BuilderSettings | None = Field(None, exclude_if=lambda value: value is None)
    # The provenance holds the account without its layers, which only `engines.json` lists.
    account: EngineAccount | None = Field(None, exclude_if=lambda value: value is None)
    trial: TrialRun | None = Field(None, exclude_if=lambda value: value is None)

    @property
    def known_account(self) -> EngineAccount:
        """The account, or one that says that nothing is known."""
        return self.account or EngineAccount(precision=self.precision, source="unknown")

    @property
    def quantised_share(self) -> float | None:
        """The share of an INT8 or FP8 engine's work that is in that type, if TensorRT told."""
        account = self.known_account
        return {"int8": account.int8_share, "fp8": account.fp8_share}.get(self.precision)


class GraphRecord(Record):
    """A bundled graph, with what `trtguard compile` needs to judge an engine of it."""

    precision: Precision
    file: str
    macs: dict[str, float]  # The multiply-accumulates of each layer, for one typical batch.
    # The graph's own figures, where the accuracy report has an engine's in their place.
    measurement: Measurement | None = Field(None, exclude_if=lambda value: value is None)


class SourceRecord(Record):
    """Where the build ran, as far as the CI system or git says."""

    repository: str | None = None
    ref: str | None = None
    commit: str | None = None
    dirty: bool | None = None
    ci: str | None = None
    run: str | None = None
    container_image: str | None = None
    # Whether the commit holds the model and its weight files. Older records do not say, and nor
    # does a compile, which reads no model.
    model_tracked: bool | None = Field(None, exclude_if=lambda value: value is None)
    # The model's own settings file, from the repository's top, where that is not the repository's.
    settings_file: str | None = Field(None, exclude_if=lambda value: value is None)


class EnvironmentRecord(Record):
    """The check of the installed packages. Each problem is a package's name or a relative path."""

    checked: bool = False
    packages: int = 0
    changed: tuple[str, ...] = ()
    unowned: tuple[str, ...] = ()
    off_lock: tuple[str, ...] = ()
    lock_sha256: str | None = None

    @property
    def intact(self) -> bool:
        return self.checked and not (self.changed or self.unowned or self.off_lock)


class Protections(Record):
    no_network: bool = False
    network_blocked_by: tuple[str, ...] = ()  # "namespace", "seccomp" or both.
    no_core_dumps: bool = False


class OriginRecord(Record):
    """An earlier bundle in a compiled bundle's chain: the build, or a compile of that."""

    digest: str
    signer: str  # A key's id, or a keyless identity.
    file: str  # The copy of its signed provenance, in this bundle.
    products: dict[str, str]  # Its engines' digests by precision, or its graphs' if it has none.
    started: datetime
    finished: datetime
    source: SourceRecord
    environment: EnvironmentRecord
    protections: Protections


class BuildRecord(Record):
    """Everything that the provenance says about one build, or one compile.

    A compile's times, tool chain, source, environment and protections are its own. Those of the
    build are in `origins`.
    """

    version: Literal[1] = 1
    name: str  # The model's. It may be a path such as "fraud/model", so it is no file name.
    started: datetime
    finished: datetime
    files: tuple[FileRecord, ...]  # Every input that the gate cleared.
    verdict: Verdict
    options: dict[str, JsonValue]
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]  # The engines' outputs, after any --top-k or --grades.
    profile: dict[str, ShapeRange] = Field({})  # For the inputs that have a dynamic axis.
    # The engines' further optimisation profiles, in TensorRT's order after `profile`.
    more_profiles: tuple[dict[str, ShapeRange], ...] = Field((), exclude_if=lambda value: not value)
    # The range of values of each input that sets a shape inside the model.
    shape_values: dict[str, ShapeRange] = Field({}, exclude_if=lambda value: not value)
    calibration: CalibrationRecord | None = None
    data: tuple[SamplesRecord, ...] = Field((), exclude_if=lambda value: not value)
    accuracy: AccuracyReport
    graphs: tuple[GraphRecord, ...] = Field((), exclude_if=lambda value: not value)
    engines: tuple[EngineRecord, ...]
    toolchain: dict[str, str]
    source: SourceRecord = Field(default_factory=SourceRecord)
    environment: EnvironmentRecord = Field(default_factory=EnvironmentRecord)
    protections: Protections = Field(default_factory=Protections)
    # The organisation's own answers to the DPIA's questions, by the keys of `DpiaAnswers`.
    dpia_answers: dict[str, str] = Field({}, exclude_if=lambda value: not value)
    # Of a compiled bundle: the build first, and last the bundle that `compile` was given.
    origins: tuple[OriginRecord, ...] = Field((), exclude_if=lambda value: not value)

    @property
    def graph_files(self) -> dict[Precision, str]:
        """Each graph's file name, by precision. The first release named them only with engines."""
        files = {engine.precision: engine.graph for engine in self.engines}
        return files | {graph.precision: graph.file for graph in self.graphs}

    @property
    def runs(self) -> "tuple[OriginRecord | BuildRecord, ...]":
        """The build and then each compile, for when, where and how it ran."""
        return (*self.origins, self)

    @property
    def profiles(self) -> tuple[dict[str, ShapeRange], ...]:
        return (self.profile, *self.more_profiles)

    def measurement(self, precision: Precision) -> Measurement:
        return next(each for each in self.accuracy.measurements if each.precision == precision)


def with_side_file(graph: str) -> tuple[str, str]:
    """A graph's file name, and that of the file for its weights, which only a large graph has."""
    return graph, f"{graph}.data"


@dataclass(frozen=True)
class Bundle:
    """What a build, a compile or a verification returns."""

    location: str  # Its folder, or its remote address.
    digest: str  # What approvals and the ledger name it by.
    record: BuildRecord = field(repr=False)  # All that its provenance says.

    @property
    def engines(self) -> dict[str, str]:
        """Each engine's file name, by precision."""
        return {engine.precision: engine.file for engine in self.record.engines}

    @property
    def graphs(self) -> dict[str, str]:
        """Each ONNX graph's file name, by precision."""
        return {str(precision): file for precision, file in self.record.graph_files.items()}
