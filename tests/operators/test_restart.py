"""Restart on rotation."""

from portal.mappings.models import Delivery
from tests.clusters.support import observe_posture
from tests.support import documents

PAGE = "/tenants/payments/mappings/db/"


def annotations():
    return Delivery.objects.get().spec["target"]["template"]["metadata"]["annotations"]


def test_the_option_adds_reloaders_annotation_to_the_mappings_own(portal):
    target = {"template": {"metadata": {"annotations": {"team": "payments"}}}}
    portal.commit(documents.mapping(target=target, restartOnRotation=True))
    assert annotations() == {"team": "payments", "reloader.stakater.com/match": "true"}
    portal.commit(documents.mapping(target=target))
    assert annotations() == {"team": "payments"}


def test_the_page_shows_what_the_workload_and_the_cluster_need(portal, client):
    client.force_login(portal.user("payments-viewer"))
    portal.commit(documents.mapping())
    assert "reloader.stakater.com" not in client.get(PAGE).text

    portal.commit(documents.mapping(restartOnRotation=True))
    page = client.get(PAGE).text
    assert 'reloader.stakater.com/search: "true"' in page
    assert "No running Reloader has been seen on dev-1" in page
    observe_posture("dev-1", reloaders=["external-secrets/reloader-reloader"])
    assert "No running Reloader" not in client.get(PAGE).text
