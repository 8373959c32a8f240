"""A real worker, whose passes are an hour apart, so whatever it notices sooner came by a watch."""

import secrets

import pytest

from portal.operators.cluster_roles import Roles
from portal.processes import Children, wait_until
from tests.support import documents
from tests.support.processes import Installation
from tests.support.proxy import Proxy


class Site:
    def __init__(self, installation, children, proxy, cluster, vault):
        self.cluster, self.proxy, self.vault = cluster, proxy, vault
        self.namespace = f"payments-{secrets.token_hex(4)}"
        self.key = f"payments/dev/{self.namespace}"
        self.roles = Roles(name=self.namespace, namespaces=[self.namespace])
        cluster.grant(self.roles)
        proxy.portal_token = cluster.issue_token(self.roles)
        vault.put(self.key, {"password": "first"})
        self.admin, self.editor = installation.add_users(
            {"admin": ["platform-admin"], "editor": []}
        ).values()
        self._installation, self._children = installation, children
        installation.start_web(children)

    def start(self):
        self.admin.apply(
            documents.environment("dev"),
            documents.environment("prod"),
            documents.backend(),
            documents.tenant(members=[{"user": "editor", "role": "editor"}]),
            documents.cluster("dev-1", live=self.proxy, namespaces=[self.namespace]),
        )
        self.editor.apply(documents.mapping(namespace=self.namespace, key=self.key))
        self._installation.start_worker(self._children)
        self.shows("synced")

    def shows(self, state, cause=None):
        def is_shown():
            [delivery] = self.editor.deliveries()
            return (delivery["state"], delivery["cause"]) == (state, cause)

        wait_until(is_shown, f"the delivery to be {state}", 30)

    def status(self):
        return self.admin.get("clusters/dev-1/")["status"]

    def delete_and_see_restored(self):
        uid = self.cluster.external_secret(self.namespace, "db")["metadata"]["uid"]
        self.cluster.api.delete(self.cluster.external_secret_path(self.namespace, "db"))

        def is_back():
            found = self.cluster.external_secret(self.namespace, "db")
            return found and found["metadata"]["uid"] != uid

        wait_until(is_back, "the object to be restored", 30)


@pytest.fixture
def open_site(tmp_path, sandbox, live_cluster):
    with Proxy(live_cluster) as proxy, Children() as children:
        yield lambda interval: Site(
            Installation(tmp_path, PORTAL_SYNC_INTERVAL=interval),
            children,
            proxy,
            live_cluster,
            sandbox.vault,
        )


def test_drift_a_failure_and_an_unmanaged_object_are_noticed_without_a_list(open_site):
    site = open_site("3600")
    site.start()
    wait_until(lambda: site.status()["watched"], "the watch")
    path = site.cluster.external_secret_path(site.namespace, "db")

    site.delete_and_see_restored()
    site.shows("synced")
    site.proxy.requests.clear()
    site.cluster.api.patch(path, {"spec": {"refreshInterval": "5m"}})
    wait_until(lambda: "5m" not in str(site.cluster.api.get(path)["spec"]), "a repair", 30)
    site.vault.delete(site.key)
    site.cluster.api.patch(path, {"metadata": {"annotations": {"force-sync": "now"}}})
    site.shows("failed", "key-missing")
    assert not [r for r in site.proxy.requests if r.lists_objects and "labelS" not in r.path]

    theirs = site.cluster.api.get(path)
    theirs["metadata"] = {"name": "theirs", "namespace": site.namespace}
    theirs["spec"]["target"]["name"] = "theirs"
    site.cluster.api.create(theirs)
    wait_until(lambda: site.admin.get("inventory/external-secrets/")["count"], "the inventory", 30)


def test_a_role_without_watch_is_polled_and_posture_gives_the_fix(open_site):
    site = open_site("1")
    rbac = "/apis/rbac.authorization.k8s.io/v1"
    role = site.cluster.api.get(f"{rbac}/namespaces/{site.namespace}/roles/{site.namespace}")
    for rule in role["rules"]:
        rule["verbs"] = [verb for verb in rule["verbs"] if verb != "watch"]
    site.cluster.api.replace(role)
    site.start()
    wait_until(lambda: any(request.is_watch for request in site.proxy.requests), "a try")

    site.delete_and_see_restored()

    assert (site.status()["health"], site.status()["watched"]) == ("reachable", False)
    posture = wait_until(
        lambda: [
            check
            for check in site.admin.get("clusters/dev-1/posture/")["findings"]
            if "Without watch" in (check["detail"] or "")
        ],
        "the posture",
    )
    assert (posture[0]["level"], "Apply the roles" in posture[0]["fix"]) == ("warning", True)
    site.cluster.grant(site.roles)
    wait_until(lambda: site.status()["watched"], "the watch", 90)
