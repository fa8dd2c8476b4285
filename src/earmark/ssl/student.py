"""The student: a trunk and a projection, which give each tile a vector. It is deployed as ONNX."""

import logging
import warnings
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from earmark.serving.frontend import TILE
from earmark.serving.synthetic import foreign_sound
from earmark.ssl.fitting import seeded
from earmark.ssl.projection import Projection
from earmark.ssl.trunk import TILE_SHAPE, Trunk

DIMENSIONS = 256
PLAIN_DIMENSIONS = 64
GENERATED_TILES = 600


class Student(nn.Module):
    def __init__(self, trunk: str) -> None:
        super().__init__()
        self.trunk = Trunk(trunk)
        self.curves: dict[str, list[float]] = {}  # of its training
        self.dimensions = DIMENSIONS if self.trunk.is_pretrained else PLAIN_DIMENSIONS
        self.projection = Projection(sum(self.trunk.sizes), self.dimensions, dropout=0.1)

    def forward(self, tiles: Tensor) -> Tensor:
        """(tile, mel, frame) -> (tile, dimension)"""
        return self.projection(self.trunk(tiles))

    @torch.no_grad()
    def fit_projection(self, audio: np.ndarray) -> None:
        """To the principal components of the trunk's view of (tile, sample)."""
        self.projection.fit(self.trunk.describe(audio), self.trunk.sizes)


def encoder_zero(trunk: str) -> Student:
    """The untrained student. Its projection is fitted to generated sounds, so it depends on no upload."""
    with seeded(0) as rng:
        student = Student(trunk).eval()
        student.fit_projection(np.stack([foreign_sound(TILE, rng) for _ in range(GENERATED_TILES)]))
    return student


def export(student: Student) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            student.eval().cpu().to(memory_format=torch.contiguous_format),
            (torch.zeros(2, *TILE_SHAPE),),
            input_names=["tiles"],
            output_names=["vectors"],
            dynamic_shapes=({0: "tile"},),
            verbose=False,
        )
    model = cast(torch.onnx.ONNXProgram, program).model_proto
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        part.ClearField("metadata_props")  # stack traces, with this machine's paths
    return cast(bytes, model.SerializeToString())
