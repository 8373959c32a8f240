"""From bytes to plain data: what people save, and each limit."""

import json

import pytest
import yaml

from portal.documents.loading import MAX_BYTES, MAX_DEPTH, MAX_DOCUMENTS, MAX_VALUES, load
from portal.documents.parsing import read_documents
from tests.documents.support import problem_in
from tests.support.documents import mapping

PAIR = [mapping("one", description="Zürich"), mapping("two")]
YAML = yaml.safe_dump_all(PAIR, allow_unicode=True)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("text", [YAML, YAML.replace("\n", "\r\n"), json.dumps(PAIR)], ids=len)
def test_encodings_and_line_endings(text, encoding):
    assert load(text.encode(encoding)) == PAIR


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(PAIR, indent="\t"),
        "\n".join(map(json.dumps, PAIR)),
        "\n---\n".join(map(json.dumps, PAIR)),
        json.dumps({"kind": "List", "items": PAIR}),
        yaml.safe_dump(PAIR),
        f"---\n# Nothing\n---\n{YAML}---\n",
        "".join(f"\ufeff---\n{yaml.safe_dump(document)}" for document in PAIR),
    ],
    ids=["array", "lines", "separated", "List", "sequence", "empty documents", "joined files"],
)
def test_ways_to_hold_several_documents(text):
    assert load(text) == PAIR


def test_scalars_keep_their_spelling():
    assert load("{a: 010, b: no, c: 1.10, d: ~, e: 'null'}") == [
        {"a": "010", "b": "no", "c": "1.10", "d": None, "e": "null"}
    ]
    assert load('{"a": 1.10}') == [{"a": "1.10"}]


def test_a_merge_yields_to_own_fields_and_to_earlier_sources():
    (loaded,) = load("a: &a {x: a, y: a}\nb: &b {y: b, z: b}\nc: {x: c, <<: [*a, *b]}")
    assert loaded["c"] == {"x": "c", "y": "a", "z": "b"}


def nested(levels):
    return "[" * (levels - 1) + "]" * (levels - 1)


@pytest.mark.parametrize("form", ["a: %s", '{"a": %s}'])
def test_yaml_and_json_nest_equally_deep(form):
    assert load(form % nested(MAX_DEPTH))
    assert problem_in(form % nested(MAX_DEPTH + 1)).code == "too-deep"
    assert problem_in(form % nested(1_000_000)).code == "too-deep"


def alias_ladder(rungs, width):
    lines = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]" for n in range(1, rungs))
    return "\n".join(["a0: &a0 x", *lines])


LIMITS = {
    "bytes": (lambda: b"#" * (MAX_BYTES + 1), "too-large"),
    "YAML documents": (lambda: "a: b\n---\n" * 1_000_000, "too-many-documents"),
    "JSON lines": (lambda: '{"a": 1}\n' * 1_000_000, "too-many-documents"),
    "JSON array": (lambda: json.dumps([{"a": 1}] * (MAX_DOCUMENTS + 1)), "too-many-documents"),
    "JSON values": (lambda: '{"a": [' + "null," * MAX_VALUES + "null]}", "too-large"),
    "aliased values": (lambda: alias_ladder(20, 10), "too-large"),
    "aliased text": (lambda: f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]", "too-large"),
    "aliased depth": (lambda: alias_ladder(40, 1), "too-deep"),
    "YAML fields": (lambda: "".join(f"a{n}: b\n" for n in range(1001)), "too-wide"),
    "JSON field name": (lambda: json.dumps({"a" * 513: 1}), "too-wide"),
    "directives": (lambda: "".join(f"%TAG !t{n}! x\n" for n in range(200_000)) + "---", "syntax"),
}


@pytest.mark.parametrize(("build", "code"), LIMITS.values(), ids=LIMITS)
def test_limits(build, code):
    assert problem_in(build()).code == code


def test_ten_megabytes_and_five_thousand_documents_are_accepted():
    one = yaml.safe_dump(mapping("NAME", target={"template": {"data": {"a": "x" * 1900}}}))
    source = "---\n".join(one.replace("NAME", f"m{n}") for n in range(5000))
    assert len(source) > 10 * 1024 * 1024
    assert len(read_documents(source)) == 5000


@pytest.mark.parametrize(
    ("source", "line", "advice"),
    [
        ("a:\n\tb: hunter2", "line 2", "spaces, not tabs"),
        ("a: b\nc:\xa0hunter2\nd: e", "line 3", "non-breaking space"),
        ("```yaml\na: hunter2\n```", "line 1", "Remove the ```"),
        ("a: {{ hunter2 }}", "line 1", "in quotes"),
        ("a: {b: x/${hunter2}}", "line 1", "in quotes"),
        ("a: *hunter2", "line 1", "in quotes"),
        ("a: &a [*a]", "line 1", "no anchor"),
        ("a: !hunter2 b", "line 1", "tags"),
        ("hunter2: a\nhunter2: b", "line 2", "set twice"),
        ('{"hunter2": 1, "hunter2": 2}', "", "twice"),
        ("<<: hunter2", "line 1", "only mappings"),
        (b"a: b\nc: hunter2\xe9", "line 2", "UTF-8"),
        ("a: hunter2\x00", "", "control characters"),
        ("a: hunter2\ud800", "", "control characters"),
        ("# hunter2", "", "no document"),
    ],
    ids=ascii,
)
def test_unreadable_input_gets_a_line_and_a_fix_but_is_never_quoted(source, line, advice):
    problem = problem_in(source)
    assert problem.document == line
    assert advice in problem.message
    assert "hunter2" not in str(problem)
