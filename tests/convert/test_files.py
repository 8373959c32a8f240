"""Files as people have them, through the command."""

import cProfile
import json
import subprocess

import pytest
import yaml
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from portal.documents.parsing import read_documents
from tests.convert.support import converted, entry, everything_said, external_secret, spec_of
from tests.convert.test_kes import kes
from tests.support.processes import COMMAND

MANIFEST = external_secret()
TEXT = yaml.dump(MANIFEST)
DUMPED = external_secret(metadata={"uid": "1", "managedFields": [{"fieldsV1": {"f:spec": {}}}]})
SECRET = {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "ref+vault://kv/hunter2#/f"}}
FORMS = {
    "bom-and-crlf": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "json": json.dumps(MANIFEST, indent="\t"),
    "empty-and-unrelated": f"---\n---\n# Nothing\n---\nkind: [1]\n---\n- a\n---\n{TEXT}---\n",
    "kubectl": yaml.dump({"kind": "List", "items": [DUMPED | {"status": {"binding": {}}}]}),
    "api-list": json.dumps(
        {
            "apiVersion": MANIFEST["apiVersion"],
            "kind": "ExternalSecretList",
            "items": [{"metadata": MANIFEST["metadata"], "spec": MANIFEST["spec"]}],
        }
    ),
    "anchors": TEXT.replace("property: password", "property: &p password").replace(
        "secretKey: password", "secretKey: *p"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_mapping(form):
    assert spec_of(FORMS[form]) == spec_of(MANIFEST)


def test_unquoted_numbers_stay_as_written():
    text = TEXT.replace("property: password", "version: 010").replace("name: db", "name: 1e3")
    (document,) = read_documents(converted(text).yaml)
    assert (document.metadata.name, document.spec.data[0].remote_ref.version) == ("1e3", "010")


def test_a_misspelt_kind_is_not_taken_for_an_unrelated_one():
    conversion = converted(MANIFEST | {"kind": "externalsecret"}, MANIFEST | {"kind": "PushSecret"})
    assert [problem.code for problem in conversion.problems] == ["unknown-kind"]


def test_a_secret_is_skipped_and_never_echoed():
    conversion = converted(SECRET, MANIFEST)
    assert conversion.summary == "Converted 1 of 1, into 1 mapping. Skipped: 1 Secret."
    assert "hunter2" not in everything_said(conversion)


@pytest.mark.parametrize(
    ("broken", "code"),
    [
        ("a: [hunter2\n", "syntax"),
        ("metadata:\n  name: {{ .Values.hunter2 }}\n", "unrendered-template"),
        ("a: b\n${HUNTER2}\nc: d\n", "unexpanded-placeholder"),
    ],
)
def test_a_document_that_cannot_be_read_spares_its_neighbours(broken, code):
    conversion = converted(f"{TEXT}---\n{broken}---\n{yaml.dump(external_secret('b'))}")
    (problem,) = conversion.problems
    assert (problem.code, len(conversion.documents)) == (code, 2)
    assert int(problem.field.removeprefix("line ")) > TEXT.count("\n")
    assert "hunter2" not in everything_said(conversion).lower()


def run(*arguments, source=""):
    target = ["--tenant", "payments", "--backend", "vault", "--environment", "dev"]
    return subprocess.run(
        [*COMMAND, "convert", *target, *arguments], input=source, capture_output=True, text=True
    )


def test_folders_and_standard_input(tmp_path):
    for name in ("a/a.yml", "b.JSON", ".git/c.yaml", "d.txt"):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(external_secret(file.stem, None)))
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    done = run(tmp_path, "-", "--namespace", "shop", source=TEXT)
    assert done.returncode == 0, done.stderr
    found = {d.metadata.name: d.spec.destinations[0].namespace for d in read_documents(done.stdout)}
    assert found == {"a": "shop", "b": "shop", "db": "payments"}


def test_a_missing_file_fails_the_command_and_not_the_rest(tmp_path):
    done = run(tmp_path / "none.yaml", "-", source=TEXT)
    assert (done.returncode, len(read_documents(done.stdout))) == (1, 1)
    assert "none.yaml: No such file or directory." in done.stderr


def _places(value):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield value, key
        yield from _places(value[key])


TEMPLATE = {"type": "Opaque", "metadata": {"labels": {"a": "b"}}, "data": {"a": "Yg=="}}
SAMPLES = [
    external_secret(metadata={"labels": {"a": "b"}}, target={"name": "a"}),
    external_secret(version="v1alpha1", target={"template": TEMPLATE}, dataFrom=[{"key": "a"}]),
    kes("vault", template=TEMPLATE, dataFrom=["kv/data/a"], roleArn="r", kvVersion=2),
    kes("systemManager", data=[{"path": "/a"}, {"key": "/b", "name": "b", "property": "c"}]),
    {"namespace": "a", "helm": {"releaseName": "a", "values": {"a": "ref+vault://kv/a#/f"}}},
]


@pytest.mark.parametrize("odd", [None, "", "text", [], ["text"], [[]], {}, {"a": {"b": None}}])
def test_a_wrong_type_anywhere_gives_a_reason_and_no_traceback(odd):
    for sample in json.loads(json.dumps(SAMPLES)):
        for holder, key in list(_places(sample)):
            before, holder[key] = holder[key], odd
            conversion = converted(json.dumps(sample), namespace="payments")
            assert conversion.documents or conversion.problems
            holder[key] = before


STEPS = st.sampled_from(
    ["toString", "toBytes", "base64decode", "base64encode", "upper", "fromJSON"]
)


@seed(6)
@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(STEPS, max_size=4), st.sampled_from(["{{", "{{ ", "{{- "]))
def test_a_pipeline_of_the_first_engine_converts_only_if_it_gave_text(steps, opening):
    def after(kind, step):
        gives = {"toString": "text", "upper": "text", "fromJSON": "other"}.get(step, "bytes")
        return gives if kind == ("text" if step in ("upper", "toBytes") else "bytes") else "error"

    kind = "bytes"
    for step in steps:
        kind = after(kind, step)
    template = {"data": {"a": f"<{opening}{' | '.join(['.password', *steps])}}}}}>"}}
    conversion = converted(external_secret(version="v1alpha1", target={"template": template}))
    assert bool(conversion.documents) == (kind == "text")


LAUGHS = f"---\na: &a [{'x, ' * 100}]\nb: &b [{'*a, ' * 100}]\nc: [{'*b, ' * 100}]\n"


@pytest.mark.parametrize(
    ("rest", "code"),
    [(LAUGHS * 3, "too-large"), ("---\n" * 10_001, "too-many-documents")],
    ids=["aliases", "documents"],
)
def test_a_syntax_error_lifts_no_limit(rest, code):
    assert [problem.code for problem in converted(f"a: [\n{rest}").problems] == [code]


def test_names_with_one_long_stem_cost_no_more_than_others():
    def calls(name):
        objects = [
            external_secret(name(n // 2), f"team-{n % 2}", data=[entry(f"k/{n}")])
            for n in range(100)
        ]
        with cProfile.Profile() as profile:
            conversion = converted(*objects)
        assert len({document.metadata.name for document in conversion.documents}) == 100
        return sum(e.callcount for e in profile.getstats() if "merging.py" in str(e.code))

    assert calls(lambda n: f"{'a' * 180}-{n}") < 2 * calls(lambda n: f"a-{n}")
