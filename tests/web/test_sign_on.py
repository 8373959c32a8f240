from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
from allauth.socialaccount.providers.oauth2.client import OAuth2Client

from portal.accounts import users
from portal.accounts.claims import Claims
from portal.accounts.models import ProviderIdentity, SecondFactor, User
from portal.processes import free_port
from portal.tenants import people
from tests.support.fixtures_portal import SYSTEM
from tests.support.people import administer
from tests.support.provider import oidc_provider
from tests.web.pages import Page, client_of, visit

PASSWORD = "correct horse battery"
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def provider():
    with oidc_provider() as provider:
        yield provider


@pytest.fixture
def portal(empty_portal, provider, settings):
    settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID = provider.url, "portal"
    settings.OIDC_CLIENT_SECRET, settings.PUBLIC_URL = "client-secret", "http://localhost"
    provider.set_user("u1", preferred_username="Maya", email="maya@example.com", groups=["ops"])
    return empty_portal


def come_back(client, url):
    return Page(client, client.get(url, follow=True))


@pytest.fixture
def sign_on(portal, provider):
    def sign_on(subject="u1", query="", edit=str, **form):
        client = client_of(portal, "")
        url = edit(client.get(f"/sign-on/{query}").url)
        return come_back(client, provider.authorize(url, sub=subject, **form))

    return sign_on


def test_the_subject_is_the_account_and_groups_are_read_each_time(portal, provider, sign_on):
    administer([{"group": "ops", "role": "auditor"}])
    assert sign_on(query="?next=/users/").status == 200
    provider.set_user("u1", preferred_username="admin", email="new@example.com", groups=[])
    assert sign_on(query="?next=/users/").status == 403
    identity = ProviderIdentity.objects.get()
    assert (identity.user.username, identity.user.email) == ("maya", "new@example.com")
    event = portal.events(action="session.sign-in")[-1]
    assert (event["before"]["groups"], event["after"]["groups"]) == (["ops"], [])


def test_neither_a_name_nor_an_address_takes_over_an_account(portal, provider, sign_on):
    sign_on()
    provider.set_user("u2", preferred_username="admin")
    provider.set_user("u3", preferred_username="maya", email="maya@example.com")
    for subject in ("u2", "u3"):
        page = sign_on(subject)
        assert (page.status, "Another account has the name" in page.text) == (409, True)
        assert page.client.get("/").status_code == 302
    provider.set_user("u4", preferred_username="other", email="maya@example.com")
    assert "Signed in as other" in sign_on("u4", "?next=/account/").text


def test_the_same_subject_of_another_issuer_is_somebody_else(portal, provider, sign_on):
    people.link(SYSTEM, "admin", "https://earlier.example", "u1")
    assert "Signed in as maya" in sign_on(query="?next=/account/").text


def test_the_request_has_pkce_and_its_answer_works_once_in_that_browser(portal, provider):
    client = client_of(portal, "")
    url = client.get("/sign-on/?next=//other.example/&scope=admin").url
    asked = parse_qs(urlsplit(url).query)
    assert asked["code_challenge_method"] == ["S256"]
    assert set(asked["scope"][0].split()) == {"openid", "profile", "email"}
    answer = provider.authorize(url, sub="u1")
    assert "another browser" in come_back(client_of(portal, ""), answer).text
    assert come_back(client, answer).response.redirect_chain == [("/", 302)]
    assert come_back(client, answer).status == 403


def test_a_refusal_at_the_provider_is_shown_and_recorded(portal, sign_on):
    assert "did not sign you in" in sign_on(action="deny").text
    assert portal.events()[-1]["reason"] == "provider-refused"


def test_a_token_for_another_sign_in_is_refused(portal, sign_on):
    assert sign_on(edit=lambda url: url.replace("nonce=", "nonce=x")).status == 502
    assert not ProviderIdentity.objects.exists()


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({}, 200),
        ({"aud": "another"}, 502),
        ({"iss": "another"}, 502),
        ({"exp": 1}, 502),
        ({"sub": "u2"}, 502),
    ],
)
def test_the_id_token_must_be_ours_and_current(portal, sign_on, monkeypatch, claims, status):
    fetch = OAuth2Client.get_access_token

    def altered(*arguments, **options):
        answer = fetch(*arguments, **options)
        said = jwt.decode(answer["id_token"], options={"verify_signature": False})
        return answer | {"id_token": jwt.encode(said | claims, "k" * 32)}

    monkeypatch.setattr(OAuth2Client, "get_access_token", altered)
    assert sign_on().status == status
    assert ProviderIdentity.objects.exists() == (status == 200)


def test_a_provider_that_is_down_is_a_page_that_says_so(portal, settings):
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    page = visit(portal, "", "/sign-on/")
    assert (page.status, "could not be reached" in page.text) == (502, True)


def finish_linking(provider, page):
    url = page.response["Refresh"].partition("url=")[2]
    return come_back(page.client, provider.authorize(url, sub="u1"))


def test_a_local_user_links_their_account_and_loses_its_password(portal, provider, sign_on):
    users.set_password(SYSTEM, portal.user("auditor"), PASSWORD)
    page = visit(portal, "auditor", "/account/")
    assert page.press("Link my account", {"password": "wrong"}).status == 403
    linked = finish_linking(provider, page.press("Link my account", {"password": PASSWORD}))
    assert "From now on" in linked.text
    assert not portal.user("auditor").has_usable_password()
    assert "Signed in as auditor" in sign_on(query="?next=/account/").text

    people.unlink(SYSTEM, "auditor")
    assert linked.client.get("/").status_code == 302


def test_with_passwords_off_an_added_user_is_linked_through_their_link(portal, provider, settings):
    settings.LOCAL_SIGN_IN = False
    link = users.issue_password_link(SYSTEM, "stranger")
    page = visit(portal, "", link)
    assert not page.offers("Set password")
    assert finish_linking(provider, page.press("Use your company account")).path == "/"
    assert ProviderIdentity.objects.get().user.username == "stranger"
    assert visit(portal, "", link).status == 403


def test_a_password_link_does_not_get_round_a_second_factor(portal):
    page = visit(portal, "", users.issue_password_link(SYSTEM, "stranger"))
    SecondFactor.objects.create(user=portal.user("stranger"), last_step=0)
    assert "Refresh" not in page.press("Use your company account").response


def test_without_a_usable_name_nobody_is_added(portal, provider, sign_on):
    provider.set_user("u5", preferred_username="Zoë L", email="z@example.com", email_verified=False)
    before = User.objects.count()
    assert "sent no preferred_username" in sign_on("u5").text
    assert User.objects.count() == before


@pytest.mark.parametrize(
    ("claim", "claims", "groups"),
    [
        ("groups", {}, set()),
        ("groups", {"groups": "ops"}, {"ops"}),
        ("groups", {"groups": ["/a/b", 7, None, "", "x\0", "\ud800", "y" * 256, {}]}, {"/a/b"}),
        ("realm_access.roles", {"realm_access": {"roles": ["ops"]}}, {"ops"}),
        ("https://example.com/groups", {"https://example.com/groups": ["ops"]}, {"ops"}),
    ],
)
def test_groups_as_providers_send_them(settings, claim, claims, groups):
    settings.OIDC_GROUPS_CLAIM = claim
    assert Claims.read({"iss": "https://id.example", "sub": "1"} | claims).groups == groups
