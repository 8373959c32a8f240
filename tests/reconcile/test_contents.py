"""The record of what a Secret may hold, where the Secret lags behind its mapping."""

from datetime import timedelta

import pytest
from django.utils import timezone

from portal.catalogue.refreshing import REFRESH_JOB, refresh_key
from portal.catalogue.revoking import revoke_key
from portal.catalogue.uses import key_named
from portal.documents.fields import Ref
from portal.inventory.releasing import release
from portal.mappings import operations
from portal.mappings.models import Exposure
from portal.mappings.queries import troubles_for
from portal.processes import wait_until
from syncapp.engine.external_secrets import diagnosis
from syncapp.sandbox.api import resource_path
from tests.catalogue.support import warned
from tests.support import documents
from tests.support.jobs import run_due_jobs
from tests.web.pages import visit

DB = "/tenants/payments/mappings/db/"
IMMUTABLE = {"immutable": True}
ORPHAN = {"creationPolicy": "Orphan"}


def progress(site):
    return [use.progress for use in key_named(site.portal.actor("admin"), "vault", site.key).uses]


def revoke(site):
    return revoke_key(site.portal.actor("admin"), "vault", site.key)


def pause(site, paused=True):
    operations.set_paused(site.portal.actor("admin"), Ref("Cluster", "dev-1"), paused=paused)


def new_key(site):
    site.vault.put(f"{site.key}-new", {"password": "second"})
    return f"{site.key}-new"


def delete_secret(site):
    site.cluster.api.delete(f"/api/v1/namespaces/{site.namespace}/secrets/db")


@pytest.mark.parametrize("target", [{}, {"name": "renamed"}])
def test_revoking_a_key_deletes_the_secret_that_a_failed_edit_left_it_in(site, target):
    site.deliver()
    site.commit(key=f"{site.key}-new", target=target, secret="remove")
    site.settle("failed", "key-missing")
    assert progress(site) == ["unrefreshable"]

    change = revoke(site)

    assert "deletes the Secret db" in warned(change)["removes-secret"]
    assert "delivered-afresh" in warned(change)
    site.pass_until(lambda: progress(site) == ["removed"])
    assert site.secret() is None
    site.settle("failed", "key-missing")
    new_key(site)
    operations.refresh_mapping(site.portal.actor("admin"), "payments", "db")
    site.settle("synced")
    assert site.values(target.get("name", "db")) == {"password": "second"}


def test_the_team_is_told_that_revoking_a_former_key_deleted_its_secret(site):
    def pages():
        return [visit(site.portal, "payments-viewer", url).text for url in ("/", DB)]

    site.deliver()
    site.commit(key=f"{site.key}-new")
    site.settle("failed", "key-missing")
    assert f"may still hold what it dropped of {site.key}." in pages()[1]

    plan = visit(site.portal, "admin", f"/changes/{revoke(site).id}/").text
    site.pass_until(lambda: site.secret() is None and site.state() == ("failed", "key-missing"))

    assert (f"which may still hold the key {site.key}" in plan, "Gives" in plan) == (True, False)
    assert all("has revoked a key" in text for text in pages())
    site.commit(key=new_key(site), refreshInterval="5m")
    site.settle("synced")
    assert not any("has revoked a key" in text for text in pages())


def test_a_key_whose_delivery_fails_is_not_called_delivered(site):
    site.commit()
    site.vault.delete(site.key)
    site.settle("failed", "key-missing")

    assert progress(site) == ["failing"]


def test_revoking_under_a_pause_says_why_the_secret_is_not_deleted_yet(site):
    site.deliver()
    pause(site)
    site.commit(key=new_key(site))
    site.settle("blocked", "paused")

    assert "The cluster is paused" in warned(revoke(site))["removal-waits"]
    site.run_pass()
    assert (progress(site), site.values()) == (["removing"], {"password": "first"})

    pause(site, paused=False)
    site.settle("synced")
    assert (progress(site), site.values()) == (["removed"], {"password": "second"})


def test_a_secret_that_a_failed_edit_could_not_take_ownership_of_stays(site):
    site.deliver(target=ORPHAN)
    site.commit(key=f"{site.key}-absent")
    site.settle("failed", "key-missing")

    change = site.portal.commit_removal(secret="remove")

    assert list(warned(change)) == ["secret-stays"]
    assert "kubectl delete secret db" in site.settle("removed").detail
    assert (progress(site), site.values()) == (["retained"], {"password": "first"})


def test_an_edit_that_also_sets_immutable_is_not_synced_until_the_secret_is_made_again(site):
    site.deliver()

    change = site.commit(key=new_key(site), target=IMMUTABLE)

    assert "secret-cannot-change" in warned(change)
    site.settle("applied", "target-immutable")
    assert (site.values(), site.exposed()[0]) == ({"password": "first"}, (site.key, "db"))
    delete_secret(site)
    site.settle("synced")
    assert (site.values(), progress(site)) == ({"password": "second"}, ["removed"])


def test_setting_immutable_alone_or_undoing_an_ignored_edit_is_synced(site):
    site.deliver()
    site.deliver(target=IMMUTABLE)
    site.commit(key=new_key(site), target=IMMUTABLE)
    site.settle("applied", "target-immutable")

    site.deliver(target=IMMUTABLE)

    assert site.exposed() == [(site.key, "db")]


@pytest.mark.parametrize("policy", [{}, ORPHAN])
def test_an_immutable_secret_over_one_that_exists_is_unverified(site, policy):
    metadata = {"name": "db", "namespace": site.namespace}
    handmade = {"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "by hand"}}
    site.cluster.api.create(handmade | {"metadata": metadata})

    assert "secret-may-exist" in warned(site.commit(target=IMMUTABLE | policy))

    site.settle("applied", "secret-unverified")
    assert site.values() == {"password": "by hand"}
    delete_secret(site)
    operations.refresh_mapping(site.portal.actor("admin"), "payments", "db")
    site.settle("synced")
    assert (site.values(), progress(site)) == ({"password": "first"}, ["unrefreshable"])


def test_an_immutable_secret_stays_synced_once_its_events_have_expired(site):
    site.deliver(target=IMMUTABLE)
    site.cluster.api.delete(f"/api/v1/namespaces/{site.namespace}/events")

    site.run_pass()

    assert site.state() == ("synced", "")


def test_a_pinned_version_is_not_called_refreshed(site):
    reference = {"key": site.key, "property": "password"}
    pinned = {"secretKey": "old", "remoteRef": reference | {"version": "1"}}
    site.deliver(data=[pinned])
    site.deliver("both", data=[pinned, {"secretKey": "new", "remoteRef": reference}])
    site.vault.put(site.key, {"password": "second"})

    outcome = refresh_key(site.portal.actor("admin"), "vault", site.key)
    run_due_jobs(REFRESH_JOB)
    site.pass_until(lambda: site.delivery("both").refresh_confirmed_at)

    assert [reason for _, reason in outcome.skipped] == ["It is pinned to version 1."]
    assert site.values("both") == {"old": "first", "new": "second"}
    assert progress(site) == ["unrefreshable", "unrefreshable"]


def test_an_orphan_secret_is_synced_with_a_caveat(site):
    assert "noticed only at a refresh" in warned(site.commit(target=ORPHAN))["deletion-unnoticed"]

    assert "noticed only at a refresh" in site.settle("synced").detail


@pytest.mark.parametrize("how", ["keep", "release"])
def test_a_copy_ends_when_its_secret_is_taken_over(site, how):
    site.deliver()
    if how == "keep":
        site.portal.commit_removal(secret="keep")
    else:
        release(site.portal.actor("payments-editor"), "payments", ["db"])
    site.settle("removed")
    if how == "release":
        site.cluster.api.delete(site.path(), propagation="Orphan")
        wait_until(lambda: site.object() is None, "the released object to go")
    assert progress(site) == ["retained"]

    site.deliver()
    assert progress(site) == ["delivered"]
    site.portal.commit_removal(secret="remove")
    site.settle("removed")

    assert (progress(site), site.secret()) == (["removed"], None)
    assert not Exposure.objects.filter(retained_copy=True)


def test_a_copy_outlasts_a_delivery_that_merges_into_it_or_never_syncs(site):
    site.deliver()
    site.portal.commit_removal(secret="keep")
    site.settle("removed")
    other = [{"secretKey": "other", "remoteRef": {"key": new_key(site), "property": "password"}}]
    site.deliver("merger", data=other, target={"name": "db", "creationPolicy": "Merge"})
    site.portal.commit_removal("merger", secret="remove")
    site.commit(key=f"{site.key}-absent")
    site.settle("failed", "key-missing")
    site.portal.commit_removal(secret="remove")
    site.settle("removed")

    assert (progress(site), site.values()["password"]) == (["retained"], "first")


def test_a_copy_ends_when_eso_deletes_it_for_a_namesake(site):
    site.deliver()
    site.portal.commit_removal(secret="keep")
    site.settle("removed")

    site.deliver(key=new_key(site), target={"name": "next"}, secret="remove")

    assert (progress(site), site.secret()) == (["removed"], None)


def test_a_deleted_store_is_a_problem_before_the_next_refresh(site):
    site.cluster.create_vault_store(site.namespace)
    existing = {"existing": {"kind": "ClusterSecretStore", "name": site.namespace}}
    site.portal.apply("admin", documents.backend(store=existing))
    site.deliver(refreshInterval="1h")

    site.cluster.api.delete(
        resource_path(site.cluster.eso_api_version, "ClusterSecretStore", None, site.namespace)
    )
    site.run_pass()

    [trouble] = troubles_for(site.portal.actor("admin"))
    assert (trouble.cause, trouble.cluster) == ("store-missing", "dev-1")
    site.cluster.create_vault_store(site.namespace)
    site.settle("synced")


def test_an_operator_that_is_working_on_other_objects_is_busy(bare_site, monkeypatch):
    monkeypatch.setattr(diagnosis, "OPERATOR_PATIENCE", timedelta(seconds=-1))
    bare_site.commit()
    bare_site.settle("applied", "no-operator")
    bare_site.plant("other", target="other")
    answered = {
        "refreshTime": f"{timezone.now() + timedelta(seconds=2):%FT%TZ}",
        "conditions": [{"type": "Ready", "status": "True"}],
    }

    bare_site.cluster.api.patch(f"{bare_site.path('other')}/status", {"status": answered})

    bare_site.settle("applied", "operator-busy")
    bare_site.cluster.api.delete(bare_site.path("other"))
    bare_site.settle("applied", "no-operator")


def test_a_key_of_the_backends_former_address_stays_until_the_next_refresh(site):
    site.deliver()
    [former] = Exposure.objects.all()

    site.portal.apply(
        "admin", documents.backend(vault={"server": "https://new.example", "mount": "secret"})
    )

    assert "former address" in site.settle("synced").detail
    assert former in Exposure.objects.present()

    def refresh():
        if not site.delivery().refresh_outstanding:
            operations.refresh_mapping(site.portal.actor("admin"), "payments", "db")
        return former not in Exposure.objects.present()

    site.pass_until(refresh)
    assert (site.delivery().detail, Exposure.objects.present().count()) == ("", 1)
