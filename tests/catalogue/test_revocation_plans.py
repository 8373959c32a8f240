"""What a revocation says it will do, and what it tells the teams."""

from portal.catalogue.revoking import restore_key, revoke_key
from tests.api.client import Caller
from tests.catalogue.support import warned
from tests.inventory.rows import reference, unmanaged, unmanaged_store
from tests.mappings.test_contents import KEY, confirm_removals
from tests.support.documents import backend, mapping
from tests.web.pages import visit


def test_the_plan_lists_each_secret_that_stays_with_its_command(portal):
    portal.commit(
        mapping("kept"), mapping("orphan", target={"creationPolicy": "Orphan"}), mapping()
    )
    portal.commit_removal("kept")
    confirm_removals()
    unmanaged_store("vault")
    unmanaged("theirs", reference(KEY))

    plan = revoke_key(portal.actor("admin"), "vault", KEY, dry_run=True)

    staying = [w["message"] for w in plan.warnings if w["code"] == "secret-stays"]
    assert [
        message.partition("run: ")[2].replace(" --namespace payments", "") for message in staying
    ] == [
        "kubectl delete secret kept",
        "kubectl delete secret orphan",
        "kubectl delete externalsecret theirs; kubectl delete secret theirs",
    ]
    assert warned(plan)["removes-secret"].count("deletes the Secret") == 1
    page = visit(portal, "admin", f"/keys/revoke/?backend=vault&key={KEY}").text
    assert (page.count("and removes the Secret"), page.count("cannot remove the Secret")) == (1, 1)


def test_a_key_that_nothing_knows_is_warned_of(portal):
    portal.commit(mapping())

    for key, is_known in ((KEY, True), ("payments/dev/bd", False)):
        plan = revoke_key(portal.actor("admin"), "vault", key, dry_run=True)
        assert ("unknown-key" not in warned(plan)) == is_known


def test_the_change_names_the_key_and_the_team_is_told_what_it_lost(portal):
    portal.apply("admin", backend("twin"))
    portal.commit(mapping())
    admin, team = portal.actor("admin"), Caller("payments-viewer")

    assert revoke_key(admin, "vault", KEY).summary == f"Revoke the key {KEY}"
    confirm_removals()

    [problem] = team.list("problems/")
    assert (problem["cause"], problem["mapping"]) == ("key-revoked", "db")
    assert Caller("search-viewer").list("problems/") == []
    assert "revoked a key" in visit(portal, "payments-viewer", "/").text
    [event] = portal.events(action="key.revoke", tenant="payments")
    assert event["detail"] == {"backend": "vault", "mappings": ["db"], "deliveries": 1, "copies": 0}
    assert restore_key(admin, "vault", KEY).summary == f"Restore the key {KEY}"
    assert team.list("problems/") == []


def test_revoking_in_a_document_says_that_it_deletes_nothing(portal):
    portal.commit(mapping())

    change = portal.apply("admin", backend(revokedKeys=[{"key": KEY}]))

    assert change.summary == f"Revoke the key {KEY}"
    assert "this change does not delete it" in warned(change)["secret-stays"]
