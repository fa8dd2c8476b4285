"""Starts a Ray instance that stays on this machine."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir
from unittest.mock import patch

from earmark.ingest.scratch import scratch_folder

OBJECT_STORE_BYTES = 256 * 2**20  # tasks pass file names, not audio
LONGEST_TEMP_PATH = 14  # characters; Ray's sockets lie deep below it, and their paths are limited to 107
_TOKEN = secrets.token_hex(32)  # one for the whole process, as Ray keeps the first that it sees


@contextmanager
def embedded_ray(workers: int) -> Iterator[None]:
    import ray

    real_home = str(Path.home())
    # One folder is Ray's home and holds its logs, which would otherwise pile up night after night.
    parent = gettempdir() if len(gettempdir()) <= LONGEST_TEMP_PATH else "/tmp"
    with _loopback_only(), scratch_folder(parent) as folder:
        _prevent_metadata_requests(folder)
        with patch.dict(os.environ, HOME=str(folder)):
            ray.init(
                address="local",
                num_cpus=workers,
                include_dashboard=False,
                object_store_memory=OBJECT_STORE_BYTES,
                logging_level=logging.ERROR,
                log_to_driver=False,
                _temp_dir=str(folder / "r"),  # Ray opens this one to every user
                runtime_env={"env_vars": {"HOME": real_home}},  # workers need the model cache and credentials
            )
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def _loopback_only() -> Iterator[None]:
    """No other interface, no usage reports, and a token that only this process and its children know."""
    from ray._private import ray_constants

    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this binds to loopback on Linux too
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _TOKEN),
    }
    # Ray read the first of them when it was imported, which the caller may have done long ago.
    with patch.dict(os.environ, settings), patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        yield


def _prevent_metadata_requests(home: Path) -> None:
    """A Ray head asks the clouds' metadata addresses about itself unless this file is in its home folder."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
