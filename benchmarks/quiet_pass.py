"""Times passes over an installation's one cluster, and prints their seconds and queries as JSON."""

import json
import time

from asgiref.sync import async_to_sync
from django.db import connection
from django.test.utils import CaptureQueriesContext

from portal.fleet.models import Cluster
from syncapp.reconcile import leases
from syncapp.reconcile.passes import run_pass


def main(runs: int) -> None:
    cluster = Cluster.objects.get()
    measured = []
    for _ in range(1 + runs):
        lease = leases.claim(cluster.id)
        with CaptureQueriesContext(connection) as queries:
            started = time.perf_counter()
            async_to_sync(run_pass)(lease)
            measured.append((time.perf_counter() - started, len(queries)))
        assert not Cluster.objects.get().status.error
    print(json.dumps(measured[1:]))  # The first warms the process up, as a worker's is.
