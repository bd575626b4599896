"""The evidence for a data protection impact assessment, beside each of its questions."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from trtguard.attest.report.coverage import relaxations, used_waivers
from trtguard.attest.report.engine_facts import loads_in
from trtguard.attest.report.file_counts import table_files
from trtguard.core.config.dpia import DpiaAnswers
from trtguard.core.evidence import NO_KEY, BuildRecord, FileRecord
from trtguard.core.report import count
from trtguard.core.signature import TensorSpec

_EMBEDDING = re.compile("embed|hidden|feature|pooler|latent|descriptor", re.IGNORECASE)
_EVALUATED_ON = {
    "eval": "evaluation sample",
    "calibration": "calibration sample",
    "synthetic": "fresh synthetic sample",
}


@dataclass(frozen=True)
class Topic:
    title: str
    question: str
    evidence: tuple[str, ...]
    answer: str | None  # The organisation's own.


def assess(
    record: BuildRecord, previous: BuildRecord | None, mask: Callable[[str], str]
) -> list[Topic]:
    """Each question, with what the build can say of it and any answer that it was given."""
    evidence = {
        "training_data": (
            "The model's strings and constants were scanned. Its training data was not seen.",
            "Nothing here shows whether it was trained with differential privacy, and "
            "quantisation gives none.",
        ),
        "build_data": tuple(_data_evidence(record)),
        "purpose": _changes(record, previous, mask),
        "output_use": tuple(_exposure(spec, record) for spec in record.outputs),
        "gpu_sharing": (
            f"The engines load in {'; '.join(dict.fromkeys(map(loads_in, record.engines)))}."
            if record.engines
            else "The bundle has no engine yet, so its GPUs are chosen when it is compiled.",
            "Nothing here tests what stays in the GPU's memory between requests.",
        ),
        "remaining_risks": tuple(_risk_evidence(record)),
    }
    return [
        Topic(title, question, evidence[key], record.dpia_answers.get(key))
        for key, (title, question) in DpiaAnswers.questions().items()
    ]


def _data_evidence(record: BuildRecord) -> Iterator[str]:
    if calibration := record.calibration:
        samples = count(calibration.samples, f"{calibration.source} sample")
        signed = "an unsigned" if calibration.table_key == NO_KEY else "a signed"
        table = f", through {signed} table made elsewhere" if calibration.table_key else ""
        yield f"Calibration, which sets the ranges of the model's numbers, used {samples}{table}."
    else:
        yield "No calibration was needed."
    accuracy = record.accuracy
    yield f"Accuracy was measured on {count(accuracy.samples, _EVALUATED_ON[accuracy.data])}."
    real, behind_table = _count_real(record.files), _count_real(table_files(record))
    elsewhere = f" Where the table was made: {behind_table:,}." if table_files(record) else ""
    yield f"Files of real data read by the build: {real:,}.{elsewhere}"
    if real or behind_table:
        yield "The provenance holds their digests, by which trtguard trace finds each one's use."


def _count_real(files: Iterable[FileRecord]) -> int:
    return sum(f.role in ("calibration", "evaluation") and not f.synthetic for f in files)


def _risk_evidence(record: BuildRecord) -> Iterator[str]:
    yield "The detectors can miss things, and the top of this page lists what they did not see."
    yield from (f"{label}: {words}." for label, words in relaxations(record))
    if waivers := used_waivers(record):
        yield (
            "What a waiver admits is not removed from the build's inputs. The first waiver "
            f"expires on {min(waiver.expires for waiver in waivers)}."
        )
    if not record.runs[0].protections.no_network:
        yield "The network was not blocked while the build read its files."


def _changes(
    record: BuildRecord, previous: BuildRecord | None, mask: Callable[[str], str]
) -> tuple[str, ...]:
    now = _inputs_and_outputs(record)
    if record.origins:
        return ("Compiling changes none of them. The build's own report says which are new.", *now)
    if previous is None:
        new = (f"New: {each}" for each in now)
        return ("No earlier bundle was named to compare with, so all count as new.", *new)
    before = _inputs_and_outputs(previous)
    changes = [f"New: {each}" for each in now if each not in before]
    changes += [f"Gone: {mask(each)}" for each in before if each not in now]
    since = f"the bundle built on {previous.finished:%Y-%m-%d}"
    return (f"Changed since {since}:", *changes) if changes else (f"None since {since}.",)


def _inputs_and_outputs(record: BuildRecord) -> list[str]:
    return [f"input {spec}" for spec in record.inputs] + [f"output {s}" for s in record.outputs]


def _exposure(spec: TensorSpec, record: BuildRecord) -> str:
    build = record.options.get("build")
    is_reduced = isinstance(build, dict) and (build.get("top_k") or build.get("grades"))
    width = math.prod(size for size in spec.shape[1:] or spec.shape if isinstance(size, int))
    if not spec.dtype.startswith("float"):
        kind = "gives labels, indices or grades"
    elif _EMBEDDING.search(spec.name):
        kind = "looks like an embedding"
    elif is_reduced and len(spec.shape) <= 2:
        kind = "gives scores that were cut down inside the engine"
    elif len(spec.shape) > 2:
        kind = "is a dense map or sequence, which can carry much of the input"
    elif width > 1:
        kind = "is a full score vector or an embedding; --top-k or --grades can cut scores down"
    else:
        kind = "is a single exact score"
    return f"{spec} {kind}."
