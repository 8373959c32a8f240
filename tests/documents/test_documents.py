"""From plain data to documents, and the errors on the way."""

import copy
import json
from difflib import SequenceMatcher

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from portal.documents.diffs import to_yaml, unified_diff
from portal.documents.parsing import parse_document, read_documents
from portal.documents.problems import MAX_PROBLEMS, InvalidDocuments
from tests.documents.support import problem_in
from tests.support.documents import backend, cluster, environment, mapping, shared_file, tenant

SAMPLES = [
    environment("dev"),
    cluster("dev-1", labels={"region": "eu"}, connection={"caData": None}),
    backend(environments={"prod": {}}),
    tenant(),
    mapping(
        refreshInterval="1h",
        target={"template": {"data": {"a": "{{ .a }}"}, "metadata": {"annotations": {"a": "b"}}}},
        dataFrom=[{"find": {"path": "a", "tags": {"a": "b"}}}],
    ),
]


def test_the_example_mapping_reads():
    (document,) = read_documents(shared_file("example/mapping.yaml").read_bytes())
    assert (document.secret_name, document.spec.environments) == ("db-credentials", {"dev", "prod"})


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (
            mapping(refreshIntervall="1h"),
            "Mapping payments/db, spec.refreshIntervall: "
            "This field is not known. Did you mean 'refreshInterval'?",
        ),
        (
            mapping(data=[{"secretKey": "a", "remoteRef": {}}]),
            "Mapping payments/db, spec.data[0].remoteRef.key: This field is required. Add it.",
        ),
        (mapping(data="a"), "Mapping payments/db, spec.data: Expected a list."),
        (mapping() | {"kind": "mapping"}, "Did you mean 'Mapping'?"),
        (mapping(namespace="${namespace}"), "A placeholder was left unfilled"),
        (cluster("a", connection={"server": "http://a.example"}), "Use https://"),
        (cluster("a", connection={"server": "https://me:pw@a.example"}), "no user name"),
        (cluster("a", connection={"caData": "CA_BASE64"}), "caData: Give the CA certificate"),
        (cluster("a", connection={"insecureSkipTlsVerify": True}), "TLS is always verified"),
        (backend(vault=None), "spec.vault: A Vault backend needs"),
        (backend(vault={"server": "https://a.example", "mount": "kv/data"}), "no /data"),
        (tenant("a--b"), "Use single dashes"),
        ("text", "document 1, kind: A document starts with"),
    ],
)
def test_an_error_names_the_document_the_field_and_the_fix(document, expected):
    assert expected in str(problem_in(yaml.safe_dump(document)))


def test_a_name_is_used_once_in_a_request():
    assert problem_in(json.dumps([mapping(), mapping()])).code == "duplicate"


def test_a_missing_space_does_not_widen_a_destination_to_every_cluster():
    destinations = "[{environment: prod, namespace: payments, cluster:prod-eu-1}]"
    problem = problem_in(yaml.safe_dump(mapping(destinations="HERE")).replace("HERE", destinations))
    assert problem.code == "unknown-field"
    assert "Write 'cluster: '" in problem.message


@pytest.mark.parametrize(
    "connection",
    [
        {"token": "hunter2 hunter2"},
        {"token": ["hunter2"]},
        {"tokn": "hunter2"},
        {"token:hunter2": None},
        {"token hunter2": "x"},
        {"hvs.hunter2" + "a" * 24: "x"},
        {"caData": "hunter2"},
        {"server": "https://me:hunter2@a.example"},
    ],
)
def test_an_error_never_repeats_a_credential(connection):
    assert "hunter2" not in str(problem_in(json.dumps(cluster("a", connection=connection))))


def test_errors_are_capped():
    wrong = [mapping(f"m{n}", data=[{"a": 1, "b": 2}] * 400) for n in range(3)]
    with pytest.raises(InvalidDocuments) as caught:
        read_documents(json.dumps(wrong))
    assert len(caught.value.problems) == MAX_PROBLEMS


def test_defaults_nulls_padding_and_status_do_not_change_a_document():
    verbose = mapping(
        key=" payments/${environment}/db ",
        dataFrom=[],
        refreshPolicy=None,
        target={"immutable": False, "template": {"metadata": {"labels": {}}}},
    )
    assert parse_document(verbose | {"status": {"deliveries": []}}).normalised() == mapping()


def slots(value):
    """Yield each container in a document with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


ODD_TEXT = ["", " ", "\x00", "a\ud800", "é", "a\n", "x" * 600, "https://[", "9" * 5000, "-----"]
ODD_VALUES = [None, True, 1.5, [], [[]], [None], {}, *({text: {}} for text in ODD_TEXT), *ODD_TEXT]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["kind"])
def test_any_value_anywhere_is_refused_cleanly_or_reads_back_the_same(sample):
    document = copy.deepcopy(sample)
    for container, key in slots(document):
        original = container[key]
        for container[key] in ODD_VALUES:
            try:
                (parsed,) = read_documents(json.dumps(document))
            except InvalidDocuments as error:
                message = str(error)
            else:
                message = ""
                assert read_documents(to_yaml(parsed.normalised()))[0].normalised() == (
                    parsed.normalised()
                )
            assert message.isprintable()
        container[key] = original


def patched(lines, diff):
    result, position = [], 0
    for line in diff.splitlines():
        if line.startswith("@@"):
            start, count = map(int, line.split()[1][1:].split(","))
            start -= bool(count)
            result, position = result + lines[position:start], start
        else:
            result += [line[1:]] * (line[0] != "-")
            position += line[0] != "+"
    return result + lines[position:]


letters = st.none() | st.lists(st.sampled_from("abc"), max_size=40).map(lambda items: {"a": items})


@given(letters, letters)
def test_a_diff_turns_one_document_into_the_other(before, after):
    old, new = to_yaml(before).splitlines(), to_yaml(after).splitlines()
    assert patched(old, unified_diff(before, after)) == new


def test_a_diff_of_a_large_mapping_shows_only_what_changed():
    def large(*edited):
        keys = (f"new{n}" if n in edited else f"old{n}" for n in range(500))
        return mapping(
            data=[{"secretKey": f"k{n}", "remoteRef": {"key": k}} for n, k in enumerate(keys)]
        )

    lines = unified_diff(large(), large(7, 250, 490)).splitlines()
    assert sum(line.startswith("+") for line in lines) == 3


def test_a_diff_of_repetitive_text_gives_up_searching_and_stays_true(monkeypatch):
    searches, search = [], SequenceMatcher.find_longest_match
    monkeypatch.setattr(
        SequenceMatcher, "find_longest_match", lambda *a: searches.append(a) or search(*a)
    )
    before = {"a": [f"x{n % 120}" for n in range(6000)]}
    after = {"a": before["a"][::-1]}
    diff = unified_diff(before, after)
    assert patched(to_yaml(before).splitlines(), diff) == to_yaml(after).splitlines()
    assert len(searches) < 50
