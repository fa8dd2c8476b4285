import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark import Earmark, EarmarkError
from earmark.records import Utterance
from earmark.serving.speech.phrases import occurrences
from earmark.store.transcripts import words_of
from tests.helpers import add_settings


def found(phrase, *texts, pause_s=0.0):
    transcript = [Utterance(n * (1 + pause_s), n * (1 + pause_s) + 1, text, "en") for n, text in enumerate(texts)]
    return [[each.text for each in run] for run in occurrences(words_of(phrase), transcript)]


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("dont GO", "Don\N{RIGHT SINGLE QUOTATION MARK}t, go!"),
        ("cafe creme", "Un Café-crème"),
        ("STRASSE", "die Straße"),
        ("無料", "これは無料です"),
        ("मुफ़्त", "यह मुफ़्त है"),
    ],
)
def test_a_phrase_is_found_however_it_is_typed(phrase, text):
    assert found(phrase, text) == [[text]]


def test_a_phrase_is_whole_words_in_order_and_may_span_utterances_but_no_long_pause():
    assert found("ass", "a class") == found("money free", "free money") == found("कल", "कला") == []
    assert found("free money", "No.", "It is free", "money.") == [["It is free", "money."]]
    assert found("free money", "It is free", "money.", pause_s=60) == []


@given(st.text())
def test_words_are_their_own_words(text):
    assert words_of(" ".join(words := words_of(text))) == words


def test_tags_are_found_by_their_names_without_speech(moderated_home):
    earmark = Earmark(moderated_home)
    hits = earmark.search(text="loud Sirens", k=100)
    assert {tuple(hit.tags) for hit in hits} == {("siren",)} and len(hits) == 9
    [late] = [hit for hit in hits if hit.id == "late"]
    assert (late.start_s, late.end_s, late.said) == (pytest.approx(8, abs=0.5), pytest.approx(11, abs=0.5), None)
    assert [hit.id for hit in earmark.search(text="knock", where={"chaîne": "été"})] == ["knocks"]
    assert earmark.search(text="sir") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[rules]]\ntag = "a"\ntopic = "b"', "one tag, topic or phrase"),
        ('[[rules]]\nseverity = "low"', "one tag, topic or phrase"),
        ('[[rules]]\nphrase = "?"', "needs a word"),
        ('[[rules]]\nphrase = "a"\nthreshold = 0.5', "no threshold"),
        ('[speech]\nmodel = "x"', r"under \[transcription\]"),
    ],
)
def test_unclear_settings_are_refused(tmp_path, text, message):
    (tmp_path / "earmark.toml").touch()
    with pytest.raises(EarmarkError, match=message):
        add_settings(tmp_path, text)
