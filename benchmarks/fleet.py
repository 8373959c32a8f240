"""10,000 deliveries on ten real API servers, one of them frozen, beside 1,000 on one."""

import tempfile
from pathlib import Path
from statistics import median

from benchmarks import rig
from benchmarks.rig import NAMESPACE, OBJECTS
from portal.processes import Children, wait_until
from syncapp.sandbox import Sandbox, SandboxCluster
from tests.support import documents


def push(
    home: Path, answering: list[SandboxCluster], frozen: SandboxCluster | None = None
) -> tuple[float, int]:
    """Return the milliseconds for each stored object, and the worker's peak memory in MB."""
    portal = rig.Portal(home)
    with Children() as children:
        portal.installation.start_web(children)
        worker = portal.installation.start_worker(children)
        clusters = [*answering, *filter(None, [frozen])]
        portal.register(documents.cluster(cluster.name, live=cluster) for cluster in clusters)
        if frozen:
            frozen.freeze_api_server()
        _, committed = portal.commit_all()
        seconds = rig.time_when_stored(answering) - committed

        def looked_at() -> list[str]:
            return [
                portal.admin.get(f"clusters/{c.name}/")["status"]["observedAt"] for c in answering
            ]

        # Memory peaks when full clusters are listed, so wait for that too.
        before = looked_at()
        portal.installation.python(
            "from portal.fleet import models, wakeups\n"
            "wakeups.request_pass([cluster.id for cluster in models.Cluster.objects.all()])"
        )
        wait_until(lambda: not set(looked_at()) & set(before), "a pass over each full cluster")
        peak = rig.peak_megabytes(worker.pid)
    for cluster in answering:
        rig.empty(cluster)
    return 1000 * seconds / (OBJECTS * len(answering)), peak


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Sandbox(home, print) as sandbox:

        def start(number: int) -> SandboxCluster:
            cluster = sandbox.add_cluster(f"dev-{number}", operator=False, garbage_collector=False)
            cluster.create_namespace(NAMESPACE)
            return cluster

        first = start(0)
        each, memory = map(median, zip(*(push(Path(home), [first]) for _ in range(3)), strict=True))
        *others, frozen = map(start, range(1, 10))
        fleet_each, fleet_memory = push(Path(home), [first, *others], frozen)
    rig.print_table(
        f"A fleet: {fleet_each / each:.2f} times the time for each object (targets: 1.5, 300 MB)",
        ("Work", "For each stored object", "Worker's peak memory"),
        [
            ("1,000 deliveries, one API server", f"{each:.2f} ms", f"{memory} MB"),
            (
                "10,000 deliveries, ten API servers, one frozen",
                f"{fleet_each:.2f} ms",
                f"{fleet_memory} MB",
            ),
        ],
    )
