"""0.2.0's exposures, which know only keys, become the record of what each Secret may hold."""

from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from portal.changes.models import Revision
from portal.mappings import contents, ledger
from portal.mappings.models import Delivery, Exposure, LegacyExposure
from tests.mappings.test_contents import KEY, reading
from tests.support.documents import mapping
from tests.web.scene import observe

copy_exposures = import_module("portal.mappings.migrations.0005_copy_exposures").copy_exposures


class Before:
    """Commits and syncs, and stores exposures as 0.2.0 did."""

    def __init__(self, portal):
        self.portal = portal

    def commit(self, key=KEY, *fields, syncs=True, **spec):
        change = self.portal.commit(mapping(data=reading(key, *fields or ["password"]), **spec))
        delivery, time = (
            Delivery.objects.wanted().get(),
            Revision.objects.get(change=change).created_at,
        )
        current = LegacyExposure.objects.current().filter(delivery=delivery)
        current.exclude(key=key).update(ended_by=change.id)
        if not current.filter(key=key):
            ends = {
                name: getattr(delivery, name) for name in ("backend", "key_space", "secret_name")
            }
            opened = {"valid_from": time, "authorised_by": change.id}
            LegacyExposure.objects.create(delivery=delivery, key=key, **ends, **opened)
        if syncs:
            seen = {"uid": "u", "synced_policy": "Owner", "owned_secrets": ["db"]}
            observe("synced", seen=seen, id=delivery.id)
            current.exclude(key=key).update(valid_to=timezone.now())
        return change

    def remove(self, secret):
        change, now = self.portal.commit_removal(secret=secret), timezone.now()
        observe("removed", seen={"ended_at": now})
        ending = {"valid_to": now, "ended_by": change.id, "retained_copy": secret == "keep"}
        LegacyExposure.objects.current().update(**ending)


@pytest.fixture
def before(portal, monkeypatch):
    monkeypatch.setattr(contents, "authorise", lambda *_: None)
    return Before(portal)


def test_fields_get_their_own_dates_and_changes(before):
    first = before.commit(KEY, "a", "b")
    second = before.commit(KEY, "a", "c")
    third = before.commit(KEY, "a", syncs=False)

    copy_exposures(apps, None)

    found = {e.fields[0]: (e.authorised_by, e.ended_by, e.fate) for e in Exposure.objects.all()}
    assert found == {
        "a": (first.id, None, ""),
        "b": (first.id, second.id, "replaced"),
        "c": (second.id, third.id, ""),
    }
    assert Delivery.objects.get().ownership == {"db": "owned"}


def test_what_an_immutable_edit_froze_in_is_open_again(before):
    before.commit()
    before.commit(f"{KEY}-new", target={"immutable": True})
    Delivery.objects.update(frozen_secret="db/content")

    copy_exposures(apps, None)

    assert sorted(e.key for e in Exposure.objects.present()) == [KEY, f"{KEY}-new"]
    assert Delivery.objects.get().confirmed_content == ""


@pytest.mark.parametrize("syncs", [True, False])
def test_a_copy_has_ended_if_a_later_delivery_wrote_over_it(before, syncs):
    before.commit()
    before.remove("keep")
    before.commit(f"{KEY}-new", syncs=syncs)
    before.remove("remove")

    copy_exposures(apps, None)

    assert [e.key for e in Exposure.objects.present()] == ([] if syncs else [KEY])


def test_moved_functions_still_work_from_their_old_place(portal):
    portal.commit(mapping())
    portal.commit(mapping(key=f"{KEY}-new"))

    with pytest.deprecated_call():
        ledger.close_dropped_exposures({Delivery.objects.get(): "Owner"}, timezone.now())

    assert [e.key for e in Delivery.objects.get().exposures.current()] == [f"{KEY}-new"]
