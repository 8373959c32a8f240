"""An adoption shows its plan first, and proposes only that plan."""

from datetime import timedelta

import pytest
from django.utils import timezone

from portal.inventory.models import Adoption
from portal.mappings.models import Mapping
from portal.tenants.models import Tenant
from tests.api.client import Caller, problem
from tests.inventory.drafts import drafted, read_waiting
from tests.inventory.rows import reference, unmanaged
from tests.support import documents
from tests.web.pages import visit

EDITOR = "payments-editor"


@pytest.fixture
def row(portal):
    return unmanaged("db", reference("payments/dev/db", "old-vault", "SecretStore"))


@pytest.fixture
def adoption(portal, row):
    return drafted(portal, row, backend="vault", dry_run=True)


def plan_page(portal, adoption, who=EDITOR):
    return visit(portal, who, f"/inventory/adoptions/{adoption.id}/")


def test_the_page_shows_the_plan_before_anything_commits(portal, row):
    page = visit(portal, EDITOR, f"/inventory/adopt/?object={row.id}")
    page = page.press("See the plan", {"backend": "vault"})
    read_waiting()

    page = visit(portal, EDITOR, page.path)
    assert "Destructive: the store of" in page.text
    assert "it happens as soon as you confirm" in page.text
    assert not Mapping.objects.exists()

    assert "Committed: Adopt payments/db" in page.press("Adopt", {"reason": "Moving in"}).text
    adoption = Adoption.objects.get()
    assert (adoption.state, adoption.change.reason) == ("proposed", "Moving in")
    assert "Proposed as Adopt payments/db" in page.press("Adopt").text
    (event,) = portal.events(action="adoption.confirm")
    assert (event["tenant"], event["change_id"]) == ("payments", str(adoption.change_id))


def test_others_read_the_plan_and_cannot_confirm_it(portal, adoption):
    page = plan_page(portal, adoption, "payments-viewer")
    assert "Destructive: the store of" in page.text
    assert not page.offers("Adopt")


def test_a_mapping_made_meanwhile_is_not_overwritten(portal, adoption):
    page = plan_page(portal, adoption)
    portal.commit(documents.mapping(namespace="payments-jobs"))

    page = page.press("Adopt")

    assert (page.status, Mapping.objects.get().revision) == (409, 1)
    assert "This plan no longer holds" in page.text
    assert page.offers("Plan it again")


def test_a_rule_that_is_dropped_meanwhile_asks_again(portal, adoption):
    portal.apply("admin", documents.environment("dev", approvals=1))
    page = plan_page(portal, adoption)
    portal.apply("admin", documents.environment("dev"))

    page = page.press("Adopt")

    assert "It now commits at once" in page.text
    assert not Mapping.objects.exists()
    assert "Committed" in page.press("Adopt").text


def test_a_missing_ticket_is_on_the_record_and_can_be_added(portal, adoption):
    portal.apply("admin", documents.environment("dev", requireTicket=True))
    page = plan_page(portal, adoption).press("Adopt")
    assert page.status == 422
    assert len(portal.events(outcome="refused", tenant="payments")) == 1
    assert "Committed" in page.press("Adopt", {"ticket": "OPS-1"}).text


def test_the_api_plans_and_confirms_by_digest(portal, row):
    editor, body = Caller(EDITOR), {"objects": [row.id], "backend": "vault"}
    path = f"adoptions/{editor.request('POST', 'adoptions/', body, dry_run=True).json()['id']}/"
    read_waiting()

    adoption = editor.get(path)
    planned = adoption["plannedChange"]
    assert (adoption["state"], adoption["changeId"], planned["id"]) == ("planned", None, None)
    assert "store-changes" in [warning["code"] for warning in planned["warnings"]]
    refused = editor.request("POST", f"{path}confirm/", {"planDigest": "0"})
    assert problem(refused, 409)["code"] == "plan-changed"
    assert not Mapping.objects.exists()

    change = editor.post(f"{path}confirm/", {"planDigest": planned["planDigest"]})
    assert (change["state"], change["plan"]) == ("committed", planned["plan"])
    assert [item["state"] for item in editor.get(path)["objects"]] == ["proposed"]


def test_without_a_dry_run_the_api_still_proposes_at_once(portal, row):
    assert drafted(portal, row, backend="vault").change.state == "committed"


def test_an_old_plan_or_one_whose_object_has_gone_no_longer_holds(row, adoption):
    def outcome():
        answer = Caller(EDITOR).get(f"adoptions/{adoption.id}/")
        assert answer["plannedChange"] is None
        return answer["outcome"]

    row.ended_at = timezone.now()
    row.save()
    assert "No longer in the inventory: payments/db" in outcome()
    Tenant.objects.update(since=timezone.now() - timedelta(days=2))
    Adoption.objects.update(created_at=timezone.now() - timedelta(days=1))
    assert "more than a day old" in outcome()


def test_an_object_is_marked_while_its_adoption_waits(portal, row):
    portal.apply("admin", documents.environment("dev", approvals=1))
    change = drafted(portal, row, backend="vault").change
    pages = ("/inventory/", f"/inventory/{row.id}/", f"/inventory/adopt/?object={row.id}")

    def marked():
        return ["adoption waits for approval" in visit(portal, EDITOR, url).text for url in pages]

    assert all(marked())
    (entry,) = Caller(EDITOR).list("inventory/external-secrets/")
    assert entry["waitingChangeId"] == str(change.id)
    Caller(EDITOR).post(f"changes/{change.id}/withdraw/", {})
    assert not any(marked())


def test_an_admin_who_is_no_editor_is_told_why_there_is_no_button(portal, row):
    for url in ("/inventory/", f"/inventory/{row.id}/"):
        assert "adopt for all tenants" in visit(portal, "admin", url).text
    nobodys = unmanaged("grafana", namespace="monitoring")
    assert "grants its namespace" in visit(portal, "admin", f"/inventory/{nobodys.id}/").text


def test_with_nothing_ticked_the_list_says_what_to_do(portal, row):
    page = visit(portal, EDITOR, "/inventory/adopt/")
    assert (page.status, page.path) == (200, "/inventory/")
    assert "Tick the ExternalSecrets to adopt" in page.text
