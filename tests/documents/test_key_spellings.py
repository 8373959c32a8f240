"""ARNs, flat names and titles, against models of how each provider resolves a key."""

import json
import re
from fnmatch import fnmatchcase

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from portal.documents.parsing import parse_document
from portal.documents.places import Place
from portal.policy.backend_policies import Scope, policy_for
from portal.policy.identities import Identities, Use
from portal.policy.platform import platform_problems
from portal.policy.widening import widenings
from portal.providers import PROVIDERS
from tests.documents.support import backend_of, codes, estate_granting, estate_of
from tests.support import documents

SECRETS, PARAMETERS = "aws-secrets-manager", "aws-parameter-store"
OWN, FOREIGN = "111122223333", "444455556666"
PLACE = Place("dev", "dev-1", "payments")


def arn(name, account=OWN, provider=SECRETS):
    if provider == SECRETS:
        return f"arn:aws:secretsmanager:eu-west-1:{account}:secret:{name}"
    return f"arn:aws:ssm:eu-west-1:{account}:parameter/{name.removeprefix('/')}"


def aws(name="vault", provider=SECRETS, account=OWN, **spec):
    block = {"account": account, "region": "eu-west-1"}
    return documents.backend(name, provider=provider, vault=None, aws=block, **spec)


def granting(tenant="payments", backend="vault", **grant):
    return documents.tenant(tenant, backends=[{"name": backend, **grant}])


def platform_codes(*extra):
    return [problem.code for problem in platform_problems(estate_of(*extra), [], [], [])]


@pytest.mark.parametrize(
    ("provider", "granted", "reached", "refused"),
    [
        (SECRETS, "rds!db-1", "rds!db-1", "rds!db-12"),
        (SECRETS, "pay-*", "pay-prod-db", "payroll"),
        (SECRETS, "a*", "archive", arn("archive")),
        (SECRETS, arn("shared/*", FOREIGN), arn("shared/x-AbCdEf", FOREIGN), arn("shared/x")),
        (SECRETS, arn("db"), arn("db"), "db"),
        (PARAMETERS, "/pay/${environment}-*", "/pay/dev-db", "/pay/prod-db"),
        (PARAMETERS, arn("a/b", FOREIGN, PARAMETERS), arn("a/b", FOREIGN, PARAMETERS), "/a/b"),
        ("vault", "pay-*", "pay-prod/db", "Pay-prod/db"),
        ("gcp-secret-manager", "pay-*", "pay-prod-db", "pay"),
        ("azure-key-vault", "pay-*", "secret/PAY-db", "secret/payroll"),
        ("ibm-secrets-manager", "g/kv/pay-*", "g/kv/pay-db", "g/arbitrary/pay-db"),
        ("other", "Mail relay (*", "Mail relay (staging)", "Mail relay"),
        ("other", "Prod: [eu] *", "Prod: [eu] O'Neil & Co", "Prod: [us] db"),
        ("other", "i*", "invoices", "id:3f2a"),
    ],
)
def test_a_grant_reaches_what_it_spells(provider, granted, reached, refused):
    estate = estate_granting(provider, keys=[granted])
    assert platform_problems(estate, [], [], []) == []
    assert codes(documents.mapping(key=reached), estate) == []
    assert codes(documents.mapping(key=refused), estate) == ["key-not-granted"]


@pytest.mark.parametrize("provider", [SECRETS, "other"])
def test_the_whole_store_holds_no_arn_and_granting_one_widens_it(provider):
    whole = granting(prefixes=["*"])
    estate = estate_of(backend_of(provider), whole)
    assert codes(documents.mapping(key=arn("db")), estate) == ["key-not-granted"]
    assert widenings(*map(parse_document, (whole, granting(prefixes=["*"], keys=[arn("db")]))))


@pytest.mark.parametrize(
    ("provider", "key"),
    [
        *((SECRETS, key) for key in ("*", "a*b", "a**", "arn:*", "arn:aws:secretsmanager:*")),
        (SECRETS, arn("db", provider=PARAMETERS)),
        (PARAMETERS, arn("aws/reference/secretsmanager/db", provider=PARAMETERS)),
        (PARAMETERS, arn("db:3", provider=PARAMETERS)),
        ("azure-key-vault", "secret/*"),
        *(("other", key) for key in ("a/../b", "a/ b", "a/. ./b", "a%2fb", "a?b", "ARN:x", "a\\b")),
    ],
)
def test_a_grant_that_could_resolve_elsewhere_is_refused(provider, key):
    assert platform_codes(backend_of(provider), granting(keys=[key])) == ["invalid-key"]


@pytest.mark.parametrize(
    ("provider", "first", "second", "overlaps"),
    [
        (SECRETS, "pay-*", "pay-db", True),
        (SECRETS, "pay-*", "payroll*", False),
        (SECRETS, "pay-*", arn("pay-db-AbCdEf"), True),
        (SECRETS, "pay-*", arn("pay-db-AbCdEf", FOREIGN), False),
        (SECRETS, "pay", arn("pay-*"), True),
        (SECRETS, arn("db", FOREIGN), arn("db-AbCdEf", FOREIGN), True),
        (PARAMETERS, "pay-*", "/pay-db", True),
        (PARAMETERS, "db", arn("db", provider=PARAMETERS), True),
    ],
)
def test_overlaps(provider, first, second, overlaps):
    tenants = granting(keys=[first]), granting("search", keys=[second])
    assert platform_codes(aws(provider=provider), *tenants) == ["prefix-overlap"] * overlaps


def test_an_arn_answers_to_the_backend_of_its_own_account():
    there = aws("there", account=FOREIGN, revokedKeys=[{"key": "db", "revision": 2}])
    tenants = granting(keys=[arn("*", FOREIGN)]), granting("search", "there", keys=["db"])
    assert platform_codes(aws(), there, *tenants) == ["prefix-overlap"]
    estate = estate_of(aws(), there, tenants[0])
    assert codes(documents.mapping(key=arn("db-AbCdEf", FOREIGN)), estate) == ["key-revoked"]
    assert codes(documents.mapping(key=arn("mail-AbCdEf", FOREIGN)), estate) == []


NAMES = st.lists(st.sampled_from(["pay", "-", "AbCdEf", "db", "/", "!"]), min_size=1, max_size=4)
NAMES = NAMES.map("".join)
ACCOUNTS = st.sampled_from([OWN, FOREIGN])


def keys_of(provider):
    arns = st.builds(arn, NAMES, ACCOUNTS, st.just(provider))
    return NAMES | arns | NAMES.map("/{}".format)


def resolved(provider, key):
    """Return each account and name that AWS may answer with, by its documentation."""
    account, name = OWN, key
    if found := re.fullmatch(r"arn:(?:[^:]*:){3}(\d+):(?:secret:|parameter)(.*)", key):
        account, name = found.groups()
    if provider == PARAMETERS:
        return {(account, "/" + name.removeprefix("/"))}
    is_whole = found and re.fullmatch(r".+-[A-Za-z0-9]{6}", name)
    return {(account, name), *([(account, name[:-7])] if is_whole else [])}


def may_read(estate, key, tenant="payments"):
    reach = estate.reach_of(tenant, "vault", Place("dev", "dev-1", tenant))
    return reach.permits([key]) and not estate.revoked("vault", "dev", [key])


@pytest.mark.parametrize("provider", [SECRETS, PARAMETERS])
@settings(max_examples=250)
@given(data=st.data())
def test_no_spelling_reaches_a_revoked_secret(provider, data):
    revoked, key = data.draw(keys_of(provider)), data.draw(keys_of(provider))
    everything = granting(prefixes=["*"], keys=[arn("*", a, provider) for a in (OWN, FOREIGN)])
    backend = aws(provider=provider, revokedKeys=[{"key": revoked, "revision": 2}])
    assume(re.fullmatch(PROVIDERS[provider].key_pattern, revoked))
    name = min(resolved(provider, revoked))
    estate = estate_of(backend, everything)
    for spelling in (key, name[1], arn(name[1], name[0], provider), f"{revoked}-AbCdEf"):
        is_same = resolved(provider, spelling) & resolved(provider, revoked)
        assert not (is_same and may_read(estate, spelling))


@pytest.mark.parametrize("provider", [SECRETS, PARAMETERS])
@settings(max_examples=250)
@given(data=st.data())
def test_two_tenants_reach_one_secret_only_through_an_overlap(provider, data):
    account, name = data.draw(ACCOUNTS), data.draw(NAMES)
    spellings = [name, arn(name, account, provider), arn(f"{name}-AbCdEf", account, provider)]
    keys = [data.draw(st.sampled_from(spellings)) for _ in range(2)]
    grants = [
        key[: len(key) - cut] + "*" if (cut := data.draw(st.integers(0, 8))) else key
        for key in keys
    ]
    tenants = granting(keys=grants[:1]), granting("search", keys=grants[1:])
    estate = estate_of(aws(provider=provider), *tenants)
    is_same = resolved(provider, keys[0]) & resolved(provider, keys[1])
    if is_same and may_read(estate, keys[0]) and may_read(estate, keys[1], "search"):
        assert platform_problems(estate, [], [], [])


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"a/. :%?#\\", "..", "team/", "2e", "\t"]), max_size=6))
def test_a_title_stays_below_its_prefix_and_off_a_revoked_key_as_a_path_or_a_url(parts):
    key = "team/" + "".join(parts)
    backend = backend_of("other", revokedKeys=[{"key": "team/a", "revision": 2}])
    if may_read(estate_of(backend, granting(prefixes=["team/"])), key):
        segments = [segment.strip() for segment in re.split(r"[/\\]", key)]
        assert not {"", ".", ".."} & set(segments)
        assert not set("%?#") & set(key)
        assert re.sub(r":\w+$", "", "/".join(segments)) != "team/a"


def generated_policy(backend, **grant):
    estate = estate_of(backend, granting(**grant))
    scope = Scope(estate, Identities(estate), Use("payments", "vault", "dev"), {})
    return policy_for(scope).files[0].content


def test_an_iam_policy_allows_what_the_grants_do():
    policy = json.loads(generated_policy(aws(), keys=["pay-*", "rds!db-1", arn("x", FOREIGN)]))
    resources = policy["Statement"][0]["Resource"]

    def allows(name, account=OWN):
        return any(fnmatchcase(arn(f"{name}-AbCdEf", account), pattern) for pattern in resources)

    assert [allows("pay-db"), allows("rds!db-1"), allows("x", FOREIGN)] == [True] * 3
    assert [allows("pay"), allows("rds!db-12"), allows("x")] == [False] * 3


def test_a_vault_policy_globs_a_flat_name():
    assert 'path "secret/data/pay-*"' in generated_policy(documents.backend(), keys=["pay-*"])
