"""Whatever reaches a model's input was scanned as that kind of thing, by the real gate."""

import json
import os
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import Phase, example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from tests.support import models, pictures
from tests.support.cleared import cleared
from tests.support.data import TEXT, fed, inputs_of, samples_in, samples_of, settings, signature
from tests.support.scans import EMAIL, NEXT_YEAR, Report, write
from trtguard.core.config import load_config
from trtguard.core.digests import sha256_file
from trtguard.core.errors import GateError, UsageError
from trtguard.core.snapshot import Role, open_snapshot
from trtguard.pipeline.planning import plan_calibration
from trtguard.pipeline.stages import make_table
from trtguard.scan import gate
from trtguard.synth import sets
from trtguard.synth.recipe import Part, Recipe

NAMES = st.sampled_from(
    ["x", "sentiment_input_ids", "classifier_tokens", "mask", "position", "counts", "indices"]
) | st.from_regex(r"[a-z]{1,8}(_[a-z]{1,8})?", fullmatch=True)
CONTAINERS = st.sampled_from(["npy", "npz", "zip", "safetensors", "h5", "jsonl", "bin"])
OTHER_LAYOUTS = st.sampled_from([[], [{"files": "set/*.bin", "dtype": "uint8", "shape": [4]}]])
# Each example passes the gate twice, which is too slow to shrink a failure.
few = hypothesis_settings(max_examples=30, phases=[Phase.explicit, Phase.generate])


def save(array, name, container):
    """Save an array in the folder "set", under this name."""
    Path("set").mkdir()
    path = Path("set", f"{name if container in ('npy', 'bin') else 'data'}.{container}")
    if container == "npy":
        np.save(path, array)
    elif container == "npz":
        np.savez(path, **{name: array})
    elif container == "zip":
        with zipfile.ZipFile(path, "w") as archive, archive.open(f"a/{name}.npy", "w") as member:
            np.save(member, array)
    elif container == "safetensors":
        save_file({name: np.ascontiguousarray(array)}, path)
    elif container == "h5":
        with h5py.File(path, "w") as file:
            file[f"group/{name}"] = array
    elif container == "jsonl":
        path.write_text("".join(json.dumps({name: row.tolist()}) + "\n" for row in array))
    else:
        array.tofile(path)


def reaches_the_model(array, name, container, layouts, model, **data):
    """Whether the array is calibrated on. It raises GateError if the gate stops it."""
    own = {"dtype": array.dtype.name, "shape": list(array.shape[1:] or array.shape)}
    config = settings(**data).override(scan={"raw": [*layouts, own]})
    with chdir(tempfile.mkdtemp(dir=".")):
        save(array, name, container)
        try:
            (feed,) = fed(samples_of("set", model, config))[0].values()
        except UsageError:
            return False
    # Under another raw layout the bytes are other numbers, for the gate as for the model.
    white = 255 if array.dtype == np.uint8 else 1
    return feed.size == array.size and np.allclose(feed.ravel(), array.ravel() / white)


def holds(harmless, personal, *arguments, **data):
    """If the harmless array is calibrated on, the gate stops its personal twin."""
    try:
        is_fed = reaches_the_model(harmless, *arguments, **data)
    except GateError:  # The drawn name is a person's.
        is_fed = False
    if is_fed:
        with pytest.raises(GateError) as stopped:
            reaches_the_model(personal, *arguments, **data)
        assert stopped.value.report.findings
    return is_fed


@pytest.fixture(scope="module")
def ids(tmp_path_factory):
    """A tokenizer, and two arrays of its ids without the special tokens that give them away."""
    path = tmp_path_factory.mktemp("ids") / "tokenizer.json"
    tokenizer = pictures.word_pieces(path)
    texts = "the weather was good today", f"mail {EMAIL}"
    rows = [pictures.token_ids(tokenizer, "please call", text, length=32) for text in texts]
    return path, *(np.where(each < 1000, 0, each) for each in rows)


@few
@given(
    NAMES,
    CONTAINERS,
    OTHER_LAYOUTS,
    st.sampled_from(["int64", "int32", "uint16", "float32"]),
    st.sampled_from([(2, 32), (1, 2, 32), (64,), (2, 1, 32), (64, 1), (2, 32, 1)]),
)
@example("sentiment_input_ids", "npz", [], "int64", (2, 32))
@example("x", "npy", [], "int64", (64, 1))
def test_what_reaches_a_text_input_was_decoded(ids, name, container, layouts, dtype, shape):
    tokenizer, *arrays = ids
    harmless, personal = (array.astype(dtype).reshape(shape) for array in arrays)
    model = signature(tokens=("int64", "batch", "length"))
    is_fed = holds(harmless, personal, name, container, layouts, model, tokenizer=tokenizer)
    assert is_fed or (name, container) != ("sentiment_input_ids", "npz")


def test_texts_that_lie_down_the_columns_are_decoded_that_way(ids):
    tokenizer, *arrays = ids
    model = signature(tokens=("int64", "length", "batch"))
    assert holds(*(array.T for array in arrays), "x", "npy", [], model, tokenizer=tokenizer)


STRIP = np.full((18, 200), 255, np.uint8)  # Lower than any picture that is looked for unasked.
PAIRS = {
    "face": (pictures.still_life(64, 64), pictures.tight_face(64)),
    "strip": tuple(
        pictures.with_text(STRIP, text, size=14, at=(4, 0), colour="black")[..., None]
        for text in ("the weather was good", EMAIL)
    ),
}


@few
@given(NAMES, CONTAINERS, OTHER_LAYOUTS, st.sampled_from(list(PAIRS)), st.booleans(), st.booleans())
@example("x", "npy", [], "strip", True, True)
def test_what_reaches_a_picture_input_was_looked_at(name, container, layouts, pair, first, ready):
    arrays = [(np.moveaxis(each, -1, 0) if first else each)[None] for each in PAIRS[pair]]
    harmless, personal = (each / np.float32(255) if ready else each for each in arrays)
    model = signature(picture=("batch", *harmless.shape[1:]))
    is_fed = holds(harmless, personal, name, container, layouts, model, preprocess="unit")
    assert is_fed or (name, container) != ("x", "npy")


def test_a_raw_file_has_one_layout_whichever_path_names_it():
    layouts = [{"files": "feats/*.bin", "shape": [4]}, {"files": "*.bin", "shape": [3, 64, 64]}]
    config = settings(preprocess="imagenet").override(scan={"raw": layouts})
    write("feats/a.bin", pictures.normalised(pictures.still_life(64, 64)).tobytes())
    (file,) = cleared(config, calibration="feats").files
    assert (file.reading.format, file.reading.layout.shape) == ("raw tensor", (4,))
    with pytest.raises(UsageError, match=r"a\.bin has the shape 3072x4"):
        samples_of("feats", signature(x=("N", 3, 64, 64)), config)


def test_a_raw_layout_is_no_way_to_scan_a_model_as_numbers():
    net = models.Net()
    net.output(net.op("Relu", net.input("x", [1, 4]), name=EMAIL), "y", [1, 4]).save("m.onnx")
    config = settings().override(scan={"raw": [{"files": "*", "dtype": "float16", "shape": [1]}]})
    with pytest.raises(GateError) as stopped:
        cleared(config, model="m.onnx")
    assert {finding.rule for finding in stopped.value.report.findings} == {"EMAIL_ADDRESS"}


def test_ids_under_a_mask_s_name_are_decoded_and_a_real_mask_is_clean(ids):
    tokenizer, harmless, personal = ids
    model, config = signature(**TEXT), settings(tokenizer=tokenizer)
    np.savez("a.npz", input_ids=harmless, attention_mask=harmless > 0, labels=[0, 3])
    assert samples_of("a.npz", model, config).count == 2
    np.savez("b.npz", input_ids=harmless, attention_mask=personal)
    with pytest.raises(GateError):
        samples_of("b.npz", model, config)


def test_another_input_s_numbers_are_no_token_ids(ids):
    tokenizer, harmless, _ = ids
    np.savez("a.npz", tokens=harmless, income=[52_000, 131_000])
    model = signature(tokens=("int64", "N", "length"), income=("N",))
    (feeds,) = fed(samples_of("a.npz", model, settings(tokenizer=tokenizer)))
    assert feeds["income"].tolist() == [52_000, 131_000]


@pytest.mark.parametrize("odd", [-7, 2_000_000])
def test_numbers_that_the_gate_did_not_decode_are_not_fed(ids, odd):
    tokenizer, _, personal = ids
    np.save("a.npy", np.where(personal, personal, odd))
    with pytest.raises(UsageError, match="no token ids"):
        samples_of("a.npy", signature(tokens=("int64", "N", 32)), settings(tokenizer=tokenizer))


@pytest.mark.parametrize("key", ["sentiment_input_ids", "classifier_tokens"])
def test_a_scan_with_no_model_is_not_put_off_by_a_word_in_a_name(trtguard, ids, key):
    tokenizer, _, personal = ids
    np.savez("a.npz", **{key: personal})
    assert trtguard("scan-calib", "a.npz", "--tokenizer", tokenizer).code == 1
    assert trtguard("scan-calib", "a.npz").code == 3


def test_a_scan_and_a_waiver_can_be_told_the_model(trtguard):
    models.classifier(channels=1, size="side")
    np.save("strip.npy", np.moveaxis(PAIRS["strip"][1], -1, 0)[None])
    scan = ("scan-calib", "strip.npy", "--format", "json")
    assert trtguard(*scan).code == 0
    assert Report(trtguard(*scan, "--model", "model.onnx")).found[0][0] == "EMAIL_ADDRESS"
    trtguard("waive", "strip.npy", "--model", "model.onnx", "--reason", "r", "--expires", NEXT_YEAR)
    assert trtguard(*scan, "--model", "model.onnx").code == 0


def test_a_part_that_cannot_be_read_is_left_out_only_under_a_waiver(trtguard):
    model = signature(x=("N", 2))
    Path("set").mkdir()
    np.save("set/a.npy", np.eye(2))
    with zipfile.ZipFile("set/b.zip", "w") as archive:
        archive.write("set/a.npy", "b.npy"), archive.writestr("c.pdf", "%PDF-1.7")
    trtguard("waive", "set", "--rule", "NOT_SCANNED", "--reason", "r", "--expires", NEXT_YEAR)
    files = cleared(load_config(), inputs_of(model), calibration="set")
    record = samples_in(files, model).record
    assert (record.samples, [(p.what, p.count) for p in record.left_out]) == (4, [("part", 1)])
    os.truncate(files.files[0].path, 140)
    with pytest.raises(UsageError, match=r"a\.npy cannot be read for calibration"):
        samples_in(files, model)


def table_of(model="model.onnx", **data):
    with open_snapshot() as snapshot:
        plan = plan_calibration(snapshot, Path(model), load_config().override(data=data))
        table = make_table(snapshot, plan, "max", Path())
        assert all(sha256_file(file.path) == file.sha256 for file in snapshot.files)
    return table


@pytest.fixture
def warm(monkeypatch):
    monkeypatch.setattr(gate, "stop_idle_workers", lambda: None)


def test_the_files_beside_a_model_are_scanned_and_hashed(warm):
    models.classifier("hub/onnx/model.onnx")
    stated = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    file = write("hub/preprocessor_config.json", json.dumps(stated))
    table = table_of("hub/onnx/model.onnx", synthetic=True, samples=2)
    assert (Role.COMPANION, file.name, sha256_file(file)) in [
        (each.role, each.name, each.sha256) for each in table.files
    ]
    write("hub/config.json", json.dumps({"contact": EMAIL}))
    with pytest.raises(GateError) as stopped:
        table_of("hub/onnx/model.onnx", synthetic=True, samples=2)
    assert [finding.file for finding in stopped.value.report.findings] == ["hub/config.json"]


def test_an_excluded_companion_gives_no_setting():
    models.classifier()
    write("preprocessor_config.json", json.dumps({"image_mean": 0.5, "image_std": 0.5}))
    write("trtguard.toml", '[scan]\nexclude = ["preprocessor_config.json"]')
    with pytest.raises(UsageError, match="--preprocess"):
        table_of(synthetic=True, samples=2)


def test_a_recipe_above_the_named_data_is_hashed_too(warm):
    models.tabular()
    part = Part(folder="input", generator="numbers", shape=(4,))
    recipe, *_ = sets.generate(Recipe(samples=4, parts=(part,)), Path("set"))
    table = table_of(calib=Path("set/input"))
    assert table.source == "synthetic"
    assert [f.sha256 for f in table.files if f.role == Role.RECIPE] == [sha256_file(recipe)]


def test_only_preprocessing_that_was_applied_is_recorded(warm):
    models.classifier()
    write("trtguard.toml", '[inputs.input]\ninterpolation = "bicubic"')
    rgb = np.stack([pictures.still_life(32, 32), pictures.resized(pictures.cat(), 32, 32)])
    np.save("pixels.npy", rgb), np.save("ready.npy", [*map(pictures.normalised, rgb)])
    pixels, ready = (
        table_of(calib=Path(f"{n}.npy"), preprocess="imagenet") for n in ("pixels", "ready")
    )
    assert (pixels.preprocessing.preset, pixels.data.prepared) == ("imagenet", {"input": 2})
    assert pixels.preprocessing.inputs == {"input": {"interpolation": "bicubic"}}
    assert (ready.preprocessing.preset, ready.data.prepared) == (None, {})
    assert ready.preprocessing.inputs == {"input": {}}


def test_the_provenance_counts_what_was_left_out_and_claims_no_preprocessing(
    trtguard, project, capfd
):
    from trtguard.attest.provenance import read_record

    rows = np.load("calib.npy")
    np.savez("calib.npz", X=rows, mean=rows.mean(0), std=rows.std(0))
    options = "--calib calib.npz --preprocess imagenet --precision fp16 --out out --unsigned"
    run = trtguard("build", "model.onnx", *options.split())
    assert run.code == 0, run.output
    record = read_record(Path("out"))
    (made,) = record.data
    assert (made.samples, [(part.what, part.count) for part in made.left_out]) == (
        96,
        [("array", 2)],
    )
    assert record.options["data"]["preprocess"] is None
    assert '"mean" in calib.npz' in capfd.readouterr().err and "2 calibration arrays" in run.out
    assert "2 arrays" in Path("out/report.html").read_text()
