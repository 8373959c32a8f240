"""What a check finds on a real API server."""

import json
import secrets
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.fleet.models import Cluster
from portal.jobs.models import Job
from portal.mappings.models import Delivery
from portal.operators.instances import Instance
from portal.posture.models import Posture
from portal.processes import wait_until
from syncapp.posture.metrics import encryption_in
from syncapp.sandbox.api import path_of
from tests.clusters.support import check, define, encoded, findings
from tests.support import documents
from tests.support.jobs import run_due_jobs

RBAC = "rbac.authorization.k8s.io"


def summaries(found):
    return {name: finding.summary for name, finding in found.items()}


def deploy(cluster, namespace, name, image, *args, chart="external-secrets", available=1):
    labels = {"app.kubernetes.io/name": chart, "app.kubernetes.io/version": "v2.9.0"}
    env = [{"name": "PASSWORD", "value": "planted-marker"}]
    container = {"name": chart, "image": image, "args": list(args), "env": env}
    deployment = cluster.api.create(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "namespace": namespace, "labels": labels},
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
            },
        }
    )
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), available)
    cluster.api.patch(f"{path_of(deployment)}/status", {"status": counts})


def write_a_secret(cluster):
    metadata = {"generateName": "any-", "namespace": "default"}
    return cluster.api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})


def test_the_generated_roles_are_neither_short_nor_in_excess(site):
    site.register()
    assert Job.objects.filter(kind="posture", subject=Cluster.objects.get().id).exists()
    assert {f.level for f in findings(site.portal).values()} == {"unknown"}
    run_due_jobs("posture")
    found = summaries(findings(site.portal))
    assert found.pop("kubernetes") == site.cluster.api.get("/version")["gitVersion"]
    expected = {
        "connection": "reachable",
        "missing-permissions": "none",
        "excess-permissions": "none found",
        "eso-api": "v1",
        "operators": "unknown",
        "legacy-operator": "absent",
        "openshift": "no",
        "admission": "absent",
    }
    assert expected.items() <= found.items()
    assert Job.objects.get(kind="posture").due_at > timezone.now() + timedelta(minutes=29)


def test_roles_for_listed_namespaces_deliver_there_and_reach_no_further(site):
    token = site.token_under(namespaces=[site.namespace], posture=False)
    site.register({"token": token}, namespaces=[site.namespace])
    assert site.deliver() == ("applied", "")
    found = summaries(check(site.portal))
    assert (found["missing-permissions"], found["excess-permissions"]) == ("none", "none found")
    assert {found[name] for name in ("operators", "encryption", "admission")} == {"unknown"}

    site.register({"token": token}, namespaces=[site.namespace, "default"])
    missing = check(site.portal)["missing-permissions"]
    assert missing.level == "problem"
    assert "create externalsecrets in default;" in missing.detail

    site.portal.commit_removal()
    site.run_pass()
    site.run_pass()
    assert site.object() is None or site.object()["metadata"]["deletionTimestamp"]


def test_a_right_to_read_secrets_is_found_even_in_one_namespace(site):
    site.register()
    site.commit()
    metadata = {"name": "reader", "namespace": site.namespace}
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
    base = {"apiVersion": f"{RBAC}/v1", "metadata": metadata}
    site.cluster.api.create(base | {"kind": "Role", "rules": [rule]})
    site.cluster.api.create(
        base
        | {
            "kind": "RoleBinding",
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "reader"},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "system:serviceaccounts"}],
        }
    )
    wait_until(lambda: check(site.portal)["excess-permissions"].level == "problem", "the binding")
    assert f"get secrets in {site.namespace}." in findings(site.portal)["excess-permissions"].detail

    site.register({"token": site.cluster.admin_token})
    assert "list secrets in the whole cluster" in check(site.portal)["excess-permissions"].detail


def test_operators_are_found_with_their_versions_and_advisories(site):
    home, cluster = f"operators-{secrets.token_hex(4)}", site.cluster
    site.register(
        {"token": site.token_under(operator_namespaces=[home])}, operatorNamespaces=[home]
    )
    deploy(cluster, home, "main", f"registry.example:5000/eso@sha256:{'0' * 64}")
    deploy(cluster, home, "hook", "eso:v0.9.0", chart="external-secrets-webhook")
    deploy(cluster, home, "reloader", "reloader:v1.4.21", chart="reloader")
    found = summaries(check(site.portal))
    assert found["operators"] == "1 running"
    assert found["advisories"] == "no known advisory as of 2026-12-25"
    assert found["reloader"] == "running"

    flags = (
        "--controller-class=ibm",
        "--namespace",
        "pay",
        "--enable-cluster-store-reconciler=false",
    )
    deploy(cluster, home, "old", "eso:v2.3.0-ubi", *flags, available=0)
    found = check(site.portal)
    assert Posture.objects.get().facts.instances == [
        Instance(namespace=home, name="main", version="v2.9.0"),
        Instance(
            namespace=home,
            name="old",
            version="v2.3.0-ubi",
            controller_class="ibm",
            scope="pay",
            cluster_stores=False,
            running=False,
        ),
    ]
    assert found["operators"].summary == "1 down"
    assert found["advisories"].summary == "2 advisories"
    assert "CVE-2026-42876" in found["advisories"].detail
    assert "planted-marker" not in json.dumps(Posture.objects.get().seen)


def test_an_unreachable_cluster_is_not_shown_as_well(site):
    site.register()
    check(site.portal)
    site.cluster.stop_api_server()
    try:
        found = check(site.portal)
    finally:
        site.cluster.start_api_server()
    assert "refused or dropped" in found["connection"].fix
    assert (found["eso-api"].level, found["eso-api"].detail) == ("unknown", "When last seen: v1.")
    assert found["admission"].level == "warning"

    site.register({"server": "https://127.0.0.1:1"})
    assert not Posture.objects.exists()


@pytest.fixture
def fresh(open_site, sandbox):
    """No Secret has ever been written here."""
    yield open_site(sandbox.add_cluster("fresh", operator=False, garbage_collector=False))
    sandbox.remove_cluster("fresh")


def restart_with_providers(cluster, *providers):
    path = cluster.directory / "encryption.json"
    resources = [{"resources": ["secrets"], "providers": providers}]
    kind = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration"}
    path.write_text(json.dumps(kind | {"resources": resources}))
    cluster.restart_api_server(f"--encryption-provider-config={path}")


def test_required_encryption_is_detected_off_and_on(fresh):
    site, cluster = fresh, fresh.cluster
    site.register()
    assert check(site.portal)["encryption"].level == "unknown"
    assert site.deliver("before") == ("applied", "")

    required = documents.environment("dev")
    required["spec"]["requireEncryption"] = True
    assert [w["code"] for w in site.portal.apply("admin", required).warnings] == ["unencrypted"]
    assert site.deliver("unproven") == ("blocked", "unencrypted")
    site.register(encryptionAttestation="The provider encrypts etcd.")
    assert site.deliver("attested") == ("applied", "")

    write_a_secret(cluster)
    finding = check(site.portal)["encryption"]
    assert (finding.level, finding.summary) == ("problem", "off")
    assert len(site.portal.events(action="cluster.encryption-lost")) == 1
    assert "unencrypted" in [warning["code"] for warning in site.commit().warnings]
    site.run_pass()
    assert site.object() is None
    assert site.object("before")

    aes = {"aescbc": {"keys": [{"name": "first", "secret": encoded(secrets.token_hex(16))}]}}
    restart_with_providers(cluster, aes, {"identity": {}})
    site.register()
    assert check(site.portal)["encryption"].summary == "unknown"
    write_a_secret(cluster)
    assert check(site.portal)["encryption"].detail == "The server uses aescbc, by its metrics."
    site.run_pass()
    assert Delivery.objects.get(mapping__name="db").state == "applied"

    restart_with_providers(cluster, {"identity": {}}, aes)
    write_a_secret(cluster)
    assert check(site.portal)["encryption"].summary == "off"


def test_metrics_that_name_no_resource_settle_nothing():
    metrics = (
        'apiserver_storage_objects{resource="secrets"} 7\n'
        "apiserver_storage_transformation_operations_total"
        '{transformation_type="to_storage",transformer_prefix="k8s:enc:kms:v2:"} 3\n'
    )
    assert encryption_in(metrics) is None
    assert encryption_in(metrics.splitlines()[0]).enabled is False
    assert encryption_in("apiserver_request_total{ <html>") is None


def test_openshift_and_the_legacy_operator_are_told_by_their_apis(fresh):
    fresh.register()
    define(fresh.cluster, "kubernetes-client.io", "ExternalSecret", "Namespaced")
    define(fresh.cluster, "config.openshift.io", "APIServer", "Cluster")
    kind = {"apiVersion": "config.openshift.io/v1", "kind": "APIServer"}
    config = fresh.cluster.api.create(kind | {"metadata": {"name": "cluster"}, "spec": {}})
    wait_until(lambda: check(fresh.portal)["openshift"].summary == "yes", "discovery")
    found = summaries(findings(fresh.portal))
    assert (found["legacy-operator"], found["encryption"]) == ("left over", "off")

    fresh.cluster.api.patch(path_of(config), {"spec": {"encryption": {"type": "aesgcm"}}})
    assert "aesgcm, by OpenShift's" in check(fresh.portal)["encryption"].detail
