"""All that needs Whisper is in this file, so that one process converts it once."""

import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from earmark import Earmark, EarmarkError, UsageError
from earmark.demo import write_wav
from earmark.ingest.samples import Chunk
from earmark.serving.speech import hearing
from earmark.serving.speech.detection import Detector
from earmark.serving.speech.sentences import Sentences
from earmark.serving.speech.whisper import spectrogram
from earmark.ssl import converting
from earmark.ssl.hub import TEXT_FILES, model_folder
from earmark.store import models, schema, transcripts
from earmark.store.files import Files
from earmark.store.home import Home
from tests.helpers import RATE, add_settings, earmark_command, pause, recording, sound
from tests.web.serving import served

MINI = "sentence-transformers/all-MiniLM-L6-v2"


def said(record):
    return " ".join(transcripts.words_of(" ".join(each.text for each in record.transcript)))


def pcm(samples):
    return (samples.clip(-1, 1) * 32_767).astype(np.int16)


def pieces(chunks):
    detector = Detector()
    return [piece for chunk in chunks for piece in detector.hear(chunk)] + detector.finish()


def test_words_are_at_their_original_times_stored_or_not(spoken, tmp_path):
    [record] = spoken.show("late")
    assert "secret password" in said(record) and record.transcript[0].language == "en"
    assert (record.transcript[0].start_s, record.transcript[-1].end_s) == pytest.approx(
        (23, record.duration_s), abs=0.6
    )
    assert spoken.tag(record.source)[0].transcript == record.transcript
    (tmp_path / "crop.csv").write_text(f"path,start\n{record.source},15")
    assert spoken.tag(tmp_path / "crop.csv")[0].transcript[0].start_s == pytest.approx(23, abs=0.6)
    assert (spoken.status().transcribed, spoken.run().did_work) == (7, False)


def test_other_sounds_have_no_transcript(spoken, tmp_path):
    clips = [recording(6, 1), sound("birds", 6), np.random.default_rng(0).normal(0, 0.1, 6 * RATE), pause(6)]
    records = spoken.tag([write_wav(tmp_path / f"{n}.wav", clip) for n, clip in enumerate(clips)])
    assert [record.transcript for record in (*records, *spoken.show("siren", "silent"))] == [[]] * 6


def test_words_and_not_voices_decide_the_topic(spoken, speak, tmp_path):
    texts = {
        "football": "Our team won the cup with two late goals.",
        "cooking": "Boil the potatoes and serve them with cheese.",
    }
    for voice in (0, 1):
        records = spoken.tag([write_wav(tmp_path / f"{name}.wav", speak(text, voice)) for name, text in texts.items()])
        assert [record.topics[0].topic for record in records] == list(texts)


def test_search_finds_words_their_meaning_and_their_place(spoken):
    [first, *_] = spoken.search(text="Secret PASSWORD!")
    assert (first.id, round(first.start_s), "password" in first.said) == ("late", 23, True)
    assert {hit.id for hit in spoken.search(text="a recipe for dinner", k=3)} == {f"cooking-{n}" for n in range(3)}
    assert {hit.id[:8] for hit in spoken.search(text="onions", topic="football")} <= {"football", "late"}
    assert "secret password" in earmark_command("--home", spoken.home, "search", "--text", "password", "-k", 1).stdout
    for wrong in ({"text": " ?! "}, {"text": "a", "id": "late"}, {"text": "a", "span": (0, 1)}):
        with pytest.raises(UsageError):
            spoken.search(**wrong)


def test_a_rule_for_a_phrase_flags_it_and_quotes_nothing_else(spoken, speak, tmp_path):
    earmark = add_settings(spoken.home, '[[rules]]\nphrase = "Secret, password"\n[[rules]]\nphrase = "pass"')
    twice = np.concatenate([speak("What is the secret password?"), pause(20), speak("I know the secret password.")])
    assert earmark.run(write_wav(tmp_path / "twice.wav", twice)).flagged == 1
    [first] = earmark.queue(kind="rule")
    assert first.reason == 'Rule "Secret, password": the transcript has "Secret, password" 2 times.'
    earmark.decide(first.id, "reject", reviewer="a")
    [second] = earmark.queue(kind="rule")
    assert (first.end_s < 4, second.start_s > 20) == (True, True)


def test_a_takedown_leaves_no_word(spoken):
    def holders():
        tables = [pq.read_table(path) for path in (spoken.home / "transcripts").rglob("*.parquet")]
        return sum("password" in text for table in tables for text in table["text"].to_pylist())

    home = Home(spoken.home)
    assert holders() == 1 and home.query(lambda db: transcripts.saying(db, "password", 9))
    assert spoken.delete("late").erased
    assert holders() == 0 and not home.query(lambda db: transcripts.saying(db, "password", 9))
    assert {hit.id[:4] for hit in spoken.search(text="secret password", k=99)} <= {"cook", "foot"}
    spoken.index(rebuild=True)
    assert spoken.search(text="onions")[0].id == "cooking-0"


def test_a_stopped_stage_carries_on_and_its_audio_waits_for_it(spoken, speak, tmp_path, monkeypatch):
    earmark = add_settings(spoken.home, "[retention]\naudio_days = 0")
    paths = [write_wav(tmp_path / f"{n}.wav", speak(f"Here is the weather for day {n}.")) for n in (1, 2)]
    commit = transcripts.commit

    def once(*arguments):
        monkeypatch.setattr(transcripts, "commit", lambda *_: sys.exit())
        return commit(*arguments)

    monkeypatch.setattr("earmark.jobs.speech.BATCH_CONTENTS", 1)
    monkeypatch.setattr(transcripts, "commit", once)
    with pytest.raises(SystemExit):
        earmark.run(paths)
    monkeypatch.undo()
    assert earmark.run().heard_for_speech == 1
    assert {hit.source for hit in earmark.search(text="weather", k=2)} == set(map(str, paths))


def test_a_clip_that_kills_its_worker_is_noted_and_passed_over(spoken, speak, tmp_path, monkeypatch):
    deadly = write_wav(tmp_path / "deadly.wav", recording(7, seed=1))
    other = write_wav(tmp_path / "other.wav", speak("Rain is coming."))

    def dying(files, model, language, batch):
        from earmark.serving.speech.hearing import transcribe

        if any(content.duration_s == 7 for content in batch):
            os._exit(1)
        return transcribe(files, model, language, batch)

    monkeypatch.setattr(hearing, "transcribe", dying)
    report = spoken.run(deadly, other)
    [lost], [kept] = spoken.show(str(deadly)), spoken.show(str(other))
    assert (said(lost), "rain" in said(kept)) == ("", True)
    assert any(note.startswith(f"{lost.id} has no transcript") for note in report.notes)
    assert not spoken.run().did_work


def test_a_new_sentence_model_reads_the_stored_transcripts_and_replaces_the_old(spoken):
    before = spoken.search(text="a recipe for dinner")
    earmark = add_settings(spoken.home, str(model_folder(MINI, TEXT_FILES)), instead_of=MINI)
    assert earmark.run().heard_for_speech == 0
    assert earmark.search(text="a recipe for dinner") == before
    assert len(Home(earmark.home).query(lambda db: models.ids_of_kind(db, "sentences"))) == 1
    assert earmark.show("cooking-1")[0].topics[0].topic == "cooking"


def test_a_posted_upload_is_transcribed_screened_and_found_at_once(spoken, speak, tmp_path):
    add_settings(spoken.home, '[[rules]]\nphrase = "free money"\n[server]\nworkers = 1')
    path = write_wav(tmp_path / "a.wav", speak("Click here for free money."))
    with served(spoken.home) as server:
        stored = server.json("POST", "/v1/uploads", file=path)
        assert stored["transcript"] == server.json("POST", "/v1/tag", file=path)["transcript"] != []
        assert [item["upload_id"] for item in server.json("GET", "/v1/queue")] == [stored["id"]]
        [hit] = server.json("GET", "/v1/search", "reader", params={"text": "cash for nothing", "k": 1})
        assert (hit["id"], "money" in hit["said"]) == (stored["id"], True)
        assert server("GET", "/v1/search").status_code == 422


def test_transcripts_are_exported(spoken, tmp_path):
    for name in ("all.csv", "all.parquet"):
        spoken.export(tmp_path / name)
    [row] = [row for row in csv.DictReader((tmp_path / "all.csv").read_text().splitlines()) if row["id"] == "late"]
    [exact] = [row for row in pq.read_table(tmp_path / "all.parquet").to_pylist() if row["id"] == "late"]
    assert "password" in row["transcript"] == " ".join(each["text"] for each in exact["transcript"])


def test_while_it_is_off_nothing_of_it_is_loaded_and_transcripts_stay(spoken, speak, tmp_path):
    earmark = add_settings(spoken.home, "speech = false", instead_of="speech = true")
    path = write_wav(tmp_path / "new.wav", speak("Nobody listens to this."))
    assert "speech" not in earmark.run(path).seconds
    assert (earmark.show(path)[0].transcript, "password" in said(*earmark.show("late"))) == ([], True)
    code = "import sys, earmark; e = earmark.Earmark(sys.argv[1]); e.run(); e.tag(sys.argv[2]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, earmark.home, path], text=True).split()
    assert "earmark.serving.tagging" in modules and not {"ctranslate2", "tokenizers", "torch"} & set(modules)


@pytest.mark.parametrize(
    ("setting", "message"),
    [(f'model = "{MINI}"', "not a Whisper model"), ('language = "English"', 'is "english", and .* knows: af, am')],
)
def test_wrong_speech_settings_are_named(spoken, setting, message):
    with pytest.raises(EarmarkError, match=message):
        add_settings(spoken.home, setting).run()


def test_the_speech_models_and_words_live_in_each_store(new_home, spoken, ray_running):
    path, [source] = new_home(), [record.source for record in spoken.show("late")]
    own = (path / "earmark.toml").read_text()
    (path / "earmark.toml").write_text(f'speech = true\n{own}\n[transcription]\nsentence_model = "{MINI}"')
    (earmark := Earmark(path)).run(source)
    assert [hit.source for hit in earmark.search(text="password")] == [source]
    earmark.delete(source)
    assert Home(path).query(lambda db: db.scalar(select(func.count()).select_from(schema.words))) == 0


def test_long_speech_is_heard_whole_and_in_order(spoken_home, speak):
    animals = ["elephant", "tiger", "monkey", "rabbit", "dolphin", "chicken", "spider", "turtle", "penguin", "camel"]
    audio = np.concatenate([speak(f"Yesterday afternoon we went to see the famous {name} again.") for name in animals])
    audio = np.concatenate([audio, pause(0.5), speak("That was the end of our long and wonderful holiday.")])
    home = Home(spoken_home)
    transcription = hearing.Transcription(home.files, home.query(lambda db: models.in_role(db, "transcriber")), "en")
    assert len(audio) > 33 * RATE and len(list(transcription.passing([Chunk(0, pcm(audio))]))) == 1
    [transcript] = transcription.transcripts()
    words = transcripts.words_of(" ".join(each.text for each in transcript))
    assert [word for word in words if word in [*animals, "holiday"]] == [*animals, "holiday"]


@settings(max_examples=10)
@given(cuts=st.lists(st.integers(1, 50 * RATE - 1), max_size=6, unique=True), first=st.integers(0, 10**7))
def test_how_audio_is_cut_into_chunks_changes_no_piece(speak, cuts, first):
    audio = pcm(np.resize(np.concatenate([speak("Bake the bread in a hot oven."), pause(0.9)]), 50 * RATE))
    edges = [0, *sorted(cuts)]
    cut = pieces(Chunk(first + start, part) for start, part in zip(edges, np.split(audio, edges[1:]), strict=True))
    whole = pieces([Chunk(0, audio)])
    assert len(whole) == 2 and all(len(piece.samples) <= 30 * RATE for piece in whole)
    assert [(x.starts - first).tolist() for x in cut] == [x.starts.tolist() for x in whole]
    assert all((piece.samples[:512] == audio[piece.starts[0] :][:512]).all() for piece in whole)


def test_quiet_speech_is_detected(speak):
    assert pieces([Chunk(0, pcm(speak("Bake the bread in a hot oven.") / 300))])


@pytest.mark.parametrize(("seconds", "mels"), [(3, 80), (29.98, 128)])
def test_the_spectrogram_is_that_of_transformers(seconds, mels):
    from transformers import WhisperFeatureExtractor

    audio = pcm(sound("birds", seconds))
    expected = WhisperFeatureExtractor(mels)(audio / 32_768, sampling_rate=RATE).input_features[0]
    np.testing.assert_allclose(spectrogram(audio, mels, 30), expected, atol=2e-3)


@pytest.mark.parametrize("pooling", ["pooling_mode_cls_token", "pooling_mode_mean_tokens"])
def test_sentence_vectors_are_those_of_transformers(tmp_path, pooling):
    import torch
    from transformers import AutoTokenizer, XLMRobertaConfig, XLMRobertaModel

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(model_folder(MINI, TEXT_FILES))
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    network = XLMRobertaModel(XLMRobertaConfig(vocab_size=len(tokenizer), initializer_range=0.1, **sizes)).eval()
    for part in (network, tokenizer):
        part.save_pretrained(folder := tmp_path / "model")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({pooling: True}))
    model = models.write(files := Files.in_folder(tmp_path), "sentences", *converting.sentences(str(folder)), None)
    tokens = network(tokenizer("a dog barks at night", return_tensors="pt").input_ids).last_hidden_state[0].detach()
    pooled = torch.nn.functional.normalize(torch.stack([tokens[0], tokens.mean(0)])).numpy()
    cosines = pooled @ Sentences.load(files, model).embed(["a dog barks at night"])[0]
    assert list(cosines > 0.99) == ["cls" in pooling, "mean" in pooling]
    shutil.rmtree(folder / "1_Pooling")
    with pytest.raises(EarmarkError, match="Sentence Transformers"):
        converting.sentences(str(folder))
