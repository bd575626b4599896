import numpy as np
import pytest

from tests.support import models
from tests.support.graphs import make, normal, run, tokens
from trtguard.core.errors import AccuracyError, UsageError

DATA = 3 * normal(64, 4)


def probabilities(model):
    powers = np.exp(run(model, DATA)[0])
    return powers / powers.sum(1, keepdims=True)


def names(made):
    return [str(spec) for spec in made.graph.outputs]


def test_top_k_returns_only_the_best_classes_and_their_probabilities():
    model = models.tabular(classes=10)
    made = make(model, DATA, "fp32", build={"top_k": 3})
    assert names(made) == ["logits_indices: int32[batch, 3]", "logits_scores: float32[batch, 3]"]
    indices, scores = run(made.path, DATA)
    assert (indices == np.argsort(-probabilities(model))[:, :3]).all()
    np.testing.assert_allclose(scores, -np.sort(-probabilities(model))[:, :3], atol=1e-5)


def test_grades_replace_the_scores():
    model = models.tabular()
    made = make(model, DATA, "fp32", build={"grades": True})
    assert names(made) == ["logits_grades: int32[batch, 3]"]
    (grades,) = run(made.path, DATA)
    assert set(grades.flat) == {0, 1, 2}
    assert (grades == np.digitize(probabilities(model), [0.5, 0.8])).all()


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_the_gate_covers_the_picks_and_the_scores_behind_them(precision):
    made = make(models.tabular(classes=10), DATA, precision, build={"top_k": 2, "grades": True})
    assert names(made) == ["logits_indices: int32[batch, 2]", "logits_grades: int32[batch, 2]"]
    gated = {(m.name, m.output) for m in made.measurement.metrics if m.minimum is not None}
    assert {("label_agreement", "logits_indices"), ("label_agreement", "logits_grades")} < gated
    assert "snr_db" in dict(gated)


def test_a_ruined_model_fails_behind_top_k_too():
    with pytest.raises(AccuracyError):
        make(models.tabular(), DATA / 1000, evaluation=DATA, build={"top_k": 1})


def test_more_classes_than_the_model_has_is_an_error():
    with pytest.raises(UsageError, match="more than the 3 classes"):
        make(models.tabular(), DATA, build={"top_k": 4})


def test_an_embedding_has_no_top_k():
    with pytest.raises(UsageError, match="class scores"):
        make(models.encoder(), tokens(), build={"top_k": 1})
