import shutil

import pytest

from tests.web.browsing import browser, page  # noqa: F401
from tests.web.serving import served


@pytest.fixture(scope="module")
def server(moderated_home, tmp_path_factory):
    """Shared by a module's tests."""
    with served(shutil.copytree(moderated_home, tmp_path_factory.mktemp("served") / "home")) as running:
        yield running
