import os
from pathlib import Path

import pytest

from earmark import EarmarkError, Settings
from earmark.jobs.cluster import Cluster, batched


def test_an_item_that_kills_its_worker_costs_no_other(ray_running):
    def double(numbers):
        return [os._exit(1) if number == 3 else 2 * number for number in numbers]

    with Cluster(Settings()) as cluster:
        results = list(cluster.map(double, [[1, 2], [3, 4]], crashed=lambda _: ["crashed"]))
    found = {item: value for batch, values in results for item, value in zip(batch, values, strict=True)}
    assert found == {1: 2, 2: 4, 3: "crashed", 4: 8}


def test_a_workers_message_reaches_the_user_without_a_traceback(ray_running):
    def refuse(_):
        raise EarmarkError("No.")

    with Cluster(Settings()) as cluster, pytest.raises(EarmarkError, match=r"^No\.$"):
        list(cluster.map(refuse, [[1]]))


def test_workers_see_the_real_home_folder(ray_running):
    with Cluster(Settings()) as cluster:
        [(_, home)] = cluster.map(lambda _: os.environ["HOME"], [[1]])
    assert home == os.environ["HOME"]


def test_rays_folder_is_closed_to_other_users(ray_running):
    import ray

    logs = Path(ray.nodes()[0]["RayletSocketName"])
    assert any(folder.stat().st_mode & 0o077 == 0 for folder in logs.parents if folder.name.startswith("earmark-"))


def test_batches_keep_within_both_limits():
    assert batched([1, 1, 1, 1, 9, 2, 2, 2], float, 5, 3) == [[1, 1, 1], [1], [9], [2, 2], [2]]
