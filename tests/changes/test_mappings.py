"""A tenant's changes: their plans, their warnings, and the deliveries that they start and end."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from portal.changes import proposing, queries
from portal.documents.fields import Ref
from portal.mappings.models import Delivery, Removal
from tests.changes.support import deliveries, in_region, refusal_of, warnings
from tests.support.documents import backend, mapping, tenant

DB = Ref("Mapping", "db", "payments")


def test_the_plan_shows_the_diff_and_what_is_exposed_where(portal):
    portal.commit(mapping(to=["prod"]))
    plan = portal.apply("payments-editor", mapping(to=["prod"], key="payments/prod/new")).plan
    assert "\n+      key: payments/prod/new\n" in plan["documents"][0]["diff"]
    assert plan["deliveries"] == [
        {
            "action": "update",
            "tenant": "payments",
            "mapping": "db",
            "environment": "prod",
            "namespace": "payments",
            "clusters": ["prod-eu-1", "prod-us-1"],
            "secretName": "db",
            "keys": ["payments/prod/new"],
            "addedKeys": ["payments/prod/new"],
            "droppedKeys": ["payments/prod/db"],
            "cause": "",
            "secret": "",
        }
    ]


def test_a_key_of_the_same_name_in_another_backend_is_a_new_exposure(portal):
    grants = [{"name": name, "prefixes": ["payments/"]} for name in ("vault", "second")]
    second = backend("second", vault={"server": "https://vault.example", "mount": "other"})
    portal.apply("admin", second, tenant(backends=grants))
    portal.commit(mapping())

    [entry] = portal.commit(mapping(backend="second")).plan["deliveries"]

    assert entry["addedKeys"] == entry["droppedKeys"] == ["payments/dev/db"]


def test_warnings_of_a_new_mapping(portal):
    def warned(**spec):
        return warnings(portal.apply("payments-editor", mapping(**spec), dry_run=True))

    assert list(warned()) == ["replaces-secret"]
    assert list(warned(destinations=in_region("mars"))) == ["no-cluster"]
    assert list(warned(target={"creationPolicy": "Merge"})) == ["merges-into-secret"]
    assert "literal-value" in warned(target={"template": {"data": {"user": "app"}}})
    assert "86,400 times a month" in warned(to=["prod"], refreshInterval="1m")["backend-calls"]


def test_warnings_of_an_edit(portal):
    def warned(**spec):
        return list(warnings(portal.apply("payments-editor", mapping(**spec), dry_run=True)))

    portal.commit(mapping())
    assert warned(target={"template": {"type": "Opaque"}}) == []
    assert warned(target={"template": {"type": "kubernetes.io/basic-auth"}}) == [
        "secret-cannot-change"
    ]
    assert warned(refreshPolicy="CreatedOnce", key="payments/dev/new") == ["edit-ignored"]


def test_the_approver_is_told_that_find_matches_future_keys(portal):
    grant = {"name": "vault", "prefixes": ["*"], "shared": True, "allowFind": True}
    portal.apply("admin", tenant(backends=[grant]))
    find = {"find": {"path": "payments/${environment}", "name": {"regexp": "."}}}
    assert "find-matches-future-keys" in warnings(portal.commit(mapping(data=[], dataFrom=[find])))
    assert Delivery.objects.get().keys == ["payments/dev*"]


def test_a_production_key_within_reach_of_dev_is_pointed_out(portal):
    loose = tenant(backends=[{"name": "vault", "prefixes": ["payments/"]}])
    assert "reachable in dev" in warnings(portal.apply("admin", loose))["weaker-rule"]
    assert "weaker-rule" in warnings(portal.apply("payments-editor", mapping(to=["prod"])))


def test_a_backend_sets_the_shortest_interval(portal):
    portal.apply("admin", backend(minRefreshInterval="15m"))
    refusal = refusal_of(portal.commit, mapping(refreshInterval="14m59s"))
    assert refusal.code == "interval-too-short"
    assert portal.commit(mapping(refreshInterval="900s")).state == "committed"


def test_a_backend_other_than_vault_needs_no_connection(portal):
    portal.apply("admin", backend(provider="aws-secrets-manager", vault=None))
    portal.commit(mapping())
    assert Delivery.objects.get().spec["data"][0]["remoteRef"]["key"] == "payments/dev/db"


def test_a_destination_without_a_cluster_is_checked_all_the_same(portal):
    document = mapping(destinations=in_region("mars"), key="search/prod/db")
    assert refusal_of(portal.commit, document).code == "key-not-granted"


@pytest.mark.parametrize(("secret", "fate"), [("", "keep"), ("keep", "keep"), ("remove", "remove")])
def test_each_way_of_ending_a_delivery_stores_the_choice(portal, secret, fate):
    portal.commit(mapping(destinations=in_region("eu")))
    portal.commit(
        *(mapping(name, to=["prod"]) for name in ("db", "removed", "dropped", "narrowed"))
    )
    back = proposing.roll_back(portal.actor("payments-editor"), DB, 1, secret=secret)
    changes = {
        "db": portal.approve("payments-approver", back),
        "removed": portal.commit_removal("removed", secret=secret),
        "dropped": portal.commit(mapping("dropped"), secret=secret),
        "narrowed": portal.commit(mapping("narrowed", destinations=in_region("eu")), secret=secret),
    }
    for name, change in changes.items():
        assert deliveries(name)["prod-us-1"] == f"removing {fate}"
        assert [d["secret"] for d in change.plan["deliveries"] if d["action"] == "end"] == [fate]
        assert ("removes-secret" in warnings(change)) == (fate == "remove")
    assert deliveries("narrowed")["prod-eu-1"] == "pending"


def test_a_secret_that_the_operator_does_not_own_cannot_be_removed(portal):
    portal.commit(mapping(target={"creationPolicy": "Orphan"}))
    advice = warnings(portal.commit_removal(secret="remove"))["secret-stays"]
    assert "kubectl delete secret db --namespace payments" in advice


def test_a_removal_needs_no_grant(portal):
    portal.commit(mapping(to=["dev", "prod"]))
    portal.apply("admin", tenant(backends=[], namespaces=[]))
    assert refusal_of(portal.commit, mapping(refreshInterval="2h")).code == "backend-not-granted"
    portal.commit(mapping(destinations=in_region("eu")))
    assert deliveries() == {
        "dev-1": "removing keep",
        "prod-eu-1": "blocked grant-withdrawn",
        "prod-us-1": "removing keep",
    }
    assert refusal_of(portal.commit, mapping(to=["prod"])).code == "backend-not-granted"
    portal.commit_removal()
    assert not Delivery.objects.wanted().exists()


def test_a_rename_needs_remove_and_leaves_the_template_alone(portal):
    portal.commit(mapping())
    renamed = mapping(target={"name": "new"})
    reshaped = mapping(target={"name": "new", "template": {"data": {"a": "{{ .password }}"}}})
    assert refusal_of(portal.commit, renamed).code == "rename-removes-secret"
    assert refusal_of(portal.commit, reshaped, secret="remove").code == "rename-with-template"
    assert "Destructive" in warnings(portal.commit(renamed, secret="remove"))["renames-secret"]
    assert (Delivery.objects.get().secret_name, Removal.objects.count()) == ("new", 0)
    assert refusal_of(portal.commit, mapping(externalSecretName="new")).code == "immutable-field"


def test_a_name_in_a_namespace_belongs_to_one_mapping(portal):
    portal.commit(mapping())
    same_secret = mapping("other", target={"name": "db"})
    same_object = mapping("other", externalSecretName="db", target={"name": "other"})
    twins = [mapping(name, target={"name": "twin"}) for name in "ab"]
    for documents in ([same_secret], [same_object], twins):
        assert refusal_of(portal.commit, *documents).code == "name-taken"
    elsewhere = mapping("other", namespace="payments-jobs", target={"name": "db"})
    assert portal.commit(elsewhere).state == "committed"


def test_of_two_pending_changes_for_one_secret_exactly_one_commits(portal):
    first, second = (
        portal.apply("payments-editor", mapping(name, to=["prod"], target={"name": "shared"}))
        for name in "ab"
    )
    assert portal.approve("payments-approver", second).state == "committed"
    assert refusal_of(portal.approve, "payments-approver", first).status == 409
    assert deliveries("a") == {}


def test_adding_a_destination_again_does_not_cancel_its_removal(portal):
    portal.commit(mapping())
    portal.commit_removal(secret="remove")
    portal.commit(mapping())
    rows = Delivery.objects.order_by("id").values_list("state", "revision", "removal__secret")
    assert list(rows) == [("removing", 1, "remove"), ("pending", 3, None)]


def test_a_rollback_is_the_next_revision(portal):
    editor = portal.actor("payments-editor")
    portal.commit(mapping())
    portal.commit_removal()
    assert refusal_of(proposing.roll_back, editor, DB, 2).status == 422
    assert refusal_of(proposing.roll_back, editor, DB, 9).status == 404
    proposing.roll_back(editor, DB, 1)
    revisions = [(r.number, r.document) for r in queries.revisions_for(editor, DB)]
    assert revisions == [(3, mapping()), (2, None), (1, mapping())]


@pytest.mark.parametrize(("limit", "value"), [("MAX_DELIVERIES", 3), ("MAX_DELIVERED_BYTES", 450)])
def test_a_change_that_fans_out_too_far_is_refused(portal, monkeypatch, limit, value):
    monkeypatch.setattr(f"portal.changes.checks.{limit}", value)
    first, second = (mapping(name, to=["prod"]) for name in "ab")
    assert refusal_of(portal.commit, first, second).status == 413
    assert portal.commit(first).state == "committed"


def test_queries_do_not_grow_with_the_number_of_mappings(portal):
    def count(names, **spec):
        with CaptureQueriesContext(connection) as captured:
            portal.commit(*(mapping(name, to=["prod"], **spec) for name in names))
        inserts = [q["sql"].split()[2] for q in captured if q["sql"].startswith("INSERT")]
        assert len(inserts) < 60  # In batches.
        once_if_large = ("sqlite_s", "ANALYZE", "SET CONSTRAINTS")
        upkeep = [q for q in captured if any(word in q["sql"] for word in once_if_large)]
        return len(captured) - len(inserts) - len(upkeep)

    many = [f"m{n}" for n in range(200)]
    count(["first"])  # The process has read the clusters, and there is a tally to add to.
    assert count(many) == count(["one"])
    assert count(many, key="payments/prod/new") == count(["one"], key="payments/prod/new")
