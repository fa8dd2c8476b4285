"""The Python API. Each verb imports what it needs when it is called, so that queries start quickly."""

from earmark.api.curation import Curation
from earmark.api.evaluation import Evaluating
from earmark.api.moderation import Moderation
from earmark.api.operations import Operations
from earmark.api.queries import Queries
from earmark.api.service import Service
from earmark.api.stages import Stages
from earmark.api.topics import Topics


class Earmark(Stages, Queries, Topics, Curation, Moderation, Evaluating, Operations, Service):
    """One home. A source is a file, folder, list or URL, an `AudioSegment`, or an array with its `sample_rate`.

    The files of a list that are not where it says are looked for under `audio_root`, by their stems.
    """
