"""Clusters' labels in keys, grants, overrides and templates."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portal.catalogue.listings import listings_for
from portal.catalogue.revoking import revoke_key
from portal.catalogue.uses import key_named
from portal.catalogue.visibility import GrantedNames
from portal.documents.parsing import parse_document
from portal.documents.places import Place
from portal.documents.problems import InvalidDocuments
from portal.mappings.models import Delivery, Exposure
from portal.policy.estate import Estate
from portal.policy.platform import platform_problems
from portal.stores.queries import policies_for
from tests.changes.support import deliveries, in_region, refusal_of, warnings
from tests.support import documents

KEY = "payments/prod/${labels.region}/db"
US = {"clusterLabels": {"region": "us"}, "vault": {"server": "https://us.example", "mount": "kv"}}


def keys():
    return dict(Delivery.objects.wanted().values_list("cluster__name", "keys__0"))


def relabel(portal, name, labels, **options):
    return portal.apply("admin", documents.cluster(name, "prod", labels), **options)


def test_each_cluster_gets_its_regions_key_and_one_without_the_label_is_blocked(portal):
    relabel(portal, "prod-new", {"region": ""})
    change = portal.commit(documents.mapping(to=["prod"], key=KEY))

    assert "The cluster has no label region." in warnings(change)["label-missing"]
    assert deliveries() == {
        "prod-eu-1": "pending",
        "prod-us-1": "pending",
        "prod-new": "blocked label-missing",
    }
    exposed = Exposure.objects.order_by("id").values_list("key", flat=True)
    assert list(exposed) == ["payments/prod/eu/db", "payments/prod/us/db"]

    relabel(portal, "prod-new", {"region": "ap"})
    assert (deliveries()["prod-new"], keys()["prod-new"]) == ("pending", "payments/prod/ap/db")


def test_a_relabelling_shows_its_keys_and_counts_as_widening(portal):
    portal.commit(documents.mapping(to=["prod"], key=KEY))

    change = relabel(portal, "prod-eu-1", {"region": "us"})
    [entry] = change.plan["deliveries"]
    assert (entry["addedKeys"], entry["droppedKeys"]) == (
        ["payments/prod/us/db"],
        ["payments/prod/eu/db"],
    )
    assert "may choose its keys" in change.flags[0]

    relabel(portal, "prod-eu-1", {}, secret="remove")
    assert (deliveries()["prod-eu-1"], keys()["prod-eu-1"]) == (
        "blocked label-missing",
        "payments/prod/us/db",
    )


def test_a_grant_with_a_label_keeps_each_region_to_its_own_keys(portal):
    grant = {"name": "vault", "prefixes": ["payments/${labels.region}/"]}
    tenant = documents.tenant(backends=[grant])
    portal.apply("admin", tenant)
    european = documents.mapping(to=["prod"], key="payments/eu/db")
    assert refusal_of(portal.commit, european).code == "key-not-granted"
    portal.commit(documents.mapping(key="payments/eu/db", destinations=in_region("eu")))

    names = GrantedNames([parse_document(tenant).spec], "vault", "vault", ["prod"])
    assert [f"payments/{region}/db" in names for region in ("eu", "us", "ap")] == [
        True,
        True,
        False,
    ]
    [rules] = policies_for(portal.actor("admin"), "payments", "vault", "prod")[0].files
    assert ("data/payments/eu/*" in rules.content, "$" in rules.content) == (True, False)


LABEL_VALUES = st.from_regex(r"(?:[aA1](?:[-_.aA]{0,3}[aA1])?)?", fullmatch=True)
PARTS = st.lists(
    st.sampled_from(["a", "A", "-", "_", "/", ".", "${labels.r}"]), min_size=1, max_size=4
)


@given(
    PARTS.map("".join), LABEL_VALUES, st.sampled_from(["", "*"]), st.sampled_from(["", "a", "/a"])
)
def test_no_value_of_a_label_reaches_a_key_that_another_tenant_may_be_granted(
    granted, value, star, rest
):
    place = Place("dev", "dev-1", "payments", {"r": value})
    key = granted.replace("${labels.r}", value) + rest
    grants = {"payments": granted + star, "search": key}
    tenants = (
        documents.tenant(n, backends=[{"name": "vault", "keys": [k]}]) for n, k in grants.items()
    )
    others = (documents.environment("dev"), documents.environment("prod"), documents.backend())
    estate = Estate.of(map(parse_document, (*others, *tenants)))
    if estate.reach_of("payments", "vault", place).permits([key]):
        assert platform_problems(estate, [], [], [])
        assert value or "$" not in granted


def test_a_namespace_can_have_a_tenant_in_each_region(portal):
    def shop(name, **labels):
        grant = {"environment": "prod", "names": ["shop"], "clusterLabels": labels}
        return documents.tenant(name, namespaces=[grant])

    portal.apply("admin", shop("payments", region="eu"), shop("search", region="us"))
    assert refusal_of(portal.apply, "admin", shop("search", tier="a")).code == "namespace-overlap"
    refusal = refusal_of(portal.commit, documents.mapping(to=["prod"], namespace="shop"))
    assert (
        "shop on prod-us-1. Give the destination the clusterLabels" in refusal.problems[0].message
    )
    relabel(portal, "prod-us-1", {"region": "eu"})
    portal.commit(documents.mapping(to=["prod"], namespace="shop"))

    relabel(portal, "prod-us-1", {"region": "us"})

    assert deliveries() == {"prod-eu-1": "pending", "prod-us-1": "blocked grant-withdrawn"}


def test_the_first_override_that_matches_comes_after_the_environments(portal):
    store = {"existing": {"kind": "ClusterSecretStore", "name": "prod"}}
    never = US | {"vault": {"server": "https://never.example", "mount": "never"}}
    backend = documents.backend(environments={"prod": {"store": store}}, overrides=[US, never])
    portal.commit(documents.mapping(to=["prod"]))

    change = portal.apply("admin", backend)

    found = Delivery.objects.order_by("id").values_list(
        "spec__secretStoreRef__name", "spec__data__0__remoteRef__key"
    )
    assert list(found) == [
        ("prod", "secret/data/payments/prod/db"),
        ("prod", "kv/data/payments/prod/db"),
    ]
    assert [e["clusters"] for e in change.plan["deliveries"] if "address" in e] == [["prod-us-1"]]
    policies = policies_for(portal.actor("admin"), "payments")
    assert [file.name for policy in policies for file in policy.files] == [
        f"payments.vault.{name}.hcl" for name in ("dev", "prod", "prod.1")
    ]


def test_a_new_override_ends_what_waits_for_approval(portal):
    change = portal.apply("payments-editor", documents.mapping(to=["prod"]))
    portal.apply("admin", documents.backend(overrides=[US]))
    change.refresh_from_db()
    assert change.state == "conflict"


def test_a_revocation_takes_in_every_region_and_no_label_leads_back_to_the_key(portal):
    elsewhere = {"dev": {"vault": {"server": "https://dev.example", "mount": "secret"}}}
    portal.apply("admin", documents.backend(environments=elsewhere, overrides=[US]))
    portal.commit(documents.mapping(to=["prod"]))
    admin = portal.actor("admin")
    assert len(key_named(admin, "vault", "payments/prod/db", "prod").uses) == 2

    revoke_key(admin, "vault", "payments/prod/db", "prod")

    assert set(deliveries().values()) == {"removing remove"}
    moved = documents.cluster("dev-1", labels={"region": "us"})
    assert refusal_of(portal.apply, "admin", moved).code == "key-revoked"


def test_an_override_is_listed_unless_that_would_send_a_credential_to_another_server(portal):
    mount = {
        "clusterLabels": {"region": "eu"},
        "vault": {"server": "https://vault.example", "mount": "eu"},
    }
    catalogue = {"login": {"method": "token", "credential": "a-token"}}
    portal.apply("admin", documents.backend(overrides=[US, mount], catalogue=catalogue))
    sources = [listing.source for listing in listings_for(portal.actor("admin"))]
    assert [(s.route.vault.mount, s.environments) for s in sources] == [
        ("secret", ["dev", "prod"]),
        ("eu", ["prod"]),
    ]


def test_templates_get_variables_only_when_asked(portal):
    text = "${labels.region}.${namespace} ${HOME} {{ .password }}"
    target = {"template": {"data": {"url": text}}}
    plain = portal.commit(documents.mapping(destinations=in_region("eu"), target=target))
    assert "variable-not-expanded" in warnings(plain)

    change = portal.commit(documents.mapping(to=["prod"], target=target, expandTemplates=True))

    assert "variable-not-expanded" not in warnings(change)
    texts = Delivery.objects.order_by("id").values_list(
        "spec__target__template__data__url", flat=True
    )
    assert list(texts) == [
        f"{region}.payments ${{HOME}} {{{{ .password }}}}" for region in ("eu", "us")
    ]


@pytest.mark.parametrize(
    "text", ["{{ ${labels.f} }}", "{{ .${labels.f} }}", '{{ replace "a" "${cluster}" .password }}']
)
def test_a_variable_cannot_become_a_templates_code(text):
    mapping = documents.mapping(target={"template": {"data": {"a": text}}}, expandTemplates=True)
    with pytest.raises(InvalidDocuments):
        parse_document(mapping)
