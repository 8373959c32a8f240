"""Exports and verifies a long log while writes go on: python -m benchmarks.audit [EVENTS...]"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3

from benchmarks.rig import print_table
from portal.client.connection import Connection
from portal.processes import Children
from tests.support.processes import COMMAND, ApiClient, Installation

SIZES = (100_000, 1_000_000)
MAX_MEGABYTES = 200
REQUESTS = 15

# Of ten events, one holds a mapping twice and nine are writes to clusters, as after a commit.
_FILL = """
import uuid
from django.db import connection
from django.test import Client
from portal.accounts.models import User
from portal.actors import Actor
from portal.audit import log
from portal.manifests.fields import Ref
from tests.support.documents import mapping

def entries(start, stop):
    for n in range(start, stop):
        ref = Ref("Mapping", f"db-{n // 10 % 1000}", f"team-{n // 10 % 20}")
        if n % 10 == 0 or n == start:
            change, document = uuid.uuid4(), mapping(ref.name, ref.tenant)
            yield log.Entry("mapping.update", ref, "success", "", document, document, {}, change)
        else:
            place = {"delivery": n, "cluster": f"prod-{n % 10}", "namespace": ref.tenant}
            wrote = {"revision": 2, "digest": uuid.uuid4().hex * 2, "uid": str(uuid.uuid4())}
            detail = place | wrote | {"name": ref.name, "secret_name": ref.name}
            yield log.Entry("delivery.write", ref, detail=detail, change_id=change)

for start in range(0, SIZE, 5000):
    log.record_all(Actor("system", name="worker"), entries(start, min(start + 5000, SIZE)))
connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
client = Client()
client.force_login(User.objects.get(username="admin"))
print(client.cookies["sessionid"].value)
"""


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _download(admin: ApiClient, name: str, folder: Path) -> None:
    with (folder / name).open("wb") as file:
        Connection(admin.url, admin.token).download(f"audit/{name}", file)


def _export_while_writing(admin: ApiClient, folder: Path) -> tuple[float, list[float]]:
    """Return the export's seconds, and those of each write that was made meanwhile."""
    writes: list[float] = []
    with ThreadPoolExecutor() as pool:
        export = pool.submit(_timed, lambda: _download(admin, "events.jsonl", folder))
        while not export.done():
            body = {"username": f"user-{len(writes)}"}
            writes.append(_timed(lambda body=body: admin.call("POST", "users/", body)))
            time.sleep(0.2)
    return export.result(), writes


def _peak_megabytes(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def _verify(folder: Path) -> tuple[float, float]:
    started, peak = time.perf_counter(), 0.0
    argv = [*COMMAND, "audit", "verify", folder / "events.jsonl", "--key", folder / "key.pem"]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            peak = max(peak, _peak_megabytes(child.pid))
            time.sleep(0.02)
    assert child.returncode == 0
    return time.perf_counter() - started, peak


def _page_milliseconds(url: str, session: str) -> float:
    def fetch() -> None:
        answer = urllib3.request("GET", url, headers={"Cookie": f"sessionid={session}"})
        assert b"<table>" in answer.data

    return 1000 * statistics.median(_timed(fetch) for _ in range(REQUESTS))


def _measure(size: int, folder: Path) -> dict[str, float]:
    installation = Installation(folder)
    admin = installation.add_users({"admin": ["platform-admin"]})["admin"]
    session = installation.python(f"SIZE = {size}\n{_FILL}").strip()
    found = {"Database, MB": (installation.data / "portal.sqlite3").stat().st_size / 2**20}
    with Children() as children:
        web = installation.start_web(children).pid
        found["Export, s"], writes = _export_while_writing(admin, folder)
        found["Writes meanwhile"], found["Slowest write, ms"] = len(writes), 1000 * max(writes)
        [worker] = Path(f"/proc/{web}/task/{web}/children").read_text().split()
        found["Web process, peak MB"] = _peak_megabytes(int(worker))
        _download(admin, "key.pem", folder)
        for name, query in (("First page, ms", ""), ("Last page, ms", "?before=51")):
            found[name] = _page_milliseconds(f"{installation.url}/audit/{query}", session)
    found["File, MB"] = (folder / "events.jsonl").stat().st_size / 2**20
    found["Verify, s"], found["Verifier, peak MB"] = _verify(folder)
    assert max(found["Web process, peak MB"], found["Verifier, peak MB"]) < MAX_MEGABYTES
    return found


def main(sizes: Sequence[int] = SIZES) -> None:
    results = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            results.append(_measure(size, Path(folder)))
    print_table(
        "The audit log, on SQLite",
        ("Events", *(f"{size:,}" for size in sizes)),
        ((name, *(f"{result[name]:,.1f}" for result in results)) for name in results[0]),
    )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or SIZES)
