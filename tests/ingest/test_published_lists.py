import pytest

from earmark import EarmarkError
from earmark.ingest.audio_root import AudioRoot
from earmark.ingest.sources import Lookup, read_labelled, read_sources
from earmark.records.stored import Label
from earmark.settings.classes import ClassSettings
from earmark.times import Crop, Span
from tests.helpers import encode, tone

SEGMENTS = """# Segments csv created on a Sunday
# num_ytids=1, num_segs=1
# YTID, start_seconds, end_seconds, positive_labels
Y-abcdefg_1, 30.000, 40.000, "/m/dog,/m/man"
"""
CLASS_LIST = 'index,mid,display_name\n0,/m/dog,"Dog"\n1,/m/man,"Man, speaking"\n'


def labelled(folder, text, root=None):
    (folder / "list.csv").write_text(text)
    return read_labelled(folder / "list.csv", Lookup(root and AudioRoot(folder / root))).items


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture
def beside(tmp_path):
    (tmp_path / "class_labels_indices.csv").write_text(CLASS_LIST)
    (tmp_path / "audio").mkdir()
    return tmp_path


def test_an_audioset_row_is_a_crop_of_a_video_with_named_labels(beside):
    [item] = labelled(beside, SEGMENTS)
    assert (item.id, item.source) == ("Y-abcdefg_1_30", "https://www.youtube.com/watch?v=Y-abcdefg_1")
    assert (item.crop, item.group, item.labels) == (Crop(30, 40), "Y-abcdefg_1", (Label("Dog"), Label("Man, speaking")))
    saved = "ytid;Start_Seconds;end_seconds;positive_labels\nY-abcdefg_1;30,000;0:40;/m/dog, /m/man"
    assert labelled(beside, saved) == labelled(beside, SEGMENTS * 2) == [item]
    by_excel = '# YTID, start_seconds, end_seconds, positive_labels,\nY-abcdefg_1,30,40," ""/m/dog","/m/man"""'
    assert labelled(beside, by_excel) == [item]


@pytest.mark.parametrize("stem", ["{}_30", "{}_30.000_40.000", "Y{}_30.000_40.000", "{}_30_40", "{}_30000"])
def test_a_file_that_is_named_for_its_segment_is_not_cropped_again(beside, stem):
    touch(
        beside / "audio", name := f"deep/{stem.format('Y-abcdefg_1')}.m4a", "Y-abcdefg_1_300.wav", "y-abcdefg_1_30.wav"
    )
    [item] = labelled(beside, SEGMENTS, "audio")
    assert (item.id, item.source, item.crop) == ("Y-abcdefg_1_30", str(beside / "audio" / name), Crop())


@pytest.mark.parametrize("stem", ["Y-abcdefg_1", "YY-abcdefg_1", "My dog [Y-abcdefg_1]"])
@pytest.mark.parametrize(("seconds", "crop"), [(10.1, Crop()), (41, Crop(30, 40))])
def test_a_file_that_is_named_for_its_video_is_cropped_only_if_it_is_longer(beside, stem, seconds, crop):
    file = encode(beside / "audio" / f"{stem}.wav", tone(seconds), "pcm_s16le")
    [item] = labelled(beside, SEGMENTS, "audio")
    assert (item.id, item.source, item.crop) == ("Y-abcdefg_1_30", str(file), crop)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/m/man", "/m/cat", 'line 4: the label "/m/cat" is not in AudioSet\'s class list'),
        ("Y-abcdefg_1", "#NAME?", r'line 4: "YTID" \(#NAME\?\) is not a YouTube id'),
        ("30.000", "", 'line 4: a segment needs both "start_seconds" and "end_seconds"'),
    ],
)
def test_a_spoilt_segment_is_refused(beside, old, new, message):
    with pytest.raises(EarmarkError, match=message):
        labelled(beside, SEGMENTS.replace(old, new))


def test_the_class_list_is_needed_only_for_labels_and_may_be_named_from_the_home(tmp_path):
    with pytest.raises(EarmarkError, match=r"line 4: .* Put the published class_labels_indices\.csv beside the list"):
        labelled(tmp_path, SEGMENTS)
    assert [item.id for item in read_sources([tmp_path / "list.csv"])] == ["Y-abcdefg_1_30"]
    lookup = Lookup(classes=ClassSettings(class_list="../names.csv"), home=tmp_path / "home")
    with pytest.raises(EarmarkError, match=r"names\.csv, which classes\.class_list names, is not a file"):
        read_labelled(tmp_path / "list.csv", lookup)
    (tmp_path / "names.csv").write_text(CLASS_LIST)
    assert read_labelled(tmp_path / "list.csv", lookup).items[0].labels[0] == Label("Dog")


def test_urbansound_times_are_no_crop_even_where_a_path_was_added(tmp_path):
    text = "slice_file_name,fsID,start,end,fold,class,path\n7-2-0-1.wav,7,58.5,62.5,5,siren,fold5/7-2-0-1.wav"
    [item] = labelled(tmp_path, text)
    assert (item.source, item.crop, item.group) == (str(tmp_path / "fold5/7-2-0-1.wav"), Crop(), "7")


def test_fsdkaggle_keeps_whether_a_label_was_verified(tmp_path):
    [item] = labelled(tmp_path, "fname,label,manually_verified\n00012345.wav,Hi-hat,0")
    assert (item.id, item.labels, item.metadata) == ("00012345", (Label("Hi-hat"),), {"manually_verified": "0"})


@pytest.mark.parametrize(
    ("name", "folder", "uploads", "found", "first"),
    [
        ("UrbanSound8K.csv", "urbansound", 8732, 2148, ("100032-3-0-0", ["dog_bark"], "5", "100032")),
        ("esc50.csv", "esc10", 2000, 400, ("1-100032-A-0", ["dog"], "1", "100032")),
        (
            "balanced_train_segments.csv",
            "audioset",
            500,
            29,
            ("--PJHxphWEs_30", ["Speech", "Gush"], None, "--PJHxphWEs"),
        ),
        (
            "dcase_weak.tsv",
            "media",
            1578,
            0,
            ("YKK227gPpRn4_30.000_40.000", ["Alarm_bell_ringing", "Speech"], None, "KK227gPpRn4"),
        ),
    ],
)
def test_real_lists_find_their_audio_and_keep_their_ids(data, name, folder, uploads, found, first):
    items = read_labelled(data / "lists" / name, Lookup(AudioRoot(data / folder))).items
    local = [item for item in items if item.source.endswith((".opus", ".ogg", ".m4a", ".webm"))]
    assert (len(items), len(local)) == (uploads, found)
    assert all(item.crop == Crop() for item in local)
    assert (items[0].id, [label.name for label in items[0].labels], items[0].fold, items[0].group) == first
    assert [item.id for item in items] == [item.id for item in read_labelled(data / "lists" / name).items]


def test_real_timed_rows_annotate_and_do_not_crop(data):
    items = read_labelled(data / "lists" / "dcase_timed.tsv").items
    assert (len(items), sum(len(item.labels) for item in items), {item.crop for item in items}) == (288, 908, {Crop()})
    assert items[0].labels == (Label("Vacuum_cleaner", span=Span(0, 9.971)),)


@pytest.mark.parametrize(
    ("listed", "files", "expected"),
    [
        (["a.wav"], ["x/y/A.OGG", "x/a.srt", "x/a.jpg", "x/._a.ogg"], ["x/y/A.OGG"]),
        (["take.one", "b"], ["take.one.mp3", "x/b.mp3"], ["take.one.mp3", "x/b.mp3"]),
        (["a.wav"], ["x/a.wav", "x/a.mp3"], ["x/a.wav"]),
        (["/old/dog/1.wav", "D:\\cat\\1.wav"], ["x/cat/1.ogg", "x/dog/1.ogg"], ["x/dog/1.ogg", "x/cat/1.ogg"]),
        (["cat/1.wav", "dog/1.wav"], ["dog/1.ogg"], ["cat/1.wav", "dog/1.ogg"]),
    ],
)
def test_files_are_found_by_stem_then_folder_then_suffix(tmp_path, listed, files, expected):
    touch(tmp_path / "audio", *files)
    text = "path,label\n" + "".join(f"{name},dog\n" for name in listed)
    items = labelled(tmp_path, text, "audio")
    assert [item.source for item in items] == [str(tmp_path / "audio" / name) for name in expected]
    assert [item.id for item in items] == [item.id for item in labelled(tmp_path, text)]


def test_a_file_that_is_where_the_list_says_is_not_looked_for(tmp_path):
    touch(tmp_path, "a.wav", "audio/a.wav")
    assert labelled(tmp_path, "path,label\na.wav,dog", "audio")[0].source == str(tmp_path / "a.wav")


def test_an_ambiguous_stem_names_the_files(tmp_path):
    touch(tmp_path / "audio", "x/a.ogg", "y/a.mp3", "z/b.ogg")
    with pytest.raises(EarmarkError, match=r'list.csv: "a.wav" is ambiguous, as it may be .*x/a.ogg or .*y/a.mp3'):
        labelled(tmp_path, "path,label\na.wav,dog", "audio")
    with pytest.raises(EarmarkError, match=r'"cat/b.wav" and "dog/b.wav" may each be .*z/b.ogg'):
        labelled(tmp_path, "path,label\ndog/b.wav,dog\ncat/b.wav,cat", "audio")
    with pytest.raises(EarmarkError, match="is not a folder"):
        AudioRoot(tmp_path / "nowhere")
