"""How soon one object is written or repaired, in an empty cluster and in one of 10,000."""

import asyncio
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from benchmarks import rig
from benchmarks.rig import NAMESPACE, OBJECTS
from portal.processes import wait_until
from syncapp.kube.client import CONNECTIONS, KubeClient
from syncapp.sandbox import Sandbox, SandboxCluster
from tests.support import documents

LARGE = 10_000
RUNS = 11


def status(ready: bool) -> dict:
    """No operator runs, so the benchmark writes what ESO would."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
    condition["reason"] = "SecretSynced" if ready else "SecretSyncedError"
    return {
        "status": {"conditions": [condition], "refreshTime": now, "syncedResourceVersion": "1-a"}
    }


class Site:
    def __init__(self, portal: rig.Portal, cluster: SandboxCluster) -> None:
        self.portal, self.cluster, self._next = portal, cluster, LARGE

    def path(self, name: str) -> str:
        return self.cluster.external_secret_path(NAMESPACE, name)

    def fill(self) -> None:
        for first in range(0, LARGE, OBJECTS):
            self.portal.approver.approve(self.portal.propose_all(first)[1])
        wait_until(lambda: time.sleep(1) or rig.stored(self.cluster) >= LARGE, "the writes", 900)
        names = (f"db-{number}" for number in range(LARGE))

        async def lane(kube: KubeClient) -> None:
            for name in names:
                path, kind = f"{self.path(name)}/status", "application/merge-patch+json"
                assert (await kube.request("PATCH", path, None, status(True), kind)).ok

        async def sync_all() -> None:
            cluster = self.cluster
            async with KubeClient(cluster.server, cluster.ca_pem, cluster.admin_token) as kube:
                await asyncio.gather(*(lane(kube) for _ in range(CONNECTIONS)))

        asyncio.run(sync_all())

        def are_synced() -> bool:
            time.sleep(2)
            return self.portal.admin.get("deliveries/", state="synced", limit=1)["count"] >= LARGE

        wait_until(are_synced, "the operator's answers to be recorded", 900)
        time.sleep(20)  # For a last full pass.

    def until(self, act: Callable[[], object], is_done: Callable[[], object]) -> float:
        time.sleep(1)
        started = time.perf_counter()
        act()
        while not is_done():
            time.sleep(0.01)
        return time.perf_counter() - started

    def one_objects_life(self) -> tuple[float, ...]:
        self._next += 1
        name, api = f"db-{self._next}", self.cluster.api
        path, change = self.path(name), self.portal.editor.apply(rig.mapping(self._next))
        edit = {"spec": {"refreshInterval": "5m"}}
        times = (
            self.until(lambda: self.portal.approver.approve(change), lambda: api.get(path)),
            self.until(
                lambda: api.patch(f"{path}/status", status(False)),
                lambda: (
                    time.sleep(0.05) or self.portal.editor.deliveries(name)[0]["state"] == "failed"
                ),
            ),
            self.until(
                lambda: api.patch(path, edit), lambda: "5m" not in str(api.get(path)["spec"])
            ),
            self.until(lambda: api.delete(path), lambda: api.get(path)),
        )
        api.patch(f"{path}/status", status(True))
        return times

    def measure(self) -> list[list[float]]:
        return [
            list(times)
            for times in zip(*(self.one_objects_life() for _ in range(RUNS)), strict=True)
        ]


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Sandbox(home, print) as sandbox:
        cluster = sandbox.add_cluster("bench", operator=False, garbage_collector=False)
        cluster.create_namespace(NAMESPACE)
        cluster.create_vault_store("vault")
        site = Site(portal := rig.Portal(Path(home)), cluster)
        with portal.installation.serving():
            portal.register([documents.cluster("dev-1", live=cluster)], approvals=1)
            empty = site.measure()
            site.fill()
            large = site.measure()
    works = (
        "Approval until the object exists",
        "ESO's failure shown",
        "An edited object restored",
        "A deleted object restored",
    )
    rig.print_table(
        f"One object (the median and the most of {RUNS})",
        ("Work", "Empty cluster", f"{LARGE:,} deliveries"),
        (
            (work, *(f"{median(times):.2f} s, {max(times):.2f} s" for times in pair))
            for work, *pair in zip(works, empty, large, strict=True)
        ),
    )
