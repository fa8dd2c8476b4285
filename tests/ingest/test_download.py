import pytest

from earmark import Settings
from earmark.errors import InputError
from earmark.ingest.download import download
from tests.helpers import encode, serving, tone

ALLOWED = Settings(allowed_hosts=["127.0.0.1"])


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    encode(tmp_path / "site" / "a.webm", tone(1, rate=48_000), "libopus", 48_000)
    return tmp_path / "site"


def test_an_allowed_host_is_downloaded_from(site, tmp_path):
    with serving(site) as (address, _):
        assert download(f"{address}/a.webm", tmp_path, ALLOWED).read_bytes() == (site / "a.webm").read_bytes()
        with pytest.raises(InputError, match="404"):
            download(f"{address}/gone.webm", tmp_path, ALLOWED)


def test_another_host_is_not_even_asked(site, tmp_path):
    with serving(site) as (address, asked), pytest.raises(InputError, match="allowed_hosts"):
        download(f"{address}/a.webm", tmp_path, Settings())
    assert asked == []


def test_a_redirect_cannot_lead_to_a_private_address(site, tmp_path):
    with (
        serving(site, "127.0.0.2") as (private, asked),
        serving(site, redirect_to=f"{private}/a.webm") as (address, _),
        pytest.raises(InputError, match="private address"),
    ):
        download(f"{address}/a.webm", tmp_path, ALLOWED)
    assert asked == []


def test_a_url_cannot_name_a_local_file(site, tmp_path):
    with pytest.raises(InputError, match="not an http"):
        download((site / "a.webm").as_uri(), tmp_path, ALLOWED)
