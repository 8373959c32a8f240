"""States and causes, as the sandbox's operator and a real Vault bring them about."""

from datetime import timedelta

import pytest
from django.utils import timezone

from portal.fleet.models import ClusterStatus
from portal.mappings import operations
from portal.mappings.queries import shown_detail, tallies_for, troubles_for
from portal.mappings.states import EXPLANATIONS, Cause
from tests.reconcile.scopes import in_both_scopes
from tests.support import documents
from tests.support.proxy import answer


def use_store(site, name, kind="ClusterSecretStore"):
    site.portal.apply("admin", documents.backend(store={"existing": {"kind": kind, "name": name}}))


def test_every_cause_says_what_it_means_who_acts_and_what_to_do():
    assert set(EXPLANATIONS) == set(Cause) - {Cause.NONE}
    assert all(e.summary and e.who and e.next_step for e in EXPLANATIONS.values())


@in_both_scopes
def test_a_missing_key_fails_until_it_exists(site):
    site.commit(key=f"{site.key}-late")
    detail = site.settle("failed", "key-missing").detail
    assert detail == f"The backend has no secret {site.key}-late."

    site.vault.put(f"{site.key}-late", {"password": "here"})

    site.settle("synced")


def test_the_cause_follows_each_edit(site):
    site.vault.put(f"{site.key}-bare", {"other": "x"})
    for key, cause in (("absent", "key-missing"), ("bare", "property-missing")) * 2:
        site.commit(key=f"{site.key}-{key}")
        site.settle("failed", cause)


def test_a_backend_that_refuses_is_the_platform_teams_to_fix(site):
    token = site.vault.create_reader_token("search/*")
    site.cluster.create_vault_store("narrow", namespace=site.namespace, token=token)
    use_store(site, "narrow", "SecretStore")
    site.commit()

    site.settle("failed", "access-denied")

    assert EXPLANATIONS["access-denied"].who == "platform team"


def test_events_are_read_once_for_a_cluster_and_a_broken_store_is_one_problem(site):
    use_store(site, "absent")
    site.portal.commit(*(site.mapping(f"db-{n}") for n in range(20)))
    admin = site.portal.actor("admin")
    site.pass_until(lambda: [t.deliveries for t in troubles_for(admin)] == [20])

    site.writes_in_passes()

    assert sum("/events?" in request.path for request in site.proxy.requests) == 1
    [trouble] = troubles_for(admin)
    assert (trouble.cause, trouble.cluster) == ("store-missing", "dev-1")
    assert [store["health"] for store in site.status().stores] == ["missing"]
    assert troubles_for(site.portal.actor("search-editor")) == []


@in_both_scopes
def test_a_store_that_is_not_ready(site):
    site.cluster.create_vault_store("bad", namespace=site.namespace, token="not-a-token")
    use_store(site, "bad", "SecretStore")
    site.commit()

    site.settle("failed", "store-not-ready")

    assert [store["health"] for store in site.status().stores] == ["not-ready"]


def test_a_cluster_store_without_conditions_is_reported_as_open_to_all(site):
    site.deliver()
    assert [(s["health"], s["openToAll"]) for s in site.status().stores] == [("ready", True)]

    site.cluster.create_vault_store(site.namespace, conditions=[{"namespaces": ["elsewhere"]}])
    use_store(site, site.namespace)
    site.settle("failed", "store-denies-namespace")

    assert [store["openToAll"] for store in site.status().stores] == [False]


def test_a_store_that_could_not_be_validated_is_unproven(bare_site):
    bare_site.cluster.create_vault_store(bare_site.namespace)
    use_store(bare_site, bare_site.namespace)
    unknown = {"type": "Ready", "status": "True", "reason": "ValidationUnknown"}
    path = f"/apis/external-secrets.io/v1/clustersecretstores/{bare_site.namespace}/status"
    bare_site.cluster.api.patch(path, {"status": {"conditions": [unknown]}})
    bare_site.commit()

    bare_site.run_pass()

    assert [store["health"] for store in bare_site.status().stores] == ["unproven"]


def test_without_leave_to_read_events_or_stores_the_answer_is_unknown(site):
    site.proxy.fault = lambda r: ("/events?" in r.path or "secretstores?" in r.path) and answer(403)
    site.commit(key=f"{site.key}-absent")

    site.settle("failed", "unknown")

    assert [store["health"] for store in site.status().stores] == ["unknown"]


def test_a_secret_that_another_controller_owns(site):
    owner = site.cluster.api.create(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "owner", "namespace": site.namespace},
        }
    )
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "controller": True}
    reference["uid"] = owner["metadata"]["uid"]
    metadata = {"name": "db", "namespace": site.namespace, "ownerReferences": [reference]}
    site.cluster.api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    site.commit()

    site.settle("failed", "target-owned")

    assert site.values() == {}


@pytest.mark.parametrize(
    ("target", "key", "cause"),
    [
        ({"deletionPolicy": "Delete"}, "-absent", "key-missing"),
        ({"creationPolicy": "Merge"}, "", "secret-missing"),
    ],
)
def test_ready_without_a_secret_is_not_synced(site, target, key, cause):
    site.commit(target=target, key=site.key + key)

    site.settle("failed", cause)

    assert site.object()["status"]["conditions"][0]["status"] == "True"
    assert site.secret() is None


@pytest.mark.parametrize("once", [{"refreshPolicy": "CreatedOnce"}, {"refreshInterval": "0s"}])
def test_an_edit_that_eso_ignores_is_announced_and_never_synced(site, once):
    site.deliver(**once)
    site.vault.put(f"{site.key}-new", {"password": "second"})

    change = site.commit(key=f"{site.key}-new", **once)

    assert "edit-ignored" in [warning["code"] for warning in change.warnings]
    site.settle("applied", "edit-ignored")
    assert site.values() == {"password": "first"}
    outcome = operations.refresh_mapping(site.portal.actor("payments-editor"), "payments", "db")
    assert (len(outcome.requested), len(outcome.skipped)) == (0, 1)


def set_status(site, generation, age, reason="SecretSynced", message="secret synced"):
    refreshed = (timezone.now() - age).strftime("%Y-%m-%dT%H:%M:%SZ")
    ready = {"type": "Ready", "status": "True", "reason": reason, "message": message}
    status = {
        "conditions": [ready],
        "refreshTime": refreshed,
        "syncedResourceVersion": f"{generation}-f4",
    }
    site.cluster.api.patch(site.path() + "/status", {"status": status})
    site.run_pass()
    return site.state()


@pytest.mark.parametrize(
    ("spec", "minutes", "expected"),
    [
        ({}, 119, ("synced", "")),
        ({}, 121, ("stale", "refresh-overdue")),
        ({"refreshInterval": "1m"}, 3, ("stale", "refresh-overdue")),
        ({"refreshInterval": "0s"}, 9999, ("synced", "")),
        ({"refreshPolicy": "OnChange"}, 9999, ("synced", "")),
    ],
)
def test_stale_after_twice_the_interval_unless_refresh_is_off(bare_site, spec, minutes, expected):
    bare_site.commit(**spec)
    bare_site.run_pass()

    assert set_status(bare_site, 1, timedelta(minutes=minutes)) == expected


def test_green_for_an_earlier_generation_is_only_applied(bare_site):
    for interval in ("1h", "2h"):
        bare_site.commit(refreshInterval=interval)
        bare_site.run_pass()

    assert set_status(bare_site, 1, timedelta()) == ("applied", "")
    assert set_status(bare_site, 2, timedelta()) == ("synced", "")
    retained = "secret retained due to DeletionPolicy=Retain"
    assert set_status(bare_site, 2, timedelta(), message=retained) == ("failed", "key-missing")


def test_silence_from_the_operator_is_reported(bare_site, monkeypatch):
    bare_site.commit()
    bare_site.settle("applied")

    monkeypatch.setattr(
        "syncapp.engine.external_secrets.diagnosis.OPERATOR_PATIENCE", timedelta(seconds=-5)
    )

    bare_site.settle("applied", "no-operator")
    assert bare_site.delivery().transitions.count() == 3


def test_a_cluster_without_esos_api_blocks(bare_site):
    bare_site.proxy.fault = lambda request: "external-secrets.io" in request.path and answer(404)
    bare_site.commit()

    assert bare_site.writes_in_passes() == []
    assert bare_site.state() == ("blocked", "no-operator")


@pytest.mark.parametrize(
    ("interval", "age", "state"),
    [(30, 85, "synced"), (30, 95, "unreachable"), (1, 55, "synced"), (1, 65, "unreachable")],
)
def test_dead_workers_leave_nothing_green(site, settings, interval, age, state):
    site.deliver()
    settings.SYNC_INTERVAL = interval
    ClusterStatus.objects.update(known_since=timezone.now() - timedelta(seconds=age))

    assert site.state() == (state, "not-observed" if state == "unreachable" else "")
    assert [t.shown_state for t in tallies_for(site.portal.actor("admin"))] == [state]
    assert ("workers" in shown_detail(site.delivery())) == (state == "unreachable")


@pytest.mark.parametrize(
    "refresh",
    [
        lambda site: operations.refresh_delivery(
            site.portal.actor("payments-editor"), site.delivery().id
        ),
        lambda site: operations.refresh_mapping(
            site.portal.actor("payments-editor"), "payments", "db"
        ),
        lambda site: operations.refresh_cluster(site.portal.actor("admin"), "dev-1"),
    ],
    ids=["delivery", "mapping", "cluster"],
)
def test_a_refresh_is_confirmed_once_the_secret_has_the_new_value(site, refresh):
    site.deliver()
    for password in ("second", "third"):
        site.vault.put(site.key, {"password": password})

        assert len(refresh(site).requested) == 1
        assert site.delivery().refresh_outstanding
        site.pass_until(lambda: not site.delivery().refresh_outstanding)

        assert site.values() == {"password": password}
    assert site.writes_in_passes() == []
    assert len(site.events("delivery.write")) == 1


def test_a_refresh_that_fails_is_not_confirmed(site):
    site.deliver()
    site.vault.delete(site.key)

    operations.refresh_mapping(site.portal.actor("payments-editor"), "payments", "db")

    assert site.settle("failed", "key-missing").refresh_outstanding
    assert "force-sync" in site.object()["metadata"]["annotations"]


def two_keys_of_which_one_is_absent(site, **spec):
    entries = [
        {"secretKey": name, "remoteRef": {"key": key, "property": "password"}}
        for name, key in (("there", site.key), ("absent", f"{site.key}-absent"))
    ]
    site.commit(target={"deletionPolicy": "Delete"}, data=entries, **spec)


def test_a_secret_that_lacks_a_key_is_not_synced_even_once_the_event_has_expired(site):
    two_keys_of_which_one_is_absent(site, refreshPolicy="OnChange")
    site.settle("failed", "key-missing")
    assert site.values() == {"there": "first"}

    site.cluster.api.delete(f"/api/v1/namespaces/{site.namespace}/events")
    assert set_status(site, 1, timedelta(hours=2)) == ("failed", "key-missing")

    site.vault.put(f"{site.key}-absent", {"password": "second"})
    operations.refresh_mapping(site.portal.actor("payments-editor"), "payments", "db")
    site.settle("synced")


def test_without_events_a_secret_that_may_lack_a_key_is_not_synced(site):
    site.proxy.fault = lambda request: "/events?" in request.path and answer(403)
    two_keys_of_which_one_is_absent(site)

    site.settle("applied", "unknown")


def test_an_edit_of_an_immutable_secret_is_not_synced_until_it_is_renamed(site):
    site.deliver(target={"immutable": True})
    site.deliver(target={"immutable": True}, refreshInterval="2h")
    new_key = f"{site.key}-new"
    site.vault.put(new_key, {"password": "second"})

    site.commit(target={"immutable": True}, key=new_key)

    site.settle("applied", "target-immutable")
    assert (site.values(), site.exposed()[0]) == ({"password": "first"}, (site.key, "db"))
    assert operations.refresh_cluster(site.portal.actor("admin"), "dev-1").requested == []

    site.deliver(target={"immutable": True, "name": "db-2"}, key=new_key, secret="remove")
    assert site.exposed() == [(new_key, "db-2")]


def test_a_later_rival_for_an_unowned_secret_ends_the_green(site):
    site.deliver(target={"creationPolicy": "Orphan"})

    site.plant("rival", target="db")

    site.settle("blocked", "name-taken")
