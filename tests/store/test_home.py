import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from tests.helpers import tone
from tests.servers import free_port


@pytest.mark.parametrize("line", ['catalogue = "postgresql://127.0.0.1/a"', 'files = "s3://a?region=us-east-1"'])
def test_a_setting_cannot_hide_what_a_home_has_stored(home, tmp_path, line):
    Earmark(home).ingest(write_wav(tmp_path / "a.wav", tone(1)))
    (home / "earmark.toml").write_text(f"[store]\n{line}")
    with pytest.raises(EarmarkError, match="would hide"):
        Earmark(home)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://user:hunter2@127.0.0.1:{port}/earmark", "earmark on 127.0.0.1 cannot be used: .*refused"),
        ("postgresql://user:hunter2@127.0.0.1:port/earmark", "not a URL of the form"),
        ("mysql://user:hunter2@127.0.0.1/earmark", "store.catalogue: give a URL such as"),
    ],
)
def test_a_catalogue_out_of_reach_is_named_without_its_password(tmp_path, url, message):
    (tmp_path / "earmark.toml").write_text(f'[store]\ncatalogue = "{url.format(port=free_port())}"')
    with pytest.raises(EarmarkError, match=message) as raised:
        Earmark(tmp_path).status()
    assert "hunter2" not in str(raised.value)


def test_a_damaged_catalogue_is_named(tmp_path):
    (tmp_path / "catalogue.sqlite").write_bytes(b"junk" * 999)
    with pytest.raises(EarmarkError, match=r"catalogue\.sqlite cannot be used: file is not a database"):
        Earmark(tmp_path).status()
