"""Calibration's CPU time over plain forward passes, and its memory at ten times the samples."""

import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.measure import ROOT, TRTGUARD, Cost, arguments, labelled_photos, print_table, run

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
MEAN, STD = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def as_tensor(photo: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    with Image.open(photo) as image:
        fitted = ImageOps.fit(image.convert("RGB"), (256, 256), Image.Resampling.BILINEAR)
    pixels = np.asarray(fitted, np.float32)[16:240, 16:240].transpose(2, 0, 1) / 255
    return (pixels - MEAN) / STD


def read_feeds(data: Path) -> Iterator[dict[str, np.ndarray]]:
    if data.is_dir():
        yield from ({"input": as_tensor(photo)[None]} for photo in data.iterdir())
        return
    # A map that stayed open would count towards the peak memory.
    for index in range(len(np.load(data, mmap_mode="r"))):
        yield {"input": np.array(np.load(data, mmap_mode="r")[index : index + 1])}


def forward(model: Path, data: Path) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    for feeds in read_feeds(data):
        session.run(None, feeds)


def calibrate(model: Path, data: Path) -> None:
    """Reading, checking and calibrating, with all four methods. The gate has a row of its own.

    `data` holds the `Cleared` that `through_gate` saved.
    """
    from tests.support.data import samples_in
    from trtguard.calib.ranges.statistics import collect
    from trtguard.core.config import Config
    from trtguard.engine.graphs import tensors_to_measure
    from trtguard.model.signature import read_signature

    config = Config().override(data={"preprocess": "imagenet"})
    files = pickle.loads(data.read_bytes())
    wanted = tensors_to_measure(files)
    samples = samples_in(files, read_signature(model, model.name), config)
    collect(
        files, samples, histograms=wanted.histograms, peaks=wanted.peaks, workspace=model.parent
    )


def through_gate(model: Path, data: Path) -> Path:
    from tests.support.cleared import cleared

    # Some of the photos show faces and names, and the gate is not what is timed here.
    reason = ["--reason", "Public photos", "--expires", "2999-01-01"]
    run([*TRTGUARD, "waive", data, *reason], cwd=model.parent)
    with chdir(model.parent):
        saved = data.with_name(f"{data.name}.cleared")
        saved.write_bytes(pickle.dumps(cleared(model=model, calibration=data)))
    return saved


def onnxruntime_entropy(model: Path, data: Path) -> None:
    """Its own calibrator, eight samples at a time so that its memory stays bounded."""
    from onnxruntime.quantization import CalibrationDataReader, CalibrationMethod
    from onnxruntime.quantization.calibrate import create_calibrator

    class Reader(CalibrationDataReader):
        def __init__(self, feeds: list[dict[str, np.ndarray]]) -> None:
            self.feeds = iter(feeds)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    calibrator = create_calibrator(
        model,
        augmented_model_path=str(model.with_name("augmented.onnx")),
        calibrate_method=CalibrationMethod.Entropy,
    )
    feeds = read_feeds(data)
    while some := list(islice(feeds, 8)):
        calibrator.collect_data(Reader(some))
    calibrator.compute_data()


JOBS: dict[str, Callable[[Path, Path], None]] = {
    job.__name__: job for job in (forward, calibrate, onnxruntime_entropy)
}


def job(name: str, model: Path, data: Path) -> Cost:
    data = through_gate(model, data) if name == "calibrate" else data
    command = [sys.executable, "-m", __spec__.name, "--job", name, model, data]
    return run(command, cores=1, env=ONE_THREAD, cwd=ROOT)


def write_samples(photos: list[Path], count: int, folder: Path) -> tuple[Path, Path]:
    """The same photos as JPEG files, and as one array of model-ready tensors."""
    folder.mkdir()
    file = folder.with_suffix(".npy")
    tensors = np.lib.format.open_memmap(file, "w+", np.float32, (count, 3, 224, 224))
    for index, photo in enumerate(islice(cycle(photos), count)):
        shutil.copyfile(photo, folder / f"{index}.jpg")
        tensors[index] = as_tensor(photo)
    tensors.flush()
    return folder, file


def rows(model: Path, photos: list[Path], count: int, work: Path) -> Iterator[tuple[object, ...]]:
    files, tensors = write_samples(photos, count, work / "all")
    floor = job("forward", model, tensors)

    def row(what: str, cost: Cost, target: str = "") -> tuple[object, ...]:
        return what, f"{cost.cpu:.1f}", f"{cost.cpu / floor.cpu:.2f}", f"{cost.peak_mb:.0f}", target

    yield row("onnxruntime's forward passes alone", floor)
    yield row("trtguard, four methods, from tensors", job("calibrate", model, tensors), "1.3 times")
    yield row("forward passes, with Pillow reading JPEG files", job("forward", model, files))
    many = job("calibrate", model, files)
    yield row("trtguard, four methods, from JPEG files", many)
    command = [*TRTGUARD, "calibrate", model, "--synthetic", "--preprocess", "imagenet"]
    whole = run([*command, "--samples", count, "--out", work / "table"], cores=1, env=ONE_THREAD)
    yield row("`calibrate --synthetic`: generation, the gate and calibration", whole, "2 times")
    yield row("onnxruntime's entropy calibrator", job("onnxruntime_entropy", model, tensors))
    few = job("calibrate", model, write_samples(photos, count // 10, work / "tenth")[0])
    growth = f"ten times the samples: {many.peak_mb / few.peak_mb - 1:+.0%} memory, of 10%"
    yield f"trtguard, {count // 10} JPEG files", f"{few.cpu:.1f}", "", f"{few.peak_mb:.0f}", growth


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--samples", type=int, default=512)
    parser.add_argument("--job", nargs=3, help="run one contestant: NAME MODEL DATA")
    options = parser.parse_args()
    if options.job:
        JOBS[options.job[0]](*map(Path, options.job[1:]))
        return
    if not (options.data and options.photos):
        parser.error("give --data and --photos")
    photos = [path for path, _, _ in labelled_photos(options.data, options.photos)]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "resnet18.onnx")
        run([sys.executable, "-m", "examples.resnet", "resnet18", model], cwd=ROOT)
        header = f"ResNet-18, {options.samples} images", "CPU s", "Ratio", "Peak MB", "Target"
        print_table(header, rows(model, photos, options.samples, Path(folder)))


if __name__ == "__main__":
    main()
