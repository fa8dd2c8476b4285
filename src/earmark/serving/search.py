"""Similar uploads: the index proposes candidates, and their exact windows rank them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.records import Hit
from earmark.serving.encoder import pool_upload
from earmark.serving.frontend import tile_spans
from earmark.serving.index import SOUND, UPLOAD, Index, content_ids
from earmark.serving.vectors import windows_of
from earmark.store import contents, uploads
from earmark.store.files import Files

PROBES = 16  # windows of the query that are looked up in the index
COMPARED = 256  # windows of the query that are compared with each candidate
NEAREST_WINDOWS = 64  # for each probe


def similar_uploads(
    db: Connection, files: Files, encoder_id: str, query: Floats, k: int, leave_out: str | None = None
) -> list[Hit]:
    """An upload's score is the mean, over the query's windows, of the cosine to its own nearest window."""
    sound = Index.open(db, files, encoder_id, SOUND)
    whole = Index.open(db, files, encoder_id, UPLOAD)
    # Windows find a short match within a long upload; whole uploads make sure that there are enough candidates.
    by_window = sound.search(_spread(query, PROBES), NEAREST_WINDOWS)[1].ravel()
    wanted = 2 * k + 32
    while True:
        ids = np.concatenate([by_window, whole.search(pool_upload(query)[None], wanted)[1].ravel()])
        owners = uploads.by_content(db, set(content_ids(ids[ids >= 0]).tolist()))
        if len(owners) > k or wanted >= len(whole):  # the index may hold content that has since been replaced
            break
        wanted *= 4

    hits = []
    for content in contents.by_ids(db, owners).values():
        score, first, last = _compare(query, windows_of(sound, content))
        spans = tile_spans(content.timeline).round(3).tolist()
        hits += [Hit(each.id, each.source, score, spans[first][0], spans[last][1]) for each in owners[content.id]]
    return sorted((hit for hit in hits if hit.id != leave_out), key=lambda hit: (-hit.score, hit.id))[:k]


def _compare(query: Floats, windows: Floats) -> tuple[float, int, int]:
    """The score, and the first and last of the run of windows, as long as the query, that is most like it."""
    cosines = _spread(query, COMPARED) @ windows.T
    length = min(len(query), len(windows))
    first = int(sliding_window_view(cosines.max(axis=0), length).sum(axis=1).argmax())
    return round(float(cosines.max(axis=1).mean()), 4), first, first + length - 1


def _spread(windows: Floats, most: int) -> Floats:
    return windows[np.linspace(0, len(windows) - 1, min(most, len(windows))).round().astype(int)]
