"""Homes that earlier versions wrote must open whole. Never rewrite one: migrate it."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from earmark.store import pseudo_labels
from earmark.store.home import Home
from tests.helpers import best, sound

HOMES = Path(__file__).parent.parent / "fixtures" / "homes"


@pytest.fixture(params=sorted(path.stem for path in HOMES.glob("*.json")) or ["0001"])
def released(request, tmp_path):
    expected = json.loads((HOMES / f"{request.param}.json").read_text())
    return Earmark(shutil.copytree(HOMES / request.param, tmp_path / "home")), expected


def holds(found, expected):
    """Later versions may add fields."""
    if isinstance(expected, dict):
        return all(holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected, strict=True))
    return found == (pytest.approx(expected, abs=1e-3) if isinstance(expected, float) else expected)


def test_its_records_counts_and_searches_are_as_they_were(released, tmp_path):
    earmark, expected = released
    earmark.export(tmp_path / "all.jsonl")
    # Before format 0004, the topics of a record were not stored in any form. A run brings them back.
    records = [each | ({} if "topics" in expected else {"topics": []}) for each in expected["records"]]
    assert holds(list(map(json.loads, (tmp_path / "all.jsonl").read_text().splitlines())), records)
    assert holds(asdict(earmark.status()), expected["status"])
    assert holds(list(map(asdict, earmark.search(id="pool-siren-0", k=3))), expected["hits"])
    assert holds(list(map(asdict, earmark.search(text="parle"))), expected.get("said", []))
    for listed in ("holds", "takedowns", "runs", "queue", "blocks", "tokens"):
        assert holds(list(map(asdict, getattr(earmark, listed)())), expected.get(listed, []))
    assert holds(list(map(asdict, earmark.topics())), expected.get("topics", [{"topic": "alarm"}, {"topic": "door"}]))


def test_its_pseudo_labels_are_all_there(released):
    earmark, expected = released
    home = Home(earmark.home)
    with home.reading() as db:
        guesses = pseudo_labels.load(db, home.files, expected["teacher"], 1000)
    assert sum(bool(guess.labels) for guess in guesses) == expected["status"]["pseudo_labeled"] > 0


def test_its_models_and_audio_still_serve_new_work(released, tmp_path, ray_running):
    earmark, expected = released
    new = write_wav(tmp_path / "new.wav", sound("siren"))
    if "blocks" not in expected:
        with pytest.raises(EarmarkError, match="no fingerprints yet"):
            earmark.matches(new)
    report = earmark.run()  # at most, it makes the fingerprints that older formats lacked
    assert not replace(report, fingerprinted=0).did_work
    assert not earmark.run().did_work
    assert [match.id for match in earmark.matches(id="pool-siren-0")] == ["copy"]
    assert best(*earmark.tag(new)) == "siren"
    before = {record["id"]: record["topics"] for record in expected["records"]}
    for record in earmark.show("pool-siren-0", "pool-knocks-0"):
        assert record.topics[0].topic == before[record.id][0]["topic"]

    earmark.ingest(new)
    assert earmark.pseudo_label().pool_heard == 1
    assert earmark.index(rebuild=True).indexed == 1
    assert earmark.train(force=True).teacher
    assert earmark.run().encoder
    assert earmark.status().indexed == expected["status"]["indexed"] + 1
    assert best(*earmark.show("pool-siren-0")) == "siren"
