"""Fits the recogniser's SVMs, one for each class, leaving out what is unknown."""

import numpy as np
from sklearn.svm import LinearSVC

from earmark.serving.examples import Example
from earmark.serving.recogniser import Svm

PENALTY = 1.0  # C, for a recording
MOST_WINDOWS = 40_000  # in all; beyond it, recordings are thinned
FULL_WEIGHT_WINDOWS = 10  # a recording counts for more with its length, up to this


def fit_svm(examples: list[Example]) -> Svm:
    stride = -(-sum(len(example.windows) for example in examples) // MOST_WINDOWS)
    windows = np.concatenate([example.windows[::stride] for example in examples]).astype(np.float64)
    targets = np.concatenate([example.targets[::stride] for example in examples])
    counts = np.array([len(example.windows[::stride]) for example in examples])
    shares = np.minimum(counts, FULL_WEIGHT_WINDOWS) ** 0.5 / counts
    weights = np.repeat(shares * [example.weight for example in examples], counts)

    svm = Svm(np.zeros((windows.shape[1], targets.shape[1]), np.float32), np.full(targets.shape[1], -1, np.float32))
    for column, target in enumerate(targets.T):
        known = ~np.isnan(target)
        if 0 < target[known].sum() < known.sum():
            machine = LinearSVC(C=PENALTY, class_weight="balanced", dual=True, tol=1e-2, random_state=0)
            machine.fit(windows[known], target[known], sample_weight=weights[known])
            svm.weights[:, column], svm.biases[column] = machine.coef_[0], machine.intercept_[0]
    return svm
