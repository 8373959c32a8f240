"""No spelling of a key resolves outside the tenant's grants."""

import posixpath
import re
import uuid
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from portal.documents.parsing import parse_document
from portal.documents.places import Place
from portal.documents.rendering import render_spec
from tests.documents.support import codes, estate_granting
from tests.support.documents import mapping

ID = "0b5571f7-21e6-42b7-91c5-3f5ac9793a46"
PREFIXES = {
    "vault": "team-a/",
    "aws-secrets-manager": "team-a/",
    "aws-parameter-store": "/team-a/",
    "ibm-secrets-manager": "team-a/",
    "gcp-secret-manager": "team-a_",
    "azure-key-vault": "team-a--",
    "other": "team-a/",
}
ESTATES = {name: estate_granting(name, prefixes=[prefix]) for name, prefix in PREFIXES.items()}
ACCEPTED = {
    "vault": ["team-a/db", "team-a/data/db", "team-a/${namespace}/.env", "team-a/a..b"],
    "aws-secrets-manager": ["team-a/db", "team-a/rds/user@host"],
    "aws-parameter-store": ["/team-a/db", "/team-a/aws/key"],
    "ibm-secrets-manager": ["team-a/kv/db", "team-a/username_password/db"],
    "gcp-secret-manager": ["team-a_db"],
    "azure-key-vault": ["team-a--db", "TEAM-A--db", "cert/team-a--tls"],
    "other": ["team-a/db"],
}
NOT_GRANTED = {
    "vault": ["team-b/db", "team-ab/db", "team-a", "secret/team-a/db", "data/team-a/db"],
    "aws-secrets-manager": ["team-ab/db", "Team-a/db", "/team-a/db"],
    "aws-parameter-store": ["/team-ab/db", "team-a"],
    "ibm-secrets-manager": ["team-b/kv/db", ID, f"kv/{ID}"],
    "gcp-secret-manager": ["team-ab_db", "team-a-db"],
    "azure-key-vault": ["team-ab--db", "secret/team-b--db"],
    "other": ["team-ab/db"],
}
MISSPELT = {
    "vault": [
        *("team-a/../team-b/db", "team-a/./db", "team-a//db", "/team-a/db", "team-a/", "team-a/.."),
        *(f"team-a/d{odd}b" for odd in "%?#\\: \t\n*é"),
    ],
    "aws-secrets-manager": ["arn:aws:secretsmanager:eu-west-1:1:secret:team-a/db", "team-a/db:2"],
    "aws-parameter-store": ["/aws/reference/secretsmanager/x", "/team-a/db:2", "team-a/db"],
    "ibm-secrets-manager": [
        "team-a/db",
        "team-a/unknown/db",
        *(
            f"team-a/kv/{name}"
            for name in (
                ID,
                ID.upper(),
                uuid.UUID(ID).hex,
                f"{{{ID}}}",
                f"x{ID}y",
                f"urn:uuid:{ID}",
            )
        ),
    ],
    "gcp-secret-manager": ["team-a_db/versions/1", "team-a_x/../team-b_db"],
    "azure-key-vault": ["team-a--x/team-b--db", "secret/team-b--db/team-a--x"],
    "other": ["team-a/../team-b/db"],
}


def cases(table, expected):
    return [(provider, key, expected) for provider, keys in table.items() for key in keys]


@pytest.mark.parametrize(
    ("provider", "key", "expected"),
    cases(ACCEPTED, [])
    + cases(NOT_GRANTED, ["key-not-granted"])
    + cases(MISSPELT, ["invalid-key"]),
)
def test_a_key_gets_the_same_answer_however_it_is_read(provider, key, expected):
    estate = ESTATES[provider]
    fetch = {
        "secretKey": "a",
        "remoteRef": {"key": key, "property": "a", "metadataPolicy": "Fetch"},
    }
    assert codes(mapping(key=key), estate) == expected
    assert codes(mapping(data=[], dataFrom=[{"extract": {"key": key}}]), estate) == expected
    has_no_metadata = ["metadata-policy-ignored"] if provider == "ibm-secrets-manager" else []
    assert codes(mapping(data=[fetch]), estate) == (expected or has_no_metadata)


@pytest.mark.parametrize(
    ("provider", "good", "bad"),
    [
        ("vault", "3", "latest"),
        ("aws-secrets-manager", f"uuid/{ID}", "a:b"),
        ("aws-parameter-store", "live", "1:2"),
        ("ibm-secrets-manager", None, "1"),
        ("gcp-secret-manager", "latest", "../../team-b_db/versions/1"),
        ("azure-key-vault", "a" * 32, "../team-b--db"),
        ("other", "v1.2", ".."),
    ],
)
def test_a_version_cannot_steer_the_request(provider, good, bad):
    def judge(version):
        reference = {"key": ACCEPTED[provider][0], "version": version}
        return codes(mapping(data=[{"secretKey": "a", "remoteRef": reference}]), ESTATES[provider])

    assert (judge(good), judge(bad)) == ([], ["invalid-version"])


def test_an_ibm_id_needs_a_grant_of_its_own():
    def judge(**grant):
        return codes(mapping(key=f"kv/{ID}"), estate_granting("ibm-secrets-manager", **grant))

    assert judge(prefixes=["kv/"]) == ["key-not-granted"]
    assert judge(keys=[f"kv/{ID}"]) == []


def test_an_ibm_user_name_and_password_needs_a_property():
    entry = {"secretKey": "a", "remoteRef": {"key": "team-a/username_password/db"}}
    assert codes(mapping(data=[entry]), ESTATES["ibm-secrets-manager"]) == ["required"]


def test_an_exact_grant_is_no_prefix():
    estate = estate_granting(keys=["common/ca"])
    assert codes(mapping(key="common/ca"), estate) == []
    assert codes(mapping(key="common/ca/key"), estate) == ["key-not-granted"]


def test_only_three_variables_expand():
    assert codes(mapping(key="team-a/${tenant}"), ESTATES["vault"]) == ["unknown-variable"]


def vault_secret(reference):
    """What a KV v2 store on the mount `secret` reads."""
    key = reference["key"]
    if reference.get("metadataPolicy") == "Fetch":
        return posixpath.normpath(f"secret/metadata/{key}").removeprefix("secret/metadata/")
    if key.startswith("secret/"):
        key = key.removeprefix("secret/").removeprefix("data/")
    return posixpath.normpath(f"secret/data/{key}").removeprefix("secret/data/")


def aws_secret(reference):
    key = reference["key"]
    if key.startswith("arn:"):
        return key.rpartition(":")[2]
    return key.partition(":")[0].replace("/aws/reference/secretsmanager/", "elsewhere:")


def ibm_secret(reference):
    *group, name = reference["key"].split("/")
    digits = name[1:-1] if len(name) == 38 else name.removeprefix("urn:uuid:")
    if len(digits) == 36 and digits[8:24:5] == "----":  # Go's parser wants them in these places.
        digits = digits.replace("-", "")
    return "any group" if re.fullmatch("[0-9a-fA-F]{32}", digits) else f"{group[0]}/{name}"


def gcp_secret(reference):
    return posixpath.normpath(f"projects/p/secrets/{reference['key']}/versions/1").split("/")[3]


def azure_secret(reference):
    segments = reference["key"].lower().split("/")
    return segments[1] if len(segments) > 1 else segments[0]


RESOLVERS = {
    "vault": vault_secret,
    "aws-secrets-manager": aws_secret,
    "aws-parameter-store": aws_secret,
    "ibm-secrets-manager": ibm_secret,
    "gcp-secret-manager": gcp_secret,
    "azure-key-vault": azure_secret,
}
PIECES = [
    *("/", "/..", "/../..", "/../../team-b/", ".", "db", "-", "_", "%2e", ":", "\n", "\\", "b"),
    *("secret/", "data/", "cert/", "kv/", "team-b", "team-a--", "arn:", "${namespace}", "${"),
    *(ID, uuid.UUID(ID).hex),
]


@pytest.mark.parametrize("provider", RESOLVERS)
def test_no_accepted_spelling_resolves_outside_the_prefix(provider):
    estate, prefix, verdicts = ESTATES[provider], PREFIXES[provider], Counter()
    noise = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
    ending = st.sampled_from(PIECES) | noise
    stems = [prefix, prefix[:-1], ACCEPTED[provider][0], ACCEPTED[provider][0].removesuffix("db")]

    @settings(max_examples=300)
    @example("", stems[-1], ID, None)
    @example("", stems[-1], f"_{ID}_", None)
    @given(st.just("") | noise, st.sampled_from(stems), ending, st.sampled_from([None, "Fetch"]))
    def check(before, stem, after, policy):
        reference = {"key": before + stem + after, "metadataPolicy": policy}
        document = mapping(data=[{"secretKey": "a", "remoteRef": reference}])
        accepted = set(codes(document, estate)) <= {"metadata-policy-ignored"}
        verdicts[accepted] += 1
        if accepted:
            place = Place("dev", "dev-1", "payments")
            spec = render_spec(parse_document(document), estate.route("vault", "dev"), place)
            assert RESOLVERS[provider](spec["data"][0]["remoteRef"]).startswith(prefix)

    check()
    assert min(verdicts[True], verdicts[False]) >= 10
