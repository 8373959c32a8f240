import pytest

from portal.catalogue.models import Catalogue
from tests.catalogue.support import age, catalogued, warned
from tests.support import documents

FIELDS = {"fields": ["password", "tls", "ca.crt"]}


@pytest.fixture
def plan(portal):
    keys = ("payments/dev/database", "payments/prod/db", "search/dev/payroll", "Payments/dev/cache")
    catalogued(portal, dict.fromkeys(keys, FIELDS))

    def plan(key="payments/dev/database", to=("dev",), spec=None, **reference):
        data = [{"secretKey": "value", "remoteRef": {"key": key, **reference}}]
        mapping = documents.mapping(to=to, data=data, **spec or {})
        return warned(portal.apply("payments-editor", mapping, dry_run=True))

    return plan


def test_a_missing_key_gets_the_nearest_name_within_the_grants(plan):
    assert "key-missing" not in plan()
    assert plan("payments/dev/databse")["key-missing"].endswith("mean 'payments/dev/database'?")
    assert "search" not in plan("payments/dev/payroll")["key-missing"]
    assert "Payments" not in plan("payments/dev/cache")["key-missing"]


def test_each_environment_is_checked_for_its_own_key(plan):
    message = plan("payments/${environment}/db", to=["dev", "prod"])["key-missing"]
    assert message.startswith("vault had no key payments/dev/db at")
    assert message.count("had no key") == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: age(minutes=16),
        lambda: Catalogue.objects.all().delete(),
        lambda: Catalogue.objects.update(attempted_at="2099-01-01T00:00Z", error="timeout"),
    ],
)
def test_a_stale_or_absent_listing_calls_nothing_missing(plan, spoil):
    spoil()
    found = plan("payments/dev/nothing")
    assert "key-missing" not in found
    assert "no key was checked" in found["keys-unchecked"]


def test_without_a_catalogue_nothing_is_said(portal):
    found = warned(portal.apply("payments-editor", documents.mapping(), dry_run=True))
    assert not found.keys() & {"key-missing", "keys-unchecked", "backend-calls-added"}


def test_a_field_is_missing_only_if_nothing_could_match_it(plan):
    assert plan(property="pasword")["property-missing"].endswith("Did you mean 'password'?")
    for reference in (
        *({"property": name} for name in ("password", "ca.crt", "tls.key", "pass*")),
        {"property": "older", "version": "1"},
        {"property": "owner", "metadataPolicy": "Fetch"},
    ):
        assert "property-missing" not in plan(**reference)


def test_the_plan_counts_the_calls_that_it_adds(plan, portal):
    key = "payments/prod/db"
    assert "adds about 1,440 calls a month to vault" in plan(key, ["prod"])["backend-calls-added"]
    portal.commit(documents.mapping(to=["prod"]))
    faster = plan(key, ["prod"], {"refreshInterval": "30m"})
    assert "adds about 1,440 calls" in faster["backend-calls-added"]
    assert "backend-calls-added" not in plan(key, ["prod"], {"refreshInterval": "24h"})
    joining = portal.apply("admin", documents.cluster("prod-2", "prod"), dry_run=True)
    assert "adds about 720 calls" in warned(joining)["backend-calls-added"]


def extracting(portal, template, key="payments/dev/gateway", **source):
    catalogued(
        portal, {"payments/dev/gateway": {"fields": ["api-key", "a b"]}, "payments/dev/x": {}}
    )
    spec = {"dataFrom": [{"extract": {"key": key}} | source], "target": {"template": template}}
    return warned(portal.apply("payments-editor", documents.mapping(data=[], **spec), dry_run=True))


@pytest.mark.parametrize(
    ("text", "is_warned"),
    [
        ('{{ index . "api_key" }}', True),
        ('{{ index . "api_key" | upper }}', True),
        ('{{ .api_key | default "none" }}', True),
        ('{{ index . "api-key" }}{{ .a_b }}', False),
        ('{{ index . "api_key" | trim | default "none" }}', False),
        ('{{ if index . "api_key" }}{{ .api_key }}{{ end }}', False),
        ('{{ $key := index . "api_key" }}{{ with $key }}{{ . }}{{ end }}', False),
    ],
)
def test_a_template_that_needs_an_absent_field_is_warned_of(portal, text, is_warned):
    message = extracting(portal, {"data": {"KEY": text}}).get("template-key-missing", "")
    assert message.endswith("payments/dev/gateway. Did you mean 'api-key'?") == is_warned
    assert bool(message) == is_warned


def test_a_template_reads_fields_under_their_rewritten_names(portal):
    template = {"data": {"KEY": '{{ index . "api_key" }}{{ index . "api-key" }}'}}
    found = extracting(portal, template, rewrite=[{"regexp": {"source": "[- ]", "target": "_"}}])
    assert found["template-key-missing"].startswith("The template reads 'api-key'")
    assert found["template-key-missing"].count("The template") == 1


def test_unknown_fields_are_not_called_absent(portal):
    template = {"type": "kubernetes.io/tls", "mergePolicy": "Merge", "data": {"a": "{{ .b }}"}}
    found = extracting(portal, template, "payments/dev/x")
    assert not found.keys() & {"template-key-missing", "type-needs-keys"}


def test_a_type_is_held_to_the_fields_that_are_extracted(portal):
    found = extracting(portal, {"type": "kubernetes.io/tls"})
    assert "without tls.crt and tls.key" in found["type-needs-keys"]
