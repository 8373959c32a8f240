"""A tenant's name can be used again, and its row then says where the new history starts."""

from importlib import import_module

from django.apps import apps

from portal.changes.models import Change, Revision
from portal.documents.fields import Ref
from portal.tenants.models import Tenant
from portal.tenants.scoping import own_history
from tests.support import documents


def since(name="payments"):
    return Tenant.objects.get(name=name).since


def replace_payments(portal):
    portal.remove("admin", Ref("Tenant", "payments"), "keep")
    assert since() is None
    return portal.apply("admin", documents.tenant("payments"))


def test_a_tenant_dates_from_the_commit_that_made_it(portal_without_clusters):
    portal, first = portal_without_clusters, since()
    portal.apply("admin", documents.tenant("payments", description="Edited"))
    assert since() == first == Revision.objects.filter(kind="Tenant").earliest("id").created_at

    change = replace_payments(portal)
    assert since() == change.revisions.get().created_at > first
    assert since("search") == first


def test_a_former_tenants_rows_are_left_out_for_members_only(portal_without_clusters):
    portal = portal_without_clusters
    old = portal.commit(documents.mapping("old"))
    replace_payments(portal)
    new = portal.commit(documents.mapping("new"))

    def seen_by(name):
        changes = Change.objects.exclude(tenant=None)
        return set(own_history(portal.actor(name), changes, "created_at"))

    assert seen_by("payments-viewer") == {new}
    assert seen_by("search-owner") == set()
    assert seen_by("auditor") == {old, new}


def test_the_migration_finds_the_same_dates_in_the_revisions(portal_without_clusters):
    portal = portal_without_clusters
    replace_payments(portal)
    replace_payments(portal)
    portal.apply("admin", documents.tenant("payments", description="Edited"))
    portal.remove("admin", Ref("Tenant", "search"), "keep")
    dates = dict(Tenant.objects.values_list("name", "since"))

    Tenant.objects.update(since=None)
    import_module("portal.tenants.migrations.0004_tenant_since").date_from_revisions(apps, None)
    assert dict(Tenant.objects.values_list("name", "since")) == dates
