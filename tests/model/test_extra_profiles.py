import pytest

from trtguard.core.config.build import ProfileSettings
from trtguard.core.errors import UsageError
from trtguard.core.signature import ShapeRange, TensorSpec
from trtguard.model.extra_profiles import extra_profiles

IDS, MASK = (TensorSpec(name, "int64", ("batch", "length")) for name in ("ids", "mask"))
SCALE, FREE = TensorSpec("scale", "float32", (2,)), TensorSpec("free", "float32", ("?",))


def resolved(low, tuned, high, inputs=(IDS, MASK, SCALE)):
    settings = ProfileSettings(min_shapes=low, opt_shapes=tuned, max_shapes=high)
    return extra_profiles([settings], inputs)


def test_an_input_that_is_left_out_follows_the_axes_of_the_same_name():
    span = ShapeRange((1, 65), (4, 128), (8, 512))
    assert resolved("ids:1x65", "mask:4x128", "ids:8x512,scale:2") == ({"ids": span, "mask": span},)


@pytest.mark.parametrize(
    ("high", "inputs", "message"),
    [
        ("idz:1x9", (IDS,), 'names "idz", and the inputs are ids'),
        ("ids:9", (IDS,), r"gives 9, which does not fit ids: int64\[batch, length\]"),
        ("ids:1x9,scale:3", (IDS, SCALE), "gives 3, which does not fit scale"),
        ("ids:1x7", (IDS,), 'lets the shapes of "ids" shrink'),
        ("ids:1x9", (IDS, FREE), "leaves the sizes of free"),
        ("scale:2", (SCALE,), "no dynamic axis"),
    ],
)
def test_a_profile_that_does_not_fit_the_model_is_refused(high, inputs, message):
    with pytest.raises(UsageError, match=message):
        resolved("ids:1x8", "ids:1x8", high, inputs)
