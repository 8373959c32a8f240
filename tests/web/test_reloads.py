"""A form that did something ends on a page that can be reloaded."""

import re

import pytest
from django.contrib.sessions.models import Session
from django.db import connection

from portal.accounts import second_factor, users
from portal.accounts.models import SecondFactor
from portal.audit.models import AuditEvent
from portal.tenants import service_accounts
from tests.notifications.support import add_channel
from tests.support.documents import mapping
from tests.support.fixtures_portal import SYSTEM
from tests.support.people import App
from tests.web.pages import Page, visit
from tests.web.scene import observe

PASSWORD = "correct horse battery"
HOOK = "https://hooks.example/in"


def personal_token(portal):
    return visit(portal, "admin", "/tokens/").press("Create token", {"label": "CI"})


def service_accounts_token(portal):
    service_accounts.create(SYSTEM, "payments", "ci")
    page = visit(portal, "payments-owner", "/tenants/payments/service-accounts/ci/")
    return page.press("Create token", {"label": "CI"})


def password_link(portal):
    return visit(portal, "admin", "/users/stranger/").press("Make a password link")


def first_signing_key(portal):
    page = visit(portal, "admin", "/notifications/channels/new/")
    return page.press("Add channel", {"name": "SIEM", "kind": "webhook", "destination": HOOK})


def new_signing_key(portal):
    channel, _ = add_channel(portal, HOOK)
    return visit(portal, "admin", f"/notifications/channels/{channel.id}/").press("Replace it")


def first_recovery_codes(portal):
    users.set_password(SYSTEM, portal.user("admin"), PASSWORD)
    page = visit(portal, "admin", "/account/totp/")
    app = App(re.search(r'id="key">([^<]+)', page.html)[1])
    return page.press("Turn on", {"code": app.code(), "password": PASSWORD})


def new_recovery_codes(portal):
    page = first_recovery_codes(portal)
    return page.press("Make new codes", {"code": shown(page).split()[0], "password": PASSWORD})


def shown(page):
    found = re.search(r'id="once">([^<]+)', page.html)
    return found and found[1]


def reload(page):
    assert page.response.request["REQUEST_METHOD"] == "GET", "A reload would send the form again."
    return Page(page.client, page.client.get(page.path))


def everything_stored():
    with connection.cursor() as cursor:
        rows = [session.get_decoded() for session in Session.objects.all()]
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            rows += cursor.fetchall()
    return repr(rows)


@pytest.mark.parametrize(
    "job",
    [
        personal_token,
        service_accounts_token,
        password_link,
        first_signing_key,
        new_signing_key,
        first_recovery_codes,
        new_recovery_codes,
    ],
)
def test_a_credential_is_shown_once_and_a_reload_makes_no_other(portal_without_clusters, job):
    page = job(portal_without_clusters)
    credential, events = shown(page), AuditEvent.objects.count()
    assert credential
    again = reload(page)
    assert (again.status, shown(again), AuditEvent.objects.count()) == (200, None, events)
    assert credential.split()[0] not in everything_stored()


@pytest.fixture
def redirected(empty_portal):
    """A browser that has made a token, and has not yet followed the redirect."""
    page = visit(empty_portal, "admin", "/tokens/")
    assert page.client.post("/tokens/", page.values | {"label": "CI"}).status_code == 302
    return page.client


def token_shown_to(client):
    return shown(Page(client, client.get("/tokens/")))


def test_on_its_way_neither_the_database_nor_a_cookie_reveals_it(redirected):
    on_the_way = everything_stored() + redirected.cookies.output()
    assert token_shown_to(redirected) not in on_the_way


def test_a_kept_cookie_does_not_show_it_again(redirected):
    kept = {name: cookie.value for name, cookie in redirected.cookies.items()}
    assert token_shown_to(redirected)
    redirected.cookies.load(kept)
    assert token_shown_to(redirected) is None


def test_another_tab_does_not_use_it_up(redirected):
    assert shown(Page(redirected, redirected.get("/account/"))) is None
    redirected.get("/tokens/", headers={"HX-Request": "true"})
    redirected.head("/tokens/")
    assert token_shown_to(redirected)


def test_a_credential_that_is_lost_on_its_way_is_said_to_be(redirected):
    del redirected.cookies["shown_once"]
    assert "can no longer be shown" in Page(redirected, redirected.get("/tokens/")).text


def test_the_set_up_form_in_an_older_tab_shows_no_new_qr_code(empty_portal):
    users.set_password(SYSTEM, empty_portal.user("admin"), PASSWORD)
    page = visit(empty_portal, "admin", "/account/totp/")
    ciphertext = second_factor.new_secret()
    SecondFactor.objects.create(user=empty_portal.user("admin"), ciphertext=ciphertext, last_step=0)
    page = page.press("Turn on", {"code": "123456", "password": PASSWORD})
    assert ("second factor already" in page.text, "QR code" in page.html) == (True, False)


def test_reloading_the_list_of_skipped_deliveries_refreshes_nothing(portal):
    portal.commit(mapping(), mapping("once", refreshPolicy="CreatedOnce"))
    observe("synced")
    page = visit(portal, "admin", "/clusters/dev-1/").press("Refresh")
    events = AuditEvent.objects.count()
    assert "payments/once on dev-1 ESO ignores a refresh" in reload(page).text
    assert AuditEvent.objects.count() == events
    assert visit(portal, "admin", page.path).path == "/deliveries/"
