"""What a change costs with 500 clusters and 50,000 deliveries, beside its cost with one cluster."""

import argparse
import itertools
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import rig
from benchmarks.load import DATABASES, installation_on
from portal.documents.canonical import Json
from portal.processes import Children
from tests.support import documents
from tests.support.processes import ApiClient, Installation

TENANTS = [f"team{number}" for number in range(20)]
RUNS = 15


def platform(clusters: list[Json]) -> list[Json]:
    members = [{"user": "editor", "role": "editor"}]
    tenants = (documents.tenant(name, members=members) for name in TENANTS)
    return [*map(documents.environment, ("dev", "prod")), documents.backend(), *tenants, *clusters]


def deliver_everywhere(editor: ApiClient, mappings: int) -> None:
    for tenant in TENANTS:
        names = (f"db-{number}" for number in range(mappings // len(TENANTS)))
        editor.apply(*(documents.mapping(name, tenant) for name in names))


class Estate:
    """A web server alone, so that no pass competes with the request that is timed."""

    def __init__(self, installation: Installation, children: Children, clusters: int) -> None:
        self.installation, self._children, self._numbers = installation, children, itertools.count()
        users = {"admin": ["platform-admin"], "editor": []}
        self.admin, self.editor = installation.add_users(users).values()
        self._web = installation.start_web(children)
        self.admin.apply(*platform([documents.cluster(f"dev-{n}") for n in range(clusters)]))
        deliver_everywhere(self.editor, 100)

    def small_change(self) -> None:
        place = {"environment": "dev", "namespace": TENANTS[0], "cluster": "dev-0"}
        name = f"small-{next(self._numbers)}"
        self.editor.apply(documents.mapping(name, TENANTS[0], destinations=[place]))

    def describe_backend(self) -> None:
        self.admin.apply(documents.backend(description=str(next(self._numbers))))

    def add_cluster(self) -> None:
        self.admin.apply(documents.cluster(f"new-{next(self._numbers)}"))

    def first_page(self, path: str) -> str:
        """Return the seconds, and the peak memory of a web process that has done nothing else."""
        self._web.stop()
        self._web = self.installation.start_web(self._children)
        started = time.perf_counter()
        answer = self.admin.request("GET", path)
        took = time.perf_counter() - started
        assert len(answer.json()["results"]) == 100
        return f"{took:.2f} s, {rig.peak_megabytes(rig.only_child(self._web.pid))} MB"


def medians(*works: Callable[[], None]) -> list[float]:
    """They take turns. The first round warms the process up."""
    rounds = [[rig.seconds_of(work) for work in works] for _ in range(1 + RUNS)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def wide_change(estate: Estate) -> str:
    """Nine mappings of 200 destinations and 500 keys, while another tenant keeps committing."""
    tenant = TENANTS[1]
    places = [{"environment": "dev", "namespace": f"{tenant}-{n}"} for n in range(200)]
    data = [{"secretKey": f"k{n}", "remoteRef": {"key": f"{tenant}/dev/{n}"}} for n in range(500)]
    wide = [
        documents.mapping(f"wide-{n}", tenant, destinations=places, data=data) for n in range(9)
    ]
    author = ApiClient(estate.editor.url, estate.editor.token)
    took, waits = rig.meanwhile(
        lambda: author.call("POST", "apply/", json.dumps(wide)), estate.small_change
    )
    return f"{took:.1f} s; another tenant waited at most {max(waits):.1f} s"


def measure(database: str, home: Path, clusters: int) -> Iterator[tuple[str, str]]:
    with ExitStack() as stack:
        installations = [stack.enter_context(installation_on(database, home)) for _ in range(2)]
        children = stack.enter_context(Children())
        one, large = map(Estate, installations, [children] * 2, [1, clusters])
        yield "The first page of mappings/", large.first_page("mappings/")
        yield "The first page of mapping-summaries/", large.first_page("mapping-summaries/")
        unit, small = medians(one.small_change, large.small_change)
        backend, cluster = medians(large.describe_backend, large.add_cluster)
        yield "One small change, with one cluster", f"{1000 * unit:.0f} ms"
        for work, took, target in (
            (f"The same, with {clusters} clusters", small, 1.5),
            ("Editing a backend's description", backend, 4),
            ("Adding a cluster that receives 100 deliveries", cluster, 10),
        ):
            yield work, f"{1000 * took:.0f} ms, {took / unit:.1f} times (target: {target})"
        yield "The widest change, with one cluster", wide_change(one)


def main(argv: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.estate")
    parser.add_argument("--clusters", type=int, default=500)
    parser.add_argument("--database", choices=DATABASES, action="append")
    size = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as home:
        for database in size.database or DATABASES:
            title = f"{size.clusters} clusters of 100 deliveries, on {database}"
            rig.print_table(title, ("Work", "Time"), measure(database, Path(home), size.clusters))


if __name__ == "__main__":
    main(sys.argv[1:])
