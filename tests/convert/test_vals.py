import re
from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from portal.convert.vals_refs import parse_reference
from portal.documents.problems import Violation
from tests.convert.support import converted, everything_said, reasons, spec_of


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("ref+awssecrets://a/b", {"key": "a/b"}),
        ("secretref+awssecrets:///a/b#/x/y.z+", {"key": "/a/b", "property": r"x.y\.z"}),
        ("ref+awssecrets://a%2Bb?version_stage=S&version_stage=T", {"key": "a+b", "version": "S"}),
        ("ref+awssecrets://a?version_id=I#x", {"key": "a", "property": "x", "version": "uuid/I"}),
        ("ref+awsssm://a/b?version=2", {"key": "/a/b", "version": "2"}),
        ("ref+awsssm://a?version=2#/b", {"key": "/a/b"}),
        ("ref+awsssm://a?recursive=true#/b/c", {"key": "/a/b/c"}),
        ("ref+awsssm://a?mode=singleparam#/x", {"key": "/a", "property": "x"}),
        ("ref+vault://kv/a?version=3#/f", {"key": "a", "property": "f", "version": "3"}),
        (
            "ref+vault://kv/a/f?decode=base64",
            {"key": "a", "property": "f", "decodingStrategy": "Base64"},
        ),
        ("ref+vault://kv/a?decode=base64#/f", {"key": "a", "property": "f"}),
    ],
)
def test_references(text, reference):
    spec = spec_of({"db": {"password": text}}, namespace="payments")
    assert spec == {"data": [{"secretKey": "db.password", "remoteRef": reference}]}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("db://u:ref+vault://kv/a#/f+@hunter2", "embedded-reference"),
        ("ref+vault://kv/a#/f+ref+vault://kv/hunter2#/f", "embedded-reference"),
        ("ref+echo://hunter2", "unsupported-backend"),
        ("ref+vault://kv/a?secret_id=hunter2#/f", "looks-like-credential"),
        ("ref+vault://kv/a?token=hunter2#/f", "unsupported-field"),
        ("ref+vault://kv/data/a#/f", "ambiguous-path"),
        ("ref+vault://kv/a#/f?address=hunter2", "invalid-value"),
        ("ref+vault://kv/${ENV}#/f", "unexpanded-placeholder"),
        ("ref+vault://kv/{{ .Values.env }}#/f", "unrendered-template"),
        ("ref+awsssm://a#/b/c", "invalid-value"),
        ("ref+awssecrets://arn:aws:secretsmanager:r:1:secret:a", "invalid-key"),
    ],
)
def test_a_refused_reference_is_not_repeated_and_spares_the_others(text, code):
    values = {"bad": text, "good": "ref+vault://kv/b?role_id=hunter2#/f", "plain": "hunter2"}
    conversion = converted(values, namespace="payments")
    assert [(problem.field, problem.code) for problem in conversion.problems] == [("bad", code)]
    assert [replacement.value for replacement in conversion.replacements] == ["good"]
    assert "hunter2" not in everything_said(conversion)


def test_a_fleet_file_gives_the_names():
    values = {"env": [{"value": "ref+awssecrets://a#/x"}], "env_0": {"value": "ref+awssecrets://b"}}
    fleet = {
        "defaultNamespace": "shop",
        "helm": {"releaseName": "cart", "values": values},
        "targetCustomizations": [{"helm": {"values": {"a": "ref+awssecrets://c"}}}],
    }
    conversion = converted(fleet, file="apps/fleet.yaml")
    assert conversion.documents[0].spec.destinations[0].namespace == "shop"
    assert [(r.value, r.secret, r.key) for r in conversion.replacements] == [
        ("helm.values.env[0].value", "cart-secrets", "env_0.value"),
        ("helm.values.env_0.value", "cart-secrets", "env_0.value-2"),
    ]
    assert [problem.code for problem in conversion.problems] == ["target-customization"]


def test_a_reference_to_another_region_is_another_store():
    values = {name: f"ref+awssecrets://a?region={name[:-1]}" for name in ("eu1", "eu2", "us1")}
    conversion = converted(values, namespace="payments")
    assert [(p.field, p.code) for p in conversion.problems] == [("us1", "other-store")]
    assert reasons({"a": values["eu1"], "b": "ref+awssecrets://b"}, namespace="payments") == []


WORDS = st.text("ab.+#?*@% é", min_size=1, max_size=5).filter(lambda word: word != "*")


@seed(6)
@settings(max_examples=300, deadline=None, database=None)
@given(st.lists(WORDS, min_size=1, max_size=3), st.lists(WORDS, min_size=1, max_size=3))
def test_any_path_and_field_survive_the_round_trip(path, steps):
    text = f"ref+awssecrets://{quote('/'.join(path))}#/{quote('/'.join(steps))}"
    reference = parse_reference(text).remote_ref
    assert reference["key"] == "/".join(path)
    parts = re.findall(r"(?:\\.|[^.\\])+", reference["property"])
    assert [re.sub(r"\\(.)", r"\1", part) for part in parts] == steps


PIECES = st.sampled_from([*'/?#+&=%", \n[', "a", "ref+vault://", "version=1", "mode=singleparam"])


@seed(6)
@settings(max_examples=500, deadline=None, database=None)
@given(st.sampled_from(["vault", "awsssm", "awssecrets"]), st.lists(PIECES, max_size=10))
def test_only_one_whole_reference_is_ever_accepted(scheme, pieces):
    rest = "".join(pieces)
    with suppress(Violation):
        parse_reference(f"ref+{scheme}://{rest}")
        assert not re.search(r"\s|\+(?!$)", rest)


@pytest.mark.parametrize("reference", ["ref+awssecrets://a", "none"])
def test_values_with_the_names_of_other_formats_are_not_repeated(reference):
    values = {"kind": "hunter2", "namespace": "hunter2", "helm": {"releaseName": "hunter2"}}
    conversion = converted(values | {"a": reference}, file="values.yaml", namespace="payments")
    assert "hunter2" not in everything_said(conversion)


def test_references_that_aliases_multiply_are_refused_as_a_whole():
    text = f"a: &a [{'ref+awssecrets://a, ' * 200}]\nb: [{'*a, ' * 200}]\n"
    assert reasons(text, namespace="payments") == [("", "too-many-references")]
