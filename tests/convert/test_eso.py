import copy

import pytest

from portal.convert.eso import draft_eso
from portal.convert.target import Target
from tests.convert.support import (
    converted,
    entry,
    everything_said,
    external_secret,
    reasons,
    spec_of,
)


def store(name="vault", **provider):
    return {
        "apiVersion": "external-secrets.io/v1",
        "kind": "ClusterSecretStore",
        "metadata": {"name": name},
        "spec": {"provider": provider},
    }


def reading(name, store_name):
    return external_secret(name, secretStoreRef={"kind": "ClusterSecretStore", "name": store_name})


def test_every_field_is_kept_and_the_input_is_not_changed():
    spec = {
        "refreshInterval": "15m",
        "refreshPolicy": "OnChange",
        "target": {
            "name": "credentials",
            "creationPolicy": "Orphan",
            "immutable": True,
            "template": {"mergePolicy": "Merge", "data": {"url": "u:{{ .password }}", "none": ""}},
        },
        "data": [entry("a/b", version="3", decodingStrategy="Base64")],
        "dataFrom": [
            {"extract": {"key": "a/c"}, "rewrite": [{"regexp": {"source": "^x", "target": ""}}]}
        ],
    }
    manifest = external_secret(**spec)
    before = copy.deepcopy(manifest)
    target = Target("t", "b", "e", cluster="c")
    document = draft_eso(manifest, target, {}).document(target)
    place = {"environment": "e", "namespace": "payments", "cluster": "c"}
    assert document.normalised()["spec"] == spec | {"backend": "b", "destinations": [place]}
    assert manifest == before


TRACKED = {
    "labels": {"team": "a", "app.kubernetes.io/managed-by": "Helm"},
    "annotations": {
        "example.com/note": "kept",
        "argocd.argoproj.io/tracking-id": "app:x",
        "kubectl.kubernetes.io/last-applied-configuration": "{}",
    },
}


def test_what_eso_copied_to_the_secret_moves_into_the_template():
    metadata = {"labels": {"team": "a"}, "annotations": {"example.com/note": "kept"}}
    assert spec_of(external_secret(metadata=TRACKED))["target"] == {
        "template": {"metadata": metadata}
    }


def test_with_any_template_nothing_was_copied_and_a_note_says_so():
    manifest = external_secret(metadata=TRACKED, target={"template": {}})
    assert "target" not in spec_of(manifest)
    assert "never reached the Secret: team," in everything_said(converted(manifest))


def test_v1alpha1_has_flat_sources_and_the_first_engine():
    data = {"a": "{{ .password | toString }}!", "b": "{{- .x | base64decode | toString | upper }}"}
    spec = spec_of(
        external_secret(
            version="v1alpha1", dataFrom=[{"key": "a/b"}], target={"template": {"data": data}}
        )
    )
    assert spec["dataFrom"] == [{"extract": {"key": "a/b"}}]
    assert spec["target"]["template"]["data"] == {
        "a": "{{ .password }}!",
        "b": "{{- .x | b64dec | upper }}",
    }


@pytest.mark.parametrize(
    ("version", "engine", "converts"),
    [
        ("v1alpha1", None, False),
        ("v1alpha1", "v2", True),
        ("v1beta1", None, True),
        ("v1beta1", "v1", False),
    ],
)
def test_the_first_engine_printed_a_bare_value_as_numbers(version, engine, converts):
    template = {"engineVersion": engine, "data": {"a": "{{ .password }}"}}
    refusal = [("spec.target.template.data.a", "template-engine-v1")]
    found = reasons(external_secret(version=version, target={"template": template}))
    assert found == ([] if converts else refusal)


@pytest.mark.parametrize(
    ("key", "short"),
    [
        *((key, "a/b") for key in ("a/b", "kv/a/b", "kv/data/a/b", "/a/b")),
        ("data/a", "data/a"),
        ("/kv/a", "kv/a"),
        ("team/data/a", "team/data/a"),
    ],
)
def test_vault_keys_are_cut_as_eso_cuts_them(key, short):
    manifest = external_secret(data=[entry(key)])
    by_option = spec_of(manifest, provider="vault", mount="kv")
    assert by_option["data"] == [entry(short)]
    assert spec_of(manifest, store(vault={"path": "kv"})) == by_option


def test_on_kv_v1_data_is_a_folder_like_any_other():
    manifest = external_secret(data=[entry("kv/data/a")])
    assert spec_of(manifest, store(vault={"path": "kv", "version": "v1"}))["data"] == [
        entry("data/a")
    ]


def test_a_store_without_a_path_leaves_the_mount_to_each_key():
    assert spec_of(external_secret(data=[entry("kv/a")]), store(vault={}))["data"] == [entry("a")]
    two = external_secret(data=[entry("kv/a"), entry("other/data/a", "b")])
    assert reasons(two, store(vault={})) == [("spec.data[1].remoteRef.key", "other-mount")]


def test_an_unknown_mount_is_never_settled_silently():
    manifest = external_secret(data=[entry("kv/data/a")])
    assert spec_of(manifest)["data"] == [entry("kv/data/a")]
    assert "If it starts with a Vault mount" in everything_said(converted(manifest))
    assert spec_of(manifest, provider="vault")["data"] == [entry("a")]
    assert "The mount kv is cut off" in everything_said(converted(manifest, provider="vault"))


@pytest.mark.parametrize(
    ("options", "names"), [({}, ["a", "b"]), ({"store": "small"}, ["c"]), ({"store": "none"}, [])]
)
def test_only_one_store_becomes_the_backend(options, names):
    conversion = converted(
        reading("c", "small"), reading("a", "big"), reading("b", "big"), **options
    )
    assert [document.metadata.name for document in conversion.documents] == names
    assert [problem.code for problem in conversion.problems] == ["other-store"] * (3 - len(names))


def test_a_store_of_another_provider_is_refused():
    aws = store(aws={"service": "SecretsManager"})
    assert reasons(external_secret(), aws, provider="vault") == [("", "other-provider")]


def _template(**fields):
    return {"target": {"template": fields}}


@pytest.mark.parametrize(
    ("change", "field", "code"),
    [
        ({"syncWindows": {"kind": "allow"}}, "spec.syncWindows", "unsupported-field"),
        ({"target": {"manifest": {"kind": "X"}}}, "spec.target.manifest", "forbidden-field"),
        (_template(templateFrom=[{}]), "spec.target.template.templateFrom", "forbidden-field"),
        (
            _template(data={"a": "{{ env 1 }}"}),
            "spec.target.template.data.a",
            "function-not-allowed",
        ),
        (
            _template(data={"a": "{{ .Values.a }}"}),
            "spec.target.template.data.a",
            "unrendered-template",
        ),
        (
            _template(data={"a": "db://u:s3cr3tPw@h"}),
            "spec.target.template.data.a",
            "looks-like-credential",
        ),
        ({"data": [entry("${ENV}/db")]}, "spec.data[0].remoteRef.key", "unexpanded-placeholder"),
        (
            {"data": [entry("${cluster}/db")]},
            "spec.data[0].remoteRef.key",
            "unexpanded-placeholder",
        ),
        ({"data": [entry("a/../b")]}, "spec.data[0].remoteRef.key", "invalid-key"),
        ({"data": [entry("a ")]}, "spec.data[0].remoteRef.key", "invalid-value"),
        (
            {"dataFrom": [{"sourceRef": {"generatorRef": {"kind": "Webhook"}}}]},
            "spec.dataFrom[0].sourceRef.generatorRef",
            "generator",
        ),
        (
            {"dataFrom": [{"extract": {"key": "a"}, "sourceRef": {"storeRef": {"name": "x.y"}}}]},
            "spec.dataFrom[0].sourceRef",
            "several-stores",
        ),
        (
            {"metadata": {"annotations": {"reflector.v1.k8s.emberstack.com/x": "true"}}},
            "metadata.annotations.reflector.v1.k8s.emberstack.com/x",
            "reserved-metadata",
        ),
        ({"namespace": None}, "metadata.namespace", "no-namespace"),
    ],
)
def test_a_refusal_names_the_field_and_spares_the_rest(change, field, code):
    conversion = converted(external_secret("bad", **change), external_secret("good"))
    (problem,) = conversion.problems
    assert (problem.field, problem.code) == (field, code)
    assert problem.document.startswith("input.yaml: ExternalSecret ")
    assert problem.document.endswith("bad")
    assert [document.metadata.name for document in conversion.documents] == ["good"]


def cluster_external_secret(**spec):
    inner = {"externalSecretName": "db", "externalSecretSpec": external_secret()["spec"]}
    return external_secret("all", None) | {"kind": "ClusterExternalSecret", "spec": inner | spec}


def test_a_cluster_external_secret_goes_to_the_namespaces_that_it_lists():
    manifest = cluster_external_secret(
        namespaces=["a", "b"], externalSecretMetadata={"labels": {"team": "a"}}
    )
    (document,) = converted(manifest).documents
    assert document.metadata.name == "db"
    assert [destination.namespace for destination in document.spec.destinations] == ["a", "b"]
    assert document.spec.target.template.metadata.labels == {"team": "a"}


def test_equal_objects_share_a_mapping_and_others_get_names_of_their_own():
    other = external_secret(namespace="c", refreshInterval="5m")
    documents = converted(external_secret(namespace="a"), external_secret(namespace="b"), other)
    assert [
        (d.metadata.name, d.external_secret_name, [p.namespace for p in d.spec.destinations])
        for d in documents.documents
    ] == [("db-a", "db", ["a", "b"]), ("db-c", "db", ["c"])]


@pytest.mark.parametrize(
    "rival", [external_secret(refreshInterval="5m"), external_secret("b", target={"name": "db"})]
)
def test_two_objects_cannot_have_one_name_or_one_secret(rival):
    assert reasons(external_secret(), external_secret(), rival) == [("metadata.name", "duplicate")]


def test_namesake_stores_with_other_addresses_are_other_stores():
    regions = {"a": "eu-west-1", "b": "us-east-1", "c": "eu-west-1"}
    documents = [external_secret("db", name, secretStoreRef={"name": "aws"}) for name in regions]
    for name, region in regions.items():
        place = {"kind": "SecretStore", "metadata": {"name": "aws", "namespace": name}}
        documents.append(store(aws={"service": "SecretsManager", "region": region}) | place)
    (problem,) = converted(*documents).problems
    assert problem.message.endswith("with --store SecretStore/aws@b.")
    for option, namespaces in ((None, ["a", "c"]), ("SecretStore/aws@b", ["b"])):
        (mapping,) = converted(*documents, store=option).documents
        assert [place.namespace for place in mapping.spec.destinations] == namespaces


def test_on_kv_v1_without_a_path_data_stays_in_the_key():
    spec = spec_of(store(vault={"version": "v1"}), external_secret(data=[entry("kv/data/a")]))
    assert spec["data"][0]["remoteRef"]["key"] == "data/a"


@pytest.mark.parametrize(
    ("find", "field"),
    [({"name": {"regexp": "a "}}, "name.regexp"), ({"tags": {"a": " b"}}, "tags.a")],
)
def test_a_search_is_not_trimmed_into_another(find, field):
    manifest = external_secret(dataFrom=[{"find": {"path": "a/"} | find}])
    assert reasons(manifest) == [(f"spec.dataFrom[0].find.{field}", "invalid-value")]


NAME = "kubernetes.io/metadata.name"
LISTING = {"matchExpressions": [{"key": NAME, "operator": "In", "values": ["a", "b"]}]}


@pytest.mark.parametrize(
    ("selectors", "namespaces"),
    [
        ({"namespaceSelector": {"matchLabels": {NAME: "b"}}}, ["a", "b"]),
        ({"namespaceSelectors": [LISTING, {"matchLabels": {NAME: "c"}}]}, ["a", "b", "c"]),
        ({"namespaceSelector": {"matchLabels": {NAME: "b", "team": ""}}}, ["a", "b"]),
        ({"namespaceSelector": LISTING | {"matchLabels": {NAME: "b"}}}, ["a", "b"]),
        ({"namespaceSelectors": [LISTING, {}]}, ["a", "b", "*"]),
    ],
)
def test_listed_and_selected_namespaces_add_up(selectors, namespaces):
    spec = {"externalSecretSpec": external_secret()["spec"], "namespaces": ["a"]} | selectors
    conversion = converted(external_secret() | {"kind": "ClusterExternalSecret", "spec": spec})
    assert [p.namespace for d in conversion.documents for p in d.spec.destinations] == namespaces
