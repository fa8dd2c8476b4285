from earmark.store import contents, models, outputs, pseudo_labels
from earmark.store.contents import Content
from earmark.store.home import Home
from earmark.store.pseudo_labels import PseudoLabel
from earmark.times import Timeline


def test_only_the_first_guesses_by_key_are_read(new_home, monkeypatch):
    monkeypatch.setattr(pseudo_labels, "PAGE", 2)
    home, guesses, files = Home(new_home()), {}, {}
    teacher = models.write(home.files, "teacher", {}, {}, None)
    with home.writing() as db:
        models.add(db, teacher)
        for key in "dbeac":
            number = contents.add(db, Content(key, "ok", 2, False, Timeline(((0, 2),)), None if key == "b" else key))
            scores = [{"x": number / 8, "y": first / 2} for first in (0, 1)]
            guesses[key] = [PseudoLabel(number, teacher.id, 0, 1, n, 1, x, ["x"], 1) for n, x in enumerate(scores)]
            outputs.add(db, teacher.id, written := pseudo_labels.write(home.files, guesses[key][::-1]))
            files[key] = written.file
    home.files.remove(files["e"])
    with home.reading() as db:
        assert pseudo_labels.load(db, home.files, teacher.id, 5) == [*guesses["a"], *guesses["b"], guesses["c"][0]]
        assert pseudo_labels.load(db, home.files, teacher.id, 4, ~contents.IS_EXPIRED) == guesses["a"] + guesses["c"]
        assert pseudo_labels.count(db, teacher.id) == 5
