"""Two clusters of varied unmanaged objects, from registration to adopted."""

import json
import uuid

import pytest
from asgiref.sync import async_to_sync

from portal.changes import proposing
from portal.changes.models import Change
from portal.documents.generators import API_VERSION
from portal.fleet.models import Cluster, Installation
from portal.fleet.namespaces import NAMESPACES_JOB
from portal.inventory import bulk
from portal.inventory.drafting import draft_estate
from portal.inventory.models import UnmanagedSecret
from portal.inventory.wakeups import ADOPTION_JOB, SURVEY_JOB, request_survey
from portal.mappings.models import Delivery, Mapping
from portal.processes import wait_until
from syncapp.reconcile import leases
from syncapp.reconcile.passes import run_pass
from syncapp.sandbox.api import resource_path
from tests.support import documents
from tests.support.jobs import run_due_jobs

TEAMS = {"shop": "payments", "checkout": "payments", "crawler": "search"}
OWN_STORE = {"kind": "SecretStore", "name": "team"}
DOTENV = "{{- range $name, $v := . }}\n{{ $name }}={{ $v }}\n{{- end }}"
PULL = '{{ dict "auths" (dict "r.example" (dict "password" .password)) | toJson }}'
ALERT = "url: {{ .password }}\ntitle: '{{ `{{ .CommonLabels.alertname }}` }}'"


def key(name, secret_key="password", **entry):
    reference = {"key": f"estate/{name}", "property": "password"}
    return {"secretKey": secret_key, "remoteRef": reference, **entry}


def templated(name, data, **template):
    return {"data": [key(name)], "target": {"template": {"data": data, **template}}}


def objects(cluster_name):
    generator = {"apiVersion": API_VERSION, "kind": "Password", "name": "own"}
    return {
        ("shop", "db"): {"data": [key("shop-db")]},
        ("shop", "regional"): {"data": [key(f"shop-{cluster_name}")]},
        ("shop", "dotenv"): {
            "dataFrom": [{"extract": {"key": "secret/data/estate/shop-env"}}],
            "target": {"template": {"data": {"app.env": DOTENV}}},
        },
        ("shop", "pull"): templated(
            "registry", {".dockerconfigjson": PULL}, type="kubernetes.io/dockerconfigjson"
        ),
        ("checkout", "db"): {"data": [key("checkout-db")], "refreshPolicy": "CreatedOnce"},
        ("checkout", "alerts"): templated("hook", {"alertmanager.yaml": ALERT}),
        ("checkout", "generated"): {
            "dataFrom": [{"sourceRef": {"generatorRef": generator}}],
            "refreshInterval": "0",
            "target": {"creationPolicy": "Orphan", "immutable": True},
        },
        ("crawler", "pull"): templated(
            "registry", {"value": "{{ .password }}"}, type="a.example/b"
        ),
        ("crawler", "both"): {
            "data": [key("index"), key("proxy", "proxy", sourceRef={"storeRef": OWN_STORE})]
        },
    }


def fill(cluster, vault):
    api = cluster.api
    for namespace, team in TEAMS.items():
        metadata = {"name": namespace, "labels": {"team": team}}
        api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    cluster.create_vault_store("company")
    cluster.create_vault_store("team", namespace="crawler")
    metadata = {"name": "own", "namespace": "checkout"}
    api.create({"apiVersion": API_VERSION, "kind": "Password", "metadata": metadata, "spec": {}})
    for (namespace, name), spec in objects(cluster.name).items():
        for entry in (*spec.get("data", ()), *spec.get("dataFrom", ())):
            if reference := entry.get("remoteRef") or entry.get("extract"):
                short = reference["key"].removeprefix("secret/data/")
                vault.put(short, {"password": f"of {short}", "user": "app"})
        described = {"annotations": {"kubernetes.io/description": f"For {name}."}}
        api.create(
            {
                "apiVersion": cluster.eso_api_version,
                "kind": "ExternalSecret",
                "metadata": {"name": name, "namespace": namespace} | described,
                "spec": {"secretStoreRef": {"kind": "ClusterSecretStore", "name": "company"}}
                | spec,
            }
        )


@pytest.fixture
def clusters(sandbox):
    added = [sandbox.add_cluster(name, garbage_collector=False) for name in ("east", "west")]
    for cluster in added:
        fill(cluster, sandbox.vault)
    yield added
    for cluster in added:
        sandbox.remove_cluster(cluster.name)


def secrets_in(clusters):
    def of(cluster, namespace, name):
        secret = cluster.secret(namespace, name)
        return secret and (secret["metadata"]["uid"], secret["type"], secret["data"])

    return {(c.name, *place): of(c, *place) for c in clusters for place in objects(c.name)}


def pass_everywhere():
    for cluster in Cluster.objects.all():
        async_to_sync(run_pass)(leases.claim(cluster.id))
    return set(Delivery.objects.values_list("state", flat=True)) == {"synced"}


def test_an_estate_is_adopted_with_no_document_written_by_hand(empty_portal, clusters):
    portal, admin = empty_portal, empty_portal.actor("admin")
    Installation.objects.update(id=uuid.uuid4())
    wait_until(lambda: all(secrets_in(clusters).values()), "every Secret")
    before = secrets_in(clusters)
    registered = (documents.cluster(c.name, "prod", live=c) for c in clusters)
    portal.apply("admin", documents.environment("prod", approvals=1), *registered)
    for cluster in Cluster.objects.all():
        request_survey(cluster.id)
    run_due_jobs(SURVEY_JOB)
    run_due_jobs(NAMESPACES_JOB)

    draft = draft_estate(admin, "team")
    assert [(d["kind"], d["metadata"]["name"]) for d in draft.documents] == [
        *(("Backend", name) for name in ("company", "team")),
        *(("Tenant", name) for name in ("payments", "search")),
    ]
    assert [(s.key, s.tenants) for s in draft.shared_keys] == [
        ("estate/registry", ["payments", "search"])
    ]
    for tenant in draft.documents[2:]:  # The one thing that an inventory cannot know.
        user = f"{tenant['metadata']['name']}-approver"
        tenant["spec"]["members"] = [{"user": user, "role": "approver"}]
    assert proposing.apply(admin, json.dumps(draft.documents)).state == "committed"
    assert draft_estate(admin, "team").documents == []

    started = bulk.request_bulk_adoption(admin, dry_run=True)
    run_due_jobs(ADOPTION_JOB)
    progress = bulk.progress_of(admin, started.id)
    assert (progress.state, progress.taken, progress.reasons) == ("planned", len(before), [])
    bulk.confirm_bulk_adoption(admin, started.id, reason="Onboarding")
    run_due_jobs(ADOPTION_JOB)
    assert not Mapping.objects.exists()
    for change in Change.objects.filter(state="pending"):
        portal.approve(f"{change.tenant.name}-approver", change)
    wait_until(pass_everywhere, "every delivery to sync")

    assert Delivery.objects.count() == len(before)
    assert not UnmanagedSecret.objects.present().exists()
    assert secrets_in(clusters) == before
    destinations = {
        mapping.name: [(d.namespace, d.cluster) for d in mapping.parsed.spec.destinations]
        for mapping in Mapping.objects.filter(tenant__name="payments", name__regex="^(db|regional)")
    }
    assert destinations == {
        "db": [("checkout", None)],
        "db-shop": [("shop", None)],
        "regional": [("shop", "east")],
        "regional-west": [("shop", "west")],
    }
    assert clusters[0].api.get(resource_path(API_VERSION, "Password", "checkout", "own"))
