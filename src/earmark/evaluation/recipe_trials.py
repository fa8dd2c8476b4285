"""One trial of a recipe: a plain function, so that many can run side by side as Ray tasks."""

import time
from dataclasses import dataclass
from itertools import compress

import numpy as np

from earmark.errors import EarmarkError
from earmark.evaluation.corpus import Corpus
from earmark.evaluation.kept import Trial
from earmark.evaluation.splits import Split, classes_of
from earmark.evaluation.study import BLOCKS, FINAL
from earmark.ingest.samples import as_floats
from earmark.settings.recipes import Recipe
from earmark.ssl.classifier import frames_of, hear, tags_of
from earmark.ssl.device import one_thread
from earmark.ssl.holdout import by_first_key
from earmark.ssl.recipe_training import train_recipe
from earmark.store.database import in_batches
from earmark.times import to_seconds

PAGE = 256  # test clips in memory at a time


@dataclass(frozen=True)
class Failure:
    message: str


@dataclass(frozen=True)
class Attempt:
    name: str
    recipe: Recipe
    parts: Split
    corpus: Corpus
    seed: int
    embedded: list[str]  # the test clips whose embeddings are wanted

    def failed(self, cause: str = "Its worker died repeatedly; is memory short?") -> Failure:
        return Failure(f'"{self.name}", fold {self.parts.fold}: {cause}')


def run_attempt(batch: list[Attempt]) -> Trial | Failure:
    """On one thread, so that times can be compared."""
    [attempt] = batch
    try:
        with one_thread():
            return _trial(attempt)
    except EarmarkError as error:
        return attempt.failed(str(error))


def _trial(attempt: Attempt) -> Trial:
    corpus, recipe, test = attempt.corpus, attempt.recipe, attempt.parts.test
    labelled = [item for item in attempt.parts.labelled if item.id in corpus.sounds]
    if not (classes := sorted({name for item in labelled for name in classes_of(item)})):
        raise EarmarkError("No training clip has both a class and sound.")
    targets = np.array([[name in classes_of(item) for name in classes] for item in labelled], np.float32)
    groups = by_first_key((item.group or item.source, corpus.sounds[item.id].key) for item in labelled)
    clips = (as_floats(corpus.audio(item.id)) for item in labelled)
    start = time.monotonic()
    model = train_recipe(recipe, clips, targets, groups, attempt.seed, lambda epochs: None)
    train_s = time.monotonic() - start

    scores, final, blocks = (dict[str, np.ndarray]() for _ in range(3))
    busy_s, heard_s = 0.0, 1e-9
    for page in in_batches((item.id for item in test if item.id in corpus.sounds), PAGE):
        audio = [as_floats(corpus.audio(key)) for key in page]
        start = time.process_time()
        heard = hear(model.network, [frames_of(each, recipe) for each in audio], recipe)
        scores |= dict(zip(page, model.scores(heard), strict=True))
        busy_s, heard_s = busy_s + time.process_time() - start, heard_s + to_seconds(sum(map(len, audio)))
        final |= dict(zip(page, heard.embeddings, strict=True))
        blocks |= dict(zip(page, heard.frame_level, strict=True))
    table = np.array([scores.get(item.id, np.zeros(len(classes))) for item in test])
    kinds = {FINAL: final} | ({BLOCKS: blocks} if recipe.network == "tcdcn" else {})
    return Trial(
        scores=[dict(zip(classes, row, strict=True)) for row in table.tolist()],
        tags=[list(compress(classes, row)) for row in tags_of(table, model.is_exclusive)],
        train_s=round(train_s, 1),
        parameters=model.parameters,
        tag_s_per_hour=3600 * busy_s / heard_s,
        curves=model.curves,
        embeddings={kind: [own[key].tolist() for key in attempt.embedded] for kind, own in kinds.items()},
    )
