"""A user's own cluster, played by a sandbox cluster from which the sandbox's set-up is removed."""

import pytest

from portal.processes import free_port, wait_until
from syncapp.sandbox import SandboxError, crds, kubeconfig
from syncapp.sandbox.api import path_of
from syncapp.sandbox.standin.target import MANAGED_LABEL
from tests.sandbox.objects import external_secret, outcome, warnings

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.fixture(scope="module")
def own_cluster(sandbox):
    yield sandbox.add_cluster("own", operator=False, garbage_collector=False)
    sandbox.remove_cluster("own")


@pytest.fixture
def attach(sandbox, own_cluster):
    """Empties the cluster of ESO's kinds, and gives a function that attaches it."""
    own_cluster.api.delete(DEFINITIONS)
    wait_until(lambda: not own_cluster.api.items(DEFINITIONS), "the CRDs to go")

    def attach():
        if "attached" in sandbox.clusters:
            sandbox.remove_cluster("attached")
        return sandbox.attach_cluster("attached", own_cluster.kubeconfig)

    yield attach
    if "attached" in sandbox.clusters:
        sandbox.remove_cluster("attached")


def test_a_cluster_without_eso_gets_the_stand_in_again_on_a_second_run(sandbox, attach):
    attach().create_vault_store()
    cluster = attach()
    assert not cluster.has_own_eso
    cluster.create_vault_store()
    cluster.create_namespace("guest")
    sandbox.vault.put("guest", {"password": "first"})
    assert outcome(cluster, external_secret(cluster, "guest")) == "secret synced"
    assert "finalizers" not in cluster.external_secret("guest", "app")["metadata"]

    sandbox.vault.put("guest", {"password": "second"})
    path = cluster.external_secret_path("guest", "app")
    cluster.api.patch(path, {"metadata": {"annotations": {"force-sync": "1"}}})
    wait_until(lambda: cluster.secret_values("guest", "app") == {"password": "second"}, "a sync")

    # Such a label is left on the Secrets of an ESO that has since been uninstalled.
    metadata = {"name": "mine", "namespace": "guest", "labels": {MANAGED_LABEL: "true"}}
    mine = cluster.api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    message = outcome(cluster, external_secret(cluster, "guest", "mine"))
    assert message == "failed to take ownership of target secret"
    assert "stand-in" in warnings(cluster, "guest")
    assert cluster.secret("guest", "mine") == mine


def test_a_cluster_with_eso_keeps_its_crds_and_stores(own_cluster, attach):
    api = own_cluster.api
    for definition in crds.load("0.16.2"):
        api.create(definition)
    stores = "/apis/external-secrets.io/v1/clustersecretstores"
    wait_until(lambda: api.answers(stores) and api.answers("/apis/external-secrets.io"), "CRDs")
    store = api.create(
        {
            "apiVersion": "external-secrets.io/v1",
            "kind": "ClusterSecretStore",
            "metadata": {"name": "theirs"},
            "spec": {"provider": {"fake": {"data": []}}},
        }
    )

    cluster = attach()
    assert cluster.has_own_eso
    assert cluster.eso_api_version == "external-secrets.io/v1"
    for refused in (cluster.install_crds, lambda: cluster.create_vault_store("theirs")):
        with pytest.raises(SandboxError, match="will not overwrite"):
            refused()
    with pytest.raises(SandboxError, match="has its own ESO"):
        cluster.start_operator()
    assert api.get(path_of(store)) == store
    assert {definition["metadata"]["generation"] for definition in api.items(DEFINITIONS)} == {1}


def test_an_unusable_kubeconfig_is_explained(sandbox, own_cluster, tmp_path):
    def refusal(path):
        with pytest.raises(SandboxError) as raised:
            sandbox.attach_cluster("unusable", path)
        assert "unusable" not in sandbox.clusters
        return str(raised.value)

    def written(cluster, user=own_cluster.context.user):
        return kubeconfig.write(tmp_path / "config", {"own": kubeconfig.Context(cluster, user)})

    good = own_cluster.context.cluster
    (tmp_path / "broken").write_text("token: [a-credential")
    assert "a-credential" not in refusal(tmp_path / "broken")
    assert "Cannot read" in refusal(tmp_path / "absent")
    assert "no certificate authority" in refusal(written({"server": own_cluster.server}))
    assert "Unauthorized" in refusal(written(good, {"token": "wrong"}))
    closed = good | {"server": f"https://127.0.0.1:{free_port()}"}
    assert "did not answer" in refusal(written(closed))
