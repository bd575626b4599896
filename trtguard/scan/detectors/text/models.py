"""The name model: which files it is, and how they get onto this machine."""

from functools import partial

from trtguard.core import downloads, progress
from trtguard.core.downloads import PinnedFile
from trtguard.core.evidence import DetectorModel
from trtguard.scan.detectors.text.disk_cache import has_pinned, load_pinned

_REPOSITORY = "dslim/distilbert-NER"
_REVISION = "dfa2838a127384aabb82ed7719e16dab84c42a2a"

WEIGHTS = PinnedFile(
    _REPOSITORY,
    "model.safetensors",
    "235ecd699f650ca36513b122d11ce5a80339be1388f06c33c2278368b99914e1",
    260_803_668,
    "Apache-2.0",
    _REVISION,
)
VOCABULARY = PinnedFile(
    _REPOSITORY,
    "vocab.txt",
    "eeaa9875b23b04b4c54ef759d03db9d1ba1554838f8fb26c5d96fa551df93d02",
    213_450,
    "Apache-2.0",
    _REVISION,
)
LABELS = ("O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC", "B-MISC", "I-MISC")

# Assembly is deterministic, so the graph is pinned too, and a forged one in the cache is ignored.
GRAPH_SHA256 = "0d3e282f1701a21cc0665b86deb841865cb7c19680f4b9e22c9dae3c900e1783"


def downloaded() -> list[PinnedFile]:
    return [VOCABULARY, WEIGHTS]


def fetch() -> None:
    for pinned in downloaded():
        downloads.fetch(pinned)
    vocabulary(offline=False)
    graph(offline=False)


def is_present() -> bool:
    return has_pinned("names", VOCABULARY.sha256) and has_pinned("names", GRAPH_SHA256)


def describe() -> list[DetectorModel]:
    sha256, licence = WEIGHTS.sha256, WEIGHTS.licence
    return [DetectorModel(name=_REPOSITORY, version=_REVISION, sha256=sha256, licence=licence)]


def vocabulary(*, offline: bool) -> list[str]:
    """The model's tokens, by id. A copy in our cache saves importing the hub's client."""
    download = partial(downloads.fetch, VOCABULARY, offline=offline)
    data = load_pinned("names", VOCABULARY.sha256, lambda: download().read_bytes())
    return data.decode().split("\n")[:-1]


def graph(*, offline: bool) -> bytes:
    """The model as an INT8 ONNX graph."""
    return load_pinned("names", GRAPH_SHA256, lambda: _assemble(offline))


def _assemble(offline: bool) -> bytes:
    weights = downloads.fetch(WEIGHTS, offline=offline)
    from safetensors.numpy import load_file

    from trtguard.scan.detectors.text.distilbert import assemble

    progress.notice("Preparing the name model, once.")
    model = assemble(
        load_file(weights),
        lambda builder, encoded: builder.linear(encoded, "classifier"),
        ["batch", "sequence", len(LABELS)],
        int8=True,
    )
    data: bytes = model.SerializeToString(deterministic=True)
    return data
