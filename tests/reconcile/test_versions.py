import pytest

from portal.mappings import operations

EVERYTHING = {
    "refreshInterval": "60m",
    "target": {
        "name": "full",
        "creationPolicy": "Owner",
        "template": {
            "type": "Opaque",
            "metadata": {"labels": {"team": "payments"}},
            "data": {"url": "{{ .password }}", "mergePolicy": "Replace"},
        },
    },
    "dataFrom": [
        {
            "extract": {"key": "payments/dev/all", "decodingStrategy": "None"},
            "rewrite": [{"regexp": {"source": "^db_", "target": ""}}],
        }
    ],
}


@pytest.fixture
def old_site(open_site, sandbox):
    yield open_site(
        sandbox.add_cluster("old", eso_release="0.9.20", operator=False, garbage_collector=False)
    )
    sandbox.remove_cluster("old")


def test_an_upgrade_through_three_releases_rewrites_nothing(old_site):
    site = old_site
    site.commit("plain")
    site.commit("full", **EVERYTHING)
    site.commit("too-new", refreshPolicy="OnChange")
    site.run_pass()
    uids = {name: site.object(name)["metadata"]["uid"] for name in ("plain", "full")}

    assert site.status().api_version == "v1beta1"
    assert site.state("too-new") == ("failed", "rejected")
    assert site.delivery("too-new").detail == "This cluster's ESO has no spec.refreshPolicy."
    assert site.writes_in_passes(10) == []

    site.cluster.install_crds("0.16.2")
    site.settle("applied", name="too-new")
    assert site.status().api_version == "v1"
    assert site.writes_in_passes(10) == []

    site.cluster.install_crds("2.9.0")
    assert site.writes_in_passes(10) == []
    assert {name: site.object(name)["metadata"]["uid"] for name in uids} == uids
    assert site.events("delivery.drift") == []

    operations.refresh_mapping(site.portal.actor("payments-editor"), "payments", "full")
    assert [write.json()["apiVersion"] for write in site.writes_in_passes()] == [
        "external-secrets.io/v1"
    ]


def test_old_and_new_clusters_are_served_at_once(old_site, bare_cluster):
    bare_cluster.create_namespace(old_site.namespace)
    old_site.register(
        "dev-2",
        connection={
            "server": bare_cluster.server,
            "caData": bare_cluster.ca_data,
            "token": bare_cluster.portal_token,
        },
    )
    old_site.commit()

    old_site.run_pass("dev-1")
    old_site.run_pass("dev-2")

    assert old_site.object()["apiVersion"] == "external-secrets.io/v1beta1"
    new = bare_cluster.external_secret(old_site.namespace, "db")
    assert new["apiVersion"] == "external-secrets.io/v1"


def test_a_default_that_a_future_release_adds_is_reported_once(old_site):
    old_site.commit()
    old_site.run_pass()
    api = old_site.cluster.api
    crd = api.get(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/externalsecrets.external-secrets.io"
    )
    for version in crd["spec"]["versions"]:
        fields = version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
        fields["futurePolicy"] = {"type": "string", "default": "Careful"}
    api.replace(crd)

    old_site.pass_until(lambda: old_site.events("delivery.restore"))

    assert old_site.writes_in_passes(3) == []
    assert old_site.object()["spec"]["futurePolicy"] == "Careful"
    assert len(old_site.events("delivery.drift")) == 1
