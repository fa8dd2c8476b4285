"""Runs an exported encoder. Its trunk hears each tile once, and a window is a tile pooled with its neighbours."""

import os
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import Chunk, Floats, regroup
from earmark.records.stored import Model
from earmark.serving.frontend import TILE, cut_tiles, log_mel, tile_spans
from earmark.store.files import Files
from earmark.times import Timeline

ONNX_PART = "encoder.onnx"
BATCH = 8  # tiles; more would leave the processor's cache
SHORT = 8  # batches, a minute; they need no thread of their own
AHEAD = 16  # batches by which decoding may lead the encoder


def onnx_session(onnx: bytes, threads: int = 1) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import; otherwise it reports to its makers
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_seed(0)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads  # a batch of files is spread over the cores, which scales better
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads leave the cores to others
    options.log_severity_level = 3
    available = onnxruntime.get_available_providers()
    providers = [name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in available]
    return onnxruntime.InferenceSession(onnx, options, providers=providers)


class Encoder:
    def __init__(self, onnx: bytes, threads: int = 1) -> None:
        self._session = onnx_session(onnx, threads)
        self.dimensions: int = self._session.get_outputs()[0].shape[1]

    def embed_tiles(self, chunks: Iterable[Chunk]) -> Floats:
        """(tile, dimension), not yet pooled or normalised."""
        batches = regroup((tiles.ravel() for tiles in cut_tiles(chunks)), BATCH * TILE)
        spectrograms = (log_mel(batch.reshape(-1, TILE)) for batch in batches)
        vectors = [np.empty((0, self.dimensions), np.float32), *map(self._run, islice(spectrograms, SHORT))]
        with ThreadPoolExecutor(1) as beside:  # so a long file uses a second core, while this one decodes
            waiting: deque[Future[Floats]] = deque()
            for batch in spectrograms:
                waiting.append(beside.submit(self._run, batch))
                if len(waiting) > AHEAD:
                    vectors.append(waiting.popleft().result())
        return np.concatenate([*vectors, *(each.result() for each in waiting)])

    def _run(self, spectrograms: Floats) -> Floats:
        return self._session.run(None, {"tiles": spectrograms})[0]


_loaded: dict[str, Encoder] = {}


def load_encoder(files: Files, model: Model, threads: int = 1) -> Encoder:
    """Each process keeps the two that it last loaded: the live one, and the one that is about to replace it."""
    if (encoder := _loaded.get(model.id)) is None:
        for older in list(_loaded)[:-1]:
            _loaded.pop(older, None)
        encoder = _loaded[model.id] = Encoder(model.read(files, ONNX_PART), threads)
    return encoder


def pool_windows(tiles: Floats, timeline: Timeline) -> Floats:
    """A unit vector for each tile, heard with its neighbours in the same stretch: (window, dimension).

    A neighbour counts as much as it is alike, so a lasting sound is steadied and a short one is not diluted.
    """
    spans, directions = tile_spans(timeline), unit(tiles)
    cosines = (directions[1:] * directions[:-1]).sum(axis=1, keepdims=True)
    weights = cosines.clip(0) * (spans[1:, :1] == spans[:-1, 1:])
    windows = tiles.copy()
    windows[1:] += weights * tiles[:-1]
    windows[:-1] += weights * tiles[1:]
    return unit(windows)


def pool_upload(windows: Floats) -> Floats:
    """One unit vector for a whole upload."""
    return unit(windows.mean(axis=0))


def unit(vectors: NDArray) -> Floats:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)).astype(np.float32, copy=False)
