"""Calibration tables: ranges that were measured where the data lives, for a build elsewhere."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, ValidationError

from trtguard.attest import envelope
from trtguard.attest.public_key import PublicKey
from trtguard.attest.signers.interface import Signer
from trtguard.calib.channel_summary import ChannelSummary
from trtguard.calib.input_summary import InputSummary
from trtguard.calib.ranges.statistics import Statistics
from trtguard.calib.trt_cache import write_cache
from trtguard.core.atomic import write_atomically
from trtguard.core.config.build import TensorRtVersion
from trtguard.core.config.data import InputSettings, PresetName
from trtguard.core.digests import sha256_file
from trtguard.core.errors import UsageError, VerificationError
from trtguard.core.evidence import (
    CACHE_FILE,
    NO_KEY,
    CalibrationRecord,
    DataSource,
    FileRecord,
    Method,
    Record,
    SamplesRecord,
    Verdict,
)
from trtguard.core.renaming import Renaming
from trtguard.core.signature import ShapeRange
from trtguard.core.snapshot import Role
from trtguard.model.options import InputOptions
from trtguard.model.preparation import PICTURE_STEPS

TABLE_FILE = "table.json"
SIGNATURE_FILE = "table.sigstore.json"
UNSIGNED_FILE = "table.unsigned.json"

_PREDICATE_TYPE = "urn:trtguard:calibration-table:v1"
_AGAIN = "Run `trtguard calibrate` again."
# These shape generated data only, so a build may choose its own.
_OF_GENERATION = ("content", "language", "range")

_Magnitude = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Range = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Preprocessing(Record):
    preset: PresetName | None = None
    inputs: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)

    @classmethod
    def of(cls, options: InputOptions) -> "Preprocessing":
        inputs = {
            name: settings.model_dump(mode="json", exclude_defaults=True)
            for name, settings in options.settings.items()
        }
        return cls(preset=options.preset, inputs=inputs)


class TableRecord(Record):
    """What `table.json` holds: a few numbers for each tensor and channel, and no sample."""

    version: Literal[1] = 1
    made: datetime
    trtguard: str
    source: DataSource
    samples: int
    method: Method  # That of calibration.cache.
    preprocessing: Preprocessing
    shapes: dict[str, ShapeRange]
    outlines: dict[str, InputSummary]
    peaks: dict[str, _Magnitude]
    ranges: dict[Method, dict[str, _Range]]
    channels: dict[str, ChannelSummary] = Field({}, exclude_if=lambda value: not value)
    # For calibration.cache: the peak of each other float activation, and its header's version.
    other_ranges: dict[str, _Range] = Field({}, exclude_if=lambda value: not value)
    cache_version: TensorRtVersion | None = Field(None, exclude_if=lambda value: value is None)
    verdict: Verdict
    files: tuple[FileRecord, ...]  # The model, its weights, the tokenizer and the samples.
    data: SamplesRecord | None = Field(None, exclude_if=lambda value: value is None)
    # The new names of the model's parts whose own held a waived value. A build renames them too.
    renamed: tuple[str, ...] = Field((), exclude_if=lambda value: not value)

    @property
    def cache(self) -> str:
        """The text of calibration.cache."""
        return write_cache(self.ranges[self.method] | self.other_ranges, version=self.cache_version)


@dataclass(frozen=True)
class CalibrationTable:
    name: str  # For messages.
    record: TableRecord
    key: str  # The signer's id, or NO_KEY.

    @property
    def statistics(self) -> Statistics:
        record = self.record
        return Statistics(record.samples, record.peaks, record.ranges, record.other_ranges)

    def with_names(self, rename: Renaming) -> "CalibrationTable":
        """The same table, for a model whose tensors and inputs have been renamed."""
        record, keys = self.record, rename.keys
        steps, data = record.preprocessing, record.data
        renamed = {
            "preprocessing": steps.model_copy(update={"inputs": keys(steps.inputs)}),
            "shapes": keys(record.shapes),
            "outlines": keys(record.outlines),
            "peaks": keys(record.peaks),
            "ranges": {method: keys(ranges) for method, ranges in record.ranges.items()},
            "channels": keys(record.channels),
            "other_ranges": keys(record.other_ranges),
            "data": data and data.model_copy(update={"prepared": keys(data.prepared)}),
            "renamed": tuple(map(rename, record.renamed)),
        }
        return replace(self, record=record.model_copy(update=renamed))

    def calibration(self, method: Method) -> CalibrationRecord:
        return CalibrationRecord(
            source=self.record.source,
            samples=self.record.samples,
            method=method,
            table_key=self.key,
            table_verdict=self.record.verdict,
            table_files=self.record.files,
        )

    def texts_to_scan(self, folder: Path) -> dict[str, str]:
        """The text of the table's own files in `folder`, without the ranges.

        A range stands after its tensor's name, where a scan takes "latitude: 2.5" for a position.
        """
        fields = json.loads((folder / TABLE_FILE).read_bytes())
        by_tensor = (fields.get(key, {}) for key in ("peaks", "other_ranges", "channels"))
        for ranges in (*by_tensor, *fields["ranges"].values()):
            ranges.update(dict.fromkeys(ranges))
        for file in fields["files"]:  # Part by part, as names are scanned: "account/0001.npy".
            file["path"] = file.pop("name").split("/")
        texts = {TABLE_FILE: json.dumps(fields, indent=1, ensure_ascii=False)}
        cache, ours = folder / CACHE_FILE, self.record.cache
        if cache.is_file() and cache.read_bytes() == ours.encode():
            texts[CACHE_FILE] = re.sub(r"(?m): [0-9a-f]{8}$", "", ours)
        return texts

    def require_made_from(self, files: Sequence[tuple[str, str]]) -> None:
        """`files` is the role and the digest of each input of a build."""
        recorded = [(file.role, file.sha256) for file in self.record.files]
        for role in (Role.MODEL, Role.WEIGHTS, Role.TOKENIZER):
            then, now = ({d for r, d in pairs if r == role} for pairs in (recorded, files))
            if then != now and (role is not Role.TOKENIZER or (then and now)):
                what = "other weights" if role is Role.WEIGHTS else f"another {role}"
                raise UsageError(f"{self.name} is stale: it was made with {what}. {_AGAIN}")
        if any(waiver.expires < date.today() for waiver in self.record.verdict.waivers):
            raise UsageError(
                f"{self.name} is stale: a waiver for its data has expired. Renew the waiver where "
                "the data lives, and run `trtguard calibrate` again."
            )

    def applied_to(self, options: InputOptions) -> InputOptions:
        """A build's options with the table's preprocessing. A setting that both have must agree."""
        made, asked = self.record.preprocessing, Preprocessing.of(options)
        if made.preset and asked.preset not in (None, made.preset):
            raise self._other_preprocessing("--preprocess", made.preset, asked.preset)
        inputs = {}
        for name in made.inputs | asked.inputs:
            then, now = made.inputs.get(name, {}), asked.inputs.get(name, {})
            preset = then.get("preprocess") or made.preset
            known = dict.fromkeys(PICTURE_STEPS, "its preset's") if preset else {}
            before: dict[str, Any] = known | ({"preprocess": preset} if preset else {}) | then
            for key, value in now.items():
                if key not in _OF_GENERATION and before.get(key, value) != value:
                    raise self._other_preprocessing(f"inputs.{name}.{key}", before[key], value)
            inputs[name] = InputSettings.model_validate(then | now)
        return replace(options, preset=made.preset or options.preset, settings=inputs)

    def _other_preprocessing(self, setting: str, then: object, now: object) -> UsageError:
        values = "" if isinstance(now, dict) else f" ({then}, and now {now})"
        return UsageError(
            f"{self.name} is stale: it was made with another {setting}{values}. Drop that "
            "setting to use the table's, or run `trtguard calibrate` again."
        )


def write_table(folder: Path, record: TableRecord, signer: Signer | None) -> None:
    """Write the table, and sign it together with what the folder already holds."""
    write_atomically(folder / CACHE_FILE, record.cache)
    write_atomically(folder / TABLE_FILE, record.model_dump_json(indent=1) + "\n")
    subjects = {path.name: sha256_file(path) for path in folder.iterdir()}
    statement = envelope.Statement(_PREDICATE_TYPE, subjects, {})
    if signer:
        write_atomically(folder / SIGNATURE_FILE, envelope.sign_statement(statement, signer))
    else:
        write_atomically(folder / UNSIGNED_FILE, statement.dumps() + b"\n")


def open_table(folder: Path, name: str, trusted: Sequence[PublicKey] | None) -> CalibrationTable:
    """Check and read a private copy. With `trusted` None, anyone may have made it."""
    if not (folder / TABLE_FILE).is_file():
        raise UsageError(
            f"{name} has no {TABLE_FILE}. Name the folder that `trtguard calibrate` wrote: a "
            "calibration cache alone does not say which model and data it came from."
        )
    subjects, key = _signed_digests(folder, name, trusted)
    for file in dict.fromkeys([TABLE_FILE, *subjects]):
        path = folder / Path(file).name
        if not path.is_file() or sha256_file(path) != subjects.get(file):
            raise VerificationError(
                f"{name}/{path.name} is missing, or was changed after the table was made. Copy "
                "the table again."
            )
    return CalibrationTable(name, _read_record(folder / TABLE_FILE, f"{name}/{TABLE_FILE}"), key)


def _signed_digests(
    folder: Path, name: str, trusted: Sequence[PublicKey] | None
) -> tuple[Mapping[str, str], str]:
    signed, unsigned = folder / SIGNATURE_FILE, folder / UNSIGNED_FILE
    if signed.is_file():
        data, shown = signed.read_bytes(), f"{name}/{SIGNATURE_FILE}"
        if trusted is None:
            return envelope.read_unverified(data, _PREDICATE_TYPE, name=shown).subjects, NO_KEY
        try:
            statement, key = envelope.verify_statement(data, trusted, _PREDICATE_TYPE, name=shown)
        except VerificationError as error:
            raise VerificationError(f"{error} --trust PUB names the keys of tables.") from None
        return statement.subjects, key.id
    if trusted is None and unsigned.is_file():
        data, shown = unsigned.read_bytes(), f"{name}/{UNSIGNED_FILE}"
        return envelope.parse_statement(data, _PREDICATE_TYPE, name=shown).subjects, NO_KEY
    raise VerificationError(
        f"{name} is not signed, so it is not trusted. Run `trtguard calibrate` with --key KEY, and "
        "give its public key here with --trust PUB."
    )


def _read_record(path: Path, name: str) -> TableRecord:
    try:
        fields = json.loads(path.read_bytes())
        if isinstance(version := fields["version"], int) and version > 1:
            raise UsageError(f"{name} has format version {version}. Upgrade trtguard to read it.")
        record = TableRecord.model_validate(fields)
        for settings in record.preprocessing.inputs.values():
            InputSettings.model_validate(settings)
    except (ValidationError, ValueError, LookupError, TypeError):
        raise UsageError(f"{name} is not a calibration table. {_AGAIN}") from None
    return record
