from datetime import timedelta

import pytest
from django.db import OperationalError
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from portal.changes.models import Change
from portal.fleet.models import ClusterStatus
from portal.jobs import heartbeats
from portal.jobs.models import Heartbeat
from portal.mappings.models import Delivery, Transition
from portal.operations.doctor import examine
from portal.operations.durations import count_new
from tests.api.client import Caller
from tests.api.observations import observe_cluster
from tests.support.documents import mapping
from tests.web.pages import visit
from tests.web.scene import observe

TOKEN = "a-token-for-prometheus"


@pytest.fixture(autouse=True)
def _metrics_are_on(settings):
    settings.METRICS_TOKEN = TOKEN


def scrape():
    count_new()
    headers = {"Authorization": f"Bearer {TOKEN}", "Host": "10.1.2.3:8000"}
    families = text_string_to_metric_families(Client().get("/metrics", headers=headers).text)
    return {
        (sample.name.removeprefix("secret_portal_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_only_its_own_token_opens_it(portal):
    assert Client().get("/metrics").status_code == 401
    assert Caller("admin").client.get("/metrics").status_code == 401
    assert Client().get("/metrics", headers={"Authorization": "Bearer é"}).status_code == 401


def test_without_the_database_a_scrape_is_unavailable(monkeypatch):
    def fail():
        raise OperationalError

    monkeypatch.setattr("portal.operations.scraping.exposition", fail)
    assert Client().get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 503


def test_deliveries_are_counted_as_pages_show_them(portal):
    portal.commit(mapping(to=["dev", "prod"]))
    observe("synced")
    observe_cluster("dev-1")
    ClusterStatus.objects.filter(cluster__name="prod-eu-1").update(error="timeout")

    found = scrape()
    assert found["deliveries", "dev-1", "dev", "synced"] == 1
    assert found["deliveries", "prod-eu-1", "prod", "synced"] == 0
    assert found["deliveries", "prod-eu-1", "prod", "unreachable"] == 1
    assert found["cluster_reachable", "dev-1", "dev"] == 1
    assert found["cluster_reachable", "prod-eu-1", "prod"] == 0


def test_only_the_first_sync_of_a_revision_is_timed(portal):
    portal.commit(mapping())
    Transition.objects.update(time=timezone.now() - timedelta(seconds=100))
    for state in ("synced", "failed", "synced"):
        observe(state)
        found = scrape()
    assert found["sync_duration_seconds_count",] == 1
    assert found["sync_duration_seconds_bucket", "60"] == 0
    assert found["sync_duration_seconds_sum",] >= 100


def test_waiting_is_measured_while_it_lasts_and_when_it_ends(portal):
    change = portal.apply("payments-editor", mapping(to=["prod"]))
    Change.objects.filter(id=change.id).update(created_at=timezone.now() - timedelta(hours=2))
    assert scrape()["oldest_pending_change_seconds",] >= 7200

    Change.objects.filter(id=change.id).update(created_at=change.created_at)
    portal.approve("payments-approver", change)
    Delivery.objects.update(state_since=timezone.now() - timedelta(minutes=10))
    found = scrape()
    assert (found["pending_changes",], found["approval_duration_seconds_count",]) == (0, 1)
    assert found["oldest_pending_work_seconds", "delivery"] >= 600


def test_pages_warn_while_no_worker_is_alive(portal):
    heartbeats.beat()
    assert "No worker" not in visit(portal, "payments-viewer", "/").text
    assert scrape()["workers",] == 1
    Heartbeat.objects.update(seen_at=timezone.now() - timedelta(minutes=2))
    assert "No worker is running" in visit(portal, "payments-viewer", "/").text


def test_the_doctor_names_a_worker_whose_clock_is_wrong(portal):
    heartbeats.beat()
    Heartbeat.objects.update(own_time=timezone.now() + timedelta(minutes=10))
    (ill,) = [finding for finding in examine() if not finding.is_well]
    assert (ill.name, Heartbeat.objects.get().worker in ill.text) == ("clock", True)
