import errno
import gzip
import itertools
import os
import socket
import tempfile
import time
from base64 import b64encode
from pathlib import Path

import numpy as np
import pytest

from earmark import EarmarkError, Settings
from earmark.errors import InputError
from earmark.ingest import download as downloading
from earmark.ingest import guard, transport
from earmark.ingest.decode import Decoder
from earmark.ingest.download import download
from earmark.ingest.download_errors import kind_of_failure
from earmark.ingest.fetching import read_each
from earmark.ingest.items import Item
from earmark.ingest.recording import Recording
from earmark.ingest.scratch import LOCK, scratch_folder
from earmark.ingest.sites import site_of
from earmark.settings import load_settings
from earmark.times import Crop
from tests.helpers import RATE, answering, encode, onset_s, pause, serving, tone

PLAYLIST = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n{}#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"


def settings(**download):
    return Settings(allowed_hosts=["127.0.0.1"], download=download)


@pytest.fixture(autouse=True)
def _direct_and_quick(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(downloading, "RETRY_PAUSE_S", 0)


@pytest.fixture
def names(monkeypatch):
    """Stands in for DNS: each name has an iterator of answers, and no other name is known."""
    known, resolve = {}, socket.getaddrinfo

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        return resolve(next(known[host]) if host in known else host, port, family, type, proto, socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return known


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    encode(tmp_path / "site" / "a.webm", tone(1, rate=48_000), "libopus", 48_000)
    return tmp_path / "site"


@pytest.fixture
def audio(site):
    return (site / "a.webm").read_bytes()


def failure(answer, folder, path="/a.webm", **options):
    with answering(answer) as (address, _), pytest.raises(InputError) as raised:
        download(address + path, folder, settings(**options))
    assert address + path in raised.value.message
    return raised.value


def samples_of(item, media):
    return np.concatenate(list(Decoder(media, item.crop).blocks()))


@pytest.mark.parametrize("path", ["/a.webm", "/get.php?id=1", "/-1"])
@pytest.mark.parametrize("media_type", ["audio/webm", "application/octet-stream"])
def test_an_allowed_host_is_downloaded_from(audio, tmp_path, path, media_type):
    with answering(lambda request: request.reply(audio, Content_Type=media_type)) as (address, _):
        assert download(address + path, tmp_path, settings()).read_bytes() == audio


def test_of_a_page_with_several_formats_only_the_audio_is_fetched(audio, tmp_path):
    manifest = b"""<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" mediaPresentationDuration="PT1S"><Period><AdaptationSet>
    <Representation id="v" mimeType="video/webm" codecs="vp9" bandwidth="9000"><BaseURL>v</BaseURL></Representation>
    <Representation id="a" mimeType="audio/webm" codecs="opus" bandwidth="100"><BaseURL>a</BaseURL></Representation>
    </AdaptationSet></Period></MPD>"""

    def answer(request):
        body = gzip.compress(manifest if request.path == "/page" else audio)
        request.reply(body, Content_Type="text/xml", Content_Encoding="gzip")

    with answering(answer) as (address, asked):
        assert download(f"{address}/page", tmp_path, settings()).read_bytes() == audio
    assert asked == ["/page", "/a"]


@pytest.mark.parametrize(("name", "codec", "rate"), [("a.webm", "libopus", 48_000), ("a.m4a", "aac", 44_100)])
def test_crops_share_one_download_and_start_where_they_were_asked_to(tmp_path, name, codec, rate):
    starts = [0.25, 3.333, 9.99, 10.01, 17, 29.5, 41.017]
    samples = pause(45, rate)
    for start_s in [0.75, 3.833, 10.5, 17.5, 30, 41.517]:
        samples[round(start_s * rate) :][: rate // 5] = tone(0.2, rate=rate)
    data = encode(tmp_path / name, samples, codec, rate).read_bytes()
    assert codec != "aac" or data.index(b"moov") > data.index(b"mdat"), "the index should be at the end"
    with serving(tmp_path) as (address, asked):
        for source in (f"{address}/{name}", str(tmp_path / name)):
            crops = read_each([Item("", source, Crop(at, at + 2)) for at in starts], settings(), samples_of)
            assert [len(crop) for crop in crops] == [2 * RATE] * 7
            assert list(map(onset_s, crops)) == pytest.approx([0.5, 0.5, 0.51, 0.49, 0.5, 0.5, 0.5], abs=0.005)
    assert len(asked) == 2  # yt-dlp looks, then fetches


def test_an_undecodable_download_is_named_by_its_url():
    def read(item, media):
        return list(Recording(item, media, Settings().silence).chunks())

    with answering(lambda request: request.reply(b"junk" * 99)) as (address, _):
        [result] = read_each([Item.of(f"{address}/a.webm")], settings(), read)
    assert (result.kind, result.message.split()[0]) == ("undecodable", f"{address}/a.webm")


@pytest.mark.parametrize(
    ("status", "kind"),
    [(401, "private"), (403, "private"), (404, "removed"), (410, "removed"), (451, "blocked"), (500, "network")],
)
def test_a_status_is_classed_whatever_the_url_says(tmp_path, status, kind):
    assert failure(lambda request: request.reply(status=status), tmp_path, "/captcha-private.webm").kind == kind


@pytest.mark.parametrize("status", [429, 503])
def test_throttling_brings_the_wait_that_was_asked_for(tmp_path, status):
    error = failure(lambda request: request.reply(status=status, Retry_After=77), tmp_path)
    assert (error.kind, error.retry_after_s) == ("throttled", 77)


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("Video unavailable. This content isn't available, try again later", "throttled"),
        ("Sign in to confirm you\u2019re not a bot", "throttled"),
        ("unable to download video data: HTTP Error 403: Forbidden", "throttled"),
        ("Private video. Sign in if you've been granted access to this video", "private"),
        ("Sign in to confirm your age. This video may be inappropriate for some users", "private"),
        ("Join this channel to get access to members-only content", "private"),
        ("Video unavailable", "removed"),
        ("Video unavailable. This video has been removed by the uploader", "removed"),
        ("The uploader has not made this video available in your country", "blocked"),
        ("Video unavailable. It contains content from X, who has blocked it on copyright grounds", "blocked"),
        ("This video is DRM protected", "blocked"),
        ("This live event will begin in 3 hours", "unsupported"),
        ("Unable to download webpage: HTTP Error 503: Service Unavailable", "network"),
        ("Unable to download webpage: [Errno 99] Address not available", "network"),
        ("Unable to extract player response", "network"),
    ],
)
def test_a_video_sites_words_are_classed(reason, kind):
    assert kind_of_failure(reason, is_video_site=True) == kind


@pytest.mark.parametrize(
    ("body", "headers", "kind"),
    [
        (b"", {}, "undecodable"),
        (b"<html><p>Hello</html>", {"Content_Type": "text/html"}, "undecodable"),
        (b'<html><audio src="a.mp3"></audio><audio src="b.mp3"></audio>', {"Content_Type": "text/html"}, "unsupported"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n", {"Content_Type": "audio/mpegurl"}, "unsupported"),
        (b"cut off", {"Content_Length": 5000}, "network"),
    ],
)
def test_an_answer_that_is_not_one_whole_recording_is_classed(tmp_path, body, headers, kind):
    assert failure(lambda request: request.reply(body, **headers), tmp_path, "/a").kind == kind


def test_the_size_cap_holds_with_and_without_a_length(tmp_path):
    endless = itertools.repeat(bytes(10_000))
    assert failure(lambda request: request.reply(b"x" * 9999, Content_Length=10**10), tmp_path).kind == "too_large"
    assert failure(lambda request: request.reply(endless), tmp_path, max_size_mb=1).kind == "too_large"
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 6e6


def test_an_endless_or_inflating_page_does_not_fill_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(transport, "PAGE_BYTES", 100_000)
    endless, packed = itertools.repeat(b"<html>" * 999), gzip.compress(bytes(10**6))
    assert failure(lambda request: request.reply(endless, Content_Type="text/html"), tmp_path).kind == "too_large"
    assert failure(lambda request: request.reply(packed, Content_Encoding="gzip"), tmp_path).kind == "too_large"


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\nContent-Type: audio/webm\r\n\r\n"])
def test_the_time_cap_holds_against_dripping_headers_and_bodies(tmp_path, start):
    def drip(request):
        for part in itertools.chain([start], itertools.repeat(b"x")):
            request.wfile.write(part)
            time.sleep(0.02)

    error = failure(drip, tmp_path, max_time_s=0.7)
    assert (error.kind, "max_time_s" in error.message) == ("network", True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("size", [100, 100_000])
def test_a_full_disk_is_not_the_urls_failure(tmp_path, size):
    (tmp_path / "download.webm.part").symlink_to("/dev/full")
    with answering(lambda request: request.reply(bytes(size))) as (address, _), pytest.raises(EarmarkError) as raised:
        download(f"{address}/a.webm", tmp_path, settings())
    assert not isinstance(raised.value, InputError)
    assert os.strerror(errno.ENOSPC) in str(raised.value)


def test_a_killed_workers_download_is_removed_and_a_live_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for folder in (abandoned := tmp_path / "earmark-old", users := tmp_path / "earmark-demo"):
        folder.mkdir()
    (abandoned / LOCK).touch()
    with scratch_folder() as live:
        for folder in (abandoned, live):
            os.utime(folder / LOCK, (0, 0))
        with scratch_folder():
            assert (abandoned.exists(), live.exists()) == (False, True)
    assert list(tmp_path.iterdir()) == [users]


def test_another_host_is_not_even_asked(site, tmp_path):
    with serving(site) as (address, asked), pytest.raises(InputError, match="allowed_hosts"):
        download(f"{address}/a.webm", tmp_path, Settings())
    assert asked == []


@pytest.mark.parametrize(
    "url", ["https://youtube.com.test/a", "https://myyoutube.com/a", "https://youtube.com@a.test/", "http://[/"]
)
def test_a_name_that_only_resembles_a_video_site_is_refused(url):
    with pytest.raises(InputError) as raised:
        site_of(url, ())
    assert raised.value.kind == "not_allowed"


def test_only_public_addresses_are_public():
    private = "0.0.0.0 10.0.0.1 100.64.0.1 169.254.1.1 224.0.0.1 ::1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1"
    assert [address for address in private.split() if guard.is_public(address)] == []
    assert all(map(guard.is_public, ["8.8.8.8", "2606:4700::1", "64:ff9b::808:808"]))


@pytest.mark.parametrize("host", ["127.0.0.2", "2130706434", "inside.test"])
def test_a_redirect_cannot_lead_to_a_private_address(site, tmp_path, names, host):
    names["inside.test"] = itertools.repeat("127.0.0.2")
    with serving(site, "127.0.0.2") as (private, asked):
        target = f"{private}/a.webm".replace("127.0.0.2", host)
        error = failure(lambda request: request.reply(status=302, Location=target), tmp_path)
    assert (error.kind, "private address" in error.message, asked) == ("not_allowed", True, [])


@pytest.mark.parametrize(
    ("key", "kind"), [("", "not_allowed"), ('#EXT-X-KEY:METHOD=SAMPLE-AES,URI="k"\n', "unsupported")]
)
def test_nor_can_a_streams_segments(site, tmp_path, key, kind):
    with serving(site, "127.0.0.2") as (private, asked):
        playlist = PLAYLIST.format(key, f"{private}/a.ts").encode()
        error = failure(lambda request: request.reply(playlist, Content_Type="audio/mpegurl"), tmp_path, "/a.m3u8")
    assert (error.kind, asked) == (kind, [])


def test_a_name_that_resolves_differently_the_second_time_does_not_get_past(audio, tmp_path, names, monkeypatch):
    monkeypatch.setattr(guard, "is_public", lambda address: address == "127.0.0.3")
    names["shifty.test"] = itertools.chain(["127.0.0.3"], itertools.repeat("127.0.0.2"))
    with answering(lambda request: request.reply(audio), "127.0.0.3") as (public, asked_publicly):
        port = int(public.rpartition(":")[2])
        with answering(lambda request: request.reply(audio), "127.0.0.2", port) as (_, asked_privately):
            error = failure(lambda request: request.reply(status=302, Location=f"http://shifty.test:{port}/"), tmp_path)
    assert (error.kind, asked_publicly, asked_privately) == ("not_allowed", ["/"], [])


def test_neither_a_url_nor_a_redirect_can_name_a_local_file(site, tmp_path):
    local = (site / "a.webm").as_uri()
    with pytest.raises(InputError, match="not an http"):
        download(local, tmp_path, settings())
    assert failure(lambda request: request.reply(status=302, Location=local), tmp_path).kind == "not_allowed"


@pytest.mark.parametrize(
    ("host", "is_fetched"), [("cdn.test", True), ("127.0.0.2", False), ("intranet", False), ("inside.test", False)]
)
def test_a_private_proxy_is_used_but_not_asked_for_private_hosts(audio, tmp_path, names, host, is_fetched):
    names["inside.test"] = itertools.repeat("127.0.0.2")

    def proxy(request):
        if request.headers["Proxy-Authorization"] != f"Basic {b64encode(b'me:hunter2').decode()}":
            return request.reply(status=407)
        if request.path == "http://media.test/a.webm":
            return request.reply(status=302, Location=f"http://{host}/b.webm")
        return request.reply(audio)

    with answering(proxy, "127.0.0.4") as (address, asked):
        through = Settings(allowed_hosts=["media.test"], download={"proxy": address.replace("//", "//me:hunter2@")})
        [result] = read_each([Item.of("http://media.test/a.webm")], through, lambda _, media: media.read_bytes())
    assert result == audio if is_fetched else result.kind == "not_allowed"
    assert (f"http://{host}/b.webm" in asked) == is_fetched


def test_a_host_that_bypasses_the_proxy_is_still_guarded(site, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,127.0.0.2")
    with serving(site, "127.0.0.2") as (private, asked), serving(site, "127.0.0.4") as (proxy, proxied):
        error = failure(lambda request: request.reply(status=302, Location=private), tmp_path, proxy=proxy)
    assert (error.kind, asked, proxied) == ("not_allowed", [], [])


def test_a_proxys_password_is_never_shown(tmp_path, names):
    with answering(lambda request: request.wfile.write(b"HTTP/1.0 403 Wrong hunter2\r\n\r\n")) as (address, _):
        through = Settings(allowed_hosts=["media.test"], download={"proxy": address.replace("//", "//me:hunter2@")})
        with pytest.raises(InputError, match=r"403 Wrong \*\*\*") as raised:
            download("https://media.test/a.webm", tmp_path, through)
    assert raised.value.kind == "network"
    (tmp_path / "earmark.toml").write_text('[download]\nproxy = "htp://me:hunter2@proxy"')
    with pytest.raises(EarmarkError, match=r"download\.proxy") as refused:
        load_settings(tmp_path / "earmark.toml")
    assert "hunter2" not in f"{raised.value} {refused.value} {through!r}"


def test_cookies_are_sent_but_never_rewritten_or_shown(audio, tmp_path, capfd):
    text = "#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\topen-sesame\r\n"
    (cookies := tmp_path / "cookies.txt").write_bytes(text.encode())

    def answer(request):
        if request.path == "/echo":
            return request.wfile.write(f"HTTP/1.0 401 Bad {request.headers['Cookie']}\r\n\r\n".encode())
        is_known = "session=open-sesame" in request.headers.get("Cookie", "")
        return request.reply(audio, 200 if is_known else 401, Set_Cookie="new=1; Max-Age=9999")

    with answering(answer) as (address, _):
        assert download(f"{address}/a.webm", tmp_path, settings(cookies=str(cookies))).read_bytes() == audio
    assert "session=***" in failure(answer, tmp_path, "/echo", cookies=str(cookies)).message
    assert cookies.read_bytes() == text.encode()

    cookies.write_text(text.replace("\t", " "))
    with pytest.raises(EarmarkError, match="line 1") as raised:
        download(f"{address}/a.webm", tmp_path, settings(cookies=str(cookies)))
    assert "sesame" not in f"{raised.value} {capfd.readouterr()}"
