"""The real TensorRT-RTX, which builds with no GPU."""

import pytest

from tests.support.models import INT64, Net, tabular
from trtguard.core.errors import BuildError, UsageError
from trtguard.core.signature import ShapeRange
from trtguard.engine.backends.building import choose_toolkit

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
