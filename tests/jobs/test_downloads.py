import time

from earmark import Earmark
from earmark.demo import write_wav
from tests.helpers import answering, tone


def home_with(home, download):
    (home / "earmark.toml").write_text(f'allowed_hosts = ["127.0.0.1"]\n[download]\n{download}')
    return Earmark(home)


def test_workers_together_keep_to_the_limit_and_fetch_each_video_once(home, tmp_path):
    audio, under_way, most = write_wav(tmp_path / "a.wav", tone(4)).read_bytes(), [], []

    def answer(request):
        under_way.append(request)
        most.append(len(under_way))
        time.sleep(0.1)
        under_way.remove(request)
        request.reply(audio)

    with answering(answer) as (address, asked):
        rows = [f"{address}/{video}.wav,{start},{start + 1}" for start in (0, 2, 9) for video in "abc"]
        (tmp_path / "list.csv").write_text("\n".join(["url,start,end", *rows]))
        report = home_with(home, "host_concurrency = 1").ingest(tmp_path / "list.csv")
    assert report.ingested == {"ok": 6, "failed": 3}
    assert {failure.error.kind for failure in report.first_failures} == {"bad_crop"}
    assert (max(most), asked) == (1, ["/a.wav", "/a.wav", "/b.wav", "/b.wav", "/c.wav", "/c.wav"])


def test_a_host_that_keeps_throttling_has_the_rest_left_for_the_next_run(home, tmp_path):
    audio, status = write_wav(tmp_path / "a.wav", tone(1)).read_bytes(), 429
    earmark = home_with(home, "host_concurrency = 1\nbackoff_s = 0.01")
    with answering(lambda request: request.reply(audio, status)) as (address, asked):
        urls = [f"{address}/{number}.wav" for number in range(8)]
        report = earmark.ingest(urls)
        assert (len(asked), [failure.error.kind for failure in report.first_failures]) == (6, ["throttled"] * 6)
        assert "127.0.0.1 keeps throttling downloads. Inputs left untried for the next run: 2." in report.notes
        assert sum(earmark.status().uploads.values()) == 6
        status = 200
        assert earmark.ingest(urls[6:]).ingested == {"ok": 2}
