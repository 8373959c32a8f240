import base64

import pytest

from portal.changes import reviewing
from portal.documents.parsing import parse_document
from portal.documents.problems import Violation
from portal.documents.screening import screened_as_new
from portal.policy.pasted import pasted_credentials
from portal.refusals import Refusal
from tests.support.documents import mapping


def pem(kind, headers=""):
    return f"-----BEGIN {kind}-----\n{headers}{'Mx' * 32}\n"


def templated(text, **spec):
    return mapping(target={"template": {"data": {"a": text}}}, **spec)


@pytest.mark.parametrize(
    "text",
    [
        pem("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n"),
        pem("PGP PRIVATE KEY BLOCK", "\n"),
        *(
            base64.b64encode(pem(f"{kind}PRIVATE KEY").encode()).decode()
            for kind in ("", "RSA ", "EC ", "OPENSSH ")
        ),
        "aws_secret_access_key = " + "aB/1" * 10,
        "redis://:s3cr3tPw@cache",
        "glpat-" + "a" * 20,
    ],
)
def test_credentials_are_recognised(text):
    with pytest.raises(Violation, match="seems to hold"):
        screened_as_new(text)


@pytest.mark.parametrize(
    "text",
    [
        "postgres://app:{{ .password | urlquery }}@db:5432/app",
        "postgres://app:${DB_PASSWORD}@db and https://user:password@host",
        'printf "amqp://%s:%s@mq" and https://host:8443/people/a@example.com',
        "aws_secret_access_key = {{ .key }}",
        "-----BEGIN PRIVATE KEY-----\n{{ .key }}\n-----END PRIVATE KEY-----",
        base64.b64encode(pem("CERTIFICATE").encode()).decode(),
    ],
)
def test_what_only_names_a_credential_passes(text):
    assert screened_as_new(text) == text


def test_stored_text_stays_usable():
    stored = parse_document(templated("db://app:s3cr3tPw@db"))
    assert list(pasted_credentials(stored, stored)) == []


@pytest.mark.parametrize("text", ["db://app:s3cr3tPw@db", "AKIA" + "S3CR3TPW" * 2])
def test_templates_reasons_and_comments_are_refused_and_not_recorded(portal, text):
    change = portal.apply("payments-editor", mapping(to=["prod"]))
    approver = portal.actor("payments-approver")
    for attempt in (
        lambda: portal.apply("payments-editor", templated(text)),
        lambda: portal.apply("payments-editor", mapping("b"), reason=text),
        lambda: reviewing.comment(approver, change.id, text),
        lambda: reviewing.reject(approver, change.id, reason=text),
    ):
        with pytest.raises(Refusal, match="seems to hold"):
            attempt()
    assert "s3cr3tpw" not in str(portal.events()).lower()
