"""Damage the layer behind each output in turn, and the gate fails every time."""

import pytest

from tests.support import heads, models, mutation
from trtguard.core.config import Config

# The figure that each kind of head is released on, where SNR alone would not do.
DECIDED_ON = {
    "detection_recall": (
        *("yolov8", "yolov8_with_mask_coefficients_and_keypoints", "yolov8_with_a_small_level"),
        *("yolov5", "end_to_end", "separate_outputs", "nms", "nms_in_a_branch", "thresholded"),
        *("detr", "detr_with_sigmoid", "queries_picked_mid_model", "queries_picked_twice"),
    ),
    "box_overlap": ("yolov8_that_finds_nothing", "ssd_that_finds_nothing"),
    "exact_indices": ("heat_map_peaks",),
    "token_agreement": ("language_model", "time_major_ctc", "greedy_tokens"),
    "group_snr_db": ("classes_beside_a_small_part",),
    "class_overlap": (
        *("segmentation_logits", "segmentation_with_channels_last", "segmentation_in_3d"),
        *("segmentation_that_ends_in_a_residual_unit", "label_map", "binary_mask"),
    ),
}


@pytest.mark.parametrize("name", heads.HEADS)
def test_a_sound_model_passes_in_fp16_and_every_damage_fails_even_int8_s_budget(name):
    with heads.prepared(*heads.HEADS[name]()) as (model, samples):
        sound, *damaged = mutation.trials(model, samples)
        half = heads.measured(model, samples, heads.in_fp16(model))
    assert not sound.refused and half.passed and not half.unchecked_outputs
    (figure,) = (figure for figure, names in DECIDED_ON.items() if name in names)
    assert figure in {metric.name for metric in half.metrics if metric.minimum is not None}
    outputs = {value.name for value in model.model.graph.outputs}
    assert {output for trial in damaged for output in trial.outputs} == outputs
    assert [(trial.layer, trial.damage) for trial in damaged if not trial.refused] == []


def test_a_model_s_file_can_be_damaged_on_the_samples_of_a_build():
    config = Config.model_validate({"data": {"synthetic": True}, "build": {"gpus": ["sm89"]}})
    sound, *damaged = mutation.trials_of_file(models.tabular(), config)
    assert not sound.refused and not sound.changes_outputs
    assert [(t.layer, t.refused, t.changes_outputs) for t in damaged] == [("head", True, True)] * 4
