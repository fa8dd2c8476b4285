from datetime import UTC, datetime, timedelta

import pytest

from earmark import Earmark, UsageError
from earmark.serving import search
from earmark.serving.speech import text_search
from tests.helpers import RATE, sound


@pytest.fixture
def found(moderated_home):
    def ids(**wanted):
        return [hit.id for hit in Earmark(moderated_home).search(sound("beeps"), sample_rate=RATE, **wanted)]

    return ids


@pytest.mark.parametrize("selective", [0, 100])
def test_a_filter_finds_uploads_that_are_far_from_the_query(found, monkeypatch, selective):
    monkeypatch.setattr(search, "SELECTIVE", selective)
    monkeypatch.setattr(search, "NEAREST_WINDOWS", 1)
    assert sorted(found(where={"chaîne": "été"})) == ["knocks", "late"]
    assert found(where={"chaîne": "news"}, tag="SIREN", k=1) == ["=siren"]
    assert found(where={"chaîne": "news"}, topic="engine") == ["engine"]


@pytest.mark.parametrize("column", ['a"b', "a.b", "$[0]", "' OR 1=1 --"])
def test_a_column_that_no_list_has_finds_nothing(found, column):
    assert found(where={column: "news"}) == []


def test_dates_are_those_of_ingestion(found):
    soon = datetime.now(UTC) + timedelta(hours=1)
    assert (found(since=soon), found(until=soon - timedelta(1))) == ([], [])
    assert found(since=soon - timedelta(1), until=soon) == found()


def test_a_span_of_the_query_is_searched_alone(moderated):
    for span, kind in (((2, 5), "engine"), ((8, 11), "siren")):
        assert moderated.show(moderated.search(id="late", span=span)[0].id)[0].tags[0].label == kind
    with pytest.raises(UsageError, match="no sound from 6 to 7 s"):
        moderated.search(id="late", span=(6, 7))


@pytest.mark.parametrize("wanted", [{"tag": "siren"}, {"topic": "engine"}, {"where": {"chaîne": "été"}}])
def test_a_rare_filter_is_answered_without_sifting_the_archive(found, monkeypatch, wanted):
    everything = found(k=100, **wanted)
    monkeypatch.setattr(search, "widening", lambda k: [1])
    monkeypatch.setattr(search, "SELECTIVE", 1)
    monkeypatch.setattr(search, "NEAREST_WINDOWS", 1)
    assert set(found(**wanted)) & set(everything)
    monkeypatch.setattr(search.Sieve, "shortlists", lambda sieve: [])
    assert found(**wanted) == []


def test_words_are_sought_on_the_shortlist_too(moderated_home, monkeypatch):
    monkeypatch.setattr(text_search, "widening", lambda k: [])
    assert [hit.id for hit in Earmark(moderated_home).search(text="siren", where={"chaîne": "été"})] == ["late"]
