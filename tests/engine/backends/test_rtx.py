"""The real TensorRT-RTX, which builds with no GPU."""

import ml_dtypes
import numpy as np
import pytest

from tests.support.models import INT64, Net, tabular
from trtguard.core.errors import BuildError, UsageError
from trtguard.core.signature import ShapeRange
from trtguard.engine.backends.building import choose_toolkit, shared_tensorrt

BATCHES = {"input": ShapeRange((1, 4), (2, 4), (8, 4))}


def test_a_real_plan_is_built_for_the_targets_asked_for(plan):
    engine = plan(tabular(), profiles=[BATCHES], backend="rtx", gpus=["8.9", "sm86"], workspace=64)
    assert engine.path.read_bytes().startswith(b"vtrt")
    assert (engine.record.runtime, engine.record.gpus) == ("tensorrt-rtx", ("sm86", "sm89"))
    assert any("tensorrt_rtx" in library.name for library in engine.record.libraries)


def test_a_target_that_it_lacks_is_named_with_those_that_it_has():
    with pytest.raises(UsageError, match=r"no target sm90; it has .*sm86"):
        choose_toolkit("rtx", ("sm90",))


def test_a_missing_library_names_its_extra():
    with pytest.raises(UsageError, match='"trt10" extra'):
        choose_toolkit("trt10", ())


def test_tensorrt_s_own_reason_reaches_the_user(plan):
    wrong = {"input": ShapeRange((1, 5), (1, 5), (1, 5))}
    with pytest.raises(BuildError, match=r"could not build model\.engine: .*[Dd]imension"):
        plan(tabular(), profiles=[wrong], backend="rtx")


def test_a_real_plan_takes_a_range_of_values_and_an_empty_cache(plan):
    net = Net()
    new = net.op("Expand", net.input("x", [1]), net.input("size", [1], INT64))
    y = net.op("Concat", net.input("past", ["n"]), new, axis=0)
    engine = plan(
        net.output(y, "y", ["m"]).save("model.onnx"),
        profiles=[{"past": ShapeRange((0,), (2,), (4,))}],
        values={"size": ShapeRange((1,), (2,), (8,))},
        backend="rtx",
    )
    assert engine.path.read_bytes().startswith(b"vtrt")


def with_scales(net, value, kind=np.int8):
    scale = np.float32(0.03), np.zeros((), kind)
    return net.op("DequantizeLinear", net.op("QuantizeLinear", value, *scale), *scale)


def mixed(names, kind=np.int8):
    """A quantised convolution, a float one, and a quantised matrix product."""
    net = Net(opset=19)
    x = with_scales(net, net.input("input", ["batch", 16, 8, 8]), kind)
    x = net.op("Conv", x, with_scales(net, net.normal(16, 16, 1, 1), kind))
    x = net.op("Flatten", net.conv(net.op("Relu", x), 16, 16))
    x = net.op("MatMul", with_scales(net, x, kind), with_scales(net, net.normal(1024, 16), kind))
    layers = [node for node in net.nodes if node.op_type in ("Conv", "MatMul")]
    for node, name in zip(layers, names, strict=True):
        node.name = name
    macs = dict(zip(names, (16384, 147456, 16384), strict=True))
    return net.output(x, "y", ["batch", 16]).save("model.onnx"), macs


def pictures(*batches):
    return {"input": ShapeRange(*((batch, 16, 8, 8) for batch in batches))}


def test_the_build_log_gives_each_layer_s_precision_once_for_all_targets_and_profiles(plan):
    model, macs = mixed(["/a.0/Conv", "block[0], 卷积 + x]", 'say "hi"\\'])
    with shared_tensorrt():
        one = plan(model, "int8", macs=macs, profiles=[pictures(1, 4, 8)], gpus=["sm89"])
        both = [pictures(1, 4, 8), pictures(9, 16, 32)]
        several = plan(model, "int8", macs=macs, profiles=both, optimization_level=3)
    account = one.record.account
    assert [layer.precision for layer in account.layers] == ["int8", "fp32", "int8"]
    assert (account.source, account.int8_share) == ("builder-log", pytest.approx(2 / 11, abs=1e-6))
    assert 3 <= account.kernels < 12 and account.activation_bytes > 4 * 4 * 1024
    assert several.record.account == account


def test_an_fp8_graph_is_built_only_for_the_targets_that_have_fp8(plan):
    model, macs = mixed("abc", ml_dtypes.float8_e4m3fn)
    record = plan(model, "fp8", macs=macs, profiles=[pictures(1, 4, 8)]).record
    assert record.gpus == ("sm89", "sm120", "sm121")
    assert [layer.precision for layer in record.account.layers] == ["fp8", "fp32", "fp8"]
    assert record.account.int8_share == 0 < record.account.fp8_share
