import pytest

from earmark import Earmark, EarmarkError
from earmark.demo import write_wav
from earmark.serving.moderation import blocking
from earmark.store import blocks
from earmark.store.home import Home
from tests.helpers import RATE, degraded, recording, sound

BAD = recording(12, 1)


@pytest.fixture
def stored(new_home, tmp_path, ray_running):
    """Without labels or rules: matching needs neither."""
    earmark = Earmark(new_home())
    degraded(tmp_path / "old.webm", BAD[RATE : 6 * RATE])
    rows = [f"bad,{write_wav(tmp_path / 'bad.wav', BAD)}", f"fine,{write_wav(tmp_path / 'fine.wav', recording(5, 2))}"]
    (tmp_path / "list.csv").write_text("\n".join(["id,path", *rows, "old,old.webm"]))
    earmark.run(tmp_path / "list.csv")
    return earmark


def fingerprints(earmark):
    home = Home(earmark.home)
    return [block.file for block in home.query(blocks.where) if home.files.exists(block.file)]


def test_a_blocked_deletion_queues_old_and_new_copies(stored, tmp_path):
    assert stored.delete("bad", block=True).erased
    assert stored.delete("bad", block=True).deleted == []
    assert [match.id for match in stored.matches(BAD, sample_rate=RATE)] == ["old"]
    new = degraded(tmp_path / "new.webm", BAD[6 * RATE : 11 * RATE])
    assert stored.run(new, write_wav(tmp_path / "other.wav", recording(5, 3))).flagged == 1
    items = {item.source: item for item in stored.queue()}
    assert set(items) == {str(new), str(tmp_path / "old.webm")}
    assert (items[str(new)].kind, items[str(new)].matched, items[str(new)].severity) == ("match", "bad", "high")
    assert "from 6.0 s on" in items[str(new)].reason

    stored.decide(items[str(new)].id, "confirm", reviewer="a")
    assert [block.cause for block in stored.blocks()] == ["deleted", "confirmed"]
    stored.unblock("bad")
    assert stored.queue() == []


def test_a_plain_deletion_keeps_no_fingerprint_of_a_confirmed_upload(stored):
    stored.block("bad")
    [item] = stored.queue()
    stored.decide(item.id, "confirm", reviewer="a")
    kept, gone = fingerprints(stored)
    assert stored.delete("old", "bad").unblocked == ["old"]
    assert fingerprints(stored) == [kept]
    assert not Home(stored.home).files.exists(gone)
    with pytest.raises(EarmarkError, match="no sound to block"):
        stored.delete("old", "fine", block=True)
    assert stored.show("fine")


def test_a_block_whose_search_was_cut_short_is_finished_by_the_next_run(moderated, tmp_path, monkeypatch):
    moderated.run(write_wav(tmp_path / "bad.wav", BAD), copy := degraded(tmp_path / "copy.webm", BAD))
    with monkeypatch.context() as patched:
        patched.setattr(blocking, "search_for_copies", lambda home: 0)
        moderated.delete(tmp_path / "bad.wav", block=True)
    assert moderated.queue(kind="match") == []
    moderated.run()
    assert [item.source for item in moderated.queue(kind="match")] == [str(copy)]


def test_a_lost_fingerprint_is_named_and_no_upload_passes_unscreened(moderated, tmp_path):
    moderated.block("knocks")
    Home(moderated.home).files.remove(*fingerprints(moderated))
    with pytest.raises(EarmarkError, match='the block of "knocks", is missing'):
        moderated.run(write_wav(tmp_path / "a.wav", sound("siren")))
    moderated.unblock("knocks")
    assert moderated.run().flagged == 1
