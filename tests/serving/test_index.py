from pathlib import Path

import faiss
import numpy as np
import pytest

from earmark.errors import MissingFileError
from earmark.jobs.job import job_in, unreported
from earmark.serving import index, inverted_lists, merging, segment_files, vectors
from earmark.serving.encoder import unit
from earmark.serving.index import SOUND, Index, content_ids, segment_without, vector_ids, write_segment
from earmark.store import contents, models, segments
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.store.segments import Segment
from earmark.times import Timeline

DIMENSIONS, WINDOWS = 32, 5


@pytest.fixture(autouse=True)
def _small_sizes(monkeypatch):
    for module in (index, merging):
        monkeypatch.setattr(module, "LISTED_SIZE", 500)
    monkeypatch.setattr(inverted_lists, "BLOCK", 300)


@pytest.fixture
def files(tmp_path):
    return Files.in_folder(tmp_path)


def heard(count, kinds=40, seed=0):
    """Each content's windows: alike, and near one of some kinds of sound."""
    centres, rng = np.random.default_rng(0).normal(size=(kinds, DIMENSIONS)), np.random.default_rng(seed + 1)
    own = centres[rng.integers(kinds, size=count)] + rng.normal(0, 0.3, (count, DIMENSIONS))
    return dict(enumerate(unit(own[:, None] + rng.normal(0, 0.05, (count, WINDOWS, DIMENSIONS))), 1))


def parts_of(windows):
    return [(vector_ids(key, len(own)), own) for key, own in windows.items()]


def written(files, windows, space=SOUND):
    return write_segment(files, "encoder", space, parts_of(windows))


def exact(windows, queries, k):
    ids, values = map(np.concatenate, zip(*parts_of(windows), strict=True))
    return ids[np.argsort(-queries @ values.T)[:, :k]]


def recall(found, wanted):
    return np.mean([np.isin(*pair) for pair in zip(found, wanted, strict=True)])


def lists_of(files, segment):
    return segment_files.read(files, segment.file).lists


@pytest.mark.parametrize(("kinds", "share_probed"), [(20, (0, 0.2)), (100_000, (0.4, 1))])
def test_a_large_segment_probes_as_many_lists_as_its_vectors_need(files, kinds, share_probed):
    lists = lists_of(files, segment := written(files, windows := heard(2000, kinds)))
    queries = np.array([own[0] for own in heard(100, kinds, seed=1).values()])
    cosines, ids = Index(files, [segment]).search(queries, 10)
    assert recall(ids, exact(windows, queries, 10)) >= 0.95
    assert share_probed[0] < lists.index.nprobe / lists.index.nlist <= share_probed[1]
    best = np.array([windows[key >> index.WINDOW_BITS][index.window_numbers(key)] for key in ids[:, 0]])
    assert cosines[:, 0] == pytest.approx((best * queries).sum(axis=1), abs=1e-6)


def test_vectors_too_alike_for_bytes_are_still_told_apart(files):
    windows = {key: unit(own + 2) for key, own in heard(2000, 10).items()}
    queries = unit(np.array([own[0] for own in heard(50, 10, seed=1).values()]) + 2)
    ids = Index(files, [written(files, windows)]).search(queries, 10)[1]
    assert recall(ids, exact(windows, queries, 10)) >= 0.95


def test_segments_of_both_types_are_searched_and_fetched_together(files):
    windows = heard(300)
    few, many = ({key: own for key, own in reversed(windows.items()) if (key % 10 > 0) == x} for x in (False, True))
    both, query = Index(files, parts := [written(files, few), written(files, many)]), -windows[10][:1] * 7
    assert [bool(lists_of(files, part)) for part in parts] == [False, True]
    assert all(np.array_equal(both.fetch(ids), own) for ids, own in parts_of(windows))
    with pytest.raises(KeyError):
        both.fetch(vector_ids(11, WINDOWS + 1))
    assert both.search(query, 1502)[1][0].tolist() == [*exact(windows, query, 1500)[0], -1, -1]
    allowed = {key: windows[key] for key in (10, 11, 299)}
    among = np.concatenate([vector_ids(key, WINDOWS) for key in (*allowed, 9999)])
    assert both.search(query, 16, among)[1][0].tolist() == [*exact(allowed, query, 15)[0], -1]


def test_a_range_search_finds_every_pair(files, monkeypatch):
    monkeypatch.setattr(index, "PAIRS", 1)
    segment, queries = written(files, windows := heard(200), index.FINGERPRINTS), heard(1, seed=1)[1]
    rows, cosines, found = Index(files, [segment]).within(queries, 0.42)
    ids, values = map(np.concatenate, zip(*parts_of(windows), strict=True))
    wanted = {(row, ids[x]): cosine for (row, x), cosine in np.ndenumerate(queries @ values.T) if cosine > 0.42}
    assert wanted
    assert dict(zip(zip(rows, found, strict=True), cosines, strict=True)) == pytest.approx(wanted, abs=1e-6)
    assert lists_of(files, segment) is None


def test_a_deletion_leaves_no_vector_code_or_centroid(files):
    windows = {key: np.pad(own, ((0, 0), (0, 1))) for key, own in heard(300).items()}
    windows[7] = np.tile(odd := unit(np.append(windows[7][0, :-1], 1)), (100, 1))  # it alone has the last dimension
    before = lists_of(files, old := written(files, windows))
    after = lists_of(files, new := segment_without(files, old, [7]))
    code = (np.rint(odd * before.scale).clip(-127, 127) + 128).astype(np.uint8)
    for piece in (odd.tobytes(), code.tobytes()):
        assert [piece in files.read(part.file) for part in (old, new)] == [True, False]
    assert [x.index.quantizer.reconstruct_n()[:, -1].any() for x in (before, after)] == [True, False]
    assert set(content_ids(Index(files, [new]).search(odd[None], new.size)[1][0])) == windows.keys() - {7}
    assert (segment_without(files, new, [7]), segment_without(files, new, list(windows))) == (new, None)


def test_a_faiss_segment_of_an_earlier_format_is_read_and_written_anew(files):
    flat = faiss.IndexIDMap2(faiss.IndexFlatIP(DIMENSIONS))
    for ids, own in reversed(parts_of(windows := heard(200))):
        flat.add_with_ids(own, ids)
    name = files.write("index/old.faiss", faiss.serialize_index(flat).data)
    old = Index(files, [Segment("encoder", SOUND, name, flat.ntotal, 0, 201 << index.WINDOW_BITS)])
    new = Index(files, [segment := write_segment(files, "encoder", SOUND, old.entries())])
    assert lists_of(files, segment)
    for each in (old, new):
        assert np.array_equal(each.fetch(vector_ids(42, WINDOWS)), windows[42])
        assert np.array_equal(each.search(windows[42], 3)[1], exact(windows, windows[42], 3))


@pytest.mark.parametrize("kept", [0, 0.0001, 0.5, 0.8, 0.999])
def test_a_segment_that_is_cut_short_says_how_to_mend_it(files, kept):
    path = Path(files.path((segment := written(files, heard(200))).file))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(MissingFileError, match="--rebuild"):
        Index(files, [segment]).loaded()


def test_merging_and_rebuilding_give_large_segments_their_lists(new_home, monkeypatch):
    monkeypatch.setattr(merging, "MERGED_SIZE", 1200)
    monkeypatch.setattr(merging, "PAGE", 70)
    windows, home = heard(300), Home(new_home())
    with job_in(home, "index", unreported) as job, job.home.writing() as db:
        models.add(db, encoder := models.write(job.home.files, "encoder", {}, {}, None))
        ids = [contents.add(db, Content(str(key), "ok", 5, False, Timeline.of([]), None)) for key in windows]
        for batch in np.split(np.array(ids), 5):
            each = {key: (windows[key], np.zeros((WINDOWS, 2))) for key in batch.tolist()}
            vectors.commit(db, encoder, vectors.write(job.home.files, encoder, each))
    for step, sizes in ((merging.merge, [900, 600]), (merging.rebuild, [1200, 300])):
        step(home, encoder.id)
        parts = home.query(lambda db: segments.of_space(db, encoder.id, SOUND))
        assert [(x.size, bool(lists_of(home.files, x))) for x in parts] == [(size, size >= 500) for size in sizes]
        with monkeypatch.context() as patch:
            patch.delattr(segment_files, "_downloaded")  # a few vectors do not cost a large file on S3
            assert np.array_equal(Index(home.files, parts).fetch(vector_ids(99, WINDOWS)[::-2]), windows[99][::-2])
        assert np.array_equal(Index(home.files, parts).search(windows[99], 3)[1], exact(windows, windows[99], 3))
        assert not home.query(lambda db: merging.needs_merge(db, encoder.id))


def test_no_segment_is_rewritten_with_less_than_as_much_again():
    sizes = [499_000] * 5 + [10] * 4
    groups = merging._mergeable([Segment("e", SOUND, str(n), size, n, n) for n, size in enumerate(sizes)])
    assert [[part.size for part in group] for group in groups] == [[499_000] * 2, [499_000] * 2, [10] * 4]
