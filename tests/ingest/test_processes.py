import os
import sys
import time
import warnings
from contextlib import closing

from earmark.ingest import processes
from earmark.web.workers import Workers


def loading_late():
    """A call that takes 400 MB for good the second time that a process runs it, and gives the process's id."""

    def call(_):
        held = vars(sys).setdefault("held", [])
        held.append(b"x" * 400_000_000 if len(held) == 1 else None)
        time.sleep(1.1)  # loky looks once a second
        return os.getpid()

    return call


def test_a_server_keeps_the_worker_that_loaded_a_large_model():
    with closing(Workers(1, stall_s=None)) as work:
        assert len({work(loading_late(), number) for number in range(3)}) == 1


def test_many_files_keep_the_workers_that_loaded_a_large_model():
    with warnings.catch_warnings(record=True) as said:
        assert len(set(processes.mapped(loading_late(), range(6), 2))) <= 2
    assert not said
