"""The evidence for a data protection impact assessment, and the questions that it leaves open."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from trtguard.attest.report.engine_facts import loads_in
from trtguard.core.evidence import BuildRecord, count_waivers
from trtguard.core.signature import TensorSpec

_EMBEDDING = re.compile("embed|hidden|feature|pooler|latent|descriptor", re.IGNORECASE)


@dataclass(frozen=True)
class Topic:
    title: str
    evidence: tuple[str, ...]
    question: str


def assess(
    record: BuildRecord, previous: BuildRecord | None, mask: Callable[[str], str]
) -> list[Topic]:
    return [
        Topic(
            "Data used to build",
            _data_evidence(record),
            "Does the data hold anything that identifies a person but is no direct identifier, "
            "such as a rare diagnosis or a set of quasi-identifiers? The gate does not judge that.",
        ),
        Topic(
            "New inputs and outputs",
            _changes(record, previous, mask),
            "Do the purpose and the lawful basis on record cover every input and output?",
        ),
        Topic(
            "What the outputs expose",
            tuple(_exposure(spec, record) for spec in record.outputs),
            "Who receives these outputs, and are they logged or stored? Embeddings can be matched "
            "to a person or inverted, and full scores help membership inference.",
        ),
        Topic(
            "Memorisation and differential privacy",
            (
                "The model's strings and constants were scanned. Its training data was not seen.",
                "Nothing here shows whether it was trained with differential privacy, and "
                "quantisation gives none.",
            ),
            "Was the model trained on personal data? If so, with what privacy budget, and has it "
            "been tested for memorisation?",
        ),
        Topic(
            "Sharing a GPU between tenants",
            (
                f"The engines load in {'; '.join(dict.fromkeys(map(loads_in, record.engines)))}."
                if record.engines
                else "The bundle has no engine yet, so its GPUs are chosen when it is compiled.",
                "An engine does not clear its device memory between requests.",
            ),
            "Will other tenants share the GPU or the serving process? If so, what separates them: "
            "MIG, separate processes or separate devices?",
        ),
    ]


def _data_evidence(record: BuildRecord) -> tuple[str, ...]:
    calibration = record.calibration
    real = [f for f in record.files if f.role in ("calibration", "evaluation") and not f.synthetic]
    lines = [
        f"Calibration used {calibration.samples} {calibration.source} samples"
        + (", from a signed table made elsewhere." if calibration.table_key else ".")
        if calibration
        else "No calibration was needed.",
        f"Files of real data read by the build: {len(real)}."
        + (" The provenance holds their digests, for `trtguard trace`." if real else ""),
    ]
    verdicts = [record.verdict, calibration and calibration.table_verdict]
    waivers = [waiver for verdict in verdicts if verdict for waiver in verdict.waivers]
    return (*lines, f"The gate used {count_waivers(waivers)}.")


def _changes(
    record: BuildRecord, previous: BuildRecord | None, mask: Callable[[str], str]
) -> tuple[str, ...]:
    now = _inputs_and_outputs(record)
    if record.origins:
        return ("Compiling changes none of them. The build's own report says which are new.", *now)
    if previous is None:
        return ("No earlier bundle was named with --previous, so all count as new.", *now)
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
