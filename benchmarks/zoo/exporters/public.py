"""ONNX files as their makers publish them: in a pinned package, or at a pinned commit."""

import hashlib
import shutil
from importlib.metadata import distribution
from pathlib import Path
from urllib.request import urlopen


def _copy(package: str, file: str, path: Path) -> None:
    shutil.copyfile(distribution(package).locate_file(file), path)


def _download(repository: str, commit: str, file: str, sha256: str, path: Path) -> None:
    url = f"https://raw.githubusercontent.com/{repository}/{commit}/{file}"
    with urlopen(url, timeout=60) as response:
        content = response.read()
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError(f"{url} does not have the pinned digest.")
    path.write_bytes(content)


def ppocr_detector(path: Path) -> None:
    _copy("rapidocr", "rapidocr/models/PP-OCRv6_det_small.onnx", path)


def ppocr_recogniser(path: Path) -> None:
    _copy("rapidocr", "rapidocr/models/PP-OCRv6_rec_small.onnx", path)


def ppocr_direction(path: Path) -> None:
    _copy("rapidocr", "rapidocr/models/ch_ppocr_mobile_v2.0_cls_mobile.onnx", path)


def silero(path: Path) -> None:
    _copy("silero-vad", "silero_vad/data/silero_vad.onnx", path)


def silero_frames(path: Path) -> None:
    _copy("silero-vad", "silero_vad/data/silero_vad_16k_sequence.onnx", path)


def basic_pitch(path: Path) -> None:
    _copy("basic-pitch", "basic_pitch/saved_models/icassp_2022/nmp.onnx", path)


def mnist(path: Path) -> None:
    _download(
        "microsoft/Windows-Machine-Learning",
        "155b5eeb1f48b49235f31ef3a68db0bd8707ce89",
        "SharedContent/models/mnist.onnx",
        "bd5891fdd7987910bfc3d8fc9a697a88e48309e26e529faa87931fba52904fe8",
        path,
    )


def ultraface(path: Path) -> None:
    _download(
        "Linzaer/Ultra-Light-Fast-Generic-Face-Detector-1MB",
        "dffdddda9794a50607cba8f318507a28c1c27cab",
        "models/onnx/version-RFB-320.onnx",
        "34cd7e60aeff28744c657de7a3dc64e872d506741de66987f3426f2b79f88017",
        path,
    )
