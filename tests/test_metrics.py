import numpy as np
import pytest

from earmark.metrics import measure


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
