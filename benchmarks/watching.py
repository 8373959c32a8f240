"""500 watched clusters, which are simulated: an idle worker, and then three with one killed."""

import argparse
import base64
import os
import random
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import psycopg
import urllib3

from benchmarks import rig
from benchmarks.estate import TENANTS, deliver_everywhere, platform
from benchmarks.load import installation_on
from portal.processes import Children, free_port, wait_until
from syncapp.sandbox.api import trusting
from syncapp.sandbox.certificates import new_serving_certificate
from tests.support import documents
from tests.support.processes import Installation

PATIENCE = 1800
FULL_PASS_SECONDS = 120 * 30


class Fleet:
    def __init__(self, installation: Installation, children: Children, clusters: int) -> None:
        self.installation, self.children, self.size = installation, children, clusters
        certificate, pem = new_serving_certificate("simulated"), installation.directory / "tls.pem"
        pem.write_text(certificate.certificate_pem + certificate.key_pem)
        port = free_port()
        argv = [sys.executable, "-m", "benchmarks.simulated_clusters", str(port), pem]
        children.start("the simulated clusters", argv)
        self.server = f"https://127.0.0.1:{port}"
        self.pool = urllib3.PoolManager(ssl_context=trusting(certificate.ca_pem))
        users = {"admin": ["platform-admin"], "editor": []}
        admin, self.editor = installation.add_users(users).values()
        installation.start_web(children)
        ca_data = base64.b64encode(certificate.ca_pem.encode()).decode()
        addresses = ({"server": f"{self.server}/{n}", "caData": ca_data} for n in range(clusters))
        admin.apply(
            *platform(
                [documents.cluster(f"dev-{n}", connection=a) for n, a in enumerate(addresses)]
            )
        )
        self._database = psycopg.connect(installation.env["DATABASE_URL"], autocommit=True)

    def ask(self, query: str) -> list[tuple]:
        found = self._database.execute(query)
        return found.fetchall() if found.description else []

    def count(self, rows: str) -> int:
        return self.ask(f"SELECT count(*) FROM {rows}")[0][0]  # noqa: S608

    def settle(self) -> None:
        """Wait until all are watched and synced, and no pass or survey is near."""
        soon = "now() + interval '10 minutes'"
        unsettled = (
            f"fleet_clusterstatus WHERE due_at < {soon}",
            f"jobs_job WHERE kind IN ('inventory.survey', 'posture') AND due_at < {soon}",
            "mappings_tally WHERE state <> 'synced'",
            "fleet_watch WHERE NOT is_live OR expires_at < now()",
        )
        wait_until(lambda: time.sleep(1) or not any(map(self.count, unsettled)), "calm", PATIENCE)

    def restore(self, cluster: int) -> float:
        """Delete an object, and return the seconds until it is back."""
        path = f"apis/external-secrets.io/v1/namespaces/{random.choice(TENANTS)}/externalsecrets"
        url, started = f"{self.server}/{cluster}/{path}/db-0", time.perf_counter()
        assert self.pool.request("DELETE", url).status == 200
        wait_until(lambda: self.pool.request("GET", url).status == 200, "a restore", 300)
        return time.perf_counter() - started


def measure(fleet: Fleet, deliveries: int, idle_seconds: int) -> Iterator[tuple[str, str]]:
    deliver_everywhere(fleet.editor, deliveries // fleet.size)
    worker = fleet.installation.start_worker(fleet.children)
    yield "Writing and confirming all, by one worker", f"{rig.seconds_of(fleet.settle):.0f} s"

    used = rig.processor_seconds(worker.pid)
    time.sleep(idle_seconds)
    idle = (rig.processor_seconds(worker.pid) - used) / idle_seconds
    used = rig.processor_seconds(worker.pid)
    fleet.ask("UPDATE fleet_clusterstatus SET due_at = now(), full_pass_at = NULL")
    fleet.ask("UPDATE jobs_job SET due_at = now() WHERE kind = 'inventory.survey'")
    took = rig.seconds_of(fleet.settle)
    hourly = (rig.processor_seconds(worker.pid) - used - idle * took) / FULL_PASS_SECONDS
    yield "Idle", f"{idle:.3f} of a core, and {hourly:.3f} for the hourly full passes and surveys"
    yield "The worker's peak memory", f"{rig.peak_megabytes(worker.pid)} MB"
    waits = [fleet.restore(cluster) for cluster in range(0, fleet.size, max(fleet.size // 15, 1))]
    yield "A deleted object restored", f"{median(waits):.2f} s (at most {max(waits):.2f} s)"

    others = [fleet.installation.start_worker(fleet.children, f"--hostname={n}") for n in "ab"]
    held = "SELECT count(*) FROM fleet_watch GROUP BY holder ORDER BY 1"
    wait_until(
        lambda: len(shares := fleet.ask(held)) == 3 and shares[2][0] < fleet.size / 2.3,
        "shares",
        300,
    )
    fleet.settle()
    yield "Shares of three workers", ", ".join(str(count) for (count,) in fleet.ask(held))
    os.kill(others[0].pid, signal.SIGKILL)
    killed, unreachable = time.perf_counter(), 0
    while len(fleet.ask(held)) > 2 or fleet.count("fleet_watch WHERE NOT is_live"):
        lapsed = "fleet_clusterstatus WHERE known_since < now() - interval '90 s' OR error <> ''"
        unreachable = max(unreachable, fleet.count(lapsed))
        time.sleep(0.5)
    took = time.perf_counter() - killed
    yield "One killed, until all are watched again", f"{took:.0f} s; {unreachable} unreachable"
    fleet.settle()
    waits = [fleet.restore(cluster) for cluster in range(1, fleet.size, max(fleet.size // 15, 1))]
    yield "A deleted object restored after that", f"at most {max(waits):.2f} s"


def main(argv: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.watching")
    parser.add_argument("--clusters", type=int, default=500)
    parser.add_argument("--deliveries", type=int, default=100_000)
    parser.add_argument("--idle-seconds", type=int, default=90)
    size = parser.parse_args(argv)
    with (
        tempfile.TemporaryDirectory() as home,
        installation_on("PostgreSQL", Path(home)) as installation,
        Children() as children,
    ):
        rig.print_table(
            f"{size.deliveries:,} deliveries on {size.clusters} simulated clusters",
            ("Work", "Result"),
            measure(
                Fleet(installation, children, size.clusters), size.deliveries, size.idle_seconds
            ),
        )


if __name__ == "__main__":
    main(sys.argv[1:])
