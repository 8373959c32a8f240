"""ESO's other CRDs keep its API group alive when that of ExternalSecrets is gone."""

import pytest

from portal.inventory.models import Survey
from portal.processes import wait_until
from syncapp.inventory.surveying import survey

CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}.external-secrets.io"


@pytest.fixture
def site(open_site, sandbox):
    site = open_site(
        sandbox.add_cluster("crds", eso_release="0.16.2", operator=False, garbage_collector=False)
    )
    site.commit()
    site.settle("applied")
    yield site
    sandbox.remove_cluster("crds")


def stop_serving(site, version):
    crd = site.cluster.api.get(CRD.format("externalsecrets"))
    for entry in crd["spec"]["versions"]:
        entry["served"] &= entry["name"] != version
    site.cluster.api.replace(crd)


def delete_crd(site, plural):
    site.cluster.api.delete(CRD.format(plural))
    wait_until(lambda: not site.cluster.api.get(CRD.format(plural)), "the CRD to go")


def test_a_crd_that_is_taken_away_step_by_step(site):
    delete_crd(site, "clustersecretstores")
    survey(str(site.status().cluster_id))
    assert Survey.objects.get().error == ""
    site.run_pass()
    assert [store["health"] for store in site.status().stores] == ["missing"]

    stop_serving(site, "v1")
    site.pass_until(lambda: site.status().api_version == "v1beta1")
    assert (site.state(), site.status().health) == (("applied", ""), "reachable")

    stop_serving(site, "v1beta1")
    site.settle("blocked", "no-operator")
    assert site.status().health == "reachable"

    site.cluster.install_crds("0.16.2")
    site.settle("applied")

    delete_crd(site, "externalsecrets")
    site.settle("blocked", "no-operator")
    assert site.status().health == "reachable"
