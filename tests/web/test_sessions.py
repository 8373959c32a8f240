import re

import pytest
from django.contrib.sessions.models import Session

from portal.accounts import users
from portal.accounts.models import SecondFactor
from tests.support.fixtures_portal import SYSTEM
from tests.support.jobs import run_due_jobs
from tests.support.people import App, Clock
from tests.web.pages import Page, visit

PASSWORD = "correct horse battery"


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def portal(empty_portal):
    users.set_password(SYSTEM, empty_portal.user("auditor"), PASSWORD)
    return empty_portal


def sign_in(portal, url="/", password=PASSWORD):
    return visit(portal, "", url).press("Sign in", {"username": "auditor", "password": password})


def go(page, url="/", **options):
    return Page(page.client, page.client.get(url, follow=True, **options))


def scan(page):
    return App(re.search(r'id="key">([^<]+)', page.html)[1])


@pytest.fixture
def app(portal, clock):
    page = visit(portal, "auditor", "/account/totp/")
    app = scan(page)
    page = page.press("Turn on", {"code": app.code(), "password": PASSWORD})
    app.recovery_codes = re.search(r'id="once">([^<]+)', page.html)[1].split()
    clock.advance(seconds=60)
    return app


def test_a_busy_session_ends_after_twelve_hours(portal, clock):
    page = sign_in(portal)
    for _ in range(11):
        clock.advance(hours=1)
        assert go(page).path == "/"
    clock.advance(hours=1)
    assert go(page).path == "/sign-in/"
    run_due_jobs("expire-access")
    assert not Session.objects.exists()


def test_an_idle_session_ends_although_its_page_keeps_refreshing(portal, clock):
    page = sign_in(portal)
    clock.advance(minutes=119)
    assert "HX-Redirect" not in go(page, headers={"HX-Request": "true"}).response
    clock.advance(minutes=2)
    assert "Your session has ended" in go(page).text


def test_the_sign_in_page_says_how_long_to_wait(portal, clock):
    for _ in range(10):
        sign_in(portal, password="wrong")
    page = sign_in(portal)
    assert (page.status, "Try again in 15 minutes" in page.text) == (429, True)
    assert 800 < int(page.response["Retry-After"]) <= 900


def test_switching_passwords_off_ends_their_sessions_and_links(portal, settings):
    page, form = sign_in(portal), visit(portal, "", "/sign-in/")
    link = users.issue_password_link(SYSTEM, "stranger")
    settings.LOCAL_SIGN_IN = False
    assert not go(page).offers("Sign in")
    assert go(page).path == "/sign-in/"
    assert (
        "switched off" in form.press("Sign in", {"username": "auditor", "password": PASSWORD}).text
    )
    assert visit(portal, "", link).status == 403


def test_setting_up_needs_the_password_and_a_code(portal):
    page = visit(portal, "auditor", "/account/totp/")
    app = scan(page)
    for typed in ({"code": app.code(), "password": "x"}, {"code": "é", "password": PASSWORD}):
        page = page.press("Turn on", typed)
        assert (page.status, scan(page).key) == (403, app.key)
    assert not SecondFactor.objects.exists()
    assert app.key not in str(dict(page.client.session))


def test_a_password_is_then_not_enough_and_a_code_works_once(portal, app):
    page = sign_in(portal, "/users/")
    assert (page.path, go(page).path) == ("/sign-in/code/", "/sign-in/")
    code = app.code()
    assert page.press("Continue", {"code": f"{code[:3]} {code[3:]}"}).path == "/users/"
    assert "has been used" in sign_in(portal).press("Continue", {"code": code}).text
    events = portal.events(action="session.sign-in")
    assert [e["detail"].get("method") or e["reason"] for e in events] == [
        "password+totp",
        "wrong-code",
    ]


def test_a_recovery_code_works_once_and_no_secret_is_stored_plainly(portal, app):
    stored = str([list(SecondFactor.objects.values()), portal.events()])
    code = app.recovery_codes[3]
    assert not any(secret in stored for secret in (app.key, code, code.replace("-", "")))
    assert "9 left" in sign_in(portal, "/account/").press("Continue", {"code": code.upper()}).text
    assert sign_in(portal).press("Continue", {"code": code}).path == "/sign-in/code/"


def test_codes_cannot_be_guessed_by_signing_in_again(portal, app):
    for _ in range(5):
        sign_in(portal).press("Continue", {"code": "x"})
    assert sign_in(portal).press("Continue", {"code": app.code()}).status == 429


def test_the_step_between_password_and_code_does_not_last(portal, app, clock):
    late = sign_in(portal)
    clock.advance(minutes=10)
    assert late.press("Continue", {"code": app.code()}).path == "/sign-in/"
    overtaken = sign_in(portal)
    users.set_password(SYSTEM, portal.user("auditor"), "another long phrase")
    assert overtaken.press("Continue", {"code": app.code()}).path == "/sign-in/"


def test_new_recovery_codes_and_turning_off_each_need_a_code(portal, app):
    page = visit(portal, "auditor", "/account/")
    first, second = ({"password": PASSWORD, "code": code} for code in app.recovery_codes[:2])
    assert "10 left" in page.press("Make new codes", first).text
    assert page.press("Turn off", second).status == 403
    page.press("Turn off", {"password": PASSWORD, "code": app.code()})
    assert sign_in(portal).path == "/"


def test_an_admin_removes_a_lost_second_factor(portal, app):
    visit(portal, "admin", "/users/auditor/").press("Remove it")
    assert sign_in(portal).path == "/"


def test_a_required_second_factor_comes_before_every_page(portal, settings):
    settings.REQUIRE_TOTP = True
    page = sign_in(portal, "/tokens/")
    assert page.path == "/account/totp/"
    page.press("Turn on", {"code": scan(page).code(), "password": PASSWORD})
    assert go(page, "/tokens/").path == "/tokens/"


def test_people_set_their_own_address(portal):
    page = visit(portal, "stranger", "/account/").press(
        "Save address", {"email": "a@b.example\nCc"}
    )
    assert (page.status, "one e-mail address" in page.text) == (400, True)
    page.press("Save address", {"email": " a@example.com "})
    assert portal.user("stranger").email == "a@example.com"
