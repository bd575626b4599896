import numpy as np
import pytest

from tests.support.data import TEXT, inputs_of, settings, signature
from tests.support.models import INT64, Net
from tests.support.stateful import as_built
from trtguard.core import progress
from trtguard.core.errors import UsageError
from trtguard.core.signature import ShapeRange
from trtguard.model.profile import choose_profile
from trtguard.model.sizes import BATCH

SEGMENTER = signature(x=("N", 1, "H", "W"))
SEEN = {"x": ShapeRange((1, 1, 16, 16), (1, 1, 24, 32), (1, 1, 32, 32))}
SENTENCES = dict.fromkeys(TEXT, ShapeRange((1, 5), (1, 20), (1, 90)))


def chosen(model, seen, runs=None, widen=False, **flags):
    return choose_profile(inputs_of(model, settings(build=flags)), seen, runs, widen=widen)


def test_the_profile_is_proposed_from_the_data_and_stated(capsys):
    progress.enable()
    profile = chosen(SEGMENTER, SEEN)
    profile.announce()
    assert profile.shapes == {"x": ShapeRange((1, 1, 16, 16), (8, 1, 24, 32), (32, 1, 32, 32))}
    assert "1x1x16x16 to 32x1x32x32" in capsys.readouterr().err


def test_a_fixed_model_has_no_profile():
    assert chosen(signature(x=(1, 4)), {}).shapes == {}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"max_shapes": "x:4x1x20x64"}, [(1, 1, 16, 16), (4, 1, 20, 32), (4, 1, 20, 64)]),
        ({"opt_shapes": "x:64x1x8x99"}, [(1, 1, 8, 16), (64, 1, 8, 99), (64, 1, 32, 99)]),
        ({"min_shapes": "x:16x1x40x8"}, [(16, 1, 40, 8), (16, 1, 40, 32), (32, 1, 40, 32)]),
    ],
)
def test_the_other_bounds_make_room_for_a_flag(flags, expected):
    assert chosen(SEGMENTER, SEEN, **flags).shapes["x"] == ShapeRange(*expected)


def test_a_flag_for_one_input_reaches_those_that_share_its_axes():
    profile = chosen(signature(**TEXT), SENTENCES, max_shapes="input_ids:4x256").shapes
    assert profile == dict.fromkeys(TEXT, ShapeRange((1, 1), (4, 20), (4, 256)))


@pytest.mark.parametrize(
    ("flags", "seen", "message"),
    [
        ({"opt_shapes": "x:1x1x0x8"}, SEEN, "empty"),
        ({"min_shapes": "x:4x1x8x8", "max_shapes": "x:2x1x8x8"}, SEEN, "must not shrink"),
        ({"opt_shapes": "x:1x3x8x8"}, SEEN, "does not fit"),
        ({"opt_shapes": "y:1x1x8x8"}, SEEN, 'the model has "x"'),
    ],
)
def test_shapes_that_cannot_hold_are_refused(flags, seen, message):
    with pytest.raises(UsageError, match=message):
        chosen(SEGMENTER, seen, **flags)


def anything(sizes):
    return True


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("height", "height/8", 12),
        ("height", "floor(height/8) + 1", 13),
        ("height", "(height - 1)//8 + 1", 12),
        ("height", "ceiling(height/7)", 14),
        ("32*s0", "8*s0", 24),
        ("s77", "2*s77 - 1", 191),
        ("time", "time", 96),
    ],
)
def test_a_flag_reaches_an_axis_of_a_related_name(first, second, expected):
    model = signature(a=("batch", first, 5), b=("batch", second, 7))
    assert chosen(model, {}, max_shapes="a:2x96x5").shapes["b"].max == (2, expected, 7)


@pytest.mark.parametrize("name", ["?", "None", "axis-1"])
def test_axes_that_only_look_related_are_not(name):
    model = signature(a=("batch", name, 5), b=("batch", name.replace("1", "2"), 7))
    shapes = chosen(model, {}, max_shapes="a:2x96x5,b:2x40x7").shapes
    assert (shapes["a"].max, shapes["b"].max) == ((2, 96, 5), (2, 40, 7))


def test_flags_that_contradict_a_shared_axis_are_refused():
    with pytest.raises(UsageError, match=r'4x9 for "attention_mask".* make that 4x8'):
        chosen(signature(**TEXT), {}, opt_shapes="input_ids:4x8,attention_mask:4x9")


def test_two_batches_of_different_names_keep_their_own_flags():
    model = signature(a=("text_batch", 4), b=("image_batch", 4))
    shapes = chosen(model, {}, max_shapes="a:64x4,b:16x4").shapes
    assert (shapes["a"].max, shapes["b"].max) == ((64, 4), (16, 4))


def test_opt_shapes_alone_gives_a_line_of_text_a_range_of_widths():
    model, seen = signature(x=("N", 3, 48, "W")), {"x": ShapeRange(*[(1, 3, 48, 320)] * 3)}
    span = chosen(model, seen, anything, opt_shapes="x:4x3x48x320").shapes["x"]
    assert span == ShapeRange((1, 3, 48, 192), (4, 3, 48, 320), (32, 3, 48, 640))


def test_real_data_of_one_size_fixes_the_axis_with_a_warning():
    model, seen = signature(x=("N", 3, 48, "W")), {"x": ShapeRange(*[(1, 3, 48, 320)] * 3)}
    profile = chosen(model, seen, anything)
    assert profile.shapes["x"].min[1:] == profile.shapes["x"].max[1:] == (3, 48, 320)
    assert "warning: axis 3 of x" in profile.notices[-1]


def test_large_pictures_get_no_larger():
    seen = {"x": ShapeRange(*[(1, 1, 1024, 1024)] * 3)}
    span = chosen(SEGMENTER, seen, anything, widen=True).shapes["x"]
    assert (span.min[2:], span.max[2:]) == ((512, 512), (1024, 1024))


def test_narrower_profiles_give_up_the_guessed_sizes_and_then_the_batch():
    seen = {"x": ShapeRange(*[(1, 1, 64, 64)] * 3)}
    profile, largest = chosen(SEGMENTER, seen, anything, widen=True), []
    while profile:
        largest.append(profile.shapes["x"].max)
        profile = profile.narrower
    assert largest == [(32, 1, 128, 128), (32, 1, 64, 64), (1, 1, 64, 64)]
    flags = dict.fromkeys(("min_shapes", "max_shapes"), "x:2x1x8x8")
    assert not chosen(SEGMENTER, seen, anything, widen=True, **flags).narrower


def test_a_state_of_three_layers_is_no_picture():
    net = Net()
    x, first = net.input("x", [10, "a", 16]), net.input("hidden", [3, "b", 32])
    layer = net.op("Slice", first, np.array([0]), np.array([1]))
    y = net.op(
        "GRU", x, net.normal(1, 96, 16), net.normal(1, 96, 32), "", "", layer, hidden_size=32
    )
    profile = as_built(net.output(y, "y", None).save("model.onnx")).profile
    assert profile.shapes["hidden"].max == (3, 32, 32)


def test_a_text_and_a_picture_that_are_both_limited_get_their_sizes():
    net = Net()
    ids, x = net.input("input_ids", ["b", "tokens"], INT64), net.input("x", ["b", 3, "h", "w"])
    places = net.op(
        "Slice", net.normal(1, 77), np.array([0]), net.op("Shape", ids, start=1), np.array([1])
    )
    net.output(net.op("Add", net.op("Cast", ids, to=1), places), "text", None)
    net.output(net.gemm(net.op("Flatten", x), 3 * 32 * 32, 2), "picture", None)
    given = {"input_ids": {"random_ids": True}, "x": {"preprocess": "clip"}}
    shapes = as_built(net.save("model.onnx"), given).profile.shapes
    assert (shapes["input_ids"].max[1], shapes["x"].max[2:]) == (77, (32, 32))


def test_a_model_that_needs_several_samples_takes_any_larger_batch():
    profile = chosen(signature(x=("N", 4)), {}, lambda sizes: sizes[BATCH] >= 3)
    assert profile.shapes["x"] == ShapeRange((3, 4), (8, 4), (32, 4))
