import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from earmark.metrics import confusion, measure


def test_figures_of_a_worked_example():
    truth = np.array([[1, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 0]])
    scores = np.array([[0.9, 0.1, 0.0], [0.6, 0.4, 0.1], [0.3, 0.8, 0.2], [0.1, 0.5, 0.05]])
    metrics = measure(truth, scores, scores >= 0.5)
    assert metrics.accuracy == pytest.approx(2 / 3, abs=1e-4)
    assert metrics.map_at_3 == pytest.approx((1 + 1 / 2 + (1 + 2 / 3) / 2) / 3, abs=1e-4)
    assert metrics.map == pytest.approx((1 + (1 + 2 / 3) / 2 + 1) / 3, abs=1e-4)
    assert metrics.precision == pytest.approx((1 / 2 + 1 / 2 + 0) / 3, abs=1e-4)
    assert metrics.recall == pytest.approx((1 + 1 / 2 + 0) / 3, abs=1e-4)


def test_a_silent_clip_counts_as_wrong_even_for_the_first_class():
    truth = np.array([[1, 0], [0, 1]])
    scores = np.array([[0.0, 0.0], [0.1, 0.9]])
    assert measure(truth, scores, scores >= 0.5).accuracy == 0.5


def test_the_confusion_matrix_is_that_of_scikit_learn_with_a_column_for_no_score():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(4, size=60), rng.random((60, 4)) * (rng.random((60, 1)) > 0.1)
    best = np.where(scores.any(axis=1), scores.argmax(axis=1), 4)
    assert (confusion(np.eye(4)[labels], scores) == confusion_matrix(labels, best)[:4]).all()
    both = np.array([[1, 1, 0], [1, 1, 0]])
    assert confusion(both, np.eye(3)[[1, 2]]).tolist() == [[0, 0, 1, 0], [0, 1, 1, 0], [0, 0, 0, 0]]
