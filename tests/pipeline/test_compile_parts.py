"""The shapes, the made-up inputs and the layers' work that a compile derives by itself."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.bundles import build_record
from trtguard.attest.provenance import read_record
from trtguard.core.config.build import BuildSettings
from trtguard.core.errors import UsageError
from trtguard.core.signature import ShapeRange, TensorSpec
from trtguard.pipeline.compiling.layer_work import infer_macs
from trtguard.pipeline.compiling.shapes import choose_shapes
from trtguard.pipeline.compiling.trial import judge, made_up_inputs

V1 = Path(__file__).parents[1] / "fixtures" / "bundle-v1"
TEXT = ShapeRange((1, 1), (8, 64), (32, 128))
LONG = ShapeRange((1, 129), (1, 256), (2, 512))
RECORD = build_record(
    inputs=(
        TensorSpec("ids", "int64", ("batch", "tokens")),
        TensorSpec("mask", "bool", ("batch", "tokens")),
        TensorSpec("scale", "float32", (2,)),
        TensorSpec("k", "int64", ()),
    ),
    profile={"ids": TEXT, "mask": TEXT},
    more_profiles=({"ids": LONG, "mask": LONG},),
    shape_values={"k": ShapeRange((1,), (5,), (10,))},
)


def shapes(**settings):
    return choose_shapes(RECORD, BuildSettings(**settings))


def test_with_no_flag_every_profile_is_kept():
    assert RECORD.model_copy(update=shapes()) == RECORD


def test_a_narrower_axis_is_narrowed_in_every_input_that_has_it():
    narrow = ShapeRange((1, 1), (4, 64), (4, 100))
    assert shapes(max_shapes="ids:4x100,scale:2,k:3") == {
        "profile": {"ids": narrow, "mask": narrow},
        "more_profiles": (),
        "shape_values": {"k": ShapeRange((1,), (3,), (3,))},
    }


def test_of_unnamed_axes_only_the_batches_go_together():
    inputs = tuple(TensorSpec(name, "int64", ("?", "None")) for name in ("ids", "mask"))
    record = build_record(inputs=inputs, profile={"ids": TEXT, "mask": TEXT})
    profile = choose_shapes(record, BuildSettings(max_shapes="ids:4x100"))["profile"]
    assert (profile["ids"].max, profile["mask"].max) == ((4, 100), (4, 128))


def test_a_profile_may_lie_within_any_of_the_bundles():
    assert shapes(max_shapes="ids:1x300")["profile"]["mask"].min == (1, 129)
    extra = {"min_shapes": "ids:2x2", "opt_shapes": "ids:3x3", "max_shapes": "ids:4x4"}
    chosen = shapes(extra_profiles=[extra])
    assert chosen["profile"] == RECORD.profile
    assert [each["mask"] for each in chosen["more_profiles"]] == [
        ShapeRange((2, 2), (3, 3), (4, 4))
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_shapes": "ids:33x128"}, "from 1x1 to 32x128. A compile can only narrow"),
        ({"max_shapes": "ids:4"}, "from 1x1 to 32x128"),
        ({"max_shapes": "scale:3"}, "only as 2"),
        ({"max_shapes": "idz:4x4"}, "inputs are ids, mask"),
        ({"min_shapes": "ids:8x8", "max_shapes": "ids:4x8"}, "must be in that order"),
        ({"opt_shapes": "ids:8x8", "max_shapes": "ids:4x8"}, "must be in that order"),
    ],
)
def test_a_shape_that_the_bundle_does_not_take_is_refused(settings, words):
    with pytest.raises(UsageError, match=words):
        shapes(**settings)


def test_made_up_inputs_have_the_tuned_shapes_and_repeat():
    feeds = made_up_inputs(RECORD)
    assert {name: (array.shape, array.dtype.name) for name, array in feeds.items()} == {
        "ids": ((8, 64), "int64"),
        "mask": ((8, 64), "bool"),
        "scale": ((2,), "float32"),
        "k": ((), "int64"),
    }
    assert feeds["mask"].all() and feeds["k"] == 5
    assert np.array_equal(feeds["scale"], made_up_inputs(RECORD)["scale"])


def test_a_trial_reports_the_worst_float_output_and_any_that_is_not_finite():
    wide = {"a": np.ones(4), "b": np.ones(4), "labels": np.arange(4)}
    narrow = {"a": np.ones(4), "b": np.full(4, 1.1), "labels": np.zeros(4, int)}
    assert judge(narrow, ("fp16", wide)).snr_db == 20
    assert judge(narrow | {"a": np.array([np.nan])}, ("fp16", wide)).not_finite == ("a",)
    assert judge(wide, None).compared_with is None


def test_the_inferred_work_gives_the_share_that_the_first_release_measured():
    record = read_record(V1)
    macs, measured = infer_macs(V1 / "net.int8.onnx", record.profile), record.measurement("int8")
    assert macs["first"] == 4 * 32  # For one sample, although the tuned batch is 8.
    in_int8 = sum(work for name, work in macs.items() if name not in measured.kept_fp16)
    assert in_int8 / sum(macs.values()) == pytest.approx(measured.int8_share, abs=1e-6)


def test_no_work_is_inferred_unless_every_size_is_known():
    assert onnx.load(V1 / "net.int8.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_param
    assert infer_macs(V1 / "net.int8.onnx", {}) == {}
