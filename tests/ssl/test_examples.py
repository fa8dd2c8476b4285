"""Choosing, weighting and spreading the examples that the networks learn from."""

import numpy as np
import pytest
import torch

from earmark.ingest.flac import write_flac
from earmark.ingest.samples import Chunk
from earmark.records.stored import Label
from earmark.serving.encoder import unit
from earmark.ssl import excerpts
from earmark.ssl.augment import change_speed
from earmark.ssl.fitting import class_weights, masked_loss
from earmark.ssl.holdout import held_out_groups
from earmark.ssl.propagation import propagate
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.labels import LabelSet, Statement
from earmark.times import Span, Timeline
from tests.helpers import RATE, tone


def content(number, seconds):
    return Content(f"{number:04}", "ok", seconds, False, Timeline(((0, seconds * RATE),)), "", number)


def test_speed_changes_length_and_pitch_together():
    faster = change_speed(tone(1.1, 1000).astype(np.float32), 1.1)
    assert (len(faster), np.abs(np.fft.rfft(faster)).argmax()) == (RATE, 1100)


def test_unknown_targets_teach_nothing():
    logits = torch.zeros(1, 3, requires_grad=True)
    masked_loss(logits, torch.tensor([[1, torch.nan, 0]])).backward()
    assert logits.grad.tolist() == [[-0.5, 0, 0.5]]


def test_a_rare_class_is_drawn_as_often_as_a_common_one():
    assert class_weights(np.array([[1, 0]] * 20 + [[0, 1]]))[-1] == pytest.approx(0.5)


def test_the_pool_sample_is_bounded_and_reaches_the_ends_of_long_recordings():
    chosen = excerpts.from_pool([content(number, 3600) for number in range(500)], budget_s=600)
    assert 600 <= sum(excerpt.cost_s for excerpt in chosen) < 640
    assert max(excerpt.spans[-1].end_s for excerpt in chosen) > 3599


def test_a_rare_class_survives_the_budget_for_labels():
    names = {number: "rare" if number >= 97 else "common" for number in range(100)}
    statements = {key: [Statement((Label(name),), frozenset(names.values()))] for key, name in names.items()}
    labels = LabelSet(["common", "rare"], statements, "")
    _, targets = excerpts.from_labels([content(number, 5) for number in names], labels, labels.classes, budget_s=50)
    assert targets.sum(axis=0).tolist() == [7, 3]


def test_each_excerpt_gets_the_timed_labels_of_its_own_stretches():
    trimmed = Content(
        "key", "ok", 99, False, Timeline(((0, RATE), (50 * RATE, 52 * RATE), (90 * RATE, 96 * RATE))), "", 1
    )
    stated = (Label("a", span=Span(50, 52)), Label("b", span=Span(93, 96)))
    labels = LabelSet(["a", "b"], {1: [Statement(stated, frozenset("ab"))]}, "")
    assert excerpts.from_labels([trimmed], labels, labels.classes, 99)[1].tolist() == [[1, 0], [0, 0], [0, 1]]


def test_every_class_with_three_groups_has_one_held_out():
    classes = {number: [name] for number, name in enumerate("a" * 40 + "bbb" + "cc")}
    groups = {number: f"{names[0]}{number}" for number, names in classes.items()}
    assert sorted(group[0] for group in held_out_groups(classes, groups, groups)) == [*"aaaaaa", "b"]


def test_labels_spread_along_the_pools_shape():
    """The far end of the first arc lies nearer to the second arc's label than to its own."""
    angles = np.concatenate([np.linspace(0, 1.2, 60), np.linspace(1.5, 2, 30)])
    vectors = unit(np.column_stack([np.cos(angles), np.sin(angles)]))
    spread = propagate(vectors[[0, 60]], np.eye(2), ["a", "b"], vectors)
    assert np.delete(spread.argmax(axis=1), 59).tolist() == [0] * 59 + [1] * 30  # the very end may go either way


def test_a_cluster_that_no_label_is_in_gets_no_class():
    rng = np.random.default_rng(0)
    kinds = np.repeat([0, 1, 2], [20, 40, 200])
    vectors = unit(np.eye(32)[kinds] + rng.normal(0, 0.15, (len(kinds), 32)))
    labelled = [0, 1, 2, 20, 21, 22]
    spread = propagate(vectors[labelled], np.eye(2)[kinds[labelled]], list("abcdef"), np.delete(vectors, labelled, 0))
    right = ((spread > 0.5) == np.eye(3)[np.delete(kinds, labelled), :2]).all(axis=1)
    assert (right[:54].mean() > 0.75, right[54:].all()) == (True, True)


def test_an_excerpt_is_the_same_samples_wherever_it_lies(tmp_path):
    files, samples = Files.in_folder(tmp_path), np.random.default_rng(0).integers(-999, 999, 100 * RATE + 7, np.int16)
    with files.create("audio/a.flac") as file:
        write_flac([Chunk(0, samples)], file)
    trimmed = Content("key", "ok", 200, False, Timeline(((5, RATE + 5), (9 * RATE, 108 * RATE + 7))), "audio/a.flac")
    parts = excerpts.cut(trimmed)[::-1]
    for part, found in zip(parts, excerpts.read_audio(files, parts), strict=True):
        np.testing.assert_array_equal(found, samples[part.first :][: part.count])
