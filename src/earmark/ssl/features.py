"""The papers' inputs. The TDNN's are framed as Kaldi does it, and the TCDCN's with Hamming windows, as librosa does."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchaudio.compliance import kaldi
from torchaudio.functional import amplitude_to_DB, create_dct, preemphasis

from earmark.ingest.samples import FULL_SCALE, Floats
from earmark.serving.frontend import HOP, RANGE_DB, mel_filters
from earmark.settings.recipes import Input
from earmark.ssl.cochleagram import cochleagram

COEFFICIENTS = 40  # of the MFCCs
KALDI_MELS, HAMMING_MELS = 80, 128
KALDI_EDGE = 80  # samples of silence, 5 ms
HAMMING_FFT, HAMMING_HOP = 1024, 320  # samples
EMPHASIS = 0.97
SHORTEST = 2 * HAMMING_FFT  # samples
NOISE_FFT = 512
NOISE_QUANTILE = 0.2  # of a frequency's power over time, taken for its noise
NOISE_FACTOR = 9.0  # the mean of steady noise lies 4.5 times above that quantile
LEAST_GAIN = 0.1


def features(audio: Floats, wanted: Input, silence: int = 0) -> Tensor:
    """(time, channel), with so many samples of silence on either side."""
    samples = torch.from_numpy(np.resize(audio, max(SHORTEST, len(audio))))
    samples = functional.pad(denoised(samples) if wanted.denoise else samples, (silence, silence))
    if wanted.features == "backbone":
        from earmark.ssl.backbones import extract

        frames = torch.from_numpy(np.concatenate(extract(str(wanted.backbone), samples.numpy()), 1)).float()
    elif wanted.features == "cochleagram":
        frames = torch.from_numpy(cochleagram(samples.numpy()))
    else:
        frames = (_kaldi if wanted.framing == "kaldi" else _hamming)(samples, wanted.features)
    if wanted.normalise:
        frames = (frames - frames.min()) / (frames.max() - frames.min()).clamp(min=1e-6)
    if wanted.difference_maps:
        frames = torch.cat([frames, frames.diff(dim=0, prepend=frames[:1]), frames.diff(prepend=frames[:, :1])], dim=1)
    return frames


def hop_of(wanted: Input) -> int:
    """Samples from one frame to the next. A backbone has its own."""
    return HAMMING_HOP if wanted.framing == "hamming" and wanted.features != "cochleagram" else HOP


def _kaldi(samples: Tensor, kind: str) -> Tensor:
    waveform = functional.pad(samples, (KALDI_EDGE, KALDI_EDGE))[None] * FULL_SCALE
    if kind == "spectrogram":
        return kaldi.spectrogram(waveform, round_to_power_of_two=False)
    if kind == "mel":
        return kaldi.fbank(waveform, num_mel_bins=KALDI_MELS)
    return kaldi.mfcc(waveform, num_mel_bins=KALDI_MELS, num_ceps=COEFFICIENTS)


def _hamming(samples: Tensor, kind: str) -> Tensor:
    window, emphasised = torch.hamming_window(HAMMING_FFT), preemphasis(samples, EMPHASIS)
    spectra = torch.stft(emphasised, HAMMING_FFT, HAMMING_HOP, window=window, pad_mode="constant", return_complex=True)
    power = spectra.abs().square().T
    if kind != "spectrogram":
        power = power @ torch.from_numpy(mel_filters(HAMMING_MELS, HAMMING_FFT, 0))
    decibels = amplitude_to_DB(power, 10, 1e-10, 0, RANGE_DB)
    return decibels @ create_dct(COEFFICIENTS, HAMMING_MELS, "ortho") if kind == "mfcc" else decibels


def denoised(samples: Tensor) -> Tensor:
    """By spectral subtraction. What is steady all through a clip counts as noise."""
    window = torch.hann_window(NOISE_FFT)
    spectra = torch.stft(samples, NOISE_FFT, window=window, return_complex=True)
    power = spectra.abs().square()
    noise = NOISE_FACTOR * power.quantile(NOISE_QUANTILE, dim=1, keepdim=True)
    gains = (1 - noise / power.clamp(min=1e-20)).clamp(min=LEAST_GAIN**2).sqrt()
    return torch.istft(spectra * gains, NOISE_FFT, window=window, length=len(samples))
