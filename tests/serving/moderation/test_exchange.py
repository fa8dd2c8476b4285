import base64
import csv
import json
import wave
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from standardwebhooks import Webhook

from earmark import EarmarkError
from earmark.store import announcements
from tests.helpers import MARKUP, RULES, add_settings, answering

SECRET = f"whsec_{base64.b64encode(bytes(range(32))).decode()}"


def test_the_webhook_is_signed_and_retried_until_it_is_accepted(trained, monkeypatch):
    monkeypatch.setattr(announcements, "FIRST_RETRY", timedelta(0))
    accepted, refused, is_up = {}, set(), False

    def answer(request):
        message = Webhook(SECRET).verify(request.rfile.read(int(request.headers["content-length"])), request.headers)
        if is_up:
            accepted[request.headers["webhook-id"]] = message["data"]["id"]
        else:
            refused.add(request.headers["webhook-id"])
        request.reply(status=204 if is_up else 307, Location="/elsewhere")

    with answering(answer) as (url, asked):
        earmark = add_settings(trained.home, f'{RULES}\n[webhook]\nurl = "{url}/hook"\nsecret = "{SECRET}"')
        assert "as it answered 307: 8." in earmark.rescore().notes[-1]
        is_up = True
        earmark.run()
        earmark.run()
    assert sorted(accepted.values()) == sorted(item.id for item in earmark.queue())
    assert refused < set(accepted)
    assert (asked, earmark.status().unannounced) == (["/hook"] * (len(refused) + 8), 0)


def test_texts_stay_text_in_a_spreadsheet(moderated, tmp_path):
    for item in moderated.queue():
        moderated.decide(item.id, "relabel", labels="@x", reviewer="+a", note='=1+1,"\n')
    assert moderated.export_queue(tmp_path / "queue.csv", state="decided") == 3
    with (tmp_path / "queue.csv").open(newline="") as file:
        rows = {row["upload_id"]: row for row in csv.DictReader(file)}
    assert [rows["'=siren"][name] for name in ("reviewer", "heard", "note")] == ["'+a", "'@x", "'=1+1,\"\n"]


def test_label_studio_gets_predictions_and_gives_back_labels(moderated, tmp_path):
    moderated.set_labels("engine", labels=MARKUP, add=True)
    folder = tmp_path / "for studio"
    assert moderated.export_queue(folder, label_studio=True) == 3
    tasks = {task["data"]["upload"]: task for task in json.loads((folder / "tasks.json").read_text())}
    assert MARKUP in [each.get("value") for each in ElementTree.parse(folder / "interface.xml").iter("Label")]
    late = tasks["late"]
    assert late["data"]["audio"] == f"/data/local-files/?d=for%20studio/audio/{late['data']['item']}.wav"
    [region] = late["predictions"][0]["result"]
    with wave.open(str(folder / "audio" / f"{late['data']['item']}.wav")) as clip:
        assert (region["value"]["start"], region["value"]["end"]) == pytest.approx((3, clip.getnframes() / 16_000))

    def imported(**results):
        for name, task in tasks.items():
            task["annotations"] = [
                {"completed_by": 7, "result": results.get(name, []), "was_cancelled": name not in results}
            ]
        (tmp_path / "export.json").write_text(json.dumps(list(tasks.values())), "utf-8-sig")
        return moderated.import_annotations(tmp_path / "export.json")

    def stated():
        own = [each for each in moderated.labels() if each.origin == "verdict by label-studio:7"]
        return {(each.id, each.label, each.present, each.start_s and round(each.start_s)) for each in own}

    assert imported(late=[region], knocks=[]).verdicts == 2
    assert stated() == {("late", "siren", True, 8), ("knocks", "knocks", False, None)}
    again = imported(late=[], knocks=[])
    assert (again.verdicts, again.unchanged) == (1, 1)
    assert stated() == {("late", "siren", False, 8), ("knocks", "knocks", False, None)}
    assert imported(late=[region]).verdicts == 1
    assert ("late", "siren", True, 8) in stated()
    beyond = region | {"value": {"start": 50, "end": 60, "labels": ["siren"]}}
    assert "no sound from 50 to 60 s" in imported(**{"=siren": [beyond]}).notes[0]
    tasks["=siren"]["data"]["content"] = "0"
    assert "another home" in imported(**{"=siren": []}).notes[0]
    with pytest.raises(EarmarkError, match="annotations: Field required"):
        moderated.import_annotations(folder / "tasks.json")
