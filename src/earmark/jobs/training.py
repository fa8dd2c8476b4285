"""Trains a network in the driver, or through Ray Train where several workers are asked for or a GPU is elsewhere."""

import json
from collections.abc import Callable
from dataclasses import asdict

from earmark.errors import EarmarkError
from earmark.jobs.job import Job
from earmark.progress import Advance
from earmark.records.stored import Model
from earmark.store.files import Files

MOST_CPUS = 8  # for a worker; a batch is too small for more
RESTARTS = 2  # after a worker or its node is lost


def trained[Network](
    job: Job, title: str, steps: int, fit: Callable[[Advance], Network], save: Callable[[Network], Model]
) -> Model:
    """Every worker runs `fit`, and one then runs `save`. Both must be picklable, and read only the home's files."""
    advance, workers = job.progress(title, steps), job.home.settings.training.workers
    nodes = job.cluster.nodes()
    if workers == 1 and not any(node.gpus and not node.is_drivers for node in nodes):
        return save(fit(advance))

    from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
    from ray.train.torch import TorchTrainer

    use_gpu = sum(node.gpus for node in nodes) >= workers
    usable = [node for node in nodes if node.gpus or not use_gpu]
    fitting = [n for n in range(1, MOST_CPUS + 1) if sum(node.room(n, use_gpu) for node in usable) >= workers]
    if not fitting:
        raise EarmarkError(f"training.workers is {workers}, and the cluster has fewer CPUs. Lower it, or add nodes.")
    files = job.home.files
    result = files.new_name("scratch", ".json")
    scaling = ScalingConfig(num_workers=workers, use_gpu=use_gpu, resources_per_worker={"CPU": max(fitting)})
    storage = RunConfig(
        name=job.name,
        storage_path=job.home.cache.path("training"),
        storage_filesystem=files.filesystem,
        failure_config=FailureConfig(max_failures=RESTARTS),
    )
    try:
        TorchTrainer(lambda: _work(fit, save, files, result), scaling_config=scaling, run_config=storage).fit()
    except TrainingFailedError as error:
        raise EarmarkError(f"{title} failed on the cluster: {str(error).strip().splitlines()[-1]}") from error
    finally:
        job.home.cache.temporary("training").clear()
    advance(steps)
    return Model(**json.loads(files.read(result)))


def _work[Network](
    fit: Callable[[Advance], Network], save: Callable[[Network], Model], files: Files, result: str
) -> None:
    from ray.train import get_context

    network = fit(lambda steps: None)
    if get_context().get_world_rank() == 0:
        files.write(result, json.dumps(asdict(save(network))).encode())
