import librosa
import numpy as np
import pytest
from scipy import signal

from earmark.evaluation.acoustics import FRAME_S, PATCH, STEPS, describe, modulation_spectrum
from earmark.ssl.cochleagram import centres_hz
from earmark.times import SAMPLE_RATE

TIME = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE
NOISE = np.random.default_rng(0).normal(0, 0.1, len(TIME))


def tone(hz):
    return 0.3 * np.sin(2 * np.pi * hz * TIME)


def pcm(samples):
    return (samples * 32_767).round().astype(np.int16)


def feature(name, samples):
    return describe(pcm(samples))[name].squeeze()


@pytest.mark.parametrize("rise_s", [0.1, 0.4, 1.2])
def test_the_attack_is_the_middle_four_fifths_of_a_ramp(rise_s):
    ramp = np.interp(TIME, [0.3, 0.3 + rise_s, 1.8, 2], [0, 1, 1, 0])
    assert 10 ** feature("log attack time", ramp * tone(1000)) == pytest.approx(0.8 * rise_s, abs=0.015)


@pytest.mark.parametrize(("corners", "centre_s"), [([0, 0.1, 0.8], 0.3), ([0.5, 1.7, 2], 1.4)])
def test_the_temporal_centroid_of_a_triangle_is_the_mean_of_its_corners(corners, centre_s):
    triangle = np.interp(TIME, corners, [0, 1, 0])
    assert feature("temporal centroid", triangle * tone(1000)) == pytest.approx(centre_s, abs=0.005)


@pytest.mark.parametrize("hertz", [[300], [1000], [4000], [500, 3000]])
def test_the_spectral_centroid_of_tones_is_librosas(hertz):
    sound = sum(map(tone, hertz))
    spectra = np.abs(np.fft.rfft(sound))[:, None]
    expected = librosa.feature.spectral_centroid(S=spectra, sr=SAMPLE_RATE).item()
    assert feature("spectral centroid", sound) == pytest.approx(expected, rel=0.02)


def test_flatness_rises_with_noise_as_librosas_does():
    sounds = [tone(1000) + share * NOISE for share in (0, 0.1, 1)] + [NOISE]
    ours = [feature("spectral flatness", sound) for sound in sounds]
    theirs = [np.median(librosa.feature.spectral_flatness(y=sound)) for sound in sounds]
    assert np.argsort(ours).tolist() == np.argsort(theirs).tolist() == [0, 1, 2, 3]
    assert ours[0] < 0.01
    assert 0.75 < ours[-1] < 1


def test_variability_is_of_the_spectrums_shape_and_not_of_its_level():
    def swept(octaves_per_s):
        hz = 500 * 2 ** (1.5 + 1.5 * signal.sawtooth(2 * np.pi * TIME * octaves_per_s / 6, 0.5))
        return 0.3 * np.sin(2 * np.pi * hz.cumsum() / SAMPLE_RATE)

    assert feature("spectral variability", tone(2000) * (1 + 0.5 * np.sin(8 * np.pi * TIME))) < 1e-4
    slow, fast = (feature("spectral variability", swept(rate)) for rate in (1, 2))
    assert fast / slow == pytest.approx(4, rel=0.2)  # one less a cosine grows with the square of a small step


@pytest.mark.parametrize("share", [0, 0.1, 0.3, 0.5])
def test_aperiodicity_is_the_share_of_the_power_that_is_noise(share):
    periodic = sum(tone(200 * harmonic) for harmonic in (1, 2, 3))
    sound = (1 - share) ** 0.5 * periodic * NOISE.std() / periodic.std() + share**0.5 * NOISE
    assert feature("aperiodicity", sound) == pytest.approx(share, abs=0.04)


def test_noise_is_aperiodic_even_with_an_offset():
    assert 0.8 < feature("aperiodicity", NOISE + 0.4) <= 1


@pytest.mark.parametrize(("hz", "gain"), [(400, 1), (3000, 1), (3000, 0.1)])
def test_a_tones_energy_is_its_squared_amplitude_in_decibels(hz, gain):
    amplitude = 2**0.5 * np.median(librosa.feature.rms(y=gain * tone(hz)))
    assert feature("ERB energy", gain * tone(hz)) == pytest.approx(20 * np.log10(amplitude), abs=0.1)


def test_the_cochleagram_follows_a_melody_at_any_pace():
    for half in (4000, 16_000):
        steps = feature("cochleagram", np.concatenate([tone(500)[:half], tone(3000)[:half]])).reshape(STEPS, -1)
        assert centres_hz()[steps.argmax(axis=1)] == pytest.approx([500] * 16 + [3000] * 16, rel=0.03)


@pytest.mark.parametrize(("rate_hz", "cycles_per_khz"), [(8, 0), (20, 1), (-12, 2)])
def test_the_modulation_spectrum_peaks_at_a_moving_ripples_rate_and_density(rate_hz, cycles_per_khz):
    hz = np.arange(20, 8000, 20)[:, None]
    time, phases = TIME[:SAMPLE_RATE], np.random.default_rng(0).uniform(0, 2 * np.pi, hz.shape)
    decibels = 12 * np.sin(2 * np.pi * (rate_hz * time + cycles_per_khz * hz / 1000))
    ripple = (10 ** (decibels / 20) * np.sin(2 * np.pi * hz * time + phases)).mean(axis=0)
    spectrum = modulation_spectrum(ripple)
    rate, density = np.unravel_index(spectrum.argmax(), spectrum.shape)
    found = np.fft.fftfreq(PATCH, FRAME_S)[rate]
    assert (found if density else abs(found), density / 8) == pytest.approx((rate_hz, cycles_per_khz))


def test_pauses_do_not_change_what_a_sound_is_like():
    sound = tone(1000) + NOISE / 3
    whole, paused = describe(pcm(sound)), describe(pcm(np.pad(sound, (0, 3 * len(sound)))))
    for name in ["spectral centroid", "spectral flatness", "spectral variability", "aperiodicity", "ERB energy"]:
        assert paused[name] == pytest.approx(whole[name], rel=0.05), name


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [[], [5], [0] * 9000, [-32_768] * 9000, [0] * 8999 + [900]], ids=len)
def test_any_clip_has_nine_finite_features_of_the_usual_sizes(samples):
    usual, found = describe(pcm(NOISE)), describe(np.array(samples, np.int16))
    assert len(found) == 9
    assert all(np.isfinite(found[name]).all() and found[name].shape == usual[name].shape for name in usual)
