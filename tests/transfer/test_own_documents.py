"""The portal's own export, applied on the Import page."""

import pytest
import yaml
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile

from portal.mappings.models import Mapping
from tests.api.client import problem
from tests.convert.support import external_secret
from tests.support import documents
from tests.web.pages import client_of, visit


def export(portal, name, part=""):
    return client_of(portal, name).get("/export/documents/", {"part": part}).content


def preview(portal, name, content):
    upload = SimpleUploadedFile("export.yaml", content)
    return visit(portal, name, "/import/").press("Preview", {"files": upload})


def test_an_export_brings_a_removed_mapping_back_after_its_plan(portal):
    portal.commit(documents.mapping(), documents.mapping("cache"))
    content = export(portal, "payments-editor")
    portal.commit_removal()

    page = preview(portal, "payments-editor", content)
    plan = page.press("See the plan")

    assert "2 mappings of payments" in page.text
    assert plan.response.request["REQUEST_METHOD"] == "GET"
    assert Mapping.objects.live().count() == 1
    assert "Committed: Create mapping db" in plan.press("Propose").text


def test_each_part_is_offered_to_those_who_may_propose_it(portal):
    portal.commit(documents.mapping())
    content = export(portal, "admin").replace(b"approvals: 1", b"approvals: 2")

    for_admin, for_editor = (preview(portal, n, content) for n in ("admin", "payments-editor"))

    assert "1 mapping of payments. Only an editor of that tenant can" in for_admin.text
    assert "platform documents. Only a platform admin can" in for_editor.text
    committed = for_admin.press("See the plan").press("Propose")
    assert "Committed: Update environment prod" in committed.text


def test_no_credential_is_shown_or_kept(portal):
    cluster = documents.cluster("dev-2")
    template = {"template": {"data": {"url": "db://app:s3cr3tPw@db"}}}
    token, pasted = cluster["spec"]["connection"]["token"], documents.mapping(target=template)

    page = preview(portal, "admin", yaml.dump_all([cluster, pasted, external_secret()]).encode())
    typed_again = page.press("See the plan", {"documents": yaml.dump(cluster)})

    assert "Import keeps no credential" in page.text
    assert "Left out: 1 document of other tools" in page.text
    assert token not in page.html
    assert "s3cr3tPw" not in page.html
    assert (typed_again.status, "Import keeps no credential" in typed_again.text) == (400, True)
    assert token not in str([session.get_decoded() for session in Session.objects.all()])


def test_the_export_of_a_tenant_without_mappings_applies(portal, editor):
    content = export(portal, "payments-editor", "payments")

    assert "nothing to apply" in preview(portal, "payments-editor", content).text
    assert editor.post("apply/", content)["state"] == "unchanged"
    assert editor.post("apply/", content, prune="payments")["state"] == "unchanged"
    portal.commit(documents.mapping())
    refusal = problem(editor.request("POST", "apply/", content, prune="payments"), 422)
    assert (refusal["code"], Mapping.objects.live().count()) == ("empty", 1)


@pytest.mark.parametrize("content", ["", "# A comment\n", "apiVersion: v1\nkind: List\nitems:\n"])
def test_a_file_that_was_cut_short_is_still_an_error(editor, content):
    problem(editor.request("POST", "apply/", content), 400)
