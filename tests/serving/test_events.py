import numpy as np
from scipy.special import logit

from earmark import Event
from earmark.serving.events import find_events


def test_an_event_lasts_through_a_dip_but_a_faint_run_is_none():
    logits = logit([0.01, 0.9, 0.4, 0.8, 0.01, 0.01, 0.4, 0.4])
    spans = np.column_stack([np.arange(8), np.arange(8) + 1.0])
    assert find_events("dog", logits, spans, 0, -1) == [Event("dog", 1, 4, 0.9)]


def test_an_event_does_not_span_trimmed_silence():
    events = find_events("dog", logit([0.9, 0.8]), np.array([[0, 1.0], [30, 31]]), 0, -1)
    assert events == [Event("dog", 0, 1, 0.9), Event("dog", 30, 31, 0.8)]
