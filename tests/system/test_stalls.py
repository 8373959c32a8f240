"""No tenant can stall or fill the portal. Bad input meets a web server whose memory is capped."""

import json
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import urllib3

from portal.audit.chain import first_break
from portal.documents.canonical import canonical_json
from portal.processes import Children, wait_until
from tests.support import documents
from tests.support.processes import COMMAND, ApiClient, Installation
from tests.support.racing import at_once

USERS = {"admin": ["platform-admin"], "payments": [], "search": [], "nobody": []}
HOLD_THE_LOCK = """
from portal.cli.startup import start_django; start_django()
from portal.changes.locking import writing_for
from portal.tenants.models import Tenant
with writing_for(Tenant.objects.get(name="payments")):
    print("held", flush=True)
    input()
"""


def set_up(installation, children):
    clients = installation.add_users(USERS)
    web = installation.start_web(children)
    tenants = (
        documents.tenant(name, members=[{"user": name, "role": "editor"}])
        for name in ("payments", "search")
    )
    environments = map(documents.environment, ("dev", "prod"))
    clients["admin"].apply(*environments, documents.backend(), documents.cluster("dev-1"), *tenants)
    return clients, web


@contextmanager
def a_commit_that_lasts(installation):
    env = installation.env | {"DJANGO_SETTINGS_MODULE": "portal.settings"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD_THE_LOCK], env=env, **pipes) as holder:
        assert holder.stdout.readline() == "held\n"
        try:
            yield
        finally:
            holder.communicate("\n")


def test_reads_probes_and_other_tenants_go_on_during_a_long_commit(installation):
    with Children() as children, ThreadPoolExecutor(12) as threads:
        clients, _ = set_up(installation, children)
        url, token = installation.url, clients["payments"].token

        def propose(number):
            mapping = documents.mapping(f"db-{number}")
            return ApiClient(url, token).request("POST", "apply/", [mapping])

        with a_commit_that_lasts(installation):
            for number in range(7):
                missing = clients["search"].request("GET", f"tenants/search/mappings/m{number}/")
                assert missing.status == 404
            assert clients["admin"].get("audit/events/")["results"]
            assert ApiClient(url, "spt_unknown").request("GET", "mappings/").status == 401
            assert (
                clients["payments"].apply(documents.mapping(), dry_run=True)["state"] == "planned"
            )
            if "DATABASE_URL" in installation.env:
                assert clients["search"].apply(documents.mapping(tenant="search"))["id"]

            writes = [threads.submit(propose, number) for number in range(12)]
            wait_until(lambda: sum(write.done() for write in writes) >= 8, "most to be turned away")
            for probe in ("healthz", "readyz"):
                assert urllib3.request("GET", f"{url}/{probe}", retries=False).status == 200
            turned_away = [write.result() for write in writes if write.done()]

        assert {(a.status, a.json()["code"], a.headers["Retry-After"]) for a in turned_away} == {
            (503, "busy", "5")
        }
        committed = sum(write.result().status == 200 for write in writes)
        assert clients["payments"].get("mappings/")["count"] == committed

        def refusals():
            return clients["admin"].get("audit/events/", actor_name="search", outcome="refused")

        wait_until(lambda: len(refusals()["results"]) == 7, "the refusals to be recorded")


def test_two_tenants_and_an_admin_at_once_leave_one_chain_and_no_lapsed_grant(installation):
    with Children() as children:
        clients, _ = set_up(installation, children)
        admin, members = clients["admin"], [{"user": "payments", "role": "editor"}]

        def propose(tenant, name, **spec):
            client = ApiClient(installation.url, clients[tenant].token)
            mapping = documents.mapping(name, tenant, **spec)
            return lambda: client.request("POST", "apply/", [mapping]).status

        for turn in range(6):
            target = {"name": f"one-{turn}"}
            rivals = [
                propose(t, f"{n}-{turn}", target=target)
                for t in ("payments", "search")
                for n in "abc"
            ]
            assert sorted(at_once(*rivals)) == [200] * 2 + [409] * 4

            withdrawn = documents.tenant(members=members, backends=[])
            statuses = at_once(
                lambda withdrawn=withdrawn: admin.request("POST", "apply/", [withdrawn]).status,
                *(propose("payments", f"late-{turn}-{n}") for n in range(3)),
            )
            assert set(statuses) <= {200, 422}
            states = {d["state"] for d in admin.everything("deliveries/", tenant="payments")}
            assert states == {"blocked"}
            admin.apply(documents.tenant(members=members))

        events = admin.everything("audit/events/", limit=1000)
        assert first_break((canonical_json(e["content"]), e["hash"]) for e in events[::-1]) is None


def cap_memory(web, megabytes):
    """Let the server's one process grow by this much."""
    [pid] = Path(f"/proc/{web.pid}/task/{web.pid}/children").read_text().split()
    status = Path(f"/proc/{pid}/status").read_text()
    used = int(status.partition("VmData:")[2].split()[0]) * 1024
    resource.prlimit(int(pid), resource.RLIMIT_DATA, (used + (megabytes << 20),) * 2)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")
def test_large_input_fits_under_a_cap_on_memory(tmp_path):
    installation = Installation(tmp_path)
    with Children() as children:
        clients, web = set_up(installation, children)
        cap_memory(web, 900)

        def send(user, body):
            client = ApiClient(installation.url, clients[user].token)
            return lambda: client.request("POST", "apply/", body).status

        empty_lists = "[]," * 5_500_000
        for body in (f"[{empty_lists}[]]", f'[{{"a": []}},{empty_lists}[]]'):
            assert at_once(*[send("nobody", body)] * 8) == [403] * 8
            assert at_once(*[send("payments", body)] * 8) == [413] * 8

        web.stop()
        cap_memory(installation.start_web(children), 900)
        places = [{"environment": "dev", "namespace": f"payments-{n}"} for n in range(200)]
        data = [
            {"secretKey": f"k{n}", "remoteRef": {"key": f"payments/dev/{n}"}} for n in range(500)
        ]
        wide = [documents.mapping(f"m{n}", destinations=places, data=data) for n in range(9)]
        assert send("payments", json.dumps(wide))() == 200
        assert clients["payments"].get("deliveries/", limit=1)["count"] == 1800


def test_a_full_disk_fails_the_checks_and_not_a_backup(tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this machine cannot mount a small disk")
    installation, small = Installation(tmp_path), tmp_path / "small"
    installation.add_users({"admin": ["platform-admin"]})
    small.mkdir()
    probe = (
        "from portal.wsgi import application; from django.test import Client;"
        "print('readyz', Client().get('/readyz').status_code)"
    )
    script = """
        mount -t tmpfs -o size=8m none "$PORTAL_DATA_DIR" && cp -a "$1"/. "$PORTAL_DATA_DIR" || exit
        cat /dev/zero > "$PORTAL_DATA_DIR/filling"
        "$2" -c "$3"; backup=$4; shift 4
        "$@" doctor; echo "doctor $?"
        "$@" backup "$backup"; echo "backup $?"
    """
    arguments = [installation.data, sys.executable, probe, tmp_path / "backup.zip", *COMMAND]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "sh", *arguments],
        env=installation.env | {"PORTAL_DATA_DIR": str(small)},
        capture_output=True,
        text=True,
    )

    for said in ("readyz 503", "is full, so nothing can be stored", "doctor 1", "backup 0"):
        assert said in done.stdout, done.stdout + done.stderr
    installation.succeeds("restore", tmp_path / "backup.zip", "--check")
