"""What INT8 keeps of FP32 on real inputs, calibrated on synthetic data, real data and by peers.

Each graph comes from `trtguard build`, which also has TensorRT-RTX build its engine. The graph is
then run in onnxruntime, on inputs that this file prepares by itself. A peer's graph is built with
the same shapes, so that its INT8 share and its kernels come from the same account.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime import quantization
from PIL import Image, ImageDraw, ImageFont

from benchmarks import real_models
from benchmarks.measure import TRTGUARD, arguments, labelled_photos, print_table, run
from trtguard.attest.provenance import read_record
from trtguard.core.config.build import BuildSettings
from trtguard.core.engine_account import EngineAccount
from trtguard.core.evidence import BuildRecord
from trtguard.core.signature import spell_shape
from trtguard.engine.backends.building import build_from_graph
from trtguard.engine.backends.options import open_tensorrt
from trtguard.formats.text.tokenizer import load_tokenizer

MODELS = ("resnet18", "resnet50", "vit", "minilm", "sst2", "ppocr", "tabular")
SOURCES = ("synthetic", "real", "table", "modelopt", "modelopt-layers", "onnxruntime")
Feeds = dict[str, np.ndarray]

_MODELOPT = Path(__file__).parent.parent / ".tools/modelopt/bin/python"
_CALIBRATION_PHOTOS = 64
_CALIBRATION_ROWS = 256


@dataclass(frozen=True)
class Case:
    settings: str  # Of trtguard.toml.
    inputs: Sequence[object]
    feeds: Callable[[object], Feeds]
    # Writes real calibration data that passes the gate, and returns the inputs that it holds.
    write_real: Callable[[Path], Sequence[object]]
    compare: Callable[[list[np.ndarray], list[np.ndarray]], str]


def agreement(expected: list[np.ndarray], actual: list[np.ndarray]) -> str:
    same = [one.argmax() == other.argmax() for one, other in zip(expected, actual, strict=True)]
    a, b = np.array(expected), np.array(actual)
    ratio = 10 * np.log10(a.var(-1).sum() / (a - b).var(-1).sum())
    return f"top-1 agreement {np.mean(same):.1%}, {ratio:.1f} dB"


def cosine(expected: list[np.ndarray], actual: list[np.ndarray]) -> str:
    a, b = (np.array([tokens[0].mean(0) for tokens in side]) for side in (expected, actual))
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return f"mean cosine {cosines.mean():.4f}"


def overlap(expected: list[np.ndarray], actual: list[np.ndarray]) -> str:
    a, b = (np.array(side) > 0.3 for side in (expected, actual))  # RapidOCR's threshold.
    return f"mask overlap {(a & b).sum() / (a | b).sum():.3f}"


def findings(path: Path) -> list[dict]:
    report = run([*TRTGUARD, "scan-calib", path, "--format", "json"], expect=(0, 1))
    return json.loads(report.out)["findings"]


def write_pictures(pictures: Sequence[Image.Image], folder: Path) -> list[Image.Image]:
    files = {f"{index:04}.png": picture for index, picture in enumerate(pictures)}
    for name, picture in files.items():
        picture.save(folder / name, compress_level=1, icc_profile=None)
    for name in {Path(finding["file"]).name for finding in findings(folder)}:
        (folder / name).unlink()
        del files[name]
    return list(files.values())


def pixels(picture: Image.Image, mean: Sequence[float], std: Sequence[float]) -> np.ndarray:
    scaled = (np.asarray(picture) / 255 - mean) / std
    return np.ascontiguousarray(scaled.transpose(2, 0, 1)[None], np.float32)


def centre(path: Path, share: float) -> Image.Image:
    with Image.open(path) as photo:
        (width, height), side = photo.size, min(photo.size) * share
        box = (width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2
        return photo.convert("RGB").resize((224, 224), Image.Resampling.BILINEAR, box)


def photo_case(name: str, data: Path, photos: Path, *, held_out: bool) -> Case:
    rows = labelled_photos(data, photos)
    listed = [path for path, _, _ in rows]
    measured = sorted(set(photos.glob("*.JPEG")) - set(listed)) if held_out else listed
    faceless = [path for path, _, label in rows if label == "no-hit"]
    chosen = faceless[:: len(faceless) // _CALIBRATION_PHOTOS][:_CALIBRATION_PHOTOS]
    preset, mean, std = "imagenet", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    if name == "vit":
        preset, mean, std = "symmetric", (0.5,), (0.5,)
    return Case(
        f'data.preprocess = "{preset}"\ninputs.input.crop = 1.0',
        [centre(path, 0.875) for path in measured],
        lambda picture: {"input": pixels(picture, mean, std)},
        lambda folder: write_pictures([centre(path, 0.875) for path in chosen], folder),
        agreement,
    )


def sentences(data: Path) -> list[str]:
    posts = (data / "wnut17-dev.conll").read_text().strip().split("\n\n")
    return [" ".join(line.split("\t")[0] for line in post.splitlines()) for post in posts]


def text_case(name: str, data: Path) -> Case:
    texts, file = sentences(data), real_models.tokenizer_file()
    tokenizer = load_tokenizer(file, "tokenizer.json")

    def feeds(text: str) -> Feeds:
        ids = np.array([tokenizer.encode(text, max_length=128).ids])
        types = {"token_type_ids": np.zeros_like(ids)} if name == "minilm" else {}
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), **types}

    def write_real(folder: Path) -> list[str]:
        lines, path = texts[-_CALIBRATION_ROWS:], folder / "sentences.txt"
        path.write_text("\n".join(lines) + "\n")
        while found := {finding["line"] for finding in findings(path)}:
            lines = [line for number, line in enumerate(lines, 1) if number not in found]
            path.write_text("\n".join(lines) + "\n")
        return lines

    compare = cosine if name == "minilm" else agreement
    return Case(f"data.tokenizer = '{file}'", texts[:500], feeds, write_real, compare)


def ppocr_case(data: Path, photos: Path) -> Case:
    """Real photographs, each with lines of real text drawn on it."""
    words, random = [text[:24] for text in sentences(data)], np.random.default_rng(0)
    pictures = []
    for path, _, _ in labelled_photos(data, photos)[::8]:
        picture = centre(path, 1.0).resize((320, 320))
        for top in range(10, 280, 70):
            font = ImageFont.load_default(int(random.integers(14, 30)))
            place, line = (int(random.integers(80)), top), words[random.integers(len(words))]
            ImageDraw.Draw(picture).text(place, line, "white", font, stroke_width=1, stroke_fill=0)
        pictures.append(picture)
    return Case(
        'data.preprocess = "ppocr"\nbuild.opt_shapes = "x:1x3x320x320"',
        pictures[::2],
        lambda picture: {"x": pixels(picture, (0.5,), (0.5,))[:, ::-1].copy()},
        lambda folder: write_pictures(pictures[1::2], folder),
        overlap,
    )


def table_case() -> Case:
    def write_real(folder: Path) -> list[np.ndarray]:
        np.save(folder / "rows.npy", rows := real_models.table_rows(_CALIBRATION_ROWS, seed=2))
        return list(rows)

    columns = (
        f"inputs.input.columns.{name} = {{ mean = {mean}, std = {std} }}"
        for name, (mean, std) in real_models.COLUMNS.items()
    )
    rows = list(real_models.table_rows(5000, seed=1))
    return Case("\n".join(columns), rows, lambda row: {"input": row[None]}, write_real, agreement)


def outputs(graph: Path, case: Case, inputs: Sequence[object]) -> list[np.ndarray]:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Q/DQ is computed in float, as onnxruntime's own INT8 kernels differ from CPU to CPU.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = ort.InferenceSession(graph, options)
    return [session.run(None, case.feeds(one))[0] for one in inputs]


def quantise_with_onnxruntime(model: Path, out: Path, feeds: Iterator[Feeds]) -> None:
    """Its default method, with the symmetric scales and float biases that TensorRT needs."""

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Feeds | None:
            return next(feeds, None)

    onnx.save(onnx.version_converter.convert_version(onnx.load(model), 17), out)
    quantization.quantize_static(
        out,
        out,
        Reader(),
        op_types_to_quantize=["Conv", "ConvTranspose", "Gemm", "MatMul"],
        per_channel=True,
        extra_options={
            "ActivationSymmetric": True,
            "QuantizeBias": False,
            "OpTypesToExcludeOutputQuantization": ["Conv", "ConvTranspose", "Gemm", "MatMul"],
        },
    )


def quantise_with_modelopt(model: Path, out: Path, feeds: Sequence[Feeds], source: str) -> None:
    """With its defaults, or with the max method and no Q/DQ on sums, which suits transformers.

    It takes samples of one shape, so texts are joined and cut into rows. Its FP16 step turns a
    mask of -3e38 into NaNs, so it gets one of -1e4.
    """
    proto = onnx.load(model)
    attributes = (item for node in proto.graph.node for item in node.attribute)
    for tensor in (*proto.graph.initializer, *(a.t for a in attributes if a.HasField("t"))):
        if (array := onnx.numpy_helper.to_array(tensor)).dtype == np.float32:
            tensor.CopyFrom(onnx.numpy_helper.from_array(array.clip(min=-1e4), tensor.name))
    onnx.save(proto, model := out.with_name(model.name))
    arrays = {}
    for name, first in feeds[0].items():
        if first.dtype.kind == "f":
            arrays[name] = np.concatenate([each[name] for each in feeds])
        else:
            joined = np.concatenate([each[name][0] for each in feeds])
            arrays[name] = joined[: len(joined) // 32 * 32].reshape(-1, 32)
    np.savez(data := out.with_suffix(".npz"), **arrays)
    shapes = ",".join(f"{n}:{spell_shape((1, *x.shape[1:]))}" for n, x in arrays.items())
    command = [_MODELOPT, "-m", "modelopt.onnx.quantization", "--onnx_path", model]
    command += ["--calibration_data_path", data, "--calibration_shapes", shapes]
    if source == "modelopt-layers":
        command += ["--calibration_method", "max", "--op_types_to_quantize", "Conv", "MatMul"]
    run([*command, "--calibration_eps", "cpu", "--output_path", out])


def build(model: Path, source: str, real: Path) -> tuple[BuildRecord, float]:
    """One of trtguard's builds, and its CPU time."""
    folder, data = model.parent, ["--synthetic"] if source == "synthetic" else ["--calib", real]
    if source == "table":
        run([*TRTGUARD, "calibrate", model, *data, "--out", "ranges"], cwd=folder)
        data = ["--table", "ranges"]
    command = [*TRTGUARD, "build", model, *data, "--backend", "rtx", "--gpu", "sm89", "--unsigned"]
    cost = run([*command, "--out", source], cwd=folder)
    record = read_record(folder / source)
    print(*record.measurement("int8").steps, sep="\n", file=sys.stderr)
    return record, cost.cpu


def peer_account(graph: Path, ours: BuildRecord) -> EngineAccount:
    settings = BuildSettings.model_validate({"backend": "rtx", "gpus": ["sm89"]})
    options = open_tensorrt(settings, ["int8"], graph.parent)
    return build_from_graph("int8", graph, ours.graphs[-1].macs, options, [ours.profile]).account


def rows(name: str, case: Case, options, folder: Path) -> Iterator[list[object]]:
    model, real = real_models.write_model(name, folder), folder / "data"
    (folder / "trtguard.toml").write_text("\n".join([case.settings, *options.set, ""]))
    inputs = case.inputs[:: options.every]
    expected, ours = outputs(model, case, inputs), None
    real.mkdir()
    clean = case.write_real(real) if set(options.sources) - {"synthetic"} else []
    for source in sorted(options.sources, key=SOURCES.index):
        graph, seconds = folder / source / f"{name}.int8.onnx", ""
        if source in SOURCES[:3]:
            ours, cpu = build(model, source, real)
            account, seconds = ours.engines[-1].account, f"{cpu:.0f}"
        else:
            graph.parent.mkdir()
            feeds = list(map(case.feeds, clean))
            if source == "onnxruntime":
                quantise_with_onnxruntime(model, graph, iter(feeds))
            else:
                quantise_with_modelopt(model, graph, feeds, source)
            account = peer_account(graph, ours)
        label = source if source == "synthetic" else f"{source}, {len(clean)} real samples"
        result = case.compare(expected, outputs(graph, case, inputs))
        kernels = f"{account.kernels} (FP16: {ours.engines[0].account.kernels})"
        details = f"{account.int8_share:.1%}", kernels, seconds
        yield [name, label.removeprefix("real, "), result, len(inputs), *details]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["resnet18"])
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--every", type=int, default=1, help="measure on every Nth input only")
    parser.add_argument("--held-out", action="store_true", help="measure on the unlisted photos")
    parser.add_argument("--set", action="append", default=[], help="a line for trtguard.toml")
    options = parser.parse_args()
    if not (options.data and options.photos):
        parser.error("give --data and --photos")
    if not set(options.sources) & set(SOURCES[:3]):
        parser.error("a peer's graph is built for the shapes of one of trtguard's builds")
    cases = {
        "minilm": lambda: text_case("minilm", options.data),
        "sst2": lambda: text_case("sst2", options.data),
        "ppocr": lambda: ppocr_case(options.data, options.photos),
        "tabular": table_case,
    }

    def every_row() -> Iterator[list[object]]:
        for name in options.models:
            case = (
                cases[name]()
                if name in cases
                else photo_case(name, options.data, options.photos, held_out=options.held_out)
            )
            with tempfile.TemporaryDirectory() as folder:
                yield from rows(name, case, options, Path(folder))

    header = [
        "Model",
        "Calibration",
        "Against FP32",
        "Inputs",
        "INT8 work",
        "Kernels",
        "Build CPU s",
    ]
    print_table(header, every_row())


if __name__ == "__main__":
    main()
