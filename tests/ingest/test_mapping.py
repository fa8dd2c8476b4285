import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark import Earmark, EarmarkError

TREE = {
    "Animal": ["Dog", "Cat"],
    "Dog": ["Bark"],
    "Bark": [],
    "Cat": [],
    "Speech": ["Speech synthesizer"],
    "Speech synthesizer": [],
    "Music": [],
}


def preview(folder, table, labels, header="path,label"):
    nodes = [{"id": f"/m/{name}", "name": name, "child_ids": [f"/m/{x}" for x in TREE[name]]} for name in TREE]
    (folder / "ontology.json").write_text(json.dumps(nodes))
    (folder / "earmark.toml").write_text(f"[classes]\n{table}")
    (folder / "list.csv").write_text(header + "".join(f"\n{name}.wav,{text}" for name, text in labels.items()))
    return Earmark(folder).ingest(labeled=folder / "list.csv", dry_run=True)


def stated(result):
    return {
        upload.source.rpartition("/")[2].removesuffix(".wav"): [
            "not " * (not x.present) + x.label for x in upload.labels
        ]
        for upload in result.uploads
    }


def test_a_class_takes_its_labels_their_descendants_and_its_own_name(tmp_path):
    labels = {"a": "Bark|Music", "b": "DOG BARK", "c": "hound", "d": "Cat|Dog", "e": "Music", "f": "none", "g": ""}
    result = preview(tmp_path, 'hound = ["Dog", "dog_bark"]\ncat = "/m/cat"\nrobot = "Speech synthesizer"', labels)
    assert stated(result) == {
        "a": ["hound"],
        "b": ["hound"],
        "c": ["hound"],
        "d": ["cat", "hound"],
        "e": ["not cat", "not hound"],
        "f": ["none"],
        "g": [],
    }
    assert result.notes[0] == 'classes.robot: "Speech synthesizer" is one of AudioSet\'s labels, but no row has it.'


def test_an_excluded_or_vague_row_is_neither_example_nor_negative(tmp_path):
    labels = {"a": "Speech", "b": "Speech|Music|Dog", "c": "Speech synthesizer", "d": "Music|Dog", "e": "Animal"}
    table = 'dog = "Dog"\nspeech = { labels = "Speech", exclude = ["Speech synthesizer", "Music"] }'
    result = preview(tmp_path, table, labels | {"f": "Animal|Cat"})
    assert stated(result) == {"a": ["speech"], "d": ["dog"], "f": ["not dog", "not speech"]}
    assert result.sources[0].left_out == {"with an excluded label": 2, "too vague to be a negative": 1}


def test_an_excluded_label_that_is_another_class_counts_as_that(tmp_path):
    table = 'robot = "Speech synthesizer"\nspeech = { labels = "Speech", exclude = "Speech synthesizer" }'
    assert stated(preview(tmp_path, table, {"a": "Speech|Speech synthesizer"})) == {"a": ["robot"]}


def test_labels_that_are_mapped_to_none_are_kept_beyond_the_cap(tmp_path):
    labels = {"a": "Dog|Music", "b": "Music", "c": "Cat"}
    assert stated(preview(tmp_path, 'negatives = 0\ndog = "Dog"\nnone = "Music"', labels)) == {
        "a": ["dog"],
        "b": ["none"],
    }


def test_the_timed_rows_of_a_file_are_judged_together(tmp_path):
    result = preview(tmp_path, 'dog = "Dog"', {"a": "Cat,0,1\na.wav,Bark,2,3"}, "path,label,onset,offset")
    assert [(x.label, x.start_s, x.end_s) for upload in result.uploads for x in upload.labels] == [("dog", 2, 3)]


@given(st.lists(st.integers(0, 999), min_size=6, max_size=40, unique=True), st.integers(5, 40))
def test_new_rows_displace_negatives_but_never_bring_in_a_row_that_was_passed_over(tmp_path_factory, rows, count):
    def sample(rows):
        labels = {"dog": "Dog"} | dict.fromkeys(rows, "Music")
        return set(stated(preview(tmp_path_factory.mktemp("list"), 'negatives = 5\ndog = "Dog"', labels))) - {"dog"}

    before, after = sample(rows[:count]), sample(rows[::-1])
    assert len(before) == len(after) == 5
    assert after & set(map(str, rows[:count])) <= before


def test_a_name_that_matches_nothing_is_reported_with_a_close_one(tmp_path):
    result = preview(tmp_path, 'dog = { labels = ["Dog", "Brak"], exclude = "Musik" }', {"a": "Dog"})
    assert result.notes == [
        'classes.dog: "Brak" matches no label. Did you mean "Bark"?',
        'classes.dog: "Musik" matches no label. Did you mean "Music"?',
    ]
    with pytest.raises(EarmarkError, match=r'No row of list.csv has a class .* Did you mean "Dog"'):
        preview(tmp_path, 'hound = "Dogg"', {"a": "Dog"})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("negative = 5", 'Did you mean "negatives"'),
        ('ontolgy = "o.json"', 'Did you mean "ontology"'),
        ("dog = []", "classes.dog.labels"),
        ('dog = { labels = "Dog", excludes = "Bark" }', 'Did you mean "exclude"'),
        ('dog = "Dog"\nDog = "Bark"', "are one class"),
        ('"a|b" = "Dog"', "cannot name a class"),
        ('dog = "Dog"\nontology = "list.csv"', "is not JSON"),
    ],
)
def test_a_wrong_table_is_named(tmp_path, table, message):
    with pytest.raises(EarmarkError, match=message):
        preview(tmp_path, table, {"a": "Dog"})


def test_one_table_serves_real_lists_that_spell_a_class_differently(tmp_path, data):
    (tmp_path / "earmark.toml").write_text('[classes]\nnegatives = 20\ndog = ["Dog", "dog_bark"]')
    lists = [data / "lists" / name for name in ("balanced_train_segments.csv", "UrbanSound8K.csv", "esc50.csv")]
    result = Earmark(tmp_path).ingest(labeled=lists, dry_run=True)
    assert [(each.classes, each.negatives) for each in result.sources] == [({"dog": n}, 20) for n in (10, 1000, 40)]
    assert not [note for note in result.notes if note.startswith("classes.")]
