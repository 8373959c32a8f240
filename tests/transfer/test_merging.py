"""Importing an object whose name a stored mapping has."""

import pytest

from portal.mappings.models import Delivery
from tests.convert.support import entry, external_secret
from tests.support.documents import mapping, tenant

ROUTE = "tenants/payments/convert/"


@pytest.fixture
def imported(portal, editor):
    portal.apply("admin", tenant(backends=[{"name": "vault", "prefixes": ["payments/"]}]))

    def imported(environment, *keys, **options):
        data = [entry(key, f"key-{number}") for number, key in enumerate(keys)]
        source = external_secret(data=data, **options)
        answer = editor.post(ROUTE, source, backend="vault", environment=environment)
        if answer["documents"]:
            portal.commit(*answer["documents"])
        return answer

    return imported


def delivered():
    rows = Delivery.objects.wanted().exclude(cluster__name="prod-us-1")
    return {(row.mapping.name, row.cluster.name, str(row)): row.keys for row in rows}


def specs_in_dev():
    return list(Delivery.objects.wanted().filter(cluster__name="dev-1").values("id", "spec"))


@pytest.mark.parametrize(
    ("dev", "prod", "merged"),
    [
        ("payments/dev/db", "payments/prod/db", "payments/${environment}/db"),
        ("payments/devices-dev", "payments/devices-prod", "payments/devices-${environment}"),
        ("payments/dev/dev", "payments/prod/dev", "payments/${environment}/dev"),
    ],
)
def test_keys_that_differ_by_environment_merge(imported, dev, prod, merged):
    imported("dev", dev, "payments/dev/shared")
    before = specs_in_dev()

    (document,) = imported("prod", prod, "payments/dev/shared")["documents"]

    keys = [entry["remoteRef"]["key"] for entry in document["spec"]["data"]]
    assert keys == [merged, "payments/dev/shared"]
    assert specs_in_dev() == before
    assert set(delivered()["db", "prod-eu-1", "payments/db"]) == {prod, "payments/dev/shared"}


@pytest.mark.parametrize(
    ("key", "options"), [("payments/live/db", {}), ("payments/prod/db", {"refreshInterval": "5m"})]
)
def test_other_differences_keep_both(imported, key, options):
    imported("dev", "payments/dev/db")
    answer = imported("prod", key, **options)

    assert answer["notes"][0]["code"] == "renamed"
    assert delivered() == {
        ("db", "dev-1", "payments/db"): ["payments/dev/db"],
        ("db-prod", "prod-eu-1", "payments/db"): [key],
    }
    assert imported("prod", key, **options)["documents"] == answer["documents"]


def test_a_mapping_that_has_the_variable_gains_the_destination(portal, imported):
    data = [entry("payments/${environment}/db", "key-0")]
    portal.commit(mapping(data=data, description="Kept", restartOnRotation=True))

    (document,) = imported("prod", "payments/prod/db")["documents"]

    expected = mapping(to=["dev", "prod"], data=data, description="Kept", restartOnRotation=True)
    assert document == expected


def test_the_same_place_takes_new_content_unless_other_places_would_change(imported):
    imported("dev", "payments/dev/db")
    assert imported("dev", "payments/dev/new")["notes"][0]["code"] == "replaces-mapping"
    imported("dev", "payments/dev/new", namespace="payments-2")
    before = delivered()
    assert list(before.values()) == [["payments/dev/new"]] * 2

    answer = imported("dev", "payments/dev/newer")

    assert (answer["converted"], answer["refused"]) == (0, 1)
    assert answer["problems"][0]["code"] == "name-taken"
    assert delivered() == before


def test_a_mapping_of_that_name_for_another_object_is_left_alone(portal, imported):
    portal.commit(mapping(externalSecretName="legacy"))
    imported("dev", "payments/dev/db")
    assert set(delivered()) == {
        ("db", "dev-1", "payments/legacy"),
        ("db-dev", "dev-1", "payments/db"),
    }
