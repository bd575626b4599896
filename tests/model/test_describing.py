"""Kinds and batch axes, from names and shapes alone."""

from dataclasses import replace

import pytest

from tests.support.data import TEXT, inputs_of, settings, signature
from trtguard.core.errors import UsageError
from trtguard.model.obstacles import input_obstacles

ROWS = ("batch", "time", 16)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"x": ("seq_len", "batch", 16)}, [1]),
        ({"x": ("T", "N", 16)}, [1]),
        ({"x": ("S", "N", 16)}, [1]),
        ({"x": ("seq_len", "?", 16)}, [1]),
        ({"x": (10, "batch_size", 16)}, [1]),
        ({"x": ("sequence_length", 576)}, [None]),
        ({"x": ("num_samples", 4)}, [0]),
        ({"x": ("num_nodes", 16), "edges": ("int64", 2, "num_edges")}, [None, None]),
        ({"x": ("s77", 10, 16), "y": (1, "s77", 32)}, [0, 1]),
        ({"x": ("s0", "s1", 8), "steps": ("s1",)}, [0, None]),
        ({"x": ("unk__12", "unk__13", 8), "y": ("unk__14", 2)}, [0, 0]),
        ({"x": ("batch", 3, 8, 8), "boxes": ("num_boxes", 4)}, [0, None]),
        ({"x": (1, "N", 3)}, [0]),
        ({"x": ("h", "w", 3)}, [None]),
        ({"x": ("uint8", "?", "?", 3)}, [None]),
        ({"x": ("?", "?", 3)}, [0]),
    ],
)
def test_the_batch_axis_is_found_wherever_it_is(inputs, expected):
    assert [inp.batch_axis for inp in inputs_of(signature(**inputs))] == expected


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"input_values": ("batch", "sequence_length")}, "audio"),
        ({"serving:0": ("unk__1", 43844, 1)}, "audio"),
        ({"input": ("?", "?"), "sr": ("int64",)}, "audio sample-rate"),
        ({"input_features": ("batch", 80, 3000)}, "spectrogram"),
        ({"input_features": ("batch", 80)}, "numbers"),
        ({"audio_embedding": ("batch", 512)}, "numbers"),
        ({"audio_signal": ("batch", 80, "t"), "length": ("int64", "batch")}, "spectrogram lengths"),
        ({"x": ("batch", 4), "length": ("int64", "batch")}, "numbers numbers"),
        ({"x": ("batch", 4), "mask": ("batch", 4)}, "numbers numbers"),
        ({"x": ROWS, "src_key_padding_mask": ("bool", "batch", "time")}, "numbers mask"),
        ({"x": ("b", 3, "h", "w"), "pixel_mask": ("int64", "b", "h", "w")}, "picture mask"),
        ({"x": ("b", 3, 64, 64), "mask": ("b", 1, 64, 64)}, "picture picture"),
        ({"x": ("b", 3, 64, 64), "orig_target_sizes": ("int64", "b", 2)}, "picture sizes"),
        ({"x": ("height", "width", 3)}, "picture"),
        ({"latent_sample": ("b", 4, "h", "w")}, "numbers"),
        ({"sample": ("b", 4, "h", "w"), "timestep": ("int64",)}, "numbers numbers"),
        ({"controlnet_cond": ("b", 3, "h", "w"), "timestep": (1,)}, "picture numbers"),
        ({**TEXT, "use_cache_branch": ("bool", 1)}, "text mask cache-switch"),
    ],
)
def test_each_input_has_its_kind(inputs, expected):
    assert [inp.kind for inp in inputs_of(signature(**inputs))] == expected.split()


@pytest.mark.parametrize(
    ("name", "output", "is_state"),
    [
        ("h0", "hn", True),
        ("h", "h_out", True),
        ("state", "stateN", True),
        ("r1i", "r1o", True),
        ("cache_last_channel", "cache_last_channel_next", True),
        ("past_key_values.0.key", "present.0.key", True),
        ("past_0", "present_0", True),
        ("hidden", "next_state", True),
        ("encoder_hidden_states", "last_hidden_state", False),
        ("condition", "features", False),
    ],
)
def test_a_state_is_known_by_the_output_that_renews_it(name, output, is_state):
    shape = (2, "batch", 32)
    outputs = signature(y=("batch", 4), **{output: shape}).inputs
    state = inputs_of(replace(signature(x=ROWS, **{name: shape}), outputs=outputs)).described[1]
    assert (state.kind, state.output) == (("state", 1) if is_state else ("numbers", None))


def test_a_models_only_signal_is_no_state():
    model = signature(hidden_states=ROWS, attention_mask=("batch", "time"))
    model = replace(model, outputs=signature(hidden_states_out=ROWS).inputs)
    assert [inp.kind for inp in inputs_of(model)] == ["numbers", "mask"]


def test_every_fault_of_the_settings_is_reported_at_once():
    config = settings({"z": {}, "x": {"size": [4]}}, {"opt_shapes": "y:1x5,w:1"})
    with pytest.raises(UsageError) as error:
        inputs_of(signature(x=("N", 3, 8, 8), y=("N", 4)), config)
    assert len(str(error.value).splitlines()) == 4


def test_pasting_the_obstacles_settings_leaves_none():
    model = signature(**TEXT, image=("batch", 3, 224, 224), line=("batch", 3, 48, "width"))
    pasted = {}
    for obstacle in input_obstacles(inputs_of(model), generating=True):
        for (_, name, key), value in obstacle.settings.items():
            pasted[name] = {key: value}
    assert pasted == {
        "input_ids": {"random_ids": True},
        "image": {"preprocess": "clip"},
        "line": {"preprocess": "ppocr"},
    }
    assert not input_obstacles(inputs_of(model, settings(pasted)), generating=True)
    assert not input_obstacles(inputs_of(model), generating=False)
    assert len(input_obstacles(inputs_of(model), generating=False, has_pictures=True)) == 2
