"""What a backend's document may say about its catalogue."""

import json

import pytest

from portal.fleet.models import Backend
from portal.refusals import Refusal
from tests.support import documents
from tests.web.pages import visit

TOKEN = {"method": "token", "credential": "the-portals-token"}
OTHER_VAULT = {"prod": {"vault": {"server": "https://prod.example", "mount": "secret"}}}


@pytest.mark.parametrize(
    ("catalogue", "spec", "code"),
    [
        ({}, {"vault": {"server": "http://vault.example", "mount": "kv"}}, "tls-required"),
        ({}, {"environments": OTHER_VAULT}, "login-required"),
        ({}, {"provider": "other", "vault": None}, "no-catalogue"),
        ({"login": {"method": "token"}}, {}, "credential-required"),
        ({"login": {"method": "ambient"}}, {}, "invalid-value"),
        ({"login": {"method": "approle", "credential": "id"}}, {}, "required"),
        (
            {"login": {"method": "ambient"}},
            {"provider": "aws-parameter-store", "vault": None},
            "required",
        ),
        ({"login": TOKEN | {"externalId": "x"}}, {}, "invalid-value"),
        ({"environments": {"prod": {"method": "token"}}}, {}, "credential-required"),
        ({"environments": {"pord": TOKEN}}, {}, "unknown-environment"),
        ({"interval": "1s"}, {}, "invalid-duration"),
    ],
)
def test_a_catalogue_that_cannot_work_safely_is_refused(portal, catalogue, spec, code):
    backend = documents.backend("new", catalogue={"login": TOKEN} | catalogue, **spec)
    with pytest.raises(Refusal) as refusal:
        portal.apply("admin", backend)
    assert code in [problem.code for problem in refusal.value.problems]
    assert TOKEN["credential"] not in json.dumps(portal.events())


def test_the_credential_is_kept_until_its_audience_changes(portal):
    def apply(login, server="https://vault.example", **settings):
        vault = {"server": server, "mount": "secret"}
        backend = documents.backend(vault=vault, catalogue={"login": login, **settings})
        return portal.apply("admin", backend).state

    assert [apply(TOKEN), apply(TOKEN)] == ["committed", "unchanged"]
    assert apply({"method": "token"}, interval="1m", refreshesPerMinute=60) == "committed"
    with pytest.raises(Refusal, match="credential"):
        apply({"method": "token"}, "https://elsewhere.example")
    assert TOKEN["credential"] not in json.dumps([Backend.objects.get().document, portal.events()])


def test_the_form_adds_a_catalogue_and_never_shows_its_credential(portal):
    typed = {f"spec.catalogue.login.{name}": value for name, value in TOKEN.items()}
    page = visit(portal, "admin", "/backends/vault/edit/").press("Save", typed)
    assert Backend.objects.get().credential
    assert "Listed never" in page.text
    assert "A new listing is requested" in page.press("List now").text
    assert TOKEN["credential"] not in visit(portal, "admin", "/backends/vault/edit/").html
