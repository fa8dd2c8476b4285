import numpy as np
import pytest
from scipy.special import expit
from sklearn.svm import LinearSVC

from earmark.serving.calibration import HeldOut, calibrate, cross_fit, figures
from earmark.serving.encoder import unit
from earmark.serving.examples import Example
from earmark.serving.recogniser import upload_margins
from earmark.serving.svm_fitting import PENALTY, fit_svm


def planted(count):
    rng = np.random.default_rng(0)
    margins = rng.normal(0, 1, (count, 2))
    return HeldOut(list(range(count)), margins, 1.0 * (rng.random(margins.shape) < expit(2 * margins + [-1, 0.5])))


def test_a_planted_sigmoid_is_recovered():
    calibration = calibrate(planted(5000), 0.85)
    np.testing.assert_allclose([*calibration.slopes, *calibration.offsets], [2, 2, -1, 0.5], atol=0.15)


@pytest.mark.parametrize("target", [0.88, 0.95])
def test_thresholds_reach_the_target_precision_and_little_more(target):
    held = planted(5000)
    assert all(target <= each.precision < target + 0.02 for each in figures(held, calibrate(held, target)))


def test_without_evidence_the_threshold_is_the_target():
    assert [each.threshold for each in figures(planted(0), calibrate(planted(0), 0.9))] == [0.9, 0.9]


def test_held_out_margins_do_not_come_from_the_recordings_own_group():
    """Groups are told apart easily, but their labels are random."""
    rng = np.random.default_rng(0)
    examples = [
        Example(unit(np.eye(60)[[group]]), np.array([[label]], np.float32), group, str(group), is_unseen=True)
        for group, label in enumerate(rng.integers(2, size=60))
        for _ in range(4)
    ]
    held = cross_fit(examples, 1)
    assert abs(held.margins[held.truth == 1].mean() - held.margins[held.truth == 0].mean()) < 0.05


def test_an_unknown_window_that_sounds_like_the_class_is_not_held_against_it():
    def margin(*others):
        rows = [([1, 0, 0], 1), ([0, 1, 0], 0), *others]
        examples = [Example(unit(np.array([vector])), np.array([[target]]), 0, "") for vector, target in rows]
        return fit_svm(examples).margins(unit(np.array([[1, 0, 0.3]])))

    assert margin(*[([1, 0, 0.3], np.nan)] * 9) == pytest.approx(margin(), abs=1e-4)
    assert margin() > margin(*[([1, 0, 0.3], 0)] * 9) + 0.01


@pytest.mark.parametrize("place", range(4))
def test_thinning_keeps_an_event_of_one_window(monkeypatch, place):
    monkeypatch.setattr("earmark.serving.svm_fitting.MOST_WINDOWS", 100)
    windows, targets = unit(np.random.default_rng(0).normal(size=(400, 32))), np.zeros((400, 1), np.float32)
    targets[200 + place] = 1
    margins = fit_svm([Example(windows, targets, 0, "", is_timed=True)]).margins(windows)
    assert margins.argmax() == 200 + place and margins.max() > 0


@pytest.mark.parametrize(("count", "classes"), [(6, 3), (1500, 40)])
def test_each_svm_is_the_one_that_scikit_learn_finds(count, classes):
    rng = np.random.default_rng(0)
    truth = np.eye(classes, dtype=np.float32)[np.arange(count) % classes]
    windows = unit(1 + truth @ rng.normal(size=(classes, 24)) + rng.normal(size=(count, 24)))
    weights = rng.choice([0.5, 1], count)
    svm = fit_svm([Example(windows[[row]], truth[[row]], 0, "", weights[row]) for row in range(count)])
    for column in range(classes):
        oracle = LinearSVC(C=PENALTY, class_weight="balanced", tol=1e-6).fit(windows, truth[:, column], weights)
        np.testing.assert_allclose(svm.margins(windows)[:, column], oracle.decision_function(windows), atol=0.005)


def test_more_windows_of_the_same_noise_do_not_raise_the_margin():
    rng = np.random.default_rng(0)
    short, long = (upload_margins(rng.normal(-1, 0.15, (windows, 200))).mean() for windows in (12, 3750))
    assert long < short + 0.02


def test_a_peak_says_less_where_much_else_resembles_the_class():
    margins = np.full((600, 2), -1.0)
    margins[::10, 1] = 0.1
    margins[303:307] = 1
    alone, among_others = upload_margins(margins)
    assert among_others < alone - 0.1
