"""Each rewrite gives what the operator gave, and the real TensorRT-RTX builds it."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

from tests.support.graphs import make, normal, run
from tests.support.models import Net
from trtguard.core.signature import ShapeRange
from trtguard.engine.backends.building import build_from_graph, choose_toolkit, shared_tensorrt
from trtguard.engine.backends.job import TensorRtOptions
from trtguard.engine.graph.refusals import model_obstacles
from trtguard.engine.graph.sessions import write
from trtguard.engine.passes.fp16_conversion import ToFp16
from trtguard.engine.passes.prepare import load_prepared
from trtguard.engine.runnable import runnable_file

ML, MICROSOFT = "ai.onnx.ml", "com.microsoft"
ROWS, PICTURE, STEPS = normal(16, 4), normal(2, 3, 4, 4), normal(2, 5, 8)
BYTES = np.random.default_rng(0).integers(0, 256, (1, 4, 4, 3), np.uint8)
IDS = np.int32([[1, 4, 2, 0, 0], [3, 3, 1, 2, 4]])


def numbers(*shape, seed=2):
    return normal(*shape, seed=seed).ravel().tolist()


@pytest.fixture(scope="module")
def tensorrt():
    with shared_tensorrt():
        yield TensorRtOptions(choose_toolkit("rtx", ("sm89",)), None, 60)


@pytest.fixture
def rewritten(tensorrt):
    """Check a model's prepared graph against `wanted`, by default the model's own results."""

    def check(path, feeds, wanted=None):
        assert model_obstacles(path, "m.onnx") == []
        model = load_prepared(path)
        write(model, Path("prepared.onnx"))
        types = {value.name: value.dtype.numpy() for value in model.graph.inputs}
        given = {name: array.astype(types[name]) for name, array in feeds.items()}
        results = run("prepared.onnx", given)
        for result, right in zip(results, wanted or run(path, feeds), strict=True):
            np.testing.assert_allclose(result, right, rtol=1e-4, atol=1e-4, strict=False)
            assert result.shape == np.shape(right)
        assert run(runnable_file(path), feeds if runnable_file(path) == path.absolute() else given)
        write(ToFp16()(model).model, half := Path("fp16.onnx").absolute())
        profile = {name: ShapeRange(*[array.shape] * 3) for name, array in feeds.items()}
        build_from_graph("fp16", half, {}, tensorrt, [profile])
        return [node.op_type for node in load_prepared(path).graph]

    return check


def one_node(op, x, *constants, opset=17, outputs=(1,), **attributes):
    """A model of one node, whose first input is `x`. `outputs` are the types of its results."""
    net = Net(opset=opset)
    kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    net.op(op, net.input("x", x.shape, kind), *constants, **attributes)
    net.nodes[0].output[:] = [f"y{index}" if kind else "" for index, kind in enumerate(outputs)]
    for name, kind in zip(net.nodes[0].output, outputs, strict=True):
        if name:
            net.output(name, name, None, kind)
    model = net.proto()
    model.opset_import.extend(onnx.helper.make_opsetid(*each) for each in ((ML, 2), (MICROSOFT, 1)))
    onnx.save(model, "model.onnx")
    return Path("model.onnx")


def parsed(text, opset=18):
    header = f'<ir_version: 8, opset_import: ["": {opset}, "{ML}": 1, "{MICROSOFT}": 1]>'
    onnx.save(onnx.parser.parse_model(f"{header} net {text}"), "model.onnx")
    return Path("model.onnx")


def linear(classes, rows=None, **more):
    rows = rows or len(classes)
    weights = {"coefficients": numbers(rows, 4), "intercepts": numbers(rows)}
    return {"classlabels_ints": classes, "outputs": (7, 1), **weights, **more}


def machine(kernel, **more):
    vectors = {"support_vectors": numbers(6, 4), "kernel_params": [0.3, 0.5, 3.0]}
    return {"kernel_type": kernel, "coefficients": numbers(6), "rho": [0.1], **vectors, **more}


def classes(*counts):
    pairs, labels = len(counts) * (len(counts) - 1) // 2, [3, 5, 8][: len(counts)]
    weights = {"coefficients": numbers(len(counts) - 1, 6), "rho": numbers(pairs)}
    return {"vectors_per_class": counts, "classlabels_ints": labels, "outputs": (7, 1), **weights}


SCIKIT_LEARN = [
    ("Scaler", ROWS, {"offset": numbers(4), "scale": numbers(4, seed=3)}),
    ("Scaler", IDS.astype(np.int64), {"offset": [1.0], "scale": [0.5]}),
    *(("Normalizer", ROWS * (ROWS[:, :1] > 0), {"norm": norm}) for norm in ("MAX", "L1", "L2")),
    ("Normalizer", -np.abs(ROWS), {"norm": "MAX"}),
    ("Binarizer", ROWS, {"threshold": 0.2}),
    (
        "Imputer",
        np.where(ROWS > 1, np.nan, ROWS),
        {"imputed_value_floats": numbers(4), "replaced_value_float": np.nan},
    ),
    ("Imputer", IDS.astype(np.int64), {"imputed_value_int64s": [9], "outputs": (7,)}),
    ("OneHotEncoder", IDS.astype(np.int64), {"cats_int64s": [4, 1, 2]}),
    (
        "LabelEncoder",
        IDS.astype(np.int64),
        {"keys_int64s": [4, 1], "values_int64s": [7, 9], "outputs": (7,)},
    ),
    ("LabelEncoder", IDS.astype(np.float32), {"keys_floats": [2.0], "values_floats": [0.5]}),
    *(("FeatureVectorizer", ROWS, {"inputdimensions": [width]}) for width in (3, 4, 6)),
    ("LinearRegressor", ROWS, {"coefficients": numbers(8), "intercepts": numbers(2), "targets": 2}),
    ("LinearRegressor", ROWS[0], {"coefficients": numbers(4), "intercepts": [1.0]}),
    ("LinearClassifier", ROWS, linear([3, 5, 8], post_transform="SOFTMAX")),
    ("LinearClassifier", ROWS, linear([0, 1], post_transform="LOGISTIC")),
    ("LinearClassifier", ROWS, linear([3, 5], rows=1)),
    ("SVMRegressor", ROWS, {"coefficients": numbers(4), "rho": [0.5], "kernel_params": [0.0] * 3}),
    *(
        ("SVMRegressor", ROWS, machine(kernel, n_supports=6))
        for kernel in ("LINEAR", "RBF", "POLY", "SIGMOID")
    ),
    ("SVMRegressor", ROWS, machine("RBF", n_supports=6, one_class=1)),
    ("SVMClassifier", ROWS, machine("LINEAR", **classes(2, 4))),
    ("SVMClassifier", ROWS, machine("RBF", **classes(2, 1, 3))),
]


@pytest.mark.parametrize(("op", "x", "attributes"), SCIKIT_LEARN, ids=[c[0] for c in SCIKIT_LEARN])
def test_a_scikit_learn_operator(rewritten, op, x, attributes):
    rewritten(one_node(op, x, domain=ML, **attributes), {"x": x})


@pytest.mark.parametrize("x", [ROWS, ROWS[0]], ids=["rows", "vector"])
def test_picking_features(rewritten, x):
    rewritten(one_node("ArrayFeatureExtractor", x, np.int64([[3], [0]]), domain=ML), {"x": x})


PIPELINE = """(float[n, 4] input) => (int64[n] label, seq(map(int64, float)) scores) {
    scaled = ai.onnx.ml.Scaler<offset=[1.0, 0.0, 2.0, 0.0], scale=[0.5, 1.0, 2.0, 1.0]>(input)
    label, raw = ai.onnx.ml.LinearClassifier<classlabels_ints=[2, 7], intercepts=[-3.0, 3.0],
        coefficients=[0.5, -1.0, -1.0, 0.25, -0.5, 1.0, 1.0, -0.25],
        post_transform="SOFTMAX">(scaled)
    scores = ai.onnx.ml.ZipMap<classlabels_int64s=[2, 7]>(raw)
}"""


def test_a_map_of_scores_becomes_their_tensor(rewritten):
    labels, maps = run(path := parsed(PIPELINE, opset=9), ROWS)
    rewritten(path, {"input": ROWS}, [labels, [[row[2], row[7]] for row in maps]])


def test_the_layer_that_a_rewrite_makes_is_calibrated_and_quantised():
    made = make(parsed(PIPELINE, opset=9), normal(64, 4), quantize={"search": False})
    assert (made.measurement.int8_share, "scaled" in made.graph.ranges) == (1, True)


@pytest.mark.parametrize(
    ("op", "attributes", "advice"),
    [
        ("TreeEnsembleRegressor", {"n_targets": 1}, "no decision trees"),
        (
            "LabelEncoder",
            {"keys_floats": [1.0], "values_strings": ["a"], "outputs": (8,)},
            "strings",
        ),
        (
            "SVMClassifier",
            machine("RBF", prob_a=[1.0], prob_b=[1.0], **classes(2, 4)),
            "probability=",
        ),
    ],
)
def test_what_has_no_equal_form_is_refused_once_with_the_way_out(op, attributes, advice):
    (obstacle,) = model_obstacles(one_node(op, ROWS, domain=ML, **attributes), "m.onnx")
    assert op in str(obstacle.error)
    assert advice in str(obstacle.error)


VECTOR, MASK = normal(8, seed=3), np.int32(IDS > 0)
HEADS = (normal(8, 24, seed=4), normal(24, seed=5))
FUSED = [
    ("Gelu", STEPS, (), {}),
    ("BiasGelu", STEPS, (VECTOR,), {}),
    ("FastGelu", STEPS, (VECTOR,), {}),
    ("QuickGelu", STEPS, (), {}),
    ("FusedMatMul", STEPS, (normal(3, 8),), {"transB": 1, "alpha": 0.5}),
    ("FusedGemm", ROWS, (normal(4, 3),), {"activation": "LeakyRelu", "activation_alpha": 0.2}),
    (
        "FusedConv",
        PICTURE,
        (normal(4, 3, 1, 1),),
        {"activation": "Clip", "activation_params": [0.0, 1.0]},
    ),
    (
        "SkipLayerNormalization",
        STEPS,
        (-STEPS[::-1], VECTOR, VECTOR, VECTOR),
        {"outputs": (1, 0, 0, 1)},
    ),
    ("SkipSimplifiedLayerNormalization", STEPS, (STEPS[::-1], VECTOR), {"epsilon": 1e-5}),
    ("Attention", STEPS, (*HEADS, MASK), {"num_heads": 2}),
    ("Attention", STEPS, (*HEADS, np.int32([3, 5])), {"num_heads": 2, "unidirectional": 1}),
    (
        "EmbedLayerNormalization",
        IDS,
        (MASK, normal(5, 8), normal(9, 8, seed=2), normal(2, 8), VECTOR, VECTOR, MASK),
        {"outputs": (1, 6)},
    ),
]


@pytest.mark.parametrize(("op", "x", "constants", "attributes"), FUSED, ids=[c[0] for c in FUSED])
def test_one_of_onnxruntime_s_fused_operators(rewritten, op, x, constants, attributes):
    rewritten(one_node(op, x, *constants, domain=MICROSOFT, **attributes), {"x": x})


def test_a_domain_that_the_model_does_not_import(rewritten):
    net = Net()
    y = net.op("QuickGelu", net.input("x", [16, 4]), domain=MICROSOFT, alpha=1.0)
    model = net.output(y, "y", [16, 4]).save("model.onnx")
    rewritten(model, {"x": ROWS}, [ROWS / (1 + np.exp(-ROWS))])


def test_a_fused_operator_with_no_short_form_is_refused():
    (obstacle,) = model_obstacles(
        one_node("GroupQueryAttention", STEPS, domain=MICROSOFT), "m.onnx"
    )
    assert "com.microsoft::GroupQueryAttention (1 node). They are onnxruntime's" in str(
        obstacle.error
    )


def normalised(*shape):
    gain, shift, mean, variance = np.abs(normal(4, *shape, seed=3))
    along = [
        each.reshape(*shape, *[1] * (3 - len(shape))) for each in (gain, shift, mean, variance)
    ]
    wanted = (PICTURE - along[2]) / np.sqrt(along[3] + 1e-5) * along[0] + along[1]
    return (gain, shift, mean, variance), wanted


THREE = np.float32([1, 2, 3])
OLD = [
    (7, "BatchNormalization", {"spatial": 0}, *normalised(3)),
    (8, "BatchNormalization", {"spatial": 0}, *normalised(3, 4, 4)),
    (1, "BatchNormalization", {"is_test": 1, "consumed_inputs": [0, 0, 0, 1, 1]}, *normalised(3)),
    (6, "Add", {"broadcast": 1, "axis": 1}, [THREE], PICTURE + THREE[:, None, None]),
    (1, "Mul", {"broadcast": 1}, [ROWS[0]], PICTURE * ROWS[0]),
    (6, "PRelu", {}, [THREE], np.where(PICTURE > 0, PICTURE, PICTURE * THREE[:, None, None])),
    (1, "Reshape", {"shape": [2, -1]}, [], PICTURE.reshape(2, -1)),
    (1, "Concat", {}, [PICTURE], np.concatenate([PICTURE] * 2, 1)),
    (1, "Cast", {"to": "FLOAT"}, [], PICTURE),
    (1, "Pad", {"paddings": [0, 0, 1, 1] * 2}, [], np.pad(PICTURE, [(0, 0)] * 2 + [(1, 1)] * 2)),
    (1, "Tile", {}, [np.int64(2), np.int64(1)], np.tile(PICTURE, (1, 2, 1, 1))),
    (1, "Upsample", {"height_scale": 2.0, "width_scale": 1.0}, [], PICTURE.repeat(2, 2)),
    (7, "Upsample", {"scales": [1.0, 1.0, 2.0, 1.0]}, [], PICTURE.repeat(2, 2)),
    (6, "Dropout", {"is_test": 1}, [], PICTURE),
    (5, "Clip", {"min": 0.0, "max": 1.0}, [], PICTURE.clip(0, 1)),
    (
        5,
        "ImageScaler",
        {"scale": 2.0, "bias": [1.0, 2.0, 3.0]},
        [],
        2 * PICTURE + THREE[:, None, None],
    ),
    (7, "Affine", {"alpha": 2.0, "beta": 1.0}, [], None),
    (7, "Crop", {"border": [1, 0, 0, 2]}, [], None),
    (7, "Crop", {"border": [1, 0, 0, 0], "scale": [3, 2]}, [], None),
    (7, "Scale", {"scale": 3.0}, [], None),
    (7, "ScaledTanh", {"alpha": 2.0, "beta": 0.5}, [], None),
    (7, "ParametricSoftplus", {"alpha": 2.0, "beta": 0.5}, [], None),
    (7, "ThresholdedRelu", {"alpha": 0.5}, [], None),
    (7, "MeanVarianceNormalization", {"across_channels": 1, "normalize_variance": 1}, [], None),
    (9, "DynamicSlice", {}, np.int64([[1], [3], [2]]), None),
    (11, "LayerNormalization", {}, ROWS[:2], None),
    (11, "SimplifiedLayerNormalization", {}, ROWS[:1], None),
    (onnx.defs.onnx_opset_version(), "Relu", {}, [], PICTURE.clip(0)),
]


@pytest.mark.parametrize(
    ("opset", "op", "attributes", "constants", "wanted"), OLD, ids=[f"{c[1]}-{c[0]}" for c in OLD]
)
def test_an_opset_that_others_refuse(rewritten, opset, op, attributes, constants, wanted):
    model = one_node(op, PICTURE, *constants, opset=opset, **attributes)
    rewritten(model, {"x": PICTURE}, None if wanted is None else [wanted])


def test_a_model_that_onnxruntime_cannot_run_is_calibrated_and_measured():
    net = Net(opset=7)
    x = net.op(
        "BatchNormalization", net.input("input", ["n", 3, 4, 4]), *normalised(3)[0], spatial=0
    )
    model = net.output(net.conv(x, 3, 8), "y", ["n", 8, 4, 4]).save("model.onnx")
    made = make(model, normal(16, 3, 4, 4), inputs={"input": {"kind": "numbers"}})
    assert made.measurement.int8_share == 1


GRAPHS = {
    "bytes moved": (
        BYTES,
        """(uint8[1,4,4,3] x) => (float[1,3,2,4] y)
            <int64[3] bgr = {2,1,0}, int64[2] sizes = {2,2}> {
            a = Transpose<perm=[0,3,1,2]>(x)  b = Gather<axis=1>(a, bgr)
            c, d = Split<axis=2>(b, sizes)  y = Cast<to=1>(d) }""",
    ),
    "bytes wrap around": (
        BYTES,
        """(uint8[1,4,4,3] x) => (uint8[1,4,4,3] y, float[1,4,4,3] z) <uint8 c = {200}> {
            a = Add(x, c)  b = Mul(a, x)  y = Sub(b, c)  z = Cast<to=1>(y) }""",
    ),
    "bytes resized": (
        BYTES,
        """(uint8[1,4,4,3] x) => (float[1,4,8,6] y) <float[4] s = {1,1,2,2}> {
            a = Resize<mode="nearest">(x, , s)  y = Cast<to=1>(a) }""",
    ),
    "short integers": (
        IDS * 20000,
        """(int32[2,5] x) => (float[5,2] y) {
            a = Cast<to=5>(x)  b = Transpose(a)  y = Cast<to=1>(b) }""",
    ),
    "doubles": (
        ROWS.astype(np.float64),
        "(double[16,4] x) => (double[16,1] y) <double[4,1] w = {1,2,3,4}> { y = MatMul(x, w) }",
    ),
    "unbind and stack": (
        STEPS,
        """(float[2,5,8] x) => (float[2,8,3] y) <int64 i = {1}, int64 j = {-1}> {
            s = SplitToSequence<axis=1, keepdims=0>(x)  a = SequenceAt(s, i)  b = SequenceAt(s, j)
            t = SequenceConstruct(a, b)  c = Relu(a)  u = SequenceInsert(t, c, i)
            y = ConcatFromSequence<axis=2, new_axis=1>(u) }""",
    ),
    "chunks of an open axis": (
        STEPS,
        """(float[2,n,8] x) => (float[2,m,8] y) <int64 two = {2}> {
            s = SplitToSequence<axis=1>(x, two)  y = SequenceAt(s, two) }""",
    ),
    "a squeeze in a branch": (
        STEPS[:, :1],
        """(float[n,1,8] x) => (float[n,8] y) <int64[1] one = {1}> {
            s = Shape(x)  n = Gather(s, one)  c = Equal(n, one)
            y = If<then_branch = a () => (float[n,8] p) { p = Squeeze(x, one) },
                   else_branch = b () => (float[n,1,8] q) { q = Identity(x) }>(c) }""",
    ),
    "any": (
        ROWS,
        """(float[16,4] x) => (bool[16,1] y) <float c = {1}, int64[1] axes = {1}> {
            a = Greater(x, c)  y = ReduceMax(a, axes) }""",
    ),
    **{
        f"a grid, align_corners={corners}": (
            normal(2, 2, 3),
            f"""(float[2,2,3] x) => (float[2,3,5,2] y) <int64[4] size = {{2,1,3,5}}> {{
                y = AffineGrid<align_corners={corners}>(x, size) }}""",
        )
        for corners in (0, 1)
    },
    "attention": (
        normal(2, 2, 5, 8),
        "(float[2,2,n,8] x) => (float[2,2,n,8] y) { y = Attention<is_causal=1>(x, x, x) }",
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_standard_graph_that_tensorrt_refuses(rewritten, name):
    x, text = GRAPHS[name]
    rewritten(parsed(text, opset=23), {"x": x})


def test_axes_with_a_placeholder_for_a_name_are_not_tied(rewritten):
    net = Net()
    model = net.output(net.op("Relu", net.input("x", [-1, "?", "?"])), "y", None).save("m.onnx")
    rewritten(model, {"x": STEPS}, [STEPS.clip(0)])


def test_a_recurrent_layer_with_its_batch_first(rewritten):
    weights = normal(1, 12, 8), normal(1, 12, 4)
    turned = STEPS.transpose(1, 0, 2)
    steps, last = run(
        one_node("GRU", turned, *weights, hidden_size=4, outputs=(1, 1)), {"x": turned}
    )
    model = one_node("GRU", STEPS, *weights, hidden_size=4, layout=1, outputs=(1, 1))
    rewritten(model, {"x": STEPS}, [steps.transpose(2, 0, 1, 3), last.transpose(1, 0, 2)])


@pytest.mark.parametrize("lengths", [(), ("", np.int32([1, 2, 2, 1, 2]))], ids=["whole", "packed"])
def test_an_lstm_whose_sequence_output_is_unused(rewritten, lengths):
    weights = normal(1, 16, 8), normal(1, 16, 4)
    model = one_node("LSTM", STEPS, *weights, *lengths, hidden_size=4, outputs=(0, 1))
    rewritten(model, {"x": STEPS})


def test_an_unused_output_does_not_stop_the_measuring():
    net = Net()
    x = net.op("Transpose", net.input("input", ["n", 5, 8]), perm=[1, 0, 2])
    net.op("LSTM", x, normal(1, 16, 8), normal(1, 16, 4), hidden_size=4)
    net.nodes[-1].output.append("last")
    y = net.gemm(net.op("Squeeze", "last", np.int64([0])), 4, 3)
    made = make(net.output(y, "y", ["n", 3]).save("model.onnx"), normal(16, 5, 8), "fp16")
    assert (made.measurement.passed, made.measurement.fp16_share) == (True, 1)
