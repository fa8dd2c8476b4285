"""Retrains the student to give the labels and pseudo-labels, and the teacher's embedding, from distorted audio."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from earmark.progress import Advance
from earmark.serving.frontend import TILE
from earmark.settings import Settings
from earmark.ssl.augment import random_crop
from earmark.ssl.batches import Batch, batch
from earmark.ssl.device import best_device
from earmark.ssl.fitting import half_balanced, masked_loss, optimise, seeded
from earmark.ssl.lessons import TILES, Lesson
from earmark.ssl.parallel import agree, own_draws, share_of
from earmark.ssl.spectrograms import spectrograms
from earmark.ssl.student import Student

BATCH = 32
PROJECTION_TILES = 1500
FOREIGN_SHARE = 0.2  # of the examples
FROZEN_SHARE = 0.02  # of a pretrained trunk's weights: its first layers, which hold few and cost most to train
SLOW_GROUPS = 900  # depthwise kernels this wide lie over maps smaller than they are, where their gradient is slow
TRUNK_RATE = 8e-4
PLAIN_TRUNK_RATE = 3e-3
PROJECTION_RATE = 1e-3
HEAD_RATE = 1e-2
LOGIT_GAIN = 4.0
EMBEDDING_WEIGHT = 8.0


def train_student(real: list[Lesson], foreign: list[Lesson], settings: Settings, advance: Advance) -> Student:
    device = best_device()
    classes = len(real[0].classes)
    weights = half_balanced(np.stack([lesson.classes for lesson in real]))
    lessons = real + foreign
    chances = np.concatenate([(1 - FOREIGN_SHARE) * weights, np.full(len(foreign), FOREIGN_SHARE / len(foreign))])
    backgrounds = [lesson for lesson in foreign if (lesson.targets == 0).all()]
    with seeded(settings.training.seed) as rng:
        student = Student(settings.trunk).to(device)
        sample = rng.choice(len(real), PROJECTION_TILES, p=weights)
        student.fit_projection(np.stack([random_crop(real[i].audio, TILE, rng)[0] for i in sample]))
        agree(student.state_dict().values())
        rng = own_draws(rng)
        classifier = nn.Linear(student.dimensions, classes, device=device)
        imitator = nn.Linear(student.dimensions, real[0].embeddings.shape[1], device=device)

        def draw() -> Batch:
            drawn = [lessons[i] for i in rng.choice(len(lessons), share_of(BATCH), p=chances)]
            return batch(drawn, backgrounds, rng)

        def loss(audio: Tensor, colours: Tensor, targets: Tensor, embeddings: Tensor) -> Tensor:
            windows = functional.normalize(student(spectrograms(audio) + colours).unflatten(0, (-1, TILES)).mean(1))
            logits = LOGIT_GAIN * classifier(windows) - np.log(max(1, classes - 1))
            unlike = (embeddings.norm(dim=1) - (functional.normalize(imitator(windows)) * embeddings).sum(1)).mean()
            return masked_loss(logits, targets) + EMBEDDING_WEIGHT * unlike

        student.projection.train()  # the trunk's batch statistics stay as they were pretrained
        groups = [
            {"params": _thaw(student), "lr": TRUNK_RATE if student.trunk.is_pretrained else PLAIN_TRUNK_RATE},
            {"params": student.projection.parameters(), "lr": PROJECTION_RATE},
            {"params": [*classifier.parameters(), *imitator.parameters()], "lr": HEAD_RATE},
        ]
        student.curves["loss"] = optimise(groups, settings.student.steps, draw, loss, advance)
    return student.eval()


def _thaw(student: Student) -> list[nn.Parameter]:
    parameters = list(student.trunk.parameters())
    shares = np.cumsum([parameter.numel() for parameter in parameters], dtype=float)
    for parameter, share in zip(parameters, shares / shares[-1], strict=True):
        parameter.requires_grad = bool(share > FROZEN_SHARE or not student.trunk.is_pretrained)
    for layer in student.trunk.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > SLOW_GROUPS and layer.kernel_size[0] > 3:
            layer.weight.requires_grad = False
    return [parameter for parameter in parameters if parameter.requires_grad]
