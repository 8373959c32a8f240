"""What an admin's changes do to deliveries. None ends without a choice about its Secret."""

import json

import pytest

from portal.documents.fields import Ref
from portal.mappings.models import Delivery, Mapping, Removal
from portal.mappings.queries import deliveries_for
from tests.changes.support import deliveries, in_region, refusal_of
from tests.support.documents import backend, cluster, mapping, tenant

RELABELLED = cluster("prod-eu-1", "prod", {"region": "uk"})
NO_KEYS = tenant(backends=[])


@pytest.fixture
def delivered(portal):
    portal.commit(mapping(destinations=in_region("eu")))
    return portal


def delivery_ref(**filters):
    return Ref("Delivery", str(Delivery.objects.wanted().get(**filters).id))


def test_a_new_cluster_receives_what_was_approved_for_its_environment(delivered):
    delivered.apply("payments-editor", mapping("unapproved", to=["prod"]))
    delivered.apply(
        "admin",
        cluster("prod-eu-2", "prod", {"region": "eu"}),
        cluster("dev-eu-1", "dev", {"region": "eu"}),
    )
    assert deliveries() == {"prod-eu-1": "pending", "prod-eu-2": "pending"}
    assert deliveries("unapproved") == {}


def test_a_clusters_environment_changes_only_while_it_has_no_deliveries(delivered):
    assert refusal_of(delivered.apply, "admin", cluster("prod-eu-1", "dev")).code == "in-use"
    assert delivered.apply("admin", cluster("prod-us-1", "dev")).state == "committed"


@pytest.mark.parametrize(
    ("document", "original", "cause"),
    [
        (RELABELLED, cluster("prod-eu-1", "prod", {"region": "eu"}), "held"),
        (NO_KEYS, tenant(), "grant-withdrawn"),
        (tenant(namespaces=[]), tenant(), "grant-withdrawn"),
    ],
)
def test_without_a_choice_a_delivery_is_blocked_until_that_is_undone(
    delivered, document, original, cause
):
    change = delivered.apply("admin", document)
    assert [(d["action"], d["cause"]) for d in change.plan["deliveries"]] == [("block", cause)]
    assert (deliveries(), Removal.objects.count()) == ({"prod-eu-1": f"blocked {cause}"}, 0)
    assert delivered.events(action="delivery.block")[0]["tenant"] == "payments"
    delivered.apply("admin", original)
    assert deliveries() == {"prod-eu-1": "pending"}


@pytest.mark.parametrize("secret", ["keep", "remove"])
@pytest.mark.parametrize("document", [RELABELLED, NO_KEYS], ids=["labels", "grant"])
def test_with_a_choice_it_ends_and_no_other_does(delivered, document, secret):
    delivered.commit(mapping(tenant="search", to=["prod"]))
    delivered.apply("admin", document, secret=secret)
    assert deliveries() == {"prod-eu-1": f"removing {secret}"}
    assert set(deliveries(tenant="search").values()) == {"pending"}
    assert delivered.events(action="delivery.end")[0]["detail"]["secret"] == secret


@pytest.mark.parametrize(
    ("secret", "state"), [("", "blocked grant-withdrawn"), ("remove", "removing remove")]
)
def test_withdrawing_a_grant_reaches_a_held_delivery(delivered, secret, state):
    delivered.apply("admin", RELABELLED)
    delivered.apply("admin", NO_KEYS, secret=secret)
    assert deliveries() == {"prod-eu-1": state}


def test_an_unrelated_edit_leaves_a_held_delivery_alone(delivered):
    delivered.apply("admin", RELABELLED)
    edit = mapping(destinations=in_region("eu"), refreshInterval="2h")
    delivered.commit(edit, secret="remove")
    assert deliveries() == {"prod-eu-1": "blocked held"}


@pytest.mark.parametrize("ref", [Ref("Cluster", "prod-eu-1"), Ref("Tenant", "payments")], ids=str)
def test_removing_a_cluster_or_a_tenant_needs_the_choice(delivered, ref):
    refusal = refusal_of(delivered.remove, "admin", ref)
    assert refusal.code == "choice-required"
    assert "1 delivery, of db" in refusal.message
    delivered.remove("admin", ref, "remove")
    assert deliveries() == {"prod-eu-1": "removing remove"}
    assert Mapping.objects.live().exists() == (ref.kind == "Cluster")


def test_what_is_in_use_is_not_removed(delivered):
    for ref in (Ref("Backend", "vault"), Ref("Environment", "prod")):
        assert refusal_of(delivered.remove, "admin", ref, "remove").code == "in-use"
    other_provider = backend(provider="other", vault=None)
    assert "payments/db" in refusal_of(delivered.apply, "admin", other_provider).message


def test_a_backend_that_moves_takes_its_deliveries_along(delivered):
    delivered.apply("admin", backend(vault={"server": "https://vault.example", "mount": "kv"}))
    assert Delivery.objects.get().spec["data"][0]["remoteRef"]["key"] == "kv/data/payments/prod/db"


def test_only_an_admin_ends_a_delivery_by_hand_and_only_a_blocked_one(delivered):
    ref = delivery_ref()
    assert refusal_of(delivered.remove, "admin", ref, "remove").status == 409
    delivered.apply("admin", NO_KEYS)
    assert refusal_of(delivered.remove, "payments-owner", ref, "remove").status == 403
    assert refusal_of(delivered.remove, "search-owner", ref, "remove").status == 404
    delivered.remove("admin", ref)
    assert deliveries() == {"prod-eu-1": "removing keep"}


@pytest.fixture
def rivals(delivered):
    """A second mapping wants the same Secret on clusters that have another label."""
    gold = [{"environment": "prod", "namespace": "payments", "clusterLabels": {"tier": "gold"}}]
    delivered.commit(mapping("rival", destinations=gold, target={"name": "db"}))
    return delivered


def test_when_labels_make_two_mappings_collide_the_existing_delivery_stays(rivals):
    both = {"region": "eu", "tier": "gold"}
    rivals.apply("admin", cluster("prod-eu-1", "prod", both), cluster("new", "prod", both))
    assert deliveries() == {"prod-eu-1": "pending", "new": "blocked name-taken"}
    assert deliveries("rival") == dict.fromkeys(["prod-eu-1", "new"], "blocked name-taken")
    rivals.commit_removal()
    assert deliveries("rival") == dict.fromkeys(["prod-eu-1", "new"], "pending")


def test_ending_a_delivery_by_hand_frees_its_name(rivals):
    rivals.apply("admin", cluster("prod-eu-1", "prod", {"tier": "gold"}))
    assert deliveries("rival") == {"prod-eu-1": "blocked name-taken"}
    change = rivals.remove("admin", delivery_ref(mapping__name="db"))
    assert change.summary == "End the delivery payments/db on prod-eu-1"
    assert deliveries("rival") == {"prod-eu-1": "pending"}


@pytest.fixture
def handed_over(delivered):
    """The namespace payments is search's now, and search has a mapping of the same name for it."""
    namespaces = [{"environment": "prod", "names": ["payments"]}]
    delivered.apply("admin", tenant(namespaces=[]), tenant("search", namespaces=namespaces))
    gold = [{"environment": "prod", "namespace": "payments", "clusterLabels": {"tier": "gold"}}]
    delivered.commit(mapping(tenant="search", destinations=gold))
    return delivered


def test_a_former_tenant_of_a_namespace_takes_no_name_on_a_new_cluster(handed_over):
    handed_over.apply("admin", cluster("new", "prod", {"region": "eu", "tier": "gold"}))
    assert deliveries(tenant="search") == {"new": "pending"}


def test_freeing_a_name_for_another_tenant_does_not_reveal_it(handed_over):
    handed_over.apply("admin", cluster("prod-eu-1", "prod", {"region": "eu", "tier": "gold"}))
    change = handed_over.commit_removal()
    assert deliveries(tenant="search") == {"prod-eu-1": "pending"}
    assert "search" not in json.dumps([change.plan, change.warnings, change.summary])


def test_unknown_names_are_refused_with_the_fix(portal):
    strange = tenant(members=[{"user": "nobody", "role": "owner"}])
    assert "no user nobody" in refusal_of(portal.apply, "admin", strange).message
    assert "Did you mean 'prod'?" in refusal_of(portal.apply, "admin", cluster("a", "prd")).message


def test_a_cluster_at_a_new_address_is_not_known_until_it_is_seen(delivered):
    moved = cluster(
        "prod-eu-1", "prod", {"region": "eu"}, connection={"server": "https://127.0.0.1:2"}
    )

    delivered.apply("admin", moved)

    assert [d.shown_state for d in deliveries_for(delivered.actor("admin"))] == ["unreachable"]
