"""What an object takes from its stores, generators and ConfigMaps is kept, or named."""

import pytest

from portal.convert.batch import convert
from portal.convert.target import Target
from portal.documents.generators import API_VERSION
from portal.documents.platform import Route
from tests.convert.support import (
    converted,
    entry,
    everything_said,
    external_secret,
    reasons,
    spec_of,
)
from tests.support.documents import shared_file

STORE = {"kind": "ClusterSecretStore", "name": "vault"}
FIND = [{"find": {"path": "secret/data/team", "name": {"regexp": "db"}}}]
ARN = "arn:aws:secretsmanager:eu-west-1:111122223333:secret:db-AbCdEf"
ON_STORE = "spec.secretStoreRef"


def store(name="vault", **provider):
    manifest = {"apiVersion": "external-secrets.io/v1", "kind": "ClusterSecretStore"}
    return manifest | {"metadata": {"name": name}, "spec": {"provider": provider}}


def generator(kind="Password", **spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "own"}, "spec": spec}


def generating(kind="Password", **spec):
    source = {"sourceRef": {"generatorRef": {"kind": kind, "name": "own"}}}
    return external_secret(**{"data": None, "dataFrom": [source], "refreshInterval": "0"} | spec)


@pytest.mark.parametrize(
    ("case", "refused"),
    [
        *((name, []) for name in ("aws-managed-name", "aws-other-account", "custom-secret-type")),
        *((name, []) for name in ("description-annotation", "store-with-prefix", "template-range")),
        *((name, []) for name in ("template-literal-braces", "template-optional-key")),
        *((name, []) for name in ("title-with-spaces", "vault-v2-read-as-v1")),
        ("template-functions", ["argument-not-allowed"]),
        ("vault-find-without-mount", ["store-not-supported"]),
    ],
)
def test_the_shared_cases(case, refused):
    conversion = converted(shared_file(f"cases/{case}.yaml").read_bytes())
    assert [problem.code for problem in conversion.problems] == refused


def test_an_aws_prefix_becomes_a_part_of_each_key_unless_the_backend_has_that_store():
    prefixed = store(aws={"region": "eu-west-1", "prefix": "staging/"})
    assert spec_of(external_secret(), prefixed)["data"] == [entry("staging/payments/dev/db")]
    own = {"usual_store": "vault", "usual_kind": "ClusterSecretStore"}
    assert spec_of(external_secret(), prefixed, **own)["data"] == [entry("payments/dev/db")]


@pytest.mark.parametrize(
    ("provider", "given"),
    [
        ({"path": "secret/data"}, entry("team/db", property="data.password")),
        ({"path": "secret/data"}, entry("secret/data/team/db", property="data.password")),
        ({"path": "secret"}, entry("data/team/db", property="data.password")),
        ({}, entry("secret/data/team/db", property="data.password")),
    ],
)
def test_a_v2_mount_that_is_read_as_v1_is_unwrapped(provider, given):
    found = spec_of(external_secret(data=[given]), store(vault=provider | {"version": "v1"}))
    assert found["data"] == [entry("team/db")]


def test_a_path_with_a_slash_strips_no_mount_from_a_key():
    found = spec_of(external_secret(data=[entry("kv/a")]), store(vault={"path": "kv/"}))
    assert found["data"] == [entry("kv/a")]


@pytest.mark.parametrize(
    ("provider", "spec", "field"),
    [
        ({"aws": {"prefix": "a/"}}, {"data": [entry(ARN)]}, "spec.data[0].remoteRef.key"),
        ({"aws": {"prefix": "a/"}}, {"dataFrom": FIND}, "spec.dataFrom[0].find"),
        ({"vault": {}}, {"data": None, "dataFrom": FIND}, "spec.dataFrom[0].find"),
        ({"vault": {"path": "secret/data"}}, {}, ON_STORE),
        ({"vault": {"path": "kv", "headers": {"X-Vault-Namespace": "a"}}}, {}, ON_STORE),
        ({"vault": {"path": "kv/data", "version": "v1"}}, {}, "spec.data[0].remoteRef.property"),
    ],
)
def test_a_setting_whose_effect_cannot_be_kept_is_named(provider, spec, field):
    assert reasons(external_secret(**spec), store(**provider)) == [(field, "store-not-supported")]


@pytest.mark.parametrize(
    ("provider", "connection", "settings", "named"),
    [
        (
            "vault",
            {"vault": {"server": "https://v", "mount": "kv"}},
            {"path": "kv", "namespace": "a"},
            "namespace",
        ),
        (
            "vault",
            {"vault": {"server": "https://v", "mount": "kv"}},
            {"path": "kv", "version": "v1"},
            "KV v1",
        ),
        (
            "aws-secrets-manager",
            {"aws": {"account": "1" * 12, "region": "eu-west-1"}},
            {"region": "us-east-1"},
            "region",
        ),
        (
            "aws-secrets-manager",
            {"aws": {"account": "1" * 12, "region": "eu-west-1"}},
            {"additionalRoles": ["arn:aws:iam::222222222222:role/a"]},
            "account",
        ),
        (
            "gcp-secret-manager",
            {"gcp": {"project": "acme-a", "projectNumber": "1"}},
            {"projectID": "acme-a", "location": "us"},
            "location",
        ),
    ],
)
def test_a_store_that_leads_elsewhere_than_the_backend_is_refused(
    provider, connection, settings, named
):
    route = Route(provider=provider, store=STORE | {"name": "ours"}, **connection)
    name = {"gcp": "gcpsm"}.get(next(iter(connection)), next(iter(connection)))
    text = str([external_secret(data=[entry("db")]), store(**{name: settings})])
    [problem] = convert([("file", text)], Target("payments", "b", "dev").on(route)).problems
    assert named in problem.message


def test_a_second_store_becomes_its_entrys_backend_with_keys_spelt_for_it():
    second = entry("kv/data/b", "b") | {"sourceRef": {"storeRef": STORE | {"name": "old"}}}
    manifests = external_secret(data=[entry("kv/a"), second]), store("old", vault={"path": "kv"})
    assert spec_of(*manifests)["data"] == [entry("kv/a"), entry("b", "b") | {"backend": "old"}]
    assert "--other-store old=BACKEND" in everything_said(converted(*manifests))
    named = {"old": Target("payments", "legacy", "dev")}
    assert spec_of(*manifests, other_backends=named)["data"][1]["backend"] == "legacy"
    assert reasons(*manifests, has_flags=False) == [("spec.data[1].sourceRef", "several-stores")]


def test_a_generator_is_copied_in_and_makes_its_value_once():
    cluster_wide = generator("ClusterGenerator", generator={"passwordSpec": {"length": 32}})
    cluster_wide["spec"]["kind"] = "Password"
    for kind, found in (("Password", generator(length=32)), ("ClusterGenerator", cluster_wide)):
        [document] = converted(generating(kind), found).documents
        assert document.spec.data_from[0].normalised() == {"generate": {"password": {"length": 32}}}
        assert (document.spec.backend, document.spec.target.creation_policy) == (None, "Orphan")


def test_an_ecr_token_loses_its_identity_with_a_note():
    kind = "ECRAuthorizationToken"
    manifests = (
        generating(kind, refreshInterval="1h"),
        generator(kind, region="eu-west-1", role="a"),
    )
    assert spec_of(*manifests)["dataFrom"] == [{"generate": {"ecr": {"region": "eu-west-1"}}}]
    assert "tenant's own identity" in everything_said(converted(*manifests))


@pytest.mark.parametrize(
    ("manifests", "code"),
    [
        ([generating()], "generator-missing"),
        ([generating(), generator(length=8), generator(length=9)], "generator-missing"),
        ([generating("Webhook"), generator("Webhook")], "generator"),
        ([generating(refreshInterval="1h"), generator()], "would-regenerate"),
        ([generating(target={"creationPolicy": "Merge"}), generator()], "would-regenerate"),
    ],
)
def test_a_generator_that_cannot_keep_its_meaning_is_refused(manifests, code):
    assert [found for _, found in reasons(*manifests)] == [code]


def test_a_config_maps_templates_are_copied_in_if_the_input_has_it():
    source = {"configMap": {"name": "texts", "items": [{"key": "url"}]}}
    manifest = external_secret(target={"template": {"templateFrom": [source]}})
    texts = {"url": "db://{{ .password }}", "unused": "x"}
    held = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "texts"}, "data": texts}
    assert spec_of(manifest, held)["target"] == {"template": {"data": {"url": texts["url"]}}}
    assert reasons(manifest) == [("spec.target.template.templateFrom", "forbidden-field")]


def test_escaped_braces_are_a_charts_only_where_nothing_reads_a_key():
    def templated(text):
        return external_secret(target={"template": {"data": {"a": text}}})

    assert reasons(templated("{{ .password }} {{ `{{ .Values.A }}` }}")) == []
    assert reasons(templated("{{ `{{ .password }}` }}"))[0][1] == "unrendered-template"
