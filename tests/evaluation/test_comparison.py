import itertools
import json
import shutil

import pytest

from earmark import Earmark, EarmarkError, UsageError
from earmark.demo import write_wav
from tests.helpers import degraded, earmark_command, recording, sound

TDNN = "tdnn-paper width=16 epochs=15 batch=4 learning_rate=0.01"


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return [
        f"{write_wav(tmp_path / f'{kind}{n}.wav', sound(kind, 1, n))},{kind},{n % 2 + 1}"
        for kind in ("birds", "engine")
        for n in range(8)
    ]


def listed(folder, rows, header="path,label,fold"):
    (folder / "clips.csv").write_text("\n".join([header, *rows]))
    return folder / "clips.csv"


def test_a_grid_gives_a_row_for_each_choice_and_a_stopped_comparison_resumes(home, rows, tmp_path):
    totals, finished = [], itertools.count(1)

    def advance(steps):
        if next(finished) == 3:
            raise KeyboardInterrupt

    def stop_after_three(title, total):
        if title != "Training recipes":
            return lambda steps: None
        totals.append(total)
        return advance

    arguments = {"source": listed(tmp_path, rows), "recipes": [TDNN, "mfcc-svm"], "grid": {"features": ["mel", "mfcc"]}}
    with pytest.raises(KeyboardInterrupt):
        Earmark(home, progress=stop_after_three).compare(**arguments)
    found = Earmark(home, progress=stop_after_three).compare(**arguments, report=tmp_path / "all.json")
    assert totals == [8, 5]
    assert [each.recipe for each in found] == [f"{x} features={y}" for x in (TDNN, "mfcc-svm") for y in ("mel", "mfcc")]
    assert found[0].parameters - found[1].parameters == 5 * 40 * 16
    assert found[0].confusion == found[3].confusion == [[8, 0, 0], [0, 8, 0]]
    assert all(each.tag_s_per_hour > 0 and each.teacher is None for each in found)
    assert [each["accuracy"] for each in json.loads((tmp_path / "all.json").read_text())] == [x.accuracy for x in found]
    assert [path.name for path in home.iterdir()] == ["earmark.toml"]


def test_the_commands_print_a_table_or_the_promised_fields(home, rows, tmp_path):
    clips = listed(tmp_path, rows)
    done = earmark_command("--home", home, "compare", clips, "--recipe", "xgboost", "--grid", "denoise=true,false")
    assert "xgboost denoise=true" in done.stdout and "tagging (s/h)" in done.stdout
    done = earmark_command("--home", home, "evaluate", clips, "--recipe", "mfcc-svm", "--json")
    assert {"accuracy", "map_at_3", "map", "precision", "recall", "f1", "folds"} < set(json.loads(done.stdout))


def test_a_report_has_the_whole_job_beside_a_recipe(home, rows, tmp_path, monkeypatch):
    monkeypatch.setattr("earmark.evaluation.report.maps.has_umap", lambda: False)  # it takes long to compile
    rows[0] = rows[0].replace(",birds,", ",engine,")
    recipes = ["earmark", "tcdcn-paper width=16 epochs=2"]
    Earmark(home).compare(listed(tmp_path, rows), recipes, test_folds=[1], report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in (*recipes, "Student loss", "Validation F1", "Gated blocks", "data:audio/"))
    with pytest.raises(UsageError, match=r"an \.html or \.json file"):
        Earmark(home).evaluate(tmp_path / "clips.csv", report=tmp_path / "clips.csv")


@pytest.fixture
def copies(tmp_path):
    """One recording as it was, as the same bytes, and as a noisy excerpt in another codec."""
    original = write_wav(tmp_path / "original.wav", recording(10, 1))
    same = shutil.copy(original, tmp_path / "same.wav")
    return original, same, degraded(tmp_path / "excerpt.opus", recording(10, 1)[20_000:])


def test_a_recording_in_two_folds_is_not_trained_on_while_it_is_tested(home, rows, copies, tmp_path):
    rows += [f"{path},birds,{fold}" for path, fold in zip(copies, (1, 2, 2), strict=True)]
    evaluation = Earmark(home).evaluate(listed(tmp_path, rows), recipe="mfcc-svm")
    assert [(fold.labeled, fold.tested) for fold in evaluation.folds] == [(8, 9), (8, 10)]
    assert [note[:49] for note in evaluation.notes] == ["Clips whose recording is also in another fold: 3,"]


def test_made_up_folds_keep_copies_together(home, rows, copies, tmp_path):
    rows = [row.rpartition(",")[0] for row in rows] + [f"{path},birds" for path in copies]
    for seed in range(3):
        evaluation = Earmark(home).evaluate(listed(tmp_path, rows, "path,label"), recipe="mfcc-svm", seed=seed)
        assert evaluation.notes == [] and {fold.labeled + fold.tested for fold in evaluation.folds} == {19}


def test_a_group_that_spans_given_folds_is_named(home, rows, tmp_path):
    rows = [f"{row},{'one take' if number < 2 else ''}" for number, row in enumerate(rows)]
    [note] = Earmark(home).evaluate(listed(tmp_path, rows, "path,label,fold,group"), recipe="mfcc-svm").notes
    assert note.startswith('Groups that span folds: 1, such as "one take"')


def test_what_weakens_the_figures_is_noted_and_a_recipe_that_cannot_run_is_refused_first(home, rows, tmp_path):
    rows += [f"{tmp_path / 'missing.wav'},birds,1", f"{write_wav(tmp_path / 'a.wav', sound('knocks'))},knocks|birds,2"]
    unread, unheard, unlearnt = Earmark(home).evaluate(clips := listed(tmp_path, rows), recipe="mfcc-svm").notes
    assert (
        "missing.wav" in unread and "count as wrong: 1" in unheard and unlearnt.endswith("no other fold has: knocks.")
    )
    with pytest.raises(UsageError, match="at most one class"):
        Earmark(home).compare(clips, ["mfcc-svm", "cnn-ctc"])


def test_a_recipe_that_fails_is_named_and_the_others_go_on(home, rows, tmp_path):
    arguments = {"source": listed(tmp_path, rows), "labels_per_class": 1}
    [other] = Earmark(home).compare(recipes=["mfcc-svm reduction=lda", "mfcc-svm"], **arguments)
    assert other.recipe == "mfcc-svm" and '"mfcc-svm reduction=lda", fold 1: LDA needs' in other.notes[0]
    with pytest.raises(EarmarkError, match="fold 1: LDA needs"):
        Earmark(home).evaluate(recipe="mfcc-svm reduction=lda", **arguments)
