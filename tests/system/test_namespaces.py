"""Namespaces are created, relabelled and deleted while workers are killed."""

import os
import signal
from collections import Counter

import pytest

from portal.processes import Children, wait_until
from tests.support import documents

ON = {"labels": {"team": "payments"}}


@pytest.fixture(scope="module")
def cluster(sandbox):
    yield sandbox.add_cluster("namespaces", operator=False)
    sandbox.remove_cluster("namespaces")


@pytest.mark.parametrize("installation", ["postgresql-and-redis"], indirect=True)
def test_each_is_followed_once_whichever_worker_lives(installation, cluster):
    admin, editor = installation.add_users({"admin": ["platform-admin"], "editor": []}).values()
    start, api = f"payments-{installation.port}-", cluster.api

    def create(*numbers):
        for number in numbers:
            metadata = {"name": f"{start}{number}"} | ON
            api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    def reach(**wanted):
        def found():
            rows = editor.deliveries()
            return {int(d["namespace"].removeprefix(start)): d["cause"] or d["state"] for d in rows}

        expected = {number: state for state, numbers in wanted.items() for number in numbers}
        wait_until(lambda: found() == expected, str(expected), timeout=120)

    with Children() as children:
        installation.start_web(children)
        worker = installation.start_worker(children)
        admin.apply(
            *map(documents.environment, ("dev", "prod")),
            documents.backend(),
            documents.tenant(members=[{"user": "editor", "role": "editor"}]),
            documents.cluster("dev-1", live=cluster),
        )
        to = {"environment": "dev", "namespace": f"{start}*", "namespaceLabels": ON["labels"]}
        change = editor.apply(documents.mapping(destinations=[to]))
        wait_until(lambda: admin.get("clusters/dev-1/")["status"]["watched"], "the watch")
        create(*range(4))
        reach(applied=range(4))

        create(*range(4, 8))
        api.delete(f"/api/v1/namespaces/{start}0")
        os.kill(worker.pid, signal.SIGKILL)
        create(8)
        api.delete(f"/api/v1/namespaces/{start}1")
        api.patch(f"/api/v1/namespaces/{start}2", {"metadata": {"labels": {"team": None}}})
        installation.start_worker(children)

        reach(applied=range(3, 9), held=[2])
        assert cluster.external_secret(f"{start}2", "db")
        events = [e["content"] for e in admin.everything("audit/events/", actor_name="worker")]
        told = Counter(e["action"] for e in events if e["change_id"] == change["id"])
        assert [told[f"delivery.{verb}"] for verb in ("create", "block", "remove")] == [9, 1, 2]
        assert admin.get("exposures/", retained="true")["count"] == 0
        assert [problem["cause"] for problem in admin.get("problems/")["results"]] == ["held"]
