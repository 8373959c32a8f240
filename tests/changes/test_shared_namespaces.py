"""Grants of some names in a namespace."""

from dataclasses import astuple

import pytest

from portal.changes.received import received_by
from portal.documents.fields import Ref
from portal.inventory.findings import Assessor
from portal.inventory.queries import secrets_for
from portal.mappings.models import Delivery
from portal.mappings.queries import deliveries_for
from tests.changes.support import refusal_of, warnings
from tests.inventory.rows import unmanaged
from tests.stores.support import managed_vault
from tests.support import documents
from tests.support.namespaces import guest, has_namespaces, states


def everywhere(name="pull", **spec):
    return documents.mapping(name, "platform", **{"namespace": "*"} | spec)


def test_sixty_teams_take_one_grant_two_mappings_and_one_approval(portal):
    teams = [f"team-{number}" for number in range(60)]
    portal.apply("admin", *(documents.tenant(name, members=[]) for name in teams))
    has_namespaces("prod-eu-1", [*teams, "kube-system"])

    granted = portal.apply("admin", guest())
    change = portal.apply(
        "search-editor", *(everywhere(n, to=["prod"]) for n in ("pull", "wildcard-tls"))
    )
    assert portal.approve("search-approver", change).state == "committed"

    assert Delivery.objects.filter(state="pending").count() == 120
    assert (
        "Tenant platform grants the Secrets pull, wildcard-* in the namespace * in prod."
        in granted.flags
    )
    for plan in (granted, change):
        assert (
            "Kubernetes separates nothing inside a namespace" in warnings(plan)["shared-namespace"]
        )


def test_a_team_sees_what_it_receives_and_cannot_touch_it(portal):
    has_namespaces("dev-1", ["payments", "payments-jobs", "elsewhere"])
    portal.apply("admin", guest())
    portal.apply("search-editor", everywhere())
    portal.commit(documents.mapping())
    editor = portal.actor("payments-editor")

    assert [astuple(row) for row in received_by(editor, "payments")] == [
        ("platform", "pull", name, "dev-1", "pull", "pending")
        for name in ("payments", "payments-jobs")
    ]
    assert received_by(portal.actor("search-editor"), "platform") == []
    assert [delivery.name for delivery in deliveries_for(editor)] == ["db"]
    assert refusal_of(received_by, editor, "platform").status == 404
    assert (
        refusal_of(portal.remove, "payments-editor", Ref("Mapping", "pull", "platform")).status
        == 404
    )
    pruned = portal.apply("payments-editor", documents.mapping(), prune="payments", dry_run=True)
    assert pruned.state == "unchanged"


@pytest.mark.parametrize(
    ("user", "mapping"),
    [
        ("payments-editor", documents.mapping("pull")),
        ("payments-editor", documents.mapping("mine", target={"name": "wildcard-tls"})),
        ("payments-editor", documents.mapping("pull", namespace="payments-*")),
        ("search-editor", everywhere("db")),
        ("search-editor", everywhere("other", target={"name": "pull"})),
        ("search-editor", everywhere("pull", namespace="payments", target={"name": "db"})),
    ],
)
def test_a_name_has_one_owner(portal, user, mapping):
    has_namespaces("dev-1", ["payments", "payments-jobs"])
    portal.apply("admin", guest())
    assert refusal_of(portal.apply, user, mapping).code == "name-not-granted"


def test_a_grant_that_would_take_a_name_in_use_says_what_is_in_the_way(portal):
    portal.commit(documents.mapping("registry", target={"name": "pull"}))
    refusal = refusal_of(portal.apply, "admin", guest())
    assert (refusal.status, refusal.code) == (409, "in-use")
    assert "pull of payments/registry in payments on dev-1" in refusal.problems[0].message
    assert portal.apply("admin", guest(names=["search"])).state == "committed"


def test_a_name_that_is_given_back_goes_to_the_mapping_that_wants_it(portal):
    has_namespaces("dev-1", ["payments", "payments-jobs"])
    portal.apply("admin", guest(names=["payments-jobs"]))
    portal.commit(documents.mapping("pull", namespace="*"))
    assert list(states()) == ["payments"]
    portal.remove("admin", Ref("Tenant", "platform"))
    assert list(states()) == ["payments", "payments-jobs"]


@pytest.mark.parametrize(
    ("other", "code"),
    [
        (guest("b", ["shared"], ["pull"]), "name-overlap"),
        (guest("b", ["shared"], ["wild*"]), "name-overlap"),
        (guest("b", ["shared"], ["wildcard-b"]), "name-overlap"),
        (guest("b", ["shared"], ["b-*", "wildcard"]), None),
    ],
)
def test_teams_share_a_namespace_by_names_that_do_not_overlap(portal, other, code):
    portal.apply("admin", guest())
    if code:
        assert refusal_of(portal.apply, "admin", other).code == code
    else:
        assert portal.apply("admin", other).state == "committed"


def test_each_tenant_has_its_own_store_and_none_writes_anothers_credential(portal):
    def grants(name, **identity):
        return [{"name": "vault", "prefixes": [f"{name}/"], "identity": {"role": name} | identity}]

    ibm = documents.backend("ibm", provider="ibm-secrets-manager", vault=None)
    keyed = {
        "name": "ibm",
        "prefixes": ["a/"],
        "identity": {"apiKeySecret": {"name": "wildcard-key"}},
    }
    portal.apply(
        "admin",
        managed_vault(),
        ibm,
        documents.tenant(backends=[*grants("payments"), keyed]),
        guest(backends=grants("platform")),
    )
    portal.commit(documents.mapping())
    portal.apply("search-editor", everywhere(namespace="payments"))

    stores = Delivery.objects.order_by("id").values_list("spec__secretStoreRef__name", flat=True)
    assert list(stores) == ["secret-portal-vault", "secret-portal-vault.platform"]
    greedy = everywhere("wildcard-key", namespace="payments")
    assert refusal_of(portal.apply, "search-editor", greedy).code == "protected-name"
    thief = documents.backend(
        "thief", store={"existing": {"kind": "SecretStore", "name": stores[1]}}
    )
    assert refusal_of(portal.apply, "admin", thief).code == "protected-name"


def test_a_guest_sees_and_may_adopt_only_its_own_names(portal):
    portal.apply("admin", guest())
    rows = [unmanaged(name) for name in ("pull", "db")]
    assert [row.name for row in secrets_for(portal.actor("search-editor"))] == ["pull"]
    assert len(secrets_for(portal.actor("payments-editor"))) == 2
    assert [Assessor().owner(row) for row in rows] == ["platform", "payments"]
