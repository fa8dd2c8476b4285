from hypothesis import given
from hypothesis import strategies as st

from earmark.times import Crop, Timeline


@given(st.sets(st.integers(0, 300), min_size=2), st.integers(0, 300), st.integers(0, 300))
def test_trimmed_samples_map_back_to_the_samples_that_were_kept(edges, first, count):
    edges = sorted(edges)
    timeline = Timeline(tuple(zip(edges[::2], edges[1::2], strict=False)))
    originals = [sample for start, end in timeline.kept for sample in range(start, end)]
    located = [sample for start, end in timeline.locate(first, count) for sample in range(start, end)]
    assert located == originals[first : first + count]


def test_crops_that_select_the_same_samples_have_one_key():
    assert Crop(1, 2).key == Crop(1.0, 2.00000001).key != Crop(1, None).key
