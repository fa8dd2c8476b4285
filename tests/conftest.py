import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from earmark import Earmark
from earmark.demo import write_sounds
from earmark.jobs.embedded_ray import embedded_ray
from tests import servers
from tests.helpers import QUICK_SETTINGS, RULES, add_settings, write_uploads

settings.register_profile("earmark", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("earmark")
os.environ.update(RAY_worker_niceness="0")  # at Ray's 15, a job starves while another process runs tests


@pytest.fixture(autouse=True)
def _no_outside_home(monkeypatch):
    monkeypatch.delenv("EARMARK_HOME", raising=False)


@pytest.fixture(autouse=True)
def _same_threads_afterwards():
    """A library may change their number as it loads. Training would then round unlike that of another process."""
    with threadpool_limits(None):
        yield


@pytest.fixture(scope="session")
def data():
    if "EARMARK_TEST_DATA" not in os.environ:
        pytest.skip("EARMARK_TEST_DATA does not name the folder of real recordings")
    return Path(os.environ["EARMARK_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def ray_running():
    """One embedded Ray for all jobs that run in this process."""
    with embedded_ray(workers=2):
        yield


@pytest.fixture(scope="session")
def shared_store():
    """Gives a function that returns the settings of a new, empty store in PostgreSQL and S3."""
    with servers.postgresql() as new_database, servers.s3() as new_place:
        yield lambda: f'[store]\ncatalogue = "{new_database()}"\nfiles = "{new_place()}"\n'


@pytest.fixture(scope="session", params=["SQLite and a folder", "PostgreSQL and S3"])
def new_home(request, tmp_path_factory):
    """Gives a function that returns the path of a new home, in each kind of store."""
    store = request.getfixturevalue("shared_store") if "S3" in request.param else str

    def new():
        path = tmp_path_factory.mktemp("home")
        (path / "earmark.toml").write_text(f"{QUICK_SETTINGS}\n{store()}")
        return path

    return new


@pytest.fixture(scope="session")
def sounds(tmp_path_factory):
    return write_sounds(tmp_path_factory.mktemp("sounds"), labelled=3, unlabelled=4, seconds=2.0)


@pytest.fixture
def home(tmp_path, ray_running):
    """A new home that trains quickly and downloads nothing."""
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "earmark.toml").write_text(QUICK_SETTINGS)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory, sounds, ray_running):
    """Shared, so only for reading."""
    path = tmp_path_factory.mktemp("trained")
    (path / "earmark.toml").write_text(QUICK_SETTINGS)
    Earmark(path).run(sounds.pool, labeled=sounds.seed)
    return path


@pytest.fixture
def trained(trained_home, tmp_path):
    """A copy that a test may change."""
    return Earmark(shutil.copytree(trained_home, tmp_path / "copy"))


@pytest.fixture(scope="session")
def moderated_home(tmp_path_factory, trained_home):
    """With rules, and a night's uploads in the queue. Shared, so only for reading."""
    folder = tmp_path_factory.mktemp("moderated")
    add_settings(shutil.copytree(trained_home, folder / "home"), RULES).run(write_uploads(folder))
    return folder / "home"


@pytest.fixture
def moderated(moderated_home, tmp_path):
    return Earmark(shutil.copytree(moderated_home, tmp_path / "moderated"))
