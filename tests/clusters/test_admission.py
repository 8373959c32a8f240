"""The generated admission policy, on a real API server with a garbage collector."""

import json
from contextlib import closing

import pytest
import urllib3

from portal.inventory.releasing import release
from portal.mappings.models import Delivery
from portal.posture.queries import admission_policy_for
from portal.processes import wait_until
from portal.refusals import Conflict
from syncapp.sandbox.api import AdminApi, ApiError, path_of, trusting
from tests.clusters.support import check, define
from tests.inventory.live import adopt
from tests.operators.support import profile
from tests.support import documents

RBAC = "rbac.authorization.k8s.io"
ODD_NAME = 'Zoë "the admin" \\'
OPERATOR = ("system:serviceaccount:external-secrets:eso", "system:serviceaccounts:external-secrets")


@pytest.fixture(scope="module")
def guarded(sandbox):
    """Everybody who signs in may do anything here, so only the policy can say no."""
    cluster = sandbox.add_cluster("guarded", operator=False)
    cluster.api.create(
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": "everybody"},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "system:authenticated"}],
        }
    )
    yield cluster
    sandbox.remove_cluster("guarded")


@pytest.fixture
def site(open_site, guarded):
    return open_site(guarded)


def send(site, who, method, path, body):
    """Act as a user, or as a user and a group, by the sandbox admin's impersonation."""
    user, *groups = [who] if isinstance(who, str) else who
    headers = {
        "Authorization": f"Bearer {site.cluster.admin_token}",
        "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        "Impersonate-User": user.encode(),
        "Impersonate-Group": groups[0] if groups else "system:authenticated",
    }
    with urllib3.PoolManager(ssl_context=trusting(site.cluster.ca_pem), retries=False) as pool:
        return pool.request(method, site.cluster.server + path, json.dumps(body), headers=headers)


def create(site, who, namespace=None, metadata=None):
    body = {
        "apiVersion": site.cluster.eso_api_version,
        "kind": "ExternalSecret",
        "metadata": metadata or {"generateName": "side-"},
        "spec": {
            "secretStoreRef": {"kind": "ClusterSecretStore", "name": "vault"},
            "dataFrom": [{"extract": {"key": "payments/dev/db"}}],
        },
    }
    return send(
        site, who, "POST", site.cluster.external_secret_path(namespace or site.namespace), body
    )


def install(site, profiles=(), **policy):
    site.register(admissionPolicy=policy, operatorProfiles=list(profiles))
    check(site.portal)
    for obj in admission_policy_for(site.portal.actor("admin"), "dev-1"):
        site.cluster.api.apply(obj)


def test_the_policy_waits_until_the_portals_user_is_known(site):
    site.register()
    with pytest.raises(Conflict, match="Check its posture first"):
        admission_policy_for(site.portal.actor("admin"), "dev-1")


def test_a_policy_for_no_tenant_namespace_is_valid_and_stops_nobody(site):
    site.register(namespaces=["default"], admissionPolicy={"mode": "deny"})
    check(site.portal)
    for obj in admission_policy_for(site.portal.actor("admin"), "dev-1"):
        site.cluster.api.apply(obj)
    assert check(site.portal)["admission"].summary == "denies"
    assert create(site, "mallory", "default").status == 201


def test_warn_mode_only_warns(site):
    install(site)
    wait_until(lambda: "Secret Portal" in create(site, "mallory").headers.get("Warning", ""), "it")
    assert create(site, "mallory").status == 201
    assert check(site.portal)["admission"].summary == "warns"


def test_deny_mode_stops_a_namespace_admin_and_lets_the_portal_through(site):
    install(site, mode="deny", users=[ODD_NAME], groups=["platform"])
    wait_until(lambda: create(site, "mallory").status == 403, "the policy to take effect")
    wait_until(lambda: create(site, ODD_NAME).status == 201, "its names to take effect")
    assert b"Propose the change there" in create(site, "mallory").data
    assert create(site, ("bob", "platform")).status == 201
    assert create(site, OPERATOR).status == 403
    assert create(site, "mallory", "default").status == 201
    assert check(site.portal)["admission"].summary == "denies"

    assert site.deliver() == ("applied", "")
    site.commit(refreshInterval="2h")
    site.run_pass()
    assert site.object()["spec"]["refreshInterval"].startswith("2h")

    path, respelt = path_of(site.object()), {"spec": {"refreshInterval": "120m"}}
    assert send(site, "mallory", "PATCH", path, respelt).status == 403
    assert send(site, "mallory", "PATCH", path, {"spec": None}).status == 403
    assert send(site, OPERATOR, "PATCH", path, respelt).status == 200
    status = {"status": {"syncedResourceVersion": "1"}}
    assert send(site, "any-controller", "PATCH", f"{path}/status", status).status == 200
    for finalizers in (["example.com/hold"], None):
        change = {"metadata": {"finalizers": finalizers}}
        assert send(site, "any-controller", "PATCH", path, change).status == 200

    store = {
        "apiVersion": site.cluster.eso_api_version,
        "kind": "SecretStore",
        "metadata": {"name": "own", "namespace": site.namespace},
        "spec": {"provider": {"vault": {"server": "https://vault.example"}}},
    }
    with pytest.raises(ApiError, match="Propose the change there"):
        site.cluster.api.create(store)
    login = (site.cluster.server, site.cluster.ca_pem, site.cluster.portal_token)
    with closing(AdminApi.with_token(*login)) as portal:
        portal.create(store)

    # The collector has to take the finalizer `orphan` off.
    site.cluster.api.delete(path, propagation="Orphan")
    wait_until(lambda: site.object() is None, "the garbage collector")
    site.cluster.api.delete(f"/api/v1/namespaces/{site.namespace}")
    wait_until(lambda: not site.cluster.api.get(f"/api/v1/namespaces/{site.namespace}"), "deletion")


def deny_all_but(site, user, profiles=()):
    install(site, profiles, mode="deny", users=[user])
    wait_until(
        lambda: (create(site, "mallory").status, create(site, user).status) == (403, 201),
        "the policy to take effect",
    )


def test_the_portal_adopts_and_releases_in_deny_mode(site):
    deny_all_but(site, "carol")
    planted = create(site, "carol", metadata={"name": "db"}).json()

    assert adopt(site, "db").change.state == "committed"
    site.run_pass()
    assert site.object()["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "secret-portal"
    release(site.portal.actor("payments-editor"), "payments", ["db"])
    wait_until(lambda: site.run_pass() or not Delivery.objects.open(), "the release")
    assert "labels" not in site.object()["metadata"]
    assert site.object()["metadata"]["uid"] == planted["metadata"]["uid"]


def test_in_a_tenants_namespace_only_the_profiles_account_is_the_operator(site):
    by_name = [{"environment": "dev", "names": [site.namespace]}]
    home = profile(namespace=site.namespace, serviceAccountName="eso")
    site.portal.apply("admin", home, documents.tenant(namespaces=by_name))
    deny_all_but(site, "dave", ["main"])
    path, respelt = path_of(create(site, "dave").json()), {"spec": {"refreshInterval": "120m"}}
    for account, status in (("default", 403), ("eso", 200)):
        user = f"system:serviceaccount:{site.namespace}:{account}"
        who = (user, f"system:serviceaccounts:{site.namespace}")
        assert send(site, who, "PATCH", path, respelt).status == status


def test_the_operator_may_record_what_a_generator_made(site):
    group = "generators.external-secrets.io"
    define(site.cluster, group, "GeneratorState", "Namespaced")
    deny_all_but(site, "erin")
    path = f"/apis/{group}/v1/namespaces/{site.namespace}/generatorstates"
    state = {"apiVersion": f"{group}/v1", "kind": "GeneratorState", "metadata": {"name": "a"}}
    wait_until(lambda: send(site, "mallory", "POST", path, state).status == 403, "the new kind")
    assert send(site, OPERATOR, "POST", path, state).status == 201


def test_the_policy_follows_the_grants_and_spares_system_namespaces(site):
    install(site, mode="deny")
    grant = {"environment": "dev", "names": ["default", "k*"]}
    site.portal.apply("admin", documents.tenant("search", namespaces=[grant]))
    assert check(site.portal)["admission"].summary == "outdated"

    install(site, mode="deny")
    site.cluster.create_namespace("kiosk")
    wait_until(lambda: create(site, "mallory", "kiosk").status == 403, "the new policy")
    assert create(site, "mallory", "default").status == 403
    assert create(site, "mallory", "kube-public").status == 201

    binding = admission_policy_for(site.portal.actor("admin"), "dev-1")[1]
    narrowed = {"matchResources": {"objectSelector": {"matchLabels": {"only": "these"}}}}
    site.cluster.api.patch(path_of(binding), {"spec": narrowed})
    assert check(site.portal)["admission"].summary == "outdated"
    site.cluster.api.delete(path_of(binding))
