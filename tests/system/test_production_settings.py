"""Sentinel, PgBouncer and IPv6, each against the real thing."""

import os
import shutil
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import redis

from portal.cli import running
from portal.processes import Children, free_port, wait_until
from syncapp.sandbox.programs import find_program
from tests.support import documents
from tests.support.processes import Installation
from tests.support.servers import postgres_server

USERS = {"admin": ["platform-admin"], "editor": []}
PLATFORM = [
    *map(documents.environment, ("dev", "prod")),
    documents.backend(),
    documents.tenant(members=[{"user": "editor", "role": "editor"}]),
    documents.cluster("dev-1"),
]


def listens(port, host="127.0.0.1"):
    try:
        socket.create_connection((host, port), 1).close()
    except OSError:
        return False
    return True


def test_tasks_go_through_the_master_that_sentinel_names(tmp_path):
    first, second, sentinel = free_port(), free_port(), free_port()
    with Children() as children:

        def start(port, *lines, flags=()):
            config = tmp_path / f"{port}.conf"
            config.write_text("\n".join([f"port {port}", "bind 127.0.0.1", *lines]))
            argv = [find_program("redis-server"), config, *flags]
            child = children.start("redis", argv, cwd=tmp_path, log=tmp_path / "redis.log")
            wait_until(lambda: listens(port), "Redis", child=child)
            return child

        locked = ["requirepass of-redis", "masterauth of-redis", "repl-diskless-sync-delay 0"]
        master = start(first, *locked)
        start(second, *locked, f"replicaof 127.0.0.1 {first}")
        replica = redis.Redis("127.0.0.1", second, password="of-redis")
        wait_until(lambda: replica.info()["master_link_status"] == "up", "the replica")
        start(
            sentinel,
            "requirepass of-sentinel",
            f"sentinel monitor portal 127.0.0.1 {first} 1",
            "sentinel auth-pass portal of-redis",
            "sentinel down-after-milliseconds portal 500",
            flags=["--sentinel"],
        )
        hosts = (f"sentinel://:of-redis@127.0.0.1:{port}/0" for port in (free_port(), sentinel))
        installation = Installation(
            tmp_path,
            BROKER_URL=";".join(hosts),
            PORTAL_SENTINEL_MASTER="portal",
            PORTAL_SENTINEL_PASSWORD="of-sentinel",
        )
        admin, editor = installation.add_users(USERS).values()
        installation.start_web(children)
        admin.apply(*PLATFORM)
        wait_until(lambda: replica.llen("clusters"), "a task to reach the replica")

        master.stop()
        wait_until(lambda: replica.info()["role"] == "master", "the failover")
        waiting = replica.llen("clusters")
        wait_until(lambda: "It answers" in installation.run("doctor").stdout, "the new master")
        editor.apply(documents.mapping())
        assert replica.llen("clusters") == waiting + 1
        installation.start_worker(children)
        wait_until(lambda: not replica.llen("clusters"), "a worker to take the tasks")


def test_everything_that_streams_rows_works_behind_pgbouncer(tmp_path):
    if not (pgbouncer := shutil.which("pgbouncer")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pgbouncer is not on PATH")
    with ExitStack() as stack:
        server, port = (
            urlsplit(stack.enter_context(postgres_server(tmp_path / "pg", migrated=True)).url),
            free_port(),
        )
        children = stack.enter_context(Children())
        # Each transaction gets a server that has forgotten all, as if it were another.
        (tmp_path / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={server.port} user=postgres "
            f"password={server.password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            "server_reset_query = CLOSE ALL\nserver_reset_query_always = 1\n"
            + ("user = nobody\n" if os.geteuid() == 0 else "")
        )
        argv = [pgbouncer, tmp_path / "pgbouncer.ini"]
        pooler = children.start("pgbouncer", argv, log=tmp_path / "pgbouncer.log")
        wait_until(lambda: listens(port), "PgBouncer", child=pooler)
        url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        installation = Installation(tmp_path, DATABASE_URL=url)
        admin, editor = installation.add_users(USERS).values()
        installation.start_web(children)
        admin.apply(*PLATFORM)
        editor.apply(*(documents.mapping(f"db-{number}") for number in range(120)))

        pages = installation.python(
            "from django.test import Client\n"
            "from portal.accounts.models import User\n"
            "client = Client(headers={'Host': 'localhost'})\n"
            "client.force_login(User.objects.get(username='admin'))\n"
            "for report in ('access', 'exposure', 'changes', 'exceptions'):\n"
            "    print(client.get(f'/audit/{report}/', {'tenant': 'payments'}).status_code)\n"
        )
        assert pages.split() == ["200"] * 4
        export = admin.request("GET", "audit/exposure.csv")
        assert (export.status, export.data.count(b"payments/dev/db")) == (200, 120)
        installation.succeeds("backup", tmp_path / "backup.zip")


def test_a_bare_port_is_every_address_of_both_families(monkeypatch):
    for has_ipv6, bound in ((True, "[::]:8000"), (False, "0.0.0.0:8000")):
        monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda has=has_ipv6: has)
        assert bound in running.web_server(":8000")


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="this machine has no IPv6")
def test_an_ipv4_caller_of_an_ipv6_socket_is_recorded_by_its_own_address(tmp_path):
    installation = Installation(tmp_path)
    [admin] = installation.add_users({"admin": ["platform-admin"]}).values()
    with Children() as children:
        argv = running.web_server(f"[::ffff:127.0.0.1]:{installation.port}", processes=1, grace=1)
        web = children.start("web", argv, env=installation.env, log=installation.log)
        wait_until(lambda: listens(installation.port), "the web server", child=web)
        admin.apply(documents.environment("dev"))
        [event] = admin.get("audit/events/", limit=1)["results"]
    assert event["content"]["source_address"] == "127.0.0.1"
