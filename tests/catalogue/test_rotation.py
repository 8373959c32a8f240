"""A new version in a real Vault refreshes exactly the deliveries that use it."""

from datetime import timedelta

import pytest
from django.db.models import F

from portal.catalogue import refreshing
from portal.catalogue.listings import LIST_JOB
from portal.catalogue.models import QueuedRefresh
from portal.jobs.models import Job
from portal.mappings.models import Delivery
from syncapp.backends import recording, vault
from syncapp.backends.provider import BackendError
from tests.catalogue.support import entries, refreshed, visit
from tests.support import documents
from tests.support.jobs import run_due_jobs


@pytest.fixture
def rotating(engine, portal):
    for key in ("payments/dev/db", "payments/prod/db", "payments/dev/queue"):
        engine.put(key)
    engine.register()
    queue = documents.mapping("queue", key="payments/dev/queue")
    portal.commit(documents.mapping(to=["dev", "prod"]), queue)
    return engine


def test_only_a_new_version_refreshes_and_only_its_users(rotating, portal):
    rotating.put("payments/prod/db")
    visit()
    rotating.call("POST", "metadata/payments/prod/db", {"custom_metadata": {"owner": "us"}})
    visit()
    assert refreshed() == []

    rotating.put("payments/prod/db")
    visit()
    assert refreshed() == ["db@prod-eu-1", "db@prod-us-1"]
    [event] = portal.events(action="key.rotate")
    assert (event["tenant"], event["object_name"]) == ("payments", "payments/prod/db")
    assert event["detail"] == {"backend": "vault", "version": "3", "requested": 2, "skipped": 0}
    visit()
    assert refreshed() == []


def test_a_key_that_appears_or_starts_again_refreshes_once(rotating, portal):
    portal.commit(documents.mapping("late", key="payments/dev/late"))
    visit()
    rotating.put("payments/dev/late")
    rotating.call("DELETE", "metadata/payments/dev/queue")
    rotating.put("payments/dev/queue")
    visit()
    assert refreshed() == ["late@dev-1", "queue@dev-1"]
    assert len(portal.events(action="key.rotate")) == 2


def test_a_key_that_was_never_described_is_judged_by_its_mappings_age(
    rotating, portal, monkeypatch
):
    def time_out(*_):
        raise BackendError("timeout")

    for name in ("before", "after"):
        rotating.put(f"payments/dev/{name}")
    visit()
    rotating.put("payments/dev/before")
    portal.commit(*(documents.mapping(n, key=f"payments/dev/{n}") for n in ("before", "after")))
    rotating.put("payments/dev/after")
    with monkeypatch.context() as patch:
        patch.setattr(vault._Engine, "describe", time_out)
        assert visit().health == "failed"
    visit()
    assert refreshed() == ["after@dev-1"]


def test_a_deletion_refreshes_nothing(rotating):
    visit()
    rotating.call("DELETE", "data/payments/dev/db")
    rotating.call("DELETE", "metadata/payments/dev/queue")
    visit()
    assert refreshed() == []
    assert entries()["payments/dev/db"].deleted


def test_a_newly_mapped_key_refreshes_only_if_it_has_changed_since_the_last_listing(engine, portal):
    engine.put("payments/dev/old")
    engine.put("payments/dev/moved")
    engine.register()
    visit()
    portal.commit(*(documents.mapping(n, key=f"payments/dev/{n}") for n in ("old", "moved")))
    engine.put("payments/dev/moved")
    visit()
    assert refreshed() == ["moved@dev-1"]


def test_a_find_follows_its_folder(engine, portal):
    engine.register()
    whole = [{"name": "vault", "prefixes": ["*"], "allowFind": True, "shared": True}]
    portal.apply("admin", documents.tenant(backends=whole))
    find = {"find": {"path": "team", "name": {"regexp": ".*"}}}
    portal.commit(documents.mapping(data=[], dataFrom=[find]))
    visit()
    engine.put("team-b/db")
    visit()
    assert refreshed() == []
    engine.put("team/db")
    visit()
    assert refreshed() == ["db@dev-1"]


def test_rotation_can_be_ignored(rotating):
    rotating.register(ignoreRotation=True)
    visit()
    rotating.put("payments/dev/db")
    visit()
    assert (refreshed(), entries()["payments/dev/db"].version) == ([], "2")


def test_refreshes_keep_the_pace_whatever_wakes_the_job(rotating):
    rotating.register(refreshesPerMinute=6)
    visit()
    rotating.put("payments/prod/db")
    visit()
    assert refreshed() == ["db@prod-eu-1"]
    rotating.put("payments/dev/db")
    visit()
    assert refreshed() == []

    for expected in ("db@prod-us-1", "db@dev-1"):
        Delivery.objects.update(refresh_requested_at=F("refresh_requested_at") - refreshing.STEP)
        Job.objects.filter(kind=refreshing.REFRESH_JOB).update(due_at=F("due_at") - refreshing.STEP)
        run_due_jobs(refreshing.REFRESH_JOB)
        assert refreshed() == [expected]
    assert not QueuedRefresh.objects.exists()
    assert not Job.objects.filter(kind=refreshing.REFRESH_JOB).exists()


def test_a_worker_that_dies_between_the_version_and_the_queue_loses_nothing(rotating, monkeypatch):
    visit()
    rotating.put("payments/dev/db")

    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(recording, "note_rotation", die)
        visit()
    assert entries()["payments/dev/db"].version == "1"

    Job.objects.update(lease_expires_at=F("lease_expires_at") - timedelta(minutes=2))
    run_due_jobs(LIST_JOB)
    run_due_jobs(refreshing.REFRESH_JOB)
    assert refreshed() == ["db@dev-1"]
