"""The portal beside `kubectl apply --server-side`, on one real API server."""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import urllib3
import yaml

from benchmarks import rig
from benchmarks.rig import NAMESPACE, OBJECTS
from portal.processes import Children, free_port
from syncapp.kube.client import CONNECTIONS, KubeClient
from syncapp.kube.external_secrets import ExternalSecrets
from syncapp.sandbox import Sandbox, SandboxCluster
from syncapp.sandbox.api import trusting
from syncapp.sandbox.programs import cache_directory, install_program
from tests.support import documents

RUNS = 3


class Bench:
    def __init__(self, home: Path, cluster: SandboxCluster) -> None:
        self.home, self.cluster = home, cluster
        self.manifests = home / "manifests.yaml"
        self.kubectl = install_program("kubectl", cache_directory(), print)

    def registration(self, server: str) -> list[dict]:
        return [documents.cluster("dev-1", live=self.cluster, connection={"server": server})]

    def push_with_portal(self, server: str) -> tuple[rig.Portal, float, float]:
        """Return the portal, its request's seconds, and those from approval to last object."""
        rig.empty(self.cluster)
        portal = rig.Portal(self.home)
        with portal.installation.serving():
            portal.register(self.registration(server), approvals=1)
            request, change = portal.propose_all()
            approved = time.time()
            portal.approver.approve(change)
            push = rig.time_when_stored([self.cluster]) - approved
        return portal, request, push

    def save_manifests(self) -> None:
        """Give kubectl the very objects that the portal wrote."""
        objects = [
            {
                "apiVersion": stored["apiVersion"],
                "kind": stored["kind"],
                "metadata": {
                    k: stored["metadata"][k] for k in ("name", "namespace", "labels", "annotations")
                },
                "spec": stored["spec"],
            }
            for stored in self.cluster.api.items(self.cluster.external_secret_path())
        ]
        self.manifests.write_text(yaml.dump_all(objects))

    def apply_with_kubectl(self, server: str) -> float:
        """It uses the portal's own token, so the API server treats both alike."""
        address = {"server": server, "certificate-authority-data": self.cluster.ca_data}
        kubeconfig = {
            "clusters": [{"name": "c", "cluster": address}],
            "users": [{"name": "u", "user": {"token": self.cluster.portal_token}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (self.home / "kubeconfig").write_text(json.dumps(kubeconfig))
        kubectl = [
            self.kubectl,
            "--kubeconfig",
            self.home / "kubeconfig",
            "--cache-dir",
            self.home / "cache",
        ]
        subprocess.run(
            [*kubectl, "api-resources"], check=True, capture_output=True
        )  # Warms its cache.
        started = time.perf_counter()
        subprocess.run(
            [*kubectl, "apply", "--server-side", "--validate=false", "-f", self.manifests],
            check=True,
            capture_output=True,
        )
        took = time.perf_counter() - started
        assert rig.stored(self.cluster) == OBJECTS
        return took

    def push_with_kubectl(self, server: str) -> float:
        rig.empty(self.cluster)
        return self.apply_with_kubectl(server)

    def push_with_bare_client(self, server: str) -> float:
        """Apply with no database and no decisions, to show what the API server itself allows."""
        rig.empty(self.cluster)
        manifests = iter(list(yaml.load_all(self.manifests.read_text(), yaml.CSafeLoader)))

        async def lane(api: ExternalSecrets) -> None:
            for manifest in manifests:
                await api.apply(manifest, over=None)

        async def push() -> None:
            async with KubeClient(server, self.cluster.ca_pem, self.cluster.portal_token) as kube:
                await asyncio.gather(
                    *(lane(ExternalSecrets(kube, "v1")) for _ in range(CONNECTIONS))
                )

        started = time.perf_counter()
        asyncio.run(push())
        return time.perf_counter() - started

    def writes_so_far(self) -> int:
        """Ask the API server itself how many writing requests for ExternalSecrets it has had."""
        with urllib3.PoolManager(ssl_context=trusting(self.cluster.ca_pem)) as pool:
            headers = {"Authorization": f"Bearer {self.cluster.admin_token}"}
            metrics = pool.request("GET", f"{self.cluster.server}/metrics", headers=headers).data
        series = (
            r'^apiserver_request_total\{.*resource="externalsecrets"'
            r'.*verb="(?!GET|LIST|WATCH).*\} (\d+)$'
        )
        return sum(map(int, re.findall(series, metrics.decode(), re.MULTILINE)))

    def quiet_passes(self, portal: rig.Portal) -> tuple[float, int, int]:
        """Return the median seconds, the most queries and all the writes of passes with no work."""
        before = self.writes_so_far()
        assert before >= OBJECTS
        printed = portal.installation.python(
            "from benchmarks import quiet_pass; quiet_pass.main(5)"
        )
        seconds, queries = zip(*json.loads(printed), strict=True)
        return median(seconds), max(queries), self.writes_so_far() - before


def measure(bench: Bench, children: Children) -> list[tuple[str, ...]]:
    direct, port = bench.cluster.server, free_port()
    relay = [sys.executable, "-m", "benchmarks.delay_proxy", str(port), str(urlsplit(direct).port)]
    children.start("the delaying proxy", relay)
    delayed = f"https://127.0.0.1:{port}"

    taken = defaultdict(list)
    for run in range(RUNS):
        print(f"Pushing {OBJECTS:,} objects each way, run {run + 1} of {RUNS}", flush=True)
        portal, request, push = bench.push_with_portal(direct)
        quiet_pass, queries, writes = bench.quiet_passes(portal)
        assert writes == 0, f"quiet passes made {writes} writes"
        bench.save_manifests()
        seconds = {
            "request": request,
            "push": push,
            "quiet pass": quiet_pass,
            "kubectl": bench.push_with_kubectl(direct),
            "kubectl again": bench.apply_with_kubectl(direct),
            "far push": bench.push_with_portal(delayed)[2],
            "bare": bench.push_with_bare_client(direct),
            "far kubectl": bench.push_with_kubectl(delayed),
        }
        for name, value in seconds.items():
            taken[name].append(value)

    def compare(work: str, portal: str, kubectl: str, target: str) -> tuple[str, ...]:
        ours, theirs = median(taken[portal]), median(taken[kubectl])
        spread = f"{min(taken[portal]):.2f} to {max(taken[portal]):.2f}"
        return work, f"{ours:.2f} s ({spread})", f"{theirs:.2f} s", f"{theirs / ours:.1f}", target

    return [
        compare("1,000 new objects, from the approval", "push", "kubectl", "1.25"),
        compare("The same, by the workers' client alone", "bare", "kubectl", ""),
        compare("From the approval, with 20 ms on each round trip", "far push", "far kubectl", ""),
        compare(
            f"Nothing to change: no write, {queries} queries", "quiet pass", "kubectl again", ""
        ),
        compare("Proposing 1,000 mappings", "request", "kubectl", ""),
    ]


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        Sandbox(home, print) as sandbox,
        Children() as children,
    ):
        cluster = sandbox.add_cluster("bench", operator=False, garbage_collector=False)
        cluster.create_namespace(NAMESPACE)
        rows = measure(Bench(Path(home), cluster), children)
    rig.print_table("One cluster", ("Work", "Portal", "kubectl", "Times as fast", "Target"), rows)
