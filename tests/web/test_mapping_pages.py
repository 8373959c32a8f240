"""What a mapping's page, its row and the API say where there is no plain delivery to show."""

import re
from html import unescape

import pytest
from django.utils import timezone

from portal.catalogue.revoking import revoke_key
from portal.mappings.models import Delivery
from portal.mappings.states import EXPLANATIONS
from tests.api.client import Caller
from tests.support.documents import mapping, tenant
from tests.web.pages import visit
from tests.web.scene import observe

DB = "/tenants/payments/mappings/db/"
NOWHERE = [{"environment": "prod", "namespace": "payments", "clusterLabels": {"region": "moon"}}]


def confirm_removals():
    observe("removed", seen={"ended_at": timezone.now()}, removal__isnull=False)


def revoke(portal):
    revoke_key(portal.actor("admin"), "vault", "payments/prod/db", "prod", reason="Leaked")


def withdraw_keys(portal):
    grant = {"name": "vault", "prefixes": ["payments/dev/"]}
    portal.apply("admin", tenant(backends=[grant]), secret="keep")


def withdraw_namespaces(portal):
    grant = {"environment": "dev", "names": ["payments"]}
    portal.apply("admin", tenant(namespaces=[grant]), secret="keep")


@pytest.mark.parametrize("where", [{"to": ["dev", "prod"]}, {"destinations": NOWHERE}])
@pytest.mark.parametrize(
    ("take_away", "summary", "detail"),
    [
        (revoke, "A key is revoked", "has revoked payments/prod/db"),
        (withdraw_keys, "The grant was withdrawn", "no grant for the key payments/prod/db"),
        (withdraw_namespaces, "The grant was withdrawn", "no grant for the namespace payments"),
    ],
)
def test_a_lost_destination_says_why(portal, where, take_away, summary, detail):
    portal.commit(mapping(**where))
    take_away(portal)
    confirm_removals()

    text = visit(portal, "payments-viewer", DB).text
    assert text.count(f"{summary}Not delivered to payments in prod.") == 1
    assert detail in text
    assert "No cluster matches" not in text
    assert f"{summary}: prod / payments" in visit(portal, "payments-viewer", "/mappings/").text
    [gap] = Caller("payments-viewer").get(DB.lstrip("/"))["status"]["gaps"]
    assert (gap["environment"], gap["namespace"], gap["summary"]) == ("prod", "payments", summary)


def test_only_a_destination_that_selects_nothing_waits_for_a_cluster(portal):
    portal.commit(mapping(destinations=NOWHERE), mapping("served", to=["dev", "prod"]))

    assert "No cluster matches yet" in visit(portal, "payments-viewer", DB).text
    assert visit(portal, "payments-viewer", "/mappings/").text.count("No cluster matches") == 1


def test_a_blocked_delivery_is_not_told_twice(portal):
    portal.commit(mapping(to=["prod"]))
    portal.apply("admin", tenant(backends=[{"name": "vault", "prefixes": ["payments/dev/"]}]))

    assert not Delivery.objects.wanted().filter(granted=True)
    assert "Not delivered" not in visit(portal, "payments-viewer", DB).text


def test_a_removed_mapping_keeps_its_tabs(portal):
    portal.commit(mapping())
    portal.commit_removal()
    confirm_removals()

    page = visit(portal, "payments-editor", DB)
    assert "This mapping was removed" in page.text
    assert "No cluster matches" not in page.text
    assert f"{DB}edit/" not in page.html
    assert "no delivery to render" in visit(portal, "payments-editor", f"{DB}manifest/").text
    assert visit(portal, "search-owner", DB).status == 404


def test_keys_lead_to_their_page(portal):
    portal.commit(mapping())
    for path in (DB, "/mappings/"):
        link = re.search(
            r'<a [^>]*href="([^"]*)"[^>]*><code>payments/', visit(portal, "admin", path).html
        )
        assert "payments/dev/db" in visit(portal, "admin", unescape(link[1])).text


def test_a_synced_delivery_shows_its_detail(portal):
    portal.commit(mapping())
    detail = "A deleted Secret is noticed only at a refresh."
    observe("synced", seen={"detail": detail})

    assert f"{detail} In dev-1 / payments" in visit(portal, "payments-viewer", DB).text


def test_an_unverified_secret_is_explained(portal):
    portal.commit(mapping())
    observe("applied", "secret-unverified")

    assert EXPLANATIONS["secret-unverified"].summary in visit(portal, "payments-viewer", DB).text
