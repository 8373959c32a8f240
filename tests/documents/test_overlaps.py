"""Two tenants never reach one namespace, nor one key unless an admin says so."""

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.documents.fields import Ref
from portal.policy.overlaps import ANY, END, PatternIndex
from portal.policy.platform import platform_problems
from tests.documents.support import backend_of, estate_of
from tests.support.documents import backend, tenant

NAMES = ["".join(name) for size in range(7) for name in itertools.product("ab/", repeat=size)]
patterns = st.builds(str.__add__, st.text("ab/" + ANY, max_size=3), st.sampled_from(["", END]))


def names_matching(pattern):
    expression = re.compile(pattern.replace(ANY, "[ab]*").replace(END, "$"))
    return set(filter(expression.match, NAMES))


@settings(max_examples=200)
@given(st.lists(patterns, max_size=5), patterns)
def test_the_index_agrees_with_trying_every_name(stored, sought):
    index = PatternIndex()
    for pattern in stored:
        index.add(pattern, pattern)
    reached = names_matching(sought)
    assert set(index.overlapping(sought)) == {p for p in stored if names_matching(p) & reached}


def problems(*documents):
    return platform_problems(estate_of(*documents), [Ref("Tenant", "search")], [], [])


def team(name, names=None, **grant):
    return tenant(
        name,
        members=[],
        namespaces=[{"environment": "dev", "names": names or [name]}],
        backends=[{"name": "vault"} | (grant or {"prefixes": [f"{name}/"]})],
    )


@pytest.mark.parametrize(
    ("first", "second", "overlaps"),
    [
        ("a", "a", True),
        ("a*", "ab", True),
        ("ab*", "*", True),
        ("a", "ab", False),
        ("a-*", "a", False),
    ],
)
def test_namespaces(first, second, overlaps):
    found = problems(team("search", [second]), team("payments", [first, first]))
    assert [(p.document, p.code) for p in found] == [
        ("Tenant search", "namespace-overlap")
    ] * overlaps


@pytest.mark.parametrize(
    ("grant", "overlaps"),
    [
        ({"prefixes": ["apps/"]}, True),
        ({"prefixes": ["*"]}, True),
        ({"keys": ["apps/payments/db"]}, True),
        ({"prefixes": ["apps/${cluster}/"]}, True),
        ({"prefixes": ["apps/"], "shared": True}, False),
        ({"prefixes": ["apps/payments2/"]}, False),
        ({"prefixes": ["apps/${namespace}/"]}, False),
    ],
)
def test_keys(grant, overlaps):
    found = problems(team("search", **grant), team("payments", prefixes=["apps/${namespace}/"]))
    assert [(p.document, p.code) for p in found] == [("Tenant search", "prefix-overlap")] * overlaps


def test_two_backends_on_one_vault_mount_share_their_keys():
    second = backend("second", vault={"server": "https://VAULT.example:443/", "mount": "secret"})
    search = team("search")
    search["spec"]["backends"] = [{"name": "second", "prefixes": ["payments/"]}]
    assert [p.code for p in problems(second, search, team("payments"))] == ["prefix-overlap"]


def test_azure_prefixes_overlap_whatever_their_case():
    teams = team("payments", prefixes=["app--"]), team("search", prefixes=["APP--"])
    assert [p.code for p in problems(backend_of("azure-key-vault"), *teams)] == ["prefix-overlap"]


@pytest.mark.parametrize(
    ("provider", "prefix"),
    [
        ("vault", "search"),
        ("vault", "search/../"),
        ("vault", "search/*"),
        ("vault", "sea\x00rch/"),
        ("aws-parameter-store", "/aws/"),
        ("gcp-secret-manager", "search-"),
        ("azure-key-vault", "secret/search--"),
        ("ibm-secrets-manager", "search/unknown/"),
    ],
)
def test_a_prefix_is_spelt_as_its_provider_needs(provider, prefix):
    (problem,) = problems(backend_of(provider), team("search", prefixes=[prefix]))
    assert problem.field == "spec.backends[0].prefixes[0]"
