import numpy as np
import pytest
import torch

from earmark.ingest.samples import Chunk
from earmark.serving.encoder import AHEAD, BATCH, SHORT, Encoder
from earmark.serving.frontend import TILE, log_mel
from earmark.settings import DEFAULT_TRUNK
from earmark.ssl.student import encoder_zero, export
from tests.helpers import sound

AUDIO = (np.concatenate([sound("siren", 6), sound("knocks", 6)])[: 11 * TILE] * 32767).astype(np.int16)


@pytest.fixture(scope="module", params=["none", DEFAULT_TRUNK])
def exported(request):
    student = encoder_zero(request.param)
    return student, export(student)


def test_onnx_and_pytorch_agree(exported):
    student, onnx = exported
    with torch.no_grad():
        expected = student(torch.from_numpy(log_mel(AUDIO.reshape(-1, TILE)))).numpy()
    assert np.abs(expected).mean() > 0.01
    np.testing.assert_allclose(Encoder(onnx).embed_tiles([Chunk(0, AUDIO)]), expected, atol=2e-3)


def test_batch_mates_change_no_tiles_vector(exported):
    encoder = Encoder(exported[1])
    alone = [encoder.embed_tiles([Chunk(0, tile)])[0] for tile in AUDIO.reshape(-1, TILE)]
    repeats = (SHORT + AHEAD + 2) * BATCH // len(alone) + 1  # enough for the second thread to fall behind
    found = encoder.embed_tiles([Chunk(0, np.tile(AUDIO, repeats))])
    np.testing.assert_allclose(found, np.tile(alone, (repeats, 1)), atol=1e-4)


def test_an_exported_model_names_no_source_file(exported):
    assert b"student.py" not in exported[1]
