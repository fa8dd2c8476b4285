"""Cross-validates the whole job or any recipes, all on the same splits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from earmark.errors import EarmarkError, UsageError
from earmark.evaluation.corpus import Corpus, copies_in
from earmark.evaluation.figures import Results, study_of
from earmark.evaluation.kept import Kept, Trial
from earmark.evaluation.recipe_trials import Attempt, Failure, run_attempt
from earmark.evaluation.splits import Split, classes_of, fold_names, leak_notes, split, with_folds
from earmark.evaluation.study import Study
from earmark.evaluation.trials import Method, Trials
from earmark.ingest.items import Item, printable
from earmark.ingest.scratch import scratch_folder
from earmark.jobs.cluster import Cluster
from earmark.jobs.job import Job
from earmark.progress import Progress
from earmark.records import Report
from earmark.serving.sampling import evenly
from earmark.settings import Settings
from earmark.settings.recipes import WHOLE_JOB
from earmark.ssl.heads import require_libraries
from earmark.ssl.hub import fetch

FULL: Method = "with the pool"
LABELS_ALONE: tuple[Method, ...] = ("student", "encoder zero")
EMBEDDED = 400  # test clips of the first fold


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


@contextmanager
def cross_validated(
    items: list[Item], names: list[str], protocol: Protocol, settings: Settings, progress: Progress
) -> Iterator[list[Study]]:
    """A study of each recipe. Their audio can be read, and their trials are kept, until the block ends well.

    A recipe that fails has no study, and the others' notes say why. If all fail, that is an error.
    """
    recipes = {name: settings.recipe(name) for name in names if name != WHOLE_JOB}
    for name, recipe in recipes.items():
        require_libraries(recipe)
        if recipe.network == "cnn-ctc" and any(len(classes_of(item)) > 1 for item in items):
            raise UsageError(f'"{name}" takes at most one class for each clip, and some of these have several.')
    fetch(recipes.values())
    draw_splits(with_folds(items, protocol.seed), protocol)  # refuses wrong folds before any work
    with (
        scratch_folder() as scratch,
        Cluster(settings) as cluster,
        Trials(settings, cluster, scratch, progress) as trials,
        trials.scratch_job() as job,
    ):
        corpus = Corpus.of(job, items)
        if job.report.mostly_failed:
            raise EarmarkError(f"Most of the clips could not be read. {job.report.first_failures[0].error.message}")
        copies = copies_in(job, corpus)
        items = with_folds(items, protocol.seed, copies)
        draws, splits = zip(*draw_splits(items, protocol, copies), strict=True)
        audible = [item.id for item in splits[0].test if item.id in corpus.sounds]
        embedded = [[audible[row] for row in evenly(len(audible), EMBEDDED)]] + [[]] * (len(splits) - 1)

        seed, pairs = settings.training.seed, list(zip(splits, embedded, strict=True))
        attempts = [
            Attempt(name, recipe, parts, corpus.only(parts.labelled + parts.test), seed, own)
            for name, recipe in recipes.items()
            for parts, own in pairs
        ]
        found, failures = _attempted(job, trials.kept, attempts)
        results = {name: Results(own, {}) for name, own in found.items()}
        if WHOLE_JOB in names:
            alone = LABELS_ALONE if protocol.labels_per_class and protocol.baselines else ()
            try:
                full = [trials.get(parts, FULL, own) for parts, own in pairs]
                results[WHOLE_JOB] = Results(full, {x: [trials.get(parts, x) for parts in splits] for x in alone})
            except EarmarkError as error:
                if not results:
                    raise
                failures.append(f'"{WHOLE_JOB}": {error}')
        if not results:
            raise EarmarkError(failures[0])
        notes = [f"Failed and left out: {failure}" for failure in failures]
        notes += leak_notes(items, copies) + _notes(items, splits, corpus, job.report)
        done = [name for name in names if name in results]
        yield [study_of(name, results[name], list(splits), list(draws), embedded[0], corpus, notes) for name in done]
        trials.kept.forget()


def draw_splits(
    items: list[Item], protocol: Protocol, copies: dict[str, set[str]] | None = None
) -> list[tuple[int, Split]]:
    """A fold's draws are the same whichever other folds are tested."""
    names = fold_names(items)
    if unknown := set(protocol.test_folds) - set(names):
        raise UsageError(f"There is no fold {', '.join(sorted(unknown))}. The folds are {', '.join(names)}.")
    return [
        (draw, split(items, name, protocol.labels_per_class, np.random.default_rng([protocol.seed, n, draw]), copies))
        for n, name in enumerate(names)
        if name in (protocol.test_folds or names)
        for draw in range(protocol.draws)
    ]


def _attempted(job: Job, kept: Kept, attempts: list[Attempt]) -> tuple[dict[str, list[Trial]], list[str]]:
    """The trials of each recipe that never failed, and why each of the others first did."""

    def name_of(attempt: Attempt) -> str:
        return kept.name(attempt.parts, attempt.recipe, attempt.seed, attempt.embedded, job.home.settings.silence)

    names = {id(attempt): name_of(attempt) for attempt in attempts}
    trials: dict[str, Trial | Failure] = {name: own for name in names.values() if (own := kept.get(name))}
    if due := list({names[id(each)]: [each] for each in attempts if names[id(each)] not in trials}.values()):
        advance = job.progress("Training recipes", len(due))
        for [attempt], trial in job.cluster.map(run_attempt, due, Attempt.failed, wants_gpu=True):
            trials[names[id(attempt)]] = kept.put(names[id(attempt)], trial) if isinstance(trial, Trial) else trial
            advance(1)
    found, failures = defaultdict(list), dict[str, str]()
    for attempt in attempts:
        if isinstance(trial := trials[names[id(attempt)]], Trial):
            found[attempt.name].append(trial)
        else:
            failures.setdefault(attempt.name, trial.message)
    return {name: own for name, own in found.items() if name not in failures}, list(failures.values())


def _notes(items: list[Item], splits: Sequence[Split], corpus: Corpus, report: Report) -> list[str]:
    """What makes the figures mean less than they seem to."""
    notes = []
    if failed := report.ingested.get("failed"):
        notes.append(f"Clips that cannot be read: {failed:,}. The first: {report.first_failures[0].error.message}")
    if unheard := [printable(item.source) for item in items if classes_of(item) and item.id not in corpus.sounds]:
        notes.append(
            f"Clips that have a class and no sound, and so count as wrong: {len(unheard):,}, such as {unheard[0]}."
        )
    for parts in {parts.fold: parts for parts in splits}.values():
        tested, learnt = ({name for item in own for name in classes_of(item)} for own in (parts.test, parts.labelled))
        if tested - learnt:
            notes.append(
                f"Fold {parts.fold} tests classes that no other fold has: {', '.join(sorted(tested - learnt))}."
            )
    if len({name for item in items for name in classes_of(item)}) == 1:
        notes.append("With one class, accuracy and mAP@3 say nothing. Go by mAP and F1.")
    return notes
