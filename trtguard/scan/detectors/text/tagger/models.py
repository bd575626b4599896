"""The tagger's files: what is downloaded, what is shipped, and what is prepared from the two."""

import json
from array import array
from collections.abc import Callable
from pathlib import Path

from trtguard.core import downloads, progress
from trtguard.core.digests import sha256_file
from trtguard.core.downloads import PinnedFile
from trtguard.core.evidence import DetectorModel
from trtguard.core.version import VERSION
from trtguard.scan.detectors.text.disk_cache import has_pinned, load_pinned

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"

WEIGHTS = PinnedFile(
    ENCODER,
    "model.safetensors",
    "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
    470_641_600,
    "Apache-2.0",
    REVISION,
)
VOCABULARY = PinnedFile(
    ENCODER,
    "tokenizer.json",
    "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
    9_081_518,
    "Apache-2.0",
    REVISION,
)
ADAPTER = Path(__file__).with_name("adapter.safetensors")
SCREEN = Path(__file__).with_name("screen.safetensors")
_OUR_LICENCE = "CC-BY-SA-4.0"  # That of the strictest text that the two were trained on.

# Preparing gives the same bytes everywhere, so they are pinned, and a forged copy is ignored.
PREPARED = {
    "pieces": "3e8d27b254845a0251bc7d6087db5afc1d67fa8bc89482334b40aec28fdc1f50",
    "scores": "17cf9324b35c402f66c400541ba23c081e42b69ba2f4c20f16632ce61b93541d",
    "screen": "8e3c5ad424d1db2319ab2cf2466d9ae86381b719a3408d3ab1e1a48505ffb06a",
    "embeddings": "9e5119ed30d14cb3a6887b8c0936cec41d5f2d3a65fac3ad4b22fe02cb72e027",
    "graph": "09ba9c689d4818f7ccfbd49dc592182766e3e34b417145791f99834dae939088",
}


def downloaded() -> list[PinnedFile]:
    return [VOCABULARY, WEIGHTS]


def fetch() -> None:
    for pinned in downloaded():
        downloads.fetch(pinned)
    for part in PREPARED:
        prepared(part, offline=False)


def is_present() -> bool:
    return all(has_pinned("names", sha256) for sha256 in PREPARED.values())


def describe() -> list[DetectorModel]:
    shipped = {"trtguard/tagger-adapter": ADAPTER, "trtguard/tagger-screen": SCREEN}
    return [
        DetectorModel(name=ENCODER, version=REVISION, sha256=WEIGHTS.sha256, licence="Apache-2.0"),
        *(
            DetectorModel(name=name, version=VERSION, sha256=sha256_file(at), licence=_OUR_LICENCE)
            for name, at in shipped.items()
        ),
    ]


def prepared(part: str, *, offline: bool) -> bytes:
    """One of `PREPARED`, from the cache if it is there."""
    return load_pinned("names", PREPARED[part], lambda: prepare(part, offline=offline))


def prepare(part: str, *, offline: bool) -> bytes:

    from trtguard.scan.detectors.text.tagger import weights

    if part in ("pieces", "scores"):
        tokenizer = json.loads(downloads.fetch(VOCABULARY, offline=offline).read_bytes())
        pieces, scores = zip(*tokenizer["model"]["vocab"], strict=True)
        return "\n".join(pieces).encode() if part == "pieces" else array("f", scores).tobytes()
    encoder = downloads.fetch(WEIGHTS, offline=offline)
    progress.notice(f"Preparing the tagger's {part}, once.")
    makers: dict[str, Callable[[], bytes]] = {
        "screen": lambda: weights.screen_table(encoder, SCREEN),
        "embeddings": lambda: weights.embedding_table(encoder),
        "graph": lambda: weights.graph(encoder, ADAPTER),
    }
    return makers[part]()
