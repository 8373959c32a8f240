"""Lists a real Vault at two sizes, to show that a worker's memory does not follow the keys."""

import json
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

from benchmarks.rig import print_table
from syncapp.sandbox import Sandbox
from tests.support import documents
from tests.support.processes import Installation

SIZES = (5_000, 50_000)
_KEYS_IN_A_FOLDER = 100


def main(sizes: tuple[int, ...] = SIZES) -> None:
    rows, written = [], 0
    with tempfile.TemporaryDirectory() as home, Sandbox(home) as sandbox:
        vault = sandbox.vault
        token = vault.create_token('path "secret/metadata/*" { capabilities = ["list", "read"] }')
        for size in sizes:
            keys = (f"team-{n // _KEYS_IN_A_FOLDER}/dev/key-{n}" for n in range(written, size))
            with ThreadPoolExecutor(4) as pool:
                written += len(list(pool.map(lambda key: vault.put(key, {"value": "x"}), keys)))
            installation = Installation(tempfile.mkdtemp(dir=home))
            call = f"from benchmarks.catalogue import measure; measure({vault.url!r}, {token!r})"
            count, first, again, peak = json.loads(installation.python(call))
            assert count == size
            rows.append(
                (f"{size:,}", f"{first:.1f} s", f"{again:.1f} s", f"{peak / 2**20:.1f} MiB")
            )
    print_table("Listing Vault KV v2", ("Keys", "First", "Unchanged", "Peak allocation"), rows)


def measure(url: str, token: str) -> None:
    """Runs in the installation's own process. Tracing is slow, so it has listings of its own."""
    from portal.catalogue.models import Catalogue
    from portal.changes.proposing import apply
    from tests.catalogue.support import visit
    from tests.support.fixtures_portal import SYSTEM

    catalogue = {"login": {"method": "token", "credential": token}}
    backend = documents.backend(vault={"server": url, "mount": "secret"}, catalogue=catalogue)
    apply(SYSTEM, json.dumps([documents.environment("dev"), backend]))
    times = []
    for _ in range(2):
        started = time.perf_counter()
        count = visit().catalogue.key_count
        times.append(time.perf_counter() - started)
    Catalogue.objects.all().delete()
    tracemalloc.start()
    assert visit().catalogue.key_count == visit().catalogue.key_count == count
    print(json.dumps([count, *times, tracemalloc.get_traced_memory()[1]]))


if __name__ == "__main__":
    main(tuple(map(int, sys.argv[1:])) or SIZES)
