import numpy as np
import pytest

from earmark.serving.gate import Evidence, judge

TRUTH = np.repeat(np.eye(2), 20, axis=0)  # 20 cats, then 20 dogs


def judged(flipped_live=(), flipped_new=(), truth=TRUTH):
    tags = [truth == 1, truth == 1]
    for each, cells in zip(tags, (flipped_live, flipped_new), strict=True):
        for row, column in cells:
            each[row, column] ^= True
    return judge([Evidence("the list", ["cat", "dog"], truth, *tags)])


@pytest.mark.parametrize(("column", "cause"), [(0, "recall of cat"), (1, "false alarms of dog")])
def test_one_class_that_is_clearly_worse_refuses_a_model_that_is_better_overall(column, cause):
    decision = judged([(row, 1) for row in range(20, 35)], [(row, column) for row in range(7)])
    assert (decision.action, cause in decision.reason) == ("refused", True)


def test_a_few_changes_either_way_are_no_regression():
    decision = judged([(0, 0), (1, 0)], [(row, 0) for row in range(2, 6)])
    assert (decision.action, decision.reason) == ("promoted", "It shows no clear regression.")


def test_small_losses_in_every_class_add_up():
    decision = judged(flipped_new=[(0, 0), (1, 0), (2, 0), (20, 1), (21, 1), (22, 1)])
    assert (decision.action, "recall of all classes" in decision.reason) == ("refused", True)


@pytest.mark.parametrize("truth", [TRUTH[:0], TRUTH[18:22], np.full((40, 2), np.nan)])
def test_too_little_evidence_promotes_and_says_so(truth):
    decision = judged(truth=truth)
    assert (decision.action, "too little" in decision.reason) == ("promoted", True)
