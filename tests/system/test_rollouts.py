"""Three API servers with an operator each, real workers, and the command that a pipeline runs."""

import json
import os
import signal
import subprocess

import pytest

from portal.processes import Children, wait_until
from tests.support import documents
from tests.support.processes import COMMAND

NAMES = ("canary", "eu", "us")
MEMBERS = [{"user": "editor", "role": "editor"}]


@pytest.fixture(scope="module")
def clusters(sandbox):
    clusters = {name: sandbox.add_cluster(f"wave-{name}") for name in NAMES}
    for cluster in clusters.values():
        cluster.create_vault_store("vault")
    for key in ("first", "second"):
        sandbox.vault.put(f"payments/prod/{key}", {"password": key})
    yield clusters
    for name in NAMES:
        sandbox.remove_cluster(f"wave-{name}")


@pytest.mark.parametrize("installation", ["postgresql-and-redis"], indirect=True)
def test_a_mistyped_key_stops_at_the_canary_also_when_a_worker_is_killed(installation, clusters):
    admin, editor = installation.add_users({"admin": ["platform-admin"], "editor": []}).values()
    namespace = f"payments-{installation.port}"
    for cluster in clusters.values():
        cluster.create_namespace(namespace)

    def mapping(key):
        return documents.mapping(to=["prod"], namespace=namespace, key=f"payments/prod/{key}")

    def apply_and_wait(key):
        return subprocess.run(
            [*COMMAND, "apply", "--wait", "--timeout", "200"],
            input=json.dumps(mapping(key)),
            env=installation.env | {"PORTAL_URL": installation.url, "PORTAL_TOKEN": editor.token},
            capture_output=True,
            text=True,
        )

    def others():
        reads = (
            read
            for name in NAMES[1:]
            for read in (clusters[name].secret, clusters[name].external_secret)
        )
        return [read(namespace, "db")["metadata"]["resourceVersion"] for read in reads]

    def rollout(change):
        return editor.get(f"changes/{change['id']}/rollout/")

    with Children() as children:
        installation.start_web(children)
        worker = installation.start_worker(children)
        waves = [{"clusterLabels": {"ring": "canary"}, "soak": "3s"}]
        admin.apply(
            documents.environment("dev"),
            documents.environment("prod", rollout={"waves": waves}),
            documents.backend(),
            documents.tenant(members=MEMBERS),
            *(documents.cluster(n, "prod", {"ring": n}, live=c) for n, c in clusters.items()),
        )
        done = apply_and_wait("first")
        assert done.returncode == 0, done.stderr
        assert "Wave 1 of prod: canary; soak 3s" in done.stdout
        untouched = others()

        change = editor.apply(mapping("frist"))
        wait_until(
            lambda: "frist" in str(clusters["canary"].external_secret(namespace, "db")), "the write"
        )
        os.kill(worker.pid, signal.SIGKILL)
        installation.start_worker(children)
        wait_until(lambda: rollout(change)["state"] != "running", "the halt", timeout=120)
        assert rollout(change)["reason"] == "Wave 1 of prod has failed on canary: key-missing."
        assert others() == untouched
        causes = {d["cluster"]: d["cause"] for d in editor.deliveries()}
        assert causes == {"canary": "key-missing", "eu": "awaiting-wave", "us": "awaiting-wave"}

        done = apply_and_wait("secnod")
        assert (done.returncode, "Its roll-out has halted" in done.stderr) == (1, True), done.stderr
        assert others() == untouched

        assert apply_and_wait("second").returncode == 0
        values = [cluster.secret_values(namespace, "db") for cluster in clusters.values()]
        assert values == [{"password": "second"}] * 3
