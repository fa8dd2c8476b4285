import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark import EarmarkError
from earmark.ingest import tables
from earmark.ingest.sources import read_labelled, read_sources
from earmark.records.stored import Label
from earmark.times import Crop, Span

CLEAN = 'path,start,end,label,fold\na.wav,1.5,90,"Dog|Man, speaking",1\nsub/b.wav,,,none,2\nc.wav,,,Dog,2\n'


def labelled(folder, text, name="seed.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labelled(folder / name).items


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_list_gives_crops_labels_and_paths_from_its_own_folder(tmp_path):
    first, second, _ = labelled(tmp_path, CLEAN)
    assert (first.source, first.crop, first.fold) == (str(tmp_path / "a.wav"), Crop(1.5, 90), "1")
    assert first.labels == (Label("Dog"), Label("Man, speaking"))
    assert (second.source, second.labels) == (str(tmp_path / "sub/b.wav"), (Label(None, present=False),))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN + "Total,1.5,90,,5\n",
        CLEAN + ",,Grand total:,3,\n",
        f"```csv\n{CLEAN}```\n",
        "File,seed of May\n" + CLEAN,
        CLEAN.replace("path,start,end,label", "filename,start_s,End (seconds),labels"),
        CLEAN.replace("path,start,end,label", "File Path,start_ms,endMs,class").replace("1.5,90", "1500,90000"),
        "My seed, second try\n\n" + CLEAN + ",,,,\n\n",
        CLEAN.replace("path,start,end,label", " Path , START,End,Label").replace("a.wav,", " a.wav , "),
        CLEAN.replace('speaking",', 'speaking" ,'),
        CLEAN.replace(",90,", ",1:30,").replace("sub/", "sub\\").replace("none,2", "None,2.0"),
        "path;start;end;label;fold\na.wav;1,500;90;Dog | Man, speaking;1\n"
        "sub/b.wav;;;none;2\nc.wav;;;dog;2\nc.wav;;;Dog\n",
        "path\tstart\tend\tlabel\tfold\na.wav\t1.5\t90\tDog|Man, speaking\t1\n"
        "sub/b.wav\t\t\tnone\t2\nc.wav\t\t\tDog\t2",
    ],
)
def test_a_list_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    assert labelled(tmp_path, text) == labelled(tmp_path, CLEAN)


def test_json_lines_and_parquet_read_as_csv_does(tmp_path):
    rows = [
        {"path": "a.wav", "start": 1.5, "end": 90, "label": ["Dog", "Man, speaking"], "fold": 1.0},
        {"path": "sub/b.wav", "start": None, "label": ["none"], "fold": 2},
        {"path": "c.wav", "start": float("nan"), "label": ["Dog"], "fold": 2},
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "seed.parquet")
    assert read_labelled(tmp_path / "seed.parquet").items == labelled(tmp_path, CLEAN)
    assert labelled(tmp_path, "\n".join(map(json.dumps, rows)), "seed.jsonl") == labelled(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,start,end,label\n\na.wav,30,8,x", r'line 3: "end" \(8.0\) is not after "start" \(30.0\)'),
        ("path,start,label\na.wav,soon,x", r'line 2: "start" \(soon\) is not a time'),
        ("path,start,label\na.wav,-1,x", "is not a time"),
        ("path,start,label\na.wav,nan,x", "is not a time"),
        ('path,start,label\na.wav,"1,500",x', "may mean 1.5 or 1500"),
        ("path;start;label\na.wav;1.200;x\nb.wav;2,5;x", r'line 2: "start" \(1.200\) may mean 1.2 or 1200'),
        ("path;start;label\na.wav;1.200,5;x", "no mark between thousands"),
        ("path,label\na.wav,dog,cat", "line 2: 3 values under 2 columns"),
        ('path,label\na.wav,"dog\nb.wav,cat\n', "line 2: a quotation mark"),
        ("path,label\n,dog", 'line 2: it has no "path"'),
        ("path,label\na.wav,dog|none", "cannot stand beside"),
        ("clip,class\na.wav,dog", 'no "path" or "url" column'),
        ("path,animal\na.wav,dog", 'needs a filled "label" column'),
        ("id,path,label\nx\0,a.wav,dog", 'line 2: "id" holds a NUL character'),
        ("path,label,note\na.wav,dog,x\0y", 'line 2: "note" holds a NUL character'),
        ("path,class,category\na.wav,dog,pets", 'line 1: "class" and "category" may each be the label'),
        ("path,start_s,end_s,label\na.wav,3,2,x", r'line 2: "end_s" \(2.0\) is not after "start_s"'),
        ("path,label,label\na.wav,dog,cat", "occurs twice"),
        ("id,path,label\nx,a.wav,dog\nx,b.wav,dog", 'The id "x" names both'),
        ("path,label,event_start\na.wav,dog,1", "give both"),
        ("path,label,start,end,event_start,event_end\na.wav,dog,30,40,1,2", "outside the crop"),
        ("path,label\né.wav,dog".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_list_is_refused_with_its_place_and_cause(tmp_path, text, message):
    with pytest.raises(EarmarkError, match=message):
        labelled(tmp_path, text)


@pytest.mark.parametrize(("topic", "message"), [("a\0", "a NUL character"), ("a\ud83d", "half of a Unicode")])
def test_json_text_that_no_database_can_store_is_refused(tmp_path, topic, message):
    with pytest.raises(EarmarkError, match=f'line 1: "topic" holds {message}'):
        labelled(tmp_path, json.dumps({"path": "a.wav", "label": "dog", "topic": topic}), "seed.jsonl")


def test_accents_letter_case_and_a_decimal_point_split_no_class_topic_or_group(tmp_path):
    text = "path,label,topic,group\na.wav,caf\u00e9,park,7\nb.wav,cafe\u0301,park,7.0\nc.wav,CAF\u00c9,Park,7"
    assert {(x.labels, x.topic, x.group) for x in labelled(tmp_path, text)} == {((Label("caf\u00e9"),), "park", "7")}


def test_a_file_may_be_called_total(tmp_path):
    touch(tmp_path, "Total")
    assert len(labelled(tmp_path, "path,label\ntotal.wav,dog\nTotal,dog")) == 2


def test_a_column_keeps_its_other_meaning_beside_the_one_that_it_could_stand_for(tmp_path):
    (tmp_path / "list.csv").write_text("url,filename,category,offset\nhttps://youtu.be/x,cat.mp4,Pets,3")
    [item] = read_sources([tmp_path / "list.csv"])
    assert item.source == "https://youtu.be/x"
    assert item.metadata == {"filename": "cat.mp4", "category": "Pets", "offset": "3"}


@pytest.mark.parametrize("name", ["list.csv", "list.jsonl", "list.parquet"])
def test_a_list_past_the_limit_is_refused_before_any_row_is_understood(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tables, "MAX_ROWS", 10)
    (tmp_path / name).write_text("nonsense\n" * 40)
    pq.write_table(pa.table({"nonsense": range(11)}), tmp_path / "list.parquet")
    with pytest.raises(EarmarkError, match="more than 10 rows"):
        read_sources([tmp_path / name])


def test_timed_rows_of_one_file_are_one_uncropped_upload(tmp_path):
    [item] = labelled(tmp_path, "path,label,event_start,event_end\na.wav,dog,1,2\na.wav,cat,3,4")
    assert (item.crop, item.labels) == (Crop(), (Label("dog", span=Span(1, 2)), Label("cat", span=Span(3, 4))))


def test_labels_are_not_read_from_an_unlabelled_source(tmp_path):
    labelled(tmp_path, CLEAN)
    assert [(item.labels, item.metadata) for item in read_sources([tmp_path / "seed.csv"])] == [((), {})] * 3


def test_a_plain_list_has_a_path_or_url_on_each_line(tmp_path):
    (tmp_path / "list.txt").write_text("# tonight\nyes, with commas.wav\n\nhttps://youtu.be/-abc\n")
    sources = [item.source for item in read_sources([tmp_path / "list.txt"])]
    assert sources == [str(tmp_path / "yes, with commas.wav"), "https://youtu.be/-abc"]


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"])).map(str.strip).filter(bool), st.sampled_from(",;\t"))
def test_any_text_survives_as_metadata(tmp_path_factory, title, delimiter):
    path = tmp_path_factory.mktemp("list") / "list.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["path", "Title", "end"], ["a.wav", title, 2]])
    [item] = read_sources([path])
    assert (item.metadata, item.crop) == ({"Title": title}, Crop(0, 2))


@given(st.integers(0, 10**8))
def test_clock_times_and_seconds_agree(tmp_path_factory, ms):
    clock = f"{ms // 3_600_000}:{ms // 60_000 % 60:02}:{ms % 60_000 / 1000:06.3f}"
    [item] = labelled(tmp_path_factory.mktemp("list"), f"path,label,start\na.wav,x,{clock}\na.wav,x,{ms / 1000}")
    assert item.crop.start_s == pytest.approx(ms / 1000)


def test_a_folder_gives_its_media_and_not_its_clutter_loops_or_homes(tmp_path):
    touch(tmp_path, "a.mp4", "deep/upload", "a.jpg", "a.en.srt", ".DS_Store", "._a.mp4", "b.mp4.part")
    touch(tmp_path, "Thumbs.db", "Icon\r", "a.en.srv3", "thumbnails/a.JFIF")
    touch(tmp_path, "home/catalogue.sqlite", "home/audio/x.flac")
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    assert [item.source for item in read_sources([tmp_path])] == [
        str(tmp_path / "a.mp4"),
        str(tmp_path / "deep/upload"),
    ]


def test_sub_folders_name_classes_and_a_loose_clip_is_refused(tmp_path):
    touch(tmp_path, "dog/2020/a.wav", "None/b.wav")
    assert [item.labels for item in read_labelled(tmp_path).items] == [(Label(None, present=False),), (Label("dog"),)]
    touch(tmp_path, "c.wav")
    with pytest.raises(EarmarkError, match="in no class's sub-folder"):
        read_labelled(tmp_path)


def test_an_id_is_the_same_however_the_file_is_named(tmp_path, monkeypatch):
    touch(tmp_path, "a.wav")
    (tmp_path / "list.txt").write_text("./a.wav")
    monkeypatch.chdir(tmp_path)
    assert len({item.id for item in read_sources(["a.wav", tmp_path, "list.txt", "x/../a.wav"])}) == 1
