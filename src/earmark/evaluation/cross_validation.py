"""Cross-validates the whole job and, where labels are few, shows what the pool adds."""

import statistics
from collections import defaultdict
from dataclasses import asdict, dataclass, replace

import numpy as np

from earmark.errors import UsageError
from earmark.evaluation.references import Scores
from earmark.evaluation.splits import Split, classes_of, fold_names, split, with_folds
from earmark.evaluation.trials import Method, Trial, Trials
from earmark.ingest.items import Item
from earmark.ingest.scratch import scratch_folder
from earmark.jobs.cluster import Cluster
from earmark.metrics import measure
from earmark.progress import Progress
from earmark.records import Evaluation, Fold, LabelsOnly, Metrics
from earmark.settings import Settings

FULL: Method = "with the pool"
LABELS_ALONE: tuple[Method, ...] = ("student", "encoder zero")


@dataclass(frozen=True)
class Protocol:
    labels_per_class: int | None
    test_folds: list[str]  # all, if empty
    draws: int
    seed: int
    baselines: bool

    def __post_init__(self) -> None:
        if self.draws < 1 or self.seed < 0 or (self.labels_per_class is not None and self.labels_per_class < 1):
            raise UsageError("The numbers of labels and of draws are at least 1, and the seed is at least 0.")
        if self.draws > 1 and not self.labels_per_class:
            raise UsageError("Draws are of the labels to keep, so they need a number of labels for each class.")


def cross_validate(items: list[Item], protocol: Protocol, settings: Settings, progress: Progress) -> Evaluation:
    splits = draw_splits(with_folds(items, protocol.seed), protocol)
    methods = (FULL, *(LABELS_ALONE if protocol.labels_per_class and protocol.baselines else ()))
    results: dict[Method, list[tuple[Split, Trial]]] = defaultdict(list)
    with (
        scratch_folder() as scratch,
        Cluster(settings) as cluster,
        Trials(settings, cluster, scratch, progress) as trials,
    ):
        for _, parts in splits:
            for method in methods:
                results[method].append((parts, trials.get(parts, method)))
        trials.forget()

    classes = sorted({name for item in items for name in classes_of(item)})
    pooled = {method: _measure(pairs, classes) for method, pairs in results.items()}
    each = {method: [_measure([pair], classes) for pair in pairs] for method, pairs in results.items()}
    spread = {method: round(statistics.pstdev(one.accuracy for one in own), 4) for method, own in each.items()}
    rival = max(methods[1:], key=lambda method: pooled[method].accuracy, default=None)
    folds = [
        Fold(
            **asdict(each[FULL][number]),
            fold=parts.fold,
            draw=draw + 1,
            labeled=len(parts.labelled),
            pool=len(parts.pool),
            tested=len(parts.test),
            train_s=results[FULL][number][1].train_s,
            labels_only=each[rival][number] if rival else None,
        )
        for number, (draw, parts) in enumerate(splits)
    ]
    labels_only = LabelsOnly(**asdict(pooled[rival]), accuracy_sd=spread[rival], method=rival) if rival else None
    return Evaluation(
        **asdict(pooled[FULL]),
        accuracy_sd=spread[FULL],
        labels_only=labels_only,
        teacher=_measure([(parts, _scored(trial, trial.teacher)) for parts, trial in results[FULL]], classes),
        linear_probe=_measure([(parts, _scored(trial, trial.probe)) for parts, trial in results[FULL]], classes),
        folds=folds,
    )


def draw_splits(items: list[Item], protocol: Protocol) -> list[tuple[int, Split]]:
    """A fold's draws are the same whichever other folds are tested."""
    names = fold_names(items)
    if unknown := set(protocol.test_folds) - set(names):
        raise UsageError(f"There is no fold {', '.join(sorted(unknown))}. The folds are {', '.join(names)}.")
    return [
        (draw, split(items, name, protocol.labels_per_class, np.random.default_rng([protocol.seed, number, draw])))
        for number, name in enumerate(names)
        if name in (protocol.test_folds or names)
        for draw in range(protocol.draws)
    ]


def _scored(trial: Trial, scores: Scores) -> Trial:
    """With another model's scores, which are tags from a half up."""
    return replace(trial, scores=scores, tags=[[name for name in row if row[name] >= 0.5] for row in scores])


def _measure(pairs: list[tuple[Split, Trial]], classes: list[str]) -> Metrics:
    truth = [[name in classes_of(item) for name in classes] for parts, _ in pairs for item in parts.test]
    scores = [[row.get(name, 0) for name in classes] for _, trial in pairs for row in trial.scores]
    tagged = [[name in row for name in classes] for _, trial in pairs for row in trial.tags]
    return measure(np.array(truth), np.array(scores), np.array(tagged))
