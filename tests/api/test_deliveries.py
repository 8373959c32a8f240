from datetime import timedelta

import pytest
from django.utils import timezone

from portal.mappings import ledger
from portal.mappings.models import Delivery
from tests.api.client import problem
from tests.api.observations import held_object, observe_cluster, observe_deliveries
from tests.support.documents import mapping, tenant

DB = "tenants/payments/mappings/db/"


@pytest.fixture
def delivery(portal):
    portal.commit(mapping())
    return f"deliveries/{Delivery.objects.get().id}/"


def test_a_failure_is_explained_and_has_a_history(editor, delivery):
    observe_cluster(api_version="v1beta1")
    observe_deliveries("failed", "key-missing", detail="One key is missing.")
    shown = editor.get(delivery)
    assert (shown["state"], shown["cause"]) == ("failed", "key-missing")
    assert shown["detail"] == "One key is missing."
    assert shown["observedAt"] == editor.get("clusters/dev-1/")["status"]["observedAt"]
    assert list(shown["explanation"]) == ["summary", "who", "nextStep"]
    assert [(t["state"], t["cause"]) for t in shown["history"]] == [
        ("failed", "key-missing"),
        ("pending", None),
    ]
    assert editor.list(f"{delivery}history/") == shown["history"]
    assert shown["manifest"]["apiVersion"] == "external-secrets.io/v1beta1"
    [trouble] = editor.list("problems/")
    assert (trouble["mapping"], trouble["cluster"], trouble["deliveryCount"]) == ("db", None, 1)


def test_a_cluster_that_nobody_has_seen_lately_is_not_green(editor, delivery):
    observe_deliveries("synced")
    observe_cluster(known_since=timezone.now() - timedelta(hours=1))
    for shown in (editor.get(delivery), *editor.get(DB)["status"]["deliveries"]):
        assert (shown["state"], shown["cause"]) == ("unreachable", "not-observed")
        assert "Check that workers run" in shown["detail"]
    assert editor.list("deliveries/", state="synced") == []
    assert len(editor.list("deliveries/", state="unreachable", cause="not-observed")) == 1


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"tenant": "search"}, ["index"]),
        ({"mapping": "db"}, ["db"]),
        ({"cluster": "prod-eu-1"}, ["cache"]),
        ({"namespace": "payments"}, ["db", "cache", "cache"]),
    ],
)
@pytest.mark.parametrize("path", ["deliveries/", "exposures/"])
def test_lists_are_filtered_by_place(portal, admin, delivery, path, query, expected):
    portal.commit(mapping("cache", to=["prod"]))
    portal.commit(mapping("index", "search"))
    assert [row["mapping"] for row in admin.list(path, **query)] == expected


def test_an_ended_delivery_and_its_retained_copy_are_found_on_request(editor, delivery):
    while_delivered = timezone.now()
    editor.call("DELETE", DB)
    observe_deliveries("removed", ended_at=timezone.now())
    ledger.close_exposures({Delivery.objects.get(): True}, timezone.now())

    assert editor.list("deliveries/") == []
    assert [d["state"] for d in editor.list("deliveries/", include_ended="true")] == ["removed"]
    [exposure] = editor.list("exposures/", key="payments/dev/db", retained="true")
    assert exposure["validTo"]
    assert editor.list("exposures/", as_of=while_delivered.isoformat()) == [exposure]
    assert editor.list("exposures/", current="false") == [exposure]
    for query in ({"current": "true"}, {"as_of": timezone.now().isoformat()}, {"key": "other"}):
        assert editor.list("exposures/", **query) == []


def test_a_refresh_says_what_it_asked_for_and_what_it_skipped(admin, editor, delivery):
    editor.apply(mapping("once", refreshPolicy="CreatedOnce"))
    observe_deliveries("synced")
    outcome = admin.post("clusters/dev-1/refresh/")
    assert [d["mapping"] for d in outcome["requested"]] == ["db"]
    [skipped] = outcome["skipped"]
    assert skipped["mapping"] == "once"
    assert "CreatedOnce" in skipped["reason"]
    for path in (delivery, DB):
        assert editor.post(f"{path}refresh/") == {"requested": outcome["requested"], "skipped": []}

    assert editor.get(delivery)["refresh"]["outstanding"] is True
    asked = Delivery.objects.get(mapping__name="db").refresh
    observe_deliveries(
        "synced", of="db", confirmed_refresh=asked, refresh_confirmed_at=timezone.now()
    )
    refresh = editor.get(delivery)["refresh"]
    assert not refresh["outstanding"]
    assert refresh["confirmedAt"]


def test_a_drifted_object_can_be_overwritten(admin, delivery):
    observe_deliveries("blocked", "drifted", divergence="edited")
    assert admin.get(delivery)["overwritable"] is True
    admin.post(f"{delivery}overwrite/")
    assert Delivery.objects.get().overwrite == "edited"


def test_a_delivery_whose_grant_was_withdrawn_can_be_ended(admin, delivery):
    admin.apply(tenant(backends=[]))
    assert admin.get(delivery)["cause"] == "grant-withdrawn"
    change = admin.call("DELETE", delivery, secret="remove")
    shown = admin.get(delivery)
    assert (shown["state"], shown["removal"]["changeId"]) == ("removing", change["id"])


def test_a_held_object_is_listed_and_removed(admin):
    path = f"held-objects/{held_object('old').id}/"
    assert admin.list("held-objects/", cluster="prod-eu-1") == []
    assert admin.call("DELETE", path)["state"] == "committed"
    [held] = admin.list("held-objects/")
    assert (held["externalSecretName"], held["removal"]["secret"]) == ("old", "keep")
    problem(admin.request("DELETE", path), 404)


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("clusters/dev-1/", "cluster"),
        ("tenants/payments/", "tenant"),
        ("installation/", "installation"),
    ],
)
def test_pausing_and_resuming(portal, admin, path, kind):
    for verb, paused in (("pause", True), ("resume", False)):
        problem(admin.request("POST", f"{path}{verb}/", dry_run="true"), 400)
        assert admin.post(f"{path}{verb}/", {"reason": "Upgrade"}) == {"paused": paused}
        shown = admin.get(path)
        assert shown.get("status", shown)["paused"] is paused
        events = portal.events(action=f"{kind}.{verb}")
        assert [event["outcome"] for event in events] == ["refused", "success"]
