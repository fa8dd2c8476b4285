"""Labels and the block list."""

from dataclasses import dataclass

from pydantic import Field

from earmark.records.moderation import Block
from earmark.records.stored import Label
from earmark.serving.archive import require_sound, sound_of, with_id
from earmark.serving.moderation import blocking
from earmark.store import blocks, label_edits
from earmark.web.guard import needs, router
from earmark.web.routes.fields import ById, Fields, Name, Timed
from earmark.web.routes.uploads import InPath
from earmark.web.service import Shared

routes = router()


class Example(Timed, ById):
    present: bool = True


class Lesson(Fields):
    label: Name
    examples: list[Example] = Field(min_length=1, max_length=1000)


@dataclass(frozen=True)
class Taught:
    label: str
    examples: int


@routes.get("/classes", openapi_extra=needs("reader"))
def classes(service: Shared) -> list[str]:
    """Every class that has a label, whether or not the live model has learnt it."""
    return sorted(service.home.query(label_edits.class_names))


@routes.post("/labels", openapi_extra=needs("reviewer"))
def teach(service: Shared, lesson: Lesson) -> Taught:
    """Says where one class, old or new, is and is not heard. The recogniser then learns it in the background."""
    with service.home.writing() as db:
        [name] = label_edits.spelt(db, [label_edits.one_class(lesson.label)])
        stated = []
        for example in lesson.examples:
            content = sound_of(db, with_id(db, example.id), with_audio=True)
            if example.span:
                require_sound(example.id, content.timeline, example.span)
            stated.append(
                (content.id, Label(name, example.present, label_edits.part_of(content.timeline, example.span)))
            )
        label_edits.add_edits(db, stated)
    service.has_labels.set()
    return Taught(name, len(stated))


@routes.get("/blocks", openapi_extra=needs("reader"))
def block_list(service: Shared) -> list[Block]:
    return service.home.query(blocks.listed)


@routes.put("/blocks/{id:path}", openapi_extra=needs("admin"))
def block(service: Shared, id: InPath) -> list[Block]:
    """Has the copies of a stored upload queued, now and from now on."""
    return blocking.add(service.home, [service.home.query(lambda db: with_id(db, id)).id])


@routes.delete("/blocks/{id:path}", openapi_extra=needs("admin"))
def unblock(service: Shared, id: InPath) -> list[Block]:
    return blocking.remove(service.home, [id])
