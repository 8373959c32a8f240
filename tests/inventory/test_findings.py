from datetime import timedelta

import pytest
from django.utils import timezone

from portal.inventory import queries
from portal.inventory.findings import Assessor
from portal.inventory.models import Survey
from tests.inventory.rows import reference, unmanaged, unmanaged_store
from tests.support import documents


def codes(row):
    return [finding.code for finding in Assessor().findings(row)]


@pytest.mark.parametrize(
    ("key", "is_granted"),
    [
        ("payments/dev/db", True),
        ("/payments/dev/db", True),
        ("secret/payments/dev/db", True),
        ("secret/data/payments/dev/db", True),
        ("data/payments/dev/db", False),
        ("payments/prod/db", False),
        ("payments/dev/../../search/dev/db", False),
    ],
)
def test_a_key_is_judged_as_eso_reads_it(portal, key, is_granted):
    assert codes(unmanaged("db", reference(key))) == ([] if is_granted else ["key-outside-grant"])


def test_findings_and_sight_follow_todays_grants(portal):
    row = unmanaged("db", reference("shared/db"), namespace="shop")

    def is_seen():
        return row in queries.secrets_for(portal.actor("payments-viewer"))

    assert (codes(row), is_seen()) == (["no-tenant"], False)
    namespaces = [{"environment": "dev", "names": ["shop"]}]
    portal.apply("admin", documents.tenant(namespaces=namespaces))
    assert (codes(row), is_seen()) == (["key-outside-grant"], True)
    backends = [{"name": "vault", "prefixes": ["shared/"]}]
    portal.apply("admin", documents.tenant(namespaces=namespaces, backends=backends))
    assert codes(row) == []


def test_a_revoked_key_is_outside_the_grant(portal):
    row = unmanaged("db")
    portal.apply("admin", documents.backend(revokedKeys=[{"key": "payments/dev/db"}]))
    assert codes(row) == ["key-outside-grant"]


def test_a_store_counts_as_a_backend_by_its_address(portal):
    unmanaged_store("same", "payments")
    unmanaged_store("no-path", "payments", address={"mount": ""})
    unmanaged_store("elsewhere", "payments", address={"server": "https://other.example"})

    def through(store, key="payments/dev/db"):
        return codes(unmanaged("db", reference(key, store, "SecretStore")))

    assert through("same") == through("no-path", "secret/payments/dev/db") == []
    assert through("no-path", "kv/payments/dev/db") == ["key-outside-grant"]
    assert through("elsewhere") == through("absent") == ["unknown-store"]


def test_a_find_on_a_shared_store_is_outside_a_prefix(portal):
    assert codes(unmanaged("db", reference("payments/dev/", find=True))) == ["key-outside-grant"]


def test_members_see_their_own_namespaces_in_the_granted_environment(portal):
    namespaces = [{"environment": "dev", "names": ["payments", "k*"]}]
    portal.apply("admin", documents.tenant(namespaces=namespaces))
    own = [unmanaged("db", namespace="kiosk"), unmanaged("db")]
    for place in ({"namespace": "search"}, {"namespace": "kube-system"}, {"cluster": "prod-eu-1"}):
        unmanaged("db", **place)
    store, _ = unmanaged_store("own", "payments"), unmanaged_store("vault")
    viewer, auditor = portal.actor("payments-viewer"), portal.actor("auditor")

    assert list(queries.secrets_for(viewer)) == own
    assert list(queries.secrets_for(auditor, tenant="payments")) == own
    assert list(queries.secrets_for(viewer, tenant="search")) == []
    assert list(queries.stores_for(viewer)) == [store]
    assert (len(queries.secrets_for(auditor)), len(queries.stores_for(auditor))) == (5, 2)


def test_an_old_survey_shows_nothing_green(portal):
    unmanaged("db")
    Survey.objects.update(observed_at=timezone.now() - timedelta(hours=1))
    row = queries.secrets_for(portal.actor("admin")).get()
    assert (row.shown_state, row.shown_cause) == ("unreachable", "not-observed")


def test_the_readers_of_a_key_include_those_that_find_it(portal):
    direct = unmanaged("direct", reference("secret/data/payments/dev/db"))
    finder = unmanaged("finder", reference("payments/", find=True))
    unmanaged("longer", reference("payments/dev/db-2"))
    readers = queries.secrets_reading(portal.actor("admin"), "vault", "payments/dev/db")
    assert readers == [direct, finder]


def test_a_find_in_vault_reads_only_below_its_folder(portal):
    unmanaged("sibling", reference("payments/de", find=True))
    everything = unmanaged("whole", reference("", find=True))
    readers = queries.secrets_reading(portal.actor("admin"), "vault", "payments/dev/db")
    assert readers == [everything]


def test_the_readers_of_a_key_include_those_that_spell_it_otherwise(portal):
    store = {"existing": {"kind": "ClusterSecretStore", "name": "azure"}}
    spec = {"provider": "azure-key-vault", "store": store}
    portal.apply("admin", documents.document("Backend", "azure", spec))
    rows = [
        unmanaged(f"db-{i}", reference(key, "azure")) for i, key in enumerate(["DB", "secret/db"])
    ]
    unmanaged("longer", reference("db-2", "azure"))
    assert queries.secrets_reading(portal.actor("admin"), "azure", "db") == rows
