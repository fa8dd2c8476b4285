"""The order of the page."""

from importlib.resources import files

from earmark.evaluation.report import tables
from earmark.evaluation.report.confusion import confusion
from earmark.evaluation.report.curves import learning_curves, score_curves
from earmark.evaluation.report.maps import maps
from earmark.evaluation.report.markup import Html, name, remark, tag
from earmark.evaluation.report.representations import Representations
from earmark.evaluation.report.suspects import wrong_labels
from earmark.evaluation.study import MFCC, REFERENCE, Study

SHARED = [REFERENCE, MFCC]  # embeddings that are the same whatever the recipe
HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'\">"
    '<link rel="icon" href="data:,">'
)


def page(studies: list[Study]) -> str:
    """The report on one study, or on several of the same clips and folds."""
    first, representations = studies[0], Representations(studies)
    sections = [_recipe(study, index, representations) for index, study in enumerate(studies)]
    sections.append(tag("section", tag("h2", "The clips before training"), maps(first, SHARED), id="clips"))
    title = f"Cross-validation of {first.evaluation.recipe}"
    if len(studies) > 1:
        title = f"Comparison of {len(studies)} recipes"
        table = tables.comparison([study.evaluation for study in studies])
        sections.insert(0, tag("section", tag("h2", "Summary"), table, representations.between_models(), id="summary"))
    style = Html(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    head = tag("head", HEAD, tag("title", f"{title} · Earmark"), tag("style", style))
    body = tag("body", tag("header", tag("h1", title), _extent(first)), tag("main", *sections))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _recipe(study: Study, index: int, representations: Representations) -> Html:
    evaluation = study.evaluation
    return tag(
        "section",
        tag("h2", name(evaluation.recipe)),
        tables.headline(evaluation),
        tag("ul", *(tag("li", note) for note in evaluation.notes), class_="notes") if evaluation.notes else "",
        tables.overall(evaluation),
        tables.by_fold(evaluation),
        tables.by_class(study),
        confusion(evaluation),
        score_curves(study),
        learning_curves(study),
        maps(study, [kind for kind in study.embeddings if kind not in SHARED]),
        representations.of_study(index),
        wrong_labels(study),
        id=f"recipe-{index + 1}",
    )


def _extent(study: Study) -> Html:
    folds = study.evaluation.folds
    draws = max((fold.draw for fold in folds), default=1)
    counts = {
        "Tested clips": len(study.clips) // draws,
        "Classes": len(study.evaluation.classes),
        "Folds": len({fold.fold for fold in folds}),
        **({"Draws of the labels": draws} if draws > 1 else {}),
    }
    return remark(" · ".join(f"{label}: {count:,}" for label, count in counts.items()))
