"""Turns margins into probabilities, using labelled recordings that neither the encoder nor the SVM has seen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from earmark.serving.examples import Example
from earmark.serving.recogniser import Calibration, best_run
from earmark.serving.svm_fitting import fit_svm

FOLDS = 3
THRESHOLD = 0.5
VERIFIED_FROM = 5  # unseen recordings of a class
# What is believed before any evidence, and how firmly. With few recordings, classes stay near the shared sigmoid.
PRIOR_SLOPE, SLOPE_DEVIATION = 4.0, 2.0
SHARED_OFFSET_DEVIATION = 1.0
OWN_OFFSET_DEVIATION = 0.3


def calibrate(examples: list[Example], classes: list[str]) -> tuple[Calibration, dict[str, Any]]:
    """The calibration, and facts on the evidence for it."""
    margins, truth = _cross_fitted(examples, len(classes))
    slope, offsets = _fit_sigmoid(margins, truth)
    unseen = dict(zip(classes, (truth == 1).sum(axis=0).tolist(), strict=True))
    facts = {"unseen_recordings": unseen, "unverified": [name for name in classes if unseen[name] < VERIFIED_FROM]}
    arrays = np.broadcast_arrays(slope, offsets, THRESHOLD)
    return Calibration(*(array.astype(np.float32) for array in arrays)), facts


def _cross_fitted(examples: list[Example], classes: int) -> tuple[NDArray, NDArray]:
    """Each unseen recording's margins from an SVM fitted without its group, and its truth: (recording, class)."""
    unseen = [example for example in examples if example.is_unseen]
    by_class = sorted(unseen, key=lambda example: (_truth(example) == 1).tobytes())
    fold_of = {group: number % FOLDS for number, group in enumerate(dict.fromkeys(each.group for each in by_class))}
    margins, truth = [], []
    for fold in sorted(set(fold_of.values())):
        if not (rest := [example for example in examples if fold_of.get(example.group) != fold]):
            continue
        svm = fit_svm(rest)
        for example in unseen:
            if fold_of[example.group] == fold:
                margins.append(best_run(svm.margins(example.windows)))
                truth.append(np.where(svm.weights.any(axis=0), _truth(example), np.nan))
    return np.reshape(margins, (-1, classes)), np.reshape(truth, (-1, classes))


def _truth(example: Example) -> NDArray:
    return np.fmax.reduce(example.targets, axis=0)


def _fit_sigmoid(margins: NDArray, truth: NDArray) -> tuple[float, NDArray]:
    """One slope, and each class's offset."""
    known, present = ~np.isnan(truth), truth == 1
    prior = np.array([PRIOR_SLOPE, 0, *np.zeros(truth.shape[1])])
    deviations = np.array([SLOPE_DEVIATION, SHARED_OFFSET_DEVIATION, *np.full(truth.shape[1], OWN_OFFSET_DEVIATION)])

    def cost(values: NDArray) -> tuple[float, NDArray]:
        logits = values[0] * margins + values[1] + values[2:]
        errors = (expit(logits) - present) * known
        loss = ((np.logaddexp(0, logits) - present * logits) * known).sum() + (
            ((values - prior) / deviations) ** 2
        ).sum() / 2
        return loss, np.array([(errors * margins).sum(), errors.sum(), *errors.sum(axis=0)]) + (
            values - prior
        ) / deviations**2

    best = minimize(cost, prior, jac=True, bounds=[(0.5, None)] + [(None, None)] * (len(prior) - 1)).x
    return best[0], best[1] + best[2:]
