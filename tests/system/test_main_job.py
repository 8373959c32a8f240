"""Propose, approve and push, with `secret-portal serve`, a real API server and a real Vault."""

import json
import secrets
from contextlib import closing

import pytest
import yaml

from portal.audit.chain import first_break
from portal.documents.canonical import canonical_json
from portal.processes import wait_until
from syncapp.sandbox import AdminApi, ApiError
from tests.support import documents
from tests.support.processes import ApiClient
from tests.support.racing import at_once

USERS = {
    "admin": ["platform-admin"],
    **{f"payments-{role}": [] for role in ("viewer", "editor", "approver", "owner")},
    "search-editor": [],
}


@pytest.fixture(scope="module")
def prod(sandbox):
    cluster = sandbox.add_cluster("prod-eu-1")
    cluster.create_namespace("payments")
    cluster.create_vault_store("vault")
    yield cluster
    sandbox.remove_cluster("prod-eu-1")


def example(cluster, vault):
    """Return the platform and the mapping: the reference files if they are here, else the like."""
    folder = documents.SHARED / "example"
    if folder.is_dir():
        platform = (folder / "platform.yaml").read_text()
        for placeholder, value in {
            "CLUSTER_URL": cluster.server,
            "CLUSTER_CA_BASE64": cluster.ca_data,
            "CLUSTER_TOKEN": cluster.portal_token,
            "VAULT_URL": vault.url,
        }.items():
            platform = platform.replace(placeholder, value)
        return platform, (folder / "mapping.yaml").read_text()
    mapping = documents.mapping(to=("dev", "prod"), target={"name": "db-credentials"})
    return yaml.dump_all(plain_platform(cluster)), yaml.dump(mapping)


def plain_platform(cluster):
    return [
        documents.environment("dev"),
        documents.environment("prod", approvals=1),
        documents.cluster("prod-eu-1", "prod", live=cluster),
        documents.backend(),
        documents.tenant(),
    ]


def read_chain(admin):
    events = admin.everything("audit/events/")[::-1]
    assert first_break((canonical_json(e["content"]), e["hash"]) for e in events) is None
    return [event["content"] for event in events]


def wait_for_state(client, state, name="db"):
    def reached():
        return [d for d in client.deliveries(name) if d["state"] == state]

    return wait_until(reached, f"{name} to be {state}")[0]


def everything_stored(installation):
    files = [installation.log, *(f for f in installation.data.rglob("*") if f.is_file())]
    dump = installation.run("dumpdata")
    assert "audit.auditevent" in dump.stdout, dump.stderr
    return b"".join(file.read_bytes() for file in files) + dump.stdout.encode()


def test_a_mapping_is_proposed_approved_and_pushed(installation, prod, sandbox):
    value = secrets.token_hex(16)
    sandbox.vault.put("payments/prod/db", {"password": value})
    with closing(AdminApi.with_token(prod.server, prod.ca_pem, prod.portal_token)) as as_portal:
        for path in ("/api/v1/secrets", "/api/v1/namespaces/payments/secrets/db-credentials"):
            with pytest.raises(ApiError, match="forbidden"):
                as_portal.get(path)
    platform, mapping = example(prod, sandbox.vault)

    with installation.serving():
        assert installation.run("user", "add", "admin", "--role", "platform-admin").returncode == 0
        token = installation.run("token", "create", "admin").stdout.removesuffix("\n")
        admin = ApiClient(installation.url, token)
        clients = installation.add_users({n: r for n, r in USERS.items() if n != "admin"})
        editor, approver = clients["payments-editor"], clients["payments-approver"]
        assert admin.call("POST", "apply/", platform)["state"] == "committed"
        assert admin.call("POST", "apply/", platform)["state"] == "unchanged"

        change = editor.call("POST", "apply/", mapping, reason="First release")
        assert change["state"] == "pending"
        wait_until(lambda: admin.get("clusters/prod-eu-1/")["status"]["observedAt"], "a pass")
        assert prod.api.items(prod.external_secret_path()) == []

        own = editor.request(
            "POST", f"changes/{change['id']}/approve/", {"digest": change["digest"]}
        )
        assert own.status == 403
        assert approver.approve(change)["state"] == "committed"

        delivery = wait_for_state(editor, "synced")
        assert (delivery["cluster"], delivery["namespace"]) == ("prod-eu-1", "payments")
        [entry] = prod.external_secret("payments", "db")["spec"]["data"]
        assert entry["remoteRef"]["key"] == "secret/data/payments/prod/db"
        assert prod.secret_values("payments", "db-credentials") == {"password": value}

        story = [
            (event["actor_name"], event["action"], event["outcome"])
            for event in read_chain(admin)
            if event["change_id"] == change["id"]
        ]
        assert story == [
            ("payments-editor", "change.propose", "success"),
            ("payments-editor", "change.approve", "refused"),
            ("payments-approver", "change.approve", "success"),
            ("payments-approver", "change.commit", "success"),
            ("payments-approver", "mapping.create", "success"),
            ("worker", "delivery.write", "success"),
        ]

        quote_value_in_status(prod, value)
        admin.call("POST", "clusters/prod-eu-1/refresh/")
        assert wait_for_state(editor, "failed")["cause"] == "template-error"
        answers = [
            admin.get(path) for path in ("deliveries/", "problems/", "clusters/", "changes/")
        ]
        prod.start_operator()

        approver.approve(editor.call("DELETE", "tenants/payments/mappings/db/", secret="remove"))
        wait_until(
            lambda: editor.request("GET", "tenants/payments/mappings/db/").status == 404, "removal"
        )
        assert prod.secret("payments", "db-credentials") is None

    assert not list(installation.data.glob("*.sqlite3-wal"))
    stored = everything_stored(installation) + json.dumps(answers).encode()
    assert b"payments/prod/db" in stored
    for secret in (value, prod.portal_token, token, editor.token):
        assert secret.encode() not in stored
    assert "Traceback" not in installation.log.read_text()


def quote_value_in_status(cluster, value):
    """Fail as ESO can, with the secret value in its Event and in its condition."""
    cluster.stop_operator()
    metadata = cluster.external_secret("payments", "db")["metadata"]
    subject = {"kind": "ExternalSecret"} | {k: metadata[k] for k in ("namespace", "name", "uid")}
    cluster.api.create(
        {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": "db.", "namespace": "payments"},
            "involvedObject": subject,
            "type": "Warning",
            "reason": "UpdateFailed",
            "message": f'could not apply template: parsing time "{value}"',
        }
    )
    failed = {"type": "Ready", "status": "False", "reason": "SecretSyncedError", "message": value}
    path = cluster.external_secret_path("payments", "db") + "/status"
    cluster.api.patch(path, {"status": {"conditions": [failed]}})


def test_simultaneous_requests_commit_once(installation):
    clients = installation.add_users(USERS)
    admin, editor = clients["admin"], clients["payments-editor"]

    def approval(user, change):
        path, body = f"changes/{change['id']}/approve/", {"digest": change["digest"]}
        return lambda: clients[user].request("POST", path, body).status

    with installation.serving():
        admin.apply(*plain_platform(None))
        for turn in range(4):
            mapping = documents.mapping(f"db-{turn}", to=["prod"])
            proposals = at_once(*[lambda mapping=mapping: editor.apply(mapping)] * 3)
            assert len({change["id"] for change in proposals}) == 1

            approvals = [approval(u, proposals[0]) for u in ("payments-approver", "payments-owner")]
            assert sorted(at_once(*approvals)) == [200, 409]

            rivals = [
                editor.apply(
                    documents.mapping(f"{side}-{turn}", to=["prod"], target={"name": f"one-{turn}"})
                )
                for side in ("left", "right")
            ]
            assert sorted(at_once(*(approval("payments-approver", c) for c in rivals))) == [
                200,
                409,
            ]

        actions = [event["action"] for event in read_chain(admin)]
        assert actions.count("mapping.create") == admin.get("deliveries/")["count"] == 8
