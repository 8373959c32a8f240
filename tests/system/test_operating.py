"""Keys, safe settings, logs and the doctor, on the product's own processes."""

import json
import re
import sqlite3
from contextlib import closing

import urllib3

from portal.keyfiles import new_key
from portal.processes import Children, wait_until
from tests.support import documents
from tests.support.processes import Installation

USERS = {"admin": ["platform-admin"], "payments-editor": []}
PUBLIC = {"PORTAL_PUBLIC_URL": "https://portal.example", "PORTAL_PROXY_COUNT": "1"}


def platform(**cluster):
    members = [{"user": "payments-editor", "role": "editor"}]
    return [
        *map(documents.environment, ("dev", "prod")),
        documents.backend(),
        documents.tenant(members=members),
        documents.cluster("dev-1", **cluster),
    ]


def test_a_change_is_followed_through_the_logs_while_the_key_is_rotated(tmp_path, live_cluster):
    installation = Installation(tmp_path, PORTAL_LOG_FORMAT="json")
    admin, editor = installation.add_users(USERS).values()
    assert re.search("workers +FAILED", installation.run("doctor").stdout)
    live_cluster.create_namespace("payments-logs")

    with installation.serving():
        admin.apply(*platform(live=live_cluster))
        assert "A new key encrypts 1 credential" in installation.succeeds("keys", "rotate")
        key_file = installation.data / "encryption.key"
        key_file.write_text(key_file.read_text().split()[0])  # Nothing needs the old one.
        answer = editor.request("POST", "apply/", [documents.mapping(namespace="payments-logs")])
        wait_until(lambda: "delivery.write" in installation.log.read_text(), "the write")
        assert "FAILED" not in installation.succeeds("doctor")

    text = installation.log.read_text()
    lines = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    caused = [line for line in lines if line.get("request_id") == answer.headers["X-Request-ID"]]
    by_name = {line.get("action") or line["route"]: line for line in caused}
    assert by_name["api/v1/apply/"]["status"] == 200
    assert by_name["delivery.write"]["process"] != by_name["change.commit"]["process"]
    assert live_cluster.portal_token not in text


def test_a_key_in_the_environment_is_rotated_in_steps_and_a_wrong_one_stops_start_up(tmp_path):
    installation = Installation(tmp_path, PORTAL_ENCRYPTION_KEY=new_key())
    admin = installation.add_users(USERS)["admin"]
    with Children() as children:
        installation.start_web(children)
        admin.apply(*platform())
    signing_key = "from portal.evidence.keyring import load_keyring; print(load_keyring().public)"
    signer = installation.python(signing_key)

    printed = re.split(r"(?m)^\d\. .*$", installation.succeeds("keys", "rotate"))[1:]
    first, second, third = (dict(re.findall(r"(\w+)=(\S+)", step)) for step in printed)
    installation.env |= first | third
    for command in (["run", "web"], ["run", "worker"], ["serve"]):
        assert "is not the key that encrypted this database" in installation.fails(*command)
    installation.env |= second
    installation.succeeds("keys", "reencrypt")
    installation.env |= third
    assert re.search("keys +ok +The encryption key opens", installation.run("doctor").stdout)
    assert installation.python(signing_key) == signer

    installation.env["PORTAL_ENCRYPTION_KEY"] = "hunter2"
    assert "32 bytes" in installation.fails("migrate")
    installation.env["PORTAL_ENCRYPTION_KEY"] = new_key()
    assert "1 credential must be given again" in installation.succeeds("keys", "accept-loss")


def test_a_worker_waits_for_the_database_and_then_checks_its_key(tmp_path):
    installation = Installation(tmp_path, PORTAL_ENCRYPTION_KEY=new_key())
    installation.python("")
    with closing(sqlite3.connect(installation.data / "portal.sqlite3")) as database:
        database.execute("ALTER TABLE operations_keycheck RENAME TO away")
        installation.env["PORTAL_ENCRYPTION_KEY"] = new_key()
        with Children() as children:
            worker = installation.start_worker(children)
            wait_until(lambda: "database is away" in worker.log_tail(), "the worker", child=worker)
            database.execute("ALTER TABLE away RENAME TO operations_keycheck")
            wait_until(lambda: not worker.alive, "the worker to stop")
    assert "is not the key that encrypted this database" in worker.log_tail()


def test_behind_a_proxy_the_checks_are_clean_and_headers_count_only_as_configured(tmp_path):
    installation = Installation(tmp_path, **PUBLIC)
    admin = installation.add_users(USERS)["admin"]
    installation.succeeds("check", "--deploy", "--fail-level", "WARNING")
    forwarded = {"X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1, 198.51.100.7"}

    def call(method, path, **headers):
        headers |= {"Authorization": f"Bearer {admin.token}", "Host": "portal.example"}
        url = f"{installation.url}/api/v1/{path}"
        return urllib3.request(method, url, headers=headers, redirect=False)

    def seen():
        with Children() as children:
            installation.start_web(children)
            answer = call("POST", "apply/", **forwarded)
            event = call("GET", "audit/events/?outcome=refused", **forwarded).json()["results"][0]
            is_secure = "Strict-Transport-Security" in answer.headers
            return call("GET", "me/").status, is_secure, event["content"]["source_address"]

    assert seen() == (301, True, "198.51.100.7")
    del installation.env["PORTAL_PROXY_COUNT"]
    assert seen() == (200, False, "127.0.0.1")
