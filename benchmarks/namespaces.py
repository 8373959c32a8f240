"""One mapping with a pattern, in a cluster of 200 namespaces and in one of 2,000."""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import rig
from portal.processes import wait_until
from syncapp.kube.client import CONNECTIONS, KubeClient
from syncapp.kube.namespaces import PATH
from syncapp.sandbox import Sandbox, SandboxCluster
from tests.support import documents

SIZES = (200, 2000)
RUNS = 11


def create_namespaces(cluster: SandboxCluster, count: int) -> None:
    names = (f"payments-{number}" for number in range(count))

    async def lane(kube: KubeClient) -> None:
        for name in names:
            assert (await kube.request("POST", PATH, None, {"metadata": {"name": name}})).ok

    async def create() -> None:
        async with KubeClient(cluster.server, cluster.ca_pem, cluster.admin_token) as kube:
            await asyncio.gather(*(lane(kube) for _ in range(CONNECTIONS)))

    asyncio.run(create())


def stored(cluster: SandboxCluster) -> int:
    time.sleep(0.05)
    page = cluster.api.get(cluster.external_secret_path() + "?limit=1")
    return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


def one_more(cluster: SandboxCluster, name: str) -> float:
    time.sleep(1)
    started = time.perf_counter()
    cluster.create_namespace(name)
    while not cluster.external_secret(name, "db"):
        time.sleep(0.01)
    return time.perf_counter() - started


def measure(sandbox: Sandbox, home: Path, size: int) -> tuple[float, float]:
    cluster = sandbox.add_cluster(f"bench-{size}", operator=False, garbage_collector=False)
    cluster.create_vault_store("vault")
    create_namespaces(cluster, size)
    portal = rig.Portal(home)
    with portal.installation.serving():
        portal.register([documents.cluster("dev-1", live=cluster)], approvals=1)
        time.sleep(5)  # For the first list of namespaces.
        change = portal.editor.apply(documents.mapping(namespace="payments-*"))
        assert len(change["plan"]["deliveries"]) == size
        started = time.perf_counter()
        portal.approver.approve(change)
        while stored(cluster) < size:
            assert time.perf_counter() - started < 300
        everywhere = time.perf_counter() - started
        wait_until(
            lambda: not portal.admin.get("deliveries/", state="pending", limit=1)["count"],
            "the record",
        )
        time.sleep(5)
        later = median(one_more(cluster, f"payments-new-{run}") for run in range(RUNS))
    sandbox.remove_cluster(cluster.name)
    return everywhere, later


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Sandbox(home, print) as sandbox:
        small, large = (measure(sandbox, Path(home), size) for size in SIZES)
    works = (
        "Approval until every object exists",
        f"A new namespace until its own does (of {RUNS})",
    )
    rig.print_table(
        "One mapping with a pattern",
        ("Work", *(f"{size:,} namespaces" for size in SIZES), "Ratio"),
        (
            (work, f"{a:.2f} s", f"{b:.2f} s", f"{b / a:.1f}")
            for work, a, b in zip(works, small, large, strict=True)
        ),
    )
