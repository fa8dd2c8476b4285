"""A large segment's shortcut: its vectors as a byte for each dimension, in FAISS lists around centroids."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import faiss
import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import Floats
from earmark.serving.encoder import unit

BLOCK = 8192  # vectors that are worked on at a time
TRAINED_ON = 40  # vectors for each list
RECALL = 0.98  # of each trial's neighbours, which the probed lists must hold
TRIALS = 500
DEPTH = 200  # neighbours of a trial; a stored vector's nearest few are easier to find than those of a new sound
TRIAL_SAMPLE = 16_384  # vectors, among which they are sought
SCANNED = 4  # further vectors, for each that a search wants

Ids = NDArray[np.int64]


def row_blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, count, BLOCK))


@dataclass(frozen=True, eq=False)
class InvertedLists:
    """A centroid is always made from its list's present members, so it keeps nothing of a deleted one."""

    data: NDArray[np.uint8]  # a serialised `IndexIVFScalarQuantizer`, which is searched where it lies
    scale: float  # from a vector to its bytes

    @classmethod
    def of(cls, ids: Ids, owners: Ids, vectors_at: Callable[[slice | Ids], Floats]) -> InvertedLists:
        """Vectors of one owner are too alike to serve as each other's neighbours in the trials."""
        rng, count = np.random.default_rng(0), math.isqrt(len(ids))
        sample = vectors_at(rng.choice(len(ids), min(len(ids), TRAINED_ON * count), replace=False))
        dimensions, scale = sample.shape[1], 127 / max(float(np.abs(sample).max()), 1e-6)
        clustering = faiss.Kmeans(dimensions, count, niter=6, spherical=True, min_points_per_centroid=1)
        clustering.train(sample)

        codes = faiss.ScalarQuantizer.QT_8bit_direct_signed  # compared as integers, twice as fast as trained codes
        index = faiss.IndexIVFScalarQuantizer(
            clustering.index, dimensions, count, codes, faiss.METRIC_INNER_PRODUCT, False
        )
        index.is_trained = True
        lists = np.empty(len(ids), np.int64)
        for rows in row_blocks(len(ids)):
            vectors = vectors_at(rows)
            lists[rows] = (vectors @ clustering.centroids.T).argmax(axis=1)
            whole = _whole(vectors, scale)
            index.add_core(len(whole), *map(faiss.swig_ptr, (whole, ids[rows], lists[rows])))
        centroids = _recentre(index)

        trials, others = (rng.choice(len(ids), min(len(ids), most), replace=False) for most in (TRIALS, TRIAL_SAMPLE))
        queries, depth = vectors_at(trials), min(len(others), math.ceil(DEPTH * len(others) / len(ids)))
        cosines = queries @ vectors_at(others).T
        cosines[owners[trials, None] == owners[others]] -= 2
        neighbours = others[np.argpartition(cosines, -depth)[:, -depth:]]
        turns = np.argsort(np.argsort(-queries @ centroids.T))  # (trial, list): when that list would be probed
        index.nprobe = 1 + int(np.quantile(np.take_along_axis(turns, lists[neighbours], axis=1), RECALL))
        return cls(faiss.serialize_index(index), scale)

    @cached_property
    def index(self) -> faiss.IndexIVF:
        return faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(self.data), len(self.data)))

    @property
    def error(self) -> float:
        """The deviation that rounding gives a cosine."""
        return 1 / (self.scale * math.sqrt(12))

    def search(self, queries: Floats, k: int) -> tuple[Floats, Ids]:
        """Rough cosines, and ids. There are `k` of them if the segment has so many."""
        index, scales = self.index, 127 / np.maximum(np.abs(queries).max(axis=1, keepdims=True), 1e-6)
        probes = index.nprobe + SCANNED * k * index.nlist // index.ntotal
        while True:
            products, ids = index.search(_whole(queries, scales), k, params=faiss.SearchParametersIVF(nprobe=probes))
            if probes >= index.nlist or (ids >= 0).all():
                return np.divide(products, scales * self.scale, out=products, where=ids >= 0), ids
            probes *= 4

    def without(self, ids: Ids) -> InvertedLists:
        index = faiss.deserialize_index(self.data)
        index.remove_ids(ids)
        _recentre(index)
        return InvertedLists(faiss.serialize_index(index), self.scale)


def _whole(vectors: Floats, scale: float | NDArray) -> Floats:
    return np.rint(vectors * scale).clip(-127, 127)


def _recentre(index: faiss.IndexIVF) -> Floats:
    sums = np.zeros((index.nlist, index.d), np.int64)
    for number in range(index.nlist):
        if size := index.invlists.list_size(number):
            codes = faiss.rev_swig_ptr(index.invlists.get_codes(number), size * index.d).reshape(size, -1)
            sums[number] = codes.sum(axis=0, dtype=np.int32) - 128 * size
    index.quantizer.reset()
    index.quantizer.add(centroids := unit(sums))
    return centroids
