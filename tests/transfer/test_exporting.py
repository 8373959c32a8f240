import json

import pytest

from portal.documents.loading import load
from portal.mappings.models import Delivery
from tests.api.client import Caller, problem
from tests.support import documents
from tests.support.documents import mapping
from tests.web.pages import client_of

EU_ONLY = [{"environment": "prod", "namespace": "payments", "clusterLabels": {"region": "eu"}}]


@pytest.fixture(autouse=True)
def _mappings(portal):
    template = {"data": {"url": "a\n{{ .password }}\n", "no": "no"}}
    portal.commit(
        mapping(to=["dev", "prod"], target={"immutable": True, "template": template}),
        mapping("eu", destinations=EU_ONLY, key="payments/prod/${cluster}"),
    )
    portal.commit(mapping("index", "search", to=["prod"]))


def names(export):
    return [document["metadata"]["name"] for document in export["documents"]]


@pytest.mark.parametrize(("name", "part"), [("admin", "-platform"), ("payments-editor", "")])
def test_a_download_applies_back_as_unchanged(portal, name, part):
    response = client_of(portal, name).get("/export/documents/", {"part": part})
    assert response["Content-Disposition"].startswith("attachment")
    assert b"token-of" not in response.content
    assert Caller(name).post("apply/", response.content)["state"] == "unchanged"
    (event,) = portal.events(action="export.documents")
    assert event["detail"]["documents"] == len(load(response.content)) > 1


def test_a_tenant_exports_only_its_own(editor, admin):
    assert names(editor.get("export/documents/")) == ["db", "eu"]
    assert names(editor.get("export/manifests/", cluster="prod-us-1")) == ["db"]
    assert {"vault", "db", "index"} <= set(names(admin.get("export/documents/")))
    problem(editor.request("GET", "export/documents/", platform="true"), 403)
    problem(editor.request("GET", "export/documents/", tenant="search"), 404)
    problem(editor.request("GET", "export/manifests/", cluster="dev-1", tenant="search"), 404)


def test_manifests_are_what_is_pushed_without_the_marks(portal, admin):
    export = admin.get("export/manifests/", cluster="prod-eu-1")
    pushed = Delivery.objects.filter(cluster__name="prod-eu-1").order_by("namespace", "name")
    assert [(d["metadata"], d["spec"]) for d in export["documents"]] == [
        ({"name": d.name, "namespace": d.namespace}, d.spec) for d in pushed
    ]
    assert portal.events(action="export.manifests")[0]["detail"]["objects"] == 3


def test_a_cluster_that_is_not_registered_is_described(editor):
    query = {"cluster": "edge", "environment": "prod"}
    assert names(editor.get("export/manifests/", **query)) == ["db"]
    eu = editor.get("export/manifests/", **query, labels="region=eu", api_version="v1beta1")
    assert eu["documents"][1]["apiVersion"] == "external-secrets.io/v1beta1"
    assert eu["documents"][1]["spec"]["data"][0]["remoteRef"]["key"].endswith("/prod/edge")
    unknown = problem(editor.request("GET", "export/manifests/", cluster="edge"), 404)
    assert "give its environment" in unknown["message"]
    problem(editor.request("GET", "export/manifests/", **query, labels="region"), 400)


def test_a_withdrawn_grant_is_not_exported(portal, admin):
    portal.apply("admin", documents.tenant("search", backends=[{"name": "vault", "keys": ["x"]}]))
    export = admin.get("export/manifests/", cluster="prod-us-1")
    assert names(export) == ["db"]
    assert "Mapping search/index is left out" in export["notes"][0]


def test_managed_stores_come_first_and_only_for_staff(portal, admin, editor):
    identity = {"serviceAccount": "reader", "role": "payments"}
    grants = [
        {"name": "vault", "prefixes": ["payments/${environment}/"]},
        {"name": "own", "prefixes": ["payments/"], "identity": identity},
    ]
    backend = documents.backend("own", store={"managed": {}})
    backend["spec"]["vault"] = {"server": "https://own.example", "mount": "own"}
    portal.apply("admin", backend, documents.tenant(backends=grants))
    portal.commit(mapping("a", backend="own"), mapping("b", backend="own"))
    export = admin.get("export/manifests/", cluster="edge", environment="dev")
    store, first, *_ = export["documents"]
    assert names(export)[1:] == ["a", "b", "db"]
    assert first["spec"]["secretStoreRef"] == {"kind": store["kind"], "name": names(export)[0]}
    assert set(store["metadata"]) == {"name", "namespace"}
    assert "ServiceAccount payments/reader" in export["notes"][0]
    assert "own.example" not in json.dumps(editor.get("export/manifests/", cluster="dev-1"))
