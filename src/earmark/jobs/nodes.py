"""The cluster's machines, each of which must see the home's files."""

import socket
from dataclasses import dataclass
from typing import Any

from earmark.errors import EarmarkError
from earmark.store.files import Files


@dataclass(frozen=True)
class Node:
    id: str
    cpus: int
    gpus: int
    is_drivers: bool

    def room(self, cpus: int, with_gpu: bool) -> int:
        """How many such workers fit."""
        return min(self.cpus // cpus, self.gpus) if with_gpu else self.cpus // cpus


def living_nodes(ray: Any) -> list[Node]:
    own = ray.get_runtime_context().get_node_id()
    return [
        Node(x["NodeID"], int(x["Resources"].get("CPU", 0)), int(x["Resources"].get("GPU", 0)), x["NodeID"] == own)
        for x in ray.nodes()
        if x["Alive"]
    ]


@dataclass(frozen=True)
class Marker:
    """A file that the driver has just written. A worker that cannot see it would store audio where nobody finds it."""

    files: Files
    name: str

    @classmethod
    def written_to(cls, files: Files) -> Marker:
        return cls(files, files.write(files.new_name("scratch", ".marker"), b""))

    def check(self) -> None:
        try:
            cause = None if self.files.exists(self.name) else "it sees other files there, or none"
        except OSError as error:
            cause = str(error)
        if cause:
            fix = (
                "Mount the home at the same path on every node, or keep its files on S3 with store.files."
                if self.files.is_local
                else "Give every node the driver's S3 credentials, and a route to the server."
            )
            raise EarmarkError(f"The Ray node {socket.gethostname()} cannot reach {self.files.root}: {cause}. {fix}")

    def check_everywhere(self, ray: Any) -> None:
        """Each task checks too, so a node that is lost meanwhile needs no answer."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        probe = ray.remote(num_cpus=0)(Marker.check)
        others = [node for node in living_nodes(ray) if node.cpus and not node.is_drivers]
        places = (NodeAffinitySchedulingStrategy(node.id, soft=True) for node in others)
        try:
            ray.get([probe.options(scheduling_strategy=place).remote(self) for place in places])
        except ray.exceptions.RayTaskError as error:
            raise (error.cause if isinstance(error.cause, EarmarkError) else error) from None
