import pytest

from tests.support.data import TEXT, signature
from trtguard.core import progress
from trtguard.core.config.build import BuildSettings
from trtguard.core.errors import UsageError
from trtguard.core.signature import ShapeRange
from trtguard.model.options import ShapeFlags
from trtguard.model.profile import choose_profile

SEGMENTER = signature(x=("N", 1, "H", "W"))
SEEN = {"x": ShapeRange((1, 1, 16, 16), (1, 1, 24, 32), (1, 1, 32, 32))}
SENTENCES = dict.fromkeys(TEXT, ShapeRange((1, 5), (1, 20), (1, 90)))


def test_the_profile_is_proposed_from_the_data_and_stated(capsys):
    progress.enable()
    profile = choose_profile(SEGMENTER, SEEN, ShapeFlags.of(BuildSettings()))
    assert profile == {"x": ShapeRange((1, 1, 16, 16), (8, 1, 24, 32), (32, 1, 32, 32))}
    assert "1x1x16x16 to 32x1x32x32" in capsys.readouterr().err


def test_a_fixed_model_has_no_profile():
    assert choose_profile(signature(x=(1, 4)), {}, ShapeFlags.of(BuildSettings())) == {}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"max_shapes": "x:4x1x20x64"}, [(1, 1, 16, 16), (4, 1, 20, 32), (4, 1, 20, 64)]),
        ({"opt_shapes": "x:64x1x8x99"}, [(1, 1, 8, 16), (64, 1, 8, 99), (64, 1, 32, 99)]),
        ({"min_shapes": "x:16x1x40x8"}, [(16, 1, 40, 8), (16, 1, 40, 32), (32, 1, 40, 32)]),
    ],
)
def test_the_other_bounds_make_room_for_a_flag(flags, expected):
    assert choose_profile(SEGMENTER, SEEN, ShapeFlags.of(BuildSettings(**flags)))[
        "x"
    ] == ShapeRange(*expected)


def test_a_flag_for_one_input_reaches_those_that_share_its_axes():
    profile = choose_profile(
        signature(**TEXT), SENTENCES, ShapeFlags.of(BuildSettings(max_shapes="input_ids:4x256"))
    )
    assert profile == dict.fromkeys(TEXT, ShapeRange((1, 1), (4, 20), (4, 256)))


@pytest.mark.parametrize(
    ("flags", "seen", "message"),
    [
        ({}, {}, "no data to take its size from"),
        ({"min_shapes": "x:4x1x8x8", "max_shapes": "x:2x1x8x8"}, SEEN, "must not shrink"),
        ({"opt_shapes": "x:1x3x8x8"}, SEEN, "does not fit"),
        ({"opt_shapes": "y:1x1x8x8"}, SEEN, 'the model has "x"'),
    ],
)
def test_shapes_that_cannot_hold_are_refused(flags, seen, message):
    with pytest.raises(UsageError, match=message):
        choose_profile(SEGMENTER, seen, ShapeFlags.of(BuildSettings(**flags)))
