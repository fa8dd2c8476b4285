import numpy as np
import pytest
import torch

from earmark import EarmarkError
from earmark.serving.frontend import TILE, log_mel
from earmark.settings import DEFAULT_VOICES, Settings
from earmark.ssl.babble import babble
from earmark.ssl.batches import batch
from earmark.ssl.hub import voice_file
from earmark.ssl.lessons import Lesson, foreign_lessons, real_lessons
from earmark.ssl.teacher import Teacher, TeacherShape
from tests.helpers import RATE, tone


@pytest.fixture(scope="module")
def teacher():
    """It hears class a in the first channel and class b in the second."""
    teacher = Teacher(TeacherShape(["a", "b"], ["x"], [3], ["tdnn"], 8)).eval()
    with torch.no_grad():
        teacher.projections[0].map.weight.copy_(torch.eye(3))
        teacher.members[0].network.output.weight.zero_()
        teacher.members[0].linear.weight.copy_(2 * torch.eye(2, 3))
        teacher.members[0].linear.bias.fill_(-1)
    return teacher


def heard(*tiles):
    return np.ones(len(tiles) * TILE, np.int16), [[np.array(tiles, np.float16)]]


def test_a_clips_label_is_taught_where_the_teacher_hears_it(teacher):
    a, other = [1, 0, 0], [0, 0, 1]
    clips = heard(a, *[other] * 4), heard(other, other, a), heard(*[other] * 6, a, a)
    first, short, lesson = real_lessons(teacher, [(*clip, np.array([1, np.nan], np.float32)) for clip in clips])
    assert first.at(0)[0][0] == short.at(0)[0][0] == 1 and first.at(3 * TILE)[0][0] < 0.5
    (early, _), (late, embedding) = lesson.at(0), lesson.at(6 * TILE)
    assert early[0] < 0.2 and late[0] == lesson.classes[0] == 1
    assert np.isnan([early[1], late[1]]).all()
    assert embedding.argmax() == 0


def test_a_generated_sound_is_not_held_against_a_class_that_it_sounds_like(teacher):
    real = list(real_lessons(teacher, [(*heard(np.eye(3)[n]), np.eye(2, dtype=np.float32)[n]) for n in (0, 1)]))
    alike, merely_nearest = foreign_lessons(teacher, [heard([1, 0, 0.1]), heard([1, 0, 1])], real)
    np.testing.assert_array_equal([alike.classes, merely_nearest.classes], [[np.nan, 0], [0, 0]])


def test_every_target_in_a_batch_can_be_heard_and_backgrounds_add_none():
    def lesson(hz, targets):
        audio = (tone(3, hz) * 32767).astype(np.int16)
        return Lesson(audio, np.array([targets], np.float32), np.ones((3, 2), np.float32))

    low, high, background = lesson(300, [1, 0]), lesson(1500, [0, 1]), lesson(6000, [0, 0])
    audio, colours, targets, _ = map(np.asarray, batch([low, high] * 40, [background], np.random.default_rng(0)))
    tiles = log_mel(audio) + colours
    peaks = tiles.reshape(80, 2, 80, -1).mean(axis=3).max(axis=1)
    bands = [log_mel(each.audio[None, :TILE]).mean(axis=2).argmax() for each in (low, high, background)]
    audible = np.stack([peaks[:, band - 5 : band + 6].max(axis=1) > 0.75 for band in bands], axis=1)
    assert audible[:, :2][targets > 0.3].all() and not audible[:, :2][targets == 0].any()
    assert (targets > 0.3).all(axis=1).any() and audible[:, 2].any()


def test_babble_has_the_syllables_of_speech_and_is_repeatable():
    speech, again = (babble(voice_file(DEFAULT_VOICES[0]), 4 * RATE, np.random.default_rng(0)) for _ in range(2))
    np.testing.assert_array_equal(speech, again)
    levels = speech[: 4 * RATE].reshape(-1, RATE // 100).std(axis=1)
    rhythm = np.abs(np.fft.rfft(levels - levels.mean())) ** 2  # in steps of a quarter of a hertz
    assert rhythm[8:32].sum() > 0.3 * rhythm.sum()


def test_a_voice_that_is_missing_or_not_pipers_is_named(tmp_path):
    for name in ("john", str(tmp_path / "a.onnx")):
        with pytest.raises(EarmarkError, match="neither a file nor a hub name"):
            voice_file(name)
    (tmp_path / "a.onnx").touch()
    with pytest.raises(EarmarkError, match=r"a\.onnx\.json"):
        babble(voice_file(str(tmp_path / "a.onnx")), RATE, np.random.default_rng(0))


def test_without_a_backbone_no_voice_is_downloaded():
    assert Settings(backbone="none").voices == Settings(student={"voices": []}).voices == ()
