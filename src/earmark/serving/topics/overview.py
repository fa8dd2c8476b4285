"""The topics as a list, and the archive as a map."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.records.topics import MapPoint, TopicKind, TopicSummary
from earmark.serving.topics.description import Describer
from earmark.serving.topics.electorate import statements
from earmark.serving.topics.lookup import MOST_PARTS, TopicLookup
from earmark.store import clusters, contents, given_topics, uploads
from earmark.store.home import Home

EXAMPLES = 5
MAPPED = 1500  # uploads
PLAYED_S = 10.0
PERPLEXITY = 30


def summaries(db: Connection) -> list[TopicSummary]:
    """Largest first."""

    def examples(content_ids: list[int]) -> list[str]:
        owners = uploads.by_content(db, content_ids[:EXAMPLES])
        return [owners[key][0].id for key in content_ids[:EXAMPLES] if key in owners]

    sizes, found = clusters.sizes(db), []
    for given in given_topics.listed(db).values():
        found.append(
            TopicSummary(given.name, given.size, examples(given_topics.latest(db, given, EXAMPLES)), "given", None)
        )
    for each in clusters.listed(db):
        kind: TopicKind = "adopted" if each.is_adopted else "discovered"
        typical = examples(clusters.typical(db, each.id, EXAMPLES))
        found.append(TopicSummary(each.name, sizes.get(each.id, 0), typical, kind, each.id))
    if not found:
        for name, stating in statements(db)[1].items():
            found.append(TopicSummary(name, len(stating), examples(stating), "label", None))
    return sorted(found, key=lambda each: (-each.size, each.topic))


def mapped(db: Connection, home: Home) -> tuple[list[MapPoint], Floats]:
    """A fair sample of the uploads, as yet without places, and their vectors."""
    from earmark.serving.topics.clustering import upload_vectors  # scikit-learn is slow to import

    describer, lookup = Describer.live(db, home), TopicLookup.live(db, home.files)
    parts = describer.stored(db, home.files, contents.sample(db, describer.encoder_id, MAPPED), MOST_PARTS)
    voted = lookup.of_stored(db, home.files, parts) if lookup else {}
    owners, member_of = uploads.by_content(db, parts), clusters.of_contents(db, parts)
    names = {each.id: each.name for each in clusters.listed(db)}
    spelling = {cell: given.name for given in given_topics.listed(db).values() for cell in given.cells}
    points = []
    for key, own in parts.items():
        upload, topics = owners[key][0], voted.get(key, [])
        topic = spelling.get(upload.topic or "") or (topics[0].topic if topics else None)
        start_s, end_s = (topics[0].stretches[0].start_s, topics[0].stretches[0].end_s) if topics else own.spans[0]
        times = round(float(start_s), 3), round(float(min(end_s, start_s + PLAYED_S)), 3)
        points.append(MapPoint(upload.id, upload.source, 0.5, 0.5, topic, names.get(member_of.get(key, 0)), *times))
    return points, upload_vectors(list(parts.values())) if parts else np.empty((0, 0), np.float32)


def places(vectors: Floats) -> NDArray:
    """By t-SNE, from 0 to 1: (upload, 2)."""
    from sklearn.manifold import TSNE

    if len(vectors) < 4 or not np.ptp(vectors, axis=0).any():
        return np.repeat((np.arange(len(vectors))[:, None] + 0.5) / max(1, len(vectors)), 2, axis=1)
    flat = TSNE(perplexity=min(PERPLEXITY, len(vectors) / 4), max_iter=500, random_state=0).fit_transform(vectors)
    return ((flat - flat.min(axis=0)) / np.ptp(flat, axis=0).clip(1e-9)).astype(float).round(4)
