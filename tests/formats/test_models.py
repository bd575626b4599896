"""ONNX models, their external data, and tokenizers."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.support.containers import COLOUR, GREY, model, picture
from trtguard.core.errors import UsageError
from trtguard.core.snapshot import InputFile
from trtguard.formats import registry
from trtguard.formats.items import Tensor, TensorKind, TextKind
from trtguard.formats.onnx.model import external_files
from trtguard.formats.read import format_of, read_tokenizer
from trtguard.formats.text.tokenizer import load_tokenizer
from trtguard.model.signature import read_signature

ADDRESS = "marta.vogel@klinik-nord.de"
MODEL = InputFile(Path("models/a.onnx"), "models/a.onnx", "a.onnx")
WEIGHT = numpy_helper.from_array(COLOUR.astype(np.float32), "weight")
TOKENIZER = {
    "version": "1.0",
    "truncation": None,
    "padding": None,
    "added_tokens": [],
    "normalizer": None,
    "pre_tokenizer": {"type": "Whitespace"},
    "post_processor": None,
    "decoder": None,
    "model": {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {"[UNK]": 0, "[PAD]": 1, "call": 2, "Marta": 3},
    },
}


def save_with_side_file(location="weights.bin"):
    MODEL.path.parent.mkdir()
    proto = onnx.load_from_string(model(constants=[WEIGHT]))
    onnx.save(proto, MODEL.path, save_as_external_data=True, location="weights.bin")
    proto.graph.initializer[0].external_data[0].value = location
    MODEL.path.write_bytes(proto.SerializeToString())


def test_a_models_weights_are_constants_and_its_names_are_names(contents):
    found = contents("a.onnx", model([helper.make_node("Relu", ["x"], ["P3"])], [WEIGHT]))
    assert [(t.name, t.kind) for t in found.of(Tensor)] == [("weight", TensorKind.CONSTANT)]
    assert {item.kind for item in found.holding("P3")} == {TextKind.NAME}
    assert format_of(Path("a.onnx")) is registry.ONNX


def test_metadata_has_its_key_as_context(contents):
    (item,) = contents("a.onnx", model(metadata={"names": "{0: 'Marta Vogel'}"})).holding("Marta")
    assert (item.context, item.at.where) == ("names", "model metadata names")


@pytest.mark.parametrize(
    "node",
    [
        helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(GREY)),
        helper.make_node("Constant", [], ["c"], value_ints=GREY.ravel().tolist()),
        helper.make_node("Constant", [], ["c"], value_floats=(GREY.ravel() * 1.0).tolist()),
        helper.make_node(
            "Constant", [], ["c"], value=helper.make_tensor("", 16, GREY.shape, GREY.ravel())
        ),
    ],
    ids=["raw", "ints", "floats", "typed bfloat16"],
)
def test_constants_are_read_however_they_are_stored(contents, node):
    (tensor,) = contents("a.onnx", model([node])).of(Tensor)
    assert np.array_equal(tensor.array.ravel(), GREY.ravel())


def test_a_field_that_a_later_one_replaces_is_read(contents):
    data = model(doc_string=ADDRESS) + onnx.ModelProto(doc_string="clean").SerializeToString()
    assert contents("a.onnx", data).holding(ADDRESS)


def test_a_field_that_onnx_does_not_know_is_read(contents):
    assert contents("a.onnx", model() + b"\xfa\x07\x1a" + ADDRESS.encode()).holding(ADDRESS)


def test_external_data_is_read_from_beside_the_model(contents):
    save_with_side_file()
    assert np.array_equal(contents(MODEL.path).arrays, [COLOUR])
    assert [(file.path, file.relative) for file in external_files(MODEL)] == [
        (Path("models/weights.bin"), "weights.bin")
    ]


def test_external_data_that_no_tensor_uses_is_read(contents):
    save_with_side_file()
    with Path("models/weights.bin").open("ab") as file:
        file.write(ADDRESS.encode())
    assert contents(MODEL.path).holding(ADDRESS)


@pytest.mark.parametrize(
    ("location", "cause"),
    [("gone.bin", "missing"), ("../weights.bin", "outside"), ("link.bin", "outside")],
)
def test_external_data_must_lie_in_the_models_folder(contents, location, cause):
    save_with_side_file(location)
    Path("models/weights.bin").rename("weights.bin")
    Path("models/link.bin").symlink_to("../weights.bin")
    assert cause in contents(MODEL.path).reasons[0]
    with pytest.raises(UsageError, match=f"models/a.onnx: .*{cause}"):
        external_files(MODEL)


def test_the_signature_leaves_out_weights_that_are_listed_as_inputs():
    proto = onnx.load_from_string(model(constants=[WEIGHT], metadata={"stride": "32"}))
    proto.graph.input.append(helper.make_tensor_value_info("weight", 1, COLOUR.shape))
    onnx.save(proto, "a.onnx")
    signature = read_signature(Path("a.onnx"), "a.onnx")
    assert [(spec.name, spec.dtype, spec.shape) for spec in signature.inputs] == [
        ("x", "float32", ("N", 4))
    ]
    assert signature.metadata == {"stride": "32"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (model(constants=[WEIGHT])[:999], "cut short"),
        (picture("PNG"), "its format is PNG"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model_is_named_with_the_cause(data, cause):
    Path("a.onnx").write_bytes(data)
    with pytest.raises(UsageError, match=f"a.onnx .*{cause}"):
        read_signature(Path("a.onnx"), "a.onnx")


def test_only_a_tokenizers_tokens_are_vocabulary(contents):
    text = json.dumps(TOKENIZER | {"note": ADDRESS})
    found = contents("tokenizer.json", text, reader=read_tokenizer)
    assert {item.kind for item in found.holding("Marta")} == {TextKind.VOCABULARY}
    assert {item.kind for item in found.holding(ADDRESS)} == {TextKind.PROSE}


def test_a_list_of_word_pieces_is_vocabulary(contents):
    (item,) = contents("vocab.txt", "[PAD]\n[UNK]\nMarta\n").items
    assert (item.kind, item.lines[2]) == (TextKind.VOCABULARY, 3)


def test_a_tokenizer_encodes_and_decodes():
    Path("tokenizer.json").write_text(json.dumps(TOKENIZER), "utf-8-sig")
    tokenizer = load_tokenizer(Path("tokenizer.json"), "tokenizer.json")
    assert tokenizer.encode("call Marta call", max_length=2).ids == [2, 3]
    assert tokenizer.decode([2, 3, -100]) == "call Marta"
    assert (tokenizer.pad_id, tokenizer.vocabulary_size) == (1, 4)


def test_a_file_that_is_no_tokenizer_is_a_usage_error():
    Path("a.json").write_text("{}")
    with pytest.raises(UsageError, match=r"a\.json is not a tokenizer\.json"):
        load_tokenizer(Path("a.json"), "a.json")
