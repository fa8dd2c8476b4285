import re
import tomllib
from pathlib import Path

import pytest

from earmark import EarmarkError, Settings
from earmark.settings import load_settings


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "earmark.toml").write_text(text, encoding)
    return load_settings(tmp_path / "earmark.toml")


def test_no_backbone_means_no_pretrained_trunk_either(tmp_path):
    settings = load(tmp_path, 'backbone = "None"\r\n', "utf-8-sig")
    assert (settings.backbone, settings.trunk) == (("none",), "none")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('backbones = "none"', 'Did you mean "backbone"'),
        ("[silence]\nsilence_thresh = 50", "silence.silence_thresh: .*got 50"),
        ("[teacher]\nnetworks = 'lstm'", "'tdnn' or 'tcdcn'"),
        ("backbone = none", "not valid TOML.*line 1"),
        ('backbone = ["none", "openai/whisper-tiny"]', "cannot be combined"),
        ('allowed_hosts = ["http://example.com"]', "bare host name"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    with pytest.raises(EarmarkError, match=message):
        load(tmp_path, text)


def test_the_documented_defaults_are_the_defaults():
    page = (Path(__file__).parent.parent / "docs" / "settings.md").read_text()
    documented = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert documented == Settings().model_dump(mode="json", exclude_none=True, exclude={"rules"})
