"""Patterns and shared namespaces, on a real API server."""

import json

import pytest

from portal.fleet.models import Cluster, Namespace, NamespaceList
from portal.fleet.namespaces import NAMESPACES_JOB, request_namespaces
from portal.mappings.models import Delivery, Exposure
from portal.processes import wait_until
from portal.stores.models import ManagedStore
from tests.stores.support import managed_vault
from tests.support import documents
from tests.support.jobs import run_due_jobs
from tests.support.namespaces import guest, states
from tests.support.proxy import answer


def look(*names):
    request_namespaces(Cluster.objects.get().id, *[names] * bool(names))
    run_due_jobs(NAMESPACES_JOB)


@pytest.fixture
def preview(site):
    """A namespace to which a pattern has delivered."""
    site.cluster.create_namespace(name := f"{site.namespace}-pr-1")
    site.commit(namespace=f"{site.namespace}-pr-*", target={"creationPolicy": "Orphan"})
    look()
    site.settle("synced")
    assert site.cluster.secret_values(name, "db") == {"password": "first"}
    return name


def test_a_deleted_namespace_ends_its_delivery_and_the_portal_writes_nothing(site, preview):
    path = f"/api/v1/namespaces/{preview}"
    site.cluster.api.delete(path)
    look(preview)
    assert (site.writes_in_passes(), site.state()) == ([], ("removing", ""))
    assert Exposure.objects.get().gone_at is None

    wait_until(lambda: site.cluster.api.get(path) is None, "the namespace to go")
    site.proxy.requests.clear()
    look(preview)

    assert sorted(r.path.rpartition("/")[2].rstrip("?") for r in site.proxy.requests) == [
        "kube-system",
        preview,
    ]
    assert (site.state(), Exposure.objects.get().fate) == (("removed", ""), "deleted")


def listing(*items, more=""):
    return 200, json.dumps({"items": items, "metadata": {"continue": more}}).encode(), {}


def test_a_failed_or_partial_list_ends_nothing(site, preview):
    def is_list(request):
        return request.path.startswith("/api/v1/namespaces?")

    def about(reply):
        return lambda r: listing() if is_list(r) else reply if preview in r.path else None

    faults = {
        "permission-denied": lambda r: is_list(r) and answer(403),
        "server-error": lambda r: (
            is_list(r) and (answer(500) if "continue=a" in r.path else listing(more="a"))
        ),
        "": lambda r: is_list(r) and listing(),
    }
    for error, fault in (
        *faults.items(),
        ("", about(answer(403))),
        ("server-error", about(answer(404))),
    ):
        site.proxy.fault = fault
        look()
        assert (NamespaceList.objects.get().error, states()) == (error, {preview: "synced"})
        assert Namespace.objects.filter(name=preview).exists()


def test_a_cluster_without_the_label_says_so_through_a_pass(bare_site):
    bare_site.commit(key=f"{bare_site.key}/${{labels.region}}")
    assert bare_site.writes_in_passes() == []
    assert (bare_site.state(), bare_site.delivery().detail) == (
        ("blocked", "label-missing"),
        "The cluster has no label region.",
    )
    bare_site.register(labels={"region": "eu"})
    bare_site.settle("applied")
    assert bare_site.object()["spec"]["data"][0]["remoteRef"]["key"].endswith("/eu")


def test_tenants_in_one_namespace_have_their_own_stores_and_a_region_its_own_address(bare_site):
    def grants(name):
        return [{"name": "vault", "prefixes": [f"{name}/"], "identity": {"role": name}}]

    site, backend = bare_site, managed_vault()
    us = {"server": "https://us.example", "mount": "secret"}
    backend["spec"]["overrides"] = [{"clusterLabels": {"region": "us"}, "vault": us}]
    site.register(labels={"region": "us"})
    site.portal.apply(
        "admin",
        backend,
        documents.tenant(backends=grants("payments")),
        guest(backends=grants("platform")),
    )
    site.commit()
    site.portal.apply(
        "search-editor", documents.mapping("pull", "platform", namespace=site.namespace)
    )
    site.pass_until(lambda: set(Delivery.objects.values_list("state", flat=True)) == {"applied"})

    def stores():
        found = site.cluster.api.items(site.path().replace("externalsecrets/db", "secretstores"))
        vaults = {store["metadata"]["name"]: store["spec"]["provider"]["vault"] for store in found}
        return {name: (v["server"], v["auth"]["kubernetes"]["role"]) for name, v in vaults.items()}

    assert stores() == {
        "secret-portal-vault": (us["server"], "payments"),
        "secret-portal-vault.platform": (us["server"], "platform"),
    }
    site.portal.commit_removal(secret="remove")
    site.run_pass()
    site.edit({"metadata": {"finalizers": None}})  # No garbage collector runs here.
    site.pass_until(lambda: ManagedStore.objects.count() == 1)
    assert list(stores()) == ["secret-portal-vault.platform"]
