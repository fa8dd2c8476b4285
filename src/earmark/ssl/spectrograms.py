"""The serving front end for tensors. With a GPU it runs there, so that the GPU need not wait for NumPy."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from earmark.serving.frontend import DB_PER_UNIT, FFT, FRAME, HOP, RANGE_DB, log_mel, mel_filters


def spectrograms(audio: Tensor) -> Tensor:
    """`log_mel` on the audio's device: (batch, sample) -> (batch, mel, frame)."""
    return torch_log_mel(audio) if audio.is_cuda else torch.from_numpy(log_mel(audio.numpy()))


def torch_log_mel(audio: Tensor) -> Tensor:
    frames = functional.pad(audio, ((FRAME - HOP) // 2,) * 2).unfold(1, FRAME, HOP)
    spectra = torch.fft.rfft(frames * torch.hann_window(FRAME, device=audio.device), FFT, norm="ortho")
    power = (spectra.real.square() + spectra.imag.square()) @ _filters(audio.device) + 1e-20
    relative = (power / power.amax((1, 2), keepdim=True)).clamp(min=10 ** (-RANGE_DB / 10))
    return ((10 * relative.log10() + RANGE_DB / 2) / DB_PER_UNIT).mT.contiguous()


@cache
def _filters(device: torch.device) -> Tensor:
    return torch.from_numpy(mel_filters()).to(device)
