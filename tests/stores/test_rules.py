"""What may be managed, under which identity, and what the plan says of it."""

import pytest

from portal.documents.parsing import parse_document
from portal.documents.places import Place
from portal.policy.tenant_stores import TenantStore
from portal.refusals import Refusal
from tests.stores.support import (
    AWS,
    IBM_URL,
    READER,
    grant,
    managed_aws,
    managed_ibm,
    managed_vault,
    payments,
)
from tests.support import documents

API_KEY = {"apiKeySecret": {"name": "ibm-key"}}
ROLE_ARN = "arn:aws:iam::123456789012:role/payments-dev"


def refusal(portal, who, *proposed):
    with pytest.raises(Refusal) as raised:
        portal.apply(who, *proposed)
    return [(problem.field, problem.code) for problem in raised.value.problems]


def warnings(portal, *proposed):
    found = portal.apply("admin", *proposed).warnings
    return sorted(w["code"] for w in found if w["document"] == "Tenant payments")


@pytest.mark.parametrize(
    ("backend", "field", "code"),
    [
        (documents.backend(store={}), "spec.store", "required"),
        (
            documents.backend(store=documents.backend()["spec"]["store"] | {"managed": {}}),
            "spec.store",
            "invalid-value",
        ),
        (managed_aws(provider="other"), "spec.store.managed", "not-applicable"),
        (managed_aws(aws=None), "spec.aws", "required"),
        (managed_aws(managed={"audience": "a"}), "spec.store.managed.audience", "not-applicable"),
        (
            managed_vault(managed={"authMount": "a/../b"}),
            "spec.store.managed.authMount",
            "invalid-value",
        ),
        (
            documents.backend(
                environments={
                    "prod": {
                        "store": {"managed": {}},
                        "vault": {"server": "http://vault.example", "mount": "kv"},
                    }
                }
            ),
            "spec.vault",
            "tls-required",
        ),
    ],
)
def test_a_store_that_cannot_be_written_is_refused(portal, backend, field, code):
    assert refusal(portal, "admin", backend) == [(field, code)]


@pytest.mark.parametrize(
    ("backend", "identity", "field", "code"),
    [
        ("vault", {"serviceAccount": "reader"}, ".role", "required"),
        ("vault", {"role": "a/b"}, ".role", "invalid-value"),
        ("vault", {"role": "${namespace}"}, ".role", "invalid-value"),
        ("vault", READER | {"externalId": "id"}, ".externalId", "not-applicable"),
        ("aws", {"role": "arn:aws:iam::1:role/a"}, ".role", "invalid-value"),
        ("aws", READER | {"externalId": "id"}, ".externalId", "not-applicable"),
        ("ibm", API_KEY | {"trustedProfile": "a"}, "", "invalid-value"),
        ("ibm", {}, "", "invalid-value"),
    ],
)
def test_an_identity_fits_its_provider(portal, backend, identity, field, code):
    tenant = payments(grant(backend, identity, prefixes=["payments/"]))
    found = refusal(portal, "admin", managed_vault(), managed_aws(), managed_ibm(), tenant)
    assert found == [(f"spec.backends[0].identity{field}", code)]


def test_grants_that_apply_together_have_one_identity_and_class(portal):
    other = grant(identity={"role": "other"}, prefixes=["more/"], controllerClass="b")
    assert refusal(portal, "admin", payments(grant(controllerClass="a"), other)) == [
        ("spec.backends[1].identity", "conflicting-grants"),
        ("spec.backends[1].controllerClass", "conflicting-grants"),
    ]
    apart = payments(grant(environments=["dev"]), other | {"environments": ["prod"]})
    assert portal.apply("admin", apart).state == "committed"


def test_a_service_account_has_one_iam_role(portal):
    tenant = payments(grant("aws"), grant("other", READER | {"role": "other"}))
    found = refusal(portal, "admin", managed_aws(), managed_aws("other"), tenant)
    assert found == [("spec.backends[1].identity.serviceAccount", "conflicting-grants")]


def test_only_a_platform_admin_sets_an_identity(portal):
    with pytest.raises(Refusal) as raised:
        portal.apply("payments-owner", payments())
    assert raised.value.status == 403


def test_a_mapping_needs_an_identity_in_each_of_its_environments(portal):
    grants = grant(environments=["dev"]), grant(identity=None, environments=["prod"])
    assert warnings(portal, managed_vault(), payments(*grants)) == ["no-identity"]
    found = refusal(portal, "payments-editor", documents.mapping(to=["dev", "prod"]))
    assert found == [("spec.destinations[1].environment", "no-identity")]


def test_the_names_of_credentials_and_stores_are_reserved(portal):
    with_key = payments(grant(identity=None), grant("ibm", API_KEY, prefixes=["payments/"]))
    portal.commit(documents.mapping("ibm-key"))
    assert refusal(portal, "admin", managed_ibm(), with_key) == [("spec.backends", "in-use")]
    portal.commit_removal("ibm-key")
    portal.apply("admin", managed_ibm(), with_key)
    found = refusal(portal, "payments-editor", documents.mapping(target={"name": "ibm-key"}))
    assert found == [("spec.target.name", "protected-name")]

    borrowed = {"existing": {"kind": "SecretStore", "name": "secret-portal-ibm"}}
    found = refusal(portal, "admin", documents.backend(store=borrowed))
    assert found == [("spec.store.existing.name", "protected-name")]


@pytest.mark.parametrize(
    ("backend", "identity", "expected"),
    [
        (managed_vault(), READER, []),
        (documents.backend(), READER, ["identity-unused"] * 2),
        (managed_vault(), {"role": "a-${environment}"}, ["operator-identity"]),
        (managed_vault(), READER | {"role": "one"}, ["shared-identity"]),
        (managed_vault(managed={"authMount": "${cluster}"}), READER | {"role": "one"}, []),
        (managed_aws(), READER, []),
        (managed_aws(), {"role": "a-${environment}"}, ["operator-identity"]),
        (managed_aws(managed={"operatorRole": ROLE_ARN}), READER, ["operator-identity"]),
        (managed_ibm(managed={"controllerClass": "a"}), API_KEY, []),
        (
            managed_ibm(),
            {"trustedProfile": "${environment}"},
            ["operator-identity", "shared-operator"],
        ),
    ],
)
def test_the_plan_says_where_an_identity_separates_nothing(portal, backend, identity, expected):
    prefix = "payments-${environment}/"
    tenant = payments(grant(backend["metadata"]["name"], identity, prefixes=[prefix]))
    assert warnings(portal, backend, tenant) == expected


def test_an_owner_does_not_learn_who_shares_their_identity(portal):
    search = documents.tenant("search", backends=[grant(prefixes=["search/${environment}/"])])
    portal.apply("admin", managed_vault(), search, payments())
    change = portal.apply(
        "payments-owner", payments(members=[{"user": "payments-owner", "role": "owner"}])
    )
    assert (change.state, change.warnings) == ("committed", [])


@pytest.mark.parametrize(
    ("tenant", "expected"),
    [
        (payments(grant(prefixes=["payments/${environment}/api/"])), ["policy-outdated"]),
        (payments(grant(environments=["dev"])), ["policy-outdated"]),
        (payments(grant(allowFind=True)), ["policy-outdated"]),
        (payments(grant(controllerClass="own")), []),
    ],
)
def test_the_plan_says_when_the_backend_needs_a_new_policy(portal, tenant, expected):
    portal.apply("admin", managed_vault(), payments())
    assert warnings(portal, tenant) == expected


def test_the_plan_names_a_tenant_with_the_same_identity(portal):
    search = documents.tenant("search", backends=[grant(prefixes=["search/${environment}/"])])
    portal.apply("admin", managed_vault(), search)
    (warning,) = portal.apply("admin", payments()).warnings
    assert "also that of the tenant search" in warning["message"]


@pytest.mark.parametrize(
    ("backend", "path", "allow_find", "code"),
    [
        (managed_vault(), "payments/dev", True, None),
        (managed_vault(), "payments/${environment}/db/", True, None),
        (managed_vault(), "payments/dev", False, "find-not-granted"),
        (managed_vault(), "payments", True, "find-not-granted"),
        (managed_vault(), "payments/dev-2", True, "find-not-granted"),
        (managed_vault(), "payments/dev/../prod", True, "invalid-key"),
        (documents.backend(), "payments/dev/", True, "find-not-granted"),
        (managed_aws(), "payments/dev/", True, None),
        (managed_aws(), "payments/dev", True, "find-not-granted"),  # Matches payments/dev-2/db.
    ],
)
def test_find_stays_inside_a_prefix_of_a_managed_store(portal, backend, path, allow_find, code):
    name = backend["metadata"]["name"]
    portal.apply("admin", backend, payments(grant(name, allowFind=allow_find)))
    source = {"find": {"path": path, "name": {"regexp": ".*"}}}
    mapping = documents.mapping(backend=name, data=[], dataFrom=[source])
    if code:
        assert refusal(portal, "payments-editor", mapping) == [("spec.dataFrom[0].find.path", code)]
    else:
        assert [entry["action"] for entry in portal.commit(mapping).plan["deliveries"]] == [
            "create"
        ]
        change = portal.apply(
            "admin",
            documents.backend(
                name,
                **backend["spec"]
                | {
                    "vault": backend["spec"].get("vault"),
                    "store": documents.backend()["spec"]["store"],
                },
            ),
        )
        assert [entry["cause"] for entry in change.plan["deliveries"]] == ["grant-withdrawn"]


def store_of(backend, identity, **fields):
    name = backend["metadata"]["name"]
    tenant = parse_document(payments(grant(name, identity, **fields))).spec
    return TenantStore.of(tenant, name, parse_document(backend).spec.route("dev"), "dev")


AWS_STORE = {"service": "SecretsManager", "region": AWS["region"]}


@pytest.mark.parametrize(
    ("backend", "identity", "provider"),
    [
        (
            managed_aws(),
            READER,
            {
                "aws": AWS_STORE
                | {"auth": {"jwt": {"serviceAccountRef": {"name": "secret-reader"}}}}
            },
        ),
        (
            managed_aws(),
            {"role": "payments-${environment}", "externalId": "id-1"},
            {"aws": AWS_STORE | {"role": ROLE_ARN, "externalID": "id-1"}},
        ),
        (
            managed_ibm(),
            {"trustedProfile": "Payments ${environment}"},
            {
                "ibm": {
                    "serviceUrl": IBM_URL,
                    "auth": {
                        "containerAuth": {
                            "profile": "Payments dev",
                            "tokenLocation": "/var/run/secrets/tokens/sa-token",
                        }
                    },
                }
            },
        ),
    ],
)
def test_a_store_holds_the_tenants_identity(backend, identity, provider):
    assert store_of(backend, identity).spec(Place("dev", "one", "payments")) == {
        "provider": provider
    }


def test_an_irsa_account_carries_the_role():
    metadata = store_of(managed_aws(), READER).prerequisite("payments")["metadata"]
    assert metadata["annotations"] == {"eks.amazonaws.com/role-arn": ROLE_ARN}


def test_a_grants_class_comes_before_the_backends():
    backend = managed_vault(managed={"controllerClass": "common"})
    assert store_of(backend, READER).controller_class == "common"
    assert store_of(backend, READER, controllerClass="own").controller_class == "own"
