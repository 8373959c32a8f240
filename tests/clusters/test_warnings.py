"""What a plan says about the instances that would serve a delivery."""

import pytest

from portal.fleet.models import ClusterStatus
from portal.posture.advisories import advisories_for, release_of
from tests.clusters.support import observe_posture
from tests.support import documents

MAIN = {"namespace": "external-secrets", "name": "main"}
IBM = {"namespace": "external-secrets", "name": "ibm", "controller_class": "ibm"}


def codes(portal, **spec):
    plan = portal.apply("payments-editor", documents.mapping(**spec), dry_run=True)
    return [w["code"] for w in plan.warnings if "instance" in w["code"]]


@pytest.mark.parametrize(
    ("instances", "store_class", "expected"),
    [
        (None, "", []),
        ([MAIN], "", []),
        ([MAIN], "ibm", ["no-instance"]),
        ([MAIN, IBM], "ibm", []),
        ([MAIN, IBM], "", ["two-instances"]),
        ([MAIN, IBM], None, []),
        ([MAIN | {"running": False}], None, ["no-instance"]),
        ([MAIN | {"scope": "search"}], None, ["no-instance"]),
        ([MAIN | {"scope": "payments", "cluster_stores": False}], "", ["no-instance"]),
    ],
)
def test_an_existing_store_is_served_by_exactly_one(portal, instances, store_class, expected):
    observe_posture("dev-1", instances=instances)
    store = {"kind": "ClusterSecretStore", "namespace": "", "name": "vault"}
    ClusterStatus.objects.update(stores=[store | {"controller": store_class}])
    assert codes(portal) == expected


def test_a_managed_store_has_the_class_of_its_grant(portal):
    observe_posture("dev-1", instances=[MAIN, IBM])
    identity = {"role": "payments", "serviceAccount": "eso"}
    grant = {"name": "own", "prefixes": ["payments/${environment}/"], "identity": identity}
    backend = documents.backend("own", store={"managed": {}})
    for more, expected in (({}, ["two-instances"]), ({"controllerClass": "ibm"}, [])):
        portal.apply("admin", backend, documents.tenant(backends=[grant | more]))
        assert codes(portal, backend="own") == expected


def test_a_cluster_without_the_api_serves_nothing(portal):
    observe_posture("dev-1", eso_versions=[])
    assert codes(portal) == ["no-instance"]


@pytest.mark.parametrize(
    ("version", "applies"),
    [("v0.20.1", False), ("v0.20.2", True), ("1.1.9-ubi", True), ("v1.2.0", False)],
)
def test_an_advisory_applies_from_its_first_release_until_its_fix(version, applies):
    ids = [advisory.id for advisory in advisories_for(release_of(version))]
    assert ("CVE-2026-22822" in ids) == applies
