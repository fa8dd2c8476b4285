"""What a GPU computes in its own way gives what the CPU does. The arithmetic is checked without a GPU too."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest
import torch

from earmark.demo import generate
from earmark.ingest.samples import Chunk, as_floats
from earmark.serving.encoder import Encoder
from earmark.serving.frontend import TILE, log_mel
from earmark.settings import DEFAULT_BACKBONES, DEFAULT_TRUNK, Settings
from earmark.ssl.backbones import extract, extract_all, load_backbone
from earmark.ssl.excerpts import Excerpt
from earmark.ssl.fitting import optimise, seeded
from earmark.ssl.lessons import Lesson
from earmark.ssl.networks.layers import MaskedBatchNorm, pad_batch
from earmark.ssl.recipe_teacher import load_teacher
from earmark.ssl.spectrograms import torch_log_mel
from earmark.ssl.student import export
from earmark.ssl.student_training import train_student
from earmark.ssl.teacher_training import train_teacher
from earmark.store import models
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.times import Timeline

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

KINDS = ["siren", "knocks", "engine"]


def clips(*lengths_s):
    """The kinds in turn."""
    rng = np.random.default_rng(0)
    return [(generate(KINDS[n % 3], seconds, rng) * 32767).astype(np.int16) for n, seconds in enumerate(lengths_s)]


def error(found, expected):
    found, expected = (np.asarray(each, np.float64) for each in (found, expected))
    assert found.shape == expected.shape
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values(), strict=True))


@on_each_device
def test_torchs_front_end_is_the_one_that_serves(device):
    audio = as_floats(np.stack([*clips(1, 1, 1), np.zeros(16_000, np.int16)])[:, :TILE])
    np.testing.assert_allclose(torch_log_mel(torch.from_numpy(audio).to(device)).cpu(), log_mel(audio), atol=2e-3)


@on_each_device
def test_weighting_the_real_frames_normalises_as_picking_them_does(device):
    with seeded(0):
        picking = MaskedBatchNorm(4)
        torch.nn.init.normal_(picking.weight)
        torch.nn.init.normal_(picking.bias)
        frames, mask = pad_batch([torch.randn(length, 4) + 2 for length in (7, 1, 3)], length=9)
    frames = frames.masked_fill(~mask[:, None], 99).requires_grad_()
    weighting = deepcopy(picking).to(device)
    for is_training in (True, False):
        expected = picking.train(is_training)(frames, mask)
        found = weighting.train(is_training).by_weighting(frames.to(device), mask.to(device)).cpu()
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(*(torch.autograd.grad(each.sin().sum(), frames) for each in (found, expected)))


@pytest.mark.parametrize("name", DEFAULT_BACKBONES)
def test_clips_of_mixed_lengths_keep_their_own_frames_in_a_batch(name):
    audio = [as_floats(clip[: tiles * TILE]) for clip, tiles in zip(clips(2, 2, 2), (2, 1, 2), strict=True)]
    with torch.inference_mode():
        together = load_backbone(name).frames_of_each(audio)
    for clip, layers in zip(audio, together, strict=True):
        assert max(map(error, layers, extract(name, clip), strict=True)) < 0.05


@needs_gpu
@pytest.mark.parametrize("name", DEFAULT_BACKBONES)
def test_frames_are_the_cpus(name, monkeypatch):
    audio = list(map(as_floats, clips(*[0.04, 1, 2.5, 1.5] * 17, 10.5)))
    found = [layers for (layers,) in extract_all((name,), audio)]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("earmark.ssl.backbones.load_backbone", cache(load_backbone.__wrapped__))
    for place in (0, 1, 2, 63, 64, 68):
        assert max(map(error, found[place], extract(name, audio[place]), strict=True)) < 0.05


@needs_gpu
def test_steps_are_the_cpus_steps():
    def fitted(device):
        with seeded(0):
            network = torch.nn.Linear(5, 2).to(device)
            optimise(
                [{"params": network.parameters(), "lr": 0.05}],
                30,
                lambda: (torch.randn(8, 5), torch.randn(8, 2)),
                lambda inputs, targets: (network(inputs) - targets).square().sum(),
                lambda steps: None,
            )
        return network.weight.detach().cpu()

    torch.testing.assert_close(fitted("cuda"), fitted("cpu"), atol=1e-4, rtol=1e-4)


@needs_gpu
@pytest.mark.parametrize(("backbone", "width"), [("none", 8), ("none", 128), (DEFAULT_TRUNK, 128)])
def test_a_teacher_learns_repeatably_and_scores_alike_on_the_cpu(backbone, width, tmp_path):
    settings = Settings(backbone=backbone, teacher={"width": width, "steps": 60})
    frames = list(extract_all(settings.backbone, map(as_floats, clips(*[1, 2, 4, 3] * 6))))
    excerpts = [Excerpt(Content(str(n), "ok", 1, False, Timeline(), "", n), 0, 1) for n in range(24)]
    targets, groups = np.tile(np.eye(3, dtype=np.float32), (3, 1)), {n: str(n) for n in range(9)}
    material = (lambda excerpt: frames[excerpt.content.id], excerpts[:9], targets, groups, excerpts[9:], KINDS)
    teacher, again = (train_teacher(*material, settings, lambda steps: None) for _ in range(2))
    files = Files.in_folder(tmp_path)
    loaded = load_teacher(files, models.write(files, "teacher", *teacher.saved(), None))
    assert next(loaded.parameters()).is_cuda and same_weights(loaded, again)
    scores = loaded.predict(list(map(loaded.reduce, frames)))
    assert scores[:9].argmax(axis=1).tolist() == [0, 1, 2] * 3
    np.testing.assert_allclose(scores, loaded.cpu().predict(list(map(loaded.reduce, frames))), atol=5e-3)


@needs_gpu
@pytest.mark.parametrize("trunk", ["none", DEFAULT_TRUNK])
def test_a_student_learns_repeatably_and_exports_what_it_learnt(trunk):
    rows = np.eye(3, dtype=np.float32)
    real = [Lesson(audio, rows[[n % 3]], rows[[n % 3] * 3]) for n, audio in enumerate(clips(*[3] * 6))]
    noise = np.random.default_rng(0).integers(-999, 999, 3 * TILE, np.int16)
    foreign = [Lesson(noise, np.zeros((1, 3), np.float32), -np.ones((3, 3), np.float32))]
    settings = Settings(student={"trunk": trunk, "steps": 60})
    student, again = (train_student(real, foreign, settings, lambda steps: None) for _ in range(2))
    assert next(student.parameters()).is_cuda and same_weights(student, again)
    tiles = np.stack([lesson.audio[:TILE] for lesson in real])
    with torch.no_grad():
        expected = student(torch.from_numpy(log_mel(tiles)).cuda()).cpu()
    vectors = Encoder(export(student)).embed_tiles([Chunk(0, tiles.ravel())])
    assert error(vectors, expected) < 0.02
    assert (vectors[:3] @ vectors[3:].T).argmax(axis=1).tolist() == [0, 1, 2]
