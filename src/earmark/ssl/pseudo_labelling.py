"""The teacher listens to excerpts of the pool."""

from earmark.records.stored import Model
from earmark.ssl.excerpts import Excerpt
from earmark.ssl.frames import FrameCache
from earmark.ssl.recipe_teacher import load_teacher
from earmark.store import pseudo_labels
from earmark.store.outputs import Written
from earmark.store.pseudo_labels import PseudoLabel

THRESHOLD = 0.5


def pseudo_label(frames: FrameCache, model: Model, recordings: list[list[Excerpt]]) -> Written:
    """Writes one file of soft labels, for the excerpts of some recordings."""
    excerpts = [excerpt for own in recordings for excerpt in own]
    frames.fill(excerpts)
    teacher = load_teacher(frames.files, model)
    predictions = teacher.predict([teacher.reduce(frames.read(excerpt)) for excerpt in excerpts])
    guesses = []
    for excerpt, row in zip(excerpts, predictions.tolist(), strict=True):
        scores = dict(zip(teacher.shape.classes, row, strict=True))
        guesses.append(
            PseudoLabel(
                content_id=excerpt.content.id,
                teacher=model.id,
                start_s=excerpt.spans[0].start_s,
                end_s=excerpt.spans[-1].end_s,
                first_sample=excerpt.first,
                sample_count=excerpt.count,
                scores=scores,
                labels=[name for name, score in scores.items() if score >= THRESHOLD],
                confidence=max(row),
            )
        )
    return pseudo_labels.write(frames.files, guesses)
