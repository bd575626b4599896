"""Comparing two bundles by their provenance and SBOM. No engine is read, and no signature."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any

from trtguard.attest.envelope import MALFORMED, parse_statement, read_unverified
from trtguard.attest.provenance import PREDICATE_TYPE, UNSIGNED_FILE, BundleProvenance
from trtguard.attest.report.engine_facts import loads_in
from trtguard.core.digests import sha256_bytes
from trtguard.core.errors import UsageError
from trtguard.core.evidence import KEYED, PROVENANCE_FILE, SBOM_FILE, BuildRecord, FileRecord
from trtguard.core.signature import spell_shape
from trtguard.release.requirements import verdicts
from trtguard.release.targets import choose_version, open_source

_Facts = Iterator[tuple[str, Any]]
_DATA_ROLES = ("calibration", "evaluation", "table", "recipe")
_LISTS = ("allow_list", "deny_list", "patterns", "exclude")


@dataclass(frozen=True)
class ComparedBundle:
    location: str
    provenance: BundleProvenance
    packages: dict[str, str] | None  # None: its SBOM is missing or changed.

    @property
    def record(self) -> BuildRecord:
        return self.provenance.record


@dataclass(frozen=True)
class Change:
    what: str
    old: Any  # None: that bundle has no such thing.
    new: Any


@dataclass(frozen=True)
class BundleDiff:
    old: ComparedBundle
    new: ComparedBundle
    changes: dict[str, list[Change] | None]  # By section. None: it could not be compared.
    notes: tuple[str, ...]


def diff_bundles(old_address: str, new_address: str) -> BundleDiff:
    old, new = _read(old_address), _read(new_address)
    sections = {
        "model": _model,
        "data": _data,
        "options": _options,
        "accuracy": _accuracy,
        "engines": _engines,
        "waivers": _waivers,
        "packages": _packages,
        "source": _source,
    }
    found = {n: _changes(dict(facts(old)), dict(facts(new))) for n, facts in sections.items()}
    notes = ["No signature was checked. `trtguard verify` does that."]
    key = old.record.verdict.key_id
    if key is None or key != new.record.verdict.key_id:
        # Digests under two keys differ even where the values are the same.
        keyed = [
            c for each in found.values() for c in each if _is_keyed(c.old) and _is_keyed(c.new)
        ]
        found = {name: [c for c in each if c not in keyed] for name, each in found.items()}
        if keyed:
            notes.append(
                "The builds share no lasting key, so these could not be compared: "
                f"{', '.join(change.what for change in keyed)}."
            )
    changes: dict[str, list[Change] | None] = dict(found)
    for bundle in (old, new):
        if bundle.packages is None:
            changes["packages"] = None
            notes.append(f"{bundle.location} lacks the {SBOM_FILE} that its provenance names.")
    return BundleDiff(old, new, changes, tuple(notes))


def _read(address: str) -> ComparedBundle:
    target = open_source(address)
    unsigned = target.read("", UNSIGNED_FILE)
    version = "" if unsigned else choose_version(target)
    location = target.location(version)
    if unsigned:
        name = f"{location}/{UNSIGNED_FILE}"
        statement = parse_statement(unsigned, PREDICATE_TYPE, name=name)
    elif (data := target.read(version, PROVENANCE_FILE)) is not None:
        name = f"{location}/{PROVENANCE_FILE}"
        statement = read_unverified(data, PREDICATE_TYPE, name=name)
    else:
        raise UsageError(
            f"{location} has no {PROVENANCE_FILE}, so it is no bundle. Check the path."
        )
    sbom, packages = target.read(version, SBOM_FILE) or b"", None
    if sha256_bytes(sbom) == statement.subjects.get(SBOM_FILE):
        with suppress(*MALFORMED):
            listed = (each for each in json.loads(sbom)["components"] if each["type"] == "library")
            packages = {str(each["name"]): _package(each) for each in listed}
    return ComparedBundle(location, BundleProvenance.of(statement, name), packages)


def _package(component: Mapping[str, Any]) -> str:
    """A package's version, or a native library's digest, since few of those have a version."""
    if "purl" in component or not component.get("hashes"):
        return str(component.get("version", "no version"))
    return f"sha256:{component['hashes'][0]['content']}"


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Change]:
    names = dict.fromkeys((*old, *new))
    return [Change(n, old.get(n), new.get(n)) for n in names if old.get(n) != new.get(n)]


def _is_keyed(value: object) -> bool:
    return isinstance(value, str) and value.startswith(KEYED)


def _flattened(name: str, value: Any) -> _Facts:
    """Each setting in nested tables, under its dotted name. One that is unset counts as absent."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}" if name else key, inner)
    elif value not in (None, []):
        yield name, value


def _files(files: Iterable[FileRecord]) -> _Facts:
    """Each file's digest. Two folders may hold files of one name, and then it has both."""
    digests: dict[str, list[str]] = {}
    for file in files:
        digests.setdefault(f"{file.role} file {file.name}", []).append(f"sha256:{file.sha256}")
    return ((name, " ".join(sorted(each))) for name, each in digests.items())


def _model(bundle: ComparedBundle) -> _Facts:
    record = bundle.record
    yield "name", record.name
    yield from _files(file for file in record.files if file.role not in _DATA_ROLES)
    for kind, specs in (("input", record.inputs), ("output", record.outputs)):
        yield from ((f"{kind} {s.name}", str(s).removeprefix(f"{s.name}: ")) for s in specs)


def _data(bundle: ComparedBundle) -> _Facts:
    record = bundle.record
    if calibration := record.calibration:
        yield "calibration data", calibration.source
        yield "calibration samples", calibration.samples
        yield "calibration method", calibration.method
        yield "table signed by", calibration.table_key
    yield "accuracy data", record.accuracy.data
    yield "accuracy samples", record.accuracy.samples
    for samples in record.data:
        for part in samples.left_out:
            yield f"{samples.role} {part.what}s left out, {part.reason}", part.count
    own = (file for file in record.files if file.role in _DATA_ROLES)
    yield from _files((*own, *(calibration.table_files if calibration else ())))


def _options(bundle: ComparedBundle) -> _Facts:
    yield from _flattened("", bundle.record.options)
    for number, profile in enumerate(bundle.record.profiles):
        for name, limits in profile.items():
            yield f"profile {number} of {name}", ", ".join(map(spell_shape, astuple(limits)))


def _accuracy(bundle: ComparedBundle) -> _Facts:
    for measured in bundle.record.accuracy.measurements:
        precision = measured.precision
        yield f"{precision} measured on", measured.measured
        for metric in measured.metrics:
            yield f"{precision} {metric.name} of {metric.output}", metric.value
            yield f"{precision} minimum of {metric.name} of {metric.output}", metric.minimum
        for entry in measured.not_checked:
            yield f"{precision} not checked, {entry.part or 'all'} of {entry.output}", entry.reason


def _engines(bundle: ComparedBundle) -> _Facts:
    record, subjects = bundle.record, bundle.provenance.statement.subjects
    for precision, file in record.graph_files.items():
        yield f"{precision} graph", f"sha256:{subjects[file]}"
    for engine in record.engines:
        name, account = engine.precision, engine.known_account
        yield f"{name} engine", f"sha256:{subjects[engine.file]}"
        yield f"{name} loads in", loads_in(engine)
        yield f"{name} platform", engine.platform
        yield f"{name} share", engine.quantised_share
        yield f"{name} kernels", account.kernels
        yield f"{name} latency in ms", account.latency_ms
        yield f"{name} speed-up", account.speedup
        yield f"{name} caution", account.caution
        yield from _flattened(f"{name} settings", engine.settings and engine.settings.model_dump())


def _waivers(bundle: ComparedBundle) -> _Facts:
    for number, verdict in enumerate(verdicts(bundle.record)):
        of = "table's " * number
        for waiver in verdict.waivers:
            what = f"{of}{waiver.kind} waiver {waiver.digest[-8:]} for {waiver.rule or 'any rule'}"
            basis = f", under {waiver.lawful_basis}" if waiver.lawful_basis else ""
            yield what, f"{waiver.reason}{basis}, until {waiver.expires}"
            yield f"findings under the {what}", waiver.findings or None
        yield from ((f"{of}rule {rule}", "on") for rule in verdict.rules)
        yield from ((f"{of}rule {rule}", "disabled") for rule in verdict.disabled_rules)
        for name in _LISTS:
            listed, label = getattr(verdict, name), of + name.replace("_", " ")
            yield f"{label} entries", listed.entries
            yield label, listed.digest


def _packages(bundle: ComparedBundle) -> _Facts:
    yield from bundle.record.toolchain.items()
    for model in bundle.record.verdict.models:
        yield f"detector {model.name}", model.version
    yield from (bundle.packages or {}).items()


def _source(bundle: ComparedBundle) -> _Facts:
    for number, run in enumerate(bundle.record.runs):
        name = f"compile {number}" if number else "build"
        yield f"{name} finished", f"{run.finished:%Y-%m-%d %H:%M:%S}"
        yield from _flattened(
            name, run.source.model_dump() | run.protections.model_dump(mode="json")
        )
