"""The commands that cross-validate, and their tables."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from earmark.cli.app import Json, app, opened, print_all
from earmark.cli.layout import table
from earmark.cli.stages import AudioRoot
from earmark.cli.terminal import print_json, say
from earmark.errors import UsageError
from earmark.records.evaluation import Evaluation, Metrics

if TYPE_CHECKING:
    from earmark.api import Earmark

RECIPE_HELP = 'Such as tdnn-paper, tcdcn-paper or "tdnn-paper features=mfcc". The whole job is "earmark".'
CONFUSED_CLASSES = 15  # with more, the matrix is left to --json and --report

Labelled = Annotated[str, Argument(metavar="SOURCE", help="A labelled list or folder.")]
PerClass = Annotated[
    int | None, Option(metavar="N", help="Keep N labels a class; other training clips become the pool.")
]
TestFolds = Annotated[str, Option(metavar="A,B", help="Test on these folds alone.", show_default=False)]
Draws = Annotated[int, Option(metavar="N", help="Draw the labels N times for each fold.")]
Seed = Annotated[int, Option(metavar="N", help="Seeds the draws, and folds that are made up.")]
ReportFile = Annotated[str | None, Option(metavar="FILE", help="Also write a page (.html) or the figures (.json).")]


@app.command()
def evaluate(
    context: Context,
    source: Labelled,
    recipe: Annotated[str, Option(metavar="NAME", help=RECIPE_HELP)] = "earmark",
    audio_root: AudioRoot = None,
    labels_per_class: PerClass = None,
    test_folds: TestFolds = "",
    draws: Draws = 1,
    seed: Seed = 0,
    baselines: Annotated[bool, Option(help="With --labels-per-class, also train on the labels alone.")] = True,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Cross-validate, leaving the home as it was."""
    with opened(context.obj) as earmark:
        _say_list_notes(earmark, source, audio_root)
        evaluation = earmark.evaluate(
            source,
            recipe=recipe,
            audio_root=audio_root,
            labels_per_class=labels_per_class,
            test_folds=_listed(test_folds),
            draws=draws,
            seed=seed,
            baselines=baselines,
            report=report,
        )
    (print_json if as_json else _show_evaluation)(evaluation)
    _say_notes(evaluation, report)


@app.command()
def compare(
    context: Context,
    source: Labelled,
    recipe: Annotated[list[str], Option(metavar="NAME", help=f"{RECIPE_HELP} Repeatable.")],
    grid: Annotated[
        list[str] | None, Option(metavar="SETTING=A,B", help="Try each value in each recipe. Repeatable.")
    ] = None,
    audio_root: AudioRoot = None,
    labels_per_class: PerClass = None,
    test_folds: TestFolds = "",
    draws: Draws = 1,
    seed: Seed = 0,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Cross-validate several recipes side by side."""
    values: dict[str, list[str]] = {}
    for setting, _, own in (each.partition("=") for each in grid or ()):
        if not _listed(own):
            raise UsageError(f'A grid is like width=256,512; got "{setting}".')
        values.setdefault(setting.strip(), []).extend(_listed(own))
    with opened(context.obj) as earmark:
        _say_list_notes(earmark, source, audio_root)
        evaluations = earmark.compare(
            source,
            recipe,
            grid=values,
            audio_root=audio_root,
            labels_per_class=labels_per_class,
            test_folds=_listed(test_folds),
            draws=draws,
            seed=seed,
            report=report,
        )
    print_all(evaluations, as_json, _show_comparison)
    _say_notes(evaluations[0], report)


def _listed(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _say_list_notes(earmark: Earmark, source: str, audio_root: str | None) -> None:
    for note in earmark.ingest(labeled=source, audio_root=audio_root, dry_run=True).notes:
        say(note, "yellow", stderr=True)


def _say_notes(evaluation: Evaluation, report: str | None) -> None:
    for note in evaluation.notes:
        say(note, "yellow", stderr=True)
    if report:
        say(f"Wrote {report}.", stderr=True)


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _show_comparison(evaluations: list[Evaluation]) -> None:
    def row(each: Evaluation) -> list[str]:
        figures = map(_percent, (each.accuracy, each.accuracy_sd, each.f1, each.map, each.map_at_3))
        return [each.recipe, *figures, f"{each.parameters:,}", f"{each.train_s:.0f}", f"{each.tag_s_per_hour:.1f}"]

    columns = ("recipe", "accuracy", "deviation", "F1", "mAP", "mAP@3", "parameters", "training (s)", "tagging (s/h)")
    table(columns, map(row, sorted(evaluations, key=lambda each: (-each.accuracy, -each.map))))
    say("The deviation is over folds. Training is of one fold. Tagging is one core's seconds for an hour of sound.")


def _show_evaluation(evaluation: Evaluation) -> None:
    def figures(metrics: Metrics, alone: Metrics | None) -> list[str]:
        cells = [_percent(getattr(metrics, name)) for name in Metrics.__dataclass_fields__]
        return cells + ([_percent(alone.accuracy)] if alone else [])

    if len(evaluation.classes) <= CONFUSED_CLASSES:
        counts = zip(evaluation.classes, evaluation.confusion, strict=True)
        table(
            ["true class, taken for", *map(str, range(1, len(evaluation.classes) + 1)), "no score"],
            [[f"{n} {name}", *(str(count or ".") for count in own)] for n, (name, own) in enumerate(counts, 1)],
        )
        say()
    alone = evaluation.labels_only
    rows = [[x.fold, str(x.labeled), str(x.pool), str(x.tested), *figures(x, x.labels_only)] for x in evaluation.folds]
    rows.append(["all", "", "", str(sum(fold.tested for fold in evaluation.folds)), *figures(evaluation, alone)])
    columns = ["fold", "labels", "pool", "tested", "accuracy", "mAP@3", "mAP", "precision", "recall", "F1"]
    table(columns + ["labels only"] * bool(alone), rows)
    say("Figures are percentages. Precision, recall and F1 are of the tags, averaged over the classes.")
    say(f"Accuracy is {_percent(evaluation.accuracy)}, with a deviation of {_percent(evaluation.accuracy_sd)}.")
    if alone:
        best = f"{_percent(alone.accuracy)} at best ({alone.method})"
        say(f"Without the pool it is {best}, with a deviation of {_percent(alone.accuracy_sd)}.")
    for name, other in (("The teacher", evaluation.teacher), ("A linear probe on its frames", evaluation.linear_probe)):
        if other:
            say(f"{name} has an accuracy of {_percent(other.accuracy)} and a mAP of {_percent(other.map)}.")
    say(f"{evaluation.parameters:,} parameters tag an hour of sound in {evaluation.tag_s_per_hour:.1f} s of one core.")
