"""A new tenant under a removed one's name sees none of that one's changes and revisions."""

import pytest

from portal.changes import proposing
from portal.changes.queries import change_for, changes_for, revisions_for
from portal.documents.fields import Ref
from tests.changes.support import refusal_of
from tests.support import documents
from tests.web.pages import visit

TENANT, MAPPING = Ref("Tenant", "payments"), Ref("Mapping", "db", "payments")


@pytest.fixture
def old_change(portal):
    portal.apply("admin", documents.tenant(description="The old ledger team"))
    change = portal.commit(documents.mapping(key="payments/dev/old-ledger"))
    portal.remove("admin", TENANT, "keep")
    portal.apply("admin", documents.tenant())
    return change


def numbers(actor, ref):
    return [revision.number for revision in revisions_for(actor, ref)]


def test_its_changes_are_left_to_admins_and_auditors(portal, old_change):
    owner = portal.actor("payments-owner")
    assert not changes_for(owner).exists()
    assert refusal_of(change_for, owner, old_change.id).status == 404
    for name in ("admin", "auditor"):
        assert change_for(portal.actor(name), old_change.id) == old_change


def test_so_are_its_revisions(portal, old_change):
    owner, auditor = portal.actor("payments-owner"), portal.actor("auditor")
    assert refusal_of(revisions_for, owner, MAPPING).status == 404
    portal.commit(documents.mapping())

    assert (numbers(owner, TENANT), numbers(auditor, TENANT)) == ([4], [4, 3, 2, 1])
    assert (numbers(owner, MAPPING), numbers(auditor, MAPPING)) == ([3], [3, 2, 1])
    for ref in (TENANT, MAPPING):
        assert refusal_of(proposing.roll_back, owner, ref, 1, dry_run=True).status == 404
    for url in ("/tenants/payments/revisions/", "/tenants/payments/mappings/db/revisions/"):
        assert "ledger" not in visit(portal, "payments-owner", url).html
        assert "ledger" in visit(portal, "auditor", url).html
