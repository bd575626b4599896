"""Reading TensorRT's listings. The fields are those of its inspector in releases 10 and 11."""

import json
from pathlib import Path

import pytest

from trtguard.core.signature import ShapeRange
from trtguard.engine.backends.account import make_account
from trtguard.engine.backends.builder_warnings import publishable_warnings
from trtguard.engine.backends.job import Listing

INT8 = "Thirty-two wide channel vectorized row major Int8 format"
HALF = "Channel major FP16 format where channel % 8 == 0"
BATCHES = {"x": ShapeRange((1, 8), (4, 8), (16, 8))}


def tensors(*types, shape=(2, 8), key="Format/Datatype"):
    return [{"Name": "t", "Dimensions": shape, key: spelt} for spelt in types]


def kernel(name, kind, inputs, nodes=(), *, output="Half", shape=(2, 8), **more):
    metadata = "\x1e".join(f"[ONNX Layer: {node}]" for node in nodes)
    sides = {"Inputs": tensors(*inputs, shape=shape), "Outputs": tensors(output, shape=shape)}
    return {"Name": name, "LayerType": kind, **sides, "Metadata": metadata, **more}


def account(*kernels, macs=None, profiles=({},)):
    listing = Listing("inspector", json.dumps({"Layers": kernels, "Bindings": []}))
    return make_account("int8", [listing], {"a": 1.0} if macs is None else macs, profiles)


def precisions(*kernels, names="a"):
    kernels += (kernel("other", "gemm", ["Half"], ["other"]),)
    found = account(*kernels, macs=dict.fromkeys([*names, "other"], 1.0))
    return [layer.precision for layer in found.layers[:-1]]


@pytest.mark.parametrize(
    ("kind", "inputs", "more", "precision"),
    [
        ("CaskConvolution", [INT8], {"Weights": {"Type": "Int8", "Count": 64}}, "int8"),
        ("CaskConvolution", [INT8, HALF], {"Weights": {"Type": "Int8", "Count": 64}}, "int8"),
        ("CaskConvolution", [HALF, INT8], {"Weights": {"Type": "Half", "Count": 64}}, "fp16"),
        ("CaskDeconvolutionV2", ["Row major linear FP32"], {}, "fp32"),
        ("gemm", ["Int8"], {"TacticName": "sm80_xmma_gemm_i8f32_i8i32_f32_tn"}, "int8"),
        ("gemm", ["FP8", "FP8", "Float"], {}, "fp8"),
        ("gemm", ["BFloat16"], {}, "bf16"),
        ("gemm", ["UInt8"], {}, "unknown"),
        ("gemm", ["Half"], {"Constants": tensors("Int8", key="Datatype")}, "fp16"),  # Weights only.
        ("gemm", ["Int8"], {"Constants": tensors("Half", key="Datatype")}, "fp16"),
        ("fusion", ["Int8", "Half"], {"TacticName": "sm80_xmma_gemm_f16f16_f16f32_f32"}, "fp16"),
        ("kgen", ["Float", "Int8", "Int8", "Int8"], {"TacticName": "_gemm_mha_v2_0x1"}, "int8"),
        ("kgen", ["Half"], {"TacticName": "__myl_MulSum_0x1"}, "fp16"),
        ("kgen", ["Float"], {"Constants": tensors("BFloat16"), "output": "FP8"}, "bf16"),
        ("kgen", ["Int8"], {"TacticName": "__myl_CastMulSum_0x1"}, "unknown"),
        ("Reformat", [INT8], {}, "unknown"),
        ("Myelin", [INT8], {}, "unknown"),  # A foreign node that is not listed kernel by kernel.
    ],
)
def test_a_layer_has_the_type_that_its_kernel_multiplies_in(kind, inputs, more, precision):
    assert precisions(kernel("any", kind, inputs, ["a"], **more)) == [precision]


def test_the_kernels_that_quantise_for_a_layer_or_add_its_bias_have_no_say():
    before = kernel("__myl_CastMul_myl0_0", "kgen", ["Int8"], ["a", "b"], output="Int8")
    first = kernel("a_myl0_1", "correlation", ["Int8"], ["a"], output="Float")
    second = kernel("b_myl0_2", "correlation", ["Half"], ["a", "b"])
    assert precisions(before, first, second, names="ab") == ["int8", "fp16"]


@pytest.mark.parametrize("name", ["a + relu || b", "w + q + a + b", "a+b_myl3_12"])
def test_without_metadata_a_fused_name_tells_its_layers(name):
    fused = kernel(name, "CaskConvolution", [INT8])
    assert precisions(fused, names=["a", "b", "ab"]) == ["int8", "int8", "unknown"]


def test_the_share_weighs_layers_by_their_work_and_an_unlisted_layer_is_not_int8():
    kernels = kernel("a", "gemm", ["Int8"], ["a"]), kernel("b", "gemm", ["FP8"], ["b"])
    found = account(*kernels, macs={"a": 6, "b": 1, "lost": 3})
    assert (found.source, found.int8_share, found.fp8_share) == ("inspector", 0.6, 0.1)
    without = account(*kernels, macs={})
    assert (without.int8_share, without.kernels, without.activation_bytes) == (None, 2, 96)


def test_waits_constants_and_later_profiles_are_no_kernels():
    def steps(subgraph, suffix):
        wait = kernel(f"__mye7_myl{subgraph}_0", "wait", []) | {"Outputs": []}
        cast = kernel(f"__myl_Cast{subgraph}_myl{subgraph}_1", "kgen", ["Half"])
        return wait, cast, kernel(f"a{suffix}_myl{subgraph}_2", "gemm", ["Int8"], ["a"])

    first = kernel("w", "Constant", []), *steps(0, "")
    assert account(*first, *steps(1, " [profile 1]"), profiles=[{}, {}]).kernels == 2
    assert account(*steps(0, ""), *steps(1, ""), profiles=[{}, {}]).kernels == 2


def test_an_open_axis_counts_as_the_tuned_batch_only_if_it_is_the_batch():
    weights = {"Constants": tensors("Int8", shape=(8, 8))}
    product = kernel("a", "gemm", ["Int8"], ["a"], shape=(-1, 8), **weights)
    assert account(product, macs={"a": 64}, profiles=[BATCHES]).activation_bytes == 4 * 8 * (1 + 2)
    assert account(product, macs={"a": 64 * 197}, profiles=[BATCHES]).activation_bytes is None
    lengths = {"x": ShapeRange((1, 1), (4, 8), (16, 64))}
    assert account(product, macs={"a": 64}, profiles=[lengths]).activation_bytes is None


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("inspector", '{"Layers": ["a + relu"]}'),  # Built without the details.
        ("inspector", '{"Layers": [{"Name": "a"'),
        ("inspector", "[]"),
        ("inspector", json.dumps({"Layers": [kernel("{ForeignNode[a...b]}", "Myelin", [INT8])]})),
        ("builder-log", "Layers:\nName: a, Kind: gemm, In: Int8"),
        ("builder-log", "Layers:\n"),
    ],
)
def test_a_listing_that_tells_nothing_gives_no_figures(source, text):
    found = make_account("int8", [Listing(source, text)], {"a": 1.0}, [{}], ("careful",))
    assert (found.source, found.warnings) == ("unknown", ("careful",))
    assert (found.int8_share, found.kernels, found.activation_bytes) == (None, None, None)


def test_warnings_lose_this_machine_s_folders_and_waived_values_but_not_node_names():
    folder = Path("my builds").absolute()
    warnings = [
        f"Cannot map {folder}/net.onnx.data, or {Path.home()}/.cache/x.so",
        "Layer /encoder/layer.0/MatMul of marta is slow",
    ]
    assert publishable_warnings(warnings, [folder], lambda text: text.replace("marta", "[N]")) == (
        "Cannot map net.onnx.data, or x.so",
        "Layer /encoder/layer.0/MatMul of [N] is slow",
    )


def test_a_warning_for_every_tensor_does_not_crowd_out_the_others():
    repeated = [f"Missing scale for tensor {name}, expect fall back" for name in "abcdefgh"]
    kept = publishable_warnings([*repeated, "x" * 999], [], str)
    assert kept == (*repeated[:3], "x" * 299 + "…", "And 5 more.")
