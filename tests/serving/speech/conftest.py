import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import resample_poly

from earmark import Earmark
from earmark.demo import write_wav
from earmark.serving.encoder import onnx_session
from earmark.settings import DEFAULT_VOICES
from earmark.ssl.hub import voice_file
from tests.helpers import RATE, pause, sound

SETTINGS = Path(__file__).parents[2] / "fixtures" / "spoken" / "earmark.toml"
TEXTS = {
    "cooking": [
        "Chop the onions and fry them in butter.",
        "Bake the bread in a hot oven.",
        "Add salt and pepper to the soup.",
    ],
    "football": [
        "The striker scored a goal in the final.",
        "The referee gave a penalty to the home team.",
        "The goalkeeper saved the match.",
    ],
}


@pytest.fixture(scope="session")
def speak():
    """Gives a function that returns a text in one of two synthetic voices."""
    from piper_tts import PiperConfig, PiperVoice, SynthesisConfig

    @cache
    def voice(number):
        path = voice_file(DEFAULT_VOICES[number])
        config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
        return PiperVoice(session=onnx_session(path.read_bytes()), config=config)

    @cache
    def spoken(text, number=0):
        parts = list(voice(number).synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0)))
        return 0.5 * resample_poly(np.concatenate([x.audio_float_array for x in parts]), RATE, parts[0].sample_rate)

    return spoken


@pytest.fixture(scope="session")
def spoken_home(tmp_path_factory, speak, ray_running):
    """In "late", speech is heard from 23 s, after an engine and silence. Shared, so only for reading."""
    folder = tmp_path_factory.mktemp("spoken")
    rows = ["id,path,topic"]
    for topic, texts in TEXTS.items():
        for number, text in enumerate(texts):
            rows.append(
                f"{topic}-{number},{write_wav(folder / f'{topic}{number}.wav', speak(text, number % 2))},{topic}"
            )
    late = np.concatenate([sound("engine", 3), pause(20), speak("Please send me your secret password today.")])
    for name, samples in {"late": late, "siren": sound("siren", 4), "silent": pause(2)}.items():
        rows.append(f"{name},{write_wav(folder / f'{name}.wav', samples)},")
    (folder / "uploads.csv").write_text("\n".join(rows))
    (folder / "home").mkdir()
    shutil.copy(SETTINGS, folder / "home")
    Earmark(folder / "home").run(folder / "uploads.csv")
    return folder / "home"


@pytest.fixture
def spoken(spoken_home, tmp_path):
    return Earmark(shutil.copytree(spoken_home, tmp_path / "spoken"))
