"""Decides whether a new model may replace the live one, from their tags on labels that neither was trained on."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from earmark.store.versions import Decision

SIGNIFICANCE = 0.02  # of a one-sided sign test; it takes six recordings that all got worse
LEAST_RECORDINGS = 6
TOLERANCE = {"recall": 0.05, "false alarms": 0.02}  # a smaller change is no regression, however certain
ALL = "all classes"


@dataclass(frozen=True)
class Evidence:
    """Each is (recording, class). `truth` is NaN where unknown."""

    name: str
    classes: list[str]
    truth: NDArray
    live: NDArray[np.bool_]
    new: NDArray[np.bool_]


@dataclass(frozen=True)
class Comparison:
    evidence: str
    label: str
    measure: str
    recordings: int
    worse: int
    better: int

    @property
    def is_regression(self) -> bool:
        is_large = self.worse - self.better > TOLERANCE[self.measure] * self.recordings
        return is_large and binom.cdf(self.better, self.better + self.worse, 0.5) < SIGNIFICANCE

    def __str__(self) -> str:
        counts = f"{self.worse} worse and {self.better} better of {self.recordings}"
        return f"{self.measure} of {self.label} on {self.evidence} ({counts})"


def judge(evidence: list[Evidence]) -> Decision:
    """Each body of evidence can refuse on its own, so that wrong new labels cannot outvote a hold-out list."""
    comparisons = [comparison for each in evidence for comparison in _compare(each) if comparison.recordings]
    rows = list(map(asdict, comparisons))
    if regressions := [str(each) for each in comparisons if each.is_regression]:
        more = f"; and {len(regressions) - 3} more" if len(regressions) > 3 else ""
        return Decision("refused", f"It is clearly worse in {'; '.join(regressions[:3])}{more}.", rows)
    classes = {name for each in evidence for name in each.classes}
    judged = {each.label for each in comparisons if each.measure == "recall" and each.recordings >= LEAST_RECORDINGS}
    if not classes & judged:
        return Decision("promoted", "There was too little unseen evidence to compare it with the live model.", rows)
    unjudged = f" There was too little evidence for {', '.join(sorted(classes - judged))}." if classes - judged else ""
    return Decision("promoted", f"It shows no clear regression.{unjudged}", rows)


def _compare(evidence: Evidence) -> list[Comparison]:
    comparisons = []
    for measure, truth in (("recall", True), ("false alarms", False)):
        cases = evidence.truth == truth
        worse = cases & (evidence.live == truth) & (evidence.new != truth)
        better = cases & (evidence.live != truth) & (evidence.new == truth)
        # Over all classes a recording counts once, as its classes' errors go together.
        net = worse.sum(axis=1) - better.sum(axis=1)
        columns = [
            np.column_stack(each).sum(axis=0)
            for each in ((cases, cases.any(axis=1)), (worse, net > 0), (better, net < 0))
        ]
        for label, *counts in zip([*evidence.classes, ALL], *(column.tolist() for column in columns), strict=True):
            comparisons.append(Comparison(evidence.name, label, measure, *counts))
    return comparisons
