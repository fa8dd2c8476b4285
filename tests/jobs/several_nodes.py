"""Runs jobs on a Ray cluster of its own, and prints what happened. test_nodes.py starts it."""

import json
import os
import sys
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

from earmark import Earmark, EarmarkError
from earmark.jobs import ingest

shared, parallel, pool, seed, own_folder = sys.argv[1:]
ingest.BATCH_ITEMS = 2
small = {"object_store_memory": 100 * 2**20}
head = {"num_cpus": 1, "include_dashboard": False} | small
cluster = Cluster(initialize_head=True, head_node_args=head)
cluster.add_node(num_cpus=1, **small)
doomed = [cluster.add_node(num_cpus=2, **small)]
ray.init(address=cluster.address, log_to_driver=False)
happened = {}


def lose_a_node(title, total):
    def advance(steps):
        if steps and doomed:
            happened["lost_during"] = title
            cluster.remove_node(doomed.pop(), allow_graceful=False)

    return advance


try:
    happened["failures"] = Earmark(shared, progress=lose_a_node).run(pool, labeled=seed).failures
    Earmark(parallel).run(pool, labeled=seed)
    happened["training_workers"] = sum("RayTrainWorker" in str(actor) for actor in ray._private.state.actors().values())
    os.chdir(own_folder)
    try:
        Earmark("/proc/self/cwd/home").ingest(pool)  # a path that leads elsewhere in every other process
    except EarmarkError as error:
        happened["refusal"] = str(error)
finally:
    Path(own_folder, "happened.json").write_text(json.dumps(happened))
    ray.shutdown()
    cluster.shutdown()
