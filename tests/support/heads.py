"""Tiny graphs with each kind of output. Each builder gives a model's path and samples for it."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from tests.support.cleared import cleared
from tests.support.data import any_ids, samples_in
from tests.support.graphs import normal
from tests.support.models import FLOAT, INT64, Net
from tests.support.mutation import opened
from trtguard.core.config import Config
from trtguard.core.evidence import Measurement
from trtguard.engine.accuracy.reference import SampleSource
from trtguard.engine.fp16.search import mark_fp32
from trtguard.engine.passes.fp16_conversion import ToFp16
from trtguard.model.signature import read_signature

WIDTH, ROWS, CLASSES = 16, 64, 20
HEADS = {}


def head(build):
    HEADS[build.__name__] = build
    return build


def ints(*values):
    return np.array(values, np.int64)


def several(net, op, count, *inputs, **attributes):
    """Add a node with several outputs, and return their names."""
    first = net.op(op, *inputs, **attributes)
    net.nodes[-1].output.extend(f"{first}{number}" for number in range(1, count))
    return list(net.nodes[-1].output)


def body(rows=ROWS, batch="batch"):
    """A net, and features [batch, rows, WIDTH] for its anchors, queries or tokens."""
    net = Net()
    x = net.input("input", [batch, rows, WIDTH])
    return net, net.op("Tanh", net.linear(x, WIDTH, WIDTH, "body"))


def done(net, rows=ROWS, **outputs):
    """Save a net whose outputs are each a name, or a name and a type. They declare no shape."""
    for name, value in outputs.items():
        value, kind = value if isinstance(value, tuple) else (value, FLOAT)
        net.output(net.op("Identity", value, name=f"to_{name}"), name, None, kind)
    return net.save("model.onnx"), normal(8, rows, WIDTH)


def logits(net, x, count, bias=-7.0, name="classes"):
    scaled = net.op("Mul", net.linear(x, WIDTH, count, name), np.float32(4))
    return net.op("Add", scaled, np.float32(bias))


def places(rows):
    return np.random.default_rng(3).uniform(100, 540, (rows, 2)).astype(np.float32)


def boxes(net, x, rows=ROWS, *, corners=False, name="boxes"):
    """Boxes around fixed anchors in a picture of 640 pixels, as YOLO decodes them."""
    reach = net.op("Sigmoid", net.op("Mul", net.linear(x, WIDTH, 4, name), np.float32(4)))
    before, after = several(net, "Split", 2, net.op("Mul", reach, np.float32(60)), axis=-1)
    low, high = net.op("Sub", places(rows), before), net.op("Add", places(rows), after)
    if corners:
        return net.op("Concat", low, high, axis=-1)
    centre = net.op("Mul", net.op("Add", low, high), np.float32(0.5))
    return net.op("Identity", net.op("Concat", centre, net.op("Sub", high, low), axis=-1))


def scores(net, x, count=CLASSES, bias=-7.0, name="classes"):
    return net.op("Sigmoid", logits(net, x, count, bias, name))


def channels_first(net, *parts):
    return net.op("Concat", *(net.op("Transpose", p, perm=[0, 2, 1]) for p in parts), axis=1)


def gathered(net, data, rows, width):
    index = net.op("Tile", net.op("Unsqueeze", rows, ints(2)), ints(1, 1, width))
    return net.op("GatherElements", data, index, axis=1)


def best(net, found, located, count=10):
    """DETR's post-processing: the labels, boxes and scores of the best pairs of row and class."""
    values, index = several(net, "TopK", 2, net.op("Flatten", found), ints(count))
    rows = net.op("Div", index, ints(CLASSES))
    return net.op("Mod", index, ints(CLASSES)), gathered(net, located, rows, 4), values


def column(net, value):
    return net.op("Unsqueeze", net.op("Cast", value, to=FLOAT), ints(-1))


@head
def yolov8(bias=-7.0):
    net, x = body()
    return done(net, output=channels_first(net, boxes(net, x), scores(net, x, bias=bias)))


@head
def yolov8_that_finds_nothing():
    return yolov8(bias=-13.0)


@head
def yolov8_with_mask_coefficients_and_keypoints():
    net, x = body()
    offsets = net.op("Mul", net.linear(x, WIDTH, 10, "keypoints"), np.float32(30))
    points = net.op("Add", offsets, np.tile(places(ROWS), 5))
    extra = net.linear(x, WIDTH, 3, "coefficients")
    return done(net, output=channels_first(net, boxes(net, x), scores(net, x), extra, points))


@head
def yolov8_with_a_small_level():
    net, x = body(rows=336)
    levels = several(net, "Split", 3, x, ints(256, 64, 16), axis=1)
    found = [scores(net, level, name=f"classes{n}") for n, level in enumerate(levels)]
    joined = net.op("Concat", *found, axis=1)
    return done(net, 336, output=channels_first(net, boxes(net, x, 336), joined))


@head
def yolov5():
    net, x = body()
    parts = boxes(net, x), scores(net, x, 1, -3, "objectness"), scores(net, x, bias=-3)
    return done(net, output=net.op("Concat", *parts, axis=-1))


@head
def end_to_end():
    net, x = body()
    labels, located, values = best(net, scores(net, x), boxes(net, x, corners=True))
    parts = located, column(net, values), column(net, labels)
    return done(net, output=net.op("Concat", *parts, axis=-1))


@head
def separate_outputs(bias=-7.0):
    net, x = body()
    labels, located, values = best(net, scores(net, x, bias=bias), boxes(net, x, corners=True))
    return done(net, labels=(labels, INT64), boxes=located, scores=values)


def suppressed(net, located, found):
    """The rows [box, score, class] that NMS keeps, for one picture."""
    by_class = net.op("Transpose", found, perm=[0, 2, 1])
    limits = ints(20), np.float32([0.5]), np.float32([0.25])
    kept = net.op("NonMaxSuppression", located, by_class, *limits)
    parts = (
        net.op("GatherND", located, net.op("Gather", kept, ints(0, 2), axis=1)),
        column(net, net.op("GatherND", by_class, kept)),
        net.op("Cast", net.op("Gather", kept, ints(1), axis=1), to=FLOAT),
    )
    return net.op("Concat", *parts, axis=-1)


@head
def nms(bias=-7.0):
    net, x = body(batch=1)
    return done(net, output=suppressed(net, boxes(net, x, corners=True), scores(net, x, bias=bias)))


@head
def nms_in_a_branch():
    net, x = body(batch=1)
    located, found = boxes(net, x, corners=True), scores(net, x)
    then = net.subgraph(lambda: suppressed(net, located, found))
    otherwise = net.subgraph(lambda: net.op("Identity", np.zeros((0, 6), np.float32), name="none"))
    highest = net.op("ReduceMax", found, keepdims=0, name="highest")
    some = net.op("Greater", highest, np.float32(0.25), name="some")
    return done(net, output=net.op("If", some, then_branch=then, else_branch=otherwise, name="if"))


@head
def thresholded():
    net, x = body(batch=1)
    found = net.op("ReduceMax", scores(net, x), axes=[2], keepdims=0)
    rows = net.op("Transpose", net.op("NonZero", net.op("Greater", found, np.float32(0.3))))
    located = net.op("GatherND", boxes(net, x, corners=True), rows)
    return done(net, boxes=located, scores=net.op("GatherND", found, rows))


@head
def ssd_that_finds_nothing():
    """Boxes that stay near their anchors, and a softmax whose first class is the background."""
    net, x = body()
    anchors = np.concatenate([places(ROWS) - 30, places(ROWS) + 30], 1)
    shifts = net.op("Mul", net.linear(x, WIDTH, 4, "boxes"), np.float32(10))
    found = net.op("Add", net.linear(x, WIDTH, 3, "classes"), np.float32([9, 0, 0]))
    return done(net, scores=net.op("Softmax", found), boxes=net.op("Add", shifts, anchors))


def unit_boxes(net, x):
    return net.op("Sigmoid", net.op("Mul", net.linear(x, WIDTH, 4, "boxes"), np.float32(2)))


@head
def detr():
    net, x = body()
    no_object = np.float32([0] * CLASSES + [5])
    found = net.op("Add", logits(net, x, CLASSES + 1, bias=0), no_object)
    return done(net, logits=found, pred_boxes=unit_boxes(net, x))


@head
def detr_with_sigmoid():
    net, x = body()
    return done(net, logits=logits(net, x, CLASSES), pred_boxes=unit_boxes(net, x))


def decoded_queries(net, x):
    proposed = net.op("ReduceMax", logits(net, x, CLASSES, name="proposals"), axes=[2], keepdims=0)
    queries = gathered(net, x, several(net, "TopK", 2, proposed, ints(24))[1], WIDTH)
    y = net.op("Tanh", net.linear(queries, WIDTH, WIDTH, "decoder"))
    return unit_boxes(net, y), scores(net, y, bias=-5)


@head
def queries_picked_mid_model():
    net, x = body()
    return done(net, output=net.op("Concat", *decoded_queries(net, x), axis=-1))


@head
def queries_picked_twice():
    net, x = body()
    located, found = decoded_queries(net, x)
    labels, located, values = best(net, found, located)
    return done(net, labels=(labels, INT64), boxes=located, scores=values)


@head
def heat_map_peaks():
    """The row and the column of the best of 16,384 cells, as floats."""
    net, x = body(rows=128)
    values, index = several(net, "TopK", 2, net.op("Flatten", logits(net, x, 128)), ints(10))
    place = net.op("Cast", index, to=FLOAT)
    row = net.op("Floor", net.op("Div", place, np.float32(128)))
    across = net.op("Sub", place, net.op("Mul", row, np.float32(128)))
    parts = (column(net, part) for part in (place, row, across, values))
    return done(net, 128, peaks=net.op("Concat", *parts, axis=-1))


@head
def language_model():
    net, x = body(rows=12)
    return done(net, 12, logits=logits(net, x, 300, bias=-100))


@head
def time_major_ctc():
    net, x = body()
    blank = np.float32([6] + [0] * 11)
    found = net.op("LogSoftmax", net.op("Add", logits(net, x, 12, bias=0), blank))
    return done(net, output=net.op("Transpose", found, perm=[1, 0, 2]))


@head
def greedy_tokens():
    net, x = body()
    return done(net, ids=(net.op("ArgMax", logits(net, x, 30), axis=2, keepdims=0), INT64))


@head
def classes_beside_a_small_part():
    net, x = body(rows=1)
    flat = net.op("Flatten", x)
    parts = net.gemm(flat, WIDTH, 200, "large"), net.gemm(flat, WIDTH, 2, "small")
    return done(net, 1, output=net.op("Concat", *parts, axis=1))


def segmenter(finish, classes=4, sizes=(16, 16), kind=FLOAT):
    net, kernel = Net(), [1] * len(sizes)
    x = net.input("input", ["batch", 6, *sizes])
    x = net.op("Tanh", net.op("Conv", x, net.normal(8, 6, *kernel, scale=0.5), name="body"))
    y = net.op("Conv", x, net.normal(classes, 8, *kernel), name="head")
    net.output(net.op("Identity", finish(net, y)), "y", None, kind)
    return net.save("model.onnx"), normal(8, 6, *sizes)


@head
def segmentation_logits():
    return segmenter(lambda _, y: y)


@head
def segmentation_with_channels_last():
    return segmenter(
        lambda net, y: net.op("Softmax", net.op("Transpose", y, perm=[0, 2, 3, 1])), 20
    )


@head
def segmentation_that_ends_in_a_residual_unit():
    return segmenter(lambda net, y: net.op("Add", net.conv(net.op("Relu", y), 4, 4), y))


@head
def segmentation_in_3d():
    return segmenter(lambda net, y: net.op("Sigmoid", y), 1, (3, 8, 8))


@head
def label_map():
    return segmenter(lambda net, y: net.op("ArgMax", y, axis=1, keepdims=0), kind=INT64)


@head
def binary_mask():
    def finish(net, y):
        return net.op("Cast", net.op("Greater", y, np.float32(0)), to=TensorProto.UINT8)

    return segmenter(finish, 1, kind=TensorProto.UINT8)


def with_plugin():
    """Boxes and scores that TensorRT's own NMS plug-in turns into the outputs."""
    net, x = body()
    results = several(net, "EfficientNMS_TRT", 4, boxes(net, x, corners=True), scores(net, x))
    net.nodes[-1].domain = "TRT"
    kinds = TensorProto.INT32, FLOAT, FLOAT, TensorProto.INT32
    for result, name, kind in zip(results, ("count", "box", "score", "label"), kinds, strict=True):
        net.output(result, name, None, kind)
    model = net.proto()
    model.opset_import.append(helper.make_opsetid("TRT", 1))
    onnx.save(model, "model.onnx")
    return "model.onnx", normal(8, ROWS, WIDTH)


@contextmanager
def prepared(path, data, metric=None, **settings):
    """A model and its samples, through the real gate."""
    config, path = Config.model_validate(settings), Path(path)
    np.savez("data.npz", **data if isinstance(data, dict) else {"input": data})
    roles = {"metric": metric} if metric else {}
    if isinstance(data, dict) and "input_ids" in data:
        roles["tokenizer"] = any_ids()
    files = cleared(model=path, calibration="data.npz", **roles)
    with opened(files, config) as model:
        yield model, samples_in(files, read_signature(path, path.name), config)


def in_fp16(model):
    return ToFp16()(mark_fp32(model.model, ())).model


def measured(model, samples, graph=None, *, change=None, precision="fp16", is_engine=False):
    """The measurement of a graph, by default FP32's, after `change` has altered its results."""

    def changed(feeds):
        results = run(feeds)
        return results | change(results) if change else results

    with (
        model.reference(SampleSource.of(samples), None) as reference,
        model.simulated(graph or model.model) as run,
    ):
        score = reference.score(changed, None, is_engine=is_engine)
    metrics = score.metrics(getattr(Config().accuracy, precision))
    return Measurement(
        precision=precision,
        measured="graph",
        metrics=metrics,
        not_checked=score.not_checked(metrics),
    )
