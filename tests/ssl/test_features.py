import numpy as np
import pytest
import torch
from scipy import signal
from torchaudio.compliance import kaldi

from earmark.settings.recipes import Input, resolve
from earmark.ssl.augment import change_speed, reverberate
from earmark.ssl.classifier import crop_length, frames_of
from earmark.ssl.cochleagram import centres_hz, envelopes
from earmark.ssl.features import denoised, features
from tests.helpers import RATE, pause, sound, tone

BIRDS = np.float32(sound("birds", 2))


@pytest.mark.parametrize(
    ("name", "channels", "oracle"),
    [
        ("spectrogram", 201, lambda x: kaldi.spectrogram(x, round_to_power_of_two=False)),
        ("fbank", 80, lambda x: kaldi.fbank(x, num_mel_bins=80, frame_length=25, frame_shift=10)),
        ("mfcc", 40, lambda x: kaldi.mfcc(x, num_mel_bins=80, num_ceps=40)),
    ],
)
def test_the_tdnn_s_inputs_are_kaldi_s_scaled_from_0_to_1(name, channels, oracle):
    found = features(BIRDS, resolve(f"tdnn-paper features={name}", {}))
    expected = oracle(torch.from_numpy(np.pad(BIRDS, 80) * 32_768)[None])
    assert found.shape == (199, channels)
    torch.testing.assert_close(found, (expected - expected.min()) / (expected.max() - expected.min()))


@pytest.mark.parametrize(("name", "channels"), [("stft", 513), ("log-mel", 128), ("mfcc", 40)])
def test_the_tcdcn_s_inputs_are_librosa_s(name, channels):
    import librosa

    emphasised = signal.lfilter([1, -0.97], 1, BIRDS)
    power = np.abs(librosa.stft(emphasised, n_fft=1024, hop_length=320, window="hamming")) ** 2
    if name != "stft":
        power = librosa.feature.melspectrogram(S=power, sr=RATE, n_mels=128)
    expected = librosa.power_to_db(power)
    expected = librosa.feature.mfcc(S=expected, n_mfcc=40) if name == "mfcc" else expected
    found = features(BIRDS, resolve(f"tcdcn-paper features={name}", {}))
    assert found.shape == (101, channels)
    np.testing.assert_allclose(found.T, expected, atol=0.1)


@pytest.mark.parametrize("band", [5, 60, 116])
def test_a_cochlear_band_has_the_hilbert_envelope_of_its_filter(band):
    def erb(hz):
        return 9.265 * np.log1p(hz / (24.7 * 9.265))

    audio = np.float32(np.pad(np.random.default_rng(0).normal(size=RATE) * np.hanning(RATE), (0, RATE)))
    centres = erb(centres_hz())
    offsets = (erb(np.fft.rfftfreq(len(audio), 1 / RATE)) - centres[band]) / (4 * (centres[1] - centres[0]))
    filtered = np.fft.irfft(np.fft.rfft(audio) * np.cos(np.pi / 2 * offsets.clip(-1, 1)) / 2)
    expected = np.abs(signal.hilbert(filtered)).reshape(-1, 160).mean(axis=1)
    np.testing.assert_allclose(envelopes(audio)[:, band], expected, atol=0.05 * expected.max())


def test_difference_maps_follow_the_features_over_time_and_over_frequency():
    plain, mapped = (features(BIRDS, Input(difference_maps=each)).numpy() for each in (False, True))
    np.testing.assert_allclose(mapped[1:, 80:160], np.diff(plain, axis=0))
    np.testing.assert_allclose(mapped[:, 161:], np.diff(plain, axis=1))
    np.testing.assert_array_equal(mapped[:, :80], plain)


def test_the_tdnn_loops_to_a_second_and_cuts_at_thirty():
    recipe = resolve("tdnn-paper", {})
    short = frames_of(BIRDS[: RATE * 3 // 10], recipe)
    assert len(short) == 4 * 29 and (short[:29] == short[29:58]).all()
    assert len(frames_of(np.tile(BIRDS, 20), recipe)) == 2999


def test_any_four_second_crop_of_a_short_clip_holds_all_of_it():
    recipe = resolve("tcdcn-paper features=mel", {})
    frames = frames_of(BIRDS[:RATE], recipe)
    loud = np.flatnonzero(frames.amax(1) > frames.max() - 30)
    assert crop_length(frames, recipe) == 200 and len(frames) - 200 - 3 <= loud[0] < loud[-1] < 200 + 3


def test_noise_reduction_keeps_an_event_and_lowers_what_is_steady():
    event = np.concatenate([pause(1.5), tone(0.5), pause(1)])
    noisy = event + np.random.default_rng(0).normal(0, 0.05, len(event))
    cleaned = denoised(torch.from_numpy(np.float32(noisy))).numpy()
    assert np.std(cleaned - event) < 0.5 * np.std(noisy - event)
    assert not torch.equal(features(np.float32(noisy), Input(denoise=True)), features(np.float32(noisy), Input()))


def test_padding_does_not_hide_the_noise_from_its_reduction():
    noise = np.float32(np.random.default_rng(0).normal(0, 0.1, RATE))
    plain, cleaned = (frames_of(noise, resolve(f"cnn denoise={each}", {})).float() for each in (False, True))
    assert (plain - cleaned)[160:190].mean() > 6


def test_speed_moves_pitch_and_length_together():
    faster = change_speed(np.float32(tone(1, 1000)), 1.1)
    assert len(faster) == pytest.approx(RATE / 1.1, abs=2)
    assert np.abs(np.fft.rfft(faster, RATE)).argmax() == pytest.approx(1100, abs=1)


def test_reverberation_gives_a_click_a_tail_that_dies_away():
    heard = reverberate(np.float32(np.arange(RATE) == 100), np.random.default_rng(0))
    early, late, after = (np.sum(heard[start : start + 1000] ** 2) for start in (101, 3000, 15_000))
    assert np.abs(heard).argmax() == 100 and np.sum(heard**2) == pytest.approx(1) and early > 10 * late > after
