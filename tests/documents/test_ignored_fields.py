"""What each of ESO's providers does with a field that reads like a limit."""

import pytest

from portal.providers import PROVIDERS

IBM, AZURE = "ibm-secrets-manager", "azure-key-vault"
AN_ID = "0b5571f7-21e6-42b7-91c5-3f5ac9793a46"


@pytest.mark.parametrize(
    ("provider", "ignores_path", "ignores_tags"),
    [
        ("vault", False, True),
        ("aws-secrets-manager", False, False),
        ("aws-parameter-store", False, True),
        ("gcp-secret-manager", False, True),
        (AZURE, True, False),
        ("other", True, True),
    ],
)
def test_a_find_reaches_what_its_provider_searches(provider, ignores_path, ignores_tags):
    by_tags = {"path": "payments", "tags": {"team": "payments"}}
    by_both = {"find": by_tags | {"name": {"regexp": ".*"}}}

    assert PROVIDERS[provider].ignores_find_path(by_both) == ignores_path
    assert PROVIDERS[provider].ignores_find_tags(by_both) == ignores_tags
    assert not PROVIDERS[provider].ignores_find_tags({"find": by_tags})
    assert PROVIDERS[provider].reaches("payments*", "search-db") == ignores_path


@pytest.mark.parametrize(
    ("provider", "key", "under_data", "under_extract"),
    [
        (IBM, "pay/arbitrary/db", True, True),
        (IBM, AN_ID, True, True),
        (IBM, f"iam_credentials/{AN_ID}", True, True),
        (IBM, "pay/service_credentials/db", True, True),
        (IBM, "pay/username_password/db", False, True),
        (IBM, "pay/public_cert/web", False, True),
        (IBM, "pay/kv/db", False, False),
        (IBM, "pay/custom_credentials/db", False, False),
        (AZURE, "cert/web", True, True),
        (AZURE, "secret/db", False, False),
        ("vault", "pay/arbitrary/db", False, False),
    ],
)
def test_some_secrets_come_whole_whatever_the_property(provider, key, under_data, under_extract):
    reference = {"key": key, "property": "user"}

    assert PROVIDERS[provider].ignores_property({"remoteRef": reference}) == under_data
    assert PROVIDERS[provider].ignores_property({"extract": reference}) == under_extract
    assert not PROVIDERS[provider].ignores_property({"remoteRef": {"key": key}})
