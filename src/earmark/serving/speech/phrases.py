"""Where a phrase is said in a transcript."""

from collections.abc import Iterator
from itertools import pairwise

from earmark.records import Utterance
from earmark.store.transcripts import words_of

LONGEST_PAUSE_S = 5.0  # within a phrase


def occurrences(phrase: list[str], transcript: list[Utterance]) -> Iterator[list[Utterance]]:
    """The utterances that hold those words in that order, for each time that they do."""
    said = [(word, number) for number, utterance in enumerate(transcript) for word in words_of(utterance.text)]
    words = [word for word, _ in said]
    for first, word in enumerate(words):
        if word == phrase[0] and words[first : first + len(phrase)] == phrase:
            run = transcript[said[first][1] : said[first + len(phrase) - 1][1] + 1]
            if all(after.start_s - before.end_s <= LONGEST_PAUSE_S for before, after in pairwise(run)):
                yield run
