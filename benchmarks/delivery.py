"""The portal beside `kubectl apply --server-side`, on one real API server."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import urllib3
import yaml

from benchmarks import rig
from benchmarks.rig import NAMESPACE, OBJECTS
from portal.processes import Children, free_port
from syncapp.sandbox import Sandbox, SandboxCluster
from syncapp.sandbox.api import trusting
from syncapp.sandbox.programs import cache_directory, install_program
from tests.support import documents

RUNS = 3
APPROVALS = 21


class Bench:
    def __init__(self, home: Path, cluster: SandboxCluster) -> None:
        self.home, self.cluster = home, cluster
        self.manifests = home / "manifests.yaml"
        self.kubectl = install_program("kubectl", cache_directory(), print)

    def registration(self, server: str) -> list[dict]:
        return [documents.cluster("dev-1", live=self.cluster, connection={"server": server})]

    def push_with_portal(self, server: str) -> tuple[rig.Portal, float, float]:
        """Return the portal, its request's seconds, and those from commit to the last object."""
        rig.empty(self.cluster)
        portal = rig.Portal(self.home)
        with portal.installation.serving():
            portal.register(self.registration(server))
            request, committed = portal.commit_all()
            push = rig.time_when_stored([self.cluster]) - committed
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
            [*kubectl, "apply", "--server-side", "-f", self.manifests],
            check=True,
            capture_output=True,
        )
        took = time.perf_counter() - started
        assert rig.stored(self.cluster) == OBJECTS
        return took

    def push_with_kubectl(self, server: str) -> float:
        rig.empty(self.cluster)
        return self.apply_with_kubectl(server)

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

    def approvals(self) -> list[float]:
        rig.empty(self.cluster)
        portal, waits = rig.Portal(self.home), []
        with portal.installation.serving():
            portal.register(self.registration(self.cluster.server), approvals=1)
            for number in range(APPROVALS):
                change = portal.editor.apply(rig.mapping(number))
                started = time.perf_counter()
                portal.approver.approve(change)
                while not self.cluster.external_secret(NAMESPACE, f"db-{number}"):
                    time.sleep(0.005)
                waits.append(time.perf_counter() - started)
                time.sleep(0.2)
        return waits


def compare(work: str, portal: float, kubectl: float, target: str) -> tuple[str, ...]:
    return work, f"{portal:.2f} s", f"{kubectl:.2f} s", f"{kubectl / portal:.1f}×", target  # noqa: RUF001


def measure(bench: Bench, children: Children) -> list[tuple[str, ...]]:
    direct, port = bench.cluster.server, free_port()
    relay = [sys.executable, "-m", "benchmarks.delay_proxy", str(port), str(urlsplit(direct).port)]
    children.start("the delaying proxy", relay)
    delayed = f"https://127.0.0.1:{port}"

    runs = []
    for run in range(RUNS):
        print(f"Pushing {OBJECTS:,} objects each way, run {run + 1} of {RUNS}", flush=True)
        portal, request, push = bench.push_with_portal(direct)
        quiet = bench.quiet_passes(portal)
        bench.save_manifests()
        kubectl = bench.push_with_kubectl(direct)
        runs.append((request, push, kubectl, bench.apply_with_kubectl(direct), quiet[0]))
        assert quiet[2] == 0, f"quiet passes made {quiet[2]} writes"
    request, push, kubectl, kubectl_again, quiet_pass = map(median, zip(*runs, strict=True))

    print("Pushing through the delaying proxy", flush=True)
    far_push = median(bench.push_with_portal(delayed)[2] for _ in range(RUNS))
    far_kubectl = bench.push_with_kubectl(delayed)
    waits = bench.approvals()
    return [
        compare("1,000 new objects, loopback", push, kubectl, "1.2"),
        compare("The same, 20 ms added to each round trip", far_push, far_kubectl, "10"),
        compare(
            f"Nothing to change: {quiet[2]} writes, {quiet[1]} queries",
            quiet_pass,
            kubectl_again,
            "5",
        ),
        compare("Proposing and committing 1,000 mappings", request, kubectl, "1"),
        (
            "One approval until the object exists",
            f"{median(waits):.2f} s (slowest {max(waits):.2f} s)",
            "",
            "",
            "under 1 s",
        ),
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
    rig.print_table("One cluster", ("Work", "Portal", "kubectl", "Faster by", "Target"), rows)
