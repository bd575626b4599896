"""The name model: which files it is, and how they get onto this machine."""

from trtguard.core import downloads
from trtguard.core.downloads import PinnedFile
from trtguard.core.evidence import DetectorModel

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


def fetch(offline: bool = False) -> None:
    for pinned in (VOCABULARY, WEIGHTS):
        downloads.fetch(pinned, offline=offline)


def is_ready() -> bool:
    return all(downloads.find(pinned) for pinned in (VOCABULARY, WEIGHTS))


def describe() -> list[DetectorModel]:
    return [
        DetectorModel(
            name=_REPOSITORY, version=_REVISION, sha256=WEIGHTS.sha256, licence=WEIGHTS.licence
        )
    ]
