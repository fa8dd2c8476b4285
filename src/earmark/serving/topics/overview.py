"""The topics as a list, and the archive as a map."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.records import Topic
from earmark.records.topics import MapPoint, TopicSummary
from earmark.serving.topics.description import Describer, Parts
from earmark.serving.topics.electorate import statements
from earmark.serving.topics.lookup import MOST_PARTS, TopicLookup
from earmark.store import clusters, contents, given_topics, uploads
from earmark.store.clusters import Cluster
from earmark.store.home import Home

EXAMPLES = 5
MAPPED = 1500  # uploads
PLAYED_S = 10.0
PERPLEXITY = 30


def summaries(db: Connection) -> list[TopicSummary]:
    """Largest first."""
    sizes = clusters.sizes(db)
    found = [
        TopicSummary(each.name, each.size, _examples(db, given_topics.latest(db, each, EXAMPLES)), "given", None)
        for each in given_topics.listed(db).values()
    ]
    found += [summary_of(db, each, sizes.get(each.id, 0)) for each in clusters.listed(db)]
    if not found:
        for name, stating in statements(db)[1].items():
            found.append(TopicSummary(name, len(stating), _examples(db, stating[:EXAMPLES]), "label", None))
    return sorted(found, key=lambda each: (-each.size, each.topic))


def summary_of(db: Connection, cluster: Cluster, size: int) -> TopicSummary:
    typical = _examples(db, clusters.typical(db, cluster.id, EXAMPLES))
    return TopicSummary(cluster.name, size, typical, "adopted" if cluster.is_adopted else "discovered", cluster.id)


def _examples(db: Connection, content_ids: list[int]) -> list[str]:
    owners = uploads.by_content(db, content_ids)
    return [owners[key][0].id for key in content_ids if key in owners]


def mapped(db: Connection, home: Home) -> tuple[list[MapPoint], Floats]:
    """A fair sample of the uploads, as yet without places, and their vectors."""
    from earmark.serving.topics.clustering import upload_vectors  # scikit-learn is slow to import

    lookup = TopicLookup.live(db, home.files)
    describer = lookup.describer if lookup else Describer.live(db, home)
    described = describer.each(db, home.files, contents.sample(db, describer.encoder_id, MAPPED))
    parts, voted = dict[int, Parts](), dict[int, list[Topic]]()
    for key, whole, topics in lookup.voted(described) if lookup else ((*each, []) for each in described):
        parts[key], voted[key] = whole.some(MOST_PARTS), topics
    owners, member_of = uploads.by_content(db, parts), clusters.of_contents(db, parts)
    names = {each.id: each.name for each in clusters.listed(db)}
    spelling = {cell: given.name for given in given_topics.listed(db).values() for cell in given.cells}
    points = []
    for key, own in parts.items():
        upload, topics = owners[key][0], voted[key]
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
