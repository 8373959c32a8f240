import re
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from portal.fleet.models import ClusterStatus
from portal.mappings.models import Delivery, Mapping
from portal.mappings.states import EXPLANATIONS, WAITING
from tests.api.observations import observe_cluster
from tests.support.documents import mapping
from tests.web.pages import client_of, visit
from tests.web.scene import observe

DB = "/tenants/payments/mappings/db/"


def listed(portal, query="", who="admin"):
    html = visit(portal, who, f"/mappings/?{query}").html
    return re.findall(r'href="/tenants/\w+/mappings/([-\w]+)/"', html)


def test_mappings_are_searched_filtered_and_sorted(portal):
    portal.commit(mapping("db", target={"name": "postgres-login"}))
    portal.commit(mapping("crawler", "search", key="search/dev/robots"))
    jobs = mapping("jobs", to=["prod"], namespace="payments-batch")
    jobs["spec"]["data"][0]["remoteRef"]["key"] = "payments/${environment}/${cluster}/stripe"
    portal.commit(jobs)
    observe("failed", "key-missing", mapping__name="db")
    observe("synced", mapping__name="jobs")
    observe_cluster("prod-us-1", error="timeout")
    observe_cluster("prod-eu-1", error="timeout")
    expected = {
        "": ["db", "jobs", "crawler"],
        "sort=name": ["crawler", "db", "jobs"],
        "sort=changed": ["jobs", "crawler", "db"],
        "q=CRAWL": ["crawler"],
        "q=postgres": ["db"],
        "q=stripe": ["jobs"],
        "q=payments/dev/db": ["db"],
        "q=payments/prod/prod-eu-1/stripe": ["jobs"],
        "q=batch": ["jobs"],
        "q=prod-us": ["jobs"],
        "q=remoteRef": [],
        "tenant=search": ["crawler"],
        "tenant=nobody": [],
        "environment=dev&backend=vault": ["db", "crawler"],
        "state=failed": ["db"],
        "state=unreachable": ["jobs"],
        "state=synced": [],
    }
    assert {query: listed(portal, query) for query in expected} == expected
    assert listed(portal, "q=robots", "payments-viewer") == []


def test_paging_keeps_the_search(portal):
    portal.commit(*(mapping(f"m-{number:02}") for number in range(52)), mapping("other"))
    assert 'href="/mappings/?q=m-&amp;page=2"' in visit(portal, "admin", "/mappings/?q=m-").html
    assert listed(portal, "q=m-&page=2") == ["m-50", "m-51"]


def test_deliveries_are_filtered_by_what_is_shown(portal):
    portal.commit(mapping(to=["dev", "prod"]))
    observe("failed", "access-denied")
    observe_cluster("prod-us-1", error="timeout")

    def clusters(query):
        html = visit(portal, "payments-viewer", f"/deliveries/?{query}").html
        return sorted(re.findall(r"payments/db</a><small>([-\w]+)", html))

    assert clusters("state=failed") == clusters("cause=access-denied") == ["dev-1", "prod-eu-1"]
    assert clusters("state=unreachable") == clusters("cause=not-observed") == ["prod-us-1"]
    assert clusters("cluster=dev-1&tenant=payments") == ["dev-1"]


def test_each_cause_is_explained_with_who_acts_and_the_next_step(portal):
    portal.commit(mapping())
    for cause, explanation in EXPLANATIONS.items():
        [delivery] = observe("failed", cause)
        overview = () if cause in WAITING else ("/",)  # A wait needs nobody's attention.
        for url in (DB, f"/deliveries/{delivery.id}/", *overview):
            text = visit(portal, "payments-viewer", url).text
            assert explanation.summary in text
            assert f"the {explanation.who}: {explanation.next_step}" in text


@pytest.mark.parametrize("url", ["/", "/mappings/", DB, "/deliveries/", "/clusters/", "/tenants/"])
def test_nothing_stays_green_when_workers_stop(portal, url):
    portal.commit(mapping())
    observe("synced")
    assert 'class="badge good"' in visit(portal, "payments-viewer", url).html
    ClusterStatus.objects.update(known_since=timezone.now() - timedelta(hours=1))
    html = visit(portal, "payments-viewer", url).html
    assert "unreachable</span>" in html
    assert "synced</span>" not in html


def test_a_refresh_shows_its_confirmation(portal):
    portal.commit(mapping())
    page = visit(portal, "payments-editor", DB).press("Refresh")
    assert "not confirmed yet" in page.text
    observe(
        "synced", seen={"confirmed_refresh": F("refresh"), "refresh_confirmed_at": timezone.now()}
    )
    page = visit(portal, "payments-editor", f"/deliveries/{Delivery.objects.get().id}/")
    assert "Refresh confirmed" in page.text
    assert "not confirmed yet" in page.press("Refresh").text


def test_a_refresh_of_several_lists_what_was_skipped(portal):
    portal.commit(mapping(), mapping("once", refreshPolicy="CreatedOnce"), mapping("unticked"))
    observe("synced")
    page = visit(portal, "payments-editor", "/mappings/")
    ticked = {"mapping": ["payments/db", "payments/once"]}
    response = page.client.post("/mappings/refresh/", page.values | ticked, follow=True)
    assert b"1 delivery was skipped" in response.content
    assert [delivery.name for delivery in Delivery.objects.exclude(refresh="")] == ["db"]
    text = visit(portal, "admin", "/clusters/dev-1/").press("Refresh").text
    assert "Refresh requested for 2 deliveries" in text
    assert "payments/once on dev-1 ESO ignores a refresh" in text


def test_the_rendered_manifest_is_what_a_worker_writes(portal):
    portal.commit(mapping(to=["dev", "prod"]))
    text = visit(portal, "payments-viewer", f"{DB}manifest/?page=2").text
    assert "key: secret/data/payments/prod/db" in text
    assert "app.kubernetes.io/managed-by: secret-portal" in text


def test_a_rollback_shows_its_diff_and_becomes_a_new_revision(portal):
    portal.commit(mapping())
    portal.commit(mapping(refreshInterval="5m"))
    page = visit(portal, "payments-editor", f"{DB}revisions/1/rollback/")
    assert "- refreshInterval: 5m" in page.text
    page.press("Roll back")
    assert "refreshInterval" not in Mapping.objects.get(revision=3).document["spec"]


def test_a_removed_mapping_is_visible_until_its_removal_is_confirmed(portal):
    portal.commit(mapping())
    page = visit(portal, "payments-editor", f"{DB}remove/")
    assert "and keeps the Secret" in page.text
    page.press("Remove")
    assert listed(portal) == ["db"]
    assert "This mapping has been removed" in visit(portal, "payments-editor", DB).text
    observe("removed", seen={"ended_at": timezone.now()})
    assert listed(portal) == []
    assert "This mapping was removed" in visit(portal, "payments-editor", DB).text
    polled = client_of(portal, "search-editor").get(DB, headers={"HX-Request": "true"})
    assert (polled.status_code, polled["HX-Refresh"]) == (404, "true")
    assert "Revision 2: removed" in visit(portal, "payments-editor", f"{DB}revisions/").text
