import base64
import re

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from portal.convert.kes_templates import from_lodash
from portal.documents.problems import Violation
from portal.policy.templates import TemplateChecker
from tests.convert.support import converted, everything_said, external_secret, reasons, spec_of


def kes(backend="secretsManager", name="db", root="spec", **spec):
    spec = {"backendType": backend, "data": [{"key": "a/b", "name": "k"}], **spec}
    return {
        "apiVersion": "kubernetes-client.io/v1",
        "kind": "ExternalSecret",
        "metadata": {"name": name, "namespace": "payments"},
        root: spec,
    }


@pytest.mark.parametrize(
    ("backend", "entry", "reference"),
    [
        ("secretsManager", {"property": "a[0].b"}, {"property": "a.0.b"}),
        ("secretsManager", {"property": "a['x.y']"}, {"property": r"a.x\.y"}),
        ("secretsManager", {"property": "cert.p12"}, {"property": "cert.p12"}),
        ("secretManager", {"property": "user@host"}, {"property": r"user\@host"}),
        ("secretsManager", {"versionStage": "AWSPREVIOUS"}, {"version": "AWSPREVIOUS"}),
        ("secretsManager", {"versionStage": "X", "versionId": "1"}, {"version": "uuid/1"}),
        ("secretsManager", {"isBinary": True}, {"decodingStrategy": "Base64"}),
        ("gcpSecretsManager", {"key": "a", "version": 2}, {"key": "a", "version": "2"}),
        ("vault", {"key": "team/kv/data/a/b"}, {}),
    ],
)
def test_entries(backend, entry, reference):
    spec = spec_of(kes(backend, data=[{"key": "a/b", "name": "k"} | entry]))
    assert spec == {"data": [{"secretKey": "k", "remoteRef": {"key": "a/b"} | reference}]}


def test_the_oldest_spelling():
    manifest = kes(root="secretDescriptor", data=None, properties=[{"key": "a/b", "name": "k"}])
    assert spec_of(manifest) == spec_of(kes())


def test_vault_keys_must_be_in_the_backends_mount():
    manifest = kes("vault", kvVersion=1, data=[{"key": "kv/data/a", "name": "k"}])
    assert spec_of(manifest)["data"][0]["remoteRef"] == {"key": "data/a"}
    assert reasons(manifest, mount="secret") == [("spec.data[0].key", "other-mount")]


def test_sources_keep_their_order():
    spec = spec_of(kes(dataFromWithOptions=[{"key": "b", "versionStage": "S"}], dataFrom=["a"]))
    assert spec["dataFrom"] == [
        {"extract": {"key": "a"}},
        {"extract": {"key": "b", "version": "S"}},
    ]


@pytest.mark.parametrize(("recursive", "found"), [(False, ["b"]), (True, ["b", "d"])])
def test_a_path_finds_what_kes_found_under_the_same_names(recursive, found):
    manifest = kes("systemManager", data=[{"path": "/a.x/", "recursive": recursive}])
    (source,) = spec_of(manifest)["dataFrom"]
    rewrite = source["rewrite"][0]["regexp"]
    assert found == [
        re.sub(rewrite["source"], rewrite["target"], name)
        for name in ("/a.x/b", "/a.x/c/d", "/a-x/e", "/a.xx/f")
        if re.search(source["find"]["name"]["regexp"], name)
    ]


def test_a_template_keeps_the_fetched_keys():
    template = {
        "metadata": {"labels": {"team": "a"}},
        "stringData": {"url": "{{x}}/<%= data.k %>"},
        "data": {"plain": base64.b64encode(b"text").decode()},
    }
    assert spec_of(kes(template=template, type="Opaque"))["target"]["template"] == {
        "type": "Opaque",
        "mergePolicy": "Merge",
        "metadata": {"labels": {"team": "a"}},
        "data": {"url": '{{ "{{" }}x}}/{{ index . "k" }}', "plain": "text"},
    }


@pytest.mark.parametrize(
    ("manifest", "field", "code"),
    [
        (kes("alicloudSecretsManager"), "spec.backendType", "unsupported-backend"),
        (kes(extra="x"), "spec.extra", "unsupported-field"),
        (
            kes(root="secretDescriptor", data=[{"key": "a"}]),
            "secretDescriptor.data[0].name",
            "required",
        ),
        (kes(data=[{"key": "${A}", "name": "k"}]), "spec.data[0].key", "unexpanded-placeholder"),
        (kes(template={"immutable": True}), "spec.template.immutable", "unsupported-field"),
        (
            kes(template={"stringData": {"a": "<%= JSON.parse(data.k).a %>"}}),
            "spec.template.stringData.a",
            "javascript-template",
        ),
        (
            kes("ibmcloudSecretsManager", data=[{"key": "a", "name": "k", "secretType": "kv"}]),
            "spec.data[0].property",
            "different-value",
        ),
    ],
)
def test_refusals(manifest, field, code):
    assert reasons(manifest) == [(field, code)]


def test_notes_give_the_controller_and_the_cut_over():
    said = everything_said(converted(kes(controllerId="blue")))
    assert "spec.controllerId: This picked the controller blue." in said
    assert "--cascade=orphan" in said


def test_another_controller_is_another_store_and_another_role_is_not():
    data = [{"key": "kv/data/a", "name": "k"}]
    one = kes("vault", "a", data=data, vaultRole="a")
    assert reasons(one, kes("vault", "b", data=data, vaultRole="b"), external_secret()) == []
    assert reasons(one, kes("vault", "b", data=data, controllerId="b")) == [("", "other-store")]


PIECES = st.sampled_from(["<%= data.k %>", "<%=data['k']%>", *'{}<>%$"`\\ a\n', "{{", "}}", "{{-"])


@seed(6)
@settings(max_examples=400, deadline=None, database=None)
@given(st.lists(PIECES, max_size=12).map("".join))
def test_a_converted_template_is_valid_and_gives_the_same_text(template):
    expected = re.sub(r"<%= data\.k %>|<%=data\['k'\]%>", "VALUE", template)
    try:
        result = from_lodash(template)
    except Violation:
        assert re.search(r"<%|\$\{|\{\{-? ?[`\"]\{\{", expected)
        return
    TemplateChecker({"k"}).check(result)
    actions = r'\{\{ (?:"(\{+)"|index \. "k") \}\}'
    assert "{{" not in re.sub(actions, "_", result)
    assert re.sub(actions, lambda action: action[1] or "VALUE", result) == expected


def test_spec_wins_over_the_old_descriptor():
    both = kes() | kes("vault", root="secretDescriptor")
    assert spec_of(both) == spec_of(kes())
    assert "secretDescriptor: Left out" in everything_said(converted(both))


def test_a_fetched_value_under_data_was_base64():
    template = spec_of(kes(template={"data": {"a": "<%= data.k %>"}}))["target"]["template"]
    assert template["data"] == {"a": '{{ index . "k" | b64dec }}'}


@pytest.mark.parametrize("part", ["stringData", "data", "metadata"])
def test_a_template_of_the_wrong_shape_is_not_dropped(part):
    assert reasons(kes(template={part: ["a"]})) == [(f"spec.template.{part}", "invalid-value")]
    assert reasons(kes(template=[{part: {}}])) == [("spec.template", "invalid-value")]


def test_the_kv_version_is_the_backends_or_is_noted():
    manifest = kes("vault", kvVersion=1)
    assert reasons(manifest, kv_version="v2") == [("spec.kvVersion", "other-mount")]
    assert reasons(manifest, kv_version="v1") == []
    assert "spec.kvVersion: This belongs to" in everything_said(converted(manifest))
