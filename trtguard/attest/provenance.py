"""A build's record as SLSA provenance v1, and back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from trtguard.attest import envelope
from trtguard.attest.envelope import Statement
from trtguard.attest.model_signature import MODEL_SIGNATURE_FILE, sign_model
from trtguard.attest.signers.interface import Signer
from trtguard.core.atomic import write_atomically
from trtguard.core.digests import sha256_bytes, sha256_file, sha256_json
from trtguard.core.errors import UsageError, VerificationError, file_errors
from trtguard.core.evidence import APPROVALS_FOLDER, PROVENANCE_FILE, BuildRecord

PREDICATE_TYPE = "https://slsa.dev/provenance/v1"
UNSIGNED_FILE = "provenance.unsigned.json"

_BUILD_TYPE = "urn:trtguard:build:v"
# A release that cannot follow a compiled bundle's chain does not know this type, and so refuses it.
_COMPILE_TYPE = "urn:trtguard:compile:v"
_EXTERNAL = ("name", "options", "source")
_BYPRODUCTS = ("verdict", "calibration", "accuracy", "engines")


@dataclass(frozen=True)
class BundleProvenance:
    """A provenance statement, with the build record and the digests that follow from it."""

    statement: Statement
    record: BuildRecord

    @classmethod
    def of(cls, statement: Statement, name: str = PROVENANCE_FILE) -> "BundleProvenance":
        record = record_of(statement, name=name)
        described = {*(engine.file for engine in record.engines), *record.graph_files.values()}
        if not described or not described <= statement.subjects.keys():
            raise VerificationError(
                f"{name} does not sign the engines and graphs that it describes. Build again."
            )
        return cls(statement, record)

    @cached_property
    def digest(self) -> str:
        return bundle_digest(self.statement.subjects)

    @cached_property
    def statement_digest(self) -> str:
        return sha256_json(self.statement.predicate)

    @property
    def engines(self) -> dict[str, str]:
        """Each engine's digest, by precision."""
        return {e.precision: self.statement.subjects[e.file] for e in self.record.engines}

    @property
    def products(self) -> dict[str, str]:
        """The digests of its engines, or of its graphs if it has no engine."""
        graphs = self.record.graph_files.items()
        return self.engines or {p: self.statement.subjects[file] for p, file in graphs}


def write_provenance(
    folder: Path, record: BuildRecord, signer: Signer | None, *, model_signature: bool = False
) -> str:
    """Sign every file in the folder, and return the bundle's digest."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    own = (PROVENANCE_FILE, UNSIGNED_FILE, MODEL_SIGNATURE_FILE, APPROVALS_FOLDER)
    subjects = {n.as_posix(): sha256_file(folder / n) for n in names if n.parts[0] not in own}
    if model_signature:
        if signer is None:
            raise UsageError("A model signature needs a key. Give --key instead of --unsigned.")
        signature = sign_model(record.name, subjects, signer)
        write_atomically(folder / MODEL_SIGNATURE_FILE, signature)
        subjects[MODEL_SIGNATURE_FILE] = sha256_bytes(signature)
    statement = Statement(PREDICATE_TYPE, subjects, _predicate(record))
    if signer is None:
        write_atomically(folder / UNSIGNED_FILE, statement.dumps() + b"\n")
    else:
        write_atomically(folder / PROVENANCE_FILE, envelope.sign_statement(statement, signer))
    return bundle_digest(subjects)


def bundle_digest(subjects: Mapping[str, str]) -> str:
    """The digest that identifies a bundle. It covers no signature, so re-signing keeps it."""
    return sha256_json({n: d for n, d in subjects.items() if n != MODEL_SIGNATURE_FILE})


def bundle_uri(digest: str) -> str:
    return f"urn:trtguard:bundle:sha256:{digest}"


def read_record(bundle: Path) -> BuildRecord:
    """The build record in a bundle's provenance, with no check of its signature."""
    signed = not (bundle / UNSIGNED_FILE).exists()
    file = bundle / (PROVENANCE_FILE if signed else UNSIGNED_FILE)
    with file_errors(file):
        data = file.read_bytes()
    read = envelope.read_unverified if signed else envelope.parse_statement
    try:
        return record_of(read(data, PREDICATE_TYPE, name=str(file)), name=str(file))
    except VerificationError as error:  # Nothing was being verified: it is a wrong input.
        raise UsageError(str(error)) from None


def record_of(statement: Statement, *, name: str) -> BuildRecord:
    try:
        definition, run = statement.predicate["buildDefinition"], statement.predicate["runDetails"]
        kind, version = re.split(r"(?<=:v)", definition["buildType"])
        if kind in (_BUILD_TYPE, _COMPILE_TYPE) and int(version) > 1:
            raise VerificationError(
                f"{name} has format version {int(version)}. Upgrade trtguard to read it."
            )
        record = BuildRecord.model_validate(_fields(definition, run))
        if definition["buildType"] == _build_type(record):
            return record
    except envelope.MALFORMED:
        pass
    raise VerificationError(
        f"{name} is not the provenance of a trtguard build. Check that this is the right bundle."
    )


def _build_type(record: BuildRecord) -> str:
    return f"{_COMPILE_TYPE if record.origins else _BUILD_TYPE}{record.version}"


def _predicate(record: BuildRecord) -> dict[str, Any]:
    fields = record.model_dump(mode="json", exclude={"version"})
    dependencies = [_dependency(file, "build") for file in fields.pop("files")]
    if fields["calibration"]:
        table_files = fields["calibration"].pop("table_files")
        dependencies += [_dependency(file, "table") for file in table_files]
    dependencies += [
        {"uri": bundle_uri(origin.digest), "digest": {"sha256": origin.digest}}
        for origin in record.origins
    ]
    source = record.source
    if source.repository and source.commit:
        uri = f"git+{source.repository}" + (f"@{source.ref}" if source.ref else "")
        dependencies.append({"uri": uri, "digest": {"gitCommit": source.commit}})
    metadata = {"startedOn": fields.pop("started"), "finishedOn": fields.pop("finished")}
    run = {
        "builder": {
            "id": f"urn:trtguard:builder:{(source.ci or 'local').lower().replace(' ', '-')}",
            "version": fields.pop("toolchain"),
        },
        "metadata": metadata | ({"invocationId": source.run} if source.run else {}),
        "byproducts": [_byproduct(name, fields.pop(name)) for name in _BYPRODUCTS],
    }
    definition = {
        "buildType": _build_type(record),
        "externalParameters": {name: fields.pop(name) for name in _EXTERNAL},
        "internalParameters": fields,  # All the rest, so that a new field is never dropped.
        "resolvedDependencies": dependencies,
    }
    return {"buildDefinition": definition, "runDetails": run}


def _dependency(file: dict[str, Any], used_by: str) -> dict[str, Any]:
    name, digest = file.pop("name"), file.pop("sha256")
    return {"name": name, "digest": {"sha256": digest}, "annotations": file | {"usedBy": used_by}}


def _byproduct(name: str, value: object) -> dict[str, Any]:
    return {"name": name, "digest": {"sha256": sha256_json(value)}, "annotations": {name: value}}


def _fields(definition: dict[str, Any], run: dict[str, Any]) -> dict[str, Any]:
    def files(used_by: str) -> list[dict[str, Any]]:
        return [
            entry["annotations"] | {"name": entry["name"], "sha256": entry["digest"]["sha256"]}
            for entry in definition["resolvedDependencies"]
            if entry.get("annotations", {}).get("usedBy") == used_by
        ]

    fields = {**definition["internalParameters"], **definition["externalParameters"]}
    for byproduct in run["byproducts"]:
        fields |= byproduct["annotations"]
    if fields["calibration"]:
        fields["calibration"] = fields["calibration"] | {"table_files": files("table")}
    return fields | {
        "files": files("build"),
        "toolchain": run["builder"]["version"],
        "started": run["metadata"]["startedOn"],
        "finished": run["metadata"]["finishedOn"],
    }
