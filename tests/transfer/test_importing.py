import json
import logging

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile

from portal.mappings.models import Mapping
from tests.api.client import problem
from tests.convert.support import entry, external_secret
from tests.inventory.rows import unmanaged
from tests.support import documents
from tests.web.pages import visit

ROUTE = "tenants/payments/convert/"
TARGET = {"backend": "vault", "environment": "dev"}
SECRET = {"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "hunter2"}}
FULL_KEY = external_secret(data=[entry("secret/data/payments/dev/db")])
FOREIGN = external_secret("index", data=[entry("search/dev/index")])


def test_the_answer_applies_and_leaves_out_what_grants_refuse(portal, editor):
    answer = editor.post(ROUTE, [FULL_KEY, FOREIGN, SECRET], **TARGET)
    assert (answer["converted"], answer["refused"], answer["skipped"]) == (1, 1, {"Secret": 1})
    assert [(p["document"], p["field"], p["code"]) for p in answer["problems"]] == [
        ("body: ExternalSecret payments/index", "spec.data[0].remoteRef.key", "key-not-granted")
    ]
    assert not Mapping.objects.exists()
    assert editor.apply(*answer["documents"])["state"] == "committed"
    assert Mapping.objects.get().deliveries.get().spec["data"] == FULL_KEY["spec"]["data"]
    (event,) = portal.events(action="import.convert")
    assert (event["tenant"], event["detail"]) == ("payments", {"converted": 1, "refused": 1})
    assert "hunter2" not in json.dumps([answer, portal.events()])


@pytest.mark.parametrize("field", TARGET)
def test_the_target_must_be_granted(editor, field):
    response = editor.request("POST", ROUTE, FULL_KEY, **TARGET | {field: "other"})
    assert problem(response, 422)["code"] == f"{field}-not-granted"


def test_from_an_upload_to_a_change(portal):
    upload = SimpleUploadedFile("<b>.yaml", yaml.dump_all([FOREIGN, SECRET]).encode("utf-16"))
    typed = {"files": upload, "text": yaml.dump_all([FULL_KEY, SECRET])}
    preview = visit(portal, "payments-editor", "/import/").press("Preview", typed)
    assert "Converted 1 of 2, into 1 mapping. Skipped: 2 Secret." in preview.text
    assert "The tenant has no grant for the key search/dev/index" in preview.text
    assert "hunter2" not in preview.html
    assert "<b>" not in preview.html
    plan = preview.press("See the plan")
    assert "Gives namespace payments on 1 dev cluster the key payments/dev/db" in plan.text
    assert not Mapping.objects.exists()
    assert "Committed: Create mapping db" in plan.press("Propose").text


def test_an_edit_after_the_plan_shows_the_new_plan_and_a_slip_loses_nothing(portal):
    page = visit(portal, "payments-editor", "/import/")
    plan = page.press("Preview", {"text": yaml.dump(FULL_KEY)}).press("See the plan")
    text = plan.values["documents"]
    assert (
        "dev/other"
        in plan.press("Propose", {"documents": text.replace("dev/db", "dev/other")}).text
    )
    slipped = plan.press("Propose", {"documents": text.replace("backend:", "bakend:")})
    assert (slipped.status, "bakend:" in slipped.values["documents"]) == (400, True)
    assert not Mapping.objects.exists()


def test_no_value_is_repeated_recorded_or_logged_however_the_file_fails(portal, editor, caplog):
    caplog.set_level(logging.DEBUG)
    start = "apiVersion: v1\nkind: Secret\nstringData:\n  a: "
    values = "a: ref+vault://secret/search/dev/a#/f\nb: "
    said = []
    for ending in ("hunter2", "*hunter2", "!hunter2 x", '"\\hunter2', "{hunter2: a, hunter2: b}"):
        for text in (start + ending, values + ending):
            said.append(editor.request("POST", ROUTE, text, **TARGET).content.decode())
            said.append(editor.request("POST", "apply/", text).content.decode())
            page = visit(portal, "payments-editor", "/import/")
            said.append(page.press("Preview", {"text": text}).html)
    assert "Skipped: 1 Secret" in said[2]
    assert "hunter2" not in json.dumps([said, portal.events(), caplog.text])


def test_the_box_survives_an_error_that_names_a_field_and_no_flag(portal):
    other = external_secret("b", secretStoreRef={"name": "other"})
    text = yaml.dump_all([external_secret(namespace=None), other])
    page = visit(portal, "payments-editor", "/import/").press("Preview", {"text": text})
    assert "Give one in the field Namespace." in page.text
    assert "with SecretStore/other in the field Store." in page.text
    assert " --" not in page.text.partition("Files")[0]
    assert "Converted 1 of 2" in page.press("Preview", {"namespace": "payments"}).text


def test_a_credential_is_not_put_back_in_the_box(portal):
    pasted = external_secret(target={"template": {"data": {"url": "db://app:s3cr3tPw@db"}}})
    page = visit(portal, "payments-editor", "/import/")
    refused = page.press("Preview", {"text": yaml.dump(pasted)})
    assert "seems to hold a password" in refused.text
    assert "s3cr3tPw" not in refused.html


def test_a_live_object_is_offered_for_adoption_and_gets_no_plan(portal, editor):
    live = unmanaged("db")
    unmanaged("elsewhere", cluster="prod-eu-1")
    answer = editor.post(ROUTE, [FULL_KEY, external_secret("elsewhere")], **TARGET)
    assert [document["metadata"]["name"] for document in answer["documents"]] == ["elsewhere"]
    assert (answer["problems"][0]["code"], answer["adoptable"]) == ("needs-adoption", [live.id])

    for document in (FULL_KEY, documents.mapping()):
        page = visit(portal, "payments-editor", "/import/")
        preview = page.press("Preview", {"text": yaml.dump(document)})
        assert "The ExternalSecret db is live on dev-1" in preview.text
        assert f'href="/inventory/adopt/?object={live.id}"' in preview.html
        assert not preview.offers("See the plan")
