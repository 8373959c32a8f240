import socket
import ssl
import stat
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from portal.processes import wait_until
from syncapp.sandbox import AdminApi, ApiError, Sandbox, SandboxError, kubeconfig
from syncapp.sandbox.api import ApiUnreachable, path_of
from syncapp.sandbox.operators import eso_binary
from tests.sandbox.objects import external_secret, outcome


def test_the_certificate_passes_strict_verification(live_cluster):
    context = ssl.create_default_context(cadata=live_cluster.ca_pem)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    address = ("127.0.0.1", urlsplit(live_cluster.server).port)
    with context.wrap_socket(socket.create_connection(address), server_hostname=address[0]) as tls:
        assert ("IP Address", "127.0.0.1") in tls.getpeercert()["subjectAltName"]


def test_the_portal_may_do_exactly_what_it_needs(live_cluster, namespace):
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectRulesReview",
        "metadata": {},
        "spec": {"namespace": namespace},
    }
    login = (live_cluster.server, live_cluster.ca_pem, live_cluster.portal_token)
    with closing(AdminApi.with_token(*login)) as portal:
        rules = portal.create(review)["status"]["resourceRules"]
        with pytest.raises(ApiError, match="403"):
            portal.get(f"/api/v1/namespaces/{namespace}/secrets")
    granted = {
        (resource, *rule.get("resourceNames", [])): set(rule["verbs"])
        for rule in rules
        for resource in rule["resources"]
        if not resource.startswith("selfsubject")  # Kubernetes grants these to everyone.
    }
    assert granted == {
        ("externalsecrets",): {"get", "list", "watch", "create", "patch", "delete"},
        ("secretstores",): {"get", "list", "watch", "create", "patch", "delete"},
        ("apiservers", "cluster"): {"get"},
        ("validatingadmissionpolicies", "secret-portal"): {"get"},
        ("validatingadmissionpolicybindings", "secret-portal"): {"get"},
        ("clustersecretstores",): {"list", "watch"},
        ("events",): {"list"},
        ("namespaces",): {"get", "list", "watch"},
        **{
            (generators,): {"get", "list", "watch", "create", "patch", "delete"}
            for generators in ("passwords", "uuids", "sshkeys", "ecrauthorizationtokens")
        },
    }


def test_the_kubeconfig_is_private_and_works(sandbox, live_cluster, tmp_path):
    path = tmp_path / "kubeconfig"
    path.touch(mode=0o644)
    sandbox.write_kubeconfig(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with closing(kubeconfig.connect(kubeconfig.read_current_context(path)).api) as api:
        assert api.answers("/api/v1/secrets")


def test_mistakes_are_refused_before_anything_starts(sandbox, live_cluster):
    with pytest.raises(SandboxError, match="already has a cluster named live"):
        sandbox.add_cluster("live")
    with pytest.raises(SandboxError, match="no cluster name"):
        sandbox.add_cluster("../elsewhere")
    with pytest.raises(SandboxError, match=r"no CRDs for ESO 0\.1\.0"):
        sandbox.add_cluster("old", eso_release="0.1.0")
    with pytest.raises(SandboxError, match="Another sandbox"), Sandbox(sandbox.directory):
        pass


def test_the_sandbox_does_not_import_django():
    program = "import sys, syncapp.sandbox.standin.__main__; print('django' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


@pytest.mark.skipif(bool(eso_binary()), reason="one ESO binary cannot serve every release's CRDs")
def test_a_cluster_keeps_its_objects_through_upgrades_and_an_outage(sandbox, request):
    cluster = sandbox.add_cluster("ageing", eso_release="0.9.20")
    request.addfinalizer(lambda: sandbox.remove_cluster("ageing"))
    cluster.create_vault_store()
    cluster.create_namespace("ageing")
    sandbox.vault.put("ageing", {"password": "first"})

    assert cluster.eso_api_version == "external-secrets.io/v1beta1"
    with pytest.raises(ApiError, match="refreshPolicy"):
        cluster.api.apply(external_secret(cluster, "ageing", refreshPolicy="OnChange"))
    assert outcome(cluster, external_secret(cluster, "ageing", "old")) == "secret synced"
    spec = cluster.external_secret("ageing", "old")["spec"]
    assert spec["refreshInterval"] == "1h"
    assert spec["dataFrom"][0]["extract"]["decodingStrategy"] == "None"

    cluster.stop_operator()
    cluster.install_crds("0.16.2")
    assert served_versions(cluster) == {"v1", "v1beta1"}
    cluster.install_crds("2.9.0")
    assert served_versions(cluster) == {"v1"}
    assert cluster.external_secret("ageing", "old")["apiVersion"] == "external-secrets.io/v1"

    new = cluster.api.create(external_secret(cluster, "ageing", "new", refreshPolicy="OnChange"))
    assert new["spec"]["refreshInterval"] == "1h0m0s"
    assert new["spec"]["dataFrom"] == [{"extract": {"key": "ageing"}}]
    cluster.start_operator()
    wait_until(lambda: cluster.secret("ageing", "new"), "the restarted operator's Secret")

    cluster.stop_api_server()
    with pytest.raises(ApiUnreachable):
        cluster.secret("ageing", "new")
    cluster.start_api_server()
    with closing(AdminApi.with_token(cluster.server, cluster.ca_pem, cluster.portal_token)) as api:
        assert api.delete(path_of(new))["metadata"]["uid"] == new["metadata"]["uid"]
    wait_until(lambda: cluster.secret("ageing", "new") is None, "the operator and the collector")
    assert cluster.first_exited() is None


def served_versions(cluster):
    return {v["version"] for v in cluster.api.get("/apis/external-secrets.io")["versions"]}
