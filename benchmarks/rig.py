"""What the benchmarks of delivery share: a portal, its mappings, and a count of stored objects."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import chain
from pathlib import Path

import yaml

from portal.documents.canonical import Json
from syncapp.sandbox import SandboxCluster
from tests.support import documents
from tests.support.processes import Installation

OBJECTS = 1000
NAMESPACE = "payments"
USERS = {"admin": ["platform-admin"], "editor": [], "approver": []}


class Portal:
    """An embedded installation with default settings."""

    def __init__(self, home: Path) -> None:
        self.installation = Installation(tempfile.mkdtemp(dir=home))
        self.admin, self.editor, self.approver = self.installation.add_users(USERS).values()

    def register(self, clusters: Iterable[Json], approvals: int = 0) -> None:
        """Return once a worker has been to each cluster, so that its start-up is not measured."""
        members = [{"user": role, "role": role} for role in ("editor", "approver")]
        self.admin.apply(
            documents.environment("dev", approvals),
            documents.environment("prod"),
            documents.backend(),
            documents.tenant(members=members),
            *clusters,
        )
        while not all(c["status"]["watched"] for c in self.admin.everything("clusters/")):
            time.sleep(0.2)
        time.sleep(2)  # For the full pass and the survey that follow the start of a watch.

    def propose_all(self, first: int = 0) -> tuple[float, Json]:
        """Return how long the request took, and the change."""
        text = yaml.dump_all(mapping(first + number) for number in range(OBJECTS))
        started = time.perf_counter()
        change = self.editor.call("POST", "apply/", text)
        return time.perf_counter() - started, change

    def commit_all(self) -> tuple[float, float]:
        """Return how long the request took, and the time of its commit."""
        took, change = self.propose_all()
        assert change["state"] == "committed"
        return took, datetime.fromisoformat(change["decidedAt"]).timestamp()


def mapping(number: int) -> Json:
    return documents.mapping(f"db-{number}", key=f"payments/dev/db-{number}", refreshInterval="1h")


def stored(cluster: SandboxCluster) -> int:
    page = cluster.api.get(cluster.external_secret_path(NAMESPACE) + "?limit=1")
    return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)


def time_when_stored(clusters: Iterable[SandboxCluster]) -> float:
    deadline = time.time() + 300
    for cluster in clusters:
        while missing := OBJECTS - stored(cluster):
            assert time.time() < deadline, f"{cluster.name} lacks {missing} objects"
            time.sleep(max(0.02, missing / 800))  # Asking takes processor time from the writes.
    return time.time()


def empty(cluster: SandboxCluster) -> None:
    cluster.api.delete(cluster.external_secret_path(NAMESPACE))
    assert stored(cluster) == 0


def peak_megabytes(pid: int) -> int:
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) // 1000


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def only_child(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def meanwhile(work: Callable[[], object], other: Callable[[], object]) -> tuple[float, list[float]]:
    """Return the seconds of `work`, and those of `other`, which is repeated all the while."""
    with ThreadPoolExecutor(1) as thread:
        running, waits = thread.submit(seconds_of, work), []
        while not running.done():
            waits.append(seconds_of(other))
            time.sleep(0.2)
    return running.result(), waits


def print_table(title: str, header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> None:
    print(f"\n{title}\n")
    for row in chain([header, ("---",) * len(header)], rows):
        print(f"| {' | '.join(row)} |", flush=True)
