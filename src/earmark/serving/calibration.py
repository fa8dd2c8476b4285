"""Probabilities and thresholds, from labelled recordings that neither the encoder nor the SVM has seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from earmark.records import ClassFigures
from earmark.serving.examples import Example
from earmark.serving.recogniser import Calibration, upload_margins
from earmark.serving.sampling import deal_folds
from earmark.serving.svm_fitting import fit_svm

# What is believed before any evidence, and how firmly. With few recordings, classes stay near the shared sigmoid.
PRIOR_SLOPE, SLOPE_DEVIATION = 5.0, 2.0
SHARED_OFFSET_DEVIATION = 0.6
OWN_OFFSET_DEVIATION = 0.3
IMAGINED_TAGS = 2  # at the threshold's own probability; they keep a class with little evidence near the target
# Labelled clips say nothing of sounds of no class, which lie just inside an SVM's boundary more often than true ones.
GIVEN_UP = 0.2  # the share of true recordings that may be lost to keep those out
HIGHEST_FLOOR = 2.8  # of margin, for each unit by which the target precision exceeds a half
PRIOR_FLOOR = 0.75  # of the highest
FLOOR_EVIDENCE = 8  # true recordings, which count as much as that belief
MARGIN_BIN = 0.01


@dataclass(frozen=True)
class HeldOut:
    """Each unseen recording's margins from an SVM that was fitted without its group. Arrays are (recording, class)."""

    content_ids: list[int]
    margins: NDArray
    truth: NDArray  # NaN where unknown

    def tagged(self, calibration: Calibration) -> NDArray[np.bool_]:
        return calibration.logits(self.margins) >= calibration.thresholds


def cross_fit(examples: list[Example], classes: int) -> HeldOut:
    unseen = [example for example in examples if example.is_unseen]
    truths = [np.fmax.reduce(example.targets, axis=0) for example in unseen]
    by_class = sorted(zip(unseen, truths, strict=True), key=lambda pair: (pair[1] == 1).tobytes())
    fold_of = deal_folds(example.group for example, _ in by_class)
    ids, margins, truth = [], [], []
    for fold in sorted(set(fold_of.values())):
        svm = fit_svm([example for example in examples if fold_of.get(example.group) != fold])
        is_learnt = svm.weights.any(axis=0)
        for example, own in zip(unseen, truths, strict=True):
            if fold_of[example.group] == fold:
                ids.append(example.content_id)
                margins.append(upload_margins(svm.margins(example.windows)))
                truth.append(np.where(is_learnt, own, np.nan))
    return HeldOut(ids, np.reshape(margins, (-1, classes)), np.reshape(truth, (-1, classes)))


def calibrate(held: HeldOut, target_precision: float) -> Calibration:
    slope, offsets = _fit_sigmoid(held.margins, held.truth)
    logits = slope * held.margins + offsets
    thresholds = [_precise_enough(*columns, target_precision) for columns in zip(logits.T, held.truth.T, strict=True)]
    if len(true := held.margins[held.truth == 1]) and (highest := HIGHEST_FLOOR * (target_precision - 0.5)) > 0:
        floor = np.average([np.quantile(true, GIVEN_UP), PRIOR_FLOOR * highest], weights=[len(true), FLOOR_EVIDENCE])
        thresholds = np.maximum(thresholds, slope * min(highest, floor) + offsets).tolist()
    return Calibration(*(array.astype(np.float32) for array in np.broadcast_arrays(slope, offsets, thresholds)))


def figures(held: HeldOut, calibration: Calibration) -> list[ClassFigures]:
    tagged, true = held.tagged(calibration) & ~np.isnan(held.truth), held.truth == 1
    counts = (each.sum(axis=0).tolist() for each in (tagged & true, tagged, true))
    return [
        ClassFigures(
            round(threshold, 4),
            real,
            round(hits / given, 4) if given else None,
            round(hits / real, 4) if real else None,
        )
        for threshold, hits, given, real in zip(expit(calibration.thresholds).tolist(), *counts, strict=True)
    ]


def _precise_enough(logits: NDArray, truth: NDArray, target: float) -> float:
    """The lowest threshold whose tags reach the target precision. A tag is never less likely than not, unless asked."""
    candidates, scores = np.linspace(min(0.5, target), target, 50), expit(logits)
    may_pass = (scores >= candidates[0]) & ~np.isnan(truth)
    above = scores[may_pass, None] >= candidates
    precisions = ((truth[may_pass] == 1) @ above.astype(int) + IMAGINED_TAGS * candidates) / (
        above.sum(axis=0) + IMAGINED_TAGS
    )
    return float(logit(candidates[precisions >= target].min(initial=target)))


def _fit_sigmoid(margins: NDArray, truth: NDArray) -> tuple[float, NDArray]:
    """One slope, and each class's offset."""
    columns, present, counts, means = _binned(margins, truth)
    prior = np.array([PRIOR_SLOPE, 0, *np.zeros(truth.shape[1])])
    deviations = np.array([SLOPE_DEVIATION, SHARED_OFFSET_DEVIATION, *np.full(truth.shape[1], OWN_OFFSET_DEVIATION)])

    def cost(values: NDArray) -> tuple[float, NDArray]:
        logits = values[0] * means + values[1] + values[2:][columns]
        loss = (np.logaddexp(0, logits) - present * logits) @ counts
        errors = (expit(logits) - present) * counts
        gradient = np.array([errors @ means, errors.sum(), *np.bincount(columns, errors, truth.shape[1])])
        surprise = (values - prior) / deviations
        return loss + surprise @ surprise / 2, gradient + surprise / deviations

    best = minimize(cost, prior, jac=True, bounds=[(0.5, None)] + [(None, None)] * (len(prior) - 1)).x
    return best[0], best[1] + best[2:]


def _binned(margins: NDArray, truth: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The class, truth, count and mean of each bin of known margins, so that more recordings cost a fit no more."""
    known, classes = ~np.isnan(truth), truth.shape[1]
    own = margins[known]
    steps = ((own - own.min(initial=0)) / MARGIN_BIN).astype(np.int32)
    bins = (steps * classes + np.broadcast_to(np.arange(classes, dtype=np.int32), truth.shape)[known]) * 2
    bins += truth[known] == 1
    counts = np.bincount(bins)
    filled = np.flatnonzero(counts)
    return filled // 2 % classes, filled % 2, counts[filled], np.bincount(bins, own)[filled] / counts[filled]
