import pytest

from syncapp.sandbox.standin.errors import SyncError
from syncapp.sandbox.standin.templates import render

DATA = {"user": b"app", "a-b": b"dashed", "binary": b"\xff\x00", "json": b'{"port": 5432}'}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("db://{{ .user }}@{{.user}}", b"db://app@app"),
        ('{{ index . "a-b" | upper | quote }}', b'"DASHED"'),
        ('{{ printf "%s:%s" .user (index . `a-b`) | b64enc }}', b"YXBwOmRhc2hlZA=="),
        ("{{ .binary | b64enc | b64dec }}", b"\xff\x00"),
        ('{{ index (fromJson .json) "port" }}', b"5432"),
        ('{{ index . "absent" | default "none" }}', b"none"),
        ("a \n{{- .user -}}\n b", b"aappb"),
        ('{"auths": {"u": {{ .user | toJson }}}}', b'{"auths": {"u": "app"}}'),
        ('{{ "}}" }}', b"}}"),
        (
            '{{ range $k, $v := . }}{{ if eq $v "app" }}{{ $k }}{{ else }}-{{ end }}{{ end }}',
            b"---user",
        ),
    ],
)
def test_rendering(source, expected):
    assert render("key", source, DATA) == expected


@pytest.mark.parametrize(
    "source",
    [
        "{{ with .user }}x{{ end }}",
        "{{ $name := .user }}",
        "{{ .user | sha1sum }}",
        '{{ printf "%d" 1 }}',
        "{{ . }}",
    ],
)
def test_the_rest_of_the_language_is_refused_as_the_stand_ins_limit(source):
    with pytest.raises(SyncError, match="limit of the sandbox's operator stand-in"):
        render("key", source, DATA)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("{{ .user", "unclosed action"),
        ("{{ }}", "missing value"),
        ("{{ (.user }}", "unbalanced"),
        ("{{ .user ) }}", "unbalanced"),
        ("{{ .user .user }}", "non-function"),
        ("{{ .absent }}", 'no entry for key "absent"'),
        ("{{ .user.name }}", "can't evaluate field name"),
        ("{{ .json | b64dec }}", "error calling b64dec"),
    ],
)
def test_a_broken_template_is_an_error(source, problem):
    with pytest.raises(SyncError, match=problem):
        render("key", source, DATA)
