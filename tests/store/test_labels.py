import numpy as np
from numpy import nan

from earmark.records.stored import Label
from earmark.store.labels import LabelSet, Statement
from earmark.times import Span

CLASSES = ["cat", "dog", "siren"]
PETS = frozenset({"cat", "dog"})


def check(statements, expected, spans=((0, 10),)):
    found = LabelSet(CLASSES, {1: statements}, "").targets(1, [Span(*span) for span in spans], CLASSES)
    np.testing.assert_array_equal(found, expected)


def test_a_list_denies_only_the_classes_that_it_covers():
    check([Statement((Label("dog"),), PETS)], [[0, 1, nan]])


def test_none_denies_every_class():
    check([Statement((Label(None, present=False),), frozenset())], [[0, 0, 0]])


def test_a_timed_label_holds_in_its_span_and_its_edge_is_unknown():
    statement = Statement((Label("dog", span=Span(1.9, 4)), Label("cat", span=Span(6.4, 6.6))), PETS)
    expected = [[0, 0, nan], [0, nan, nan], [0, 1, nan], [1, 0, nan]]
    check([statement], expected, [(0, 1), (1, 2), (2, 3), (6, 7)])


def test_the_edge_is_unknown_also_where_the_list_covers_every_class():
    check([Statement((Label("dog", span=Span(1.9, 4)),), frozenset(CLASSES))], [[0, nan, 0]], [(1, 2)])


def test_between_lists_presence_wins():
    check([Statement((Label("dog"),), PETS), Statement((Label("cat"),), PETS)], [[1, 1, nan]])


def test_a_verdict_outranks_a_list_for_its_class_and_stretch_alone():
    verdict = Statement((Label("dog", False, Span(0, 5)),), frozenset(), rank=1)
    check([verdict, Statement((Label("dog"),), PETS)], [[0, 0, nan], [0, 1, nan]], [(1, 2), (6, 7)])
