"""Backbone frames of excerpts, computed once and cached until the student is trained."""

import hashlib
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from earmark.ingest.samples import as_floats
from earmark.ssl.augment import change_speed
from earmark.ssl.backbones import extract_all
from earmark.ssl.excerpts import Excerpt, read_audio
from earmark.ssl.hub import Source
from earmark.store.files import Files

Frames = list[list[np.ndarray]]
"""One excerpt's (time, channel) arrays, by source and layer."""


@dataclass(frozen=True)
class FrameCache:
    files: Files
    cache: Files
    sources: tuple[Source, ...]

    def missing(self, excerpts: list[Excerpt]) -> list[Excerpt]:
        return [each for each in excerpts if not all(self.cache.exists(self._name(each, x)) for x in self.sources)]

    def fill(self, excerpts: list[Excerpt]) -> None:
        excerpts = self.missing(excerpts)
        stored = zip(excerpts, read_audio(self.files, excerpts), strict=True)
        clips = (change_speed(as_floats(samples), excerpt.speed) for excerpt, samples in stored)
        for excerpt, frames in zip(excerpts, extract_all(self.sources, clips), strict=True):
            for source, own in zip(self.sources, frames, strict=True):
                layers = {f"{number:03}": layer for number, layer in enumerate(own)}
                self.cache.write(self._name(excerpt, source), safetensors.numpy.save(layers))

    def read(self, excerpt: Excerpt) -> Frames:
        stored = (safetensors.numpy.load(self.cache.read(self._name(excerpt, each))) for each in self.sources)
        return [[layer for _, layer in sorted(layers.items())] for layers in stored]

    @staticmethod
    def _name(excerpt: Excerpt, source: Source) -> str:
        return f"frames/{hashlib.sha256(str(source).encode()).hexdigest()[:12]}/{excerpt.key}.safetensors"
