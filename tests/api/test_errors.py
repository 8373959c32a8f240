import json

import pytest
import yaml
from django.db import OperationalError

from portal.accounts.models import Token
from portal.audit import log
from portal.changes import proposing
from portal.changes.models import Change
from portal.documents.loading import MAX_BYTES
from tests.api.client import Caller, problem
from tests.support.documents import mapping

DB = "tenants/payments/mappings/db/"


@pytest.mark.parametrize("path", ["/api", "/api/", "/api/v1/", "/api/v2/me/", "/api/v1/nothing"])
def test_an_unknown_path(editor, path):
    assert problem(editor.client.post(path), 404)["code"] == "not-found"


def test_a_missing_slash_is_not_redirected(editor):
    assert problem(editor.request("POST", "apply", mapping()), 404)["code"] == "missing-slash"


def test_a_wrong_method(editor):
    response = editor.request("GET", "apply/")
    assert problem(response, 405)["message"] == "This route takes POST."
    assert response["Allow"] == "POST"
    problem(editor.request("OPTIONS", "me/"), 405)
    assert editor.request("HEAD", "me/").status_code == 200


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer spt_wrong", "Bearer é\0", "Basic YTpi"])
def test_a_bad_authorization_header(portal, header):
    problem(Caller().client.get("/api/v1/me/", headers={"Authorization": header}), 401)


def test_the_answer_is_json_whatever_is_accepted(editor):
    response = editor.client.get("/api/v1/me/", headers={"Accept": "application/yaml"})
    assert response.json()["username"] == "payments-editor"


@pytest.mark.parametrize(("module", "function"), [(proposing, "apply"), (log, "record_refusal")])
def test_a_crash_is_logged_and_not_shown(editor, monkeypatch, caplog, module, function):
    def crash(*arguments, **options):
        raise RuntimeError("internal words")

    monkeypatch.setattr(module, function, crash)
    response = editor.request("POST", "apply/", "not a document")
    assert response["X-Request-ID"] in problem(response, 500)["message"]
    assert b"internal words" not in response.content
    assert "internal words" in caplog.text


def test_a_database_that_is_away_asks_for_another_try(editor, monkeypatch):
    def away(*arguments, **options):
        raise OperationalError("connection refused")

    monkeypatch.setattr(proposing, "apply", away)
    response = editor.request("POST", "apply/", "[]")
    assert (problem(response, 503)["code"], response["Retry-After"]) == ("unavailable", "2")


@pytest.mark.parametrize(
    ("content_type", "encoding"),
    [
        ("application/yaml", "utf-8"),
        ("application/x-yaml; charset=UTF-8", "utf-8-sig"),
        ("Text/YAML; charset=utf-16", "utf-16"),
        ("application/json; charset=nonsense", "utf-8"),
        ("text/plain", "utf-8"),
        ("application/x-www-form-urlencoded", "utf-8"),
        ("", "utf-8"),
    ],
)
def test_documents_come_in_any_likely_media_type(editor, content_type, encoding):
    body = yaml.safe_dump(mapping()).encode(encoding)
    change = editor.post("apply/", body, content_type=content_type, dry_run="true", reason="Café")
    assert (change["state"], change["reason"]) == ("planned", "Café")


def test_a_read_only_token_may_plan_in_utf_16(editor):
    Token.objects.update(read_only=True)
    body, content_type = yaml.safe_dump(mapping()).encode("utf-16"), "text/yaml; charset=utf-16"
    change = editor.post("apply/", body, content_type=content_type, dry_run="true")
    assert change["state"] == "planned"


@pytest.mark.parametrize(
    ("method", "path", "body", "content_type", "status", "code"),
    [
        ("POST", "apply/?dryrun=true", mapping("new"), "", 400, "unknown-parameter"),
        ("POST", "apply/?dry_run=maybe", mapping("new"), "", 400, "invalid-value"),
        ("POST", "apply/?dry_run", mapping("new"), "", 400, "invalid-value"),
        ("POST", "apply/?dry_run=true&dry_run=false", mapping("new"), "", 400, "duplicate-field"),
        ("POST", "apply/?base_revision=0", mapping("new"), "", 400, "unknown-parameter"),
        ("POST", "apply/", "", "", 400, "empty"),
        ("POST", "apply/", mapping("new"), "multipart/form-data", 415, "unsupported-media-type"),
        ("POST", "apply/", MAX_BYTES + 1, "", 413, "too-large"),
        ("PUT", DB, MAX_BYTES + 1, "", 413, "too-large"),
        ("DELETE", f"{DB}?secret=delete", "", "", 400, "invalid-value"),
        ("DELETE", f"{DB}?secret=", "", "", 400, "invalid-value"),
        ("DELETE", DB, {"dry_run": True}, "", 400, "unknown-field"),
        ("POST", f"{DB}rollback/", "revision=1", "", 400, "syntax"),
        ("POST", f"{DB}rollback/", 100_000, "", 413, "too-large"),
        ("POST", f"{DB}rollback/", {}, "", 400, "required"),
    ],
)
def test_a_bad_write_is_recorded_once_and_commits_nothing(
    portal, editor, method, path, body, content_type, status, code
):
    portal.commit(mapping())
    stored = Change.objects.count()
    body = b" " * body if isinstance(body, int) else body
    assert problem(editor.request(method, path, body, content_type), status)["code"] == code
    assert Change.objects.count() == stored
    [event] = portal.events(outcome="refused")
    assert (event["action"], event["actor_name"]) == ("change.propose", "payments-editor")


def test_a_misspelt_parameter_gets_the_nearest_name(editor):
    error = problem(editor.request("POST", "apply/", mapping(), dryrun="true"), 400)
    assert (error["field"], error["message"]) == (
        "dryrun",
        "This parameter is not known. Did you mean 'dry_run'?",
    )


def test_a_compressed_body_is_refused(editor):
    response = editor.client.post(
        "/api/v1/apply/", json.dumps(mapping()), "text/yaml", headers={"Content-Encoding": "gzip"}
    )
    problem(response, 415)
