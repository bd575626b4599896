import numpy as np
import pytest

from tests.support import models
from tests.support.graphs import make, normal
from trtguard.core.config.accuracy import Int8Budget
from trtguard.core.errors import UsageError
from trtguard.engine.accuracy.layout import OutputLayout
from trtguard.engine.accuracy.metrics import Comparison
from trtguard.engine.accuracy.survey import Axes, Survey
from trtguard.engine.graph.outputs import OutputInfo


def comparison_of(kind, expected, actual, batch=None, channel=1, **facts):
    axes, batch = Axes(0, channel), batch or len(expected)
    layout = OutputLayout(OutputInfo("y", kind, **facts), axes, {"y": expected.shape}, Survey(1))
    layout.seen.add(axes.arranged(expected))
    comparison = Comparison(layout)
    for start in range(0, len(expected), batch):
        comparison.add(*(axes.arranged(x[start : start + batch]) for x in (expected, actual)))
    return comparison


def compare(*arguments, **facts):
    return {m.name: m for m in comparison_of(*arguments, **facts).metrics(Int8Budget())}


def failed(*arguments, **facts):
    return {name for name, metric in compare(*arguments, **facts).items() if not metric.passed}


def test_the_signal_to_noise_ratio_is_in_decibels():
    expected = normal(64, 10)
    assert compare("values", expected, 1.1 * expected)["snr_db"].value == pytest.approx(20)


def test_no_metric_depends_on_the_batch_size():
    expected = normal(64, 10)
    actual = expected + 0.3 * normal(64, 10, seed=2)
    assert compare(None, expected, actual, 5) == compare(None, expected, actual)


def test_what_all_samples_share_cannot_hide_ruined_logits():
    assert "centred_cosine" in failed("classes", normal(64, 10) - 30, normal(64, 10, seed=2) - 30)


def test_near_ties_do_not_fail_the_gate_but_clear_decisions_do():
    expected = np.tile([[1.0, 1.001, -9], [-9, 1.0, 1.001]], (16, 1))
    assert not failed("classes", expected, expected + np.array([0.004, 0.002, 0]))
    clear = 5 * np.tile(np.eye(4), (8, 1))
    assert "clear_top1_agreement" in failed("classes", clear, clear[:, [1, 0, 2, 3]])


def test_ruined_scores_show_beside_large_boxes():
    expected = np.random.default_rng(0).random((8, 6, 50)) * np.c_[[640] * 4 + [1] * 2]
    assert failed("values", expected, np.round(expected / 5) * 5) == {
        "group_snr_db",
        "centred_snr_db",
    }


def test_collapsed_embeddings_fail_though_each_is_close_to_its_own():
    expected = 10 + normal(32, 16)
    faults = failed("embedding", expected, np.full_like(expected, 10))
    assert "sample_distances" in faults and "snr_db" not in faults


def test_mask_overlap_is_intersection_over_union():
    expected, actual = np.zeros((2, 1, 1, 10, 10))
    expected[..., :6], actual[..., 2:8] = 1, 1
    assert compare("mask", expected, actual)["mask_overlap"].value == 0.5


def test_an_empty_mask_with_faint_noise_passes():
    expected = np.abs(normal(8, 1, 16, 16)) * 1e-4
    assert not failed("mask", expected, np.abs(normal(8, 1, 16, 16, seed=2)) * 1e-3)


def test_one_nan_fails_unless_fp32_has_it_too():
    expected = normal(64, 10)
    actual = expected.copy()
    actual[3, 3] = np.nan
    assert failed("values", expected, actual) == {"finite"}
    assert not failed("values", actual, actual)


def test_lost_detections_count_as_errors():
    assert "snr_db" in failed("values", normal(10, 4), normal(10, 4)[:5])


def test_an_ignored_output_is_reported_and_not_gated():
    metrics = compare("ignore", normal(8, 4), normal(8, 4, seed=2))
    assert metrics["snr_db"].value < 0 and metrics["snr_db"].passed


def test_the_kind_of_an_output_can_be_declared_by_its_name():
    model = models.tabular(classes=8)
    made = make(model, normal(16, 4), "fp16", accuracy={"outputs": {"logits": "embedding"}})
    assert set(made.metrics) == {"snr_db", "centred_snr_db", "centred_cosine", "sample_distances"}
    with pytest.raises(UsageError, match="are logits"):
        make(model, normal(16, 4), accuracy={"outputs": {"logit": "mask"}})
