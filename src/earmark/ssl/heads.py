"""Classifiers on top of a network's embeddings, in place of its own last layer."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from earmark.errors import EarmarkError
from earmark.settings.recipes import Recipe

KEPT_VARIANCE = 0.95  # by PCA
LINEAR_PENALTY, RBF_PENALTY = 0.05, 10.0  # C
SHRINKAGE = 0.2  # of LDA's covariance, which few clips leave singular
TREES = 200
LEAF_CLIPS = 20  # a class with fewer gets smaller leaves, or no tree would split
CERTAIN = 10.0  # the margin of a class whose examples all agree


@dataclass(frozen=True)
class Head:
    """One classifier for each class against the rest, so that an unknown label can be left out."""

    reducer: Any
    classifiers: list[Any]  # a number where there was nothing to tell apart

    def margins(self, vectors: NDArray) -> NDArray:
        reduced = self.reducer.transform(vectors)
        return np.column_stack([_margins(each, reduced) for each in self.classifiers])

    @property
    def parameters(self) -> int:
        """Weights, the values of support vectors, or the nodes of trees."""
        return sum(map(_size, self.classifiers))


def require_libraries(recipe: Recipe) -> None:
    from importlib.util import find_spec

    if recipe.head == "xgboost" and not find_spec("xgboost"):
        raise EarmarkError(
            'XGBoost is in an extra. Run: pip install "PATH[research]", with Earmark\'s folder or wheel.'
        )


def fit_head(vectors: NDArray, targets: NDArray, recipe: Recipe) -> Head:
    """`targets` is (example, class), with NaN where it is unknown."""
    kinds = np.unique(np.nan_to_num(targets), axis=0, return_inverse=True)[1]  # each set of classes is one
    if recipe.reduction == "lda" and not 1 < len(set(kinds)) < len(np.unique(vectors, axis=0)):
        raise EarmarkError("LDA needs two classes, and more different clips than classes.")
    reductions = {
        "none": "passthrough",
        "pca": PCA(KEPT_VARIANCE),
        "lda": LinearDiscriminantAnalysis(solver="eigen", shrinkage=SHRINKAGE),
    }
    with warnings.catch_warnings(action="ignore"):  # of classes with one example, and of slow convergence
        scale = StandardScaler() if recipe.reduction == "lda" else "passthrough"
        reducer = make_pipeline(StandardScaler(), reductions[recipe.reduction], scale).fit(vectors, kinds)
        reduced = reducer.transform(vectors)
        return Head(reducer, [_fit(reduced[~np.isnan(own)], own[~np.isnan(own)], recipe) for own in targets.T])


def _fit(vectors: NDArray, target: NDArray, recipe: Recipe) -> Any:
    if len(set(target)) < 2:
        return CERTAIN if target.any() else -CERTAIN
    if recipe.head == "xgboost":
        from xgboost import XGBClassifier

        trees = XGBClassifier(n_estimators=TREES, max_depth=4, learning_rate=0.1, colsample_bytree=0.5, n_jobs=1)
        trees.set_params(min_child_weight=min(1, target.sum() / LEAF_CLIPS))
        return trees.fit(vectors, target)
    if recipe.head == "rbf-svm":
        return SVC(C=RBF_PENALTY, class_weight="balanced").fit(vectors, target)
    return LinearSVC(C=LINEAR_PENALTY, class_weight="balanced", random_state=0).fit(vectors, target)


def _margins(classifier: Any, vectors: NDArray) -> NDArray:
    if isinstance(classifier, float):
        return np.full(len(vectors), classifier)
    if isinstance(classifier, SVC | LinearSVC):
        return classifier.decision_function(vectors)
    return classifier.predict(vectors, output_margin=True)


def _size(classifier: Any) -> int:
    if isinstance(classifier, float):
        return 1
    if isinstance(classifier, SVC | LinearSVC):
        return 1 + (classifier.support_vectors_ if isinstance(classifier, SVC) else classifier.coef_).size
    return sum(tree.count("\n") for tree in classifier.get_booster().get_dump())
