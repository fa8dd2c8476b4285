import base64
import io
import re
from dataclasses import asdict, replace
from xml.etree import ElementTree

import av
import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import pdist
from scipy.special import softmax
from sklearn import metrics
from sklearn.neighbors import NearestNeighbors

from earmark.evaluation import report, similarity
from earmark.evaluation.report import curves, maps, suspects
from earmark.evaluation.study import BLOCKS, FINAL, MFCC, REFERENCE, Clip, Study
from earmark.metrics import measure
from earmark.records.evaluation import Evaluation, Fold, LabelsOnly, Metrics
from earmark.ssl.device import one_thread
from earmark.times import SAMPLE_RATE
from tests.web.browsing import browser  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning", "error::FutureWarning")

HOSTILE = ['<img src=x onerror="alert(1)">', "$\\frac{$", "_hidden", "犬の声 🐕", "</style><td>&amp;", "w" * 150]
HAS_UMAP = maps.has_umap


@pytest.fixture(scope="module", autouse=True)
def _without_umap():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(maps, "has_umap", lambda: False)
        yield


def pitch_hz(row):
    return 300 + 60 * (row % 40)


def tone(row, seconds=0.3):
    random, time = np.random.default_rng(row), np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    level = random.uniform(2000, 9000) * np.interp(time, [0, random.uniform(0, seconds), seconds], [0, 1, 0])
    return (level * np.sin(2 * np.pi * pitch_hz(row) * time) + random.normal(0, 5, len(time))).astype(np.int16)


def scored(rows, classes, seed=0):
    truth = np.eye(classes)[np.arange(rows) % classes]
    return truth, softmax(1.5 * truth + np.random.default_rng(seed).normal(size=truth.shape), axis=1)


def study_of(truth, scores, classes=None, embedded=0, recipe="tdnn", **changes):
    """In two folds. The final embeddings follow the clips' pitch, and the others are noise."""
    random, tagged, (rows, count) = np.random.default_rng(len(recipe)), scores >= 0.5, truth.shape
    folds = [
        Fold(*asdict(measure(truth[own], scores[own], tagged[own])).values(), name, 1, 7, 0, len(own), 2.0, None)
        for name, own in zip("ab", np.array_split(np.arange(rows), 2), strict=True)
    ]
    confusion = np.zeros((count, count + 1), int)
    clip, true = np.nonzero(truth)
    np.add.at(confusion, (true, np.where(scores.any(axis=1), scores.argmax(axis=1), count)[clip]), 1)
    evaluation = Evaluation(
        **asdict(measure(truth, scores, tagged)),
        accuracy_sd=0.031,
        labels_only=None,
        teacher=None,
        linear_probe=None,
        folds=folds,
        recipe=recipe,
        parameters=1_234_567,
        train_s=150,
        tag_s_per_hour=12.34,
        classes=classes or [f"class {number}" for number in range(count)],
        confusion=confusion.tolist(),
        notes=[],
    )
    angles = pitch_hz(np.arange(embedded)) / 1500
    embeddings = {
        FINAL: np.column_stack([np.cos(angles), np.sin(angles), random.normal(0, 0.1, embedded)]),
        REFERENCE: np.random.default_rng(0).normal(size=(embedded, 16)),
        MFCC: np.random.default_rng(1).normal(size=(embedded, 8)),
    }
    clips = [Clip(f"id{row}", f"{row}.wav", "ab"[2 * row >= rows]) for row in range(rows)]
    evaluation = replace(evaluation, **changes)
    return Study(evaluation, clips, truth, scores, tagged, [{}, {}], list(range(embedded)), embeddings, tone)


def render(*studies):
    """As XML, which fails on any markup that is not balanced."""
    body = re.search("<body>.*</body>", report.page(list(studies)), re.DOTALL)[0]
    return ElementTree.fromstring(re.sub("(<img [^>]*)>", r"\1/>", body))


def text(element):
    return "".join(element.itertext())


def texts(page, path):
    return [text(each) for each in page.iterfind(f".//{path}")]


def rows(page, kind):
    body = page.find(f".//table[@class='{kind}']/tbody")
    return {text(first): [text(cell) for cell in rest] for first, *rest in body}


def numbers(cells):
    return pytest.approx([float(cell.rstrip("%")) / 100 for cell in cells], abs=0.00056)


@pytest.fixture(scope="module")
def studies():
    teacher = Metrics(0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
    alone = LabelsOnly(0.7, 0, 0, 0, 0, 0, 0.01, "student")
    first = study_of(*scored(80, 4), embedded=40, teacher=teacher, linear_probe=teacher, labels_only=alone)
    second = study_of(*scored(80, 4, seed=1), embedded=40, recipe="tcdcn", notes=["It stopped early."])
    learnt = [{"training loss": [3, 2, float("nan")], "validation F1": [0.5]}, {"training loss": [1] * 5000}]
    return first, replace(second, embeddings={**second.embeddings, BLOCKS: second.embeddings[FINAL]}, curves=learnt)


@pytest.fixture(scope="module")
def compared(studies):
    return render(*studies)


def test_a_comparison_starts_with_one_table_and_has_a_section_for_each_recipe(studies, compared):
    assert texts(compared, "h2") == ["Summary", "tdnn", "tcdcn", "The clips before training"]
    for study, (accuracy, spread, f1, at_3, *costs) in zip(studies, rows(compared, "comparison").values(), strict=True):
        true = study.truth.argmax(axis=1)
        assert numbers([accuracy, f1, at_3]) == [
            metrics.accuracy_score(true, study.scores.argmax(axis=1)),
            metrics.f1_score(study.truth, study.tagged, average="macro"),
            study.evaluation.map_at_3,
        ]
        assert [spread, *costs] == ["± 3.1", "1,234,567", "2.5 min", "12.3 s"]
    assert texts(compared, "ul[@class='notes']") == ["It stopped early."]


def test_metrics_by_class_and_fold_and_the_confusions_are_scikit_learns(studies, compared):
    truth, scores, tagged = studies[0].truth, studies[0].scores, studies[0].tagged
    precision, recall, f1, support = metrics.precision_recall_fscore_support(truth, tagged, average=None)
    ap = metrics.average_precision_score(truth, scores, average=None)
    listed = rows(compared, "classes")
    assert list(listed) == [f"class {column}" for column in np.argsort(f1)]
    for column in range(4):
        tested, *figures = listed[f"class {column}"]
        assert int(tested) == support[column]
        assert numbers(figures) == [precision[column], recall[column], f1[column], ap[column]]
    assert numbers(rows(compared, "overall")["tdnn"][2:]) == [ap.mean(), precision.mean(), recall.mean(), f1.mean()]

    true, best = truth.argmax(axis=1), scores.argmax(axis=1)
    assert numbers(rows(compared, "folds")["b"][3:4]) == [metrics.accuracy_score(true[40:], best[40:])]
    matrix = metrics.confusion_matrix(true, best)
    assert [[int(cell or 0) for cell in row] for row in rows(compared, "confusion").values()] == matrix.tolist()
    np.fill_diagonal(matrix, 0)
    worst, (count, _) = next(iter(rows(compared, "mistakes").items()))
    assert (worst, int(count)) == ("class {} → class {}".format(*divmod(matrix.argmax(), 4)), matrix.max())


def test_the_teacher_probe_and_labels_alone_are_shown_where_there_are_any(compared):
    first = rows(compared, "overall")
    assert numbers(first["Its teacher"]) == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    assert list(first)[2:] == ["Linear probe on the teacher", "Labels alone (student)"]
    assert list(rows(compared.find(".//section[@id='recipe-2']"), "overall")) == ["tcdcn"]


def test_every_two_models_are_correlated_and_the_planted_feature_is_retained(studies, compared):
    models = [*(study.embeddings[FINAL] for study in studies), studies[0].embeddings[REFERENCE]]
    expected = stats.spearmanr([pdist(model, "cosine") for model in models], axis=1).statistic
    for row, cells in enumerate(rows(compared, "agreement").values()):
        assert [cell for column, cell in enumerate(cells) if column != row] == [
            f"{value:.2f}" for value in np.delete(expected[row], row)
        ]
    section = compared.find(".//section[@id='recipe-2']")
    assert texts(section, "p/strong") == [f"{expected[1, 2]:.2f}"]
    features = rows(section, "features")
    assert len(features) == 9
    assert next(iter(features)) == "Spectral centroid"
    assert texts(section, "td[@class='retained']")[0] == features["Spectral centroid"][0]
    assert all(float(q) > similarity.FALSE_DISCOVERY_RATE for *_, q in features.values())  # the reference is noise


def test_shared_embeddings_are_mapped_once_and_each_recipe_has_its_curves(compared):
    kinds = ["Final embeddings", "Final embeddings", "Gated blocks' features", "Frozen pretrained embeddings", "MFCCs"]
    assert texts(compared, "h4") == kinds
    captions = texts(compared, "figcaption")
    counts = [captions.count(each) for each in ("t-SNE", "UMAP", "Calibration", "Training loss", "Validation F1")]
    assert counts == [5, 0, 2, 1, 1]
    assert 'pip install ".[research]"' in text(compared)


def test_the_area_under_a_precision_curve_is_the_average_precision():
    truth, scores = scored(300, 3)  # 100 clips of each class, so that no step is missed
    areas = curves.precisions(truth == 1, scores.round(1)).mean(axis=1)
    assert areas == pytest.approx(metrics.average_precision_score(truth, scores.round(1), average=None))


def test_calibration_shows_a_model_that_is_too_sure():
    truth, scores = np.eye(2, dtype=bool)[[0, 0, 0, 1]], np.tile([0.95, 0.05], (4, 1))
    best, every = curves.reliabilities(truth, scores).values()
    assert np.ravel(best) == pytest.approx([0.75, 0.95])
    assert np.ravel(every) == pytest.approx([0.25, 0.75, 0.05, 0.95])


@pytest.mark.skipif(not HAS_UMAP(), reason="needs UMAP")
def test_each_map_keeps_classes_apart_and_umap_copes_with_four_clips(monkeypatch):
    monkeypatch.setattr(maps, "has_umap", HAS_UMAP)
    labels = np.arange(45) % 3
    embeddings = np.eye(20)[labels] + np.random.default_rng(0).normal(0, 0.05, (45, 20))
    with one_thread():
        projections = maps.project(FINAL, embeddings)
        assert torch.get_num_threads() == 1  # with another number, later training would round otherwise
    assert list(projections)[1:] == ["t-SNE", "UMAP"]
    for places in projections.values():
        assert (labels[NearestNeighbors(n_neighbors=3).fit(places).kneighbors()[1]] == labels[:, None]).all()
    assert np.isfinite(maps.project(FINAL, embeddings[:4])["UMAP"]).all()


def test_a_clip_is_drawn_as_its_rarest_class():
    groups = maps.group(np.array([[1, 0], [1, 0], [1, 1], [0, 0]], bool), ["common", "rare"])
    drawn = {re.sub("<.*?>", "", label): np.flatnonzero(members).tolist() for label, members in groups.values()}
    assert drawn == {"common": [0, 1], "rare": [2], "no class": [3]}


def test_a_planted_wrong_label_comes_first_with_its_own_audio():
    truth, scores = scored(60, 3)
    scores[17] = [0.98, 0.01, 0.01]
    scores[5] = 0  # without sound
    page = render(study_of(truth, scores))
    cards = page.find(".//ol")
    assert len(cards) == suspects.LISTED
    assert texts(cards[0], "p") + texts(cards[0], "dd") == ["17.wav", "id17, fold a", "class 2 0.01", "class 0 0.98"]
    assert "5.wav" not in texts(cards, "p")
    assert rows(page, "confusion")["class 23"][-1] == "1"
    with av.open(io.BytesIO(base64.b64decode(cards[0].find("audio").get("src").partition(",")[2]))) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode()])
    assert np.abs(np.fft.rfft(samples, SAMPLE_RATE)).argmax() == pytest.approx(pitch_hz(17), abs=2)


def test_with_several_labels_a_missing_or_needless_one_is_suspect():
    truth = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 0], [1, 1, 0], [0, 0, 0], [1, 1, 1]])
    scores = np.array([[9, 8, 1], [9.9, 9.8, 0], [0, 0, 8], [9, 1, 0], [1, 1, 1], [9, 9, 9]]) / 10
    study = study_of(truth, scores, embedded=6)
    assert [each.row for each in suspects.suspects(study)] == [1, 3, 2]
    assert "no class" in texts(render(study), "dd")


def test_a_clips_draws_are_averaged_and_it_is_listed_once():
    study = study_of(np.eye(2)[[0, 0, 0, 0]], np.array([[0.0, 1], [0.2, 0.8], [0.7, 0.3], [0.2, 0.8]]))
    found = suspects.suspects(replace(study, clips=study.clips[:2] * 2))
    assert [(each.row, round(each.doubt, 2)) for each in found] == [(1, 0.6), (0, 0.3)]


def test_the_loudest_stretch_of_a_long_clip_is_played():
    audio = np.ones(30 * SAMPLE_RATE, np.int16)
    audio[15 * SAMPLE_RATE : 25 * SAMPLE_RATE] = -32_768
    assert suspects.excerpt(audio).tolist() == [-32_768] * 10 * SAMPLE_RATE


@pytest.mark.parametrize("embedded", [0, 1, 3, 4, 10])
def test_a_tiny_study_says_what_is_left_out(embedded):
    study = study_of(*scored(max(2, embedded), 2), embedded=embedded)
    said = text(render(study, study))
    assert ("maps need 4 clips" in said) == ("this needs 4 clips" in said) == (embedded < 4)
    assert ("this needs 10 clips" in said) == (embedded == 4)
    assert "nan" not in said.split()


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_model_that_learnt_nothing_is_still_reported(value):
    truth, scores = scored(12, 2)
    study = study_of(np.pad(truth, ((0, 0), (0, 1))), np.zeros((len(scores), 3)), embedded=12)
    page = render(*[replace(study, embeddings={**study.embeddings, FINAL: np.full((12, 4), value)})] * 2)
    assert text(page).count("all alike, or not finite") == 4
    assert rows(page, "classes")["class 2"] == ["0", *"\N{EN DASH}" * 4]


def test_scores_that_are_not_probabilities_have_no_calibration():
    truth, scores = scored(12, 2)
    assert "not probabilities" in text(render(study_of(truth, 4 * scores - 2)))


def test_hundreds_of_classes_and_long_clips_make_a_small_page():
    study = replace(study_of(*scored(1000, 300)), audio=lambda row: tone(row, 30))
    page = report.page([study])
    assert len(page) < 1_200_000
    assert "300 classes, in order of name" in page
    assert len(maps.group(study.truth == 1, study.evaluation.classes)) == 51


def test_the_same_study_gives_the_same_page():
    study = study_of(*scored(12, 2), embedded=12)
    assert report.page([study]) == report.page([study])


def test_in_chromium_names_stay_text_nothing_is_fetched_and_all_media_decode(browser, tmp_path):  # noqa: F811
    study = study_of(*scored(36, 6), HOSTILE, embedded=12, recipe=HOSTILE[0], notes=HOSTILE)
    folds = [replace(fold, fold=HOSTILE[4]) for fold in study.evaluation.folds]
    study = replace(
        study,
        evaluation=replace(study.evaluation, folds=folds),
        clips=[Clip(f"\udcff\0{row}" + "x" * 9000, HOSTILE[row % 6], HOSTILE[4]) for row in range(36)],
        curves=[{name: [1, 2] for name in HOSTILE[:2]}, {}],
        audio=lambda row: tone(row)[: 100 if row % 2 else None],
    )
    (path := tmp_path / "report.html").write_text(report.page([study, study]), encoding="utf-8")

    tab, faults, asked = browser.new_page(viewport={"width": 375, "height": 800}), [], []
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("request", lambda request: request.url.startswith("data:") or asked.append(request.url))
    tab.goto(path.as_uri())
    for place in (".classes tbody th", ".confusion bdi", ".legend bdi", ".notes li"):
        assert set(HOSTILE) <= set(tab.locator(place).all_text_contents()), place
    assert set(tab.locator(".source").all_text_contents()) <= set(HOSTILE)
    assert tab.locator("script, [onerror]").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= 375
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    ended = tab.evaluate(
        """Promise.all([...document.querySelectorAll("audio")].map(audio => new Promise((resolve, reject) => {
            Object.assign(audio, { muted: true, onended: () => resolve(audio.duration), onerror: reject });
            audio.play().catch(reject);
        })))"""
    )
    assert len(ended) == 2 * len(suspects.suspects(study)) > 0
    assert all(0.2 < seconds < 0.5 for seconds in ended)
    assert (faults, asked) == ([], [path.as_uri()])
