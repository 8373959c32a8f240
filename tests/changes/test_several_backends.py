"""One Secret from two backends."""

import pytest

from portal.catalogue import refreshing, revoking
from portal.catalogue.models import QueuedRefresh
from portal.catalogue.uses import key_named
from portal.documents.fields import Ref
from portal.mappings.models import Delivery, Exposure
from portal.refusals import Refusal
from portal.transfer.plain_manifests import export_manifests
from tests.changes.support import refusal_of
from tests.support.documents import backend, mapping, tenant

ARN = "arn:aws:secretsmanager:eu-west-1:111122223333:secret:pay-token-AbCdEf"
VAULT = {"name": "vault", "prefixes": ["payments/${environment}/"]}
STORE = {"kind": "ClusterSecretStore", "name": "aws"}


def aws(name="aws", account="111122223333"):
    block, store = {"account": account, "region": "eu-west-1"}, {"existing": STORE | {"name": name}}
    return backend(name, provider="aws-secrets-manager", vault=None, aws=block, store=store)


def both(key="pay-token", **spec):
    data = [
        {"secretKey": "password", "remoteRef": {"key": "payments/dev/db"}},
        {"secretKey": "token", "backend": "aws", "remoteRef": {"key": key}},
    ]
    return mapping(data=data, **spec)


def held():
    current = Exposure.objects.filter(ended_by=None)
    return sorted(current.values_list("backend__name", "key"))


@pytest.fixture(autouse=True)
def second_backend(portal):
    portal.apply("admin", aws(), tenant(backends=[VAULT, {"name": "aws", "keys": ["pay-*", ARN]}]))


def test_each_entry_goes_through_its_own_store_and_is_on_the_record_of_its_own_backend(portal):
    [entry] = portal.commit(both()).plan["deliveries"]

    first, second = Delivery.objects.get().spec["data"]
    assert first == {"secretKey": "password", "remoteRef": {"key": "secret/data/payments/dev/db"}}
    assert (second["sourceRef"], second["remoteRef"]) == ({"storeRef": STORE}, {"key": "pay-token"})
    assert held() == [("aws", "pay-token"), ("vault", "payments/dev/db")]
    assert entry["sources"][1] == {"backend": "aws", "keys": ["pay-token"]}
    [exported] = export_manifests(portal.actor("admin"), "dev-1").documents
    assert exported["spec"] == Delivery.objects.get().spec


def test_a_key_needs_the_grant_of_the_backend_that_it_is_read_from(portal):
    [problem] = refusal_of(portal.commit, both("payments/dev/db")).problems
    assert (problem.field, problem.code) == ("spec.data[1].remoteRef.key", "key-not-granted")
    theirs = both() | {"metadata": {"name": "db", "tenant": "search"}}
    assert refusal_of(portal.commit, theirs).problems[0].field == "spec.data[1].backend"


def test_the_mappings_own_backend_is_needed_only_by_an_entry_without_one(portal):
    with pytest.raises(Refusal, match=r"spec\.backend"):
        portal.commit(both(backend=None))
    portal.commit(mapping(backend=None, data=both()["spec"]["data"][1:]))
    assert "secretStoreRef" not in Delivery.objects.get().spec
    assert held() == [("aws", "pay-token")]


def test_moving_a_key_of_one_name_to_another_backend_shows_in_the_plan(portal):
    portal.apply("admin", tenant(backends=[VAULT, VAULT | {"name": "aws"}]))
    portal.commit(both("payments/dev/mail"))
    moved = both("payments/dev/mail")
    del moved["spec"]["data"][1]["backend"]
    [entry] = portal.commit(moved).plan["deliveries"]
    assert entry["addedKeys"] == entry["droppedKeys"] == ["payments/dev/mail"]
    assert held() == [("vault", "payments/dev/db"), ("vault", "payments/dev/mail")]


def test_the_second_backend_is_in_use_and_its_edits_reach_the_delivery(portal):
    portal.commit(both())
    waiting = portal.apply(
        "payments-editor", mapping("p", to=["prod"], data=both()["spec"]["data"][1:])
    )

    portal.apply("admin", aws(account="444455556666"))

    assert Delivery.objects.get().moved_at
    assert "444455556666" in Exposure.objects.get(backend__name="aws", ended_by=None).key_space
    waiting.refresh_from_db()
    assert waiting.state == "conflict"
    portal.apply("admin", tenant(backends=[VAULT]))
    assert Delivery.objects.get().cause == "grant-withdrawn"
    assert "payments/db" in str(refusal_of(portal.remove, "admin", Ref("Backend", "aws")))


@pytest.mark.parametrize(
    ("read", "revoked"), [("pay-token",) * 2, (ARN, "pay-token"), ("pay-token", ARN)]
)
def test_a_revocation_on_the_second_backend_ends_the_delivery_by_name_or_arn(portal, read, revoked):
    portal.commit(both(read))
    admin = portal.actor("admin")
    assert [e.key for e in key_named(admin, "aws", revoked).exposures] == [read]

    revoking.revoke_key(admin, "aws", revoked)

    assert not Delivery.objects.wanted().exists()
    assert refusal_of(portal.commit, both(read, description="Again")).code == "key-revoked"
    revoking.restore_key(admin, "aws", read)
    assert Delivery.objects.wanted().get().granted


def test_a_revocation_reaches_what_another_account_reads_by_arn(portal):
    grants = [VAULT, {"name": "aws", "keys": [ARN]}]
    portal.apply("admin", aws(account="444455556666"), aws("home"), tenant(backends=grants))
    portal.commit(both(ARN))

    revoking.revoke_key(portal.actor("admin"), "home", "pay-token")
    assert not Delivery.objects.wanted().exists()
    revoking.restore_key(portal.actor("admin"), "home", "pay-token")
    assert Delivery.objects.wanted().get().granted


def test_a_refresh_of_the_second_backends_key_goes_at_that_backends_pace(portal):
    portal.commit(both())
    refreshing.refresh_key(portal.actor("admin"), "aws", "pay-token")
    queued = QueuedRefresh.objects.get()
    assert queued.backend.name == "aws"
    refreshing.refresh_next(queued.backend_id)
    assert Delivery.objects.get().refresh


def test_pages_and_lists_find_the_mapping_by_either_backend_and_spelling(portal, client):
    portal.commit(both(ARN))
    client.force_login(portal.user("payments-viewer"))
    page = client.get("/tenants/payments/mappings/db/").text
    assert "aws: the value as token" in page
    assert "vault: the value as password" in page
    for query in ({"backend": "aws"}, {"q": "pay-token"}, {"q": ARN}):
        assert "/tenants/payments/mappings/db/" in client.get("/mappings/", query).text
