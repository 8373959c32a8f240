"""IBM's own SDK, against a local server that follows its API reference."""

import pytest

from portal.catalogue.revoking import revoke_key
from portal.catalogue.uses import key_named
from portal.mappings.models import Delivery
from syncapp.backends import ibm as provider
from tests.catalogue.servers import Ibm, serving
from tests.catalogue.support import entries, refreshed, visit, warned
from tests.support import documents

TYPES = (
    *("arbitrary", "username_password", "iam_credentials", "service_credentials", "kv"),
    *("custom_credentials", "imported_cert", "public_cert", "private_cert"),
)


@pytest.fixture
def ibm(portal, monkeypatch):
    monkeypatch.setattr(provider, "PAGE_SIZE", 4)
    service = Ibm()
    with serving(service) as url:

        def register(api_key=service.api_key):
            backend = documents.backend(
                "ibm",
                provider="ibm-secrets-manager",
                vault=None,
                ibm={"serviceUrl": url, "iamEndpoint": url},
                catalogue={"login": {"method": "api-key", "credential": api_key}},
            )
            tenant = documents.tenant(backends=[{"name": "ibm", "prefixes": ["*"]}])
            portal.apply("admin", backend, tenant)

        service.register = register
        register()
        yield service


def _mapping(name, key):
    return documents.mapping(name, backend="ibm", data=[], dataFrom=[{"extract": {"key": key}}])


def test_every_type_is_listed_under_its_groups_name_with_no_call_for_each(ibm):
    keys = {f"payments/{secret_type}/db" for secret_type in TYPES} | {"default/kv/shared"}
    for key in keys:
        ibm.add(key)
    assert visit("ibm").health == "ready"
    assert set(entries("ibm")) == keys
    assert ibm.paths == ["/identity/token", "/api/v2/secret_groups", *["/api/v2/secrets"] * 3]


def test_a_name_and_its_id_are_one_secret(ibm, portal):
    secret_id = ibm.add("payments/kv/db")
    portal.commit(_mapping("by-name", "payments/kv/db"), _mapping("by-id", f"kv/{secret_id}"))
    visit("ibm")
    ibm.secrets[secret_id]["updated_at"] = "2025-03-01T00:00:00Z"
    visit("ibm")
    assert refreshed() == []
    ibm.rotate(secret_id)
    visit("ibm")
    assert refreshed() == ["by-id@dev-1", "by-name@dev-1"]

    admin = portal.actor("admin")
    assert len(key_named(admin, "ibm", secret_id).uses) == 2
    revoke_key(admin, "ibm", "payments/kv/db")
    assert not Delivery.objects.wanted().exists()


def test_credentials_that_each_read_renews_are_not_refreshed_in_a_loop(ibm, portal):
    for name, reuse in (("fresh", False), ("reused", True)):
        ibm.add(f"payments/iam_credentials/{name}", reuse_api_key=reuse)
        portal.commit(_mapping(name, f"payments/iam_credentials/{name}"))
    visit("ibm")
    for secret_id in ibm.secrets:
        ibm.rotate(secret_id)
    visit("ibm")
    assert refreshed() == ["reused@dev-1"]


def test_an_expiring_secret_is_a_warning(ibm, portal):
    ibm.add("payments/arbitrary/db", expiration_date="2099-01-01T00:00:00Z")
    portal.commit(_mapping("db", "payments/arbitrary/db"))
    visit("ibm")
    plan = portal.apply("payments-editor", _mapping("two", "payments/arbitrary/db"), dry_run=True)
    assert "deletion at 2099-01-01" in warned(plan)["key-deleted"]


def test_a_listing_that_breaks_off_drops_nothing(ibm, monkeypatch):
    monkeypatch.setattr("syncapp.backends.listing._BATCH", 2)
    for number in range(6):
        ibm.add(f"payments/kv/db-{number}")
    visit("ibm")
    ibm.fails_from = 4
    assert visit("ibm").catalogue.error == "access-denied"
    assert len(entries("ibm")) == 6


def test_a_refused_key_and_too_many_secrets_are_named(ibm, monkeypatch, caplog):
    ibm.register("mistyped-key")
    assert visit("ibm").catalogue.error == "credential-refused"
    assert "mistyped-key" not in caplog.text

    ibm.register()
    ibm.add("payments/kv/one")
    ibm.add("payments/kv/two")
    monkeypatch.setattr("syncapp.backends.listing.MAX_KEYS", 1)
    assert visit("ibm").catalogue.error == "too-many-keys"
