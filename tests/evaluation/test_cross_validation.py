from collections import Counter

import numpy as np
import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from earmark.evaluation.splits import classes_of, fold_names, split, with_folds
from earmark.ingest.items import Item
from earmark.records.stored import Label
from tests.helpers import pause, sound

ITEMS = [Item(str(n), f"/{n}.wav", labels=(Label("abc"[n % 3]),), group=str(n // 4), topic="t") for n in range(120)]


def test_made_up_folds_keep_groups_whole_and_the_test_fold_out_of_training():
    items = with_folds(ITEMS, seed=0)
    assert fold_names(items) == ["1", "2", "3", "4", "5"]
    parts = split(items, "2", 3, np.random.default_rng(0))
    assert Counter(classes_of(item)[0] for item in parts.labelled) == {"a": 3, "b": 3, "c": 3}
    assert not any(item.labels or item.topic for item in parts.pool)
    assert len(parts.labelled + parts.pool + parts.test) == 120
    assert not {item.group for item in parts.test} & {item.group for item in parts.labelled + parts.pool}


def test_folds_for_only_some_rows_are_refused():
    with pytest.raises(EarmarkError, match='has no "fold"'):
        with_folds([*ITEMS, Item("x", "/x.wav", labels=(Label("a"),), fold="1")], seed=0)


@pytest.fixture
def clips(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    rows = ["path,label,fold", f"{write_wav(tmp_path / 'silent.wav', pause(1))},beeps,2"]
    for kind in ("beeps", "engine"):
        rows += [f"{write_wav(tmp_path / f'{kind}{n}.wav', sound(kind, 1, n))},{kind},{n % 2 + 1}" for n in range(8)]
    (tmp_path / "clips.csv").write_text("\n".join(rows))
    return tmp_path / "clips.csv"


def test_every_test_clip_counts_and_a_stopped_evaluation_resumes(home, clips, tmp_path):
    titles = []

    def stop_at_fold_2(title, total):
        if title.startswith("Fold 2"):
            raise KeyboardInterrupt
        return lambda steps: None

    def listen(title, total):
        titles.append(title)
        return lambda steps: None

    with pytest.raises(KeyboardInterrupt):
        Earmark(home, progress=stop_at_fold_2).evaluate(clips)
    evaluation = Earmark(home, progress=listen).evaluate(clips)
    assert {title[:6] for title in titles if title.startswith("Fold")} == {"Fold 2"}
    assert [(fold.fold, fold.labeled, fold.tested) for fold in evaluation.folds] == [("1", 9, 8), ("2", 8, 9)]
    for model in (evaluation, evaluation.teacher, evaluation.linear_probe):
        assert model.accuracy == pytest.approx(16 / 17, abs=1e-4)
    assert evaluation.confusion == [[8, 0, 1], [0, 8, 0]]
    assert evaluation.parameters > 10_000 and evaluation.tag_s_per_hour > 0
    assert [path.name for path in home.iterdir()] == ["earmark.toml"]
    assert not list((tmp_path / "cache" / "earmark").rglob("*.json"))


def test_few_labels_are_shown_beside_the_labels_alone(home, clips):
    evaluation = Earmark(home).evaluate(clips, labels_per_class=3, test_folds=[2])
    [fold] = evaluation.folds
    assert (fold.labeled, fold.pool) == (6, 2)
    assert (
        fold.accuracy == fold.labels_only.accuracy == evaluation.labels_only.accuracy == pytest.approx(8 / 9, abs=1e-4)
    )
