"""The similarity analysis as tables: how alike models are, and which acoustic features they follow."""

from functools import cached_property

from numpy.typing import NDArray

from earmark.evaluation import acoustics, similarity
from earmark.evaluation.report.markup import MISSING, Html, name, part, remark, shaded, table, tag
from earmark.evaluation.similarity import FEWEST_CLIPS, FEWEST_CLIPS_FOR_FEATURES, Association
from earmark.evaluation.study import FINAL, REFERENCE, Study

REFERENCE_NAME = REFERENCE.capitalize()


class Representations:
    """For studies of the same clips. The clips are described, and the reference is analysed, once."""

    def __init__(self, studies: list[Study]) -> None:
        self._studies = studies
        self._clips = len(studies[0].embedded)
        self._finals = [similarity.model_distances(study.embeddings[FINAL]) for study in studies]
        self._reference = similarity.model_distances(studies[0].embeddings[REFERENCE])

    def between_models(self) -> Html:
        heading = "Similarity between models"
        if self._clips < FEWEST_CLIPS:
            return part(heading, self._too_few(FEWEST_CLIPS))
        labels = [*(name(study.evaluation.recipe) for study in self._studies), REFERENCE_NAME]
        models = [*self._finals, self._reference]
        rows = (
            [label, *(_agreement_cell(one, other) for other in models)]
            for label, one in zip(labels, models, strict=True)
        )
        return part(
            heading,
            table(["", *labels], rows, "agreement"),
            remark(
                "Spearman correlations of the cosine distances between final embeddings, over all pairs of "
                f"{self._clips} held-out clips. At 1, two models agree on which clips are alike."
            ),
        )

    def of_study(self, index: int) -> Html:
        heading, final = "Representational similarity", self._finals[index]
        if self._clips < FEWEST_CLIPS:
            return part(heading, self._too_few(FEWEST_CLIPS))
        if final is None:
            return part(heading, remark("Left out: the final embeddings are all alike, or not finite."))
        agreement = ""
        if self._reference is not None:
            agreement = tag(
                "p",
                f"Over all pairs of {self._clips} held-out clips, the Spearman correlation of this model's cosine "
                f"distances with those of the {REFERENCE} is ",
                tag("strong", f"{similarity.agreement(final, self._reference):.2f}"),
                ".",
            )
        if self._clips < FEWEST_CLIPS_FOR_FEATURES:
            return part(heading, agreement, tag("h4", "Acoustic features"), self._too_few(FEWEST_CLIPS_FOR_FEATURES))
        own = self._associations(final)
        order = sorted(self._features, key=lambda feature: -own[feature].correlation if feature in own else 1)
        rows = (
            [feature[0].upper() + feature[1:], *_cells(own.get(feature)), *_cells(self._of_reference.get(feature))]
            for feature in order
        )
        headings = ["Acoustic feature", name(self._studies[index].evaluation.recipe), "q", REFERENCE_NAME, "q"]
        return part(
            heading,
            agreement,
            table(headings, rows, "features"),
            remark(
                "Semi-partial Spearman correlations of a model's distances with each feature's, with the other "
                f"features held constant. q is the p-value from {similarity.PERMUTATIONS} shuffles of the clips, "
                "corrected for the false discovery rate. A feature is retained, and bold, if its correlation is "
                f"positive and q is at most {similarity.FALSE_DISCOVERY_RATE}."
            ),
        )

    @cached_property
    def _features(self) -> dict[str, NDArray]:
        study = self._studies[0]
        return similarity.feature_distances([acoustics.describe(study.audio(row)) for row in study.embedded])

    @cached_property
    def _of_reference(self) -> dict[str, Association]:
        return {} if self._reference is None else self._associations(self._reference)

    def _associations(self, model: NDArray) -> dict[str, Association]:
        return {each.feature: each for each in similarity.associations(model, self._features)}

    def _too_few(self, needed: int) -> Html:
        return remark(f"Left out: this needs {needed} clips with sound in one fold, which has {self._clips}.")


def _agreement_cell(one: NDArray | None, other: NDArray | None) -> str:
    if one is None or other is None or one is other:
        return MISSING
    correlation = similarity.agreement(one, other)
    return shaded(f"{correlation:.2f}", correlation)


def _cells(association: Association | None) -> list[str]:
    if association is None:
        return [MISSING, MISSING]
    correlation, q = f"{association.correlation:z.2f}", f"{association.q:.3f}"
    if association.retained:
        return [shaded(correlation, association.correlation, "retained"), q]
    return [tag("td", figure, class_="dropped") for figure in (correlation, q)]
