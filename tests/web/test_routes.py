import io
import json
import wave
from dataclasses import asdict
from urllib.parse import quote

import numpy as np
import psutil
import pytest

from earmark.demo import write_wav
from tests.helpers import RATE, add_settings, degraded, encode, pause, recording, sound
from tests.web.serving import eventually


def test_a_posted_file_gets_the_record_that_tag_gives(server, tmp_path):
    path = encode(tmp_path / "index at the end.m4a", sound("siren", 3), "aac")
    expected, posted = asdict(*server.earmark.tag(path)), server.json("POST", "/v1/tag", "reader", path)
    assert posted == expected | {"id": posted["id"], "source": path.name}
    assert posted["tags"][0]["label"] == "siren"
    assert server.json("POST", "/v1/tag", file=write_wav(tmp_path / "a.wav", pause(1)))["status"] == "silent"
    failed = server("POST", "/v1/tag", file=("a.mp4", b"not a video"))
    assert (failed.status_code, failed.json()["error"]["message"][:18]) == (422, "a.mp4 is not audio")


def test_searches_agree_with_the_python_api(server, tmp_path):
    path, earmark = write_wav(tmp_path / "a.wav", sound("siren")), server.earmark
    by_file = server.json("POST", "/v1/search", file=path, params={"k": 3, "where": "chaîne=été"})
    assert by_file == list(map(asdict, earmark.search(path, k=3, where={"chaîne": "été"})))
    by_id = server.json("GET", "/v1/search", params={"id": "late", "start_s": 2, "end_s": 5, "tag": "engine"})
    assert by_id == list(map(asdict, earmark.search(id="late", span=(2, 5), tag="engine"))) != []
    assert server("POST", "/v1/search", file=path, params={"tags": "siren"}).status_code == 422
    assert server("POST", "/v1/search", file=path, data={"k": 3}).status_code == 422
    assert server.json("GET", "/v1/matches", params={"id": "late"}) == list(map(asdict, earmark.matches(id="late")))
    assert "siren" in [topic["topic"] for topic in server.json("GET", "/v1/topics")]


def test_a_submitted_upload_is_searchable_and_queued_at_once_and_can_be_taken_down(server, tmp_path):
    path, name = write_wav(tmp_path / "a.wav", np.concatenate([sound("siren", 3, 50), recording(6, 1)])), "a/b ?é"
    form = {"id": name, "metadata": json.dumps({"channel": "x"})}
    created = server("POST", "/v1/uploads", file=path, data=form)
    assert (created.status_code, created.json()["metadata"]) == (201, {"filename": "a.wav", "channel": "x"})
    assert server.json("GET", f"/v1/uploads/{quote(name)}") == created.json()
    assert server.earmark.search(path, k=1)[0].id == name
    assert name in [item["upload_id"] for item in server.json("GET", "/v1/queue")]
    assert server("POST", "/v1/uploads", file=path, data=form).status_code == 200
    copy = degraded(tmp_path / "copy.webm", recording(6, 1))
    assert server("POST", "/v1/uploads", file=copy, data=form).status_code == 409
    assert not server.earmark.run().did_work

    assert server.json("DELETE", f"/v1/uploads/{quote(name)}", params={"block": True})["erased"]
    assert server("GET", f"/v1/uploads/{quote(name)}").status_code == 404
    assert server("POST", "/v1/uploads", file=path).status_code == 409
    assert not list(server.earmark.home.glob("audio/*served*/*"))
    again = server.json("POST", "/v1/uploads", file=copy)
    [item] = server.json("GET", "/v1/queue", params={"kind": "match"})
    assert (item["upload_id"], item["matched"]) == (again["id"], name)


def test_audio_is_on_the_original_s_timeline(server):
    answer = server("GET", "/v1/audio", "reviewer", params={"id": "late", "start_s": 6, "end_s": 9})
    with wave.open(io.BytesIO(answer.content)) as file:
        samples = np.frombuffer(file.readframes(10 * RATE), np.int16) / 32_768
    assert samples == pytest.approx(np.concatenate([pause(2), sound("siren", 3, 2)[:RATE]]), abs=1e-3)
    assert server("GET", "/v1/audio", params={"id": "late", "start_s": 0, "end_s": 500}).status_code == 422


def test_a_dead_worker_fails_no_request(server, tmp_path):
    for child in psutil.Process(server.process.pid).children():
        if "resource_tracker" not in " ".join(child.cmdline()):
            child.kill()
    assert server.json("POST", "/v1/tag", file=write_wav(tmp_path / "a.wav", sound("siren")))["status"] == "ok"


def test_new_rules_apply_without_a_restart(server):
    add_settings(server.earmark.home, '[[rules]]\ntag = "beeps"')
    eventually(lambda: server.json("GET", "/v1/rules")[-1]["name"] == "beeps")


def test_a_taught_class_is_learnt_in_the_background(server, tmp_path):
    paths = [
        write_wav(tmp_path / f"{n}.wav", np.sign(np.sin(np.arange(2 * RATE) * (0.5 + n / 99))) / 3) for n in range(4)
    ]
    examples = [{"id": server.json("POST", "/v1/uploads", file=path)["id"]} for path in paths[:3]]
    lesson = {"label": "buzzer", "examples": [*examples, {"id": "engine", "present": False}]}
    assert server.json("POST", "/v1/labels", "reviewer", json=lesson) == {"label": "buzzer", "examples": 4}
    eventually(lambda: "buzzer" in server.json("GET", "/v1/status")["classes"])
    assert server.json("POST", "/v1/tag", file=paths[3])["tags"][0]["label"] == "buzzer"


def test_a_parameter_in_the_wrong_place_is_refused_and_nothing_is_done(server, tmp_path):
    path = write_wav(tmp_path / "a.wav", sound("birds"))
    before = server.earmark.status().uploads
    assert server("DELETE", "/v1/uploads/late", json={"block": True}).status_code == 422
    assert server("POST", "/v1/uploads?id=v1", file=path).status_code == 422
    assert server("POST", "/v1/uploads", file=path, data={"metadata": '{"group": "a"}'}).status_code == 422
    assert server("GET", "/v1/search?id=late&tag=siren&tag=beeps").status_code == 422
    assert server("GET", "/v1/audio?id=late&start_s=20&end_s=21").status_code == 422
    assert server.earmark.status().uploads == before
