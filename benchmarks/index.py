"""Grows an archive night by night, and sets its index against exact search. Then it filters, searches and deletes.

The vectors are real embeddings of augmented clips, with jitter to make up the number. Queries are windows of other
recordings. Peak memory is resident memory, so it counts each page of a mapped file that the process has touched.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import faiss
import numpy as np
from embeddings import Embeddings
from measuring import EARMARK, data_folder, measure
from sqlalchemy import insert

from earmark.jobs.job import job_in, unreported
from earmark.serving import merging, vectors
from earmark.serving.encoder import ONNX_PART, load_encoder, unit
from earmark.serving.fingerprints import DIMENSIONS
from earmark.serving.frontend import TILE, tile_spans
from earmark.serving.index import FINGERPRINTS, SOUND, Index, content_ids, vector_ids, write_segment
from earmark.serving.matching import PHASES, SEED_COSINE
from earmark.serving.search import Filter, similar_uploads
from earmark.serving.tagging import live_encoder
from earmark.store import models, schema, segments, uploads
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.store.uploads import Upload
from earmark.times import Crop, Timeline

K = 10
WINDOWS = 30  # of an upload
BATCH, NIGHT = 250, 32  # uploads in a batch, and batches in a night
CHANNELS = 1000
PRINTS = 1_000_000
TIMELINE = Timeline.of([(0, WINDOWS * TILE)])


def build(home: Home, source: Home, embeddings: Embeddings, count: int) -> dict:
    """Each night is a job that commits batches and merges, as the index stage does."""
    began, onnx = time.perf_counter(), source.query(live_encoder).read(source.files, ONNX_PART)
    with job_in(home, "index", unreported) as job, job.home.writing() as db:
        models.add(db, encoder := models.write(job.home.files, "encoder", {ONNX_PART: onnx}, {"trunk": ""}, None))
        models.assign(db, "encoder", encoder.id)
    made = enumerate(embeddings.uploads(count, WINDOWS, np.random.default_rng(0)), 1)
    spans, merging_s = tile_spans(TIMELINE), 0.0
    content = {"status": "ok", "duration_s": TIMELINE.kept_s, "partial": False, "timeline": TIMELINE.kept}
    for _ in range(0, count, BATCH * NIGHT):
        with job_in(home, "index", unreported) as job:
            for _ in range(NIGHT):
                if batch := {key: (windows, spans) for key, windows in islice(made, BATCH)}:
                    embedded = vectors.write(job.home.files, encoder, batch)
                    with job.home.writing() as db:
                        db.execute(insert(schema.contents), [content | {"id": x, "key": f"{x:x}"} for x in batch])
                        uploads.put(db, [upload_of(key) for key in batch])
                        vectors.commit(db, encoder, embedded)
            merging_s -= time.process_time()
            merging.merge(job.home, encoder.id)
            merging_s += time.process_time()
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {"wall_s": time.perf_counter() - began, "merging_cpu_s": merging_s, "peak_gb": peak_gb}


def upload_of(key: int) -> Upload:
    columns = {"channel": str(key % CHANNELS), "tenth": str(key % 10)}
    return Upload(str(key), f"https://example.com/{key}", Crop(0, None), content_id=key, metadata=columns)


def timed(work: Callable, inputs: Iterable) -> tuple[list, float]:
    """The results, and the mean milliseconds of CPU time."""
    began = time.process_time()
    results = [work(each) for each in inputs]
    return results, 1000 * (time.process_time() - began) / len(results)


def against_exact(index: Index, queries: np.ndarray) -> dict:
    """One query at a time, on one thread, each side after it has touched the pages that it needs."""

    def exact(query: np.ndarray) -> np.ndarray:
        found = [(ids, *faiss.knn(query, values, K, faiss.METRIC_INNER_PRODUCT)) for ids, values in index.entries()]
        cosines, ids = np.hstack([own for _, own, _ in found]), np.hstack([ids[rows] for ids, _, rows in found])
        return ids[:, np.argsort(-cosines[0])[:K]]

    exact(queries[:1])
    truth, exact_ms = timed(exact, queries[:, None])
    timed(lambda query: index.search(query, K), queries[:, None])
    found, index_ms = timed(lambda query: index.search(query, K)[1], queries[:, None])
    recall = np.mean([np.isin(mine, true) for mine, true in zip(found, truth, strict=True)])
    return {"vectors": len(index), "recall": recall, "exact_ms": exact_ms, "ms": index_ms, "times": exact_ms / index_ms}


def as_a_user(home: Home, clips: list[np.ndarray]) -> dict:
    encoder, figures = home.query(live_encoder), {}

    def search(clip: np.ndarray, columns: dict[str, str]) -> list:
        hits = home.query(lambda db: similar_uploads(db, home.files, encoder.id, clip, K, Filter(columns=columns)))
        assert len(hits) == K
        assert all(columns.items() <= upload_of(int(hit.id)).metadata.items() for hit in hits)
        return hits

    for name, columns in {"search": {}, "one_in_10": {"tenth": "3"}, "one_in_1000": {"channel": "7"}}.items():
        figures[f"{name}_ms"] = timed(lambda clip: search(clip, columns), clips)[1]  # noqa: B023
    command, gone = [*EARMARK, "--home", home.path], search(clips[0], {})[0].id
    clip = min((data_folder() / "esc10").rglob("*.ogg"))
    figures["cold_search_s"] = min(measure(*command, "search", clip).seconds for _ in range(3))
    figures["delete_s"] = measure(*command, "delete", gone).seconds
    assert int(gone) not in content_ids(home.query(lambda db: Index.open(db, home.files, encoder.id, SOUND).ids()))
    assert gone not in [hit.id for hit in search(clips[0], {})]
    return figures


def among_prints(files: Files) -> dict:
    """Random ones, against the prints of a five-second query."""
    prints = unit(np.random.default_rng(0).standard_normal((PRINTS + 6 * PHASES, DIMENSIONS), np.float32))
    stored, query, flat = prints[:PRINTS], prints[PRINTS:], faiss.IndexFlatIP(DIMENSIONS)
    index = Index(files, [write_segment(files, "", FINGERPRINTS, [(vector_ids(1, PRINTS), stored)])])
    flat.add(stored)
    faiss_ms = timed(lambda each: flat.range_search(each, SEED_COSINE), [query])[1]
    return {"prints": PRINTS, "faiss_ms": faiss_ms, "ms": timed(lambda x: index.within(x, SEED_COSINE), [query])[1]}


def report(name: str, figures: dict) -> None:
    print(name, json.dumps({key: round(float(value), 3) for key, value in figures.items()}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Home, help="a home whose live encoder is used; it is not changed")
    parser.add_argument("--vectors", type=int, default=10_000_000, help="a million take 2.5 GB of disk")
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the archive, for later runs to use again")
    options = parser.parse_args()
    faiss.omp_set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        if not (saved := folder / "embeddings.npz").exists():
            encoder = load_encoder(options.home.files, options.home.query(live_encoder))
            np.savez(saved, **vars(Embeddings.of_clips(encoder)))
        embeddings, home = Embeddings(**np.load(saved)), Home(folder / f"home-{options.vectors}")
        if not (built := home.path / "built.json").exists():
            built.write_text(json.dumps(build(home, options.home, embeddings, -(-options.vectors // WINDOWS))))
        parts = home.query(lambda db: segments.of_space(db, live_encoder(db).id, SOUND))
        index_gb = sum(Path(home.files.path(part.file)).stat().st_size for part in parts) / 1e9
        report("build", json.loads(built.read_text()) | {"segments": len(parts), "index_gb": index_gb})

        queries = np.random.default_rng(1).permutation(embeddings.queries)[: options.queries]
        report("archive", against_exact(Index(home.files, parts), queries))
        clips = np.split(embeddings.queries, np.flatnonzero(np.diff(embeddings.query_clips)) + 1)
        report("as a user", as_a_user(home, clips[:: len(clips) // 10]))

        files, ids = Files.in_folder(Path(scratch)), vector_ids(0, len(embeddings.takes))
        real = write_segment(files, "", SOUND, [(ids + embeddings.takes * vector_ids(1), embeddings.stored)])
        report("without jitter", against_exact(Index(files, [real]), queries))
        report("matches", among_prints(files))


if __name__ == "__main__":
    main()
