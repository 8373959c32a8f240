"""What was true at an earlier time can be asked later."""

from django.utils import timezone

from portal.changes.models import Revision
from portal.documents.fields import Ref
from portal.mappings.models import Exposure
from portal.tenants.models import KeyGrant, Membership, NamespaceGrant
from tests.changes.support import members
from tests.support.documents import mapping, tenant


def test_every_kind_has_revisions(portal):
    portal.commit(mapping())
    kinds = set(Revision.objects.values_list("kind", flat=True))
    assert kinds == {"Environment", "Cluster", "Backend", "Tenant", "Mapping"}


def test_a_new_role_closes_the_old_row_at_the_same_instant(portal):
    change = portal.apply("admin", tenant(members=members(editor="approver", owner="owner")))
    rows = Membership.objects.filter(user__username="payments-editor")
    old, new = rows.order_by("valid_from")
    assert (old.valid_to, old.ended_by, new.authorised_by) == (new.valid_from, change.id, change.id)
    assert rows.as_of(old.valid_from).get().role == "editor"
    assert rows.as_of(new.valid_from).get().role == "approver"
    assert Membership.objects.get(user__username="payments-owner").valid_from == old.valid_from


def test_removing_a_tenant_closes_its_members_and_grants(portal):
    earlier = timezone.now()
    portal.remove("admin", Ref("Tenant", "payments"))
    for model, count in ((Membership, 4), (NamespaceGrant, 4), (KeyGrant, 1)):
        rows = model.objects.filter(tenant__name="payments")
        assert (rows.as_of(earlier).count(), rows.current().count()) == (count, 0)


def test_a_key_stays_exposed_until_the_cluster_confirms_otherwise(portal):
    first = portal.commit(mapping())
    second = portal.commit(mapping(key="payments/dev/new"))
    portal.apply("admin", tenant(backends=[]))
    portal.commit_removal(secret="remove")
    exposed = Exposure.objects.as_of(timezone.now()).values_list("key", "authorised_by")
    assert dict(exposed) == {"payments/dev/db": first.id, "payments/dev/new": second.id}
