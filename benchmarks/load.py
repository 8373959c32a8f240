"""Many clients at once on each database, and 100,000 deliveries: python -m benchmarks.load"""

import argparse
import itertools
import json
import os
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from statistics import median, quantiles

from benchmarks import rig
from benchmarks.rig import NAMESPACE
from portal.documents.canonical import Json
from portal.processes import Children, wait_until
from syncapp.sandbox import Sandbox, SandboxCluster
from tests.support import documents
from tests.support.processes import ApiClient, Installation
from tests.support.servers import postgres_server, redis_server

DATABASES = ("SQLite", "PostgreSQL")
STEPS = ("read", "propose", "approve")
MAPPINGS_IN_A_CHANGE = 1000
PATIENCE = 1800


@contextmanager
def installation_on(database: str, home: Path, **settings: str) -> Iterator[Installation]:
    folder = Path(tempfile.mkdtemp(dir=home))
    with ExitStack() as servers:
        if database == "PostgreSQL":
            postgres = servers.enter_context(postgres_server(folder, fsync=True))
            redis = servers.enter_context(redis_server(folder))
            settings |= {"DATABASE_URL": postgres.url, "BROKER_URL": redis.url}
        yield Installation(folder, **settings)


@contextmanager
def new_clusters(sandbox: Sandbox, count: int) -> Iterator[list[SandboxCluster]]:
    with ExitStack() as stack:
        clusters = []
        for _ in range(count):
            name = f"dev-{time.monotonic_ns()}"
            clusters.append(sandbox.add_cluster(name, operator=False, garbage_collector=False))
            stack.callback(sandbox.remove_cluster, name)
            clusters[-1].create_namespace(NAMESPACE)
        yield clusters


def platform(clusters: list[SandboxCluster], users: list[str], approvals: int) -> list[Json]:
    return [
        documents.environment("dev", approvals),
        documents.environment("prod"),
        documents.backend(),
        documents.tenant(members=[{"user": user, "role": "approver"} for user in users]),
        *(documents.cluster(cluster.name, live=cluster) for cluster in clusters),
    ]


def wait_for_writes(admin: ApiClient, count: int) -> None:
    def are_recorded() -> bool:
        time.sleep(1)  # Asking takes processor time from the writes.
        return admin.get("deliveries/", state="applied", limit=1)["count"] >= count

    wait_until(are_recorded, f"{count:,} deliveries to be written", PATIENCE)


class Crowd:
    """Each client reads, proposes, and has its neighbour approve, with no pause and no retry."""

    def __init__(self, clients: list[ApiClient]) -> None:
        self._clients, self._numbers = clients, itertools.count()
        self.seconds: dict[str, list[float]] = {step: [] for step in STEPS}
        self.failures: list[tuple[str, int]] = []
        self.acknowledged: dict[str, str] = {}  # Mappings' names, by the id of their change.

    def run(self, seconds: float) -> None:
        ends = itertools.repeat(time.monotonic() + seconds)
        neighbours = [ApiClient(c.url, c.token) for c in (*self._clients[1:], self._clients[0])]
        with ThreadPoolExecutor(len(self._clients)) as threads:
            list(threads.map(self._work, self._clients, neighbours, ends))

    def _work(self, author: ApiClient, approver: ApiClient, end: float) -> None:
        while time.monotonic() < end:
            for path in ("mappings/", "deliveries/", "changes/"):
                self._ask("read", author, "GET", path, limit=20)
            mapping = rig.mapping(next(self._numbers))
            if change := self._ask("propose", author, "POST", "apply/", [mapping]):
                path, body = f"changes/{change['id']}/approve/", {"digest": change["digest"]}
                if self._ask("approve", approver, "POST", path, body):
                    self.acknowledged[change["id"]] = mapping["metadata"]["name"]

    def _ask(self, step: str, client: ApiClient, *request: object, **query: object) -> Json | None:
        started = time.perf_counter()
        answer = client.request(*request, **query)
        self.seconds[step].append(time.perf_counter() - started)
        if answer.status < 300:
            return answer.json()
        self.failures.append((step, answer.status))
        return None


def crowd(
    installation: Installation, cluster: SandboxCluster, clients: int, seconds: float
) -> tuple[str, ...]:
    users = [f"user-{number}" for number in range(clients)]
    admin, *members = installation.add_users(
        {"admin": ["platform-admin"]} | {user: [] for user in users}
    ).values()
    with installation.serving():
        admin.apply(*platform([cluster], users, approvals=1))
        load, started = Crowd(members), time.perf_counter()
        load.run(seconds)
        took = time.perf_counter() - started
        assert not load.failures, f"requests failed: {Counter(load.failures)}"

        wait_for_writes(admin, len(load.acknowledged))
        stored = [o["metadata"]["name"] for o in cluster.api.items(cluster.external_secret_path())]
        assert sorted(stored) == sorted(load.acknowledged.values()), "a change was lost"
        recorded = defaultdict(list)
        for event in admin.everything("audit/events/", limit=1000):
            recorded[event["content"]["action"]].append(event["content"]["change_id"])
        for action in ("change.approve", "mapping.create", "delivery.write"):
            assert sorted(recorded[action]) == sorted(load.acknowledged), f"{action} is not once"

    requests = sum(map(len, load.seconds.values()))
    return (
        f"{requests:,} ({requests / took:.0f} a second)",
        f"{len(load.acknowledged):,}",
        *(
            f"{median(times):.2f} s, {quantiles(times, n=100, method='inclusive')[-1]:.2f} s"
            for times in load.seconds.values()
        ),
    )


def peak_memory(pid: int) -> str:
    return f"{rig.peak_megabytes(pid):,} MB"


def large_fleet(
    installation: Installation, clusters: list[SandboxCluster], deliveries: int
) -> list[tuple[str, ...]]:
    """Every mapping goes to every cluster, and one worker does it all."""
    mappings = [rig.mapping(number) for number in range(deliveries // len(clusters))]
    admin, editor = installation.add_users({"admin": ["platform-admin"], "editor": []}).values()
    with Children() as children:
        installation.start_web(children)
        admin.apply(*platform(clusters, ["editor"], approvals=0))
        started = time.perf_counter()
        for first in range(0, len(mappings), MAPPINGS_IN_A_CHANGE):
            editor.apply(*mappings[first : first + MAPPINGS_IN_A_CHANGE])
        committed = time.perf_counter()
        worker = installation.start_worker(children)
        wait_for_writes(admin, len(mappings) * len(clusters))
        pushed, memory = time.perf_counter(), peak_memory(worker.pid)
        assert [rig.stored(cluster) for cluster in clusters] == [len(mappings)] * len(clusters)

    rows = [
        ("Committing them", f"{committed - started:.1f} s", ""),
        ("Writing them all, from the worker's start", f"{pushed - committed:.1f} s", memory),
    ]
    installation.python("from benchmarks import load; load.settle()")
    for count, where in ((1, "one cluster"), (len(clusters), "every cluster")):
        printed = installation.python(f"from benchmarks import load; load.time_passes({count})")
        rows.append((f"Then, with nothing to write, a pass over {where}", *json.loads(printed)))
    return rows


def settle() -> None:
    """No operator runs. Record that for every delivery, so that later passes have no news."""
    from portal.fleet.models import ClusterStatus
    from syncapp.engine.snapshot import OPERATOR_PATIENCE

    time.sleep(OPERATOR_PATIENCE.total_seconds())
    time_passes(ClusterStatus.objects.count())


def time_passes(clusters: int) -> None:
    """Run in an installation's own process. Print the seconds and the peak memory as JSON."""
    from django.utils import timezone
    from syncapp.reconcile.dispatcher import Dispatcher

    import syncapp.worker  # noqa: F401 (It sets the process up as a worker's.)
    from portal.fleet.models import ClusterStatus

    statuses = ClusterStatus.objects.order_by("pk")
    wait_until(
        lambda: not statuses.filter(lease_expires_at__gt=timezone.now()).exists(),
        "the worker's leases to end",
    )
    due = statuses.filter(pk__in=list(statuses.values_list("pk", flat=True)[:clusters]))
    started = timezone.now()
    tomorrow = started + timedelta(days=1)
    statuses.update(due_at=tomorrow)
    due.update(due_at=started)
    done = due.filter(observed_at__gte=started, error="", lease=None)
    dispatcher = Dispatcher()

    def are_done() -> bool:
        time.sleep(0.1)
        # Put off the follow-up passes that would look for the operator's answer.
        return done.update(due_at=tomorrow) == clusters

    wait_until(are_done, "the passes", PATIENCE)
    took = (timezone.now() - started).total_seconds()
    dispatcher.stop()
    print(json.dumps([f"{took:.1f} s", peak_memory(os.getpid())]))


def main(argv: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load")
    parser.add_argument("--clients", type=int, default=50, help="2 or more; 0 skips that part")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--deliveries", type=int, default=100_000, help="0 skips that part")
    parser.add_argument("--clusters", type=int, default=10)
    parser.add_argument("--database", choices=DATABASES, default="PostgreSQL", help="for those")
    size = parser.parse_args(argv)

    with tempfile.TemporaryDirectory() as folder, Sandbox(folder, print) as sandbox:
        home, rows = Path(folder), []
        if size.clients:
            for database in DATABASES:
                with installation_on(database, home) as portal, new_clusters(sandbox, 1) as [one]:
                    rows.append((database, *crowd(portal, one, size.clients, size.seconds)))
            rig.print_table(
                f"{size.clients} clients for {size.seconds} s: no request failed, and every change "
                "arrived once (times are the median and the 99th percentile)",
                ("Database", "Requests", "Changes", *map(str.capitalize, STEPS)),
                rows,
            )
        if size.deliveries:
            # Without timed passes, which would compete with the work that is measured.
            with (
                installation_on(size.database, home, PORTAL_SYNC_INTERVAL="86400") as portal,
                new_clusters(sandbox, size.clusters) as clusters,
            ):
                rows = large_fleet(portal, clusters, size.deliveries)
            rig.print_table(
                f"{size.deliveries:,} deliveries on {size.clusters} API servers, "
                f"with {size.database} and one worker",
                ("Work", "Time", "Worker's peak memory"),
                rows,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
