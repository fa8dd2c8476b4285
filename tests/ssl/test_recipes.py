from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from earmark import Earmark, EarmarkError, Settings, UsageError
from earmark.settings.recipes import BUILT_IN, combinations, resolve
from earmark.ssl import recipe_training
from earmark.ssl.classifier import build_network, frames_of, hear, tags_of
from earmark.ssl.heads import fit_head
from earmark.ssl.networks.baselines import ctc_likelihoods
from earmark.ssl.networks.layers import pad_batch
from earmark.ssl.networks.tcdcn import ChannelAttention
from earmark.ssl.recipe_teacher import _with_head_as_last_layer
from earmark.ssl.recipe_training import train_recipe
from earmark.store import models
from earmark.store.home import Home
from tests.helpers import add_settings, best, sound

KINDS = ("birds", "engine", "knocks")
SMALL = "width=32 epochs=12 batch=4"
# The paper's SGD takes thousands of steps to become sure, and a teacher that is unsure gives no class.
TEACHING_TDNN = "tdnn-paper features=cochleagram batch_norm=true optimiser=adam learning_rate=0.003 validation=0"
VARIANTS = [
    "tdnn-paper features=mfcc normalise=false",
    *(f"tdnn-paper {x} learning_rate=0.01" for x in ("batch_norm=true dropout=0.2", "features=cochleagram")),
    *(f"tcdcn-paper crop_s=1 {x}" for x in ("", "patches=true", "pooling=queries", "attention=channel")),
    *(f"tcdcn-paper crop_s=1 {x}" for x in ("reduction=pca", "reduction=lda")),
    *(f"{name} crop_s=1 learning_rate=0.01" for name in ("cnn", "cnn-lstm", "crnn", "cnn-ctc", "cnn-xgboost")),
    *("xgboost", "mfcc-svm", "frozen-linear backbone=none"),
]


def trained(text, targets=None, count=8):
    clips = [np.float32(sound(kind, 1, n)) for n in range(count) for kind in KINDS]
    targets = np.tile(np.eye(3, dtype=np.float32), (count, 1)) if targets is None else targets
    return train_recipe(resolve(text, {}), clips, targets, list(map(str, range(len(clips)))), 0, lambda epochs: None)


def heard(model, kinds=KINDS):
    clips = [frames_of(np.float32(sound(kind, 1, 50 + n)), model.recipe) for kind in kinds for n in range(3)]
    return hear(model.network, clips, model.recipe)


@pytest.mark.parametrize("text", VARIANTS)
def test_each_recipe_learns_sounds_that_it_has_not_heard(text):
    model = trained(f"{text} {SMALL}")
    assert (model.scores(heard(model)).argmax(axis=1) == np.repeat(range(3), 3)).mean() >= 8 / 9


@pytest.mark.parametrize("text", [text for text in VARIANTS if "-paper" in text or "nn" in text])
def test_padding_changes_no_network_s_answer(text):
    network, clip = build_network(resolve(f"{text} width=32", {}), 40, 3).eval(), torch.randn(37, 40)
    torch.testing.assert_close(network(*pad_batch([clip], 100)), network(*pad_batch([clip])), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("changes", "width", "pooled", "third_layers"),
    [
        ("", 512, 1500, 1),
        ("width=256", 256, 750, 1),
        ("width=1024", 1024, 3000, 1),
        ("context_layers=2", 512, 1500, 0),
        ("context_layers=4", 512, 1500, 2),
    ],
)
def test_the_x_vector_has_the_paper_s_sizes_and_context(changes, width, pooled, third_layers):
    network = build_network(resolve(f"tdnn-paper {changes}", {}), 80, 41).eval()
    layers = [(5 * 80, width), *[(3 * width, width)] * (1 + third_layers), (width, width), (width, pooled)]
    layers += [(2 * pooled, width), (width, width), (width, 41)]
    assert sum(x.numel() for x in network.parameters()) == sum((inputs + 1) * outputs for inputs, outputs in layers)
    frames = torch.rand(1, 80, 41, requires_grad=True)
    network.frame_level(frames, torch.ones(1, 41, dtype=torch.bool))[0][0, :, 20].sum().backward()
    assert frames.grad.abs().sum(1).count_nonzero() == 9 + 6 * third_layers


def test_patches_are_16_by_16_and_channel_weights_add_up_to_the_width():
    network = build_network(resolve("tcdcn-paper patches=true", {}), 40, 3).eval()
    tokens, mask = network._patched(*network.frame_level(*pad_batch([torch.randn(200, 40)])), network.patches)
    assert tokens.shape == (1, 8 * 13, 128) and mask.all()
    steps = torch.randn(2, 30, 16)
    weights = ChannelAttention(16)(steps, torch.ones(2, 30, dtype=torch.bool)) / steps
    torch.testing.assert_close(weights.sum(2), torch.full((2, 30), 16.0))
    assert weights.std(2).min() > 0.01 > weights.std(1).max()


def test_ctc_likelihoods_are_those_of_torch():
    steps, lengths = torch.randn(3, 12, 5).log_softmax(2), torch.tensor([12, 7, 1])
    found = ctc_likelihoods(steps, torch.arange(12) < lengths[:, None])
    for column in range(4):
        wanted = torch.full((3, 1), column + 1), lengths, torch.ones(3, dtype=torch.long)
        expected = functional.ctc_loss(steps.transpose(0, 1), *wanted, reduction="none")
        torch.testing.assert_close(-found[:, column], expected)


def test_the_papers_optimisers_augmented_epochs_and_class_weights_reach_the_trainer(monkeypatch):
    seen, descend, nll_loss = [], recipe_training.descend, functional.nll_loss

    def watched(optimiser, batches, *rest):
        seen.append((optimiser, batches := list(batches)))
        return descend(optimiser, batches, *rest)

    monkeypatch.setattr(recipe_training, "descend", watched)
    monkeypatch.setattr(functional, "nll_loss", lambda *x: seen.append(x[2].tolist()) or nll_loss(*x))
    uneven = np.tile(np.eye(2, dtype=np.float32)[[0, 0, 1]], (8, 1))
    trained("tdnn-paper width=8 epochs=1 validation=0 speed=true reverb=true", uneven)
    (optimiser, batches), weights, *_ = seen
    assert [optimiser.defaults[key] for key in ("lr", "momentum", "weight_decay")] == [0.001, 0.9, 0.001]
    assert ([len(frames) for frames, *_ in batches], weights) == ([16] * 6, [1, 2])
    seen.clear()
    trained("tcdcn-paper width=8 epochs=1 head=network")
    assert isinstance(seen[0][0], torch.optim.Adam) and seen[0][1][0][0].shape[1:] == (40, 200)
    assert sum(len(frames) for frames, *_ in seen[0][1]) == 24 - 3


@pytest.mark.parametrize("select", ["accuracy", "f1"])
def test_the_epoch_that_validates_best_is_kept(monkeypatch, select):
    def run(epochs):
        figures, measure = iter([0.2, 0.9, 0.1, 0.3]), recipe_training.measure
        with monkeypatch.context() as patch:
            patch.setattr(recipe_training, "measure", lambda *x: replace(measure(*x), **{select: next(figures)}))
            return heard(trained(f"tdnn-paper width=8 select={select} epochs={epochs}")).logits

    assert torch.equal(run(4), run(2)) and not torch.equal(run(2), run(1))


@pytest.mark.parametrize("head", ["network", "svm"])
def test_clips_of_no_class_or_of_several_are_learnt(head):
    for rows in ([[1, 0], [0, 1], [0, 0]], [[1, 1], [0, 1], [np.nan, 0]]):
        model = trained(f"tcdcn-paper crop_s=1 head={head} {SMALL}", np.tile(np.float32(rows), (8, 1)))
        tags = tags_of(model.scores(heard(model)), model.is_exclusive)[::3]
        assert ((tags == rows) | np.isnan(rows)).all()


def test_pca_and_lda_reduce_what_the_svm_sees():
    rng, kinds = np.random.default_rng(0), np.arange(90) % 3
    vectors = (rng.normal(size=(90, 5)) + 4 * np.eye(5)[kinds]) @ rng.normal(size=(5, 40))
    sizes = {
        x: fit_head(vectors, np.eye(3)[kinds], resolve(f"tcdcn-paper reduction={x}", {})).parameters
        for x in ("none", "pca", "lda")
    }
    assert sizes["none"] == 3 * 41 and sizes["pca"] <= 3 * 6 and sizes["lda"] == 3 * 3


def test_lda_keeps_independent_labels_from_two_clips_of_each_kind():
    targets = np.repeat([[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)], 2, axis=0).astype(float)
    vectors, new = (np.repeat(targets, 20, axis=1) + np.random.default_rng(n).normal(0, 0.1, (16, 60)) for n in (0, 1))
    assert ((fit_head(vectors, targets, resolve("tcdcn-paper reduction=lda", {})).margins(new) > 0) == targets).all()


def test_trees_split_on_two_clips_a_class():
    targets = np.repeat(np.eye(3), 2, axis=0)
    assert ((fit_head(targets, targets, resolve("xgboost", {})).margins(targets) > 0) == targets).all()


def test_an_svm_on_top_is_stored_as_the_last_layer():
    model = trained("tcdcn-paper width=16 epochs=1 crop_s=1 reduction=pca")
    expected, folded = model.scores(heard(model)), replace(model, network=_with_head_as_last_layer(model), head=None)
    np.testing.assert_allclose(folded.scores(heard(folded)), expected, atol=1e-3)


@pytest.mark.parametrize("recipe", [f"{TEACHING_TDNN} epochs=50", "mine patches=true batch=4"])
def test_a_recipe_teaches_the_student_of_a_run(home, sounds, recipe):
    add_settings(home, '[recipes.mine]\nbase = "tcdcn-paper"\nepochs = 20')
    earmark = add_settings(home, f'[teacher]\nrecipe = "{recipe} width=32"', instead_of="[teacher]")
    report = earmark.run(sounds.pool, labeled=sounds.seed)
    teacher = Home(home).query(lambda db: models.in_role(db, "teacher"))
    assert teacher.facts["paper"]["recipe"]["network"] == earmark.settings.teacher_recipe.network
    assert report.pseudo_labeled >= 15 and not Earmark(home).run().did_work
    assert [best(record) for record in earmark.tag([sounds.new / f"{kind}.wav" for kind in KINDS])] == list(KINDS)
    if "mine" in recipe:
        assert add_settings(home, "epochs = 2", instead_of="epochs = 20").train().teacher


def test_every_built_in_recipe_resolves_and_a_grid_multiplies_them():
    assert len({resolve(name, {}) for name in BUILT_IN}) == len(BUILT_IN)
    assert combinations(["a", "earmark", " a"], {"speed": [True, False], "width": [8]}) == [
        "a speed=true width=8",
        "a speed=false width=8",
        "earmark",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tdn", 'no recipe "tdn". There are: earmark, tdnn-paper'),
        ("tdnn-paper widht=8", 'Did you mean "width"'),
        ("tdnn-paper speed", "like width=256"),
        ("tdnn-paper epochs=many", "epochs: .* got 'many'"),
        ("tdnn-paper patches=true", "patches needs a TCDCN"),
        ("cnn reduction=pca", "an SVM or XGBoost"),
        ("earmark width=8", "the whole job"),
    ],
)
def test_a_wrong_recipe_is_explained(text, message):
    with pytest.raises(UsageError, match=message):
        Settings().recipe(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[teacher]\nrecipe = "xgboost"', "TDNN or a TCDCN"),
        ('[recipes.a]\nbase = "a"', "its own base"),
        ("[recipes.cnn]\nwidth = 8", "cannot be called"),
        ("[recipes.a]\nwidth = 9", 'earmark.toml: The recipe "a", width'),
    ],
)
def test_wrong_recipes_in_the_settings_are_explained(tmp_path, text, message):
    (tmp_path / "earmark.toml").touch()
    with pytest.raises(EarmarkError, match=message):
        add_settings(tmp_path, text)
