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
MAX_RATIO = 2  # Between two costs that should be equal.
REQUESTS = 15

_FILL = """
from django.test import Client
from benchmarks.long_log import fill
from portal.accounts.models import User

fill(SIZE)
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
            time.sleep(0.5)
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
    for step in ("Export", "Verify"):
        found[f"{step}, µs for each event"] = found[f"{step}, s"] * 1e6 / size
    return found


def _misses(results: list[dict[str, float]]) -> list[str]:
    smallest, largest = results[0], results[-1]
    limits = {
        "Web process, peak MB": MAX_MEGABYTES,
        "Verifier, peak MB": MAX_MEGABYTES,
        "Last page, ms": MAX_RATIO * largest["First page, ms"],
        **{
            name: MAX_RATIO * smallest[name]
            for name in ("Export, µs for each event", "Verify, µs for each event", "First page, ms")
        },
    }
    return [
        f"{name} is over {limit:,.1f}" for name, limit in limits.items() if largest[name] > limit
    ]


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
    # After the table, so that a miss loses no figure.
    if misses := _misses(results):
        sys.exit("\n".join(misses))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or SIZES)
