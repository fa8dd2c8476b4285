"""Maps of embeddings in two dimensions, coloured by class."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize, scale
from threadpoolctl import threadpool_limits

from earmark.evaluation.report.drawing import COLOURS, GREY, chart, charts, legend
from earmark.evaluation.report.markup import Html, join, name, part, remark, tag
from earmark.evaluation.similarity import FEWEST_CLIPS
from earmark.evaluation.study import MFCC, Study

COMPONENTS = 50  # that t-SNE and UMAP start from
SYMBOLS = {"o": "●", "^": "▲", "s": "■", "D": "◆", "v": "▼", "x": "\N{MULTIPLICATION SIGN}", "+": "+"}
STYLES = list(product("o^sDv", COLOURS))

Groups = dict[tuple[str, str], tuple[str, NDArray]]
"""By marker and colour: the legend's text, and which of the embedded clips are drawn so."""


def maps(study: Study, kinds: list[str]) -> Html:
    if len(study.embedded) < FEWEST_CLIPS:
        reason = f"Left out: maps need {FEWEST_CLIPS} clips with sound in one fold, which has {len(study.embedded)}."
        return part("Maps", remark(reason))
    truth = study.truth[study.embedded] == 1
    groups = group(truth, study.evaluation.classes)
    return part(
        "Maps",
        *(join([tag("h4", kind[:1].upper() + kind[1:]), _row(kind, study.embeddings[kind], groups)]) for kind in kinds),
        legend((SYMBOLS[marker], colour, label) for (marker, colour), (label, _) in groups.items()),
        remark(
            f"{len(truth)} held-out clips of fold ",
            name(study.clips[study.embedded[0]].fold),
            ". A clip of several classes is drawn as its rarest." if truth.sum(axis=1).max() > 1 else ".",
            *([] if has_umap() else [" UMAP is left out; for it, run ", tag("code", 'pip install ".[research]"'), "."]),
        ),
    )


def has_umap() -> bool:
    return find_spec("umap") is not None


def group(truth: NDArray, classes: list[str]) -> Groups:
    """The commonest classes have a style each, and the rest share one."""
    own = np.where(truth.any(axis=1), np.where(truth, truth.sum(axis=0), np.inf).argmin(axis=1), -1)
    present, counts = np.unique(own[own >= 0], return_counts=True)
    styled = np.sort(present[np.argsort(-counts, kind="stable")[: len(STYLES)]])
    groups: Groups = {
        style: (name(classes[column]), own == column) for style, column in zip(STYLES, styled, strict=False)
    }
    groups["+", GREY] = tag("em", "other classes"), (own >= 0) & ~np.isin(own, styled)
    groups["x", GREY] = tag("em", "no class"), own < 0
    return {style: entry for style, entry in groups.items() if entry[1].any()}


def project(kind: str, embeddings: NDArray) -> dict[str, NDArray]:
    """By caption: (clip, 2). Empty if the embeddings are all alike, or not finite.

    Embeddings are compared by direction, as in the similarity analysis. MFCCs are standardised, or the first would
    outweigh the rest.
    """
    if not embeddings.size or not np.isfinite(embeddings).all():
        return {}
    points = (scale if kind == MFCC else normalize)(embeddings.astype(np.float64))
    if np.ptp(points, axis=0).max() < 1e-9:
        return {}
    points = np.pad(points, ((0, 0), (0, points.shape[1] == 1)))
    pca = PCA(min(COMPONENTS, *points.shape), random_state=0)
    points = pca.fit_transform(points)
    methods: dict[str, Callable[[NDArray], NDArray]] = {
        f"PCA, {pca.explained_variance_ratio_[:2].sum():.0%} of the variance": lambda points: points[:, :2],
        "t-SNE": TSNE(perplexity=min(30, (len(points) - 1) / 3), max_iter=500, random_state=0).fit_transform,
        **({"UMAP": _umap} if has_umap() else {}),
    }
    return {caption: method(points) for caption, method in methods.items()}


def _umap(points: NDArray) -> NDArray:
    # Numba sets OpenMP's number of threads as it starts, which would change how torch rounds from then on.
    with threadpool_limits(1), warnings.catch_warnings():
        from umap import UMAP

        warnings.filterwarnings("ignore", "compatibility_layout")  # of a new default; either will do
        return UMAP(min(15, len(points) - 1), min_dist=0.3, init="pca", random_state=0, n_jobs=1).fit_transform(points)


def _row(kind: str, embeddings: NDArray, groups: Groups) -> Html:
    if not (projections := project(kind, embeddings)):
        return remark("Left out: these are all alike, or not finite.")
    return charts(chart(caption, partial(_draw, places, groups), (3.7, 3.2)) for caption, places in projections.items())


def _draw(places: NDArray, groups: Groups, axes: Axes) -> None:
    size = 5.5 if len(places) <= 120 else 4
    for (marker, colour), (_, members) in groups.items():
        edge, layer = (1, 1) if colour == GREY else (0, 2)
        axes.plot(*places[members].T, marker, color=colour, ms=size, mew=edge, alpha=0.85, zorder=layer)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#e0e3ec")
