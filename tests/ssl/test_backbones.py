import numpy as np
import pytest
import torch
import transformers
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperModel

from earmark import EarmarkError
from earmark.serving.frontend import TILE
from earmark.settings import DEFAULT_BACKBONES
from earmark.ssl.backbones import extract, load_backbone
from tests.helpers import sound


@pytest.mark.parametrize("name", ["none", *DEFAULT_BACKBONES])
@pytest.mark.parametrize(("seconds", "tiles"), [(0.04, 1), (5, 5)])
def test_frames_are_finite_and_divide_the_tiles_evenly(name, seconds, tiles):
    layers = extract(name, sound("birds", seconds).astype(np.float32))
    assert all(len(layer) % tiles == 0 and np.isfinite(layer).all() and layer.any() for layer in layers)


def test_whisper_from_a_folder_gives_the_layers_that_transformers_does(tmp_path):
    sizes = {"encoder_layers": 3, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    model = WhisperModel(WhisperConfig(d_model=16, max_source_positions=96, init_std=0.2, **sizes)).eval()
    model.save_pretrained(tmp_path)
    audio = sound("siren")[: 2 * TILE].astype(np.float32)
    mel = WhisperFeatureExtractor()(audio, sampling_rate=16_000, padding=False, return_tensors="pt").input_features
    with torch.no_grad():
        expected = model.encoder(mel, output_hidden_states=True).hidden_states[2][0].reshape(6, 16, -1).mean(1).numpy()
    np.testing.assert_allclose(extract(str(tmp_path), audio)[2], expected, atol=0.03 * np.abs(expected).max())


def tiny_ast():
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = transformers.ASTForAudioClassification(transformers.ASTConfig(**sizes))
    return model, transformers.ASTFeatureExtractor()


def tiny_clap():
    audio = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "depths": [1] * 4, "num_attention_heads": [1] * 4}
    text = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.ClapModel(transformers.ClapConfig(text_config=text, audio_config=audio))
    return model, transformers.ClapFeatureExtractor(truncation="rand_trunc")


@pytest.mark.parametrize("make", [tiny_ast, tiny_clap])
@pytest.mark.parametrize("seconds", [1, 11.5])
def test_ast_and_clap_load_their_saved_weights_and_tell_sounds_apart(tmp_path, make, seconds):
    for part in make():
        part.save_pretrained(tmp_path)
    siren, engine = (sound(kind, seconds).astype(np.float32) for kind in ("siren", "engine"))
    first = extract(str(tmp_path), siren)[0]
    load_backbone.cache_clear()
    np.testing.assert_array_equal(extract(str(tmp_path), siren)[0], first)  # weights left at random would differ
    assert not np.array_equal(extract(str(tmp_path), engine)[0], first)


def test_a_folder_without_safetensors_is_refused(tmp_path):
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(EarmarkError, match="safetensors"):
        load_backbone(str(tmp_path))
