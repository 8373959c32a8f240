"""Destinations that follow namespaces. A worker's findings are recorded by hand."""

import pytest

from portal.changes import proposing
from portal.changes.edits import Proposal
from portal.changes.gaps import GapFinder
from portal.changes.redescribing import describe_outdated
from portal.documents.fields import Ref
from portal.fleet.models import NamespaceList
from portal.mappings.models import Delivery, Exposure, Mapping
from portal.mappings.queries import troubles_for
from portal.transfer.plain_manifests import export_manifests
from tests.changes.support import refusal_of, warnings
from tests.support import documents
from tests.support.namespaces import has_namespaces, loses_namespaces, states

TEAM = {"team": "payments"}


def following(pattern="payments-pr-*", environment="dev", labels=None, **spec):
    destination = {"environment": environment, "namespace": pattern, "namespaceLabels": labels}
    return documents.mapping(destinations=[destination], **spec)


def gaps():
    delivered = set(Delivery.objects.wanted().values_list("cluster__name", "namespace"))
    return [gap.cause for gap in GapFinder().gaps_of(Mapping.objects.get(name="db"), delivered)]


def test_the_approver_is_told_what_matches_and_later_ones_need_no_approval(portal):
    has_namespaces("prod-eu-1", ["payments", "payments-pr-1", "search-pr-1"])
    change = portal.apply("payments-editor", following(environment="prod"))
    said = warnings(change)
    assert "matches 1 namespace on 1 cluster now: payments-pr-1" in said["follows-namespaces"]
    assert "no further approval. So whoever may create such a" in said["follows-namespaces"]
    assert "namespaces of prod-us-1, so more may match" in said["namespaces-unknown"]

    has_namespaces("prod-us-1", ["payments-pr-2"])
    assert not Delivery.objects.exists()
    describe_outdated()
    change.refresh_from_db()
    assert "2 namespaces on 2 clusters" in warnings(change)["follows-namespaces"]
    portal.approve("payments-approver", change)

    has_namespaces("prod-us-1", ["payments-pr-3"])

    assert states() == {f"payments-pr-{number}": "pending" for number in (1, 2, 3)}
    [event] = portal.events(action="delivery.create")
    assert (event["change_id"], event["detail"]["namespace"]) == (str(change.id), "payments-pr-3")
    assert {row.authorised_by for row in Exposure.objects.all()} == {change.id}


def test_a_label_never_leads_out_of_the_grants_or_into_a_reserved_namespace(portal):
    granted = [{"environment": "dev", "names": ["payments*", "kube-public", "ku*", "ops"]}]
    cluster = documents.cluster("dev-1", operatorNamespaces=["payments-eso"])
    portal.apply("admin", documents.tenant(namespaces=granted), cluster)
    portal.commit(following("*", labels=TEAM))
    labelled = ("payments", "search", "nobodys", "kube-public", "kube-system", "payments-eso")
    has_namespaces("dev-1", dict.fromkeys(labelled, TEAM) | {"ops": {"team": "other"}})
    assert states() == {"payments": "pending"}


@pytest.mark.parametrize(
    ("mapping", "code"),
    [
        (following("search-*"), "namespace-not-granted"),
        (following("kube-*"), "namespace-not-granted"),
        (following("search", labels=TEAM), "namespace-not-granted"),
        (following("*", key="search/dev/${namespace}"), "key-not-granted"),
    ],
)
def test_what_could_never_match_is_refused_before_anything_does(portal, mapping, code):
    assert refusal_of(portal.commit, mapping).code == code


def test_a_deleted_namespace_leaves_no_problem_and_no_copy(portal):
    has_namespaces("dev-1", ["payments-pr-1", "payments-pr-2"])
    portal.commit(documents.mapping("old", namespace="payments-pr-1"))
    portal.commit_removal("old", secret="keep")
    change = portal.commit(following())

    has_namespaces("dev-1", ["payments-pr-1"], is_terminating=True)
    assert states() == {"payments-pr-1": "removing", "payments-pr-2": "pending"}
    loses_namespaces("dev-1", "payments-pr-1", "payments-pr-2")

    assert not Delivery.objects.open().exists()
    assert troubles_for(portal.actor("admin")) == []
    assert {(row.retained_copy, row.fate) for row in Exposure.objects.all()} == {(False, "deleted")}
    assert len(portal.events(action="delivery.remove", change_id=change.id)) == 2
    assert gaps() == ["no-namespace"]


def test_at_an_address_that_leads_elsewhere_the_copies_may_remain(portal):
    has_namespaces("dev-1", ["payments-pr-1"])
    portal.commit(following())
    loses_namespaces("dev-1", "payments-pr-1", is_same_cluster=False)
    assert (states(), Exposure.objects.get().retained_copy) == ({}, True)


def test_a_named_namespace_is_waited_for(portal):
    has_namespaces("dev-1", ["payments"])
    both = [{"environment": "dev", "namespace": name} for name in ("payments", "*")]
    portal.commit(documents.mapping(destinations=both))
    loses_namespaces("dev-1", "payments")
    assert states() == {"payments": "pending"}


def test_a_namespace_made_again_keeps_its_delivery_only_if_it_still_matches(portal):
    has_namespaces("dev-1", {"payments-a": TEAM, "payments-b": TEAM})
    portal.commit(following("*", labels=TEAM))
    has_namespaces("dev-1", {"payments-a": TEAM, "payments-b": {}}, uid="second")
    assert states() == {"payments-a": "pending"}


def test_one_that_loses_its_label_is_held_for_a_person(portal):
    has_namespaces("dev-1", {"payments-a": TEAM, "payments-b": TEAM})
    portal.commit(following("*", labels=TEAM))

    has_namespaces("dev-1", ["payments-a", "payments-b"])
    portal.commit(following("*", labels=TEAM, refreshInterval="2h"), secret="remove")

    assert states() == {"payments-a": "blocked held", "payments-b": "blocked held"}
    held = Ref("Delivery", str(Delivery.objects.get(namespace="payments-b").id))
    proposing.propose(portal.actor("admin"), Proposal([], [held], "remove"))
    has_namespaces("dev-1", {"payments-a": TEAM})
    assert states() == {"payments-a": "pending", "payments-b": "removing"}
    assert Delivery.objects.get(namespace="payments-a").spec["refreshInterval"] == "2h"


def test_a_widened_grant_shows_what_it_brings_and_a_narrowed_one_blocks(portal):
    has_namespaces("dev-1", ["payments", "shop-1", "shop-2"])
    portal.commit(following("*"))
    wider = documents.tenant(namespaces=[{"environment": "dev", "names": ["payments", "shop-*"]}])

    plan = portal.apply("admin", wider).plan["deliveries"]
    assert [(e["action"], e["namespace"]) for e in plan] == [
        ("create", "shop-1"),
        ("create", "shop-2"),
    ]

    portal.apply("admin", documents.tenant())
    assert set(states().values()) == {"pending", "blocked grant-withdrawn"}


def test_a_new_cluster_is_warned_of_patterns_and_a_failed_list_is_a_gap(portal):
    has_namespaces("dev-1", ["payments-pr-1"])
    portal.commit(following())
    assert gaps() == []
    NamespaceList.objects.update(error="permission-denied")
    assert gaps() == ["namespaces-unknown"]
    added = portal.apply("admin", documents.cluster("dev-2"))
    assert "receive payments/db" in warnings(added)["follows-namespaces"]


def test_a_new_namespace_in_which_two_mappings_meet_blocks_both(portal):
    portal.commit(following(), following("*", name="other", target={"name": "db"}))
    has_namespaces("dev-1", ["payments-pr-1"])
    assert set(Delivery.objects.values_list("cause", flat=True)) == {"name-taken"}


def test_an_export_has_what_matches_now_and_says_so(portal):
    has_namespaces("dev-1", ["payments-pr-1", "payments-pr-2", "payments"])
    portal.commit(following())
    export = export_manifests(portal.actor("admin"), "dev-1")
    assert [d["metadata"]["namespace"] for d in export.documents] == [
        "payments-pr-1",
        "payments-pr-2",
    ]
    assert "the ones that match now" in export.notes[0]
    unknown = export_manifests(portal.actor("admin"), "edge", environment="dev")
    assert (unknown.documents, "some or all are missing" in unknown.notes[0]) == ([], True)
