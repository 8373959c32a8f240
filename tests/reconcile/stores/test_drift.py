"""Managed stores that somebody else edits or deletes."""

import pytest

from portal.refusals import Conflict
from portal.stores.models import ManagedStore
from portal.stores.operations import overwrite_store
from syncapp.engine.relapses import PATIENCE
from tests.reconcile.stores.support import (
    OTHER_ROLE,
    edit_store,
    passes,
    role,
    store,
    store_events,
    store_path,
)
from tests.stores.support import grant, payments


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        (
            {"spec": {"provider": {"vault": {"server": "https://elsewhere.example"}}}},
            "vault.server",
        ),
        ({"spec": {"provider": {"vault": {"namespace": "elsewhere"}}}}, "vault.namespace"),
        ({"spec": {"controller": "elsewhere"}}, "spec.controller"),
        ({"metadata": {"labels": None}}, "secret-portal/installation"),
        ({"metadata": {"annotations": None}}, "secret-portal/digest"),
    ],
)
def test_drift_is_recorded_by_field_and_repaired(written, changes, field):
    before = store(written)
    edit_store(written, changes)
    passes(written)
    after = store(written)
    assert after["spec"] == before["spec"]
    assert all(after["metadata"][k] == before["metadata"][k] for k in ("labels", "annotations"))
    assert store_events(written) == ["store.write", "store.drift", "store.restore"]
    assert field in str(written.events("store.drift")[0]["detail"]["fields"])
    assert "elsewhere" not in str(written.portal.events())
    assert passes(written) == []


def test_other_labels_are_no_drift_and_survive_a_write(written):
    edit_store(written, {"metadata": {"labels": {"team": "payments"}}})
    assert passes(written) == []
    written.portal.apply("admin", payments(grant(identity=OTHER_ROLE)))
    passes(written)
    assert (role(written), store(written)["metadata"]["labels"]["team"]) == ("other", "payments")


def test_a_deleted_store_comes_back(written):
    written.cluster.api.delete(store_path(written))
    passes(written)
    assert role(written) == "payments-dev"
    assert store_events(written) == ["store.write", "store.drift", "store.write", "store.restore"]


def test_where_drift_is_only_reported_an_admin_overwrites(written):
    site, admin = written, written.portal.actor("admin")
    site.register(drift="report")
    with pytest.raises(Conflict):
        overwrite_store(admin, ManagedStore.objects.get().id)
    for _ in range(2):  # One overwrite does not cover the same edit made again.
        edit_store(site, {"spec": {"controller": "by-hand"}})
        assert passes(site) == []
        assert site.state() == ("blocked", "drifted")
        assert "kubectl-edit: spec.controller" in site.delivery().detail
        overwrite_store(admin, ManagedStore.objects.get().id)
        site.settle("applied")
        passes(site)
        assert "controller" not in store(site)["spec"]


def test_a_rival_that_undoes_each_repair_of_a_store_is_named(written):
    for _ in range(PATIENCE + 1):
        edit_store(written, {"spec": {"controller": "elsewhere"}})
        passes(written, 2)

    assert written.state() == ("blocked", "drift-recurs")
    assert "was edited by" in written.delivery().detail
    assert passes(written) == []


def test_a_partial_pass_leaves_a_store_that_is_amiss_to_a_full_one(written):
    written.commit("second")
    assert written.run_asked_pass()
    assert written.state("second") == ("applied", "")

    edit_store(written, {"spec": {"controller": "elsewhere"}})
    written.commit("third")
    assert not written.run_asked_pass()
    assert written.object("third") is None
